//! Branch fusion: one division or square root for both arms of a branch.
//!
//! All lanes execute both arms, so `if c { a / r } else { b / s + k }` would divide twice. Selecting
//! the operands first divides once. This is a special case of Coutinho et al., "Divergence Analysis and
//! Optimizations" (2011).

use rowforge_ir::op::{BinaryOp::*, UnaryOp};

use crate::vir::{Args, NodeId, Opcode, VectorGraph};

/// The maximum number of cheap operations after the expensive one.
const MAX_DEPTH: usize = 3;

impl VectorGraph {
    /// As [`select`](Self::select), where the arms added the nodes after `before`. Older nodes
    /// are probably live anyway.
    pub fn select_fused(&mut self, condition: NodeId, arms: [NodeId; 2], before: NodeId) -> NodeId {
        let fused = self.try_fuse(condition, arms, before, MAX_DEPTH);
        fused.unwrap_or_else(|| self.select(condition, arms[0], arms[1]))
    }

    fn try_fuse(
        &mut self,
        condition: NodeId,
        arms: [NodeId; 2],
        before: NodeId,
        depth: usize,
    ) -> Option<NodeId> {
        let ([a, b], ty) = (arms.map(|arm| &self[arm]), self[arms[0]].ty);
        if !(ty.is_float() && a.varying && b.varying && arms.iter().all(|&arm| arm > before)) {
            return None;
        }
        let ops = [a.op, b.op];
        if a.op == b.op && matches!(a.op, Opcode::Binary(Div, _) | Opcode::Unary(UnaryOp::Sqrt)) {
            let pairs = a.args.clone().into_iter().zip(b.args.clone());
            let args: Args = pairs.map(|(a, b)| self.select(condition, a, b)).collect();
            return Some(self.add_pure(ops[0], ty, &args));
        }
        let depth = depth.checked_sub(1)?;
        ops.into_iter().find_map(|op| {
            // An arm that lacks the operation gets its identity element.
            let (op, neutral) = match op {
                Opcode::Binary(Add, _) => (op, -0.0),
                Opcode::Binary(Sub, _) => (op, 0.0),
                Opcode::Binary(Mul, _) => (op, 1.0),
                _ => return None,
            };
            let neutral = self.float_like(arms[0], neutral);
            let [a, b] = arms.map(|arm| self.match_binary(arm, op).unwrap_or((arm, neutral)));
            let left = self.try_fuse(condition, [a.0, b.0], before, depth)?;
            let right = self.select(condition, a.1, b.1);
            Some(self.add_pure(op, ty, &[left, right]))
        })
    }
}

//! Legalisation: chooses the lane size, and rewrites operations for narrow lanes and stores.
//!
//! A lane of one or two bytes holds the low bits of a 32-bit integer. Sums, products and bitwise
//! operations need only those. For other operations, the operands' ranges must fit the lane.

use rowforge_ir::Scalar;
use rowforge_ir::analysis::Interval;
use rowforge_ir::op::{BinaryOp::*, CompareOp, UnaryOp};

use crate::vir::{Opcode::*, *};

/// Returns the lane size in bytes, and rewrites `graph` for it.
pub fn legalize(graph: &mut VectorGraph) -> usize {
    let live = Liveness::of(graph).nodes;
    let in_lanes = |&id: &NodeId| {
        let is_prefetch = matches!(graph[id].op, Prefetch { .. });
        let is_effect =
            (graph[id].op.has_effect() && !is_prefetch) || matches!(graph[id].op, Gather { .. });
        live[id] && (graph[id].varying || (is_effect && !graph.is_scalar_fault(id)))
    };
    let nodes: Vec<NodeId> = graph.nodes.iter().map(|(id, _)| id).filter(in_lanes).collect();
    if nodes.iter().any(|&id| needs_64_bit_lanes(graph, id)) {
        return 8;
    }
    for bytes in [1, 2, 4] {
        let lanes = LaneLegalizer { graph, bits: 8 * bytes };
        let Some(forms) = nodes.iter().map(|&id| lanes.legal_form(id)).collect::<Option<Vec<_>>>()
        else {
            continue;
        };
        for (&id, form) in nodes.iter().zip(forms) {
            (graph.nodes[id].op, graph.nodes[id].args) = form;
        }
        return bytes as usize;
    }
    unreachable!("every node without 64-bit values has a form for 32-bit lanes")
}

fn needs_64_bit_lanes(graph: &VectorGraph, id: NodeId) -> bool {
    let node = &graph[id];
    // These operations store their operands per lane, even uniform operands.
    let written = match node.op {
        StoreStrided { .. } => StoreOperands::new(&node.args).words,
        Fault { .. } => FaultOperands::new(&node.args).details,
        Call { .. } => &node.args,
        _ => &[],
    };
    (node.varying && node.ty.size() == 8) || written.iter().any(|&arg| graph[arg].ty.size() == 8)
}

struct LaneLegalizer<'a> {
    graph: &'a VectorGraph,
    bits: u32,
}

impl LaneLegalizer<'_> {
    fn limit(&self) -> i64 {
        (1 << self.bits) - 1
    }

    /// The signedness with which a lane represents the values of all `nodes`.
    fn common_sign(&self, nodes: &[NodeId]) -> Option<Sign> {
        let fit = |lo, hi| nodes.iter().all(|&node| self.graph[node].range.is_within(lo, hi));
        let signed = fit(-1 << (self.bits - 1), self.limit() / 2).then_some(Sign::Signed);
        signed.or(fit(0, self.limit()).then_some(Sign::Unsigned))
    }

    /// The opcode and operands that compute `id` at this lane size, if any do.
    fn legal_form(&self, id: NodeId) -> Option<(Opcode, Args)> {
        let (graph, node) = (self.graph, &self.graph[id]);
        let (op, args) = (node.op, &node.args);
        if let StoreStrided { displacement, size: size @ (1 | 2), is_output, .. } = op
            && 8 * size < self.bits
        {
            let [address, word] = node.operands();
            let (sign, word) = self.match_saturation(word, 8 * size);
            let op = StoreStrided { displacement, size, sign, is_output };
            return Some((op, [address, word].into()));
        }
        if self.bits == 32 {
            return Some((op, args.clone()));
        }
        if let Some((narrow_op, args)) = self.match_narrow_op(id) {
            return Some((Narrow(narrow_op), args));
        }
        let is_count = |count: NodeId| match self.bits {
            8 => graph.known_int(count).is_some_and(|count| count < 8),
            _ => !graph[count].varying && graph[count].range.is_within(0, 15),
        };
        let op = match op {
            _ if !matches!(node.ty, Scalar::I32 | Scalar::Bool) => None,
            _ if args.iter().any(|&arg| graph[arg].ty.is_float()) => None,
            LoadStrided { size, overlaps: false, .. } | StoreStrided { size, .. } => {
                (8 * size <= self.bits).then_some(op)
            }
            Lane | IsChannel(_) | Phi | LoopExitValue | GuardPhi | Select | AndNot => Some(op),
            Unary(UnaryOp::Not) | Binary(Add | Sub | And | Or | Xor, _) | SignExtend { .. } => {
                Some(op)
            }
            Binary(Mul, _) => (self.bits == 16).then_some(op),
            Binary(Shl, _) => is_count(node.rhs()).then_some(op),
            Binary(Shr, _) if !is_count(node.rhs()) => None,
            Binary(Shr, Sign::Unsigned) => {
                graph[node.lhs()].range.is_within(0, self.limit()).then_some(op)
            }
            Binary(Shr, _) => {
                (self.bits == 16 && self.common_sign(&[node.lhs()])? == Sign::Signed).then_some(op)
            }
            Binary(op @ (Min | Max), Sign::Signed) => Some(Binary(op, self.common_sign(args)?)),
            Unary(UnaryOp::Abs) => (self.common_sign(args)? == Sign::Signed).then_some(op),
            Compare(CompareOp::Eq | CompareOp::Lt) => self.common_sign(args).map(|_| op),
            _ => None,
        };
        Some((op?, args.clone()))
    }

    /// The earliest value, and the signedness, from which a store that saturates to `bits` gives
    /// `word`.
    fn match_saturation(&self, word: NodeId, bits: u32) -> (Sign, NodeId) {
        let (graph, half) = (self.graph, 1 << (bits - 1));
        let wraps = |&(value, mask): &(NodeId, NodeId)| {
            graph.known_int(mask) == Some(2 * half - 1)
                && graph[value].range.is_within(-half, half - 1)
        };
        let (sign, value, lo) = match graph.match_signed(word, And).filter(wraps) {
            Some((value, _)) => (Sign::Signed, value, -half),
            None => (Sign::Unsigned, word, 0),
        };
        let unsaturated = graph.strip_saturation(value, Interval { lo, hi: lo + 2 * half - 1 });
        let fits_lane = self.common_sign(&[unsaturated]) == Some(Sign::Signed);
        (sign, if fits_lane { unsaturated } else { value })
    }

    /// Matches `id` to one narrow operation whose intermediate value would overflow a lane.
    fn match_narrow_op(&self, id: NodeId) -> Option<(NarrowOp, Args)> {
        let (graph, node) = (self.graph, &self.graph[id]);
        let (Binary(op, sign), &[inner, constant]) = (node.op, &node.args[..]) else {
            return None;
        };
        let (narrow_op, inner, inner_op) = match (op, sign, graph.known_int(constant)?) {
            (Min, _, limit) if limit == self.limit() => (NarrowOp::SaturatingAdd, inner, Add),
            (Max, Sign::Signed, 0) => (NarrowOp::SaturatingSub, inner, Sub),
            (Shr, _, 1) if let (Some(sum), 1) = graph.split_constant(inner) => {
                (NarrowOp::Average, sum, Add)
            }
            (Shr, Sign::Unsigned, shift)
                if self.bits == 16 && self.common_sign(&[inner]).is_none() =>
            {
                (NarrowOp::HighProduct(shift as u8), inner, Mul)
            }
            _ => return None,
        };
        let operands = <[_; 2]>::from(graph.match_signed(inner, inner_op)?);
        let fits = operands.iter().all(|&arg| graph[arg].range.is_within(0, self.limit()));
        fits.then(|| (narrow_op, operands.into()))
    }
}

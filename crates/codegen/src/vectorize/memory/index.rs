//! Index analysis: how an index changes between columns and between rows.

use rowforge_ir::Scalar;
use rowforge_ir::analysis::{IndexForm, IndexGraph, Interval, Scale};
use rowforge_ir::op::BinaryOp::{self, *};
use rowforge_ir::op::UnaryOp;

use crate::vir::*;

/// The maximum depth to which an index is searched for x.
const MAX_DEPTH: usize = 8;
/// The maximum byte stride between the cells of adjacent lanes, unless the cells are adjacent.
pub const MAX_LANE_PITCH: i64 = 64;
/// The maximum number of nodes that a heuristic visits.
const MAX_SEARCHED_NODES: usize = 40;

/// Analyses one index as a function of the node `x`.
pub struct IndexAnalysis<'a> {
    graph: &'a mut VectorGraph,
    x: NodeId,
    /// The recursion depth of `get_form`, and the number of nodes that the heuristic has visited.
    depth: usize,
    visited_count: usize,
}

impl IndexGraph for IndexAnalysis<'_> {
    type Value = NodeId;
    type Offset = NodeId;

    fn get_binary(&self, value: NodeId) -> Option<(BinaryOp, Scalar, [NodeId; 2])> {
        let node @ &VectorNode { op: Opcode::Binary(op, sign), ty, .. } = &self.graph[value] else {
            return None;
        };
        Some((op, sign.apply(ty), node.operands()))
    }

    fn get_range(&self, value: NodeId) -> Interval {
        self.graph[value].range
    }

    fn get_form(&mut self, value: NodeId) -> Option<IndexForm<NodeId>> {
        if value == self.x {
            return Some(IndexForm { scale: Scale::ONE, offset: self.graph.int_like(value, 0) });
        } else if !self.graph[value].varying {
            return Some(IndexForm { scale: Scale::ZERO, offset: value });
        }
        self.depth += 1;
        let form = if self.depth > MAX_DEPTH { None } else { self.derive_form(value) };
        self.depth -= 1;
        form.filter(|form| form.scale.factor.abs() <= MAX_LANE_PITCH)
    }

    fn combine_offsets(&mut self, op: BinaryOp, a: NodeId, b: NodeId) -> NodeId {
        self.graph.binary(op, a, b)
    }

    /// Windows support only `x >> 1`, which subsampled planes use.
    fn shift_offset(&mut self, _: NodeId, offset: NodeId, shift: u32) -> Option<NodeId> {
        (shift == 1 && self.graph.known_int(offset) == Some(0)).then_some(offset)
    }
}

impl<'a> IndexAnalysis<'a> {
    pub fn new(graph: &'a mut VectorGraph, x: NodeId) -> Self {
        Self { graph, x, depth: 0, visited_count: 0 }
    }

    /// Removes from `index` the `min` and `max` that clamping to `0..dim` makes redundant.
    pub fn strip_clamps(&mut self, mut index: NodeId, dim: NodeId) -> NodeId {
        let last = self.graph.binary_imm(Sub, dim, 1);
        for _ in 0..2 {
            let Some((inner, constant)) = self.strip_clamp(index, |it| it == last) else { break };
            index = self.graph.binary_imm(Add, inner, constant);
        }
        index
    }

    /// Evaluates `index` at two `columns`, if it increases by 0 or 1 per column.
    pub fn evaluate_at_columns(
        &mut self,
        index: NodeId,
        columns: [NodeId; 2],
    ) -> Option<[NodeId; 2]> {
        let (graph, mut steps, mut inner) = (&mut *self.graph, Vec::new(), index);
        while inner != self.x {
            let Opcode::Binary(op, sign) = graph[inner].op else { return None };
            let [lhs, rhs] = graph[inner].operands();
            // An operand that can wrap is discontinuous.
            let is_nonexpanding = match (op, sign) {
                (Add | Sub, _) => true,
                (Min | Max, Sign::Signed) => graph[lhs].range != full_range(Scalar::I32),
                (Min | Max, Sign::Unsigned) => graph[lhs].range.lo >= 0,
                _ => false,
            };
            if !is_nonexpanding || graph[rhs].varying || steps.len() == MAX_DEPTH {
                return None;
            }
            steps.push((op, sign, rhs));
            inner = lhs;
        }
        let mut apply = |lhs, &(op, sign, rhs): &_| graph.int_binary(op, sign, lhs, rhs);
        Some(columns.map(|column| steps.iter().rfold(column, &mut apply)))
    }

    /// Estimates whether `index` usually increases by one per column. A wrong result only costs time.
    pub fn is_likely_contiguous(&mut self, index: NodeId) -> bool {
        self.visited_count += 1;
        let (graph, node) = (&*self.graph, self.graph[index].clone());
        let is_dense_mask = |mask| graph.known_int(mask).is_none_or(|mask| mask & 63 == 63);
        let operands = match (node.op, &node.args[..]) {
            _ if self.visited_count > MAX_SEARCHED_NODES => return false,
            _ if index == self.x => return true,
            _ if !node.varying || node.ty.is_float() => return false,
            (Opcode::Binary(op, _), &[lhs, rhs]) => match (op, graph[lhs].op, graph[rhs].op) {
                (Add | Sub | Min | Max, ..) if !graph[rhs].varying => &[lhs][..],
                (And, ..) if !graph[rhs].varying && is_dense_mask(rhs) => &[lhs],
                // The expansion of a remainder subtracts a multiple and restores the sign.
                (Sub | Xor, _, Opcode::Binary(Mul | Shl | Shr, _)) => &[lhs],
                (Xor, Opcode::Binary(Shr, _), _) => &[rhs],
                _ => return false,
            },
            (Opcode::Unary(UnaryOp::Abs) | Opcode::Convert | Opcode::Extend(_), input) => input,
            (Opcode::Select, [_, arms @ ..]) => arms,
            _ => return false,
        };
        operands.iter().any(|&operand| self.is_likely_contiguous(operand))
    }
}

/// Whether the uniform `index` changes by at most one per row or loop iteration.
pub fn has_unit_row_stride(graph: &VectorGraph, index: NodeId) -> bool {
    let inner = |&index: &NodeId| {
        let mut moving = graph[index].args.iter().filter(|&&arg| graph.depth(arg) > 0);
        let is_nonexpanding = match graph[index].op {
            // If an operand may be negative, the launcher's only bound is the other operand.
            Opcode::Binary(Min | Max, Sign::Unsigned) => {
                moving.clone().all(|&arg| graph[arg].range.lo >= 0)
            }
            op => matches!(op, Opcode::Convert | Opcode::Binary(Add | Sub | Min | Max, _)),
        };
        moving.next().copied().filter(|_| is_nonexpanding && moving.next().is_none())
    };
    let mut chain = std::iter::successors(Some(index), inner).take(MAX_DEPTH);
    chain.any(|it| {
        graph.depth(it) == 0 || matches!(graph[it].op, Opcode::Row | Opcode::Counter { .. })
    })
}

/// Reassociates `(a + constant) + b` to `(a + b) + constant`. Fusion adds a strip's origin as `b`.
pub fn move_constant_last(graph: &mut VectorGraph, column: NodeId) -> NodeId {
    let terms = graph.match_signed(column, Add);
    match terms.map(|(inner, origin)| (graph.split_constant(inner), origin)) {
        Some(((Some(rest), constant), origin)) if constant != 0 => {
            let sum = graph.binary(Add, rest, origin);
            graph.binary_imm(Add, sum, constant)
        }
        _ => column,
    }
}

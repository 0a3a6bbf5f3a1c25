//! Instruction selection: combines nodes that one x86 instruction computes.

use rowforge_ir::Scalar::{I32, I64};
use rowforge_ir::id::Id;
use rowforge_ir::op::{BinaryOp::Mul, UnaryOp};

use crate::VectorWidth;
use crate::vir::{Opcode::*, *};

pub fn select_instructions(graph: &mut VectorGraph, lane_bytes: usize, width: VectorWidth) {
    let has_half_products = width != VectorWidth::Bits128 && lane_bytes >= 4;
    for id in (0..graph.nodes.len()).map(NodeId::new) {
        let selected = match (graph[id].op, graph[id].ty) {
            _ if !graph[id].varying => None,
            (MulAdd, _) => select_negated_fma(graph, graph[id].operands()),
            (Binary(Mul, _), I32) if has_half_products => {
                select_product_16(graph, graph[id].operands())
            }
            (Binary(Mul, _), I64) if has_half_products => {
                select_product_32(graph, graph[id].operands())
            }
            _ => None,
        };
        if let Some((op, args)) = selected {
            (graph.nodes[id].op, graph.nodes[id].args) = (X86(op), args);
        }
    }
}

/// The operand of `node`, if `node` is varying and is one of `ops`. A uniform node costs nothing.
fn match_unary(graph: &VectorGraph, node: NodeId, ops: &[Opcode]) -> Option<NodeId> {
    (graph[node].varying && ops.contains(&graph[node].op)).then(|| graph[node].input())
}

fn select_negated_fma(graph: &VectorGraph, [a, b, c]: [NodeId; 3]) -> Option<(X86Op, Args)> {
    match [a, b, c].map(|node| match_unary(graph, node, &[Unary(UnaryOp::Neg)])) {
        [Some(a), _, _] => Some((X86Op::NegatedMulAdd, [a, b, c].into())),
        [_, Some(b), _] => Some((X86Op::NegatedMulAdd, [b, a, c].into())),
        [_, _, c] => Some((X86Op::MulSub, [a, b, c?].into())),
    }
}

/// `pmaddwd` is faster than `pmulld` on Intel, and sign-extends its operands.
fn select_product_16(graph: &VectorGraph, [a, b]: [NodeId; 2]) -> Option<(X86Op, Args)> {
    let fit_i16 = graph[a].range.hull(graph[b].range).is_within(i16::MIN.into(), i16::MAX.into());
    let args = [a, b].map(|it| match_unary(graph, it, &[SignExtend { bits: 16 }]).unwrap_or(it));
    let has_zero_half = args.iter().any(|&arg| graph[arg].range.is_within(0, u16::MAX.into()));
    (fit_i16 && has_zero_half).then(|| (X86Op::HalfProduct(Sign::Signed), args.into()))
}

fn select_product_32(graph: &VectorGraph, [a, b]: [NodeId; 2]) -> Option<(X86Op, Args)> {
    let sign = fits_32_bits(graph[a].range.hull(graph[b].range))?;
    let extensions = [Sign::Signed, Sign::Unsigned].map(Extend);
    let args = [a, b].map(|it| match_unary(graph, it, &extensions).unwrap_or(it));
    Some((X86Op::HalfProduct(sign), args.into()))
}

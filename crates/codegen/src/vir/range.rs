//! The ranges of nodes, which fold constants, remove checks and bound a window's offsets at run time.
//!
//! The transfer functions of the kernel's own operations are those of [`Interval`]. This module maps
//! opcodes to them, and adds the opcodes that only the vector IR has.

use rowforge_ir::Scalar;
use rowforge_ir::analysis::{Interval, Operation};
use rowforge_ir::op::CompareOp;

use super::{Opcode, Sign, storage_type};

/// Every value of the kernel type `ty`, as the graph stores it.
pub fn full_range(ty: Scalar) -> Interval {
    Interval::of(if ty.size() < 4 { ty } else { storage_type(ty) })
}

/// The range of the lower halves of the `I64`s in `range`, if all fit an `I32`. Otherwise every `I32`.
pub fn low_half_range(range: Interval) -> Interval {
    let all = Interval::of(Scalar::I32);
    if range.is_within(all.lo, all.hi) { range } else { all }
}

/// The signedness with which 32 bits represent every value in `range`.
pub fn fits_32_bits(range: Interval) -> Option<Sign> {
    let signed = range.is_within(i32::MIN.into(), i32::MAX.into()).then_some(Sign::Signed);
    range.is_within(0, u32::MAX.into()).then_some(Sign::Unsigned).or(signed)
}

/// The range of the `ty` that `op` computes from operands of the given types and ranges.
pub fn compute_range(op: Opcode, ty: Scalar, args: &[(Scalar, Interval)]) -> Interval {
    use Opcode::*;
    let apply = |operation| Interval::apply(operation, ty, args);
    let apply_as = |operation, sign: Sign| {
        let read = |(ty, range)| (sign.apply(ty), range);
        Interval::apply(operation, ty, &[read(args[0]), read(args[args.len() - 1])][..args.len()])
    };
    let bytes = |count: u32| Interval::new(0, (1 << (8 * count)) - 1);
    match (op, args) {
        (Const(bits), _) => Interval::point(ty, bits),
        (Unary(op), _) => apply(Operation::Unary(op)),
        (Binary(op, sign), _) => apply_as(Operation::Binary(op), sign),
        (Compare(op), _) => apply(Operation::Compare(op)),
        (MulAdd, _) => apply(Operation::MulAdd),
        (Select, _) => apply(Operation::Select),
        (Convert | Truncate, _) => apply(Operation::Cast),
        (Extend(sign), _) => apply_as(Operation::Cast, sign),
        (Bitcast, _) => apply(Operation::Bitcast),
        (SignExtend { bits: 8 }, _) => Interval::apply(Operation::Cast, Scalar::I8, args),
        (SignExtend { .. }, _) => Interval::apply(Operation::Cast, Scalar::I16, args),
        (Counter { inclusive }, [_phi, bounds @ ..]) => {
            Interval::apply(Operation::Counter { inclusive }, ty, bounds)
        }
        _ if let Some(bits) = fold(op, ty, args) => Interval::point(ty, bits),
        _ if ty.is_float() => Interval::of(ty),
        (LoadUniform { scalar, .. }, _) => full_range(scalar),
        (LoadStrided { size, offset, .. }, _) if size - offset < 4 => bytes(size - offset),
        (ExtractBytes { count, .. }, _) => bytes(count.into()),
        (GuardPhi, &[(_, inside), (_, skipped)]) => inside.hull(skipped),
        (LoopExitValue | DuplicateLanes | Reverse, &[(_, input), ..]) => input,
        _ => Interval::of(ty),
    }
}

/// The result of an operation that only the vector IR has, if every operand is constant.
fn fold(op: Opcode, ty: Scalar, args: &[(Scalar, Interval)]) -> Option<u64> {
    let mut known = [0; 4];
    for (bits, &(ty, range)) in known.iter_mut().zip(args) {
        *bits = range.bits(ty)?;
    }
    let [a, b, ..] = known;
    Some(match op {
        Opcode::AndNot => a & !b,
        Opcode::PseudoMin if CompareOp::Lt.eval(ty, a, b) => a,
        Opcode::PseudoMax if CompareOp::Gt.eval(ty, a, b) => a,
        Opcode::PseudoMin | Opcode::PseudoMax => b,
        Opcode::Any => (a != 0).into(),
        Opcode::ExtractBytes { first, count } => a >> (8 * first) & ((1 << (8 * count)) - 1),
        Opcode::PackBytes => {
            u32::from_le_bytes(known.map(|it| (it as i32).clamp(0, 255) as u8)).into()
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use rowforge_ir::Scalar::{I8, I16, I32, I64, U8, U16, U32, U64};
    use rowforge_ir::op::{self, BinaryOp, UnaryOp};

    use super::*;
    use crate::vir::{NodeId, VectorGraph};

    /// The value of `id` in one lane, given the values of `inputs`. Asserts that each node's value
    /// is within its range. The operations are defined here independently of `compute_range`.
    fn evaluate(graph: &VectorGraph, id: NodeId, inputs: &[(NodeId, i64)]) -> i64 {
        let mut values: Vec<i64> = Vec::new();
        for (node_id, node) in graph.nodes.iter() {
            let arg = |index: usize| values[rowforge_ir::id::Id::index(node.args[index])];
            let from = node.args.first().map_or(node.ty, |&first| graph[first].ty);
            let bits = |index| graph[node.args[index]].ty.wrap(arg(index).into());
            let result = match node.op {
                _ if let Some(input) = inputs.iter().find(|it| it.0 == node_id) => input.1 as u64,
                Opcode::Const(bits) => bits,
                Opcode::Unary(op) => op.eval(node.ty, bits(0)),
                Opcode::Binary(op, sign) => op.eval(sign.apply(node.ty), bits(0), bits(1)),
                Opcode::Compare(op) => op.eval(from, bits(0), bits(1)).into(),
                Opcode::AndNot => bits(0) & !bits(1),
                Opcode::Select => bits(if arg(0) != 0 { 1 } else { 2 }),
                Opcode::Convert | Opcode::Truncate => op::cast(from, node.ty, bits(0)),
                Opcode::Extend(sign) => op::cast(sign.apply(from), I64, bits(0)),
                Opcode::Bitcast => bits(0),
                Opcode::JoinHalves => bits(0) | bits(1) << 32,
                Opcode::SignExtend { bits } => (arg(0) << (64 - bits) >> (64 - bits)) as u64,
                Opcode::ExtractBytes { first, count } => {
                    bits(0) >> (8 * first) & !(!0 << (8 * count))
                }
                Opcode::ScaledProduct { sign, shift } => {
                    let [a, b] = [0, 1].map(|index| sign.apply(I32).integer(bits(index)));
                    ((a * b + i128::from(arg(2))) >> shift) as u64
                }
                op => unimplemented!("{op:?}"),
            };
            let value = Interval::point(node.ty, node.ty.wrap(result.into())).lo;
            assert!(node.range.contains(value), "{node_id:?}: {node} is {value} for {inputs:?}");
            values.push(value);
        }
        values[rowforge_ir::id::Id::index(id)]
    }

    fn add_input(graph: &mut VectorGraph, channel: u32, ty: Scalar, range: Interval) -> NodeId {
        graph.add_pure_in_range(Opcode::IsChannel(channel), storage_type(ty), &[], range)
    }

    /// Checks the simplified `op`, and the range of every node that it adds, on all pairs of operands.
    fn check_binary(op: BinaryOp, ty: Scalar, split_i64: bool, ranges: [Interval; 2]) {
        let mut graph = VectorGraph::new(split_i64);
        let [a, b] = [0, 1].map(|index| add_input(&mut graph, index, ty, ranges[index as usize]));
        let result = graph.int_binary(op, Sign::of(ty), a, b);
        for x in ranges[0].lo..=ranges[0].hi {
            for y in ranges[1].lo..=ranges[1].hi {
                let expected = op.eval(ty, ty.wrap(x.into()), ty.wrap(y.into()));
                let found = ty.wrap(evaluate(&graph, result, &[(a, x), (b, y)]).into());
                assert_eq!(found, expected, "{ty} {op:?} of {x} and {y}, in {ranges:?}");
            }
        }
    }

    #[test]
    fn binary_operations_are_correct_and_in_range_for_all_8_bit_operands() {
        for op in BinaryOp::ALL {
            check_binary(op, I32, false, [full_range(I8); 2]);
            check_binary(op, U32, false, [full_range(U8); 2]);
        }
    }

    #[test]
    fn division_by_each_8_bit_constant_is_correct_for_all_8_bit_dividends() {
        for (op, divisor) in (-128..256).flat_map(|it| [(BinaryOp::Div, it), (BinaryOp::Rem, it)]) {
            check_binary(op, I32, false, [full_range(I8), Interval::exactly(divisor)]);
            check_binary(op, U32, false, [full_range(U8), Interval::exactly(divisor)]);
        }
    }

    #[test]
    fn binary_operations_are_correct_and_in_range_where_they_overflow() {
        for (ty, split_i64) in
            [(I32, false), (U32, false), (I64, false), (U64, false), (I64, true), (U64, true)]
        {
            let Interval { lo: min, hi: max } = full_range(ty);
            let starts = [min, -4, -2, 0, 1, 30, 65534, (1 << 31) - 2, (1 << 32) - 2, max - 3];
            let starts = starts.into_iter().filter(|&start| start <= max - 3);
            let ranges: Vec<_> =
                starts.flat_map(|it| [Interval::exactly(it), Interval::new(it, it + 3)]).collect();
            // The slow path of a split division is a guard, which `evaluate` does not model.
            let is_modelled = |op: &_| !split_i64 || !matches!(op, BinaryOp::Div | BinaryOp::Rem);
            for op in BinaryOp::ALL.into_iter().filter(is_modelled) {
                for (&a, &b) in ranges.iter().flat_map(|a| ranges.iter().map(move |b| (a, b))) {
                    check_binary(op, ty, split_i64, [a, b]);
                }
            }
        }
    }

    #[test]
    fn casts_and_magnitudes_are_correct_and_in_range_for_every_8_bit_interval() {
        for (lo, hi) in (-128..128).flat_map(|lo| (lo..128).map(move |hi| (lo, hi))) {
            // The offset makes the interval straddle the limits of each narrow type.
            let offset = [0, 128, 256, 32768, -32768, 65536][(lo + hi + 256) as usize % 6];
            let (mut graph, range) =
                (VectorGraph::new(false), Interval::new(lo + offset, hi + offset));
            let input = add_input(&mut graph, 0, I32, range);
            let casts = [I8, U8, I16, U16, I64].map(|to| (to, graph.cast(input, I32, to)));
            let abs = graph.abs(input);
            for x in [
                range.lo,
                offset.clamp(range.lo, range.hi),
                (offset - 1).clamp(range.lo, range.hi),
                range.hi,
            ] {
                for (to, cast) in casts {
                    assert_eq!(
                        i128::from(evaluate(&graph, cast, &[(input, x)])),
                        to.integer(to.wrap(x.into()))
                    );
                }
                assert_eq!(
                    evaluate(&graph, abs, &[(input, x)]) as u64,
                    UnaryOp::Abs.eval(I64, x as u64)
                );
            }
        }
    }
}

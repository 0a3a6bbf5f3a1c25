//! Checks the transfer functions against the operations that the interpreter uses.

use super::*;
use crate::Scalar::*;

/// The type that operands are read as, and the type that holds them and the result.
const BYTE_TYPES: [(Scalar, Scalar); 3] = [(I8, I8), (U8, U8), (U8, I8)];

fn all_intervals(ty: Scalar) -> impl Iterator<Item = Interval> + Clone {
    let Interval { lo, hi } = Interval::of(ty);
    (lo..=hi).flat_map(move |first| (first..=hi).map(move |last| Interval::new(first, last)))
}

/// Both ends of the type, zero, the sign bit, shift count limits, and their neighbours.
fn boundary_values(ty: Scalar) -> Vec<i64> {
    let (bits, sign) = (i128::from(ty.bits()), 1 << (ty.bits() - 1));
    let values = [-3, -1, 0, 1, 2, 5, bits - 1, bits, sign / 3, sign - 1, sign, sign + 1];
    let mut values = values.map(|value| Interval::point(ty, ty.wrap(value)).lo).to_vec();
    values.sort_unstable();
    values
}

fn boundary_intervals(ty: Scalar) -> Vec<Interval> {
    let values = boundary_values(ty);
    let from = |index: usize| values[index..].iter().map(move |&hi| (index, hi));
    (0..values.len()).flat_map(from).map(|(index, hi)| Interval::new(values[index], hi)).collect()
}

/// Each binary operation and comparison, with its result type.
fn binary_operations(ty: Scalar) -> impl Iterator<Item = (Operation, Scalar)> {
    let comparisons = CompareOp::ALL.map(|op| (Operation::Compare(op), Bool));
    BinaryOp::ALL.map(|op| (Operation::Binary(op), ty)).into_iter().chain(comparisons)
}

fn evaluate(operation: Operation, read: Scalar, result: Scalar, a: i64, b: i64) -> Interval {
    let (a, b) = (read.wrap(a.into()), read.wrap(b.into()));
    let bits = match operation {
        Operation::Unary(op) => op.eval(read, a),
        Operation::Binary(op) => op.eval(read, a, b),
        Operation::Compare(op) => op.eval(read, a, b).into(),
        _ => op::cast(read, result, a),
    };
    Interval::point(result, bits)
}

/// Calls `check` with every interval of the 8-bit `ty` and the hull of `results` over it.
fn for_each_hull(ty: Scalar, results: &[Interval], mut check: impl FnMut(Interval, Interval)) {
    let min = Interval::of(ty).lo;
    for (first, mut hull) in results.iter().copied().enumerate() {
        for (last, &result) in results.iter().enumerate().skip(first) {
            hull = hull.hull(result);
            check(Interval::new(min + first as i64, min + last as i64), hull);
        }
    }
}

fn values(interval: Interval) -> std::ops::RangeInclusive<i64> {
    interval.lo..=interval.hi
}

#[test]
fn unary_operations_and_casts_contain_every_8_bit_result() {
    for (read, held) in BYTE_TYPES {
        let unary = UnaryOp::ALL.into_iter().filter(|op| op.accepts(read));
        let unary = unary.map(|op| (Operation::Unary(op), held));
        let casts = Scalar::ALL.into_iter().skip(1).map(|to| (Operation::Cast, to));
        for (operation, ty) in unary.chain(casts) {
            let results = values(Interval::of(held)).map(|a| evaluate(operation, read, ty, a, 0));
            for_each_hull(held, &results.collect::<Vec<_>>(), |a, expected| {
                let found = Interval::apply(operation, ty, &[(read, a)]);
                assert!(expected.is_within(found.lo, found.hi), "{operation:?} {read} {a:?}");
            });
        }
    }
}

/// One operand is every 8-bit interval. The other is a range of counts, or spans zero or the sign bit.
#[test]
fn binary_operations_contain_every_8_bit_result() {
    for (read, held) in BYTE_TYPES {
        let others = [(0, 0), (1, 3), (0, 7), (-2, 2), (-128, -1), (100, 127), (120, 130)];
        let others = others.map(|(lo, hi)| Interval::new(lo, hi));
        let whole = Interval::of(held);
        let others = others.into_iter().filter(|other| other.is_within(whole.lo, whole.hi));
        for other in others {
            for (operation, ty) in binary_operations(held) {
                for is_swapped in [false, true] {
                    let order = |a, b| if is_swapped { (b, a) } else { (a, b) };
                    let hull = |value| {
                        let pairs = values(other).map(|other| order(value, other));
                        let results = pairs.map(|(a, b)| evaluate(operation, read, ty, a, b));
                        results.reduce(Interval::hull).unwrap()
                    };
                    let results: Vec<_> = values(whole).map(hull).collect();
                    for_each_hull(held, &results, |operand, expected| {
                        let mut operands = [(read, operand), (read, other)];
                        operands.rotate_left(is_swapped.into());
                        let found = Interval::apply(operation, ty, &operands);
                        assert!(
                            expected.is_within(found.lo, found.hi),
                            "{operation:?} {operands:?}"
                        );
                    });
                }
            }
        }
    }
}

#[test]
fn binary_operations_contain_the_results_at_boundaries_of_every_type() {
    let wide_types = [(I32, I32), (U32, U32), (U32, I32), (I64, I64), (U64, U64)];
    for (read, held) in BYTE_TYPES.into_iter().chain(wide_types) {
        let (samples, intervals) = (boundary_values(held), boundary_intervals(held));
        let inside = |interval: Interval| samples.iter().filter(move |&&v| interval.contains(v));
        for (operation, ty) in binary_operations(held) {
            for (&a, &b) in intervals.iter().flat_map(|a| intervals.iter().map(move |b| (a, b))) {
                let found = Interval::apply(operation, ty, &[(read, a), (read, b)]);
                for (&x, &y) in inside(a).flat_map(|x| inside(b).map(move |y| (x, y))) {
                    let result = evaluate(operation, read, ty, x, y).lo;
                    assert!(found.contains(result), "{operation:?} {read} {a:?} {b:?}: {x}, {y}");
                }
            }
        }
    }
}

#[test]
fn selects_and_counters_contain_every_value() {
    for (read, held) in BYTE_TYPES {
        let number = |value: i64| read.integer(read.wrap(value.into()));
        let intervals = boundary_intervals(held);
        for (&a, &b) in intervals.iter().flat_map(|a| intervals.iter().map(move |b| (a, b))) {
            for (condition, expected) in all_intervals(Bool).zip([b, a.hull(b), a]) {
                let operands = [(Bool, condition), (read, a), (read, b)];
                assert_eq!(Interval::apply(Operation::Select, held, &operands), expected);
            }
            let (start, end) = (values(a).map(number).min(), values(b).map(number).max());
            for inclusive in [false, true] {
                let operation = Operation::Counter { inclusive };
                let found = Interval::apply(operation, held, &[(read, a), (read, b)]);
                for counter in start.unwrap()..end.unwrap() + i128::from(inclusive) {
                    assert!(found.contains(Interval::point(held, held.wrap(counter)).lo));
                }
            }
        }
    }
}

#[test]
fn index_idioms_have_tight_bounds() {
    let (any, range) = (Interval::of(I32), Interval::new);
    for (op, read, a, b, expected) in [
        (BinaryOp::And, I32, any, range(255, 255), range(0, 255)),
        (BinaryOp::Rem, I32, any, range(8, 8), range(-7, 7)),
        (BinaryOp::Rem, U32, any, range(8, 8), range(0, 7)),
        (BinaryOp::Min, U32, any, range(0, 99), range(0, 99)),
        (BinaryOp::Shr, U32, any, range(24, 24), range(0, 255)),
        (BinaryOp::Div, I32, range(-9, 9), range(2, 4), range(-4, 4)),
        (BinaryOp::Add, U32, range(-1, 1), range(1, 1), range(0, 2)),
        (BinaryOp::Add, I32, range(any.hi - 1, any.hi), range(5, 5), any),
    ] {
        assert_eq!(Interval::apply(Operation::Binary(op), I32, &[(read, a), (read, b)]), expected);
    }
}

//! Reductions without an identity, which start from zeros.

use rowforge::prelude::*;
use rowforge::{BinaryOp, BuildError, BuildErrorKind, Plain, ReductionBuilder, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Entry {
    value: f32,
    count: i32,
}

fn is_rejected(reduction: Result<Reduction, BuildError>) -> bool {
    match reduction {
        Ok(_) => false,
        Err(error) if matches!(*error.kind, BuildErrorKind::MissingIdentity { .. }) => true,
        Err(other) => panic!("{other}"),
    }
}

/// A reduction that merges `convert(cell)` into the accumulator.
fn build<T: Element, A: Element>(
    convert: impl FnOnce(Val<T>) -> Val<A>,
    merge: impl Fn(Val<A>, Val<A>) -> Val<A>,
) -> Result<Reduction, BuildError> {
    Reduction::build_from_zeros(
        "subject",
        |k, own| own.set(merge(own.get(), convert(k.input("cells")))),
        |own, other| own.set(merge(own.get(), other.get())),
    )
}

fn fold<A: Element>(merge: impl Fn(Val<A>, Val<A>) -> Val<A>) -> Result<Reduction, BuildError> {
    build(|cell| cell, merge)
}

fn run<T: Plain, R: Element>(reduction: Result<Reduction, BuildError>, cells: &[T]) -> R {
    Context::new().unwrap().load_reduction(&reduction.unwrap()).unwrap().run(cells).unwrap()
}

fn entry(value: Val<f32>, count: Val<i32>) -> Val<Entry> {
    let entry = Var::<Entry>::zeroed();
    entry.field("value").set(value);
    entry.field("count").set(count);
    entry.get()
}

fn split(entry: Val<Entry>) -> (Val<f32>, Val<i32>) {
    (entry.field("value"), entry.field("count"))
}

#[test]
fn the_dynamic_builder_accepts_only_operations_whose_identity_is_zero() {
    use BinaryOp::*;
    for ty in Scalar::ALL {
        for op in [Add, Mul, Min, Max, And, Or, Xor].into_iter().filter(|op| op.accepts(ty)) {
            let build = || {
                let mut reduction = ReductionBuilder::new("subject", ty)?;
                let (b, own) = reduction.accumulate();
                let (left, right) = (b.get(own)?, b.input("cells", ty)?);
                b.binary(op, left, right).and_then(|result| b.set(own, result))?;
                let (b, own, other) = reduction.combine();
                let (left, right) = (b.get(own)?, b.get(other)?);
                b.binary(op, left, right).and_then(|result| b.set(own, result))?;
                reduction.finish()
            };
            let samples = [ty.encode(-3.0), ty.encode(1.0), ty.encode(5.0)];
            let samples = samples.map(|bits| if ty == Scalar::Bool { bits & 1 } else { bits });
            let is_identity = samples.iter().all(|&bits| op.eval(ty, 0, bits) == bits);
            assert_eq!(is_rejected(build()), !is_identity, "{op:?} on {ty}");
        }
    }
}

#[test]
fn zeros_that_change_the_result_are_rejected() {
    let keep_least = |a: Val<Entry>, b: Val<Entry>| split(b).0.lt(split(a).0).select(b, a);
    let keep_greatest = |a: Val<Entry>, b: Val<Entry>| split(b).0.gt(split(a).0).select(b, a);
    let sum_and_min = |a, b| entry(split(a).0 + split(b).0, split(a).1.min(split(b).1));
    let reductions = [
        fold::<i32>(|a, b| flow::if_else(b.lt(a), || b, || a)),
        fold::<f32>(|a, b| flow::if_else(b.gt(a), || b, || a)),
        fold::<[i16; 3]>(|a, b| a.max(b)),
        fold::<i32>(|a, b| a + b + 1),
        fold::<i32>(|a, b| (a + b).min(1_000_000)),
        fold::<u32>(|a, b| (a + b).eq(123_456_789u32).select(a ^ b ^ 1, a + b)),
        fold(keep_least),
        fold(keep_greatest),
        fold(sum_and_min),
        build(|cell: Val<f32>| cell.abs(), |a, b| a.min(b)),
        build(|cell: Val<f32>| cell.abs(), |a, b| a * b),
        build(|cell: Val<f32>| cell.abs() - 1.0, |a, b| a.max(b)),
        build(|cell: Val<u32>| cell.cast::<i32>(), |a, b| a.max(b)),
        build(|cell: Val<u8>| cell.cast::<i32>() * 0x0100_0000, |a, b| a.max(b)),
    ];
    for (index, reduction) in reductions.into_iter().enumerate() {
        assert!(is_rejected(reduction), "reduction {index}");
    }
}

#[test]
fn maxima_of_nonnegative_values_need_no_identity() {
    let branch = |a: Val<f32>, b: Val<f32>| flow::if_else(a.gt(b), || a, || b);
    let cells = [-3.0f32, 2.0];
    assert_eq!(run::<_, f32>(build(|cell: Val<f32>| cell.abs(), |a, b| a.max(b)), &cells), 3.0);
    assert_eq!(run::<_, f32>(build(|cell: Val<f32>| cell * cell, branch), &cells), 9.0);
    assert_eq!(run::<_, i32>(build(|c: Val<u8>| c.cast::<i32>(), |a, b| a.max(b)), &[3u8, 5]), 5);
}

#[test]
fn sums_of_other_forms_need_no_identity() {
    assert_eq!(run::<_, u8>(fold::<u8>(|a, b| a.saturating_add(b)), &[200u8, 100]), 255);
    assert_eq!(run::<_, i8>(fold::<i8>(|a, b| a.saturating_add(b)), &[-100i8, -100]), -128);
    let add_with_carry = |a: Val<[u32; 2]>, b: Val<[u32; 2]>| {
        let low = a.get(0) + b.get(0);
        Val::from_array([low, a.get(1) + b.get(1) + low.lt(a.get(0)).cast::<u32>()])
    };
    assert_eq!(run::<_, [u32; 2]>(fold(add_with_carry), &[[u32::MAX, 0]; 2]), [u32::MAX - 1, 1]);
    let gcd = |a: Val<u32>, b: Val<u32>| {
        let pair = Var::new(Val::from_array([a, b]));
        let step = |pair: Val<[u32; 2]>| Val::from_array([pair.get(1), pair.get(0) % pair.get(1)]);
        flow::while_(|| pair.get().get(1).ne(0u32), |_| pair.update(step));
        pair.get().get(0)
    };
    assert_eq!(run::<_, u32>(fold(gcd), &[12u32, 18]), 6);
}

#[test]
fn accumulators_with_a_count_need_no_identity() {
    let counted = |cell| entry(cell, Val::new(1));
    let mean = |a, b| {
        let ((mean_a, count_a), (mean_b, count_b)) = (split(a), split(b));
        let count = count_a + count_b;
        let weight = count_b.cast::<f32>() / count.max(1).cast::<f32>();
        entry(mean_a + (mean_b - mean_a) * weight, count)
    };
    let min = |a: Val<Entry>, b: Val<Entry>| {
        let is_less = split(b).1.gt(0) & split(b).0.lt(split(a).0);
        flow::if_else(split(a).1.eq(0) | is_less, || b, || a)
    };
    let cells = [3.0f32, 5.0];
    assert_eq!(run::<_, Entry>(build(counted, mean), &cells), Entry { value: 4.0, count: 2 });
    assert_eq!(run::<_, Entry>(build(counted, min), &cells), Entry { value: 3.0, count: 1 });
}

#[test]
fn loops_over_bins_are_analysed() {
    type Merge = fn(Val<u32>, Val<u32>) -> Val<u32>;
    for has_constant_bound in [false, true] {
        let histogram = |merge: Merge| {
            Reduction::build_from_zeros::<[u32; 256]>(
                "histogram",
                |k, bins| bins.at(k.input::<u8>("cells")).update(|count| count + 1),
                |bins, other| {
                    let end = if has_constant_bound { Val::new(256) } else { Val::new(255) + 1 };
                    flow::for_(0, end, |i, _| bins.at(i).update(|n| merge(n, other.at(i).get())));
                },
            )
        };
        assert!(is_rejected(histogram(|a, b| a.min(b))));
        let bins: [u32; 256] = run(histogram(|a, b| a + b), &[7u8, 255, 7]);
        assert_eq!((bins[7], bins[255], bins.iter().sum()), (2, 1, 3u32));
    }
}

#[test]
fn an_explicit_identity_is_used_as_given() {
    assert_eq!(run::<_, i32>(Reduction::fold("min", i32::MAX, |a, b| a.min(b)), &[3, 5]), 3);
    assert_eq!(run::<_, i32>(Reduction::fold("at_least_0", 0, |a, b| a.max(b)), &[-3, -5]), 0);
}

#[test]
fn the_macro_checks_a_missing_identity() {
    #[reduction(combine = |peak, other| *peak = peak.max(other))]
    fn peak(peak: &mut f32, sample: f32) {
        *peak = peak.max(sample.abs());
    }

    #[reduction(combine = |longest, other| if other > *longest { *longest = other })]
    fn longest(longest: &mut f32, vector: [f32; 2]) {
        let length = (vector[0] * vector[0] + vector[1] * vector[1]).sqrt();
        if length > *longest {
            *longest = length;
        }
    }

    #[reduction(combine = |bins, other| for i in 0..bins.len() { bins[i] += other[i] })]
    fn histogram(bins: &mut [u32; 256], cell: u8) {
        bins[cell as usize] += 1;
    }

    #[reduction(combine = |min, other| *min = min.min(other))]
    fn minimum(min: &mut i32, cell: i32) {
        *min = min.min(cell);
    }

    #[reduction(combine = |max, other| *max = max.max(other))]
    fn maximum(max: &mut f32, cell: f32) {
        if cell > *max {
            *max = cell;
        }
    }

    #[reduction(combine = |best, other| if other.value < best.value { *best = other })]
    fn arg_min(best: &mut Entry, value: f32, x: i32) {
        if value < best.value {
            *best = Entry { value, count: x };
        }
    }

    assert_eq!(run::<_, f32>(peak(), &[-3.0f32, 2.0]), 3.0);
    assert_eq!(run::<_, f32>(longest(), &[[-3.0f32, 4.0], [1.0, 1.0]]), 5.0);
    assert_eq!(run::<_, [u32; 256]>(histogram(), &[9u8, 9])[9], 2);
    assert_eq!([minimum(), maximum(), arg_min()].map(is_rejected), [true; 3]);
}

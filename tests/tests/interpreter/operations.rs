//! Each primitive on each type, at every pair of boundary values.

use rowforge::ir::Primitive;
use rowforge::typed::Val;
use rowforge::{AtomicOp, Backend, Context, Kernel};
use rowforge_tests::edge_values;

use crate::assert_matches_rust;

fn values<T: Primitive>() -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(1);
    let random = (0..24).map(|_| edge_values::any(T::SCALAR, &mut rng));
    edge_values::boundary_values(T::SCALAR)
        .into_iter()
        .chain(random)
        .map(|bits| T::read(&bits.to_le_bytes()))
        .collect()
}

fn pairs<T: Primitive>() -> Vec<[T; 2]> {
    let values = values();
    values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])).collect()
}

fn triples<T: Primitive>() -> Vec<[T; 3]> {
    let (values, mut rng) = (values(), fastrand::Rng::with_seed(2));
    (0..20_000).map(|_| [(); 3].map(|()| values[rng.usize(..values.len())])).collect()
}

/// Each line is an expression on handles, and the same in Rust, which gives `None` for a panic.
macro_rules! cases {
    ($cells:expr, |$operands:tt| $($kernel:expr => $reference:expr;)*) => {
        let cells = $cells;
        $(assert_matches_rust(
            &cells,
            |cell| {
                let $operands = cell.to_array();
                $kernel
            },
            |$operands| $reference,
        );)*
    };
}

macro_rules! for_types {
    ($check:ident: $($ty:tt)*) => { $($check!($ty);)* };
}

macro_rules! singles {
    ($ty:ty) => {
        values::<$ty>().into_iter().map(|value| [value]).collect::<Vec<_>>()
    };
}

#[test]
fn integer_arithmetic_wraps_and_division_faults() {
    macro_rules! check {
        ($ty:ty) => {
            cases! { pairs::<$ty>(), |[a, b]|
                a + b => Some(a.wrapping_add(b));
                a - b => Some(a.wrapping_sub(b));
                a * b => Some(a.wrapping_mul(b));
                a / b => a.checked_div(b);
                a % b => a.checked_rem(b);
                a & b => Some(a & b);
                a | b => Some(a | b);
                a ^ b => Some(a ^ b);
                a << b => Some(a.wrapping_shl(b as u32));
                a >> b => Some(a.wrapping_shr(b as u32));
                a.min(b) => Some(a.min(b));
                a.max(b) => Some(a.max(b));
                a.mul_high(b) => Some((i128::from(a).wrapping_mul(b.into()) >> <$ty>::BITS) as $ty);
            }
            cases! { singles!($ty), |[a]|
                !a => Some(!a);
                a.wrapping_neg() => Some(a.wrapping_neg());
                a.abs() => Some(i128::from(a).unsigned_abs() as $ty);
            }
        };
    }
    for_types!(check: i8 i16 i32 i64 u8 u16 u32 u64);
}

#[test]
fn float_arithmetic_is_ieee() {
    macro_rules! check {
        ($ty:ty) => {
            cases! { pairs::<$ty>(), |[a, b]|
                a + b => Some(a + b);
                a - b => Some(a - b);
                a * b => Some(a * b);
                a / b => Some(a / b);
                a % b => Some(a % b);
                // Rust does not specify which of two zeros is returned.
                a.min(b) => Some(if a == b { b } else { a.min(b) });
                a.max(b) => Some(if a == b { b } else { a.max(b) });
            }
            cases! { singles!($ty), |[a]|
                -a => Some(-a);
                a.abs() => Some(a.abs());
                a.sqrt() => Some(a.sqrt());
                a.floor() => Some(a.floor());
                a.ceil() => Some(a.ceil());
                a.trunc() => Some(a.trunc());
                a.round_ties_even() => Some(a.round_ties_even());
                a.to_bits() => Some(a.to_bits());
                Val::<$ty>::from_bits(a.to_bits() ^ 1) => Some(<$ty>::from_bits(a.to_bits() ^ 1));
            }
            cases! { triples::<$ty>(), |[a, b, c]| a.mul_add(b, c) => Some(a.mul_add(b, c)); }
        };
    }
    for_types!(check: f32 f64);
}

#[test]
fn comparisons_selects_and_clamps() {
    macro_rules! check {
        ($ty:ty) => {
            cases! { pairs::<$ty>(), |[a, b]|
                Val::from_array([a.eq(b), a.ne(b), a.lt(b), a.le(b), a.gt(b), a.ge(b)]).cast::<u8>()
                    => Some([a == b, a != b, a < b, a <= b, a > b, a >= b].map(u8::from));
            }
            cases! { triples::<$ty>(), |[a, b, c]|
                a.lt(b).select::<$ty>(c, a) => Some(if a < b { c } else { a });
                a.clamp(b, c) => (b <= c).then(|| a.clamp(b, c));
            }
        };
    }
    for_types!(check: i8 i16 i32 i64 u8 u16 u32 u64 f32 f64);
}

#[test]
fn boolean_logic_matches_rust() {
    cases! { pairs::<bool>(), |[a, b]|
        Val::from_array([a & b, a | b, a ^ b, !a, a.eq(b), a.ne(b), a.lt(b), a.ge(b)]).cast::<u8>()
            => Some([a & b, a | b, a ^ b, !a, a == b, a != b, a.lt(&b), a >= b].map(u8::from));
        Val::from_array([a, b]).cast::<f32>() => Some([a, b].map(f32::from));
    }
}

#[test]
fn casts_are_as() {
    macro_rules! check {
        ($from:ty) => { check!($from: i8 i16 i32 i64 u8 u16 u32 u64 f32 f64) };
        ($from:ty: $($to:ty)*) => {{
            cases! { singles!($from), |[a]| $(a.cast::<$to>() => Some(a as $to);)* }
        }};
    }
    for_types!(check: i8 i16 i32 i64 u8 u16 u32 u64 f32 f64);
}

#[test]
fn atomics_are_those_of_the_standard_library() -> rowforge::Result<()> {
    use std::sync::atomic::Ordering::Relaxed;
    use std::sync::atomic::{AtomicI32, AtomicU32};

    let context = Context::builder().backend(Backend::Interpreter).build()?;
    macro_rules! check {
        (($ty:ty, $atomic:ty)) => {
            let updates: [(AtomicOp, fn(&$atomic, $ty, _) -> $ty); _] = [
                (AtomicOp::Add, <$atomic>::fetch_add),
                (AtomicOp::Sub, <$atomic>::fetch_sub),
                (AtomicOp::And, <$atomic>::fetch_and),
                (AtomicOp::Or, <$atomic>::fetch_or),
                (AtomicOp::Xor, <$atomic>::fetch_xor),
                (AtomicOp::Min, <$atomic>::fetch_min),
                (AtomicOp::Max, <$atomic>::fetch_max),
                (AtomicOp::Swap, <$atomic>::swap),
                (AtomicOp::CompareSwap, |counter, expected, order| {
                    counter.compare_exchange(expected, 77, order, order).unwrap_or_else(|old| old)
                }),
            ];
            for (op, update) in updates {
                let kernel = Kernel::build("update", |k| {
                    let (counters, operand) =
                        (k.scatter::<$ty, 1>("places"), k.input::<$ty>("operand"));
                    let old = match op {
                        AtomicOp::CompareSwap => counters.compare_swap(k.x(), operand, 77),
                        _ => counters.atomic(op, k.x(), operand),
                    };
                    k.output("old", old);
                })?;
                let (mut counters, operands): (Vec<_>, Vec<_>) =
                    pairs::<$ty>().into_iter().map(<(_, _)>::from).unzip();
                let mut old = operands.clone();
                context.load(&kernel)?.run(&operands, (&mut counters, &mut old))?;
                for ([start, operand], found) in
                    pairs().into_iter().zip(old.into_iter().zip(counters))
                {
                    let counter = <$atomic>::new(start);
                    assert_eq!(
                        found,
                        (update(&counter, operand, Relaxed), counter.into_inner()),
                        "{op:?}"
                    );
                }
            }
        };
    }
    for_types!(check: (i32, AtomicI32) (u32, AtomicU32));
    Ok(())
}

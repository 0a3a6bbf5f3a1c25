//! Compiles one source text with the macros and with rustc, and compares what they compute.

use std::fmt::Debug;

use fastrand::Rng;
use rowforge::{Backend, Context, Kernel, Plain};

/// The cells in a test. It is not a multiple of any lane count, so that a row has a tail.
const CELL_COUNT: usize = 531;

/// Declares a test for each function of two cells that follows the helpers.
macro_rules! differential_tests {
    (
        helpers { $($helper:item)* }
        $(fn $name:ident $parameters:tt -> $result:ty $body:block)*
    ) => {
        #[allow(clippy::all, reason = "the cases are unusual on purpose")]
        mod compiled_by_rustc {
            use super::*;

            $($helper)*
            $(pub fn $name $parameters -> $result $body)*
        }

        #[allow(clippy::unnecessary_cast, clippy::excessive_precision, reason = "the cases cast literals")]
        #[allow(clippy::clone_on_copy, reason = "a case calls `clone`")]
        #[allow(clippy::manual_range_patterns, reason = "a case has overlapping alternatives")]
        mod compiled_by_macros {
            use super::*;

            $(#[rowforge::function] $helper)*
            $(#[rowforge::kernel] pub fn $name $parameters -> $result $body)*
        }

        $(#[test]
        fn $name() -> rowforge::Result<()> {
            $crate::rustc_differential::assert_matches_rustc(&compiled_by_macros::$name()?, compiled_by_rustc::$name)
        })*
    };
}

pub(crate) use differential_tests;

/// A cell type that tests can generate at random.
pub trait RandomCell: Plain + Debug {
    fn sample(rng: &mut Rng) -> Self;
}

macro_rules! integers {
    ($($ty:ident)*) => {$(
        impl RandomCell for $ty {
            fn sample(rng: &mut Rng) -> Self {
                match rng.u8(..8) {
                    0 => [0, 1, Self::MIN, Self::MAX][rng.usize(..4)],
                    1..4 => rng.i8(-8..=8) as Self,
                    _ => rng.$ty(..) >> rng.u32(..Self::BITS),
                }
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 u8 u16 u32 u64);

impl RandomCell for f64 {
    fn sample(rng: &mut Rng) -> Self {
        match rng.u8(..16) {
            0 => [0.0, -0.5, 1e30, -1e10, f64::INFINITY, f64::NAN][rng.usize(..6)],
            1..4 => f64::from(rng.i16(-600..600)) / 2.0,
            _ => rng.f64() * 4.0 - 2.0,
        }
    }
}

impl RandomCell for f32 {
    fn sample(rng: &mut Rng) -> Self {
        f64::sample(rng) as f32
    }
}

impl<T: RandomCell, const N: usize> RandomCell for [T; N] {
    fn sample(rng: &mut Rng) -> Self {
        std::array::from_fn(|_| T::sample(rng))
    }
}

pub fn generate_samples<T: RandomCell>(seed: u64) -> Vec<T> {
    let mut rng = Rng::with_seed(seed);
    (0..CELL_COUNT).map(|_| T::sample(&mut rng)).collect()
}

pub fn assert_matches_rustc<A: RandomCell, B: RandomCell, R: RandomCell>(
    kernel: &Kernel,
    function: fn(A, B) -> R,
) -> rowforge::Result<()> {
    let (first, second) = (generate_samples::<A>(1), generate_samples::<B>(2));
    for backend in [Backend::Interpreter, Backend::Native] {
        let mut get_output_bits = generate_samples::<R>(3);
        let loaded = Context::builder().backend(backend).build()?.load(kernel)?;
        loaded.run((&first, &second), &mut get_output_bits)?;
        for ((&a, &b), actual) in first.iter().zip(&second).zip(get_output_bits) {
            // As text, NaN equals NaN and the zeros differ.
            let [actual, expected] = [actual, function(a, b)].map(|result| format!("{result:?}"));
            assert_eq!(actual, expected, "{backend:?} differs from rustc for {a:?} and {b:?}");
        }
    }
    Ok(())
}

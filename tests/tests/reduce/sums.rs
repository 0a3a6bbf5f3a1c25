//! Ready-made sums.

use std::fmt::Debug;
use std::iter::Sum;
use std::time::Duration;

use fastrand::Rng;
use rowforge::reduce::{self, Channels, Summand};
use rowforge::{Axis, CancelToken, Context, Error, Padded, Result, VectorWidth, View, f16};
use rowforge_tests::create_contexts_widest_first;

use crate::data::{SHAPES, VOLUME, create_noise, list_ranged_cells, ranged};

fn check_integers<T, S>(extremes: [T; 2]) -> Result<()>
where
    T: Summand<Sum = S> + Channels<Number = T, Each<S> = S>,
    S: From<T> + Sum + PartialEq + Debug,
{
    let total = |cells: &[T]| cells.iter().map(|&cell| S::from(cell)).sum::<S>();
    for context in &create_contexts_widest_first() {
        let sum = reduce::sum::<T>(context)?;
        assert!(!sum.report().was_declined);
        for (width, height) in SHAPES {
            let cells = create_noise::<T>(1, width * height);
            assert_eq!(sum.run(View::new(&cells, (width, height))?)?, total(&cells));
        }
    }
    // In a single column, one accumulator gets a whole block of integers.
    let sum = reduce::sum::<T>(&create_contexts_widest_first()[0])?;
    for cells in extremes.map(|extreme| vec![extreme; 150_000]) {
        assert_eq!(sum.run(&cells)?, total(&cells));
        assert_eq!(sum.run(View::new(&cells, (1, cells.len()))?)?, total(&cells));
    }
    Ok(())
}

#[test]
fn integer_sums_are_exact() -> Result<()> {
    macro_rules! check {
        ($($ty:ident)*) => { $(check_integers([$ty::MIN, $ty::MAX])?;)* };
    }
    check!(u8 i8 u16 i16 u32 i32 u64 i64);
    Ok(())
}

#[test]
fn a_sum_that_could_overflow_is_rejected() -> Result<()> {
    let (cell, sum) = ([u32::MAX], reduce::sum::<u32>(&create_contexts_widest_first()[0])?);
    let repeated = View::strided(&cell, (1 << 20, (1 << 12) + 1), &[0, 0])?;
    assert!(matches!(sum.run(repeated), Err(Error::TooLarge { limit: 0x1_0000_0000, .. })));
    assert_eq!(sum.launch().range(Axis::Y, 7..8).run(repeated)?, u64::from(u32::MAX) << 20);
    Ok(())
}

#[test]
fn channels_are_summed_separately_within_the_range() -> Result<()> {
    let pixels = create_noise::<[u8; 4]>(2, VOLUME.iter().product());
    let padded: Vec<_> = pixels.iter().copied().map(Padded).collect();
    let channel = |c: usize| list_ranged_cells().map(|(_, i)| u64::from(pixels[i][c])).sum::<u64>();
    for context in &create_contexts_widest_first() {
        let found = ranged!(reduce::sum(context)?.launch()).run(View::new(&pixels, VOLUME)?)?;
        assert_eq!(found, [0, 1, 2, 3].map(channel));
        let found = ranged!(reduce::sum(context)?.launch()).run(View::new(&padded, VOLUME)?)?;
        assert_eq!(found, [0, 1, 2].map(channel));
    }
    Ok(())
}

#[test]
fn a_float_sum_has_the_same_bits_everywhere() -> Result<()> {
    let mut rng = Rng::with_seed(3);
    let cells: Vec<f32> =
        (0..1_000_003).map(|_| (rng.f32() - 0.4) * 2f32.powi(rng.i32(-20..20))).collect();
    let exact: f64 = cells.iter().copied().map(f64::from).sum();
    let interpreter = Context::builder().backend(rowforge::Backend::Interpreter).build()?;
    let expected = reduce::sum::<f32>(&interpreter)?.run(&cells)?;
    assert!((f64::from(expected) / exact - 1.0).abs() < 1e-6, "{expected} is not {exact}");
    for (width, threads) in VectorWidth::ALL.into_iter().flat_map(|w| [1, 2, 7].map(|n| (w, n))) {
        let context = Context::builder().max_vector_width(width).threads(threads).build()?;
        assert_eq!(reduce::sum::<f32>(&context)?.run(&cells)?.to_bits(), expected.to_bits());
    }
    Ok(())
}

#[test]
fn f16_and_f64_sums_keep_their_precision() -> Result<()> {
    let whole: Vec<u8> = create_noise(4, 5003);
    let total: f64 = whole.iter().copied().map(f64::from).sum();
    let halves: Vec<f16> = whole.iter().map(|&n| n.into()).collect();
    let doubles: Vec<f64> = whole.iter().map(|&n| f64::from(n) + 1e9).collect();
    for context in &create_contexts_widest_first() {
        assert_eq!(f64::from(reduce::sum::<f16>(context)?.run(&halves)?), total);
        let sum = reduce::sum::<f64>(context)?;
        assert_eq!(sum.run(&doubles)?, total + 1e9 * whole.len() as f64);
        assert_eq!(sum.run(&doubles[..0])?.to_bits(), 0);
        assert!(sum.run([1.0, f64::INFINITY, f64::NEG_INFINITY])?.is_nan());
    }
    Ok(())
}

#[test]
fn a_launch_applies_its_token_timeout_and_range() -> Result<()> {
    let (sum, cells) = (reduce::sum::<u8>(&create_contexts_widest_first()[0])?, [1u8; 10]);
    let token = CancelToken::new();
    token.cancel();
    assert_eq!(sum.launch().cancel_with(&token).run(cells), Err(Error::Cancelled));
    assert_eq!(sum.launch().timeout(Duration::ZERO).run(cells), Err(Error::DeadlineExceeded));
    let beyond = sum.launch().range(Axis::X, 4..11).run(cells);
    assert_eq!(beyond, Err(Error::OutOfRange { axis: Axis::X, range: 4..11, len: cells.len() }));
    assert_eq!(sum.launch().range(Axis::X, 4..4).run(cells), Ok(0));
    Ok(())
}

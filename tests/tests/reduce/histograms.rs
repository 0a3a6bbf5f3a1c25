//! Ready-made histograms.

use std::ops::RangeInclusive;

use rowforge::reduce::{self, Channels, MAX_COUNTERS, Number};
use rowforge::{Error, Result, View, f16};
use rowforge_tests::create_contexts_widest_first;

use crate::data::{VOLUME, create_noise, list_ranged_cells, ranged};

fn count_indices(bins: usize, indices: impl Iterator<Item = usize>) -> Vec<u32> {
    let mut counts = vec![0; bins];
    indices.for_each(|bin| counts[bin] += 1);
    counts
}

fn check_integers<T>(range: RangeInclusive<T>, bins: usize) -> Result<()>
where
    T: Number + Channels<Number = T, Each<u32> = u32> + Into<i128> + TryFrom<i128>,
{
    let low: i128 = (*range.start()).into();
    let span = (*range.end()).into() - low + 1;
    let edges = (0..=bins as i128).map(|bin| low + bin * span / bins as i128);
    let beside_edges = edges.flat_map(|edge| edge - 1..=edge + 1).filter_map(|v| v.try_into().ok());
    let cells: Vec<T> = beside_edges.chain(create_noise(1, 1001)).collect();
    let offsets =
        cells.iter().map(|&cell| cell.into() - low).filter(|offset| (0..span).contains(offset));
    let expected =
        count_indices(bins, offsets.map(|offset| (offset * bins as i128 / span) as usize));
    for context in &create_contexts_widest_first() {
        let histogram = reduce::histogram::<T>(context, range.clone(), bins)?;
        assert_eq!(histogram.run(&cells)?, expected, "{range:?}");
        assert_eq!(histogram.run(&cells[..0])?, vec![0; bins]);
    }
    Ok(())
}

#[test]
fn integers_fall_exactly_in_their_bins() -> Result<()> {
    macro_rules! check {
        ($($ty:ident)*) => {$(
            for bins in [1, 7, 256] {
                check_integers($ty::MIN..=$ty::MAX, bins)?;
            }
            check_integers::<$ty>(10..=109, 10)?;
            check_integers::<$ty>($ty::MIN + 5..=$ty::MAX - 2, 23)?;
        )*};
    }
    check!(u8 i8 u16 i16 u32 i32 u64 i64);
    check_integers(0..=u16::MAX, 1 << 12)
}

#[test]
fn floats_fall_in_their_bins_and_nan_in_none() -> Result<()> {
    // Eighths are exact in every type, and many are edges.
    let specials = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0];
    let doubles: Vec<f64> = (-400..900).map(|n| f64::from(n) / 8.0).chain(specials).collect();
    let singles: Vec<f32> = doubles.iter().map(|&x| x as f32).collect();
    let halves: Vec<f16> = singles.iter().copied().map(f16::from_f32).collect();
    for (low, high, bins) in [(-20i8, 78i8, 49), (0, 100, 1000), (-3, 3, 1), (0, 41, 123)] {
        let eighths = 8 * i32::from(low)..=8 * i32::from(high);
        let last = eighths.clone().count() - 1;
        let zero = eighths.clone().position(|n| n == 0);
        let expected =
            count_indices(bins, (0..=last).chain(zero).map(|n| (n * bins / last).min(bins - 1)));
        for c in &create_contexts_widest_first() {
            assert_eq!(
                reduce::histogram::<f64>(c, low.into()..=high.into(), bins)?.run(&doubles)?,
                expected
            );
            assert_eq!(
                reduce::histogram::<f32>(c, low.into()..=high.into(), bins)?.run(&singles)?,
                expected
            );
            assert_eq!(
                reduce::histogram::<f16>(c, low.into()..=high.into(), bins)?.run(&halves)?,
                expected
            );
        }
    }
    Ok(())
}

#[test]
fn a_range_of_floats_may_be_huge_or_a_point() -> Result<()> {
    let context = &create_contexts_widest_first()[0];
    let fifths = [0.1, 0.3, 0.5, 0.7, 0.9].map(|part| part * f32::MAX);
    assert_eq!(reduce::histogram::<f32>(context, 0.0..=f32::MAX, 5)?.run(fifths)?, [1; 5]);
    assert_eq!(reduce::histogram::<f32>(context, 2.0..=2.0, 3)?.run([2.0, 3.0, 2.0])?, [2, 0, 0]);
    Ok(())
}

#[test]
fn channels_are_counted_separately_within_the_range() -> Result<()> {
    let pixels = create_noise::<[u8; 3]>(2, VOLUME.iter().product());
    let channel = |c: usize| {
        count_indices(64, list_ranged_cells().map(|(_, i)| usize::from(pixels[i][c] / 4)))
    };
    for context in &create_contexts_widest_first() {
        let histogram = reduce::histogram::<[u8; 3]>(context, 0..=255, 64)?;
        let found = ranged!(histogram.launch()).run(View::new(&pixels, VOLUME)?)?;
        (0..3).for_each(|c| assert!(found.iter().map(|bin| bin[c]).eq(channel(c))));
    }
    Ok(())
}

#[test]
fn invalid_bins_and_too_many_cells_are_rejected() -> Result<()> {
    let context = &create_contexts_widest_first()[0];
    let is_invalid = |error| matches!(error, Some(Error::InvalidOption { .. }));
    for (low, high, bins) in [(0, 9, 0), (0, 9, 11), (9, 0, 1), (i64::MAX, i64::MIN, 1)] {
        assert!(is_invalid(reduce::histogram::<i64>(context, low..=high, bins).err()));
    }
    for (low, high) in [(1.0, 0.0), (f32::NAN, 1.0), (0.0, f32::INFINITY), (f32::MIN, f32::MAX)] {
        assert!(is_invalid(reduce::histogram::<f32>(context, low..=high, 4).err()));
    }
    for bins in [MAX_COUNTERS / 2 + 1, usize::MAX] {
        let too_many = reduce::histogram::<[f32; 2]>(context, 0.0..=1.0, bins);
        assert!(matches!(too_many, Err(Error::TooLarge { .. })));
    }
    let repeated = View::strided(&[7u8], (1 << 16, 1 << 16), &[0, 0])?;
    let overflowing = reduce::histogram::<u8>(context, 0..=255, 256)?.run(repeated);
    assert!(matches!(overflowing, Err(Error::TooLarge { .. })));
    Ok(())
}

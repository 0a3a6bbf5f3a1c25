//! Ready-made minima and maxima, and their positions.

use std::cmp::Ordering::{self, Greater, Less};

use rowforge::reduce::{self, Channels, Extremum, Number};
use rowforge::{Result, View, f16};
use rowforge_tests::create_contexts_widest_first;

use crate::data::{SHAPES, VOLUME, create_noise, list_ranged_cells, ranged};

/// The first of `items` whose value is not worse than any other. NaN is worse than every number.
fn find_extremum<I, T: PartialOrd>(
    items: impl Iterator<Item = (I, T)>,
    better: Ordering,
) -> Option<(I, T)> {
    let is_nan = |value: &T| value.partial_cmp(value).is_none();
    items.reduce(|best, next| {
        let is_better =
            next.1.partial_cmp(&best.1) == Some(better) || (is_nan(&best.1) && !is_nan(&next.1));
        if is_better { next } else { best }
    })
}

/// Checks, in every shape, the inputs that `create_inputs` returns for that cell count.
fn check_extrema<T>(create_inputs: impl Fn(usize) -> Vec<Vec<T>>) -> Result<()>
where
    T: Number + PartialOrd + Channels<Number = T, Each<T> = T>,
    T: Channels<Each<Extremum<T>> = Extremum<T>>,
{
    for context in &create_contexts_widest_first() {
        let minimum = (Less, reduce::min::<T>(context)?, reduce::arg_min::<T>(context)?);
        let maximum = (Greater, reduce::max::<T>(context)?, reduce::arg_max::<T>(context)?);
        for (better, value, extremum) in [minimum, maximum] {
            assert!(!value.report().was_declined && !extremum.report().was_declined);
            // The interpreter is too slow for the largest.
            let shapes = if context.vector_width().is_some() { &SHAPES[..] } else { &SHAPES[..7] };
            for &(width, height) in shapes {
                for cells in create_inputs(width * height) {
                    let view = View::new(&cells, (width, height))?;
                    let expected = find_extremum(cells.iter().copied().enumerate(), better);
                    let found = extremum.run(view)?.map(|it| (it.y() * width + it.x(), it.value));
                    // As text, a NaN equals itself and the two zeros differ.
                    assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{width}x{height}");
                    let (found, expected) = (value.run(view)?, expected.map(|(_, value)| value));
                    assert!(found == expected || format!("{found:?}") == format!("{expected:?}"));
                }
            }
        }
    }
    Ok(())
}

/// Random inputs, of which some use only the values of one of `sets`, so that most cells tie.
fn create_inputs_with_ties<T: Number>(count: usize, sets: &[&[T]]) -> Vec<Vec<T>> {
    let pick = |set: &&[T]| {
        create_noise::<u8>(2, count).iter().map(|&n| set[n as usize % set.len()]).collect()
    };
    sets.iter().map(pick).chain([create_noise(1, count)]).collect()
}

#[test]
fn the_first_of_equal_integers_is_returned() -> Result<()> {
    macro_rules! check {
        ($($ty:ident)*) => {
            $(check_extrema(|n| create_inputs_with_ties(n, &[&[$ty::MIN], &[$ty::MAX], &[$ty::MIN, 1, 1, 2, 3, $ty::MAX]]))?;)*
        };
    }
    check!(u8 i8 u16 i16 u32 i32 u64 i64);
    Ok(())
}

#[test]
fn nan_is_ignored_unless_every_cell_is_nan() -> Result<()> {
    macro_rules! check {
        ($($ty:ident)*) => {$({
            let (nan, zero) = ($ty::NAN, $ty::default());
            let sets: [&[$ty]; 4] =
                [&[nan], &[nan, nan, $ty::INFINITY], &[$ty::NEG_INFINITY, nan], &[nan, zero, -zero]];
            check_extrema(|count| create_inputs_with_ties(count, &sets))?;
        })*};
    }
    check!(f16 f32 f64);
    Ok(())
}

#[test]
fn positions_are_relative_to_the_view_and_within_the_range() -> Result<()> {
    // The last channel is never better than the identity.
    let cells = create_noise::<[u16; 2]>(3, VOLUME.iter().product());
    let cells: Vec<_> = cells.into_iter().map(|[a, b]| [a, b % 50, 0]).collect();
    let expected = [0, 1, 2].map(|channel| {
        let values = list_ranged_cells().map(|(at, index)| (at, cells[index][channel]));
        let ([x, y, z, layer], value) = find_extremum(values, Greater).unwrap();
        Extremum { value, position: [x, y, z, layer, 0, 0, 0] }
    });
    let view = View::new(&cells, VOLUME)?;
    for context in &create_contexts_widest_first() {
        assert_eq!(ranged!(reduce::arg_max(context)?.launch()).run(view)?, Some(expected));
        let values = ranged!(reduce::max(context)?.launch()).run(view)?;
        assert_eq!(values, Some(expected.map(|it| it.value)));
    }
    Ok(())
}

#[test]
fn a_position_may_exceed_four_billion_cells() -> Result<()> {
    let (row, len) = ([5u8, 9, 2, 9], 1 << 30);
    let repeated = View::strided(&row, (4, len, 3), &[1, 0, 0])?;
    let mut launch = reduce::arg_max::<u8>(&create_contexts_widest_first()[0])?.launch();
    let launch = launch.range(rowforge::Axis::Y, len - 2..len).range(rowforge::Axis::Z, 2..3);
    assert_eq!(launch.run(repeated)?.map(|it| (it.x(), it.y(), it.z())), Some((1, len - 2, 2)));
    let too_many_rows = launch.run(View::strided(&row, (4, len, 4), &[1, 0, 0])?);
    assert!(matches!(too_many_rows, Err(rowforge::Error::TooLarge { .. })));
    Ok(())
}

//! Reductions of many blocks, which threads share.

use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge::{Axis, LoadedReduction, Result};
use rowforge_tests::create_contexts;

fn load_on_all_backends(reduction: &Reduction, threads: usize) -> Result<Vec<LoadedReduction>> {
    create_contexts(|options| options.threads(threads))
        .iter()
        .map(|context| context.load_reduction(reduction))
        .collect()
}

/// The order that [`Reduction`] documents, for `blocks` whose rows have `width` cells.
pub fn sum_blocks<'a>(blocks: impl Iterator<Item = &'a [f32]>, width: usize) -> f32 {
    let sum_block = |cells: &[f32], width: usize| {
        let mut lanes = vec![0.0; Reduction::LANES];
        for (index, cell) in cells.iter().enumerate() {
            lanes[index % width % Reduction::LANES] += cell;
        }
        while lanes.len() > 1 {
            let upper = lanes.split_off(lanes.len() / 2);
            lanes.iter_mut().zip(upper).for_each(|(lane, other)| *lane += other);
        }
        lanes[0]
    };
    let mut sums: Vec<f32> = blocks.map(|block| sum_block(block, width)).collect();
    while sums.len() > 1 {
        sums = sums.chunks(Reduction::LANES).map(|run| sum_block(run, Reduction::LANES)).collect();
    }
    sums[0]
}

fn sum_row(cells: &[f32]) -> f32 {
    sum_blocks(cells.chunks(Reduction::BLOCK), Reduction::BLOCK)
}

#[test]
fn floats_are_added_in_the_documented_order_on_any_threads_at_any_width() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(8);
    let numbers: Vec<f32> =
        (0..2_200_001).map(|_| (rng.f32() - 0.5) * 2f32.powi(rng.i32(-20..20))).collect();
    let sum = Reduction::fold("sum", 0.0f32, |a, b| a + b)?;
    for threads in [1, 2, 7] {
        // The interpreter has one thread whatever it is told.
        for sum in load_on_all_backends(&sum, threads)?.into_iter().skip(usize::from(threads > 1)) {
            for numbers in [&numbers[..1_000_003], &numbers[1..70], &numbers] {
                assert_eq!(sum.run::<f32>(numbers)?.to_bits(), sum_row(numbers).to_bits());
            }
        }
    }
    assert_ne!(sum_row(&numbers), numbers.iter().sum::<f32>(), "the order must matter");
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Nearest {
    gap: u8,
    /// The row, and then the column.
    index: i64,
}

#[test]
fn structs_are_combined_over_a_range_and_an_empty_one_gives_the_identity() -> Result<()> {
    let keep_nearest = |best: Var<Nearest>, other: Val<Nearest>| {
        let (old, new) = (best.get().fields(), other.fields());
        flow::if_(new.gap.lt(old.gap) | (new.gap.eq(old.gap) & new.index.lt(old.index)), || {
            best.set(other)
        });
    };
    let accumulate = |k: Scope, best| {
        let gap = k.input::<u8>("left").abs_diff(k.input::<u8>("right"));
        let candidate = Var::<Nearest>::zeroed();
        candidate.fields().gap.set(gap);
        candidate.fields().index.set((k.y() * k.width() + k.x()).cast::<i64>());
        keep_nearest(best, candidate.get());
    };
    let none = Nearest { gap: u8::MAX, index: i64::MAX };
    let nearest = Reduction::build("nearest", none, accumulate, |best, other| {
        keep_nearest(best, other.get())
    })?;

    let (shape, mut rng) = ((501, 300), fastrand::Rng::with_seed(9));
    let [left, right] = [0..130, 128..255]
        .map(|range| (0..501 * 300).map(|_| rng.u8(range.clone())).collect::<Vec<_>>());
    let inside = (40..299).flat_map(|y| (7..480).map(move |x| y * 501 + x));
    let (gap, index) = inside.map(|at| (left[at].abs_diff(right[at]), at as i64)).min().unwrap();
    for nearest in load_on_all_backends(&nearest, 3)? {
        let (mut launch, sources) =
            (nearest.launch(), (View::new(&left, shape)?, View::new(&right, shape)?));
        assert_eq!(
            launch.range(Axis::X, 7..480).range(Axis::Y, 40..299).run(sources),
            Ok(Nearest { gap, index })
        );
        assert_eq!(launch.range(Axis::Y, 5..5).run(sources), Ok(none));
    }
    Ok(())
}

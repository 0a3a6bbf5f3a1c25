//! Float reductions are equally accurate for every shape.

use rowforge::prelude::*;
use rowforge::{Axis, Result, f16, reduce};
use rowforge_tests::{create_contexts, create_contexts_widest_first};

const TENTH: [f32; 1] = [0.1];

/// A view of `shape` whose cells are all 0.1.
fn view_tenths(shape: [usize; 4]) -> Result<View<'static, f32>> {
    View::strided(&TENTH, shape, &[0; 4])
}

/// Asserts that `found` is the sum of `cell_count` tenths, within the error of one long row.
#[track_caller]
fn assert_accurate(found: f32, cell_count: usize) {
    let expected = f64::from(TENTH[0]) * cell_count as f64;
    let tolerance = if cell_count <= 2048 { 1e-6 } else { 1e-5 };
    let error = (f64::from(found) / expected - 1.0).abs();
    assert!(error < tolerance, "found {found}, expected {expected}");
}

#[test]
fn four_million_cells_in_one_column_sum_accurately() -> Result<()> {
    let (cells, sum) = (vec![0.1f32; 4_000_000], reduce::sum::<f32>(&Context::new()?)?);
    for width in [1, 2, 5, 32, 80, 2000, 4_000_000] {
        assert_accurate(sum.run(View::new(&cells, (width, cells.len() / width))?)?, cells.len());
    }
    Ok(())
}

#[test]
fn any_shape_stride_or_range_sums_accurately() -> Result<()> {
    let context = Context::new()?;
    let (sum, half_sum) = (reduce::sum::<f32>(&context)?, reduce::sum::<f16>(&context)?);
    let shapes =
        [[1, 512, 1, 1], [1, 32_768, 1, 1], [3, 9000, 3, 2], [1, 1, 5000, 3], [65, 999, 1, 1]];
    for shape in shapes {
        assert_accurate(sum.run(view_tenths(shape)?)?, shape.iter().product());
    }
    let mut launch = sum.launch();
    launch.range(Axis::X, 7..8).range(Axis::Y, 5..40_005);
    assert_accurate(launch.run(view_tenths([100, 50_000, 1, 1])?)?, 40_000);

    let half = [f16::from_f32(0.1)];
    let found = half_sum.run(View::strided(&half, (1, 1 << 15), &[0, 0])?)?;
    assert_eq!(found, half[0].to_f32() * 32_768.0);
    Ok(())
}

#[test]
fn narrow_rows_give_the_same_bits_on_every_backend_fused_or_not() -> Result<()> {
    let sum = Reduction::fold("sum", 0.0f32, |a, b| a + b)?;
    let negate = Kernel::build("negate", |k| k.output("out", -k.input::<f32>("in")))?;
    let mut group = Group::new("negated_sum");
    let input = group.input::<f32>("input");
    let negated = group.call(&negate, [input]).result();
    let total = group.call(&sum, [negated]).result();
    group.output("total", total);

    let mut rng = fastrand::Rng::with_seed(4);
    let cells: Vec<f32> = (0..60_000).map(|_| rng.f32()).collect();
    // The fast path accepts widths 4 and 16 at some vector widths.
    let shapes = [(1, 60_000), (3, 7001), (4, 65), (16, 64), (16, 1000), (63, 600)];
    let views = shapes.map(|shape| View::new(&cells, shape).unwrap());
    let expected = shapes.map(|(width, height)| sum_in_documented_order(&cells, width, height));
    for context in [1, 7].iter().flat_map(|&count| create_contexts(|it| it.threads(count))) {
        let (sum, group) = (context.load_reduction(&sum)?, context.load_group(&group)?);
        for (view, expected) in views.iter().zip(expected) {
            let mut fused = [0.0f32];
            group.run(view, &mut fused)?;
            assert_eq!((sum.run::<f32>(view)?, -fused[0]), (expected, expected));
        }
    }
    Ok(())
}

#[test]
fn a_pipeline_of_narrow_rows_sums_accurately() -> Result<()> {
    let shift = Kernel::build("shift", |k| {
        let image = k.gather::<f32, 2>("image");
        let tap = |dy: i32| image.read_edge((k.x(), k.y() + dy), Edge::Clamp);
        k.output("out", (-6..=6).map(tap).reduce(|a, b| a.max(b)).unwrap());
    })?;
    let mut group = Group::new("pipeline");
    let input = group.input::<f32>("input");
    let image = (0..3).fold(input, |image, _| group.call(&shift, [image]).result());
    let total = group.call(&Reduction::fold("sum", 0.0f32, |a, b| a + b)?, [image]).result();
    group.output("total", total);
    let (group, mut total) = (create_contexts_widest_first()[0].load_group(&group)?, [0.0f32]);
    group.run(view_tenths([1, 70_000, 1, 1])?, &mut total)?;
    assert_accurate(total[0], 70_000);
    Ok(())
}

/// The order that [`Reduction`] documents, for rows that fit a block.
fn sum_in_documented_order(cells: &[f32], width: usize, height: usize) -> f32 {
    let block_rows = (Reduction::BLOCK / width).min((width * height / 32).clamp(64, 512));
    crate::blocks::sum_blocks(cells[..width * height].chunks(block_rows * width), width)
}

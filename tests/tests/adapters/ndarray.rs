//! The arrays and views of `ndarray`.

use fastrand::Rng;
use ndarray::{
    Array, Array2, Array3, ArrayD, ArrayRef2, ArrayViewMutD, Dimension, Slice, arr0, array, s,
};
use rowforge::intrinsics::{ColorMatrix, Resize};
use rowforge::prelude::*;
use rowforge::{Error, Result, reduce};

fn create_sequential_array(shape: &[usize]) -> ArrayD<i32> {
    Array::from_iter(0..shape.iter().product::<usize>() as i32)
        .into_shape_with_order(shape)
        .unwrap()
}

/// Calls `use_view` with a view of `shape` that has a random axis order, and random steps and
/// directions. Returns the underlying array.
fn with_any_layout(
    shape: &[usize],
    mut rng: Rng,
    use_view: impl FnOnce(ArrayViewMutD<i32>),
) -> ArrayD<i32> {
    let mut order = Vec::from_iter(0..shape.len());
    rng.shuffle(&mut order);
    let steps = Vec::from_iter(shape.iter().map(|_| [1isize, 1, -1, 2, -3][rng.usize(..5)]));
    let mut stored = vec![0; shape.len()];
    for (axis, &storage_axis) in order.iter().enumerate() {
        stored[storage_axis] = shape[axis] * steps[axis].unsigned_abs();
    }
    let mut whole = create_sequential_array(&stored);
    let mut view = whole.view_mut().permuted_axes(order);
    view.slice_each_axis_inplace(|axis| Slice::from(..).step_by(steps[axis.axis.index()]));
    use_view(view);
    whole
}

#[kernel]
fn mark(cell: i32, at: Coord) -> i32 {
    cell * 1000 + at.x + 100 * at.y + 10 * at.z
}

#[test]
fn any_strides_work_and_other_cells_are_unchanged() -> Result<()> {
    let (mark, mut rng) = (Context::new()?.load(&mark()?)?, Rng::with_seed(1));
    for _ in 0..300 {
        let mut shape =
            Vec::from_iter((0..rng.usize(..5)).map(|_| [0, 1, 2, 3, 3, 4][rng.usize(..6)]));
        if let Some(width) = shape.last_mut().filter(|_| rng.bool()) {
            *width = rng.usize(..80);
        }
        let layout = rng.fork();
        with_any_layout(&shape, rng.fork(), |input| {
            let actual =
                with_any_layout(&shape, layout.clone(), |out| mark.run(&input, out).unwrap());
            let expected = with_any_layout(&shape, layout, |mut out| {
                for (index, cell) in out.indexed_iter_mut() {
                    let terms = index.slice().iter().rev().zip([1, 100, 10]);
                    let position: usize = terms.map(|(at, weight)| at * weight).sum();
                    *cell = input[&index] * 1000 + position as i32;
                }
            });
            assert_eq!(actual, expected, "{shape:?}");
        });
    }
    Ok(())
}

#[test]
fn a_buffer_may_be_transposed_reversed_or_broadcast() -> Result<()> {
    #[kernel]
    fn below(at: Coord, cells: Gather<i32, 2>) -> i32 {
        cells[(at.x, at.y + 1)]
    }

    let below = Context::new()?.load(&below()?)?;
    let whole = Array2::from_shape_fn((40, 50), |(y, x)| (y * 50 + x) as i32);
    let (row, column) = (whole.row(3), whole.slice(s![.., 3..4]));
    let repeated = [row.broadcast((9, 50)).unwrap(), column.broadcast((40, 30)).unwrap()];
    for cells in [whole.t(), whole.slice(s![..;-1, ..;-2]), column].into_iter().chain(repeated) {
        let mut actual = Array2::<i32>::zeros((cells.nrows() - 1, cells.ncols()));
        below.run(cells, &mut actual)?;
        assert_eq!(actual, cells.slice(s![1.., ..]));
    }
    Ok(())
}

#[test]
fn each_kind_of_array_is_memory() -> Result<()> {
    let context = Context::new()?;
    let (mark, ones) = (context.load(&mark()?)?, Array2::<i32>::ones((1, 2)));
    let mut shared = ones.to_shared();
    let other_owner = shared.clone();
    mark.run(&other_owner, &mut shared)?;
    assert_eq!((shared.to_owned(), other_owner.to_owned()), (array![[1000, 1001]], ones.clone()));

    let mut out = Array2::zeros((1, 2));
    let references: (&ArrayRef2<i32>, &mut ArrayRef2<i32>) = (&ones, &mut out);
    mark.run(references.0, references.1)?;
    assert_eq!(out, shared);
    assert_eq!(reduce::sum::<i32>(&context)?.run(arr0(7))?, 7);
    Ok(())
}

#[test]
fn a_last_axis_becomes_channels_and_a_first_becomes_planes() -> Result<()> {
    #[kernel]
    fn split([r, g, b]: [u8; 3]) -> (u8, u8, u8) {
        (r, g, b)
    }

    let interleaved = Array3::from_shape_fn((5, 70, 3), |(y, x, c)| (y * 7 + x * 3 + c) as u8);
    let mut planar = Array3::<u8>::zeros((3, 5, 70));
    let planes = planar.as_view_mut()?.layers::<3>(Axis::Z)?;
    Context::new()?.load(&split()?)?.run(interleaved.as_view()?.channels::<3>()?, planes)?;
    assert_eq!(planar, interleaved.permuted_axes([2, 0, 1]));
    Ok(())
}

#[test]
fn a_short_last_axis_holds_the_channels_of_an_image() -> Result<()> {
    let ops = Context::new()?.intrinsics();
    for channel_count in 1..=4 {
        let get_level = |(y, x, channel)| {
            if channel == 3 { 255 } else { (y * 31 + x * x + channel * 90) as u8 }
        };
        let input = Array3::from_shape_fn((6, 21, channel_count), get_level);
        let mut output = Array3::<u8>::zeros((4, 13, channel_count));
        ops.resize(&input, &mut output, Resize::BILINEAR)?;
        for channel in 0..channel_count {
            let mut expected = Array2::<u8>::zeros((4, 13));
            ops.resize(input.slice(s![.., .., channel]), &mut expected, Resize::BILINEAR)?;
            let mut pairs = expected.iter().zip(output.slice(s![.., .., channel]));
            assert!(
                pairs.all(|(a, b)| a.abs_diff(*b) <= 1),
                "channel {channel} of {channel_count}"
            );
        }
    }
    Ok(())
}

#[test]
fn an_array_of_samples_has_the_colour_model_of_its_channel_count() -> Result<()> {
    let (ops, mut rgba) = (Context::new()?.intrinsics(), Array3::<u8>::zeros((1, 1, 4)));
    ops.color_matrix(&array![[[1u8, 2, 3]]], &mut rgba, &ColorMatrix::IDENTITY)?;
    assert_eq!(rgba, array![[[1, 2, 3, 255]]]);
    ops.color_matrix(&array![[[200u8]]], &mut rgba, &ColorMatrix::GREYSCALE)?;
    assert_eq!(rgba, array![[[200, 200, 200, 255]]]);
    ops.color_matrix(&array![[7u8]], &mut rgba, &ColorMatrix::IDENTITY)?;
    assert_eq!(rgba, array![[[7, 7, 7, 255]]]);
    ops.resize(&array![[[255u8, 0, 0, 200], [0, 255, 0, 0]]], &mut rgba, Resize::BILINEAR)?;
    assert_eq!(rgba, array![[[255, 0, 0, 100]]]);

    let mut vectors = Array3::<f32>::zeros((1, 1, 2));
    ops.resize(&array![[[2.0f32, 1.0], [4.0, -1.0]]], &mut vectors, Resize::BILINEAR)?;
    assert_eq!(vectors, array![[[3.0, 0.0]]]);

    let reversed = rgba.slice(s![.., .., ..;-1]);
    assert!(matches!(ops.histogram::<1>(reversed), Err(Error::Layout { .. })));
    Ok(())
}

#[test]
fn invalid_layouts_are_rejected() -> Result<()> {
    let is_layout_error = |error: Option<Error>| matches!(error, Some(Error::Layout { .. }));
    assert!(is_layout_error(create_sequential_array(&[1; 8]).as_view().err()));

    let mut pixels = create_sequential_array(&[4, 2, 3]);
    assert!(is_layout_error(pixels.as_view()?.channels::<4>().err()));
    assert!(is_layout_error(pixels.slice(s![.., .., ..;-1]).as_view()?.channels::<3>().err()));
    assert!(is_layout_error(pixels.t().as_view()?.channels::<4>().err()));
    assert!(is_layout_error(pixels.as_view_mut()?.layers::<3>(Axis::Z).err()));
    assert!(pixels.as_view_mut()?.layers::<5>(Axis::Z).is_err());
    Ok(())
}

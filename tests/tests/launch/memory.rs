//! The host's memory, as users have it.

use rowforge::prelude::*;
use rowforge::{Axis, Padded, Result};
use rowforge_tests::{Guarded, load_on_all_backends};

#[test]
fn allocations_are_zeroed_and_aligned() -> Result<()> {
    for shape in [(1, 1, 1), (33, 7, 1), (5, 4, 3), (2000, 1500, 1)] {
        let cells = Allocation::<[u8; 3]>::new(shape)?;
        assert_eq!((cells.shape(), cells.as_slice().as_ptr().addr() % 64), (shape.into(), 0));
        assert!(cells.as_slice() == vec![[0; 3]; shape.0 * shape.1 * shape.2]);
    }
    // Each may get the memory that one before has dirtied. The larger ones are about a huge page.
    for len in (0..20).flat_map(|extra| [extra * 100, (2 << 20) - 1 + extra]) {
        let mut cells = Allocation::<u8>::new(len)?;
        assert!(cells.as_slice().as_ptr().addr().is_multiple_of(64));
        assert!(cells.as_slice() == vec![0; len]);
        cells.fill(1);
    }
    Ok(())
}

#[test]
fn a_bottom_up_bitmap_with_padded_rows_fills_a_sub_rectangle() -> Result<()> {
    let (width, height, pitch) = (37, 5, 37 * 3 + 1);
    let bitmap: Vec<u8> = (0..pitch * height).map(|at| (at * 7) as u8).collect();
    let kernels = load_on_all_backends(|k| {
        let [b, g, r] = k.input::<[u8; 3]>("bgr").to_array();
        k.output("rgba", Val::from_array([r, g, b, Val::new(255)]));
    });
    for kernel in kernels {
        let source =
            View::<[u8; 3]>::from_bytes(&bitmap, (width, height), &[3, -(pitch as isize)])?;
        let mut canvas = Allocation::<[u8; 4]>::new((50, 9))?;
        kernel.run(
            source,
            canvas.view_mut().crop(Axis::X, 3..3 + width)?.crop(Axis::Y, 2..2 + height)?,
        )?;
        for (at, &pixel) in canvas.as_slice().iter().enumerate() {
            let (x, y) = ((at % 50).wrapping_sub(3), (at / 50).wrapping_sub(2));
            let channel = |channel| bitmap[(height - 1 - y) * pitch + 3 * x + channel];
            let expected =
                (x < width && y < height).then(|| [channel(2), channel(1), channel(0), 255]);
            assert_eq!(pixel, expected.unwrap_or_default());
        }
    }
    Ok(())
}

#[test]
fn strides_broadcast_reverse_and_transpose() -> Result<()> {
    let (row, column): (Vec<i32>, Vec<i32>) =
        ((0..70).collect(), (0..6).map(|y| 1000 * y).collect());
    for kernel in
        load_on_all_backends(|k| k.output("sum", k.input::<i32>("row") + k.input::<i32>("column")))
    {
        let sources =
            (View::strided(&row, (70, 3), &[-1, 0])?, View::strided(&column, (70, 3), &[0, 2])?);
        let mut transposed = [0; 210];
        kernel.run(sources, ViewMut::strided(&mut transposed, (70, 3), &[3, 1])?)?;
        assert_eq!(transposed, std::array::from_fn(|at| row[69 - at / 3] + column[2 * (at % 3)]));
    }
    Ok(())
}

#[test]
fn cells_with_gaps_between_them_are_copied_and_the_gaps_left() -> Result<()> {
    fn check<const SIZE: usize>() -> Result<()> {
        let kernels = load_on_all_backends(|k| k.output("out", !k.input::<[u8; SIZE]>("in")));
        let gaps = [(0, 1), (1, 0), (2, 2), (5, 3), (0, 15), (16, 0)];
        for ((before, after), len) in gaps.into_iter().zip([131, 64, 17, 200, 45, 33]) {
            let (from, to) = (SIZE + before, SIZE + after);
            let bytes: Vec<u8> = (0..(len - 1) * from + SIZE).map(|at| (at * 7) as u8).collect();
            let expected = |at: usize| match at % to {
                within if within < SIZE => !bytes[at / to * from + within],
                _ => 0x55,
            };
            let expected: Vec<u8> = (0..(len - 1) * to + SIZE).map(expected).collect();
            for kernel in &kernels {
                let mut found = vec![0x55; expected.len()];
                kernel.run(
                    View::<[u8; SIZE]>::from_bytes(&bytes, len, &[from as isize])?,
                    ViewMut::<[u8; SIZE]>::from_bytes(&mut found, len, &[to as isize])?,
                )?;
                assert_eq!(found, expected, "{SIZE} bytes, from a stride of {from} to one of {to}");
            }
        }
        Ok(())
    }
    [check::<1>, check::<2>, check::<3>, check::<6>, check::<12>]
        .iter()
        .try_for_each(|check| check())
}

#[test]
fn a_kernel_that_reads_down_columns_covers_every_cell() -> Result<()> {
    let kernels = load_on_all_backends(|k| {
        let transposed = k.gather::<u32, 2>("matrix").read((k.y(), k.x()));
        k.output_cell::<u32>("sum").update(|old| old + transposed);
    });
    let (width, height) = (901, 75);
    let numbers: Vec<u32> = (1..).take(width * height).collect();
    let expected = (0..width * height).map(|at| numbers[at % width * height + at / width]);
    for kernel in kernels {
        let mut sums = Allocation::<u32>::new((width, height))?;
        kernel.run(View::new(&numbers, (height, width))?, &mut sums)?;
        assert!(sums.as_slice().iter().copied().eq(expected.clone()));
    }
    Ok(())
}

#[test]
fn the_layers_of_a_view_are_its_planes() -> Result<()> {
    let tensor: Vec<u8> = (0..12).collect();
    let planes = View::new(&tensor, (2, 2, 3))?.layers::<3>(Axis::Z)?;
    assert_eq!(planes.map(|plane| plane.to_vec()), [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]);
    Ok(())
}

#[test]
fn padded_pixels_get_a_zero() -> Result<()> {
    let pixels: Vec<_> = (0..50).map(|n| Padded([n, n + 1, n + 2, 99u8])).collect();
    for kernel in load_on_all_backends(|k| {
        k.output("out", Val::<Padded<u8>>::pad(k.input::<Padded<u8>>("in").channels() * 2))
    }) {
        let mut doubled = pixels.clone();
        kernel.run(&pixels, &mut doubled)?;
        assert!(doubled.into_iter().eq((0..50).map(|n| Padded([2 * n, 2 * n + 2, 2 * n + 4, 0]))));
    }
    Ok(())
}

#[test]
fn no_row_length_or_alignment_reaches_past_its_view() -> Result<()> {
    let (mut source, mut target) = (Guarded::new(4096), Guarded::new(4096));
    fastrand::Rng::with_seed(4).fill(source.bytes());
    let page = source.bytes().len();
    for kernel in
        load_on_all_backends(|k| k.output("wide", k.input::<[u8; 3]>("rgb").cast::<u16>() * 257))
    {
        for (len, margin) in (0..=130).flat_map(|len| [(len, 0), (len, 1)]) {
            let (from, to) = (page - margin - 3 * len..page - margin, margin..margin + 6 * len);
            target.bytes().fill(0);
            kernel.run(
                View::<[u8; 3]>::from_bytes(&source.bytes()[from.clone()], len, &[])?,
                ViewMut::<[u16; 3]>::from_bytes(&mut target.bytes()[to.clone()], len, &[])?,
            )?;
            let mut expected = vec![0; page];
            expected.splice(to, source.bytes()[from].iter().flat_map(|&byte| [byte; 2]));
            assert!(target.bytes() == expected, "{len} cells");
        }
    }
    Ok(())
}

/// Only the few pages that hold cells are accessed.
#[test]
fn the_row_stride_may_exceed_four_gibibytes() -> Result<()> {
    const PITCH: usize = (1 << 32) + 64;
    let mut pages = Guarded::new(PITCH + 160);
    let kernels = load_on_all_backends(|k| {
        let (far, x) = (k.gather::<u32, 2>("far"), k.x());
        k.output(
            "sum",
            k.input::<u32>("near") + far.read((39 - x, x & 1)) + far.read((x, 1 - k.y())),
        );
    });
    let cell = |x: usize, y: usize| (x * x + 5000 * y) as u32;
    for (x, y) in (0..80).map(|at| (at % 40, at / 40)) {
        pages.bytes()[y * PITCH + 4 * x..][..4].copy_from_slice(&cell(x, y).to_le_bytes());
    }
    for kernel in kernels {
        let view = View::<u32>::from_bytes(pages.bytes(), (40, 2), &[4, PITCH as isize])?;
        let mut sums = [0u32; 80];
        kernel.run((view, view), ViewMut::new(&mut sums, (40, 2))?)?;
        let expected = |(x, y)| cell(x, y) + cell(39 - x, x & 1) + cell(x, 1 - y);
        assert_eq!(sums, std::array::from_fn(|at| expected((at % 40, at / 40))));
    }
    Ok(())
}

/// An output of this size uses streaming stores, where its alignment allows.
#[test]
fn a_large_job_is_right_at_any_alignment() -> Result<()> {
    let numbers: Vec<u32> = (0..8_000_003).collect();
    let kernels = load_on_all_backends(|k| k.output("out", !k.input::<u32>("in")));
    for (kernel, skip) in
        kernels[1..].iter().flat_map(|kernel| [0, 1, 4].map(|skip| (kernel, skip)))
    {
        let mut flipped = Allocation::<u32>::new(skip + numbers.len())?;
        kernel.run(&numbers, &mut flipped.as_mut_slice()[skip..])?;
        assert!(flipped.as_slice()[skip..].iter().zip(&numbers).all(|(&found, &n)| found == !n));
    }
    Ok(())
}

#[test]
fn a_large_stencil_on_bytes_is_right() -> Result<()> {
    const WIDTH: usize = 4096;
    let kernels = load_on_all_backends(|k| {
        let image = k.gather::<[u8; 4], 2>("picture");
        let [above, below] = [-1, 1].map(|dy| image.read_edge((k.x(), k.y() + dy), Edge::Wrap));
        k.output("mixed", above + (below >> 1u8));
    });
    let mut image = Allocation::<[u8; 4]>::new((WIDTH, 1601))?;
    fastrand::Rng::with_seed(11).fill(image.as_mut_slice().as_flattened_mut());
    let (bytes, row) = (image.as_slice().as_flattened(), 4 * WIDTH);
    let rotated = |by: usize| bytes[by..].iter().chain(&bytes[..by]);
    let pairs = rotated(bytes.len() - row).zip(rotated(row));
    let expected: Vec<u8> = pairs.map(|(above, below)| above.wrapping_add(below >> 1)).collect();
    for kernel in kernels.iter().filter(|kernel| kernel.vector_width().is_some()) {
        let mut mixed = Allocation::<[u8; 4]>::new(image.shape())?;
        kernel.run(&image, &mut mixed)?;
        assert!(mixed.as_slice().as_flattened() == expected);
    }
    Ok(())
}

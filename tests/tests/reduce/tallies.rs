//! A tally counts up to `u32::MAX`, and beyond that fails the launch.

use rowforge::prelude::*;
use rowforge::{Error, Result};
use rowforge_tests::{create_contexts, load_on_all_backends, load_on_all_backends_with};

#[track_caller]
fn assert_overflows<T: std::fmt::Debug>(result: Result<T>) {
    let is_overflow =
        matches!(&result, Err(Error::TooLarge { what, .. }) if what.contains("counts"));
    assert!(is_overflow, "{result:?}");
}

#[test]
fn weights_may_reach_the_limit_but_not_exceed_it() -> Result<()> {
    let kernels = load_on_all_backends_with(
        |options| options.threads(3),
        |k| {
            let (counts, weight) = (k.tally("counts"), k.input::<u32>("weights"));
            // Inactive lanes share a spare counter, which may wrap.
            flow::if_(weight.ne(u32::MAX), || counts.add(1, weight));
        },
    );
    // The two large weights meet in one private counter, in two copies of it, or in two threads.
    let cases = [(2, 1), (1000, 4), (1000, 1), (100_000, 99_999)];
    for (kernel, (cell_count, second)) in kernels.iter().flat_map(|it| cases.map(|case| (it, case)))
    {
        let (mut weights, mut counts) = (vec![u32::MAX; cell_count], [7u32; 2]);
        (weights[0], weights[second]) = (1 << 31, (1 << 31) - 1);
        kernel.run(&weights, &mut counts)?;
        assert_eq!(counts, [0, u32::MAX]);
        weights[second] += 1;
        assert_overflows(kernel.run(&weights, &mut counts));
    }
    Ok(())
}

#[test]
fn a_loop_in_one_cell_cannot_wrap_a_count() -> Result<()> {
    let kernels = load_on_all_backends(|k| {
        let counts = k.tally("counts");
        flow::for_(0, k.input::<i32>("trip_count"), |_, _| counts.add(0, 1 << 24));
    });
    for kernel in kernels {
        let mut counts = [0u32];
        kernel.run(&[255], &mut counts)?;
        assert_eq!(counts, [255 << 24]);
        assert_overflows(kernel.run(&[513], &mut counts));
    }
    Ok(())
}

/// An amount of 1024 is the largest that the row loop adds without a check.
#[test]
fn unchecked_additions_are_merged_before_they_wrap() -> Result<()> {
    let shift = Kernel::build("shift", |k| {
        let image = k.gather::<i32, 2>("image");
        let tap = |dy: i32| image.read_edge((k.x(), k.y() + dy), Edge::Clamp);
        k.output("out", (-6..=6).map(tap).reduce(|a, b| a.max(b)).unwrap());
    })?;
    let count = Kernel::build("count", |k| k.tally("counts").add(k.input::<i32>("bin"), 1024))?;
    let mut group = Group::new("pipeline");
    let input = group.input::<i32>("input");
    let image = (0..2).fold(input, |image, _| group.call(&shift, [image]).result());
    let counts = group.call(&count, [image]).result();
    group.output("counts", counts);

    let (zeros, ones) = ([0; 2048], [1; 2049]);
    let alternating: Vec<i32> = (0..2048).map(|x| x % 2).collect();
    for threads in [1, 3] {
        let context = create_contexts(|options| options.threads(threads)).pop().unwrap();
        let (count, group) = (context.load(&count)?, context.load_group(&group)?);
        // A tally of this size has one copy of each private counter.
        let mut counts = vec![0u32; 4096];
        let mut check = |row: &[i32], height: usize, expected: Option<[u32; 2]>| {
            let bins = View::strided(row, (row.len(), height), &[1, 0]).unwrap();
            for is_fused in [false, true] {
                let result = if is_fused {
                    group.run(bins, &mut counts)
                } else {
                    count.run(bins, &mut counts)
                };
                match expected {
                    Some(expected) => assert_eq!((result, &counts[..2]), (Ok(()), &expected[..])),
                    None => assert_overflows(result),
                }
            }
        };
        check(&ones, 2047, Some([0, u32::MAX - 1023]));
        check(&zeros, 2048, None);
        check(&alternating, 3000, Some([3000 << 20; 2]));
    }
    Ok(())
}

#[test]
#[ignore = "visits 2^32 cells"]
fn a_histogram_of_more_than_u32_max_equal_pixels_fails() -> Result<()> {
    let row = vec![0u8; 65_537];
    for threads in [1, 2] {
        let intrinsics = Context::builder().threads(threads).build()?.intrinsics();
        assert_overflows(intrinsics.histogram::<1>(View::strided(
            &row,
            (65_537, 65_537),
            &[1, 0],
        )?));
        let counts = intrinsics.histogram::<1>(View::strided(&row, (65_537, 65_535), &[1, 0])?)?;
        assert_eq!(counts[0], [u32::MAX]);
    }
    Ok(())
}

//! The cells that a launch covers, and their coordinates.

use rowforge::limits::{MAX_INPUTS, MAX_OUTPUTS};
use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge::{AnyViewMut, AtomicOp, Axis, Result, Shape};
use rowforge_tests::{load_on_all_backends, load_on_all_backends_with};

/// Adds a hash of its position to each cell, which exposes a cell that runs twice.
fn add_position_hash(k: Scope) {
    let mark =
        k.x() + 3 * k.y() + 7 * k.z() + 11 * k.coord(Axis::Array0) + 13 * k.coord(Axis::Array3);
    k.output_cell::<u8>("cell").update(|old| old + (mark.cast::<u8>() | 128));
}

/// The result of `add_position_hash` on zeros, for the cells where `is_inside`.
fn compute_expected_hashes(shape: Shape, is_inside: impl Fn([usize; 7]) -> bool) -> Vec<u8> {
    let (mut cells, mut at) = (Vec::with_capacity(shape.cells()), [0; 7]);
    while cells.len() < shape.cells() {
        let mark = at[0] + 3 * at[1] + 7 * at[2] + 11 * at[3] + 13 * at[6];
        cells.push(if is_inside(at) { mark as u8 | 128 } else { 0 });
        let carried = at.iter().zip(shape.0).take_while(|&(&at, len)| at + 1 == len).count();
        at[..carried].fill(0);
        at.iter_mut().skip(carried).take(1).for_each(|at| *at += 1);
    }
    cells
}

#[test]
fn each_cell_of_a_long_or_thin_shape_runs_once() -> Result<()> {
    let kernels = load_on_all_backends_with(|options| options.threads(3), add_position_hash);
    let shapes = [[10_000_000, 2, 1], [3, 1_000_000, 1], [1, 1, 300_000], [131, 67, 29], [1, 1, 1]];
    for shape in shapes.map(Shape::from) {
        let expected = compute_expected_hashes(shape, |_| true);
        for kernel in kernels.iter().filter(|kernel| kernel.vector_width().is_some()) {
            let mut cells = Allocation::<u8>::new(shape)?;
            kernel.run((), &mut cells)?;
            assert!(cells.as_slice() == expected, "{shape}");
        }
    }
    Ok(())
}

#[test]
fn ranges_leave_other_cells_untouched() -> Result<()> {
    let (shape, mut rng) = (Shape([150, 9, 5, 3, 1, 1, 2]), fastrand::Rng::with_seed(3));
    for kernel in load_on_all_backends_with(|options| options.threads(3), add_position_hash) {
        let mut launch = kernel.launch();
        for _ in 0..12 {
            let ranges = shape.0.map(|len| rng.usize(..=len / 3)..len - rng.usize(..=len / 3));
            for (axis, range) in Axis::ALL.into_iter().zip(ranges.clone()) {
                let _ = launch.range(axis, range);
            }
            let mut cells = Allocation::<u8>::new(shape)?;
            launch.run((), &mut cells)?;
            let is_inside =
                |at: [usize; 7]| ranges.iter().zip(&at).all(|(range, at)| range.contains(at));
            assert!(cells.as_slice() == compute_expected_hashes(shape, is_inside), "{ranges:?}");
        }
        let mut cells = Allocation::<u8>::new(shape)?;
        launch.clear_ranges().run((), &mut cells)?;
        assert!(cells.as_slice() == compute_expected_hashes(shape, |_| true));
    }
    Ok(())
}

#[test]
fn the_extent_is_that_of_the_view_whatever_the_range() -> Result<()> {
    for kernel in load_on_all_backends(|k| {
        k.output("size", Val::from_array([k.width(), k.height(), k.depth()]))
    }) {
        let mut sizes = Allocation::<[i32; 3]>::new((40, 3, 2))?;
        kernel.launch().range(Axis::X, 5..9).range(Axis::Z, 1..2).run((), &mut sizes)?;
        assert_eq!(sizes.view().get([8, 2, 1]), Some([40, 3, 2]));
    }
    Ok(())
}

#[test]
fn an_empty_launch_succeeds_and_runs_nothing() -> Result<()> {
    for kernel in load_on_all_backends(|k| k.output("never", 1 / k.param::<i32>("zero"))) {
        let mut launch = kernel.launch();
        launch.set("zero", 0)?;
        for shape in [(0, 5, 1), (5, 0, 1), (5, 5, 0)] {
            launch.run((), &mut Allocation::<i32>::new(shape)?)?;
        }
        launch.range(Axis::X, 2..2).run((), &mut [0; 4])?;
    }
    Ok(())
}

#[test]
fn a_kernel_without_cells_runs_over_the_extent_given() -> Result<()> {
    let count = |k: Scope| _ = k.scatter::<u32, 1>("counts").atomic(AtomicOp::Add, k.y(), 1);
    for kernel in load_on_all_backends(count) {
        let mut counts = [0u32; 3];
        kernel.launch().extent((77, 3, 2)).run((), &mut counts)?;
        assert_eq!(counts, [154; 3]);
    }
    Ok(())
}

#[test]
fn a_kernel_takes_eight_inputs_and_gives_eight_outputs() -> Result<()> {
    let kernels = load_on_all_backends(|k| {
        let inputs: [Val<i16>; MAX_INPUTS] = std::array::from_fn(|at| k.input(&format!("in{at}")));
        (0..MAX_OUTPUTS)
            .for_each(|at| k.output(&format!("out{at}"), inputs[at] - inputs[(at + 3) % 8]));
    });
    let inputs: Vec<Vec<i16>> =
        (1..=8).map(|port| (0..70).map(|x| port * port * x).collect()).collect();
    for kernel in kernels {
        let mut outputs = vec![[0i16; 70]; 8];
        let sources = inputs.iter().map(|cells| Ok(View::new(cells, 70)?.erase()));
        let targets = outputs.iter_mut().map(|cells| Ok(ViewMut::new(cells, 70)?.erase()));
        kernel.run(
            sources.collect::<Result<Vec<_>>>()?,
            targets.collect::<Result<Vec<AnyViewMut>>>()?,
        )?;
        for (at, output) in outputs.into_iter().enumerate() {
            assert_eq!(output, std::array::from_fn(|x| inputs[at][x] - inputs[(at + 3) % 8][x]));
        }
    }
    Ok(())
}

#[test]
fn one_launch_serves_changing_parameters_sizes_and_buffers() -> Result<()> {
    for kernel in load_on_all_backends(|k| {
        k.output("next", k.input::<u32>("last") * k.param::<u32>("factor") + 1)
    }) {
        let mut launch = kernel.launch();
        for len in [5, 700, 64] {
            let (mut front, mut back, mut expected) = (vec![1u32; len], vec![0u32; len], 1);
            for factor in 2..7u32 {
                launch.set("factor", factor)?.run(&front, &mut back)?;
                std::mem::swap(&mut front, &mut back);
                expected = expected * factor + 1;
            }
            assert_eq!(front, vec![expected; len]);
        }
    }
    Ok(())
}

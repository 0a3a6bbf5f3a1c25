//! The planner's decisions: fusion, line buffers and whole buffers.

use rowforge::group::Callee;
use rowforge::prelude::*;

use crate::harness::*;
use crate::stages::*;

/// Checks a chain against its kernels, and returns its row loops and its bytes of buffers.
fn check_chain(kernels: &[Kernel]) -> (usize, usize) {
    let (group, input, mut out) =
        (load_chain(kernels), random_image((300, 200), 1), random_image((300, 200), 2));
    group.run(&input, &mut out).unwrap();
    assert!(out.as_slice() == run_sequentially(kernels, &input), "{}", group.explain());
    let reports = group.reports();
    assert!(reports.iter().all(|report| !report.was_declined));
    (reports.len(), group.buffer_bytes())
}

/// Checks `last` at the end of a chain whose strips have no row to spare.
fn check_after_narrow_strips(last: Kernel) {
    let kernels = [scramble(), cross(Edge::Clamp), cross(Edge::Clamp), last];
    let group = load_test_group(|group, input| {
        group.set_strip_bytes(1 << 12);
        [add_chain(group, &kernels, input)]
    });
    let (input, mut out) = (random_image((300, 200), 1), random_image((300, 200), 2));
    group.run(&input, &mut out).unwrap();
    assert!(out.as_slice() == run_sequentially(&kernels, &input), "{}", group.explain());
}

const IMAGE_BYTES: usize = 300 * 200 * 4;

#[test]
fn a_diamond_with_two_outputs_and_a_reduction_is_one_row_loop() {
    let group = load_test_group(|group, input| {
        let top = group.call(&scramble(), [input]).result();
        let [left, right] = [3, 5].map(|by| group.call(&scale(), [top]).set("by", by).result());
        let bottom = group.call(&add(), [left, right]).result();
        [left, bottom, group.call(&sum(), [bottom]).result()]
    });
    let (input, mut left, mut bottom, mut total) = (random_image(999, 1), [0; 999], [0; 999], [0]);
    group.run(&input, (&mut left, &mut bottom, &mut total)).unwrap();
    let top = run_kernel(&scramble(), &[], &[&input]);
    let times = |by: i32| top.as_slice().iter().map(|x| x.wrapping_mul(by)).collect::<Vec<_>>();
    assert_eq!([left.to_vec(), bottom.to_vec()], [times(3), times(8)]);
    assert_eq!(total[0], times(8).into_iter().fold(0, i32::wrapping_add));
    assert_eq!((group.reports().len(), group.buffer_bytes()), (1, 0));
}

#[test]
fn a_cheap_producer_is_inlined_under_each_edge_rule() {
    for edge in Edge::ALL {
        assert_eq!(check_chain(&[twice(), cross(edge)]), (1, 0));
    }
    assert_eq!(check_chain(&[twice(), transpose()]), (1, 0));
}

#[test]
fn an_inlined_producer_sees_the_position_that_the_edge_rule_gives() {
    let with_position = kernel("placed", |k| k.input::<i32>("in") + k.x());
    for edge in Edge::ALL {
        // Under the other rules that position takes a division, so the producer gets its own loop.
        let (loops, _) = check_chain(&[with_position.clone(), cross(edge)]);
        assert_eq!(loops == 1, edge == Edge::Clamp, "{edge:?}");
    }
}

#[test]
fn an_asymmetric_footprint_has_the_right_sign() {
    type Side = fn(Val<i32>, Val<i32>) -> Val<i32>;
    let sides: [Side; 2] = [|at, by| at - by, |at, by| at + by];
    for side in sides {
        let shifted = kernel("shifted", |k| {
            let (image, sum) = (k.gather::<i32, 2>("in"), Var::new(0));
            flow::for_(1, 5, |by, _| {
                sum.update(|sum| {
                    sum + image.read_edge((side(k.x(), by), side(k.y(), by)), Edge::Clamp)
                })
            });
            sum.get()
        });
        check_after_narrow_strips(shifted);
    }
}

#[test]
fn a_loop_whose_bounds_wrap_has_an_unbounded_footprint() {
    // The trip count is zero in the first two rows. From the third on, both bounds have wrapped.
    let far = i32::MAX - 1;
    let below = kernel("below", |k| {
        let (image, sum, first) = (k.gather::<i32, 2>("in"), Var::new(0), k.y() + far);
        flow::for_(first, first + 9, |row: Val<i32>, _| {
            sum.update(|sum| sum + image.read_edge((k.x(), row - far), Edge::Clamp))
        });
        sum.get()
    });
    check_after_narrow_strips(below);
}

#[test]
fn an_expensive_producer_is_line_buffered() {
    assert_eq!(
        check_chain(&[scramble(), cross(Edge::Mirror), cross(Edge::Clamp), twice()]),
        (3, 0)
    );
}

#[test]
fn a_stencil_with_indices_of_type_usize_runs_in_strips() {
    #[kernel]
    fn corners(at: Coord, image: Gather<i32, 2>) -> i32 {
        let (x, y) = (at.x as usize, at.y as usize);
        let is_inside = x > 0 && y > 1 && at.x + 1 < image.width() && at.y + 1 < image.height();
        if is_inside { image[(x - 1, y - 2)] - image[(x + 1, y + 1)] } else { 0 }
    }
    assert_eq!(check_chain(&[scramble(), cross(Edge::Clamp), corners().unwrap()]).1, 0);
}

#[test]
fn unbounded_footprints_reuse_two_buffers() {
    assert_eq!(check_chain(&vec![transpose(); 6]), (6, 2 * IMAGE_BYTES));
    assert_eq!(check_chain(&[scramble(), cross(Edge::Wrap)]), (2, IMAGE_BYTES));
}

#[test]
fn a_parametric_footprint_is_line_buffered() {
    let group = load_test_group(|group, input| {
        let (image, radius) =
            (group.call(&scramble(), [input]).result(), group.param::<i32>("radius"));
        [group.call(&blur(Edge::Clamp), [image]).bind("radius", radius).result()]
    });
    for (radius, shape) in [(-1, (300, 200)), (4, (300, 200)), (40_000, (3, 2))] {
        let (input, mut out) = (random_image(shape, 1), random_image(shape, 2));
        group.launch().set("radius", radius).unwrap().run(&input, &mut out).unwrap();
        let expected = run_kernel(
            &blur(Edge::Clamp),
            &[("radius", radius)],
            &[&run_kernel(&scramble(), &[], &[&input])],
        );
        assert!(out.as_slice() == expected.as_slice());
        assert!(radius > 4 || group.buffer_bytes() == 0);
    }
}

#[test]
fn long_chains_neither_recurse_nor_multiply() {
    let increment = kernel("step", |k| k.input::<i32>("in") + 1);
    let mut out = [0];
    load_chain(&vec![increment.clone(); 5000]).run(&[0], &mut out).unwrap();
    assert_eq!(out, [5000]);
    let size = |count| {
        let kernels = [vec![increment.clone(); count], vec![cross(Edge::Clamp)]].concat();
        load_chain(&kernels).reports().iter().map(|report| report.ir.len()).sum::<usize>()
    };
    assert!(
        size(200) < 2 * load_chain(&vec![increment.clone(); 200]).reports()[0].ir.len() + size(0)
    );
}

#[test]
fn explain_says_why_each_boundary_is_there() {
    let plan = load_test_group(|group, input| {
        group.call(&twice(), [input]);
        let kernels = [scramble(), cross(Edge::Clamp), transpose(), twice()];
        [add_chain(group, &kernels, input)]
    });
    let lines = [
        "group \"test\": 5 closures in 2 batches",
        "batch 0",
        "  run scramble#1",
        "    scramble#1.out goes to strips",
        "    the stage ends because cross#2 reads its neighbours",
        "  run cross#2",
        "    cross#2.out goes to a buffer",
        "    the stage ends because transpose#3 reads it at an unknown distance",
        "batch 1",
        "  fuse transpose#3, twice#4",
        "    twice#4.out goes to the output out0",
        "twice#0 is not run, since nothing needs it",
    ];
    assert_eq!(plan.explain().lines().collect::<Vec<_>>(), lines);
}

#[test]
fn a_stage_that_would_exceed_a_limit_is_split() {
    // Each has over a third of the local memory that one kernel may have.
    let large_locals = kernel("hoarder", |k| {
        let (x, array) = (k.input::<i32>("in"), Var::<[i32; 6000]>::zeroed());
        array.at(x & 255).set(x + 1);
        array.at(x & 255).get()
    });
    let (group, mut out) = (load_chain(&vec![large_locals; 8]), [0; 3]);
    group.run(&[1, 2, 3], &mut out).unwrap();
    assert_eq!((out, group.fallbacks(), group.reports().len()), ([9, 10, 11], &[][..], 4));
    assert!(group.explain().contains("would pass a limit"), "{}", group.explain());
}

#[test]
fn a_batch_that_cannot_be_compiled_runs_unfused_and_says_so() {
    // One stage would store more outputs than a kernel may have ports.
    let twice = twice();
    let group =
        load_test_group(|group, input| [(); 256].map(|()| group.call(&twice, [input]).result()));
    let mut outputs = [[0; 3]; 256];
    group.run(&[1, 2, 3], outputs.each_mut().map(|it| ViewMut::new(it, 3).unwrap())).unwrap();
    assert_eq!((outputs, group.fallbacks().len()), ([[2, 4, 6]; 256], 1));
    assert!(group.explain().contains("ports"), "{}", group.explain());
}

#[test]
fn a_reduction_or_a_tally_ends_a_pipeline_of_strips() {
    let count =
        Kernel::build("count", |k| k.tally("counts").add(k.input::<i32>("in") & 7, 1)).unwrap();
    let stencils = [scramble(), cross(Edge::Mirror), cross(Edge::Clamp)];
    let [summed, counted] = [Callee::from(&sum()), Callee::from(&count)].map(|last| {
        load_test_group(|group, input| {
            let image = add_chain(group, &stencils, input);
            [group.call(last, [image]).result()]
        })
    });
    for shape in [(700, 300), (40_000, 3)] {
        let (input, mut total, mut counts) = (random_image(shape, 1), [0], [9u32; 8]);
        summed.run(&input, &mut total).and(counted.run(&input, &mut counts)).unwrap();
        let image = run_sequentially(&stencils, &input);
        let cells = || image.iter().copied();
        assert_eq!(total, [cells().fold(0, i32::wrapping_add)]);
        assert_eq!(
            counts,
            std::array::from_fn(|bin| cells().filter(|x| x & 7 == bin as i32).count() as u32)
        );
        assert!(shape.1 < 300 || summed.buffer_bytes() + counted.buffer_bytes() == 0);
    }
}

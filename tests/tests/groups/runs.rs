//! One loaded group on many kinds of memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rowforge::group::Group;
use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge::{AtomicOp, Axis};
use rowforge_tests::Guarded;
use rowforge_tests::heap::count_thread_allocations;

use crate::harness::*;
use crate::stages::*;

fn stencils() -> [Kernel; 3] {
    [scramble(), cross(Edge::Mirror), cross(Edge::Clamp)]
}

#[test]
fn a_second_run_of_many_stages_or_ports_allocates_nothing() {
    let context = Context::builder().threads(1).build().unwrap();
    let (input, mut out) = (random_image((512, 300), 1), random_image((512, 300), 2));
    for (input_count, stencil_count) in [(1, 20), (40, 0)] {
        let mut group = Group::new("large");
        let inputs: Vec<_> =
            (0..input_count).map(|index| group.input::<i32>(&format!("in{index}"))).collect();
        let total = inputs.into_iter().reduce(|a, b| group.call(&add(), [a, b]).result()).unwrap();
        let result = add_chain(&mut group, &vec![cross(Edge::Clamp); stencil_count], total);
        group.output("out", result);
        let (group, views) = (context.load_group(&group).unwrap(), vec![input.view(); input_count]);
        assert_eq!(group.reports().len(), stencil_count.max(1), "{}", group.explain());
        assert!(count_thread_allocations(|| group.run(&views, &mut out).unwrap()) > 0);
        assert_eq!(count_thread_allocations(|| group.run(&views, &mut out).unwrap()), 0);
        assert_eq!(group.buffer_bytes(), 0);
    }
}

#[test]
fn a_second_run_allocates_nothing() {
    for fuses in [true, false] {
        let mut group = Group::new("steady");
        let input = group.input::<i32>("in");
        let kernels = [&stencils()[..], &[transpose(), scramble(), twice()]].concat();
        let out = add_chain(&mut group, &kernels, input);
        group.output("out", out);
        group.set_fusion(fuses);
        let context = Context::builder().threads(1).build().unwrap();
        let launch = context.load_group(&group).unwrap().launch();
        let (input, mut out) = (random_image((500, 300), 1), random_image((500, 300), 2));
        assert!(count_thread_allocations(|| launch.run(&input, &mut out).unwrap()) > 0);
        assert_eq!(count_thread_allocations(|| launch.run(&input, &mut out).unwrap()), 0);
    }
}

#[test]
fn any_size_stays_inside_its_memory() {
    let group = load_chain(&stencils());
    for shape in [(0, 5), (5, 0), (1, 1), (1, 700), (9000, 1), (63, 9), (65, 33), (5000, 70)] {
        let (input, bytes) = (random_image(shape, 1), shape.0 * shape.1 * 4);
        let [mut source, mut target] = [(); 2].map(|()| Guarded::new(bytes));
        let [source, target] = [source.last(bytes), target.last(bytes)];
        source.copy_from_slice(bytemuck::cast_slice(input.as_slice()));
        let from = View::<i32>::from_bytes(source, shape, &[]).unwrap();
        let mut to = ViewMut::<i32>::from_bytes(target, shape, &[]).unwrap();
        group.run(from, &mut to).unwrap();
        assert!(to.view().to_vec() == run_sequentially(&stencils(), &input), "{shape:?}");
    }
}

#[test]
fn views_may_have_gaps_and_negative_strides() {
    let (memory, mut out) = (random_image((200, 90), 1), vec![0; 90 * 100]);
    let from = View::strided(memory.as_slice(), (100, 90), &[2, -200]).unwrap();
    let mut to = ViewMut::strided(&mut out, (100, 90), &[90, 1]).unwrap();
    load_chain(&stencils()).run(from, &mut to).unwrap();
    assert!(
        to.view().to_vec() == run_sequentially(&stencils(), &Allocation::from_view(from).unwrap())
    );
}

#[test]
fn threads_share_one_group() {
    let group = load_chain(&stencils());
    std::thread::scope(|scope| {
        for (seed, group) in (0..4).map(|seed| (seed, &group)) {
            scope.spawn(move || {
                let shape = (100 + 50 * seed, 150);
                let (input, mut out) = (random_image(shape, seed as u64), random_image(shape, 9));
                let expected = run_sequentially(&stencils(), &input);
                for _ in 0..20 {
                    group.run(&input, &mut out).unwrap();
                    assert!(out.as_slice() == expected);
                }
            });
        }
    });
}

#[test]
fn stages_get_their_z_and_array_coordinates() {
    let with_position =
        kernel("placed", |k| k.input::<i32>("in") + k.z() * 1000 + k.coord(Axis::Array0));
    let above = kernel("above", |k| {
        k.gather::<i32, 3>("in").read_edge((k.x(), k.y(), k.z() - 1), Edge::Wrap)
    });
    for (last, shape) in [(twice(), [70, 20, 3, 2]), (above, [70, 20, 3, 1])] {
        for fuses in [true, false] {
            let kernels = [scramble(), with_position.clone(), last.clone()];
            let group = load_test_group(|group, input| {
                group.set_fusion(fuses);
                [add_chain(group, &kernels, input)]
            });
            let (input, mut out) = (random_image(shape, 1), random_image(shape, 2));
            group.run(&input, &mut out).unwrap();
            assert!(out.as_slice() == run_sequentially(&kernels, &input));
        }
    }
}

#[test]
fn an_effect_happens_once_for_each_cell_whatever_reads_its_kernel() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let count = move |x: i32| {
        counter.fetch_add(1, Ordering::Relaxed);
        x
    };
    let context = Context::builder().host_function("count", count).build().unwrap();
    let counted =
        kernel("counted", |k| k.host_function::<i32, i32>("count").call(k.input::<i32>("in")));
    let mut group = Group::new("effects");
    let input = group.input::<i32>("in");
    group.call(&counted, [input]);
    let out = add_chain(&mut group, &[counted, cross(Edge::Clamp)], input);
    group.output("out", out);
    context
        .load_group(&group)
        .unwrap()
        .run(&random_image((90, 70), 1), &mut random_image((90, 70), 2))
        .unwrap();
    assert_eq!(calls.load(Ordering::Relaxed), 2 * 90 * 70);
}

#[test]
fn a_private_scatter_buffer_starts_as_zeros_in_every_run() {
    let add_up = Kernel::build("add_up", |k| {
        _ = k.scatter::<i32, 1>("sums").atomic(AtomicOp::Add, k.x() & 1, k.input::<i32>("in"));
    });
    let group = load_test_group(|group, input| {
        let sums = group.call(&add_up.unwrap(), [input]).result();
        group.set_shape(sums, 2);
        [group.call(&twice(), [sums]).result()]
    });
    for _ in 0..2 {
        let mut out = [9; 2];
        group.run(&[1, 10, 2, 20], &mut out).unwrap();
        assert_eq!(out, [6, 60]);
    }
}

#[test]
fn a_range_computes_only_its_halo() {
    // A producer that ran further than the halo would divide by zero.
    let divide = kernel("divide", |k| Val::new(7) / k.input::<i32>("in"));
    let mut input = Allocation::<i32>::new((100, 100)).unwrap();
    input.view_mut().rect(39..61, 19..31).unwrap().fill(1);
    for fuses in [true, false] {
        let group = load_test_group(|group, input| {
            group.set_fusion(fuses);
            let divided = group.call(&divide, [input]).result();
            [group.call(&cross(Edge::Clamp), [divided]).result()]
        });
        let mut out = Allocation::<i32>::new((100, 100)).unwrap();
        group.launch().range(Axis::X, 40..60).range(Axis::Y, 20..30).run(&input, &mut out).unwrap();
        assert_eq!(out.as_slice().iter().filter(|&&cell| cell != 0).count(), 20 * 10);
    }
}

#[test]
fn a_generator_takes_the_launch_s_extent() {
    let mut group = Group::new("triangle");
    let numbers = group.call(&kernel("count", |k| k.x()), []).result();
    let total = group.call(&sum(), [numbers]).result();
    group.output("total", total);
    let (group, mut total) = (Context::new().unwrap().load_group(&group).unwrap(), [0]);
    assert!(group.run((), &mut total).is_err());
    group.launch().extent(101).run((), &mut total).unwrap();
    assert_eq!(total, [5050]);
}

#[test]
fn an_output_cell_in_place_starts_as_the_input() {
    let raise = Kernel::build("raise", |k| {
        let by = k.input::<i32>("by");
        k.output_cell::<i32>("cell").update(|cell| cell + by);
    });
    let mut group = Group::new("in_place");
    let cells = group.input::<i32>("cells");
    let slopes = group.call(&cross(Edge::Clamp), [cells]).result();
    let raised = group.call(&raise.unwrap(), [slopes]).result();
    group.output_in_place("raised", raised, cells);
    let (before, mut cells) = (random_image((90, 70), 1), random_image((90, 70), 1));
    Context::new().unwrap().load_group(&group).unwrap().run((), &mut cells).unwrap();
    let expected =
        run_kernel(&add(), &[], &[&before, &run_kernel(&cross(Edge::Clamp), &[], &[&before])]);
    assert!(cells.as_slice() == expected.as_slice());
}

#[test]
fn a_group_may_have_more_inputs_than_a_kernel() {
    let mut group = Group::new("many");
    let inputs: Vec<_> = (0..300).map(|index| group.input::<i32>(&format!("in{index}"))).collect();
    let total = inputs.into_iter().reduce(|a, b| group.call(&add(), [a, b]).result());
    group.output("total", total.unwrap());
    let (numbers, mut total): (Vec<i32>, _) = ((0..300).collect(), [0]);
    let sources: Vec<_> =
        numbers.chunks(1).map(|cell| View::new(cell, 1).unwrap().erase()).collect();
    Context::new().unwrap().load_group(&group).unwrap().run(sources, &mut total).unwrap();
    assert_eq!(total, [300 * 299 / 2]);
}

#[test]
fn every_step_of_a_fused_reduction_has_its_parameters_and_allocates_nothing() {
    let add_up =
        |k: Scope, sums: Var<[i32; 5]>| sums.element(0).update(|sum| sum + k.input::<i32>("in"));
    let reduction =
        Reduction::build("total", [0; 5], add_up, |sums, other| sums.set(sums.get() + other.get()))
            .and_then(|it| {
                it.with_initialiser(|k, sums: Var<[i32; 5]>| {
                    sums.element(0).set(k.param::<i32>("zero"))
                })
            })
            .and_then(|it| {
                it.with_finish(|k, sums: Var<[i32; 5]>| sums.get().get(0) + k.param::<i32>("bonus"))
            });
    let mut group = Group::new("total");
    let input = group.input::<i32>("in");
    let scaled = group.call(&scale(), [input]).set("by", 3).result();
    let total = group.call(&reduction.unwrap(), [scaled]).set("zero", 0).set("bonus", 7).result();
    group.output("total", total);
    let launch =
        Context::builder().threads(1).build().unwrap().load_group(&group).unwrap().launch();
    let (input, mut total) = (vec![1; 100_000], [0]);
    let [.., steady] =
        [(); 3].map(|()| count_thread_allocations(|| launch.run(&input, &mut total).unwrap()));
    assert_eq!((steady, total), (0, [300_007]));
}

//! Groups: fused against unfused, against one kernel, and the time that loading them takes.

#![allow(missing_docs, reason = "criterion's macros make public items")]

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use rowforge::prelude::*;
use rowforge::{AnyView, AnyViewMut, Scalar, Type};
use rowforge_benches::{BenchmarkArray, Size, WorkloadData, workloads};
use rowforge_tests::heap::{Counting, count_process_allocations};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn create_views<'a>(
    case: &'a WorkloadData,
    out: &'a mut BenchmarkArray,
) -> (AnyView<'a>, AnyViewMut<'a>) {
    match case.inputs[0].pixels() {
        Ok(pixels) => (pixels.into(), out.pixels_mut().unwrap().into()),
        Err(_) => (case.inputs[0].floats().unwrap().into(), out.floats_mut().unwrap().into()),
    }
}

fn bench_paths(
    criterion: &mut Criterion,
    name: &str,
    mut group: Group,
    one_kernel: Option<Kernel>,
) {
    let workload = workloads::ALL.iter().find(|workload| workload.name == name).unwrap();
    let context = Context::new().unwrap();
    for size in [Size::Small, Size::Large] {
        let (width, height) = workload.shapes[size as usize];
        let mut timed = criterion.benchmark_group(format!("{name}/{size:?}"));
        timed.throughput(Throughput::Elements((width * height) as u64));
        // Generated lazily, so that a filtered run skips the data of other workloads.
        let case = std::cell::LazyCell::new(|| workload.case(size).unwrap());
        macro_rules! time {
            ($path:expr, $loaded:expr) => {{
                let (mut launch, mut out) = ($loaded.unwrap().launch(), None);
                timed.bench_function($path, |bencher| {
                    let out = out.get_or_insert_with(|| {
                        let ty = Type::Vector(Scalar::F32, case.params.len() as u32);
                        launch.set_bytes("p", &ty, bytemuck::cast_slice(&case.params)).unwrap();
                        let mut out = case.reference.poisoned().unwrap();
                        let (source, target) = create_views(&case, &mut out);
                        launch.run(source, target).unwrap();
                        out.check(&case.reference, workload.tolerance).unwrap();
                        out
                    });
                    let (source, mut target) = create_views(&case, out);
                    bencher.iter(|| launch.run(&source, &mut target).unwrap());
                });
            }};
        }
        for (path, fuses) in [("fused", true), ("unfused", false)] {
            group.set_fusion(fuses);
            time!(path, context.load_group(&group));
        }
        if let Some(kernel) = &one_kernel {
            time!("one_kernel", context.load(kernel));
        }
    }
}

fn bench_pipelines(criterion: &mut Criterion) {
    let one_kernel = workloads::chain8_kernel().unwrap();
    bench_paths(criterion, "chain8", workloads::chain8_stages().unwrap(), Some(one_kernel));
    bench_paths(criterion, "blur", workloads::blur_stages().unwrap(), None);
    bench_paths(criterion, "harris", workloads::harris_stages().unwrap(), None);
}

/// A chain of `len` different kernels over floats.
fn build_chain(len: usize, build_stage: fn(f32) -> Kernel) -> Group {
    let mut group = Group::new("chain");
    let input = group.input::<f32>("in");
    let out = (0..len)
        .fold(input, |image, index| group.call(&build_stage(index as f32), [image]).result());
    group.output("out", out);
    group
}

fn build_pointwise(number: f32) -> Kernel {
    let kernel = Kernel::build("pointwise", |k| {
        let x = k.input::<f32>("in");
        k.output("out", (x * (1.5 + number) + 0.25).min(x * x).abs());
    });
    kernel.unwrap()
}

fn build_stencil(number: f32) -> Kernel {
    let kernel = Kernel::build("stencil", |k| {
        let image = k.gather::<f32, 2>("in");
        let tap = |n: i32| {
            image.read_edge((k.x() + n % 3 - 1, k.y() + n / 3 - 1), Edge::Clamp)
                * (number + n as f32)
        };
        k.output("out", (1..9).fold(tap(0), |sum, n| sum + tap(n)));
    });
    kernel.unwrap()
}

fn bench_loads(criterion: &mut Criterion) {
    let context = Context::builder().force_recompile(true).build().unwrap();
    let mut timed = criterion.benchmark_group("load");
    let stage_kinds = [
        ("kernels", build_pointwise as fn(_) -> _, [10, 100, 1000]),
        ("stencils", build_stencil, [1, 10, 100]),
    ];
    for (name, build_stage, lens) in stage_kinds {
        for len in lens {
            timed.bench_with_input(
                BenchmarkId::new(name, len),
                &build_chain(len, build_stage),
                |bencher, group| {
                    bencher.iter(|| context.load_group(group).unwrap());
                },
            );
        }
    }
}

/// The fixed overhead of a run.
fn bench_overhead(criterion: &mut Criterion) {
    let context = Context::new().unwrap();
    for (name, group) in
        [("kernels", build_chain(8, build_pointwise)), ("stencils", build_chain(2, build_stencil))]
    {
        let (launch, mut out) = (context.load_group(&group).unwrap().launch(), [0.0f32]);
        criterion.bench_function(&format!("one_cell/{name}"), |bencher| {
            bencher.iter(|| launch.run(black_box(&[1.0f32]), &mut out).unwrap());
        });
    }
}

/// Prints the memory that the first runs of `harris` allocate, summed over all threads.
fn print_allocated_memory(_: &mut Criterion) {
    let group = Context::new().unwrap().load_group(&workloads::harris_stages().unwrap()).unwrap();
    let [input, mut out] = [(); 2].map(|()| Allocation::<f32>::new((3840, 2160)).unwrap());
    let mut launch = group.launch();
    launch.set("p", [0.04f32]).unwrap();
    let heap =
        count_process_allocations(|| (0..10).for_each(|_| launch.run(&input, &mut out).unwrap()));
    println!("harris/Large allocates {} KiB", (heap + group.buffer_bytes()) >> 10);
}

criterion_group!(benches, print_allocated_memory, bench_pipelines, bench_loads, bench_overhead);
criterion_main!(benches);

//! Load time, launch overhead and throughput.

#![allow(missing_docs, reason = "criterion's macros make public items")]

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use rowforge::Launch;
use rowforge::prelude::*;
use rowforge_benches::{Size, measurable, workloads};

fn bench_load(criterion: &mut Criterion) {
    let context = Context::builder().force_recompile(true).build().unwrap();
    let mut group = criterion.benchmark_group("load");
    for workload in workloads::ALL {
        let case = workload.case(Size::Small).unwrap();
        group.bench_function(workload.name, |bencher| {
            bencher.iter(|| (workload.load)(&context, &case).unwrap())
        });
    }
}

fn bench_launch(criterion: &mut Criterion) {
    let kernel =
        Kernel::build("scale", |k| k.output("out", k.input::<f32>("in") * k.param::<f32>("by")));
    let kernel = Context::new().unwrap().load(&kernel.unwrap()).unwrap();
    let mut group = criterion.benchmark_group("launch");
    for cells in [1, 64, 1000] {
        let (input, mut output) = (vec![1.0f32; cells], vec![0.0f32; cells]);
        let mut prepared = kernel.launch();
        prepared.set("by", 2.0f32).unwrap();
        group.bench_function(format!("prepared/{cells}"), |bencher| {
            bencher.iter(|| prepared.run(black_box(&input), &mut output).unwrap());
        });
        group.bench_function(format!("fresh/{cells}"), |bencher| {
            bencher.iter(|| {
                kernel
                    .launch()
                    .set("by", 2.0f32)
                    .unwrap()
                    .run(black_box(&input), &mut output)
                    .unwrap()
            });
        });
    }
}

/// Isolates the scheduler's overhead. The same compiled kernel runs on the same number of threads: as
/// one parallel launch, and as one single-threaded launch per task of a rayon scope.
fn bench_parallel_launch(criterion: &mut Criterion) {
    let kernel = Kernel::build("sine", |k| k.output("out", k.input::<f32>("in").sin())).unwrap();
    let load = |thread_count| {
        let context = Context::builder().threads(thread_count).build().unwrap();
        context.load(&kernel).unwrap().launch()
    };
    let (parallel, serial) = (load(rayon::current_num_threads()), load(1));
    let mut group = criterion.benchmark_group("parallel_launch");
    for cell_count in [1usize << 14, 1 << 16, 1 << 18] {
        let (input, mut output) = (vec![1.0f32; cell_count], vec![0.0f32; cell_count]);
        for (name, launch) in [("one_thread", &serial), ("rowforge", &parallel)] {
            group.bench_function(format!("{name}/{cell_count}"), |bencher| {
                bencher.iter(|| launch.run(black_box(&input), &mut output).unwrap());
            });
        }
        group.bench_function(format!("rayon_scope/{cell_count}"), |bencher| {
            bencher.iter(|| rayon::scope(|scope| run_chunks(scope, &serial, &input, &mut output)));
        });
        group.bench_function(format!("rayon_in_place_scope/{cell_count}"), |bencher| {
            bencher.iter(|| {
                rayon::in_place_scope(|scope| run_chunks(scope, &serial, &input, &mut output));
            });
        });
    }
}

/// Runs one chunk per thread. As in a parallel launch, the current thread runs the first.
fn run_chunks<'a>(
    scope: &rayon::Scope<'a>,
    launch: &'a Launch,
    input: &'a [f32],
    output: &'a mut [f32],
) {
    let chunk_len = input.len().div_ceil(rayon::current_num_threads());
    let mut chunks = black_box(input).chunks(chunk_len).zip(output.chunks_mut(chunk_len));
    let (first_input, first_output) = chunks.next().unwrap();
    for (input, output) in chunks {
        scope.spawn(move |_| launch.run(input, output).unwrap());
    }
    launch.run(first_input, first_output).unwrap();
}

fn bench_throughput(criterion: &mut Criterion) {
    let context = Context::new().unwrap();
    for size in [Size::Small, Size::Large] {
        let mut group = criterion.benchmark_group(format!("throughput/{size:?}"));
        for workload in workloads::ALL {
            let (width, height) = workload.shapes[size as usize];
            // Generated lazily, so that a filtered run skips the data of other workloads.
            let mut prepared = None;
            group.throughput(Throughput::Elements((width * height) as u64));
            group.bench_function(workload.name, |bencher| {
                let measurable = prepared.get_or_insert_with(|| {
                    let case = workload.case(size).unwrap();
                    let mut measurable =
                        measurable::from_workload(workload, case, &context).unwrap();
                    measurable.check().unwrap();
                    measurable
                });
                bencher.iter(|| measurable.run().unwrap());
            });
        }
    }
}

criterion_group!(benches, bench_load, bench_launch, bench_parallel_launch, bench_throughput);
criterion_main!(benches);

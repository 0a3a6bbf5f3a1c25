//! The cost of small calls into a script, and of loading one.

#![allow(missing_docs, reason = "criterion's macros make public items")]

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use rowforge::prelude::*;
use rowforge::script::Call;

fn bench_calls(criterion: &mut Criterion) {
    let mut s = Script::builder("calls");
    let (gain, table) = (s.global("gain", 2.0f32), s.allocation::<f32, 1>("table"));
    s.kernel("plain", |k| k.output("out", k.input::<f32>("in") * 2.0));
    s.kernel("global", |k| k.output("out", k.input::<f32>("in") * gain.get()));
    s.kernel("bound", |k| k.output("out", k.input::<f32>("in") * table.gather().read(0)));
    s.invokable("empty", |_| ());
    s.invokable("global_update", |_| gain.set(-gain.get()));
    s.invokable("nested_launch", |_| Call::own("fill").target(table.memory()).run());
    s.kernel("fill", |k| k.output("out", gain.get()));
    let script = Context::new().unwrap().load_script(&s.finish().unwrap()).unwrap();
    script.bind(&table, &Shared::zeroed(1).unwrap()).unwrap();

    criterion
        .bench_function("set/handle", |b| b.iter(|| script.set(black_box(&gain), 3.0).unwrap()));
    criterion
        .bench_function("set/name", |b| b.iter(|| script.set(black_box("gain"), 3.0f32).unwrap()));
    criterion.bench_function("set/slot", |b| b.iter(|| script.set(black_box(0), 3.0f32).unwrap()));
    for name in ["empty", "global_update", "nested_launch"] {
        let invokable = script.invokable(name).unwrap();
        criterion.bench_function(&format!("invoke/{name}"), |b| {
            b.iter(|| invokable.run((), ()).unwrap())
        });
    }
    criterion.bench_function("invoke/by_name", |b| {
        b.iter(|| script.invoke(black_box("empty")).unwrap())
    });
    for name in ["plain", "global", "bound"] {
        let (kernel, mut out) = (script.kernel(name).unwrap(), [0.0f32]);
        criterion.bench_function(&format!("one_cell/{name}"), |b| {
            b.iter(|| kernel.run(black_box(&[1.0f32]), &mut out).unwrap());
        });
    }
}

/// Ten small kernels over pixels.
fn build_ten_kernels() -> Script {
    let mut s = Script::builder("ten");
    let gain = s.global("gain", 2.0f32);
    for index in 0..10 {
        s.kernel(&format!("grade{index}"), |k| {
            let pixel = k.input::<[u8; 4]>("pixel").cast::<f32>() * gain.get() + index as f32;
            k.output("graded", (pixel * pixel / 255.0).cast::<u8>());
        });
    }
    s.finish().unwrap()
}

fn bench_loads(criterion: &mut Criterion) {
    let (script, directory) =
        (build_ten_kernels(), concat!(env!("CARGO_TARGET_TMPDIR"), "/code-cache"));
    for (name, options) in [
        ("compile", Context::builder().force_recompile(true)),
        ("disk", Context::builder().memory_cache_limit(0).cache_directory(directory)),
        ("memory", Context::builder()),
    ] {
        let context = options.build().unwrap();
        criterion.bench_function(&format!("load_ten/{name}"), |b| {
            b.iter(|| context.load_script(&script).unwrap())
        });
        assert_eq!(context.cache_stats().disk_problem, None);
    }
}

criterion_group!(benches, bench_calls, bench_loads);
criterion_main!(benches);

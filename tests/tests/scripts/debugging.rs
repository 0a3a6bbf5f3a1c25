//! Debug contexts, optimisation level 0, spans and the perf map.

use std::sync::{Arc, Mutex};

use rowforge::VectorWidth;
use rowforge::prelude::*;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

fn build_cubic(name: &str) -> Kernel {
    let body = |k: rowforge::typed::Scope| {
        let x = k.input::<f32>("x");
        k.output("y", (x * x - 3.0) * x + 0.1);
    };
    Kernel::build(name, body).unwrap()
}

#[test]
fn level_0_and_debug_contexts_give_the_same_bits_from_plain_code() {
    let input: Vec<f32> = (0..99).map(|n| n as f32 / 7.0).collect();
    for options in [Context::builder().optimise(false), Context::builder().debug(true)] {
        let context = options.build().unwrap();
        let (kernel, mut output) = (context.load(&build_cubic("cubic")).unwrap(), vec![0.0f32; 99]);
        kernel.run(&input, &mut output).unwrap();
        assert_eq!(output, input.iter().map(|x| (x * x - 3.0) * x + 0.1).collect::<Vec<_>>());
        let report = kernel.report();
        assert_eq!((report.vector_width, report.cells_per_step), (Some(VectorWidth::Bits128), 4));
        assert!(!context.is_optimising());
    }
}

#[test]
fn a_report_has_vector_ir_unless_the_context_interprets() {
    for context in rowforge_tests::create_contexts_widest_first() {
        let report = context.load(&build_cubic("cubic")).unwrap().report();
        let has_multiply = report.vector_ir.to_lowercase().contains("mul");
        assert_eq!(has_multiply, report.vector_width.is_some(), "{}", report.vector_ir);
    }
}

/// Records the name of each span.
struct SpanRecorder(Arc<Mutex<Vec<&'static str>>>);

impl Subscriber for SpanRecorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        self.0.lock().unwrap().push(span.metadata().name());
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn spans_cover_compile_steps_and_launches() {
    let names = Arc::new(Mutex::new(Vec::new()));
    // With a single subscriber, tracing caches whether a span is enabled from the first thread that
    // reaches it.
    let _second = tracing::Dispatch::new(SpanRecorder(Arc::default()));
    tracing::subscriber::with_default(SpanRecorder(names.clone()), || {
        let kernel = Context::new().unwrap().load(&build_cubic("traced")).unwrap();
        kernel.run(&[1.0f32], &mut [0.0f32]).unwrap();
    });
    let names = names.lock().unwrap();
    assert!(
        ["load", "compile", "compile_step", "launch"].iter().all(|name| names.contains(name)),
        "{names:?}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn the_perf_map_names_kernels_when_asked() {
    let load = |is_on, name| {
        Context::builder().perf_map(is_on).build().unwrap().load(&build_cubic(name)).unwrap()
    };
    let _kernels = (load(true, "two\nlines"), load(false, "unlisted"));
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    let [address, _, name] = map.lines().last().unwrap().split(' ').collect::<Vec<_>>()[..] else {
        panic!("{map}")
    };
    let code = region::query(usize::from_str_radix(address, 16).unwrap() as *const u8).unwrap();
    assert!(name == r"rowforge::two\nlines" && code.is_executable(), "{map}");
}

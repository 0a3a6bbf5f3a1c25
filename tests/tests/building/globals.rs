//! Kernels that both read and update a global.

use rowforge::prelude::*;
use rowforge::script::{Global, ScriptBuilder, ScriptError};
use rowforge::typed::Scope;
use rowforge::{AtomicOp, BuildErrorKind, LoadedScript};
use rowforge_tests::create_contexts_widest_first;

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
#[repr(C)]
struct Bucket {
    counts: [u32; 2],
    limit: u32,
}

fn load_instances(script: ScriptBuilder) -> Vec<LoadedScript> {
    let script = script.finish().unwrap();
    create_contexts_widest_first().iter().map(|c| c.load_script(&script).unwrap()).collect()
}

fn has_stale_read(script: ScriptBuilder) -> bool {
    match script.finish() {
        Ok(_) => false,
        Err(ScriptError::Build(error))
            if matches!(*error.kind, BuildErrorKind::StaleRead { .. }) =>
        {
            assert!(error.to_string().contains(file!()), "{error}");
            true
        }
        Err(other) => panic!("{other}"),
    }
}

fn count_up_to_ten(count: &Global<u32>) {
    flow::if_(count.get().lt(10u32), || _ = count.var().atomic(AtomicOp::Add, 1u32));
}

#[test]
fn a_parallel_kernel_cannot_read_a_scalar_that_it_updates() {
    let mut script = Script::builder("counter");
    let count = script.global("count", 0u32);
    script.kernel("count", |_| count_up_to_ten(&count));
    assert!(has_stale_read(script));
}

#[test]
fn only_paths_that_may_alias_are_rejected() {
    // A bucket index and a count index, where `None` is a run-time index; no count index for `limit`.
    type Path = (Option<usize>, Option<Option<usize>>);
    let indices = [Some(0), Some(1), None];
    let fields = indices.map(Some).into_iter().chain([None]);
    let paths: Vec<Path> = fields.flat_map(|field| indices.map(|index| (index, field))).collect();
    let may_equal = |a: Option<usize>, b: Option<usize>| a.zip(b).is_none_or(|(a, b)| a == b);
    for (&read, &update) in paths.iter().flat_map(|a| paths.iter().map(move |b| (a, b))) {
        let mut script = Script::builder("buckets");
        let buckets = script.global("buckets", [Bucket::default(); 2]);
        let locate = |k: Scope, (index, field): Path| {
            let bucket =
                index.map_or_else(|| buckets.var().at(k.x()), |i| buckets.var().element(i));
            let counts = bucket.field::<[u32; 2]>("counts");
            match field {
                Some(Some(index)) => counts.element(index),
                Some(None) => counts.at(k.y()),
                None => bucket.field::<u32>("limit"),
            }
        };
        script.kernel("update", |k| {
            _ = locate(k, update).atomic(AtomicOp::Add, locate(k, read).get())
        });
        let is_same_field = match (read.1, update.1) {
            (Some(a), Some(b)) => may_equal(a, b),
            (a, b) => a == b,
        };
        let expected = may_equal(read.0, update.0) && is_same_field;
        assert_eq!(has_stale_read(script), expected, "{read:?} and {update:?}");
    }
}

#[test]
fn a_snapshot_from_before_set_serial_cannot_be_assigned() {
    let mut script = Script::builder("late");
    let total = script.global("total", 0.0f32);
    script.kernel("add", |k| {
        let stale = total.get();
        k.set_serial();
        total.set(stale + 1.0);
    });
    assert!(has_stale_read(script));
}

#[test]
fn serial_kernels_and_invokables_read_the_live_value() -> rowforge::Result<()> {
    let mut script = Script::builder("counter");
    let [first, second, total] = ["first", "second", "total"].map(|name| script.global(name, 0u32));
    script.kernel("count", |k| {
        k.set_serial();
        count_up_to_ten(&first);
        total.set(total.get() + k.input::<u32>("in"));
    });
    script.invokable("repeat", |_| flow::for_(0, 1000, |_, _| count_up_to_ten(&second)));
    for instance in load_instances(script) {
        instance.kernel("count")?.run(&vec![3u32; 1000], ())?;
        instance.invoke("repeat")?;
        assert_eq!(
            [instance.get(&first)?, instance.get(&second)?, instance.get(&total)?],
            [10, 10, 3000]
        );
    }
    Ok(())
}

#[test]
fn the_result_of_an_atomic_update_is_live() -> rowforge::Result<()> {
    let mut script = Script::builder("tickets");
    let bucket = script.global("bucket", Bucket { counts: [0; 2], limit: 10 });
    script.kernel("take", |k| {
        let ticket =
            bucket.var().field::<[u32; 2]>("counts").element(0).atomic(AtomicOp::Add, 1u32);
        k.output("is_admitted", ticket.lt(bucket.get().field::<u32>("limit")).cast::<u32>());
    });
    for instance in load_instances(script) {
        let mut is_admitted = vec![0u32; 1000];
        instance.kernel("take")?.run((), &mut is_admitted)?;
        assert_eq!(is_admitted.iter().sum::<u32>(), 10);
    }
    Ok(())
}

#[test]
fn a_parallel_kernel_reads_or_writes_an_allocation_but_not_both() -> rowforge::Result<()> {
    let define = |is_written: bool| {
        let mut script = Script::builder("table");
        let table = script.allocation::<u32, 1>("table");
        script.kernel("read", |k| {
            k.output("out", table.scatter().read(k.x()));
            if is_written {
                _ = table.scatter().atomic(AtomicOp::Add, 0, 1u32);
            }
        });
        script
    };
    assert!(define(true).finish().unwrap_err().to_string().contains("serial"));
    for instance in load_instances(define(false)) {
        let mut out = [0u32; 3];
        instance.bind("table", &Shared::from_slice(&[7u32, 8, 9], 3)?)?;
        instance.kernel("read")?.run((), &mut out)?;
        assert_eq!(out, [7, 8, 9]);
    }
    Ok(())
}

#[test]
fn a_read_in_a_helper_is_rejected_in_rust_syntax() {
    #[rowforge::script]
    mod counter {
        pub static COUNT: u32 = 0;

        #[function]
        fn has_capacity() -> bool {
            COUNT < 10
        }

        #[kernel]
        pub fn increment(cell: u32) {
            if has_capacity() {
                COUNT.atomic(rowforge::AtomicOp::Add, cell);
            }
        }
    }

    let error = counter::Script::load(&Context::new().unwrap()).unwrap_err();
    assert!(error.to_string().contains("both reads and updates"), "{error}");
}

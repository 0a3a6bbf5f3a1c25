//! One script on several threads, and the host's code calling back in.

use std::sync::{Arc, Barrier, OnceLock};
use std::thread;

use rowforge::prelude::*;
use rowforge::script::{Call, send};
use rowforge::{Error, LoadedScript};
use rowforge_tests::RecordingBarrier;

use crate::load_instance;

#[test]
fn launches_never_see_half_set_globals_and_no_update_is_lost() {
    let mut s = Script::builder("pair");
    let (row, copy, calls) =
        (s.global("row", [0u32; 64]), s.global("copy", 0u32), s.global("calls", 0u32));
    s.kernel("compare", |k| k.output("difference", row.var().at(k.x()).get() - copy.get()));
    s.invokable("advance", |_| {
        flow::for_(0, 64, |i, _| row.var().at(i).update(|n| n + 1));
        copy.set(copy.get() + 1);
        calls.set(calls.get() + 1);
    });
    let (script, iteration_count) = (load_instance(s), 3000);
    let compare = script.kernel("compare").unwrap();
    let work = || {
        for iteration in 0..iteration_count {
            script
                .update(|globals| {
                    globals.set(&row, [iteration; 64]).and(globals.set(&copy, iteration))
                })
                .unwrap();
            script.invoke("advance").unwrap();
            let mut difference = [1u32; 64];
            compare.run((), &mut difference).unwrap();
            assert_eq!(difference, [0; 64]);
        }
    };
    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(work)));
    assert_eq!(script.get(&calls), Ok(3 * iteration_count));
}

#[test]
fn callbacks_into_each_others_script_are_busy_and_do_not_deadlock() {
    let mut s = Script::builder("crossing");
    let other = s.global("other", 0u32);
    s.invokable("call_back", |_| send(other.get(), 0u8));
    let scripts = Arc::new(OnceLock::<[LoadedScript; 2]>::new());
    let (weak_scripts, barrier) = (Arc::downgrade(&scripts), Barrier::new(2));
    let context = Context::builder().on_message(move |message| {
        let scripts = weak_scripts.upgrade().unwrap();
        barrier.wait();
        let reads = scripts.get().unwrap().each_ref().map(|script| script.get::<u32>("other"));
        barrier.wait();
        assert!(reads.iter().all(|read| matches!(read, Err(Error::Busy(_)))), "{}", message.id);
    });
    let first = context.build().unwrap().load_script(&s.finish().unwrap()).unwrap();
    let scripts = scripts.get_or_init(|| [first.instantiate().unwrap(), first]);
    thread::scope(|scope| {
        scripts.iter().for_each(|script| _ = scope.spawn(|| script.invoke("call_back").unwrap()))
    });
    assert!(matches!(scripts[0].update(|_| scripts[0].get(&other)), Err(Error::Busy(_))));
}

#[test]
fn two_threads_cannot_close_a_cycle_between_them() {
    let mut s = Script::builder("link");
    let next = s.script("next");
    let template = load_instance(s);
    for _ in 0..200 {
        let (a, b, barrier) =
            (template.instantiate().unwrap(), template.instantiate().unwrap(), Barrier::new(2));
        let bind =
            |from: &LoadedScript, to| (barrier.wait(), from.bind_script(&next, to).is_ok()).1;
        thread::scope(|scope| {
            let other = scope.spawn(|| bind(&a, &b));
            assert_ne!(bind(&b, &a), other.join().unwrap());
        });
    }
}

#[test]
fn an_invokables_launch_is_parallel_and_one_inside_it_is_not() {
    let barrier = RecordingBarrier::default();
    let (inner, shared) = (Context::builder().threads(2).build().unwrap(), barrier.clone());
    let count_threads = move |_: u8| {
        shared.wait_for_threads(2);
        inner.threads() as u32
    };
    let mut s = Script::builder("nested");
    s.kernel("count_threads", |k| {
        k.output("threads", k.host_function::<u8, u32>("count_threads").call(0u8))
    });
    s.invokable("run", |k| Call::own("count_threads").target(k.scatter::<u32, 1>("out")).run());
    let context = Context::builder()
        .threads(2)
        .host_function("count_threads", count_threads)
        .build()
        .unwrap();
    let mut nested_threads = vec![0u32; 1 << 18];
    let script = context.load_script(&s.finish().unwrap()).unwrap();
    script.invokable("run").unwrap().run((), &mut nested_threads).unwrap();
    assert_eq!(barrier.take().len(), 2);
    assert!(nested_threads.iter().all(|&threads| threads == 1));
}

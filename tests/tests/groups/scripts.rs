//! Closures that call script entries, and data flow through globals.

use std::sync::{Arc, Mutex, OnceLock};

use rowforge::group::{Group, Value};
use rowforge::prelude::*;
use rowforge::script::{Call, Memory};
use rowforge::{AtomicOp, Error, LoadedScript};
use rowforge_tests::heap::count_thread_allocations;

use crate::harness::*;
use crate::stages::*;

fn load_test_script(context: &Context) -> LoadedScript {
    let mut s = Script::builder("tools");
    let (gain, seen) = (s.global("gain", 1), s.global("seen", 0));
    let (image, kept) = (s.allocation::<i32, 2>("image"), s.allocation::<i32, 1>("kept"));
    s.constant("answer", 42);
    s.private("hidden", 0);
    s.add_reduction(sum());
    s.kernel("amplify", |k| k.output("out", k.input::<i32>("in") * gain.get()));
    s.kernel("slope", |k| {
        let at = |dx: i32| image.gather().read_edge((k.x() + dx, k.y()), Edge::Clamp);
        k.output("out", at(1) - at(-1));
    });
    s.kernel("look_up", |k| k.output("out", kept.gather().read(k.input::<i32>("in"))));
    s.kernel("keep", |k| kept.scatter().write(k.x(), k.input::<i32>("in")));
    s.kernel("watch", |k| {
        let x = k.input::<i32>("in");
        _ = seen.var().atomic(AtomicOp::Add, x);
        k.output("out", x);
    });
    s.invokable("learn", |k| {
        gain.set(Call::own("sum").source(k.gather::<i32, 1>("in")).result::<i32>())
    });
    s.invokable("make", |k| {
        kept.memory().assign(Memory::create(k.param::<i32>("len")));
        kept.memory().write(0, 7);
    });
    s.invokable("copy", |k| {
        let (from, to) = (k.gather::<i32, 1>("from"), k.scatter::<i32, 1>("to"));
        Call::own("amplify").source(from).target(to).run();
        k.output("cells", to.width());
    });
    context.load_script(&s.finish().unwrap()).unwrap()
}

fn start_group(context: &Context) -> (LoadedScript, Group, Value) {
    let mut group = Group::new("test");
    let input = group.input::<i32>("in");
    (load_test_script(context), group, input)
}

#[test]
fn one_script_with_two_bindings_and_another_fuse_into_one_row_loop() {
    let context = Context::new().unwrap();
    let ((first, mut group, input), second) = (start_group(&context), load_test_script(&context));
    let by = group.param::<i32>("by");
    let a = add_call(&mut group, &first, "amplify", [input]).set("gain", 2).result();
    let b = add_call(&mut group, &second, "amplify", [a]).result();
    let c = add_call(&mut group, &first, "amplify", [b]).bind("gain", by).result();
    let out = add_call(&mut group, &first, "amplify", [c]).result();
    group.output("out", out);
    let (group, mut out) = (context.load_group(&group).unwrap(), [0; 2]);
    for gain in [3, 7] {
        second.set("gain", gain).unwrap();
        group.launch().set("by", 10).unwrap().run(&[1, -1], &mut out).unwrap();
        assert_eq!(out, [200 * gain, -200 * gain]);
    }
    assert_eq!((first.get("gain"), second.get("gain")), (Ok(10), Ok(7)));
    assert_eq!(group.reports().len(), 1);
}

#[test]
fn a_result_bound_to_a_global_is_fused_and_leaves_the_global_unbound() {
    let context = Context::new().unwrap();
    let (script, mut group, input) = start_group(&context);
    let scrambled = group.call(&scramble(), [input]).result();
    let out = add_call(&mut group, &script, "slope", []).bind("image", scrambled).result();
    group.output("out", out);
    let (group, input, mut out) = (
        context.load_group(&group).unwrap(),
        random_image((300, 200), 1),
        random_image((300, 200), 2),
    );
    group.run(&input, &mut out).unwrap();
    assert_eq!((group.buffer_bytes(), script.allocation::<i32>("image")), (0, Ok(None)));

    script.bind("image", &Shared::new(run_kernel(&scramble(), &[], &[&input]))).unwrap();
    let mut expected = random_image((300, 200), 3);
    script.kernel("slope").unwrap().run((), &mut expected).unwrap();
    assert!(out.as_slice() == expected.as_slice());
}

#[test]
fn an_invokable_is_a_batch_of_its_own_whose_globals_later_closures_see() {
    for context in rowforge_tests::create_contexts(|options| options) {
        let (script, mut group, input) = start_group(&context);
        let doubled = add_call(&mut group, &script, "amplify", [input]).set("gain", 2).result();
        let gain = add_call(&mut group, &script, "learn", [doubled]).global("gain");
        let scaled = group.call(&scale(), [doubled]).bind("by", gain).result();
        let mut copy = add_call(&mut group, &script, "copy", [scaled]);
        let ([out, cells], answer) = (copy.results(), copy.global("answer"));
        [("out", out), ("cells", cells), ("answer", answer)]
            .into_iter()
            .for_each(|(name, it)| group.output(name, it));
        let (group, mut out, mut cells, mut answer) =
            (context.load_group(&group).unwrap(), [0; 3], [0], [0]);
        group.run(&[1, 2, 3], (&mut out, &mut cells, &mut answer)).unwrap();
        assert_eq!((out, cells, answer), ([288, 576, 864], [3], [42]));
        assert_eq!(group.explain().matches("an invokable is a batch of its own").count(), 2);
    }
}

#[test]
fn a_kernel_that_updates_a_global_fuses_with_its_producer() {
    let context = Context::new().unwrap();
    let (script, mut group, input) = start_group(&context);
    let doubled = add_call(&mut group, &script, "amplify", [input]).set("gain", 2).result();
    let mut watch = add_call(&mut group, &script, "watch", [doubled]);
    let (out, seen) = (watch.set("seen", 1000).result(), watch.global("seen"));
    group.output("out", out);
    group.output("seen", seen);
    let (group, mut out, mut seen) = (context.load_group(&group).unwrap(), [0; 3], [0]);
    group.run(&[1, 2, 3], (&mut out, &mut seen)).unwrap();
    assert_eq!((out, seen, group.reports().len()), ([2, 4, 6], [1012], 1));
}

#[test]
fn a_reader_sees_an_allocation_in_closure_order() {
    let context = Context::new().unwrap();
    let (script, mut group, input) = start_group(&context);
    let table = Shared::from_slice(&[2, 0, 1], 3).unwrap();
    let constant = group.allocation(&table);
    let before = add_call(&mut group, &script, "look_up", [input]).bind("kept", constant).result();
    let doubled = group.call(&twice(), [constant]).result();
    add_call(&mut group, &script, "keep", [input]);
    let early = group.call(&add(), [before, doubled]).result();
    let late = group.call(&twice(), [constant]).result();
    group.output("early", early);
    group.output("late", late);
    let (group, mut early, mut late) = (context.load_group(&group).unwrap(), [0; 3], [0; 3]);
    group.run(&[0, 1, 2], (&mut early, &mut late)).unwrap();
    assert_eq!((early, late), ([6, 0, 3], [0, 2, 4]));
    assert_eq!(script.allocation("kept"), Ok(Some(table.clone())));

    let reading = table.read().unwrap();
    assert_closure_error(
        group.run(&[0, 1, 2], (&mut early, &mut late)).unwrap_err(),
        "tools.keep#2",
        "in use",
    );
    drop(reading);
    assert!(table.write().is_ok(), "a failed run keeps no borrow");
}

#[test]
fn an_allocation_that_an_invokable_makes_gives_its_size_to_later_closures() {
    let context = Context::new().unwrap();
    let (script, mut group) = (load_test_script(&context), Group::new("late"));
    let len = group.param::<i32>("len");
    let made = add_call(&mut group, &script, "make", []).bind("len", len).global("kept");
    let with_position =
        group.call(&kernel("placed", |k| k.input::<i32>("in") + k.x()), [made]).result();
    let total = group.call(&sum(), [with_position]).result();
    group.output("total", total);
    let (mut launch, mut total) = (context.load_group(&group).unwrap().launch(), [0]);
    for len in [101, 3, 1000] {
        launch.set("len", len).unwrap().run((), &mut total).unwrap();
        assert_eq!(total, [7 + len * (len - 1) / 2]);
    }

    group.output("copy", made);
    let (mut launch, mut copy) = (context.load_group(&group).unwrap().launch(), [9; 3]);
    let longer = launch.set("len", 4).unwrap().run((), (&mut total, &mut copy));
    assert_closure_error(
        longer.unwrap_err(),
        "tools.make#0",
        "is 4, but the shape of \"copy\" is 3",
    );
    launch.set("len", 3).unwrap().run((), (&mut total, &mut copy)).unwrap();
    assert_eq!(copy, [7, 0, 0]);
}

#[test]
fn a_later_closure_sees_what_a_callback_has_set() {
    let instance = Arc::new(OnceLock::<LoadedScript>::new());
    let target = instance.clone();
    let set = move |x: i32| target.get().unwrap().set("gain", x).map_or(0, |()| x);
    let context = Context::builder().host_function("set", set).build().unwrap();
    let (script, mut group, input) = start_group(&context);
    let setter =
        kernel("setter", |k| k.host_function::<i32, i32>("set").call(k.input::<i32>("in")));
    let same = group.call(&setter, [input]).result();
    let out = add_call(&mut group, instance.get_or_init(|| script), "amplify", [same]).result();
    group.output("out", out);
    let mut out = [0];
    context.load_group(&group).unwrap().run(&[6], &mut out).unwrap();
    assert_eq!(out, [36]);
}

#[test]
fn groups_that_use_two_scripts_in_opposite_orders_neither_deadlock_nor_lose_updates() {
    let context = Context::new().unwrap();
    let (a, b) = (load_test_script(&context), load_test_script(&context));
    std::thread::scope(|scope| {
        for (order, gain) in [([&a, &b], 2), ([&b, &a], 3)] {
            let mut group = Group::new("crossing");
            let input = group.input::<i32>("in");
            let out = order.into_iter().fold(input, |image, script| {
                add_call(&mut group, script, "watch", [input]);
                add_call(&mut group, script, "amplify", [image]).set("gain", gain).result()
            });
            group.output("out", out);
            let (group, mut out) = (context.load_group(&group).unwrap(), [0]);
            scope.spawn(move || {
                for _ in 0..2000 {
                    group.run(&[1], &mut out).unwrap();
                    assert_eq!(out, [gain * gain]);
                }
            });
        }
    });
    assert_eq!((a.get("seen"), b.get("seen")), (Ok(4000), Ok(4000)));
}

#[test]
fn a_second_run_with_scripts_and_a_reduction_allocates_nothing() {
    let context = Context::builder().threads(1).build().unwrap();
    let (script, mut group, input) = start_group(&context);
    let table = group.allocation(&Shared::from_slice(&[1, 0], 2).unwrap());
    let flipped = add_call(&mut group, &script, "look_up", [input]).bind("kept", table).result();
    add_call(&mut group, &script, "learn", [flipped]).global("kept");
    let amplified = add_call(&mut group, &script, "amplify", [flipped]).result();
    let total = add_call(&mut group, &script, "sum", [amplified]).result();
    group.output("total", total);
    let (launch, input, mut total) =
        (context.load_group(&group).unwrap().launch(), vec![0; 100], [0]);
    launch.run(&input, &mut total).unwrap();
    assert_eq!(
        (count_thread_allocations(|| launch.run(&input, &mut total).unwrap()), total),
        (0, [10_000])
    );
}

#[test]
fn a_group_is_one_module_in_the_code_cache() {
    let context = Context::new().unwrap();
    let (script, mut group, input) = start_group(&context);
    let kernels = [scramble(), cross(Edge::Clamp), transpose()];
    let image = add_chain(&mut group, &kernels, input);
    let out = add_call(&mut group, &script, "amplify", [image]).result();
    group.output("out", out);
    let before = context.cache_stats();
    let reports = [(); 2].map(|()| context.load_group(&group).unwrap().reports());
    let after = context.cache_stats();
    assert_eq!([after.compiles - before.compiles, after.memory_hits - before.memory_hits], [1, 1]);
    assert_eq!(
        reports[1].iter().map(|report| &*report.name).collect::<Vec<_>>(),
        ["test.0", "test.1", "test.2"]
    );
}

#[test]
fn a_debug_context_runs_the_loaded_entries_and_calls_the_hook() {
    let options = [
        (Context::builder().debug(true), true),
        (Context::builder().optimise(false), true),
        (Context::builder(), false),
    ];
    for (options, is_unfused) in options {
        let hook_calls = Arc::new(Mutex::new(Vec::new()));
        let recorded = hook_calls.clone();
        let hook = move |name: &str, addresses: &[*const ()]| {
            recorded
                .lock()
                .unwrap()
                .push((name.to_owned(), addresses.iter().map(|it| it.addr()).collect::<Vec<_>>()));
        };
        let context = options.on_group(hook).build().unwrap();
        let (script, mut group, input) = start_group(&context);
        let once = add_call(&mut group, &script, "amplify", [input]).set("gain", 2).result();
        let again = add_call(&mut group, &script, "amplify", [once]).set("gain", 5).result();
        let out = add_call(&mut group, &script, "slope", []).bind("image", again).result();
        group.output("out", out);
        let (group, mut out) = (context.load_group(&group).unwrap(), [0; 3]);
        group.run(&[1, 2, 4], &mut out).unwrap();
        assert_eq!(out, [10, 30, 20]);
        let hook_calls = hook_calls.lock().unwrap();
        assert_eq!(hook_calls.len(), is_unfused.into());
        for (name, addresses) in hook_calls.iter() {
            let &[once, again, slope] = &addresses[..] else { panic!("{addresses:?}") };
            assert!(name == "test" && once == again && again != slope);
            assert!(region::query(slope as *const u8).unwrap().is_executable());
            assert_eq!(context.cache_stats().compiles, 1, "only the script is compiled");
        }
    }
}

type InvalidBuild = fn(&mut Group, &LoadedScript, Value);

#[test]
fn an_invalid_use_of_a_global_names_its_closure() {
    let cases: [(&str, InvalidBuild); 10] = [
        ("there are [\"gain\", \"seen\"", |g, s, x| {
            _ = add_call(g, s, "amplify", [x]).set("hidden", 1)
        }),
        ("no exported global \"hidden\"", |g, s, x| {
            _ = add_call(g, s, "amplify", [x]).global("hidden")
        }),
        ("but is of type f32", |g, s, x| _ = add_call(g, s, "amplify", [x]).set("gain", 1f32)),
        ("not a value that can be set", |g, s, x| {
            _ = add_call(g, s, "amplify", [x]).set("answer", 1)
        }),
        ("not an allocation", |g, s, x| _ = add_call(g, s, "amplify", [x]).bind("gain", x)),
        ("cannot be written", |g, s, x| _ = add_call(g, s, "keep", [x]).bind("kept", x)),
        ("indexes it with 1 coordinates", |g, s, x| {
            let square = g.allocation(&Shared::<i32>::zeroed((2, 2)).unwrap());
            add_call(g, s, "look_up", [x]).bind("kept", square);
        }),
        ("another context", |g, _, x| {
            _ = add_call(g, &load_test_script(&Context::new().unwrap()), "amplify", [x])
        }),
        ("through an instance", |g, s, x| {
            _ = g.call(s.function("amplify").unwrap().entry().kernel(), [x])
        }),
        ("state the size", |g, s, _| {
            let early = g.call(&kernel("amplify", |k| k.x()), []).result();
            let made = add_call(g, s, "make", []).set("len", 3).global("kept");
            g.call(&add(), [early, made]);
        }),
    ];
    let context = Context::new().unwrap();
    for (expected_text, build_invalid) in cases {
        let (script, mut group, input) = start_group(&context);
        build_invalid(&mut group, &script, input);
        let error = context.load_group(&group).unwrap_err();
        assert!(
            matches!(&error, Error::InClosure { closure, .. } if closure.ends_with("#0")),
            "{error}"
        );
        assert!(error.to_string().contains(expected_text), "{error}");
    }
    let (script, mut group, input) = start_group(&context);
    add_call(&mut group, &script, "look_up", [input]);
    let unbound = context.load_group(&group).unwrap().run(&[0], ()).unwrap_err();
    assert_closure_error(unbound, "tools.look_up#0", "the global \"kept\"");
}

#[test]
fn a_message_from_a_fused_kernel_names_that_kernel() {
    let senders = Arc::new(Mutex::new(Vec::new()));
    let recorded = senders.clone();
    let context = Context::builder()
        .on_message(move |message| recorded.lock().unwrap().push(message.sender.to_owned()));
    let sender =
        Kernel::build("herald", |k| rowforge::script::send(1u32, k.input::<i32>("in"))).unwrap();
    let mut group = Group::new("test");
    let (input, by) = (group.input::<i32>("in"), group.param::<i32>("by"));
    let scaled = group.call(&scale(), [input]).bind("by", by).result();
    group.call(&sender, [scaled]);
    let group = context.build().unwrap().load_group(&group).unwrap();
    assert_closure_error(group.run(&[1], ()).unwrap_err(), "scale#0", "the parameter \"by\"");
    group.launch().set("by", 2).unwrap().run(&[1], ()).unwrap();
    assert_eq!(group.reports().len(), 1);
    assert_eq!(*senders.lock().unwrap(), ["herald"]);
}

//! Serial functions: arguments, temporaries, launches and messages.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rowforge::prelude::*;
use rowforge::script::{Call, Memory, ScriptBuilder, send};
use rowforge::{Axis, Error};

use crate::{assert_fails, load_instance, load_instances, load_instances_with};

/// A script with a kernel `add`, a stencil `shift` and a reduction `sum`.
fn create_script_with_kernels() -> ScriptBuilder {
    let mut s = Script::builder("toolbox");
    let step = s.global("step", 1i32);
    s.kernel("add", |k| k.output("out", k.input::<i32>("in") + step.get()));
    s.kernel("shift", |k| {
        k.output("out", k.gather::<i32, 1>("in").read_edge(k.x() - 1, Edge::Wrap))
    });
    s.add_reduction(Reduction::fold("sum", 0, |a: Val<i32>, b| a + b).unwrap());
    s
}

#[test]
fn root_returns_its_value_and_arguments_are_typed() {
    let mut s = Script::builder("calls");
    let base = s.global("base", 40i32);
    s.invokable("root", |k| k.output("result", base.get() + 2));
    s.invokable("scale", |k| base.set(base.get() * k.param::<[i32; 2]>("by").get(1)));
    for script in load_instances(s) {
        let mut scale = script.invokable(0).unwrap().launch();
        assert_fails(scale.run((), ()), r#"parameter "by""#);
        assert_fails(scale.set("by", 2), "must be of type [i32; 2]");
        scale.set("by", [0, 3]).unwrap().run((), ()).unwrap();
        assert_eq!(script.root(), Ok(122i32));
        assert_fails(script.root::<f32>(), "must be of type i32");
        assert_fails(scale.evaluate::<i32>((), ()), "without a result");
    }
}

#[test]
fn launches_see_what_the_invokable_has_just_written() {
    let mut s = create_script_with_kernels();
    let (factor, total) = (s.private("factor", 0i32), s.global("total", 0i32));
    s.kernel("scale", |k| k.output("out", k.input::<i32>("in") * factor.get()));
    s.invokable("run", |k| {
        let (input, output) = (k.gather::<i32, 1>("input"), k.scatter::<i32, 1>("output"));
        let middle = Memory::<i32>::create(input.width());
        Call::own("add").set("step", 10).source(input).target(middle).run();
        factor.set(Call::own("sum").range(Axis::X, 0, 2).source(middle).result::<i32>());
        Call::own("scale").range(Axis::X, 1, input.width()).source(middle).target(output).run();
        output.write(0, output.read(1) + middle.read(0));
        Call::own("sum").source(output).result_into(&total);
        k.output("result", total.get());
    });
    let input: Vec<i32> = (0..1000).collect();
    let mut expected: Vec<i32> = input.iter().map(|n| (n + 10) * 21).collect();
    expected[0] = expected[1] + 10;
    for script in load_instances(s) {
        let mut output = vec![0i32; input.len()];
        let sum = script.invokable("run").unwrap().launch().evaluate(&input, &mut output);
        assert_eq!((sum, &output), (Ok(expected.iter().sum::<i32>()), &expected));
    }
}

#[test]
fn temporaries_swap_and_outlive_the_call_in_a_global() {
    let mut s = create_script_with_kernels();
    let kept = s.allocation::<i32, 1>("kept");
    s.init(|_| {
        let (now, next) = (Memory::<i32>::create(100), Memory::<i32>::create(100));
        now.write(0, 50);
        flow::for_(0, 7, |_, _| {
            Call::own("shift").source(now).target(next).run();
            now.swap(next);
        });
        Call::own("add").source(now).target(now).run();
        kept.memory().assign(now);
    });
    s.invokable("twice", |k| {
        let before = kept.gather().read(7);
        Call::own("add").source(kept.memory()).target(kept.gather()).run();
        k.output("result", Val::from_array([before, kept.gather().read(7)]));
    });
    s.invokable("forget", |_| kept.memory().clear());
    for script in load_instances(s) {
        let cells = script.allocation(&kept).unwrap().unwrap();
        assert_eq!(
            *cells.read().unwrap(),
            std::array::from_fn::<_, 100, _>(|x| if x == 7 { 51 } else { 1 })
        );
        assert_eq!(script.invokable("twice").unwrap().launch().evaluate((), ()), Ok([51, 52]));
        script.invoke("forget").unwrap();
        assert_eq!(cells.as_ref().references(), 1);
    }
}

#[test]
fn a_bound_script_runs_with_its_own_globals() {
    let mut s = Script::builder("driver");
    let tools = s.script("tools");
    s.invokable("run", |k| {
        let cells = Memory::<i32>::create((4, 3));
        tools.call("add").source(cells).target(cells).run();
        k.output(
            "result",
            tools.call("sum").source(cells).result::<i32>() + tools.call("root").result::<i32>(),
        );
    });
    let mut tools_script = create_script_with_kernels();
    tools_script.invokable("root", |k| k.output("result", Val::new(1000)));
    for (driver, bound) in load_instances(s).into_iter().zip(load_instances(tools_script)) {
        let run = driver.invokable("run").unwrap().launch();
        assert_fails(run.run((), ()), r#"script "tools""#);
        driver.bind_script(&tools, &driver.instantiate().unwrap()).unwrap();
        assert_fails(run.run((), ()), r#"there are ["run"]"#);
        bound.set("step", 5).and(driver.bind_script(&tools, &bound)).unwrap();
        assert_eq!(run.evaluate((), ()), Ok(1060i32));
    }
}

#[test]
fn an_invalid_runtime_call_fails_the_invokable_and_leaves_the_script_usable() {
    type Case = (&'static str, fn(Memory<i32>));
    let cases: [Case; 9] = [
        ("at least 0", |_| _ = Memory::<u8>::create(-1)),
        ("the limit is", |_| _ = Memory::<u64>::create((1 << 30, 1 << 30, 1 << 30))),
        ("index [-1, 0, 0] is outside", |cells| cells.write(-1, 0)),
        ("index [0, 1, 0] is outside", |cells| _ = cells.read((0, 1))),
        ("nothing was given", |_| _ = Memory::<u8>::unbound().read(0)),
        ("is not within", |cells| Call::own("sum").source(cells).range(Axis::X, 0, 9).run()),
        ("in use", |cells| Call::own("shift").source(cells).target(cells).run()),
        ("must be of type i32", |_| Call::own("sum").source(Memory::<u8>::create(1)).run()),
        ("no parameter", |cells| Call::own("sum").set("what", 1).source(cells).run()),
    ];
    let mut s = create_script_with_kernels();
    for (index, (_, body)) in cases.iter().enumerate() {
        s.invokable(&format!("case{index}"), |_| body(Memory::create(8)));
    }
    s.invokable("onto_input", |k| {
        Call::own("add").source(Memory::<i32>::create(1)).target(k.gather::<i32, 1>("in")).run()
    });
    for script in load_instances(s) {
        for (slot, (words, _)) in cases.iter().enumerate() {
            assert_fails(script.invoke(slot), words);
        }
        assert_fails(script.invokable("onto_input").unwrap().run(&[0i32], ()), "a gather buffer");
        assert_eq!(script.get("step"), Ok(1i32));
    }
}

#[test]
fn calls_are_checked_when_the_script_is_finished() {
    let mut s = create_script_with_kernels();
    s.invokable("f", |_| Call::own("ad").run());
    assert_fails(s.finish(), r#"["add", "shift", "sum"]"#);
    let mut s = create_script_with_kernels();
    s.kernel("k", |_| Call::own("add").run());
    assert_fails(s.finish(), "only an invokable");
    let mut s = create_script_with_kernels();
    let kept = s.allocation::<u8, 1>("kept");
    s.init(|_| {
        kept.memory().assign(Memory::create(1));
        kept.scatter().write(0, 1);
    });
    assert_fails(s.finish(), "through `memory()`");
}

#[test]
fn a_failing_init_fails_the_load() {
    let mut s = Script::builder("broken");
    let zero = s.global("zero", 0i32);
    s.init(|_| zero.set(1 / zero.get()));
    assert_fails(
        Context::new().unwrap().load_script(&s.finish().unwrap()),
        r#"division by zero in kernel "init""#,
    );
}

#[test]
fn messages_arrive_in_order_with_their_type() {
    let mut s = Script::builder("talker");
    s.invokable("talk", |_| {
        flow::for_(0u32, 3u32, |i, _| send(i, Val::from_array([i.cast::<f64>(), Val::new(0.5)])))
    });
    assert_fails(load_instance(s.clone()).invoke("talk"), "on_message");
    let log = Arc::new(Mutex::new(Vec::new()));
    let record_messages = |options: rowforge::ContextBuilder| {
        let log = log.clone();
        options.on_message(move |message| {
            assert!(message.sender == "talk" && message.data::<f64>().is_err());
            log.lock().unwrap().push((message.id, message.data::<[f64; 2]>().unwrap()));
        })
    };
    for script in load_instances_with(record_messages, s) {
        script.invoke("talk").unwrap();
        assert!(log.lock().unwrap().drain(..).eq((0..3).map(|i| (i, [i.into(), 0.5]))));
    }
}

#[test]
fn a_deadline_stops_the_launches_of_an_invokable() {
    let mut s = Script::builder("infinite");
    s.kernel("spin", |_| flow::loop_(|_| ()));
    s.invokable("run", |_| Call::own("spin").extent(1).run());
    for script in load_instances(s) {
        let mut run = script.invokable("run").unwrap().launch();
        assert_eq!(run.timeout(Duration::from_millis(5)).run((), ()), Err(Error::DeadlineExceeded));
    }
}

#[test]
fn calls_through_a_long_chain_of_scripts_are_rejected() {
    let mut s = Script::builder("relay");
    let next = s.script("next");
    s.invokable("pass", |_| next.call("pass").run());
    let mut head = load_instance(s);
    for _ in 0..100 {
        let link = head.instantiate().unwrap();
        link.bind_script(&next, &head).unwrap();
        head = link;
    }
    assert_fails(head.invoke("pass"), "depth of nested invokables");
}

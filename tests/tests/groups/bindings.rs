//! A binding of a global lasts for the later closures of its instance.

use std::sync::{Arc, OnceLock};

use rowforge::group::{Group, LoadedGroup, Value};
use rowforge::prelude::*;
use rowforge::script::{Call, Memory};
use rowforge::{Error, LoadedScript};

use crate::harness::*;
use crate::stages::*;

const INPUTS: [[i32; 3]; 2] = [[1, 2, 3], [40, 50, 60]];
const INITIAL_TABLE: [i32; 3] = [700, 800, 900];

/// An instance whose global `table` refers to `INITIAL_TABLE`.
fn load_script(context: &Context) -> LoadedScript {
    let mut s = Script::builder("tables");
    let (table, saved) = (s.allocation::<i32, 1>("table"), s.allocation::<i32, 1>("saved"));
    let (bias, peer) = (s.global("bias", 0), s.script("peer"));
    let read = |k: rowforge::typed::Scope| table.gather().read(k.x()) + bias.get();
    s.add_reduction(sum());
    s.add_kernel(twice());
    s.invokable("prepare", |_| {});
    s.kernel("read_kernel", |k| k.output("out", read(k)));
    let reduction = Reduction::build(
        "read_reduction",
        0,
        |k, total| {
            _ = k.input::<i32>("in");
            total.set(total.get() + read(k))
        },
        |total, other| total.set(total.get() + other.get()),
    );
    s.add_reduction(reduction.unwrap());
    s.invokable("read_cells", |k| {
        let cell = |x: i32| table.memory().read(x) + bias.get();
        k.output("total", cell(0) + cell(1) + cell(2));
    });
    s.invokable("read_launch", |k| {
        let cells = Memory::<i32>::create(3);
        Call::own("read_kernel").target(cells).run();
        k.output("total", Call::own("sum").source(cells).result::<i32>());
    });
    s.invokable("read_peer", |k| k.output("total", peer.call("read_cells").result::<i32>()));
    s.invokable("save", |_| saved.memory().assign(table.memory()));
    s.invokable("reset_if", |k| {
        flow::if_(k.param::<i32>("flag").ne(0), || table.memory().assign(Memory::create(3)))
    });
    s.invokable("write_cell", |_| table.memory().write(0, 1));
    s.kernel("write", |k| table.scatter().write(k.x(), k.input::<i32>("in")));
    let script = context.load_script(&s.finish().unwrap()).unwrap();
    script.bind("table", &Shared::from_slice(&INITIAL_TABLE, 3).unwrap()).unwrap();
    script
}

/// Adds a closure that reads `table` through `entry`, and returns the sum of the cells that it sees.
fn add_reader(group: &mut Group, script: &LoadedScript, entry: &str, input: Value) -> Value {
    let table = match entry {
        "read_kernel" => add_call(group, script, entry, []).result(),
        "read_reduction" => return add_call(group, script, entry, [input]).result(),
        "future" => add_call(group, script, "twice", [input]).global("table"),
        _ => return add_call(group, script, entry, []).result(),
    };
    group.call(&sum(), [table]).result()
}

const READERS: [&str; 5] = ["read_kernel", "read_reduction", "read_cells", "read_launch", "future"];

/// Calls `check` with the group that `build` describes, first fused and then unfused.
fn check_fused_and_unfused<const N: usize>(
    context: &Context,
    build: impl Fn(&mut Group, &LoadedScript, Value) -> [Value; N],
    check: impl Fn(&LoadedGroup, &LoadedScript),
) {
    for fuses in [true, false] {
        let (script, mut group) = (load_script(context), Group::new("bindings"));
        let input = group.input::<i32>("in");
        for (index, output) in build(&mut group, &script, input).into_iter().enumerate() {
            group.output(&format!("out{index}"), output);
        }
        group.set_fusion(fuses);
        check(&context.load_group(&group).unwrap(), &script);
    }
}

fn run_for_sums<const N: usize>(group: &LoadedGroup, input: [i32; 3]) -> [i32; N] {
    let mut sums = [[0]; N];
    group.run(&input, sums.each_mut().map(|sum| ViewMut::new(sum, 1).unwrap())).unwrap();
    sums.map(|[sum]| sum)
}

fn read_global(script: &LoadedScript, name: &str) -> Option<Vec<i32>> {
    script.allocation::<i32>(name).unwrap().map(|shared| shared.read().unwrap().to_vec())
}

fn total(cells: [i32; 3]) -> i32 {
    cells.iter().sum()
}

#[test]
fn every_reader_sees_every_operand_from_every_binder() {
    let context = Context::new().unwrap();
    for operand in ["input", "result", "constant", "future"] {
        for binder in ["prepare", "twice", "sum", "read_kernel", "read_launch"] {
            let build = |group: &mut Group, script: &LoadedScript, input| {
                let image = match operand {
                    "input" => input,
                    "result" => group.call(&twice(), [input]).result(),
                    "constant" => group.allocation(&Shared::from_slice(&[4, 5, 6], 3).unwrap()),
                    _ => add_call(group, &load_script(&context), "prepare", []).global("table"),
                };
                let argument = ["twice", "sum"].contains(&binder).then_some(input);
                let mut closure = group.call(script.function(binder).unwrap(), argument);
                closure.bind("table", image).set("bias", 1);
                READERS.map(|reader| add_reader(group, &script.clone(), reader, input))
            };
            check_fused_and_unfused(&context, build, |group, script| {
                script.bind("table", &Shared::from_slice(&[-1; 3], 3).unwrap()).unwrap();
                for input in INPUTS {
                    let (table, is_shared) = match operand {
                        "input" => (input, false),
                        "result" => (input.map(|x| 2 * x), false),
                        "constant" => ([4, 5, 6], true),
                        _ => (INITIAL_TABLE, true),
                    };
                    let expected =
                        READERS.map(|it| total(table) + if it == "future" { 0 } else { 3 });
                    assert_eq!(run_for_sums(group, input), expected, "{operand}, {binder}");
                    assert_eq!(read_global(script, "table"), is_shared.then(|| table.to_vec()));
                }
            });
        }
    }
}

#[test]
fn rebinding_replaces_the_binding_of_one_instance_only() {
    let context = Context::new().unwrap();
    let build = |group: &mut Group, script: &LoadedScript, input| {
        let doubled = group.call(&twice(), [input]).result();
        let constant = group.allocation(&Shared::from_slice(&[4, 5, 6], 3).unwrap());
        let [a, b, c, d] = [input, constant, doubled, input].map(|image| {
            add_call(group, script, "twice", [input]).bind("table", image);
            add_reader(group, script, "read_kernel", input)
        });
        let other = script.instantiate().unwrap();
        other.bind("table", &Shared::from_slice(&[9; 3], 3).unwrap()).unwrap();
        [a, b, c, d, add_reader(group, &other, "read_kernel", input)]
    };
    check_fused_and_unfused(&context, build, |group, script| {
        for (input, sum) in INPUTS.map(|input| (input, total(input))) {
            assert_eq!(run_for_sums(group, input), [sum, 15, 2 * sum, sum, 27]);
        }
        let outcome = script.kernel("read_kernel").unwrap().run((), &mut [0; 3]);
        assert!(matches!(outcome, Err(Error::Unbound { .. })), "{outcome:?}");
    });
}

#[test]
fn a_reader_before_the_binder_sees_the_previous_run() {
    for reader in READERS {
        let build = |group: &mut Group, script: &LoadedScript, input| {
            let before = add_reader(group, script, reader, input);
            let doubled = group.call(&twice(), [input]).result();
            add_call(group, script, "prepare", []).bind("table", doubled);
            [before, add_reader(group, script, reader, input)]
        };
        check_fused_and_unfused(&Context::new().unwrap(), build, |group, script| {
            assert_eq!(run_for_sums(group, INPUTS[0]), [2400, 12], "{reader}");
            assert_eq!(run_for_sums(group, INPUTS[1]), [12, 300], "{reader}");
            assert_eq!(read_global(script, "table"), Some(vec![80, 100, 120]));
        });
    }
}

#[test]
fn an_invokable_can_save_or_replace_a_bound_input() {
    for flag in [0, 1] {
        let build = |group: &mut Group, script: &LoadedScript, input| {
            add_call(group, script, "save", []).bind("table", input);
            add_call(group, script, "reset_if", []).bind("table", input).set("flag", flag);
            READERS.map(|reader| add_reader(group, script, reader, input))
        };
        check_fused_and_unfused(&Context::new().unwrap(), build, |group, script| {
            for input in INPUTS {
                assert_eq!(run_for_sums(group, input), [total(input) * (1 - flag); 5]);
                assert_eq!(read_global(script, "saved"), Some(input.to_vec()));
            }
        });
    }
}

#[test]
fn a_call_from_another_script_sees_the_binding() {
    let context = Context::new().unwrap();
    let build = |group: &mut Group, script: &LoadedScript, input| {
        let caller = script.instantiate().unwrap();
        caller.bind_script("peer", script).unwrap();
        add_call(group, script, "prepare", []).bind("table", input);
        [add_reader(group, &caller, "read_peer", input)]
    };
    check_fused_and_unfused(&context, build, |group, _| {
        INPUTS.into_iter().for_each(|input| assert_eq!(run_for_sums(group, input), [total(input)]));
    });
}

#[test]
fn a_host_function_sees_the_binding() {
    let script = Arc::new(OnceLock::<LoadedScript>::new());
    let instance = script.clone();
    let read = move |x: i32| read_global(instance.get().unwrap(), "table").unwrap()[x as usize];
    let context = Context::builder().host_function("read", read).build().unwrap();
    let mut group = Group::new("host");
    let input = group.input::<i32>("in");
    add_call(&mut group, script.get_or_init(|| load_script(&context)), "prepare", [])
        .bind("table", input);
    let reader = kernel("reader", |k| k.host_function::<i32, i32>("read").call(k.x()));
    let out = group.call(&reader, []).result();
    group.output("out", out);
    let (group, mut out) = (context.load_group(&group).unwrap(), [0; 3]);
    for input in INPUTS {
        group.run(&input, &mut out).unwrap();
        assert_eq!(out, input);
    }
}

#[test]
fn the_future_of_a_bound_input_can_be_an_output() {
    let build = |group: &mut Group, script: &LoadedScript, input| {
        add_call(group, script, "prepare", []).bind("table", input);
        [add_call(group, script, "prepare", []).global("table")]
    };
    check_fused_and_unfused(&Context::new().unwrap(), build, |group, _| {
        let mut out = [0; 3];
        group.run(&INPUTS[0], &mut out).unwrap();
        assert_eq!(out, INPUTS[0]);
    });
}

#[test]
fn an_invokable_that_writes_a_bound_input_fails_the_run() {
    let build = |group: &mut Group, script: &LoadedScript, input| {
        add_call(group, script, "prepare", []).bind("table", input);
        add_call(group, script, "write_cell", []);
        []
    };
    check_fused_and_unfused(&Context::new().unwrap(), build, |group, _| {
        assert_closure_error(
            group.run(&INPUTS[0], ()).unwrap_err(),
            "tables.write_cell#1",
            "read-only",
        );
    });
}

#[test]
fn a_later_write_to_a_bound_input_is_rejected() {
    let context = Context::new().unwrap();
    let (script, mut group) = (load_script(&context), Group::new("write"));
    let input = group.input::<i32>("in");
    add_call(&mut group, &script, "prepare", []).bind("table", input);
    add_call(&mut group, &script, "write", [input]);
    assert_closure_error(
        context.load_group(&group).unwrap_err(),
        "tables.write#1",
        "cannot be written",
    );
}

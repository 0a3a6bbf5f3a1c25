//! Setting and getting value globals, and the values that entries see.

use rowforge::prelude::*;
use rowforge::{AtomicOp, Builder, Scalar, Type};

use crate::{assert_fails, load_instance, load_instances};

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
#[repr(C)]
struct Mixed {
    flag: bool,
    wide: f64,
    shorts: [i16; 3],
    count: u32,
}

#[test]
fn handle_name_and_slot_reach_the_same_global() {
    let mut s = Script::builder("keys");
    s.private("hidden", 1u8);
    let (gain, mixed) = (s.global("gain", 2.0f32), s.global("mixed", Mixed::default()));
    s.kernel("apply", |k| k.output("out", k.input::<f32>("in") * gain.get()));
    for script in load_instances(s) {
        let (apply, mut out) = (script.kernel("apply").unwrap(), [0.0f32]);
        let mut check = |expected: f32| {
            let read = [script.get(&gain), script.get("gain"), script.get(0)];
            assert_eq!(read.map(Result::unwrap), [expected; 3]);
            apply.run(&[10.0f32], &mut out).unwrap();
            assert_eq!(out, [10.0 * expected]);
        };
        check(2.0);
        script.set(&gain, 3.0).map(|()| check(3.0)).unwrap();
        script.set("gain", 4.0f32).map(|()| check(4.0)).unwrap();
        script.set(0, 5.0f32).map(|()| check(5.0)).unwrap();
        let value = Mixed { flag: true, wide: -0.5, shorts: [1, -2, 3], count: 7 };
        script.set(1, value).unwrap();
        assert_eq!(script.get(&mixed), Ok(value));
    }
}

#[test]
fn instances_have_their_own_globals_and_compile_nothing() {
    let mut s = Script::builder("counter");
    let count = s.global("count", 10u32);
    s.init(|_| count.set(count.get() + 1));
    s.invokable("bump", |_| count.set(count.get() * 2));
    let context = Context::new().unwrap();
    let first = context.load_script(&s.finish().unwrap()).unwrap();
    first.clone().invoke("bump").unwrap();
    let second = first.instantiate().unwrap();
    assert_eq!((first.get(&count), second.get(&count)), (Ok(22), Ok(11)));
    assert_eq!(context.cache_stats().compiles, 1);
    assert_fails(first.invoke("init"), r#"there are ["bump"]"#);
}

#[test]
fn entries_index_arrays_of_structs_in_place() {
    let mut s = Script::builder("table");
    s.global("before", 0xabu8);
    let rows = s.global("rows", [Mixed::default(); 300]);
    let primes = s.constant("primes", [2i16, 3, 5, 7, 11]);
    s.invokable("fill", |_| {
        flow::for_(0, 300, |i, _| {
            let row = rows.var().at(i).fields();
            row.flag.set((i % 3).eq(0));
            row.wide.set(i.cast::<f64>() / 4.0);
            row.shorts.at(i % 3).set(primes.var().at(i % 5).get());
            row.count.set(row.flag.get().select(1u32, 2u32));
        });
    });
    s.kernel("copy", |k| {
        let row = rows.var().at(k.x()).fields();
        k.output(
            "out",
            row.flag.get().select(row.wide.get(), row.shorts.at(k.x() % 3).get().cast::<f64>()),
        );
    });
    let row = |i: usize| {
        let (mut shorts, flag) = ([0; 3], i.is_multiple_of(3));
        shorts[i % 3] = [2, 3, 5, 7, 11][i % 5];
        Mixed { flag, wide: i as f64 / 4.0, shorts, count: if flag { 1 } else { 2 } }
    };
    for script in load_instances(s) {
        script.invoke("fill").unwrap();
        assert_eq!(script.get(&rows).unwrap(), std::array::from_fn(row));
        assert_eq!(script.get("before"), Ok(0xabu8));
        let (copy, mut out) = (script.kernel("copy").unwrap(), vec![0.0f64; 300]);
        copy.run((), &mut out).unwrap();
        let cell = |i| if row(i).flag { row(i).wide } else { row(i).shorts[i % 3].into() };
        assert_eq!(out, (0..300).map(cell).collect::<Vec<_>>());
        assert_fails(copy.run((), &mut vec![0.0f64; 301]), "index [300] is outside");
    }
}

#[test]
fn a_rejected_change_leaves_the_global_unchanged() {
    let mut s = Script::builder("strict");
    let table = s.global("table", [1u16, 2, 3, 4]);
    let (fixed, hidden) = (s.constant("fixed", 9i32), s.private("hidden", 0u8));
    s.allocation::<u8, 1>("image");
    let foreign = Script::builder("other").global("foreign", [0u16; 4]);
    let script = load_instance(s);
    script.set_range(&table, 1, &[20u16, 30]).unwrap();

    assert_fails(script.set("tabel", 0u16), r#"there are ["table", "fixed", "image"]"#);
    assert_fails(script.set(3, 0u16), "no global in slot 3");
    assert_fails(script.set("table", [0u16; 3]), "must be of type [u16; 4]");
    assert_fails(script.set("table", [0i16; 4]), "must be of type [u16; 4]");
    assert_fails(script.set(&foreign, [0; 4]), "does not belong");
    assert_fails(script.set_range("table", 3, &[0u16; 2]), "has 4 elements");
    assert_fails(script.set_range("table", usize::MAX, &[0u16; 2]), "has 4 elements");
    assert_fails(script.set_range("table", 0, &[0u8]), "must be of type u16");
    assert_fails(
        script.update(|g| g.set_bytes("table", &<[u16; 4]>::ty(), &[0; 7])),
        "has 8 bytes",
    );
    assert_fails(script.set(&fixed, 1), "is a constant");
    assert_fails(script.get(&hidden), "no exported global");
    assert_fails(script.get::<u8>("image"), "not a value");
    assert_fails(script.get_range::<i32>("fixed", 0..1), "not an array");
    assert_fails(script.unbind("table"), "not an allocation");

    assert_eq!((script.get(&table), script.get(&fixed)), (Ok([1, 20, 30, 4]), Ok(9)));
    assert_eq!(script.get_range("table", 2..4), Ok(vec![30u16, 4]));
}

#[test]
fn a_launch_overrides_a_global_for_itself_alone() {
    let mut s = Script::builder("override");
    let (a, b) = (s.global("a", 1i32), s.global("b", 20i32));
    s.kernel("sum", |k| k.output("out", a.get() + k.param::<i32>("own") + b.get()));
    for script in load_instances(s) {
        let (mut launch, mut out) = (script.kernel("sum").unwrap().launch(), [0i32]);
        assert_fails(launch.run((), &mut out), r#"parameter "own""#);
        launch.set("own", 300).unwrap().set("a", 4).unwrap();
        script.set(&b, 50).unwrap();
        launch.run((), &mut out).unwrap();
        assert_eq!((out, script.get(&a)), ([354], Ok(1)));
    }
}

#[test]
fn parallel_kernels_update_globals_atomically_and_read_a_snapshot() {
    let mut s = Script::builder("atomics");
    let (bins, minimum) = (s.global("bins", [0u32; 7]), s.global("minimum", 5i32));
    let limit = s.global("limit", 5i32);
    s.kernel("count", |k| {
        _ = bins.var().at(k.x() % 7).atomic(AtomicOp::Add, 1u32);
        _ = minimum.var().atomic(AtomicOp::Min, -k.x());
        k.output("seen", limit.get());
    });
    for script in load_instances(s) {
        let mut seen = vec![0i32; 7 * 9001];
        script.kernel("count").unwrap().run((), &mut seen).unwrap();
        assert_eq!((script.get(&bins), script.get(&minimum)), (Ok([9001; 7]), Ok(1 - 7 * 9001)));
        assert!(seen.iter().all(|&seen| seen == 5));
    }
}

#[test]
fn only_a_script_that_is_not_threadable_assigns_from_kernels() {
    let running_sum = |is_threadable| {
        let mut s = Script::builder("scan");
        s.set_threadable(is_threadable);
        let total = s.global("total", 0u64);
        s.kernel("scan", |k| {
            total.set(total.get() + k.input::<u64>("in"));
            k.output("out", total.get());
        });
        s
    };
    assert_fails(running_sum(true).finish(), "only atomically");
    let input: Vec<u64> = (0..5000).collect();
    for script in load_instances(running_sum(false)) {
        let mut out = vec![0u64; input.len()];
        script.kernel("scan").unwrap().run(&input, &mut out).unwrap();
        assert_eq!(out, input.iter().map(|n| n * (n + 1) / 2).collect::<Vec<_>>());
        assert_eq!(script.get::<u64>("total").ok(), out.last().copied());
    }
}

#[test]
fn every_step_of_a_reduction_reads_globals() {
    let mut s = Script::builder("weighted");
    let (weight, bias) = (s.global("weight", 3i64), s.global("bias", 0i64));
    let sum = Reduction::build(
        "sum",
        0i64,
        |k, sum| sum.set(sum.get() + k.input::<i64>("in") * weight.get()),
        |sum, other| sum.set(sum.get() + other.get()),
    );
    s.add_reduction(sum.unwrap().with_finish(|_, sum: Var<i64>| sum.get() + bias.get()).unwrap());
    for script in load_instances(s) {
        script.set(&bias, 1000).unwrap();
        assert_eq!(script.reduction(0).unwrap().run(&[1i64, 2, 3]), Ok(1018i64));
    }
}

#[test]
fn the_dynamic_builder_declares_and_uses_globals() {
    let (mut s, ty) = (Script::builder("dynamic"), Type::from(Scalar::U16));
    let variable = s.declare_value("level", ty.clone(), &7u16.to_le_bytes());
    let mut b = Builder::new("fill");
    b.global(&variable)
        .and_then(|level| b.get(level))
        .and_then(|level| b.output("out", level))
        .unwrap();
    s.add_kernel(b.finish().unwrap());
    let (script, mut out) = (load_instance(s), [0u16; 2]);
    script.update(|globals| globals.set_bytes(&variable, &ty, &513u16.to_le_bytes())).unwrap();
    script.kernel(1).unwrap().run((), &mut out).unwrap();
    assert_eq!(out, [513; 2]);
}

#[test]
fn invalid_definitions_are_errors() {
    let finish = |define: &dyn Fn(&mut rowforge::script::ScriptBuilder)| {
        let mut s = Script::builder("invalid");
        define(&mut s);
        s.finish()
    };
    let foreign = Script::builder("other").global("foreign", 0u8);
    assert_fails(finish(&|s| s.kernel("k", |k| k.output("out", foreign.get()))), "another script");
    assert_fails(finish(&|s| drop((s.global("a", 0u8), s.script("a")))), "declared twice");
    assert_fails(finish(&|s| (0..2).for_each(|_| s.invokable("f", |_| ()))), "declared twice");
    assert_fails(finish(&|s| drop(s.allocation::<u8, 4>("a"))), "1, 2 or 3");
    assert_fails(finish(&|s| drop(s.declare_value("a", u32::ty(), &[0]))), "expected 4 bytes");
    assert_fails(finish(&|s| s.init(|k| _ = k.param::<u8>("p"))), "cannot have arguments");
    assert_fails(finish(&|s| s.invokable("f", |k| _ = k.input::<u8>("in"))), "no input");
    for name in ["", "two\nlines", "a - b", " a", "pragmaCount: 1"] {
        assert_fails(finish(&|s| drop(s.global(name, 0u8))), "cannot stand in");
    }
    let with_constant = |s: &mut rowforge::script::ScriptBuilder| {
        let fixed = s.constant("fixed", 0u8);
        s.invokable("f", |_| fixed.set(1));
    };
    assert_fails(finish(&with_constant), "constant cannot be changed");
    let with_duplicate_name = |s: &mut rowforge::script::ScriptBuilder| {
        let gain = s.global("gain", 0u8);
        s.kernel("k", |k| k.output("out", k.param::<u8>("gain") + gain.get()));
    };
    assert_fails(finish(&with_duplicate_name), "declared twice");
    let kernel = Kernel::build("k", |k| k.output("out", foreign.get())).unwrap();
    assert_fails(Context::new().unwrap().load(&kernel), "another script");
}

//! Globals that refer to allocations and to scripts.

use std::sync::{Arc, Mutex};

use rowforge::prelude::*;
use rowforge::script::{Call, choose, send};
use rowforge::{Error, Layout};

use crate::{assert_fails, load_instance, load_instances};

#[test]
fn binding_keeps_an_allocation_alive_until_it_is_released() {
    let mut s = Script::builder("lookup");
    s.global("first", 0u8);
    let table = s.allocation::<i32, 1>("table");
    s.kernel("look", |k| {
        k.output(
            "out",
            table.gather().read(k.input::<i32>("at")) + k.gather::<i32, 1>("own").read(0),
        )
    });
    for script in load_instances(s) {
        let (look, mut out) = (script.kernel("look").unwrap(), [0i32; 2]);
        assert_fails(look.run((&[2, 0], &[100]), &mut out), r#"global "table""#);
        script.bind(&table, &Shared::from_slice(&[5, 6, 7], 3).unwrap()).unwrap();
        let bound = script.allocation::<i32>(1).unwrap().unwrap();
        script.bind("table", &bound).unwrap();
        look.run((&[2, 0], &[100]), &mut out).unwrap();
        assert_eq!(out, [107, 105]);
        assert_fails(look.run((&[2, 0], &[100], &[1]), &mut out), "takes 2 sources");

        assert_fails(
            script.bind("table", &Shared::<u32>::zeroed(3).unwrap()),
            "must be of type i32",
        );
        assert_fails(script.bind(&table, &Shared::zeroed((3, 2)).unwrap()), "1 coordinates");
        assert_eq!(script.update(|globals| Ok(globals.slot_of(bound.as_ref()))), Ok(Some(1)));
        assert_eq!(bound.as_ref().references(), 2);
        script.unbind(&table).unwrap();
        assert_eq!((bound.as_ref().references(), script.allocation(&table)), (1, Ok(None)));
        script.bind(&table, &bound).unwrap();
        drop((script, look));
        assert_eq!(bound.as_ref().references(), 1);
    }
}

#[test]
fn conflicting_borrows_are_busy() {
    let mut s = Script::builder("copy");
    let (from, to) = (s.allocation::<u8, 1>("from"), s.allocation::<u8, 1>("to"));
    s.kernel("copy", |k| to.scatter().write(k.x(), from.gather().read(k.x())));
    for script in load_instances(s) {
        let (a, b) = (Shared::from_slice(&[1u8, 2], 2).unwrap(), Shared::zeroed(2).unwrap());
        let mut copy = script.kernel("copy").unwrap().launch();
        copy.extent(2);
        script.bind(&from, &a).and(script.bind(&to, &a)).unwrap();
        assert!(matches!(copy.run((), ()), Err(Error::Busy(_))));
        script.bind(&to, &b).unwrap();
        assert_fails(b.read().and_then(|_reading| copy.run((), ())), r#""to" is in use"#);
        assert_fails(a.write().and_then(|_writing| copy.run((), ())), r#""from" is in use"#);
        a.read().and_then(|_reading| copy.run((), ())).unwrap();
        assert_eq!(*b.write().unwrap(), [1, 2]);
    }
}

#[test]
fn views_override_globals_for_one_run() {
    let mut s = Script::builder("overrides");
    let (from, to) = (s.allocation::<u8, 1>("from"), s.allocation::<u8, 1>("to"));
    s.kernel("copy", |k| to.scatter().write(k.x(), from.gather().read(k.x())));
    s.kernel("reversed", |k| k.output("out", to.gather().read(k.width() - 1 - k.x())));
    s.invokable("copy_all", |_| Call::own("copy").extent(from.memory().size()[0]).run());
    s.invokable("onto_itself", |_| Call::own("reversed").target(to.memory()).run());
    s.invokable("keep", |_| to.memory().assign(from.memory()));
    for script in load_instances(s) {
        let (input, mut output) = ([1u8, 9, 2, 9], [0u8; 2]);
        let (strided, launch) = (View::strided(&input, 2, &[2]).unwrap(), |name| {
            script.invokable(name).unwrap().launch()
        });
        let mut bindings = script.bindings();
        bindings.lend(&from, strided).unwrap();
        assert_fails(launch("keep").run_with(&mut bindings, (), ()), "the host has passed");
        bindings.lend(&to, strided).unwrap();
        assert_fails(launch("copy_all").run_with(&mut bindings, (), ()), "read-only");
        bindings.lend_mut("to", ViewMut::new(&mut output, 2).unwrap()).unwrap();
        launch("copy_all").run_with(&mut bindings, (), ()).unwrap();
        assert_fails(launch("onto_itself").run_with(&mut bindings, (), ()), "in use");
        drop(bindings);
        assert_eq!((output, script.allocation(&to)), ([1, 2], Ok(None)));
    }
}

#[test]
fn arrays_and_structs_hold_objects() {
    let mut s = Script::builder("layers");
    let layers = s.array("layers", 3, |s, name| {
        s.structure(name, |s| (s.global("weight", 1u32), s.optional_allocation::<u32, 1>("cells")))
    });
    s.kernel("pick", |k| {
        let pick = |(weight, cells): &(
            rowforge::script::Global<u32>,
            rowforge::script::AllocationGlobal<u32, 1>,
        )| { weight.get() * cells.gather().read_or(0, 77u32) };
        k.output("out", choose(&layers, k.input::<i32>("layer"), pick));
    });
    for script in load_instances(s) {
        script.bind("layers[0].cells", &Shared::from_slice(&[5u32], 1).unwrap()).unwrap();
        script.bind(&layers[2].1, &Shared::from_slice(&[6], 1).unwrap()).unwrap();
        script.set("layers[2].weight", 10u32).unwrap();
        let (pick, mut out) = (script.kernel("pick").unwrap(), [0u32; 3]);
        pick.run(&[2, 1, 0], &mut out).unwrap();
        assert_eq!(out, [60, 77, 5]);
        assert_fails(pick.run(&[0, 3, 0], &mut out), "within the array");
    }
}

#[test]
fn a_bound_texture_is_sampled_through_a_sampler_global() {
    let mut s = Script::builder("textured");
    let (image, sampler) =
        (s.allocation::<[f32; 4], 2>("image"), s.global("sampler", Sampler::NEAREST));
    s.kernel("sample", |k| {
        k.output("out", image.texture().sample_lod(sampler.get(), (0.5, 0.5), k.x().cast::<f32>()))
    });
    for script in load_instances(s) {
        let mut levels = Allocation::new(Layout::new((4, 4)).mipmapped()).unwrap();
        (0..3).for_each(|level| levels.level_mut(level).unwrap().fill([level as f32; 4]));
        script
            .bind(&image, &Shared::new(levels))
            .and(script.set(&sampler, Sampler::TRILINEAR))
            .unwrap();
        let mut out = [[9.0f32; 4]; 4];
        script.kernel("sample").unwrap().run((), &mut out).unwrap();
        assert_eq!(out.map(|colour| colour[0]), [0.0, 1.0, 2.0, 2.0]);
    }
}

#[test]
fn a_cycle_of_scripts_is_rejected() {
    let mut s = Script::builder("link");
    let next = s.script("next");
    let a = load_instance(s);
    let (b, c) = (a.instantiate().unwrap(), a.instantiate().unwrap());
    assert_fails(a.bind_script(&next, &a), "cycle");
    a.bind_script(&next, &b).and(a.bind_script(&next, &b)).and(b.bind_script(&next, &c)).unwrap();
    assert_fails(c.bind_script(&next, &a), "cycle");
    assert_eq!((c.bound_script(&next), a.bound_script(&next)), (Ok(None), Ok(Some(b.clone()))));
    b.unbind(&next).and(c.bind_script(&next, &a)).unwrap();
}

#[test]
fn destructors_run_once_when_the_last_reference_is_dropped() {
    let mut s = Script::builder("chain");
    let (id, next) = (s.global("id", 0u32), s.script("next"));
    s.destructor(|_| send(id.get(), 0u8));
    let log = Arc::new(Mutex::new(Vec::new()));
    let sink = log.clone();
    let context =
        Context::builder().on_message(move |message| sink.lock().unwrap().push(message.id));
    let head = context.build().unwrap().load_script(&s.finish().unwrap()).unwrap();
    // The chain is too long to drop by recursion.
    let (mut tail, length) = (head.clone(), 50_000);
    for number in 1..length {
        let link = head.instantiate().unwrap();
        link.set(&id, number).and(tail.bind_script(&next, &link)).unwrap();
        tail = link;
    }
    drop(tail);
    assert!(log.lock().unwrap().is_empty());
    drop(head);
    assert!(log.lock().unwrap().iter().copied().eq(0..length));
}

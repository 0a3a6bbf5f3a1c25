//! `update` applies all of its changes or none.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rowforge::prelude::*;
use rowforge::script::Globals;
use rowforge::{Error, LoadedScript, Result};
use rowforge_tests::heap::count_thread_allocations;

#[rowforge::script]
mod subject {
    use rowforge::script::ScriptGlobal;

    pub static GAIN: f32 = 1.0;
    pub static TABLE: [u16; 4] = [1, 2, 3, 4];
    pub static IMAGE: Gather<u8, 1>;
    pub static MASK: Gather<u8, 1>;
    pub static NEXT: ScriptGlobal;
    pub static OTHER: ScriptGlobal;

    #[kernel]
    pub fn apply(value: f32) -> f32 {
        value * GAIN
    }
}

fn load_subject() -> Result<subject::Script> {
    subject::Script::load(&Context::new()?)
}

/// Changes each kind of global, some of them twice.
fn change_all(globals: &mut Globals<'_>, image: &Shared<u8>, script: &LoadedScript) -> Result<()> {
    globals.set(&*subject::GAIN, 2.0)?;
    globals.set_bytes("GAIN", &f32::ty(), &3.0f32.to_le_bytes())?;
    globals.set_range("TABLE", 1, &[20u16, 30])?;
    globals.set_range("TABLE", 2, &[31u16, 41])?;
    globals.bind("IMAGE", image)?;
    globals.unbind("IMAGE")?;
    globals.bind("MASK", image)?;
    globals.bind_script("NEXT", script)?;
    globals.unbind("NEXT")?;
    globals.bind_script("OTHER", script)
}

#[test]
fn an_error_or_a_panic_undoes_every_change_and_success_keeps_them() -> Result<()> {
    let script = load_subject()?;
    let (old_image, new_image) = (Shared::<u8>::zeroed(1)?, Shared::<u8>::zeroed(2)?);
    let (old_script, new_script) = ((*script).instantiate()?, (*script).instantiate()?);
    script.set_image(&old_image)?;
    script.set_next(&old_script)?;
    let get_references = || [&old_image, &new_image].map(|image| image.as_ref().references());
    let assert_unchanged = || -> Result<()> {
        let mut output = [0.0f32];
        script.apply(&[5.0f32], &mut output)?;
        assert_eq!((script.gain()?, script.table()?, output), (1.0, [1, 2, 3, 4], [5.0]));
        assert_eq!((script.image()?, script.mask()?), (Some(old_image.clone()), None));
        assert_eq!((script.next()?, script.other()?), (Some(old_script.clone()), None));
        assert_eq!(get_references(), [2, 1]);
        Ok(())
    };

    let result = script.update(|globals| {
        change_all(globals, &new_image, &new_script)?;
        assert_eq!(globals.get::<f32>("GAIN"), Ok(3.0));
        globals.set("GAIN", 1u8)
    });
    assert!(matches!(result, Err(Error::TypeMismatch { .. })));
    assert_unchanged()?;

    let result = catch_unwind(AssertUnwindSafe(|| {
        script.update(|globals| -> Result<()> {
            change_all(globals, &new_image, &new_script)?;
            std::panic::resume_unwind(Box::new(()))
        })
    }));
    assert!(result.is_err());
    assert_unchanged()?;

    // A typed setter needs the lock that the update holds.
    let result = script.update(|globals| {
        change_all(globals, &new_image, &new_script).and_then(|()| script.set_gain(9.0))
    });
    assert!(matches!(result, Err(Error::Busy(_))));
    assert_unchanged()?;

    script.update(|globals| change_all(globals, &new_image, &new_script))?;
    assert_eq!((script.gain()?, script.table()?), (3.0, [1, 20, 31, 41]));
    assert_eq!((script.image()?, script.mask()?), (None, Some(new_image.clone())));
    assert_eq!((script.next()?, script.other()?), (None, Some(new_script)));
    assert_eq!(get_references(), [1, 2]);
    old_script.bind_script("NEXT", &script)
}

#[test]
fn a_binding_that_may_be_restored_cannot_become_part_of_a_cycle() -> Result<()> {
    let first = load_subject()?;
    let second = first.instantiate()?;
    first.set_next(&second)?;
    let result = first.update(|globals| {
        globals.unbind("NEXT")?;
        std::thread::scope(|scope| scope.spawn(|| second.set_next(&first)).join().unwrap())
    });
    assert!(matches!(result, Err(Error::Cycle { .. })));
    assert_eq!((first.next()?, second.next()?), (Some((*second).clone()), None));

    first.update(|globals| globals.unbind("NEXT"))?;
    second.set_next(&first)
}

/// The search of `bind_script` for a cycle follows `second` through a long chain before it visits `first`.
#[test]
fn an_update_releases_an_unbound_script_while_another_thread_searches_for_a_cycle() -> Result<()> {
    let mut builder = rowforge::Script::builder("node");
    builder.script("first");
    builder.script("second");
    builder.allocation::<u8, 1>("marker");
    let root = crate::load_instance(builder);
    let (parent, marker) = (root.instantiate()?, Shared::<u8>::zeroed(1)?);
    let chain = root.instantiate()?;
    let mut last = chain.clone();
    for _ in 0..5000 {
        let next = root.instantiate()?;
        std::mem::replace(&mut last, next.clone()).bind_script("first", &next)?;
    }
    let barrier = std::sync::Barrier::new(2);
    for _ in 0..10 {
        let child = root.instantiate()?;
        child.bind("marker", &marker)?;
        parent.bind_script("first", &child).and(parent.bind_script("second", &chain))?;
        drop(child);
        let reference_count = std::thread::scope(|scope| {
            parent.update(|globals| {
                globals.unbind("first").and(globals.unbind("second"))?;
                scope.spawn(|| {
                    barrier.wait();
                    (0..50).for_each(|_| root.bind_script("first", &parent).unwrap());
                });
                barrier.wait();
                std::thread::sleep(std::time::Duration::from_millis(1));
                Ok(())
            })?;
            Ok::<_, Error>(marker.as_ref().references())
        })?;
        assert_eq!(reference_count, 1);
    }
    Ok(())
}

#[test]
fn a_small_update_does_not_allocate() -> Result<()> {
    let (script, image) = (load_subject()?, Shared::<u8>::zeroed(1)?);
    for (repeat_count, fails) in [(1u16, false), (1, true), (1000, true)] {
        let change = |globals: &mut Globals<'_>| {
            for index in 0..repeat_count {
                globals.set("GAIN", f32::from(index + repeat_count))?;
                globals.set_range("TABLE", 3, &[index])?;
                globals.bind("IMAGE", &image)?;
            }
            if fails { Err(Error::Cancelled) } else { Ok(()) }
        };
        assert_eq!(
            count_thread_allocations(|| assert_eq!(script.update(change).is_err(), fails)),
            0
        );
        assert_eq!((script.gain()?, script.table()?), (1.0, [1, 2, 3, 0]));
    }
    Ok(())
}

//! Attempts to cause undefined behaviour from safe code. The cases that the types forbid are in
//! `docs/guarantees.md`.

use std::cell::Cell;

use rowforge::prelude::*;
use rowforge::{
    AnyView, AnyViewMut, Axis, BinaryOp, BuildErrorKind, Builder, Error, LoadedScript, Result,
    Scalar, SourceList, Sources, TargetList, Targets, limits,
};
use rowforge_ir::kernel::{Port, PortKind};
use rowforge_tests::{create_contexts, load_on_all_backends};

use crate::fixtures::*;
use crate::process::run_in_subprocess;

/// Passes cells of the wrong type, and discards the error.
struct ErrorIgnoringArgument([u8; 1]);

impl Sources for ErrorIgnoringArgument {
    fn add_to<'a>(&'a self, list: &mut SourceList<'a, '_>) -> Result<()> {
        list.push(View::new(&self.0, 1)?.erase()).or(Ok(()))
    }
}

impl Targets for ErrorIgnoringArgument {
    fn add_to<'a>(&'a mut self, list: &mut TargetList<'a, '_>) -> Result<()> {
        list.push(ViewMut::new(&mut self.0, 1)?.erase()).or(Ok(()))
    }
}

/// A group reuses its tables between runs, so they hold addresses of freed memory.
#[test]
fn an_ignored_error_leaves_no_port_with_old_memory() -> Result<()> {
    let group = Context::new()?.load_group(&reversed_squares())?;
    check_reversed_squares(&group, 9)?;
    assert!(group.run(ErrorIgnoringArgument([0]), &mut [0; 9]).is_err());
    check_reversed_squares(&group, 9)?;
    assert!(group.run(&[0; 9], ErrorIgnoringArgument([0])).is_err());
    Ok(())
}

#[test]
fn cells_that_are_written_never_overlap() -> Result<()> {
    let mut cells = [0u32; 64];
    for strides in [[0, 4], [1, 0], [1, 3], [1, -3], [2, 2], [3, 2], [-1, 1]] {
        assert!(matches!(
            ViewMut::strided(&mut cells, (4, 4), &strides),
            Err(Error::Layout { .. })
        ));
    }
    assert!(ViewMut::<u32>::from_bytes(&mut [0; 64], 4, &[3]).is_err());
    assert!(ViewMut::new(&mut cells, 64)?.split_at(Axis::Level, 0).is_err());

    let script = Context::new()?.load_script(&counter())?;
    let table = Shared::<u32>::zeroed(4)?;
    script.bind("table", &table)?;
    assert!(matches!(script.kernel("spread")?.run((), table.write()?), Err(Error::Busy(_))));
    Ok(())
}

/// For any shape and strides, all cells of a view are inside its slice.
#[test]
fn no_view_leaves_its_slice() {
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(4), 0);
    let lens = [0, 1, 1, 1, 2, 2, 3, 5, 1 << 16, limits::MAX_DIMENSION, 1 << 32, usize::MAX];
    let strides = [0, 1, -1, 2, 3, -5, 10, 30, 1 << 32, 1 << 62, isize::MAX, isize::MIN];
    let numbers: Vec<u32> = (0..300).collect();
    for _ in 0..100_000 {
        let shape = [(); 4].map(|()| rng.choice(lens).unwrap());
        let strides = [(); 4].map(|()| rng.choice(strides).unwrap());
        let Ok(view) = View::strided(&numbers[100..200], shape, &strides[..rng.usize(..=4)]) else {
            continue;
        };
        let corner = shape.map(|len| if rng.bool() { len.wrapping_sub(1) } else { 0 });
        assert_eq!(view.get(corner).map(|cell| cell / 100), (!shape.contains(&0)).then_some(1));
        accepted += 1;
    }
    assert!(accepted > 1000);
}

#[test]
fn a_forgotten_borrow_stays_taken_and_a_forgotten_owner_frees_nothing() -> Result<()> {
    let context = Context::new()?;
    let (script, table) = (context.load_script(&counter())?, Shared::from_slice(&[5u32], 1)?);
    let (spread, mut out) = (script.kernel("spread")?, [0u32]);
    script.bind("table", &table)?;
    {
        let (short_lived, mut bindings) = (vec![9u32], script.bindings());
        bindings.lend("table", View::new(&short_lived, 1)?)?;
        spread.launch().run_with(&mut bindings, (), &mut out)?;
        assert_eq!(out, [9]);
        std::mem::forget(bindings);
    }
    std::mem::forget(table.read()?);
    assert!(matches!(table.write(), Err(Error::Busy(_))));
    drop((context, script, table));
    spread.run((), &mut out)?;
    assert_eq!(out, [5]);
    Ok(())
}

#[derive(Clone, Copy, Element)]
#[repr(C)]
struct PaddedStruct {
    small: u8,
    large: u32,
}

/// Padding of an input or a parameter never reaches an output.
#[test]
fn padding_is_written_as_zeros() -> Result<()> {
    let (dirty, clean) = ([1, 0xee, 0xee, 0xee, 2, 3, 4, 5], [1, 0, 0, 0, 2, 3, 4, 5]);
    for kernel in load_on_all_backends(|k| {
        k.output("copy", k.input::<PaddedStruct>("in"));
        k.output("parameter", k.param::<PaddedStruct>("given"));
    }) {
        let (source, mut outputs) = (dirty.repeat(131), [(); 2].map(|()| vec![0xdd; 8 * 131]));
        let targets = outputs
            .iter_mut()
            .map(|bytes| AnyViewMut::from_bytes(bytes, PaddedStruct::ty(), 131, &[]));
        let (source, targets) = (
            AnyView::from_bytes(&source, PaddedStruct::ty(), 131, &[])?,
            targets.collect::<Result<Vec<_>>>()?,
        );
        kernel.launch().set_bytes("given", &PaddedStruct::ty(), &dirty)?.run(source, targets)?;
        assert!(outputs.iter().all(|bytes| *bytes == clean.repeat(131)));
    }
    Ok(())
}

#[derive(Clone, Copy, Element)]
#[repr(C)]
struct Flagged {
    flags: [bool; 2],
}

#[test]
fn no_kernel_writes_a_bool() -> Result<()> {
    for ty in [bool::ty(), <[[bool; 2]; 2]>::ty(), Flagged::ty()] {
        let mut b = Builder::new("refused");
        for error in [b.output_cell("out", ty.clone()).err(), b.scatter("out", ty.clone(), 1).err()]
        {
            assert!(matches!(*error.unwrap().kind, BuildErrorKind::InvalidType { .. }));
        }
        let mut edited = ramp(1).to_data();
        edited.ports.push(Port::new("flags", ty, PortKind::Scatter(1)));
        assert!(matches!(
            *Kernel::from_data(edited).unwrap_err().kind,
            BuildErrorKind::InvalidType { .. }
        ));
    }
    Ok(())
}

/// An index that is made of `bool`s has a range that memory safety rests on.
#[test]
fn any_byte_but_zero_is_true() -> Result<()> {
    let bytes: Vec<u8> = (0..=255).collect();
    let expected: Vec<i32> = bytes.iter().map(|&byte| 1000 * i32::from(byte != 0) + 40).collect();
    for kernel in load_on_all_backends(|k| {
        let (own, all) = (k.input::<bool>("own"), k.gather::<bool, 1>("all"));
        let (near, far) = (all.read(k.x()), all.read(k.x() * k.x() / k.x().max(1)));
        let (given, table) = (k.param::<[bool; 8]>("given"), Val::new([0, 10, 20, 30, 40]));
        let count = |flags: &[Val<bool>]| {
            flags.iter().fold(Val::new(0), |sum, flag| sum + flag.cast::<i32>())
        };
        let uniform =
            count(&[given.get(0), given.get(7), given.at(k.x() & 7), given.at(k.y() & 7)]);
        k.output("out", count(&[own, near, far, own & near]) * 250 + table.at(uniform));
    }) {
        let (flags, mut found) = (AnyView::from_bytes(&bytes, bool::ty(), 256, &[])?, vec![0; 256]);
        let mut launch = kernel.launch();
        launch.set_bytes("given", &<[bool; 8]>::ty(), &[2, 4, 8, 16, 32, 64, 128, 254])?;
        launch.run((flags.clone(), flags), &mut found)?;
        assert_eq!(found, expected);
    }
    Ok(())
}

#[test]
fn handles_of_another_kernel_or_script_are_rejected() -> Result<()> {
    let (mut ours, mut theirs) = (Builder::new("ours"), Builder::new("theirs"));
    let make = |b: &mut Builder| -> Result<_> {
        let value = b.coord(Axis::X)?;
        Ok((value, b.local(value)?, b.gather("row", Scalar::I32, 1)?, b.begin_loop()?))
    };
    let ((own, ..), (value, place, buffer, label)) = (make(&mut ours)?, make(&mut theirs)?);
    let errors = [
        ours.binary(BinaryOp::Add, own, value).err(),
        ours.set(place, own).err(),
        ours.read(buffer, &[own]).err(),
        ours.break_out(label).err(),
    ];
    assert!(errors.into_iter().all(|it| *it.unwrap().kind == BuildErrorKind::ForeignHandle));

    let escaped = Cell::new(None);
    Kernel::build("first", |k| escaped.set(Some(k.x())))?;
    let error = Kernel::build("second", |k| k.output("out", escaped.get().unwrap())).unwrap_err();
    assert_eq!(*error.kind, BuildErrorKind::ForeignHandle);

    let mut other = Script::builder("counter");
    let calls = other.global("calls", [0u64; 1000]);
    let (context, other) = (Context::new()?, other.finish()?);
    let (script, other) = (context.load_script(&counter())?, context.load_script(&other)?);
    assert!(matches!(script.set(&calls, [1; 1000]), Err(Error::ForeignGlobal { .. })));
    assert!(
        script.kernel("spread")?.launch().run_with(&mut other.bindings(), (), &mut [0u32]).is_err()
    );
    Ok(())
}

/// Loaded scripts neither need their context nor depend on their callee's.
#[test]
fn a_script_calls_one_of_another_context() -> Result<()> {
    let mut s = Script::builder("caller");
    let callee = s.script("callee");
    s.invokable("call", |k| callee.call("spread").target(k.scatter::<u32, 1>("out")).run());
    let (definition, contexts) = (s.finish()?, create_contexts(|options| options));
    let load = |(own, other): (&Context, &Context)| -> Result<_> {
        let (caller, callee) = (own.load_script(&definition)?, other.load_script(&counter())?);
        callee.bind("table", &Shared::from_slice(&[6u32], 1)?)?;
        caller.bind_script("callee", &callee)?;
        caller.invokable("call")
    };
    let calls = contexts.iter().zip(contexts.iter().rev()).map(load).collect::<Result<Vec<_>>>()?;
    drop(contexts);
    for call in calls {
        let mut out = [0u32; 99];
        call.run((), &mut out)?;
        assert_eq!(out, [6; 99]);
    }
    Ok(())
}

#[test]
fn ports_that_no_builder_would_allow_are_rejected() -> Result<()> {
    let mut edited = ramp(1).to_data();
    for n in 0..100 {
        edited.ports.push(Port::new(n.to_string(), u8::ty(), PortKind::Input));
    }
    assert!(matches!(Context::new()?.load(&Kernel::from_data(edited)?), Err(Error::Build(_))));
    Ok(())
}

/// Uses a script while a launch binds its arguments.
struct ReentrantArgument<'a>(&'a LoadedScript);

impl Sources for ReentrantArgument<'_> {
    fn add_to<'a>(&'a self, _: &mut SourceList<'a, '_>) -> Result<()> {
        self.0.get::<u32>("calls").map(drop)
    }
}

#[test]
fn a_thread_never_waits_for_itself() -> Result<()> {
    run_in_subprocess(|| {
        let script = Context::new()?.load_script(&counter())?;
        let outcome = script.invokable("count")?.run(ReentrantArgument(&script), &mut [0u32]);
        assert!(matches!(outcome, Err(Error::Busy(_))));
        Ok(())
    })
}

#[derive(Clone, Copy, Element)]
#[repr(C, align(128))]
struct OverAligned(u32);

#[test]
fn a_temporary_is_not_borrowed_as_over_aligned_cells() -> Result<()> {
    let mut s = Script::builder("maker");
    let kept = s.allocation::<OverAligned, 1>("kept");
    s.init(|_| kept.memory().assign(Memory::create(1)));
    let script = Context::new()?.load_script(&s.finish()?)?;
    assert!(matches!(script.allocation(&kept), Err(Error::Layout { .. })));
    Ok(())
}

/// An unaligned atomic raises a signal on some CPUs.
#[test]
fn a_scatter_buffer_of_any_type_must_be_aligned() -> Result<()> {
    let kernel = Kernel::build("put", |k| k.scatter::<[u32; 2], 1>("pairs").write(0, [1, 2]))?;
    let (mut launch, mut words) = (Context::new()?.load(&kernel)?.launch(), [0u32; 3]);
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
    let unaligned = ViewMut::<[u32; 2]>::from_bytes(&mut bytes[1..], 1, &[])?;
    assert!(matches!(launch.extent(1).run((), unaligned), Err(Error::Layout { .. })));
    Ok(())
}

/// The kernel's runtime calls would go to whichever invokable the thread is running.
#[test]
fn a_group_refuses_the_body_of_an_invokable_as_a_kernel() -> Result<()> {
    let mut s = Script::builder("maker");
    s.invokable("make", |_| _ = Memory::<u32>::create(1));
    let mut group = Group::new("stray");
    group.call(s.finish()?.entries()[0].kernel(), []);
    let error = Context::new()?.load_group(&group).unwrap_err();
    assert!(error.to_string().contains("only an invokable"), "{error}");
    Ok(())
}

#[test]
fn the_largest_numbers_are_rejected() -> Result<()> {
    assert!(matches!(Context::builder().threads(usize::MAX).build(), Err(Error::TooLarge { .. })));
    let mut group = Group::new("greedy");
    let last = group.call(&ramp(1), []).nth_result(usize::MAX);
    group.output("out", last);
    assert!(Context::new()?.load_group(&group).is_err());
    Ok(())
}

#[test]
fn invokables_that_call_each_other_do_not_overflow_the_stack() -> Result<()> {
    run_in_subprocess(|| {
        let mut s = Script::builder("heavy");
        let (next, state) = (s.script("next"), s.global("state", 1u32));
        s.invokable("descend", |_| {
            let step = |&value: &Val<u32>| Some((value ^ (value >> 3)) * 5);
            let live: Vec<_> = std::iter::successors(Some(state.get()), step).take(8000).collect();
            next.call("descend").run();
            state.set(live.into_iter().rfold(state.get(), |sum, value| sum * 3 + value));
        });
        let mut head = Context::new()?.load_script(&s.finish()?)?;
        for _ in 0..30 {
            let outer = head.instantiate()?;
            outer.bind_script(&next, &head)?;
            head = outer;
        }
        let error = head.invoke("descend").unwrap_err();
        assert!(error.to_string().contains("the stack of nested invokables"), "{error}");
        Ok(())
    })
}

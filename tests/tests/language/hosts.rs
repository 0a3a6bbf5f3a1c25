//! Calls from kernels to the host.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge::{ContextBuilder, Error, LoadedKernel, Result};
use rowforge_tests::load_on_all_backends_with;

fn call_with_column(k: Scope) {
    k.output("result", k.host_function::<i32, i32>("host").call(k.x()));
}

#[test]
fn a_function_is_called_once_for_each_cell_that_gets_to_it() -> Result<()> {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let hypot = |[a, b]: [f32; 2]| (CALLS.fetch_add(1, Relaxed), f64::from(a).hypot(b.into())).1;
    let body = |k: Scope| {
        let (hypot, sides) =
            (k.host_function::<[f32; 2], f64>("hypot"), Val::from_array([k.x(), k.y()]));
        k.output(
            "length",
            flow::if_else((k.x() % 3).eq(0), || hypot.call(sides.cast::<f32>()), || Val::new(-1.0)),
        );
    };
    for kernel in
        load_on_all_backends_with(|options| options.threads(3).host_function("hypot", hypot), body)
    {
        let mut lengths = Allocation::<f64>::new((1001, 9))?;
        kernel.run((), &mut lengths)?;
        let expected =
            |(x, y): (u32, u32)| if x % 3 == 0 { f64::from(x).hypot(y.into()) } else { -1.0 };
        assert!(
            lengths
                .as_slice()
                .iter()
                .copied()
                .eq((0..9009).map(|at| expected((at % 1001, at / 1001))))
        );
        assert_eq!(CALLS.swap(0, Relaxed), 334 * 9);
    }
    Ok(())
}

#[test]
fn a_function_that_is_not_thread_safe_sees_the_cells_in_order() -> Result<()> {
    let caller = std::thread::current().id();
    let options = |options: ContextBuilder| {
        let mut calls = 0;
        options.threads(4).serial_host_function("ticket", move |_: u8| {
            assert_eq!(std::thread::current().id(), caller);
            calls += 1;
            calls - 1
        })
    };
    let body = |k: Scope| {
        let ticket = k.host_function::<u8, i32>("ticket");
        k.output("tickets", Val::from_array([ticket.call(0), ticket.call(0)]));
    };
    for kernel in load_on_all_backends_with(options, body) {
        let mut tickets = Allocation::<[i32; 2]>::new((3001, 5, 2))?;
        kernel.run((), &mut tickets)?;
        assert!(tickets.as_slice().as_flattened().iter().copied().eq(0..60_020));
    }
    Ok(())
}

#[test]
fn a_panic_is_an_error_and_leaves_the_kernel_usable() -> Result<()> {
    // `resume_unwind` unwinds like a panic, without printing a message.
    let fussy = |x: i32| {
        if x == 9000 { std::panic::resume_unwind(Box::new(format!("not {x}"))) } else { x }
    };
    let shared = load_on_all_backends_with(
        |options| options.threads(3).host_function("host", fussy),
        call_with_column,
    );
    let serial = load_on_all_backends_with(
        |options| options.serial_host_function("host", fussy),
        call_with_column,
    );
    for kernel in shared.into_iter().chain(serial) {
        let mut cells = vec![0; 20_000];
        let panic = Error::HostPanic { name: "host".into(), message: "not 9000".into() };
        assert_eq!(kernel.run((), &mut cells), Err(panic));
        kernel.run((), &mut cells[..9000])?;
        assert!(cells.into_iter().take(9000).eq(0..9000));
    }
    Ok(())
}

#[test]
fn a_function_launches_the_kernel_that_called_it() -> Result<()> {
    let own = Arc::new(OnceLock::<LoadedKernel>::new());
    let weak = Arc::downgrade(&own);
    // Cell `x` is one more than the sum of those before it.
    let recurse = move |x: i32| {
        let mut earlier = vec![0; x as usize];
        weak.upgrade().unwrap().get().unwrap().run((), &mut earlier).unwrap();
        1 + earlier.iter().sum::<i32>()
    };
    let context = Context::builder().threads(3).host_function("host", recurse).build()?;
    let (kernel, mut powers) =
        (context.load(&Kernel::build("recursive", call_with_column)?)?, [0; 10]);
    own.get_or_init(|| kernel).run((), &mut powers)?;
    assert_eq!(powers, std::array::from_fn(|x| 1 << x));
    Ok(())
}

#[test]
fn a_function_that_is_missing_or_of_another_type_is_rejected_at_load() -> Result<()> {
    let kernel = Kernel::build("caller", call_with_column)?;
    let error = |options: ContextBuilder| options.build().unwrap().load(&kernel).unwrap_err();
    let missing = error(Context::builder().host_function("other", |x: i32| x));
    assert!(
        matches!(missing, Error::UnknownName { name, known, .. } if name == "host" && known == ["other"])
    );
    for mismatch in [
        error(Context::builder().host_function("host", |x: u8| i32::from(x))),
        error(Context::builder().host_function("host", |x: i32| x as u8)),
    ] {
        assert!(matches!(mismatch, Error::TypeMismatch { .. }));
        assert!(["host", "u8", "i32"].iter().all(|word| mismatch.to_string().contains(word)));
    }
    Ok(())
}

#[test]
fn a_debug_print_reaches_the_callback() -> Result<()> {
    static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let body = |k: Scope| {
        let pair = Val::from_array([k.x(), k.y()]).cast::<f32>() / 2.0;
        flow::if_((k.x() + k.y()).eq(70), || pair.debug("halves"));
    };
    for kernel in load_on_all_backends_with(
        |options| options.on_debug(|message| LINES.lock().unwrap().push(message.to_string())),
        body,
    ) {
        kernel.launch().extent((70, 3)).run((), ())?;
        let mut lines = std::mem::take(&mut *LINES.lock().unwrap());
        lines.sort();
        assert_eq!(
            lines,
            [
                "subject at [68, 2, 0]: halves = 34.0, 1.0",
                "subject at [69, 1, 0]: halves = 34.5, 0.5"
            ]
        );
    }
    Ok(())
}

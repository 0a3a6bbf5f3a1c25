//! Concurrent use, and re-entry from the host's code.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use rayon::prelude::*;
use rowforge::prelude::*;
use rowforge::{Error, LoadedKernel, Result};
use rowforge_tests::load_on_all_backends_with;

use crate::fixtures::*;
use crate::process::run_in_subprocess;

fn threads_share_scripts_and_groups(iterations: usize) -> Result<()> {
    let context = Context::builder().threads(3).memory_cache_limit(64 << 10).build()?;
    let (script, calls) = (context.load_script(&counter())?, AtomicU32::new(0));
    let group = Mutex::new(context.load_group(&reversed_squares())?);
    script.bind("table", &Shared::<u32>::zeroed(1)?)?;
    let act = |rng: &mut fastrand::Rng| -> Result<()> {
        let (len, slope) =
            (if rng.bool() { rng.usize(1..100) } else { PARALLEL_CELL_COUNT }, rng.i32(0..20));
        let mut out = vec![u32::MAX; len];
        match rng.u8(..8) {
            0 => return script.bind("table", &Shared::from_slice(&[slope as u32], 1)?),
            1 => return check_ramp(&context.load(&ramp(slope))?, slope, len),
            2 => {
                return context
                    .load_group(&reversed_squares())
                    .map(|new| *group.lock().unwrap() = new);
            }
            3 => {
                let group = group.lock().unwrap().clone();
                return check_reversed_squares(&group, len);
            }
            4 => {
                let own = if rng.bool() {
                    script.instantiate()
                } else {
                    context.load_script(&counter())
                }?;
                own.bind("table", &script.allocation::<u32>("table")?.unwrap())?;
                own.invokable("count")?.run((), &mut out)?;
            }
            5 => script.kernel("spread")?.run((), &mut out)?,
            _ => {
                script.invokable("count")?.run((), &mut out)?;
                calls.fetch_add(1, Relaxed);
            }
        }
        assert!(out[0] < 20 && out.iter().all(|&cell| cell == out[0]));
        Ok(())
    };
    thread::scope(|scope| {
        for mut rng in (0..8).map(fastrand::Rng::with_seed) {
            scope.spawn(move || (0..iterations).try_for_each(|_| act(&mut rng)).unwrap());
        }
    });
    assert_eq!(script.get("calls"), Ok(calls.into_inner()));
    Ok(())
}
sizes!(threads_share_scripts_and_groups: 100, 10_000);

/// An intrinsic and a group initialise their state at their first launch.
fn first_launches_come_from_inside_par_iter(iterations: usize) -> Result<()> {
    for threads in [1, 2, 16].repeat(iterations) {
        let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
        for options in [Context::builder(), Context::builder().thread_pool(pool.clone())] {
            let context = options.build()?;
            let (kernel, group) =
                (context.load(&ramp(3))?, context.load_group(&reversed_squares())?);
            let grey = Allocation::filled((200, 100), 90u8)?;
            let launch = |_| {
                let mut blurred = Allocation::<u8>::new(grey.shape())?;
                context.intrinsics().blur(&grey, &mut blurred, 2.0)?;
                assert_eq!(blurred.as_slice(), grey.as_slice());
                check_ramp(&kernel, 3, PARALLEL_CELL_COUNT)?;
                check_ramp(&context.load(&ramp(4))?, 4, PARALLEL_CELL_COUNT)?;
                check_reversed_squares(&group, PARALLEL_CELL_COUNT)
            };
            pool.install(|| (0..64).into_par_iter().try_for_each(launch))?;
        }
    }
    Ok(())
}
sizes!(first_launches_come_from_inside_par_iter: 1, 30);

fn build_calling_kernel(name: &str) -> Result<Kernel> {
    Ok(Kernel::build(name, |k| k.output("out", k.host_function::<i32, i32>(name).call(k.x())))?)
}

fn host_functions_launch_and_panic_on_every_thread(iterations: usize) -> Result<()> {
    std::panic::set_hook(Box::new(|_| {}));
    let inner = Context::builder().threads(3).build()?.load(&ramp(5))?;
    let host = move |x: i32| {
        assert!(x < 20_000, "too far");
        if x % 1000 == 0 {
            check_ramp(&inner, 5, PARALLEL_CELL_COUNT).map_or(-1, |()| x)
        } else {
            x
        }
    };
    let kernel = Context::builder()
        .threads(3)
        .host_function("host", host)
        .build()?
        .load(&build_calling_kernel("host")?)?;
    let work = || {
        let mut cells = vec![0; PARALLEL_CELL_COUNT];
        (0..iterations).all(|_| {
            matches!(kernel.run((), &mut cells), Err(Error::HostPanic { message, .. }) if message == "too far")
                && kernel.run((), &mut cells[..20_000]).is_ok()
                && cells[..20_000].iter().copied().eq(0..20_000)
        })
    };
    let results =
        thread::scope(|scope| [(); 3].map(|()| scope.spawn(work)).map(|it| it.join().ok()));
    drop(std::panic::take_hook());
    assert_eq!(results, [Some(true); 3]);
    Ok(())
}
sizes!(host_functions_launch_and_panic_on_every_thread: 3, 300);

#[test]
fn a_panic_whose_payload_panics_is_an_error_too() {
    struct PanicOnDrop;
    impl Drop for PanicOnDrop {
        fn drop(&mut self) {
            std::panic::resume_unwind(Box::new(PanicOnDrop));
        }
    }
    let host = |_: i32| -> i32 { std::panic::resume_unwind(Box::new(PanicOnDrop)) };
    let body =
        |k: rowforge::typed::Scope| k.output("out", k.host_function::<i32, i32>("host").call(0));
    for kernel in load_on_all_backends_with(|options| options.host_function("host", host), body) {
        assert!(matches!(kernel.run((), &mut [0]), Err(Error::HostPanic { .. })));
    }
}

#[test]
fn serial_functions_that_launch_each_other_do_not_deadlock() -> Result<()> {
    static KERNELS: OnceLock<[LoadedKernel; 2]> = OnceLock::new();
    static BOTH: Barrier = Barrier::new(2);
    fn create_launching_function(other: usize) -> impl FnMut(i32) -> i32 {
        move |_| {
            BOTH.wait();
            let outcome = KERNELS.get().unwrap()[other].run((), &mut [0]);
            BOTH.wait();
            matches!(outcome, Err(Error::Busy(_))).into()
        }
    }
    run_in_subprocess(|| {
        let options = Context::builder().serial_host_function("a", create_launching_function(1));
        let context = options.serial_host_function("b", create_launching_function(0)).build()?;
        KERNELS
            .set([
                context.load(&build_calling_kernel("a")?)?,
                context.load(&build_calling_kernel("b")?)?,
            ])
            .unwrap();
        thread::scope(|scope| {
            for kernel in KERNELS.get().unwrap() {
                let mut was_busy = [0];
                scope.spawn(move || {
                    assert_eq!((kernel.run((), &mut was_busy), was_busy), (Ok(()), [1]))
                });
            }
        });
        Ok(())
    })
}

#[test]
fn starved_threads_acquire_the_lock_in_order() -> Result<()> {
    const THREADS: usize = 4;
    const CALL_COUNT: usize = 25;
    let order = Arc::new(Mutex::new(Vec::new()));
    let log = order.clone();
    let slow = move |_: i32| {
        log.lock().unwrap().push(thread::current().id());
        thread::sleep(Duration::from_millis(10));
        0
    };
    let context = Context::builder().serial_host_function("slow", slow).build()?;
    let (kernel, start) = (context.load(&build_calling_kernel("slow")?)?, Barrier::new(THREADS));
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                start.wait();
                kernel.run((), &mut [0; CALL_COUNT]).unwrap();
            });
        }
    });
    let order = order.lock().unwrap();
    let waits =
        (0..order.len()).filter_map(|at| order[at + 1..].iter().position(|&id| id == order[at]));
    // A random order would give about one in six. The margin allows for threads that the OS
    // deschedules.
    let in_order = waits.filter(|&others| others == THREADS - 1).count();
    assert!(in_order > THREADS * CALL_COUNT * 2 / 5, "{in_order} in {order:?}");
    Ok(())
}

/// Every thread of the host's pool flushes to zero, including the one that compiles.
#[cfg(target_arch = "x86_64")]
#[test]
fn flush_to_zero_on_workers_and_loaders_changes_no_result() -> Result<()> {
    use rowforge_tests::float_mode::{self, MXCSR_FTZ_DAZ_TRUNCATE};

    // SAFETY: these threads do no float arithmetic of their own.
    let set_flush_to_zero = || unsafe { float_mode::swap(MXCSR_FTZ_DAZ_TRUNCATE) };
    let tiny: Vec<f32> = (0..PARALLEL_CELL_COUNT as u32).map(f32::from_bits).collect();
    let expected: Vec<u32> = tiny.iter().map(|x| (x * 1.7 + 1e-40 * 0.3).to_bits()).collect();
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(3)
        .start_handler(move |_| _ = set_flush_to_zero());
    let (pool, mut found) = (pool.build().unwrap(), vec![0u32; PARALLEL_CELL_COUNT]);
    pool.install(|| {
        let body = |k: rowforge::typed::Scope| {
            k.output("out", (k.input::<f32>("in") * 1.7 + Val::new(1e-40f32) * 0.3).to_bits())
        };
        load_on_all_backends_with(|options| options.threads(3), body).iter().try_for_each(
            |kernel| kernel.run(&tiny, &mut found).map(|()| assert!(found == expected)),
        )
    })?;
    assert_eq!(pool.broadcast(|_| set_flush_to_zero()), [MXCSR_FTZ_DAZ_TRUNCATE; 3]);
    Ok(())
}

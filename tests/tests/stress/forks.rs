//! The child of a `fork` finishes or gets an error, whatever its parent's threads were doing.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use rowforge::intrinsics::Blend;
use rowforge::prelude::*;
use rowforge::script::{Call, Globals};
use rowforge::{ContextBuilder, Error, Result};
use rowforge_tests::RecordingBarrier;

use crate::fixtures::*;
use crate::process::{run_in_subprocess, set_process_timeout};

type Task<'a> = &'a (dyn Fn() -> Result<()> + Sync);

/// Returns 0 in the child, which must end with [`exit_child`].
fn fork() -> libc::pid_t {
    // SAFETY: the child only uses the library, whose support for `fork` is under test.
    let child = unsafe { libc::fork() };
    assert!(child >= 0);
    if child == 0 {
        set_process_timeout(60);
    }
    child
}

fn exit_child(is_success: bool) -> ! {
    // SAFETY: `_exit` ends the child without running the parent's exit handlers.
    unsafe { libc::_exit((!is_success).into()) }
}

fn wait_for_child(child: libc::pid_t) {
    let mut status = 0;
    // SAFETY: `child` is a child of this process, and the pointer is to a local.
    assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
}

/// Checks that `work` succeeds in a child.
fn run_in_child(work: impl FnOnce() -> Result<()>) {
    match fork() {
        0 => exit_child(catch_unwind(AssertUnwindSafe(|| work().unwrap())).is_ok()),
        child => wait_for_child(child),
    }
}

/// Forks `forks` children that each run `work`, while three threads repeat `tasks`.
fn fork_during(tasks: &[Task<'_>], forks: usize, work: impl Fn() -> Result<()>) {
    let (is_over, started) = (AtomicBool::new(false), Barrier::new(4));
    thread::scope(|scope| {
        for mut rng in (0..3).map(fastrand::Rng::with_seed) {
            let (is_over, started) = (&is_over, &started);
            scope.spawn(move || {
                started.wait();
                while !is_over.load(Relaxed) {
                    let task = tasks[rng.usize(..tasks.len())];
                    (0..20).try_for_each(|_| task()).unwrap();
                }
            });
        }
        started.wait();
        let forking =
            catch_unwind(AssertUnwindSafe(|| (0..forks).for_each(|_| run_in_child(&work))));
        is_over.store(true, Relaxed);
        forking.unwrap();
    });
}

/// Accepts the error for state that a thread of the parent was modifying.
fn allow_forked<T>(outcome: Result<T>) -> Result<()> {
    match outcome {
        Ok(_) | Err(Error::Forked(_)) => Ok(()),
        Err(error) => Err(error),
    }
}

/// A task that ends only at its deadline.
fn create_timeout_task(context: &Context) -> Result<impl Fn() -> Result<()> + use<>> {
    let endless = Kernel::build("endless", |k| flow::while_(|| k.input::<u8>("in").eq(0), |_| {}))?;
    let endless = context.load(&endless)?;
    Ok(move || {
        let outcome = endless.launch().timeout(Duration::from_micros(100)).run(&[0u8], ());
        assert_eq!(outcome, Err(Error::DeadlineExceeded));
        Ok(())
    })
}

fn a_child_of_a_busy_parent_never_hangs(forks: usize) -> Result<()> {
    let context = Context::builder().threads(3).serial_host_function("same", |n: i32| n).build()?;
    let (script, group) =
        (context.load_script(&counter())?, context.load_group(&reversed_squares())?);
    script.bind("table", &Shared::<u32>::zeroed(1)?)?;
    let serial = context.load(&Kernel::build("serial", |k| {
        k.output("out", k.host_function::<i32, i32>("same").call(k.x()))
    })?)?;
    let tasks: [Task; 6] = [
        &|| check_ramp(&context.load(&ramp(7))?, 7, PARALLEL_CELL_COUNT),
        &|| check_reversed_squares(&group, 9),
        &|| rowforge::reduce::sum::<u8>(&context)?.run(&[1, 2][..]).map(|sum| assert_eq!(sum, 3)),
        &|| allow_forked(script.invokable("count")?.run((), &mut [0u32])),
        &|| allow_forked(serial.run((), &mut [0; 9])),
        &create_timeout_task(&context)?,
    ];
    fork_during(&tasks, forks, || tasks.iter().try_for_each(|task| task()));
    Ok(())
}
sizes!(a_child_of_a_busy_parent_never_hangs: 40, 2000);

/// Launching, getting and a read-only `update` all lock the globals without modifying them.
fn a_child_uses_a_script_that_its_parent_was_reading(forks: usize) -> Result<()> {
    let mut s = Script::builder("reader");
    let (gain, table) = (s.global("gain", 3u32), s.allocation::<u32, 1>("table"));
    s.kernel("fill", |k| k.output("out", gain.get()));
    s.kernel("look_up", |k| k.output("out", gain.get() * table.gather().read(0)));
    s.invokable("launch", |k| {
        flow::if_(gain.get().gt(0), || Call::own("fill").target(k.scatter::<u32, 1>("out")).run())
    });
    let context = Context::builder().threads(1).build()?;
    let script = context.load_script(&s.finish()?)?;
    script.bind(&table, &Shared::from_slice(&[1u32], 1)?)?;
    let mut group = Group::new("group");
    let filled = group.call(&script.kernel("look_up")?, []).result();
    group.output("out", filled);
    let group = context.load_group(&group)?;
    let check = |run: &dyn Fn(&mut [u32]) -> Result<()>| {
        let mut out = [0; 4];
        run(&mut out)?;
        assert_eq!(out, [script.get(&gain)?; 4]);
        Ok(())
    };
    let tasks: [Task; 5] = [
        &|| check(&|out| script.kernel("fill")?.run((), out)),
        &|| check(&|out| script.kernel("look_up")?.run((), out)),
        &|| check(&|out| script.invokable("launch")?.run((), out)),
        &|| check(&|out| group.run((), out)),
        &|| script.update(|globals| globals.get(&gain)).map(drop),
    ];
    fork_during(&tasks, forks, || {
        script.set(&gain, 7)?;
        tasks.iter().try_for_each(|task| task())
    });
    Ok(())
}
sizes!(a_child_uses_a_script_that_its_parent_was_reading: 200, 3000);

#[test]
fn a_child_never_sees_half_of_an_update() -> Result<()> {
    run_in_subprocess(|| {
        let (script, step) = (Context::new()?.load_script(&counter())?, Barrier::new(2));
        thread::scope(|scope| {
            scope.spawn(|| {
                script.update(|globals| (globals.set("calls", 1u32), step.wait(), step.wait()).0)
            });
            step.wait();
            let get = || {
                assert!(matches!(script.get::<u32>("calls"), Err(Error::Forked(_))));
                Ok(())
            };
            let result = catch_unwind(AssertUnwindSafe(|| run_in_child(get)));
            step.wait();
            result.unwrap();
        });
        Ok(())
    })
}

/// The lock has parked waiters at the fork, so the child must not unlock it.
#[test]
fn a_child_finishes_the_update_that_it_was_forked_in() -> Result<()> {
    run_in_subprocess(|| {
        let script = Context::new()?.load_script(&counter())?;
        let get_on_new_thread =
            || thread::scope(|scope| scope.spawn(|| script.get::<u32>("calls")).join().unwrap());
        thread::scope(|scope| {
            let child = script.update(|globals| {
                (0..3).for_each(|_| _ = scope.spawn(|| script.get::<u32>("calls")));
                thread::sleep(Duration::from_millis(5));
                let child = fork();
                if child == 0 && !matches!(get_on_new_thread(), Err(Error::Busy(_))) {
                    exit_child(false);
                }
                globals.set("calls", 5u32).map(|()| child)
            })?;
            if child == 0 {
                exit_child(get_on_new_thread() == Ok(5));
            }
            wait_for_child(child);
            Ok(())
        })
    })
}

/// The host's threads keep parking_lot's table busy, and the first context is created in the child.
fn a_child_contends_though_its_parent_was_parking(forks: usize) -> Result<()> {
    let mutex = parking_lot::Mutex::new(());
    let park = || {
        let guard = mutex.lock();
        thread::yield_now();
        parking_lot::MutexGuard::unlock_fair(guard);
        Ok(())
    };
    fork_during(&[&park], forks, || {
        let script = Context::new()?.load_script(&counter())?;
        let increment = |globals: &mut Globals<'_>| {
            thread::sleep(Duration::from_micros(100));
            globals.set("calls", globals.get::<u32>("calls")? + 1)
        };
        let work = || (0..10).try_for_each(|_| script.update(increment)).unwrap();
        thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(work)));
        script.get::<u32>("calls").map(|calls| assert_eq!(calls, 30))
    });
    Ok(())
}
sizes!(a_child_contends_though_its_parent_was_parking: 30, 600);

/// The standard library holds a lock of the whole process while one of its threads starts or ends.
fn deadlines_hold_whatever_threads_were_starting(forks: usize) -> Result<()> {
    // A name this long is freed under that lock and the allocator's, for which a fork makes it wait.
    let start = || thread::Builder::new().name("x".repeat(4000)).spawn(|| Ok(())).unwrap().join();
    let start = || start().unwrap();
    fork_during(&[&start], forks, create_timeout_task(&Context::new()?)?);
    Ok(())
}
sizes!(deadlines_hold_whatever_threads_were_starting: 100, 3000);

/// The first load in a process makes tables that all later ones use.
fn a_child_loads_though_its_parent_was_at_its_first_load(iterations: usize) -> Result<()> {
    let load = |slope| check_ramp(&Context::new()?.load(&ramp(slope))?, slope, 9);
    for iteration in 0..iterations {
        run_in_child(|| {
            thread::scope(|scope| {
                let first = scope.spawn(|| load(1));
                thread::sleep(Duration::from_micros(300) * (iteration % 16) as u32);
                run_in_child(|| load(2));
                first.join().unwrap()
            })
        });
    }
    Ok(())
}
sizes!(a_child_loads_though_its_parent_was_at_its_first_load: 16, 320);

fn a_child_adds_to_the_image_operations_that_its_parent_was_using(forks: usize) -> Result<()> {
    let ops = Context::new()?.intrinsics();
    let blend = |mode| ops.blend(View::new(&[1u8], 1)?, ViewMut::new(&mut [2u8], 1)?, mode);
    fork_during(&[&|| blend(Blend::Add)], forks, || blend(Blend::Xor));
    Ok(())
}
sizes!(a_child_adds_to_the_image_operations_that_its_parent_was_using: 30, 500);

/// Binding looks into each script that the bound one leads to.
fn a_child_uses_a_script_that_its_parent_was_binding(forks: usize) -> Result<()> {
    let mut s = Script::builder("link");
    s.script("next");
    let first = Context::new()?.load_script(&s.finish()?)?;
    let (second, third) = (first.instantiate()?, first.instantiate()?);
    second.bind_script("next", &third)?;
    fork_during(&[&|| first.bind_script("next", &second)], forks, || {
        assert_eq!(second.bound_script("next")?.as_ref(), Some(&third));
        second.unbind("next")
    });
    Ok(())
}
sizes!(a_child_uses_a_script_that_its_parent_was_binding: 40, 1000);

#[test]
fn a_child_prints_though_its_parent_held_standard_error() -> Result<()> {
    run_in_subprocess(|| {
        let printing = Context::new()?.load(&Kernel::build("printing", |k| k.x().debug("x"))?)?;
        let step = Barrier::new(2);
        thread::scope(|scope| {
            scope.spawn(|| drop((std::io::stderr().lock(), step.wait(), step.wait())));
            step.wait();
            let print = || run_in_child(|| printing.launch().extent(1).run((), ()));
            let printed = catch_unwind(AssertUnwindSafe(print));
            step.wait();
            printed.unwrap();
        });
        Ok(())
    })
}

/// A launch that ends only after a second thread has joined it.
fn create_two_thread_launch(options: ContextBuilder) -> Result<impl Fn() -> Result<()>> {
    let barrier = RecordingBarrier::default();
    let shared = barrier.clone();
    let meet = move |_: u8| {
        shared.wait_for_threads(2);
        0u8
    };
    let kernel =
        Kernel::build("meet", |k| k.output("out", k.host_function::<u8, u8>("meet").call(0)))?;
    let kernel = options.host_function("meet", meet).build()?.load(&kernel)?;
    Ok(move || {
        kernel
            .run((), &mut vec![0u8; PARALLEL_CELL_COUNT])
            .map(|()| assert_eq!(barrier.take().len(), 2))
    })
}

/// A pool whose threads have all started.
fn create_two_thread_pool() -> rayon::ThreadPool {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    pool.broadcast(|_| ());
    pool
}

#[test]
fn a_child_and_a_grandchild_get_threads_of_their_own() -> Result<()> {
    run_in_subprocess(|| {
        let run = create_two_thread_launch(
            Context::builder().thread_pool(Arc::new(create_two_thread_pool())),
        )?;
        run()?;
        run_in_child(|| run().map(|()| run_in_child(&run)));
        run()
    })
}

#[test]
fn a_child_of_rayon_work_gets_threads_of_its_own() -> Result<()> {
    run_in_subprocess(|| {
        let run = create_two_thread_launch(Context::builder().threads(2))?;
        create_two_thread_pool().install(|| run().map(|()| run_in_child(&run)))
    })
}

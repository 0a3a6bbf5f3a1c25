//! Which threads do the work.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Duration;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rowforge::prelude::*;
use rowforge::{CancelToken, ContextBuilder, Error, Launch, LoadedKernel, LoadedReduction, Result};
use rowforge_tests::RecordingBarrier;

/// A kernel that copies `x`, and records the threads that it runs on.
struct ThreadRecorder {
    kernel: LoadedKernel,
    barrier: RecordingBarrier,
}

impl ThreadRecorder {
    /// Each cell waits until `thread_count` threads have arrived.
    fn new(options: ContextBuilder, thread_count: usize) -> Result<Self> {
        let barrier = RecordingBarrier::default();
        let shared = barrier.clone();
        let note = move |x: i32| {
            shared.wait_for_threads(thread_count);
            x
        };
        let kernel = Kernel::build("witness", |k| {
            k.output("x", k.host_function::<i32, i32>("note").call(k.x()))
        })?;
        Ok(Self { kernel: options.host_function("note", note).build()?.load(&kernel)?, barrier })
    }

    /// Returns the threads recorded since the previous run.
    fn run(&self, cells: i32) -> Result<HashSet<ThreadId>> {
        let mut copies = vec![-1; cells as usize];
        self.kernel.run((), &mut copies)?;
        assert!(copies.into_iter().eq(0..cells));
        Ok(self.barrier.take())
    }
}

fn pool(threads: usize) -> (Arc<ThreadPool>, HashSet<ThreadId>) {
    let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let members = pool.broadcast(|_| thread::current().id());
    (Arc::new(pool), members.into_iter().collect())
}

#[test]
fn everything_loaded_is_send_and_sync() {
    fn check<T: Send + Sync>() {}
    check::<(Context, Kernel, LoadedKernel, LoadedReduction, Launch, CancelToken, Error)>();
    check::<(Allocation<f32>, View<'_, f32>, ViewMut<'_, f32>)>();
}

#[test]
fn a_small_job_stays_on_the_callers_thread() -> Result<()> {
    let recorder = ThreadRecorder::new(Context::builder().threads(8), 1)?;
    for _ in 0..200 {
        assert_eq!(recorder.run(16)?, HashSet::from([thread::current().id()]));
    }
    Ok(())
}

#[test]
fn a_large_job_gets_as_many_threads_as_were_asked_for() -> Result<()> {
    for threads in [1, 2, 5] {
        let seen =
            ThreadRecorder::new(Context::builder().threads(threads), threads)?.run(50_000)?;
        assert!(seen.len() == threads && seen.contains(&thread::current().id()), "{seen:?}");
    }
    Ok(())
}

#[test]
fn a_small_job_that_proves_slow_gets_a_worker() -> Result<()> {
    let barrier = RecordingBarrier::default();
    let shared = barrier.clone();
    // The first cell is slow, and the last ones wait for a second thread.
    let sleep_and_wait = move |x: i32| {
        if x == 0 {
            thread::sleep(Duration::from_millis(1));
        }
        shared.wait_for_threads(if x < 256 { 1 } else { 2 });
        x
    };
    let kernel = Kernel::build("slow", |k| {
        k.output("x", k.host_function::<i32, i32>("dawdle").call(k.x()))
    })?;
    let context = Context::builder().threads(2).host_function("dawdle", sleep_and_wait).build()?;
    let mut copies = vec![-1; 300];
    context.load(&kernel)?.run((), &mut copies)?;
    assert!(copies.into_iter().eq(0..300) && barrier.take().len() == 2);
    Ok(())
}

#[test]
fn workers_come_from_the_hosts_pool() -> Result<()> {
    let (pool, mut allowed) = pool(3);
    allowed.insert(thread::current().id());
    assert!(
        ThreadRecorder::new(Context::builder().thread_pool(pool), 3)?
            .run(50_000)?
            .is_subset(&allowed)
    );
    Ok(())
}

#[test]
fn launches_inside_rayon_work_neither_deadlock_nor_add_threads() -> Result<()> {
    for threads in [1, 2, 16] {
        let ((pool, members), recorder) =
            (pool(threads), ThreadRecorder::new(Context::builder().threads(4), 1)?);
        let launch = |_| recorder.run(2000).map(|seen| assert!(seen.is_subset(&members)));
        pool.install(|| (0..64).into_par_iter().try_for_each(launch))?;
    }
    Ok(())
}

#[test]
fn a_launch_does_not_wait_for_a_pool_that_is_busy() -> Result<()> {
    let ((pool, _), (release, blocked)) = (pool(1), std::sync::mpsc::channel::<()>());
    pool.spawn(move || _ = blocked.recv());
    let seen =
        ThreadRecorder::new(Context::builder().thread_pool(pool).threads(2), 1)?.run(50_000)?;
    assert_eq!(seen, HashSet::from([thread::current().id()]));
    drop(release);
    Ok(())
}

#[test]
fn many_threads_load_and_launch_in_one_context() -> Result<()> {
    let context = Context::builder().threads(3).build()?;
    let shared = context
        .load(&Kernel::build("ramp", |k| k.output("out", k.x() * k.param::<i32>("slope")))?)?;
    let work = |number: i32| -> Result<()> {
        let own = context.load(&Kernel::build("shift", |k| {
            k.output_cell::<i32>("cell").update(|cell| cell + number)
        })?)?;
        for slope in 0..20 {
            let mut cells = vec![0; 100_000];
            shared.launch().set("slope", slope)?.run((), &mut cells)?;
            own.run((), &mut cells)?;
            assert!(cells.into_iter().eq((0..100_000).map(|x| x * slope + number)));
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..6).map(|number| scope.spawn(move || work(number))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn launches_in_quick_succession_run_each_cell_once_on_any_number_of_threads() -> Result<()> {
    let count_up = Kernel::build("count_up", |k| {
        k.output_cell::<u32>("cell").update(|cell| cell + 1);
    })?;
    for threads in [2, 3, 7, 24] {
        let kernel = Context::builder().threads(threads).build()?.load(&count_up)?;
        let (mut cells, mut rng) =
            (vec![0u32; 3_000_000], fastrand::Rng::with_seed(threads as u64));
        let mut ends: Vec<_> = (0..400).map(|_| rng.usize(..cells.len()) >> rng.u32(..7)).collect();
        ends.iter().try_for_each(|&end| kernel.run((), &mut cells[..end]))?;
        ends.sort_unstable();
        let launches = |at: usize| ends.len() - ends.partition_point(|&end| end <= at);
        assert!(cells.iter().enumerate().all(|(at, &count)| count as usize == launches(at)));
    }
    Ok(())
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_thread_that_flushes_denormals_gets_the_same_bits_and_keeps_its_mode() -> Result<()> {
    use rowforge_tests::float_mode::{self, MXCSR_FTZ_DAZ_TRUNCATE};

    let tiny: Vec<f32> = (1..100).map(f32::from_bits).collect();
    for kernel in
        rowforge_tests::load_on_all_backends(|k| k.output("out", k.input::<f32>("in") * 1.7))
    {
        let mut scaled = tiny.clone();
        // SAFETY: only the launch, which is under test, runs in the other mode.
        let (outcome, left) = unsafe {
            let usual = float_mode::swap(MXCSR_FTZ_DAZ_TRUNCATE);
            (kernel.run(&tiny, &mut scaled), float_mode::swap(usual))
        };
        assert_eq!((outcome, left), (Ok(()), MXCSR_FTZ_DAZ_TRUNCATE));
        assert!(scaled.iter().zip(&tiny).all(|(found, x)| *found == x * 1.7));
    }
    Ok(())
}

//! Runs a parallel loop on the calling thread and on any workers that start in time.
//!
//! The calling thread publishes a `JobRef` in each `WorkerSlot`, then runs its own partition. When no
//! chunk remains, it revokes each unclaimed job and joins only the workers that claimed one.
//! `README.md` in this directory has the protocol.
//!
//! A cache line can take 200 ns to reach another core, and on some CPUs a read evicts it from its
//! owner. The threads therefore communicate only through the slot's cache line, and workers read a copy
//! of the closure that the caller never reads.

use std::mem::{MaybeUninit, needs_drop};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::work_stealing::{ChunkIter, ParallelLoop, Partition, WorkerSlot};
use crate::sync::Mutex;

/// How long a worker of the context's own pool spins for another launch. Waking a thread takes about as
/// long.
const IDLE_SPIN_DURATION: Duration = Duration::from_micros(60);
/// How long the leader spins for its workers before it sleeps between polls.
const JOIN_SPIN_DURATION: Duration = Duration::from_millis(2);
/// One worker is woken for each such amount of work, in one launch or in consecutive ones.
pub const MIN_WORK_PER_WAKE_PS: u64 = 25_000_000;
const JOB_STORAGE_BYTES: usize = 1024;

/// The closure that each thread runs on its chunks. It must not panic, and should capture by value,
/// since workers then fetch it in one piece.
pub trait Work: Fn(&mut ChunkIter<'_>) + Clone + Sync {}

impl<F: Fn(&mut ChunkIter<'_>) + Clone + Sync> Work for F {}

type Spawn<'a> = &'a dyn Fn(Box<dyn FnOnce() + Send>);

/// Keeps a value in cache lines of its own.
#[derive(Debug)]
#[repr(align(128))]
struct CachePadded<T>(T);

/// The state of a slot whose worker is running the job. The other states are null and a pointer to a
/// [`JobRef`].
const CLAIMED: *mut () = ptr::dangling_mut();

struct JobRef<'a> {
    partition: Partition<'a>,
    work: &'a (dyn Fn(&mut ChunkIter<'_>) + Sync),
}

/// Storage for a `JobRef` and its closure. It has a page to itself, since CPUs prefetch adjacent lines.
#[derive(Debug)]
#[repr(C, align(4096))]
struct JobStorage(MaybeUninit<[u8; JOB_STORAGE_BYTES]>);

impl JobStorage {
    /// Returns a `JobRef` pointer, which is valid until the next call and while the borrows in
    /// `partition` and `work` last.
    #[inline]
    fn store_job<W: Work>(&mut self, partition: &Partition<'_>, work: &W) -> *mut () {
        #[repr(C)]
        struct JobWithClosure<'a, W>(JobRef<'a>, W);
        const {
            assert!(size_of::<JobWithClosure<'_, W>>() <= JOB_STORAGE_BYTES && !needs_drop::<W>());
            assert!(align_of::<W>() <= align_of::<Self>());
        }
        let contents = self.0.as_mut_ptr().cast::<JobWithClosure<'_, W>>();
        // SAFETY: `JobWithClosure` fits in the storage by the assertions above, and the closure is written
        // before it is borrowed.
        unsafe {
            (&raw mut (*contents).1).write(work.clone());
            (&raw mut (*contents).0)
                .write(JobRef { partition: partition.clone(), work: &(*contents).1 });
        }
        contents.cast()
    }
}

/// The worker slots for one launch at a time.
#[derive(Debug)]
pub struct WorkerTeam {
    /// Slot 0 is the leader's.
    slots: Box<[WorkerSlot]>,
    /// For each slot, whether a worker has been spawned and has not exited.
    is_awake: Box<[AtomicBool]>,
    may_spin: bool,
    /// Whether the workers of a nested team are queued behind this team's spinning workers.
    has_nested_team: AtomicBool,
    /// Locked by the leader for the whole launch.
    leader_state: CachePadded<Mutex<(WakeHeuristic, Box<JobStorage>)>>,
    /// The team for a launch that starts while this one is in use.
    next: OnceLock<Arc<WorkerTeam>>,
}

/// The total time, in picoseconds, of the consecutive launches that found workers asleep.
#[derive(Debug, Default)]
struct WakeHeuristic {
    work_ps: u64,
    latest: Option<Instant>,
}

impl WakeHeuristic {
    /// Adds a launch of `work_ps` picoseconds, and returns the number of workers that are worth waking.
    fn record_launch(&mut self, work_ps: u64) -> usize {
        let now = Instant::now();
        let is_consecutive =
            self.latest.replace(now).is_some_and(|latest| now - latest < 2 * IDLE_SPIN_DURATION);
        self.work_ps = work_ps.saturating_add(if is_consecutive { self.work_ps } else { 0 });
        (self.work_ps / MIN_WORK_PER_WAKE_PS).min(1 << 16) as usize
    }
}

impl WorkerTeam {
    pub fn new(worker_count: usize, may_spin: bool) -> Arc<Self> {
        Arc::new(Self {
            slots: (0..=worker_count).map(|_| WorkerSlot::default()).collect(),
            is_awake: (0..=worker_count).map(|slot| AtomicBool::new(slot == 0)).collect(),
            may_spin,
            has_nested_team: AtomicBool::new(false),
            leader_state: CachePadded(Mutex::new((
                WakeHeuristic::default(),
                Box::new(JobStorage(MaybeUninit::uninit())),
            ))),
            next: OnceLock::new(),
        })
    }

    /// Returns `false`, without running `work`, if no worker is awake or worth waking.
    #[inline]
    pub fn run(
        self: &Arc<Self>,
        parallel_loop: &ParallelLoop<'_>,
        work: &impl Work,
        spawn: Spawn<'_>,
    ) -> bool {
        let mut team = self;
        let mut leader_state = loop {
            match team.leader_state.0.try_lock() {
                Some(leader_state) => break leader_state,
                None => team = team.next.get_or_init(|| Self::new(self.slots.len() - 1, false)),
            }
        };
        let ((wake_heuristic, job_storage), requested_count) =
            (&mut *leader_state, parallel_loop.threads.min(team.slots.len()));
        let awake_count =
            team.is_awake[..requested_count].iter().take_while(|is| is.load(Relaxed)).count();
        let wake_count = if awake_count < requested_count {
            wake_heuristic.record_launch(parallel_loop.work_ps)
        } else {
            0
        };
        let slots = &team.slots[..requested_count.min(awake_count + wake_count)];
        if slots.len() == 1 {
            return false;
        }

        prefetch::<true>(slots.as_ptr().cast(), size_of_val(slots));
        let partition = Partition::new(parallel_loop, slots);
        let (job, join_guard) = (job_storage.store_job(&partition, work), JoinGuard(slots));
        let mut chunks = partition.start_leader();
        for (index, slot) in slots.iter().enumerate().skip(1) {
            partition.assign_range(index);
            slot.job.store(job, Release);
        }
        // A hardware fence would stall until the stores were visible. An exiting worker polls once more
        // instead; if it still misses the job, the leader revokes it and runs those tiles itself.
        compiler_fence(SeqCst);
        for (index, is_awake) in team.is_awake[..slots.len()].iter().enumerate() {
            if !is_awake.load(Relaxed) && !is_awake.swap(true, Relaxed) {
                self.has_nested_team.store(!Arc::ptr_eq(self, team), Relaxed);
                team.spawn_worker(index, spawn);
            }
        }
        work(&mut chunks);
        drop(join_guard);
        // Fetches the storage back for writing before the next launch needs it.
        prefetch::<true>(job.cast(), size_of::<JobRef<'_>>() + size_of_val(work));
        true
    }

    #[cold]
    fn spawn_worker(self: &Arc<Self>, slot: usize, spawn: Spawn<'_>) {
        let team = self.clone();
        spawn(Box::new(move || team.run_worker(slot)));
    }

    fn run_worker(&self, index: usize) {
        let slot = &self.slots[index];
        let has_job = || ![ptr::null_mut(), CLAIMED].contains(&slot.job.load(Relaxed));
        let should_exit = || !self.may_spin || self.has_nested_team.load(Relaxed);
        slot.run_job(index);
        while spin_until(IDLE_SPIN_DURATION, || has_job() || should_exit()) && !should_exit() {
            slot.run_job(index);
        }
        self.is_awake[index].store(false, SeqCst);
        if spin_briefly(has_job) {
            slot.run_job(index);
        }
    }
}

impl WorkerSlot {
    /// Runs the published job, if there is one and it can be claimed.
    fn run_job(&self, index: usize) {
        let job = self.job.load(Relaxed);
        if job.is_null() || job == CLAIMED {
            return;
        }
        prefetch::<false>(job.cast(), JOB_STORAGE_BYTES);
        // A later job may have the same address, so only the pointer that the swap returns is used.
        if let Ok(job) = self.job.compare_exchange(job, CLAIMED, Acquire, Relaxed) {
            // SAFETY: the slot is `CLAIMED`, and the leader keeps the job alive until the store of null
            // below. Everything that a job refers to is `Sync`.
            let JobRef { partition, work } = unsafe { &*job.cast::<JobRef<'_>>() };
            work(&mut partition.start_worker(index));
            self.job.store(ptr::null_mut(), Release);
        }
    }

    /// Revokes an unclaimed job. Returns whether the slot is now empty.
    fn try_revoke(&self) -> bool {
        let job = self.job.load(Acquire);
        let revoke = || self.job.compare_exchange(job, ptr::null_mut(), Relaxed, Relaxed);
        job.is_null() || (job != CLAIMED && revoke().is_ok())
    }
}

/// Revokes unclaimed jobs and waits for claimed ones, also if the leader's closure unwinds.
struct JoinGuard<'a>(&'a [WorkerSlot]);

impl Drop for JoinGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        prefetch::<false>(self.0[1..].as_ptr().cast(), size_of_val(&self.0[1..]));
        for slot in &self.0[1..] {
            if !spin_until(JOIN_SPIN_DURATION, || slot.try_revoke()) {
                while !slot.try_revoke() {
                    std::thread::sleep(JOIN_SPIN_DURATION / 10);
                }
            }
            slot.range.discard();
        }
    }
}

/// Returns whether `is_done` became true within a few microseconds.
#[inline]
fn spin_briefly(is_done: impl Fn() -> bool) -> bool {
    (0..128).any(|_| {
        is_done() || {
            std::hint::spin_loop();
            false
        }
    })
}

/// Returns whether `is_done` became true within about `limit`.
#[inline]
fn spin_until(limit: Duration, is_done: impl Fn() -> bool) -> bool {
    let mut start = None;
    while !spin_briefly(&is_done) {
        if start.get_or_insert_with(Instant::now).elapsed() >= limit {
            return false;
        }
        std::thread::yield_now();
    }
    true
}

/// Prefetches the cache lines of `start..start + bytes`, which need not be valid memory.
#[inline]
fn prefetch<const TO_WRITE: bool>(start: *const u8, bytes: usize) {
    macro_rules! hint {
        ($read:literal, $write:literal) => {
            for line in (0..bytes).step_by(64).map(|offset| start.wrapping_add(offset)) {
                // SAFETY: a prefetch never faults, and changes nothing that a program can see.
                unsafe {
                    match TO_WRITE {
                        true => std::arch::asm!($write, in(reg) line, options(nostack, readonly)),
                        false => std::arch::asm!($read, in(reg) line, options(nostack, readonly)),
                    }
                }
            }
        };
    }
    cfg_select! {
        target_arch = "x86_64" => { hint!("prefetcht0 [{}]", "prefetchw [{}]") }
        target_arch = "aarch64" => { hint!("prfm pldl1keep, [{}]", "prfm pstl1keep, [{}]") }
        _ => { _ = (start, bytes) }
    }
}

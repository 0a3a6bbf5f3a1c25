//! Support for the child of a `fork`, which inherits its parent's memory but only the forking thread.
//!
//! A lock or a lazy initialisation that another thread held at the fork is never released in the child.
//! Everything that a thread can wait for therefore uses one of these:
//!
//! - [`PerProcess`]: the child creates its own pools, caches, workspaces, timer and mutexes.
//! - `OnceBox` or [`Lazy`](rowforge_ir::Lazy), which never wait.
//! - [`block_forks`]: the tables that the compiler's libraries initialise on first use, and the
//!   bindings between scripts.
//! - [`InterruptibleMutex`](super::interruptible_mutex::InterruptibleMutex), which returns an error if
//!   the value was being modified: globals and serial host functions.
//!
//! A new worker thread may block on an inherited lock of the standard library or of crossbeam, but no
//! launch waits for a worker that has not started.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use once_cell::race::OnceBox;

/// Timeout of a fork that waits for a [`ForkGuard`], and of a guard that waits for a fork. Either may
/// hold a lock of the host that the other needs.
const FORK_WAIT_TIMEOUT: Duration = Duration::from_secs(1);
const FORK_POLL_INTERVAL: Duration = Duration::from_micros(100);

/// The number of forks between the process that loaded this library and the current one.
static GENERATION: AtomicU32 = AtomicU32::new(0);
static FORKING_THREAD_ID: AtomicUsize = AtomicUsize::new(0);
static PENDING_FORK_COUNT: AtomicUsize = AtomicUsize::new(0);
static FORK_GUARD_COUNT: AtomicUsize = AtomicUsize::new(0);

#[inline]
fn get_generation() -> u32 {
    GENERATION.load(Relaxed)
}

#[inline]
pub(super) fn is_forked_process() -> bool {
    get_generation() != 0
}

/// A non-zero ID that is never reused, not even in a forked process.
#[inline]
pub(super) fn get_thread_id() -> usize {
    static NEXT_ID: AtomicUsize = AtomicUsize::new(1);
    thread_local!(static ID: Cell<usize> = const { Cell::new(0) });
    if ID.get() == 0 {
        std::hint::cold_path();
        ID.set(NEXT_ID.fetch_add(1, Relaxed));
    }
    ID.get()
}

/// The ID of the one thread that this process inherited, or 0 if the process is not forked.
#[inline]
pub(super) fn get_forking_thread_id() -> usize {
    FORKING_THREAD_ID.load(Relaxed)
}

/// Whether this thread called `fork` and now runs in the child, without the rest of its rayon pool.
#[inline]
pub(crate) fn is_forked_thread() -> bool {
    get_forking_thread_id() == get_thread_id()
}

/// The rest of this module works only for forks after this call.
#[cfg(unix)]
pub(crate) fn register_handlers() {
    extern "C" fn prepare_fork() {
        PENDING_FORK_COUNT.fetch_add(1, SeqCst);
        let start = Instant::now();
        while FORK_GUARD_COUNT.load(SeqCst) > 0 && start.elapsed() < FORK_WAIT_TIMEOUT {
            std::thread::sleep(FORK_POLL_INTERVAL);
        }
    }
    extern "C" fn resume_parent() {
        PENDING_FORK_COUNT.fetch_sub(1, SeqCst);
    }
    extern "C" fn start_child() {
        GENERATION.fetch_add(1, Relaxed);
        FORKING_THREAD_ID.store(get_thread_id(), Relaxed);
        PENDING_FORK_COUNT.store(0, SeqCst);
        FORK_GUARD_COUNT.store(0, SeqCst);
    }
    // SAFETY: the handlers take no lock and cannot panic.
    unsafe { libc::pthread_atfork(Some(prepare_fork), Some(resume_parent), Some(start_child)) };
}

/// While this lives, a `fork` on another thread waits.
pub(crate) struct ForkGuard(());

/// A fork that is already waiting has priority over the new guard.
pub(crate) fn block_forks() -> ForkGuard {
    let mut start = None;
    loop {
        FORK_GUARD_COUNT.fetch_add(1, SeqCst);
        let guard = ForkGuard(());
        if PENDING_FORK_COUNT.load(SeqCst) == 0
            || start.get_or_insert_with(Instant::now).elapsed() >= FORK_WAIT_TIMEOUT
        {
            return guard;
        }
        drop(guard);
        std::thread::sleep(FORK_POLL_INTERVAL);
    }
}

impl Drop for ForkGuard {
    fn drop(&mut self) {
        // If this thread has forked since, the child has reset the count to 0.
        let _ = FORK_GUARD_COUNT.try_update(SeqCst, SeqCst, |count| count.checked_sub(1));
    }
}

/// A value that each process creates for itself. A child neither uses nor drops its parent's value,
/// whose threads it lacks and whose locks may never be released.
#[derive(Debug)]
pub(crate) struct PerProcess<T> {
    generation: u32,
    value: OnceLock<T>,
    descendant: OnceBox<Self>,
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self { generation: get_generation(), value: OnceLock::new(), descendant: OnceBox::new() }
    }
}

impl<T> PerProcess<T> {
    /// Uses `value` in the current process.
    pub fn new(value: T) -> Self {
        Self { generation: get_generation(), value: value.into(), descendant: OnceBox::new() }
    }

    /// The value of the current process, initialised by `create` on first use.
    #[inline]
    pub fn get(&self, create: impl FnOnce() -> T) -> &T {
        let mut current = self;
        while current.generation != get_generation() {
            std::hint::cold_path();
            current = current.descendant.get_or_init(Box::default);
        }
        current.value.get_or_init(create)
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if self.generation != get_generation() {
            std::mem::forget(self.value.take());
        }
    }
}

//! The timer thread, which sets stop flags at their deadlines and exits when it is idle.

use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use rowforge_ir::Lazy;

use crate::sync::Mutex;
use crate::sync::fork::PerProcess;
use crate::{Error, Result};

/// The thread exits if no deadline is registered for this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

fn get_timer() -> &'static Mutex<DeadlineTimer> {
    static TIMER: Lazy<PerProcess<Mutex<DeadlineTimer>>> = Lazy::new(PerProcess::default);
    TIMER.get(Mutex::default)
}

#[derive(Default)]
struct DeadlineTimer {
    entries: Vec<TimerEntry>,
    /// When the thread wakes next, if it is running. That is no later than any entry's deadline.
    wake_time: Option<Instant>,
    /// Unparking is used because a parking_lot `Condvar` may not wait in a forked process.
    thread: Option<Thread>,
    is_used_since_wake: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct TimerEntry {
    /// Valid while the entry is registered.
    flag: *const AtomicU32,
    deadline: Instant,
}

// SAFETY: `flag` points to an atomic, which any thread may access.
unsafe impl Send for TimerEntry {}

/// Unregisters an entry, also on unwinding.
struct TimerGuard(&'static Mutex<DeadlineTimer>, TimerEntry);

impl Drop for TimerGuard {
    fn drop(&mut self) {
        let entries = &mut self.0.lock().entries;
        if let Some(index) = entries.iter().position(|&entry| entry == self.1) {
            entries.swap_remove(index);
        }
    }
}

/// Runs `work`, and sets `flag` if it is still running at `deadline`.
pub(super) fn with_deadline<T>(
    flag: &AtomicU32,
    deadline: Instant,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let guard = TimerGuard(get_timer(), TimerEntry { flag, deadline });
    guard.0.lock().register(guard.1)?;
    work()
}

impl DeadlineTimer {
    fn register(&mut self, entry: TimerEntry) -> Result<()> {
        if self.wake_time.is_none() {
            spawn_timer_thread().map_err(|error| Error::Thread(error.to_string()))?;
            self.wake_time = Some(Instant::now());
        } else if self.wake_time > Some(entry.deadline) {
            self.wake_time = Some(entry.deadline);
            self.thread.iter().for_each(Thread::unpark);
        }
        self.entries.push(entry);
        self.is_used_since_wake = true;
        Ok(())
    }

    fn fire_expired_entries(&mut self, now: Instant) {
        for entry in self.entries.extract_if(.., |entry| entry.deadline <= now) {
            // SAFETY: the entry was registered, and its guard needs the timer's mutex to remove it.
            unsafe { (*entry.flag).store(1, Ordering::Release) };
        }
        let is_needed = std::mem::take(&mut self.is_used_since_wake) || !self.entries.is_empty();
        let deadlines = self.entries.iter().map(|entry| entry.deadline);
        self.wake_time = is_needed.then(|| deadlines.fold(now + IDLE_TIMEOUT, Instant::min));
    }
}

fn run_timer() {
    let mut timer = get_timer().lock();
    timer.thread = Some(thread::current());
    while let Some(wake_time) = timer.wake_time {
        let now = Instant::now();
        if now < wake_time {
            drop(timer);
            thread::park_timeout(wake_time - now);
            timer = get_timer().lock();
        } else {
            timer.fire_expired_entries(now);
        }
    }
    timer.thread = None;
}

/// `std::thread::spawn` takes a process-wide lock in the new thread. A forked process may inherit that
/// lock held, and would then miss every deadline.
#[cfg(unix)]
fn spawn_timer_thread() -> io::Result<()> {
    use std::ptr::{null, null_mut};

    extern "C" fn start(_: *mut libc::c_void) -> *mut libc::c_void {
        run_timer();
        null_mut()
    }
    let mut thread = std::mem::MaybeUninit::uninit();
    // SAFETY: `start` uses only statics, and `thread` is read only after `pthread_create` wrote it.
    let status = unsafe {
        match libc::pthread_create(thread.as_mut_ptr(), null(), start, null_mut()) {
            0 => libc::pthread_detach(thread.assume_init()),
            failure => failure,
        }
    };
    if status == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(status)) }
}

#[cfg(not(unix))]
fn spawn_timer_thread() -> io::Result<()> {
    thread::Builder::new().spawn(run_timer).map(drop)
}

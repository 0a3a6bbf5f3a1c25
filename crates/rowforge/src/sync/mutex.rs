//! parking_lot's mutex, restricted to what works in the child of a `fork`.
//!
//! parking_lot parks threads in one table for the whole process, which a child may inherit locked or
//! inconsistent. Only parking, and unlocking a mutex that has had a parked waiter, use that table. A
//! child therefore polls instead of parking, and never uses a mutex that its parent may have contended:
//! see [`fork`](super::fork).

use std::time::{Duration, Instant};

use parking_lot::lock_api::{self, RawMutex as _, RawMutexTimed};

use super::fork::is_forked_process;

/// Sleep between two attempts in a forked process.
const POLL_INTERVAL: Duration = Duration::from_micros(50);
/// Attempts before the first sleep. Most critical sections take nanoseconds.
const YIELD_COUNT: usize = 16;

pub(crate) type Mutex<T> = lock_api::Mutex<RawMutex, T>;

pub(crate) struct RawMutex(parking_lot::RawMutex);

type Guard = <parking_lot::RawMutex as lock_api::RawMutex>::Guard;

impl RawMutex {
    /// Acquires the mutex without parking. Returns `None` after `deadline`.
    #[cold]
    fn poll_until(&self, deadline: Option<Instant>) -> Option<Guard> {
        let mut attempts = 0..YIELD_COUNT;
        loop {
            let guard = self.0.try_lock();
            if guard.is_some() || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return guard;
            }
            match attempts.next() {
                Some(_) => std::thread::yield_now(),
                None => std::thread::sleep(POLL_INTERVAL),
            }
        }
    }
}

// SAFETY: every guard comes from the inner mutex, which provides the exclusion.
unsafe impl lock_api::RawMutex for RawMutex {
    const INIT: Self = Self(parking_lot::RawMutex::INIT);

    type Guard = Guard;

    #[inline]
    fn lock(&self) -> Guard {
        match is_forked_process() {
            true => self.poll_until(None).expect("a wait without a deadline does not time out"),
            false => self.0.lock(),
        }
    }

    #[inline]
    fn try_lock(&self) -> Option<Guard> {
        self.0.try_lock()
    }

    #[inline]
    unsafe fn unlock(&self, guard: Guard) {
        // SAFETY: the caller holds this mutex, and therefore the inner one.
        unsafe { self.0.unlock(guard) }
    }

    fn is_locked(&self) -> bool {
        self.0.is_locked()
    }
}

// SAFETY: every guard comes from the inner mutex, which provides the exclusion.
unsafe impl RawMutexTimed for RawMutex {
    type Duration = Duration;
    type Instant = Instant;

    fn try_lock_for(&self, timeout: Duration) -> Option<Guard> {
        self.try_lock_until(Instant::now() + timeout)
    }

    fn try_lock_until(&self, deadline: Instant) -> Option<Guard> {
        match is_forked_process() {
            true => self.poll_until(Some(deadline)),
            false => self.0.try_lock_until(deadline),
        }
    }
}

//! A mutex for long critical sections: a wait can be abandoned, re-entry is an error, and the child of a
//! `fork` recovers the value unless a thread of its parent was modifying it.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize, fence};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::lock_api::MutexGuard;

use super::fork::{self, PerProcess, get_thread_id};
use super::{Mutex, RawMutex};
use crate::{Error, Result};

/// Timeout of one wait, after which the waiter checks for cancellation and counts as starved.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub(crate) struct InterruptibleMutex<T> {
    lock: PerProcess<Lock>,
    /// The ID of the owning thread, or 0. Unlike `lock`, a child inherits it.
    owner: AtomicUsize,
    is_long_hold: AtomicBool,
    value: UnsafeCell<Protected<T>>,
}

// SAFETY: only the one live guard accesses `value`, and each guard acquires what the last released.
unsafe impl<T: Send> Sync for InterruptibleMutex<T> {}

#[derive(Debug, Default)]
struct Lock {
    mutex: Mutex<()>,
    /// Starved waiters in order of arrival. A timed wait loses its position in parking_lot's queue, so
    /// only the first of these waits for `mutex`.
    starved_waiters: Mutex<VecDeque<Thread>>,
    /// While this is set, no other thread tries to acquire `mutex`. `unlock_fair` would not suffice: a
    /// waiter is not parked between two timed waits, nor ever in a forked process.
    has_starved_waiter: AtomicBool,
}

/// The value of an [`InterruptibleMutex`], which records whether its current owner has modified it.
#[derive(Debug)]
pub(crate) struct Protected<T> {
    is_modified: AtomicBool,
    value: T,
}

impl<T> Protected<T> {
    /// Mutable access. The child of a `fork` between this call and the unlock gets [`Error::Forked`].
    #[inline]
    pub fn modify(&mut self) -> &mut T {
        self.is_modified.store(true, Relaxed);
        // A child that sees any later write must also see the flag.
        fence(Release);
        &mut self.value
    }
}

impl<T> Deref for Protected<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> InterruptibleMutex<T> {
    pub fn new(value: T) -> Self {
        Self {
            lock: PerProcess::default(),
            owner: AtomicUsize::new(0),
            is_long_hold: AtomicBool::new(false),
            value: Protected { is_modified: AtomicBool::new(false), value }.into(),
        }
    }

    /// Whether the owner has called [`mark_long_hold`](InterruptibleMutexGuard::mark_long_hold).
    pub fn is_long_hold(&self) -> bool {
        self.is_long_hold.load(Relaxed)
    }

    /// Waits for the mutex while `check_wait` succeeds. `describe` names the value in an error.
    #[inline(always)]
    pub fn lock(
        &self,
        describe: impl Fn() -> String,
        check_wait: impl FnMut() -> Result<()>,
    ) -> Result<InterruptibleMutexGuard<'_, T>> {
        let lock = self.lock.get(Lock::default);
        let may_barge = !lock.has_starved_waiter.load(Relaxed);
        let inner = match may_barge.then(|| lock.mutex.try_lock()).flatten() {
            Some(inner) => inner,
            None => self.wait(lock, &describe, check_wait)?,
        };
        let inherited_owner = self.owner.load(Acquire);
        if inherited_owner != 0 {
            self.recover(inherited_owner, describe)?;
        }
        self.owner.store(get_thread_id(), Relaxed);
        Ok(InterruptibleMutexGuard { mutex: self, lock, inner: Some(inner), value: PhantomData })
    }

    #[cold]
    fn wait<'a>(
        &self,
        lock: &'a Lock,
        describe: impl Fn() -> String,
        mut check_wait: impl FnMut() -> Result<()>,
    ) -> Result<MutexGuard<'a, RawMutex, ()>> {
        if self.owner.load(Relaxed) == get_thread_id() {
            return Err(Error::Busy(describe()));
        }
        let (start, mut entry) = (Instant::now(), None::<WaitQueueEntry<'_>>);
        loop {
            check_wait()?;
            match &entry {
                Some(entry) if !entry.is_first() => thread::park_timeout(POLL_INTERVAL),
                None if lock.has_starved_waiter.load(Relaxed) => thread::sleep(POLL_INTERVAL / 10),
                _ if let Some(inner) = lock.mutex.try_lock_for(POLL_INTERVAL) => return Ok(inner),
                _ => {}
            }
            if start.elapsed() >= POLL_INTERVAL {
                entry.get_or_insert_with(|| WaitQueueEntry::new(lock));
            }
        }
    }

    /// Takes over from `owner`, which held the mutex in an ancestor of this process.
    #[cold]
    fn recover(&self, owner: usize, describe: impl Fn() -> String) -> Result<()> {
        if owner == fork::get_forking_thread_id() {
            return Err(Error::Busy(describe()));
        }
        // SAFETY: `owner` does not exist in this process, and the caller holds this process's lock.
        if unsafe { &*self.value.get() }.is_modified.load(Relaxed) {
            return Err(Error::Forked(describe()));
        }
        self.is_long_hold.store(false, Relaxed);
        Ok(())
    }
}

/// Keeps the current thread among the starved waiters of a lock while it lives.
struct WaitQueueEntry<'a>(&'a Lock);

impl<'a> WaitQueueEntry<'a> {
    fn new(lock: &'a Lock) -> Self {
        let mut waiters = lock.starved_waiters.lock();
        waiters.push_back(thread::current());
        lock.has_starved_waiter.store(true, Relaxed);
        Self(lock)
    }

    fn is_first(&self) -> bool {
        self.0.starved_waiters.lock()[0].id() == thread::current().id()
    }
}

impl Drop for WaitQueueEntry<'_> {
    fn drop(&mut self) {
        let mut waiters = self.0.starved_waiters.lock();
        waiters.retain(|waiter| waiter.id() != thread::current().id());
        match waiters.front() {
            Some(next) => next.unpark(),
            None => self.0.has_starved_waiter.store(false, Relaxed),
        }
    }
}

#[derive(Debug)]
pub(crate) struct InterruptibleMutexGuard<'a, T> {
    mutex: &'a InterruptibleMutex<T>,
    lock: &'a Lock,
    /// `Some` until `drop`.
    inner: Option<MutexGuard<'a, RawMutex, ()>>,
    /// `owner` identifies a thread, so the guard is not `Send`; it is `Sync` only if `T` is.
    value: PhantomData<std::sync::MutexGuard<'a, T>>,
}

impl<T> InterruptibleMutexGuard<'_, T> {
    /// Tells waiters that this critical section may run a kernel or the host's code.
    #[inline]
    pub fn mark_long_hold(&self) {
        self.mutex.is_long_hold.store(true, Relaxed);
    }
}

impl<T> Drop for InterruptibleMutexGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.is_modified.store(false, Release);
        self.mutex.is_long_hold.store(false, Relaxed);
        self.mutex.owner.store(0, Release);
        if !std::ptr::eq(self.lock, self.mutex.lock.get(Lock::default)) {
            // This thread has forked. Unlocking the parent's mutex could try to unpark its waiters.
            std::mem::forget(self.inner.take());
        }
    }
}

impl<T> Deref for InterruptibleMutexGuard<'_, T> {
    type Target = Protected<T>;

    #[inline]
    fn deref(&self) -> &Protected<T> {
        // SAFETY: no other guard of this mutex is live in this process.
        unsafe { &*self.mutex.value.get() }
    }
}

impl<T> DerefMut for InterruptibleMutexGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Protected<T> {
        // SAFETY: no other guard of this mutex is live in this process, and `self` is exclusive.
        unsafe { &mut *self.mutex.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lock(mutex: &InterruptibleMutex<u32>) -> Result<InterruptibleMutexGuard<'_, u32>> {
        mutex.lock(|| "counter".to_owned(), || Ok(()))
    }

    #[test]
    fn increments_of_contending_threads_are_not_lost() {
        let mutex = InterruptibleMutex::new(0);
        let increment = || (0..20_000).for_each(|_| *lock(&mutex).unwrap().modify() += 1);
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(increment)));
        assert_eq!(**lock(&mutex).unwrap(), 80_000);
    }

    #[test]
    fn reentry_is_an_error() {
        let mutex = InterruptibleMutex::new(0);
        let _guard = lock(&mutex).unwrap();
        assert_eq!(lock(&mutex).err(), Some(Error::Busy("counter".to_owned())));
    }

    #[test]
    fn an_abandoned_wait_leaves_no_starved_waiter() {
        let mutex = InterruptibleMutex::new(0);
        let guard = lock(&mutex).unwrap();
        let mut checks = [Ok(()), Ok(()), Err(Error::Cancelled)].into_iter();
        let wait = || mutex.lock(String::new, || checks.next().unwrap()).err();
        let error = thread::scope(|scope| scope.spawn(wait).join().unwrap());
        assert_eq!(error, Some(Error::Cancelled));
        assert!(guard.lock.starved_waiters.lock().is_empty());
        assert!(!guard.lock.has_starved_waiter.load(Relaxed));
    }

    #[test]
    fn a_thread_that_relocks_at_once_does_not_starve_a_waiter() {
        let mutex = InterruptibleMutex::new(0);
        let mut guard = lock(&mutex).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| *lock(&mutex).unwrap().modify() = 1);
            for _ in 0..1000 {
                if **guard == 0 {
                    thread::sleep(3 * POLL_INTERVAL);
                    drop(guard);
                    guard = lock(&mutex).unwrap();
                }
            }
            let value = **guard;
            drop(guard);
            assert_eq!(value, 1);
        });
    }
}

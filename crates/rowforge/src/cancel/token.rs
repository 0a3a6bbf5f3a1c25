//! Cancellation tokens, and the stop flag of one launch.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, fence};
use std::time::Instant;

use once_cell::race::OnceBox;

use crate::{Error, Result};

/// Stops launches from any thread, even in an infinite loop. Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<TokenState>);

#[derive(Debug, Default)]
struct TokenState {
    is_cancelled: AtomicBool,
    flags: StopFlag,
}

/// A node in a list of stop flags, one for each running launch. Launches do not share a flag, since
/// each also sets its own when one of its threads fails.
#[derive(Debug, Default)]
struct StopFlag {
    stop: AtomicU32,
    is_in_use: AtomicBool,
    next: OnceBox<StopFlag>,
}

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes current and future launches with this token return [`Error::Cancelled`]. It takes no lock,
    /// so a signal handler may call it.
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
        // With the fence in `acquire_flag`, either this loop sees a launch's flag or that launch sees
        // the store.
        fence(SeqCst);
        let flags = std::iter::successors(Some(&self.0.flags), |flag| flag.next.get());
        flags.for_each(|flag| flag.stop.store(1, Relaxed));
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled.load(Relaxed)
    }

    fn acquire_flag(&self) -> &StopFlag {
        let mut flag = &self.0.flags;
        while flag.is_in_use.swap(true, Acquire) {
            flag = flag.next.get_or_init(Box::default);
        }
        flag.stop.store(0, Relaxed);
        fence(SeqCst);
        if self.is_cancelled() {
            flag.stop.store(1, Relaxed);
        }
        flag
    }
}

/// The stop flag and deadline of one launch.
#[derive(Debug)]
pub(crate) struct Cancellation<'a> {
    /// Used instead of `own_flag` if the launch has a token.
    token_flag: Option<&'a StopFlag>,
    own_flag: AtomicU32,
    deadline: Option<Instant>,
}

impl<'a> Cancellation<'a> {
    #[inline]
    pub fn new(token: Option<&'a CancelToken>, deadline: Option<Instant>) -> Self {
        let token_flag = token.map(CancelToken::acquire_flag);
        Self { token_flag, own_flag: AtomicU32::new(0), deadline }
    }

    /// The flag that generated loops poll.
    #[inline]
    pub fn flag(&self) -> &AtomicU32 {
        self.token_flag.map_or(&self.own_flag, |flag| &flag.stop)
    }

    /// Stops the other workers, after one has failed.
    pub fn raise(&self) {
        self.flag().store(1, Relaxed);
    }

    /// Fails if the run should stop.
    #[inline]
    pub fn check(&self) -> Result<()> {
        // The flag is read before the clock, since the timer also sets it at the deadline.
        let is_raised = self.flag().load(Acquire) != 0;
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(Error::DeadlineExceeded);
        }
        if is_raised { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Runs `work`. Generated loops do not read the clock, so if they `may_loop_forever`, the timer
    /// thread sets the flag at the deadline.
    #[inline]
    pub fn watch<T>(&self, may_loop_forever: bool, work: impl FnOnce() -> Result<T>) -> Result<T> {
        match self.deadline.filter(|_| may_loop_forever) {
            Some(deadline) => super::deadline::with_deadline(self.flag(), deadline, work),
            None => work(),
        }
    }
}

impl Drop for Cancellation<'_> {
    #[inline]
    fn drop(&mut self) {
        self.token_flag.inspect(|flag| flag.is_in_use.store(false, Release));
    }
}

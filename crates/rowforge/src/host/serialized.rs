//! Mutual exclusion for a host function that is not thread-safe.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::sync::interruptible_mutex::InterruptibleMutex;
use crate::{Error, Result};

/// How long a thread that is inside one serialized function waits for another, whose owner may be
/// waiting for this thread.
const DEADLOCK_TIMEOUT: Duration = Duration::from_secs(1);

thread_local! {
    static IS_IN_SERIALIZED_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

/// Restores [`IS_IN_SERIALIZED_FUNCTION`], also after a panic.
struct NestingGuard {
    is_nested: bool,
}

impl Drop for NestingGuard {
    fn drop(&mut self) {
        IS_IN_SERIALIZED_FUNCTION.set(self.is_nested);
    }
}

pub(crate) struct SerializedFunction<F> {
    name: String,
    function: InterruptibleMutex<F>,
}

impl<F> SerializedFunction<F> {
    pub fn new(name: &str, function: F) -> Self {
        Self { name: name.to_owned(), function: InterruptibleMutex::new(function) }
    }

    pub fn with_lock<R>(&self, call: impl FnOnce(&mut F) -> R) -> Result<R> {
        let nesting = NestingGuard { is_nested: IS_IN_SERIALIZED_FUNCTION.replace(true) };
        let describe = || format!("the host function {:?}", self.name);
        let mut start = None;
        let check_wait = || {
            let has_timed_out =
                start.get_or_insert_with(Instant::now).elapsed() >= DEADLOCK_TIMEOUT;
            if nesting.is_nested && has_timed_out { Err(Error::Busy(describe())) } else { Ok(()) }
        };
        Ok(call(self.function.lock(describe, check_wait)?.modify()))
    }
}

//! Locks, and their behaviour across `fork`.

pub(crate) mod fork;
pub(crate) mod interruptible_mutex;
mod mutex;

pub(crate) use mutex::{Mutex, RawMutex};

//! A barrier that makes tests of thread use independent of the machine's load.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

const BARRIER_TIMEOUT: Duration = Duration::from_secs(120);

/// A barrier that records the IDs of the threads that reach it. Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct RecordingBarrier(Arc<(Mutex<HashSet<ThreadId>>, Condvar)>);

impl RecordingBarrier {
    /// Records this thread, and waits until `thread_count` threads have been recorded.
    pub fn wait_for_threads(&self, thread_count: usize) {
        let (threads, arrival) = &*self.0;
        let mut threads = threads.lock().expect("no thread has timed out");
        if threads.insert(thread::current().id()) {
            arrival.notify_all();
        }
        let waited =
            arrival.wait_timeout_while(threads, BARRIER_TIMEOUT, |all| all.len() < thread_count);
        assert!(
            waited.is_ok_and(|(_, wait)| !wait.timed_out()),
            "fewer than {thread_count} threads arrived"
        );
    }

    /// The threads recorded since the previous call.
    pub fn take(&self) -> HashSet<ThreadId> {
        std::mem::take(&mut self.0.0.lock().expect("no thread has timed out"))
    }
}

//! Counts allocated bytes, in a binary whose `#[global_allocator]` is [`Counting`].

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

static PROCESS_ALLOCATED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static THREAD_ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

/// The system's allocator, with counts.
#[derive(Debug)]
pub struct Counting;

// SAFETY: every call is forwarded to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        THREAD_ALLOCATED.set(THREAD_ALLOCATED.get() + layout.size());
        PROCESS_ALLOCATED.fetch_add(layout.size(), Ordering::Relaxed);
        // SAFETY: `GlobalAlloc::alloc` requires that `layout` has a non-zero size.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `GlobalAlloc::dealloc` requires that `pointer` came from `alloc` with `layout`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The bytes that this thread allocates in `work`.
pub fn count_thread_allocations(work: impl FnOnce()) -> usize {
    let before = THREAD_ALLOCATED.get();
    work();
    THREAD_ALLOCATED.get() - before
}

/// The bytes that all threads allocate while `work` runs.
pub fn count_process_allocations(work: impl FnOnce()) -> usize {
    let before = PROCESS_ALLOCATED.load(Ordering::Relaxed);
    work();
    PROCESS_ALLOCATED.load(Ordering::Relaxed) - before
}

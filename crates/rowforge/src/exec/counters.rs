//! Tallies: each thread adds to private counters, and merges them into the host's.
//!
//! No count wraps unnoticed. A row loop either checks each addition and sets an overflow flag, or adds at
//! most [`tally_increment`](KernelMetadata::tally_increment) for each cell, and is then given too few
//! cells between two merges to overflow. Merging checks every sum.

use rowforge_codegen::KernelMetadata;
use rowforge_codegen::abi::VECTOR_ALIGN;
use rowforge_ir::kernel::{Port, PortKind};

use super::frame::Frame;
use super::{Job, Scratch};
use crate::memory::raw::raw_view::RawView;
use crate::sync::Mutex;
use crate::{Error, Result};

/// A tally up to this size has `COPY_COUNT` copies of each counter, so that a run of equal values is not
/// one dependency chain.
const MAX_COPIED_COUNTERS: u32 = 2048;
const COPY_COUNT: usize = 4;
/// The estimated time to acquire the merge lock, and to merge one counter.
const MERGE_LOCK_PS: u64 = 200_000;
const MERGE_COUNTER_PS: u64 = 300;
/// The words before a tally's private counters, which end with the overflow flag and the spare counter.
const HEADER_WORDS: usize = VECTOR_ALIGN / size_of::<u32>();

/// One thread's private counters, for all tallies of a job.
pub(crate) struct Counters<'a> {
    job: &'a Job<'a>,
    tally_ports: &'a [usize],
    /// Serialises the merges of a job that runs on several threads.
    merge_lock: Option<&'a Mutex<()>>,
    memory: Scratch,
    word_count: usize,
    /// The most cells that may be counted between two merges; `u64::MAX` if additions are checked.
    pub(super) max_cells: u64,
    counted_cells: u64,
}

impl<'a> Counters<'a> {
    #[inline]
    pub(super) fn new(job: &'a Job<'a>, merge_lock: Option<&'a Mutex<()>>) -> Result<Self> {
        let metadata = job.code.native.as_ref().map(|native| &native.metadata);
        let (tally_ports, increment) =
            metadata.map_or((&[][..], 0), |it| (&it.tallies, it.tally_increment));
        let word_count = tally_ports.iter().map(|&port| count_words(job, &job.views[port])).sum();
        let max_cells = u32::MAX.checked_div(increment).map_or(u64::MAX, u64::from);
        let mut memory = Scratch::default();
        if word_count > 0 {
            memory.bytes(word_count * size_of::<u32>())?.fill(0);
        }
        Ok(Self { job, tally_ports, merge_lock, memory, word_count, max_cells, counted_cells: 0 })
    }

    fn words(&mut self) -> Result<&mut [u32]> {
        self.memory.bytes(self.word_count * size_of::<u32>()).map(bytemuck::cast_slice_mut)
    }

    /// Points the tally planes of `frame` at these counters, to count `cell_count` more cells. That must
    /// not exceed `max_cells`.
    pub(super) fn attach(&mut self, frame: &mut Frame<'_>, cell_count: u64) -> Result<()> {
        assert!(std::ptr::eq(self.job.code, frame.job.code));
        if cell_count > self.max_cells - self.counted_cells {
            self.merge()?;
            self.words()?.fill(0);
            self.counted_cells = 0;
        }
        self.counted_cells += cell_count;
        let (job, mut next) = (self.job, self.words()?.as_mut_ptr());
        for &port in self.tally_ports {
            let (plane, view) = (frame.plane(port), &job.views[port]);
            assert_eq!(plane.dims[0] as u32, view.dims[0]);
            let stride = (size_of::<u32>() * count_copies(job, view)) as isize;
            plane.base = next.wrapping_add(HEADER_WORDS).cast();
            plane.strides = [stride.ilog2() as isize, stride - 4, 0];
            next = next.wrapping_add(count_words(job, view));
        }
        Ok(())
    }

    /// Adds the private counts to the host's counters.
    #[inline]
    pub(super) fn merge(&mut self) -> Result<()> {
        let (job, merge_lock, mut start) = (self.job, self.merge_lock, 0);
        let is_checked = self.max_cells == u64::MAX;
        for &port in self.tally_ports {
            let view = &job.views[port];
            let (header, counts) = self.words()?[start..].split_at_mut(HEADER_WORDS);
            start += count_words(job, view);
            let (len, mut has_overflowed) = (view.dims[0] as usize, header[HEADER_WORDS - 2] != 0);
            // The copies are summed before the lock is taken.
            if count_copies(job, view) == COPY_COUNT {
                let copies = &counts.as_chunks::<COPY_COUNT>().0[..len];
                let overflows =
                    |it: &[u32; COPY_COUNT]| it.map(u64::from).iter().sum::<u64>() >> 32 != 0;
                has_overflowed |= is_checked && copies.iter().any(overflows);
                for index in 0..len {
                    let copies = &counts[index * COPY_COUNT..][..COPY_COUNT];
                    counts[index] = copies.iter().copied().fold(0, u32::wrapping_add);
                }
            }
            let _guard = merge_lock.map(Mutex::lock);
            // SAFETY: the job borrows the view's `len` cells of `u32` exclusively, and if it has several
            // threads, this one holds the merge lock.
            has_overflowed |= unsafe {
                // A constant stride lets the loop be vectorised.
                match view.strides[0] {
                    4 => add_counts(&counts[..len], view.base, 4),
                    stride => add_counts(&counts[..len], view.base, stride),
                }
            };
            if has_overflowed {
                return Err(overflow_error(&job.code.kernel.ports.values().as_slice()[port]));
            }
        }
        Ok(())
    }
}

/// Adds `counts` to the totals that are `stride` bytes apart, and returns whether any has wrapped.
///
/// # Safety
///
/// For each count, there must be a total that is valid for reads and writes.
#[inline(always)]
unsafe fn add_counts(counts: &[u32], totals: *mut u8, stride: isize) -> bool {
    let mut carries = 0;
    for (index, &count) in counts.iter().enumerate() {
        let total = totals.wrapping_offset(index as isize * stride).cast::<u32>();
        // SAFETY: the caller guarantees that the total of this count is accessible.
        unsafe {
            let sum = total.read_unaligned().wrapping_add(count);
            total.write_unaligned(sum);
            carries |= u32::from(sum < count).wrapping_neg();
        }
    }
    carries != 0
}

fn count_copies(job: &Job<'_>, tally: &RawView) -> usize {
    // Clearing and summing the copies is worthwhile only for many cells.
    let (len, cell_count) =
        (tally.dims[0], job.ranges[0].len().saturating_mul(job.ranges[1].len()));
    let is_copied = len <= MAX_COPIED_COUNTERS && cell_count > len as usize * COPY_COUNT * 4;
    if is_copied { COPY_COUNT } else { 1 }
}

/// The size of one tally's private counters, with their header.
fn count_words(job: &Job<'_>, tally: &RawView) -> usize {
    let counter_words = tally.dims[0].max(1) as usize * count_copies(job, tally);
    HEADER_WORDS + counter_words.next_multiple_of(HEADER_WORDS)
}

#[cold]
pub(super) fn overflow_error(port: &Port) -> Error {
    let what = format!("a count in the tally {:?}", port.name);
    Error::TooLarge { what, found: 1 << u32::BITS, limit: u32::MAX as usize }
}

/// Zeroes the host's counters, before any thread starts.
#[inline]
pub fn clear_tallies(job: &Job<'_>) {
    for (_, view) in job.ports().filter(|(port, _)| port.kind == PortKind::Tally) {
        for index in 0..view.dims[0] {
            // SAFETY: the cell is a `u32` within the view, which the job borrows exclusively.
            unsafe { view.at(&[index]).cast::<u32>().write_unaligned(0) };
        }
    }
}

/// The best thread count for `work_ps` of work. Threads merge one after another, so `n` of them take
/// `work_ps / n + n * merge_ps`.
#[inline]
pub fn limit_threads(job: &Job<'_>, metadata: &KernelMetadata, work_ps: u64) -> usize {
    let estimate =
        |&port: &usize| MERGE_LOCK_PS + u64::from(job.views[port].dims[0]) * MERGE_COUNTER_PS;
    let merge_ps: u64 = metadata.tallies.iter().map(estimate).sum();
    work_ps.checked_div(merge_ps).map_or(usize::MAX, |ratio| ratio.isqrt().max(1) as usize)
}

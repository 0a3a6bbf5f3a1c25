//! Distributes the tiles of a launch among threads by work stealing.
//!
//! Each thread starts with its own range, which its cache may still hold from the previous launch. It
//! claims shrinking chunks from the front, so that it makes few atomic operations and still leaves work
//! for balancing the end. It then steals from the back of the other ranges.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use crate::Result;
use crate::cancel::Cancellation;

/// The approximate time for a worker to start and for the leader to see it finish.
const DISPATCH_LATENCY_PS: u64 = 400_000;
/// A shorter chunk is not worth moving to another core.
const MIN_CHUNK_PS: u64 = 5_000_000;
/// The longest chunk, which bounds the latency of cancellation.
pub const MAX_CHUNK_PS: u64 = 40_000_000;

/// A range of tile indices to run in parallel.
#[derive(Clone, Debug)]
pub struct ParallelLoop<'a> {
    pub tile_indices: Range<usize>,
    /// The estimated time of all tiles, in picoseconds.
    pub work_ps: u64,
    /// Whether some tiles may take far longer than others.
    pub is_uneven: bool,
    /// The maximum number of threads that is worth using.
    pub threads: usize,
    pub cancellation: &'a Cancellation<'a>,
}

impl ParallelLoop<'_> {
    /// The number of tiles that take about `work_ps` picoseconds.
    #[inline]
    fn count_tiles_in(&self, work_ps: u64) -> usize {
        (work_ps as f32 * (self.tile_indices.len() as f32 / self.work_ps as f32)) as usize
    }

    /// All tiles, for a single thread.
    #[inline]
    pub fn chunks_for_one_thread(&self) -> ChunkIter<'_> {
        let max_chunk_len = self.count_tiles_in(MAX_CHUNK_PS).max(1);
        ChunkIter {
            claimed: self.tile_indices.clone(),
            max_chunk_len,
            cursor: None,
            cancellation: self.cancellation,
            tiles_since_check: 0,
        }
    }
}

/// The unclaimed units of one thread: the start in the low half, and the end in the high half. It is
/// empty between launches.
#[derive(Debug, Default)]
pub struct AtomicRange(AtomicU64);

impl AtomicRange {
    fn pack(units: Range<u32>) -> u64 {
        u64::from(units.start) | u64::from(units.end) << 32
    }

    fn unpack(bits: u64) -> Range<u32> {
        bits as u32..(bits >> 32) as u32
    }

    /// Discards the units that a failed launch left unclaimed.
    #[inline]
    pub fn discard(&self) {
        if !Self::unpack(self.0.load(Relaxed)).is_empty() {
            self.0.store(0, Relaxed);
        }
    }
}

/// The state of one thread in a launch.
#[derive(Debug, Default)]
#[repr(align(128))]
pub struct WorkerSlot {
    /// The job that the [team](super::team) has published, in the same cache line as `range`.
    pub job: AtomicPtr<()>,
    pub range: AtomicRange,
}

/// The division of a loop among the threads in `slots`. It counts in *units*, which are single tiles
/// unless the tile count exceeds 31 bits.
#[derive(Clone)]
pub struct Partition<'a> {
    parallel_loop: ParallelLoop<'a>,
    slots: &'a [WorkerSlot],
    /// A unit is `1 << scale` tiles.
    scale: u32,
    /// The total units, and those that the leader finishes before the workers have started.
    unit_count: u32,
    leader_units: u32,
    /// The limits of a chunk, in units.
    min_chunk_len: u32,
    max_chunk_len: u32,
}

impl<'a> Partition<'a> {
    #[inline]
    pub fn new(parallel_loop: &ParallelLoop<'a>, slots: &'a [WorkerSlot]) -> Self {
        let scale =
            (usize::BITS - parallel_loop.tile_indices.len().leading_zeros()).saturating_sub(31);
        let unit_count = parallel_loop.tile_indices.len().div_ceil(1 << scale) as u32;
        let units_in = |work_ps| {
            (parallel_loop.count_tiles_in(work_ps) >> scale).min(unit_count as usize) as u32
        };
        let min_chunk_len =
            units_in(MIN_CHUNK_PS / if parallel_loop.is_uneven { 8 } else { 1 }).max(1);
        let leader_units =
            units_in(DISPATCH_LATENCY_PS).min(unit_count.saturating_sub(slots.len() as u32));
        let max_chunk_len = units_in(MAX_CHUNK_PS).max(min_chunk_len);
        Self {
            parallel_loop: parallel_loop.clone(),
            slots,
            scale,
            unit_count,
            leader_units,
            min_chunk_len,
            max_chunk_len,
        }
    }

    #[inline]
    fn initial_range(&self, slot: usize) -> Range<u32> {
        let (even, slots) =
            (u64::from(self.unit_count - self.leader_units), self.slots.len() as u64);
        let start = |slot: usize| self.leader_units + (even * slot as u64).div_ceil(slots) as u32;
        (if slot == 0 { 0 } else { start(slot) })..start(slot + 1)
    }

    /// Stores the initial range of the worker in `slot`.
    #[inline]
    pub fn assign_range(&self, slot: usize) {
        self.slots[slot].range.0.store(AtomicRange::pack(self.initial_range(slot)), Relaxed);
    }

    /// Stores the leader's range, with its first chunk already claimed.
    #[inline]
    pub fn start_leader(&self) -> ChunkIter<'_> {
        let end = self.initial_range(0).end;
        let first = self.choose_chunk_len(end);
        self.slots[0].range.0.store(AtomicRange::pack(first..end), Relaxed);
        self.create_iter(self.to_tiles(0..first), 0, self.slots.len())
    }

    /// The chunks of the worker in `slot`.
    #[inline]
    pub fn start_worker(&self, slot: usize) -> ChunkIter<'_> {
        // If even the largest range is a single chunk, trying to steal would only delay the join.
        let largest = self.initial_range(0).end;
        self.create_iter(
            0..0,
            slot,
            if self.choose_chunk_len(largest) == largest { 1 } else { self.slots.len() },
        )
    }

    #[inline]
    fn create_iter(
        &self,
        claimed: Range<usize>,
        slot: usize,
        victim_count: usize,
    ) -> ChunkIter<'_> {
        let cursor = Some(StealCursor { partition: self, slot, victims: 0..victim_count });
        ChunkIter { claimed, cursor, ..self.parallel_loop.chunks_for_one_thread() }
    }

    /// The number of units to claim from a range that has `remaining` units.
    #[inline]
    fn choose_chunk_len(&self, remaining: u32) -> u32 {
        let chunk_len = (remaining >> if self.parallel_loop.is_uneven { 3 } else { 1 })
            .clamp(self.min_chunk_len, self.max_chunk_len);
        if remaining - chunk_len.min(remaining) < self.min_chunk_len {
            remaining
        } else {
            chunk_len
        }
    }

    #[inline]
    fn to_tiles(&self, units: Range<u32>) -> Range<usize> {
        let Range { start, end } = self.parallel_loop.tile_indices;
        let to_tile = |unit: u32| start + ((unit as usize) << self.scale).min(end - start);
        to_tile(units.start)..to_tile(units.end)
    }
}

/// A thread's position among the ranges, as offsets from its own slot.
struct StealCursor<'a> {
    partition: &'a Partition<'a>,
    slot: usize,
    victims: Range<usize>,
}

impl StealCursor<'_> {
    fn claim_chunk(&mut self) -> Option<Range<usize>> {
        let partition = self.partition;
        while !self.victims.is_empty() {
            let slot = self.slot + self.victims.start;
            let range =
                &partition.slots[slot.checked_sub(partition.slots.len()).unwrap_or(slot)].range.0;
            let bits = range.load(Relaxed);
            let Range { start, end } = AtomicRange::unpack(bits);
            let chunk_len = partition.choose_chunk_len(end - start);
            let (taken, remaining) = match self.victims.start {
                0 => (start..start + chunk_len, start + chunk_len..end),
                _ => (end - chunk_len..end, start..end - chunk_len),
            };
            let is_last = remaining.is_empty();
            if taken.is_empty() {
                self.victims.start += 1;
            } else if range
                .compare_exchange(bits, AtomicRange::pack(remaining), Relaxed, Relaxed)
                .is_ok()
            {
                self.victims.start += usize::from(is_last);
                return Some(partition.to_tiles(taken));
            }
        }
        None
    }
}

/// Yields the chunks of one thread, or the error that stops the launch.
pub(crate) struct ChunkIter<'a> {
    /// Tiles that this thread has claimed and not yet yielded.
    claimed: Range<usize>,
    /// The maximum number of tiles between two checks of `cancellation`.
    max_chunk_len: usize,
    cursor: Option<StealCursor<'a>>,
    cancellation: &'a Cancellation<'a>,
    /// `cancellation` is in the leader's cache, so workers check it only once for each `max_chunk_len` tiles.
    tiles_since_check: usize,
}

impl ChunkIter<'_> {
    /// The next consecutive tiles, or `None` at the end.
    #[inline]
    pub fn next_chunk(&mut self) -> Result<Option<Range<usize>>> {
        if self.claimed.is_empty() {
            let Some(chunk) = self.cursor.as_mut().and_then(StealCursor::claim_chunk) else {
                return Ok(None);
            };
            self.claimed = chunk;
        }
        let (start, len) = (self.claimed.start, self.max_chunk_len.min(self.claimed.len()));
        if self.tiles_since_check + len > self.max_chunk_len {
            self.cancellation.check()?;
            self.tiles_since_check = 0;
        }
        (self.claimed.start, self.tiles_since_check) = (start + len, self.tiles_since_check + len);
        Ok(Some(start..self.claimed.start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Threads advance in a seeded random order, and some workers never start.
    #[test]
    fn every_tile_is_yielded_exactly_once() {
        let cancellation = Cancellation::new(None, None);
        for mut rng in (0..500).map(fastrand::Rng::with_seed) {
            let start = rng.usize(..10);
            let tiles = start..start + rng.usize(1..300);
            let (work_ps, threads) = (1 << rng.u32(18..34), rng.usize(2..9));
            let parallel_loop = ParallelLoop {
                tile_indices: tiles.clone(),
                work_ps,
                is_uneven: rng.bool(),
                threads,
                cancellation: &cancellation,
            };
            let slots: Vec<_> = (0..threads).map(|_| WorkerSlot::default()).collect();
            let partition = Partition::new(&parallel_loop, &slots);
            let mut iterators = vec![partition.start_leader()];
            for slot in 1..threads {
                partition.assign_range(slot);
                iterators.extend(rng.bool().then(|| partition.start_worker(slot)));
            }
            let mut yielded = Vec::new();
            while !iterators.is_empty() {
                let index = rng.usize(..iterators.len());
                match iterators[index].next_chunk().unwrap() {
                    Some(chunk) => yielded.extend(chunk),
                    None => drop(iterators.swap_remove(index)),
                }
            }
            yielded.sort_unstable();
            assert!(yielded.iter().copied().eq(tiles), "{parallel_loop:?}: {yielded:?}");
        }
    }
}

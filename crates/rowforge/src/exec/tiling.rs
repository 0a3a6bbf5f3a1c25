//! Dividing a launch into tiles, and the time model that chooses their size and the thread count.

use std::ops::Range;

use rowforge_codegen::KernelMetadata;

use super::{Job, counters};
use crate::memory::raw::raw_view::{AXES, each_axis};
use crate::parallel::MAX_CHUNK_PS;
use crate::{Error, Result};

/// The estimated time for one vector operation, for moving a byte through the cache, and for starting a
/// row.
const OPERATION_PS: u64 = 100;
const BYTE_PS: u64 = 6;
const ROW_PS: u64 = 2_000;
/// With less work than this, another thread costs more than it saves.
pub(super) const MIN_WORK_PER_THREAD_PS: u64 = 1_000_000;
/// The width of a tile that splits a row: whole steps, and no cache line that two threads share.
const COLUMN_ALIGNMENT: u32 = 64;
/// Rows are split if there would otherwise be fewer tiles than this for each thread.
const MIN_TILES_PER_THREAD: usize = 8;
/// A stencil reads rows above and below, which a tile of this height shares.
const STENCIL_ROWS: u32 = 8;
/// The width of a strip for code that reads down a buffer: the cache lines that fit the L1 cache.
pub(super) const STRIP_COLUMNS: i64 = 256;
/// Code that reads down a buffer uses all of each cache line within this many rows.
const TRANSPOSED_ROWS: u32 = 32;

/// A rectangle of cells in one plane.
#[derive(Clone, Debug)]
pub(crate) struct Tile {
    /// The first cell.
    pub origin: [u32; AXES],
    pub width: u32,
    pub height: u32,
}

impl Tile {
    /// All of the first plane of `ranges`.
    #[inline(always)]
    pub fn whole(ranges: &[Range<u32>; AXES]) -> Self {
        let (width, height) = (ranges[0].len() as u32, ranges[1].len() as u32);
        Self { origin: each_axis(|axis| ranges[axis].start), width, height }
    }

    /// Splits the rows in half or, if there is only one, the columns.
    pub fn split(&self) -> [Self; 2] {
        let [mut first, mut second] = [self.clone(), self.clone()];
        if self.height > 1 {
            first.height /= 2;
            second.height -= first.height;
            second.origin[1] += first.height;
        } else {
            first.width /= 2;
            second.width -= first.width;
            second.origin[0] += first.width;
        }
        [first, second]
    }

    #[inline(always)]
    pub fn columns(&self) -> Range<i64> {
        self.origin[0].into()..i64::from(self.origin[0] + self.width)
    }

    #[inline(always)]
    pub fn rows(&self) -> Range<i64> {
        self.origin[1].into()..i64::from(self.origin[1] + self.height)
    }
}

/// A launch's range, as numbered tiles.
#[derive(Clone, Debug)]
pub(crate) struct TileGrid {
    ranges: [Range<u32>; AXES],
    /// The columns and rows of a tile, and the number of tiles along x and y.
    size: [u32; 2],
    tile_counts: [u32; 2],
    pub(super) count: usize,
    pub(super) threads: usize,
    /// The estimated time for all tiles.
    pub(super) work_ps: u64,
    /// Whether the work per cell is unknown, so that `work_ps` is a guess.
    pub(super) is_uneven: bool,
}

/// Whether the code has loops of unknown length, or calls the host.
#[inline]
fn is_uneven(metadata: &KernelMetadata) -> bool {
    metadata.polls || !metadata.calls.is_empty()
}

#[inline]
fn estimate_cell_ps(metadata: &KernelMetadata) -> u64 {
    metadata.cost.saturating_mul(OPERATION_PS) / 1024 + metadata.cell_bytes * BYTE_PS + 1
}

#[inline]
fn estimate_plane_ps(job: &Job<'_>, metadata: &KernelMetadata) -> u64 {
    let cells = estimate_cell_ps(metadata).saturating_mul(job.ranges[0].len() as u64);
    cells.saturating_add(ROW_PS).saturating_mul(job.ranges[1].len() as u64)
}

/// The approximate maximum cell count of a launch that [`is_below_parallel_threshold`].
pub(super) fn count_small_launch_cells(metadata: &KernelMetadata) -> u64 {
    if is_uneven(metadata) { 0 } else { 2 * MIN_WORK_PER_THREAD_PS / estimate_cell_ps(metadata) }
}

/// Whether `job` is one non-empty plane that is too short to divide or to watch for a deadline.
#[inline(always)]
pub(super) fn is_below_parallel_threshold(job: &Job<'_>, metadata: &KernelMetadata) -> bool {
    let has_cells = !job.ranges[0].is_empty() && !job.ranges[1].is_empty();
    job.is_one_plane()
        && has_cells
        && !is_uneven(metadata)
        && estimate_plane_ps(job, metadata) < 2 * MIN_WORK_PER_THREAD_PS
}

impl TileGrid {
    /// Small tiles of `job`, whose range is not empty. Workers [merge](Self::take_rectangle) adjacent
    /// ones.
    #[inline]
    pub fn for_kernel(job: &Job<'_>, metadata: &KernelMetadata, threads: usize) -> Result<Self> {
        let (work_ps, is_uneven) = (Self::estimate_work_ps(job, metadata), is_uneven(metadata));
        let threads = match (job.code.is_serial, is_uneven) {
            (true, _) => 1,
            (false, true) => threads,
            (false, false) => Self::choose_threads(
                work_ps,
                threads.min(counters::limit_threads(job, metadata, work_ps)),
            ),
        };
        let [width, height] = [0, 1].map(|axis| job.ranges[axis].len() as u32);
        let row_count =
            job.ranges[1..].iter().fold(1usize, |n, range| n.saturating_mul(range.len()));
        let is_long = estimate_cell_ps(metadata).saturating_mul(width.into()) > MAX_CHUNK_PS;
        let has_few_rows =
            threads > 1 && row_count < MIN_TILES_PER_THREAD * threads * metadata.rows as usize;
        let splits_rows = is_long || (has_few_rows && width > COLUMN_ALIGNMENT);
        let min_rows = if metadata.reads_down && i64::from(width) > STRIP_COLUMNS {
            TRANSPOSED_ROWS.min((height as usize / MIN_TILES_PER_THREAD / threads) as u32)
        } else if splits_rows && !metadata.windows.is_empty() {
            STENCIL_ROWS.min(height)
        } else {
            1
        };
        // Cells that run in order cannot be divided into tiles that are both narrow and tall.
        let rows =
            if job.code.is_serial { 1 } else { min_rows.max(1).next_multiple_of(metadata.rows) };
        let size = [if splits_rows { COLUMN_ALIGNMENT } else { width }, rows];
        Ok(Self { is_uneven, ..Self::new(&job.ranges, size, threads, work_ps)? })
    }

    /// The blocks of a [`Reduction`](crate::Reduction), each of `size` columns and rows.
    #[inline]
    pub fn for_reduction(job: &Job<'_>, size: [u32; 2], threads: usize) -> Result<Self> {
        let native = job.code.native.as_ref().filter(|_| !job.code.is_serial);
        let work_ps =
            native.map_or(u64::MAX, |native| Self::estimate_work_ps(job, &native.metadata));
        let threads = native.map_or(1, |_| Self::choose_threads(work_ps, threads));
        Self::new(&job.ranges, size, threads, work_ps)
    }

    /// The estimated time of `job` on one thread.
    #[inline]
    pub fn estimate_work_ps(job: &Job<'_>, metadata: &KernelMetadata) -> u64 {
        let planes = job.ranges[2..].iter().map(|range| range.len() as u64);
        planes.fold(estimate_plane_ps(job, metadata), u64::saturating_mul)
    }

    /// The number of threads, up to `threads`, that `work_ps` of work justifies.
    #[inline]
    pub fn choose_threads(work_ps: u64, threads: usize) -> usize {
        (work_ps / MIN_WORK_PER_THREAD_PS).clamp(1, threads as u64) as usize
    }

    /// Tiles of `size` columns and rows, whose total time is about `work_ps`.
    #[inline]
    pub fn new(
        ranges: &[Range<u32>; AXES],
        size: [u32; 2],
        threads: usize,
        work_ps: u64,
    ) -> Result<Self> {
        let tile_counts =
            [0, 1].map(|axis| (ranges[axis].len() as u32).div_ceil(size[axis].max(1)));
        let count = ranges[2..]
            .iter()
            .fold(u64::from(tile_counts[0]) * u64::from(tile_counts[1]), |n, range| {
                n.saturating_mul(range.len() as u64)
            });
        let limit = isize::MAX as usize;
        let too_many = || Error::TooLarge {
            what: "the number of tiles in a launch".into(),
            found: count.into(),
            limit,
        };
        let count =
            usize::try_from(count).ok().filter(|&count| count <= limit).ok_or_else(too_many)?;
        let ranges = ranges.clone();
        Ok(Self { ranges, size, tile_counts, count, threads, work_ps, is_uneven: false })
    }

    #[inline]
    pub fn get_tile(&self, index: usize) -> Tile {
        self.take_rectangle(&mut (index..index + 1))
    }

    /// Removes the longest prefix of `indices` whose tiles form a rectangle, and returns that
    /// rectangle.
    #[inline]
    pub fn take_rectangle(&self, indices: &mut Range<usize>) -> Tile {
        let (mut position, mut index) = ([0; AXES], indices.start);
        for (axis, position) in position.iter_mut().enumerate() {
            let len =
                self.tile_counts.get(axis).map_or(self.ranges[axis].len(), |&len| len as usize);
            if index < len {
                *position = index as u32;
                break;
            }
            (*position, index) = ((index % len) as u32, index / len);
        }
        let tiles_wide = (indices.len().min((self.tile_counts[0] - position[0]) as usize)) as u32;
        let tiles_tall = match tiles_wide == self.tile_counts[0] {
            true => (indices.len() / tiles_wide as usize)
                .min((self.tile_counts[1] - position[1]) as usize) as u32,
            false => 1,
        };
        indices.start += tiles_wide as usize * tiles_tall as usize;
        let origin: [_; AXES] = std::array::from_fn(|axis| {
            self.ranges[axis].start + position[axis] * self.size.get(axis).unwrap_or(&1)
        });
        let [width, height] = [(0, tiles_wide), (1, tiles_tall)].map(|(axis, tiles)| {
            self.size[axis].saturating_mul(tiles).min(self.ranges[axis].end - origin[axis])
        });
        Tile { origin, width, height }
    }
}

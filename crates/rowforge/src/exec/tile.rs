//! Running one tile, as [head, body and tail](super::row) segments. A segment runs in place if it can, and
//! is otherwise [staged](super::staging).

use std::ops::{Range, RangeInclusive};

use rowforge_codegen::{AlignedVector, KernelMetadata, Orientation, Stream, Window};
use rowforge_ir::id::Id;
use smallvec::SmallVec;

use super::counters::Counters;
use super::frame::{CollapsedRows, Frame};
use super::reduction::{COMBINER_EXTENT, count_accumulator_bytes};
use super::row::Stepping;
use super::tiling::STRIP_COLUMNS;
use super::{Job, Scratch, Tile};
use crate::Result;
use crate::memory::raw::raw_view::{AXES, RawView};
use crate::memory::raw::strided_ptr::StridedPtr2d;

/// A job that moves more bytes than this would evict its own results, so its stores bypass the cache.
const MIN_STREAMING_BYTES: u64 = 36 << 20;

pub(super) struct WindowBounds {
    /// The x offsets that the window reads.
    pub offsets: RangeInclusive<i64>,
    /// The columns for which the window needs no padded copy.
    pub interior: Range<i64>,
}

/// Runs tiles of one job on one thread.
pub(crate) struct TileExecutor<'a> {
    pub(super) frame: Frame<'a>,
    pub(super) window_bounds: SmallVec<WindowBounds, 2>,
    pub(super) staging: Scratch,
    /// The columns for which no window needs a padded copy.
    interior: Range<i64>,
    /// Whether the cells in a row of every input and output are contiguous.
    is_dense: bool,
    is_past_first_plane: bool,
    may_stream: bool,
    has_streamed: bool,
}

impl<'a> TileExecutor<'a> {
    /// Calls `body` with an executor. Returning the executor would move it, which slows a small launch.
    #[inline(always)]
    pub fn with(
        job: &'a Job<'a>,
        body: impl FnOnce(&mut TileExecutor<'_>) -> Result<()>,
    ) -> Result<()> {
        let native = job.code.native.as_ref().expect("only compiled code runs in tiles");
        let (metadata, mut memory) = (&native.metadata, Scratch::default());
        let mut executor = TileExecutor {
            frame: Frame::new(job, native, memory.vectors(metadata.frame_size)?),
            staging: Scratch::default(),
            window_bounds: SmallVec::new(),
            interior: 0..i64::MAX,
            is_dense: metadata.streams.iter().all(|stream| is_dense(job, stream)),
            is_past_first_plane: false,
            may_stream: false,
            has_streamed: false,
        };
        if !metadata.windows.is_empty() {
            executor.compute_window_bounds();
        }
        body(&mut executor)
    }

    /// Lets stores bypass the cache, if the job is too large for it.
    #[inline]
    pub fn allow_streaming(&mut self) -> &mut Self {
        let KernelMetadata { can_stream, is_repeatable, cell_bytes, .. } = *self.frame.metadata;
        let lens = self.frame.job.ranges.iter().map(|range| range.len() as u64);
        self.may_stream = can_stream
            && is_repeatable
            && lens.fold(cell_bytes, u64::saturating_mul) > MIN_STREAMING_BYTES;
        self
    }

    fn compute_window_bounds(&mut self) {
        let job = self.frame.job;
        for window in &self.frame.metadata.windows {
            let offsets = window.offsets(&self.frame.launch_values(&(0..1)));
            let (port, view) = (&job.code.kernel.ports[window.port], orient_view(window, job));
            let is_usable = view.strides[0] == port.ty.size() as isize
                && !view.is_empty()
                && !window.orientation.is_reversed();
            let interior = match is_usable {
                _ if window.orientation.is_skipped(view.dims[1]) => 0..i64::MAX,
                true => window.interior(view.dims[0], &offsets),
                false => 0..0,
            };
            self.interior =
                self.interior.start.max(interior.start)..self.interior.end.min(interior.end);
            self.window_bounds.push(WindowBounds { offsets, interior });
        }
    }

    /// The cells of an input or output in the current plane, from column 0 of row 0.
    #[inline(always)]
    pub(super) fn locate_cells(&self, stream: &Stream) -> StridedPtr2d {
        let view = &self.frame.job.views[stream.port];
        let base = if self.is_past_first_plane { self.locate_plane(view) } else { view.base };
        StridedPtr2d(base, [view.strides[0], view.strides[1]])
    }

    #[inline(never)]
    fn locate_plane(&self, view: &RawView) -> *mut u8 {
        let position = self.frame.read_header().position;
        view.at(&std::array::from_fn::<_, AXES, _>(|axis| {
            if axis < 2 { 0 } else { position[axis] as u32 }
        }))
    }

    /// Runs a tile of a kernel without tallies. No other thread may have any of its cells.
    #[inline(always)]
    pub fn run(&mut self, tile: &Tile) -> Result<()> {
        assert!(self.frame.metadata.tallies.is_empty());
        self.run_with_tallies_attached(tile)
    }

    /// As `run`, for a kernel that may have tallies.
    pub fn run_counting(&mut self, tile: &Tile, counters: &mut Counters<'_>) -> Result<()> {
        if !self.frame.metadata.tallies.is_empty() {
            let cell_count = u64::from(tile.width) * u64::from(tile.height);
            if cell_count > counters.max_cells {
                return tile.split().iter().try_for_each(|half| self.run_counting(half, counters));
            }
            counters.attach(&mut self.frame, cell_count)?;
        }
        self.run_with_tallies_attached(tile)
    }

    #[inline(always)]
    fn run_with_tallies_attached(&mut self, tile: &Tile) -> Result<()> {
        let (job, metadata) = (self.frame.job, self.frame.metadata);
        assert!(job.code.kernel.accumulator.is_none());
        self.enter_plane(tile);
        let (mut columns, mut rows) = (tile.columns(), tile.rows());
        let (x, y, width, height) =
            (columns.start, rows.start, i64::from(tile.width), i64::from(tile.height));
        if job.code.is_serial {
            return self.run_each_cell(columns, rows);
        }
        let is_contiguous = |stream: &Stream| {
            let strides = &job.views[stream.port].strides;
            strides[1] == strides[0].wrapping_mul(width as isize)
        };
        if height > 1
            && metadata.ignores_position
            && metadata.streams.iter().all(is_contiguous)
            && x + width * height < 1 << 30
        {
            self.frame.collapsed_rows = Some(CollapsedRows { origin: [x, y], width });
            (columns, rows) = (x..x + width * height, y..y + 1);
        } else if height > 1 && metadata.reads_down {
            return self.run_in_strips(columns, rows);
        }
        self.split_and_run(columns, rows)
    }

    /// For code that reads down a column: each cell of a row loads a cache line that the next rows reuse.
    #[inline(never)]
    fn run_in_strips(&mut self, mut columns: Range<i64>, rows: Range<i64>) -> Result<()> {
        while !columns.is_empty() {
            let is_last = columns.end - columns.start < STRIP_COLUMNS * 3 / 2;
            let end = if is_last { columns.end } else { columns.start + STRIP_COLUMNS };
            self.split_and_run(std::mem::replace(&mut columns.start, end)..end, rows.clone())?;
        }
        Ok(())
    }

    #[inline(never)]
    fn run_each_row(&mut self, columns: Range<i64>, rows: Range<i64>) -> Result<()> {
        rows.into_iter().try_for_each(|y| self.split_and_run(columns.clone(), y..y + 1))
    }

    #[inline(never)]
    fn run_each_cell(&mut self, columns: Range<i64>, rows: Range<i64>) -> Result<()> {
        rows.flat_map(|y| columns.clone().map(move |x| (x, y))).try_for_each(|(x, y)| {
            self.frame.job.cancellation.check()?;
            self.run_segment(x..x + 1, y..y + 1)
        })
    }

    #[inline(always)]
    fn attach_accumulators(&mut self, accumulators: &mut [AlignedVector]) {
        let size = self.frame.job.code.kernel.accumulator.as_ref().map_or(0, crate::Type::size);
        assert!(size_of_val(accumulators) >= count_accumulator_bytes(size));
        self.frame.header().accumulators = accumulators.as_mut_ptr().cast();
    }

    /// Runs a combiner, until lane 0 of `accumulators` holds the combination of all lanes.
    #[inline(always)]
    pub fn combine_lanes(&mut self, accumulators: &mut [AlignedVector]) -> Result<()> {
        assert!(self.frame.job.views.is_empty());
        self.attach_accumulators(accumulators);
        let [lane_count, level_count] = COMBINER_EXTENT.map(i64::from);
        if self.frame.job.code.is_serial {
            return (0..level_count).try_for_each(|level| {
                self.run_each_cell(0..lane_count >> (level + 1), level..level + 1)
            });
        }
        // SAFETY: a combiner has no port, and its accumulators are attached.
        unsafe { self.frame.call(0..lane_count / 2, 0..level_count) }
    }

    /// Runs a tile of a kernel that folds cells into `accumulators`.
    #[inline(always)]
    pub fn accumulate(&mut self, tile: &Tile, accumulators: &mut [AlignedVector]) -> Result<()> {
        self.attach_accumulators(accumulators);
        self.enter_plane(tile);
        let (columns, rows) = (tile.columns(), tile.rows());
        if self.frame.job.code.is_serial {
            return self.run_each_cell(columns, rows);
        }
        // Each accumulator must get its cells in row order, so only a sole segment spans several rows.
        match self.find_body(&columns, rows.start) {
            body if body == columns => self.split_and_run(columns, rows),
            body if body.is_empty() => self.run_segment(columns, rows),
            _ => self.run_each_row(columns, rows),
        }
    }

    #[inline(always)]
    fn enter_plane(&mut self, tile: &Tile) {
        self.frame.collapsed_rows = None;
        self.frame.header().position = self.frame.job.get_position(tile.origin);
        self.is_past_first_plane = tile.origin[2..].iter().fold(0, |bits, index| bits | index) != 0;
    }

    #[inline(always)]
    fn stepping(&self) -> Stepping {
        let KernelMetadata { step, is_repeatable, .. } = *self.frame.metadata;
        Stepping { step: step as i64, is_repeatable }
    }

    /// The body of `columns`, with the first output aligned in `row`.
    #[inline(always)]
    fn find_body(&self, columns: &Range<i64>, row: i64) -> Range<i64> {
        let (metadata, stepping) = (self.frame.metadata, self.stepping());
        stepping.find_body(columns, &self.interior, |column| {
            let output = metadata.streams.iter().find(|stream| stream.is_written);
            let Some(output) = output.filter(|_| self.is_dense) else { return 0 };
            let cell = self.locate_cells(output).offset(column as isize, row as isize);
            stepping.count_cells_to_align(cell.0, output.size, metadata.width.bytes())
        })
    }

    #[inline(always)]
    fn split_and_run(&mut self, columns: Range<i64>, rows: Range<i64>) -> Result<()> {
        let body = self.find_body(&columns, rows.start);
        if body == columns && self.is_dense {
            // SAFETY: a body is whole steps within the interior, and the cells are dense.
            return unsafe { self.run_in_place(columns, rows) };
        }
        self.run_segments(columns, body, rows)
    }

    #[inline(never)]
    fn run_segments(
        &mut self,
        columns: Range<i64>,
        body: Range<i64>,
        rows: Range<i64>,
    ) -> Result<()> {
        let [head, body, tail] = self.stepping().split(&columns, body);
        // A stencil's head and tail are too narrow for hardware prefetching, so the body runs first and
        // loads their rows. But an accumulator must get its cells in order, and an infinite loop must not
        // hide an earlier fault.
        let KernelMetadata { windows, polls, .. } = self.frame.metadata;
        let is_ordered =
            windows.is_empty() || *polls || self.frame.job.code.kernel.accumulator.is_some();
        let segments = if is_ordered { [head, body, tail] } else { [body, tail, head] };
        let mut segments = segments.into_iter().filter(|segment| !segment.is_empty());
        segments.try_for_each(|segment| self.run_segment(segment, rows.clone()))
    }

    /// Runs `columns` and `rows` of the current tile.
    fn run_segment(&mut self, columns: Range<i64>, rows: Range<i64>) -> Result<()> {
        let metadata = self.frame.metadata;
        let is_whole_steps = (columns.end - columns.start) & (metadata.step as i64 - 1) == 0;
        let is_interior = self.interior.start <= columns.start && columns.end <= self.interior.end;
        let has_no_cells = metadata.streams.is_empty() && metadata.windows.is_empty();
        if !(is_interior && ((is_whole_steps && self.is_dense) || has_no_cells)) {
            self.frame.header().streaming = 0;
            return self.run_staged(columns, rows);
        }
        // SAFETY: the columns are within the interior, and are whole steps of dense cells if there are any.
        unsafe { self.run_in_place(columns, rows) }
    }

    /// Runs `columns` and `rows` of the current tile on the host's memory.
    ///
    /// # Safety
    ///
    /// `columns` must be whole steps of dense cells, within `self.interior`.
    #[inline(always)]
    unsafe fn run_in_place(&mut self, columns: Range<i64>, rows: Range<i64>) -> Result<()> {
        self.attach_host_memory();
        if self.may_stream {
            self.stream_if_aligned(columns.start, &rows);
        }
        // SAFETY: whole steps within the interior stay inside the views, the tile belongs to this thread,
        // and tallies and accumulators are attached.
        unsafe { self.frame.call(columns, rows) }
    }

    #[inline(never)]
    fn stream_if_aligned(&mut self, column: i64, rows: &Range<i64>) {
        let metadata = self.frame.metadata;
        let is_aligned = |cells: StridedPtr2d| {
            let stride = if rows.end - rows.start > 1 { cells.1[1] as usize } else { 0 };
            let first = cells.offset(column as isize, rows.start as isize).0.addr();
            (first | stride).is_multiple_of(metadata.width.bytes())
        };
        let mut outputs = metadata.streams.iter().filter(|stream| stream.is_written);
        let is_streaming = outputs.all(|output| is_aligned(self.locate_cells(output)));
        self.frame.header().streaming = is_streaming.into();
        self.has_streamed |= is_streaming;
    }

    /// Points the plane of every input, output and window at the host's memory.
    #[inline(always)]
    pub(super) fn attach_host_memory(&mut self) {
        let metadata = self.frame.metadata;
        for stream in &metadata.streams {
            self.frame.set_stream(stream.port, self.locate_cells(stream));
        }
        for (window, plane) in metadata.windows.iter().zip(self.frame.job.views.len()..) {
            let mut buffer = *self.frame.plane(window.port.index());
            if window.orientation != Orientation::RowMajor {
                buffer.strides.swap(0, 1);
            }
            *self.frame.plane(plane) = buffer;
        }
    }
}

impl Drop for TileExecutor<'_> {
    /// Streaming stores are not ordered with the release store that ends this thread's work.
    #[inline]
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        if self.has_streamed {
            // SAFETY: every x86-64 CPU has SSE.
            unsafe { std::arch::x86_64::_mm_sfence() };
        }
    }
}

#[inline]
pub(super) fn is_dense(job: &Job<'_>, stream: &Stream) -> bool {
    job.views[stream.port].strides[0] == stream.size as isize
}

/// The buffer of `window`, with its axes in the window's order.
#[inline]
pub(super) fn orient_view(window: &Window, job: &Job<'_>) -> RawView {
    let mut view = job.views[window.port.index()];
    if window.orientation != Orientation::RowMajor {
        view.dims.swap(0, 1);
        view.strides.swap(0, 1);
    }
    view
}

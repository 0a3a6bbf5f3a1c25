//! Running a segment that cannot run in place, through copies in scratch memory.
//!
//! Cells that are not dense, or that end within a step, are copied to scratch memory, and back if they
//! are written. The region that a window reads at the edge of its buffer is copied too, and padded by
//! the edge rule. No byte outside a view is accessed.

use std::ops::{Range, RangeInclusive};

use rowforge_codegen::Stream;
use rowforge_codegen::abi::VECTOR_ALIGN;
use smallvec::SmallVec;

use super::TileExecutor;
use super::border::{Border, PaddedPlane};
use super::frame::CollapsedRows;
use super::row::round_up;
use super::tile::{WindowBounds, is_dense, orient_view};
use crate::memory::raw::copy::copy_cells;
use crate::memory::raw::strided_ptr::StridedPtr2d;
use crate::{Error, Result};

/// Copies are made about this many bytes at a time, to stay in the first-level cache.
const CHUNK_BYTES: i64 = 16 << 10;
/// The maximum size of the copies for one step.
const MAX_STAGED_BYTES: usize = 1 << 30;

/// In a region with more rows than this, the rows have no space for whole steps.
const MAX_PADDED_ROWS: u128 = 1024;

/// The region of a buffer that a window reads, and the layout of its padded copy.
struct PaddedRegion {
    window: usize,
    columns: RangeInclusive<i64>,
    /// The rows and the planes.
    lines: [RangeInclusive<u32>; 2],
    /// The size of a cell and of a row of the copy, and the copy's offset in scratch memory.
    cell_size: usize,
    pitch: usize,
    offset: usize,
}

fn count_lines(lines: &RangeInclusive<u32>) -> usize {
    (lines.end() - lines.start()) as usize + 1
}

/// The start of each chunk of `len` in `range`. `step_by` would divide.
fn list_starts(range: &Range<i64>, len: i64) -> impl Iterator<Item = i64> {
    std::iter::successors(Some(range.start), move |start| {
        Some(start + len).filter(|&next| next < range.end)
    })
}

/// Assigns offsets in scratch memory, and holds the total size.
#[derive(Default)]
struct BumpAllocator(u128);

impl BumpAllocator {
    fn allocate(&mut self, bytes: u128) -> usize {
        let start = self.0.next_multiple_of(VECTOR_ALIGN as u128);
        self.0 = start + bytes.min(1 << 100);
        start as usize
    }
}

impl TileExecutor<'_> {
    /// Runs a segment of a tile, one chunk at a time.
    #[inline(never)]
    pub(super) fn run_staged(&mut self, columns: Range<i64>, rows: Range<i64>) -> Result<()> {
        let (metadata, width) = (self.frame.metadata, columns.end - columns.start);
        let (step, cells) =
            (metadata.step as i64, CHUNK_BYTES / (metadata.cell_bytes as i64).max(1));
        // A window's span is copied again for each chunk, so chunks grow with it.
        let span = |WindowBounds { offsets, .. }: &WindowBounds| offsets.end() - offsets.start();
        let span = self.window_bounds.iter().map(span).max().unwrap_or(0).min(1 << 16);
        // Rows share their neighbours or, in a transposed view, their cache lines.
        let is_transposed = |stream: &Stream| {
            let [x_stride, y_stride] = self.locate_cells(stream).1.map(isize::unsigned_abs);
            x_stride > VECTOR_ALIGN && y_stride < VECTOR_ALIGN
        };
        let is_tall = (!metadata.windows.is_empty() || metadata.streams.iter().any(is_transposed))
            && self.frame.job.code.kernel.accumulator.is_none();
        let min_rows = if is_tall { 16 } else { 1 };
        let chunk_width =
            round_up((cells / min_rows).max(4 * span).max(1), step).min(round_up(width, step));
        let collapses_rows =
            width < step && metadata.ignores_position && self.frame.collapsed_rows.is_none();
        let chunk_height = (cells / if collapses_rows { width } else { chunk_width }).max(min_rows);
        let chunk_height = if chunk_width < width { min_rows } else { chunk_height };
        let chunk_height = round_up(chunk_height, metadata.rows.into());
        for y in list_starts(&rows, chunk_height) {
            for x in list_starts(&columns, chunk_width) {
                // With a wide span, one chunk takes longer than the interval between cancellation
                // checks.
                if span > cells {
                    self.frame.job.cancellation.check()?;
                }
                self.run_chunk(
                    x..columns.end.min(x + chunk_width),
                    y..rows.end.min(y + chunk_height),
                    collapses_rows,
                )?;
            }
        }
        Ok(())
    }

    fn run_chunk(
        &mut self,
        columns: Range<i64>,
        rows: Range<i64>,
        collapses_rows: bool,
    ) -> Result<()> {
        let (metadata, job) = (self.frame.metadata, self.frame.job);
        let (width, height) = (columns.end - columns.start, rows.end - rows.start);
        let (step, size) = (metadata.step as i64, [width as usize, height as usize]);
        // If cells may run twice, the last step moves back instead of reaching past the end.
        let padded_width =
            if metadata.is_repeatable && width > step { width } else { round_up(width, step) };
        let row_cells = if collapses_rows { width } else { round_up(width, step) };

        let mut allocator = BumpAllocator::default();
        let mut copied = SmallVec::<(&Stream, usize), 4>::new();
        for stream in
            metadata.streams.iter().filter(|it| width != padded_width || !is_dense(job, it))
        {
            let bytes = round_up(row_cells * height, step) as u128 * stream.size as u128;
            copied.push((stream, allocator.allocate(bytes)));
        }
        let mut regions = SmallVec::<PaddedRegion, 2>::new();
        for (window, WindowBounds { interior, .. }) in self.window_bounds.iter().enumerate() {
            if columns.start < interior.start || interior.end < columns.start + padded_width {
                regions.push(self.allocate_region(
                    window,
                    &columns,
                    padded_width,
                    &rows,
                    &mut allocator,
                ));
            }
        }
        if allocator.0 > MAX_STAGED_BYTES as u128 {
            let what = format!(
                "the staging memory for the neighbours that {:?} reads",
                job.code.kernel.name
            );
            return Err(Error::TooLarge { what, found: allocator.0, limit: MAX_STAGED_BYTES });
        }
        let scratch = self.staging.bytes(allocator.0 as usize)?.as_mut_ptr();

        let (x, y) = (columns.start as isize, rows.start as isize);
        let locate_copy = |stream: &Stream, offset| {
            let strides = [1, row_cells as isize].map(|cells| cells * stream.size as isize);
            StridedPtr2d(scratch.wrapping_add(offset), strides)
        };
        self.attach_host_memory();
        for &(stream, offset) in &copied {
            let (cells, copy) =
                (self.locate_cells(stream).offset(x, y), locate_copy(stream, offset));
            if stream.is_read {
                // SAFETY: the chunk is within the view, and its copy has been allocated in `scratch`.
                unsafe { copy_cells(metadata.width, stream.size, cells, copy, size) };
            }
            self.frame.set_stream(stream.port, copy.offset(-x, -y));
        }
        regions.iter().for_each(|region| self.fill_region(region, scratch));

        let previous = self.frame.collapsed_rows;
        // SAFETY: each stream and window either is valid in place for these whole steps, or has a copy
        // that is large enough. The tile belongs to this thread, and tallies and accumulators are
        // attached.
        unsafe {
            if collapses_rows {
                self.frame.collapsed_rows =
                    Some(CollapsedRows { origin: [columns.start, rows.start], width });
                let cells = columns.start..columns.start + width * height;
                self.frame.call(cells, rows.start..rows.start + 1)?;
            } else if padded_width & (step - 1) == 0 {
                self.frame.call(columns, rows)?;
            } else {
                self.frame.call(columns.start..columns.start + (width & -step), rows.clone())?;
                self.frame.call(columns.end - step..columns.end, rows)?;
            }
        }
        self.frame.collapsed_rows = previous;
        for &(stream, offset) in copied.iter().filter(|(stream, _)| stream.is_written) {
            let (cells, copy) =
                (self.locate_cells(stream).offset(x, y), locate_copy(stream, offset));
            // SAFETY: the chunk is within a view that the job borrows exclusively, and the row loop has
            // stored every byte of its copy.
            unsafe { copy_cells(metadata.width, stream.size, copy, cells, size) };
        }
        Ok(())
    }

    /// Allocates the copy for a window that reads outside its buffer. The copy has space for what
    /// `padded_width` columns read, but lanes past `columns` get unspecified values.
    #[inline]
    fn allocate_region(
        &self,
        index: usize,
        columns: &Range<i64>,
        padded_width: i64,
        rows: &Range<i64>,
        allocator: &mut BumpAllocator,
    ) -> PaddedRegion {
        let (job, launch_values) = (self.frame.job, self.frame.launch_values(rows));
        let (window, offsets) =
            (&self.frame.metadata.windows[index], &self.window_bounds[index].offsets);
        let (dims, size) =
            (orient_view(window, job).dims, job.code.kernel.ports[window.port].ty.size());
        let lines =
            [window.lines(1, dims[1], &launch_values), window.lines(2, dims[2], &launch_values)];
        let read = window.columns(columns, offsets);
        let capacity = window.columns(&(columns.start..columns.start + padded_width), offsets);
        let [used, capacity] =
            [&read, &capacity].map(|it| (it.end() - it.start() + 1) as usize * size);
        let rows = count_lines(&lines[0]) as u128 * count_lines(&lines[1]) as u128;
        // In a tall region, lanes past `columns` read into the next row. Otherwise the copy of a narrow
        // buffer would be many times its size.
        let pitch = if rows > MAX_PADDED_ROWS { used } else { capacity };
        // Loads at offset 0 are aligned, unless rows are so short that packing them is better.
        let pitch = if pitch > VECTOR_ALIGN { pitch.next_multiple_of(VECTOR_ALIGN) } else { pitch };
        let skip = (*offsets.start() as usize).wrapping_mul(size) % VECTOR_ALIGN;
        let bytes = pitch as u128 * (rows - 1) + pitch.max(capacity) as u128;
        let offset = allocator.allocate(skip as u128 + bytes).wrapping_add(skip);
        PaddedRegion { window: index, columns: read, lines, cell_size: size, pitch, offset }
    }

    fn fill_region(&mut self, region: &PaddedRegion, scratch: *mut u8) {
        let (job, metadata, cell_size) = (self.frame.job, self.frame.metadata, region.cell_size);
        let window = &metadata.windows[region.window];
        let (view, [rows, planes]) = (orient_view(window, job), &region.lines);
        let (row_count, pitch) = (count_lines(rows), region.pitch as isize);
        let copy = StridedPtr2d(scratch.wrapping_add(region.offset), [cell_size as isize, pitch])
            .offset(-*region.columns.start() as isize, 0);
        let padded_planes = (0..count_lines(planes)).map(|plane| {
            let source = view.at(&[0, *rows.start(), planes.start() + plane as u32]);
            let source = StridedPtr2d(source, [view.strides[0], view.strides[1]]);
            PaddedPlane { cell_size, source, target: copy.offset(0, (plane * row_count) as isize) }
        });
        let is_reversed = window.orientation.is_reversed();
        let border = Border { edge: window.edges[0], width: view.dims[0], is_reversed };
        // SAFETY: resolved columns and the window's lines are within the buffer, and an empty buffer has
        // one cell with zero strides. The region has been allocated in `scratch`.
        unsafe {
            border.pad_rows(metadata.width, region.columns.clone(), row_count, padded_planes)
        };
        let plane = self.frame.plane(job.views.len() + region.window);
        let lines_before = *rows.start() as isize + *planes.start() as isize * row_count as isize;
        plane.base = copy.offset(0, -lines_before).0;
        plane.strides = [cell_size as isize, pitch, pitch * row_count as isize];
    }
}

//! A sliding window of rows of an intermediate image. The manual calls it a strip.

use std::ops::Range;

use rowforge_codegen::AlignedVector;

use super::Scratch;
use super::border::{Border, PaddedPlane};
use crate::memory::raw::raw_view::{AXES, RawView};
use crate::memory::raw::strided_ptr::StridedPtr2d;
use crate::{Edge, Result, VectorWidth};

const CACHE_LINE_BYTES: usize = size_of::<AlignedVector>();

/// A rectangle of each of an image's planes. The planes are interleaved by row.
#[derive(Debug, Default)]
pub(crate) struct LineBuffer {
    memory: Scratch,
    /// The columns that are computed.
    pub columns: Range<u32>,
    /// `columns`, extended by an apron outside the image.
    span: Range<i64>,
    /// The stored rows, and the subset that is still to be computed.
    rows: Range<u32>,
    pub pending_rows: Range<u32>,
    /// For each plane, the byte offset of the first cell of `span` in a row, and the cell size.
    planes: Vec<(usize, usize)>,
    pitch: usize,
}

impl LineBuffer {
    /// Discards all rows, and sets the layout for `columns` and for planes with cells of `sizes` bytes.
    pub fn reset(
        &mut self,
        columns: Range<u32>,
        span: Range<i64>,
        sizes: impl Iterator<Item = usize>,
    ) {
        assert!(span.start <= columns.start.into() && i64::from(columns.end) <= span.end);
        let mut end = 0;
        self.planes.clear();
        self.planes.extend(sizes.map(|size| {
            // Columns are aligned as they would be in an aligned image.
            let start =
                end + (span.start * size as i64).rem_euclid(CACHE_LINE_BYTES as i64) as usize;
            end = (start + (span.end - span.start) as usize * size)
                .next_multiple_of(CACHE_LINE_BYTES);
            (start, size)
        }));
        // An odd number of cache lines per row maps adjacent rows to different cache sets.
        self.pitch = end | CACHE_LINE_BYTES;
        (self.columns, self.span, self.rows, self.pending_rows) = (columns, span, 0..0, 0..0);
    }

    /// Moves the window to the `required` rows, and keeps those that are already computed.
    #[inline]
    pub fn slide(&mut self, required: Range<u32>) -> Result<()> {
        if required.is_empty() {
            self.pending_rows = 0..0;
        } else if self.rows.contains(&required.start) {
            let kept = (required.start - self.rows.start) as usize..self.rows.len();
            self.memory.bytes(kept.end * self.pitch)?.copy_within(kept.start * self.pitch.., 0);
            self.pending_rows = self.rows.end..required.end.max(self.rows.end);
            self.rows = required.start..self.pending_rows.end;
        } else {
            (self.rows, self.pending_rows) = (required.clone(), required);
        }
        self.reserve(self.rows.len())
    }

    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        self.memory.bytes(rows.saturating_mul(self.pitch)).map(drop)
    }

    /// Discards all rows, and returns their memory to the thread's pool.
    #[inline]
    pub fn release(&mut self) {
        self.memory.release();
        (self.rows, self.pending_rows) = (0..0, 0..0);
    }

    /// The translation from image coordinates to those of [`buffer`](Self::buffer).
    pub fn shift(&self) -> [i32; 2] {
        [-self.span.start as i32, -(self.rows.start as i32)]
    }

    /// A view of all stored cells of `plane`, which is entirely within `memory`.
    #[inline]
    pub fn buffer(&mut self, plane: usize) -> RawView {
        let (start, size) = self.planes[plane];
        let (mut strides, mut dims) = ([0; AXES], [1; AXES]);
        strides[..2].copy_from_slice(&[size as isize, self.pitch as isize]);
        dims[..2]
            .copy_from_slice(&[(self.span.end - self.span.start) as u32, self.rows.len() as u32]);
        let base = self.memory.as_mut_ptr(self.rows.len() * self.pitch).wrapping_add(start);
        RawView { base, strides, dims, level_and_face: [0; 2] }
    }

    /// A view of `plane` in image coordinates. Only `columns` and `rows` may be accessed.
    #[inline]
    pub fn cells(&mut self, plane: usize, columns: &Range<u32>, rows: &Range<u32>) -> RawView {
        let contains = |stored: &Range<u32>, used: &Range<u32>| {
            stored.start <= used.start && used.end <= stored.end
        };
        assert!(contains(&self.columns, columns) && contains(&self.rows, rows));
        let (view, [x, y]) = (self.buffer(plane), self.shift().map(|shift| shift as isize));
        let base = view.base.wrapping_offset(x * view.strides[0] + y * view.strides[1]);
        RawView { base, ..view }
    }

    /// Fills the apron of the pending rows by the rule `edge`, for an image of `width` columns.
    pub fn fill_apron(&mut self, edge: Edge, width: u32) {
        let border = Border { edge, width, is_reversed: false };
        let (y, row_count) = (self.pending_rows.start, self.pending_rows.len());
        assert!(self.rows.start <= y && self.pending_rows.end <= self.rows.end && width > 0);
        let (pitch, span) = (self.pitch, &self.span);
        let memory = self.memory.as_mut_ptr(self.rows.len() * pitch);
        let planes = self.planes.iter().map(|&(start, cell_size)| {
            let cells =
                StridedPtr2d(memory.wrapping_add(start), [cell_size as isize, pitch as isize]);
            let cells = cells.offset(-span.start as isize, (y - self.rows.start) as isize);
            PaddedPlane { cell_size, source: cells, target: cells }
        });
        for apron in [span.start..=-1, width.into()..=span.end - 1] {
            assert!(apron.clone().all(|column| span.contains(&border.resolve(column))));
            // SAFETY: the rows and the apron are within `memory`. The apron is outside the image, and
            // its sources are inside the image and have just been checked to be stored.
            unsafe { border.pad_rows(VectorWidth::Bits128, apron, row_count, planes.clone()) };
        }
    }
}

//! The plain loops: rayon over bands of rows, and iterators over slices, which LLVM vectorises.

use std::array::from_fn;

use rayon::prelude::*;
use rowforge::Plain;

use crate::image::{BenchmarkImage, ImageLayout, RowSpan};

/// The minimum number of cells in one rayon task.
const BAND_CELLS: usize = 8192;

/// An output that a plain loop is about to fill.
pub struct BaselineOutput<'a, T: Plain> {
    pub image: &'a mut BenchmarkImage<T>,
    pub is_parallel: bool,
}

type BandWork<'a, T> = dyn Fn((usize, &mut [T])) + Sync + 'a;

impl<T: Plain> BaselineOutput<'_, T> {
    /// Calls `work` with the index and the cells of each band. `dyn` avoids instantiating rayon for
    /// each loop.
    fn for_each_band(self, cells: usize, work: &BandWork<'_, T>) {
        let all = &mut self.image.cells.as_mut_slice()[self.image.layout.first..];
        match self.is_parallel {
            true => all.par_chunks_mut(cells).enumerate().for_each(work),
            false => all.chunks_mut(cells).enumerate().for_each(work),
        }
    }

    /// Calls `fill` on each row, or on chunks of the row of a 1D image.
    pub fn for_each_span(self, fill: impl Fn(RowSpan, &mut [T]) + Sync) {
        let layout @ ImageLayout { shape, stride, .. } = self.image.layout;
        if layout.rows() == 1 {
            return self.for_each_band(BAND_CELLS, &|(band, cells)| {
                fill(RowSpan { x: band * BAND_CELLS, y: 0, len: cells.len() }, cells);
            });
        }
        let (rows, len) = (BAND_CELLS.div_ceil(stride), shape.width());
        self.for_each_band(rows * stride, &|(band, cells)| {
            for (y, row) in (band * rows..).zip(cells.chunks_mut(stride)) {
                fill(RowSpan { x: 0, y, len }, &mut row[..len]);
            }
        });
    }

    pub fn map<A: Plain>(self, a: &BenchmarkImage<A>, cell: impl Fn(A) -> T + Sync) {
        self.for_each_span(|span, out| {
            out.iter_mut().zip(a.at(span)).for_each(|(out, &a)| *out = cell(a))
        });
    }

    pub fn zip<A: Plain, B: Plain>(
        self,
        a: &BenchmarkImage<A>,
        b: &BenchmarkImage<B>,
        cell: impl Fn(A, B) -> T + Sync,
    ) {
        self.for_each_span(|span, out| {
            for ((out, &a), &b) in out.iter_mut().zip(a.at(span)).zip(b.at(span)) {
                *out = cell(a, b);
            }
        });
    }

    /// Fills each cell from its position and the 3x3 cells around it, with the edges repeated.
    pub fn stencil<A: Plain>(
        self,
        image: &BenchmarkImage<A>,
        cell: impl Fn([usize; 2], [[A; 3]; 3]) -> T + Sync,
    ) {
        self.for_each_span(|RowSpan { y, .. }, out| {
            let rows = neighbours(y, image.layout.rows()).map(|y| image.row(y));
            fill_stencil_row(rows, out, |x, window| cell([x, y], window));
        });
    }
}

/// The indices `at - 1`, `at` and `at + 1`, clamped to `0..len`.
#[inline]
pub fn neighbours(at: usize, len: usize) -> [usize; 3] {
    [at.saturating_sub(1), at, (at + 1).min(len - 1)]
}

/// Fills each cell from three adjacent cells of each row. Only the two end cells apply the edge rule.
#[inline]
pub fn fill_stencil_row<A: Copy, T, const ROWS: usize>(
    rows: [&[A]; ROWS],
    out: &mut [T],
    cell: impl Fn(usize, [[A; 3]; ROWS]) -> T,
) {
    let len = out.len();
    for x in [0, len - 1] {
        out[x] = cell(x, from_fn(|row| neighbours(x, len).map(|x| rows[row][x])));
    }
    // Slices of equal length let LLVM remove the bounds checks.
    let inner = &mut out[1..len - 1];
    let columns: [[&[A]; 3]; ROWS] = from_fn(|row| from_fn(|dx| &rows[row][dx..][..inner.len()]));
    for x in 0..inner.len() {
        inner[x] = cell(x + 1, from_fn(|row| from_fn(|dx| columns[row][dx][x])));
    }
}

//! Splitting a row into head, body and tail.
//!
//! Generated code handles one case: whole steps, with every neighbour inside its buffer. The *body* is
//! the part of a row for which that holds. The *head* and the *tail* are the columns before and after it.

use std::ops::Range;

/// A row of at least this many steps is worth one more step, to align its stores.
const MIN_STEPS_TO_ALIGN: i64 = 8;

/// The step of a row loop.
#[derive(Clone, Copy)]
pub(super) struct Stepping {
    /// The columns in a step, a power of two.
    pub step: i64,
    /// Whether running a cell twice has the same effect as running it once.
    pub is_repeatable: bool,
}

impl Stepping {
    /// The whole steps of `columns` that are within `interior`. `get_misalignment` gives the number of
    /// columns from a given one to the next aligned one.
    #[inline(always)]
    pub fn find_body(
        self,
        columns: &Range<i64>,
        interior: &Range<i64>,
        get_misalignment: impl FnOnce(i64) -> i64,
    ) -> Range<i64> {
        let mut start =
            columns.start + round_up((interior.start - columns.start).max(0), self.step);
        if self.is_repeatable && columns.end - start >= MIN_STEPS_TO_ALIGN * self.step {
            start += get_misalignment(start);
        }
        let len = (columns.end.min(interior.end) - start) & -self.step;
        if len > 0 { start..start + len } else { columns.start..columns.start }
    }

    /// The head, body and tail of `columns`. If cells are repeatable, the head and the tail overlap the
    /// body to become whole steps.
    #[inline(always)]
    pub fn split(self, columns: &Range<i64>, body: Range<i64>) -> [Range<i64>; 3] {
        let extend = |len: i64| match round_up(len, self.step) {
            extended if self.is_repeatable && extended <= columns.end - columns.start => extended,
            _ => len,
        };
        let head = columns.start..columns.start + extend(body.start - columns.start);
        let tail = columns.end - extend(columns.end - body.end)..columns.end;
        [head, body, tail]
    }

    /// The number of cells of `cell_size` bytes from `cell` to the next address that is a multiple of
    /// `vector_bytes`, or 0 if no cell within a step starts there.
    #[inline(always)]
    pub fn count_cells_to_align(self, cell: *mut u8, cell_size: usize, vector_bytes: usize) -> i64 {
        let gap = cell.addr().wrapping_neg() & (vector_bytes - 1);
        let fits =
            gap != 0 && gap.is_multiple_of(cell_size) && gap / cell_size < self.step as usize;
        if fits { (gap / cell_size) as i64 } else { 0 }
    }
}

/// Rounds `len` up to a multiple of `step`, which is a power of two.
#[inline]
pub(super) fn round_up(len: i64, step: i64) -> i64 {
    (len + step - 1) & -step
}

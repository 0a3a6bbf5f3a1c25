//! Padding rows beyond their ends, by an edge rule.

use std::ops::RangeInclusive;

use crate::memory::raw::copy::copy_cells;
use crate::memory::raw::strided_ptr::StridedPtr2d;
use crate::{Edge, VectorWidth};

/// The mapping from a column of a padded row to one of the `width` columns of its source.
#[derive(Clone, Copy)]
pub(super) struct Border {
    pub edge: Edge,
    pub width: u32,
    /// Whether column `x` stands for `!x`.
    pub is_reversed: bool,
}

/// A plane to pad. Both pointers are at column 0 of the first row.
pub(super) struct PaddedPlane {
    pub cell_size: usize,
    pub source: StridedPtr2d,
    pub target: StridedPtr2d,
}

impl Border {
    /// Fills `columns` of `row_count` rows in the target of each of `planes`.
    ///
    /// # Safety
    ///
    /// Those cells of each target must be writable. The source cells that they map to must be readable,
    /// and must not overlap them. The CPU must support `vectors`.
    #[inline]
    pub unsafe fn pad_rows(
        self,
        vectors: VectorWidth,
        columns: RangeInclusive<i64>,
        row_count: usize,
        planes: impl Iterator<Item = PaddedPlane> + Clone,
    ) {
        let (mut column, last) = columns.into_inner();
        while column <= last {
            let (first_source, direction, len) = self.find_run(column, last);
            for PaddedPlane { cell_size, source, target } in planes.clone() {
                let mut source = source.offset(first_source as isize, 0);
                source.1[0] *= direction as isize;
                let (target, size) = (target.offset(column as isize, 0), [len as usize, row_count]);
                // SAFETY: the run is part of `columns`, and `source` steps through the cells that it maps
                // to. The caller guarantees that both are accessible and disjoint.
                unsafe { copy_cells(vectors, cell_size, source, target, size) };
            }
            column += len;
        }
    }

    #[inline]
    pub fn resolve(self, column: i64) -> i64 {
        // Kernels compute columns in `i32`, which wraps.
        self.edge.resolve(column as i32 ^ -i32::from(self.is_reversed), self.width).into()
    }

    /// The longest run from `column`, up to `last`, whose sources have a constant difference. Returns its
    /// first source, that difference (1, -1 or 0) and its length.
    #[inline]
    fn find_run(self, column: i64, last: i64) -> (i64, i64, i64) {
        let source = self.resolve(column);
        let direction =
            Some(self.resolve(column + 1) - source).filter(|it| it.abs() <= 1).unwrap_or(0);
        let is_interior = source == column && direction == 1 && !self.is_reversed;
        let mut end = if is_interior { i64::from(self.width) } else { column + 1 };
        while end <= last && self.resolve(end) == source + direction * (end - column) {
            end += 1;
        }
        (source, direction, end.min(last + 1) - column)
    }
}

//! The cells that one run covers.

use std::ops::Range;

use crate::exec::Bounds;
use crate::memory::raw::raw_view::AXES;
use crate::{Error, Result, Shape};

/// The largest input that a reduction accepts without overflow.
#[derive(Clone, Copy, Debug)]
pub(super) enum Capacity {
    Any,
    /// This many cells in the launch's range.
    Cells(u64),
    /// This many rows in the whole view.
    Rows(u64),
}

/// A launch's range within its cells.
#[derive(Debug)]
pub(super) struct CellRange {
    dims: [u32; AXES],
    ranges: [Range<u32>; AXES],
}

impl CellRange {
    /// Fails if the range exceeds `capacity`.
    #[inline]
    pub fn new(shape: Shape, bounds: &Bounds, capacity: Capacity) -> Result<Self> {
        let dims = shape.dims()?;
        let ranges = bounds.ranges_within(&dims)?;
        let cells = Shape(ranges.clone().map(|range| range.len())).cells();
        let (what, found, limit) = match capacity {
            Capacity::Cells(limit) => ("cells", cells, limit),
            Capacity::Rows(limit) if cells > 0 => ("rows", shape.cells() / shape.width(), limit),
            _ => return Ok(Self { dims, ranges }),
        };
        if found as u64 > limit {
            let what = format!("the number of {what} in this reduction");
            return Err(Error::TooLarge { what, found: found as u128, limit: limit as usize });
        }
        Ok(Self { dims, ranges })
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.iter().any(Range::is_empty)
    }

    pub fn first(&self) -> [usize; AXES] {
        self.ranges.clone().map(|range| range.start as usize)
    }

    /// The position of a cell, from its column and its row among all rows, in or out of the range.
    pub fn position(&self, [x, mut row]: [u32; 2]) -> [usize; AXES] {
        let mut position = [x as usize; AXES];
        for (at, &len) in position.iter_mut().zip(&self.dims).skip(1) {
            (*at, row) = ((row % len) as usize, row / len);
        }
        position
    }
}

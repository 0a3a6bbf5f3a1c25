//! Sizes in up to seven dimensions.

use std::fmt;

use crate::Axis;

pub(crate) const AXES: usize = Axis::RANGED;

/// The number of cells along x, y, z and up to four array dimensions. It converts from `width`,
/// `(width, height)`, `(width, height, depth)` and arrays; missing dimensions are 1.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape(pub [usize; AXES]);

impl Shape {
    /// The number of columns.
    pub fn width(&self) -> usize {
        self.0[0]
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.0[1]
    }

    /// The number of planes.
    pub fn depth(&self) -> usize {
        self.0[2]
    }

    /// The number of cells, or `usize::MAX` if that overflows.
    #[inline]
    pub fn cells(&self) -> usize {
        self.0.iter().fold(1, |cells, &len| len.saturating_mul(cells))
    }

    #[inline]
    pub(crate) fn from_dims(dims: [u32; AXES]) -> Self {
        Self(dims.map(|len| len as usize))
    }
}

impl<const N: usize> From<[usize; N]> for Shape {
    #[inline]
    fn from(dims: [usize; N]) -> Self {
        const { assert!(N <= AXES, "a shape has at most seven dimensions") };
        Self(std::array::from_fn(|axis| dims.get(axis).copied().unwrap_or(1)))
    }
}

impl From<usize> for Shape {
    #[inline]
    fn from(width: usize) -> Self {
        [width].into()
    }
}

impl From<(usize, usize)> for Shape {
    fn from((width, height): (usize, usize)) -> Self {
        [width, height].into()
    }
}

impl From<(usize, usize, usize)> for Shape {
    fn from((width, height, depth): (usize, usize, usize)) -> Self {
        [width, height, depth].into()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.0.iter().rposition(|&len| len != 1).unwrap_or(0);
        write!(f, "{}", self.0[0])?;
        self.0[1..=shown].iter().try_for_each(|len| write!(f, "x{len}"))
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Shape({self})")
    }
}

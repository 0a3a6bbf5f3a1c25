//! The mip levels and cube faces of an allocation.

use std::fmt;

use rowforge_ir::sample::MipLevel;

use crate::Shape;

/// A face of a cube map. Kernels see it as its position in [`ALL`](Self::ALL).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "named after their directions")]
pub enum Face {
    #[default]
    PositiveX,
    NegativeX,
    PositiveY,
    NegativeY,
    PositiveZ,
    NegativeZ,
}

impl Face {
    /// Every face, in memory order.
    pub const ALL: [Self; 6] = {
        use Face::*;
        [PositiveX, NegativeX, PositiveY, NegativeY, PositiveZ, NegativeZ]
    };
}

/// The shape, mip levels and cube faces of an [`Allocation`](crate::Allocation). Any value that
/// converts to a [`Shape`] converts to a layout with one level and one face.
///
/// ```
/// use rowforge::{Layout, Shape};
///
/// let layout = Layout::new((20, 5)).mipmapped();
/// assert_eq!((layout.levels(), layout.level_shape(3)), (5, Some(Shape::from((2, 1)))));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: Shape,
    levels: usize,
    faces: usize,
}

/// Levels halve x, y and z, and keep the array dimensions.
pub(crate) const HALVED_AXES: usize = 3;

impl Layout {
    /// One level of one face.
    pub fn new(shape: impl Into<Shape>) -> Self {
        Self { shape: shape.into(), levels: 1, faces: 1 }
    }

    /// Adds every mip level down to a single cell. Each has half the width, height and depth of the
    /// previous one, rounded down to no less than 1. An empty shape has one level.
    #[must_use]
    pub fn mipmapped(self) -> Self {
        let longest = self.shape.0[..HALVED_AXES].iter().fold(1, |longest, &len| len.max(longest));
        Self {
            levels: if self.shape.cells() == 0 { 1 } else { longest.ilog2() as usize + 1 },
            ..self
        }
    }

    /// Makes the layout a cube map of six faces. The depth must be 1.
    #[must_use]
    pub fn cube(self) -> Self {
        Self { faces: Face::ALL.len(), ..self }
    }

    /// The size of level 0.
    #[inline]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The number of mip levels.
    pub fn levels(&self) -> usize {
        self.levels
    }

    /// All six faces of a cube map, and otherwise only the first.
    pub fn faces(&self) -> &'static [Face] {
        &Face::ALL[..self.faces]
    }

    /// The size of a level, if there is such a level.
    pub fn level_shape(&self, level: usize) -> Option<Shape> {
        self.level_shapes().nth(level)
    }

    /// The number of cells in all levels of all faces, or `usize::MAX` if that overflows.
    pub fn cells(&self) -> usize {
        self.cells_before(self.levels).saturating_mul(self.faces)
    }

    pub(super) fn level_shapes(&self) -> impl Iterator<Item = Shape> + use<> {
        let halve = |&(mut shape): &Shape| {
            shape.0[..HALVED_AXES].iter_mut().for_each(|len| *len = (*len / 2).max(1));
            Some(shape)
        };
        std::iter::successors(Some(self.shape), halve).take(self.levels)
    }

    /// The first index and the dimensions of each level. The face's cell count must fit in an `i32`.
    pub(crate) fn mip_table(self) -> impl Iterator<Item = MipLevel> {
        self.level_shapes().scan(0usize, |end, shape| {
            let start = std::mem::replace(end, end.saturating_add(shape.cells()));
            Some([start, shape.width(), shape.height(), shape.depth()].map(|number| number as i32))
        })
    }

    /// The number of cells in the levels of one face before `level`.
    pub(super) fn cells_before(&self, level: usize) -> usize {
        self.level_shapes().take(level).fold(0, |sum, shape| sum.saturating_add(shape.cells()))
    }
}

impl<S: Into<Shape>> From<S> for Layout {
    fn from(shape: S) -> Self {
        Self::new(shape)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.shape)?;
        let mut counts = [(self.levels, "levels"), (self.faces, "faces")].into_iter();
        counts.try_for_each(|(n, what)| if n > 1 { write!(f, ", {n} {what}") } else { Ok(()) })
    }
}

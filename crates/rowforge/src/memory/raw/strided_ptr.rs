//! A pointer into a two-dimensional array of cells.

/// The address of a cell, and the strides along x and y in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StridedPtr2d(pub *mut u8, pub [isize; 2]);

impl StridedPtr2d {
    /// The pointer to the cell `x` columns and `y` rows further on.
    #[inline]
    pub fn offset(self, x: isize, y: isize) -> Self {
        let distance = x.wrapping_mul(self.1[0]).wrapping_add(y.wrapping_mul(self.1[1]));
        Self(self.0.wrapping_offset(distance), self.1)
    }

    pub fn transposed(self) -> Self {
        Self(self.0, [self.1[1], self.1[0]])
    }
}

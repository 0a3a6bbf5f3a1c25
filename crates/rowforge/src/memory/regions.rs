//! Rectangles and layers of views.

use std::ops::Range;

use crate::{AnyView, AnyViewMut, Axis, Plain, Result, View, ViewMut};

macro_rules! regions {
    ($([$($generics:tt)*] $view:ty;)*) => {$(
        impl<$($generics)*> $view {
            /// The cells in these columns and rows. Their coordinates start from 0 again.
            pub fn rect(self, columns: Range<usize>, rows: Range<usize>) -> Result<Self> {
                self.crop(Axis::X, columns)?.crop(Axis::Y, rows)
            }

            /// The cells at `index` along `axis`, whose coordinate on that axis becomes 0. A launch's
            /// [`range`](crate::Launch::range) keeps the coordinate instead.
            pub fn layer(self, axis: Axis, index: usize) -> Result<Self> {
                self.crop(axis, index..index.saturating_add(1))
            }
        }
    )*};
}

regions! {
    [T: Plain] View<'_, T>;
    [T: Plain] ViewMut<'_, T>;
    [] AnyView<'_>;
    [] AnyViewMut<'_>;
}

impl<T: Plain> ViewMut<'_, T> {
    /// Copies all of `source`, with its first cell at `at`. If it does not fit, nothing is copied.
    pub fn paste<const N: usize>(&mut self, at: [usize; N], source: View<'_, T>) -> Result<()> {
        const { assert!(N <= Axis::RANGED, "a position has at most seven coordinates") };
        let mut target = self.view_mut();
        for (axis, len) in Axis::ALL.into_iter().zip(source.shape().0) {
            let start = at.get(axis as usize).copied().unwrap_or(0);
            target = target.crop(axis, start..start.saturating_add(len))?;
        }
        target.copy_from(source)
    }
}

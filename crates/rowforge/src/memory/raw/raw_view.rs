//! The address arithmetic under every view, without a type or a lifetime.

use std::ops::Range;

use crate::limits::MAX_DIMENSION;
pub(crate) use crate::memory::shape::AXES;
use crate::{Axis, Error, Result, Shape};

/// The address, strides and dimensions of cells. Only the view that holds a `RawView` guarantees that
/// the memory is valid.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct RawView {
    /// The first cell.
    pub base: *mut u8,
    /// The stride along each axis, in bytes.
    pub strides: [isize; AXES],
    pub dims: [u32; AXES],
    /// The mip level and the cube face that kernels see.
    pub level_and_face: [u16; 2],
}

// SAFETY: a `RawView` holds only numbers, and dereferencing `base` is unsafe on any thread.
unsafe impl Send for RawView {}
// SAFETY: a shared `RawView` gives no safe access to the memory at `base`.
unsafe impl Sync for RawView {}

impl Shape {
    /// The dimensions, each within the limit.
    #[inline]
    pub(crate) fn dims(&self) -> Result<[u32; AXES]> {
        match self.0.iter().position(|&len| len > MAX_DIMENSION) {
            Some(axis) => Err(Error::TooLarge {
                what: format!("the size along {:?}", Axis::ALL[axis]),
                found: self.0[axis] as u128,
                limit: MAX_DIMENSION,
            }),
            None => Ok(self.0.map(|len| len as u32)),
        }
    }
}

impl RawView {
    /// One row of cells of `size` bytes.
    #[inline]
    pub fn row(base: *mut u8, len: usize, size: usize) -> Result<Self> {
        let mut strides = [0; AXES];
        strides[0] = size as isize;
        Ok(Self { base, strides, dims: Shape::from(len).dims()?, level_and_face: [0; 2] })
    }

    /// Cells of `size` bytes that must fit in `memory`, with the lowest at its start. `strides` are in
    /// units of `unit` bytes; a missing stride is the contiguous one.
    pub fn fit(
        memory: *mut [u8],
        shape: Shape,
        size: usize,
        strides: &[isize],
        unit: usize,
    ) -> Result<Self> {
        let (dims, what) = (shape.dims()?, || format!("a {shape} view of {size}-byte cells"));
        let too_large = |found| Error::TooLarge {
            what: format!("the span of {}", what()),
            found,
            limit: isize::MAX as usize,
        };
        if strides.len() > AXES {
            return Err(Error::Layout {
                what: what(),
                reason: "there are more than seven strides",
            });
        }
        let mut raw_view =
            Self { base: memory.cast(), strides: [0; AXES], dims, level_and_face: [0; 2] };
        if raw_view.is_empty() {
            return Ok(raw_view);
        }
        let (mut next, mut base_offset, mut span) = (size as i128, 0, size as u128);
        for (axis, &len) in dims.iter().enumerate() {
            let stride = strides.get(axis).map_or(next, |&stride| stride as i128 * unit as i128);
            let axis_span = stride.unsigned_abs().saturating_mul((len - 1).into());
            span = span.saturating_add(axis_span);
            if span > isize::MAX as u128 {
                return Err(too_large(span));
            }
            base_offset += if stride < 0 { axis_span as usize } else { 0 };
            // An axis of length 1 may have any stride, since its index is always 0.
            raw_view.strides[axis] = isize::try_from(stride).unwrap_or(0);
            next = stride.abs() * i128::from(len);
        }
        if span > memory.len() as u128 {
            return Err(Error::TooShort {
                what: what(),
                needed: span as usize,
                found: memory.len(),
            });
        }
        raw_view.base = raw_view.base.wrapping_add(base_offset);
        Ok(raw_view)
    }

    /// Like [`fit`](Self::fit), with the cell at the origin at `first`. The caller checks the bounds.
    pub fn around(first: *mut u8, shape: Shape, size: usize, strides: &[isize]) -> Result<Self> {
        let unbounded = std::ptr::slice_from_raw_parts_mut(std::ptr::null_mut(), usize::MAX);
        Ok(Self { base: first, ..Self::fit(unbounded, shape, size, strides, size)? })
    }

    /// Checks that no two cells of `size` bytes overlap, as a mutable view requires.
    pub fn disjoint(self, size: usize) -> Result<Self> {
        let mut axes: [_; AXES] =
            std::array::from_fn(|axis| (self.strides[axis].unsigned_abs(), self.dims[axis]));
        axes.sort_unstable();
        let mut span = size;
        for (stride, len) in axes.into_iter().filter(|&(_, len)| len > 1 && !self.is_empty()) {
            if stride < span {
                let what = format!(
                    "a mutable {} view with strides of {:?} bytes",
                    self.shape(),
                    &self.strides[..3]
                );
                return Err(Error::Layout { what, reason: "its cells overlap" });
            }
            span += stride * (len as usize - 1);
        }
        Ok(self)
    }

    #[inline]
    pub fn shape(&self) -> Shape {
        Shape::from_dims(self.dims)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.dims.contains(&0)
    }

    /// The address of the cell at `position`, whose missing coordinates are 0.
    #[inline]
    pub fn at(&self, position: &[u32]) -> *mut u8 {
        let distance = |(&at, &stride): (&u32, &isize)| (at as isize).wrapping_mul(stride);
        self.base.wrapping_offset(
            position.iter().zip(&self.strides).map(distance).fold(0, isize::wrapping_add),
        )
    }

    /// The address of a cell, if there is one at `position`.
    pub fn checked_at(&self, position: &[usize]) -> Option<*mut u8> {
        let coordinate = |axis: usize| u32::try_from(position.get(axis).copied().unwrap_or(0)).ok();
        let at: [_; AXES] = std::array::from_fn(|axis| coordinate(axis).unwrap_or(u32::MAX));
        (position.len() <= AXES && at.iter().zip(self.dims).all(|(&at, len)| at < len))
            .then(|| self.at(&at))
    }

    /// The cells in `range` along `axis`.
    pub fn crop(mut self, axis: Axis, range: Range<usize>) -> Result<Self> {
        let Range { start, end } = checked_range(axis, range, &self.dims)?;
        self.base =
            self.base.wrapping_offset((start as isize).wrapping_mul(self.strides[axis as usize]));
        self.dims[axis as usize] = end - start;
        Ok(self)
    }

    /// The cells at each index along `axis`, whose extent must be `N`.
    pub fn layers<const N: usize>(self, axis: Axis) -> Result<[Self; N]> {
        let mut layers = [self; N];
        for (index, layer) in layers.iter_mut().enumerate() {
            *layer = self.crop(axis, index..index + 1)?;
        }
        if self.dims.get(axis as usize) != Some(&(N as u32)) {
            let what =
                format!("`layers::<{N}>(Axis::{axis:?})` of a view of shape {}", self.shape());
            return Err(Error::Layout { what, reason: "the extent along the axis must equal `N`" });
        }
        Ok(layers)
    }

    /// Makes each row one cell, if it consists of `len` contiguous cells of `size` bytes.
    pub fn fold_rows(mut self, len: usize, size: usize) -> Result<Self> {
        let has_gaps = len > 1 && self.strides[0] != size as isize && !self.is_empty();
        if self.dims[0] as usize != len || has_gaps {
            let what = format!("cells of {len} channels in a {} view", self.shape());
            let reason = "x must have that many cells, adjacent in memory and in order";
            return Err(Error::Layout { what, reason });
        }
        (self.dims[0], self.strides[0]) = (1, 0);
        self.dims.rotate_left(1);
        self.strides.rotate_left(1);
        Ok(self)
    }

    /// The first cell of each row, in order.
    pub fn rows(&self) -> impl Iterator<Item = *mut u8> {
        let mut ranges = self.dims.map(|len| 0..len);
        ranges[0].end = ranges[0].end.min(1);
        positions(ranges).map(|position| self.at(&position))
    }
}

/// An array with `value(axis)` for each axis. Unlike `from_fn`, `map` or a copy, it stays in registers,
/// which avoids a store-forwarding stall in small launches.
#[inline(always)]
pub(crate) fn each_axis<T>(value: impl Fn(usize) -> T) -> [T; AXES] {
    [value(0), value(1), value(2), value(3), value(4), value(5), value(6)]
}

/// `range`, if it is within `dims` along `axis`.
pub(crate) fn checked_range(
    axis: Axis,
    range: Range<usize>,
    dims: &[u32; AXES],
) -> Result<Range<u32>> {
    match dims.get(axis as usize).map(|&len| len as usize) {
        Some(len) if range.start <= range.end && range.end <= len => {
            Ok(range.start as u32..range.end as u32)
        }
        Some(len) => Err(Error::OutOfRange { axis, range, len }),
        None => Err(Error::InvalidOption {
            name: "the axis of a range",
            found: format!("{axis:?}"),
            expected: "x, y, z or an array axis",
        }),
    }
}

/// Every position in `ranges`, with x changing fastest.
pub(crate) fn positions(ranges: [Range<u32>; AXES]) -> impl Iterator<Item = [u32; AXES]> {
    let first =
        (!ranges.iter().any(Range::is_empty)).then(|| ranges.clone().map(|range| range.start));
    std::iter::successors(first, move |&(mut position)| {
        for (at, range) in position.iter_mut().zip(&ranges) {
            *at += 1;
            if *at < range.end {
                return Some(position);
            }
            *at = range.start;
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every shape up to 3x3 of two-byte cells, with every pair of strides from -7 to 7 bytes.
    #[test]
    fn accepted_views_stay_in_their_memory_and_disjoint_ones_do_not_overlap() {
        let mut bytes = [0u8; 12];
        let memory = &raw mut bytes[..];
        let mut accepted_counts = [0; 2];
        for [width, height, x_stride, y_stride, ..] in
            positions([1..4, 1..4, 0..15, 0..15, 0..1, 0..1, 0..1])
        {
            let strides = [x_stride, y_stride].map(|stride| stride as isize - 7);
            let cells = || (0..height).flat_map(|y| (0..width).map(move |x| [x, y]));
            let mut offsets: Vec<_> =
                cells().map(|[x, y]| x as isize * strides[0] + y as isize * strides[1]).collect();
            offsets.sort_unstable();
            let span = offsets[offsets.len() - 1] - offsets[0] + 2;

            let view =
                RawView::fit(memory, (width as usize, height as usize).into(), 2, &strides, 1);
            assert_eq!(view.is_ok(), span <= 12, "{width}x{height}, strides {strides:?}");
            let Ok(view) = view else { continue };
            assert!(cells().all(|cell| view.at(&cell).addr().wrapping_sub(memory.addr()) <= 10));
            let is_disjoint = view.disjoint(2).is_ok();
            assert!(!is_disjoint || offsets.windows(2).all(|pair| pair[1] - pair[0] >= 2));
            accepted_counts[usize::from(is_disjoint)] += 1;
        }
        assert!(accepted_counts.iter().all(|&count| count > 100), "{accepted_counts:?}");
    }
}

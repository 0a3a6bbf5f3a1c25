//! Owned cells.

use std::fmt;
use std::ops::Range;

use super::raw::aligned_buffer::AlignedBuffer;
use super::raw::raw_view::RawView;
use crate::{Axis, Error, Face, Layout, Plain, Result, Shape, View, ViewMut};

/// Cells that Rowforge owns: contiguous, in row-major order, aligned for the widest vectors, and on
/// huge pages if the allocation is large.
///
/// A [`Layout`] may add mip levels and cube faces. Each level of each face is a view, and kernels can
/// read its level and face. [`view`](Self::view), and a launch that is given the allocation itself, use
/// level 0 of the first face.
///
/// ```
/// use rowforge::{Allocation, Face, Layout};
///
/// let mut sky = Allocation::<u8>::new(Layout::new((4, 4)).mipmapped().cube())?;
/// sky.face_mut(Face::PositiveY, 1)?.rect(0..2, 1..2)?.fill(9);
/// assert_eq!(sky.face(Face::PositiveY, 1)?.to_vec(), [0, 0, 9, 9]);
/// # Ok::<(), rowforge::Error>(())
/// ```
pub struct Allocation<T> {
    /// Ordered by face, and then by level.
    buffer: AlignedBuffer<T>,
    layout: Layout,
    /// Level 0 of the first face, with a null `base`.
    raw_view: RawView,
}

impl<T: Plain> Allocation<T> {
    /// Cells that are all zero.
    pub fn new(layout: impl Into<Layout>) -> Result<Self> {
        let layout = layout.into();
        let shape = layout.shape();
        if layout.faces().len() > 1 && shape.depth() != 1 {
            let what = format!("a {shape} cube map");
            return Err(Error::Layout { what, reason: "its depth must be 1" });
        }
        let raw_view = RawView::around(std::ptr::null_mut(), shape, size_of::<T>(), &[])?;
        Ok(Self { buffer: AlignedBuffer::zeroed(layout.cells())?, layout, raw_view })
    }

    /// Cells that are all `value`, in every level and face.
    pub fn filled(layout: impl Into<Layout>, value: T) -> Result<Self> {
        let mut allocation = Self::new(layout)?;
        allocation.fill(value);
        Ok(allocation)
    }

    /// A copy of every level and face. `Allocation` is not [`Clone`], since allocating can fail.
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = Self::new(self.layout)?;
        copy.buffer.cells_mut().copy_from_slice(self.buffer.cells());
        Ok(copy)
    }

    /// A copy of a view's cells.
    pub fn from_view(view: View<'_, T>) -> Result<Self> {
        let mut allocation = Self::new(view.shape())?;
        allocation.view_mut().copy_from(view)?;
        Ok(allocation)
    }

    /// A copy of `cells`, which are contiguous and in row-major order.
    pub fn from_slice(cells: &[T], shape: impl Into<Shape>) -> Result<Self> {
        Self::from_view(View::new(cells, shape)?)
    }

    /// The shape of level 0.
    pub fn shape(&self) -> Shape {
        self.raw_view.shape()
    }

    /// The shape, levels and faces.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Sets every cell of every level and face.
    pub fn fill(&mut self, value: T) {
        self.buffer.cells_mut().fill(value);
    }

    /// The cells of level 0, in row-major order.
    pub fn as_slice(&self) -> &[T] {
        &self.buffer.cells()[..self.layout.shape().cells()]
    }

    /// The cells of level 0, in row-major order.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.buffer.cells_mut()[..self.layout.shape().cells()]
    }

    /// A view of level 0.
    #[inline]
    pub fn view(&self) -> View<'_, T> {
        let base = self.buffer.cells().as_ptr().cast_mut().cast();
        // SAFETY: the view is contiguous, and has no more cells than the borrowed buffer.
        unsafe { View::from_raw_view(RawView { base, ..self.raw_view }) }
    }

    /// A mutable view of level 0.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        let base = self.buffer.cells_mut().as_mut_ptr().cast();
        // SAFETY: the view is contiguous, and has no more cells than the exclusively borrowed buffer.
        unsafe { ViewMut::from_raw_view(RawView { base, ..self.raw_view }) }
    }

    /// A view of a mip level.
    pub fn level(&self, level: usize) -> Result<View<'_, T>> {
        self.face(Face::default(), level)
    }

    /// A mutable view of a mip level.
    pub fn level_mut(&mut self, level: usize) -> Result<ViewMut<'_, T>> {
        self.face_mut(Face::default(), level)
    }

    /// A view of a mip level of a cube face.
    pub fn face(&self, face: Face, level: usize) -> Result<View<'_, T>> {
        let (start, shape) = self.locate(face, level)?;
        Ok(View::new(&self.buffer.cells()[start..], shape)?.labelled(level as u16, face as u16))
    }

    /// A mutable view of a mip level of a cube face.
    pub fn face_mut(&mut self, face: Face, level: usize) -> Result<ViewMut<'_, T>> {
        let (start, shape) = self.locate(face, level)?;
        let cells = &mut self.buffer.cells_mut()[start..];
        Ok(ViewMut::new(cells, shape)?.labelled(level as u16, face as u16))
    }

    /// Every level of every face at once, as `[face][level]`, so that a launch or a copy can read
    /// one and write another.
    pub fn split_mut(&mut self) -> Result<Vec<Vec<ViewMut<'_, T>>>> {
        let (layout, mut rest) = (self.layout, self.buffer.cells_mut());
        let levels = |&face: &Face| {
            let view = |(shape, level): (Shape, u16)| {
                let cells = rest.split_off_mut(..shape.cells()).unwrap_or_default();
                Ok(ViewMut::new(cells, shape)?.labelled(level, face as u16))
            };
            layout.level_shapes().zip(0..).map(view).collect()
        };
        layout.faces().iter().map(levels).collect()
    }

    /// The cells of every level of a face.
    pub(super) fn face_cells(&self, face: Face) -> Result<&[T]> {
        Ok(&self.buffer.cells()[self.face_range(face)?])
    }

    fn face_range(&self, face: Face) -> Result<Range<usize>> {
        let (index, faces) = (face as usize, self.layout.faces().len());
        let cells = self.layout.cells() / faces;
        let range = (index < faces).then(|| index * cells..(index + 1) * cells);
        range.ok_or_else(|| out_of_range_error(Axis::Face, index, faces))
    }

    /// The index of a level's first cell, and its shape.
    fn locate(&self, face: Face, level: usize) -> Result<(usize, Shape)> {
        let shape = self.layout.level_shape(level);
        let shape =
            shape.ok_or_else(|| out_of_range_error(Axis::Level, level, self.layout.levels()))?;
        Ok((self.face_range(face)?.start + self.layout.cells_before(level), shape))
    }
}

fn out_of_range_error(axis: Axis, index: usize, len: usize) -> Error {
    Error::OutOfRange { axis, range: index..index.saturating_add(1), len }
}

impl<T: Plain> fmt::Debug for Allocation<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Allocation<{}>({})", T::ty(), self.layout)
    }
}

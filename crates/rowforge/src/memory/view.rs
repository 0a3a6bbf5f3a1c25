//! Views: borrowed cells with a shape and strides.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::slice_from_raw_parts_mut;

use bytemuck::Pod;

use super::raw::copy::copy_view;
use super::raw::raw_view::RawView;
use crate::{Axis, Error, Plain, Result, Shape, Type};

/// Cells of the host's memory that a kernel can read, without a copy.
///
/// ```
/// use rowforge::{Axis, View};
///
/// // A bottom-up bitmap of 2x2 RGB pixels, whose rows are padded to 8 bytes.
/// let bytes: Vec<u8> = (0..16).collect();
/// let bitmap = View::<[u8; 3]>::from_bytes(&bytes, (2, 2), &[3, -8])?;
/// assert_eq!(bitmap.crop(Axis::X, 1..2)?.to_vec(), [[11, 12, 13], [3, 4, 5]]);
/// # Ok::<(), rowforge::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T> {
    /// Each cell is a `T`, maybe unaligned, that nothing changes during `'a`.
    raw_view: RawView,
    borrow: PhantomData<&'a [T]>,
}

/// Cells of the host's memory that a kernel can write, without a copy.
#[derive(Debug)]
pub struct ViewMut<'a, T> {
    /// Each cell is a `T`, maybe unaligned, that nothing else uses during `'a`. None overlap.
    raw_view: RawView,
    borrow: PhantomData<&'a mut [T]>,
}

/// A [`View`] whose element type is known only at run time.
#[derive(Clone, Debug)]
pub struct AnyView<'a> {
    raw_view: RawView,
    ty: Type,
    borrow: PhantomData<&'a [u8]>,
}

/// A [`ViewMut`] whose element type is known only at run time.
#[derive(Debug)]
pub struct AnyViewMut<'a> {
    raw_view: RawView,
    ty: Type,
    borrow: PhantomData<&'a mut [u8]>,
}

fn to_byte_slice<T>(cells: *mut [T]) -> *mut [u8] {
    slice_from_raw_parts_mut(cells.cast(), cells.len() * size_of::<T>())
}

/// The methods that shared and mutable views have in common. `$check` validates a new `RawView`.
macro_rules! views {
    ($($view:ident $any:ident [$($mut:tt)?] $pointer:expr, $check:expr;)*) => {$(
        impl<'a, T: Plain> $view<'a, T> {
            /// A contiguous, row-major view of the start of `cells`.
            pub fn new(cells: &'a $($mut)? [T], shape: impl Into<Shape>) -> Result<Self> {
                Self::strided(cells, shape, &[])
            }

            /// A view of `cells` with `strides` along x, y and so on, counted in cells. A missing
            /// stride is the contiguous one. With a negative stride, the slice still starts at the
            /// lowest address. In a read-only view, a stride of zero repeats a cell or a row.
            pub fn strided(cells: &'a $($mut)? [T], shape: impl Into<Shape>, strides: &[isize]) -> Result<Self> {
                let size = size_of::<T>();
                let raw_view = RawView::fit(to_byte_slice($pointer(cells)), shape.into(), size, strides, size)?;
                Ok(Self { raw_view: $check(raw_view, size)?, borrow: PhantomData })
            }

            /// As [`strided`](Self::strided), for bytes at any alignment and strides in bytes.
            pub fn from_bytes(bytes: &'a $($mut)? [u8], shape: impl Into<Shape>, strides: &[isize]) -> Result<Self>
            where
                T: Pod,
            {
                let raw_view = RawView::fit($pointer(bytes), shape.into(), size_of::<T>(), strides, 1)?;
                Ok(Self { raw_view: $check(raw_view, size_of::<T>())?, borrow: PhantomData })
            }

            /// # Safety
            ///
            /// The cells must meet the invariant of this view's field for all of `'a`.
            #[inline]
            pub(crate) unsafe fn from_raw_view(raw_view: RawView) -> Self {
                Self { raw_view, borrow: PhantomData }
            }

            /// All of `cells`, as one row.
            #[inline]
            pub(crate) fn row(cells: &'a $($mut)? [T]) -> Result<Self> {
                let raw_view = RawView::row($pointer(cells).cast(), cells.len(), size_of::<T>())?;
                Ok(Self { raw_view, borrow: PhantomData })
            }

            /// The number of cells along each axis.
            pub fn shape(&self) -> Shape {
                self.raw_view.shape()
            }

            /// The cells in `range` along `axis`. Their coordinates start from 0 again.
            pub fn crop(self, axis: Axis, range: Range<usize>) -> Result<Self> {
                Ok(Self { raw_view: self.raw_view.crop(axis, range)?, ..self })
            }

            /// Splits the view into its `N` layers along `axis`, such as the planes of a tensor.
            pub fn layers<const N: usize>(self, axis: Axis) -> Result<[Self; N]> {
                Ok(self.raw_view.layers(axis)?.map(|raw_view| Self { raw_view, borrow: PhantomData }))
            }

            /// Sets the mip level and cube face that kernels see.
            pub fn labelled(mut self, level: u16, face: u16) -> Self {
                self.raw_view.level_and_face = [level, face];
                self
            }

            /// Reinterprets the cells as a Rust type with the same kernel type, such as `[f32; 3]` for
            /// `mint::Vector3<f32>`.
            pub fn cast<U: Plain>(self) -> Result<$view<'a, U>> {
                Error::check_type("the view", &U::ty(), &T::ty())?;
                Ok($view { raw_view: self.raw_view, borrow: PhantomData })
            }

            /// Makes each row of `N` adjacent cells one cell, so that y becomes x, and so on. That
            /// turns an array of height by width by channels into pixels.
            pub fn channels<const N: usize>(self) -> Result<$view<'a, [T; N]>> {
                Ok($view { raw_view: self.raw_view.fold_rows(N, size_of::<T>())?, borrow: PhantomData })
            }

            /// Converts to a view whose element type is a run-time value.
            #[inline]
            pub fn erase(self) -> $any<'a> {
                $any { raw_view: self.raw_view, ty: T::ty(), borrow: PhantomData }
            }
        }

        impl<'a> $any<'a> {
            /// Cells of type `ty` in `bytes`, with strides in bytes as in [`View::strided`].
            pub fn from_bytes(bytes: &'a $($mut)? [u8], ty: Type, shape: impl Into<Shape>, strides: &[isize]) -> Result<Self> {
                let raw_view = RawView::fit($pointer(bytes), shape.into(), ty.size(), strides, 1)?;
                Ok(Self { raw_view: $check(raw_view, ty.size())?, ty, borrow: PhantomData })
            }

            /// The cell type.
            #[inline]
            pub fn ty(&self) -> &Type {
                &self.ty
            }

            /// The number of cells along each axis.
            pub fn shape(&self) -> Shape {
                self.raw_view.shape()
            }

            /// The cells in `range` along `axis`. Their coordinates start from 0 again.
            pub fn crop(self, axis: Axis, range: Range<usize>) -> Result<Self> {
                Ok(Self { raw_view: self.raw_view.crop(axis, range)?, ..self })
            }

            #[inline]
            pub(crate) fn raw_view(&self) -> &RawView {
                &self.raw_view
            }

            /// Separated from the type, whose address is taken, the `RawView` can stay in registers.
            #[inline(always)]
            pub(crate) fn into_parts(self) -> (Type, RawView) {
                (self.ty, self.raw_view)
            }
        }
    )*};
}

fn to_mut_pointer<T>(cells: &[T]) -> *mut [T] {
    std::ptr::from_ref(cells).cast_mut()
}

views! {
    View AnyView [] to_mut_pointer, |raw_view, _| Result::<RawView>::Ok(raw_view);
    ViewMut AnyViewMut [mut] std::ptr::from_mut::<[_]>, RawView::disjoint;
}

impl<T: Plain> View<'_, T> {
    /// The cell at `[x]`, `[x, y]` and so on, if there is one.
    pub fn get(&self, position: impl AsRef<[usize]>) -> Option<T> {
        // SAFETY: the address is that of one of the view's cells.
        self.raw_view
            .checked_at(position.as_ref())
            .map(|cell| unsafe { cell.cast::<T>().read_unaligned() })
    }

    /// A copy of the cells, in row-major order.
    ///
    /// # Panics
    ///
    /// If the `Vec` cannot be allocated, which a stride of zero can cause.
    /// [`Allocation::from_view`](crate::Allocation::from_view) returns an error instead.
    pub fn to_vec(&self) -> Vec<T> {
        let (mut cells, width) = (Vec::with_capacity(self.shape().cells()), self.raw_view.dims[0]);
        for first in self.raw_view.rows() {
            // SAFETY: each address is that of one of the view's cells.
            let read = |offset| unsafe { first.offset(offset).cast::<T>().read_unaligned() };
            // With a constant stride, the loop is a plain copy.
            let (columns, size) = (0..width as isize, size_of::<T>() as isize);
            match self.raw_view.strides[0] {
                stride if stride == size => cells.extend(columns.map(|x| read(x * size))),
                stride => cells.extend(columns.map(|x| read(x * stride))),
            }
        }
        cells
    }
}

impl<T: Plain> ViewMut<'_, T> {
    /// The cells before `index` along `axis` and the rest, which can be used at the same time.
    pub fn split_at(self, axis: Axis, index: usize) -> Result<(Self, Self)> {
        let before = self.raw_view.crop(axis, 0..index)?;
        let rest = self.raw_view.crop(axis, index..self.raw_view.dims[axis as usize] as usize)?;
        Ok((Self { raw_view: before, ..self }, Self { raw_view: rest, ..self }))
    }

    /// Reborrows the cells for reading.
    pub fn view(&self) -> View<'_, T> {
        View { raw_view: self.raw_view, borrow: PhantomData }
    }

    /// Reborrows the cells for writing.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut { raw_view: self.raw_view, borrow: PhantomData }
    }

    /// Sets every cell to `value`.
    pub fn fill(&mut self, value: T) {
        let (columns, size) = (0..self.raw_view.dims[0] as isize, size_of::<T>() as isize);
        for first in self.raw_view.rows() {
            // SAFETY: each address is that of one of the view's cells.
            let write = |offset| unsafe { first.offset(offset).cast::<T>().write_unaligned(value) };
            // With a constant stride, the loop is vectorised.
            match self.raw_view.strides[0] {
                stride if stride == size => columns.clone().for_each(|x| write(x * size)),
                stride => columns.clone().for_each(|x| write(x * stride)),
            }
        }
    }

    /// Copies the cells of a view of the same shape. With [`crop`](Self::crop), it copies any range.
    pub fn copy_from(&mut self, source: View<'_, T>) -> Result<()> {
        if source.shape() != self.shape() {
            let (found, expected) = (Box::new(source.shape()), Box::new(self.shape()));
            return Err(Error::ShapeMismatch {
                name: "source".into(),
                found,
                reference: "target".into(),
                expected,
            });
        }
        // SAFETY: the shapes are equal, and `self` is exclusive, so the views are disjoint.
        unsafe { copy_view(size_of::<T>(), &source.raw_view, &self.raw_view) };
        Ok(())
    }
}

impl AnyViewMut<'_> {
    /// Reborrows the cells for reading.
    pub fn view(&self) -> AnyView<'_> {
        AnyView { raw_view: self.raw_view, ty: self.ty.clone(), borrow: PhantomData }
    }

    /// Reborrows the cells for writing.
    pub fn view_mut(&mut self) -> AnyViewMut<'_> {
        AnyViewMut { raw_view: self.raw_view, ty: self.ty.clone(), borrow: PhantomData }
    }
}

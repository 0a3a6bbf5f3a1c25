//! The traits of containers. One entry of [`readable!`] or [`writable!`] implements all of them.

use crate::intrinsics::ColorModel;
use crate::{Allocation, AnyView, AnyViewMut, Plain, Result, View, ViewMut};

/// Cells of `T` to read: a slice, a `Vec` or an array as one row, a view, an allocation, or a type of
/// the [adapters](crate::adapters).
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not hold cells of `{T}`",
    note = "give `&` a slice, a `Vec` or an `Allocation`, or a `View`"
)]
pub trait AsView<T: Plain> {
    /// Borrows the cells, without a copy. Fails if their shape exceeds a limit.
    fn as_view(&self) -> Result<View<'_, T>>;
}

/// The mutable counterpart of [`AsView`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not hold cells of `{T}` that can be written",
    note = "give `&mut` a slice, a `Vec` or an `Allocation`, or a `ViewMut`"
)]
pub trait AsViewMut<T: Plain> {
    /// Borrows the cells, without a copy. Fails if their shape exceeds a limit.
    fn as_view_mut(&mut self) -> Result<ViewMut<'_, T>>;
}

/// Cells of any type with a width and a height, to read. Slices do not implement this trait, because
/// they have no row length.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an image",
    note = "give a slice its shape with `View::new(cells, (width, height))?`",
    note = "the types of `image` and `ndarray` need Rowforge's features of those names"
)]
pub trait AsImage {
    /// Borrows the cells, without a copy. Fails if their shape exceeds a limit.
    fn as_image(&self) -> Result<AnyView<'_>>;

    /// The meaning of the channels to the [image operations](crate::intrinsics).
    fn color_model(&self) -> ColorModel {
        ColorModel::Plain
    }
}

/// The mutable counterpart of [`AsImage`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an image that can be written",
    note = "give `&mut` an `Allocation`, or a slice its shape with `ViewMut::new(cells, (width, height))?`",
    note = "the types of `image` and `ndarray` need Rowforge's features of those names"
)]
pub trait AsImageMut {
    /// Borrows the cells, without a copy. Fails if their shape exceeds a limit.
    fn as_image_mut(&mut self) -> Result<AnyViewMut<'_>>;

    /// The meaning of the channels to the [image operations](crate::intrinsics).
    fn target_color_model(&self) -> ColorModel {
        ColorModel::Plain
    }
}

/// Implements the read-only traits for `rows`, or for `images` of a pixel type, which is `T` by default.
/// Each entry is `[generics] () type => cell, |this| view`. A type that owns its cells has `(&)`, or
/// Clippy would tell users to move it into the launch.
macro_rules! readable {
    (images: $($entries:tt)*) => { $crate::memory::readable!(images(T): $($entries)*); };
    (rows: $([$($generics:tt)*] ($($borrow:tt)*) $ty:ty $(where [$($bounds:tt)*])? => $cell:ty, |$this:ident| $view:expr;)*) => {$(
        impl<$($generics)*> $crate::AsView<$cell> for $ty $(where $($bounds)*)? {
            #[inline(always)]
            fn as_view(&self) -> $crate::Result<$crate::View<'_, $cell>> {
                let $this = self;
                $view
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $crate::Sources for $($borrow)* $ty $(where $($bounds)*)? {
            #[inline(always)]
            fn add_to<'a>(&'a self, list: &mut $crate::SourceList<'a, '_>) -> $crate::Result<()> {
                list.push($crate::AsView::as_view(self)?.erase())
            }
        }
    )*};
    (images($pixel:ty): $([$($generics:tt)*] ($($borrow:tt)*) $ty:ty $(where [$($bounds:tt)*])? => $cell:ty, |$this:ident| $view:expr;)*) => {$(
        $crate::memory::readable!(rows: [$($generics)*] ($($borrow)*) $ty $(where [$($bounds)*])? => $cell, |$this| $view;);

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $crate::AsImage for $($borrow)* $ty $(where $($bounds)*)? {
            #[inline]
            fn as_image(&self) -> $crate::Result<$crate::AnyView<'_>> {
                Ok($crate::AsView::as_view(self)?.erase())
            }

            fn color_model(&self) -> $crate::intrinsics::ColorModel {
                $crate::adapters::get_color_model::<$pixel>()
            }
        }
    )*};
}

/// The mutable counterpart of [`readable!`]. A type that owns its cells has `(&mut)`, so that it cannot
/// be moved into a launch and dropped with the results.
macro_rules! writable {
    (images: $($entries:tt)*) => { $crate::memory::writable!(images(T): $($entries)*); };
    (rows: $([$($generics:tt)*] ($($borrow:tt)*) $ty:ty $(where [$($bounds:tt)*])? => $cell:ty, |$this:ident| $view:expr;)*) => {$(
        impl<$($generics)*> $crate::AsViewMut<$cell> for $ty $(where $($bounds)*)? {
            #[inline(always)]
            fn as_view_mut(&mut self) -> $crate::Result<$crate::ViewMut<'_, $cell>> {
                let $this = self;
                $view
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $crate::Targets for $($borrow)* $ty $(where $($bounds)*)? {
            #[inline(always)]
            fn add_to<'a>(&'a mut self, list: &mut $crate::TargetList<'a, '_>) -> $crate::Result<()> {
                list.push($crate::AsViewMut::as_view_mut(self)?.erase())
            }
        }
    )*};
    (images($pixel:ty): $([$($generics:tt)*] ($($borrow:tt)*) $ty:ty $(where [$($bounds:tt)*])? => $cell:ty, |$this:ident| $view:expr;)*) => {$(
        $crate::memory::writable!(rows: [$($generics)*] ($($borrow)*) $ty $(where [$($bounds)*])? => $cell, |$this| $view;);

        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $crate::AsImageMut for $($borrow)* $ty $(where $($bounds)*)? {
            #[inline]
            fn as_image_mut(&mut self) -> $crate::Result<$crate::AnyViewMut<'_>> {
                Ok($crate::AsViewMut::as_view_mut(self)?.erase())
            }

            fn target_color_model(&self) -> $crate::intrinsics::ColorModel {
                $crate::adapters::get_color_model::<$pixel>()
            }
        }
    )*};
}

pub(crate) use {readable, writable};

readable! { rows:
    [T: Plain] () [T] => T, |cells| View::row(cells);
    [T: Plain] (&) Vec<T> => T, |cells| View::row(cells);
    [T: Plain] (&) Box<[T]> => T, |cells| View::row(cells);
    [T: Plain, const N: usize] (&) [T; N] => T, |cells| View::row(cells);
}

readable! { images:
    [T: Plain] () View<'_, T> => T, |view| Ok(*view);
    [T: Plain] () ViewMut<'_, T> => T, |view| Ok(view.view());
    [T: Plain] (&) Allocation<T> => T, |allocation| Ok(allocation.view());
}

writable! { rows:
    [T: Plain] () [T] => T, |cells| ViewMut::row(cells);
    [T: Plain] (&mut) Vec<T> => T, |cells| ViewMut::row(cells);
    [T: Plain] (&mut) Box<[T]> => T, |cells| ViewMut::row(cells);
    [T: Plain, const N: usize] (&mut) [T; N] => T, |cells| ViewMut::row(cells);
}

writable! { images:
    [T: Plain] () ViewMut<'_, T> => T, |view| Ok(view.view_mut());
    [T: Plain] (&mut) Allocation<T> => T, |allocation| Ok(allocation.view_mut());
}

impl AsImage for AnyView<'_> {
    fn as_image(&self) -> Result<AnyView<'_>> {
        Ok(self.clone())
    }
}

impl AsImageMut for AnyViewMut<'_> {
    fn as_image_mut(&mut self) -> Result<AnyViewMut<'_>> {
        Ok(self.view_mut())
    }
}

impl<T: Plain, S: AsView<T> + ?Sized> AsView<T> for &S {
    #[inline(always)]
    fn as_view(&self) -> Result<View<'_, T>> {
        S::as_view(self)
    }
}

impl<T: Plain, S: AsViewMut<T> + ?Sized> AsViewMut<T> for &mut S {
    #[inline(always)]
    fn as_view_mut(&mut self) -> Result<ViewMut<'_, T>> {
        S::as_view_mut(self)
    }
}

#[diagnostic::do_not_recommend]
impl<S: AsImage + ?Sized> AsImage for &S {
    fn as_image(&self) -> Result<AnyView<'_>> {
        S::as_image(self)
    }

    fn color_model(&self) -> ColorModel {
        S::color_model(self)
    }
}

#[diagnostic::do_not_recommend]
impl<S: AsImageMut + ?Sized> AsImageMut for &mut S {
    fn as_image_mut(&mut self) -> Result<AnyViewMut<'_>> {
        S::as_image_mut(self)
    }

    fn target_color_model(&self) -> ColorModel {
        S::target_color_model(self)
    }
}

//! The arrays and views of `ndarray`.

use std::any::TypeId;

use ndarray::{ArcArray, Array, ArrayRef, ArrayView, ArrayViewMut, Axis, CowArray, Dimension};

use super::get_color_model;
use crate::intrinsics::ColorModel;
use crate::memory::raw::raw_view::{AXES, RawView};
use crate::memory::{readable, writable};
use crate::{
    AnyView, AnyViewMut, AsImage, AsImageMut, Error, Plain, Result, Shape, View, ViewMut, f16,
};

/// The raw view of an array, whose last axis is x.
fn create_raw_view<T>(first: *mut T, lens: &[usize], strides: &[isize]) -> Result<RawView> {
    if lens.len() > AXES {
        let what = format!("an array of shape {lens:?}");
        return Err(Error::Layout { what, reason: "it has more than seven axes" });
    }
    let (mut shape, mut steps) = (Shape([1; AXES]), [0; AXES]);
    for (axis, (&len, &stride)) in lens.iter().zip(strides).rev().enumerate() {
        (shape.0[axis], steps[axis]) = (len, stride);
    }
    // A single column may have any stride, and launches are fastest with that of dense rows.
    if shape.width() == 1 {
        steps[0] = 1;
    }
    RawView::around(first.cast(), shape, size_of::<T>(), &steps[..lens.len()])
}

impl<'a, T: Plain, D: Dimension> TryFrom<ArrayView<'a, T, D>> for View<'a, T> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self> {
        let raw = create_raw_view(array.as_ptr().cast_mut(), array.shape(), array.strides())?;
        // SAFETY: these are the cells of `array`, which borrows them for `'a`.
        Ok(unsafe { Self::from_raw_view(raw) })
    }
}

impl<'a, T: Plain, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for ViewMut<'a, T> {
    type Error = Error;

    fn try_from(mut array: ArrayViewMut<'a, T, D>) -> Result<Self> {
        let raw = create_raw_view(array.as_mut_ptr(), array.shape(), array.strides())?;
        // SAFETY: these are the cells of `array`, which borrows them exclusively for `'a`. The cells of
        // a mutable array never overlap.
        Ok(unsafe { Self::from_raw_view(raw) })
    }
}

readable! { rows:
    [T: Plain, D: Dimension] () ArrayView<'_, T, D> => T, |array| array.view().try_into();
    [T: Plain, D: Dimension] () ArrayViewMut<'_, T, D> => T, |array| array.view().try_into();
    [T: Plain, D: Dimension] () ArrayRef<T, D> => T, |array| array.view().try_into();
    [T: Plain, D: Dimension] (&) Array<T, D> => T, |array| array.view().try_into();
    [T: Plain, D: Dimension] (&) ArcArray<T, D> => T, |array| array.view().try_into();
    [T: Plain, D: Dimension] (&) CowArray<'_, T, D> => T, |array| array.view().try_into();
}

writable! { rows:
    [T: Plain, D: Dimension] () ArrayViewMut<'_, T, D> => T, |array| array.view_mut().try_into();
    [T: Plain, D: Dimension] () ArrayRef<T, D> => T, |array| array.view_mut().try_into();
    [T: Plain, D: Dimension] (&mut) Array<T, D> => T, |array| array.view_mut().try_into();
    [T: Plain, D: Dimension] (&mut) ArcArray<T, D> => T, |array| array.view_mut().try_into();
    [T: Plain, D: Dimension] (&mut) CowArray<'_, T, D> => T, |array| array.view_mut().try_into();
}

fn is_sample<T: Plain>() -> bool {
    [TypeId::of::<u8>(), TypeId::of::<u16>(), TypeId::of::<f16>(), TypeId::of::<f32>()]
        .contains(&TypeId::of::<T>())
}

/// The length of the last axis of an array of `T`s, if that axis holds the channels of an image.
fn get_channel_count<T: Plain>(lens: &[usize]) -> Option<usize> {
    match *lens {
        [_, _, .., channel_count @ 1..=4] if is_sample::<T>() => Some(channel_count),
        _ => None,
    }
}

fn get_array_color_model<T: Plain>(lens: &[usize]) -> ColorModel {
    match get_channel_count::<T>(lens) {
        // Two channels are more often a vector field than grey with alpha.
        Some(2) => ColorModel::Plain,
        Some(_) => ColorModel::Straight,
        None if is_sample::<T>() => ColorModel::Straight,
        None => get_color_model::<T>(),
    }
}

/// Converts the ndarray view `$array` to an erased `$view`, whose cells are its pixels.
macro_rules! to_image {
    ($view:ident, $array:expr) => {{
        let array = $array;
        Ok(match get_channel_count::<T>(array.shape()) {
            None => $view::try_from(array)?.erase(),
            // A grey pixel is a number, as in `image`, and not an array of one.
            Some(1) => {
                let last_axis = Axis(array.ndim() - 1);
                $view::try_from(array.into_dyn().remove_axis(last_axis))?.erase()
            }
            Some(2) => $view::try_from(array)?.channels::<2>()?.erase(),
            Some(3) => $view::try_from(array)?.channels::<3>()?.erase(),
            Some(_) => $view::try_from(array)?.channels::<4>()?.erase(),
        })
    }};
}

macro_rules! images {
    (read: $($source:ty),*; write: $($target:ty),*;) => {
        $(#[diagnostic::do_not_recommend]
        impl<T: Plain, D: Dimension> AsImage for $source {
            fn as_image(&self) -> Result<AnyView<'_>> {
                to_image!(View, self.view())
            }

            fn color_model(&self) -> ColorModel {
                get_array_color_model::<T>(self.shape())
            }
        })*

        $(#[diagnostic::do_not_recommend]
        impl<T: Plain, D: Dimension> AsImageMut for $target {
            fn as_image_mut(&mut self) -> Result<AnyViewMut<'_>> {
                to_image!(ViewMut, self.view_mut())
            }

            fn target_color_model(&self) -> ColorModel {
                get_array_color_model::<T>(self.shape())
            }
        })*
    };
}

images! {
    read: ArrayView<'_, T, D>, ArrayViewMut<'_, T, D>, ArrayRef<T, D>, &Array<T, D>, &ArcArray<T, D>,
        &CowArray<'_, T, D>;
    write: ArrayViewMut<'_, T, D>, ArrayRef<T, D>, &mut Array<T, D>, &mut ArcArray<T, D>,
        &mut CowArray<'_, T, D>;
}

//! The buffers and pixels of `image`.

use std::any::TypeId;
use std::ops::{Deref, DerefMut, Range};

use image::{DynamicImage, GenericImageView, ImageBuffer, Luma, LumaA, Pixel, Rgb, Rgba, SubImage};

use crate::intrinsics::ColorModel;
use crate::memory::{readable, writable};
use crate::syntax::{Source, Target};
use crate::{
    AnyView, AnyViewMut, AsImage, AsImageMut, AsView, AsViewMut, Error, Plain, Result, SourceList,
    Sources, TargetList, Targets, View, ViewMut, f16,
};

/// Whether `T` is a pixel type of `image`, with a sample type that the image operations support.
#[inline]
pub(super) fn is_pixel<T: Plain>() -> bool {
    fn is_pixel_of<T: 'static, S: 'static>() -> bool {
        [
            TypeId::of::<Luma<S>>(),
            TypeId::of::<LumaA<S>>(),
            TypeId::of::<Rgb<S>>(),
            TypeId::of::<Rgba<S>>(),
        ]
        .contains(&TypeId::of::<T>())
    }
    is_pixel_of::<T, u8>()
        || is_pixel_of::<T, u16>()
        || is_pixel_of::<T, f16>()
        || is_pixel_of::<T, f32>()
}

fn to_size((width, height): (u32, u32)) -> (usize, usize) {
    (width as usize, height as usize)
}

/// The columns and rows of `image` in its buffer.
fn get_bounds<I: Deref<Target: GenericImageView>>(image: &SubImage<I>) -> [Range<usize>; 2] {
    let ((x, y), (width, height)) = (to_size(image.offsets()), to_size(image.dimensions()));
    [x..x + width, y..y + height]
}

/// Takes each pixel type, its cell type, and the conversions of a slice of samples to cells.
macro_rules! pixels {
    ($($pixel:ident $cell:ty, |$samples:ident| $read:expr, $write:expr;)*) => {$(
        // SAFETY: the pixel is a transparent array of its public channels, and has their `Type`.
        unsafe impl<T: Plain> Plain for $pixel<T> {}

        readable! { images($pixel<T>):
            [T: Plain, C: Deref<Target = [T]>] (&) ImageBuffer<$pixel<T>, C>
            where [$pixel<T>: Pixel<Subpixel = T>] => $cell, |image| {
                let $samples = &**image;
                View::new($read, to_size(image.dimensions()))
            };
            [T: Plain, C: Deref<Target = [T]>] () SubImage<&ImageBuffer<$pixel<T>, C>>
            where [$pixel<T>: Pixel<Subpixel = T>] => $cell, |image| {
                let [columns, rows] = get_bounds(image);
                image.inner().as_view()?.rect(columns, rows)
            };
            [T: Plain, C: Deref<Target = [T]>] () SubImage<&mut ImageBuffer<$pixel<T>, C>>
            where [$pixel<T>: Pixel<Subpixel = T>] => $cell, |image| {
                let [columns, rows] = get_bounds(image);
                image.inner().as_view()?.rect(columns, rows)
            };
        }

        writable! { images($pixel<T>):
            [T: Plain, C: DerefMut<Target = [T]>] (&mut) ImageBuffer<$pixel<T>, C>
            where [$pixel<T>: Pixel<Subpixel = T>] => $cell, |image| {
                let (size, $samples) = (to_size(image.dimensions()), &mut **image);
                ViewMut::new($write, size)
            };
            [T: Plain, C: DerefMut<Target = [T]>] () SubImage<&mut ImageBuffer<$pixel<T>, C>>
            where [$pixel<T>: Pixel<Subpixel = T>] => $cell, |image| {
                let [columns, rows] = get_bounds(image);
                image.inner_mut().as_view_mut()?.rect(columns, rows)
            };
        }

        // A script's kernel may name the pixel type, as well as the cell.
        #[diagnostic::do_not_recommend]
        impl<T: Plain, C: Deref<Target = [T]>> Source<$pixel<T>> for &ImageBuffer<$pixel<T>, C>
        where
            $pixel<T>: Pixel<Subpixel = T>,
        {
        }

        #[diagnostic::do_not_recommend]
        impl<T: Plain, C: DerefMut<Target = [T]>> Target<$pixel<T>> for &mut ImageBuffer<$pixel<T>, C>
        where
            $pixel<T>: Pixel<Subpixel = T>,
        {
        }
    )*};
}

pixels! {
    Luma T, |samples| samples, samples;
    LumaA [T; 2], |samples| samples.as_chunks().0, samples.as_chunks_mut().0;
    Rgb [T; 3], |samples| samples.as_chunks().0, samples.as_chunks_mut().0;
    Rgba [T; 4], |samples| samples.as_chunks().0, samples.as_chunks_mut().0;
}

/// Evaluates `$view` with the buffer inside a `DynamicImage`.
macro_rules! with_buffer {
    ($image:expr, |$buffer:ident| $view:expr) => {
        with_buffer!($image, $buffer, $view, ImageLuma8 ImageLumaA8 ImageRgb8 ImageRgba8 ImageLuma16
            ImageLumaA16 ImageRgb16 ImageRgba16 ImageRgb32F ImageRgba32F)
    };
    ($image:expr, $buffer:ident, $view:expr, $($variant:ident)*) => {
        match $image {
            $(DynamicImage::$variant($buffer) => $view,)*
            other => Err(Error::InvalidOption {
                name: "the image's colour type",
                found: format!("{:?}", other.color()),
                expected: "grey or RGB of 8 or 16 bits, or RGB of f32, with or without alpha",
            }),
        }
    };
}

impl AsImage for &DynamicImage {
    fn as_image(&self) -> Result<AnyView<'_>> {
        with_buffer!(self, |buffer| Ok(buffer.as_view()?.erase()))
    }

    fn color_model(&self) -> ColorModel {
        ColorModel::Straight
    }
}

impl AsImageMut for &mut DynamicImage {
    fn as_image_mut(&mut self) -> Result<AnyViewMut<'_>> {
        with_buffer!(self, |buffer| Ok(buffer.as_view_mut()?.erase()))
    }

    fn target_color_model(&self) -> ColorModel {
        ColorModel::Straight
    }
}

#[diagnostic::do_not_recommend]
impl Sources for &DynamicImage {
    fn add_to<'a>(&'a self, list: &mut SourceList<'a, '_>) -> Result<()> {
        list.push(self.as_image()?)
    }
}

#[diagnostic::do_not_recommend]
impl Targets for &mut DynamicImage {
    fn add_to<'a>(&'a mut self, list: &mut TargetList<'a, '_>) -> Result<()> {
        list.push(self.as_image_mut()?)
    }
}

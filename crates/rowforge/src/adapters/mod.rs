//! Other crates' types as memory, cells and parameters, without copies. Each needs the feature of its
//! crate's name, and there is nothing to import.
//!
//! | Feature | Type | To a kernel |
//! | --- | --- | --- |
//! | `image` | `ImageBuffer`, its `SubImage`s, `DynamicImage` | An image of `[T; N]`, or of `T` if it is grey |
//! | | `Rgba<T>`, `Rgb<T>`, `LumaA<T>`, `Luma<T>` | `[T; 4]`, `[T; 3]`, `[T; 2]`, `T` |
//! | `ndarray` | Arrays and views with any strides | The last axis is x, the one before it y, and so on |
//! | `mint` | `VectorN<T>`, `PointN<T>` | `[T; N]` |
//! | | `ColumnMatrixN<f32>` | [`Matrix<N>`](crate::math::Matrix) |
//! | `half` | `bf16` | Storage, as [`f16`](crate::f16) is without a feature |
//!
//! ```
//! use image::{Rgb, RgbImage};
//! use ndarray::Array2;
//! use rowforge::prelude::*;
//!
//! #[kernel]
//! fn luma(pixel: [u8; 3]) -> f32 {
//!     pixel.cast::<f32>().dot([0.25, 0.5, 0.25])
//! }
//!
//! let photo = RgbImage::from_pixel(4, 3, Rgb([40, 20, 0]));
//! let mut levels = Array2::<f32>::zeros((3, 4));
//! Context::new()?.load(&luma()?)?.run(&photo, &mut levels)?;
//! assert_eq!(levels[(2, 3)], 20.0);
//! # Ok::<(), rowforge::Error>(())
//! ```
//!
//! To the [image operations](crate::intrinsics), the pixels of `image` have [`ColorModel::Straight`], and
//! an array of height by width by one to four samples is an image with that many channels.
//!
//! [`as_view`](crate::AsView::as_view) returns a [`View`](crate::View) of any of them, to crop, to
//! [`cast`](crate::View::cast), or to read a last axis as [`channels`](crate::View::channels).

#[cfg(feature = "image")]
mod image;
#[cfg(feature = "mint")]
mod mint;
#[cfg(feature = "ndarray")]
mod ndarray;

use crate::Plain;
use crate::intrinsics::ColorModel;

#[cfg(feature = "half")]
// SAFETY: `bf16` is a transparent wrapper of a `u16`, with no invariant.
unsafe impl Plain for half::bf16 {}

/// The colour model of an image whose cells are `T`s.
#[inline]
#[cfg_attr(not(feature = "image"), allow(clippy::extra_unused_type_parameters))]
pub(crate) fn get_color_model<T: Plain>() -> ColorModel {
    #[cfg(feature = "image")]
    if image::is_pixel::<T>() {
        return ColorModel::Straight;
    }
    ColorModel::Plain
}

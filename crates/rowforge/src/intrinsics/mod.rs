//! Ready-made image operations, written in the kernel language like any other kernel.
//!
//! [`Context::intrinsics`](crate::Context::intrinsics) provides each operation as one call. An
//! operation's `script` method returns it as a [script](mod@crate::script), to fuse in a
//! [group](crate::group).
//!
//! ```
//! use rowforge::intrinsics::ColorMatrix;
//! use rowforge::prelude::*;
//!
//! let ops = Context::new()?.intrinsics();
//! let red = Allocation::from_slice(&[[255u8, 0, 0, 255]; 12], (4, 3))?;
//! let mut result = Allocation::<[u8; 4]>::new(red.shape())?;
//! ops.blur(&red, &mut result, 2.5)?;
//! ops.color_matrix_in_place(&mut result, &ColorMatrix::GREYSCALE)?;
//! assert_eq!(result.as_slice(), [[76, 76, 76, 255]; 12]);
//! # Ok::<(), rowforge::Error>(())
//! ```
//!
//! An element is `u8`, `u16`, `f16` or `f32`: alone, as an array of one to four channels, or
//! [`Padded`](crate::Padded). Full scale is 255, 65535 or 1.0. Integer results are rounded to the
//! nearest and saturate; floats are never clamped. An image's [`ColorModel`] gives its channels
//! their meaning, and each call converts as that requires. Scripts take plain images.

mod alpha;
mod blend;
mod blur;
mod call;
mod color_matrix;
mod color_model;
mod convolve;
mod filter_format;
mod format;
mod histogram;
mod lut;
mod lut3d;
mod normalized;
mod ports;
mod program;
mod resize;
mod weighted_sum;
mod yuv;

pub use alpha::Alpha;
pub use blend::Blend;
pub use blur::Blur;
pub use call::Intrinsics;
pub use color_matrix::ColorMatrix;
pub use color_model::ColorModel;
pub use convolve::Convolve;
pub use histogram::{Histogram, HistogramDot};
pub use lut::Lut;
pub use lut3d::Lut3d;
pub use resize::Resize;
pub use yuv::*;

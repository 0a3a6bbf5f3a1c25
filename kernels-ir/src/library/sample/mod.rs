//! Texture sampling. The code is written in the IR on top of gather buffers, so it vectorises, fuses
//! and interprets like any other kernel code.
//!
//! Any gather buffer of [`Texel`]s can be sampled, and a [`Texture`] adds
//! mip levels. Coordinates run from 0 to 1 across the image, and the result is RGBA.
//!
//! ```
//! use rowforge_ir::sample::Sampler;
//! use rowforge_ir::Kernel;
//!
//! let resize = Kernel::build("resize", |k| {
//!     let image = k.gather::<[u8; 4], 2>("image");
//!     let u = (k.x().cast::<f32>() + 0.5) / k.width().cast::<f32>();
//!     let v = (k.y().cast::<f32>() + 0.5) / k.height().cast::<f32>();
//!     k.output("pixel", image.sample(Sampler::LINEAR, (u, v)).pack_8888());
//! })?;
//! # Ok::<(), rowforge_ir::BuildError>(())
//! ```

mod dynamic;
mod filter;
mod levels;
mod mip_kernel;
mod sampler;
mod texel;
mod texture;

pub use levels::{MipBuffers, MipLevel};
pub use mip_kernel::{mip_kernel, mip_tap_count};
pub use sampler::{Filter, Sampler};
pub use texel::{Alpha, Channel, Texel};
pub use texture::{Texture, Uv};

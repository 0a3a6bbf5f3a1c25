//! The names that kernels in Rust syntax use. The crate's prelude re-exports all of them.

pub use super::macros::{function, kernel, reduction};
pub use super::{Coord, Extent, Layer, Uniform};
pub use crate::script::Memory;
pub use crate::typed::{Gather, Scatter, Tally};
pub use crate::{AtomicOp, Axis, Edge, Element, Sampler, Texture};

//! Video frames with 4:2:0 chroma, and their conversion to and from RGB.

mod decode;
mod encode;
mod frame;
mod layout;
mod standard;

pub use decode::YuvToRgb;
pub use encode::RgbToYuv;
pub use frame::{Plane, Yuv, YuvMut};
pub use layout::YuvLayout;
pub use standard::YuvStandard;

//! The contract between generated code and its launcher.

mod frame;
pub(crate) mod metadata;
pub(crate) mod window;

pub use self::frame::*;

//! Functions that are written in the IR, and therefore vectorise, fuse and interpret like user code.

pub mod math;
pub mod sample;

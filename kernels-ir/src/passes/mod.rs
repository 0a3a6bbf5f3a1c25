//! Rewrites from IR to IR.

mod fast_math;
mod forward_locals;
pub mod fuse;

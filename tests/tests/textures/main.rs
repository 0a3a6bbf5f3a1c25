//! Sampling, mip levels, cube faces, array dimensions, copies and fills, against plain Rust.

mod layouts;
mod mips;
mod model;
mod regions;
mod sampling;

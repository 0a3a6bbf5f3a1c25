//! Each workload: its kernel, written as a user would, and its formula in plain Rust.

mod arrays;
mod data;
mod neighbours;
mod pipelines;
mod pixels;

pub use self::pipelines::{blur_stages, chain8_kernel, chain8_stages, harris_stages};
use crate::Workload;

/// Every workload.
pub const ALL: &[Workload] = &[
    arrays::SAXPY,
    pixels::COLOR_MATRIX,
    pixels::LEVELS,
    pixels::MANDELBROT,
    arrays::BLACK_SCHOLES,
    neighbours::CONVOLVE_3X3,
    pipelines::BLUR,
    neighbours::FISHEYE,
    pipelines::CHAIN8,
    pipelines::HARRIS,
    pixels::HISTOGRAM,
    arrays::DOT,
];

//! Ready-made and general reductions, against plain Rust.

mod accuracy;
mod blocks;
mod data;
mod extremes;
mod general;
mod histograms;
mod sums;
mod tallies;

//! Other crates' types as memory, cells and parameters, compared with those crates' own results.

mod half;
mod image;
mod mint;
mod ndarray;

//! The kernel language on every back end, against plain Rust.

mod faults;
mod hosts;
mod neighbours;
mod scatters;
mod types;

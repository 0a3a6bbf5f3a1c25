//! The derive, and kernels in Rust syntax.

mod aggregates;
mod arrays;
mod calls;
mod control;
mod derive;
mod faults;
mod fragments;
mod guards;
mod interface;
mod numbers;
mod params;
mod rustc_differential;
mod scripts;
mod speed;

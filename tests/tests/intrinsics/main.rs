//! The image operations against their formulas in `f64`, on every back end.

mod calls;
mod color_models;
mod compositing;
mod errors;
mod filters;
#[cfg(target_arch = "x86_64")]
mod float_mode;
mod float_range;
mod histograms;
mod resize;
mod scripts;
mod stopping;
mod tables;
mod test_image;
mod views;
mod yuv;

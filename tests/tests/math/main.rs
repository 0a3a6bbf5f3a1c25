//! The maths library, against independent references.
//!
//! The ignored tests sweep every `f32` or sample densely, and print the errors that
//! `docs/performance.md` lists: `cargo test --release -p rowforge-tests --test math --
//! --include-ignored --nocapture`.

mod cases;
mod color;
mod double;
mod dynamic;
mod exact;
mod geometry;
mod inputs;
mod integer;
mod integer_results;
mod random;
mod single;
mod sweep;

use rowforge::prelude::*;

use std::assert_ne as assert_eq;

#[kernel]
fn imported(x: i32) {
    assert_eq!(x, 0);
}

mod checks {
    pub use std::debug_assert as assert;
}

#[kernel]
fn qualified(x: i32) {
    checks::assert!(x < 0);
}

fn main() {}

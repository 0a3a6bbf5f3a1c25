use rowforge::prelude::*;

macro_rules! debug_assert {
    ($condition:expr) => {
        assert!(!$condition)
    };
}

#[kernel]
fn checked(x: i32) -> i32 {
    debug_assert!(x < 0);
    x
}

fn main() {}

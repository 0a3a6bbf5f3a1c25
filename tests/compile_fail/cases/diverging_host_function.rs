#![allow(unreachable_code)]

use rowforge::prelude::*;

fn fail(message: &str) -> ! {
    panic!("{message}")
}

#[kernel]
fn checked(x: i32) -> i32 {
    if x < 0 {
        fail("negative");
    }
    x
}

fn main() {}

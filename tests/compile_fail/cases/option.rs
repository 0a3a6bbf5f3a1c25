use rowforge::prelude::*;

#[kernel]
fn next(x: u8) -> u8 {
    x.checked_add(1).unwrap_or(0)
}

fn main() {}

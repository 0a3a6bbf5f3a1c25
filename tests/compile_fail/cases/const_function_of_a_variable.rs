use rowforge::prelude::*;

const fn double(x: u32) -> u32 {
    2 * x
}

#[kernel]
fn doubled(x: u32) -> u32 {
    double(x)
}

fn main() {}

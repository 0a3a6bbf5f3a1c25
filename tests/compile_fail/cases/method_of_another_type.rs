use rowforge::prelude::*;

#[kernel]
fn root(x: u32) -> u32 {
    x.sqrt()
}

#[kernel]
fn power(x: f32) -> f32 {
    x.pow(2)
}

fn main() {}

use rowforge::prelude::*;

fn square(x: f32) -> f32 {
    x * x
}

fn noise() -> f32 {
    0.5
}

#[kernel]
fn grain(x: f32) -> f32 {
    square(x) + noise()
}

fn main() {}

use rowforge::prelude::*;

#[function]
fn first(numbers: &[f32]) -> f32 {
    numbers[0]
}

#[kernel]
fn red(pixel: [u8; 4]) -> f32 {
    first(&pixel)
}

fn main() {}

use rowforge::prelude::*;

#[kernel]
fn scale(pixel: u8, gain: Uniform<f32>) -> f32 {
    pixel * gain
}

fn main() {}

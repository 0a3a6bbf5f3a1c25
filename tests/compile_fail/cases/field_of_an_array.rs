use rowforge::prelude::*;

#[kernel]
fn red(pixel: [u8; 4]) -> u8 {
    pixel.r
}

fn main() {}

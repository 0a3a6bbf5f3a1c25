use rowforge::prelude::*;

#[kernel]
fn widen(pixel: [u8; 4]) -> [f32; 4] {
    pixel as [f32; 4]
}

fn main() {}

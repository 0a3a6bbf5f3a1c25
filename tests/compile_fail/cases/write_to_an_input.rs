use rowforge::prelude::*;

#[kernel]
fn opaque(pixel: [u8; 4], image: Gather<u8, 1>) {
    pixel[3] = 255;
    image[0] = 1;
}

fn main() {}

use rowforge::prelude::*;

#[kernel]
fn neighbour(at: Coord, image: f32) -> f32 {
    image[at.x + 1]
}

fn main() {}

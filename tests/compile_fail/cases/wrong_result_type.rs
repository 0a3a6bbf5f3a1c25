use rowforge::prelude::*;

#[kernel]
fn column(at: Coord) -> u32 {
    at.x
}

fn main() {}

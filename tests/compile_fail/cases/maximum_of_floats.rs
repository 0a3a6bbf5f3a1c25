use rowforge::prelude::*;

#[kernel]
fn greater(a: f32, b: f32) -> f32 {
    std::cmp::max(a, b)
}

fn main() {}

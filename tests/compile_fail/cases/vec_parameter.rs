use rowforge::prelude::*;

#[kernel]
fn first(table: Vec<f32>) -> f32 {
    0.0
}

fn main() {}

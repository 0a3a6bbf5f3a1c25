use rowforge::prelude::*;

#[kernel]
fn double(x: f32) -> f32 {
    let bias: f32 = 1;
    x * 2 + bias
}

fn main() {}

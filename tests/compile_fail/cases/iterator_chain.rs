use rowforge::prelude::*;

#[kernel]
fn total(x: [f32; 4]) -> f32 {
    x.iter().sum()
}

fn main() {}

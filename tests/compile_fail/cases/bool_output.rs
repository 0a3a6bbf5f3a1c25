use rowforge::prelude::*;

#[kernel]
fn is_bright(x: f32) -> bool {
    x > 0.5
}

fn main() {}

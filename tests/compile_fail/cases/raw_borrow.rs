use rowforge::prelude::*;

#[kernel]
fn address(x: f32) -> f32 {
    let _ = &raw const x;
    x
}

fn main() {}

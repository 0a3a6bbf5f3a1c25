use rowforge::prelude::*;

#[kernel]
fn sign(x: f32) -> f32 {
    let sign;
    if x < 0.0 { sign = -1.0 } else { sign = 1.0 }
    sign
}

fn main() {}

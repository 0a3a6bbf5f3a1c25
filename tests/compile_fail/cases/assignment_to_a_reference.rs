use rowforge::prelude::*;

#[kernel]
fn clear(out: &mut f32) {
    out = 0.0;
}

fn main() {}

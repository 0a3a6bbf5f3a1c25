use rowforge::prelude::*;

#[kernel]
fn lighten(a: [u8; 4], b: [u8; 4]) -> [u8; 4] {
    a.max(b)
}

fn main() {}

use rowforge::prelude::*;

#[kernel]
fn agree(a: &[u8; 2], b: &[u8; 2]) -> u8 {
    (a.lt(b) == b.lt(a)) as u8
}

fn main() {}

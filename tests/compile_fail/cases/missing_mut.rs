use rowforge::prelude::*;

#[kernel]
fn count(n: u32) -> u32 {
    let total = 0;
    total += n;
    total
}

fn main() {}

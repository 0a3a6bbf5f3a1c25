use rowforge::prelude::*;

#[kernel]
fn name(x: u8) -> u8 {
    match x {
        0 => 1,
        1..=9 => 2,
    }
}

fn main() {}

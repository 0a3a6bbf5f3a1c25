use rowforge::prelude::*;

#[kernel]
fn classify(x: u8) -> u8 {
    match x {
        #[cfg(any())]
        0 if true => 1,
        _ => 2,
    }
}

fn main() {}

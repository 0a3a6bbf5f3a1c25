use rowforge::prelude::*;

#[kernel]
fn classify(bytes: [u8; 7]) -> u32 {
    let mut count = 0;
    match bytes {
        [0 | _, 0 | _, 0 | _, 0 | _, 0 | _, 0 | _, 0 | _] if { count += 1; false } => 0,
        _ => count,
    }
}

fn main() {}

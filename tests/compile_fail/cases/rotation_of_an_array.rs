use rowforge::prelude::*;

#[kernel]
fn slide(window: &mut [u8; 4]) {
    window.rotate_left(1);
}

fn main() {}

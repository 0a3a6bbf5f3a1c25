use rowforge::prelude::*;

fn reject() {
    panic!()
}

#[kernel]
fn checked(x: i32) -> i32 {
    if x < 0 {
        reject();
    }
    x
}

fn main() {}

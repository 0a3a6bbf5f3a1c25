use rowforge::prelude::*;

fn reject() {
    panic!()
}

#[kernel]
fn checked(x: i32) -> i32 {
    let action = reject;
    if x < 0 {
        action();
    }
    x
}

fn main() {}

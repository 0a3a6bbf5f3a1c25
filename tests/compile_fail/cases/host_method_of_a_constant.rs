use rowforge::prelude::*;

#[derive(Clone, Copy)]
enum Policy {
    Strict,
}

impl Policy {
    fn reject(self) {
        panic!()
    }
}

#[kernel]
fn checked(x: i32) -> i32 {
    if x < 0 {
        Policy::Strict.reject();
    }
    x
}

fn main() {}

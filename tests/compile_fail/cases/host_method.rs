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
    let policy = Policy::Strict;
    if x < 0 {
        policy.reject();
    }
    x
}

fn main() {}

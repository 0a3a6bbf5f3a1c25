use rowforge::prelude::*;

mod mem {
    pub fn swap<T>(_: &mut T, _: &mut T) {}
}

#[kernel]
fn exchange(a: &mut i32, b: &mut i32) {
    mem::swap(a, b);
}

fn main() {}

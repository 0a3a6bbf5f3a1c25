use rowforge::prelude::*;

fn log<T: std::fmt::Debug>(value: T) {
    println!("{value:?}");
}

#[kernel]
fn logged(x: i32) -> i32 {
    log(x);
    x
}

fn main() {}

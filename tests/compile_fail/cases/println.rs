use rowforge::prelude::*;

#[kernel]
fn show(x: f32) -> f32 {
    println!("{x}");
    x
}

fn main() {}

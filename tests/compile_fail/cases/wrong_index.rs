use rowforge::prelude::*;

#[kernel]
fn fetch(u: f32, table: Uniform<[f32; 4]>, image: Gather<f32, 2>) -> f32 {
    table[u] + image[3]
}

fn main() {}

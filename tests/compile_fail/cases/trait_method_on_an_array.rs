use rowforge::prelude::*;

trait Normalize {
    fn normalize(self) -> Self;
}

impl Normalize for [f32; 2] {
    fn normalize(self) -> Self {
        self.map(|x| x / (self[0] + self[1]))
    }
}

#[kernel]
fn weights(pair: [f32; 2]) -> [f32; 2] {
    pair.normalize()
}

fn main() {}

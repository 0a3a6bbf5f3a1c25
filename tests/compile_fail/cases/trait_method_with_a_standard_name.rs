use rowforge::prelude::*;

trait Table: Sized {
    fn len(self) -> usize {
        0
    }

    fn iter(self) -> [f32; 1] {
        [0.0]
    }

    fn max(self, _: Self) -> Self {
        self
    }
}

impl Table for [f32; 2] {}

#[kernel]
fn total(pair: [f32; 2]) -> f32 {
    let mut total = pair.len() as f32;
    for x in pair.iter() {
        total += x;
    }
    total + pair.max(pair)[0]
}

fn main() {}

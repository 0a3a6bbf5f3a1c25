use rowforge::prelude::*;

trait Blend {
    fn mix(self, other: Self, amount: Self) -> Self;
}

#[function]
fn blend<T: rowforge::typed::Float + Blend>(a: T, b: T) -> T {
    a.mix(b, a)
}

fn main() {}

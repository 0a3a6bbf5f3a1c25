use rowforge::prelude::*;

trait Shade: Copy {
    fn gamma(self) -> Self {
        self
    }

    fn sign(&self) -> Self {
        *self
    }

    fn abs(&self) -> Self {
        *self
    }
}

impl Shade for f32 {}

#[kernel]
fn by_value(x: f32) -> f32 {
    x.gamma()
}

#[kernel]
fn by_reference(x: f32) -> f32 {
    (x + 1.0).sign()
}

#[kernel]
fn as_a_path(x: f32) -> f32 {
    f32::gamma(x)
}

// On a reference, the trait has priority over the inherent `f32::abs`.
#[kernel]
fn on_a_reference(x: &f32) -> f32 {
    x.abs()
}

fn main() {}

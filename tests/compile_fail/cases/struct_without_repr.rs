use rowforge::prelude::*;

#[derive(Clone, Copy, Element)]
struct Particle {
    mass: f32,
}

fn main() {}

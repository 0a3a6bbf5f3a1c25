use rowforge::prelude::*;

struct Particle {
    mass: f32,
}

#[kernel]
fn weigh(particle: Particle) -> f32 {
    particle.mass
}

fn main() {}

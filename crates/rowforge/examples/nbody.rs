//! Moves a cluster of stars under their own gravity, and checks the result against plain Rust.
//!
//! The cells are structs. All lanes iterate over the other stars in lockstep, so each of those stars is
//! loaded once per vector.

use std::time::Instant;

use anyhow::{Result, ensure};
use rowforge::math::Random;
use rowforge::prelude::*;

const STAR_COUNT: usize = 2048;
const MEAN_MASS: f32 = 1.0 / STAR_COUNT as f32;
const STEP_COUNT: usize = 50;
const TIME_STEP: f32 = 0.01;
/// Added to each squared distance, so that the force stays finite in a close encounter.
const SOFTENING: f32 = 0.01;

#[derive(Clone, Copy, Debug, Element)]
#[repr(C)]
struct Star {
    position: [f32; 3],
    mass: f32,
    velocity: [f32; 3],
}

/// A spinning cube of stars.
#[kernel]
fn random_star() -> Star {
    let [x, y, z, weight] = Random::new(7u32).f32x4();
    let position = [x, y, z] * 2.0 - 1.0;
    Star { position, mass: (weight + 0.5) * MEAN_MASS, velocity: position.cross([0.0, 0.0, 0.3]) }
}

#[kernel]
fn step(star: Star, others: &[Star]) -> Star {
    let mut acceleration = [0.0f32; 3];
    for other in others {
        let offset = other.position - star.position;
        let squared = offset.dot(offset) + SOFTENING;
        acceleration += offset * (other.mass / (squared * squared.sqrt()));
    }
    let velocity = star.velocity + acceleration * TIME_STEP;
    Star { position: star.position + velocity * TIME_STEP, velocity, ..star }
}

#[reduction(combine = |total, other| *total += other)]
fn momentum(total: &mut [f32; 3], star: Star) {
    *total += star.velocity * star.mass;
}

/// The velocity of `star` after one step, in `f64`.
fn expected_velocity(star: &Star, others: &[Star]) -> [f64; 3] {
    others.iter().fold(star.velocity.map(f64::from), |velocity, other| {
        let offset = [0, 1, 2].map(|axis| f64::from(other.position[axis] - star.position[axis]));
        let squared = offset.iter().map(|d| d * d).sum::<f64>() + f64::from(SOFTENING);
        let scale = f64::from(other.mass * TIME_STEP) / (squared * squared.sqrt());
        [0, 1, 2].map(|axis| velocity[axis] + offset[axis] * scale)
    })
}

fn main() -> Result<()> {
    let context = Context::new()?;
    let (mut stars, mut previous) =
        (Allocation::<Star>::new(STAR_COUNT)?, Allocation::new(STAR_COUNT)?);
    context.load(&random_star()?)?.run((), &mut stars)?;

    let momentum = context.load_reduction(&momentum()?)?;
    let initial_momentum: [f32; 3] = momentum.run(&stars)?;

    let (step, start) = (context.load(&step()?)?, Instant::now());
    for _ in 0..STEP_COUNT {
        std::mem::swap(&mut stars, &mut previous);
        step.run((&previous, &previous), &mut stars)?;
    }
    println!("{STEP_COUNT} steps of {STAR_COUNT} stars in {:.2?}", start.elapsed());

    for (before, after) in previous.as_slice().iter().zip(stars.as_slice()) {
        let expected = expected_velocity(before, previous.as_slice());
        for (axis, expected) in expected.into_iter().enumerate() {
            let position = before.position[axis] + after.velocity[axis] * TIME_STEP;
            let error = (f64::from(after.velocity[axis]) - expected).abs();
            ensure!(
                error < 1e-6 && after.position[axis] == position,
                "{after:?} differs from the reference"
            );
        }
    }
    let final_momentum: [f32; 3] = momentum.run(&stars)?;
    let is_conserved = initial_momentum
        .iter()
        .zip(final_momentum)
        .all(|(first, last)| (first - last).abs() < 1e-6);
    ensure!(is_conserved, "the momentum changed from {initial_momentum:?} to {final_momentum:?}");
    println!("the last step agrees with plain Rust, and momentum is conserved");
    Ok(())
}

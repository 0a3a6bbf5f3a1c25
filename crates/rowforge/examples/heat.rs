//! Solves the heat equation on a square whose edges stay at zero, in `ndarray` arrays, and checks that
//! the error falls with the square of the spacing.
//!
//! A program like this needs Rowforge's feature `ndarray`.

use std::f64::consts::PI;
use std::time::Instant;

use anyhow::{Result, ensure};
use ndarray::Array2;
use rowforge::prelude::*;

const DURATION: f64 = 0.01;
/// The time step divided by the squared grid spacing. Above 1/4, the scheme is unstable.
const RATE: f64 = 0.2;

#[rowforge::script]
mod heat {
    /// One step of Euler's method.
    #[kernel]
    pub fn step(at: Coord, field: Gather<f64, 2>, rate: Uniform<f64>) -> f64 {
        let u = |dx, dy| field.read_or((at.x + dx, at.y + dy), 0.0);
        u(0, 0) + rate * (u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1) - 4.0 * u(0, 0))
    }

    /// The maximum absolute difference between two fields.
    #[reduction(combine = |max_difference, other| *max_difference = max_difference.max(other))]
    pub fn distance(max_difference: &mut f64, a: f64, b: f64) {
        *max_difference = max_difference.max((a - b).abs());
    }
}

/// The exact solution at the inner points of a grid with this many intervals.
fn exact_solution(intervals: usize, time: f64) -> Array2<f64> {
    let wave = |index: usize| (PI * (index + 1) as f64 / intervals as f64).sin();
    let decay = (-2.0 * PI * PI * time).exp();
    Array2::from_shape_fn((intervals - 1, intervals - 1), |(y, x)| decay * wave(x) * wave(y))
}

fn measure_error(script: &heat::Script, intervals: usize) -> Result<f64> {
    let steps = (DURATION * (intervals * intervals) as f64 / RATE).round() as usize;
    let mut field = exact_solution(intervals, 0.0);
    let mut next = field.clone();
    let start = Instant::now();
    for _ in 0..steps {
        script.step(&field, RATE, &mut next)?;
        std::mem::swap(&mut field, &mut next);
    }
    let elapsed = start.elapsed();
    let error = script.distance(&field, &exact_solution(intervals, DURATION))?;
    println!("{intervals} intervals: {steps} steps in {elapsed:.2?}, error {error:.2e}");
    Ok(error)
}

fn main() -> Result<()> {
    let script = heat::Script::load(&Context::new()?)?;
    let mut coarse = measure_error(&script, 40)?;
    for intervals in [80, 160, 320] {
        let fine = measure_error(&script, intervals)?;
        let order = (coarse / fine).log2();
        ensure!((order - 2.0).abs() < 0.05, "the order of convergence is {order}, expected 2");
        coarse = fine;
    }
    println!("the scheme converges with order 2");
    Ok(())
}

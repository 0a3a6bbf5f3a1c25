//! Every `f32` input of the main functions.
//!
//! Calls of the system's `f64` functions would dominate the run time. Adjacent floats are evenly
//! spaced, so the reference is called once per row, and addition formulas give the other values.

use std::array::from_fn;
use std::cell::LazyCell;
use std::f64::consts::LOG2_E;

use rowforge::math::Function::*;

use crate::cases::{AccuracyCase, CASES, EXHAUSTIVELY_TESTED};
use crate::inputs::{SINGLE, assert_within_bounds};
use crate::single::{ROW, ReferenceBatch};

const BATCH_BITS: u32 = 15;

fn cases() -> impl Iterator<Item = &'static AccuracyCase> {
    CASES.iter().filter(|case| EXHAUSTIVELY_TESTED.contains(&case.function))
}

/// The floats whose bits begin with `index`.
fn create_batch(case: &AccuracyCase, index: u32) -> ReferenceBatch {
    let float = |low| f32::from_bits(index << BATCH_BITS | low);
    let inputs: Vec<[f32; 2]> = (0..1 << BATCH_BITS).map(|low| [float(low), 0.0]).collect();
    let direct = |x: f64| (case.exact)(x, 0.0);
    let offsets: [f64; ROW] = from_fn(|k| (inputs[k][0] - inputs[0][0]).into());
    let factors = LazyCell::new(|| offsets.map(direct));
    let rotations = LazyCell::new(|| [offsets.map(f64::sin), offsets.map(f64::cos)]);
    let mut exact = Vec::with_capacity(inputs.len());
    for row in inputs.chunks(ROW) {
        let start = f64::from(row[0][0]);
        let (first, each) = (direct(start), row.iter().map(|&[x, _]| f64::from(x)));
        match case.function {
            _ if !row[0][0].is_normal() => exact.extend(each.map(direct)),
            Exp | Exp2 => exact.extend(factors.iter().map(|factor| first * factor)),
            Ln | Log2 => {
                let (scale, reciprocal) =
                    (if case.function == Ln { 1.0 } else { LOG2_E }, start.recip());
                let ln_1p = |t: f64| t * (1.0 - t * (0.5 - t * (1.0 / 3.0)));
                exact.extend(
                    offsets.iter().map(|offset| first + scale * ln_1p(offset * reciprocal)),
                );
            }
            _ => {
                let slope = if case.function == Sin { start.cos() } else { -start.sin() };
                let ([sines, cosines], done) = (&*rotations, exact.len());
                exact.extend(sines.iter().zip(cosines).map(|(sin, cos)| first * cos + slope * sin));
                let has_cancelled = |sum: f64| sum.abs() < 1e-3 * first.abs();
                if exact[done..].iter().fold(false, |any, &sum| any | has_cancelled(sum)) {
                    let sums = exact[done..].iter_mut().zip(each);
                    sums.filter(|(sum, _)| has_cancelled(**sum))
                        .for_each(|(sum, x)| *sum = direct(x));
                }
            }
        }
    }
    ReferenceBatch { inputs, exact }
}

#[test]
fn the_addition_formulas_agree_with_direct_calls() {
    let critical_points = [1.0f32.next_down(), 1.0, std::f32::consts::PI, 88.72, -103.0];
    let spread = (0..u32::MAX).step_by(0x0fed_cba9);
    for bits in critical_points.map(f32::to_bits).into_iter().chain(spread) {
        for case in cases() {
            let ReferenceBatch { inputs, exact } = create_batch(case, bits >> BATCH_BITS);
            for ([x, _], found) in inputs.into_iter().zip(exact) {
                let error = SINGLE.error(found, (case.exact)(x.into(), 0.0));
                assert!(error < 1e-4, "{} of {x}", case.function);
            }
        }
    }
}

#[test]
#[ignore = "takes a few minutes"]
fn every_input_meets_the_bounds() {
    assert_within_bounds(
        cases().flat_map(|case| {
            case.measure(1 << (32 - BATCH_BITS), |index| create_batch(case, index))
        }),
    );
}

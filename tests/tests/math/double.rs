//! The error of `f64` functions.

use astro_float::{BigFloat, Consts, RoundingMode};
use rayon::prelude::*;
use rowforge::Precision;
use rowforge::math::Function::{self, *};
use rowforge_tests::maps::Map;

use crate::cases::{AccuracyCase, CASES};
use crate::inputs::{DOUBLE, MaxError, assert_within_bounds};

const BITS: usize = 128;
const NEAREST: RoundingMode = RoundingMode::ToEven;
const BOUNDED_FUNCTIONS: [Function; 7] = [Exp, Ln, Powf, Sin, Cos, Tan, Atan2];

/// Scaled in two steps, because the library's own conversion mishandles subnormal numbers.
fn to_big_float(x: f64) -> BigFloat {
    let (fraction, exponent) = libm::frexp(x);
    let mut to_big_float = BigFloat::from_f64(fraction, BITS);
    if fraction != 0.0 {
        to_big_float.set_exponent(exponent);
    }
    to_big_float
}

/// The magnitude of the result, which must be finite and not zero.
fn compute_reference(function: Function, [x, y]: [f64; 2], constants: &mut Consts) -> BigFloat {
    match function {
        Exp => to_big_float(x).exp(BITS, NEAREST, constants),
        Ln => to_big_float(x).ln(BITS, NEAREST, constants),
        Sin => to_big_float(x).sin(BITS, NEAREST, constants),
        Cos => to_big_float(x).cos(BITS, NEAREST, constants),
        Tan => to_big_float(x).tan(BITS, NEAREST, constants),
        Powf => {
            let log = to_big_float(x.abs()).ln(BITS, NEAREST, constants);
            log.mul(&to_big_float(y), BITS, NEAREST).exp(BITS, NEAREST, constants)
        }
        _ => {
            let angle = to_big_float(x.abs())
                .div(&to_big_float(y.abs()), BITS, NEAREST)
                .atan(BITS, NEAREST, constants);
            if y < 0.0 { constants.pi(BITS, NEAREST).sub(&angle, BITS, NEAREST) } else { angle }
        }
    }
    .abs()
}

/// The maximum error over one batch of inputs.
fn measure(case: &AccuracyCase, kernel: &Map<[f64; 2], f64>, seed: u64, count: usize) -> MaxError {
    let inputs = match case.is_unary() {
        true => DOUBLE.generate_values(seed, count).into_iter().map(|x| [x, 1.0]).collect(),
        false => DOUBLE.generate_pairs(seed, count),
    };
    let outputs = if seed == 0 { kernel.run_checked(&inputs) } else { kernel.run(&inputs) };
    let mut constants = Consts::new().unwrap();
    let mut max_error = MaxError::default();
    for (arguments, found) in inputs.into_iter().zip(outputs) {
        let rounded = (case.exact)(arguments[0], arguments[1]);
        let mut error = DOUBLE.error(found, rounded);
        if case.function == Lgamma && arguments[0] < 0.0 {
            // Near the negative roots, only the reference's absolute error is small.
            error = error.min((found - rounded).abs() / f64::EPSILON);
        }
        // The system's result has up to 1 ULP of error, so use multiple precision where it differs.
        let is_ordinary =
            [arguments[0], arguments[1], found, rounded].iter().all(|x| x.is_finite() && *x != 0.0);
        if BOUNDED_FUNCTIONS.contains(&case.function)
            && is_ordinary
            && error > 0.0
            && error.is_finite()
        {
            let exact = compute_reference(case.function, arguments, &mut constants);
            let distance = to_big_float(found.abs()).sub(&exact, BITS, NEAREST).abs();
            let units = distance.div(&to_big_float(DOUBLE.ulp(rounded)), BITS, NEAREST);
            error = units.to_string().parse().unwrap();
        }
        max_error = max_error.max(MaxError { error, arguments });
    }
    max_error
}

fn measure_all(batches: u64, count: usize) {
    assert_within_bounds(CASES.iter().map(|case| {
        let kernel = case.kernel(case.function, Precision::Full);
        let errors = (0..batches).into_par_iter().map(|seed| measure(case, &kernel, seed, count));
        // The remaining functions are compared with `f64` references, which have their own errors.
        let bound = match case.function {
            function if BOUNDED_FUNCTIONS.contains(&function) => 2.0,
            Rootn => 512.0,
            _ => case.bounds[0] + 2.0,
        };
        (format!("{} f64", case.function), errors.reduce(MaxError::default, MaxError::max), bound)
    }));
}

#[test]
fn a_quick_sample_meets_the_bounds() {
    measure_all(1, 1000);
}

#[test]
#[ignore = "takes a minute"]
fn a_dense_sample_meets_the_bounds() {
    measure_all(4, 1 << 18);
}

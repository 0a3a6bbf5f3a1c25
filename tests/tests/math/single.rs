//! The error of `f32` functions, against `f64` references.

use std::ops::RangeInclusive;

use rayon::prelude::*;
use rowforge::Precision::{Full, Relaxed};
use rowforge::math::Function::{self, *};
use rowforge::typed::Val;
use rowforge_tests::maps::{Map, agree, map, same};

use crate::cases::{AccuracyCase, CASES, EXHAUSTIVELY_TESTED};
use crate::inputs::{MaxError, SINGLE, assert_within_bounds};

impl AccuracyCase {
    fn inputs(&self, seed: u64, count: usize) -> Vec<[f32; 2]> {
        match self.is_unary() {
            true => {
                SINGLE.generate_values(seed, count).into_iter().map(|x| [x as f32, 0.0]).collect()
            }
            false => SINGLE
                .generate_pairs(seed, count)
                .into_iter()
                .map(|xy| xy.map(|x| x as f32))
                .collect(),
        }
    }

    fn native(&self) -> Option<Function> {
        format!("native_{}", self.function).parse().ok()
    }

    /// Whether the native form has an error bound for these arguments.
    fn is_in_native_domain(&self, [x, y]: [f32; 2]) -> bool {
        let within = |range: RangeInclusive<f32>| range.contains(&x);
        let is_moderate = |x: f32| (1e-15..1e15).contains(&x.abs());
        match self.function {
            Sin | Cos | Tan => within(-314.0..=314.0),
            Ln | Log2 | Log10 | Rsqrt => within(f32::MIN_POSITIVE..=f32::MAX),
            Ln1p => x > -1.0 && x.is_finite(),
            Asinh | Acosh => x.is_finite(),
            Atanh => x.abs() < 1.0,
            Powf | Powr => within(f32::MIN_POSITIVE..=f32::MAX) && y.abs() <= 15.0,
            Hypot => is_moderate(x) && is_moderate(y),
            _ => true,
        }
    }

    /// `inputs`, each with its exact result.
    fn batch(&self, inputs: Vec<[f32; 2]>) -> ReferenceBatch {
        let exact = inputs.iter().map(|&[x, y]| (self.exact)(x.into(), y.into())).collect();
        ReferenceBatch { inputs, exact }
    }

    /// The maximum of `max_error` and the errors of `outputs`.
    fn max_error(
        &self,
        tier: &str,
        batch: &ReferenceBatch,
        outputs: &[f32],
        mut max_error: MaxError,
    ) -> MaxError {
        let (is_native, may_flush) = (tier == "native", tier != "full");
        // A native result is flushed when its own error takes it below the normal numbers.
        let min_normal = f64::from(f32::MIN_POSITIVE) * if is_native { 1.004 } else { 1.0 };
        let rows = batch.inputs.chunks(ROW).zip(batch.exact.chunks(ROW)).zip(outputs.chunks(ROW));
        for ((inputs, exact), outputs) in rows {
            if are_within(max_error.error, outputs, exact) {
                continue;
            }
            for ((&input, &exact), &found) in inputs.iter().zip(exact).zip(outputs) {
                if is_nearest(found, exact) || (is_native && !self.is_in_native_domain(input)) {
                    continue;
                }
                let error = SINGLE.error(found.into(), exact);
                let is_flushed = may_flush && found == 0.0 && exact.abs() < min_normal;
                if error > max_error.error && !is_flushed {
                    max_error = MaxError { error, arguments: input.map(f64::from) };
                }
            }
        }
        max_error
    }

    /// Measures each tier over `count` batches.
    pub fn measure(
        &self,
        count: u32,
        batch: impl Fn(u32) -> ReferenceBatch + Sync,
    ) -> Vec<(String, MaxError, f64)> {
        let native_bound = if matches!(self.function, Powf | Powr) { 32000.0 } else { 8192.0 };
        let mut tiers = vec![
            ("full", self.bounds[0], self.kernel::<f32>(self.function, Full)),
            ("relaxed", self.bounds[1], self.kernel(self.function, Relaxed)),
        ];
        tiers.extend(
            self.native().map(|native| ("native", native_bound, self.kernel(native, Full))),
        );
        // A single batch is small enough to run on every back end, including the interpreter.
        let run = if count == 1 { Map::run_checked } else { Map::run };
        let measure = |max_errors: Vec<MaxError>, index| {
            let batch = batch(index);
            let is_native = || batch.inputs.iter().any(|&input| self.is_in_native_domain(input));
            let update = |(&(tier, _, ref kernel), max_error): (&(_, _, _), _)| match tier {
                "native" if !is_native() => max_error,
                _ => self.max_error(tier, &batch, &run(kernel, &batch.inputs), max_error),
            };
            tiers.iter().zip(max_errors).map(update).collect()
        };
        let merge = |a: Vec<MaxError>, b| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect();
        let partial_results =
            (0..count).into_par_iter().fold(|| vec![MaxError::default(); tiers.len()], measure);
        let max_error = partial_results.reduce_with(merge).unwrap();
        let result =
            |((tier, bound, _), max_error)| (format!("{} {tier}", self.function), max_error, bound);
        tiers.into_iter().zip(max_error).map(result).collect()
    }
}

/// The number of results that `are_within` tests at once.
pub const ROW: usize = 256;

#[inline(always)]
fn is_nearest(found: f32, exact: f64) -> bool {
    let nearest = exact as f32;
    (found.to_bits() == nearest.to_bits()) | (found.is_nan() & nearest.is_nan())
}

/// A conservative test that every error is at most `limit` ULP. It is branch-free so that it
/// vectorises, and few rows need the exact test.
fn are_within(limit: f64, outputs: &[f32], exact: &[f64]) -> bool {
    let is_within = |(&found, &exact): (&f32, &f64)| {
        let has_sign = (found.to_bits() ^ (exact as f32).to_bits()) >> 31 == 0;
        let is_close = (f64::from(found) - exact).abs() <= limit * SINGLE.ulp(exact);
        is_nearest(found, exact) | (has_sign & is_close)
    };
    outputs.iter().zip(exact).map(is_within).fold(true, |all, is_within| all & is_within)
}

/// Arguments, and the exact result for each.
pub struct ReferenceBatch {
    pub inputs: Vec<[f32; 2]>,
    pub exact: Vec<f64>,
}

#[test]
fn a_quick_sample_meets_the_bounds() {
    assert_within_bounds(
        CASES.iter().flat_map(|case| case.measure(1, |_| case.batch(case.inputs(0, 4000)))),
    );
}

#[test]
#[ignore = "takes a minute"]
fn a_dense_sample_meets_the_bounds() {
    assert_within_bounds(
        CASES.iter().filter(|case| !EXHAUSTIVELY_TESTED.contains(&case.function)).flat_map(
            |case| {
                case.measure(256, |index| {
                    let mut inputs =
                        case.inputs(index.into(), if case.is_unary() { 1 << 16 } else { 1 << 17 });
                    // One float in every 256.
                    let strided =
                        (0..1 << 16).map(|n| [f32::from_bits(index << 24 | n << 8 | n & 255), 0.0]);
                    inputs.extend(strided.filter(|_| case.is_unary()));
                    case.batch(inputs)
                })
            },
        ),
    );
}

#[test]
fn lgamma_is_accurate_near_its_negative_roots() {
    let zeros = [-2.457_024_8f32, -2.747_682_6, -3.143_581, -3.955_294_4, -4.039_362, -4.991_544_7];
    let around = |zero: f32| {
        (-8..8).map(move |n| [f32::from_bits(zero.to_bits().wrapping_add_signed(n)), 0.0])
    };
    let case = CASES.iter().find(|case| case.function == Lgamma).unwrap();
    assert_within_bounds(
        case.measure(1, |_| case.batch(zeros.into_iter().flat_map(around).collect())),
    );
}

#[test]
fn constant_exponents_meet_the_bound() {
    let inputs: Vec<f32> = SINGLE.generate_values(1, 1000).into_iter().map(|x| x as f32).collect();
    assert_within_bounds((-9..=17).map(|n| {
        let outputs = Map::new(Full, |x: Val<f32>| x.powi(n)).run_checked(&inputs);
        let measure = |(&x, found): (&f32, f32)| {
            let arguments = [x.into(), n.into()];
            MaxError {
                error: SINGLE.error(found.into(), f64::powf(arguments[0], arguments[1])),
                arguments,
            }
        };
        (
            format!("powi({n})"),
            inputs.iter().zip(outputs).map(measure).fold(MaxError::default(), MaxError::max),
            16.0,
        )
    }));
    agree(&inputs, |x| x.powf(2.0), |x| x * x);
}

#[test]
fn powers_of_two_are_exact() {
    let exponents: Vec<f32> = (-149..128).map(|n| n as f32).collect();
    agree(&exponents, |n| n.exp2(), |n| libm::ldexpf(1.0, n as i32));
    agree(&exponents, |n| Val::new(2.0f32).powf(n), |n| libm::ldexpf(1.0, n as i32));
    agree(&exponents, |n| n.exp2().log2(), |n| n);
}

#[test]
fn vector_results_match_scalar_results() {
    let inputs: Vec<[f32; 2]> =
        SINGLE.generate_pairs(2, 100).into_iter().map(|xy| xy.map(|x| x as f32)).collect();
    let both =
        |[x, y]: [Val<f32>; 2]| Val::from_array([x.powf(0.8) + x.sin(), y.powf(0.8) + y.sin()]);
    let by_lane = map(&inputs, |pair| both(pair.to_array()));
    let whole = map(&inputs, |pair| pair.powf(0.8) + pair.sin_cos().0);
    assert!(by_lane.into_iter().zip(whole).all(|(a, b)| same(a, b)));
}

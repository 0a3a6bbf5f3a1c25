//! The error and gamma functions.

use std::f64::consts::{FRAC_1_PI, TAU};

use super::coefficients as consts;
use super::exact::is_odd;
use super::exponential::exp;
use super::logarithm::ln;
use super::num::{Accuracy, Num, iterate, patch_unlikely, pow2};
use super::trigonometry::sin_pi;
use crate::Scalar;

/// `erfc` of a non-negative argument.
fn erfc_of_magnitude(magnitude: Num, accuracy: Accuracy) -> Num {
    let magnitude = magnitude.clamp(0.0, 28.0);
    let t = 2.0 / (magnitude + 2.0);
    let (square, error) = magnitude.exact_product(magnitude);
    let scaled = consts::ERFC.eval(t - 0.5, accuracy) * t;
    (-error).mul_add(scaled, scaled) * exp(-square, accuracy)
}

pub fn erf(x: Num, accuracy: Accuracy) -> Num {
    let magnitude = x.abs();
    magnitude
        .lt(1.0)
        .select(
            consts::ERF.eval(x * x, accuracy) * magnitude,
            1.0 - erfc_of_magnitude(magnitude, accuracy),
        )
        .flip_sign(x)
}

pub fn erfc(x: Num, accuracy: Accuracy) -> Num {
    let tail = erfc_of_magnitude(x.abs(), accuracy);
    x.lt(0.0).select(2.0 - tail, tail)
}

/// Multiplies the unevaluated sum `high + low` by `factor`.
fn multiply_extended([high, low]: [Num; 2], factor: Num) -> [Num; 2] {
    let (product, error) = high.exact_product(factor);
    [product, low.mul_add(factor, error)]
}

/// `start` times `count` exact factors `first`, `first + 1`, and so on, as a sum of two floats.
fn rising_product(start: [Num; 2], first: Num, count: Num) -> [Num; 2] {
    let step = |[high, low, k]: [Num; 3]| {
        let [high, low] = multiply_extended([high, low], first + k);
        [high, low, k + 1.0]
    };
    let [high, low, _] =
        iterate([start[0], start[1], first.constant(0.0)], |[.., k]| k.lt(count), step);
    [high, low]
}

/// With `x = n + f` for an integer `n`, the recurrence reduces `gamma(x)` to `gamma(1 + f)`.
pub fn gamma(x: Num, accuracy: Accuracy) -> Num {
    let n = x.round_ties_even();
    let (f, is_above) = (x - n, n.ge(1.0));
    // With more factors than this the result overflows or underflows. `scale` keeps the product finite.
    let count = (n - 1.0).abs().min(x.by_width(46.0, 190.0));
    let scale = count.gt(8.0).select(x.constant(pow2(x.by_width(-100, -800))), 1.0);
    let [high, low] = rising_product([scale, x.constant(0.0)], is_above.select(f + 1.0, -f), count);
    let (product, centre) = ((high + low).abs(), consts::RECIPROCAL_GAMMA.eval(f, accuracy));
    let magnitude = is_above.select(product, scale) / (is_above.select(scale, product) * centre);
    let result = (x.lt(0.0) & is_odd(x.floor())).select(-magnitude, magnitude);
    let result = (x.lt(0.0) & n.eq(x)).select(f64::NAN, result);
    x.abs().lt(pow2(-60)).select(1.0 / x, x.eq(f64::INFINITY).select(x, result))
}

/// `1 / gamma(1 + f)` as a sum of two floats.
fn extended_reciprocal_gamma(f: Num) -> [Num; 2] {
    let pairs =
        f.by_width(consts::RECIPROCAL_GAMMA_SINGLE_PAIRS, consts::RECIPROCAL_GAMMA_DOUBLE_PAIRS);
    let entry = |index: Num| index.lookup_table(f.ty, pairs.iter().map(|&part| f.ty.encode(part)));
    let step = |[high, low, index]: [Num; 3]| {
        let ([high, low], term) = (multiply_extended([high, low], f), entry(index));
        // Knuth's two-sum, because either term may be the greater.
        let sum = high + term;
        let from_term = sum - high;
        let error = (high - (sum - from_term)) + (term - from_term);
        [sum, error + (low + entry(index + 1)), index + 2]
    };
    let zero = f.constant(0.0);
    let start = [zero, zero, zero.cast(Scalar::U32)];
    let [high, low, _] = iterate(start, |[.., index]| index.lt(pairs.len() as i64), step);
    [high, low]
}

pub fn ln_gamma(x: Num, accuracy: Accuracy) -> Num {
    let (magnitude, accuracy) = (x.abs(), accuracy.min(Accuracy::Full));
    let (is_small, log) = (magnitude.lt(1.0), ln(magnitude, accuracy));
    // A polynomial covers `1..3`, with both roots as exact factors. The recurrence maps `0..1` to it.
    let u = is_small.select(magnitude, magnitude - 1.0);
    let small_result = (consts::LN_GAMMA.eval(u - 1.0, accuracy) * u).mul_add(u - 1.0, 0.0);
    let reciprocal = 1.0 / magnitude;
    let series = consts::STIRLING.eval(reciprocal * reciprocal, accuracy);
    let stirling_result =
        (magnitude - 0.5).mul_add(log - 1.0, series.mul_add(reciprocal, 0.5 * TAU.ln() - 0.5));
    let positive_result = magnitude
        .lt(3.0)
        .select(is_small.select(small_result - log, small_result), stirling_result);

    patch_unlikely(x.lt(0.0), [positive_result], || {
        // The result is `-(ln(argument) + offset)`, by default from the reflection formula.
        let argument = sin_pi(magnitude, accuracy).abs() * FRAC_1_PI;
        let offset = is_small.select(small_result, positive_result + log);
        // The reflection formula cancels near the roots, so use extended precision there.
        let n = magnitude.round_ties_even();
        let has_zeros = magnitude.gt(1.0) & magnitude.lt(20.0) & n.ne(magnitude);
        let [argument, offset] = patch_unlikely(has_zeros, [argument, offset], || {
            let [high, low] =
                rising_product(extended_reciprocal_gamma(n - magnitude), magnitude - n, n + 1.0);
            let (sum, error) = high.exact_sum(low);
            [sum.abs(), error / sum]
        });
        let result = magnitude.lt(pow2(-60)).select(log, ln(argument, accuracy) + offset);
        [n.eq(magnitude).select(f64::INFINITY, -result)]
    })[0]
}

pub fn gamma_sign(x: Num) -> Num {
    let is_negative = x.bits().lt(0) & (x.eq(0.0) | (is_odd(x.floor()) & x.floor().ne(x)));
    is_negative.select(x.constant(-1.0), 1.0).cast(Scalar::I32)
}

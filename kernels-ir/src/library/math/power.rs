//! Powers and roots.
//!
//! `x^y = 2^(y log2(x))`. The exponent magnifies the logarithm's error up to a hundredfold in `f32`,
//! so at full precision the logarithm is carried as the sum of two floats.
//!
//! An integer result is exact because its error before the final rounding is below half an ULP. That
//! requires the reduced argument `r` to be rounded only once, and to be at least -1/2.

use super::coefficients as consts;
use super::exact::{is_odd, normalized_bits};
use super::exponential::{saturating_exponent, scale};
use super::logarithm::{LogArgument, extended_log2};
use super::num::{Accuracy, Num, patch_unlikely, pow2};

/// The exponent of [`precise_pow`].
struct PowerExponent {
    value: Num,
    /// The rounding error of `value`.
    low: Option<Num>,
    /// Computes whether the power of a negative base is real, and whether it is negative.
    parity: Box<dyn FnOnce() -> (Num, Num)>,
}

fn precise_pow(x: Num, exponent: PowerExponent, accuracy: Accuracy) -> Num {
    let accuracy = accuracy.min(Accuracy::Full);
    let PowerExponent { value: y, low: y_low, parity } = exponent;
    let is_unlikely = x.is_out_of_range(x.min_normal(), f64::INFINITY) | !y.abs().lt(f64::INFINITY);
    // Map each special case to ordinary arguments with the same result.
    let [bits, y, sign] = patch_unlikely(is_unlikely, [x.bits(), y, x.constant(1.0)], || {
        let (magnitude, huge, (is_real, is_odd)) = (x.abs(), pow2(x.bias() - 20), parity());
        let is_extreme = magnitude.eq(0.0) | magnitude.eq(f64::INFINITY);
        let is_undefined = x.ne(x) | (x.lt(0.0) & !is_real);
        let adjusted = is_extreme.select(y * huge * huge, is_undefined.select(f64::NAN, y));
        let adjusted = (x.eq(1.0) | y.eq(0.0)).select(0.0, adjusted.clamp(-huge, huge));
        let sign = is_odd.select(x.constant(1.0).flip_sign(x), 1.0);
        [normalized_bits(x), adjusted, sign]
    });
    let (high, low) = extended_log2(LogArgument::from_normalized_bits(x, bits), accuracy);

    let (limit, rounding_bias) =
        (saturating_exponent(x), x.rounding_bias() + 2.0 * x.bias() as f64);
    // The bias exceeds the product's rounding error, so that `r >= -1/2`.
    let shifted = y.mul_add(high + low, -pow2(-11)).clamp(-limit, limit) + rounding_bias;
    let r = match y_low {
        // For an integer result, `y` has so few significant bits that the inner operation is exact.
        None => y.mul_add(low, y.mul_add(high, rounding_bias - shifted)),
        Some(y_low) => {
            let (product, error) = y.exact_product(high);
            (product + (rounding_bias - shifted)) + y.mul_add(low, y_low.mul_add(high, error))
        }
    };
    let r = r.clamp(-1.0, 1.0);
    scale(consts::EXP2.eval(r, accuracy).mul_add(r, 1.0), shifted.bits()) * sign
}

/// `x^y` from a single-float logarithm. `x` and the result must be positive and normal.
fn fast_pow(x: Num, y: Num, accuracy: Accuracy) -> Num {
    let argument = LogArgument::from_normal(x);
    let (f, unit) = (argument.fraction, argument.unit());
    let ratio = f.polynomial(consts::LOG2_ABSOLUTE.coefficients(accuracy).iter().map(|c| c / unit));
    let (log2, y) = (f.mul_add(ratio, argument.exponent), y * unit);
    let shifted = log2.mul_add(y, x.rounding_bias());
    let r = log2.mul_add(y, x.rounding_bias() - shifted);
    (consts::EXP2_FAST.eval(r, accuracy).mul_add(r, 1.0).bits()
        + shifted.bits().as_exponent().bits())
    .float()
}

pub fn powf(x: Num, y: Num, accuracy: Accuracy) -> Num {
    let precise = || {
        let parity = Box::new(move || (y.trunc().eq(y), is_odd(y)));
        precise_pow(x, PowerExponent { value: y, low: None, parity }, accuracy)
    };
    match accuracy {
        _ if y.constant_value() == Some(1.0) => x,
        _ if y.constant_value() == Some(2.0) => x * x,
        Accuracy::Double | Accuracy::Full => precise(),
        Accuracy::Relaxed => {
            // Within these limits, which cover gamma curves, `fast_pow` meets the error bound.
            let is_unlikely = x.is_out_of_range(pow2(-31), pow2(31)) | !y.abs().le(2.5);
            patch_unlikely(is_unlikely, [fast_pow(x, y, accuracy)], || [precise()])[0]
        }
        Accuracy::Native => {
            let argument = LogArgument::from_normal(x);
            let ratio = consts::LOG2_ABSOLUTE.eval(argument.fraction, accuracy);
            let log2 = argument.fraction.mul_add(ratio, argument.exponent * argument.unit());
            let log2 = x.eq(0.0).select(-f64::from(f32::MAX), log2);
            super::exponential::exp2(log2 * y, accuracy)
        }
    }
}

pub fn powr(x: Num, y: Num, accuracy: Accuracy) -> Num {
    x.lt(0.0).select(f64::NAN, powf(x.abs(), y, accuracy))
}

/// Converts the `i32` `n` to the type of `x`, and also returns the rounding error.
fn split_integer(n: Num, x: Num) -> (Num, Num) {
    (n & -256).cast(x.ty).exact_sum((n & 255).cast(x.ty))
}

pub fn powi(x: Num, n: Num, accuracy: Accuracy) -> Num {
    match n.constant_value() {
        // Each multiplication adds up to one ULP of error.
        Some(n @ 0.0..=16.0) => super::integer::constant_power(x, n as u32),
        Some(n @ -8.0..0.0) => super::integer::constant_power(1.0 / x, -n as u32),
        _ => {
            let (value, low) = split_integer(n, x);
            let parity = Box::new(move || (n.eq(n), (n & 1).ne(0)));
            precise_pow(x, PowerExponent { value, low: Some(low), parity }, accuracy)
        }
    }
}

pub fn rootn(x: Num, n: Num, accuracy: Accuracy) -> Num {
    let (degree, is_odd) = (n.cast(x.ty), (n & 1).ne(0));
    let value = 1.0 / degree;
    let low = Some((-value).mul_add(degree, 1.0) * value);
    let root = precise_pow(
        x,
        PowerExponent { value, low, parity: Box::new(move || (is_odd, is_odd)) },
        accuracy,
    );
    (n.eq(0) | (x.lt(0.0) & !is_odd)).select(f64::NAN, root)
}

pub fn cbrt(x: Num, accuracy: Accuracy) -> Num {
    let is_tiny = x.abs().lt(pow2(60 - x.bias()));
    let magnitude = x.abs() * is_tiny.select(x.constant(pow2(120)), 1.0);
    // A float's bits are nearly linear in its logarithm, so a third of them, negated, estimates the
    // reciprocal root within 4%. Each iteration then cubes the error.
    let half_width = x.width() / 2;
    let third = (magnitude.unsigned() >> half_width) * ((1i64 << half_width) / 3);
    let estimate_bias = ((x.bias() as f64 - 0.05) * 4.0 / 3.0 * pow2(x.mantissa_bits())) as i64;
    let mut inverse = (third.constant(estimate_bias) - third).float();
    for _ in 0..if accuracy.is_precise() { 2 } else { 1 } {
        let error = (magnitude * inverse).mul_add(-(inverse * inverse), 1.0);
        inverse = (inverse * error).mul_add(error.mul_add(2.0 / 9.0, 1.0 / 3.0), inverse);
    }
    let square = inverse * inverse;
    let root = magnitude * square;
    let root = (root * root).mul_add(root, -magnitude).mul_add(square * (-1.0 / 3.0), root);
    let root = root * is_tiny.select(x.constant(pow2(-40)), 1.0);
    (x + x).eq(x).select(x, root.flip_sign(x))
}

pub fn rsqrt(x: Num, accuracy: Accuracy) -> Num {
    if accuracy != Accuracy::Native {
        return 1.0 / x.sqrt();
    }
    // An initial estimate from the bits, as in `cbrt`, and two Newton iterations.
    let estimate_bias = ((x.bias() as f64 - 0.045) * 1.5 * pow2(x.mantissa_bits())) as i64;
    let (half, guess) = (x * -0.5, (x.bits().constant(estimate_bias) - (x.bits() >> 1)).float());
    (0..2).fold(guess, |guess, _| guess * (half * guess).mul_add(guess, 1.5))
}

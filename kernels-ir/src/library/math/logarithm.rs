//! Logarithms and inverse hyperbolic functions.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG10_E};

use super::coefficients as consts;
use super::exact::normalized_bits;
use super::num::{Accuracy, Num, patch_unlikely, pow2};

/// A positive number as `2^(exponent unit) (1 + fraction)`, with `1 + fraction` within a factor of
/// `sqrt(2)` of one.
#[derive(Clone, Copy)]
pub struct LogArgument {
    pub exponent: Num,
    pub fraction: Num,
}

impl LogArgument {
    /// The scale of `exponent`. An `f32`'s exponent field is converted unshifted, which saves an
    /// operation.
    pub fn unit(self) -> f64 {
        self.exponent.by_width(pow2(-23), 1.0)
    }

    /// Decomposes `x`, which must be positive and normal.
    pub fn from_normal(x: Num) -> Self {
        Self::from_normalized_bits(x, x.bits())
    }

    /// Decomposes the [`normalized_bits`] of `x`. Zero and infinity get out-of-range exponents.
    pub fn from_normalized_bits(x: Num, bits: Num) -> Self {
        let field = (bits - x.encode(FRAC_1_SQRT_2)) & (-1 << x.mantissa_bits());
        let exponent = match x.width() {
            32 => field.cast(x.ty),
            _ => {
                ((field >> x.mantissa_bits()) + x.encode(x.rounding_bias())).float()
                    - x.rounding_bias()
            }
        };
        Self { exponent, fraction: (bits - field).float() - 1.0 }
    }

    /// `ln(1 + fraction) + correction`.
    fn ln_of_fraction(self, correction: Option<Num>, accuracy: Accuracy) -> Num {
        let f = self.fraction;
        let (square, ratio) = (f * f, consts::LN.eval(f, accuracy));
        correction.map_or_else(
            || square.mul_add(ratio, f),
            |correction| square.mul_add(ratio, correction) + f,
        )
    }
}

/// `log2` as an unnormalised sum of two floats, from `ln(1 + f) = 2 atanh(s)` with `s = f / (2 + f)`.
pub fn extended_log2(argument: LogArgument, accuracy: Accuracy) -> (Num, Num) {
    let f = argument.fraction;
    let reciprocal = 1.0 / (f + 2.0);
    let s = f * reciprocal;
    let s_low = (-s).mul_add(f, s.mul_add(-2.0, f)) * reciprocal;
    let (square, square_low) = s.exact_product(s);
    let (cube, cube_low) = square.exact_product(s);

    let [third, third_low, _] = consts::THIRD.terms_for(f);
    let atanh = cube.mul_add(third, s);
    let low = cube.mul_add(third, s - atanh) + s_low.mul_add(square, s_low);
    let low = square_low.mul_add(s, cube_low).mul_add(third, low);
    let low =
        consts::ATANH_TAIL.eval(square, accuracy).mul_add(square, third_low).mul_add(cube, low);

    let [factor, factor_low, _] = consts::TWO_LOG2_E.terms_for(f);
    let whole = argument.exponent * argument.unit();
    let high = atanh.mul_add(factor, whole);
    let error = atanh.mul_add(factor, whole - high);
    (high, low.mul_add(factor, atanh.mul_add(factor_low, error)))
}

/// Extends `eval`, a logarithm as a sum of `N` terms, to every `x`. If `x` is not positive and
/// finite, each term is the whole result.
fn with_special_cases<const N: usize>(
    x: Num,
    accuracy: Accuracy,
    eval: impl Fn(LogArgument) -> [Num; N],
) -> [Num; N] {
    let fast_result = eval(LogArgument::from_normal(x));
    if accuracy == Accuracy::Native {
        return fast_result;
    }
    patch_unlikely(x.is_out_of_range(x.min_normal(), f64::INFINITY), fast_result, || {
        eval(LogArgument::from_normalized_bits(x, normalized_bits(x))).map(|subnormal_result| {
            let positive = x.lt(1.0).select(subnormal_result, x);
            x.gt(0.0).select(positive, x.eq(0.0).select(x.constant(f64::NEG_INFINITY), f64::NAN))
        })
    })
}

fn ln_with_correction(x: Num, correction: Option<Num>, accuracy: Accuracy) -> Num {
    with_special_cases(x, accuracy, |argument| {
        [argument
            .exponent
            .mul_add(LN_2 * argument.unit(), argument.ln_of_fraction(correction, accuracy))]
    })[0]
}

pub fn ln(x: Num, accuracy: Accuracy) -> Num {
    ln_with_correction(x, None, accuracy)
}

pub fn log2(x: Num, accuracy: Accuracy) -> Num {
    with_special_cases(x, accuracy, |argument| {
        let ratio = consts::LOG2.eval(argument.fraction, accuracy);
        [argument.fraction.mul_add(ratio, argument.exponent * argument.unit())]
    })[0]
}

pub fn log10(x: Num, accuracy: Accuracy) -> Num {
    with_special_cases(x, accuracy, |argument| {
        // Powers of ten are exact only if `log10(2)` has more precision than one float.
        let [high, low, _] = consts::LOG10_2.terms_for(x).map(|term| term * argument.unit());
        let ln = argument.ln_of_fraction(None, accuracy);
        let tail = match accuracy {
            Accuracy::Native => ln * LOG10_E,
            _ => ln.mul_add(LOG10_E, argument.exponent * low),
        };
        [argument.exponent.mul_add(high, tail)]
    })[0]
}

/// At full precision, divides two extended logarithms, so that an integer result is exact.
pub fn log(x: Num, base: Num, accuracy: Accuracy) -> Num {
    if !accuracy.is_precise() {
        return ln(x, accuracy) / ln(base, accuracy);
    }
    let [[x_high, x_low], [base_high, base_low]] = [x, base].map(|value| {
        with_special_cases(value, accuracy, |argument| {
            let (high, low) = extended_log2(argument, accuracy);
            high.exact_sum(low).into()
        })
    });
    let (quotient, reciprocal) = (x_high / base_high, 1.0 / base_high);
    let residual = (-quotient).mul_add(base_high, x_high) + (-quotient).mul_add(base_low, x_low);
    // The correction is NaN or zero if either logarithm is zero or not finite.
    let correction = residual * reciprocal;
    correction.abs().gt(0.0).select(quotient + correction, quotient)
}

pub fn ln_1p(x: Num, accuracy: Accuracy) -> Num {
    let sum = x + 1.0;
    let error = x - (sum - 1.0);
    x.eq(0.0).select(x, ln_with_correction(sum, Some(error / sum), accuracy))
}

/// `ln(1 + excess)`, which for a large `x` is `ln(2 x)`; there `excess` may have overflowed.
fn ln_1p_or_doubled(x: Num, excess: Num, accuracy: Accuracy) -> Num {
    let is_large = x.gt(pow2(60));
    ln_1p(is_large.select(x, excess), accuracy) + is_large.select(x.constant(LN_2), 0.0)
}

pub fn asinh(x: Num, accuracy: Accuracy) -> Num {
    let magnitude = x.abs();
    let excess =
        magnitude.mul_add(magnitude / (magnitude.mul_add(magnitude, 1.0).sqrt() + 1.0), magnitude);
    ln_1p_or_doubled(magnitude, excess, accuracy).flip_sign(x)
}

pub fn acosh(x: Num, accuracy: Accuracy) -> Num {
    let above = x - 1.0;
    let excess = above + above.mul_add(above, above + above).sqrt();
    x.ge(1.0).select(ln_1p_or_doubled(x, excess, accuracy), f64::NAN)
}

pub fn atanh(x: Num, accuracy: Accuracy) -> Num {
    let magnitude = x.abs();
    (ln_1p((magnitude + magnitude) / (1.0 - magnitude), accuracy) * 0.5).flip_sign(x)
}

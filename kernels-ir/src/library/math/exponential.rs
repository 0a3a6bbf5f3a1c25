//! Exponentials and hyperbolic functions.
//!
//! `base^x = 2^n base^r`, for an integer `n` and a reduced argument `r`. A polynomial gives `base^r`.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E};

use super::coefficients as consts;
use super::num::{Accuracy, Num, Polynomial, SplitConstant, pow2};

/// The base of an exponential.
struct ExponentialBase {
    log2: f64,
    /// The logarithm of two in this base.
    step: SplitConstant,
    centred: Polynomial,
    from_zero: Polynomial,
}

const E: ExponentialBase = ExponentialBase {
    log2: LOG2_E,
    step: consts::LN_2,
    centred: consts::EXP,
    from_zero: consts::EXP_FROM_ZERO,
};
const TWO: ExponentialBase = ExponentialBase {
    log2: 1.0,
    step: SplitConstant { single: [1.0, 0.0, 0.0], double: [1.0, 0.0, 0.0] },
    centred: consts::EXP2,
    from_zero: consts::EXP2_FROM_ZERO,
};
const TEN: ExponentialBase = ExponentialBase {
    log2: LOG2_10,
    step: consts::LOG10_2,
    centred: consts::EXP10,
    from_zero: consts::EXP10_FROM_ZERO,
};

impl ExponentialBase {
    /// `x - n step`, omitting terms of `step` whose magnitude is at most `tolerance`.
    fn remainder(&self, x: Num, n: Num, tolerance: f64) -> Num {
        let parts =
            self.step.terms_for(x).into_iter().take(2).filter(|part| part.abs() > tolerance);
        parts.fold(x, |rest, part| n.mul_add(-part, rest))
    }

    /// Returns `n + offset` in the low bits of an integer, and `r`.
    fn reduce(&self, x: Num, offset: i64) -> (Num, Num) {
        let rounding_bias = x.rounding_bias() + offset as f64;
        let shifted = x.mul_add(self.log2, rounding_bias);
        (shifted.bits(), self.remainder(x, shifted - rounding_bias, 0.0))
    }

    /// `2^shift base^x`, for any `x`.
    fn eval_precise(&self, x: Num, shift: i64, accuracy: Accuracy) -> Num {
        let limit = saturating_exponent(x) / self.log2;
        let (n, r) = self.reduce(x.clamp(-limit, limit), 2 * x.bias() + shift);
        scale(self.centred.eval(r, accuracy.min(Accuracy::Full)).mul_add(r, 1.0), n)
    }

    fn eval(&self, x: Num, accuracy: Accuracy) -> Num {
        if accuracy.is_precise() {
            return self.eval_precise(x, 0, accuracy);
        }
        // Rounding down makes `n` the result's exponent, so that one factor covers all normal
        // results, and the ends of the clamp give the bits of zero and infinity.
        let x = x.clamp(-126.5 / self.log2, 128.5 / self.log2);
        let n = if self.log2 == 1.0 { x } else { x * self.log2 }.floor();
        let r = self.remainder(x, n, if accuracy == Accuracy::Native { 1e-7 } else { 2e-9 });
        let factor = (n + (x.rounding_bias() + x.bias() as f64)).bits().as_exponent();
        self.from_zero.eval(r, accuracy).mul_add(r, 1.0) * factor
    }
}

/// An exponent `n` for which `2^n` overflows and `2^-n` underflows to zero, with a margin.
pub fn saturating_exponent(x: Num) -> f64 {
    (x.bias() + x.mantissa_bits() + 8) as f64
}

/// `x 2^n`, rounded once, given `n + 2 bias` in the low bits of `biased`. Two factors reach the
/// subnormal numbers and infinity.
pub fn scale(x: Num, biased: Num) -> Num {
    let half = (biased.unsigned() >> 1).bits();
    x * half.as_exponent() * (biased - half).as_exponent()
}

pub fn exp(x: Num, accuracy: Accuracy) -> Num {
    E.eval(x, accuracy)
}

pub fn exp2(x: Num, accuracy: Accuracy) -> Num {
    TWO.eval(x, accuracy)
}

pub fn exp10(x: Num, accuracy: Accuracy) -> Num {
    TEN.eval(x, accuracy)
}

pub fn exp_m1(x: Num, accuracy: Accuracy) -> Num {
    let overflow_threshold = (x.bias() as f64 + 1.25) * LN_2;
    let (n, r) = E.reduce(x.clamp(-40.0, overflow_threshold), x.bias() - 1);
    let small = (r * r).mul_add(consts::EXP_M1.eval(r, accuracy), r);
    // `2^n` can overflow when the result does not, so compute half the result and double it.
    let half = n.as_exponent();
    let result = small.mul_add(half, half - 0.5) * 2.0;
    x.abs().lt(pow2(-x.mantissa_bits() - 2)).select(x, result)
}

pub fn sinh(x: Num, accuracy: Accuracy) -> Num {
    let magnitude = x.abs();
    let half = E.eval_precise(magnitude, -1, accuracy);
    magnitude
        .lt(1.0)
        .select(consts::SINH.eval_odd(magnitude, accuracy), half - 0.25 / half)
        .flip_sign(x)
}

pub fn cosh(x: Num, accuracy: Accuracy) -> Num {
    let half = E.eval_precise(x.abs(), -1, accuracy);
    half + 0.25 / half
}

pub fn tanh(x: Num, accuracy: Accuracy) -> Num {
    let exp_minus_one = exp_m1(x.clamp(-20.0, 20.0).abs() * 2.0, accuracy);
    (exp_minus_one / (exp_minus_one + 2.0)).flip_sign(x)
}

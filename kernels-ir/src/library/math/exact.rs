//! Functions of floats that need no approximation.

use super::num::{Num, iterate, patch_unlikely, pow2};
use crate::Scalar;

pub fn is_finite(x: Num) -> Num {
    x.abs().lt(f64::INFINITY)
}

pub fn is_normal(x: Num) -> Num {
    !x.abs().is_out_of_range(x.min_normal(), f64::INFINITY)
}

pub fn is_subnormal(x: Num) -> Num {
    x.abs().lt(x.min_normal()) & x.ne(0.0)
}

/// Whether this float is an odd integer.
pub fn is_odd(x: Num) -> Num {
    (x * 0.5).floor().mul_add(-2.0, x).eq(1.0) & x.trunc().eq(x)
}

pub fn copysign(x: Num, sign: Num) -> Num {
    x.abs().flip_sign(sign)
}

pub fn signum(x: Num) -> Num {
    x.ne(x).select(x, x.constant(1.0).flip_sign(x))
}

pub fn sign(x: Num) -> Num {
    x.gt(0.0).select(1.0, x.lt(0.0).select(-1.0, x))
}

pub fn round(x: Num) -> Num {
    // Adding exactly 0.5 would round the predecessor of 0.5 up to 1.
    let below_half = 0.5 - pow2(-x.mantissa_bits() - 2);
    (x + x.constant(below_half).flip_sign(x)).trunc()
}

pub fn fract_floor(x: Num) -> Num {
    let (fraction, below_one) = (x - x.floor(), 1.0 - pow2(-x.mantissa_bits() - 1));
    fraction.gt(below_one).select(below_one, fraction)
}

pub fn modf_fraction(x: Num) -> Num {
    copysign(x.abs().eq(f64::INFINITY).select(0.0, x - x.trunc()), x)
}

pub fn fdim(x: Num, y: Num) -> Num {
    x.le(y).select(0.0, x - y)
}

pub fn next_after(x: Num, toward: Num) -> Num {
    let increases_magnitude = x.lt(toward) ^ x.lt(0.0);
    let next = increases_magnitude.select(x.bits() + 1, x.bits() - 1);
    let next = x.eq(0.0).select(toward.sign_bit() | 1, next).float();
    (x.lt(toward) | x.gt(toward)).select(next, x.eq(toward).select(toward, f64::NAN))
}

/// The bits of `|x|` with subnormals normalised, which makes their exponent field zero or negative.
pub fn normalized_bits(x: Num) -> Num {
    let (magnitude, shift) = (x.abs(), x.mantissa_bits());
    magnitude
        .lt(x.min_normal())
        .select((magnitude * pow2(shift)).bits() - (shift << shift), magnitude.bits())
}

/// The exponent of a finite `x` that is not zero, as an `i32`.
fn exponent(x: Num) -> Num {
    (normalized_bits(x) >> x.mantissa_bits()).cast(Scalar::I32) - x.bias()
}

fn has_exponent(x: Num) -> Num {
    is_finite(x) & x.ne(0.0)
}

pub fn frexp_fraction(x: Num) -> Num {
    let fraction = (normalized_bits(x) & ((1 << x.mantissa_bits()) - 1)) | x.encode(0.5);
    has_exponent(x).select(fraction.float().flip_sign(x), x)
}

pub fn frexp_exponent(x: Num) -> Num {
    has_exponent(x).select(exponent(x) + 1, 0)
}

pub fn ilogb(x: Num) -> Num {
    let nonzero_result = is_finite(x).select(exponent(x), i64::from(i32::MAX));
    x.eq(0.0).select(i64::from(i32::MIN), nonzero_result)
}

pub fn logb(x: Num) -> Num {
    x.eq(0.0).select(f64::NEG_INFINITY, is_finite(x).select(exponent(x).cast(x.ty), x.abs()))
}

pub fn ldexp(x: Num, n: Num) -> Num {
    let limit = 2 * x.bias() - 4;
    let total = (frexp_exponent(x) + n.clamp(-4 * limit, 4 * limit)).clamp(-limit, limit);
    super::exponential::scale(frexp_fraction(x), (total + 2 * x.bias()).cast(x.bits().ty))
}

/// The quotient and remainder of non-negative operands; exact if the quotient fits in a significand.
fn divide_once(a: Num, b: Num) -> (Num, Num) {
    let quotient = (a / b).trunc();
    let remainder = (-quotient).mul_add(b, a);
    let overshot = remainder.lt(0.0);
    let remainder = a.lt(b).select(a, overshot.select(remainder + b, remainder));
    (overshot.select(quotient - 1.0, quotient), remainder)
}

/// `a % b` for non-negative operands, by long division in radix `2^mantissa_bits`.
fn modulo(a: Num, b: Num) -> Num {
    let radix = pow2(a.mantissa_bits());
    let [a] = patch_unlikely(a.gt(b * radix), [a], || {
        let terminates = b.gt(0.0) & a.lt(f64::INFINITY);
        let [max_divisor] = iterate([b], |[d]| terminates & a.gt(d * radix), |[d]| [d * radix]);
        let step = |[a, d]: [Num; 2]| [divide_once(a, d).1, d * (1.0 / radix)];
        [iterate([a, max_divisor], |[_, d]| d.gt(b), step)[0]]
    });
    divide_once(a, b).1
}

pub fn fmod(x: Num, y: Num) -> Num {
    modulo(x.abs(), y.abs()).flip_sign(x)
}

/// IEEE 754's remainder, and the low three bits of its quotient with that quotient's sign.
pub fn remquo(x: Num, y: Num) -> [Num; 2] {
    let divisor = y.abs();
    let (quotient, remainder) = divide_once(modulo(x.abs(), divisor * 8.0), divisor);
    let (quotient, other) = (quotient.cast(Scalar::I32), divisor - remainder);
    let rounds_up = remainder.gt(other) | (remainder.eq(other) & (quotient & 1).ne(0));
    let quotient = (quotient + rounds_up.cast(Scalar::I32)) & 7;
    let is_negative = (x.bits() ^ y.bits()).lt(0);
    [rounds_up.select(-other, remainder).flip_sign(x), is_negative.select(-quotient, quotient)]
}

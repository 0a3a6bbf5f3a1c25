//! Integer functions, at every width.

use super::num::{Num, iterate};
use crate::Scalar;

fn min_value(x: Num) -> i64 {
    x.ty.bounds().0 as i64
}

fn max_value(x: Num) -> i64 {
    x.ty.bounds().1 as i64
}

/// The type's minimum if `sign` is negative, else its maximum.
fn limit_toward(sign: Num) -> Num {
    (sign >> (sign.width() - 1)) ^ max_value(sign)
}

pub fn saturating_add(a: Num, b: Num) -> Num {
    if !a.ty.is_signed() {
        return a.min(!b) + b;
    }
    let sum = a + b;
    ((sum ^ a) & (sum ^ b)).lt(0).select(limit_toward(a), sum)
}

pub fn saturating_sub(a: Num, b: Num) -> Num {
    if !a.ty.is_signed() {
        return a.max(b) - b;
    }
    let difference = a - b;
    ((a ^ b) & (a ^ difference)).lt(0).select(limit_toward(a), difference)
}

pub fn saturating_mul(a: Num, b: Num) -> Num {
    let (low, high) = (a * b, a.mul_high(b));
    match a.ty.is_signed() {
        true => high.eq(low >> (a.width() - 1)).select(low, limit_toward(high)),
        false => high.eq(0).select(low, max_value(a)),
    }
}

/// Converts to the nearest value of `to`.
pub fn saturating_cast(x: Num, to: Scalar) -> Num {
    if !x.ty.is_integer() || !to.is_integer() {
        return x.cast(to);
    }
    let ((from_min, from_max), (low, high)) = (x.ty.bounds(), to.bounds());
    let x = if low > from_min { x.max(low as i64) } else { x };
    if high < from_max { x.min(high as i64) } else { x }.cast(to)
}

/// Extends `x`, which has at most 32 bits, to the integer type of twice its width.
pub fn widen(x: Num) -> Num {
    let is_wide = |ty: &Scalar| {
        ty.is_integer() && ty.size() == 2 * x.ty.size() && ty.is_signed() == x.ty.is_signed()
    };
    x.cast(Scalar::ALL.into_iter().find(is_wide).unwrap_or(x.ty))
}

pub fn abs_diff(a: Num, b: Num) -> Num {
    (a.max(b) - a.min(b)).unsigned()
}

pub fn signum(x: Num) -> Num {
    x.clamp(min_value(x).max(-1), 1)
}

/// Rounds toward zero, as Rust does.
pub fn midpoint(a: Num, b: Num) -> Num {
    let floor = (a & b) + ((a ^ b) >> 1);
    if a.ty.is_signed() { floor + (floor.lt(0).cast(a.ty) & (a ^ b)) } else { floor }
}

pub fn average_up(a: Num, b: Num) -> Num {
    (a | b) - ((a ^ b) >> 1)
}

/// The Euclidean remainder, of integers or floats.
pub fn rem_euclid(a: Num, b: Num) -> Num {
    let remainder = a % b;
    remainder.lt(0).select(remainder + b.abs(), remainder)
}

/// The Euclidean quotient, of integers or floats.
pub fn div_euclid(a: Num, b: Num) -> Num {
    let quotient = if a.ty.is_float() { (a / b).trunc() } else { a / b };
    (a % b).lt(0).select(b.gt(0).select(quotient - 1, quotient + 1), quotient)
}

pub fn div_ceil(a: Num, b: Num) -> Num {
    let (quotient, remainder) = (a / b, a % b);
    quotient + (remainder.ne(0) & (remainder ^ b).ge(0)).cast(a.ty)
}

/// Exponentiation by squaring, of an integer or a float.
pub fn constant_power(x: Num, exponent: u32) -> Num {
    let Some(top) = exponent.checked_ilog2() else { return x.constant(1) };
    (0..top).rev().fold(x, |power, bit| match exponent >> bit & 1 {
        0 => power * power,
        _ => power * power * x,
    })
}

pub fn pow(x: Num, exponent: Num) -> Num {
    if let Some(exponent) = exponent.constant_value() {
        return constant_power(x, exponent as u32);
    }
    let step = |[power, base, bits]: [Num; 3]| {
        [(bits & 1).eq(0).select(power, power * base), base * base, bits >> 1]
    };
    iterate([x.constant(1), x, exponent], |[_, _, bits]| bits.ne(0), step)[0]
}

/// Runs of `run` ones and `run` zeros, from the lowest bit.
fn alternating_mask(run: i64) -> i64 {
    (u64::MAX / ((1 << run) + 1)) as i64
}

/// The powers of two from `first` that are less than the width of `x`.
fn run_lengths(x: Num, first: i64) -> impl Iterator<Item = i64> {
    (0..6).map(|log| 1 << log).filter(move |run| (first..x.width()).contains(run))
}

pub fn count_ones(x: Num) -> Num {
    let x = x.unsigned();
    let pairs = x - ((x >> 1) & alternating_mask(1));
    let nibbles = (pairs & alternating_mask(2)) + ((pairs >> 2) & alternating_mask(2));
    let bytes = (nibbles + (nibbles >> 4)) & alternating_mask(4);
    (run_lengths(x, 8).fold(bytes, |sums, run| sums + (sums >> run)) & 127).cast(Scalar::U32)
}

pub fn leading_zeros(x: Num) -> Num {
    let x = x.unsigned();
    if x.width() == 64 {
        let [high, low] = [x >> 32, x].map(|half| leading_zeros(half.cast(Scalar::U32)));
        return high.eq(32).select(low + 32, high);
    }
    // The exponent of the converted float is the index of the top bit; clearing the next bit prevents
    // rounding up. Adding 0.5 handles zero, and a set sign bit gives a negative count, which is
    // clamped.
    let wide = x.cast(Scalar::U32);
    let float = (wide & !(wide >> 1)).bits().cast(Scalar::F32) + 0.5;
    let field = (float.unsigned() >> 23).bits();
    (field.constant(126 + x.width()) - field).max(0).unsigned()
}

pub fn trailing_zeros(x: Num) -> Num {
    let zeros = leading_zeros(!x & (x - 1));
    zeros.constant(x.width()) - zeros
}

pub fn is_power_of_two(x: Num) -> Num {
    x.gt(0) & (x & (x - 1)).eq(0)
}

pub fn ilog2(x: Num) -> Num {
    x.gt(0).condition().assert("the argument of an integer logarithm must be positive");
    leading_zeros(x) ^ (x.width() - 1)
}

pub fn rotate_left(x: Num, count: Num) -> Num {
    ((x.unsigned() << count) | (x.unsigned() >> -count)).bitcast(x.ty)
}

/// Reverses the order of the groups of `group` bits.
pub fn reverse(x: Num, group: i64) -> Num {
    let swap =
        |x: Num, run| ((x >> run) & alternating_mask(run)) | ((x & alternating_mask(run)) << run);
    run_lengths(x, group).fold(x.unsigned(), swap).bitcast(x.ty)
}

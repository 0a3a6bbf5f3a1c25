//! Mapping a value to the bin of a histogram.

use super::cells::{cast, holds};
use crate::typed::{NumberLane, Val};

/// Bins of one width, from `low` to `high` inclusive.
#[derive(Clone, Copy)]
pub(super) struct Bins<L> {
    low: L,
    high: L,
    count: u32,
}

fn bits<L: NumberLane>(value: L) -> u64 {
    L::SCALAR.read(&value.to_bytes())
}

impl<L: NumberLane> Bins<L> {
    /// `count` must be at least 1. The error describes the expected range.
    pub fn new(low: L, high: L, count: u32) -> Result<Self, &'static str> {
        let bins = Self { low, high, count };
        match L::SCALAR {
            float if float.is_float() => {
                let length = float.float(float.encode(bins.length()));
                (length.is_finite() && length >= 0.0).then_some(bins).ok_or("ascending and finite")
            }
            _ if bins.integers() < count.into() => Err("ascending, with a value for each bin"),
            _ => Ok(bins),
        }
    }

    /// The length of a range of floats.
    fn length(self) -> f64 {
        L::SCALAR.float(bits(self.high)) - L::SCALAR.float(bits(self.low))
    }

    /// The number of values in a range of integers.
    fn integers(self) -> i128 {
        L::SCALAR.integer(bits(self.high)) - L::SCALAR.integer(bits(self.low)) + 1
    }

    pub fn contains(self, value: Val<L>) -> Val<bool> {
        holds::<L>(value.ge(self.low)) & holds::<L>(value.le(self.high))
    }

    /// The bin of a `value` that is within the range.
    pub fn index(self, value: Val<L>) -> Val<i32> {
        if L::SCALAR.is_float() {
            // Dividing, unlike a rounded reciprocal, puts an exact edge in the bin that it starts.
            let [length, count] = [self.length(), self.count.into()].map(Val::<L>::number);
            let scaled =
                match L::SCALAR.float(L::SCALAR.encode(self.length() * f64::from(self.count))) {
                    product if product.is_finite() => (value - self.low) * count / length,
                    _ => (value - self.low) / length * count,
                };
            return cast::<L, i32>(scaled).min(self.count as i32 - 1);
        }
        let integers = self.integers() as u128;
        let common = gcd(integers, self.count.into());
        let (numerator, denominator) = (u128::from(self.count) / common, integers / common);
        let low = L::SCALAR.integer(bits(self.low));
        if (integers - 1) * numerator < 1 << u32::BITS && denominator <= u32::MAX.into() {
            let offset = cast::<L, u32>(value) - low as u32;
            (offset * numerator as u32 / denominator as u32).cast()
        } else {
            scale(cast::<L, u64>(value) - low as u64, numerator as u64, denominator).cast()
        }
    }
}

/// `value * numerator / denominator` without overflow, for a fraction below 1.
fn scale(value: Val<u64>, numerator: u64, denominator: u128) -> Val<u64> {
    let estimate = value.mul_high(((u128::from(numerator) << 64) / denominator) as u64);
    if denominator.is_power_of_two() {
        return estimate;
    }
    // The estimate is at most 1 too low, which comparing the 128-bit products detects.
    let product = |a: Val<u64>, b: u64| (a.mul_high(b), a * b);
    let (exact, next) = (product(value, numerator), product(estimate + 1, denominator as u64));
    let is_low = exact.0.gt(next.0) | (exact.0.eq(next.0) & exact.1.ge(next.1));
    estimate + is_low.cast::<u64>()
}

fn gcd(a: u128, b: u128) -> u128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

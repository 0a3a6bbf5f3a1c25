//! Edge-case and seeded random inputs, and the error metric.

use std::f64::consts::{FRAC_PI_2, LN_2};

use fastrand::Rng;
use rowforge::Scalar;

/// The limits of a float type.
#[derive(Clone, Copy)]
pub struct FloatFormat {
    scalar: Scalar,
    digits: i32,
    max_exponent: i32,
}

pub const SINGLE: FloatFormat = FloatFormat { scalar: Scalar::F32, digits: 24, max_exponent: 128 };
pub const DOUBLE: FloatFormat = FloatFormat { scalar: Scalar::F64, digits: 53, max_exponent: 1024 };

impl FloatFormat {
    /// Rounds `x` to this format, and adds `steps` to its bits.
    fn offset_by_ulps(self, x: f64, steps: i64) -> f64 {
        let offset_by_ulps = self.scalar.float(self.scalar.encode(x).wrapping_add_signed(steps));
        // The system's maths library treats a signalling NaN differently.
        if offset_by_ulps.is_nan() { f64::NAN } else { offset_by_ulps }
    }

    /// Special values and the edges of ranges, with their neighbours and both signs.
    pub fn special_values(self) -> Vec<f64> {
        let (top, digits) = (self.max_exponent, self.digits);
        let powers = [2 - top, -60, -digits, 14, 30, 31, digits - 1, digits, top / 2, top - 1];
        let limits = [top, top - 2, top + 1, top + digits - 3, top + digits - 2].map(f64::from);
        let values = [0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, FRAC_PI_2, f64::INFINITY]
            .into_iter()
            .chain(powers.map(|power| libm::ldexp(1.0, power)))
            .chain(limits.into_iter().flat_map(|limit| [limit, limit * LN_2]));
        let neighbours = values.flat_map(|x| [-1, 0, 1].map(|steps| self.offset_by_ulps(x, steps)));
        neighbours.flat_map(|x| [x, -x]).collect()
    }

    /// A random float: arbitrary bits, a moderate number, or one near an ill-conditioned point.
    fn generate_value(self, rng: &mut Rng) -> f64 {
        let size = match rng.u8(..8) {
            0 | 1 => self.scalar.float(rng.u64(..)),
            2 => 1.0 + (rng.f64() - 0.5) * libm::ldexp(1.0, -rng.i32(0..self.digits)),
            3 => self.offset_by_ulps(
                f64::from(rng.u32(1..) >> rng.u32(..31)) * FRAC_PI_2,
                rng.i64(-2..=2),
            ),
            4 => self.offset_by_ulps(f64::from(rng.u32(1..90)) / 2.0, rng.i64(-2..=2)),
            _ => rng.f64() * libm::ldexp(1.0, rng.i32(-2..=10)),
        };
        self.offset_by_ulps(if rng.bool() { size } else { -size }, 0)
    }

    /// The special values, then `count` seeded ones.
    pub fn generate_values(self, seed: u64, count: usize) -> Vec<f64> {
        let mut rng = Rng::with_seed(seed);
        self.special_values()
            .into_iter()
            .chain((0..count).map(|_| self.generate_value(&mut rng)))
            .collect()
    }

    /// Every pair of special values, then `count` seeded pairs.
    pub fn generate_pairs(self, seed: u64, count: usize) -> Vec<[f64; 2]> {
        let (mut rng, special_values) = (Rng::with_seed(seed), self.special_values());
        let seeded = (0..count).map(|_| {
            let (x, spread) = (self.generate_value(&mut rng), 2.0 * rng.f64() - 1.0);
            let y = match rng.u8(..5) {
                // A power anywhere in the type's range.
                0 | 1 => spread * f64::from(self.max_exponent + self.digits) / x.abs().log2(),
                2 => spread * 2.6,
                3 => spread * 2.0 * x,
                _ => self.generate_value(&mut rng),
            };
            [x, self.offset_by_ulps(y, 0)]
        });
        special_values
            .iter()
            .flat_map(|&x| special_values.iter().map(move |&y| [x, y]))
            .chain(seeded)
            .collect()
    }

    /// The spacing of floats around `x`.
    #[inline]
    pub fn ulp(self, x: f64) -> f64 {
        let binade = f64::from_bits(x.to_bits() & f64::INFINITY.to_bits());
        let power = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
        binade.max(power(2 - self.max_exponent)).min(power(self.max_exponent - 1))
            * power(1 - self.digits)
    }

    /// The error in ULP. A wrong NaN or a wrong sign is an infinite error.
    #[inline]
    pub fn error(self, found: f64, exact: f64) -> f64 {
        if found.is_nan() || exact.is_nan() {
            return if found.is_nan() == exact.is_nan() { 0.0 } else { f64::INFINITY };
        }
        if found.is_sign_negative() != exact.is_sign_negative() {
            return f64::INFINITY;
        }
        // Infinity counts as the successor of the largest finite number.
        let limit = if self.digits == 24 { 2.0 * (1u128 << 127) as f64 } else { f64::MAX };
        (found.abs().min(limit) - exact.abs().min(limit)).abs() / self.ulp(exact)
    }
}

/// The maximum error observed, and the arguments that produce it.
#[derive(Clone, Copy, Debug, Default)]
pub struct MaxError {
    pub error: f64,
    pub arguments: [f64; 2],
}

impl MaxError {
    #[inline]
    pub fn max(self, other: Self) -> Self {
        if other.error > self.error { other } else { self }
    }
}

/// Prints each error, and then fails if any is above its bound.
pub fn assert_within_bounds(results: impl IntoIterator<Item = (String, MaxError, f64)>) {
    let mut failures = Vec::new();
    for (name, MaxError { error, arguments }, bound) in results {
        let line = format!("{name}: {error:.3} ULP of {bound} at {arguments:?}");
        println!("{line}");
        failures.extend((error > bound).then_some(line));
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

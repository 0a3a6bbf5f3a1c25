//! Values at which arithmetic tends to go wrong. Scalars are their bits, as in the IR.

use fastrand::Rng;
use rowforge::{Scalar, Type};

/// The special values of `scalar`: limits, powers of two and their neighbours, ties and the like.
pub fn boundary_values(scalar: Scalar) -> Vec<u64> {
    let mut bits: Vec<u64> =
        (0..count_boundary_values(scalar)).map(|at| get_boundary_value(scalar, at)).collect();
    bits.sort_unstable();
    bits.dedup();
    bits
}

const EXPONENTS: [i32; 16] = [0, 1, 3, 4, 5, 6, 7, 8, 15, 16, 23, 24, 31, 32, 53, 63];
const FLOATS: [f64; 16] = [
    0.0,
    0.5,
    1.5,
    2.5,
    0.1,
    127.5,
    255.0,
    255.5,
    65535.0,
    1e-40,
    5e-324,
    f32::MAX as f64,
    u64::MAX as f64,
    f64::MAX,
    f64::INFINITY,
    f64::NAN,
];

fn count_boundary_values(scalar: Scalar) -> usize {
    6 * EXPONENTS.len() + if scalar.is_float() { 2 * FLOATS.len() } else { 0 }
}

fn get_boundary_value(scalar: Scalar, index: usize) -> u64 {
    let (sign, ulp_offset) = (1 - 2 * (index % 2) as i128, (index / 2 % 3) as i128 - 1);
    match EXPONENTS.get(index / 6) {
        _ if scalar == Scalar::Bool => index as u64 % 2,
        Some(&exponent) if scalar.is_integer() => {
            scalar.wrap(sign * ((1 << exponent) + ulp_offset))
        }
        Some(&exponent) => {
            scalar.wrap(i128::from(scalar.encode(sign as f64 * 2f64.powi(exponent))) + ulp_offset)
        }
        None => scalar.encode(sign as f64 * FLOATS[index / 2 - 3 * EXPONENTS.len()]),
    }
}

/// A value near zero.
pub fn small(scalar: Scalar, rng: &mut Rng) -> u64 {
    match scalar {
        Scalar::Bool => rng.u64(..2),
        _ if scalar.is_float() => scalar.encode(f64::from(rng.i32(-12..=24)) / 4.0),
        _ => scalar.wrap(rng.i128(if scalar.is_signed() { -3 } else { 0 }..=6)),
    }
}

/// A boundary value, a small value, a value of any magnitude, or random bits.
pub fn any(scalar: Scalar, rng: &mut Rng) -> u64 {
    match rng.u8(..if scalar == Scalar::Bool { 1 } else { 6 }) {
        0 => small(scalar, rng),
        1 | 2 => get_boundary_value(scalar, rng.usize(..count_boundary_values(scalar))),
        3 | 4 if scalar.is_float() => scalar.encode((rng.f64() - 0.4) * 2f64.powi(rng.i32(-3..12))),
        3 => scalar.wrap((rng.i64(..) >> rng.u32(64 - scalar.bits()..64)).into()),
        _ => scalar.wrap(rng.u64(..).into()),
    }
}

/// The bytes of a `ty` whose scalars come from `scalar`.
pub fn bytes(ty: &Type, mut scalar: impl FnMut(Scalar) -> u64) -> Vec<u8> {
    let mut bytes = vec![0; ty.size()];
    for leaf in ty.leaves() {
        leaf.scalar.write(scalar(leaf.scalar), &mut bytes[leaf.offset as usize..]);
    }
    bytes
}

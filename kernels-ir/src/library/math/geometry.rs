//! Functions of whole vectors.

use super::num::{Accuracy, Num, pow2};
use super::power::rsqrt;

pub fn dot(a: &[Num], b: &[Num]) -> Num {
    a.iter().zip(b).skip(1).fold(a[0] * b[0], |sum, (a, &b)| a.mul_add(b, sum))
}

pub fn difference(a: &[Num], b: &[Num]) -> Vec<Num> {
    a.iter().zip(b).map(|(&a, &b)| a - b).collect()
}

fn scale_vector(vector: &[Num], factor: Num) -> Vec<Num> {
    vector.iter().map(|&lane| lane * factor).collect()
}

/// A power of two that keeps the squares of the lanes in range, its reciprocal, and the length of
/// the scaled vector, which is computed from `sum_squares`.
fn scaled_length(vector: &[Num], sum_squares: fn(&[Num]) -> Num) -> [Num; 3] {
    let sum = square_norm(vector);
    let threshold = pow2(sum.by_width(100, 800));
    let (is_tiny, is_huge) = (sum.lt(1.0 / threshold), sum.gt(threshold));
    let [factor, inverse_factor] = [threshold, 1.0 / threshold]
        .map(|if_tiny| is_tiny.select(if_tiny, is_huge.select(sum.constant(1.0 / if_tiny), 1.0)));
    [factor, inverse_factor, sum_squares(&scale_vector(vector, factor)).sqrt()]
}

fn square_norm(vector: &[Num]) -> Num {
    dot(vector, vector)
}

/// The sum of the squares of two lanes, with one rounding. The square root of a rounded square is
/// exact, and so is the hypotenuse of a Pythagorean triple.
fn compensated_square_norm(pair: &[Num]) -> Num {
    let [(a, a_error), (b, b_error)] = [0, 1].map(|lane| pair[lane].exact_product(pair[lane]));
    let (sum, sum_error) = a.max(b).exact_sum(a.min(b));
    sum + (sum_error + (a_error + b_error))
}

pub fn hypot(x: Num, y: Num, accuracy: Accuracy) -> Num {
    if accuracy == Accuracy::Native {
        return length(&[x, y], accuracy);
    }
    let sum_squares = if accuracy.is_precise() { compensated_square_norm } else { square_norm };
    let [_, inverse_factor, length] = scaled_length(&[x, y], sum_squares);
    // An infinity takes precedence over a NaN.
    (x.abs().eq(f64::INFINITY) | y.abs().eq(f64::INFINITY))
        .select(f64::INFINITY, length * inverse_factor)
}

pub fn length(vector: &[Num], accuracy: Accuracy) -> Num {
    match vector {
        [only] => only.abs(),
        _ if accuracy == Accuracy::Native => square_norm(vector).sqrt(),
        _ => {
            let [_, inverse_factor, length] = scaled_length(vector, square_norm);
            length * inverse_factor
        }
    }
}

pub fn normalize(vector: &[Num], accuracy: Accuracy) -> Vec<Num> {
    if accuracy == Accuracy::Native {
        // The native `rsqrt` of zero is finite, so a zero vector remains zero.
        return scale_vector(vector, rsqrt(square_norm(vector), accuracy));
    }
    let [factor, _, length] = scaled_length(vector, square_norm);
    let (vector, length) = (scale_vector(vector, factor), length.eq(0.0).select(1.0, length));
    match accuracy.is_precise() {
        true => vector.iter().map(|&lane| lane / length).collect(),
        false => scale_vector(&vector, 1.0 / length),
    }
}

/// The cross product of three lanes. A fourth lane of the result is zero.
pub fn cross(a: &[Num], b: &[Num], accuracy: Accuracy) -> Vec<Num> {
    let lane = |index: usize| {
        let (i, j) = ((index + 1) % 3, (index + 2) % 3);
        // Kahan's difference of products avoids catastrophic cancellation.
        let (product, error) = a[j].exact_product(b[i]);
        let difference = a[i].mul_add(b[j], -product);
        if accuracy.is_precise() { difference - error } else { difference }
    };
    (0..a.len()).map(|index| if index < 3 { lane(index) } else { a[0].constant(0.0) }).collect()
}

pub fn smoothstep(x: Num, low: Num, high: Num) -> Num {
    let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
    t * t * t.mul_add(-2.0, 3.0)
}

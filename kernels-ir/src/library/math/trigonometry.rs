//! Circular functions and their inverses.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};

use super::coefficients as consts;
use super::num::{Accuracy, Num, patch_unlikely, pow2};

/// The multiples that argument reduction subtracts.
#[derive(Clone, Copy, PartialEq)]
enum AngleGrid {
    /// `n pi / 2`.
    Quarters,
    /// `n pi`.
    Halves,
    /// `(n - 1/2) pi`.
    OffsetHalves,
}

/// An angle as the index of the nearest [`AngleGrid`] point, in the low bits of `n`, and a remainder.
#[derive(Clone, Copy)]
struct ReducedAngle {
    n: Num,
    remainder: Num,
}

impl AngleGrid {
    fn quarter_turns(self) -> f64 {
        if self == Self::Quarters { 1.0 } else { 2.0 }
    }

    /// The index of the nearest point in an integer's low bits, and that point as a multiple of the
    /// step.
    fn nearest(self, magnitude: Num) -> (Num, Num) {
        let (density, rounding_bias) =
            (FRAC_2_PI / self.quarter_turns(), magnitude.rounding_bias());
        if self == Self::OffsetHalves {
            let shifted = magnitude.mul_add(density, 0.5) + rounding_bias;
            return (shifted.bits(), shifted - rounding_bias - 0.5);
        }
        let shifted = magnitude.mul_add(density, rounding_bias);
        (shifted.bits(), shifted - rounding_bias)
    }

    /// Cody-Waite reduction of a non-negative angle: subtracts the step one term at a time.
    fn reduce(self, magnitude: Num, accuracy: Accuracy) -> ReducedAngle {
        let (n, steps) = self.nearest(magnitude);
        let parts = consts::HALF_PI.terms_for(magnitude).map(|part| -part * self.quarter_turns());
        let subtract = |remainder, &part| steps.mul_add(part, remainder);
        if accuracy == Accuracy::Native {
            return ReducedAngle { n, remainder: parts[..2].iter().fold(magnitude, subtract) };
        }
        let [n, remainder] =
            patch_unlikely(is_huge(magnitude), [n, parts.iter().fold(magnitude, subtract)], || {
                let [n, remainder, low] = self.reduce_huge(magnitude);
                [n, remainder + low]
            });
        ReducedAngle { n, remainder }
    }

    /// Payne-Hanek reduction: multiplies the significand by the three words of `2 / pi` that are
    /// significant at its exponent. Returns `n`, and the remainder as a sum of two floats.
    fn reduce_huge(self, magnitude: Num) -> [Num; 3] {
        let (width, mantissa_bits, bits) =
            (magnitude.width(), magnitude.mantissa_bits(), magnitude.unsigned());
        // The table has the word at each byte of `2 / pi`, after zeros for the exponents below 2.
        const ZEROS: usize = 8;
        let digits = [&[0; ZEROS], consts::TWO_OVER_PI].concat();
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let table = digits.windows(magnitude.ty.size()).take(magnitude.by_width(29, 146)).map(word);
        let first = magnitude.bias() + mantissa_bits + 2 - 8 * ZEROS as i64;
        let position = ((bits >> mantissa_bits) & (2 * magnitude.bias() + 1)).max(first) - first;
        let [w0, w1, w2] = [0, 1, 2]
            .map(|i| ((position >> 3) + i * width / 8).lookup_table(bits.ty, table.clone()));
        let significand = (bits & ((1 << mantissa_bits) - 1)) | (1 << mantissa_bits);
        let significand = significand << (position & 7);

        // The fraction of a turn, in two words.
        let middle = significand * w1;
        let low = middle + significand.mul_high(w2);
        let high = significand * w0 + significand.mul_high(w1) + low.lt(middle).cast(bits.ty);
        let high = if self == Self::OffsetHalves { high + (1 << (width - 2)) } else { high };
        let shift = if self == Self::Quarters { width - 2 } else { width - 1 };
        let n = (high + (1 << (shift - 1))) >> shift;
        let high = (high - (n << shift)).bits();

        // Split the fraction into three parts that convert to floats exactly.
        let (top_shift, low_shift) = (9, width - (mantissa_bits - 9));
        let convert_part = |bits: Num, exponent| bits.bits().cast(magnitude.ty) * pow2(exponent);
        let middle_bits = ((high.unsigned() & 511) << (width - low_shift)) | (low >> low_shift);
        let (sum, error) = convert_part(high >> top_shift, top_shift)
            .exact_sum(convert_part(middle_bits, low_shift - width));
        let (sum, error) =
            sum.exact_sum(error + convert_part(low & ((1 << low_shift) - 1), -width));
        let [unit, unit_low, _] =
            consts::HALF_PI.terms_for(magnitude).map(|part| part * pow2(2 - width));
        let (remainder, remainder_low) = sum.exact_product(unit);
        let remainder_low = error.mul_add(unit, sum.mul_add(unit_low, remainder_low));
        // The multiplication by zero turns an infinite argument into NaN.
        [n.bits(), magnitude.mul_add(0.0, remainder), remainder_low]
    }
}

fn is_huge(magnitude: Num) -> Num {
    magnitude.gt(pow2(magnitude.by_width(14, 30)))
}

impl ReducedAngle {
    /// Shifts bit `index` of `n` into the sign position.
    fn bit_as_sign(n: Num, index: i64) -> Num {
        n << (n.width() - 1 - index)
    }

    /// The sine and cosine, on the grid of quarter turns.
    fn sin_cos(self, accuracy: Accuracy) -> [Num; 2] {
        let square = self.remainder * self.remainder;
        let sin = consts::SIN.eval_odd(self.remainder, accuracy);
        let cos = consts::COS.eval(square, accuracy).mul_add(square, 1.0);
        let is_even = (self.n & 1).eq(0);
        [
            is_even.select(sin, cos).flip_sign(Self::bit_as_sign(self.n, 1)),
            is_even.select(cos, sin).flip_sign(Self::bit_as_sign(self.n + 1, 1)),
        ]
    }

    /// The sine or cosine on a grid of half turns, where one polynomial suffices.
    fn sin_wide(self, accuracy: Accuracy) -> Num {
        let sin = consts::SIN_WIDE.eval_odd(self.remainder, accuracy);
        (sin.bits() ^ Self::bit_as_sign(self.n, 0)).float()
    }

    /// The tangent, on the grid of quarter turns. `low` is the rounding error of `remainder`.
    fn tan(self, low: Option<Num>, accuracy: Accuracy) -> Num {
        let (x, is_even) = (self.remainder, (self.n & 1).eq(0));
        let Some(low) = low else {
            let tan = consts::TAN.eval_odd(x, accuracy);
            return is_even.select(tan, -1.0 / tan);
        };
        let square = x * x;
        let tail =
            (square * x).mul_add(consts::TAN.eval(square, accuracy), low.mul_add(square, low));
        let (tan, error) = x.exact_sum(tail);
        let cot = -1.0 / tan;
        is_even.select(tan, cot.mul_add(error, cot.mul_add(tan, 1.0)).mul_add(cot, cot))
    }

    /// Reduces `pi |x|`, which can be done exactly before the multiplication.
    fn from_half_turns(x: Num) -> Self {
        let magnitude = x.abs();
        let within_turn = (magnitude * 0.5).floor().mul_add(-2.0, magnitude);
        let shifted = within_turn.mul_add(2.0, x.rounding_bias());
        let remainder = (shifted - x.rounding_bias()).mul_add(-0.5, within_turn);
        let [pi, pi_low, _] = consts::HALF_PI.terms_for(x).map(|part| 2.0 * part);
        Self { n: shifted.bits(), remainder: remainder.mul_add(pi, remainder * pi_low) }
    }
}

pub fn sin_cos(x: Num, accuracy: Accuracy) -> [Num; 2] {
    let [sin, cos] = AngleGrid::Quarters.reduce(x.abs(), accuracy).sin_cos(accuracy);
    [sin.flip_sign(x), cos]
}

pub fn sin(x: Num, accuracy: Accuracy) -> Num {
    match accuracy.is_precise() {
        true => sin_cos(x, accuracy)[0],
        false => AngleGrid::Halves.reduce(x.abs(), accuracy).sin_wide(accuracy).flip_sign(x),
    }
}

pub fn cos(x: Num, accuracy: Accuracy) -> Num {
    match accuracy.is_precise() {
        true => sin_cos(x, accuracy)[1],
        false => AngleGrid::OffsetHalves.reduce(x.abs(), accuracy).sin_wide(accuracy),
    }
}

pub fn tan(x: Num, accuracy: Accuracy) -> Num {
    let magnitude = x.abs();
    if accuracy != Accuracy::Double {
        return AngleGrid::Quarters.reduce(magnitude, accuracy).tan(None, accuracy).flip_sign(x);
    }
    let (n, steps) = AngleGrid::Quarters.nearest(magnitude);
    let [first, second, third] = consts::HALF_PI.terms_for(x).map(|part| -part);
    let (product, product_low) = steps.exact_product(second);
    let (remainder, error) = steps.mul_add(first, magnitude).exact_sum(product);
    let fast_result = [n, remainder, steps.mul_add(third, error + product_low)];
    let [n, remainder, low] = patch_unlikely(is_huge(magnitude), fast_result, || {
        AngleGrid::Quarters.reduce_huge(magnitude)
    });
    ReducedAngle { n, remainder }.tan(Some(low), accuracy).flip_sign(x)
}

// In `sin_pi` and `cos_pi`, adding zero gives a zero result the sign that IEEE 754 specifies.
pub fn sin_pi(x: Num, accuracy: Accuracy) -> Num {
    (ReducedAngle::from_half_turns(x).sin_cos(accuracy)[0] + 0.0).flip_sign(x)
}

pub fn cos_pi(x: Num, accuracy: Accuracy) -> Num {
    ReducedAngle::from_half_turns(x).sin_cos(accuracy)[1] + 0.0
}

pub fn tan_pi(x: Num, accuracy: Accuracy) -> Num {
    let angle = ReducedAngle::from_half_turns(x);
    let tan = angle.tan(None, accuracy);
    let on_grid = tan.abs().flip_sign(ReducedAngle::bit_as_sign(angle.n, 1));
    angle.remainder.eq(0.0).select(on_grid, tan).flip_sign(x)
}

/// Returns whether `|x| > 1/2`, and `asin(sqrt((1 - |x|) / 2))` if so, else `asin(|x|)`.
fn folded_asin(x: Num, accuracy: Accuracy) -> (Num, Num) {
    let magnitude = x.abs();
    let is_folded = magnitude.gt(0.5);
    let square = is_folded.select(magnitude.mul_add(-0.5, 0.5), magnitude * magnitude);
    let sine = is_folded.select(square.sqrt(), magnitude);
    (is_folded, (sine * square).mul_add(consts::ASIN.eval(square, accuracy), sine))
}

pub fn asin(x: Num, accuracy: Accuracy) -> Num {
    let (is_folded, angle) = folded_asin(x, accuracy);
    is_folded.select(angle.mul_add(-2.0, FRAC_PI_2), angle).flip_sign(x)
}

pub fn acos(x: Num, accuracy: Accuracy) -> Num {
    let (is_folded, angle) = folded_asin(x, accuracy);
    let angle = angle.flip_sign(x);
    let from_end = angle.mul_add(2.0, x.lt(0.0).select(x.constant(PI), 0.0));
    is_folded.select(from_end, FRAC_PI_2 - angle)
}

/// `quarters pi / 2 + atan(slope)`, for a slope from -1 to 1.
fn offset_atan(quarters: Num, slope: Num, accuracy: Accuracy) -> Num {
    if accuracy != Accuracy::Double {
        return quarters.mul_add(FRAC_PI_2, consts::ATAN.eval_odd(slope, accuracy));
    }
    let [quarter, quarter_low, _] = consts::HALF_PI.terms_for(slope);
    let ((sum, error), square) = ((quarters * quarter).exact_sum(slope), slope * slope);
    let low = quarters.mul_add(quarter_low, error);
    sum + (square * slope).mul_add(consts::ATAN.eval(square, accuracy), low)
}

pub fn atan(x: Num, accuracy: Accuracy) -> Num {
    let magnitude = x.abs();
    let is_steep = magnitude.gt(1.0);
    let quarters = is_steep.select(x.constant(1.0), 0.0);
    offset_atan(quarters, is_steep.select(-1.0 / magnitude, magnitude), accuracy).flip_sign(x)
}

pub fn atan2(y: Num, x: Num, accuracy: Accuracy) -> Num {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise.gt(run);
    let slope = is_steep.select(-run, rise) / is_steep.select(rise, run);
    // The quotient of two zeros or two infinities would be NaN.
    let slope = rise.eq(run).select(run.eq(0.0).select(run, 1.0), slope);
    let quarters = is_steep.select(1.0, x.bits().lt(0).select(x.constant(2.0), 0.0));
    offset_atan(quarters, slope.flip_sign(x), accuracy).flip_sign(y)
}

//! Resampling along one axis.

use crate::Axis;
use crate::intrinsics::format::{PixelLevels, SampleType};
use crate::intrinsics::weighted_sum::{RangeMode, Summation, WeightedMean, loop_over_taps};
use crate::typed::{Scope, Val, flow};

/// The number of taps along x in one loop iteration. Adjacent taps share a gather.
const X_TAPS_PER_ITERATION: i32 = 4;
/// The number of taps after which the rest are added with compensation.
const MAX_DIRECT_TAP_COUNT: i32 = 256;
/// Below this ratio of sizes, no filter has more than [`MAX_DIRECT_TAP_COUNT`] taps.
pub(super) const MIN_LARGE_RATIO: usize = MAX_DIRECT_TAP_COUNT as usize / 4 - 1;

/// The function that weights pixels by their distance from a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ResampleFilter {
    Triangle,
    /// Keys's cubic with `a = -1/2`.
    CatmullRom,
}

impl ResampleFilter {
    /// The distance from which the weight is zero.
    fn support(self) -> i32 {
        if self == Self::Triangle { 1 } else { 2 }
    }

    /// The weight at a `distance` in `piece..=piece + 1`.
    fn evaluate_piece(self, piece: i32, distance: Val<f32>) -> Val<f32> {
        let coefficients: &[f32] = match (self, piece) {
            (Self::Triangle, _) => &[-1.0, 1.0],
            (Self::CatmullRom, 0) => &[1.5, -2.5, 0.0, 1.0],
            (Self::CatmullRom, _) => &[-0.5, 2.5, -4.0, 2.0],
        };
        coefficients[1..].iter().fold(Val::new(coefficients[0]), |sum, &c| sum.mul_add(distance, c))
    }

    /// Interpolates bytes halfway between the offsets 0 and 1 along both axes. The weights there are
    /// 1/2, or 9/16 and -1/16, so bytes of equal weight are first added as integers.
    pub fn interpolate_byte_midpoint(self, read: impl Fn(i32, i32) -> Vec<Val<u8>>) -> PixelLevels {
        let sum_symmetric = |[dx, dy]: [i32; 2]| -> Vec<Val<u16>> {
            let [a, b, c, d] = [[-dx, -dy], [1 + dx, -dy], [-dx, 1 + dy], [1 + dx, 1 + dy]]
                .map(|[x, y]| read(x, y));
            (0..a.len()).map(|i| a[i].add_wide(b[i]) + c[i].add_wide(d[i])).collect()
        };
        let inner = sum_symmetric([0, 0]);
        if self == Self::Triangle {
            return inner.iter().map(|sum| sum.cast::<f32>() * 0.25).collect();
        }
        let [beside, above, corners] = [[1, 0], [0, 1], [1, 1]].map(sum_symmetric);
        let weigh = |i: usize| {
            let near = (inner[i] * 9).cast::<i16>() - (beside[i] + above[i]).cast::<i16>();
            (near.cast::<i32>() * 9 + corners[i].cast::<i32>()).cast::<f32>() * (1.0 / 256.0)
        };
        (0..inner.len()).map(weigh).collect()
    }

    fn evaluate(self, distance: Val<f32>) -> Val<f32> {
        (0..self.support()).rev().fold(Val::new(0.0), |beyond, piece| {
            distance
                .lt((piece + 1) as f32)
                .select::<f32>(self.evaluate_piece(piece, distance), beyond)
        })
    }
}

/// The position of the current output pixel's centre in the input, along one axis.
///
/// It is the exact rational `index + remainder / denominator`. Accuracy therefore depends on neither
/// the axis nor the size, and a tap on a zero of the filter has a weight of exactly zero.
#[derive(Clone, Copy)]
pub(super) struct SourcePosition {
    /// The input pixel at or just before the centre.
    pub index: Val<i32>,
    remainder: Val<f32>,
    /// The ratio of the input's size to the output's is `numerator / denominator`.
    numerator: Val<f32>,
    denominator: Val<f32>,
}

impl SourcePosition {
    /// `factor` is the ratio of sizes, if the kernel is specialised for an integer. Weights are then
    /// constants, and pixels are read at a constant stride.
    pub fn new(axis: Axis, input_len: Val<i32>, factor: Option<i32>) -> Self {
        let coordinate = Scope::current().coord(axis);
        if let Some(factor) = factor {
            return Self {
                index: coordinate * factor + (factor - 1) / 2,
                remainder: Val::new(if factor % 2 == 0 { 0.5 } else { 0.0 }),
                numerator: Val::new(factor as f32),
                denominator: Val::new(1.0),
            };
        }
        let output_len = Scope::current().extent(axis).max(1);
        let [coordinate, from, to] = [coordinate, input_len, output_len].map(Val::cast::<u32>);
        // (coordinate + 1/2) * from / to - 1/2 = (coordinate * from + (from + to) / 2) / to - 1
        let multiply_divide = if axis == Axis::X { divide_in_32_bits } else { divide_in_64_bits };
        let [quotient, remainder] = multiply_divide(coordinate, from, (from + to) >> 1, to);
        let half = ((from + to) & 1).cast::<f32>() * 0.5;
        Self {
            index: quotient.cast::<i32>() - 1,
            remainder: remainder.cast::<i32>().cast::<f32>() + half,
            numerator: input_len.cast::<f32>(),
            denominator: output_len.cast::<f32>(),
        }
    }
}

/// The quotient and remainder of `(value * factor + addend) / divisor`. The launcher can bound this
/// form, so rows need no gathers.
fn divide_in_64_bits(
    value: Val<u32>,
    factor: Val<u32>,
    addend: Val<u32>,
    divisor: Val<u32>,
) -> [Val<u32>; 2] {
    let dividend = value.cast::<u64>() * factor.cast::<u64>() + addend.cast::<u64>();
    let quotient = (dividend / divisor.cast::<u64>()).cast::<u32>();
    [quotient, dividend.cast::<u32>() - quotient * divisor]
}

/// As [`divide_in_64_bits`] for a `divisor` below 2^31, but all arithmetic on `value` is in 32-bit
/// lanes. This is Shoup's modular multiplication.
fn divide_in_32_bits(
    value: Val<u32>,
    factor: Val<u32>,
    addend: Val<u32>,
    divisor: Val<u32>,
) -> [Val<u32>; 2] {
    let fraction = (((factor % divisor).cast::<u64>() << 32) / divisor.cast::<u64>()).cast::<u32>();
    // This estimate of `value * factor / divisor` is at most 1 too small.
    let estimate = value * (factor / divisor) + value.mul_high(fraction);
    let (mut quotient, mut remainder) = (estimate, value * factor - estimate * divisor);
    for term in [Val::new(0), addend % divisor] {
        // Subtracts `divisor`, and adds it again if the difference is negative.
        let difference = remainder + (term - divisor);
        let borrow = (difference.cast::<i32>() >> 31).cast::<u32>();
        quotient += borrow;
        remainder = difference + (borrow & divisor);
    }
    [quotient + (addend / divisor + 2), remainder]
}

/// One axis of a resize, at the current output pixel.
#[derive(Clone, Copy)]
pub(super) struct Resampler {
    pub filter: ResampleFilter,
    pub sample: SampleType,
    pub range_mode: RangeMode,
    pub axis: Axis,
    pub input_len: Val<i32>,
    /// As for [`SourcePosition::new`].
    pub factor: Option<i32>,
}

impl Resampler {
    /// Interpolates between the nearest pixels.
    pub fn interpolate(self, read: impl Fn(Val<i32>) -> PixelLevels) -> PixelLevels {
        let position = SourcePosition::new(self.axis, self.input_len, self.factor);
        if self.factor.is_some_and(|factor| factor % 2 == 1) {
            return read(position.index);
        }
        let (fraction, support) =
            (position.remainder * (1.0 / position.denominator), self.filter.support());
        let mean = WeightedMean::new(self.sample, &read(position.index), self.range_mode);
        if self.range_mode != RangeMode::Unchecked {
            // Unrolled taps would keep the pixels of the unchecked sum in registers until here.
            flow::for_(1 - support, support + 1, |offset: Val<i32>, _| {
                let weight = self.filter.evaluate((offset.cast::<f32>() - fraction).abs());
                mean.add(&[read(position.index + offset)], weight, Summation::Direct);
            });
            return mean.finish();
        }
        // The tap at offset 0 is the origin, and adds nothing to a sum of differences.
        for offset in (1 - support..=support).filter(|&offset| offset != 0 || !mean.has_origin()) {
            let weight = match offset {
                ..=0 => self.filter.evaluate_piece(-offset, fraction - offset as f32),
                _ => self.filter.evaluate_piece(offset - 1, offset as f32 - fraction),
            };
            mean.add(&[read(position.index + offset)], weight, Summation::Direct);
        }
        mean.finish()
    }

    /// The weighted mean under the filter, which is stretched to the size of an output pixel if that
    /// is larger than an input pixel. Only pixels inside the image count.
    pub fn average(
        self,
        may_have_large_ratio: bool,
        read: impl Fn(Val<i32>) -> PixelLevels,
    ) -> PixelLevels {
        let Self { filter, sample, range_mode, axis, input_len, factor } = self;
        let SourcePosition { index, remainder, numerator, denominator } =
            SourcePosition::new(axis, input_len, factor);
        let mean = WeightedMean::new(sample, &read(index), range_mode);
        let total_weight =
            WeightedMean::new(SampleType::U8, &[Val::new(1.0)], RangeMode::Unchecked);
        let unit = numerator.max(denominator);
        let add_tap = |tap: Val<i32>, offset: Val<f32>, is_inside: Val<bool>, summation| {
            let distance = offset.mul_add(denominator, -remainder).abs();
            // Only floats have the range to show a weight that is almost zero instead of zero.
            let distance =
                if sample.is_float() { distance / unit } else { distance * (1.0 / unit) };
            let mut weight = filter.evaluate(distance);
            if range_mode != RangeMode::Unchecked {
                // Weights that add up to about 1 keep the sum from overflowing.
                weight *= denominator / unit;
            }
            let weight = is_inside.select::<f32>(weight, 0.0);
            mean.add(&[read(tap)], weight, summation);
            total_weight.add(&[vec![Val::new(1.0)]], weight, summation);
        };
        if let Some(radius) = factor.map(|factor| factor * filter.support()) {
            for offset in 1 - radius..=radius {
                let tap = index + offset;
                add_tap(
                    tap,
                    Val::new(offset as f32),
                    tap.ge(0) & tap.lt(input_len),
                    Summation::Direct,
                );
            }
        } else {
            let radius =
                (unit / denominator * filter.support() as f32).ceil().cast::<i32>().min(input_len);
            let tap_count = radius + radius.min(input_len - radius);
            // At a border the taps are shifted into the image, where the additional ones have weight 0.
            let first = (index + 1 - radius).min(input_len - tap_count).max(0);
            let step = if axis == Axis::X { X_TAPS_PER_ITERATION } else { 1 };
            let compensation_start = may_have_large_ratio.then_some(MAX_DIRECT_TAP_COUNT / step);
            loop_over_taps(
                0,
                (tap_count + (step - 1)) / step,
                compensation_start,
                |iteration, summation| {
                    let (start, remaining) =
                        (first + iteration * step, tap_count - iteration * step);
                    let offset = (start - index).cast::<f32>();
                    for tap in 0..step {
                        add_tap(start + tap, offset + tap as f32, remaining.gt(tap), summation);
                    }
                },
            );
        }
        let scale = 1.0 / total_weight.finish()[0];
        mean.finish_with(|sum| sum * scale)
    }
}

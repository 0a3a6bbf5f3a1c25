//! Weighted sums of pixels that keep a flat image exactly flat, and stay finite for finite input.

use super::format::{PixelLevels, SampleType};
use crate::typed::{Val, Var, flow};

/// The factor of each difference from an [`Origin`], which keeps sums of such differences in range.
const DIFFERENCE_SCALE: f32 = 0.125;

/// A level that is subtracted from each tap of one channel, and added to their weighted sum.
///
/// Rounded weights do not add up to exactly 1, and rounded sums drift. In a flat image every
/// difference from the origin is zero, so neither error reaches the result.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    level: Val<f32>,
    /// The factor of each difference, if it is not 1.
    scale: Option<Val<f32>>,
}

impl Origin {
    pub fn new(level: Val<f32>, mode: RangeMode) -> Self {
        if mode == RangeMode::Unchecked {
            return Self { level, scale: None };
        }
        // The difference of two infinities would be NaN.
        Self {
            level: level.is_finite().select::<f32>(level, 0.0),
            scale: Some(Val::new(DIFFERENCE_SCALE)),
        }
    }

    /// This origin if `is_enabled`, else one that has no effect.
    pub fn enable_if(self, is_enabled: Val<bool>) -> Self {
        let scale = self.scale.map(|scale| is_enabled.select::<f32>(scale, 1.0));
        Self { level: is_enabled.select::<f32>(self.level, 0.0), scale }
    }

    /// The scaled sum of the differences between the origin and one or two `levels`.
    pub fn subtract(self, levels: &[Val<f32>]) -> Val<f32> {
        let Some(scale) = self.scale else {
            return levels[1..]
                .iter()
                .fold(levels[0] - self.level, |sum, &b| sum + (b - self.level));
        };
        let offset = self.level * -scale * levels.len() as f32;
        levels.iter().fold(offset, |sum, level| level.mul_add(scale, sum))
    }

    /// The weighted sum of levels, from the `sum` of their differences and the sum of the weights.
    pub fn restore(self, sum: Val<f32>, total_weight: Val<f32>) -> Val<f32> {
        let offset = self.level * total_weight;
        self.scale.map_or(sum + offset, |scale| sum.mul_add(1.0 / scale, offset))
    }
}

/// The treatment of very large and non-finite floats in a weighted sum.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RangeMode {
    /// Any such tap may make the sum infinite or NaN. A finite sum is correct.
    Unchecked,
    /// Differences are scaled, so that they do not overflow. No weight may be zero.
    Scaled,
    /// Also ignores taps of weight zero, whose product with an infinity would be NaN.
    MaskZeroWeight,
    /// Also ignores infinities and NaN of negative weight. Otherwise the lobes of a filter would
    /// subtract one infinity from another.
    MaskNonPositiveWeight,
}

impl RangeMode {
    /// Replaces `term` by zero if this mode ignores it.
    pub fn mask_term(self, term: Val<f32>, weight: Val<f32>) -> Val<f32> {
        match self {
            Self::Unchecked | Self::Scaled => term,
            Self::MaskZeroWeight => weight.ne(0.0).select::<f32>(term, 0.0),
            Self::MaskNonPositiveWeight => {
                (weight.gt(0.0) | term.is_finite()).select::<f32>(term, 0.0)
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Summation {
    Direct,
    /// Kahan's algorithm, whose error does not grow with the number of terms.
    Compensated,
}

/// Runs `body` for each index in `start..end`, with compensated summation from the index
/// `compensation_start` on. `None` omits that second loop, for a caller that knows `end` to be small.
pub(super) fn loop_over_taps(
    start: i32,
    end: Val<i32>,
    compensation_start: Option<i32>,
    body: impl Fn(Val<i32>, Summation),
) {
    let direct_end = compensation_start.map_or(end, |index| end.min(index));
    flow::for_(start, direct_end, |index, _| body(index, Summation::Direct));
    if let Some(start) = compensation_start {
        flow::for_(start, end, |index, _| body(index, Summation::Compensated));
    }
}

/// The running sum of pixels whose weights add up to 1.
pub(super) struct WeightedMean {
    mode: RangeMode,
    channels: Vec<ChannelSum>,
}

struct ChannelSum {
    /// `None` for bytes, which are too coarse to show the rounding errors of `f32`.
    origin: Option<Origin>,
    sum: Var<f32>,
    /// The excess of `sum` over the exact sum, under [`Summation::Compensated`].
    error: Var<f32>,
}

impl WeightedMean {
    /// An empty sum for an image of `sample`s. `origin` is a pixel whose weight will not be zero.
    pub fn new(sample: SampleType, origin: &[Val<f32>], mode: RangeMode) -> Self {
        let mode = if sample.is_float() { mode } else { RangeMode::Unchecked };
        let create_sum = |&level| ChannelSum {
            origin: (sample != SampleType::U8).then(|| Origin::new(level, mode)),
            sum: Var::zeroed(),
            error: Var::zeroed(),
        };
        Self { mode, channels: origin.iter().map(create_sum).collect() }
    }

    pub fn has_origin(&self) -> bool {
        self.channels[0].origin.is_some()
    }

    /// Adds one or two `pixels` that share a `weight`.
    pub fn add(&self, pixels: &[PixelLevels], weight: Val<f32>, summation: Summation) {
        for (channel, &ChannelSum { origin, sum, error }) in self.channels.iter().enumerate() {
            let levels: PixelLevels = pixels.iter().map(|pixel| pixel[channel]).collect();
            let term = match origin {
                Some(origin) => origin.subtract(&levels),
                None => levels[1..].iter().fold(levels[0], |sum, &level| sum + level),
            };
            let (term, previous) = (self.mode.mask_term(term, weight), sum.get());
            if summation == Summation::Direct {
                sum.set(term.mul_add(weight, previous));
                continue;
            }
            let increment = term.mul_add(weight, -error.get());
            let next = previous + increment;
            error.set(next.is_finite().select::<f32>((next - previous) - increment, 0.0));
            sum.set(next);
        }
    }

    /// The mean. `normalize` corrects each sum, if the weights did not add up to 1.
    pub fn finish_with(self, normalize: impl Fn(Val<f32>) -> Val<f32>) -> PixelLevels {
        let finish_channel = |channel: &ChannelSum| {
            let sum = normalize(channel.sum.get());
            channel.origin.map_or(sum, |origin| origin.restore(sum, Val::new(1.0)))
        };
        self.channels.iter().map(finish_channel).collect()
    }

    pub fn finish(self) -> PixelLevels {
        self.finish_with(|sum| sum)
    }
}

//! The meaning of an image's channels, and the conversions that kernels apply because of it.

use rowforge_ir::Value;

use super::format::{PixelFormat, PixelLevels, SampleType};
use crate::typed::Val;

/// The weights of red, green and blue in a grey level: Rec. 709, as in the `image` crate.
pub(super) const LUMA_WEIGHTS: [f64; 3] = [0.2126, 0.7152, 0.0722];

/// The meaning of an image's channels, which [`AsImage`](crate::AsImage) reports to the operations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ColorModel {
    /// RenderScript's meaning, for views and allocations of numbers or arrays. The fourth channel
    /// is alpha, in the form that each operation expects, and nothing is converted.
    #[default]
    Plain,
    /// The meaning of the `image` crate's pixels. One to four channels are grey, grey with alpha,
    /// opaque RGB and RGBA. The colours are not multiplied by alpha.
    Straight,
}

impl PixelFormat {
    pub fn is_grey(self) -> bool {
        self.model == ColorModel::Straight && self.channels <= 2
    }

    /// Whether the last channel is alpha, by which the colours are not multiplied.
    pub fn has_straight_alpha(self) -> bool {
        self.model == ColorModel::Straight && self.channels.is_multiple_of(2)
    }

    /// The number of channels before alpha.
    pub fn color_count(self) -> usize {
        if self.is_grey() { 1 } else { self.channels.min(3) }
    }

    /// The red, green and blue of `pixel`. The format must be grey or have three colours.
    pub fn expand_colors<T: Copy>(self, pixel: &[T]) -> [T; 3] {
        if self.is_grey() { [pixel[0]; 3] } else { [pixel[0], pixel[1], pixel[2]] }
    }

    /// The colour channels that represent `rgb` in this format.
    pub fn collapse_colors(self, rgb: [Val<f32>; 3]) -> PixelLevels {
        if !self.is_grey() {
            return rgb.to_vec();
        }
        let terms = rgb.into_iter().zip(LUMA_WEIGHTS);
        vec![terms.fold(Val::new(0.0), |sum, (level, weight)| level.mul_add(weight as f32, sum))]
    }

    /// As [`decode`](Self::decode), but multiplies the colours by a straight alpha.
    pub fn decode_premultiplied(self, cell: Value) -> PixelLevels {
        let mut pixel = self.decode(cell);
        if let (true, [colors @ .., alpha]) = (self.has_straight_alpha(), &mut pixel[..]) {
            let weight = *alpha * self.sample.full().recip();
            for level in colors {
                *level = self.sample.mask_zero_weight(*level, weight) * weight;
            }
        }
        pixel
    }

    /// The inverse of [`decode_premultiplied`](Self::decode_premultiplied).
    ///
    /// Dividing a rounded `f32` product by alpha does not always restore the colour. If a straight
    /// colour in `candidates` has exactly that product, it is stored instead of the quotient.
    pub fn encode_premultiplied(self, pixel: &[Val<f32>], candidates: &[&[Val<f32>]]) -> Value {
        if !self.has_straight_alpha() {
            return self.encode(pixel.iter().copied());
        }
        let (mut straight, alpha) = (unpremultiply(self.sample, pixel), pixel[self.channels - 1]);
        for candidate in candidates.iter().filter(|_| self.sample == SampleType::F32) {
            for channel in 0..self.channels - 1 {
                let is_exact = (candidate[channel] * alpha).eq(pixel[channel]) & alpha.ne(0.0);
                straight[channel] = is_exact.select(candidate[channel], straight[channel]);
            }
        }
        self.encode(straight)
    }
}

/// Divides the colours of `pixel` by its last channel. They become zero if that is stored as zero.
pub(super) fn unpremultiply(sample: SampleType, pixel: &[Val<f32>]) -> PixelLevels {
    let (colors, alpha) = (&pixel[..pixel.len() - 1], pixel[pixel.len() - 1]);
    let divide = |&level: &Val<f32>| match sample.is_float() {
        // The reciprocal of a tiny float overflows.
        true => alpha.eq(0.0).select::<f32>(0.0, level / alpha),
        false => level * alpha.lt(0.5).select::<f32>(0.0, sample.full() / alpha),
    };
    colors.iter().map(divide).chain([alpha]).collect()
}

//! The image between the two passes of a resize.

use rowforge_ir::Value;

use crate::intrinsics::filter_format::FilterFormat;
use crate::intrinsics::format::{PixelLevels, SampleType};
use crate::typed::{Val, with_builder};
use crate::{Element, Type};

/// The cell format of the intermediate image.
///
/// The second pass gathers, which takes time for each byte. The channels of a byte image are
/// therefore stored in 16-bit fixed point, two to a `u32`. All others are `f32`.
#[derive(Clone, Copy)]
pub(super) struct IntermediateFormat(pub FilterFormat);

impl IntermediateFormat {
    const ONE: f32 = 128.0;
    /// The offset of a level, which keeps undershoot positive.
    const BIAS: f32 = 128.0;

    fn is_packed(self) -> bool {
        self.0.allows_fixed_point() && self.0.input.channels > 1
    }

    pub fn ty(self) -> Type {
        match self.is_packed() {
            true => Type::array(u32::ty(), self.0.input.channels.div_ceil(2) as u32),
            false => self.0.intermediate(SampleType::F32).ty(),
        }
    }

    pub fn store(self, levels: PixelLevels) -> Value {
        if !self.is_packed() {
            return self.0.intermediate(SampleType::F32).encode(levels);
        }
        let half = |level: &Val<f32>| {
            level.mul_add(Self::ONE, Self::BIAS * Self::ONE + 0.5).cast::<u16>().cast::<u32>()
        };
        let word = |pair: &[Val<f32>]| {
            pair.get(1).map_or(half(&pair[0]), |high| half(&pair[0]) | half(high) << 16).value()
        };
        let words: Vec<_> = levels.chunks(2).map(word).collect();
        with_builder(|b| b.compose(self.ty(), &words))
    }

    /// The channels of a cell, in the stored units. [`to_levels`](Self::to_levels) converts their mean.
    pub fn load(self, cell: Value) -> PixelLevels {
        if !self.is_packed() {
            return self.0.intermediate(SampleType::F32).decode(cell);
        }
        let half = |channel: usize| {
            let word = Val::<u32>::from_value(with_builder(|b| b.part(cell, channel / 2)));
            if channel.is_multiple_of(2) { word & 0xffff } else { word >> 16 }.cast::<f32>()
        };
        (0..self.0.input.channels).map(half).collect()
    }

    pub fn to_levels(self, mean: PixelLevels) -> PixelLevels {
        let level = |units: &Val<f32>| units.mul_add(Self::ONE.recip(), -Self::BIAS);
        if self.is_packed() { mean.iter().map(level).collect() } else { mean }
    }
}

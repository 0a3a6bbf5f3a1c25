//! Texel addressing and filtering.

use super::sampler::{EdgeConditions, SamplerCondition, SamplerConditions};
use super::texel::{TexelFormat, decode_channels};
use super::{MipBuffers, MipLevel};
use crate::kernel::Axis;
use crate::op::Edge;
use crate::typed::{Gather, Val, flow, with_builder};
use crate::{Buffer, Value};

type SampledColor = Val<[f32; 4]>;

/// A texture coordinate, folded into `-1..=1`. Every index is then within one period of its texel,
/// which saves an integer division.
#[derive(Clone, Copy)]
struct TextureCoordinate {
    folded: Val<f32>,
    edge: EdgeConditions,
}

impl TextureCoordinate {
    fn new(u: Val<f32>, edge: EdgeConditions) -> Self {
        // Each edge rule maps NaN to 0. Wrapping and mirroring first turn an infinity into NaN.
        let wrapped = || (u - u.floor()).max(0.0);
        let mirrored = || {
            let folded = (u * 0.5).round_ties_even().mul_add(-2.0, u);
            folded.is_nan().select::<f32>(0.0, folded)
        };
        let clamped = || u.max(0.0).min(1.0);
        Self { folded: edge.wraps.branch(wrapped, || edge.mirrors.branch(mirrored, clamped)), edge }
    }

    /// Mirrors a negative `index`, if the edge rule is `Mirror`.
    fn reflect(self, index: Val<i32>) -> Val<i32> {
        self.edge.mirrors.branch(|| index ^ index >> 31, || index)
    }

    /// The unclamped index of the texel that contains the coordinate, on an axis of `len` texels.
    fn nearest(self, len: Val<i32>) -> Val<i32> {
        self.reflect((self.folded * len.cast::<f32>()).floor().cast::<i32>())
    }

    /// The unclamped indices of the two adjacent texels, and the weight of the second.
    fn neighbours(self, len: Val<i32>, format: TexelFormat) -> ([Val<i32>; 2], Val<f32>) {
        let mut position = self.folded.mul_add(len.cast::<f32>(), -0.5);
        if format.is_float() {
            // Few texel centres are representable. A coordinate within rounding error of one gives
            // the neighbour a weight of exactly zero, since any other would propagate an infinity.
            let (centre, tolerance) =
                (position.round_ties_even(), (position + 0.5).abs() * f32::EPSILON);
            position = (position - centre).abs().le(tolerance).select::<f32>(centre, position);
        }
        let whole = position.floor();
        let low = whole.cast::<i32>();
        let high = low + 1;
        let (low, high) = self.edge.wraps.branch(
            || (low + (low >> 31 & len), high.lt(len).select::<i32>(high, 0)),
            || (self.reflect(low), self.reflect(high)),
        );
        ([low, high], position - whole)
    }
}

/// The storage of one mip level.
enum LevelStorage {
    Separate(Buffer),
    /// The 1D buffer of all levels, and the index of this level's first texel.
    Packed(Buffer, Val<i32>),
}

/// A sampler and a position, for one texel format.
pub(super) struct SampleQuery {
    format: TexelFormat,
    conditions: SamplerConditions,
    coordinates: Vec<TextureCoordinate>,
}

impl SampleQuery {
    pub fn new(format: TexelFormat, conditions: SamplerConditions, position: &[Value]) -> Self {
        let coordinate = |(&u, edge)| TextureCoordinate::new(Val::from_value(u), edge);
        Self {
            format,
            conditions,
            coordinates: position.iter().zip(conditions.edges).map(coordinate).collect(),
        }
    }

    /// Samples `image`, which has no mip levels, with the magnification filter.
    pub fn sample_base(&self, image: Buffer) -> SampledColor {
        let len = |axis| Val::wrap(with_builder(|b| b.dim(image, axis)));
        let size = [Axis::X, Axis::Y, Axis::Z].map(len);
        self.filter(&LevelStorage::Separate(image), size, self.conditions.mag_is_linear)
    }

    /// Samples `mips` at the level of detail `lod`.
    pub fn sample_lod(&self, mips: MipBuffers, lod: Val<f32>) -> SampledColor {
        let (conditions, levels) =
            (self.conditions, Gather::<MipLevel, 1>::from_buffer(mips.levels));
        let is_linear = SamplerCondition::either(
            lod.gt(0.0),
            conditions.min_is_linear,
            conditions.mag_is_linear,
        );
        let sample_level = |level: Val<f32>| {
            let [start, size @ ..] = levels.read_edge(level.cast::<i32>(), Edge::Clamp).to_array();
            self.filter(&LevelStorage::Packed(mips.texels, start), size, is_linear)
        };
        let lod = lod.max(0.0).min((levels.width() - 1).cast::<f32>());
        let unblended = || conditions.mip_is_nearest.branch(|| lod.round(), || Val::new(0.0f32));
        let level = conditions.mip_is_linear.branch(|| lod.floor(), unblended);
        let (finer, weight) = (sample_level(level), lod - level);
        let blended = || {
            let pairs = finer.lanes().into_iter().zip(sample_level(level + 1.0).lanes());
            SampledColor::from_lanes(
                pairs.map(|(low, high)| self.format.interpolate(low, high, weight)),
            )
        };
        conditions
            .mip_is_linear
            .branch(|| flow::if_else(weight.gt(0.0), blended, || finer), || finer)
    }

    fn filter(
        &self,
        image: &LevelStorage,
        size: [Val<i32>; 3],
        is_linear: SamplerCondition,
    ) -> SampledColor {
        let axes = || self.coordinates.iter().zip(size);
        let nearest = || {
            let indices: Vec<_> = axes().map(|(u, len)| u.nearest(len)).collect();
            self.format.rgba(&image.read(size, &indices))
        };
        let linear = || {
            let neighbours_by_axis: Vec<_> =
                axes().map(|(u, len)| u.neighbours(len, self.format)).collect();
            self.format.rgba(&blend(self.format, &neighbours_by_axis, &[], &|indices| {
                image.read(size, indices)
            }))
        };
        is_linear.branch(linear, nearest)
    }
}

type ChannelValues = Vec<Val<f32>>;

/// Interpolates along each axis of `neighbours_by_axis`. `outer` holds the indices along the higher
/// axes.
fn blend(
    format: TexelFormat,
    neighbours_by_axis: &[([Val<i32>; 2], Val<f32>)],
    outer: &[Val<i32>],
    read: &dyn Fn(&[Val<i32>]) -> ChannelValues,
) -> ChannelValues {
    let Some((&(indices, weight), inner)) = neighbours_by_axis.split_last() else {
        return read(outer);
    };
    let [low, high] = indices.map(|index| blend(format, inner, &[&[index], outer].concat(), read));
    low.into_iter().zip(high).map(|(low, high)| format.interpolate(low, high, weight)).collect()
}

impl LevelStorage {
    /// Reads the texel at `indices`, clamped to `size`.
    fn read(&self, size: [Val<i32>; 3], indices: &[Val<i32>]) -> ChannelValues {
        let (buffer, indices) = match *self {
            Self::Separate(buffer) => (buffer, indices.iter().map(|index| index.value()).collect()),
            Self::Packed(buffer, start) => {
                let clamp_index = |axis: usize| indices[axis].max(0).min(size[axis] - 1);
                let step = |outer: Val<i32>, axis: usize| outer * size[axis] + clamp_index(axis);
                let last = indices.len() - 1;
                (buffer, vec![(start + (0..last).rev().fold(clamp_index(last), step)).value()])
            }
        };
        decode_channels(with_builder(|b| {
            b.read_edge(buffer, &indices, &[Edge::Clamp; 3][..indices.len()])
        }))
    }
}

//! The kernel that computes one mip level from the previous level, with a box filter.

use std::ops::Add;

use super::texel::{TexelFormat, split_parts, type_of};
use crate::kernel::Axis;
use crate::op::Edge;
use crate::typed::{FloatLane, IntegerLane, Scope, Val, with_builder};
use crate::{BuildError, Builder, Element, Kernel, Rgb565, Scalar, Type, Value, f16};

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

/// The number of texels of an axis of `len` that one texel of the next mip level overlaps.
pub fn mip_tap_count(len: usize) -> u8 {
    if len <= 1 { 1 } else { 2 + (len % 2) as u8 }
}

/// A kernel that reads a mip level of [`Texel`](super::Texel)s as a 3D gather buffer, and outputs the
/// next level: the area-weighted mean of the texels that each output cell overlaps. `tap_counts`
/// holds the [`mip_tap_count`] of the source level's width, height and depth.
pub fn mip_kernel(texel: &Type, tap_counts: [u8; 3]) -> Result<Kernel, BuildError> {
    TexelFormat::of(texel)?;
    let mut b = Builder::new("mip");
    let finer = b.gather("finer", texel.clone(), 3)?;
    let coarser = b.typed(|| {
        let read_tap = |tap: [u8; 3]| {
            let position = AXES.map(|axis| {
                (Scope::current().coord(axis) * 2 + i32::from(tap[axis as usize])).value()
            });
            with_builder(|b| b.read_edge(finer, &position, &[Edge::Clamp; 3]))
        };
        mean(&enumerate_taps(tap_counts).map(read_tap).collect::<Vec<_>>(), tap_counts)
    })?;
    b.output("coarser", coarser)?;
    b.finish()
}

/// The offset of each tap along each axis.
fn enumerate_taps([width, height, depth]: [u8; 3]) -> impl Iterator<Item = [u8; 3]> {
    (0..depth.max(1)).flat_map(move |z| {
        (0..height.max(1)).flat_map(move |y| (0..width.max(1)).map(move |x| [x, y, z]))
    })
}

/// The weight of each tap along `axis`. No weight is zero.
fn compute_weights<F: FloatLane>(axis: Axis, tap_count: u8) -> Vec<Val<F>> {
    let one = Val::<F>::number(1.0);
    match tap_count {
        0 | 1 => vec![one],
        2 => vec![Val::number(0.5); 2],
        _ => {
            // Output cell `i` of `n` covers the source from `2 i + i / n` to `2 i + 2 + (i + 1) / n`.
            let (i, n) = (Scope::current().coord(axis), Scope::current().extent(axis));
            let scale = one / convert::<F>(n.value()).mul_add(Val::<F>::number(2.0), one);
            [n - i, n, i + 1].map(|length| convert::<F>(length.value()) * scale).to_vec()
        }
    }
}

fn convert<F: FloatLane>(scalar: Value) -> Val<F> {
    Val::wrap(with_builder(|b| b.cast(scalar, F::SCALAR)))
}

/// The mean of `texels`, per channel. The mean of equal texels is exactly that texel.
fn mean(texels: &[Value], tap_counts: [u8; 3]) -> Value {
    let Some(ty) = type_of(texels[0]) else { return Value::default() };
    match ty {
        Type::Scalar(Scalar::U8) => rounded_mean::<u8, u16, f32>(texels, tap_counts),
        Type::Scalar(Scalar::U16) => rounded_mean::<u16, u32, f64>(texels, tap_counts),
        Type::Scalar(_) => float_mean(texels.iter().map(|&t| Val::wrap(t)), tap_counts).value(),
        _ if ty == f16::ty() => {
            let widened = texels.iter().map(|&texel| Val::<f16>::wrap(texel).to_f32());
            float_mean(widened, tap_counts).to_f16().value()
        }
        _ if ty == Rgb565::ty() => {
            let bits = |&texel| Val::<Rgb565>::wrap(texel).field::<u16>("bits");
            let channel = |(shift, mask): (u16, u16)| {
                let levels: Vec<_> =
                    texels.iter().map(|t| (bits(t) >> shift & mask).value()).collect();
                Val::<u16>::wrap(rounded_mean::<u16, u16, f32>(&levels, tap_counts)) << shift
            };
            let [r, g, b] = [(11, 31), (5, 63), (0, 31)].map(channel);
            Val::<Rgb565>::from_fields(&[(r | g | b).value()]).value()
        }
        _ => {
            let split: Vec<_> = texels.iter().map(|&texel| split_parts(texel, &ty)).collect();
            let part = |i: usize| {
                mean(&split.iter().map(|parts| parts[i]).collect::<Vec<_>>(), tap_counts)
            };
            let means: Vec<_> = (0..split[0].len()).map(part).collect();
            with_builder(|b| b.compose(ty, &means))
        }
    }
}

/// Sums in `F`, whose rounding error must vanish in the conversion back to the channel type.
fn weighted_sum<F: FloatLane>(scalars: impl Iterator<Item = Value>, tap_counts: [u8; 3]) -> Val<F> {
    let [xs, ys, zs] = AXES.map(|axis| compute_weights::<F>(axis, tap_counts[axis as usize]));
    scalars.zip(enumerate_taps(tap_counts)).fold(Val::number(-0.0), |sum, (scalar, tap)| {
        let [x, y, z] = tap.map(usize::from);
        convert::<F>(scalar).mul_add(xs[x] * (ys[y] * zs[z]), sum)
    })
}

/// Rounds to the nearest integer. The sum is a `Wide` if the weights are equal, and else an `F`.
fn rounded_mean<Narrow: IntegerLane, Wide: IntegerLane, F: FloatLane>(
    texels: &[Value],
    tap_counts: [u8; 3],
) -> Value {
    if !texels.len().is_power_of_two() {
        let sum = weighted_sum::<F>(texels.iter().copied(), tap_counts);
        return (sum + Val::<F>::number(0.5)).cast::<Narrow>().value();
    }
    let wide = |&texel| Val::<Wide>::wrap(Val::<Narrow>::wrap(texel).cast::<Wide>().value());
    let sum =
        texels.iter().map(wide).fold(Val::<Wide>::number((texels.len() / 2) as f64), Add::add);
    (sum >> Val::<Wide>::number(texels.len().ilog2().into())).cast::<Narrow>().value()
}

fn float_mean(values: impl Iterator<Item = Val<f32>>, tap_counts: [u8; 3]) -> Val<f32> {
    let values: Vec<_> = values.collect();
    match values.len().is_power_of_two() {
        true => pairwise_mean(&values),
        false => weighted_sum::<f64>(values.into_iter().map(Val::value), tap_counts).cast::<f32>(),
    }
}

/// Midpoints neither overflow nor lose a subnormal, as a sum or a sum of quarters would.
fn pairwise_mean(values: &[Val<f32>]) -> Val<f32> {
    match values.split_at(values.len() / 2) {
        ([], only) => only[0],
        (first, second) => {
            let (a, b) = (pairwise_mean(first), pairwise_mean(second));
            (a + b).is_finite().select::<f32>((a + b) * 0.5, a * 0.5 + b * 0.5)
        }
    }
}

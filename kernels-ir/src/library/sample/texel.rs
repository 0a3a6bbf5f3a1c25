//! The pixel formats that can be sampled.

use crate::core::error::unsupported;
use crate::typed::{Val, with_builder};
use crate::{BuildErrorKind, Element, Padded, Rgb565, Scalar, Type, Value, f16};

/// One channel of a [`Texel`]: `u8` and `u16` are normalised to `0..=1`, and `f16` and `f32` are not
/// scaled.
pub trait Channel: Element {}

impl Channel for u8 {}
impl Channel for u16 {}
impl Channel for f16 {}
impl Channel for f32 {}

/// A pixel that can be sampled. With `C` a [`Channel`]:
///
/// | texel | kind | as RGBA |
/// | --- | --- | --- |
/// | `C` | luminance | `l, l, l, 1` |
/// | `Alpha<C>` | alpha | `0, 0, 0, a` |
/// | `[C; 2]` | luminance and alpha | `l, l, l, a` |
/// | `[C; 3]`, `Padded<C>`, `Rgb565` | RGB | `r, g, b, 1` |
/// | `[C; 4]` | RGBA | `r, g, b, a` |
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a pixel that can be sampled",
    note = "use u8, u16, f16 or f32, an array of 2 to 4 of them, `Alpha`, `Padded` or `Rgb565`"
)]
pub trait Texel: Element {}

impl<C: Channel> Texel for C {}
impl<C: Channel> Texel for Alpha<C> {}
impl<C: Channel> Texel for [C; 2] {}
impl<C: Channel> Texel for [C; 3] {}
impl<C: Channel> Texel for [C; 4] {}
impl<C: Channel + crate::Primitive> Texel for Padded<C> {}
impl Texel for Rgb565 {}

/// A pixel with only an alpha channel, as in a glyph or a mask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Alpha<C>(pub C);

fn alpha_type(channel: &Type) -> Type {
    Type::structure(format!("Alpha<{channel}>"), [("alpha", channel.clone())])
}

impl<C: Channel> Element for Alpha<C> {
    fn ty() -> Type {
        alpha_type(&C::ty())
    }

    fn write(&self, bytes: &mut [u8]) {
        self.0.write(bytes);
    }

    fn read(bytes: &[u8]) -> Self {
        Self(C::read(bytes))
    }
}

/// The interpretation of a texel's channels.
#[derive(Clone, Copy, Debug)]
pub(super) struct TexelFormat {
    is_alpha: bool,
    /// The stored value that represents 1.
    one: f32,
}

impl TexelFormat {
    pub fn of(ty: &Type) -> Result<Self, BuildErrorKind> {
        let is_padded = [Padded::<u8>::ty(), Padded::<u16>::ty(), Padded::<f32>::ty()].contains(ty);
        let (channel, is_alpha) = match (ty.elements(), ty.fields()) {
            (Some((channel, 2..=4)), _) => (channel, false),
            _ if *ty == Rgb565::ty() => (u8::ty(), false),
            (_, [field]) if is_padded => (field.ty.leaves()[0].scalar.into(), false),
            (_, [field]) if *ty == alpha_type(&field.ty) => (field.ty.clone(), true),
            _ => (ty.clone(), false),
        };
        let one = match channel {
            Type::Scalar(scalar @ (Scalar::U8 | Scalar::U16)) => scalar.bounds().1 as f32,
            _ if channel == f32::ty() || channel == f16::ty() => 1.0,
            _ => return Err(unsupported("sampling", ty)),
        };
        Ok(Self { is_alpha, one })
    }

    /// Whether channels are floats, which can be infinite or NaN.
    pub fn is_float(self) -> bool {
        self.one == 1.0
    }

    /// `low + (high - low) weight`, for `weight` in `0..1`. For float channels, a weight of zero
    /// ignores `high`, equal infinities are preserved, and the difference cannot overflow.
    pub fn interpolate(self, low: Val<f32>, high: Val<f32>, weight: Val<f32>) -> Val<f32> {
        let difference = high - low;
        let mixed = difference.mul_add(weight, low);
        if !self.is_float() {
            return mixed;
        }
        let weighted_sum = high.mul_add(weight, low * (1.0 - weight));
        weight.eq(0.0).select::<f32>(low, difference.is_finite().select::<f32>(mixed, weighted_sum))
    }

    /// Converts the result of [`decode_channels`], possibly interpolated, to normalised RGBA.
    pub fn rgba(self, channels: &[Val<f32>]) -> Val<[f32; 4]> {
        let scale = |&stored: &Val<f32>| {
            if self.is_float() { stored } else { stored * self.one.recip() }
        };
        let [zero, one] = [0.0, 1.0].map(Val::<f32>::new);
        Val::from_array(match channels.iter().map(scale).collect::<Vec<_>>()[..] {
            [a] if self.is_alpha => [zero, zero, zero, a],
            [l] => [l, l, l, one],
            [l, a] => [l, l, l, a],
            [r, g, b] => [r, g, b, one],
            [r, g, b, a] => [r, g, b, a],
            // The build has failed already.
            _ => [zero; 4],
        })
    }
}

/// The type of `value`, unless the build has failed.
pub(super) fn type_of(value: Value) -> Option<Type> {
    with_builder(|b| b.type_of(value).map(Some))
}

/// The elements or fields of `value`, which is a `ty`.
pub(super) fn split_parts(value: Value, ty: &Type) -> Vec<Value> {
    (0..ty.part_count()).map(|index| with_builder(|b| b.part(value, index))).collect()
}

/// The channels of a texel, in the units in which they are stored.
pub(super) fn decode_channels(texel: Value) -> Vec<Val<f32>> {
    match type_of(texel) {
        None => Vec::new(),
        Some(Type::Scalar(_)) => vec![Val::wrap(with_builder(|b| b.cast(texel, Scalar::F32)))],
        Some(ty) if ty == f16::ty() => vec![Val::<f16>::wrap(texel).to_f32()],
        Some(ty) if ty == Rgb565::ty() => {
            decode_channels(Val::<Rgb565>::wrap(texel).to_rgb8().value())
        }
        Some(ty) => split_parts(texel, &ty).into_iter().flat_map(decode_channels).collect(),
    }
}

//! Pixel formats, and the conversions of `f16`.

use crate::typed::{Val, library};
use crate::{Rgb565, f16};

impl Val<[f32; 4]> {
    /// RGBA from 0 to 1 as bytes: `trunc(clamp(255 v + 0.5, 0, 255))`. NaN becomes 0.
    #[track_caller]
    pub fn pack_8888(self) -> Val<[u8; 4]> {
        self.to_unorm8()
    }
}

impl Val<[f32; 3]> {
    /// RGB from 0 to 1 as bytes, with an alpha of 255.
    #[track_caller]
    pub fn pack_8888(self) -> Val<[u8; 4]> {
        library(|_| with_alpha(self.to_unorm8().to_array(), 255))
    }

    /// RGB from 0 to 1 as the nearest [`Rgb565`].
    #[track_caller]
    pub fn pack_565(self) -> Val<Rgb565> {
        library(|_| {
            let levels = self.mul_add(LEVELS_565, 0.5).max(0.0).min(LEVELS_565);
            join_565(levels.cast::<u16>())
        })
    }
}

impl Val<[u8; 4]> {
    /// RGBA bytes as floats from 0 to 1.
    #[track_caller]
    pub fn unpack_8888(self) -> Val<[f32; 4]> {
        self.unorm_to_f32()
    }
}

impl Val<[u8; 3]> {
    /// The top bits of each RGB byte, as an [`Rgb565`].
    #[track_caller]
    pub fn to_565(self) -> Val<Rgb565> {
        library(|_| join_565(self.cast::<u16>() >> [3, 2, 3]))
    }

    /// Video-range BT.601 `[Y, U, V]` as RGBA bytes, with an alpha of 255.
    #[track_caller]
    pub fn yuv_to_rgba(self) -> Val<[u8; 4]> {
        library(|_| {
            let [y, u, v] = (self.cast::<i32>() - [16, 128, 128]).to_array();
            let luma = y * 298 + 128;
            let rgb = [luma + v * 409, luma - u * 100 - v * 208, luma + u * 516];
            with_alpha(rgb.map(|channel| (channel >> 8).saturating_cast()), 255)
        })
    }

    /// Video-range BT.601 `[Y, U, V]` as RGBA from 0 to 1, with an alpha of 1. Video black is
    /// exactly 0, and video white exactly 1.
    #[track_caller]
    pub fn yuv_to_rgba_f32(self) -> Val<[f32; 4]> {
        // Rounded up, so that the product for white is not below 1.
        const LUMA_GAIN: f32 = (1.0f32 / 219.0).next_up();
        const RED_V: f32 = 1.402 / 224.0;
        const BLUE_U: f32 = 1.772 / 224.0;
        const GREEN: [f32; 2] = [-BLUE_U * 0.114 / 0.587, -RED_V * 0.299 / 0.587];
        library(|_| {
            let [y, u, v] = (self.cast::<f32>() - [16.0, 128.0, 128.0]).to_array();
            let luma = y * LUMA_GAIN;
            let green = u.mul_add(GREEN[0], v.mul_add(GREEN[1], luma));
            let rgb = [v.mul_add(RED_V, luma), green, u.mul_add(BLUE_U, luma)];
            with_alpha(rgb.map(|channel| channel.clamp(0.0, 1.0)), 1.0)
        })
    }
}

fn with_alpha<T: crate::Element>([r, g, b]: [Val<T>; 3], alpha: T) -> Val<[T; 4]> {
    Val::from_array([r, g, b, Val::new(alpha)])
}

const LEVELS_565: [f32; 3] = [31.0, 63.0, 31.0];

fn join_565(levels: Val<[u16; 3]>) -> Val<Rgb565> {
    Val::from_fields(&[(levels << [11, 5, 0]).reduce_lanes(|a, b| a | b).value()])
}

impl Val<Rgb565> {
    fn levels(self) -> Val<[u16; 3]> {
        (Val::<[u16; 3]>::splat(self.field::<u16>("bits")) >> [11, 5, 0]) & [31, 63, 31]
    }

    /// Converts to RGB bytes by bit replication, so that the maximum level becomes 255.
    #[track_caller]
    pub fn to_rgb8(self) -> Val<[u8; 3]> {
        library(|_| {
            let levels = self.levels();
            (levels << [3, 2, 3] | levels >> [2, 4, 2]).cast()
        })
    }

    /// RGB from 0 to 1.
    #[track_caller]
    pub fn to_f32(self) -> Val<[f32; 3]> {
        library(|_| self.levels().cast::<f32>() * LEVELS_565.map(f32::recip))
    }
}

/// The number of significand bits that `f32` has in excess of `f16`.
const EXTRA_BITS: u32 = 13;
/// The difference of the two exponent biases, in an `f32`'s exponent field.
const REBIAS: i32 = (127 - 15) << 23;

impl Val<f16> {
    /// An alias of [`to_f16`](Val::to_f16), named as in the `half` crate.
    #[track_caller]
    pub fn from_f32(value: Val<f32>) -> Self {
        value.to_f16()
    }

    /// Converts to `f32`, exactly.
    #[track_caller]
    pub fn to_f32(self) -> Val<f32> {
        library(|_| {
            let bits = self.field::<u16>("bits").cast::<i32>();
            let magnitude = bits & 0x7fff;
            let rebias = magnitude.gt(0x7bff).select::<i32>(2 * REBIAS, REBIAS);
            let normal = ((magnitude << EXTRA_BITS as i32) + rebias).bitcast::<f32>();
            let subnormal = magnitude.cast::<f32>() * f16::MIN_POSITIVE_SUBNORMAL.to_f32();
            let absolute = magnitude.lt(0x400).select::<f32>(subnormal, normal);
            (absolute.bitcast::<i32>() | (bits ^ magnitude) << 16).bitcast()
        })
    }
}

impl Val<f32> {
    /// Rounds to the nearest `f16`, with ties to even.
    #[track_caller]
    pub fn to_f16(self) -> Val<f16> {
        library(|_| {
            let magnitude = self.abs();
            let bits = magnitude.bitcast::<i32>();
            let rounding_bias = (1 << (EXTRA_BITS - 1)) - 1 + (bits >> EXTRA_BITS as i32 & 1);
            let normal = ((bits - REBIAS + rounding_bias) >> EXTRA_BITS as i32).min(0x7c00);
            // The ULP of `0.5f32` is the smallest subnormal `f16`, so the addition rounds correctly.
            let subnormal = (magnitude + 0.5).bitcast::<i32>() - 0.5f32.to_bits() as i32;
            let number = magnitude.lt(f16::MIN_POSITIVE.to_f32()).select::<i32>(subnormal, normal);
            let sign = self.bitcast::<i32>() >> 16 & 0x8000;
            let bits = self.is_nan().select::<i32>(0x7e00, number) | sign;
            Val::from_fields(&[bits.cast::<u16>().value()])
        })
    }
}

impl<const N: usize> Val<[f16; N]> {
    /// Converts each lane to `f32`, exactly.
    #[track_caller]
    pub fn to_f32(self) -> Val<[f32; N]> {
        library(|_| Val::from_array(self.to_array().map(Val::<f16>::to_f32)))
    }
}

impl<const N: usize> Val<[f32; N]> {
    /// Rounds each lane to the nearest `f16`, with ties to even.
    #[track_caller]
    pub fn to_f16(self) -> Val<[f16; N]> {
        library(|_| Val::from_array(self.to_array().map(Val::<f32>::to_f16)))
    }
}

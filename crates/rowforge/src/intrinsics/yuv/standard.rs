//! The conversion matrices of the YUV standards. They are evaluated at compile time, so they do not
//! depend on the thread's floating-point mode.

/// The number of fraction bits in the fixed-point decoding factors.
pub(super) const FRACTION_BITS: i32 = 16;
/// The value of U and V for grey.
pub(super) const NEUTRAL: i32 = 128;

/// A YUV matrix and its range. In a limited range Y goes from 16 to 235, and U and V from 16 to
/// 240; in a full range all go from 0 to 255.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum YuvStandard {
    /// Standard-definition video; the only standard that RenderScript supports.
    #[default]
    Bt601Limited,
    /// JPEG, and most phone cameras' previews.
    Bt601Full,
    /// High-definition video.
    Bt709Limited,
    /// High-definition screen captures.
    Bt709Full,
}

impl YuvStandard {
    /// Every standard.
    pub const ALL: [Self; 4] =
        [Self::Bt601Limited, Self::Bt601Full, Self::Bt709Limited, Self::Bt709Full];

    /// The weights of red, green and blue in luma.
    const fn luma_weights(self) -> [f64; 3] {
        match self {
            Self::Bt601Limited | Self::Bt601Full => [0.299, 0.587, 0.114],
            Self::Bt709Limited | Self::Bt709Full => [0.2126, 0.7152, 0.0722],
        }
    }

    /// The black level of Y, the range of Y, and the range of U and V.
    const fn levels(self) -> [f64; 3] {
        match self {
            Self::Bt601Limited | Self::Bt709Limited => [16.0, 219.0, 224.0],
            Self::Bt601Full | Self::Bt709Full => [0.0, 255.0, 255.0],
        }
    }

    pub(super) fn matrices(self) -> &'static Matrices {
        static MATRICES: [Matrices; 4] = {
            let [a, b, c, d] = YuvStandard::ALL;
            [Matrices::new(a), Matrices::new(b), Matrices::new(c), Matrices::new(d)]
        };
        &MATRICES[self as usize]
    }
}

/// The factors that convert between the YUV of one standard and RGB.
pub(super) struct Matrices {
    /// The black level of Y, then the factors of Y in every channel, V in red, U in green, V in green
    /// and U in blue, for RGB from 0 to 1.
    pub decoding: [f32; 6],
    /// `decoding` for RGB from 0 to 255, with [`FRACTION_BITS`] in each factor.
    pub fixed_point_decoding: [i32; 6],
    /// For each of Y, U and V: the factors of red, green and blue from 0 to 1, and an offset.
    pub encoding: [[f32; 4]; 3],
}

impl Matrices {
    const fn new(standard: YuvStandard) -> Self {
        let ([r, g, b], [black, luma, chroma]) = (standard.luma_weights(), standard.levels());
        let (red_v, blue_u) = (2.0 * (1.0 - r) / chroma, 2.0 * (1.0 - b) / chroma);
        let factors = [1.0 / luma, red_v, -blue_u * b / g, -red_v * r / g, blue_u];
        // RenderScript's factors have eight fraction bits, and byte results match it exactly.
        let bits = if matches!(standard, YuvStandard::Bt601Limited) { 8 } else { FRACTION_BITS };
        let (mut decoding, mut fixed_point_decoding) = ([black as f32; 6], [black as i32; 6]);
        let mut index = 0;
        while index < factors.len() {
            let scaled = factors[index] * (255 << bits) as f64;
            decoding[index + 1] = factors[index] as f32;
            fixed_point_decoding[index + 1] = (scaled.round() as i32) << (FRACTION_BITS - bits);
            index += 1;
        }
        // White must reach 1, where the kernel clamps.
        if decoding[1] * (luma as f32) < 1.0 {
            decoding[1] = decoding[1].next_up();
        }
        let encoding = [
            scale_row([r, g, b], luma, black),
            scale_row([-r, -g, 1.0 - b], 1.0 / blue_u, NEUTRAL as f64),
            scale_row([1.0 - r, -g, -b], 1.0 / red_v, NEUTRAL as f64),
        ];
        Self { decoding, fixed_point_decoding, encoding }
    }
}

const fn scale_row([r, g, b]: [f64; 3], scale: f64, offset: f64) -> [f32; 4] {
    [(r * scale) as f32, (g * scale) as f32, (b * scale) as f32, offset as f32]
}

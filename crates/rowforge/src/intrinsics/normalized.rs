//! Arithmetic on samples as fractions of full scale, for compositing.

use rowforge_ir::Value;

use super::format::PixelFormat;
use crate::typed::Val;

/// The operations of compositing on one sample type.
pub(super) trait NormalizedArithmetic: Copy {
    /// The value of one channel.
    type Level: Copy;

    fn decode(self, cell: Value) -> Vec<Self::Level>;
    fn encode(self, levels: impl IntoIterator<Item = Self::Level>) -> Value;
    fn one(self) -> Self::Level;
    fn add(self, a: Self::Level, b: Self::Level) -> Self::Level;
    fn subtract(self, a: Self::Level, b: Self::Level) -> Self::Level;
    /// The sum of the products of one or two `[level, weight]` pairs, rounded once.
    fn dot(self, pairs: &[[Self::Level; 2]]) -> Self::Level;

    fn multiply(self, a: Self::Level, b: Self::Level) -> Self::Level {
        self.dot(&[[a, b]])
    }

    fn complement(self, alpha: Self::Level) -> Self::Level;
}

/// Saturating arithmetic on bytes. No intermediate value needs more than 16 bits.
#[derive(Clone, Copy)]
pub(super) struct ByteArithmetic(pub PixelFormat);

impl NormalizedArithmetic for ByteArithmetic {
    type Level = Val<u8>;

    fn decode(self, cell: Value) -> Vec<Val<u8>> {
        self.0.bytes(cell)
    }

    fn encode(self, levels: impl IntoIterator<Item = Val<u8>>) -> Value {
        self.0.join(levels.into_iter().map(Val::value))
    }

    fn one(self) -> Val<u8> {
        Val::new(u8::MAX)
    }

    fn add(self, a: Val<u8>, b: Val<u8>) -> Val<u8> {
        a.add_wide(b).saturating_cast::<u8>()
    }

    fn subtract(self, a: Val<u8>, b: Val<u8>) -> Val<u8> {
        (a.cast::<i16>() - b.cast::<i16>()).saturating_cast::<u8>()
    }

    fn dot(self, pairs: &[[Val<u8>; 2]]) -> Val<u8> {
        let product = |&[a, b]: &[Val<u8>; 2]| a.mul_wide(b);
        let add = |sum: Val<u16>, pair| sum.saturating_add(product(pair)).min(255 * 255);
        // The nearest quotient by 255, from Blinn's "Three Wrongs Make a Right" (1995).
        let biased = pairs[1..].iter().fold(product(&pairs[0]), add) + 128;
        ((biased + (biased >> 8)) >> 8).cast::<u8>()
    }

    fn complement(self, alpha: Val<u8>) -> Val<u8> {
        u8::MAX - alpha
    }
}

/// Arithmetic in `f32`, for any sample. Integers saturate when they are stored; floats never do.
#[derive(Clone, Copy)]
pub(super) struct FloatArithmetic(pub PixelFormat);

impl NormalizedArithmetic for FloatArithmetic {
    type Level = Val<f32>;

    fn decode(self, cell: Value) -> Vec<Val<f32>> {
        self.0.decode(cell)
    }

    fn encode(self, levels: impl IntoIterator<Item = Val<f32>>) -> Value {
        self.0.encode(levels)
    }

    fn one(self) -> Val<f32> {
        Val::new(self.0.sample.full())
    }

    fn add(self, a: Val<f32>, b: Val<f32>) -> Val<f32> {
        a + b
    }

    fn subtract(self, a: Val<f32>, b: Val<f32>) -> Val<f32> {
        a - b
    }

    fn dot(self, pairs: &[[Val<f32>; 2]]) -> Val<f32> {
        let sample = self.0.sample;
        let mask = |[level, weight]: [Val<f32>; 2]| sample.mask_zero_weight(level, weight);
        let first = mask(pairs[0]) * pairs[0][1];
        pairs[1..].iter().fold(first, |sum, &pair| mask(pair).mul_add(pair[1], sum))
            * sample.full().recip()
    }

    fn complement(self, alpha: Val<f32>) -> Val<f32> {
        self.one() - alpha
    }
}

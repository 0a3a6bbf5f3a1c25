//! The types that operations work on, and their values as bits.

use std::fmt;

/// A type that the primitive operations work on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[allow(missing_docs, reason = "named after Rust's types")]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
}

impl Scalar {
    /// Every scalar type.
    pub const ALL: [Self; 11] = {
        use Scalar::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64]
    };

    /// The size in bytes.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// The size in bits.
    pub const fn bits(self) -> u32 {
        self.size() as u32 * 8
    }

    /// Whether this is `f32` or `f64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is a signed or unsigned integer.
    pub const fn is_integer(self) -> bool {
        !self.is_float() && !matches!(self, Self::Bool)
    }

    /// Whether this is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The unsigned integer of the same size.
    pub const fn unsigned(self) -> Self {
        match self.size() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// The minimum and maximum of an integer or `bool` type.
    pub const fn bounds(self) -> (i128, i128) {
        match self {
            Self::Bool => (0, 1),
            _ if self.is_signed() => (-(1 << (self.bits() - 1)), (1 << (self.bits() - 1)) - 1),
            _ => (0, (1 << self.bits()) - 1),
        }
    }

    /// The bits of `number`, wrapped to this integer type. The IR keeps every scalar as its bits,
    /// zero-extended to a `u64`.
    pub const fn wrap(self, number: i128) -> u64 {
        number as u64 & (u64::MAX >> (64 - self.bits()))
    }

    /// The integer that `bits` represents.
    pub const fn integer(self, bits: u64) -> i128 {
        let unused = 64 - self.bits();
        if self.is_signed() { ((bits << unused) as i64 >> unused) as i128 } else { bits as i128 }
    }

    /// The number that the `bits` of a float represent.
    pub const fn float(self, bits: u64) -> f64 {
        match self {
            Self::F32 => f32::from_bits(bits as u32) as f64,
            _ => f64::from_bits(bits),
        }
    }

    /// The scalar at the start of `bytes`.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> u64 {
        let mut bits = [0; 8];
        self.copy(bytes, &mut bits);
        u64::from_le_bytes(bits)
    }

    /// Stores `bits` at the start of `bytes`.
    #[inline]
    pub fn write(self, bits: u64, bytes: &mut [u8]) {
        self.copy(&bits.to_le_bytes(), bytes);
    }

    /// Each arm has a constant size, so it compiles to one move.
    #[inline(always)]
    fn copy(self, from: &[u8], to: &mut [u8]) {
        match self.size() {
            1 => to[0] = from[0],
            2 => to[..2].copy_from_slice(&from[..2]),
            4 => to[..4].copy_from_slice(&from[..4]),
            _ => to[..8].copy_from_slice(&from[..8]),
        }
    }

    /// Formats `bits` as Rust's `Debug` formats the value.
    pub fn show(self, bits: u64) -> String {
        match self {
            Self::Bool => (bits != 0).to_string(),
            Self::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            Self::F64 => format!("{:?}", f64::from_bits(bits)),
            _ => self.integer(bits).to_string(),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

//! `bf16`, which is the upper half of an `f32`.

use half::bf16;

use crate::core::element::storage;
use crate::macro_support::Convert;
use crate::typed::{Val, library};

storage!(bf16: bf16::to_bits, bf16::from_bits;);

impl Val<bf16> {
    /// Converts to `f32` exactly.
    #[track_caller]
    pub fn to_f32(self) -> Val<f32> {
        library(|_| (self.field::<u16>("bits").cast::<u32>() << 16).bitcast())
    }

    /// The nearest `bf16`; a tie goes to the even one.
    #[track_caller]
    pub fn from_f32(value: Val<f32>) -> Self {
        library(|_| {
            let bits = value.bitcast::<u32>();
            let rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
            let bits = value.is_nan().select::<u32>(0x7fc0, rounded).cast::<u16>();
            Self::from_fields(&[bits.value()])
        })
    }
}

impl Convert<f32> for bf16 {
    fn convert(value: Val<Self>) -> Val<f32> {
        value.to_f32()
    }
}

//! The element types that images may have, and their channels inside a kernel.

use rowforge_ir::Value;

use super::ColorModel;
use crate::typed::{Val, with_builder};
use crate::{AnyView, AnyViewMut, AsImage, AsImageMut, Element, Error, Padded, Result, Type, f16};

const INPUT_NAME: &str = "the input's element type";
const OUTPUT_NAME: &str = "the output's element type";

/// The channels of one pixel, in the units of its [`SampleType`].
pub(super) type PixelLevels = Vec<Val<f32>>;

/// The type of one channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum SampleType {
    U8,
    U16,
    F16,
    F32,
}

impl SampleType {
    const ALL: [Self; 4] = [Self::U8, Self::U16, Self::F16, Self::F32];

    pub fn ty(self) -> Type {
        match self {
            Self::U8 => u8::ty(),
            Self::U16 => u16::ty(),
            Self::F16 => f16::ty(),
            Self::F32 => f32::ty(),
        }
    }

    fn padded_type(self) -> Option<Type> {
        match self {
            Self::U8 => Some(Padded::<u8>::ty()),
            Self::U16 => Some(Padded::<u16>::ty()),
            Self::F16 => None,
            Self::F32 => Some(Padded::<f32>::ty()),
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32)
    }

    /// Replaces `level` by zero if `weight` is zero, so that their product is never NaN. Integer
    /// samples are finite, and need no mask.
    pub fn mask_zero_weight(self, level: Val<f32>, weight: Val<f32>) -> Val<f32> {
        if self.is_float() { weight.ne(0.0).select::<f32>(level, 0.0) } else { level }
    }

    /// The level of white, and of opaque alpha.
    pub fn full(self) -> f32 {
        match self {
            Self::U8 => u8::MAX.into(),
            Self::U16 => u16::MAX.into(),
            Self::F16 | Self::F32 => 1.0,
        }
    }

    fn decode(self, sample: Value) -> Val<f32> {
        match self {
            Self::U8 => Val::<u8>::from_value(sample).cast::<f32>(),
            Self::U16 => Val::<u16>::from_value(sample).cast::<f32>(),
            Self::F16 => Val::<f16>::from_value(sample).to_f32(),
            Self::F32 => Val::from_value(sample),
        }
    }

    /// The nearest sample. Integers saturate.
    pub fn encode(self, level: Val<f32>) -> Value {
        match self {
            Self::U8 => (level + 0.5).cast::<u8>().value(),
            Self::U16 => (level + 0.5).cast::<u16>().value(),
            Self::F16 => level.to_f16().value(),
            Self::F32 => level.value(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Packing {
    Scalar,
    Array,
    Padded,
}

/// The element type and the colour model of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct PixelFormat {
    pub sample: SampleType,
    pub channels: usize,
    pub model: ColorModel,
    packing: Packing,
}

/// The formats that an argument may have.
#[derive(Clone, Copy)]
pub(super) struct FormatConstraint {
    pub test: fn(PixelFormat) -> bool,
    pub expected: &'static str,
}

impl FormatConstraint {
    pub const ANY: Self = Self {
        test: |_| true,
        expected: "u8, u16, f16 or f32, or one to four channels of one of them",
    };
    pub const INTEGERS: Self = Self {
        test: |format| matches!(format.sample, SampleType::U8 | SampleType::U16),
        expected: "u8 or u16, or one to four channels of one of them",
    };
    pub const COLOR: Self = Self {
        test: |format| format.channels >= 3 || format.is_grey(),
        expected: "three or four channels of u8, u16, f16 or f32",
    };

    /// The format of `ty` under `model`. `name` identifies the argument in an error.
    pub fn check(self, name: &'static str, ty: &Type, model: ColorModel) -> Result<PixelFormat> {
        let format = PixelFormat::of(ty).map(|format| format.with_model(model));
        format.filter(|&format| (self.test)(format)).ok_or_else(|| Error::InvalidOption {
            name,
            found: ty.to_string(),
            expected: self.expected,
        })
    }

    /// The format of a script's input.
    pub fn input(self, ty: &Type) -> Result<PixelFormat> {
        self.check(INPUT_NAME, ty, ColorModel::Plain)
    }

    /// The format of a script's output.
    pub fn output(self, ty: &Type) -> Result<PixelFormat> {
        self.check(OUTPUT_NAME, ty, ColorModel::Plain)
    }

    /// The view and the format of a call's input.
    pub fn get_input(self, image: &impl AsImage) -> Result<(AnyView<'_>, PixelFormat)> {
        let view = image.as_image()?;
        let format = self.check(INPUT_NAME, view.ty(), image.color_model())?;
        Ok((view, format))
    }

    /// The view and the format of a call's output.
    pub fn get_output(self, image: &mut impl AsImageMut) -> Result<(AnyViewMut<'_>, PixelFormat)> {
        let (model, view) = (image.target_color_model(), image.as_image_mut()?);
        let format = self.check(OUTPUT_NAME, view.ty(), model)?;
        Ok((view, format))
    }
}

impl PixelFormat {
    fn of(ty: &Type) -> Option<Self> {
        let (lane, channels, packing) = match ty.elements() {
            Some((lane, len)) => (lane, len as usize, Packing::Array),
            None => (ty.clone(), 1, Packing::Scalar),
        };
        let unpadded = SampleType::ALL.into_iter().find(|sample| sample.ty() == lane);
        let padded =
            || SampleType::ALL.into_iter().find(|sample| sample.padded_type().as_ref() == Some(ty));
        unpadded
            .map(|sample| Self { packing, ..Self::array(sample, channels) })
            .or_else(|| Some(Self { packing: Packing::Padded, ..Self::array(padded()?, 3) }))
            .filter(|format| (1..=4).contains(&format.channels))
    }

    /// A plain array of `sample`s.
    pub fn array(sample: SampleType, channels: usize) -> Self {
        Self { sample, channels, model: ColorModel::Plain, packing: Packing::Array }
    }

    pub fn with_model(self, model: ColorModel) -> Self {
        Self { model, ..self }
    }

    pub fn ty(self) -> Type {
        match (self.packing, self.sample.padded_type()) {
            (Packing::Scalar, _) => self.sample.ty(),
            (Packing::Padded, Some(padded)) => padded,
            _ => Type::array(self.sample.ty(), self.channels as u32),
        }
    }

    /// The samples of a cell, as they are stored.
    pub fn split(self, cell: Value) -> Vec<Value> {
        let part = |whole, index| with_builder(|b| b.part(whole, index));
        let array = match self.packing {
            Packing::Scalar => return vec![cell],
            Packing::Array => cell,
            Packing::Padded => part(cell, 0),
        };
        (0..self.channels).map(|index| part(array, index)).collect()
    }

    /// A cell of the first `self.channels` of `samples`.
    pub fn join(self, samples: impl IntoIterator<Item = Value>) -> Value {
        let samples: Vec<Value> = samples.into_iter().take(self.channels).collect();
        let compose = |ty, parts: &[Value]| with_builder(|b| b.compose(ty, parts));
        let array = || compose(Self { packing: Packing::Array, ..self }.ty(), &samples);
        match self.packing {
            Packing::Scalar => samples[0],
            Packing::Array => array(),
            Packing::Padded => compose(self.ty(), &[array()]),
        }
    }

    pub fn decode(self, cell: Value) -> PixelLevels {
        self.split(cell).into_iter().map(|sample| self.sample.decode(sample)).collect()
    }

    pub fn encode(self, channels: impl IntoIterator<Item = Val<f32>>) -> Value {
        self.join(channels.into_iter().map(|level| self.sample.encode(level)))
    }

    /// The channels of `cell` as bytes. Other samples are scaled and rounded to the nearest.
    pub fn bytes(self, cell: Value) -> Vec<Val<u8>> {
        let rescale = |sample| match self.sample {
            SampleType::U8 => sample,
            other => {
                SampleType::U8.encode(other.decode(sample) * (SampleType::U8.full() / other.full()))
            }
        };
        self.split(cell).into_iter().map(rescale).map(Val::from_value).collect()
    }
}

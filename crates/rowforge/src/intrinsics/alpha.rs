//! Converting between straight and premultiplied alpha.

use rowforge_ir::Value;

use super::ColorModel;
use super::call::Intrinsics;
use super::color_model::unpremultiply;
use super::format::{FormatConstraint, PixelFormat, SampleType};
use super::normalized::{ByteArithmetic, FloatArithmetic, NormalizedArithmetic};
use super::ports::map_pixels;
use super::program::{EntryBody, IntrinsicProgram, ProgramEntry};
use crate::script::Script;

use crate::{AsImage, AsImageMut, Result, Type};

const WITH_ALPHA: FormatConstraint = FormatConstraint {
    test: |format| format.channels.is_multiple_of(2) || format.model == ColorModel::Straight,
    expected: "two or four channels of u8, u16, f16 or f32",
};

/// A conversion between the two forms of alpha, which is the last of two or four channels and is
/// not changed. Opaque images of [`ColorModel::Straight`] are copied.
///
/// A call converts exactly once, whatever the colour models of its images. The other operations
/// convert an `RgbaImage` themselves, so pass one that holds premultiplied colours as a plain view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alpha {
    /// From straight alpha: multiplies each colour by alpha.
    Premultiply,
    /// To straight alpha: divides each colour by alpha. Where alpha is zero, the colours become zero.
    Unpremultiply,
}

impl Alpha {
    /// The conversion as a script for images of `element`s, with the kernels `apply` and `in_place`.
    pub fn script(self, element: &Type) -> Result<Script> {
        self.create_program(WITH_ALPHA.input(element)?).script(ProgramEntry::POINTWISE)
    }

    fn create_program(
        self,
        format: PixelFormat,
    ) -> IntrinsicProgram<'static, impl EntryBody + use<>> {
        let name = if self == Self::Premultiply { "premultiply" } else { "unpremultiply" };
        IntrinsicProgram::new(name, &[format], move |entry, _| {
            map_pixels(entry, format, |cell| self.convert_cell(format, cell));
        })
    }

    fn convert_cell(self, format: PixelFormat, cell: Value) -> Value {
        let converted = match (self, format.sample) {
            _ if !format.channels.is_multiple_of(2) => return cell,
            (Self::Premultiply, SampleType::U8) => premultiply(ByteArithmetic(format), cell),
            (Self::Premultiply, _) => premultiply(FloatArithmetic(format), cell),
            (Self::Unpremultiply, _) => {
                format.encode(unpremultiply(format.sample, &format.decode(cell)))
            }
        };
        let colors = format.split(converted).into_iter().take(format.channels - 1);
        format.join(colors.chain(format.split(cell).pop()))
    }
}

fn premultiply(arithmetic: impl NormalizedArithmetic, cell: Value) -> Value {
    let pixel = arithmetic.decode(cell);
    arithmetic.encode(pixel.iter().map(|&level| arithmetic.multiply(level, pixel[pixel.len() - 1])))
}

impl Intrinsics {
    /// Converts the alpha of `input` into `output`, which has the same size and element type.
    pub fn alpha(
        &self,
        input: impl AsImage,
        mut output: impl AsImageMut,
        conversion: Alpha,
    ) -> Result<()> {
        let (input, format) = WITH_ALPHA.get_input(&input)?;
        self.launch(&conversion.create_program(format), ProgramEntry::Apply)?
            .run(input, output.as_image_mut()?)
    }

    /// Converts the alpha of `image` in place.
    pub fn alpha_in_place(&self, mut image: impl AsImageMut, conversion: Alpha) -> Result<()> {
        let (image, format) = WITH_ALPHA.get_output(&mut image)?;
        self.launch(&conversion.create_program(format), ProgramEntry::InPlace)?.run((), image)
    }
}

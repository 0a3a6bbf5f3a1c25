//! Compositing one image onto another.

use rowforge_ir::Value;

use super::ColorModel;
use super::call::Intrinsics;
use super::format::{FormatConstraint, PixelFormat, PixelLevels, SampleType};
use super::normalized::{ByteArithmetic, FloatArithmetic, NormalizedArithmetic};
use super::ports::{declare_input, map_pixels};
use super::program::{EntryBody, IntrinsicProgram, ProgramEntry};
use crate::script::Script;
use crate::typed::{Val, with_builder};
use crate::{AsImage, AsImageMut, BinaryOp, Result, Type};

/// How a source `S` is combined with a destination `D`, whose alphas are `Sa` and `Da`.
///
/// The formulas apply to premultiplied colours, which a plain image must hold; a straight one is
/// converted. An image without alpha is opaque. Full scale counts as 1, and products are rounded to
/// the nearest, so white times white is white. Integers saturate, and floats do not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Blend {
    /// `0`
    Clear,
    /// `S`
    Src,
    /// `D`
    Dst,
    /// `S + D (1 - Sa)`
    #[default]
    SrcOver,
    /// `D + S (1 - Da)`
    DstOver,
    /// `S Da`
    SrcIn,
    /// `D Sa`
    DstIn,
    /// `S (1 - Da)`
    SrcOut,
    /// `D (1 - Sa)`
    DstOut,
    /// `S Da + D (1 - Sa)`, with the alpha `Da`
    SrcAtop,
    /// `D Sa + S (1 - Da)`, with the alpha `Sa`
    DstAtop,
    /// The bitwise xor of the stored samples, for integers only; not Porter and Duff's operator.
    Xor,
    /// `S D`
    Multiply,
    /// `S + D`
    Add,
    /// `D - S`
    Subtract,
}

impl Blend {
    /// Every mode.
    pub const ALL: [Self; 15] = {
        use Blend::*;
        [
            Clear, Src, Dst, SrcOver, DstOver, SrcIn, DstIn, SrcOut, DstOut, SrcAtop, DstAtop, Xor,
            Multiply, Add, Subtract,
        ]
    };

    /// The mode as a script for images of `element`s. Its kernel `apply` reads a source and a
    /// destination and writes a third image; `in_place` reads a source and updates a destination.
    pub fn script(self, element: &Type) -> Result<Script> {
        let format = self.accepted_formats().input(element)?;
        self.create_program([format; 2]).script(ProgramEntry::POINTWISE)
    }

    fn accepted_formats(self) -> FormatConstraint {
        if self == Self::Xor { FormatConstraint::INTEGERS } else { FormatConstraint::ANY }
    }

    /// `formats` and `cells`, here and below, are those of the source and the destination.
    fn create_program(
        self,
        formats: [PixelFormat; 2],
    ) -> IntrinsicProgram<'static, impl EntryBody + use<>> {
        let program = IntrinsicProgram::new("blend", &formats, move |entry, _| {
            let source = declare_input("source", formats[0]);
            map_pixels(entry, formats[1], |destination| {
                self.blend_cells(formats, [source, destination])
            });
        });
        program.variant(&[self as usize])
    }

    fn blend_cells(self, formats: [PixelFormat; 2], cells: [Value; 2]) -> Value {
        let ([_, format], [source, destination]) = (formats, cells);
        let xor = |(s, d)| with_builder(|b| b.binary(BinaryOp::Xor, s, d));
        match self {
            Self::Clear => format.encode([Val::new(0.0); 4]),
            Self::Src if formats[0] == format => source,
            Self::Dst => destination,
            Self::Xor => format
                .join(format.split(source).into_iter().zip(format.split(destination)).map(xor)),
            _ if formats[0] != format || format.has_straight_alpha() => {
                self.blend_converted(formats, cells)
            }
            _ if format.sample == SampleType::U8 => {
                self.blend_stored(ByteArithmetic(format), cells)
            }
            _ => self.blend_stored(FloatArithmetic(format), cells),
        }
    }

    fn blend_stored(self, arithmetic: impl NormalizedArithmetic, cells: [Value; 2]) -> Value {
        arithmetic.encode(self.composite(arithmetic, cells.map(|cell| arithmetic.decode(cell)), 3))
    }

    /// Blends in the destination's colour channels and units, with premultiplied alpha.
    fn blend_converted(
        self,
        [from, to]: [PixelFormat; 2],
        [source, destination]: [Value; 2],
    ) -> Value {
        let pixels = [
            convert_pixel(from.decode_premultiplied(source), from, to),
            to.decode_premultiplied(destination),
        ];
        let alpha_index = to.with_model(ColorModel::Straight).color_count();
        let mut result = self.composite(FloatArithmetic(to), pixels, alpha_index);
        if to.has_straight_alpha() && matches!(self, Self::Add | Self::Subtract) {
            // The colours are divided by the alpha that is stored.
            result[alpha_index] = result[alpha_index].max(0.0).min(to.sample.full());
        }
        let originals = [convert_pixel(from.decode(source), from, to), to.decode(destination)];
        to.encode_premultiplied(&result, &[&originals[0], &originals[1]])
    }

    /// Applies the formula to the premultiplied `pixels`. One without `alpha_index` is opaque.
    fn composite<A: NormalizedArithmetic>(
        self,
        arithmetic: A,
        mut pixels: [Vec<A::Level>; 2],
        alpha_index: usize,
    ) -> Vec<A::Level> {
        // Each `Dst` mode is a `Src` mode with the operands swapped.
        if matches!(self, Self::DstOver | Self::DstIn | Self::DstOut | Self::DstAtop) {
            pixels.reverse();
        }
        let get_level = |pixel: &Vec<_>, channel: usize| {
            pixel.get(channel).copied().unwrap_or_else(|| arithmetic.one())
        };
        let [top_alpha, bottom_alpha] =
            pixels.each_ref().map(|pixel| get_level(pixel, alpha_index));
        let uncovered = arithmetic.complement(top_alpha);
        let blend_channel = |channel| {
            let [top, bottom] = pixels.each_ref().map(|pixel| get_level(pixel, channel));
            match self {
                Self::Src => top,
                Self::SrcOver | Self::DstOver => {
                    arithmetic.add(top, arithmetic.multiply(bottom, uncovered))
                }
                Self::SrcIn | Self::DstIn => arithmetic.multiply(top, bottom_alpha),
                Self::SrcOut | Self::DstOut => {
                    arithmetic.multiply(top, arithmetic.complement(bottom_alpha))
                }
                Self::SrcAtop | Self::DstAtop if channel == alpha_index => bottom_alpha,
                Self::SrcAtop | Self::DstAtop => {
                    arithmetic.dot(&[[top, bottom_alpha], [bottom, uncovered]])
                }
                Self::Multiply => arithmetic.multiply(top, bottom),
                Self::Subtract => arithmetic.subtract(bottom, top),
                _ => arithmetic.add(top, bottom),
            }
        };
        (0..pixels[0].len().max(pixels[1].len())).map(blend_channel).collect()
    }
}

/// Converts `pixel` to the colour channels and units of `to`, followed by its alpha if it has one.
/// A plain format of one or two channels counts as grey here.
fn convert_pixel(pixel: PixelLevels, from: PixelFormat, to: PixelFormat) -> PixelLevels {
    let [from, to] = [from, to].map(|format| format.with_model(ColorModel::Straight));
    let (colors, alpha) = pixel.split_at(from.color_count());
    let mut converted = match from.is_grey() == to.is_grey() {
        true => colors.to_vec(),
        false => to.collapse_colors(from.expand_colors(colors)),
    };
    converted.extend(alpha);
    let scale = to.sample.full() / from.sample.full();
    converted.into_iter().map(|level| level * scale).collect()
}

impl Intrinsics {
    /// Blends `source` onto `destination`, which has the same size. Their element types may differ if
    /// either image has [`ColorModel::Straight`], except under [`Blend::Xor`].
    pub fn blend(
        &self,
        source: impl AsImage,
        mut destination: impl AsImageMut,
        mode: Blend,
    ) -> Result<()> {
        let (source, from) = mode.accepted_formats().get_input(&source)?;
        let is_plain = [from.model, destination.target_color_model()] == [ColorModel::Plain; 2];
        let (destination, to) = match is_plain || mode == Blend::Xor {
            // The launch checks that the types are equal.
            true => (destination.as_image_mut()?, from),
            false => FormatConstraint::ANY.get_output(&mut destination)?,
        };
        self.launch(&mode.create_program([from, to]), ProgramEntry::InPlace)?
            .run(source, destination)
    }
}

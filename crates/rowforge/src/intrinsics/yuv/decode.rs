//! Conversion from YUV to RGB.

use super::frame::Yuv;
use super::standard::{FRACTION_BITS, NEUTRAL, YuvStandard};
use crate::intrinsics::call::Intrinsics;
use crate::intrinsics::format::{FormatConstraint, PixelFormat, SampleType};
use crate::intrinsics::ports::{position, write_output};
use crate::intrinsics::program::{
    EntryBody, GlobalValue, IntrinsicProgram, ProgramEntry, ProgramGlobals,
};
use crate::script::Script;
use crate::typed::{Gather, Scope, Val};
use crate::{AsImageMut, Edge, Result, Type};

/// The conversion of a [`Yuv`] frame to RGB. Each sample of U and V covers 2x2 pixels, and alpha is
/// opaque.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct YuvToRgb {
    standard: YuvStandard,
}

impl YuvToRgb {
    /// The conversion for frames of this standard.
    pub fn new(standard: YuvStandard) -> Self {
        Self { standard }
    }

    /// The conversion as a script that writes images of `element`s, with the global `factors`. Its
    /// kernel `apply` reads the [`views`](Yuv::views) of any frame that is laid out `like` this one,
    /// at any size.
    pub fn script(&self, like: &Yuv<'_>, element: &Type) -> Result<Script> {
        let format = FormatConstraint::COLOR.output(element)?;
        self.program(format, like.has_interleaved_chroma).script(&[ProgramEntry::Apply])
    }

    fn program(
        &self,
        format: PixelFormat,
        is_interleaved: bool,
    ) -> IntrinsicProgram<'_, impl EntryBody + use<>> {
        let matrices = self.standard.matrices();
        let factors = match uses_fixed_point(format) {
            true => GlobalValue::new("factors", &matrices.fixed_point_decoding),
            false => GlobalValue::new("factors", &matrices.decoding),
        };
        IntrinsicProgram::new("yuv_to_rgb", &[format], move |_, globals| {
            apply(globals, format, is_interleaved)
        })
        .variant(&[is_interleaved.into()])
        .global(factors)
    }
}

fn uses_fixed_point(format: PixelFormat) -> bool {
    format.sample == SampleType::U8 && !format.is_grey()
}

/// Reads the sample of `plane` that covers the current pixel.
fn read_chroma(plane: Gather<u8, 2>, is_interleaved: bool) -> Val<i32> {
    let [x, y] = position();
    let column = if is_interleaved { (x >> 1) * 2 } else { x >> 1 };
    plane.read_edge((column, y >> 1), Edge::Clamp).cast::<i32>()
}

fn apply(globals: &ProgramGlobals, format: PixelFormat, is_interleaved: bool) {
    let k = Scope::current();
    let y = k.input::<u8>("y").cast::<i32>();
    let [u, v] = ["u", "v"].map(|name| read_chroma(k.gather(name), is_interleaved) - NEUTRAL);
    if uses_fixed_point(format) {
        return write_output(
            format.join(decode_bytes(globals.get("factors"), [y, u, v]).map(Val::value)),
        );
    }
    let colors = format.collapse_colors(decode_floats(globals.get("factors"), [y, u, v]));
    let pixel = colors.into_iter().chain([Val::new(1.0f32)]);
    write_output(format.encode(pixel.map(|level| level * format.sample.full())));
}

/// RGBA bytes, in fixed point. `u` and `v` are centred on zero.
fn decode_bytes(factors: Val<[i32; 6]>, [y, u, v]: [Val<i32>; 3]) -> [Val<u8>; 4] {
    let [black, gain, red_v, green_u, green_v, blue_u] = factors.to_array();
    let grey = y * gain + ((1 << (FRACTION_BITS - 1)) - black * gain);
    let [r, g, b] = [grey + v * red_v, grey + u * green_u + v * green_v, grey + u * blue_u]
        .map(|level| (level >> FRACTION_BITS).saturating_cast::<u8>());
    [r, g, b, Val::new(u8::MAX)]
}

/// RGB from 0 to 1, with exact black and white. U and V are centred on zero.
fn decode_floats(factors: Val<[f32; 6]>, yuv: [Val<i32>; 3]) -> [Val<f32>; 3] {
    let [black, gain, red_v, green_u, green_v, blue_u] = factors.to_array();
    let [y, u, v] = yuv.map(|sample| sample.cast::<f32>());
    let grey = (y - black) * gain;
    let green = u.mul_add(green_u, v.mul_add(green_v, grey));
    [v.mul_add(red_v, grey), green, u.mul_add(blue_u, grey)].map(|level| level.max(0.0).min(1.0))
}

impl Intrinsics {
    /// Converts `frame` into `output`, which has the same size and is RGB, RGBA or a grey `image` type.
    pub fn yuv_to_rgb(
        &self,
        frame: &Yuv<'_>,
        mut output: impl AsImageMut,
        standard: YuvStandard,
    ) -> Result<()> {
        let (output, format) = FormatConstraint::COLOR.get_output(&mut output)?;
        let conversion = YuvToRgb::new(standard);
        let program = conversion.program(format, frame.has_interleaved_chroma);
        self.launch(&program, ProgramEntry::Apply)?.run(frame.views(), output)
    }
}

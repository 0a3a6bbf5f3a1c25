//! Conversion from RGB to YUV.

use std::array::from_fn;

use rowforge_ir::Value;

use super::frame::{ChromaMut, YuvMut};
use super::standard::YuvStandard;
use crate::intrinsics::call::Intrinsics;
use crate::intrinsics::format::{FormatConstraint, PixelFormat, SampleType};
use crate::intrinsics::ports::{GatherImage, declare_input, position};
use crate::intrinsics::program::{EntryBody, GlobalValue, IntrinsicProgram, ProgramEntry};
use crate::script::Script;
use crate::typed::{Scope, Val};
use crate::{AsImage, Edge, Result, Type};

/// The conversion of RGB to a [`YuvMut`] frame. Each sample of U and V is the mean of 2x2 pixels.
/// The result is composited over black: a straight alpha is applied, and a plain image is taken as
/// premultiplied.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RgbToYuv {
    matrix: [[f32; 4]; 3],
}

impl RgbToYuv {
    /// The conversion for frames of this standard.
    pub fn new(standard: YuvStandard) -> Self {
        Self { matrix: standard.matrices().encoding }
    }

    /// The conversion as a script for images of `element`s, with the global `matrix`. Its kernel
    /// `luma` writes Y. At half the size, `chroma` writes U and V, and `chroma_pairs` one image of both.
    pub fn script(&self, element: &Type) -> Result<Script> {
        self.program(FormatConstraint::COLOR.input(element)?).script(&[
            ProgramEntry::Luma,
            ProgramEntry::Chroma,
            ProgramEntry::ChromaPairs,
        ])
    }

    fn program(&self, format: PixelFormat) -> IntrinsicProgram<'_, impl EntryBody + use<>> {
        let program = IntrinsicProgram::new("rgb_to_yuv", &[format], move |entry, globals| {
            let (k, [y, u, v]) =
                (Scope::current(), globals.get::<[[f32; 4]; 3]>("matrix").to_array());
            if entry == ProgramEntry::Luma {
                let color = decode_rgb(format, declare_input("input", format));
                return k.output("y", project(y, &color, format.sample.full()));
            }
            let sums = sum_block(format);
            let [u, v] = [u, v].map(|row| project(row, &sums, 4.0 * format.sample.full()));
            if entry == ProgramEntry::ChromaPairs {
                return k.output("uv", Val::from_array([u, v]));
            }
            k.output("u", u);
            k.output("v", v);
        });
        program.global(GlobalValue::new("matrix", &self.matrix))
    }
}

/// The product of a matrix `row` and `color`, whose channels range from 0 to `full`.
fn project(row: Val<[f32; 4]>, color: &[Val<f32>; 3], full: f32) -> Val<u8> {
    let [factors @ .., offset] = row.to_array();
    let terms = color.iter().zip(factors);
    terms.fold(offset + 0.5, |sum, (level, factor)| level.mul_add(factor / full, sum)).cast::<u8>()
}

/// The colour of `cell` over black, in the units of its samples.
fn decode_rgb(format: PixelFormat, cell: Value) -> [Val<f32>; 3] {
    format.expand_colors(&format.decode_premultiplied(cell))
}

/// The sum of the 2x2 pixels that the current chroma sample covers.
fn sum_block(format: PixelFormat) -> [Val<f32>; 3] {
    let (image, [x, y]) = (GatherImage::input(format), position());
    let cells = [[0, 0], [1, 0], [0, 1], [1, 1]]
        .map(|[dx, dy]| image.cell([2 * x + dx, 2 * y + dy], Edge::Clamp));
    if format.sample == SampleType::U8 && !format.has_straight_alpha() {
        let [a, b, c, d] = cells.map(|cell| format.expand_colors(&format.bytes(cell)));
        return from_fn(|i| (a[i].add_wide(b[i]) + c[i].add_wide(d[i])).cast::<f32>());
    }
    let [a, b, c, d] = cells.map(|cell| decode_rgb(format, cell));
    from_fn(|i| (a[i] + b[i]) + (c[i] + d[i]))
}

impl Intrinsics {
    /// Converts `input`, which is RGB, RGBA or a grey `image` type, into a `frame` of the same size. Under
    /// [`within`](Self::within), writes every sample of U and V that covers a pixel of the rectangle.
    pub fn rgb_to_yuv(
        &self,
        input: impl AsImage,
        frame: &mut YuvMut<'_>,
        standard: YuvStandard,
    ) -> Result<()> {
        let (input, format) = FormatConstraint::COLOR.get_input(&input)?;
        let mut conversion = RgbToYuv::new(standard);
        if let ChromaMut::Pairs { is_v_first: true, .. } = frame.chroma {
            conversion.matrix.swap(1, 2);
        }
        let program = conversion.program(format);
        let mut ops = self.start_timeout();
        ops.launch(&program, ProgramEntry::Luma)?.run(&input, &mut frame.luma)?;
        for range in ops.ranges.iter_mut().flatten() {
            let start = range.start / 2;
            *range = start..if range.start == range.end { start } else { range.end.div_ceil(2) };
        }
        match &mut frame.chroma {
            ChromaMut::Planes([u, v]) => {
                ops.launch(&program, ProgramEntry::Chroma)?.run(input, (u, v))
            }
            ChromaMut::Pairs { pairs, .. } => {
                ops.launch(&program, ProgramEntry::ChromaPairs)?.run(input, pairs)
            }
        }
    }
}

//! Affine maps of colours.

use rowforge_ir::Value;

use super::ColorModel;
use super::call::Intrinsics;
use super::color_model::LUMA_WEIGHTS;
use super::format::{FormatConstraint, PixelFormat};
use super::ports::map_pixels;
use super::program::{EntryBody, GlobalValue, IntrinsicProgram, ProgramEntry, ProgramGlobals};
use crate::exec::float_mode::DefaultFloatMode;
use crate::script::Script;
use crate::{AsImage, AsImageMut, Result, Type};

/// An affine map of colours, in units where 1 is full scale.
///
/// Output channel `j` is `add[j]` plus the sum of `input[i] * matrix[i][j]`. Alpha must be straight,
/// unless the map neither has an offset nor involves alpha.
///
/// Between plain images, channels that the input lacks count as zero, alpha too, and those that the
/// output lacks are dropped. If either image has [`ColorModel::Straight`], the map is one of RGBA: a
/// grey input supplies all three colours, a missing alpha is opaque, and a grey output receives the
/// Rec. 709 luma of the result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ColorMatrix {
    /// The coefficients, indexed by input channel and then by output channel.
    pub matrix: [[f32; 4]; 4],
    /// The offset of each output channel.
    pub add: [f32; 4],
}

impl Default for ColorMatrix {
    fn default() -> Self {
        Self::IDENTITY
    }
}

impl ColorMatrix {
    /// Changes nothing, so it only converts between element types.
    pub const IDENTITY: Self = Self::rgb([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
    /// Puts BT.601 luma in all three colours.
    pub const GREYSCALE: Self = Self::rgb([[0.299; 3], [0.587; 3], [0.114; 3]]);
    /// To analogue YUV, whose U and V are centred on zero: integer outputs lose their negative half.
    pub const RGB_TO_YUV: Self = Self::rgb([
        [0.299, -0.14713, 0.615],
        [0.587, -0.28886, -0.51499],
        [0.114, 0.436, -0.10001],
    ]);
    /// The inverse of [`RGB_TO_YUV`](Self::RGB_TO_YUV).
    pub const YUV_TO_RGB: Self =
        Self::rgb([[1.0; 3], [0.0, -0.39465, 2.03211], [1.13983, -0.5806, 0.0]]);

    /// A map that leaves alpha unchanged, from the coefficients of the input's red, green and blue.
    pub const fn rgb([r, g, b]: [[f32; 3]; 3]) -> Self {
        const fn widen([r, g, b]: [f32; 3]) -> [f32; 4] {
            [r, g, b, 0.0]
        }
        Self { matrix: [widen(r), widen(g), widen(b), [0.0, 0.0, 0.0, 1.0]], add: [0.0; 4] }
    }

    /// The map as a script between images of these elements, with the globals `matrix` and `add`
    /// and the kernel `apply`. If `input` equals `output`, it has `in_place` too.
    pub fn script(&self, input: &Type, output: &Type) -> Result<Script> {
        let (from, to) =
            (FormatConstraint::ANY.input(input)?, FormatConstraint::ANY.output(output)?);
        self.create_program(from, to).script(if from == to {
            ProgramEntry::POINTWISE
        } else {
            &[ProgramEntry::Apply]
        })
    }

    /// The map between the stored channels of `from` and `to`. Conversions to and from RGBA are affine
    /// too, so they are folded into the matrix and cost nothing per pixel.
    fn fold_color_models(&self, from: PixelFormat, to: PixelFormat) -> Self {
        if [from.model, to.model] == [ColorModel::Plain; 2] {
            return *self;
        }
        let _mode = DefaultFloatMode::enter();
        // A plain image is grey if the other is, and has the same number of channels.
        let are_both_grey = from.channels == to.channels && (from.is_grey() || to.is_grey());
        let is_grey_input = from.channels == 1 || from.is_grey() || are_both_grey;
        let has_alpha = from.channels == if is_grey_input { 2 } else { 4 };

        let add_rows =
            |a: [f64; 4], b: [f64; 4]| std::array::from_fn(|column| a[column] + b[column]);
        let [red, green, blue, alpha] = self.matrix.map(|row| row.map(f64::from));
        let matrix = match is_grey_input {
            true => [add_rows(add_rows(red, green), blue), alpha, [0.0; 4], [0.0; 4]],
            false => [red, green, blue, alpha],
        };
        let add = add_rows(self.add.map(f64::from), if has_alpha { [0.0; 4] } else { alpha });
        let convert_row = |row: [f64; 4]| {
            let luma = row.iter().zip(LUMA_WEIGHTS).map(|(level, weight)| level * weight).sum();
            let row = if to.is_grey() || are_both_grey { [luma, row[3], 0.0, 0.0] } else { row };
            row.map(|coefficient| coefficient as f32)
        };
        Self { matrix: matrix.map(convert_row), add: convert_row(add) }
    }

    fn create_program(
        &self,
        from: PixelFormat,
        to: PixelFormat,
    ) -> IntrinsicProgram<'_, impl EntryBody> {
        let [from, to] = [from, to].map(|format| format.with_model(ColorModel::Plain));
        IntrinsicProgram::new("color_matrix", &[from, to], move |entry, globals| {
            map_pixels(entry, from, |cell| transform_cell(globals, [from, to], cell));
        })
        .global(GlobalValue::new("matrix", &self.matrix))
        .global(GlobalValue::new("add", &self.add))
    }
}

fn transform_cell(globals: &ProgramGlobals, [from, to]: [PixelFormat; 2], cell: Value) -> Value {
    let matrix = globals.get::<[[f32; 4]; 4]>("matrix").to_array();
    let add = globals.get::<[f32; 4]>("add") * to.sample.full();
    let scale = to.sample.full() / from.sample.full();
    let terms = from.decode(cell).into_iter().zip(matrix);
    let sum = terms.fold(add, |sum, (level, row)| {
        let weights = row * scale;
        weights.map(|weight| from.sample.mask_zero_weight(level, weight)).mul_add(weights, sum)
    });
    to.encode(sum.to_array())
}

impl Intrinsics {
    /// Maps the colours of `input` to `output`, which has the same size and any element type.
    pub fn color_matrix(
        &self,
        input: impl AsImage,
        mut output: impl AsImageMut,
        matrix: &ColorMatrix,
    ) -> Result<()> {
        let (input, from) = FormatConstraint::ANY.get_input(&input)?;
        let (output, to) = FormatConstraint::ANY.get_output(&mut output)?;
        let matrix = matrix.fold_color_models(from, to);
        self.launch(&matrix.create_program(from, to), ProgramEntry::Apply)?.run(input, output)
    }

    /// Maps the colours of `image` in place.
    pub fn color_matrix_in_place(
        &self,
        mut image: impl AsImageMut,
        matrix: &ColorMatrix,
    ) -> Result<()> {
        let (image, format) = FormatConstraint::ANY.get_output(&mut image)?;
        let matrix = matrix.fold_color_models(format, format);
        self.launch(&matrix.create_program(format, format), ProgramEntry::InPlace)?.run((), image)
    }
}

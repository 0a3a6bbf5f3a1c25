//! Three-dimensional colour lookup tables.

use std::array::from_fn;

use rowforge_ir::Value;

use super::ColorModel;
use super::call::Intrinsics;
use super::format::{FormatConstraint, PixelFormat, SampleType};
use super::ports::{GatherImage, map_pixels};
use super::program::{EntryBody, IntrinsicProgram, ProgramEntry};
use crate::script::Script;
use crate::typed::Val;
use crate::{AsImage, AsImageMut, Axis, Edge, Error, Result, Shape, Type};

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];
const MAX_SIDE: usize = 256;
const EXPECTED_SIZE: &str = "2 to 256 cells along each of x, y and z";
/// The number of fractional bits in a byte image's position in the cube.
const FRACTION_BITS: i32 = 15;

/// Trilinear interpolation in a cube of colours, which red indexes along x, green along y and blue
/// along z. Each side has 2 to 256 cells.
///
/// Alpha must be straight, and is not changed. Floats outside 0 to 1 are clamped to that range. A grey
/// image is looked up along the cube's diagonal, and receives the Rec. 709 luma of the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lut3d;

impl Lut3d {
    /// The look-up as a script for images of `element`s and cubes of `cube`s, with the allocation
    /// `cube` and the kernels `apply` and `in_place`.
    pub fn script(element: &Type, cube: &Type) -> Result<Script> {
        Self::create_program(FormatConstraint::COLOR.input(element)?, cube)?
            .script(ProgramEntry::POINTWISE)
    }

    fn create_program(
        format: PixelFormat,
        cube: &Type,
    ) -> Result<IntrinsicProgram<'static, impl EntryBody + use<>>> {
        let cube =
            FormatConstraint::COLOR.check("the cube's element type", cube, ColorModel::Plain)?;
        let program = IntrinsicProgram::new("lut3d", &[format, cube], move |entry, globals| {
            map_pixels(entry, format, |cell| {
                let cube =
                    GatherImage { format: cube, buffer: globals.buffer("cube", cube.ty(), 3) };
                apply_lookup(format, cube, cell)
            });
        });
        Ok(program.allocation("cube", cube, 3))
    }
}

fn check_cube(shape: Shape) -> Result<()> {
    let (sides, rest) = shape.0.split_at(3);
    if sides.iter().all(|side| (2..=MAX_SIDE).contains(side)) && rest.iter().all(|&len| len == 1) {
        return Ok(());
    }
    Err(Error::InvalidOption {
        name: "the size of the cube",
        found: shape.to_string(),
        expected: EXPECTED_SIZE,
    })
}

fn apply_lookup(format: PixelFormat, cube: GatherImage, cell: Value) -> Value {
    // A script's cube is bound without passing through `check_cube`.
    let sides = AXES.map(|axis| cube.len(axis));
    let is_valid = Val::from_array(sides.map(|side| side.ge(2) & side.le(MAX_SIDE as i32))).all();
    is_valid.assert(&format!("the cube must have {EXPECTED_SIZE}"));
    let colors = match [format.sample, cube.format.sample] {
        [SampleType::U8, SampleType::U8] if !format.is_grey() => {
            compute_in_fixed_point(format, cube, cell)
        }
        _ => compute_in_floats(format, cube, cell),
    };
    format.join(colors.into_iter().chain(format.split(cell).into_iter().skip(format.color_count())))
}

/// Interpolates the colours of the eight cells from `corner` on, along x, then y, then z.
fn interpolate_trilinear<T: Copy>(
    corner: [Val<i32>; 3],
    read: impl Fn([Val<i32>; 3]) -> Vec<T>,
    mix: impl Fn(usize, T, T) -> T,
) -> [T; 3] {
    let along = |axis, [a, b]: [[T; 3]; 2]| from_fn(|channel| mix(axis, a[channel], b[channel]));
    let color = |steps: [i32; 3]| {
        let cell = read(from_fn(|axis| corner[axis] + steps[axis]));
        from_fn(|channel| cell[channel])
    };
    along(2, [0, 1].map(|z| along(1, [0, 1].map(|y| along(0, [0, 1].map(|x| color([x, y, z])))))))
}

/// Reproduces RenderScript's integer arithmetic bit for bit.
fn compute_in_fixed_point(format: PixelFormat, cube: GatherImage, cell: Value) -> Vec<Value> {
    let levels = format.bytes(cell);
    let positions: [Val<i32>; 3] = from_fn(|axis| {
        let spans = (cube.len(AXES[axis]) - 1).cast::<f32>();
        let step = (spans * (1.0 / 255.0) * (1 << FRACTION_BITS) as f32).cast::<u16>();
        levels[axis].cast::<i32>() * step.cast::<i32>()
    });
    let read = |coordinates| {
        let bytes = cube.format.bytes(cube.cell(coordinates, Edge::Clamp));
        bytes.iter().map(|byte| byte.cast::<i32>()).collect()
    };
    // Interpolation along x adds eight fractional bits, which y and z keep.
    let mix = |axis: usize, a: Val<i32>, b: Val<i32>| {
        let change = (b - a) * (positions[axis] & ((1 << FRACTION_BITS) - 1));
        if axis == 0 {
            (a << 8) + (change >> (FRACTION_BITS - 8))
        } else {
            a + (change >> FRACTION_BITS)
        }
    };
    interpolate_trilinear(positions.map(|position| position >> FRACTION_BITS), read, mix)
        .map(|level| ((level + 127) >> 8).saturating_cast::<u8>().value())
        .to_vec()
}

fn compute_in_floats(format: PixelFormat, cube: GatherImage, cell: Value) -> Vec<Value> {
    let (levels, full) = (format.expand_colors(&format.decode(cell)), format.sample.full());
    let positions: [Val<f32>; 3] = from_fn(|axis| {
        let spans = (cube.len(AXES[axis]) - 1).cast::<f32>();
        // A true division, so that a level on a grid point gives the next cell a weight of zero.
        (levels[axis] * spans / full).max(0.0).min(spans)
    });
    let mix = |axis: usize, a: Val<f32>, b: Val<f32>| {
        let (weight, sample) = (positions[axis] - positions[axis].floor(), cube.format.sample);
        // Only the first form is exact for equal cells, and only the second tolerates infinities.
        let by_difference = (b - a).mul_add(weight, a);
        if !sample.is_float() {
            return by_difference;
        }
        let by_weights = sample.mask_zero_weight(b, weight).mul_add(weight, a * (1.0 - weight));
        by_difference.is_finite().select(by_difference, by_weights)
    };
    let corner = positions.map(|position| position.cast::<i32>());
    let rgb = interpolate_trilinear(corner, |position| cube.read(position, Edge::Clamp), mix);
    let encode = |level| format.sample.encode(level * (full / cube.format.sample.full()));
    format.collapse_colors(rgb).into_iter().map(encode).collect()
}

impl Intrinsics {
    /// Looks up the colours of `input` in `cube`, as [`Lut3d`] says, into `output`, which has the
    /// same size and element type. The cube may have another element type.
    pub fn lut3d(
        &self,
        input: impl AsImage,
        mut output: impl AsImageMut,
        cube: impl AsImage,
    ) -> Result<()> {
        let ((input, format), cube) =
            (FormatConstraint::COLOR.get_input(&input)?, cube.as_image()?);
        check_cube(cube.shape())?;
        let program = Lut3d::create_program(format, cube.ty())?;
        self.launch(&program, ProgramEntry::Apply)?.run((input, cube), output.as_image_mut()?)
    }

    /// Looks up the colours of `image` in place.
    pub fn lut3d_in_place(&self, mut image: impl AsImageMut, cube: impl AsImage) -> Result<()> {
        let ((image, format), cube) =
            (FormatConstraint::COLOR.get_output(&mut image)?, cube.as_image()?);
        check_cube(cube.shape())?;
        self.launch(&Lut3d::create_program(format, cube.ty())?, ProgramEntry::InPlace)?
            .run(cube, image)
    }
}

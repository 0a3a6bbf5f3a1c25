//! Gaussian blur.

mod gaussian;
mod passes;

use self::gaussian::Gaussian;
use self::passes::{BlurPass, WEIGHT_GLOBALS, WeightFormat};
use super::call::{Intrinsics, check_same_shape};
use super::filter_format::FilterFormat;
use super::program::{EntryBody, GlobalValue, IntrinsicProgram, ProgramEntry};
use super::weighted_sum::RangeMode;
use crate::exec::float_mode::DefaultFloatMode;
use crate::script::{LoadedScript, Script};
use crate::{AsImage, AsImageMut, Axis, Edge, Error, Result, Scalar, Type};

/// Up to this radius, fixed point keeps bytes within 0.3 of the exact result, before it is rounded.
const MAX_FIXED_POINT_RADIUS: usize = 32;
/// The capacities of the `f32` weight tables. Each is compiled separately, and a call copies the
/// whole table.
const CAPACITIES: [usize; 4] = [1 << 6, 1 << 10, 1 << 15, 1 << 20];

/// A Gaussian blur, whose standard deviation is `0.4 radius + 0.6` and which is truncated at
/// `ceil(radius)` pixels. A plain image must have premultiplied alpha; a straight one is converted.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Blur {
    radius: f32,
    edge: Edge,
}

impl Default for Blur {
    fn default() -> Self {
        Self::new(5.0)
    }
}

impl From<f32> for Blur {
    fn from(radius: f32) -> Self {
        Self::new(radius)
    }
}

impl Blur {
    /// A blur that repeats the image's outermost pixels. The radius may be any finite number that
    /// is not negative; zero copies.
    pub const fn new(radius: f32) -> Self {
        Self { radius, edge: Edge::Clamp }
    }

    /// Sets the edge rule for pixels outside the image.
    pub const fn edge(self, edge: Edge) -> Self {
        Self { edge, ..self }
    }

    /// The blur as a script for images of `element`s.
    ///
    /// The kernel `vertical` reads the input and writes an intermediate image of higher precision,
    /// from which `horizontal` writes the output. Call both in a [group](crate::group), which keeps
    /// that image in the CPU's cache. The globals are `weights_x` and `weights_y`, indexed by distance
    /// from the centre, and `reach`, the greatest distance along x and along y.
    pub fn script(self, element: &Type) -> Result<Script> {
        let _mode = DefaultFloatMode::enter();
        let (format, curves) = (FilterFormat::plain(element)?, self.create_curves(UNBOUNDED_SIZE)?);
        // The host may set any weights.
        BlurWeights::new(curves, choose_weight_format(format, curves))?
            .create_program(format, self.edge, RangeMode::MaskZeroWeight)
            .script(ProgramEntry::PASSES)
    }

    /// Sets the radius of an instance of a blur's [script](Self::script), without compiling. Any
    /// `radius` up to the one that the script was built with fits in its tables.
    pub fn set_radius(script: &LoadedScript, radius: f32) -> Result<()> {
        let _mode = DefaultFloatMode::enter();
        let table =
            script.script().variable(WEIGHT_GLOBALS[0]).and_then(|table| table.value_type());
        let Some(&Type::Vector(scalar, capacity)) = table else {
            let found = script.script().name().to_owned();
            return Err(Error::InvalidOption { name: "the script", found, expected: "a blur" });
        };
        let weight_format =
            WeightFormat { is_fixed_point: scalar == Scalar::U16, capacity: capacity as usize };
        let weights =
            BlurWeights::new(Self::new(radius).create_curves(UNBOUNDED_SIZE)?, weight_format)?;
        script.update(|globals| {
            weights.globals().iter().try_for_each(|g| globals.set_bytes(g.name, &g.ty, g.bytes))
        })
    }

    /// The curve along each axis of an image of this size.
    fn create_curves(self, size: [usize; 2]) -> Result<[Gaussian; 2]> {
        if self.radius >= 0.0 && self.radius.is_finite() {
            return Ok(size.map(|len| Gaussian::new(self.radius, len, self.edge)));
        }
        let (name, found) = ("the radius", self.radius.to_string());
        Err(Error::InvalidOption { name, found, expected: "finite and not negative" })
    }
}

/// A size at which no taps are merged, so that the weights are valid for every image.
const UNBOUNDED_SIZE: [usize; 2] = [usize::MAX; 2];

fn get_max_distance([x, y]: [Gaussian; 2]) -> usize {
    x.max_distance().max(y.max_distance())
}

fn choose_weight_format(format: FilterFormat, curves: [Gaussian; 2]) -> WeightFormat {
    let reach = get_max_distance(curves);
    if format.allows_fixed_point() && reach <= MAX_FIXED_POINT_RADIUS {
        return WeightFormat { is_fixed_point: true, capacity: reach + 1 };
    }
    let [smaller @ .., largest] = CAPACITIES;
    let capacity = smaller.into_iter().find(|&capacity| capacity > reach).unwrap_or(largest);
    WeightFormat { is_fixed_point: false, capacity }
}

/// The values of a blur's globals, along x and y.
struct BlurWeights {
    weight_format: WeightFormat,
    tables: [Vec<u8>; 2],
    reach: [i32; 2],
}

impl BlurWeights {
    fn new(curves: [Gaussian; 2], weight_format: WeightFormat) -> Result<Self> {
        let (reach, limit) = (get_max_distance(curves), weight_format.capacity - 1);
        if reach > limit {
            return Err(Error::TooLarge {
                what: "the radius".to_owned(),
                found: reach as u128,
                limit,
            });
        }
        let tables = curves.map(|curve| {
            let mut table: Vec<u8> = match weight_format.is_fixed_point {
                true => curve
                    .compute_fixed_point_weights()
                    .into_iter()
                    .flat_map(u16::to_le_bytes)
                    .collect(),
                false => curve
                    .compute_weights()
                    .into_iter()
                    .flat_map(|w| (w as f32).to_le_bytes())
                    .collect(),
            };
            table.resize(weight_format.table().size(), 0);
            table
        });
        Ok(Self { weight_format, tables, reach: curves.map(|curve| curve.max_distance() as i32) })
    }

    fn globals(&self) -> [GlobalValue<'_>; 3] {
        let table = |axis: usize| GlobalValue {
            name: WEIGHT_GLOBALS[axis],
            ty: self.weight_format.table(),
            bytes: &self.tables[axis],
        };
        [table(0), table(1), GlobalValue::new("reach", &self.reach)]
    }

    fn create_program(
        &self,
        format: FilterFormat,
        edge: Edge,
        range_mode: RangeMode,
    ) -> IntrinsicProgram<'_, impl EntryBody> {
        let weight_format = self.weight_format;
        let program =
            IntrinsicProgram::new("blur", &[format.input, format.output], move |entry, globals| {
                let axis = if entry == ProgramEntry::Vertical { Axis::Y } else { Axis::X };
                BlurPass { globals, weight_format, range_mode, format, edge, axis }.build();
            });
        let variant = [edge as usize, weight_format.is_fixed_point.into(), weight_format.capacity];
        self.globals().into_iter().fold(program.variant(&variant), IntrinsicProgram::global)
    }
}

impl Intrinsics {
    /// Blurs `input` into `output`, which has the same size and element type. `blur` is a [`Blur`],
    /// or just a radius.
    pub fn blur(
        &self,
        input: impl AsImage,
        mut output: impl AsImageMut,
        blur: impl Into<Blur>,
    ) -> Result<()> {
        let (blur, _mode) = (blur.into(), DefaultFloatMode::enter());
        let (input, output, format) = FilterFormat::get_views(&input, &mut output)?;
        let (format, shape) = (format.simplify(blur.radius == 0.0), input.shape());
        let curves = blur.create_curves([shape.width(), shape.height()])?;
        check_same_shape(shape, output.shape())?;
        let weights = BlurWeights::new(curves, choose_weight_format(format, curves))?;
        // A Gaussian has no weight of zero.
        let program = weights.create_program(format, blur.edge, RangeMode::Scaled);
        self.run_passes(&program, input, output, false)
    }
}

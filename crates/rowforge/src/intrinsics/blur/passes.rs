//! The two kernels of a blur.

use rowforge_ir::Value;

use crate::intrinsics::filter_format::FilterFormat;
use crate::intrinsics::format::{PixelFormat, SampleType};
use crate::intrinsics::ports::{GatherImage, position, write_output};
use crate::intrinsics::program::ProgramGlobals;
use crate::intrinsics::weighted_sum::{RangeMode, Summation, WeightedMean, loop_over_taps};
use crate::typed::{Val, with_builder};
use crate::{Axis, Edge, Element, Type};

/// The globals with the weights along x and along y.
pub(super) const WEIGHT_GLOBALS: [&str; 2] = ["weights_x", "weights_y"];
/// The number of fractional bits of a byte in fixed point. The sum of two still fits in a `u16`.
const FRACTION_BITS: u16 = 7;
/// The distance from which taps are added with compensation.
const COMPENSATION_START: i32 = 1 << 10;

/// The type of a blur's weight tables, which determines its arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct WeightFormat {
    /// Whether weights are `u16` fractions and the taps are unrolled, or `f32`s in a loop.
    pub is_fixed_point: bool,
    /// The length of each table.
    pub capacity: usize,
}

impl WeightFormat {
    fn sample(self) -> SampleType {
        if self.is_fixed_point { SampleType::U16 } else { SampleType::F32 }
    }

    pub fn table(self) -> Type {
        Type::array(self.sample().ty(), self.capacity as u32)
    }
}

/// One pass of a blur. The vertical pass runs first.
#[derive(Clone, Copy)]
pub(super) struct BlurPass<'a> {
    pub globals: &'a ProgramGlobals,
    pub weight_format: WeightFormat,
    pub range_mode: RangeMode,
    pub format: FilterFormat,
    pub edge: Edge,
    pub axis: Axis,
}

/// The source image, the output format and the weights of a pass.
struct BlurTaps {
    image: GatherImage,
    to: PixelFormat,
    edge: Edge,
    axis: Axis,
    table: Value,
    /// The number of weights in use.
    count: Val<i32>,
}

impl BlurTaps {
    fn read_cell(&self, offset: Val<i32>) -> Value {
        let mut coordinates = position();
        coordinates[self.axis as usize] += offset;
        self.image.cell(coordinates, self.edge)
    }

    fn read_weight<T: Element>(&self, distance: Val<i32>) -> Val<T> {
        Val::from_value(with_builder(|b| b.index(self.table, distance.value())))
    }
}

impl BlurPass<'_> {
    pub fn build(self) {
        let Self { globals, weight_format, format, edge, axis, .. } = self;
        let intermediate = format.intermediate(weight_format.sample());
        let [from, to] = if axis == Axis::Y {
            [format.input, intermediate]
        } else {
            [intermediate, format.output]
        };
        let image = GatherImage::input(from);
        let table = globals.value(WEIGHT_GLOBALS[axis as usize], weight_format.table());
        let reach = globals.get::<[i32; 2]>("reach").get(axis as usize);
        let count = reach.max(0).min(weight_format.capacity as i32 - 1) + 1;
        let taps = BlurTaps { image, to, edge, axis, table, count };
        write_output(if weight_format.is_fixed_point {
            self.compute_in_fixed_point(&taps)
        } else {
            self.compute_in_floats(&taps)
        });
    }

    /// Every value fits in 16 bits, so a vector holds twice as many lanes as with floats.
    fn compute_in_fixed_point(self, taps: &BlurTaps) -> Value {
        let (from, to) = (taps.image.format, taps.to);
        let level = |sample| match from.sample {
            SampleType::U8 => Val::<u8>::from_value(sample).cast::<u16>() << FRACTION_BITS,
            _ => Val::<u16>::from_value(sample),
        };
        let pixel = |offset| from.split(taps.read_cell(Val::new(offset))).into_iter().map(level);
        // Each product is rounded down, by half a unit on average.
        let rounding = if to.sample == SampleType::U8 { 1 << (FRACTION_BITS - 1) } else { 0 };
        let mut sums = vec![(taps.count >> 1).cast::<u16>() + rounding; from.channels];
        for distance in 0..self.weight_format.capacity as i32 {
            let weight = taps.read_weight::<u16>(Val::new(distance));
            for ((sum, before), after) in sums.iter_mut().zip(pixel(-distance)).zip(pixel(distance))
            {
                *sum += if distance == 0 { before } else { before + after }.mul_high(weight);
            }
        }
        to.join(sums.into_iter().map(|sum| match to.sample {
            SampleType::U8 => (sum >> FRACTION_BITS).saturating_cast::<u8>().value(),
            _ => sum.value(),
        }))
    }

    fn compute_in_floats(self, taps: &BlurTaps) -> Value {
        let is_first_pass = self.axis == Axis::Y;
        let read = |offset| match is_first_pass {
            true => self.format.decode(taps.read_cell(offset)),
            false => taps.image.format.decode(taps.read_cell(offset)),
        };
        let centre = read(Val::new(0));
        let mean = WeightedMean::new(self.format.sample(), &centre, self.range_mode);
        mean.add(&[centre], taps.read_weight(Val::new(0)), Summation::Direct);
        let is_long = self.weight_format.capacity > COMPENSATION_START as usize;
        loop_over_taps(
            1,
            taps.count,
            is_long.then_some(COMPENSATION_START),
            |distance, summation| {
                mean.add(&[-distance, distance].map(read), taps.read_weight(distance), summation);
            },
        );
        if is_first_pass {
            taps.to.encode(mean.finish())
        } else {
            self.format.encode(mean.finish())
        }
    }
}

//! Resizing.

mod intermediate;
mod resample;

use self::intermediate::IntermediateFormat;
use self::resample::{MIN_LARGE_RATIO, ResampleFilter, Resampler, SourcePosition};
use super::call::Intrinsics;
use super::filter_format::FilterFormat;
use super::format::PixelLevels;
use super::ports::{GatherImage, position, write_output};
use super::program::{EntryBody, IntrinsicProgram, ProgramEntry};
use super::weighted_sum::RangeMode;
use crate::script::Script;
use crate::typed::{Val, Var, flow};
use crate::{AsImage, AsImageMut, Axis, Edge, Error, Result, Shape, Type};

/// The greatest integer ratio of sizes for which kernels are specialised.
const MAX_FACTOR: usize = 4;

/// How an image is resized. The outer edges of input and output coincide, and pixels are sampled at
/// their centres. A plain image must have premultiplied alpha; a straight one is converted.
///
/// The default is [`BICUBIC`](Self::BICUBIC), [`antialiased`](Self::antialiased) if the output is
/// narrower or lower than the input. As a script, the default is always antialiased.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Resize {
    filter: ResampleFilter,
    antialiasing: Antialiasing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Antialiasing {
    Never,
    IfReduced,
    Always,
}

impl Default for Resize {
    fn default() -> Self {
        Self { antialiasing: Antialiasing::IfReduced, ..Self::BICUBIC }
    }
}

impl Resize {
    /// Catmull-Rom interpolation of 4x4 pixels at any ratio, as in RenderScript. The result is sharp,
    /// and overshoots a little at edges.
    pub const BICUBIC: Self =
        Self { filter: ResampleFilter::CatmullRom, antialiasing: Antialiasing::Never };
    /// Linear interpolation of 2x2 pixels at any ratio.
    pub const BILINEAR: Self =
        Self { filter: ResampleFilter::Triangle, antialiasing: Antialiasing::Never };

    /// Widens the filter by the factor of a reduction, so that every input pixel counts. Without
    /// this, reductions by more than about two show moiré.
    pub const fn antialiased(self) -> Self {
        Self { antialiasing: Antialiasing::Always, ..self }
    }

    /// The resize as a script for images of `element`s, from the size of any input to that of any
    /// output.
    ///
    /// The kernel `apply` resizes in one pass. `vertical` and then `horizontal` need less work, and an
    /// intermediate image of higher precision that is as wide as the input and as high as the output.
    pub fn script(self, element: &Type) -> Result<Script> {
        let strategy = ResizeStrategy {
            filter: self.filter,
            format: FilterFormat::plain(element)?,
            is_antialiased: self.antialiasing != Antialiasing::Never,
            factor: None,
            may_have_large_ratio: true,
        };
        strategy.create_program().script(&[
            ProgramEntry::Apply,
            ProgramEntry::Vertical,
            ProgramEntry::Horizontal,
        ])
    }

    fn choose_strategy(self, format: FilterFormat, from: Shape, to: Shape) -> ResizeStrategy {
        let lens = [(from.width(), to.width()), (from.height(), to.height())];
        let factor =
            (1..=MAX_FACTOR).find(|factor| lens.iter().all(|&(from, to)| from == to * factor));
        let is_antialiased = match self.antialiasing {
            Antialiasing::Never => false,
            Antialiasing::IfReduced => lens.iter().any(|(from, to)| from > to),
            Antialiasing::Always => factor != Some(1),
        };
        ResizeStrategy {
            filter: self.filter,
            format: format.simplify(factor == Some(1)),
            is_antialiased,
            factor: factor.map(|factor| factor as i32),
            may_have_large_ratio: is_antialiased
                && lens.iter().any(|&(from, to)| from >= to * MIN_LARGE_RATIO),
        }
    }
}

/// Everything that the kernels of a resize are specialised for.
#[derive(Clone, Copy)]
struct ResizeStrategy {
    filter: ResampleFilter,
    format: FilterFormat,
    is_antialiased: bool,
    /// The ratio of the input's size to the output's, if it is the same small integer on both axes.
    factor: Option<i32>,
    /// Whether the ratio along an axis may be [`MIN_LARGE_RATIO`] or more.
    may_have_large_ratio: bool,
}

impl ResizeStrategy {
    /// Whether the height changes in a separate pass. That pass runs first, so that the second needs
    /// only one row of its result at a time.
    fn needs_two_passes(self, from: Shape, to: Shape) -> bool {
        let is_cubic = self.filter == ResampleFilter::CatmullRom;
        // From this ratio of widths on, most columns that a first pass wrote would never be read.
        let sparse_ratio = if is_cubic { 6 } else { 2 };
        match self.factor {
            _ if self.is_antialiased => true,
            Some(factor) => factor % 2 == 0 && is_cubic && !self.format.allows_fixed_point(),
            None => from.width() < sparse_ratio * to.width(),
        }
    }

    /// Calls `compute` unchecked, and again with a mask where a float result is not finite. Ordinary
    /// pixels therefore need one test, instead of one for each tap.
    fn compute_with_fallback(self, compute: impl Fn(RangeMode) -> PixelLevels) -> PixelLevels {
        let pixel = compute(RangeMode::Unchecked);
        if !self.format.sample().is_float() {
            return pixel;
        }
        // A sum that overflows only selects the slower path.
        let total = pixel[1..].iter().fold(pixel[0], |sum, &level| sum + level);
        let results: Vec<Var<f32>> = pixel.into_iter().map(Var::new).collect();
        flow::if_((!total.is_finite()).unlikely(), || {
            for (result, level) in results.iter().zip(compute(RangeMode::MaskNonPositiveWeight)) {
                result.set(level);
            }
        });
        results.into_iter().map(Var::get).collect()
    }

    /// Resamples `image` along `axis` to the launch's size. `read` returns the pixel at an index.
    fn resample(
        self,
        image: GatherImage,
        axis: Axis,
        range_mode: RangeMode,
        read: impl Fn(Val<i32>) -> PixelLevels,
    ) -> PixelLevels {
        let Self { filter, format, factor, .. } = self;
        let resampler = Resampler {
            filter,
            sample: format.sample(),
            range_mode,
            axis,
            input_len: image.len(axis),
            factor,
        };
        match self.is_antialiased {
            true => resampler.average(self.may_have_large_ratio, read),
            false => resampler.interpolate(read),
        }
    }

    fn resample_both_axes(self) -> PixelLevels {
        let (format, image) = (self.format, GatherImage::input(self.format.input));
        if format.allows_fixed_point() && self.factor.is_some_and(|factor| factor % 2 == 0) {
            let [x, y] = [Axis::X, Axis::Y]
                .map(|axis| SourcePosition::new(axis, image.len(axis), self.factor).index);
            let read = |dx, dy| format.input.bytes(image.cell([x + dx, y + dy], Edge::Clamp));
            return self.filter.interpolate_byte_midpoint(read);
        }
        let read = |x, y| format.decode(image.cell([x, y], Edge::Clamp));
        self.compute_with_fallback(|mode| {
            let read_row = |y| self.resample(image, Axis::X, mode, |x| read(x, y));
            self.resample(image, Axis::Y, mode, read_row)
        })
    }

    fn build_kernel(self, entry: ProgramEntry) {
        let ([x, y], format, intermediate) =
            (position(), self.format, IntermediateFormat(self.format));
        write_output(match entry {
            ProgramEntry::Vertical => {
                let image = GatherImage::input(format.input);
                let read = |y| format.decode(image.cell([x, y], Edge::Clamp));
                let mean =
                    self.compute_with_fallback(|mode| self.resample(image, Axis::Y, mode, read));
                intermediate.store(mean)
            }
            ProgramEntry::Horizontal => {
                let image = GatherImage::input_as(format.input, intermediate.ty());
                let read = |x| intermediate.load(image.cell([x, y], Edge::Clamp));
                let mean =
                    self.compute_with_fallback(|mode| self.resample(image, Axis::X, mode, read));
                format.encode(intermediate.to_levels(mean))
            }
            _ => format.encode(self.resample_both_axes()),
        });
    }

    fn create_program(self) -> IntrinsicProgram<'static, impl EntryBody> {
        let formats = [self.format.input, self.format.output];
        IntrinsicProgram::new("resize", &formats, move |entry, _| self.build_kernel(entry)).variant(
            &[
                self.factor.unwrap_or(0) as usize,
                self.filter as usize,
                self.is_antialiased.into(),
                self.may_have_large_ratio.into(),
            ],
        )
    }
}

impl Intrinsics {
    /// Resizes `input` to the size of `output`, which has the same element type.
    pub fn resize(
        &self,
        input: impl AsImage,
        mut output: impl AsImageMut,
        resize: Resize,
    ) -> Result<()> {
        let (input, output, format) = FilterFormat::get_views(&input, &mut output)?;
        let (from, to) = (input.shape(), output.shape());
        if from.cells() == 0 && to.cells() > 0 {
            let (name, found) = ("the input's size", from.to_string());
            return Err(Error::InvalidOption { name, found, expected: "at least one pixel" });
        }
        let strategy = resize.choose_strategy(format, from, to);
        match strategy.needs_two_passes(from, to) {
            true => self.run_passes(&strategy.create_program(), input, output, true),
            false => {
                self.launch(&strategy.create_program(), ProgramEntry::Apply)?.run(input, output)
            }
        }
    }
}

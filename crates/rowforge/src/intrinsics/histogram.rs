//! Histograms of channels, and of their weighted sum.

use std::ops::Range;

use super::ColorModel;
use super::call::Intrinsics;
use super::format::{FormatConstraint, PixelFormat};
use super::ports::declare_input;
use super::program::{EntryBody, GlobalValue, IntrinsicProgram, ProgramEntry};
use crate::exec::float_mode::DefaultFloatMode;
use crate::script::Script;
use crate::typed::{Scope, Val};
use crate::{AsImage, Error, Result, Type};

const BIN_COUNT: usize = 256;
/// The fewest pixels per thread for which counting channels in pairs saves more time than it takes to
/// clear and sum a counter for each pair of levels.
const MIN_PAIRED_PIXELS_PER_THREAD: usize = 1 << 21;
/// The excess over 1 that rounding to `f32` can cause in the sum of the weights.
const WEIGHT_SUM_TOLERANCE: f32 = 4.0 * f32::EPSILON;

/// The number of pixels at each of 256 levels, for each channel. Other samples than bytes count as
/// the nearest byte. Alpha is counted like any other channel, and does not weight the colours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Histogram;

impl Histogram {
    /// A script that counts the first `channels` of images of `element`s. Its kernel `count` writes
    /// `256 * channels` counters of `u32`, those of one level side by side.
    pub fn script(element: &Type, channels: usize) -> Result<Script> {
        Self::create_program(FormatConstraint::ANY.input(element)?, channels)?
            .script(&[ProgramEntry::Count])
    }

    fn create_program(
        format: PixelFormat,
        channels: usize,
    ) -> Result<IntrinsicProgram<'static, impl EntryBody + use<>>> {
        if !(1..=4).contains(&channels) {
            let (name, found) = ("the number of channels to count", channels.to_string());
            return Err(Error::InvalidOption { name, found, expected: "1 to 4" });
        }
        let program = IntrinsicProgram::new("histogram", &[format], move |_, _| {
            let levels = format.bytes(declare_input("input", format));
            let counts = Scope::current().tally("counts");
            for (channel, level) in (0..channels as i32).zip(levels) {
                counts.add(level.cast::<i32>() * channels as i32 + channel, 1);
            }
        });
        Ok(program.variant(&[channels]))
    }
}

/// Counts the first `channels` in pairs, which halves the number of increments. Each pair has a 256x256
/// table of counters, whose column is the first level and whose row is the second.
fn create_paired_program(
    format: PixelFormat,
    channels: usize,
) -> IntrinsicProgram<'static, impl EntryBody> {
    let program = IntrinsicProgram::new("histogram_of_pairs", &[format], move |_, _| {
        let levels = format.bytes(declare_input("input", format));
        let counts = Scope::current().tally("counts");
        for (table_index, pair) in (0..).zip(levels[..channels].chunks(2)) {
            let row = pair.get(1).map_or(Val::new(0), |level| level.cast::<i32>());
            counts.add((row << 8 | pair[0].cast::<i32>()) + (table_index << 16), 1);
        }
    });
    program.variant(&[channels])
}

/// The number of pixels at each of 256 levels of a weighted sum of their channels. Other samples than
/// bytes count as the nearest byte. Alpha must be straight. For an image of [`ColorModel::Straight`]
/// the weights are those of RGBA: grey supplies all three colours, and a missing alpha is opaque.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HistogramDot {
    /// The weight of each channel, which is rounded to a multiple of 1/256. None may be negative,
    /// and their sum may not be over 1.
    pub weights: [f32; 4],
}

impl Default for HistogramDot {
    fn default() -> Self {
        Self::LUMA
    }
}

impl From<[f32; 4]> for HistogramDot {
    fn from(weights: [f32; 4]) -> Self {
        Self { weights }
    }
}

impl HistogramDot {
    /// Counts BT.601 luma.
    pub const LUMA: Self = Self { weights: [0.299, 0.587, 0.114, 0.0] };

    /// A script for images of `element`s, with the global `weights`. Its kernel `count` writes 256
    /// counters of `u32`.
    pub fn script(&self, element: &Type) -> Result<Script> {
        self.create_program(FormatConstraint::ANY.input(element)?)?.script(&[ProgramEntry::Count])
    }

    fn create_program(
        &self,
        format: PixelFormat,
    ) -> Result<IntrinsicProgram<'_, impl EntryBody + use<>>> {
        let _mode = DefaultFloatMode::enter();
        let sum: f32 = self.weights.iter().sum();
        if !(self.weights.iter().all(|&weight| weight >= 0.0) && sum <= 1.0 + WEIGHT_SUM_TOLERANCE)
        {
            return Err(Error::InvalidOption {
                name: "the list of weights",
                found: format!("{:?}", self.weights),
                expected: "numbers that are not negative and add up to at most 1",
            });
        }
        let program = IntrinsicProgram::new("histogram_dot", &[format], move |_, globals| {
            let weights = (globals.get::<[f32; 4]>("weights") * 256.0 + 0.5).cast::<u16>().min(256);
            let mut levels = format.bytes(declare_input("input", format));
            if format.model == ColorModel::Straight {
                let alpha = levels.get(format.color_count()).copied().unwrap_or(Val::new(u8::MAX));
                levels = format.expand_colors(&levels).into_iter().chain([alpha]).collect();
            }
            let terms = levels.into_iter().zip(weights.to_array());
            let sum = terms.fold(Val::new(127), |sum, (level, weight)| {
                sum + level.cast::<i32>() * weight.cast::<i32>()
            });
            // Rounded weights can add up to more than 1.
            Scope::current().tally("counts").add((sum >> 8).min(BIN_COUNT as i32 - 1), 1);
        });
        Ok(program.global(GlobalValue::new("weights", &self.weights)))
    }
}

/// Converts a sum of counters to a counter, or fails as a launch does if a tally overflows.
fn check_count(count: u64) -> Result<u32> {
    u32::try_from(count).map_err(|_| Error::TooLarge {
        what: "a count in the histogram".to_owned(),
        found: count.into(),
        limit: u32::MAX as usize,
    })
}

/// Sums the tables of [`create_paired_program`] into the first `channels` of `counts`.
fn sum_pair_tables<const N: usize>(
    rows: &[[u32; BIN_COUNT]],
    channels: usize,
    counts: &mut [[u32; N]; BIN_COUNT],
) -> Result<()> {
    for (channel, table) in (0..).step_by(2).zip(rows.chunks(BIN_COUNT)) {
        let mut column_sums = [0u64; BIN_COUNT];
        for (bin, row) in counts.iter_mut().zip(table) {
            column_sums.iter_mut().zip(row).for_each(|(sum, &count)| *sum += u64::from(count));
            if channel + 1 < channels {
                bin[channel + 1] = check_count(row.iter().copied().map(u64::from).sum())?;
            }
        }
        for (bin, sum) in counts.iter_mut().zip(column_sums) {
            bin[channel] = check_count(sum)?;
        }
    }
    Ok(())
}

/// Adds the channels that the colour model of `format` implies to the `counts` of the stored ones.
fn add_implied_channels<const N: usize>(
    format: PixelFormat,
    counts: &mut [[u32; N]; BIN_COUNT],
) -> Result<()> {
    if format.is_grey() && N >= 3 {
        for bin in counts.iter_mut() {
            *bin = std::array::from_fn(|channel| bin[channel / 3]);
        }
    }
    let is_opaque = format.model == ColorModel::Straight && !format.has_straight_alpha();
    if is_opaque && N.is_multiple_of(2) && N > format.channels {
        counts[BIN_COUNT - 1][N - 1] =
            check_count(counts.iter().map(|bin| u64::from(bin[0])).sum())?;
    }
    Ok(())
}

impl Intrinsics {
    /// Counts the levels of the first `N` channels of `input`: `counts[level][channel]`.
    ///
    /// A channel that a plain image lacks has no counts. An image of [`ColorModel::Straight`] is
    /// counted as RGB if `N` is 3, and as RGBA if `N` is 4: grey supplies all three colours, and a
    /// missing alpha is opaque. A count above `u32::MAX` is an [`Error::TooLarge`].
    pub fn histogram<const N: usize>(&self, input: impl AsImage) -> Result<[[u32; N]; BIN_COUNT]> {
        let ((input, format), mut counts) =
            (FormatConstraint::ANY.get_input(&input)?, [[0; N]; BIN_COUNT]);
        let (program, channels) = (Histogram::create_program(format, N)?, N.min(format.channels));
        let get_area = |[x, y]: &[Range<usize>; 2]| x.len().saturating_mul(y.len());
        let pixel_count = self.ranges.as_ref().map_or(input.shape().cells(), get_area);
        if channels == 1 || pixel_count / self.context.threads() < MIN_PAIRED_PIXELS_PER_THREAD {
            self.launch(&program, ProgramEntry::Count)?.run(input, counts.as_flattened_mut())?;
        } else {
            let mut rows = vec![[0u32; BIN_COUNT]; BIN_COUNT * channels.div_ceil(2)];
            let launch =
                self.launch(&create_paired_program(format, channels), ProgramEntry::Count)?;
            launch.run(input, rows.as_flattened_mut())?;
            sum_pair_tables(&rows, channels, &mut counts)?;
        }
        add_implied_channels(format, &mut counts)?;
        Ok(counts)
    }

    /// Counts the levels of a weighted sum of the channels of `input`. `weights` is a
    /// [`HistogramDot`], or just its four numbers. A count above `u32::MAX` is an
    /// [`Error::TooLarge`].
    pub fn histogram_dot(
        &self,
        input: impl AsImage,
        weights: impl Into<HistogramDot>,
    ) -> Result<[u32; BIN_COUNT]> {
        let (input, format) = FormatConstraint::ANY.get_input(&input)?;
        let (weights, mut counts) = (weights.into(), [0; BIN_COUNT]);
        let launch = self.launch(&weights.create_program(format)?, ProgramEntry::Count)?;
        launch.run(input, &mut counts).map(|()| counts)
    }
}

//! Small square filters.

use super::call::{Intrinsics, check_same_shape};
use super::filter_format::FilterFormat;
use super::format::{PixelLevels, SampleType};
use super::ports::{GatherImage, position, write_output};
use super::program::{EntryBody, GlobalValue, IntrinsicProgram, ProgramEntry, ProgramGlobals};
use super::weighted_sum::{Origin, RangeMode};
use crate::exec::float_mode::DefaultFloatMode;
use crate::script::Script;
use crate::typed::Val;
use crate::{AsImage, AsImageMut, Edge, Result, Type};

/// The weighted sum of the `N` by `N` pixels around each pixel, for `N` of 3 or 5. A pixel whose
/// coefficient is zero has no effect, even if it is infinite or NaN.
///
/// A plain image must have premultiplied alpha, which is filtered like the colours. With straight
/// alpha the colours are weighted by it, and the centre's coefficient for alpha is adjusted so that
/// the coefficients add up to 1. An opaque image therefore stays opaque under an edge detector.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Convolve<const N: usize> {
    coefficients: [[f32; N]; N],
    edge: Edge,
}

impl<const N: usize> From<[[f32; N]; N]> for Convolve<N> {
    fn from(coefficients: [[f32; N]; N]) -> Self {
        Self::new(coefficients)
    }
}

impl<const N: usize> Convolve<N> {
    /// The unweighted mean.
    pub const BOX: Self = Self::new([[1.0 / (N * N) as f32; N]; N]);

    /// A filter that repeats the image's outermost pixels. The rows of `coefficients` are applied
    /// as they are written: neither flipped nor normalised.
    pub const fn new(coefficients: [[f32; N]; N]) -> Self {
        const { assert!(N == 3 || N == 5, "a convolution is 3x3 or 5x5") };
        Self { coefficients, edge: Edge::Clamp }
    }

    /// Sets the edge rule for pixels outside the image.
    pub const fn edge(self, edge: Edge) -> Self {
        Self { edge, ..self }
    }

    /// The filter as a script for images of `element`s, with the global `coefficients` and the
    /// kernel `apply`.
    pub fn script(&self, element: &Type) -> Result<Script> {
        self.create_program(FilterFormat::plain(element)?, CoefficientPattern::ANY)
            .script(&[ProgramEntry::Apply])
    }

    fn create_program(
        &self,
        format: FilterFormat,
        pattern: CoefficientPattern,
    ) -> IntrinsicProgram<'_, impl EntryBody> {
        let (name, edge) = (if N == 3 { "convolve3x3" } else { "convolve5x5" }, self.edge);
        IntrinsicProgram::new(name, &[format.input, format.output], move |_, globals| {
            build_kernel::<N>(globals, format, edge, pattern);
        })
        .variant(&[
            edge as usize,
            pattern.omitted_taps,
            pattern.masks_zeros.into(),
            pattern.may_use_origin.into(),
        ])
        .global(GlobalValue::new("coefficients", &self.coefficients))
    }
}

/// The properties of the coefficients that a kernel is specialised for.
#[derive(Clone, Copy)]
struct CoefficientPattern {
    /// A bit for each tap that the kernel does not read, because its coefficient is zero.
    omitted_taps: usize,
    /// Whether another tap may have a coefficient of zero.
    masks_zeros: bool,
    /// Whether the centre's coefficient may have the greatest magnitude.
    may_use_origin: bool,
}

impl CoefficientPattern {
    const ANY: Self = Self { omitted_taps: 0, masks_zeros: true, may_use_origin: true };

    fn new(weights: &[f32], sample: SampleType) -> Self {
        let is_zero = |&tap: &usize| sample.is_float() && weights[tap] == 0.0;
        let zero_taps = (0..weights.len()).filter(is_zero).map(|tap| 1 << tap).sum();
        // A 5x5 filter has too many patterns of zeros to cache a kernel for each.
        let omitted_taps = if weights.len() == 9 { zero_taps } else { 0 };
        let centre = weights[weights.len() / 2].abs();
        Self {
            omitted_taps,
            masks_zeros: zero_taps != omitted_taps,
            may_use_origin: sample == SampleType::F32
                && weights.iter().all(|weight| weight.abs() <= centre),
        }
    }
}

fn build_kernel<const N: usize>(
    globals: &ProgramGlobals,
    format: FilterFormat,
    edge: Edge,
    pattern: CoefficientPattern,
) {
    let (image, [x, y]) = (GatherImage::input(format.input), position());
    let read_tap = |tap: usize| {
        let [dx, dy] = [tap % N, tap / N].map(|index| index as i32 - N as i32 / 2);
        format.decode(image.cell([x + dx, y + dy], edge))
    };
    let pixels: Vec<PixelLevels> = (0..N * N).map(read_tap).collect();
    let weights = globals.get::<[[f32; N]; N]>("coefficients").to_array().map(Val::to_array);
    let (weights, centre) = (weights.as_flattened(), N * N / 2);
    let total = weights.iter().fold(Val::new(0.0f64), |sum, weight| sum + weight.cast::<f64>());
    // An origin with a smaller weight than another tap would add more error than it removes.
    let is_centre_dominant = weights
        .iter()
        .fold(weights[centre].ne(0.0), |all, weight| all & weight.abs().le(weights[centre].abs()));

    let mode = match format.sample().is_float() {
        true if pattern.masks_zeros => RangeMode::MaskZeroWeight,
        true => RangeMode::Scaled,
        false => RangeMode::Unchecked,
    };

    // The origin of each channel that has one, and the sum of its weights.
    let create_origin = |(channel, &level)| {
        if format.converts_alpha() && channel == format.input.channels - 1 {
            return Some((Origin::new(level, mode), Val::new(1.0)));
        }
        // Only `f32` is precise enough to show that rounding changes a flat image.
        (format.sample() == SampleType::F32 && pattern.may_use_origin)
            .then(|| (Origin::new(level, mode).enable_if(is_centre_dominant), total.cast::<f32>()))
    };
    let origins: Vec<_> = pixels[centre].iter().enumerate().map(create_origin).collect();
    let mut sums = vec![Val::new(0.0f32); origins.len()];
    for tap in (0..N * N).filter(|tap| pattern.omitted_taps >> tap & 1 == 0) {
        for ((sum, &level), origin) in sums.iter_mut().zip(&pixels[tap]).zip(&origins) {
            let term = origin.map_or(level, |(origin, _)| origin.subtract(&[level]));
            *sum = mode.mask_term(term, weights[tap]).mul_add(weights[tap], *sum);
        }
    }
    for (sum, origin) in sums.iter_mut().zip(origins) {
        *sum = origin.map_or(*sum, |(origin, total)| origin.restore(*sum, total));
    }
    write_output(format.encode(sums));
}

impl Intrinsics {
    /// Filters `input` into `output`, which has the same size and element type. `filter` is a
    /// [`Convolve`], or just its 3x3 or 5x5 coefficients.
    pub fn convolve<const N: usize>(
        &self,
        input: impl AsImage,
        mut output: impl AsImageMut,
        filter: impl Into<Convolve<N>>,
    ) -> Result<()> {
        let (filter, _mode) = (filter.into(), DefaultFloatMode::enter());
        let (input, output, format) = FilterFormat::get_views(&input, &mut output)?;
        let weights = filter.coefficients.as_flattened();
        let zero_count = weights.iter().filter(|&&weight| weight == 0.0).count();
        let is_copy = zero_count == N * N - 1 && weights.contains(&1.0);
        let program = filter.create_program(
            format.simplify(is_copy),
            CoefficientPattern::new(weights, format.sample()),
        );
        check_same_shape(input.shape(), output.shape())?;
        self.launch(&program, ProgramEntry::Apply)?.run(input, output)
    }
}

//! The pixel formats of the filters that mix neighbouring pixels: blur, convolution and resize.

use rowforge_ir::Value;

use super::ColorModel;
use super::format::{FormatConstraint, PixelFormat, PixelLevels, SampleType};
use crate::{AnyView, AnyViewMut, AsImage, AsImageMut, Result, Type};

/// The input and output of a filter, which have one element type but may differ in colour model.
///
/// Filters compute on premultiplied colours. The first pass multiplies by a straight alpha as it
/// reads, and the last pass divides by it as it writes.
#[derive(Clone, Copy)]
pub(super) struct FilterFormat {
    pub input: PixelFormat,
    pub output: PixelFormat,
}

impl FilterFormat {
    /// The format of a script for images of `element`s.
    pub fn plain(element: &Type) -> Result<Self> {
        FormatConstraint::ANY.input(element).map(|format| Self { input: format, output: format })
    }

    /// The views of a call's arguments, and their format. The launch checks the output's type.
    pub fn get_views<'a>(
        input: &'a impl AsImage,
        output: &'a mut impl AsImageMut,
    ) -> Result<(AnyView<'a>, AnyViewMut<'a>, Self)> {
        let (input, format) = FormatConstraint::ANY.get_input(input)?;
        let format = Self { input: format, output: format.with_model(output.target_color_model()) };
        // Opaque images share their code with plain ones.
        let format = if format.converts_alpha() { format } else { format.without_conversion() };
        Ok((input, output.as_image_mut()?, format))
    }

    /// Drops two conversions that cancel if the filter `is_copy`, so that a copy is lossless.
    pub fn simplify(self, is_copy: bool) -> Self {
        if is_copy && self.input == self.output { self.without_conversion() } else { self }
    }

    fn without_conversion(self) -> Self {
        let format = self.input.with_model(ColorModel::Plain);
        Self { input: format, output: format }
    }

    pub fn sample(self) -> SampleType {
        self.input.sample
    }

    pub fn converts_alpha(self) -> bool {
        self.input.has_straight_alpha() || self.output.has_straight_alpha()
    }

    /// Whether 16-bit fixed point is precise enough. After a division by a small alpha it is not.
    pub fn allows_fixed_point(self) -> bool {
        self.sample() == SampleType::U8 && !self.converts_alpha()
    }

    /// The number of straight colours that are filtered after the premultiplied channels. They are
    /// the candidates of [`PixelFormat::encode_premultiplied`], which keep a flat `f32` image exact.
    fn candidate_count(self) -> usize {
        let is_straight = self.input.has_straight_alpha() && self.output.has_straight_alpha();
        if is_straight && self.sample() == SampleType::F32 { self.input.channels - 1 } else { 0 }
    }

    /// The format of an image between two passes, which holds the filtered channels as `sample`s.
    pub fn intermediate(self, sample: SampleType) -> PixelFormat {
        PixelFormat::array(sample, self.input.channels + self.candidate_count())
    }

    /// The channels to filter, from a cell of the input.
    pub fn decode(self, cell: Value) -> PixelLevels {
        let mut channels = self.input.decode_premultiplied(cell);
        if self.candidate_count() > 0 {
            channels.extend(&self.input.decode(cell)[..self.candidate_count()]);
        }
        channels
    }

    /// A cell of the output, from the filtered channels.
    pub fn encode(self, channels: PixelLevels) -> Value {
        match channels.split_at(self.output.channels) {
            (pixel, []) => self.output.encode_premultiplied(pixel, &[]),
            (pixel, candidate) => self.output.encode_premultiplied(pixel, &[candidate]),
        }
    }
}

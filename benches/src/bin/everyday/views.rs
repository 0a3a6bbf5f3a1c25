//! Irregular memory layouts: unaligned crops, strides and short rows.

use std::sync::Arc;

use rowforge::AnyView;

use crate::benchmark::prelude::*;
use crate::stencils::sobel_of;

formulas!(
    /// `share` is the weight of `b`, in units of 1/256.
    pub fn faded(a: [u8; 4], b: [u8; 4], share: u16) -> [u8; 4] {
        from_fn(|c| ((a[c] as u16 * (256 - share) + b[c] as u16 * share + 128) >> 8) as u8)
    }

    pub fn stretched(level: u8, black: u8) -> u8 {
        level.saturating_sub(black).saturating_mul(2)
    }

    pub fn rectified(x: f32, residual: f32, gain: f32) -> f32 {
        (x * gain + residual).max(0.0)
    }
);

/// Parts of three RGBA images, each with its own alignment and stride.
pub fn crossfade_crop(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(a: [u8; 4], b: [u8; 4], share: Uniform<u16>) -> [u8; 4] {
        faded(a, b, share)
    }
    let builder_kernel = |k: Scope| {
        let [a, b] = ["a", "b"].map(|name| k.input::<[u8; 4]>(name).cast::<u16>());
        let share = k.param::<u16>("share");
        k.output("out", ((a * (256 - share) + b * share + 128) >> 8).cast::<u8>());
    };
    let part = |left, right| ImageLayout::inset(odd_frame_shape(size), left, right);
    let (a, b, share) = (pixels(part(3, 4), 1)?, pixels(part(13, 29), 30)?, 77u16);
    let variants = KernelVariants::new(macro_kernel, builder_kernel)
        .source(&a)
        .source(&b)
        .param("share", share);
    variants.with_exact_baseline(part(6, 11), move |out| {
        out.zip(&a, &b, |a, b| plain::faded(a, b, share))
    })
}

/// The second channel of packed RGB8, as a plane with a stride of three bytes.
struct Green(Arc<BenchmarkImage<[u8; 3]>>);

impl BenchmarkInput for Green {
    fn view(&self) -> Result<AnyView<'_>> {
        let (bytes, layout) = (self.0.cells.as_slice().as_flattened(), self.0.layout);
        Ok(View::strided(&bytes[1..], layout.shape, &[3, 3 * layout.stride as isize])?.erase())
    }
}

/// A kernel for planes, on a view with gaps between its cells.
pub fn one_channel(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(level: u8, black: Uniform<u8>) -> u8 {
        stretched(level, black)
    }
    let builder_kernel = |k: Scope| {
        let level = k.input::<u8>("level").saturating_sub(k.param::<u8>("black"));
        k.output("out", level.saturating_add(level));
    };
    let (photo, black) = (pixels(frame_shape(size), 1)?, 30u8);
    let variants =
        KernelVariants::new(macro_kernel, builder_kernel).source(&Arc::new(Green(photo.clone())));
    variants.param("black", black).with_exact_baseline(frame_shape(size), move |out| {
        out.map(&photo, |[_, green, _]| plain::stretched(green, black));
    })
}

/// Rows of 13 floats, padded to 16.
pub fn short_rows(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(x: f32, residual: f32, gain: Uniform<f32>) -> f32 {
        rectified(x, residual, gain)
    }
    let builder_kernel = |k: Scope| {
        let sum = k.input::<f32>("x") * k.param::<f32>("gain") + k.input::<f32>("residual");
        k.output("out", sum.max(0.0));
    };
    let (layout, gain) =
        (ImageLayout::inset(select_shape(size, (13, 200_000), (13, 300)), 0, 3), 0.7f32);
    let features = |seed| BenchmarkImage::random(layout, seed, |rng| rng.f32() - 0.499);
    let (xs, residuals) = (features(1)?, features(2)?);
    let variants = KernelVariants::new(macro_kernel, builder_kernel)
        .source(&xs)
        .source(&residuals)
        .param("gain", gain);
    variants.with_exact_baseline(layout, move |out| {
        out.zip(&xs, &residuals, |x, r| plain::rectified(x, r, gain))
    })
}

/// A stencil on a stack of digits, 28 pixels wide.
pub fn short_sobel(size: Size) -> Result<Benchmark> {
    sobel_of(select_shape(size, (28, 28 * 4000), (28, 28 * 8)))
}

/// A matrix of floats, read down its columns.
pub fn transpose(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(at: Coord, matrix: Gather<f32, 2>) -> f32 {
        matrix[(at.y, at.x)]
    }
    let builder_kernel =
        |k: Scope| k.output("out", k.gather::<f32, 2>("matrix").read((k.y(), k.x())));
    let shape = select_shape(size, (2000, 2000), (200, 200));
    let matrix = BenchmarkImage::random(shape, 1, |rng| rng.f32())?;
    KernelVariants::new(macro_kernel, builder_kernel).source(&matrix).with_exact_baseline(
        shape,
        move |out| {
            out.for_each_span(|span, out| {
                let rows = matrix.cells.as_slice().chunks_exact(shape.width());
                out.iter_mut().zip(rows).for_each(|(out, row)| *out = row[span.y]);
            });
        },
    )
}

//! The data that both Rowforge and the plain loops work on.

use std::array::from_fn;
use std::sync::Arc;

use anyhow::Result;
use fastrand::Rng;
use rowforge::{Allocation, AnyView, AnyViewMut, Plain, Shape, View, ViewMut};
use rowforge_benches::Size;

/// Adjacent cells of one row.
#[derive(Clone, Copy)]
pub struct RowSpan {
    pub x: usize,
    pub y: usize,
    pub len: usize,
}

/// The shape for `size`.
pub fn select_shape<S: Into<Shape>>(size: Size, large: S, small: S) -> Shape {
    if size == Size::Large { large } else { small }.into()
}

/// A 4K frame, or a thumbnail.
pub fn frame_shape(size: Size) -> Shape {
    select_shape(size, (3840, 2160), (256, 256))
}

/// As [`frame_shape`], with dimensions that are not a multiple of any vector width.
pub fn odd_frame_shape(size: Size) -> Shape {
    select_shape(size, (3833, 2161), (251, 253))
}

/// One row of cells.
pub fn list_shape(size: Size) -> Shape {
    select_shape(size, 1 << 21, 4096)
}

/// The offset and row stride of an image, in cells. The rows of all layers are consecutive.
#[derive(Clone, Copy)]
pub struct ImageLayout {
    pub shape: Shape,
    pub first: usize,
    pub stride: usize,
}

impl From<Shape> for ImageLayout {
    fn from(shape: Shape) -> Self {
        Self { shape, first: 0, stride: shape.width() }
    }
}

impl ImageLayout {
    /// A crop of a wider image, with margins of `left` and `right` cells.
    pub fn inset(shape: Shape, left: usize, right: usize) -> Self {
        Self { shape, first: left, stride: left + shape.width() + right }
    }

    pub fn rows(self) -> usize {
        self.shape.height() * self.shape.depth()
    }
}

pub struct BenchmarkImage<T: Plain> {
    pub layout: ImageLayout,
    pub cells: Allocation<T>,
}

impl<T: Plain> BenchmarkImage<T> {
    pub fn zeroed(layout: impl Into<ImageLayout>) -> Result<Self> {
        let layout = layout.into();
        Ok(Self { layout, cells: Allocation::new((layout.stride, layout.rows()))? })
    }

    /// An image of `cell` at each column and row, with seeded random numbers.
    pub fn from_fn(
        layout: impl Into<ImageLayout>,
        seed: u64,
        mut cell: impl FnMut(&mut Rng, [usize; 2]) -> T,
    ) -> Result<Arc<Self>> {
        let (mut image, mut rng) = (Self::zeroed(layout)?, Rng::with_seed(seed));
        for (y, row) in image.cells.as_mut_slice().chunks_mut(image.layout.stride).enumerate() {
            row.iter_mut().enumerate().for_each(|(x, slot)| *slot = cell(&mut rng, [x, y]));
        }
        Ok(Arc::new(image))
    }

    pub fn random(
        layout: impl Into<ImageLayout>,
        seed: u64,
        mut cell: impl FnMut(&mut Rng) -> T,
    ) -> Result<Arc<Self>> {
        Self::from_fn(layout, seed, |rng, _| cell(rng))
    }

    /// Gradients with slight noise, so that branches are about as predictable as in a photograph.
    /// `pixel` receives levels from 0 to 1.
    pub fn photo<const N: usize>(
        layout: impl Into<ImageLayout>,
        seed: u64,
        pixel: impl Fn([f32; N]) -> T,
    ) -> Result<Arc<Self>> {
        Self::from_fn(layout, seed, |rng, [x, y]| {
            pixel(from_fn(|channel| {
                let phase = (x * (channel + 1) + y * (4 - channel) + 8 * seed as usize) % 512;
                phase.abs_diff(256) as f32 * (0.93 / 256.0) + 0.06 * rng.f32()
            }))
        })
    }

    #[inline]
    pub fn row(&self, y: usize) -> &[T] {
        let ImageLayout { shape, first, stride } = self.layout;
        &self.cells.as_slice()[first + y * stride..][..shape.width()]
    }

    #[inline]
    pub fn at(&self, span: RowSpan) -> &[T] {
        &self.row(span.y)[span.x..][..span.len]
    }

    pub fn view_mut(&mut self) -> Result<AnyViewMut<'_>> {
        let ImageLayout { shape, first, stride } = self.layout;
        let cells = &mut self.cells.as_mut_slice()[first..];
        Ok(ViewMut::strided(cells, shape, &[1, stride as isize])?.erase())
    }
}

pub fn byte(level: f32) -> u8 {
    (level * 255.0) as u8
}

pub fn to_word(level: f32) -> u16 {
    (level * 65535.0) as u16
}

/// A photograph with `N` bytes to a pixel.
pub fn pixels<const N: usize>(
    layout: impl Into<ImageLayout>,
    seed: u64,
) -> Result<Arc<BenchmarkImage<[u8; N]>>> {
    BenchmarkImage::photo(layout, seed, |levels| levels.map(byte))
}

/// A photograph with one byte to a pixel.
pub fn plane(layout: impl Into<ImageLayout>, seed: u64) -> Result<Arc<BenchmarkImage<u8>>> {
    BenchmarkImage::photo(layout, seed, |[level]| byte(level))
}

/// A kernel's input, with the element type erased.
pub trait BenchmarkInput {
    fn view(&self) -> Result<AnyView<'_>>;
}

impl<T: Plain> BenchmarkInput for BenchmarkImage<T> {
    fn view(&self) -> Result<AnyView<'_>> {
        let ImageLayout { shape, first, stride } = self.layout;
        Ok(View::strided(&self.cells.as_slice()[first..], shape, &[1, stride as isize])?.erase())
    }
}

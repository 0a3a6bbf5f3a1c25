//! Borrowed frames, and the validation of their planes.

use super::layout::{BufferLayout, YuvLayout};
use crate::{Error, Result, Shape, View, ViewMut};

const PLANE_NAMES: [&str; 3] = ["the Y plane", "the U plane", "the V plane"];
const INTERLEAVED_NAME: &str = "the plane of U and V";

/// The samples of one plane. `B` is `&[u8]` or `&mut [u8]`.
#[derive(Clone, Copy, Debug)]
pub struct Plane<B> {
    /// The bytes, starting at the first sample. The slice may end with the last sample.
    pub bytes: B,
    /// The distance between rows, in bytes.
    pub row_stride: usize,
    /// The distance between adjacent samples of a row, in bytes.
    pub pixel_stride: usize,
}

/// The size of the U and V planes.
fn chroma_shape(shape: Shape) -> Shape {
    (shape.width().div_ceil(2), shape.height().div_ceil(2)).into()
}

fn check_interleaved(layout: YuvLayout) -> Result<()> {
    if layout.is_interleaved() {
        return Ok(());
    }
    let (found, expected) = (format!("{layout:?}"), "`Nv12` or `Nv21` for a frame in two planes");
    Err(Error::InvalidOption { name: "layout", found, expected })
}

impl<B: AsRef<[u8]>> Plane<B> {
    /// Checks that the plane holds `shape` cells of `size` bytes, and returns the strides of their
    /// view.
    fn validate_strides(&self, name: &str, shape: Shape, size: usize) -> Result<[isize; 2]> {
        let what = || format!("{name} of {shape} samples");
        let span = |len: usize, stride: usize| len.saturating_sub(1).saturating_mul(stride);
        let row = span(shape.width(), self.pixel_stride).saturating_add(size);
        let needed = span(shape.height(), self.row_stride).saturating_add(row);
        let found = self.bytes.as_ref().len();
        if shape.cells() == 0 {
            Ok([size as isize, 0])
        } else if self.pixel_stride < size {
            let what = format!("{} with a pixel stride of {}", what(), self.pixel_stride);
            let reason = "the pixel stride must be at least 1, or 2 for interleaved U and V";
            Err(Error::Layout { what, reason })
        } else if shape.height() > 1 && self.row_stride < row {
            let what = format!("{} with a row stride of {}", what(), self.row_stride);
            Err(Error::Layout { what, reason: "the row stride is less than the length of a row" })
        } else if found < needed {
            Err(Error::TooShort { what: what(), needed, found })
        } else {
            Ok([self.pixel_stride, self.row_stride].map(|stride| stride as isize))
        }
    }
}

impl<'a> Plane<&'a [u8]> {
    fn view(self, name: &str, shape: Shape) -> Result<View<'a, u8>> {
        View::from_bytes(self.bytes, shape, &self.validate_strides(name, shape, 1)?)
    }

    /// Each row from its first sample to its last, with the bytes between them.
    fn rows(self, name: &str, shape: Shape) -> Result<View<'a, u8>> {
        let [pixel_stride, row_stride] = self.validate_strides(name, shape, 1)?;
        let width =
            (shape.width() * pixel_stride as usize).saturating_sub(pixel_stride as usize - 1);
        View::from_bytes(self.bytes, (width, shape.height()), &[1, row_stride])
    }
}

impl<'a> Plane<&'a mut [u8]> {
    fn view<T: crate::Plain + bytemuck::Pod>(
        self,
        name: &str,
        shape: Shape,
    ) -> Result<ViewMut<'a, T>> {
        let strides = self.validate_strides(name, shape, size_of::<T>())?;
        ViewMut::from_bytes(self.bytes, shape, &strides)
    }
}

/// A borrowed, read-only frame with 4:2:0 chroma.
#[derive(Clone, Copy, Debug)]
pub struct Yuv<'a> {
    planes: [View<'a, u8>; 3],
    /// Whether samples of U and of V are two bytes apart.
    pub(super) has_interleaved_chroma: bool,
}

impl<'a> Yuv<'a> {
    /// A frame of this width and height in one buffer. Fails if the length of `bytes` indicates
    /// padding, as in a decoder's 1920x1088 buffer for a 1920x1080 frame: use
    /// [`with_slice_height`](Self::with_slice_height) for such a buffer.
    pub fn new(layout: YuvLayout, bytes: &'a [u8], size: (usize, usize)) -> Result<Self> {
        Self::with_stride(layout, bytes, size, layout.align_stride(size.0))
    }

    /// As [`new`](Self::new), with rows of Y that are `row_stride` bytes apart. Rows of interleaved
    /// chroma have the same stride, and rows of planar chroma half of it, padded as `layout` specifies.
    pub fn with_stride(
        layout: YuvLayout,
        bytes: &'a [u8],
        size: (usize, usize),
        row_stride: usize,
    ) -> Result<Self> {
        let frame = Self::with_slice_height(layout, bytes, size, row_stride, size.1)?;
        layout.check_padding(bytes.len(), size, row_stride).map(|()| frame)
    }

    /// As [`with_stride`](Self::with_stride), where the Y plane has `slice_height` rows, padding
    /// included, and each chroma plane half as many. `bytes` may have any trailing data.
    pub fn with_slice_height(
        layout: YuvLayout,
        bytes: &'a [u8],
        size: (usize, usize),
        row_stride: usize,
        slice_height: usize,
    ) -> Result<Self> {
        let buffer = layout.locate_planes(size, row_stride, slice_height)?;
        let chroma = buffer.chroma_offsets.map(|offset| Plane {
            bytes: bytes.get(offset..).unwrap_or_default(),
            row_stride: buffer.chroma_stride,
            pixel_stride: 1 + usize::from(layout.is_interleaved()),
        });
        Self::from_memory_order(layout, Plane { bytes, row_stride, pixel_stride: 1 }, chroma, size)
    }

    /// An NV12 or NV21 frame from its Y plane and its plane of interleaved chroma, whose
    /// `pixel_stride` is the distance between pairs: normally 2.
    pub fn from_two_planes(
        layout: YuvLayout,
        [y, pairs]: [Plane<&'a [u8]>; 2],
        size: (usize, usize),
    ) -> Result<Self> {
        check_interleaved(layout)?;
        pairs.validate_strides(INTERLEAVED_NAME, chroma_shape(size.into()), 2)?;
        let second = Plane { bytes: pairs.bytes.get(1..).unwrap_or_default(), ..pairs };
        Self::from_memory_order(layout, y, [pairs, second], size)
    }

    fn from_memory_order(
        layout: YuvLayout,
        y: Plane<&'a [u8]>,
        [first, second]: [Plane<&'a [u8]>; 2],
        size: (usize, usize),
    ) -> Result<Self> {
        let planes = if layout.is_v_first() { [y, second, first] } else { [y, first, second] };
        Self::from_planes(planes, size)
    }

    /// A frame from its Y, U and V planes, as in Android's `YUV_420_888`. The planes may overlap.
    pub fn from_planes([y, u, v]: [Plane<&'a [u8]>; 3], size: (usize, usize)) -> Result<Self> {
        let (shape, has_interleaved_chroma) =
            (size.into(), u.pixel_stride == 2 && v.pixel_stride == 2);
        let chroma = if has_interleaved_chroma { Plane::rows } else { Plane::<&[u8]>::view };
        let planes = [
            y.view(PLANE_NAMES[0], shape)?,
            chroma(u, PLANE_NAMES[1], chroma_shape(shape))?,
            chroma(v, PLANE_NAMES[2], chroma_shape(shape))?,
        ];
        Ok(Self { planes, has_interleaved_chroma })
    }

    /// The frame's width and height.
    pub fn shape(&self) -> Shape {
        self.planes[0].shape()
    }

    /// The Y, U and V sources of the [script](super::YuvToRgb::script). If U and V both have a pixel
    /// stride of 2, their views include the bytes between the samples.
    pub fn views(&self) -> (View<'a, u8>, View<'a, u8>, View<'a, u8>) {
        self.planes.into()
    }
}

/// A mutably borrowed frame with 4:2:0 chroma. Bytes between its samples are never written.
#[derive(Debug)]
pub struct YuvMut<'a> {
    pub(super) luma: ViewMut<'a, u8>,
    pub(super) chroma: ChromaMut<'a>,
}

#[derive(Debug)]
pub(super) enum ChromaMut<'a> {
    /// U and V.
    Planes([ViewMut<'a, u8>; 2]),
    Pairs {
        pairs: ViewMut<'a, [u8; 2]>,
        is_v_first: bool,
    },
}

/// Splits `bytes` at `offset`, or at its end if that is earlier.
fn split_saturating(bytes: &mut [u8], offset: usize) -> (&mut [u8], &mut [u8]) {
    bytes.split_at_mut(offset.min(bytes.len()))
}

impl<'a> YuvMut<'a> {
    /// As [`Yuv::new`].
    pub fn new(layout: YuvLayout, bytes: &'a mut [u8], size: (usize, usize)) -> Result<Self> {
        Self::with_stride(layout, bytes, size, layout.align_stride(size.0))
    }

    /// As [`Yuv::with_stride`].
    pub fn with_stride(
        layout: YuvLayout,
        bytes: &'a mut [u8],
        size: (usize, usize),
        row_stride: usize,
    ) -> Result<Self> {
        let buffer_len = bytes.len();
        let frame = Self::with_slice_height(layout, bytes, size, row_stride, size.1)?;
        layout.check_padding(buffer_len, size, row_stride).map(|()| frame)
    }

    /// As [`Yuv::with_slice_height`].
    pub fn with_slice_height(
        layout: YuvLayout,
        bytes: &'a mut [u8],
        size: (usize, usize),
        row_stride: usize,
        slice_height: usize,
    ) -> Result<Self> {
        let BufferLayout { chroma_stride, chroma_offsets: [first, second], .. } =
            layout.locate_planes(size, row_stride, slice_height)?;
        let (luma, rest) = split_saturating(bytes, first);
        let y = Plane { bytes: luma, row_stride, pixel_stride: 1 };
        let chroma = |bytes, pixel_stride| Plane { bytes, row_stride: chroma_stride, pixel_stride };
        if layout.is_interleaved() {
            return Self::from_two_planes(layout, [y, chroma(rest, 2)], size);
        }
        let (mut u, mut v) = split_saturating(rest, second - first);
        if layout.is_v_first() {
            (u, v) = (v, u);
        }
        Self::from_planes([y, chroma(u, 1), chroma(v, 1)], size)
    }

    /// As [`Yuv::from_two_planes`].
    pub fn from_two_planes(
        layout: YuvLayout,
        [y, pairs]: [Plane<&'a mut [u8]>; 2],
        size: (usize, usize),
    ) -> Result<Self> {
        check_interleaved(layout)?;
        let luma = y.view(PLANE_NAMES[0], size.into())?;
        let pairs = pairs.view(INTERLEAVED_NAME, chroma_shape(size.into()))?;
        Ok(Self { luma, chroma: ChromaMut::Pairs { pairs, is_v_first: layout.is_v_first() } })
    }

    /// A frame from its Y, U and V planes.
    pub fn from_planes([y, u, v]: [Plane<&'a mut [u8]>; 3], size: (usize, usize)) -> Result<Self> {
        let (luma, half) = (y.view(PLANE_NAMES[0], size.into())?, chroma_shape(size.into()));
        Ok(Self {
            luma,
            chroma: ChromaMut::Planes([
                u.view(PLANE_NAMES[1], half)?,
                v.view(PLANE_NAMES[2], half)?,
            ]),
        })
    }

    /// The frame's width and height.
    pub fn shape(&self) -> Shape {
        self.luma.shape()
    }
}

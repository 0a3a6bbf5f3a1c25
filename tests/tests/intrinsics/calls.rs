//! The operations from one image to another, each as a function.

use std::sync::LazyLock;

use rowforge::intrinsics::*;
use rowforge::{Allocation, AnyView, AnyViewMut, Edge, Result};

use crate::test_image::{TestImage, get_format};

pub type IntrinsicCall = fn(&Intrinsics, AnyView<'_>, AnyViewMut<'_>) -> Result<()>;

static CUBE: LazyLock<Allocation<[u8; 4]>> = LazyLock::new(|| {
    let cells = TestImage::random(&get_format::<[u8; 4]>(), [27, 1], 1);
    Allocation::from_slice(cells.bytes.as_chunks().0, [3; 3]).unwrap()
});

/// The operations whose input and output have one size and element type.
pub const SAME_SIZE: [(&str, IntrinsicCall); 8] = [
    ("blur", |ops, input, out| ops.blur(input, out, 6.5)),
    ("wrapped blur", |ops, input, out| ops.blur(input, out, Blur::new(3.0).edge(Edge::Wrap))),
    ("convolve", |ops, input, out| ops.convolve(input, out, Convolve::<5>::BOX)),
    ("color_matrix", |ops, input, out| ops.color_matrix(input, out, &ColorMatrix::GREYSCALE)),
    ("blend", |ops, input, out| ops.blend(input, out, Blend::SrcAtop)),
    ("alpha", |ops, input, out| ops.alpha(input, out, Alpha::Premultiply)),
    ("lut", |ops, input, out| ops.lut(input, out, &Lut::from_fn(|_, level| !level))),
    ("lut3d", |ops, input, out| ops.lut3d(input, out, &*CUBE)),
];

pub const RESIZE: IntrinsicCall = |ops, input, out| ops.resize(input, out, Resize::BICUBIC);

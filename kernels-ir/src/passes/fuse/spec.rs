//! The input and the output of the fusion pass.

use super::KernelSummary;
use crate::id::Table;
use crate::kernel::{Axis, PortId};
use crate::{BuildError, Kernel, Type, define_id};

define_id!(
    /// Identifies the memory behind a port.
    ImageId,
    "image"
);

/// The images that one port of a call is connected to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortBinding {
    /// The image that the port reads or writes.
    pub image: ImageId,
    /// For an output, the image that supplies its initial cells; zeros if there is none.
    pub old: Option<ImageId>,
}

/// One use of a kernel in a [`FusionSpec`].
#[derive(Clone, Copy, Debug)]
pub struct FusedCall<'a> {
    /// The kernel.
    pub summary: &'a KernelSummary,
    /// The binding of each port.
    pub bindings: &'a Table<PortId, PortBinding>,
    /// Whether the kernel runs for the current cell. In either case it is inlined wherever a later call
    /// gathers its outputs, which requires that [`KernelSummary::can_inline_at_reads`] holds.
    pub runs_at_current_cell: bool,
}

/// The memory layout of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageLayout {
    /// The whole image, with interleaved scalars.
    Whole,
    /// A line buffer. A [`FusedParam::Shift`] is added to the coordinates of each gather.
    LineBuffer,
    /// As a `LineBuffer`, with each scalar of a cell in a plane of its own.
    PlanarLineBuffer,
}

/// An image's cell type and layout.
#[derive(Clone, Debug)]
pub struct ImageSpec {
    /// The prefix of the names of the image's ports.
    pub name: String,
    /// The cell type.
    pub ty: Type,
    /// The layout, if the image is stored in memory.
    pub layout: ImageLayout,
}

/// The calls to fuse, and their images.
#[derive(Clone, Debug)]
pub struct FusionSpec<'a> {
    /// The name of the fused kernel.
    pub name: &'a str,
    /// Every image.
    pub images: &'a Table<ImageId, ImageSpec>,
    /// The calls, each after those whose outputs it reads. At most one may have an accumulator.
    pub calls: Vec<FusedCall<'a>>,
    /// The images whose current cells are stored, each with the image that it is stored in.
    pub stores: &'a [(ImageId, ImageId)],
}

/// The value that the launcher must store in a parameter of a fused kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FusedParam {
    /// The parameter block of the call with this index.
    Block(usize),
    /// The `i32` size of a whole image.
    Size(ImageId, Axis),
    /// The `i32` offset from a coordinate in an image to the coordinate in its line buffer.
    Shift(ImageId, Axis),
}

/// The memory that a port of a fused kernel takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImagePlane {
    /// The image.
    pub image: ImageId,
    /// The index of the scalar, if the image is planar; else 0.
    pub leaf: usize,
}

/// A fused kernel, and the sources of its arguments.
#[derive(Clone, Debug)]
pub struct Fused {
    /// The kernel, or the limit that it exceeds.
    pub kernel: Result<Kernel, BuildError>,
    /// The memory of each port.
    pub planes: Table<PortId, ImagePlane>,
    /// The value at each offset of the parameter block.
    pub uniforms: Vec<(u32, FusedParam)>,
}

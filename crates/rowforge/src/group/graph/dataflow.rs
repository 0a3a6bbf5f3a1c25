//! The dataflow graph: closures and the images between them, with no reference to scripts.

use std::ops::Range;

use rowforge_ir::define_id;
use rowforge_ir::fuse::{ImageId, KernelSummary, PortBinding};
use rowforge_ir::id::Table;
use rowforge_ir::kernel::{KernelData, PortId, PortKind};

use super::shapes::{ShapeId, Shapes};
use crate::script::AnyShared;
use crate::{Error, Kernel, Type};

define_id!(
    /// Identifies a closure.
    ClosureId,
    "closure"
);

/// An image, and the image whose memory it is stored in.
pub type Store = (ImageId, ImageId);

#[derive(Debug, Default)]
pub struct DataflowGraph {
    pub name: String,
    /// The run's arguments come first, in port order.
    pub images: Table<ImageId, GraphImage>,
    pub closures: Table<ClosureId, ClosureNode>,
    pub segments: Vec<Segment>,
    pub shapes: Shapes,
    /// The first segment in which each shape is known; `None` if it is known before the run starts.
    pub shape_known_from: Table<ShapeId, Option<usize>>,
    /// The stores to the group's outputs, in declaration order.
    pub stores: Vec<Store>,
}

/// Consecutive closures whose uniforms and globals are all known before the first of them runs.
#[derive(Debug, Default)]
pub struct Segment {
    pub closures: Range<usize>,
    /// This segment's part of [`DataflowGraph::stores`].
    pub stores: Vec<Store>,
    /// Stores to [`ImageSource::Copy`] images, which ignore the launch's range.
    pub copies: Vec<Store>,
}

#[derive(Clone, Debug)]
pub struct GraphImage {
    pub name: String,
    pub ty: Type,
    pub shape: ShapeId,
    pub source: ImageSource,
    /// The closure that produces the image or, without one, its first reader.
    pub owner: Option<ClosureId>,
    /// The first segment in which a future's memory is known; `None` for other sources.
    pub known_from: Option<usize>,
}

/// The origin of an image's memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImageSource {
    /// An argument of the run.
    Host,
    /// An intermediate, which has memory only if the plan stores it.
    Private,
    /// An allocation that the group keeps alive.
    Constant(AnyShared),
    /// The allocation that a global refers to after a closure has run.
    Future,
    /// An allocation that the run creates and then binds to a global.
    Copy,
    /// A global that supplies one port of one closure. The image's `shape` is unused.
    Script,
}

impl GraphImage {
    pub fn is_private(&self) -> bool {
        self.source == ImageSource::Private
    }

    /// Whether each use of the image needs a dynamic borrow.
    pub fn is_shared(&self) -> bool {
        matches!(self.source, ImageSource::Constant(_) | ImageSource::Future)
    }
}

#[derive(Debug)]
pub struct ClosureNode {
    /// The callee's name and the closure's index.
    pub name: String,
    /// The code for one cell, with every parameter of the call. For an invokable this is only the
    /// interface: its own buffers, then one buffer for each overridden global.
    pub kernel: KernelData,
    /// The callee's unmodified kernel.
    pub original_kernel: Kernel,
    pub summary: KernelSummary,
    pub port_bindings: Table<PortId, PortBinding>,
    pub shape: ShapeId,
    pub segment: usize,
    /// Whether it reads memory that other segments may modify, so that it cannot be inlined into them.
    pub is_pinned: bool,
    /// Whether a later closure uses one of its futures or can observe its effects.
    pub is_observed: bool,
    pub is_invokable: bool,
}

impl ClosureNode {
    pub fn ports(&self) -> impl Iterator<Item = (PortId, PortKind, PortBinding)> + Clone {
        self.kernel.ports.iter().map(|(id, port)| (id, port.kind, self.port_bindings[id]))
    }

    /// The images written element-wise.
    pub fn outputs(&self) -> impl Iterator<Item = ImageId> + Clone {
        self.ports()
            .filter(|&(_, kind, _)| kind == PortKind::Output)
            .map(|(.., binding)| binding.image)
    }

    /// The images read element-wise.
    pub fn inputs(&self) -> impl Iterator<Item = ImageId> + Clone {
        self.ports().filter_map(|(_, kind, binding)| match kind {
            PortKind::Input => Some(binding.image),
            _ => binding.old,
        })
    }

    /// The images read at arbitrary indices.
    pub fn gathers(&self) -> impl Iterator<Item = (PortId, ImageId)> + Clone {
        let gathers = self.ports().filter(|(_, kind, _)| matches!(kind, PortKind::Gather(_)));
        gathers.map(|(port, _, binding)| (port, binding.image))
    }

    /// Adds the closure's name to `error`. A fault already names its kernel, and no closure causes a
    /// cancellation.
    #[cold]
    pub fn add_context(&self, error: Error) -> Error {
        match error {
            Error::Fault(_) | Error::Cancelled | Error::DeadlineExceeded => error,
            _ => wrap_in_closure(&self.name, error),
        }
    }
}

pub fn wrap_in_closure(closure: &str, error: Error) -> Error {
    Error::InClosure { closure: closure.to_owned(), error: Box::new(error) }
}

impl DataflowGraph {
    /// Adds the name of the [owner](GraphImage::owner) of `image` to `error`.
    #[cold]
    pub fn add_context(&self, image: ImageId, error: Error) -> Error {
        match self.images[image].owner {
            Some(closure) => self.closures[closure].add_context(error),
            None => error,
        }
    }

    /// The closure that computes `image`, if that is an intermediate.
    pub fn producer(&self, image: ImageId) -> Option<ClosureId> {
        self.images[image].owner.filter(|_| self.images[image].is_private())
    }
}

//! The mutable state of a run, which later runs reuse to avoid allocating.

use std::ops::Range;

use rowforge_ir::analysis::Interval;
use rowforge_ir::fuse::ImageId;
use rowforge_ir::id::{Id, Table};
use rustc_hash::FxHashMap;

use crate::Allocation;
use crate::exec::EMPTY_VIEW;
use crate::group::compile::CompiledGroup;
use crate::group::graph::{ImageSource, ShapeId};
use crate::memory::raw::raw_view::{AXES, RawView};
use crate::script::{AnyShared, BorrowGuard};

pub type CacheLine = [u8; 64];
pub type Region = [Range<u32>; AXES];

/// The value of a shape in one run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub dims: [u32; AXES],
    pub level_and_face: [u16; 2],
}

#[derive(Debug, Default)]
pub struct Workspace {
    pub uniforms: Vec<u8>,
    /// For each plane that a stage may currently use, memory of its image's type and shape. The memory
    /// is borrowed for the run, exclusively if any stage writes it.
    pub views: Vec<RawView>,
    pub extents: Table<ShapeId, Extent>,
    /// For each stage, the cells to compute, which are within its extent.
    pub regions: Vec<Region>,
    /// For each dependence, along x and y.
    pub offsets: Vec<[Interval; 2]>,
    /// The memory of private planes.
    pub buffers: Vec<Option<Allocation<CacheLine>>>,
    /// The allocations of futures and copies, and the borrows of the current segment.
    pub allocations: FxHashMap<ImageId, AnyShared>,
    pub borrows: Vec<BorrowGuard>,
    /// Scratch space for evaluating a footprint.
    pub intervals: Vec<Interval>,
    /// Scratch space for the views of one stage's ports.
    pub stage_views: Vec<RawView>,
}

impl Workspace {
    pub fn new(program: &CompiledGroup) -> Self {
        let mut views = vec![EMPTY_VIEW; program.planes.all.len()];
        for (image, view) in program.graph.images.values().zip(&mut views) {
            if let ImageSource::Constant(shared) = &image.source {
                *view = *shared.raw_view();
            }
        }
        Self {
            uniforms: program.linkage.uniforms.clone(),
            views,
            extents: program.graph.shapes.parallel(Extent::default()),
            regions: vec![Region::default(); program.compiled_stages.len()],
            offsets: vec![[Interval::default(); 2]; program.dependences.len()],
            buffers: (0..program.planes.buffer_count).map(|_| None).collect(),
            ..Self::default()
        }
    }

    pub fn image_dims(&self, program: &CompiledGroup, image: ImageId) -> [u32; AXES] {
        match &program.graph.images[image] {
            private if private.is_private() => self.extents[private.shape].dims,
            _ => self.views[image.index()].dims,
        }
    }

    /// The total size of `buffers`.
    pub fn bytes(&self) -> usize {
        self.buffers.iter().flatten().map(|buffer| size_of_val(buffer.as_slice())).sum()
    }
}

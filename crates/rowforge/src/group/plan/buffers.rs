//! Assigns the stored intermediates to buffers, reusing a buffer after its last reader.

use rowforge_ir::define_id;
use rowforge_ir::fuse::{self, ImageId, ImageLayout};
use rowforge_ir::id::{Id, Table};
use rowforge_ir::kernel::PortKind;
use rustc_hash::FxHashMap;

use super::stages::Plan;
use crate::group::graph::DataflowGraph;

define_id!(
    /// Identifies an image in memory, or one scalar of a planar image. The plane of an image that is
    /// not private has that image's index.
    PlaneId,
    "plane"
);

#[derive(Debug)]
pub struct PlaneTable {
    pub all: Table<PlaneId, PlaneInfo>,
    /// The private planes that each stage writes.
    pub written: Vec<Vec<PlaneId>>,
    /// The number of distinct buffers.
    pub buffer_count: usize,
    first: Table<ImageId, Option<PlaneId>>,
}

#[derive(Clone, Copy, Debug)]
pub struct PlaneInfo {
    pub image: ImageId,
    /// The size of a cell in bytes.
    pub size: usize,
    /// The writing stage, and the plane's index in that stage's `written`; `None` unless private.
    pub writer: Option<(usize, usize)>,
    /// The buffer that stores the plane when it is not line-buffered.
    pub buffer: usize,
    /// Whether the plane must be zeroed, since its writer may skip cells.
    pub is_scattered: bool,
}

impl PlaneTable {
    pub fn new(
        graph: &DataflowGraph,
        plan: &Plan,
        images: &Table<ImageId, fuse::ImageSpec>,
    ) -> Self {
        let mut table = Self {
            all: Table::default(),
            written: Vec::new(),
            buffer_count: 0,
            first: images.parallel(None),
        };
        for (image, graph_image) in graph.images.iter() {
            let size = graph_image.ty.size();
            let plane = table.all.push(PlaneInfo {
                image,
                size,
                writer: None,
                buffer: 0,
                is_scattered: false,
            });
            table.first[image] = (!graph_image.is_private()).then_some(plane);
        }
        let mut last_uses = FxHashMap::default();
        for (index, stage) in plan.stages.iter().enumerate() {
            let ports = stage.members.iter().flat_map(|&(id, _)| graph.closures[id].ports());
            let accessed = ports
                .map(|(.., binding)| binding.image)
                .chain(stage.stores.iter().map(|store| store.0));
            last_uses.extend(accessed.map(|image| (image, index)));
        }
        // The stages of a batch run interleaved, so buffers are freed only at the end of a batch.
        let (mut free, mut freed_by) = (Vec::new(), vec![Vec::new(); plan.stages.len()]);
        for (index, stage) in plan.stages.iter().enumerate() {
            let ports = stage.members.iter().flat_map(|&(id, _)| graph.closures[id].ports());
            let scatters =
                ports.filter(|&(_, kind, _)| kind.is_written() && kind != PortKind::Output);
            let stored = stage.stores.iter().map(|&(_, image)| (image, false));
            let (mut written, private_candidates) =
                (Vec::new(), stored.chain(scatters.map(|(.., binding)| (binding.image, true))));
            for (image, is_scattered) in
                private_candidates.filter(|&(image, _)| graph.images[image].is_private())
            {
                table.first[image] = Some(PlaneId::new(table.all.len()));
                for size in plane_sizes(&images[image]) {
                    let buffer = free.pop().unwrap_or(table.buffer_count);
                    table.buffer_count = table.buffer_count.max(buffer + 1);
                    freed_by[last_uses[&image]].push(buffer);
                    let writer = Some((index, written.len()));
                    written.push(table.all.push(PlaneInfo {
                        image,
                        size,
                        writer,
                        buffer,
                        is_scattered,
                    }));
                }
            }
            table.written.push(written);
            if let Ok(batch) = plan.batches.binary_search_by_key(&(index + 1), |batch| batch.end) {
                free.extend(freed_by[plan.batches[batch].clone()].iter().flatten());
            }
        }
        table
    }

    pub fn id(&self, fuse::ImagePlane { image, leaf }: fuse::ImagePlane) -> PlaneId {
        PlaneId::new(
            self.first[image].expect("an earlier stage stores each image that is read").index()
                + leaf,
        )
    }
}

fn plane_sizes(image: &fuse::ImageSpec) -> Vec<usize> {
    match image.layout {
        ImageLayout::PlanarLineBuffer => {
            image.ty.leaves().iter().map(|leaf| leaf.scalar.size()).collect()
        }
        _ => vec![image.ty.size()],
    }
}

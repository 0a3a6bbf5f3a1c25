//! The plan: the stages of a group, and their order.
//!
//! A *stage* is one row loop. A *batch* is one launch: its last stage covers each cell once, and the
//! earlier stages compute that stage's inputs into line buffers, just ahead of it.

use std::ops::Range;

use rowforge_ir::kernel::PortId;

use crate::Edge;
use crate::group::graph::{ClosureId, DataflowGraph, ShapeId, Store};

#[derive(Debug, Default)]
pub struct Plan {
    /// In execution order.
    pub stages: Vec<Stage>,
    pub batches: Vec<Range<usize>>,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub shape: ShapeId,
    pub segment: usize,
    /// The closures, each with whether it runs for the current cell as well as at each gather of it.
    pub members: Vec<(ClosureId, bool)>,
    /// The stored images, each with its destination.
    pub stores: Vec<Store>,
    /// The reads by later stages of the stored intermediates, sorted.
    pub uses: Vec<StageRead>,
    pub coverage: Coverage,
    pub boundary: Boundary,
    /// Whether the stage is the unmodified row loop of one closure.
    pub is_unfused: bool,
}

/// All reads of one stage's results by one later stage.
#[derive(Debug)]
pub struct Dependence {
    pub reader: usize,
    pub reads_current_cell: bool,
    pub taps: Vec<(ClosureId, PortId)>,
    /// The edge rules of `taps`, along x and y.
    pub edges: [Vec<Edge>; 2],
}

impl Stage {
    pub fn dependences(&self, graph: &DataflowGraph) -> impl Iterator<Item = Dependence> {
        self.uses.chunk_by(|a, b| a.stage == b.stage).map(|reads| {
            let taps: Vec<_> = reads.iter().filter_map(|read| read.taps).collect();
            let edges = [0, 1].map(|axis| {
                let uses = |edge: &Edge, &(closure, port): &(ClosureId, PortId)| {
                    graph.closures[closure].summary.footprint(port).edges[axis].contains(edge)
                };
                Edge::ALL
                    .into_iter()
                    .filter(|edge| taps.iter().any(|tap| uses(edge, tap)))
                    .collect()
            });
            let reads_current_cell = taps.len() < reads.len();
            Dependence { reader: reads[0].stage, reads_current_cell, taps, edges }
        })
    }
}

/// The limit on fusing one closure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fusion {
    Free,
    /// The closure may be fused with its producers, but not with its readers.
    Cut,
    Unfused,
}

/// The cells that a stage computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// The cells in the launch's range.
    Range,
    /// The cells that later stages of the same segment read.
    Demand,
    Whole,
}

/// A stage's read of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StageRead {
    pub stage: usize,
    /// The gather port that reads the image; `None` for a read of the current cell.
    pub taps: Option<(ClosureId, PortId)>,
}

/// The reason why a stage is not fused with its readers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    /// The stage stores outputs of the group.
    Output,
    /// The stage copies an image to a new allocation for a global.
    Copy,
    /// The stage overwrites an input that other stages read.
    InPlace,
    /// The stage's result is copied by an `InPlace` stage.
    BeforeInPlace,
    /// The stage has side effects, or is a reduction.
    Effects,
    /// The stage is an invokable.
    Invokable,
    /// This closure reads neighbouring cells, which are too expensive to recompute.
    Stencil(ClosureId),
    /// This closure reads the result with an unbounded footprint.
    FarRead(ClosureId),
    /// Several stages read the result, which is too expensive to recompute in each.
    Shared,
    /// A reader is in a later segment.
    LaterSegment,
    /// The reader is serial, and so is not tiled.
    ReadSerially,
    /// The fused kernel would exceed a limit.
    Limit,
    /// Fusion is disabled for the closure or for a reader.
    Unfused,
}

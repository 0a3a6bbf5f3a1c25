//! Memory accesses. [`select`] chooses the form of each read, and the other modules emit the forms.

mod contiguous;
mod gather;
mod index;
mod scatter;
mod select;
mod speculative;
mod window;

use std::collections::BTreeMap;

use rowforge_ir::Scalar;
use rowforge_ir::analysis::Interval;
use rowforge_ir::id::Id;
use rowforge_ir::kernel::{Address, PortId};
use rowforge_ir::op::{BinaryOp::*, CompareOp, Edge};
use rustc_hash::FxHashMap;

pub use self::contiguous::StridedCells;
pub use self::index::IndexAnalysis;
pub use self::scatter::sum_tally_amounts;
use self::select::{AccessPlan, AccessSelector, NeighborOffsets};
use super::Vectorizer;
use crate::vir::{Args, LaneAccess, NodeId, Sign};

/// An access to one scalar of a buffer, whose coordinates are nodes.
pub struct BufferAccess {
    address: Address,
    coords: Args,
    edges: [Edge; 3],
    ty: Scalar,
    cell_size: u32,
}

/// The information that reads of buffers share.
#[derive(Default)]
pub struct MemoryState {
    neighbor_offsets: NeighborOffsets,
    /// The cells of each speculative load, by its coordinates.
    speculative_loads: FxHashMap<(PortId, Args, [Edge; 3]), StridedCells>,
    /// The last row that is read through each window.
    prefetch_bases: BTreeMap<usize, window::PrefetchBase>,
}

impl Vectorizer<'_> {
    pub fn read(&mut self, address: Address, edges: [Edge; 3], ty: Scalar) -> NodeId {
        let (port, mut read) =
            (&self.kernel.ports[address.port], self.convert_address(address, edges, ty));
        if port.kind.is_written() {
            let unused = self.graph.constant(Scalar::I32, 0);
            let bits = self.emit_lane_access(LaneAccess::Load(ty), &read, [unused; 2]);
            return self.decode_bits(bits, ty);
        }
        for axis in (0..read.coords.len()).filter(|&axis| edges[axis] == Edge::Clamp) {
            let dim = self.dim(address.port, axis);
            read.coords[axis] = IndexAnalysis::new(&mut self.graph, self.position.x)
                .strip_clamps(read.coords[axis], dim);
        }
        let mut selector = AccessSelector {
            graph: &mut self.graph,
            port,
            mapping: self.mapping,
            position: &self.position,
            may_exit_early: self.loops.early_exit_depth > 0,
            windows: &mut self.accesses.windows,
            neighbor_offsets: &mut self.memory.neighbor_offsets,
            fixpoint: self.fixpoint,
        };
        let plan = selector.select(&mut read);
        self.accesses.record_read(address, &plan, self.graph[read.coords[0]].varying);
        match plan {
            AccessPlan::Uniform => {
                let (cell, _) = self.address_terms(&read, 0);
                self.load_uniform(cell, address.offset, ty)
            }
            AccessPlan::Window { index, displacement, cell_offset } => {
                let cells = self.window_cells(&read, index, displacement);
                self.load_channel(cells, cell_offset + address.offset, ty).0
            }
            AccessPlan::Speculative(pattern) => self.load_speculative(read, pattern),
            AccessPlan::NeighborGather { first, count } => {
                self.gather_neighbor(&read, first, count)
            }
            AccessPlan::Gather => self.gather(&read),
        }
    }

    fn convert_address(&mut self, address: Address, edges: [Edge; 3], ty: Scalar) -> BufferAccess {
        let port = &self.kernel.ports[address.port];
        let coords = address.at[..port.kind.rank().unwrap_or(0)].iter().map(|&it| self.value(it));
        let cell_size = port.ty.size() as u32;
        BufferAccess { address, coords: coords.collect(), edges, ty, cell_size }
    }

    /// Returns a base address, and a pair of index and stride for each varying coordinate. Ignores the
    /// axes before `first_axis`.
    fn address_terms(&mut self, read: &BufferAccess, first_axis: usize) -> (NodeId, Args) {
        let plane = read.address.port.index();
        let (mut base, mut terms) = (self.plane_base(plane), Args::new());
        for axis in (first_axis..read.coords.len()).rev() {
            let (index, stride) = (self.edge_index(read, axis), self.plane_stride(plane, axis));
            match self.graph[index].varying {
                true => terms.extend([index, stride]),
                false => base = self.advance_by(base, index, stride),
            }
        }
        (base, terms)
    }

    /// The coordinate of `read` along `axis`, after its edge rule.
    fn edge_index(&mut self, read: &BufferAccess, axis: usize) -> NodeId {
        self.apply_edge(read.address.port, axis, read.coords[axis], read.edges[axis])
    }

    /// Applies `edge` to `index`. The result is 0 on an empty axis.
    fn apply_edge(&mut self, port: PortId, axis: usize, index: NodeId, edge: Edge) -> NodeId {
        let (dim, graph) = (self.dim(port, axis), &mut self.graph);
        let len = graph.binary_imm(Max, dim, 1);
        let last = graph.binary_imm(Sub, len, 1);
        if edge == Edge::Clamp {
            let raised = graph.binary_imm(Max, index, 0);
            return graph.binary(Min, raised, last);
        }
        // Both rules are symmetric about -1/2, so a negative index is reflected first.
        let ones_if_negative = graph.binary_imm(Shr, index, 31);
        let reflected = graph.binary(Xor, index, ones_if_negative);
        let reflected = graph.refine_range(reflected, Interval::new(0, i32::MAX.into()));
        let period = graph.binary_imm(Mul, len, if edge == Edge::Wrap { 1 } else { 2 });
        let phase = graph.int_binary(Rem, Sign::Unsigned, reflected, period);
        let resolved = if edge == Edge::Wrap {
            let reversed = graph.binary(Sub, last, phase);
            let is_negative = graph.compare_imm(CompareOp::Lt, index, 0);
            graph.select(is_negative, reversed, phase)
        } else {
            let end = graph.binary_imm(Sub, period, 1);
            let reversed = graph.binary(Sub, end, phase);
            graph.int_binary(Min, Sign::Unsigned, phase, reversed)
        };
        graph.refine_range(resolved, graph[dim].range)
    }
}

impl super::AccessSummary {
    fn record_read(&mut self, address: Address, plan: &AccessPlan, is_column_varying: bool) {
        match plan {
            AccessPlan::Uniform => return,
            AccessPlan::Window { .. } => self.windowed.insert(address),
            _ => self.unwindowed.insert(address),
        };
        self.reads_down |= !is_column_varying;
    }
}

//! Access selection: decides how each read of a buffer is performed.
//!
//! The selector sees a read's index nodes but no mask or variable, and adds no memory operation. It runs
//! as each read is converted, instead of on the finished graph, because its choice decides which loads
//! are the same node, and value numbering then merges the arithmetic on them.

use rowforge_ir::analysis::{IndexForm, IndexGraph, Scale};
use rowforge_ir::kernel::{Port, PortId};
use rowforge_ir::op::{BinaryOp::*, Edge};
use rustc_hash::FxHashMap;

use super::gather::MAX_GATHER_BYTES;
use super::index::{IndexAnalysis, MAX_LANE_PITCH};
use super::{BufferAccess, index};
use crate::abi::window::{IndexRange, MAX_WINDOWS, Orientation, Window, is_compact};
use crate::vectorize::{FixpointState, LaneMapping, StepPosition, channels};
use crate::vir::{Args, NodeId, STEP_DEPTH, VectorGraph};

/// The maximum spread of x offsets in one window.
const MAX_SPREAD: i64 = 256;
/// The maximum number of adjacent cells per gather. The cost of selecting among them is quadratic.
const MAX_NEIGHBORS: i64 = 4;

/// The ways to read a buffer, cheapest first.
pub enum AccessPlan {
    /// One scalar load for all lanes.
    Uniform,
    /// A vector load through window `index`. Each lane's stride starts `displacement` bytes after the
    /// window's base index, and the cell is `cell_offset` bytes into the stride.
    Window {
        index: usize,
        displacement: i32,
        cell_offset: u32,
    },
    /// A vector load if the step's cells are contiguous and inside the buffer, else a gather.
    Speculative(ColumnPattern),
    /// One gather of `count` adjacent cells from column `first`, which several reads share.
    NeighborGather {
        first: NodeId,
        count: u32,
    },
    Gather,
}

/// The column of a speculative load, as a function of x.
#[derive(Clone, Copy)]
pub enum ColumnPattern {
    /// `scale * x + offset`, with a uniform `offset`.
    Strided { scale: u32, offset: NodeId },
    /// `offset - x`.
    Reversed { offset: NodeId },
    /// Increases by 0 or 1 per lane, from `first` to `last`.
    Monotonic { first: NodeId, last: NodeId },
    /// Probably `x` plus a uniform value, which each step must test.
    Likely,
}

/// The range of constant x offsets of the gathers whose coordinates are otherwise equal.
pub type NeighborOffsets = FxHashMap<(PortId, Args), (i64, i64)>;

pub struct AccessSelector<'a> {
    pub graph: &'a mut VectorGraph,
    pub port: &'a Port,
    pub mapping: LaneMapping,
    pub position: &'a StepPosition,
    /// Whether an enclosing counted loop may exit before its counter ends.
    pub may_exit_early: bool,
    pub windows: &'a mut Vec<Window<NodeId>>,
    pub neighbor_offsets: &'a mut NeighborOffsets,
    pub fixpoint: &'a mut FixpointState,
}

impl AccessSelector<'_> {
    /// Chooses the plan for `read`, whose column it may reassociate.
    pub fn select(&mut self, read: &mut BufferAccess) -> AccessPlan {
        if read.coords.iter().all(|&index| !self.graph[index].varying) {
            return AccessPlan::Uniform;
        } else if let Some(plan) = self.try_window(read) {
            return plan;
        }
        read.coords[0] = index::move_constant_last(self.graph, read.coords[0]);
        let speculative = self.try_speculative(read).map(AccessPlan::Speculative);
        speculative.or_else(|| self.try_neighbor_gather(read)).unwrap_or(AccessPlan::Gather)
    }

    fn analysis(&mut self) -> IndexAnalysis<'_> {
        IndexAnalysis::new(self.graph, self.position.x)
    }

    /// Whether a gather can substitute for a vector load at run time.
    fn can_fall_back(&self) -> bool {
        let is_plain = self.mapping.channels == 1 && !self.mapping.tile_2d;
        is_plain && self.port.ty.size() <= MAX_GATHER_BYTES as usize
    }

    /// The axis along which a window for `read` would extend, if one is allowed.
    fn choose_orientation(
        &mut self,
        BufferAccess { coords, edges, .. }: &BufferAccess,
    ) -> Option<Orientation> {
        let column = coords[0];
        if self.graph[column].varying {
            return Some(Orientation::RowMajor);
        }
        let IndexForm { scale: Scale { factor, shift }, offset } =
            self.analysis().get_form(coords[1])?;
        let graph = &*self.graph;
        // The transposed copy is made for the whole launch, so it must have no unread cells.
        let is_dense = (factor.abs() == 1 && edges[0] != Edge::Wrap)
            && index::has_unit_row_stride(graph, column)
            && coords[2..].iter().chain([&offset]).all(|&index| graph.depth(index) == 0);
        let is_looped = graph.depth(column) >= STEP_DEPTH;
        let is_unconditional = !self.may_exit_early
            && graph.guard_conditions().all(|condition| graph.depth(condition) == 0);
        (is_dense && (!is_looped || (shift == 0 && is_unconditional && self.can_fall_back())))
            .then_some(Orientation::Transposed { is_reversed: factor < 0, is_looped })
    }

    /// Adds `read` to a compatible window, or to a new one.
    fn try_window(&mut self, read: &BufferAccess) -> Option<AccessPlan> {
        let (orientation, size) = (self.choose_orientation(read)?, i64::from(read.cell_size));
        let coord = |axis| read.coords[orientation.axis(axis)];
        let IndexForm { scale, mut offset } = self.analysis().get_form(coord(0))?;
        let Scale { factor: mut scale, shift } = scale;
        let (graph, LaneMapping { channels, width, .. }) = (&mut *self.graph, self.mapping);
        if orientation.is_reversed() {
            let (base, constant) = graph.split_constant(offset);
            let base = base.unwrap_or_else(|| graph.int_like(offset, 0));
            let negated = graph.negate(base);
            (scale, offset) = (1, graph.binary_imm(Add, negated, !constant));
        }
        let is_interleavable =
            || (scale, shift, channels::count_channels(&self.port.ty)) == (1, 0, Some(channels));
        if (channels > 1 && !is_interleavable())
            || scale < 1
            || (scale > 1 && scale * size > MAX_LANE_PITCH)
        {
            return None;
        }
        // The launcher needs the x offsets before it splits the launch into tiles.
        let mut x_range = IndexRange::of(graph, offset)?;
        if x_range.base.is_some_and(|base| !is_compact(graph, base)) {
            return None;
        }
        // A lane spans `scale` cells, so adjacent taps may share a load.
        let cell_offset = x_range.lo.rem_euclid(scale);
        x_range.lo -= cell_offset;
        // A vector whose lanes are duplicated is loaded whole, though only its first half is used.
        x_range.hi = x_range.lo + scale - 1 + i64::from(shift) * scale * (width.bytes() as i64 / 8);
        let displacement = Some(x_range.lo * size).filter(|bytes| bytes.abs() < 1 << 30)? as i32;
        let yz_ranges = (1..read.coords.len()).map(|axis| IndexRange::of(graph, coord(axis)));
        let yz_ranges = yz_ranges.collect::<Option<Vec<_>>>()?;

        let (port, scale) = (read.address.port, scale as u32);
        let edges = [0, 1, 2].map(|axis| read.edges[orientation.axis(axis)]);
        let is_compatible = |it: &Window<NodeId>| {
            (it.port, it.orientation, it.edges, it.scale, it.shift)
                == (port, orientation, edges, scale, shift)
                && it.x_range.base == x_range.base
                && x_range.hi.max(it.x_range.hi) - x_range.lo.min(it.x_range.lo) <= MAX_SPREAD
                && it.can_include(&yz_ranges)
        };
        let index = self.windows.iter().position(is_compatible).unwrap_or(self.windows.len());
        if index == self.windows.len() && index < MAX_WINDOWS {
            let yz_ranges = Default::default();
            self.windows.push(Window {
                port,
                orientation,
                edges,
                scale,
                shift,
                x_range,
                yz_ranges,
            });
        }
        self.windows.get_mut(index)?.include(x_range, &yz_ranges);
        Some(AccessPlan::Window { index, displacement, cell_offset: (cell_offset * size) as u32 })
    }

    fn try_speculative(&mut self, read: &BufferAccess) -> Option<ColumnPattern> {
        if !self.can_fall_back() || read.coords[1..].iter().any(|&index| self.graph[index].varying)
        {
            return None;
        }
        let [first, last, _] = self.position.step_columns(self.graph);
        let (mut analysis, column) = (self.analysis(), read.coords[0]);
        match analysis.get_form(column).map(|it| (it.scale.factor, it.scale.shift, it.offset)) {
            Some((scale @ 1.., 0, offset))
                if scale * i64::from(read.cell_size) <= MAX_LANE_PITCH =>
            {
                Some(ColumnPattern::Strided { scale: scale as u32, offset })
            }
            Some((-1, 0, offset)) => Some(ColumnPattern::Reversed { offset }),
            Some(_) => None,
            None => match analysis.evaluate_at_columns(column, [first, last]) {
                Some([first, last]) => Some(ColumnPattern::Monotonic { first, last }),
                None => analysis.is_likely_contiguous(column).then_some(ColumnPattern::Likely),
            },
        }
    }

    /// Shares a gather with the reads of adjacent cells. Finding a wider group repeats vectorisation.
    fn try_neighbor_gather(&mut self, read: &BufferAccess) -> Option<AccessPlan> {
        let ((column, constant), port) =
            (self.graph.split_constant(read.coords[0]), read.address.port);
        let column = column.filter(|&it| self.graph[it].varying && read.edges[0] == Edge::Clamp)?;
        let max_count = MAX_NEIGHBORS.min((MAX_GATHER_BYTES / read.cell_size).into());
        let include = |(lo, hi): (i64, i64)| (lo.min(constant), hi.max(constant));
        let key = [column].iter().chain(&read.coords[1..]).copied().collect();
        let seen = self.neighbor_offsets.entry((port, key)).or_insert((constant, constant));
        *seen = include(*seen);
        let (known, spread) = (self.fixpoint.neighbors.get(&port).copied(), seen.1 - seen.0);
        let is_wider = spread > known.map_or(0, |(lo, hi)| hi - lo);
        if is_wider && spread < max_count && !self.fixpoint.is_pessimistic {
            self.fixpoint.neighbors.insert(port, *seen);
            self.fixpoint.has_changed = true;
        }
        let (lo, hi) = known.filter(|&known| include(known) == known)?;
        let first = self.graph.binary_imm(Add, column, lo);
        Some(AccessPlan::NeighborGather { first, count: (hi - lo + 1) as u32 })
    }
}

/// Whether a constant table of `size`-byte scalars is small enough to index by permuting its vectors.
pub fn is_permutable(
    graph: &VectorGraph,
    mapping: LaneMapping,
    offsets: NodeId,
    size: i64,
) -> bool {
    let max_vectors = [0, 4, 8][mapping.width as usize];
    let is_small =
        graph[offsets].range.is_within(0, max_vectors * mapping.width.bytes() as i64 - size);
    size <= 4 && is_small && graph.is_multiple(offsets, size)
}

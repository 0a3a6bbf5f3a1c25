//! The vectoriser: converts a kernel to a [`VectorGraph`] by executing both arms of each branch
//! symbolically.
//!
//! This is the mask and select generation of Karrenberg and Hack, "Whole-Function Vectorization"
//! (2011), simplified by structured regions. Locals become SSA values in the same traversal.
//!
//! Whether a loop-carried value is varying is known only after the loop's body. So each attempt makes
//! optimistic assumptions, and the traversal repeats until none is refuted.

mod accumulators;
mod channels;
mod checks;
mod locals;
mod loops;
mod masks;
mod memory;
mod position;
mod summary;
mod values;

use rowforge_ir::Scalar;
use rowforge_ir::analysis::Effects;
use rowforge_ir::id::Table;
use rowforge_ir::kernel::{
    Address, ImportId, Kernel, LabelId, LocalId, PortId, Role, Stmt, ValueId,
};
use rowforge_ir::limits::{MAX_EXPANDED_OPERATIONS, MAX_SCRATCH_BYTES};
use rustc_hash::{FxHashMap, FxHashSet};

use self::memory::StridedCells;
use self::position::StepPosition;
use self::summary::RegionSummary;
use crate::abi::window::{MAX_WINDOWS, Window};
use crate::abi::{LANE_ARRAY_BYTES, VECTOR_ALIGN, plane_offset};
use crate::vir::{NodeId, Opcode, VectorGraph};
use crate::{FaultSite, VectorWidth};

/// After this many attempts, the vectoriser makes no optimistic assumption.
const MAX_OPTIMISTIC_PASSES: usize = 8;

/// The maximum height of a 2D lane tile.
pub const MAX_TILE_ROWS: usize = 4;

/// The mapping of a step's cells to lanes.
#[derive(Clone, Copy, Debug)]
pub struct LaneMapping {
    pub width: VectorWidth,
    /// If more than 1, each cell has a lane for each of this many [channels].
    pub channels: u32,
    /// The number of rows per step, which share their loads. Only for kernels without effects.
    pub rows: u32,
    /// Whether a step's vectors cover consecutive rows instead of consecutive columns. A 2D tile
    /// diverges less than a row, so fewer lanes idle in a loop. Only for kernels without effects.
    pub tile_2d: bool,
    /// Whether accumulators stay in registers along a row. A step must then cover all of them.
    pub promote_accumulators: bool,
    /// Whether varying 64-bit integers are computed in halves.
    pub split_i64: bool,
}

impl LaneMapping {
    pub fn plain(width: VectorWidth) -> Self {
        let [tile_2d, promote_accumulators, split_i64] = [false; _];
        Self { width, channels: 1, rows: 1, tile_2d, promote_accumulators, split_i64 }
    }
}

/// A vectorised kernel: its graph, and the tables that the nodes refer to.
pub struct VectorKernel {
    pub graph: VectorGraph,
    pub accesses: AccessSummary,
    pub frame: FrameAllocator,
    pub mapping: LaneMapping,
    /// The channel count, if the channels can be interleaved. Analysed only for single-row mappings.
    pub independent_channels: Option<u32>,
}

/// The memory accesses, checks and host calls of a graph.
#[derive(Default)]
pub struct AccessSummary {
    pub checks: Vec<FaultSite>,
    /// Each host call's function, and the offset of its area in the frame.
    pub calls: Vec<(ImportId, u32)>,
    /// Whether the lanes of some read are in one column of their buffer.
    pub reads_down: bool,
    pub tally_increment: u32,
    pub windows: Vec<Window<NodeId>>,
    /// The reads that use a window, and the varying reads that do not. A read in an unrolled loop may
    /// be in both sets.
    pub windowed: FxHashSet<Address>,
    pub unwindowed: FxHashSet<Address>,
    /// The loads of input and output cells.
    pub cell_reads: Vec<(PortId, NodeId)>,
    channels: channels::ChannelAnalysis,
}

/// A bump allocator for a frame's scratch space.
#[derive(Clone, Copy)]
pub struct FrameAllocator {
    pub size: usize,
}

impl FrameAllocator {
    pub fn reserve_scalar(&mut self) -> usize {
        let start = self.size.next_multiple_of(8);
        self.size = (start + 8).min(MAX_SCRATCH_BYTES + 1);
        start
    }

    /// The size saturates just past its limit, so no offset overflows before the kernel is rejected.
    pub fn reserve(&mut self, bytes: usize) -> usize {
        let start = self.size.next_multiple_of(VECTOR_ALIGN);
        self.size = (start + bytes).min(MAX_SCRATCH_BYTES + 1);
        start
    }
}

/// The assumptions that earlier attempts have refuted.
#[derive(Default)]
struct FixpointState {
    /// The varying loop-carried values, by loop and index.
    varying: FxHashSet<(LabelId, usize)>,
    /// The loops in which lanes can be inactive at the start of an iteration.
    masked: FxHashSet<LabelId>,
    /// The arrays that are indexed at run time.
    in_memory: FxHashSet<LocalId>,
    /// For each buffer, the range of constant x offsets of the gathers that can be merged.
    neighbors: FxHashMap<PortId, (i64, i64)>,
    is_pessimistic: bool,
    /// Whether the current attempt has refuted an assumption, and so must be discarded.
    has_changed: bool,
}

/// Returns `None` if the graph would exceed [`MAX_EXPANDED_OPERATIONS`].
pub fn vectorize(kernel: &Kernel, mapping: LaneMapping) -> Option<VectorKernel> {
    let (summaries, mut fixpoint) = (summary::summarize(kernel), FixpointState::default());
    for pass in 1.. {
        fixpoint.is_pessimistic = pass > MAX_OPTIMISTIC_PASSES;
        let result = Vectorizer::new(kernel, mapping, &summaries, &mut fixpoint).run()?;
        if !std::mem::take(&mut fixpoint.has_changed) {
            return Some(result);
        }
    }
    unreachable!("a pessimistic attempt refutes no assumption")
}

struct Vectorizer<'a> {
    kernel: &'a Kernel,
    mapping: LaneMapping,
    summaries: &'a FxHashMap<LabelId, RegionSummary>,
    fixpoint: &'a mut FixpointState,
    graph: VectorGraph,
    position: StepPosition,
    /// The node of each kernel value that has been converted.
    values: Table<ValueId, Option<NodeId>>,
    variables: locals::VariableMap,
    // Each of these belongs to the module that defines its type.
    locals: locals::LocalState,
    masks: masks::MaskState,
    loops: loops::LoopState,
    checks: checks::CheckState,
    memory: memory::MemoryState,
    // These become part of the result.
    accesses: AccessSummary,
    space: FrameAllocator,
}

impl<'a> Vectorizer<'a> {
    fn new(
        kernel: &'a Kernel,
        mapping: LaneMapping,
        summaries: &'a FxHashMap<LabelId, RegionSummary>,
        fixpoint: &'a mut FixpointState,
    ) -> Self {
        let mut graph = VectorGraph::new(mapping.split_i64);
        let position = StepPosition::open(&mut graph, kernel.role == Role::Combiner);
        Self {
            kernel,
            mapping,
            summaries,
            fixpoint,
            masks: masks::MaskState::new(position.in_range, graph.bool_constant(true)),
            graph,
            position,
            values: kernel.values.parallel(None),
            variables: Default::default(),
            locals: locals::LocalState::new(kernel),
            loops: Default::default(),
            checks: Default::default(),
            memory: Default::default(),
            accesses: Default::default(),
            space: FrameAllocator { size: plane_offset(kernel.ports.len() + MAX_WINDOWS) },
        }
    }

    fn run(mut self) -> Option<VectorKernel> {
        if self.kernel.effects().contains(Effects::SCATTERS) {
            let sum = memory::sum_tally_amounts(self.kernel, &self.kernel.body, false);
            self.accesses.tally_increment = sum.unwrap_or(0);
        }
        let accumulators = self.load_accumulators();
        for row_offset in 0..self.mapping.rows {
            self.position.row_offset = row_offset.into();
            self.convert_region(&self.kernel.body);
            if self.is_too_large() {
                return None;
            }
            self.store_outputs();
        }
        if self.mapping.rows > 1 && self.mapping.width != VectorWidth::Bits128 {
            self.prefetch_next_rows();
        }
        self.close_step(accumulators);
        self.emit_row_checks();
        self.graph.close_scope();
        self.find_varying_phis();
        let Self { kernel, graph, accesses, space: frame, mapping, .. } = self;
        let is_final = !self.fixpoint.has_changed && mapping.channels == 1 && mapping.rows == 1;
        let independent_channels =
            is_final.then(|| accesses.channels.count_if_independent(kernel, &graph)).flatten();
        Some(VectorKernel { graph, accesses, frame, mapping, independent_channels })
    }

    /// Once this is true, no more statements are converted, and open scopes are only closed.
    fn is_too_large(&self) -> bool {
        self.graph.compile_cost > MAX_EXPANDED_OPERATIONS
    }

    fn convert_statement(&mut self, stmt: &Stmt) {
        match stmt {
            _ if self.is_too_large() => {}
            Stmt::If(condition, then, otherwise) => self.convert_if(*condition, then, otherwise),
            Stmt::Block(label, body) => {
                self.convert_block(*label, |this| this.convert_region(body))
            }
            Stmt::Loop(label, counter, body) => self.convert_loop(*label, *counter, body),
            _ => self.convert_simple_statement(stmt),
        }
    }

    /// Kept out of line so that the recursion over regions has small frames.
    #[inline(never)]
    fn convert_simple_statement(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Let(value) => self.values[value] = Some(self.compute(value)),
            Stmt::Declare(local) => self.declare(local),
            Stmt::Set(slot, value) => self.assign(slot, value),
            Stmt::Write(address, value) => self.write(address, value),
            Stmt::Atomic { op, address, operand, expected, old } => {
                self.values[old] = Some(self.atomic(op, address, [operand, expected]));
            }
            Stmt::Call { import, ref arguments, ref results } => {
                self.call(import, arguments, results)
            }
            Stmt::Check(ref check) => self.check(check),
            Stmt::Break(label) => self.break_to(label),
            Stmt::If(..) | Stmt::Block(..) | Stmt::Loop(..) => self.convert_statement(stmt),
        }
    }

    fn call(&mut self, import: ImportId, arguments: &[ValueId], results: &[ValueId]) {
        let first_result = 1 + arguments.len();
        let area = self.space.reserve((first_result + results.len()) * LANE_ARRAY_BYTES) as u32;
        let mut args = vec![self.active()];
        for &argument in arguments {
            let value = self.value(argument);
            args.push(self.encode_bits(value, self.kernel.values[argument].ty));
        }
        let op = Opcode::Call { index: self.accesses.calls.len() as u32, area };
        self.accesses.calls.push((import, area));
        let address = self.graph.add_pinned(op, Scalar::I64, &args);
        for (&result, row) in results.iter().zip(first_result..) {
            let ty = self.kernel.values[result].ty;
            let cells = StridedCells::scalars(address, (row * LANE_ARRAY_BYTES) as i32, ty);
            self.values[result] = Some(self.load_field(cells, 0, ty));
        }
    }
}

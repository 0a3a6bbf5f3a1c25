//! Lowers a scheduled graph to a row loop in Cranelift IR.
//!
//! One lane is one cell. All values have the same lane size, so any mask fits any value: 4 bytes, 8 if
//! a 64-bit value is varying, and 1 or 2 if all values fit. In 8-byte lanes a 32-bit value is
//! duplicated, so 32-bit instructions apply unchanged. Lanes are in cell order across the whole wide
//! register. A step has several interleaved vectors per value, called its *parts*.
//!
//! Uniform integers are in general registers. Uniform floats are vectors, because the widener declines
//! scalar float instructions.

mod arithmetic;
mod control;
mod conversions;
mod loads;
mod narrow_lanes;
mod operands;
mod rolled_guards;
mod scalar;
mod scalarize;
mod shuffle;
mod software_pipeline;
mod stores;

use cranelift_codegen::ir::{self, AbiParam, Function, InstBuilder, Signature, Value, types};
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder, FunctionBuilderContext};
use rowforge_ir::Scalar;
use rowforge_ir::analysis::ScopedMap;
use rowforge_ir::id::Table;
use rowforge_ir::op::BinaryOp;
use rowforge_widen::Access;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::abi::{Header, LANE_ARRAY_BYTES};
use crate::passes::roll_cold_paths::MAX_ROLLED_VALUES;
use crate::schedule::Schedule;
use crate::vectorize::{FrameAllocator, VectorKernel};
use crate::vir::{Opcode::*, *};
use crate::{AlignedVector, Target, VectorWidth};

/// The rows of scratch space for one scalarised operation. A fault also uses them, and may need more.
const TEMPORARY_ROWS: usize = 8;
/// The indices of the axes in a position, and of the bounds of a tile.
const X: usize = 0;
const Y: usize = 1;
const START: usize = 0;
const END: usize = 1;

pub struct Lowered {
    pub function: Function,
    /// The access tag of each trap code, starting at code 1.
    pub accesses: Vec<Access>,
    pub constants: Vec<AlignedVector>,
    pub frame_size: usize,
    pub fault_area: usize,
    pub can_stream: bool,
}

/// One value per part, or one value for all parts.
type Parts = SmallVec<Value, 4>;

/// The Cranelift values and frame slots that hold a node's value.
#[derive(Clone, Default)]
struct LoweredValue {
    scalar: Option<Value>,
    vectors: Parts,
    /// The frame offset of the vector form.
    slot: Option<usize>,
    /// The frame offset of the scalar form.
    scalar_slot: Option<usize>,
}

struct Lowering<'a> {
    graph: &'a VectorGraph,
    schedule: &'a Schedule,
    target: &'a Target,
    builder: FunctionBuilder<'a>,
    values: Table<NodeId, LoweredValue>,
    /// The number of parts in the current code: the schedule's, or 1 in a rolled guard.
    part_count: usize,
    /// The depth of the scope that is being lowered.
    depth: usize,
    frame: Value,
    /// The frame offsets of the tile's `[x0, y0]` and `[x1, y1]`. These are rarely used, and Cranelift
    /// would spill them again in each step.
    tile: [[usize; 2]; 2],
    /// The current column and row.
    cursor: [Value; 2],
    constants_base: Value,
    constants: Vec<AlignedVector>,
    constant_rows: FxHashMap<AlignedVector, usize>,
    accesses: Vec<Access>,
    /// The loads and shuffles that several words of a cell share within a scope.
    memo: ScopedMap<shuffle::MemoKey, Value>,
    /// The loads that the parts of the current node share.
    shared_loads: Option<FxHashMap<(Value, usize, ir::Type), Value>>,
    /// In a pipeline stage, the ring buffer index of the current step.
    phase: Option<Value>,
    space: FrameAllocator,
    temporary: usize,
    /// The frame offset of the operands, and then the results, of a rolled guard.
    rolled_area: usize,
    /// The block that returns its argument.
    exit: ir::Block,
    /// Whether the current code is cold.
    is_cold: bool,
    can_stream: bool,
}

pub fn lower(vectorized: &VectorKernel, schedule: &Schedule, target: &Target) -> Lowered {
    let mut function = Function::new();
    function.signature = signature(target, &[types::I64; 5]);
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut function, &mut context);
    let (entry, exit) = (builder.create_block(), builder.create_block());
    builder.append_block_params_for_function_params(entry);
    builder.append_block_params_for_function_returns(exit);
    builder.switch_to_block(entry);
    let [frame, x0, x1, y0, y1] = std::array::from_fn(|index| builder.block_params(entry)[index]);
    let offset = std::mem::offset_of!(Header, constants) as i32;
    let constants_base = builder.ins().load(types::I64, ir::MemFlagsData::trusted(), frame, offset);

    let mut space = vectorized.frame;
    let details = vectorized.accesses.checks.iter().flat_map(|site| &site.details);
    let rows = details.map(|detail| detail.rows.end).fold(TEMPORARY_ROWS, usize::max);
    let temporary = space.reserve(rows * LANE_ARRAY_BYTES);
    let rolled_area =
        space.reserve(schedule.rolled.len().min(1) * MAX_ROLLED_VALUES * LANE_ARRAY_BYTES);
    let mut spill = |bound| {
        let slot = space.reserve_scalar();
        builder.ins().store(ir::MemFlagsData::trusted(), bound, frame, slot as i32);
        slot
    };
    let tile = [[x0, y0], [x1, y1]].map(|corner| corner.map(&mut spill));
    let mut lowering = Lowering {
        graph: &vectorized.graph,
        schedule,
        target,
        builder,
        values: vectorized.graph.nodes.parallel(LoweredValue::default()),
        part_count: schedule.part_count,
        depth: 0,
        frame,
        tile,
        cursor: [x0, y0],
        constants_base,
        constants: Vec::new(),
        constant_rows: FxHashMap::default(),
        accesses: Vec::new(),
        memo: ScopedMap::default(),
        shared_loads: None,
        phase: None,
        space,
        temporary,
        rolled_area,
        exit,
        is_cold: false,
        can_stream: false,
    };
    lowering.emit_body();
    let Lowering { mut builder, accesses, constants, space, can_stream, .. } = lowering;
    builder.seal_all_blocks();
    builder.finalize(target.isa.frontend_config());
    let (frame_size, fault_area) = (space.size, temporary);
    Lowered { function, accesses, constants, frame_size, fault_area, can_stream }
}

/// The signature of a function that returns a status.
fn signature(target: &Target, params: &[ir::Type]) -> Signature {
    let mut signature = Signature::new(target.call_conv());
    signature.params.extend(params.iter().map(|&ty| AbiParam::new(ty)));
    signature.returns.push(AbiParam::new(types::I32));
    signature
}

fn scalar_type(ty: Scalar) -> ir::Type {
    [types::I8, types::I16, types::I32, types::I64][ty.size().ilog2() as usize]
}

fn vector_type(ty: Scalar) -> ir::Type {
    match ty {
        Scalar::F32 => types::F32X4,
        Scalar::F64 => types::F64X2,
        Scalar::I64 => types::I64X2,
        Scalar::I16 => types::I16X8,
        Scalar::I8 => types::I8X16,
        _ => types::I32X4,
    }
}

impl<'a> Lowering<'a> {
    fn ins(&mut self) -> FuncInstBuilder<'_, 'a> {
        self.builder.ins()
    }
    fn is_wide(&self) -> bool {
        self.schedule.width != VectorWidth::Bits128
    }

    /// Loads the [`START`] or [`END`] of the tile along `axis`.
    fn tile_bound(&mut self, bound: usize, axis: usize) -> Value {
        self.load_header(types::I64, self.tile[bound][axis])
    }

    /// The address at `offset` in the frame.
    fn frame_address(&mut self, offset: usize) -> Value {
        self.builder.ins().iadd_imm_s(self.frame, offset as i64)
    }

    /// The Cranelift type of the parts of `node`.
    fn part_type(&self, node: NodeId) -> ir::Type {
        vector_type(self.in_lane(self.graph[node].ty))
    }

    /// The 128-bit slices in a register.
    fn slices(&self) -> usize {
        self.schedule.width.bytes() / 16
    }

    /// The type of a lane that holds a `ty`.
    fn in_lane(&self, ty: Scalar) -> Scalar {
        match (ty, self.schedule.lane_bytes) {
            (Scalar::I32, 1) => Scalar::I8,
            (Scalar::I32, 2) => Scalar::I16,
            _ => ty,
        }
    }

    /// The number of lanes in all parts together.
    fn step_lanes(&self) -> usize {
        self.schedule.lanes() * self.part_count
    }

    /// Whether `node` is computed in vector registers.
    fn is_vector(&self, node: NodeId) -> bool {
        self.graph[node].varying || self.graph[node].ty.is_float()
    }

    fn parts_of(&self, node: NodeId) -> std::ops::Range<usize> {
        0..if self.graph[node].varying { self.part_count } else { 1 }
    }

    /// Emits all of `nodes` for one part, then for the next part.
    fn emit_per_vector(&mut self, nodes: &[NodeId]) {
        for part in 0..self.part_count {
            for &id in nodes {
                if self.graph[id].varying && self.graph[id].op != StageLoad {
                    let vector = self.compute_vector(id, part);
                    self.define_part(id, part, vector);
                } else if part == 0 {
                    self.emit_node(id);
                }
            }
        }
    }

    fn emit_node(&mut self, id: NodeId) {
        let node = &self.graph[id];
        let from_float = node.args.first().is_some_and(|&arg| self.graph[arg].ty.is_float());
        match node.op {
            Const(_) | Undefined => self.define_constant(id),
            Lane | LaneRow | IsChannel(_) | RowAddresses => {}
            Prefetch { cell_bytes } => self.prefetch(node.address(), cell_bytes as usize),
            StageStore => self.stage_store(id),
            StageLoad => self.stage_load(id),
            StoreStrided { .. } => self.store_cells(id),
            CopyTable { bytes } => self.copy_table(id, bytes as usize),
            Fault { index, row_offset } => self.emit_fault(id, index, row_offset),
            Tally { is_checked } => self.tally(id, is_checked),
            Gather { bytes, cells, pitch } => {
                let pitch = pitch.unwrap_or((bytes * cells).next_power_of_two());
                self.gather(id, bytes as usize, cells as usize, pitch as usize)
            }
            UdivI64Half { is_upper } => self.divide_halves(id, is_upper),
            LaneAccess(access) => self.access(id, access),
            Call { index, area } => self.emit_call(id, index, area as usize),
            Binary(BinaryOp::Div, _) if node.varying && !from_float => self.divide(id),
            _ if self.is_vector(id) || from_float => {
                self.shared_loads = (self.part_count >= 3).then(FxHashMap::default);
                let vectors = self.parts_of(id).map(|part| self.compute_vector(id, part)).collect();
                self.shared_loads = None;
                self.define_vectors(id, vectors);
            }
            _ => {
                let value = self.compute_scalar(id);
                self.define_scalar(id, value);
            }
        }
    }
}

//! The position of a step in the launch, and the fields of the frame.

use std::mem::offset_of;

use rowforge_ir::Scalar::{self, I32, I64};
use rowforge_ir::analysis::Interval;
use rowforge_ir::id::Id;
use rowforge_ir::kernel::PortId;
use rowforge_ir::limits::MAX_DIMENSION;
use rowforge_ir::op::{BinaryOp::*, CompareOp};

use super::{MAX_TILE_ROWS, Vectorizer, accumulators};
use crate::abi::{Header, MAX_STEP, PlaneDescriptor, plane_offset};
use crate::vir::*;

const COORDINATE_RANGE: Interval = Interval::new(0, MAX_DIMENSION as i64);

/// The nodes that give a step's position.
#[derive(Clone, Copy)]
pub struct StepPosition {
    pub frame: NodeId,
    /// The step's first row, and the offset of the current row from it.
    pub first_row: NodeId,
    pub row_offset: i64,
    pub row_end: NodeId,
    /// The start and the end of the tile's columns.
    pub columns: [NodeId; 2],
    pub step_start: NodeId,
    pub lane: NodeId,
    pub x: NodeId,
    /// The number of columns from the step's first to the end of the tile.
    pub remaining: NodeId,
    /// The mask of lanes before the end of the tile, which is never empty.
    pub in_range: NodeId,
}

impl StepPosition {
    /// Opens the row scope and the step scope of `graph`.
    pub fn open(graph: &mut VectorGraph, is_combiner: bool) -> Self {
        use Opcode::{ColumnEnd, ColumnStart, FramePointer, RowEnd};
        let [frame, start, mut end, row_end] =
            [FramePointer, ColumnStart, ColumnEnd, RowEnd].map(|op| graph.add_pinned(op, I64, &[]));
        let lane =
            graph.add_pure_in_range(Opcode::Lane, I32, &[], Interval::new(0, MAX_STEP as i64 - 1));
        let open = |graph: &mut VectorGraph, scope, op| {
            graph.open_scope(scope);
            let node = graph.add_pinned(op, I64, &[]);
            graph.refine_range(node, COORDINATE_RANGE)
        };
        let first_row = open(graph, ScopeKind::Row, Opcode::Row);
        if is_combiner {
            let lanes = accumulators::remaining_lanes(graph, first_row);
            end = graph.binary(Min, end, lanes);
        }
        let step_start = open(graph, ScopeKind::Step(end), Opcode::StepStart);
        let remaining = graph.binary(Sub, end, step_start);
        let [first, remaining] = [step_start, remaining].map(|node| graph.low_half(node));
        let (x, columns, row_offset) = (graph.binary(Add, lane, first), [start, end], 0);
        let in_range = graph.compare(CompareOp::Lt, lane, remaining);
        Self {
            frame,
            first_row,
            row_offset,
            row_end,
            columns,
            step_start,
            lane,
            x,
            remaining,
            in_range,
        }
    }

    /// The step's first column, its last column, and the difference between them.
    pub fn step_columns(&self, graph: &mut VectorGraph) -> [NodeId; 3] {
        let (first, length) = (graph.low_half(self.step_start), graph.step_length(I32));
        let span = graph.binary_imm(Sub, length, 1);
        [first, graph.binary(Add, first, span), span]
    }
}

impl Vectorizer<'_> {
    pub fn load_frame_field(&mut self, offset: usize, ty: Scalar) -> NodeId {
        self.load_uniform(self.position.frame, offset as u32, ty)
    }

    /// Loads a field of the frame that is a size or a coordinate.
    pub fn load_frame_size(&mut self, offset: usize) -> NodeId {
        let size = self.load_frame_field(offset, I32);
        self.graph.refine_range(size, COORDINATE_RANGE)
    }

    pub fn load_position(&mut self, axis: usize) -> NodeId {
        self.load_frame_size(offset_of!(Header, position) + 4 * axis)
    }

    pub fn plane_base(&mut self, plane: usize) -> NodeId {
        self.load_frame_field(plane_offset(plane) + offset_of!(PlaneDescriptor, base), I64)
    }

    pub fn plane_stride(&mut self, plane: usize, axis: usize) -> NodeId {
        self.load_frame_field(
            plane_offset(plane) + offset_of!(PlaneDescriptor, strides) + 8 * axis,
            I64,
        )
    }

    pub fn dim(&mut self, port: PortId, axis: usize) -> NodeId {
        self.load_frame_size(
            plane_offset(port.index()) + offset_of!(PlaneDescriptor, dims) + 4 * axis,
        )
    }

    /// The current row and whether it is in the tile. A row past the tile maps to the step's first.
    pub fn row(&mut self) -> (NodeId, NodeId) {
        let StepPosition { first_row, row_offset, row_end, .. } = self.position;
        if row_offset == 0 {
            return (first_row, self.graph.bool_constant(true));
        }
        let row = self.graph.binary_imm(Add, first_row, row_offset);
        let is_inside = self.graph.compare(CompareOp::Lt, row, row_end);
        (self.graph.select(is_inside, row, first_row), is_inside)
    }

    /// Each lane's y coordinate. In a 2D lane tile, rows past the end of the tile repeat its last row.
    pub fn y(&mut self) -> NodeId {
        let (graph, range) = (&mut self.graph, Interval::new(0, MAX_TILE_ROWS as i64 - 1));
        let first = graph.low_half(self.position.first_row);
        if !self.mapping.tile_2d {
            return graph.binary_imm(Add, first, self.position.row_offset);
        }
        let offset = graph.add_pure_in_range(Opcode::LaneRow, I32, &[], range);
        let end = graph.low_half(self.position.row_end);
        let (row, last) = (graph.binary(Add, first, offset), graph.binary_imm(Sub, end, 1));
        let row = graph.int_binary(Min, Sign::Unsigned, row, last);
        graph.refine_range(row, graph[first].range)
    }
}

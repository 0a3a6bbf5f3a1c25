//! Emits speculative loads, for reads that are probably contiguous but that no window can bound.
//!
//! Examples are a stencil that clamps or wraps its own indices, an image or one of its channels in a
//! flat slice, a shear and a reflection. Each step tests whether its cells are contiguous and inside
//! the buffer, and gathers them otherwise.

use rowforge_ir::Scalar;
use rowforge_ir::id::Id;
use rowforge_ir::op::{BinaryOp::*, CompareOp};

use super::select::ColumnPattern;
use super::{BufferAccess, StridedCells};
use crate::vectorize::Vectorizer;
use crate::vir::{NodeId, Opcode, ScopeKind, Sign};

impl Vectorizer<'_> {
    pub fn load_speculative(&mut self, mut read: BufferAccess, pattern: ColumnPattern) -> NodeId {
        let (graph, x) = (&mut self.graph, self.position.x);
        let [start, end, span] = self.position.step_columns(graph);
        let (first, is_scattered, scale) = match pattern {
            ColumnPattern::Strided { scale, offset } => {
                let scaled = graph.binary_imm(Mul, start, scale.into());
                (graph.binary(Add, scaled, offset), graph.bool_constant(false), scale)
            }
            // Load the step's cells in ascending order, and then reverse the lanes.
            ColumnPattern::Reversed { offset } => {
                let first = graph.binary(Sub, offset, end);
                let offset = graph.binary(Sub, first, start);
                read.coords[0] = graph.binary(Add, x, offset);
                (first, graph.bool_constant(false), 1)
            }
            ColumnPattern::Monotonic { first, last } => {
                let distance = graph.binary(Sub, last, first);
                (first, graph.compare(CompareOp::Ne, distance, span), 1)
            }
            ColumnPattern::Likely => {
                let offsets = graph.binary(Sub, read.coords[0], x);
                let offset = graph.add_pure(Opcode::FirstLane, Scalar::I32, &[offsets]);
                let differences = graph.binary(Xor, offsets, offset);
                let first = graph.binary(Add, start, offset);
                (first, graph.add_pure(Opcode::Any, Scalar::Bool, &[differences]), 1)
            }
        };
        let (address, is_outside) = self.locate_in_row(&read, first, scale);
        let needs_gather = self.graph.or(is_outside, is_scattered);
        let direct = StridedCells::new(address, scale * read.cell_size);
        let cells = self.direct_or_gathered(&read, direct, needs_gather);
        let mut word = self.load_word(cells, read.address.offset, read.ty);
        if matches!(pattern, ColumnPattern::Reversed { .. }) {
            word = self.graph.add_pure(Opcode::Reverse, self.graph[word].ty, &[word]);
        }
        self.unpack(word, read.address.offset, read.ty)
    }

    /// The address of column `first` in the row of `read`, and whether a step that reads `scale` cells
    /// per lane from there would leave the row.
    fn locate_in_row(
        &mut self,
        read: &BufferAccess,
        first: NodeId,
        scale: u32,
    ) -> (NodeId, NodeId) {
        let (port, size) = (read.address.port, read.cell_size.into());
        let (row, stride) = (self.address_terms(read, 1).0, self.plane_stride(port.index(), 0));
        let (width, graph) = (self.dim(port, 0), &mut self.graph);
        let (length, dense) = (graph.step_length(Scalar::I32), graph.int_like(row, size));
        let length = graph.binary_imm(Mul, length, scale.into());
        // The number of valid start columns, which is 0 if the cells are not contiguous.
        let max_start = graph.binary(Sub, width, length);
        let is_dense = graph.compare(CompareOp::Eq, stride, dense);
        let (starts, none) = (graph.binary_imm(Add, max_start, 1), graph.int_like(max_start, 0));
        let starts = graph.binary(Max, starts, none);
        let starts = graph.select(is_dense, starts, none);
        let is_outside = graph.compare_as(CompareOp::Ge, Sign::Unsigned, first, starts);
        (self.advance(row, first, size), is_outside)
    }

    /// The cells of `read`: `direct`, or a gathered copy with the same layout if `condition` is true.
    pub fn direct_or_gathered(
        &mut self,
        read: &BufferAccess,
        direct: StridedCells,
        condition: NodeId,
    ) -> StridedCells {
        let key = (read.address.port, read.coords.clone(), read.edges);
        let known = self.memory.speculative_loads.get(&key);
        if let Some(&cells) = known.filter(|cells| self.graph.is_visible(cells.address)) {
            return cells;
        }
        let address = self.graph.binary_imm(Add, direct.address, direct.displacement.into());
        self.graph.open_scope(ScopeKind::Guard { condition, is_rare: true });
        let op = Opcode::Gather { bytes: read.cell_size, cells: 1, pitch: Some(direct.size) };
        let args = self.gather_args(read, 0);
        let gathered = self.graph.add_pinned(op, Scalar::I64, &args);
        let guard = self.graph.close_scope();
        let address = self.graph.export_value(guard, gathered, Some(address));
        *self
            .memory
            .speculative_loads
            .entry(key)
            .insert_entry(StridedCells::new(address, direct.size))
            .get()
    }
}

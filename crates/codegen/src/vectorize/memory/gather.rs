//! Emits gathers and table lookups: reads whose addresses have no known relation between lanes.

use std::mem::offset_of;

use rowforge_ir::Scalar::{self, I32, I64};
use rowforge_ir::id::Id;
use rowforge_ir::kernel::PortId;
use rowforge_ir::op::{BinaryOp::*, CompareOp, Edge};

use super::{BufferAccess, StridedCells, select};
use crate::abi::{PlaneDescriptor, plane_offset};
use crate::vectorize::Vectorizer;
use crate::vir::*;

/// The maximum bytes per lane in one gather. Each used part of a larger cell is gathered separately.
pub const MAX_GATHER_BYTES: u32 = 16;

impl Vectorizer<'_> {
    pub fn gather(&mut self, read: &BufferAccess) -> NodeId {
        let start = read.address.offset / MAX_GATHER_BYTES * MAX_GATHER_BYTES;
        let args = self.gather_args(read, start);
        let cells = self.emit_gather(&args, (read.cell_size - start).min(MAX_GATHER_BYTES), 1);
        self.load_field(cells, read.address.offset - start, read.ty)
    }

    /// The operands that gather from byte `start` of each lane's cell.
    pub fn gather_args(&mut self, read: &BufferAccess, start: u32) -> Args {
        let (base, ref terms) = self.address_terms(read, 0);
        let (base, offsets) =
            (self.graph.binary_imm(Add, base, start.into()), self.sum_terms(terms));
        let (is_irregular, last_column) =
            (self.is_far(read.address.port), self.graph.constant(I32, 0));
        let fallback = &GatherFallback { is_irregular, last_column, terms }.to_args();
        GatherOperands { base, offsets, fallback }.to_args()
    }

    /// Gathers `count` cells from column `first`, shifted into the buffer, and selects that of `read`.
    pub fn gather_neighbor(&mut self, read: &BufferAccess, first: NodeId, count: u32) -> NodeId {
        let (&BufferAccess { address, ty, cell_size: size, .. }, port) = (read, read.address.port);
        let (width, stride) = (self.dim(port, 0), self.plane_stride(port.index(), 0));
        let (is_far, (base, row)) = (self.is_far(port), self.address_terms(read, 1));
        let graph = &mut self.graph;
        let max_start = graph.binary_imm(Sub, width, count.into());
        let (dense, zero) = (graph.int_like(stride, size.into()), graph.int_like(first, 0));
        let max_first = graph.int_like(first, i64::from(i32::MAX) + 1 - i64::from(count));
        let wraps = graph.compare(CompareOp::Gt, first, max_first);
        let is_strided = graph.compare(CompareOp::Ne, stride, dense);
        let causes = [is_strided, graph.compare(CompareOp::Lt, max_start, zero), graph.any(wraps)];
        let is_irregular = causes.into_iter().fold(is_far, |any, cause| graph.or(any, cause));
        let raised = graph.binary(Max, first, zero);
        let start = graph.binary(Min, raised, max_start);
        let moved = graph.binary(Sub, first, start);
        let moved = graph.select(is_irregular, zero, moved);

        let offsets = self.sum_terms(&[&row[..], &[start, dense]].concat());
        let last_column = self.apply_edge(port, 0, max_first, Edge::Clamp);
        let terms = &[&row[..], &[first, stride]].concat();
        let fallback = &GatherFallback { is_irregular, last_column, terms }.to_args();
        let cells =
            self.emit_gather(&GatherOperands { base, offsets, fallback }.to_args(), size, count);

        // Cells of whole words are selected as words, once for all of their fields.
        let is_whole = size.is_multiple_of(4);
        let load = if is_whole { Self::load_word } else { Self::load_field };
        let index =
            self.graph.split_constant(read.coords[0]).1 - self.graph.split_constant(first).1;
        let mut selected = load(self, cells, address.offset, ty);
        for cell in 1..count {
            let is_later =
                self.graph.compare_imm(CompareOp::Gt, moved, i64::from(cell) - 1 - index);
            let value = load(self, cells, cell * size + address.offset, ty);
            selected = self.graph.select(is_later, value, selected);
        }
        if is_whole { self.unpack(selected, address.offset, ty) } else { selected }
    }

    /// Whether the buffer is too large for 32-bit offsets.
    fn is_far(&mut self, port: PortId) -> NodeId {
        let offset = plane_offset(port.index()) + offset_of!(PlaneDescriptor, is_far);
        let flag = self.load_frame_field(offset, Scalar::U32);
        self.decode_bits(flag, Scalar::Bool)
    }

    /// The 32-bit sum of the products of `terms`, which are pairs of index and stride.
    fn sum_terms(&mut self, terms: &[NodeId]) -> NodeId {
        terms.as_chunks().0.iter().fold(self.graph.constant(I32, 0), |sum, &[index, stride]| {
            let stride = self.graph.low_half(stride);
            let distance = self.graph.binary(Mul, index, stride);
            self.graph.binary(Add, sum, distance)
        })
    }

    fn emit_gather(&mut self, args: &[NodeId], bytes: u32, cells: u32) -> StridedCells {
        let address = self.graph.add_pure(Opcode::Gather { bytes, cells, pitch: None }, I64, args);
        StridedCells::new(address, (bytes * cells).next_power_of_two())
    }

    /// Gathers the scalar at `base + offsets` in each lane.
    pub fn gather_scalars(&mut self, base: NodeId, offsets: NodeId, ty: Scalar) -> NodeId {
        let args = GatherOperands { base, offsets, fallback: &[] }.to_args();
        let cells = self.emit_gather(&args, ty.size() as u32, 1);
        self.load_field(cells, 0, ty)
    }

    /// As [`gather_scalars`](Self::gather_scalars), from read-only memory that covers the whole range
    /// of `offsets`. A small table is indexed by permuting its vectors.
    pub fn load_table(&mut self, base: NodeId, offsets: NodeId, ty: Scalar) -> NodeId {
        if !select::is_permutable(&self.graph, self.mapping, offsets, ty.size() as i64) {
            return self.gather_scalars(base, offsets, ty);
        }
        let (graph, vector_bytes) = (&mut self.graph, self.mapping.width.bytes());
        let last = graph[offsets].range.hi as u32;
        let table =
            graph.add_pure(Opcode::CopyTable { bytes: last + ty.size() as u32 }, I64, &[base]);
        let args = [table, graph.unsigned_imm(Shr, offsets, 2)];
        let permute =
            |displacement| graph.add_pure(Opcode::PermuteTable { displacement }, I32, &args);
        let mut words: Vec<_> = (0..=last).step_by(vector_bytes).map(permute).collect();
        for level in 0..words.len().next_power_of_two().ilog2() {
            let bit = graph.binary_imm(And, offsets, (vector_bytes << level) as i64);
            let is_lower = graph.compare_imm(CompareOp::Eq, bit, 0);
            let select = |pair: &[NodeId]| graph.select(is_lower, pair[0], pair[pair.len() - 1]);
            words = words.chunks(2).map(select).collect();
        }
        if ty.size() < 4 {
            let distance = graph.binary_imm(Shl, offsets, 3);
            words[0] = graph.int_binary(Shr, Sign::Unsigned, words[0], distance);
        }
        self.unpack(words[0], 0, ty)
    }
}

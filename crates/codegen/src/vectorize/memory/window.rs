//! Emits reads through a [`Window`].

use rowforge_ir::Scalar;
use rowforge_ir::op::{BinaryOp::*, CompareOp};

use super::{BufferAccess, StridedCells};
use crate::abi::window::{MAX_LOOPED_COLUMNS, Orientation, Window};
use crate::vectorize::Vectorizer;
use crate::vir::{NodeId, Opcode, STEP_DEPTH, Sign};

/// The last row that a step reads through a window.
#[derive(Clone, Copy)]
pub struct PrefetchBase {
    row_offset: i64,
    address: NodeId,
    cell_bytes: u32,
}

impl Vectorizer<'_> {
    /// Prefetches the rows that the next row group reads first. The hardware prefetcher misses the
    /// start of a row, and a multi-row step starts several rows at once.
    pub fn prefetch_next_rows(&mut self) {
        for (index, mut base) in std::mem::take(&mut self.memory.prefetch_bases) {
            let stride = self.plane_stride(self.kernel.ports.len() + index, 1);
            for _ in 0..self.mapping.rows {
                base.address = self.graph.binary(Add, base.address, stride);
                self.graph
                    .add_effect(Opcode::Prefetch { cell_bytes: base.cell_bytes }, &[base.address]);
            }
        }
    }

    /// The cells that `read` loads through window `index`.
    pub fn window_cells(
        &mut self,
        read: &BufferAccess,
        index: usize,
        displacement: i32,
    ) -> StridedCells {
        let Window { port, orientation, scale, shift, x_range, .. } = self.accesses.windows[index];
        let (plane, size) = (self.kernel.ports.len() + index, scale * read.cell_size);
        let mut address = self.plane_base(plane);
        for axis in (1..read.coords.len()).rev() {
            let (line, stride) =
                (self.edge_index(read, orientation.axis(axis)), self.plane_stride(plane, axis));
            address = self.advance_by(address, line, stride);
        }
        // Add the most invariant term first, so that the sum can be hoisted.
        let offset = x_range.base.map(|base| self.graph.extend(base, Sign::Signed));
        let offset = offset.unwrap_or_else(|| self.graph.constant(Scalar::I64, 0));
        let start = self.graph.unsigned_imm(Shr, self.position.step_start, shift.into());
        let mut terms = [(offset, read.cell_size), (start, size)];
        terms.sort_by_key(|&(index, _)| self.graph.depth(index));
        for (index, stride) in terms {
            address = self.advance(address, index, stride.into());
        }
        if let Some(&row) = read.coords.get(orientation.axis(1))
            && let (Some(_), row_offset) = self.graph.split_constant(row)
            && self.graph.open_depth() == STEP_DEPTH + 1
            && self
                .memory
                .prefetch_bases
                .get(&index)
                .is_none_or(|last| last.row_offset < row_offset)
        {
            let base = PrefetchBase { row_offset, address, cell_bytes: size >> shift };
            self.memory.prefetch_bases.insert(index, base);
        }
        let parity = (shift > 0).then(|| self.graph.binary_imm(And, self.position.step_start, 1));
        let cells = StridedCells { address, displacement, size, duplicate_parity: parity };
        let Orientation::Transposed { is_looped: true, .. } = orientation else { return cells };
        let width = self.dim(port, 0);
        let is_skipped = self.graph.compare_imm(CompareOp::Gt, width, MAX_LOOPED_COLUMNS.into());
        self.direct_or_gathered(read, cells, is_skipped)
    }
}

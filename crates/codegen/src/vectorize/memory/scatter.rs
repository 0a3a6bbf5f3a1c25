//! Emits accesses to buffers that the kernel writes: scatters, atomics and tallies.

use rowforge_ir::Scalar;
use rowforge_ir::id::Id;
use rowforge_ir::kernel::{Address, Kernel, Op, PortKind, Stmt, ValueId};
use rowforge_ir::op::{AtomicOp, BinaryOp::*, Edge};

use super::BufferAccess;
use crate::vectorize::Vectorizer;
use crate::vir::*;

/// The maximum sum of a cell's unchecked additions to tallies.
const MAX_TALLY_INCREMENT: u32 = 1024;

impl Vectorizer<'_> {
    /// Performs `op` in the active lanes, unless the buffer is empty.
    pub fn emit_lane_access(
        &mut self,
        op: LaneAccess,
        access: &BufferAccess,
        [value, expected]: [NodeId; 2],
    ) -> NodeId {
        let mask = (0..access.coords.len()).fold(self.active(), |mask, axis| {
            let dim = self.dim(access.address.port, axis);
            let is_nonempty = self.decode_bits(dim, Scalar::Bool);
            self.graph.and(mask, is_nonempty)
        });
        let (base, ref terms) = self.address_terms(access, 0);
        let base = self.graph.binary_imm(Add, base, access.address.offset.into());
        let args = LaneAccessOperands { mask, value, expected, base, terms }.to_args();
        self.graph.add_pinned(Opcode::LaneAccess(op), storage_type(access.ty.unsigned()), &args)
    }

    pub fn write(&mut self, address: Address, value: ValueId) {
        let (ty, value) = (self.kernel.values[value].ty, self.value(value));
        if self.kernel.ports[address.port].kind == PortKind::Tally {
            return self.emit_tally(address, value);
        }
        let bits = self.encode_bits(value, ty);
        let access = self.convert_address(address, [Edge::Clamp; 3], Scalar::I32);
        self.emit_lane_access(LaneAccess::Store(ty), &access, [bits; 2]);
    }

    /// `operands` are the operation's value and, for a compare-and-swap, the expected value.
    pub fn atomic(&mut self, op: AtomicOp, address: Address, operands: [ValueId; 2]) -> NodeId {
        let (ty, operands) =
            (self.kernel.values[operands[0]].ty, operands.map(|it| self.value(it)));
        let access = self.convert_address(address, [Edge::Clamp; 3], ty);
        self.emit_lane_access(LaneAccess::Atomic(op, Sign::of(ty)), &access, operands)
    }

    /// Adjacent lanes update different copies of a counter, to avoid a dependence through memory.
    /// Inactive lanes update a dummy counter, to avoid a branch.
    fn emit_tally(&mut self, address: Address, amount: NodeId) {
        let (plane, counter) = (address.port.index(), self.value(address.at[0]));
        let (mask, counter) =
            (self.reaching(), self.apply_edge(address.port, 0, counter, Edge::Clamp));
        let base = self.plane_base(plane);
        let [shift, copy_mask] = [0, 1].map(|axis| {
            let stride = self.plane_stride(plane, axis);
            self.graph.low_half(stride)
        });
        let (graph, lane) = (&mut self.graph, self.position.lane);
        let (first, lane) = (graph.binary(Shl, counter, shift), graph.binary_imm(Mul, lane, 4));
        let copy = graph.binary(And, lane, copy_mask);
        let (own, dummy) = (graph.binary(Add, first, copy), graph.int_like(copy, -4));
        let offset = graph.select(mask, own, dummy);
        let offset = self.select_in_range(&[(offset, dummy)])[0];
        let is_checked = self.accesses.tally_increment == 0;
        self.graph.add_effect(Opcode::Tally { is_checked }, &[base, offset, amount]);
    }
}

/// Computes [`KernelMetadata::tally_increment`](crate::KernelMetadata::tally_increment) for `region`.
/// Returns `None` if additions must be checked.
pub fn sum_tally_amounts(kernel: &Kernel, region: &[Stmt], is_in_loop: bool) -> Option<u32> {
    region.iter().try_fold(0u32, |sum, stmt| {
        let amount = match *stmt {
            Stmt::Write(address, amount) if kernel.ports[address.port].kind == PortKind::Tally => {
                let Op::Const(amount) = kernel.values[amount].op else { return None };
                (!is_in_loop).then_some(amount as u32)
            }
            _ => {
                let is_in_loop = is_in_loop || matches!(stmt, Stmt::Loop(..));
                stmt.regions().iter().map(|it| sum_tally_amounts(kernel, it, is_in_loop)).sum()
            }
        };
        sum.checked_add(amount?).filter(|&sum| sum <= MAX_TALLY_INCREMENT)
    })
}

//! A reduction's accumulators: loaded and stored at each step or, if one step covers all of them,
//! carried along the row in registers.

use std::mem::offset_of;

use rowforge_ir::Scalar;
use rowforge_ir::kernel::AccumulatorOperand;
use rowforge_ir::op::{BinaryOp::*, CompareOp};

use super::locals::LocalStorage;
use super::{StridedCells, Vectorizer};
use crate::abi::{Header, MAX_STEP};
use crate::vir::*;

/// One scalar of the accumulator that the kernel updates, while it is held in a variable.
pub struct AccumulatorScalar {
    memory: StridedCells,
    ty: Scalar,
    slot: usize,
    /// The value at the start of the step.
    before: NodeId,
}

/// The number of accumulators that remain after `row`. Each row of a combiner halves it.
pub fn remaining_lanes(graph: &mut VectorGraph, row: NodeId) -> NodeId {
    let first = graph.int_like(row, MAX_STEP as i64 / 2);
    graph.int_binary(Shr, Sign::Unsigned, first, row)
}

impl Vectorizer<'_> {
    pub fn load_accumulators(&mut self) -> Vec<AccumulatorScalar> {
        let Some(ty) = &self.kernel.accumulator else { return Vec::new() };
        let (starts, origin, is_promoted) =
            (ty.column_offsets(), self.load_position(0), self.mapping.promote_accumulators);
        let origin = self.graph.extend(origin, Sign::Signed);
        let distance = self.graph.binary(Sub, self.position.step_start, origin);
        let first_lane =
            self.graph.binary_imm(And, distance, if is_promoted { 0 } else { MAX_STEP as i64 - 1 });

        let mut updated = Vec::new();
        for (id, local) in self.kernel.locals.iter() {
            let Some((operand, column)) = local.accumulator else { continue };
            let (ty, size) = (local.ty, local.ty.size());
            let base = self.load_frame_field(offset_of!(Header, accumulators), Scalar::I64);
            let rows =
                self.graph.binary_imm(Add, base, (starts[column as usize] * MAX_STEP) as i64);
            let mut address = self.advance(rows, first_lane, size as i64);
            if operand == AccumulatorOperand::Other {
                let shift = remaining_lanes(&mut self.graph, self.position.first_row);
                address = self.advance(address, shift, size as i64);
            }
            if self.is_in_memory(id) {
                self.locals.storage[id] = LocalStorage::Memory(address);
                continue;
            }
            let (depth, range) = (STEP_DEPTH - usize::from(is_promoted), full_range(Scalar::I64));
            let op = Opcode::MemoryToken;
            let token = self.graph.add_pinned_at(depth, op, Scalar::I64, &[address], range);
            self.promote(id, |this, index| {
                let memory =
                    StridedCells::scalars(address, (index as usize * size * MAX_STEP) as i32, ty);
                let loaded = this.load_field(StridedCells { address: token, ..memory }, 0, ty);
                let before =
                    if is_promoted { this.graph.add_phi(ty, loaded, true) } else { loaded };
                if operand == AccumulatorOperand::Own {
                    let slot = this.variables.mark().0;
                    updated.push(AccumulatorScalar { memory, ty, slot, before });
                }
                before
            });
        }
        updated
    }

    /// Closes the step scope, and stores the accumulators.
    pub fn close_step(&mut self, mut accumulators: Vec<AccumulatorScalar>) {
        let is_promoted = self.mapping.promote_accumulators;
        for unchanged in accumulators.extract_if(.., |one| self.variables[one.slot] == one.before) {
            if is_promoted {
                self.graph.set_backedge(unchanged.before, unchanged.before);
            }
        }
        let pairs: Vec<_> =
            accumulators.iter().map(|one| (self.variables[one.slot], one.before)).collect();
        let mut values = self.select_in_range(&pairs);
        if is_promoted {
            for (scalar, &next) in accumulators.iter().zip(&values) {
                self.graph.set_backedge(scalar.before, next);
            }
            let step = self.graph.close_scope();
            values.iter_mut().for_each(|it| *it = self.graph.export_value(step, *it, None));
        }
        for (AccumulatorScalar { memory, ty, .. }, value) in accumulators.into_iter().zip(values) {
            self.store_scalars(memory.address, memory.displacement, ty, value);
        }
        if !is_promoted {
            self.graph.close_scope();
        }
    }

    /// Selects the first value of each of `pairs`, or the second in lanes past the end of the row. Only
    /// the last step of a row has such lanes.
    pub fn select_in_range(&mut self, pairs: &[(NodeId, NodeId)]) -> Vec<NodeId> {
        let limit = self.graph.step_length(Scalar::I32);
        let condition = self.graph.compare(CompareOp::Lt, self.position.remaining, limit);
        self.graph.open_scope(ScopeKind::Guard { condition, is_rare: true });
        // Fewer than `MAX_STEP` columns remain here, so the comparison fits 8-bit lanes.
        let bounded = self.graph.binary_imm(And, self.position.remaining, MAX_STEP as i64 - 1);
        let in_range = self.graph.compare(CompareOp::Lt, self.position.lane, bounded);
        let select = |&(inside, past): &(NodeId, NodeId)| {
            self.graph.add_pinned(Opcode::Select, self.graph[inside].ty, &[in_range, inside, past])
        };
        let selected: Vec<_> = pairs.iter().map(select).collect();
        let guard = self.graph.close_scope();
        let export = |(last, &(inside, _))| self.graph.export_value(guard, last, Some(inside));
        selected.into_iter().zip(pairs).map(export).collect()
    }
}

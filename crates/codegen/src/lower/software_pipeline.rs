//! The pipeline stages of a step, and the ring buffers that pass values between them.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use rowforge_widen::Access;

use super::shuffle::MemoKey;
use super::{END, Lowering, START, X, scalar_type};
use crate::vir::{NodeId, ScopeId};

/// An address in the frame, as a value plus a constant.
pub type FrameAddress = (Value, usize);

impl Lowering<'_> {
    /// Emits a stage, which is skipped if the step `lag` iterations back is outside the row.
    pub fn emit_stage(&mut self, scope: ScopeId, lag: usize) {
        let (step, leading) = (self.schedule.step(), self.cursor[X]);
        let (inside, after) = (self.create_block(), self.create_block());
        let [start, end] = [START, END].map(|bound| self.tile_bound(bound, X));
        let column = self.ins().iadd_imm_s(leading, -((lag * step) as i64));
        let mut is_inside = match lag {
            0 => self.ins().icmp(IntCC::SignedLessThan, column, end),
            _ => self.ins().icmp(IntCC::SignedGreaterThanOrEqual, column, start),
        };
        if lag != 0 && lag != self.schedule.stages - 1 {
            let is_before_end = self.ins().icmp(IntCC::SignedLessThan, column, end);
            is_inside = self.ins().band(is_inside, is_before_end);
        }
        self.ins().brif(is_inside, inside, &[], after, &[]);
        self.builder.switch_to_block(inside);
        let number = self.ins().ushr_imm_u(column, i64::from(step.ilog2()));
        let last = self.ring_length() as i64 - 1;
        let phase = self.ins().band_imm_u(number, last);
        (self.cursor[X], self.phase) = (column, Some(phase));
        self.emit_items(scope, None);
        (self.cursor[X], self.phase) = (leading, None);
        self.ins().jump(after, &[]);
        self.builder.switch_to_block(after);
    }

    fn ring_length(&self) -> usize {
        self.schedule.stages.next_power_of_two()
    }

    /// Reserves `bytes` that stay valid until the current step's last stage.
    pub fn reserve_for_step(&mut self, bytes: usize) -> FrameAddress {
        let ring = self.space.reserve(bytes.next_power_of_two() * self.ring_length());
        self.in_ring(ring, bytes)
    }

    fn in_ring(&mut self, ring: usize, bytes: usize) -> FrameAddress {
        let (Some(phase), shift) = (self.phase, bytes.next_power_of_two().ilog2()) else {
            return (self.frame, ring);
        };
        let base = self.memoize(MemoKey::Ring(shift), |this| {
            let distance = this.ins().ishl_imm_u(phase, i64::from(shift));
            this.builder.ins().iadd(this.frame, distance)
        });
        (base, ring)
    }

    /// Uses the schedule's part count, so the size is the same inside a rolled guard.
    fn ring_entry_bytes(&self) -> usize {
        self.schedule.part_count * self.schedule.width.bytes()
    }

    /// An [`Opcode::StageStore`](crate::vir::Opcode::StageStore).
    pub fn stage_store(&mut self, store: NodeId) {
        let (value, (base, ring)) =
            (self.graph[store].input(), self.reserve_for_step(self.ring_entry_bytes()));
        self.values[store].slot = Some(ring);
        if self.is_vector(value) {
            return self.spill(value, (base, ring));
        }
        let scalar = self.scalar(value);
        self.ins().store(MemFlagsData::trusted(), scalar, base, ring as i32);
    }

    /// The address of the lanes of an [`Opcode::StageLoad`](crate::vir::Opcode::StageLoad).
    pub fn ring_address(&mut self, load: NodeId) -> FrameAddress {
        let ring = self.values[self.graph[load].input()].slot.expect("stages are lowered in order");
        self.in_ring(ring, self.ring_entry_bytes())
    }

    /// Loads a scalar. Vectors stay in the ring buffer and are loaded at each use.
    pub fn stage_load(&mut self, load: NodeId) {
        if !self.is_vector(load) {
            let ((base, ring), ty) = (self.ring_address(load), scalar_type(self.graph[load].ty));
            let scalar = self.ins().load(ty, MemFlagsData::trusted(), base, ring as i32);
            self.define_scalar(load, scalar);
        }
    }

    pub fn stage_load_vector(&mut self, load: NodeId, part: usize) -> Value {
        let ((base, ring), ty) = (self.ring_address(load), self.part_type(load));
        self.load_operand(Access::Whole, ty, base, ring + part * self.schedule.width.bytes())
    }
}

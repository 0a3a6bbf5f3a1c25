//! The locations of values, and their materialisation as operands.

use cranelift_codegen::ir::{self, Endianness, InstBuilder, MemFlagsData, TrapCode, Value, types};
use rowforge_ir::Scalar;
use rowforge_widen::Access;

use super::{Lowering, Parts, scalar_type, vector_type};
use crate::abi::VECTOR_ALIGN;
use crate::schedule::Location;
use crate::vir::{Opcode::*, *};

/// The flags of a scalar access to host memory, which may be unaligned.
pub fn unaligned_flags() -> MemFlagsData {
    MemFlagsData::new().with_notrap()
}

impl Lowering<'_> {
    /// Flags that tag a vector access for the widener. The trap code is the only annotation that
    /// Cranelift preserves on a memory operand down to machine code.
    fn tagged_flags(&mut self, access: Access) -> MemFlagsData {
        if !self.is_wide() {
            return unaligned_flags();
        }
        let known = self.accesses.iter().position(|&known| known == access);
        let index = known.unwrap_or_else(|| {
            self.accesses.push(access);
            self.accesses.len() - 1
        });
        // If the trap codes are exhausted, the access is untagged and the widener declines.
        let tag = u8::try_from(index + 1).ok().and_then(TrapCode::user);
        // The result of a prefetch is unused, and Cranelift may drop an unused load unless it is volatile.
        MemFlagsData::new().with_trap_code(tag).with_volatile(access == Access::Prefetch)
    }

    /// Loads a vector as bytes. The cast keeps Cranelift from folding the load into an instruction,
    /// which is valid only for `Access::Whole`.
    pub fn load(&mut self, access: Access, address: Value, offset: i32) -> Value {
        let flags = self.tagged_flags(access);
        let loaded = self.ins().load(types::I16X8, flags, address, offset);
        self.cast(loaded, types::I8X16)
    }

    pub fn store(&mut self, access: Access, value: Value, address: Value, offset: i32) {
        let flags = self.tagged_flags(access);
        self.ins().store(flags, value, address, offset);
    }

    /// Loads a whole vector, which Cranelift may fold into an instruction.
    pub fn load_operand(
        &mut self,
        access: Access,
        ty: ir::Type,
        address: Value,
        offset: usize,
    ) -> Value {
        let key = (address, offset, ty);
        if let Some(&value) = self.shared_loads.as_ref().and_then(|loads| loads.get(&key)) {
            return value;
        }
        let flags = self.tagged_flags(access);
        let value = self.ins().load(ty, flags, address, offset as i32);
        if let (Some(loads), Access::Whole) = (&mut self.shared_loads, access) {
            loads.insert(key, value);
        }
        value
    }

    /// Bitcasts `value` to the vector type `ty`.
    pub fn cast(&mut self, value: Value, ty: ir::Type) -> Value {
        if self.builder.func.dfg.value_type(value) == ty {
            return value;
        }
        self.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    /// Loads a constant vector whose byte `n`, across the widest register, is `byte(n)`.
    pub fn constant(&mut self, ty: ir::Type, byte: impl FnMut(usize) -> u8) -> Value {
        let row = bytemuck::cast(std::array::from_fn::<u8, VECTOR_ALIGN, _>(byte));
        let index = *self.constant_rows.entry(row).or_insert_with(|| {
            self.constants.push(row);
            self.constants.len() - 1
        });
        self.load_operand(Access::Whole, ty, self.constants_base, index * VECTOR_ALIGN)
    }

    /// Loads one of two constant byte vectors, selected by `choice`, which is 0 or 1.
    pub fn either_constant(&mut self, choice: Value, byte: impl Fn(usize, usize) -> u8) -> Value {
        let first = self.constants.len();
        let row = |which| std::array::from_fn::<u8, VECTOR_ALIGN, _>(|index| byte(which, index));
        (0..2).for_each(|which| self.constants.push(bytemuck::cast(row(which))));
        let distance = self.ins().ishl_imm_u(choice, i64::from(VECTOR_ALIGN.ilog2()));
        let address = self.builder.ins().iadd(self.constants_base, distance);
        self.load_operand(Access::Whole, types::I8X16, address, first * VECTOR_ALIGN)
    }

    /// A constant vector of 32-bit lanes.
    pub fn constant_dwords(&mut self, dword: impl Fn(usize) -> usize) -> Value {
        self.constant(types::I32X4, |index| (dword(index / 4) as u32).to_le_bytes()[index % 4])
    }

    /// A vector with `bits` in each lane.
    pub fn splat_constant(&mut self, ty: Scalar, bits: u64) -> Value {
        let bytes = if ty == Scalar::Bool { bits.wrapping_neg() } else { bits }.to_le_bytes();
        self.constant(vector_type(ty), |index| bytes[index % ty.size()])
    }

    pub fn scalar(&mut self, node: NodeId) -> Value {
        let ty = self.graph[node].ty;
        if let Some(slot) = self.values[node].scalar_slot.filter(|_| self.depth >= STEP_DEPTH) {
            return self.load_header(scalar_type(ty), slot);
        }
        self.values[node].scalar.unwrap_or_else(|| {
            let bits = self.graph[node].range.bits(ty).unwrap_or(0);
            self.ins().iconst(scalar_type(ty), bits as i64)
        })
    }

    /// Vector `part` of a constant whose lane `n` of the step is `value(n)`.
    fn lane_constant(&mut self, ty: Scalar, part: usize, value: impl Fn(usize) -> i32) -> Value {
        let (first, size) = (part * self.schedule.lanes(), self.schedule.lane_bytes);
        self.constant(vector_type(ty), |index| {
            value(first + index / size).to_le_bytes()[index % size.min(4)]
        })
    }

    /// Vector `part` of `node`, in the lane type.
    pub fn vector(&mut self, node: NodeId, part: usize) -> Value {
        let (values, ty, channels) =
            (&self.values[node], self.in_lane(self.graph[node].ty), self.schedule.channels);
        let own = if self.graph[node].varying { part } else { 0 };
        match (values.slot, &values.vectors[..], self.graph[node].op) {
            (Some(slot), ..) if self.graph[node].varying || self.graph.depth(node) < self.depth => {
                let slot = slot + own * VECTOR_ALIGN;
                self.load_operand(self.slot_access(node), vector_type(ty), self.frame, slot)
            }
            (_, parts @ [_, ..], _) => parts[own],
            (_, _, StageLoad) if self.is_vector(node) => self.stage_load_vector(node, own),
            (_, _, Const(bits)) => self.splat_constant(ty, bits),
            (_, _, Undefined) => self.splat_constant(ty, 0),
            (_, _, Lane) if self.schedule.tile_2d => self.lane_constant(ty, 0, |lane| lane as i32),
            (_, _, LaneRow) => self.splat_constant(ty, part as u64),
            (_, _, Lane) => self.lane_constant(ty, part, |lane| (lane / channels) as i32),
            (_, _, IsChannel(channel)) => {
                self.lane_constant(ty, part, |lane| -i32::from(lane % channels == channel as usize))
            }
            _ => {
                let scalar = self.scalar(node);
                self.splat(scalar, ty)
            }
        }
    }

    pub fn vector_as(&mut self, node: NodeId, part: usize, ty: ir::Type) -> Value {
        let value = self.vector(node, part);
        self.cast(value, ty)
    }

    pub fn splat(&mut self, mut scalar: Value, ty: Scalar) -> Value {
        if ty == Scalar::Bool {
            let wide = self.ins().uextend(types::I32, scalar);
            scalar = self.ins().ineg(wide);
        } else if ty.size() < 4 {
            scalar = self.ins().ireduce(scalar_type(ty), scalar);
        }
        self.ins().splat(vector_type(ty), scalar)
    }

    /// Loads a constant once, if it is assigned a register or a private slot.
    pub fn define_constant(&mut self, node: NodeId) {
        if matches!(self.schedule.locations[node], Location::Register | Location::Private) {
            let vector = self.vector(node, 0);
            self.define_part(node, 0, vector);
        }
    }

    pub fn define_scalar(&mut self, node: NodeId, value: Value) {
        self.values[node].scalar = Some(value);
        if self.schedule.is_scalar_spilled[node] {
            let slot = self.space.reserve_scalar();
            self.builder.ins().store(MemFlagsData::trusted(), value, self.frame, slot as i32);
            self.values[node].scalar_slot = Some(slot);
        }
        if self.schedule.locations[node] != Location::Unassigned {
            let vector = self.splat(value, self.in_lane(self.graph[node].ty));
            self.define_part(node, 0, vector);
        }
    }

    pub fn define_vectors(&mut self, node: NodeId, vectors: Parts) {
        let ty = self.graph[node].ty;
        if !self.is_vector(node) {
            let whole = self.cast(vectors[0], vector_type(ty));
            let mut scalar = self.ins().extractlane(whole, 0);
            if ty == Scalar::Bool {
                let bit = self.ins().band_imm_u(scalar, 1);
                scalar = self.ins().ireduce(types::I8, bit);
            }
            return self.define_scalar(node, scalar);
        }
        vectors
            .into_iter()
            .zip(0..)
            .for_each(|(vector, part)| self.define_part(node, part, vector));
    }

    fn slot_access(&self, node: NodeId) -> Access {
        let is_private = self.schedule.locations[node] != Location::Memory;
        if is_private { Access::Private } else { Access::Whole }
    }

    /// Defines `vector` as the next part of `node`.
    pub fn define_part(&mut self, node: NodeId, part: usize, vector: Value) {
        let vector = self.cast(vector, self.part_type(node));
        if self.has_slot(node) {
            let bytes = self.parts_of(node).len() * VECTOR_ALIGN;
            let slot = match self.schedule.locations[node] {
                Location::PhiSlot(phi) => self.values[phi].slot,
                _ => self.values[node].slot,
            };
            let slot =
                *self.values[node].slot.insert(slot.unwrap_or_else(|| self.space.reserve(bytes)));
            let offset = (slot + part * VECTOR_ALIGN) as i32;
            self.store(self.slot_access(node), vector, self.frame, offset);
        }
        self.values[node].vectors.push(vector);
    }

    /// Whether `node` is reloaded at each use.
    pub fn has_slot(&self, node: NodeId) -> bool {
        !matches!(self.schedule.locations[node], Location::Unassigned | Location::Register)
    }

    /// The cost for `user` to overwrite the register of `arg`.
    pub fn tied_operand_cost(&self, arg: NodeId, user: NodeId) -> TiedOperandCost {
        let is_last_use = self.schedule.intervals[arg].last_user == Some(user)
            && self.graph[arg].varying == self.graph[user].varying;
        let is_successor = self.graph[arg].op == Phi && self.graph[arg].backedge() == user;
        match self.schedule.locations[arg] {
            Location::Private if self.schedule.locations[user] == Location::PhiSlot(arg) => {
                TiedOperandCost::Coalesced
            }
            Location::Unassigned if is_last_use && is_successor => TiedOperandCost::Coalesced,
            Location::Memory => TiedOperandCost::Load,
            _ if self.graph[arg].op == StageLoad => TiedOperandCost::Load,
            Location::Unassigned | Location::Register if is_last_use => TiedOperandCost::Free,
            _ => TiedOperandCost::Copy,
        }
    }
}

/// The cost of a destructive operand, from highest to lowest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TiedOperandCost {
    Copy,
    /// A load that could otherwise have been folded.
    Load,
    Free,
    /// The result is needed in that register for the next loop iteration.
    Coalesced,
}

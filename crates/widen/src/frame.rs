//! Wide locations for the function's 16-byte spill slots.
//!
//! The function's own frame is unchanged. A stub reserves an aligned area and calls the function, which
//! addresses the area at a fixed offset from its frame pointer.

use iced_x86::{Code, FlowControl, IcedError, Instruction, MemoryOperand, OpKind, Register};
use rustc_hash::FxHashMap;

use crate::output::{FIRST_NEW_IP, vector_operands};
use crate::{Access, WidenError, Width, access_of};

/// AVX-512 has sixteen registers that Cranelift does not allocate. The last is the widener's temporary.
const SPARE_REGISTERS: u32 = 15;
/// The return address and the saved frame pointer are between `rbp` and the area.
const AREA_FROM_FRAME_POINTER: i64 = 16;
/// A page, minus the bytes that aligning the stack may have skipped.
const PROBE_DISTANCE: u32 = 4096 - 64;

#[derive(Clone, Copy)]
pub enum SlotLocation {
    Register(Register),
    Stack(MemoryOperand),
}

/// Memory that only the function uses, by its displacement.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum StackSlot {
    Spill(u64),
    Private(u64),
}

pub struct SpillLayout {
    locations: FxHashMap<StackSlot, SlotLocation>,
    area_bytes: u32,
}

/// The slot that a vector instruction's memory operand is, if it is one.
fn slot(inst: &Instruction, access: Option<Access>) -> Option<StackSlot> {
    if access == Some(Access::Private) {
        return Some(StackSlot::Private(inst.memory_displacement64()));
    }
    let is_spill = inst.memory_base() == Register::RSP
        && inst.memory_index() == Register::None
        && inst.memory_size().size() == 16
        && inst.op_kinds().any(|kind| kind == OpKind::Memory);
    (is_spill && vector_operands(inst).next().is_some())
        .then(|| StackSlot::Spill(inst.memory_displacement64()))
}

impl SpillLayout {
    pub fn plan(
        function: &[Instruction],
        accesses: &[(u32, Access)],
        width: Width,
    ) -> Result<Self, WidenError> {
        let keeps_frame_pointer = matches!(function, [push, set, ..]
            if push.code() == Code::Push_r64
                && push.op0_register() == Register::RBP
                && set.code() == Code::Mov_rm64_r64
                && (set.op0_register(), set.op1_register()) == (Register::RBP, Register::RSP));
        if !keeps_frame_pointer {
            let first = function.first().copied().unwrap_or_default();
            return Err(WidenError::new("the function keeps no frame pointer", &first));
        }

        let mut weights = FxHashMap::<StackSlot, u64>::default();
        for (inst, depth) in function.iter().zip(loop_depths(function)) {
            if let Some(slot) = slot(inst, access_of(accesses, inst)) {
                // A spill in memory costs a store and a reload. A private slot is only loaded.
                let cost = if matches!(slot, StackSlot::Spill(_)) { 3 } else { 1 };
                *weights.entry(slot).or_default() += cost << (3 * depth.min(8));
            }
        }
        let mut slots: Vec<_> = weights.into_iter().collect();
        slots.sort_unstable_by_key(|&(slot, weight)| (std::cmp::Reverse(weight), slot));

        // A callee may change any vector register.
        let calls = function.iter().any(|inst| inst.flow_control() == FlowControl::IndirectCall);
        let spare = if width == Width::Avx512 && !calls { SPARE_REGISTERS } else { 0 };
        let mut frame = Self { locations: FxHashMap::default(), area_bytes: 0 };
        for (&(slot, _), rank) in slots.iter().zip(0..) {
            if rank < spare {
                frame.locations.insert(slot, SlotLocation::Register(Register::ZMM16 + rank));
            } else if let StackSlot::Spill(_) = slot {
                let offset = AREA_FROM_FRAME_POINTER + i64::from(frame.area_bytes);
                let address = MemoryOperand::with_base_displ(Register::RBP, offset);
                frame.locations.insert(slot, SlotLocation::Stack(address));
                frame.area_bytes += 16 * width.slices();
            }
        }
        Ok(frame)
    }

    /// The new location of the slot that `inst` accesses, if it has one.
    pub fn location(&self, inst: &Instruction, access: Option<Access>) -> Option<SlotLocation> {
        self.locations.get(&slot(inst, access)?).copied()
    }

    /// The entry stub. The function follows it, at address 0.
    pub fn entry_stub(&self) -> Result<Vec<Instruction>, IcedError> {
        use Register::{EAX, RBP, RSP};
        let mut stub = vec![
            Instruction::with1(Code::Push_r64, RBP)?,
            Instruction::with2(Code::Mov_rm64_r64, RBP, RSP)?,
            Instruction::with2(Code::And_rm64_imm8, RSP, -64)?,
        ];
        // Probe each page in order, so that a stack overflow hits the guard page.
        let mut remaining = self.area_bytes.next_multiple_of(64);
        while remaining > 0 {
            let step = remaining.min(PROBE_DISTANCE);
            stub.push(Instruction::with2(Code::Sub_rm64_imm32, RSP, step)?);
            stub.push(Instruction::with2(Code::Mov_rm32_r32, MemoryOperand::with_base(RSP), EAX)?);
            remaining -= step;
        }
        stub.push(Instruction::with_branch(Code::Call_rel32_64, 0)?);
        stub.extend([Code::VEX_Vzeroupper, Code::Leaveq, Code::Retnq].map(Instruction::with));
        for (inst, ip) in stub.iter_mut().zip(2 * FIRST_NEW_IP..) {
            inst.set_ip(ip);
        }
        Ok(stub)
    }
}

/// For each instruction, the number of backward branches that span it. Cold code follows the return,
/// and has depth 0.
fn loop_depths(function: &[Instruction]) -> impl Iterator<Item = u32> {
    let mut changes = vec![0i32; function.len() + 1];
    let hot = function.iter().take_while(|inst| inst.flow_control() != FlowControl::Return);
    for (index, inst) in hot.enumerate() {
        if inst.op0_kind() == OpKind::NearBranch64 && inst.near_branch64() <= inst.ip() {
            changes[function.partition_point(|other| other.ip() < inst.near_branch64())] += 1;
            changes[index + 1] -= 1;
        }
    }
    changes.into_iter().scan(0, |depth, change| {
        *depth += change;
        Some(*depth as u32)
    })
}

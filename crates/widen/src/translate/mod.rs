//! Translates each narrow instruction into its wide form, or declines.

mod masks;
mod memory;

use iced_x86::{
    Code, EncodingKind, FlowControl, IcedError, Instruction, MemoryOperand, Mnemonic, OpKind,
    Register,
};
use rustc_hash::FxHashSet;

use self::masks::MaskRegister;
use self::memory::broadcast;
use crate::allow_list::{SliceBehavior, lookup};
use crate::constant_pool::reads_constant;
use crate::frame::{SlotLocation, SpillLayout};
use crate::output::{OperandRole, OperandRole::*, WideFunction, vector_operands};
use crate::pseudo_instruction::OperandForm;
use crate::{Access, PseudoInstruction, WidenError, Width, access_of, first_slice};

/// The outcome of translating one instruction; an error is the reason to decline.
pub type WidenResult<T = ()> = Result<T, &'static str>;

const UNLISTED: &str = "the instruction is not on the allow-list";

/// The known contents of a register, within one block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RegisterContents {
    /// A copy of this promoted spill register, which readers use instead.
    Copies(Register),
    /// A mask register, expanded to lanes.
    Mirrors(MaskRegister),
}

pub struct InstructionWidener<'a> {
    pub width: Width,
    pub contents: [Option<RegisterContents>; 32],
    pub masks_used: u32,
    frame: &'a SpillLayout,
    output: WideFunction,
}

pub fn translate(
    function: &[Instruction],
    accesses: &[(u32, Access)],
    frame: &SpillLayout,
    width: Width,
) -> Result<WideFunction, WidenError> {
    let mut targets = FxHashSet::from_iter([0]);
    for branch in function.iter().filter(|inst| inst.op0_kind() == OpKind::NearBranch64) {
        if function.binary_search_by_key(&branch.near_branch64(), Instruction::ip).is_err() {
            return Err(WidenError::new("a branch leads to no instruction", branch));
        }
        targets.insert(branch.near_branch64());
    }
    let output = WideFunction::default();
    let mut translator =
        InstructionWidener { width, contents: [None; 32], masks_used: 0, frame, output };
    for (index, inst) in function.iter().enumerate() {
        if targets.contains(&inst.ip()) {
            translator.output.begin_block(inst.ip());
            translator.invalidate(|_| true);
        }
        let access = access_of(accesses, inst);
        let step = translator.translate_instruction(inst, access, &function[index + 1..]);
        step.map_err(|reason| WidenError::new(reason, inst))?;
    }
    Ok(translator.output)
}

fn memory_position(inst: &Instruction) -> Option<u32> {
    (0..inst.op_count()).find(|&position| inst.op_kind(position) == OpKind::Memory)
}

fn memory_operand(inst: &Instruction) -> MemoryOperand {
    let (scale, displacement) = (inst.memory_index_scale(), inst.memory_displacement64() as i64);
    let (base, index) = (inst.memory_base(), inst.memory_index());
    MemoryOperand::with_base_index_scale_displ_size(base, index, scale, displacement, 1)
}

impl InstructionWidener<'_> {
    pub fn emit(&mut self, inst: Result<Instruction, IcedError>, role: OperandRole) -> WidenResult {
        let inst = inst.map_err(|_| "the wide form has no such operands")?;
        if let Some((0, target)) = vector_operands(&inst).next() {
            self.contents[target.number()] = None;
            if target.number() >= 16 {
                self.invalidate(|contents| contents == RegisterContents::Copies(target));
            }
        }
        self.output.push(inst, role);
        Ok(())
    }

    pub fn invalidate(&mut self, is_stale: impl Fn(RegisterContents) -> bool) {
        self.contents.iter_mut().for_each(|entry| _ = entry.take_if(|it| is_stale(*it)));
    }

    /// The wide register to read for `register`.
    fn source(&self, register: Register) -> Register {
        match self.contents[register.number()] {
            Some(RegisterContents::Copies(location)) => location,
            _ => self.width.whole(register),
        }
    }

    pub fn copy(&mut self, target: Register, source: Register) -> WidenResult {
        let (target, source) = (self.width.whole(target), self.source(source));
        if target != source {
            let code =
                self.width.pick(Code::VEX_Vmovaps_ymm_ymmm256, Code::EVEX_Vmovaps_zmm_k1z_zmmm512);
            let inherited = match self.contents[source.number()] {
                None if source.number() >= 16 => Some(RegisterContents::Copies(source)),
                contents => contents,
            };
            self.emit(Instruction::with2(code, target, source), Optional)?;
            self.contents[target.number()] = inherited;
        }
        Ok(())
    }

    fn translate_instruction(
        &mut self,
        inst: &Instruction,
        access: Option<Access>,
        following: &[Instruction],
    ) -> WidenResult {
        if inst.is_invalid() || (inst.is_ip_rel_memory_operand() && !reads_constant(inst)) {
            return Err("the function has data among its code");
        }
        if vector_operands(inst).next().is_none() {
            return self.integer_instruction(inst, access);
        }
        use Mnemonic::*;
        match inst.mnemonic() {
            Movdqa | Movdqu | Movaps | Movups | Movapd | Movupd => self.vector_move(inst, access),
            _ if inst.encoding() != EncodingKind::VEX => Err("the instruction is not AVX"),
            _ if vector_operands(inst).any(|(_, r)| !r.is_xmm()) => {
                Err("the instruction is already wide")
            }
            Vmovdqa | Vmovdqu | Vmovaps | Vmovups | Vmovapd | Vmovupd => {
                self.vector_move(inst, access)
            }
            Vmovd | Vmovq | Vpextrd | Vpextrq => self.scalar_move(inst),
            Vbroadcastss | Vpbroadcastb | Vpbroadcastw | Vpbroadcastd | Vmovddup => {
                self.broadcast(inst)
            }
            // AVX-512 has no such blend, but this one is also a shuffle.
            Vpblendw if inst.immediate8() == 0xf0 => {
                let mut shuffle = *inst;
                shuffle.set_code(Code::VEX_Vshufps_xmm_xmm_xmmm128_imm8);
                shuffle.set_immediate8(0b11_10_01_00);
                self.translate_allowed(&shuffle, access)
            }
            Vpblendw => self.translate_pseudo(inst, access),
            Vblendvps | Vblendvpd | Vpblendvb => {
                let code = match inst.mnemonic() {
                    Vblendvps => Code::VEX_Vblendvps_ymm_ymm_ymmm256_ymm,
                    Vblendvpd => Code::VEX_Vblendvpd_ymm_ymm_ymmm256_ymm,
                    _ => Code::VEX_Vpblendvb_ymm_ymm_ymmm256_ymm,
                };
                let wide = self.with_wide_operands(inst, code, access)?;
                match self.width {
                    Width::Avx2 => self.emit(Ok(wide), Defines),
                    Width::Avx512 => self.blend(wide),
                }
            }
            Vptest => {
                let mut wide =
                    self.with_wide_operands(inst, Code::VEX_Vptest_ymm_ymmm256, access)?;
                wide.set_op0_register(self.source(inst.op0_register()));
                match self.width {
                    Width::Avx2 => self.emit(Ok(wide), Updates),
                    Width::Avx512 => self.test(wide, following),
                }
            }
            _ => self.translate_allowed(inst, access),
        }
    }

    fn integer_instruction(&mut self, inst: &Instruction, access: Option<Access>) -> WidenResult {
        match inst.flow_control() {
            _ if access.is_some() => return Err("a scalar access has a tag"),
            FlowControl::IndirectBranch => return Err("the function has a jump table"),
            FlowControl::Call => return Err("the function has a direct call"),
            FlowControl::IndirectCall => {
                // The callee may use SSE, which is slow while upper slices are dirty.
                self.emit(Ok(Instruction::with(Code::VEX_Vzeroupper)), Defines)?;
                self.invalidate(|_| true);
            }
            _ => {}
        }
        self.emit(Ok(*inst), Defines)
    }

    fn vector_move(&mut self, inst: &Instruction, access: Option<Access>) -> WidenResult {
        let (target, source) = (inst.op0_register(), inst.op1_register());
        let Some(position) = memory_position(inst) else { return self.copy(target, source) };
        let (address, access) = match (self.frame.location(inst, access), access) {
            (Some(SlotLocation::Register(location)), _) if position == 0 => {
                return self.copy(location, source);
            }
            (Some(SlotLocation::Register(location)), _) => return self.copy(target, location),
            (Some(SlotLocation::Stack(address)), _) => (address, Access::Whole),
            (None, access) => (memory_operand(inst), access.ok_or("a vector access has no tag")?),
        };
        match position {
            0 => self.store(address, source, access),
            _ => self.load(target, address, access),
        }
    }

    fn scalar_move(&mut self, inst: &Instruction) -> WidenResult {
        use Code::*;
        match inst.code() {
            VEX_Vmovd_rm32_xmm
            | VEX_Vmovq_rm64_xmm
            | VEX_Vpextrd_rm32_xmm_imm8
            | VEX_Vpextrq_rm64_xmm_imm8 => self.emit(Ok(*inst), Defines),
            VEX_Vmovd_xmm_rm32 | VEX_Vmovq_xmm_rm64 => {
                self.emit(Ok(*inst), Defines)?;
                let whole = self.width.whole(inst.op0_register());
                let broadcast_slices = match self.width {
                    Width::Avx2 => {
                        let code = VEX_Vinserti128_ymm_ymm_xmmm128_imm8;
                        Instruction::with4(code, whole, whole, first_slice(whole), 1)
                    }
                    Width::Avx512 => {
                        let code = EVEX_Vshufi32x4_zmm_k1z_zmm_zmmm512b32_imm8;
                        Instruction::with4(code, whole, whole, whole, 0)
                    }
                };
                self.emit(broadcast_slices, Broadcasts)
            }
            _ => Err(UNLISTED),
        }
    }

    /// A broadcast fills every slice from one scalar: in memory, or at the start of a register.
    fn broadcast(&mut self, inst: &Instruction) -> WidenResult {
        if inst.memory_base() == Register::RSP {
            return Err("a broadcast reads the stack");
        }
        let bytes = match (inst.mnemonic(), inst.op1_kind()) {
            (Mnemonic::Vmovddup, OpKind::Memory) => 8,
            (Mnemonic::Vmovddup, _) => 0,
            (Mnemonic::Vpbroadcastb, _) => 1,
            (Mnemonic::Vpbroadcastw, _) => 2,
            _ => 4,
        };
        let mut wide = *inst;
        wide.set_code(broadcast(bytes, self.width).ok_or(UNLISTED)?);
        wide.set_memory_displ_size(wide.memory_displ_size().min(1));
        wide.set_op0_register(self.width.whole(inst.op0_register()));
        self.emit(Ok(wide), Defines)
    }

    fn translate_pseudo(&mut self, inst: &Instruction, access: Option<Access>) -> WidenResult {
        let (width, immediate) = (self.width, inst.immediate8());
        let Some((form, code)) = PseudoInstruction::decode(immediate, width) else {
            return Err("a `vpblendw` encodes no pseudo-instruction");
        };
        let mut wide = self.with_wide_operands(inst, code, access)?;
        if matches!(form, OperandForm::FromHalf | OperandForm::ToHalf) {
            wide.set_op1_kind(wide.op2_kind());
            wide.set_op1_register(wide.op2_register());
        }
        match form {
            OperandForm::FromHalf if wide.op1_kind() == OpKind::Register => {
                wide.set_op1_register(width.half(wide.op1_register()));
            }
            OperandForm::Counted(count) => wide.set_immediate8(count),
            OperandForm::ToHalf => wide.set_op0_register(width.half(wide.op0_register())),
            _ => {}
        }
        self.emit(Ok(wide), Defines)
    }

    fn translate_allowed(&mut self, inst: &Instruction, access: Option<Access>) -> WidenResult {
        use Mnemonic::*;
        let (kind, code) = lookup(inst.code(), self.width).ok_or(UNLISTED)?;
        let mut wide = self.with_wide_operands(inst, code, access)?;
        let is_and = matches!(inst.mnemonic(), Vpand | Vandps | Vandpd);
        match kind {
            SliceBehavior::Accumulating => return self.emit(Ok(wide), Updates),
            SliceBehavior::Compare(lane) if self.width == Width::Avx512 => {
                return self.compare_into_mask(wide, lane);
            }
            SliceBehavior::Shift if wide.op2_kind() == OpKind::Register => {
                wide.set_op2_register(first_slice(wide.op2_register()));
            }
            _ if self.logic_on_masks(&wide, inst.mnemonic())? => return Ok(()),
            _ if is_and && self.and_with_mask(&wide)? => return Ok(()),
            _ => {}
        }
        self.emit(Ok(wide), Defines)
    }

    /// `inst` as `code`, on wide registers and with a spill slot replaced by its new location.
    fn with_wide_operands(
        &self,
        inst: &Instruction,
        code: Code,
        access: Option<Access>,
    ) -> WidenResult<Instruction> {
        let mut wide = *inst;
        wide.set_code(code);
        for (position, register) in vector_operands(inst) {
            let register =
                if position == 0 { self.width.whole(register) } else { self.source(register) };
            wide.set_op_register(position, register);
        }
        match (memory_position(inst), self.frame.location(inst, access)) {
            (None, _) => {}
            (Some(_), None) if matches!(access, Some(Access::Whole | Access::Private)) => {}
            (Some(_), None) => return Err("an operand in memory is not tagged as whole"),
            (Some(position), Some(SlotLocation::Register(location))) => {
                wide.set_op_kind(position, OpKind::Register);
                wide.set_op_register(position, location);
            }
            (Some(_), Some(SlotLocation::Stack(address))) => {
                wide.set_memory_base(address.base);
                wide.set_memory_displacement64(address.displacement as u64);
                wide.set_memory_displ_size(1);
            }
        }
        // Let the encoder choose the size of the displacement again.
        wide.set_memory_displ_size(wide.memory_displ_size().min(1));
        Ok(wide)
    }
}

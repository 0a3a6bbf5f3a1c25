//! Compares, blends and tests under AVX-512, which does them with mask registers.
//!
//! A compare writes a mask register and then, optionally, the vector that the narrow code expects.
//! While that vector *mirrors* the mask register, its readers use the mask instead.

use iced_x86::{Code, Instruction, Mnemonic, OpKind, Register, RflagsBits};

use super::{InstructionWidener, RegisterContents::Mirrors, WidenResult};
use crate::output::OperandRole::*;

const TEMPORARY: Register = Register::ZMM31;

/// A mask register that holds a bit for each lane of `lane` bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MaskRegister {
    register: Register,
    lane: u8,
}

impl MaskRegister {
    fn pick(self, codes: [Code; 4]) -> Code {
        codes[self.lane.ilog2() as usize]
    }
}

impl InstructionWidener<'_> {
    /// Allocates the least recently written mask register. `k0` cannot predicate, so it is reserved for
    /// tests.
    fn allocate_mask(&mut self, lane: u8) -> MaskRegister {
        self.masks_used += 1;
        let register = Register::K1 + self.masks_used % 7;
        self.invalidate(|it| matches!(it, Mirrors(mask) if mask.register == register));
        MaskRegister { register, lane }
    }

    /// The mask that the register operand at `position` mirrors.
    fn mirrored(&self, inst: &Instruction, position: u32) -> Option<MaskRegister> {
        match (inst.op_kind(position), self.contents[inst.op_register(position).number() % 32]) {
            (OpKind::Register, Some(Mirrors(mask))) => Some(mask),
            _ => None,
        }
    }

    /// `compare` has its wide operands, and the vector to be written as its first.
    pub fn compare_into_mask(&mut self, mut compare: Instruction, lane: u8) -> WidenResult {
        let (target, mask) = (compare.op0_register(), self.allocate_mask(lane));
        compare.set_op0_register(mask.register);
        self.emit(Ok(compare), Defines)?;
        self.mirror(target, mask)
    }

    /// Translates a bitwise operation on two mirrored masks to mask registers. Returns whether it did.
    pub fn logic_on_masks(&mut self, logic: &Instruction, narrow: Mnemonic) -> WidenResult<bool> {
        let code = match narrow {
            Mnemonic::Vpand => Code::VEX_Kandq_kr_kr_kr,
            Mnemonic::Vpandn => Code::VEX_Kandnq_kr_kr_kr,
            Mnemonic::Vpor => Code::VEX_Korq_kr_kr_kr,
            _ => return Ok(false),
        };
        let masks = self.mirrored(logic, 1).zip(self.mirrored(logic, 2));
        let Some((a, b)) = masks.filter(|(a, b)| a.lane == b.lane) else { return Ok(false) };
        let mask = self.allocate_mask(a.lane);
        self.emit(Instruction::with3(code, mask.register, a.register, b.register), Defines)?;
        self.mirror(logic.op0_register(), mask).map(|()| true)
    }

    fn mirror(&mut self, target: Register, mask: MaskRegister) -> WidenResult {
        use Code::*;
        let expand = mask.pick([
            EVEX_Vpmovm2b_zmm_kr,
            EVEX_Vpmovm2w_zmm_kr,
            EVEX_Vpmovm2d_zmm_kr,
            EVEX_Vpmovm2q_zmm_kr,
        ]);
        self.emit(Instruction::with2(expand, target, mask.register), Optional)?;
        self.contents[target.number()] = Some(Mirrors(mask));
        Ok(())
    }

    /// `blend` is a `vblendv` with its wide operands: target, if-clear, if-set, mask.
    pub fn blend(&mut self, blend: Instruction) -> WidenResult {
        use Code::*;
        let [target, clear, _, mask] = [0, 1, 2, 3].map(|position| blend.op_register(position));
        let with_code = |code| {
            let mut inst = blend;
            inst.set_code(code);
            inst
        };
        if let Some(mask) = self.mirrored(&blend, 3) {
            let mut inst = with_code(mask.pick([
                EVEX_Vpblendmb_zmm_k1z_zmm_zmmm512,
                EVEX_Vpblendmw_zmm_k1z_zmm_zmmm512,
                EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32,
                EVEX_Vpblendmq_zmm_k1z_zmm_zmmm512b64,
            ]));
            inst.set_op_mask(mask.register);
            return self.emit(Ok(inst), Defines);
        }
        // `vpternlog` overwrites its first operand, so the truth table depends on which that is.
        let mut inst = with_code(EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8);
        let (first, second, third) = (0xf0, 0xcc, 0xaa);
        let choose = |mask: u8, set: u8, clear: u8| mask & set | !mask & clear;
        let table = if blend.op2_kind() == OpKind::Register && target == blend.op2_register() {
            inst.set_op2_register(mask);
            choose(third, first, second)
        } else if target == mask {
            choose(first, third, second)
        } else {
            self.copy(target, clear)?;
            inst.set_op1_register(mask);
            choose(second, third, first)
        };
        inst.set_op3_kind(OpKind::Immediate8);
        inst.set_immediate8(table);
        self.emit(Ok(inst), Updates)
    }

    /// Translates a bitwise AND with a mirrored mask to a masked move. Returns whether it did.
    pub fn and_with_mask(&mut self, and: &Instruction) -> WidenResult<bool> {
        use Code::*;
        let with_other = |mask, other| self.mirrored(and, mask).zip(Some(and.op_register(other)));
        let operands = with_other(1, 2).or(with_other(2, 1));
        let (Some((mask, other)), OpKind::Register) = (operands, and.op2_kind()) else {
            return Ok(false);
        };
        let code = mask.pick([
            EVEX_Vmovdqu8_zmm_k1z_zmmm512,
            EVEX_Vmovdqu16_zmm_k1z_zmmm512,
            EVEX_Vmovdqu32_zmm_k1z_zmmm512,
            EVEX_Vmovdqu64_zmm_k1z_zmmm512,
        ]);
        let masked = Instruction::with2(code, and.op0_register(), other).map(|mut inst| {
            inst.set_op_mask(mask.register);
            inst.set_zeroing_masking(true);
            inst
        });
        self.emit(masked, Defines).map(|()| true)
    }

    /// `test` is a `vptest` with its wide operands. `kortest` can set only one of its two flags
    /// correctly, so `following` is searched for the one that is read.
    pub fn test(&mut self, test: Instruction, following: &[Instruction]) -> WidenResult {
        use {Code::*, Register::K0};
        let mut flags = 0;
        for inst in following {
            flags |= inst.rflags_read();
            if inst.rflags_modified() != 0 || inst.is_jmp_short_or_near() {
                break;
            }
        }
        // Both translations take a target and then the test's two operands.
        let into = |code, target| {
            let mut inst = test;
            inst.set_code(code);
            inst.set_op2_kind(test.op1_kind());
            inst.set_op2_register(test.op1_register());
            inst.set_op1_kind(OpKind::Register);
            inst.set_op1_register(test.op0_register());
            inst.set_op0_register(target);
            Ok(inst)
        };
        match (flags, self.mirrored(&test, 0)) {
            (RflagsBits::ZF, Some(mask)) if self.mirrored(&test, 1) == Some(mask) => {
                let any = Instruction::with2(VEX_Kortestq_kr_kr, mask.register, mask.register);
                return self.emit(any, Defines);
            }
            (RflagsBits::ZF, _) => {
                self.emit(into(EVEX_Vptestmd_kr_k1_zmm_zmmm512b32, K0), Defines)?;
            }
            (RflagsBits::CF, _) => {
                self.emit(into(EVEX_Vpandnd_zmm_k1z_zmm_zmmm512b32, TEMPORARY), Defines)?;
                let code = EVEX_Vptestnmd_kr_k1_zmm_zmmm512b32;
                self.emit(Instruction::with3(code, K0, TEMPORARY, TEMPORARY), Defines)?;
            }
            _ => return Err("a test must be read through either the zero or the carry flag"),
        }
        self.emit(Instruction::with2(VEX_Kortestw_kr_kr, K0, K0), Defines)
    }
}

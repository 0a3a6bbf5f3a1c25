//! The wide forms of plain loads and stores.

use iced_x86::{Code, Instruction, MemoryOperand, Register};

use super::{InstructionWidener, WidenResult};
use crate::output::OperandRole::*;
use crate::{Access, Width, first_slice};

const ACCESS_MISMATCH: &str = "the access does not fit the instruction";

fn offset_operand(address: MemoryOperand, piece: u32, distance: u32) -> MemoryOperand {
    let displacement = address.displacement.wrapping_add(i64::from(piece) * i64::from(distance));
    MemoryOperand { displacement, displ_size: 1, ..address }
}

impl InstructionWidener<'_> {
    pub fn load(
        &mut self,
        target: Register,
        address: MemoryOperand,
        access: Access,
    ) -> WidenResult {
        use Code::*;
        let (width, whole) = (self.width, self.width.whole(target));
        let (first_code, first, insert, pieces, distance) = match access {
            Access::Whole | Access::Private => {
                let code = width.pick(VEX_Vmovdqu_ymm_ymmm256, EVEX_Vmovdqu32_zmm_k1z_zmmm512);
                return self.emit(Instruction::with2(code, whole, address), Optional);
            }
            Access::Prefetch => {
                return self.emit(Instruction::with1(Prefetcht0_m8, address), Defines);
            }
            Access::Broadcast(bytes) => {
                let code = broadcast(bytes, width).ok_or(ACCESS_MISMATCH)?;
                return self.emit(Instruction::with2(code, whole, address), Defines);
            }
            Access::Extend { from, to } => {
                let code = extension(from, to, width).ok_or(ACCESS_MISMATCH)?;
                return self.emit(Instruction::with2(code, whole, address), Defines);
            }
            Access::Halves(distance) if width == Width::Avx512 => {
                let insert = EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8;
                (VEX_Vmovdqu_ymm_ymmm256, width.half(target), insert, 2, distance)
            }
            Access::Halves(distance) | Access::Sliced(distance) => {
                let insert = width.pick(
                    VEX_Vinserti128_ymm_ymm_xmmm128_imm8,
                    EVEX_Vinserti32x4_zmm_k1z_zmm_xmmm128_imm8,
                );
                (VEX_Vmovdqu_xmm_xmmm128, first_slice(target), insert, width.slices(), distance)
            }
            Access::Streaming { .. } | Access::Prefix(_) => return Err(ACCESS_MISMATCH),
        };
        self.emit(Instruction::with2(first_code, first, address), Defines)?;
        (1..pieces).try_for_each(|piece| {
            let from = offset_operand(address, piece, distance);
            self.emit(Instruction::with4(insert, whole, whole, from, piece), Defines)
        })
    }

    pub fn store(
        &mut self,
        address: MemoryOperand,
        source: Register,
        access: Access,
    ) -> WidenResult {
        use Code::*;
        let (width, whole) = (self.width, self.width.whole(source));
        let xmm = (VEX_Vmovdqu_xmmm128_xmm, first_slice(source));
        let ymm = (VEX_Vmovdqu_ymmm256_ymm, Width::Avx2.whole(source));
        let (code, first) = match access {
            Access::Whole | Access::Private => {
                (width.pick(ymm.0, EVEX_Vmovdqu32_zmmm512_k1z_zmm), whole)
            }
            Access::Streaming { .. } => {
                (width.pick(VEX_Vmovntdq_m256_ymm, EVEX_Vmovntdq_m512_zmm), whole)
            }
            Access::Prefix(4) => (VEX_Vmovd_rm32_xmm, first_slice(source)),
            Access::Prefix(8) => (VEX_Vmovq_xmmm64_xmm, first_slice(source)),
            Access::Prefix(16) | Access::Sliced(_) => xmm,
            Access::Prefix(32) => ymm,
            Access::Halves(_) => width.pick(xmm, ymm),
            Access::Prefetch | Access::Prefix(_) | Access::Broadcast(_) | Access::Extend { .. } => {
                return Err(ACCESS_MISMATCH);
            }
        };
        self.emit(Instruction::with2(code, address, first), Defines)?;
        let (extract, pieces, distance) = match (access, width) {
            (Access::Sliced(distance) | Access::Halves(distance), Width::Avx2) => {
                (VEX_Vextracti128_xmmm128_ymm_imm8, 2, distance)
            }
            (Access::Sliced(distance), _) => (EVEX_Vextracti32x4_xmmm128_k1z_zmm_imm8, 4, distance),
            (Access::Halves(distance), _) => (EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8, 2, distance),
            _ => return Ok(()),
        };
        (1..pieces).try_for_each(|piece: u32| {
            let to = offset_operand(address, piece, distance);
            self.emit(Instruction::with3(extract, to, whole, piece), Defines)
        })
    }
}

pub fn broadcast(bytes: u8, width: Width) -> Option<Code> {
    use Code::*;
    Some(match bytes {
        1 => width.pick(VEX_Vpbroadcastb_ymm_xmmm8, EVEX_Vpbroadcastb_zmm_k1z_xmmm8),
        2 => width.pick(VEX_Vpbroadcastw_ymm_xmmm16, EVEX_Vpbroadcastw_zmm_k1z_xmmm16),
        4 => width.pick(VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32),
        8 => width.pick(VEX_Vpbroadcastq_ymm_xmmm64, EVEX_Vpbroadcastq_zmm_k1z_xmmm64),
        _ => return None,
    })
}

fn extension(from: u8, to: u8, width: Width) -> Option<Code> {
    use Code::*;
    Some(match (from, to) {
        (1, 2) => width.pick(VEX_Vpmovzxbw_ymm_xmmm128, EVEX_Vpmovzxbw_zmm_k1z_ymmm256),
        (1, 4) => width.pick(VEX_Vpmovzxbd_ymm_xmmm64, EVEX_Vpmovzxbd_zmm_k1z_xmmm128),
        (1, 8) => width.pick(VEX_Vpmovzxbq_ymm_xmmm32, EVEX_Vpmovzxbq_zmm_k1z_xmmm64),
        (2, 4) => width.pick(VEX_Vpmovzxwd_ymm_xmmm128, EVEX_Vpmovzxwd_zmm_k1z_ymmm256),
        (2, 8) => width.pick(VEX_Vpmovzxwq_ymm_xmmm64, EVEX_Vpmovzxwq_zmm_k1z_xmmm128),
        (4, 8) => width.pick(VEX_Vpmovzxdq_ymm_xmmm128, EVEX_Vpmovzxdq_zmm_k1z_ymmm256),
        _ => return None,
    })
}

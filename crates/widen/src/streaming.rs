//! Stores that are non-temporal in some calls only.
//!
//! A branch around each store would split the loop into small blocks. So the function has two copies,
//! which differ only in those stores, and one branch on entry selects between them.

use iced_x86::{Code, Decoder, Encoder, IcedError, Instruction, MemoryOperand, Register};

/// Both copies start on a cache line.
const CACHE_LINE: usize = 64;
const NOP: u8 = 0x90;

/// The ordinary form of a non-temporal store, which has the same length.
pub fn temporal_form(code: Code) -> Option<Code> {
    match code {
        Code::VEX_Vmovntdq_m256_ymm => Some(Code::VEX_Vmovdqu_ymmm256_ymm),
        Code::EVEX_Vmovntdq_m512_zmm => Some(Code::EVEX_Vmovdqu32_zmmm512_k1z_zmm),
        _ => None,
    }
}

/// Builds a function that runs `streaming` if `flag` is set, and otherwise a copy in which the `stores`
/// at these offsets are ordinary.
pub fn add_dispatch(streaming: Vec<u8>, stores: &[usize], flag: u16) -> Result<Vec<u8>, IcedError> {
    let second = (CACHE_LINE + streaming.len()).next_multiple_of(CACHE_LINE);
    let flag = MemoryOperand::with_base_displ(Register::RDI, flag.into());
    let mut code = Vec::with_capacity(second + streaming.len());
    for inst in [
        Instruction::with2(Code::Cmp_rm32_imm8, flag, 0)?,
        Instruction::with_branch(Code::Je_rel32_64, CACHE_LINE as u64)?,
        Instruction::with_branch(Code::Jmp_rel32_64, second as u64)?,
    ] {
        code.extend(encode(&inst, code.len())?);
    }
    code.resize(CACHE_LINE, NOP);
    code.extend(&streaming);
    for &offset in stores {
        let mut store = Decoder::new(64, &streaming[offset..], 0).decode();
        store.set_code(temporal_form(store.code()).unwrap_or(store.code()));
        code[CACHE_LINE + offset..][..store.len()].copy_from_slice(&encode(&store, 0)?);
    }
    code.resize(second, NOP);
    code.extend(streaming);
    Ok(code)
}

fn encode(inst: &Instruction, ip: usize) -> Result<Vec<u8>, IcedError> {
    let mut encoder = Encoder::new(64);
    encoder.encode(inst, ip as u64)?;
    Ok(encoder.take_buffer())
}

//! Re-encodes one x86-64 function that uses 128-bit vectors so that it uses 256 or 512 bits.
//!
//! AVX2 and AVX-512 instructions act on 128-bit *slices* in parallel. If a function uses only such
//! instructions, its wide form does two or four times the vector work per instruction.
//!
//! # Soundness
//!
//! - **Every vector register and spill slot is wide, always.** A scalar that enters a vector register
//!   is broadcast to every slice at once, and scalar float arithmetic is declined. So no instruction
//!   reads a register whose upper slices are stale.
//! - **Every vector instruction is on an allow-list** whose entries say why they are slice-wise.
//! - **Every 16-byte memory operand is a spill, or has an [`Access`]** that gives the addresses of its
//!   slices. Vector constant pools, jump tables and other stack data are declined.
//!
//! Only three operations cross slices: `vptest` tests all of them, a move to an integer register reads
//! the first, and a few [`PseudoInstruction`]s cross them by design.
//!
//! # Preconditions
//!
//! The function follows the System V convention, keeps a frame pointer, and takes no vector or stack
//! argument. In the mask of each `vblendv`, all bits of a lane are equal. Two instructions are
//! placeholders for ones that Cranelift never emits: `vpblendw` for a [`PseudoInstruction`], and
//! `vfnmsub a, b, c` for `a += b * c`, the form of multiply-add that needs no copy in a sum.

#![forbid(unsafe_code)]

mod allow_list;
mod constant_pool;
mod frame;
mod output;
mod pseudo_instruction;
mod streaming;
mod translate;

use iced_x86::{Decoder, DecoderOptions, Instruction, Register};

pub use pseudo_instruction::PseudoInstruction;

/// The vector width to widen to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// 256 bits. Requires AVX2 and FMA.
    Avx2,
    /// 512 bits. Requires AVX-512 F, BW, DQ and VL.
    Avx512,
}

impl Width {
    /// The number of 128-bit slices in a register.
    pub const fn slices(self) -> u32 {
        match self {
            Self::Avx2 => 2,
            Self::Avx512 => 4,
        }
    }

    fn pick<T>(self, avx2: T, avx512: T) -> T {
        if self == Self::Avx2 { avx2 } else { avx512 }
    }

    /// The full-width register with the number of `register`.
    fn whole(self, register: Register) -> Register {
        self.pick(Register::YMM0, Register::ZMM0) + register.number() as u32
    }

    /// The lower half of that register.
    fn half(self, register: Register) -> Register {
        self.pick(Register::XMM0, Register::YMM0) + register.number() as u32
    }
}

/// The first slice of a vector register.
fn first_slice(register: Register) -> Register {
    Register::XMM0 + register.number() as u32
}

/// Which bytes the wide form of a 16-byte memory operand touches. All but `Whole` and `Private`
/// are for plain loads and stores only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// A whole register, contiguously.
    Whole,
    /// As `Whole`, for a slot that only such accesses touch and that their displacement identifies. The
    /// slot may be promoted to a register.
    Private,
    /// As `Whole`, for a store that bypasses the cache if a flag is set when the function is called.
    /// Its address must then be aligned to the width.
    Streaming {
        /// The offset of that `u32` from the function's first argument, equal for all stores.
        flag: u16,
    },
    /// A prefetch, which cannot fault. Nothing may use the result of the load.
    Prefetch,
    /// Consecutive slices are this many bytes apart.
    Sliced(u32),
    /// The upper half of the register is this many bytes after the lower. The two may overlap.
    Halves(u32),
    /// A store of just this many bytes, 4 to 32, from the start of the register.
    Prefix(u32),
    /// A load of one scalar of this many bytes, 4 or 8, into every lane.
    Broadcast(u8),
    /// A load of packed elements, each zero-extended to a lane.
    Extend {
        /// The bytes in an element.
        from: u8,
        /// The bytes in a lane.
        to: u8,
    },
}

/// The reason why a function was not widened.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}, at offset {offset:#x}: {instruction}")]
pub struct WidenError {
    /// The rule that does not hold.
    pub reason: &'static str,
    /// The offset in the input function.
    pub offset: u64,
    /// The instruction at `offset`.
    pub instruction: String,
}

impl WidenError {
    fn unencodable(error: iced_x86::IcedError) -> Self {
        let instruction = error.to_string();
        Self { reason: "an instruction cannot be encoded", offset: 0, instruction }
    }

    fn new(reason: &'static str, instruction: &Instruction) -> Self {
        Self { reason, offset: instruction.ip(), instruction: instruction.to_string() }
    }
}

/// Widens the function in `code`. `accesses` gives the offset of each instruction that has a 16-byte
/// memory operand other than a spill, in ascending order. The result is position-independent, with its
/// entry point at offset 0.
pub fn widen(code: &[u8], accesses: &[(u32, Access)], width: Width) -> Result<Vec<u8>, WidenError> {
    let misplaced_constant =
        || WidenError::new("a constant is located between instructions", &Instruction::default());
    let (function, constants) = constant_pool::split(code).ok_or_else(misplaced_constant)?;
    let frame = frame::SpillLayout::plan(&function, accesses, width)?;
    let mut output = translate::translate(&function, accesses, &frame, width)?;
    output.remove_unused();
    let (wide, stores) = output.encode(frame.entry_stub(), constants)?;
    let flag = accesses.iter().find_map(|(_, access)| match access {
        Access::Streaming { flag } => Some(*flag),
        _ => None,
    });
    match flag {
        Some(flag) => streaming::add_dispatch(wide, &stores, flag).map_err(WidenError::unencodable),
        None => Ok(wide),
    }
}

/// Disassembles `code`, one instruction per line.
pub fn disassemble(code: &[u8]) -> String {
    decode(code).iter().map(|inst| format!("{:6x}  {inst}\n", inst.ip())).collect()
}

/// The tag of `inst`, if it has one.
fn access_of(accesses: &[(u32, Access)], inst: &Instruction) -> Option<Access> {
    let found = accesses.binary_search_by_key(&inst.ip(), |&(offset, _)| offset.into());
    found.ok().map(|index| accesses[index].1)
}

fn decode(code: &[u8]) -> Vec<Instruction> {
    Decoder::with_ip(64, code, 0, DecoderOptions::NONE).into_iter().collect()
}

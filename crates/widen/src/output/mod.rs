//! The wide function: dead code elimination, peepholes and encoding.

mod coalesce;
mod fold;

use iced_x86::{
    BlockEncoder, BlockEncoderOptions, Code, FlowControl, IcedError, Instruction, InstructionBlock,
    OpKind, Register,
};
use rustc_hash::FxHashMap;

use self::OperandRole::*;
use self::coalesce::coalesce;
use self::fold::fold_loads;
use crate::{WidenError, streaming};

/// The encoder finds branch targets by address. Instructions that are not branch targets get addresses
/// from this value upward, beyond any function.
pub const FIRST_NEW_IP: u64 = 1 << 32;

/// The vector registers among the operands of `inst`, with their positions.
pub fn vector_operands(inst: &Instruction) -> impl Iterator<Item = (u32, Register)> {
    (0..inst.op_count())
        .filter(|&position| inst.op_kind(position) == OpKind::Register)
        .map(|position| (position, inst.op_register(position)))
        .filter(|(_, register)| register.is_vector_register())
}

/// How an instruction treats its first operand, where that is a vector register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OperandRole {
    /// Overwrites the register.
    Defines,
    /// Overwrites the register, and can be removed if the result is dead.
    Optional,
    /// Copies the first slice to the others, and can be removed if those are dead.
    Broadcasts,
    /// Reads the register, and may write it.
    Updates,
}

/// Sets of vector registers: bit `n` is the first slice of register `n`, bit `32 + n` the rest.
pub type RegisterSet = u64;

pub fn register_set(register: Register) -> RegisterSet {
    (if register.is_xmm() { 1 } else { 1 << 32 | 1 }) << register.number()
}

#[derive(Default)]
pub struct WideFunction {
    code: Vec<(Instruction, OperandRole)>,
    /// The index of each block in `code`, and its address in the narrow function.
    blocks: Vec<(usize, u64)>,
}

impl WideFunction {
    pub fn begin_block(&mut self, ip: u64) {
        self.blocks.push((self.code.len(), ip));
    }

    pub fn push(&mut self, inst: Instruction, role: OperandRole) {
        self.code.push((inst, role));
    }

    fn span(&self, block: usize) -> std::ops::Range<usize> {
        self.blocks[block].0..self.blocks.get(block + 1).map_or(self.code.len(), |next| next.0)
    }

    /// Removes dead optional instructions, folds loads and coalesces copies.
    pub fn remove_unused(&mut self) {
        let by_ip: FxHashMap<u64, usize> = self.blocks.iter().map(|b| b.1).zip(0..).collect();
        let mut live_in = vec![0; self.blocks.len() + 1];
        let mut unused = vec![false; self.code.len()];
        let mut live_after = vec![0; self.code.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in (0..self.blocks.len()).rev() {
                let mut live = live_in[block + 1];
                for index in self.span(block).rev() {
                    let (inst, role) = &self.code[index];
                    live_after[index] = live;
                    match inst.flow_control() {
                        FlowControl::Return | FlowControl::Exception => live = 0,
                        FlowControl::UnconditionalBranch => {
                            live = live_in[by_ip[&inst.near_branch64()]]
                        }
                        FlowControl::ConditionalBranch => {
                            live |= live_in[by_ip[&inst.near_branch64()]]
                        }
                        _ => unused[index] = !update_liveness(inst, *role, &mut live),
                    }
                }
                changed |= std::mem::replace(&mut live_in[block], live) != live;
            }
        }
        for ((inst, _), _) in self.code.iter_mut().zip(unused).filter(|(_, unused)| *unused) {
            *inst = Instruction::with(Code::Zero_bytes);
        }
        for block in 0..self.blocks.len() {
            let span = self.span(block);
            fold_loads(&mut self.code[span.clone()], &live_after[span.clone()]);
            coalesce(&mut self.code[span.clone()], &mut live_after[span]);
        }
    }

    /// Returns the machine code, and the offsets of the non-temporal stores.
    pub fn encode(
        self,
        stub: Result<Vec<Instruction>, IcedError>,
        constants: Vec<Instruction>,
    ) -> Result<(Vec<u8>, Vec<usize>), WidenError> {
        let mut code = stub.map_err(WidenError::unencodable)?;
        for (block, &(_, ip)) in self.blocks.iter().enumerate() {
            let first = code.len();
            let kept = self.code[self.span(block)].iter().map(|&(inst, _)| inst);
            code.extend(kept.filter(|inst| inst.code() != Code::Zero_bytes));
            if code.len() == first {
                code.push(Instruction::with(Code::Zero_bytes));
            }
            for (index, inst) in code.iter_mut().enumerate().skip(first) {
                inst.set_ip(if index == first { ip } else { FIRST_NEW_IP + index as u64 });
            }
        }
        code.extend(constants);
        let block = InstructionBlock::new(&code, 0);
        let options = BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS;
        let encoded = BlockEncoder::encode(64, block, options).map_err(WidenError::unencodable)?;
        let offsets = code.iter().zip(encoded.new_instruction_offsets);
        let stores = offsets.filter(|(inst, _)| streaming::temporal_form(inst.code()).is_some());
        Ok((encoded.code_buffer, stores.map(|(_, offset)| offset as usize).collect()))
    }
}

/// Updates `live` from after `inst` to before it. Returns whether `inst` is needed.
fn update_liveness(inst: &Instruction, role: OperandRole, live: &mut RegisterSet) -> bool {
    if let Some((0, target)) = vector_operands(inst).next() {
        let (first, rest) = (1 << target.number(), 1 << (32 + target.number()));
        match role {
            Broadcasts if *live & rest == 0 => return false,
            Broadcasts => {
                *live = *live & !rest | first;
                return true;
            }
            Optional if *live & (first | rest) == 0 => return false,
            Defines | Optional => *live &= !(first | rest),
            Updates => *live |= register_set(target),
        }
    }
    vector_operands(inst).filter(|it| it.0 > 0).for_each(|(_, it)| *live |= register_set(it));
    true
}

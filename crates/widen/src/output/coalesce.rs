//! Copy coalescing: computes a value in the register that it would be copied to. Spill slots that are
//! promoted to registers cause many such copies.

use iced_x86::{Code, EncodingKind, FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::{OperandRole, OperandRole::*, RegisterSet, register_set, vector_operands};

/// The maximum distance from a copy back to its source's definition.
const PEEPHOLE_WINDOW: usize = 96;

/// `block` has no branch into it. `live_after` has an entry for each of its instructions.
pub fn coalesce(block: &mut [(Instruction, OperandRole)], live_after: &mut [RegisterSet]) {
    for index in 0..block.len() {
        let Some((target, source)) = as_copy(&block[index].0) else { continue };
        if live_after[index] & register_set(source) != 0 {
            continue;
        }
        let Some(start) = find_definition(&block[..index], target, source) else { continue };
        for (position, (inst, _)) in block[start..=index].iter_mut().enumerate() {
            let old = *inst;
            // The definition may read an older value of the same register.
            for (operand, _) in vector_operands(&old)
                .filter(|&(operand, r)| r == source && (position > 0 || operand == 0))
            {
                inst.set_op_register(operand, target);
            }
            if as_copy(inst) == Some((target, target)) {
                *inst = Instruction::with(Code::Zero_bytes);
            }
        }
        live_after[start..index]
            .iter_mut()
            .for_each(|live| *live = *live & !register_set(source) | register_set(target));
    }
}

fn as_copy(inst: &Instruction) -> Option<(Register, Register)> {
    let is_copy = inst.mnemonic() == Mnemonic::Vmovaps && inst.op1_kind() == OpKind::Register;
    is_copy.then(|| (inst.op0_register(), inst.op1_register()))
}

/// The index in `before` of the definition of `source`, if `target` is free from there on.
fn find_definition(
    before: &[(Instruction, OperandRole)],
    target: Register,
    source: Register,
) -> Option<usize> {
    for (index, (inst, role)) in before.iter().enumerate().rev().take(PEEPHOLE_WINDOW) {
        let mentions = |register: Register| {
            vector_operands(inst).filter(move |(_, r)| r.number() == register.number())
        };
        // Only whole registers are renamed, and only EVEX encodes the upper sixteen.
        let can_encode = inst.encoding() == EncodingKind::EVEX || target.number() < 16;
        if inst.flow_control() != FlowControl::Next
            || mentions(source).any(|(_, r)| r != source || !can_encode)
        {
            return None;
        }
        match (mentions(source).next(), role) {
            (Some((0, _)), Defines | Optional) => return Some(index),
            (Some((0, _)), Broadcasts) => return None,
            _ if mentions(target).next().is_some() => return None,
            _ => {}
        }
    }
    None
}

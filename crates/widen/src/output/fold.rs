//! Folds a load with one use into a memory operand of its user, which Cranelift rarely does.

use iced_x86::{Code, Instruction, Mnemonic, OpCodeOperandKind, OpKind};

use super::{OperandRole, OperandRole::*, RegisterSet, register_set, vector_operands};

/// The maximum distance from a user back to its load.
const PEEPHOLE_WINDOW: usize = 4;

/// `block` has no branch into it. `live_after` has an entry for each of its instructions.
pub fn fold_loads(block: &mut [(Instruction, OperandRole)], live_after: &[RegisterSet]) {
    for (index, &live) in live_after.iter().enumerate() {
        let (before, [(user, role), ..]) = block.split_at_mut(index) else { continue };
        let mut touched = 0;
        let kept = before.iter_mut().rev().filter(|(inst, _)| inst.code() != Code::Zero_bytes);
        for (inst, inst_role) in kept.take(PEEPHOLE_WINDOW) {
            let is_load = *inst_role == Optional && inst.op1_kind() == OpKind::Memory;
            if is_load
                && touched & register_set(inst.op0_register()) == 0
                && let Some(folded) = fold(inst, user, *role, live)
            {
                (*inst, *user) = (Instruction::with(Code::Zero_bytes), folded);
                break;
            }
            // Anything else may change the address, the memory or the flow of control.
            if !matches!(vector_operands(inst).next(), Some((0, _))) {
                break;
            }
            vector_operands(inst).for_each(|(_, register)| touched |= register_set(register));
        }
    }
}

fn fold(
    load: &Instruction,
    user: &Instruction,
    role: OperandRole,
    live: RegisterSet,
) -> Option<Instruction> {
    use OpCodeOperandKind::{ymm_or_mem, zmm_or_mem};
    let loaded = load.op0_register();
    let mut reads = vector_operands(user).filter(|&(position, r)| {
        r.number() == loaded.number() && (position > 0 || role == Updates)
    });
    let (position, register) = reads.next().filter(|_| reads.next().is_none())?;
    let is_dead = live & register_set(loaded) == 0 || user.op0_register() == loaded;
    let has_memory = user.op_kinds().any(|kind| kind == OpKind::Memory);
    if position == 0 || register != loaded || !is_dead || has_memory || role == Optional {
        return None;
    }
    let mut folded = *user;
    let takes_memory = |position| {
        let kind = if loaded.is_zmm() { zmm_or_mem } else { ymm_or_mem };
        user.op_code().op_kind(position) == kind
    };
    let position = if takes_memory(position) {
        position
    } else {
        folded.set_code(commuted_form(user).filter(|_| position == 1)?);
        folded.set_op1_register(user.op2_register());
        2
    };
    folded.set_op_kind(position, OpKind::Memory);
    folded.set_memory_base(load.memory_base());
    folded.set_memory_index(load.memory_index());
    folded.set_memory_index_scale(load.memory_index_scale());
    folded.set_memory_displacement64(load.memory_displacement64());
    folded.set_memory_displ_size(1);
    Some(folded)
}

/// The opcode that is equivalent to `inst` with its two sources exchanged.
fn commuted_form(inst: &Instruction) -> Option<Code> {
    use {Code::*, Mnemonic::*};
    match inst.code() {
        VEX_Vfmadd213ps_ymm_ymm_ymmm256 => Some(VEX_Vfmadd132ps_ymm_ymm_ymmm256),
        VEX_Vfmadd213pd_ymm_ymm_ymmm256 => Some(VEX_Vfmadd132pd_ymm_ymm_ymmm256),
        EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er => {
            Some(EVEX_Vfmadd132ps_zmm_k1z_zmm_zmmm512b32_er)
        }
        EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er => {
            Some(EVEX_Vfmadd132pd_zmm_k1z_zmm_zmmm512b64_er)
        }
        code => matches!(
            inst.mnemonic(),
            Vaddps | Vaddpd | Vmulps | Vmulpd | Vfmadd231ps | Vfmadd231pd | Vpaddd | Vpand | Vpandd
        )
        .then_some(code),
    }
}

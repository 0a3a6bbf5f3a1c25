//! The integer constants that Cranelift keeps after a function's code.

use std::collections::BTreeMap;

use iced_x86::Instruction;

use crate::decode;
use crate::output::vector_operands;

/// Each constant takes this many bytes, whatever its type.
const SLOT: usize = 8;

/// Whether `inst` loads an integer from the constant pool. A `lea` has no operand size, and does not.
pub fn reads_constant(inst: &Instruction) -> bool {
    inst.is_ip_rel_memory_operand()
        && vector_operands(inst).next().is_none()
        && (1..=SLOT).contains(&inst.memory_size().size())
}

/// Splits `code` into instructions and constants. Returns `None` if a constant is anywhere but after
/// the last instruction.
pub fn split(code: &[u8]) -> Option<(Vec<Instruction>, Vec<Instruction>)> {
    let (mut function, mut constants) = (Vec::new(), BTreeMap::new());
    let mut end = code.len();
    for inst in decode(code) {
        // Zeros align the first constant.
        if code.get(inst.ip() as usize..end)?.iter().all(|&byte| byte == 0) {
            break;
        }
        if reads_constant(&inst) {
            let address = usize::try_from(inst.ip_rel_memory_address()).ok()?;
            let bytes = code.get(address..)?.first_chunk::<SLOT>()?;
            let mut constant = Instruction::with_declare_qword_1(u64::from_le_bytes(*bytes));
            constant.set_ip(address as u64);
            constants.insert(address, constant);
            end = end.min(address);
        }
        function.push(inst);
    }
    Some((function, constants.into_values().collect()))
}

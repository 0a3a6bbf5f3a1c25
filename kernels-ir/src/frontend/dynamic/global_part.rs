//! The location of a field or element of a global, and its reads and writes.
//!
//! A parallel kernel reads a global from a parameter, which the launch fills with a snapshot. Serial
//! code and atomic updates access the instance's block of values.

use std::sync::Arc;

use super::snapshot::GlobalUpdate;
use super::{BuildResult, Builder, Contents, Scalars, Value};
use crate::core::error::ASSIGNMENT_NEEDS_SERIAL;
use crate::kernel::*;
use crate::op::{BinaryOp, CompareOp, Edge};
use crate::{BuildErrorKind, Leaf, Scalar, Type};

/// A global, or a field or element of one.
#[derive(Clone, Debug)]
pub(super) struct GlobalPart {
    variable: Arc<Variable>,
    /// The byte offset in the global, to which the run-time `index` is added.
    offset: u32,
    index: Option<ValueId>,
}

impl GlobalPart {
    pub fn whole(variable: &Arc<Variable>) -> Self {
        Self { variable: variable.clone(), offset: 0, index: None }
    }

    /// The part that starts `bytes` later.
    pub fn advanced(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes as u32, ..self }
    }
}

impl Builder {
    /// The element, of `size` bytes, at a `u32` position that needs no check.
    pub(super) fn global_element(
        &mut self,
        array: GlobalPart,
        size: usize,
        position: ValueId,
    ) -> BuildResult<GlobalPart> {
        let index = self.element_offset(array.index, position, size)?;
        // A constant position past the end fails its check at run time, and must not reach the verifier
        // as an offset.
        let remaining_bytes = array.variable.size() as i128 - i128::from(array.offset);
        Ok(match self.constant_integer(index) {
            Some(bytes) if bytes + size as i128 <= remaining_bytes => {
                GlobalPart { index: None, ..array.advanced(bytes as usize) }
            }
            _ => GlobalPart { index: Some(index), ..array },
        })
    }

    pub(super) fn load_global(&mut self, ty: Type, part: &GlobalPart) -> BuildResult<Value> {
        let (space, start) = match &part.variable.kind {
            VariableKind::Constant { bytes, .. } => (AddressSpace::Tables, self.table(bytes)?),
            VariableKind::Value { ty: whole, .. } if !self.kernel.serial => {
                let binding = Binding::Global(part.variable.clone());
                (AddressSpace::Params, self.add_param(&part.variable.name, whole, binding)?)
            }
            _ => return self.load_live(ty, part),
        };
        let (offset, index) = (start + part.offset, part.index);
        Ok(self.add_value(ty, Contents::Stored { space, offset, index }))
    }

    fn load_live(&mut self, ty: Type, part: &GlobalPart) -> BuildResult<Value> {
        self.check_splittable(&ty)?;
        let read = |leaf: Leaf| {
            let address = self.live_address(part, leaf)?;
            let bits = self.emit(Op::Read(address, [Edge::Clamp; 3]), stored(leaf.scalar))?;
            if leaf.scalar != Scalar::Bool {
                return Ok(bits);
            }
            let zero = self.literal(Scalar::U8, 0)?;
            self.emit_compare(CompareOp::Ne, bits, zero)
        };
        let scalars = ty.leaves().into_iter().map(read).collect::<BuildResult<Scalars>>()?;
        Ok(self.value(ty, scalars))
    }

    pub(super) fn store_global(
        &mut self,
        ty: &Type,
        part: &GlobalPart,
        from: Scalars,
    ) -> BuildResult<()> {
        if !self.kernel.serial && !part.variable.is_constant() {
            return Err(BuildErrorKind::Misuse(ASSIGNMENT_NEEDS_SERIAL));
        }
        for (leaf, scalar) in ty.leaves().into_iter().zip(from) {
            let address = self.update_address(part, leaf)?;
            let bits = self.convert_scalar(scalar, stored(leaf.scalar))?;
            self.push(Stmt::Write(address, bits));
        }
        Ok(())
    }

    /// As [`live_address`](Self::live_address), and records that the scalar is updated.
    pub(super) fn update_address(&mut self, part: &GlobalPart, leaf: Leaf) -> BuildResult<Address> {
        let address = self.live_address(part, leaf)?;
        let GlobalPart { variable, offset, index } = part.clone().advanced(leaf.offset as usize);
        self.global_updates.push(GlobalUpdate { variable, offset, index, site: self.site });
        Ok(address)
    }

    /// The address of the scalar `leaf` of `part` in the instance's block of values.
    fn live_address(&mut self, part: &GlobalPart, leaf: Leaf) -> BuildResult<Address> {
        let VariableKind::Value { offset, .. } = part.variable.kind else {
            return Err(BuildErrorKind::Misuse("a constant cannot be changed"));
        };
        let port = self.shared_port(Port::of_values(stored(leaf.scalar)))?;
        let mut bytes =
            self.literal(Scalar::U32, offset as u64 + u64::from(part.offset + leaf.offset))?;
        if let Some(index) = part.index {
            bytes = self.emit_binary(BinaryOp::Add, index, bytes)?;
        }
        let shift = self.literal(Scalar::U32, leaf.scalar.size().ilog2().into())?;
        let cell = self.emit_binary(BinaryOp::Shr, bytes, shift)?;
        let (cell, zero) = (self.convert_scalar(cell, Scalar::I32)?, self.literal(Scalar::I32, 0)?);
        Ok(Address { port, at: [cell, zero, zero], offset: 0 })
    }
}

/// The type in which `scalar` is stored, because kernels cannot write `bool` buffers.
fn stored(scalar: Scalar) -> Scalar {
    if scalar == Scalar::Bool { Scalar::U8 } else { scalar }
}

//! A script's globals, as one of its kernels declares and updates them.

use std::sync::Arc;

use super::global_part::GlobalPart;
use super::{Buffer, BuildResult, Builder, Place, Result, Value};
use crate::analysis::Usage;
use crate::id::Id;
use crate::kernel::*;
use crate::op::AtomicOp;
use crate::{BuildErrorKind, Leaf};

impl Builder {
    /// A value or constant of the script that this kernel will belong to. A parallel kernel can either
    /// read a scalar of it or [update](Self::update_global) that scalar. A serial kernel can do both, and
    /// assign it.
    #[track_caller]
    pub fn global(&mut self, variable: &Arc<Variable>) -> Result<Place> {
        self.call(|b| {
            let ty = variable.value_type();
            let ty = ty.ok_or(BuildErrorKind::Misuse("the global is an object, not a value"))?;
            b.refer_to(variable)?;
            b.global_place(ty.clone(), GlobalPart::whole(variable))
        })
    }

    /// The allocation that a global is bound to when the launch starts, as a gather buffer or, if it
    /// `is_written`, a scatter buffer.
    #[track_caller]
    pub fn global_buffer(&mut self, variable: &Arc<Variable>, is_written: bool) -> Result<Buffer> {
        self.call(|b| {
            let VariableKind::Allocation { cell, rank, .. } = &variable.kind else {
                return Err(BuildErrorKind::Misuse("the global is not an allocation"));
            };
            b.refer_to(variable)?;
            // Serial code may see the cells change, and reads of a scatter buffer keep their order.
            let kind = match is_written || (b.kernel.serial && cell.accepts_any_bits()) {
                true => PortKind::Scatter(*rank),
                false => PortKind::Gather(*rank),
            };
            let binding = Binding::Global(variable.clone());
            b.shared_buffer(Port { name: variable.name.clone(), ty: cell.clone(), kind, binding })
        })
    }

    /// The buffers of a global's level 0, of all its texels, and of its table of levels.
    #[track_caller]
    pub(crate) fn global_mips(&mut self, variable: &Arc<Variable>) -> Result<[Buffer; 3]> {
        let base = self.global_buffer(variable, false)?;
        let [texels, levels] = variable.mip_ports().expect("it is an allocation");
        self.call(|b| Ok([base, b.shared_buffer(texels)?, b.shared_buffer(levels)?]))
    }

    /// As [`atomic`](Self::atomic), for an `i32` or `u32` in a global.
    #[track_caller]
    pub fn update_global(
        &mut self,
        op: AtomicOp,
        place: Place,
        operands: &[Value],
    ) -> Result<Value> {
        self.call(|b| {
            let (ty, part) = b.global_part(place)?;
            b.update_atomically(op, ty, operands, |b, scalar| {
                b.update_address(&part, Leaf { scalar, offset: 0 })
            })
        })
    }

    /// Records that the kernel uses `variable`, and returns its operand for a [`RuntimeCall`].
    #[track_caller]
    pub(crate) fn global_operand(&mut self, variable: &Arc<Variable>) -> Result<AllocationOperand> {
        self.call(|b| b.refer_to(variable).map(|()| AllocationOperand::Global(variable.index)))
    }

    /// The operand of `buffer` for a [`RuntimeCall`].
    #[track_caller]
    pub(crate) fn buffer_operand(&mut self, buffer: Buffer) -> Result<AllocationOperand> {
        self.call(|b| {
            let port = PortId::new(b.resolve_handle(buffer.0)?);
            let global = b.kernel.ports[port].binding.variable();
            Ok(global.map_or(AllocationOperand::Port(port), |variable| {
                AllocationOperand::Global(variable.index)
            }))
        })
    }

    /// A new, unbound operand for a [`RuntimeCall`].
    pub(crate) fn new_local_operand(&mut self) -> AllocationOperand {
        self.local_operand_count += 1;
        AllocationOperand::Local(self.local_operand_count - 1)
    }

    /// Converts each scatter buffer of a global into a gather buffer if nothing writes it, so that a
    /// parallel kernel may read it.
    pub(super) fn demote_unwritten_globals(&mut self) {
        if self.kernel.serial || self.kernel.globals.is_empty() {
            return;
        }
        for (id, usage) in Usage::new(&self.kernel).ports.iter() {
            if let PortKind::Scatter(rank) = self.kernel.ports[id].kind
                && let Binding::Global(_) = self.kernel.ports[id].binding
                && !usage.is_written
            {
                self.kernel.ports[id].kind = PortKind::Gather(rank);
            }
        }
    }

    fn refer_to(&mut self, variable: &Arc<Variable>) -> BuildResult<()> {
        let name = &variable.name;
        let is_taken = self.params.contains_key(name)
            || self.kernel.ports.values().any(|port| port.name == *name);
        match self.kernel.global(name) {
            Some(known) if known == variable => {}
            None if !is_taken => _ = self.kernel.globals.insert(name.clone(), variable.clone()),
            _ => return Err(BuildErrorKind::DuplicateName(name.clone())),
        }
        Ok(())
    }

    fn shared_buffer(&mut self, port: Port) -> BuildResult<Buffer> {
        self.shared_port(port).map(|port| Buffer(self.handle(port.index())))
    }
}

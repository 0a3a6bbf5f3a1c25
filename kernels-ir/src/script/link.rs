//! Checks that an entry is consistent with its script. The runtime relies on each of these rules.

use std::sync::Arc;

use super::{Entry, EntryKind, Script, ScriptError};
use crate::core::error::ASSIGNMENT_NEEDS_SERIAL;
use crate::core::verify::{check_port, check_type};
use crate::kernel::*;
use crate::{Scalar, Type};

pub(super) fn check(script: &Script, entry: &Entry) -> Result<(), ScriptError> {
    if let Entry::Reduction(reduction) = entry {
        reduction.verify()?;
    }
    let checker = LinkChecker { script, entry };
    for kernel in entry.kernels() {
        let ports = kernel.ports.values().as_slice();
        for (index, port) in ports.iter().enumerate() {
            check_port(ports[..index].iter(), port)?;
        }
        checker.check_globals(kernel)?;
        for import in kernel.imports.values() {
            checker.check_import(import)?;
        }
    }
    checker.check_entry_kind()
}

/// Whether `port` is a buffer that the caller passes.
fn is_argument(port: &Port) -> bool {
    port.kind.rank().is_some() && port.binding == Binding::Argument
}

/// Whether the type and kind of `port` are those of the memory that its binding supplies.
fn matches_binding(kernel: &Kernel, port: &Port) -> bool {
    match &port.binding {
        Binding::Argument => true,
        Binding::GlobalValues => {
            matches!(port.ty, Type::Scalar(ty) if *port == Port::of_values(ty))
        }
        Binding::Global(variable) => {
            matches!(&variable.kind, VariableKind::Allocation { cell, rank, .. } if *cell == port.ty
                && [PortKind::Gather(*rank), PortKind::Scatter(*rank)].contains(&port.kind))
        }
        // The port of level 0 holds the borrow of the allocation.
        Binding::MipTexels(variable) | Binding::MipLevels(variable) => {
            let base = Binding::Global(variable.clone());
            variable.mip_ports().is_some_and(|ports| ports.contains(port))
                && kernel.ports.values().any(|other| other.binding == base)
        }
    }
}

struct LinkChecker<'a> {
    script: &'a Script,
    entry: &'a Entry,
}

impl LinkChecker<'_> {
    fn require(&self, holds: bool, rule: &'static str) -> Result<(), ScriptError> {
        let error = || ScriptError::Misuse { entry: self.entry.name().to_owned(), rule };
        if holds { Ok(()) } else { Err(error()) }
    }

    fn check_globals(&self, kernel: &Kernel) -> Result<(), ScriptError> {
        if let Some(foreign) = kernel.globals.values().find(|used| !self.script.declares(used)) {
            let (entry, global) = (self.entry.name().to_owned(), foreign.name.clone());
            return Err(ScriptError::ForeignGlobal { entry, global });
        }
        let is_used = |variable: &Arc<Variable>| kernel.global(&variable.name) == Some(variable);
        // The kernels of a reduction share their parameters by name.
        let kernels = self.entry.kernels();
        for param in &kernel.params {
            let is_valid = match &param.binding {
                Binding::Argument => {
                    kernels.iter().all(|other| other.global(&param.name).is_none())
                }
                Binding::Global(variable)
                    if let VariableKind::Value { ty, .. } = &variable.kind =>
                {
                    is_used(variable) && variable.name == param.name && *ty == param.ty
                }
                _ => false,
            };
            self.require(is_valid, "a parameter has the name of a global, but is not bound to it")?;
        }
        for port in kernel.ports.values() {
            let is_valid =
                port.binding.variable().is_none_or(is_used) && matches_binding(kernel, port);
            self.require(is_valid, "a port does not match the global that it is bound to")?;
        }
        Ok(())
    }

    fn check_entry_kind(&self) -> Result<(), ScriptError> {
        let kernel = self.entry.kernel();
        let count = |kind| kernel.ports.values().filter(|port| port.kind == kind).count();
        self.require(
            kernel.accumulator.is_none() || self.entry.kind() == EntryKind::Reduction,
            "a kernel with an accumulator runs only in a reduction",
        )?;
        if self.entry.kind() != EntryKind::Invokable {
            let mut assigns = false;
            walk(&kernel.body, &mut |stmt| {
                assigns |= matches!(stmt, Stmt::Write(to, _) if kernel.ports[to.port].binding == Binding::GlobalValues);
            });
            return self.require(!assigns || kernel.serial, ASSIGNMENT_NEEDS_SERIAL);
        }
        self.require(kernel.serial, "an invokable must be serial")?;
        self.require(
            count(PortKind::Input) + count(PortKind::Tally) == 0 && count(PortKind::Output) <= 1,
            "an invokable has no input or tally, and one output at most",
        )?;
        self.require(
            kernel.params.iter().all(|param| param.binding == Binding::Argument),
            "an invokable must be serial before it uses a global",
        )?;
        let has_arguments = !kernel.params.is_empty() || kernel.ports.values().any(is_argument);
        self.require(
            !has_arguments || !self.entry.is_automatic(),
            "`init` and the destructor cannot have arguments",
        )
    }

    fn check_import(&self, import: &Import) -> Result<(), ScriptError> {
        let (fields, cell) = (import.argument.fields(), Type::Vector(Scalar::I32, 3));
        let runtime_call = match &import.callee {
            ImportTarget::Script(runtime_call) => runtime_call,
            ImportTarget::Message => {
                let fits = matches!(fields, [id, _] if id.ty == Scalar::U32.into());
                return self.require(
                    fits && import.result.is_none(),
                    "a message must be a `u32` id and its data, with no result",
                );
            }
            _ => return Ok(()),
        };
        self.require(
            self.entry.kind() == EntryKind::Invokable,
            "only an invokable can make calls and handle `Memory`",
        )?;
        let fits = match runtime_call {
            RuntimeCall::Create(to, ty) => {
                check_type(ty)?;
                self.check_assignable(*to).map(|()| import.argument == cell)?
            }
            RuntimeCall::Assign(to, from) => {
                self.check_assignable(*to).map(|()| self.are_allocations(from))?
            }
            RuntimeCall::Size(of) => self.are_allocations([of]) && import.result == Some(cell),
            RuntimeCall::Read(of) => {
                self.are_allocations([of]) && import.argument == cell && import.result.is_some()
            }
            RuntimeCall::Write(of) => {
                self.are_allocations([of])
                    && matches!(fields, [at, value] if at.ty == cell && at.offset == 0 && value.ty.accepts_any_bits())
            }
            RuntimeCall::Call(call) => {
                let bounds = Type::Vector(Scalar::I32, 3 + 2 * call.ranges.len() as u32);
                self.check_call(call)? && fields.last().is_some_and(|last| last.ty == bounds)
            }
        };
        self.require(fits, "the argument or result type of a runtime call is invalid")
    }

    /// The kind of the global at `index`, if the entry uses it.
    fn kind_of(&self, index: usize) -> Option<&VariableKind> {
        let variable = self.script.variables().get(index)?;
        self.entry.kernel().global(&variable.name).map(|used| &used.kind)
    }

    fn are_allocations<'h>(
        &self,
        operands: impl IntoIterator<Item = &'h AllocationOperand>,
    ) -> bool {
        let kernel = self.entry.kernel();
        operands.into_iter().all(|operand| match *operand {
            AllocationOperand::Port(port) => kernel.ports.get(port).is_some_and(is_argument),
            AllocationOperand::Global(index) => {
                matches!(self.kind_of(index), Some(VariableKind::Allocation { .. }))
            }
            AllocationOperand::Local(_) => true,
        })
    }

    fn check_assignable(&self, operand: AllocationOperand) -> Result<(), ScriptError> {
        self.require(
            self.are_allocations([&operand]) && !matches!(operand, AllocationOperand::Port(_)),
            "only a global or a temporary can be made to refer to another allocation",
        )?;
        let AllocationOperand::Global(index) = operand else { return Ok(()) };
        let binding = Binding::Global(self.script.variables()[index].clone());
        self.require(
            self.entry.kernel().ports.values().all(|port| port.binding != binding),
            "an invokable that assigns an allocation to a global must use that global through \
             `memory()`, not as a buffer",
        )
    }

    fn check_call(&self, call: &CallSite) -> Result<bool, ScriptError> {
        let entries = self.script.entries();
        let is_launched = |entry: &&Entry| entry.kind() != EntryKind::Invokable;
        let callee = self.script.entry_index(&call.entry).map(|index| &entries[index]);
        if call.script.is_none() && callee.filter(is_launched).is_none() {
            return Err(ScriptError::UnknownCallee {
                entry: self.entry.name().to_owned(),
                callee: call.entry.clone(),
                known: entries
                    .iter()
                    .filter(is_launched)
                    .map(|entry| entry.name().to_owned())
                    .collect(),
            });
        }
        let is_value = |index| matches!(self.kind_of(index), Some(VariableKind::Value { .. }));
        self.require(call.result_into.is_none_or(is_value), "a constant cannot be changed")?;
        Ok(self.are_allocations(call.sources.iter().chain(&call.targets))
            && call.script.is_none_or(|index| self.kind_of(index) == Some(&VariableKind::Script)))
    }
}

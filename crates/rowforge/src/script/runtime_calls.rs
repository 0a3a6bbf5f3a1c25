//! The runtime calls of a running invokable: temporaries, single cells and launches.

use std::collections::BTreeMap;

use rowforge_ir::id::Id;
use rowforge_ir::kernel::{
    AllocationOperand as Operand, CallSite, Import, ImportTarget, PortKind, RuntimeCall,
};
use smallvec::SmallVec;

use super::instance::Instance;
use super::keys::EntryKey;
use super::overrides::{GlobalOverride, OverrideAccess};
use super::program::LinkedEntry;
use super::state::{State, check_fit, locate_value};
use super::{Variable, VariableKind};
use crate::exec::{Bounds, Job};
use crate::launch::ParamBlock;
use crate::memory::Unchecked;
use crate::memory::raw::raw_view::RawView;
use crate::memory::shared::{AnyShared, BorrowGuard};
use crate::{Element, Error, Result, Shape, Sources, Targets, Type};

/// An invokable that is running, with its instance locked.
pub(super) struct Invocation<'a> {
    pub instance: &'a Instance,
    pub state: &'a mut State,
    pub job: &'a Job<'a>,
    pub overrides: &'a [GlobalOverride],
    /// The borrows of the invokable's own ports, which it does not access during a runtime call.
    pub guards: &'a mut SmallVec<BorrowGuard, 4>,
    pub locals: BTreeMap<usize, AnyShared>,
}

/// The cells that an [`Operand`] refers to.
struct OperandCells {
    ty: Type,
    view: RawView,
    /// `None` for a view that the host has passed.
    shared: Option<AnyShared>,
}

impl OperandCells {
    fn from_shared(shared: &AnyShared) -> Self {
        Self { ty: shared.ty().clone(), view: *shared.raw_view(), shared: Some(shared.clone()) }
    }

    fn borrow(&self, name: &str, is_written: bool) -> Result<Option<BorrowGuard>> {
        self.shared.as_ref().map(|shared| shared.borrow(is_written, name)).transpose()
    }
}

impl<'a> Invocation<'a> {
    /// Handles one runtime call. After an error the invokable ends, without accessing its ports again.
    pub fn handle_call(
        &mut self,
        import: &Import,
        argument: &[u8],
        result: &mut [u8],
    ) -> Result<()> {
        let ImportTarget::Script(call) = &import.callee else { return Ok(()) };
        self.guards.iter_mut().for_each(BorrowGuard::suspend);
        match call {
            RuntimeCall::Create(to, ty) => {
                let shape = read_shape("the size of a temporary", Element::read(argument))?;
                // The previous allocation is freed first, so that a loop needs memory for only one.
                if let Operand::Local(local) = to {
                    self.locals.remove(local);
                }
                self.assign(*to, Some(AnyShared::zeroed(ty, shape)?))?;
            }
            RuntimeCall::Assign(to, from) => {
                let resolved = from.map(|from| self.resolve(from, false)).transpose()?.flatten();
                let not_assignable = || Error::WrongKind {
                    name: from.map_or("", |from| self.get_name(from)).to_owned(),
                    found: "a view that the host has passed".to_owned(),
                    expected: "an allocation that can be assigned",
                };
                let shared = resolved.map(|it| it.shared.ok_or_else(not_assignable)).transpose()?;
                self.assign(*to, shared)?;
            }
            RuntimeCall::Size(of) => {
                let dims = self.resolve(*of, false)?.map_or([0; _], |resolved| resolved.view.dims);
                [dims[0], dims[1], dims[2]].write(result);
            }
            RuntimeCall::Read(of) => {
                let ty = import.result.as_ref().expect("the script has been verified");
                let (cell, _guard) = self.locate_cell(*of, ty, argument, false)?;
                // SAFETY: the cell is borrowed, and both it and the result have the size of `ty`.
                unsafe { cell.copy_to_nonoverlapping(result[..ty.size()].as_mut_ptr(), ty.size()) };
            }
            RuntimeCall::Write(of) => {
                let value = &import.argument.fields()[1];
                let (cell, _guard) = self.locate_cell(*of, &value.ty, argument, true)?;
                let bytes = &argument[value.offset..][..value.ty.size()];
                // SAFETY: the cell is borrowed exclusively, and any bits of its size are valid for it.
                unsafe { cell.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            }
            RuntimeCall::Call(site) => self.call_entry(site, import, argument, result)?,
        }
        self.guards.iter_mut().try_for_each(|guard| guard.resume(""))
    }

    fn get_variable(&self, index: usize) -> &'a Variable {
        &self.instance.program.script.variables()[index]
    }

    fn get_name(&self, operand: Operand) -> &'a str {
        match operand {
            Operand::Port(port) => &self.job.code.kernel.ports[port].name,
            Operand::Global(index) => &self.get_variable(index).name,
            Operand::Local(_) => "temporary",
        }
    }

    fn resolve(&self, operand: Operand, is_written: bool) -> Result<Option<OperandCells>> {
        let from_view =
            |ty: &Type, view| Ok(Some(OperandCells { ty: ty.clone(), view, shared: None }));
        let shared = match operand {
            Operand::Port(id) => {
                let port = &self.job.code.kernel.ports[id];
                if is_written && !port.kind.is_written() {
                    let (name, found) = (port.name.clone(), "a gather buffer".to_owned());
                    return Err(Error::WrongKind { name, found, expected: "writable memory" });
                }
                return from_view(&port.ty, self.job.views[id.index()]);
            }
            Operand::Global(index) => {
                let variable = self.get_variable(index);
                if let Some(view) = GlobalOverride::find(self.overrides, variable, is_written)?
                    && let VariableKind::Allocation { cell, .. } = &variable.kind
                {
                    return from_view(cell, view);
                }
                self.state.allocations[index].as_ref()
            }
            Operand::Local(local) => self.locals.get(&local),
        };
        Ok(shared.map(OperandCells::from_shared))
    }

    fn resolve_bound(&self, operand: Operand, is_written: bool) -> Result<OperandCells> {
        let unbound = || Error::Unbound { what: "allocation", name: self.get_name(operand).into() };
        self.resolve(operand, is_written)?.ok_or_else(unbound)
    }

    fn assign(&mut self, to: Operand, shared: Option<AnyShared>) -> Result<()> {
        match (to, shared) {
            (Operand::Global(index), shared) => {
                let variable @ Variable { name, .. } = self.get_variable(index);
                if self.overrides.iter().any(|it| it.variable == index) {
                    return Err(Error::Busy(format!("the overridden global {name:?}")));
                }
                shared.iter().try_for_each(|it| check_fit(variable, it.ty(), it.raw_view()))?;
                self.state.modify().allocations[index] = shared;
            }
            (Operand::Local(local), Some(shared)) => drop(self.locals.insert(local, shared)),
            (Operand::Local(local), None) => drop(self.locals.remove(&local)),
            (Operand::Port(_), _) => unreachable!("the script has been verified"),
        }
        Ok(())
    }

    /// The cell at the coordinates that `argument` starts with.
    fn locate_cell(
        &self,
        of: Operand,
        ty: &Type,
        argument: &[u8],
        is_written: bool,
    ) -> Result<(*mut u8, Option<BorrowGuard>)> {
        let (resolved, name) = (self.resolve_bound(of, is_written)?, self.get_name(of));
        Error::check_type(name, &resolved.ty, ty)?;
        let at: [i32; 3] = Element::read(argument);
        let cell = resolved.view.checked_at(&at.map(|at| at as usize)).ok_or_else(|| {
            Error::NoSuchCell { name: name.to_owned(), at, size: Box::new(resolved.view.shape()) }
        })?;
        Ok((cell, resolved.borrow(name, is_written)?))
    }

    fn call_entry(
        &mut self,
        site: &CallSite,
        import: &Import,
        argument: &[u8],
        result: &mut [u8],
    ) -> Result<()> {
        let bound = site.script.map(|index| {
            let unbound =
                || Error::Unbound { what: "script", name: self.get_variable(index).name.clone() };
            self.instance.bound_script(index).ok_or_else(unbound)
        });
        let bound = bound.transpose()?;
        let callee = bound.as_deref().unwrap_or(self.instance);
        let index = EntryKey::Name(&site.entry).find(&callee.program.script, None)?;
        let entry = &callee.program.entries[index];

        let (bounds, fields) = import.argument.fields().split_last().expect("a struct has a field");
        let bounds = read_bounds(site, &argument[bounds.offset..])?;
        let mut params = ParamBlock::default();
        for field in fields {
            let value = &argument[field.offset..][..field.ty.size()];
            let bytes = params.set_param(entry.compiled.params(), &field.name, &field.ty)?;
            bytes.copy_from_slice(value);
        }
        let result_global = site.result_into.map(|index| self.get_variable(index));
        for expected in import.result.iter().chain(result_global.and_then(Variable::value_type)) {
            entry.check_result(expected)?;
        }
        let mut call_result = entry.create_result_buffer();

        let memory = self.resolve_arguments(site, entry)?;
        let overrides =
            if bound.is_some() { SmallVec::new() } else { self.restrict_overrides(site) };
        let mut arguments = params.to_arguments(&bounds, self.job.cancellation);
        arguments.overrides = &overrides;
        entry.check_params(&arguments)?;
        // SAFETY: `resolve_arguments` has borrowed the shared allocations, and has checked that no
        // target aliases another argument. The host borrows the other views for the invokable, and
        // `overrides` keeps the callee's linked ports from aliasing them.
        let (sources, mut targets) =
            unsafe { (Unchecked::new(&memory.sources), Unchecked::new(&memory.targets)) };
        let locked_state = bound.is_none().then_some(&mut *self.state);
        let memory: (&dyn Sources, &mut dyn Targets) = (&sources, &mut targets);
        callee.run_linked(entry, locked_state, &arguments, memory, &mut call_result)?;

        if import.result.is_some() {
            result.copy_from_slice(&call_result);
        }
        result_global.map_or(Ok(()), |result_global| {
            let (ty, offset) = locate_value(result_global)?;
            self.state.values_mut()[offset..][..ty.size()].copy_from_slice(&call_result);
            Ok(())
        })
    }

    /// Resolves and borrows the sources and targets of a call. An input that is also a target is read
    /// from a copy.
    fn resolve_arguments(&self, site: &CallSite, entry: &LinkedEntry) -> Result<CallMemory> {
        let mut memory = CallMemory::default();
        let is_target = |targets: &[(Type, RawView)], view: &RawView| {
            !view.is_empty() && targets.iter().any(|(_, target)| target.base == view.base)
        };
        let alias_error = |operand| {
            Error::Busy(format!("{:?}, as a target of the same launch,", self.get_name(operand)))
        };
        for &operand in &site.targets {
            let resolved = self.resolve_bound(operand, true)?;
            if is_target(&memory.targets, &resolved.view) {
                return Err(alias_error(operand));
            }
            memory.guards.extend(resolved.borrow(self.get_name(operand), true)?);
            memory.targets.push((resolved.ty, resolved.view));
        }
        let is_own = |port: usize| entry.links.port(port).is_none();
        let ports = entry.compiled.code().kernel.ports.values().enumerate();
        let mut read = ports.filter(|&(index, port)| !port.kind.is_written() && is_own(index));
        for &operand in &site.sources {
            let (mut resolved, port) = (self.resolve_bound(operand, false)?, read.next());
            if is_target(&memory.targets, &resolved.view) {
                port.filter(|(_, port)| port.kind == PortKind::Input)
                    .ok_or_else(|| alias_error(operand))?;
                // SAFETY: the view is borrowed as a target, and the launch has not started.
                let copy = unsafe { AnyShared::copy_of(&resolved.ty, &resolved.view)? };
                resolved = OperandCells::from_shared(&copy);
            }
            memory.guards.extend(resolved.borrow(self.get_name(operand), false)?);
            memory.sources.push((resolved.ty, resolved.view));
        }
        Ok(memory)
    }

    /// The overrides for the callee, restricted where they alias a source or a target of the call.
    fn restrict_overrides(&self, site: &CallSite) -> SmallVec<GlobalOverride, 4> {
        let restrict = |&it: &GlobalOverride| {
            let operand = Operand::Global(it.variable);
            let access = match it.access {
                _ if site.targets.contains(&operand) => OverrideAccess::AliasedByTarget,
                OverrideAccess::Write if site.sources.contains(&operand) => {
                    OverrideAccess::AliasedBySource
                }
                access => access,
            };
            GlobalOverride { access, ..it }
        };
        self.overrides.iter().map(restrict).collect()
    }
}

#[derive(Default)]
struct CallMemory {
    sources: SmallVec<(Type, RawView), 3>,
    targets: SmallVec<(Type, RawView), 2>,
    guards: SmallVec<BorrowGuard, 4>,
}

fn read_count(what: &'static str, number: i32) -> Result<usize> {
    let negative =
        |_| Error::InvalidOption { name: what, found: number.to_string(), expected: "at least 0" };
    usize::try_from(number).map_err(negative)
}

fn read_shape(what: &'static str, [width, height, depth]: [i32; 3]) -> Result<Shape> {
    Ok((read_count(what, width)?, read_count(what, height)?, read_count(what, depth)?).into())
}

fn read_bounds(site: &CallSite, bytes: &[u8]) -> Result<Bounds> {
    let extent = site.has_extent.then(|| read_shape("the extent of a call", Element::read(bytes)));
    let mut bounds = Bounds { extent: extent.transpose()?, ..Bounds::default() };
    for (&axis, ends) in
        site.ranges.iter().zip(bytes[size_of::<[i32; 3]>()..].chunks(size_of::<[i32; 2]>()))
    {
        let [start, end] = <[i32; 2]>::read(ends).map(|end| read_count("an end of a range", end));
        bounds.ranges.push((axis, start?..end?));
    }
    Ok(bounds)
}

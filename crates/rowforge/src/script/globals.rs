//! The host's access to an instance's globals.

use std::ops::Range;
use std::sync::Arc;

use super::instance::Instance;
use super::keys::{GlobalKey, Key};
use super::state::{Guard, check_fit, locate_value, wrong_kind};
use super::undo::UndoLog;
use super::{LoadedScript, Variable, VariableKind};
use crate::cancel::Cancellation;
use crate::host::reentrancy::{self, Caller};
use crate::memory::shared::{AnyShared, Shared};
use crate::{Element, Error, Plain, Result, Type};

/// The globals of an instance, which no launch and no other thread sees until
/// [`update`](LoadedScript::update) returns. A call that fails leaves its global as it was.
#[derive(Debug)]
pub struct Globals<'a> {
    instance: &'a Instance,
    pub(crate) state: Guard<'a>,
    /// The unbound scripts. This field follows `state`, so their destructors run after unlocking.
    released: Vec<Arc<Instance>>,
    /// `None` for a single change, which either succeeds or has no effect.
    undo_log: Option<&'a mut UndoLog>,
}

/// Ends an update, also on unwinding.
struct Transaction<'a> {
    globals: Globals<'a>,
    is_committed: bool,
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        let Globals { instance, state, released, undo_log } = &mut self.globals;
        if let Some(undo_log) = undo_log {
            undo_log.finish(instance, state, self.is_committed, released);
        }
    }
}

impl<'a> Globals<'a> {
    #[inline(always)]
    pub(super) fn lock(
        instance: &'a Instance,
        cancellation: Option<&Cancellation<'_>>,
    ) -> Result<Self> {
        Ok(Self {
            instance,
            state: instance.lock(cancellation)?,
            released: Vec::new(),
            undo_log: None,
        })
    }

    /// Runs `change`, and undoes its changes unless it succeeds.
    pub(super) fn run_transaction<T>(
        self,
        undo_log: &'a mut UndoLog,
        change: impl FnOnce(&mut Globals<'_>) -> Result<T>,
    ) -> Result<T> {
        self.state.mark_long_hold();
        let globals = Self { undo_log: Some(undo_log), ..self };
        let mut transaction = Transaction { globals, is_committed: false };
        let _callback = reentrancy::enter_callback(Caller::Serial);
        change(&mut transaction.globals).inspect(|_| transaction.is_committed = true)
    }

    /// The bytes in `range` of the block of values, for overwriting.
    #[inline]
    fn edit_values(&mut self, range: Range<usize>) -> &mut [u8] {
        if let Some(undo_log) = &mut self.undo_log {
            undo_log.save_values(&self.state, range.clone());
        }
        &mut self.state.values_mut()[range]
    }

    fn replace_allocation(&mut self, variable: &Variable, allocation: Option<AnyShared>) {
        let slot = &mut self.state.modify().allocations[variable.index];
        let previous = std::mem::replace(slot, allocation);
        if let Some(undo_log) = &mut self.undo_log {
            undo_log.save_allocation(variable.index, previous);
        }
    }

    fn replace_script(
        &mut self,
        variable: &Variable,
        script: Option<&Arc<Instance>>,
    ) -> Result<()> {
        // The bindings are stored outside the state, but a fork must treat them as part of it.
        self.state.modify();
        if let Some(undo_log) = &mut self.undo_log {
            undo_log.save_script(self.instance, variable.index);
        }
        self.released.extend(self.instance.bind_script(variable, script)?);
        Ok(())
    }

    #[inline]
    fn find(&self, global: impl GlobalKey) -> Result<&'a Variable> {
        global.find(&self.instance.program.script)
    }

    #[inline]
    fn value(&self, variable: &'a Variable) -> Result<(&'a Type, &[u8])> {
        match &variable.kind {
            VariableKind::Value { ty, offset } => {
                Ok((ty, &self.state.values()[*offset..][..ty.size()]))
            }
            VariableKind::Constant { ty, bytes } => Ok((ty, bytes)),
            _ => Err(wrong_kind(variable, "a value")),
        }
    }

    /// Sets a value.
    #[inline]
    pub fn set<T: Element>(&mut self, global: impl Key<T>, value: T) -> Result<()> {
        let variable = self.find(global)?;
        let (ty, offset) = locate_value(variable)?;
        check_type(global, variable, ty)?;
        value.write(self.edit_values(offset..offset + ty.size()));
        Ok(())
    }

    /// Gets a value or a constant.
    #[inline]
    pub fn get<T: Element>(&self, global: impl Key<T>) -> Result<T> {
        let variable = self.find(global)?;
        let (ty, bytes) = self.value(variable)?;
        check_type(global, variable, ty).map(|()| T::read(bytes))
    }

    /// Sets the elements of an array from `start` on.
    pub fn set_range<T: Element>(
        &mut self,
        global: impl GlobalKey,
        start: usize,
        elements: &[T],
    ) -> Result<()> {
        let variable = self.find(global)?;
        let (ty, offset) = locate_value(variable)?;
        let range = element_bytes::<T>(variable, ty, start..start.saturating_add(elements.len()))?;
        let bytes = self.edit_values(offset + range.start..offset + range.end);
        let chunks = bytes.chunks_exact_mut(size_of::<T>());
        chunks.zip(elements).for_each(|(chunk, element)| element.write(chunk));
        Ok(())
    }

    /// Gets some elements of an array.
    pub fn get_range<T: Element>(
        &self,
        global: impl GlobalKey,
        range: Range<usize>,
    ) -> Result<Vec<T>> {
        let variable = self.find(global)?;
        let (ty, bytes) = self.value(variable)?;
        let range = element_bytes::<T>(variable, ty, range)?;
        Ok(bytes[range].chunks_exact(size_of::<T>()).map(T::read).collect())
    }

    /// Sets a value whose type is known only at run time, from exactly its bytes.
    pub fn set_bytes(&mut self, global: impl GlobalKey, ty: &Type, bytes: &[u8]) -> Result<()> {
        let variable = self.find(global)?;
        let (expected, offset) = locate_value(variable)?;
        Error::check_type(&variable.name, expected, ty)?;
        if bytes.len() != ty.size() {
            let (name, range) = (variable.name.clone(), 0..bytes.len());
            return Err(Error::WrongLength { name, what: "bytes", range, len: ty.size() });
        }
        self.edit_values(offset..offset + ty.size()).copy_from_slice(bytes);
        Ok(())
    }

    /// The bytes of a value or a constant.
    pub fn bytes(&self, global: impl GlobalKey) -> Result<&[u8]> {
        self.value(self.find(global)?).map(|(_, bytes)| bytes)
    }

    /// Binds `global` to `allocation`, and keeps the allocation alive.
    pub fn bind<T: Plain>(
        &mut self,
        global: impl Key<Shared<T>>,
        allocation: &Shared<T>,
    ) -> Result<()> {
        self.bind_any(global, allocation.as_ref())
    }

    /// As [`bind`](Self::bind), for cells whose type is known only at run time.
    pub fn bind_any(&mut self, global: impl GlobalKey, allocation: &AnyShared) -> Result<()> {
        let variable = self.find(global)?;
        check_fit(variable, allocation.ty(), allocation.raw_view())?;
        self.replace_allocation(variable, Some(allocation.clone()));
        Ok(())
    }

    /// Binds `global` to the instance `script`, and keeps that instance alive. It must not be this
    /// instance, or be bound to it directly or indirectly.
    pub fn bind_script(&mut self, global: impl GlobalKey, script: &LoadedScript) -> Result<()> {
        let variable = self.script_variable(global)?;
        self.replace_script(variable, Some(&script.0))
    }

    /// Releases the allocation or the script that a global refers to, if there is one.
    pub fn unbind(&mut self, global: impl GlobalKey) -> Result<()> {
        let variable = self.find(global)?;
        match variable.kind {
            VariableKind::Allocation { .. } => self.replace_allocation(variable, None),
            VariableKind::Script => self.replace_script(variable, None)?,
            _ => return Err(wrong_kind(variable, "an allocation or a script")),
        }
        Ok(())
    }

    /// The allocation that a global refers to.
    pub fn allocation<T: Plain>(&self, global: impl Key<Shared<T>>) -> Result<Option<Shared<T>>> {
        self.any_allocation(global)?.map(AnyShared::downcast).transpose()
    }

    /// As [`allocation`](Self::allocation), for cells whose type is known only at run time.
    pub fn any_allocation(&self, global: impl GlobalKey) -> Result<Option<AnyShared>> {
        match self.find(global)? {
            Variable { kind: VariableKind::Allocation { .. }, index, .. } => {
                Ok(self.state.allocations[*index].clone())
            }
            variable => Err(wrong_kind(variable, "an allocation")),
        }
    }

    /// The first slot that refers to `allocation`.
    pub fn slot_of(&self, allocation: &AnyShared) -> Option<usize> {
        let mut exported = self.instance.program.script.exported();
        exported.position(|variable| {
            self.state.allocations[variable.index].as_ref() == Some(allocation)
        })
    }

    /// The instance that a global refers to.
    pub fn bound_script(&self, global: impl GlobalKey) -> Result<Option<LoadedScript>> {
        Ok(self.instance.bound_script(self.script_variable(global)?.index).map(LoadedScript))
    }

    fn script_variable(&self, global: impl GlobalKey) -> Result<&'a Variable> {
        match self.find(global)? {
            variable if variable.kind == VariableKind::Script => Ok(variable),
            variable => Err(wrong_kind(variable, "a script")),
        }
    }
}

#[inline]
fn check_type<T: Element, K: Key<T>>(_: K, variable: &Variable, ty: &Type) -> Result<()> {
    if K::IS_TYPED { Ok(()) } else { Error::check_type(&variable.name, ty, &T::ty()) }
}

/// The byte range of the elements in `range`, in an array of type `ty` whose elements must be `T`s.
fn element_bytes<T: Element>(
    variable: &Variable,
    ty: &Type,
    range: Range<usize>,
) -> Result<Range<usize>> {
    let (element, len) = ty.elements().ok_or_else(|| wrong_kind(variable, "an array"))?;
    Error::check_type(&variable.name, &element, &T::ty())?;
    let len = len as usize;
    if range.start > range.end || range.end > len {
        return Err(Error::WrongLength {
            name: variable.name.clone(),
            what: "elements",
            range,
            len,
        });
    }
    Ok(range.start * element.size()..range.end * element.size())
}

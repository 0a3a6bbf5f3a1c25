//! The handle of an entry of any kind.

use std::sync::Arc;

use super::link::Links;
use super::program::LinkedEntry;
use super::{Entry, EntryKind, Globals, LoadedScript, Script};
use crate::cancel::Cancellation;
use crate::exec::CompiledEntry;
use crate::launch::Arguments;
use crate::{Context, Report, Result, Sources, Targets, Type};

/// A kernel, reduction or invokable of one instance. The handle of each kind converts to and from this.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    pub(super) instance: LoadedScript,
    pub(super) index: usize,
}

impl Function {
    /// The instance whose globals the entry uses.
    pub fn instance(&self) -> &LoadedScript {
        &self.instance
    }

    /// The entry's definition.
    pub fn entry(&self) -> &Entry {
        &self.script().entries()[self.index]
    }

    /// The type of the entry's result, if it has one.
    pub fn result_type(&self) -> Option<&Type> {
        self.linked().result_type()
    }

    /// Describes the code of the entry, or of a reduction's accumulating kernel, by compiling it again.
    pub fn report(&self) -> Report {
        Report::new(self.context(), self.compiled().code())
    }

    pub(crate) fn context(&self) -> &Context {
        &self.instance.0.program.context
    }

    #[inline]
    pub(crate) fn is_invokable(&self) -> bool {
        self.entry().kind() == EntryKind::Invokable
    }

    #[inline]
    pub(crate) fn script(&self) -> &Script {
        self.instance.script()
    }

    #[inline]
    pub(crate) fn linked(&self) -> &LinkedEntry {
        &self.instance.0.program.entries[self.index]
    }

    #[inline]
    pub(crate) fn compiled(&self) -> &Arc<CompiledEntry> {
        &self.linked().compiled
    }

    pub(crate) fn links(&self) -> &Links {
        &self.linked().links
    }

    /// Runs the entry. `result` has the size of [its type](Self::result_type), or is empty.
    #[inline(always)]
    pub(crate) fn run(
        &self,
        arguments: &Arguments<'_>,
        memory: (&impl Sources, &mut impl Targets),
        result: &mut [u8],
    ) -> Result<()> {
        self.instance.0.run(self.linked(), arguments, memory, result)
    }

    /// Locks the instance's globals, unless the run is cancelled first.
    pub(crate) fn lock(&self, cancellation: &Cancellation<'_>) -> Result<Globals<'_>> {
        Globals::lock(&self.instance.0, Some(cancellation))
    }

    /// As `run`, for a caller that has locked the instance and has checked the parameters.
    pub(crate) fn run_locked(
        &self,
        globals: &mut Globals<'_>,
        arguments: &Arguments<'_>,
        memory: (&dyn Sources, &mut dyn Targets),
        result: &mut [u8],
    ) -> Result<()> {
        self.instance.0.run_linked(
            self.linked(),
            Some(&mut globals.state),
            arguments,
            memory,
            result,
        )
    }
}

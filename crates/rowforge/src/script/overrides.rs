//! Borrowed views that override a script's allocation globals for one run.

use std::marker::PhantomData;

use smallvec::SmallVec;

use super::keys::GlobalKey;
use super::state::check_fit;
use super::{Script, Variable};
use crate::memory::raw::raw_view::RawView;
use crate::{AnyView, AnyViewMut, Error, Result, Type};

/// How an entry may access an override.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OverrideAccess {
    Read,
    Write,
    /// Only reading, since an invokable also passes the view as a source of the call.
    AliasedBySource,
    /// Not at all, since an invokable also passes the view as a target of the call.
    AliasedByTarget,
}

/// A view that fits a global, and that is borrowed as `access` requires.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GlobalOverride {
    /// The index of the global.
    pub variable: usize,
    pub view: RawView,
    pub access: OverrideAccess,
}

impl GlobalOverride {
    /// The view among `overrides` that replaces `variable`, if there is one.
    #[inline]
    pub fn find(
        overrides: &[Self],
        variable: &Variable,
        is_written: bool,
    ) -> Result<Option<RawView>> {
        let Some(found) = overrides.iter().find(|it| it.variable == variable.index) else {
            return Ok(None);
        };
        match (found.access, is_written) {
            (OverrideAccess::Read, true) => Err(Error::WrongKind {
                name: variable.name.clone(),
                found: "overridden by a read-only view".to_owned(),
                expected: "a view that the entry can write; use `Bindings::lend_mut`",
            }),
            (OverrideAccess::AliasedBySource, true) | (OverrideAccess::AliasedByTarget, _) => {
                let name = &variable.name;
                Err(Error::Busy(format!(
                    "the view that overrides {name:?}, which is also an argument of the call,"
                )))
            }
            _ => Ok(Some(found.view)),
        }
    }
}

/// Views that `run_with` uses in place of the allocations that some globals are bound to. The globals
/// themselves do not change, and other threads never see the views.
#[derive(Debug)]
pub struct Bindings<'a> {
    script: &'a Script,
    overrides: SmallVec<GlobalOverride, 4>,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Bindings<'a> {
    pub(super) fn new(script: &'a Script) -> Self {
        Self { script, overrides: SmallVec::new(), borrow: PhantomData }
    }

    /// Overrides `global` by a view that entries may read.
    pub fn lend(
        &mut self,
        global: impl GlobalKey,
        view: impl Into<AnyView<'a>>,
    ) -> Result<&mut Self> {
        let view = view.into();
        self.add_override(
            global.find(self.script)?,
            view.ty(),
            view.raw_view(),
            OverrideAccess::Read,
        )
    }

    /// Overrides `global` by a view that entries may read and write.
    pub fn lend_mut(
        &mut self,
        global: impl GlobalKey,
        view: impl Into<AnyViewMut<'a>>,
    ) -> Result<&mut Self> {
        let view = view.into();
        self.add_override(
            global.find(self.script)?,
            view.ty(),
            view.raw_view(),
            OverrideAccess::Write,
        )
    }

    fn add_override(
        &mut self,
        variable: &Variable,
        ty: &Type,
        view: &RawView,
        access: OverrideAccess,
    ) -> Result<&mut Self> {
        check_fit(variable, ty, view)?;
        self.overrides.retain(|it| it.variable != variable.index);
        self.overrides.push(GlobalOverride { variable: variable.index, view: *view, access });
        Ok(self)
    }

    /// The overrides for one run of an entry of `script`, which must declare their globals.
    pub(crate) fn get_overrides(&mut self, script: &Script) -> Result<&[GlobalOverride]> {
        let mut variables = self.overrides.iter().map(|it| &self.script.variables()[it.variable]);
        match variables.find(|variable| !script.declares(variable)) {
            Some(variable) => Err(Error::ForeignGlobal {
                global: variable.name.clone(),
                script: script.name().into(),
            }),
            None => Ok(&self.overrides),
        }
    }
}

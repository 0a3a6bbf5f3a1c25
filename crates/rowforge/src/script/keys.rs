//! The ways to name a global or an entry: by handle, by name and by slot.

use std::sync::Arc;

use self::private::Sealed;
use super::{AllocationGlobal, EntryKind, Global, Script, ScriptGlobal, Variable};
use crate::memory::shared::Shared;
use crate::{Error, Result};

mod private {
    /// Prevents other implementations of a key, which is trusted to return a variable of the script.
    pub trait Sealed {}
}

impl Sealed for &str {}
impl Sealed for &String {}
impl Sealed for usize {}
impl Sealed for &Arc<Variable> {}

/// Names an exported global: `&` its handle, its name, or its slot.
pub trait GlobalKey: Copy + Sealed {
    /// Looks up the global in `script`.
    fn find(self, script: &Script) -> Result<&Variable>;
}

/// A [`GlobalKey`] of a global that holds a `T`. For a name or a slot, that is checked when it is used.
#[diagnostic::on_unimplemented(message = "`{Self}` does not name a global that holds `{T}`")]
pub trait Key<T>: GlobalKey {
    /// Whether rustc has checked the type.
    const IS_TYPED: bool = false;
}

fn exported_names(script: &Script) -> Vec<String> {
    script.exported().map(|variable| variable.name.clone()).collect()
}

#[cold]
fn unknown(script: &Script, name: &str) -> Error {
    Error::UnknownName {
        what: "exported global",
        name: name.to_owned(),
        known: exported_names(script),
    }
}

impl GlobalKey for &str {
    #[inline]
    fn find(self, script: &Script) -> Result<&Variable> {
        let found = script.variable(self).filter(|variable| variable.is_exported);
        found.map(Arc::as_ref).ok_or_else(|| unknown(script, self))
    }
}

impl GlobalKey for &String {
    fn find(self, script: &Script) -> Result<&Variable> {
        GlobalKey::find(self.as_str(), script)
    }
}

impl GlobalKey for usize {
    #[inline]
    fn find(self, script: &Script) -> Result<&Variable> {
        let missing =
            || Error::UnknownSlot { what: "global", slot: self, known: exported_names(script) };
        script.variable_in_slot(self).map(Arc::as_ref).ok_or_else(missing)
    }
}

impl GlobalKey for &Arc<Variable> {
    #[inline]
    fn find(self, script: &Script) -> Result<&Variable> {
        match (script.declares(self), self.is_exported) {
            (true, true) => Ok(&script.variables()[self.index]),
            (true, false) => Err(unknown(script, &self.name)),
            (false, _) => Err(Error::ForeignGlobal {
                global: self.name.clone(),
                script: script.name().into(),
            }),
        }
    }
}

macro_rules! handles {
    ($([$($generics:tt)*] $handle:ty;)*) => {$(
        impl<$($generics)*> Sealed for &$handle {}

        impl<$($generics)*> GlobalKey for &$handle {
            #[inline]
            fn find(self, script: &Script) -> Result<&Variable> {
                self.variable().find(script)
            }
        }
    )*};
}

handles! {
    [T] Global<T>;
    [T, const RANK: usize] AllocationGlobal<T, RANK>;
    [] ScriptGlobal;
}

impl<T> Key<T> for &str {}
impl<T> Key<T> for &String {}
impl<T> Key<T> for usize {}
impl<T> Key<T> for &Arc<Variable> {}
impl<T, const RANK: usize> Key<Shared<T>> for &AllocationGlobal<T, RANK> {}

impl<T> Key<T> for &Global<T> {
    const IS_TYPED: bool = true;
}

/// Names a kernel, a reduction or an invokable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKey<'a> {
    /// The entry's name.
    Name(&'a str),
    /// The entry's slot among those of its kind.
    Slot(usize),
}

impl<'a> From<&'a str> for EntryKey<'a> {
    fn from(name: &'a str) -> Self {
        Self::Name(name)
    }
}

impl<'a> From<&'a String> for EntryKey<'a> {
    fn from(name: &'a String) -> Self {
        Self::Name(name)
    }
}

impl From<usize> for EntryKey<'_> {
    fn from(slot: usize) -> Self {
        Self::Slot(slot)
    }
}

impl EntryKey<'_> {
    /// The entry's index in `script`. If `kind` is `None`, a name matches an entry of any kind.
    #[inline]
    pub(super) fn find(self, script: &Script, kind: Option<EntryKind>) -> Result<usize> {
        let fits =
            |entry: &super::Entry| !entry.is_automatic() && kind.is_none_or(|k| k == entry.kind());
        let slots = || kind.map(|kind| script.slots(kind)).unwrap_or_default();
        let what = kind.map_or("entry", EntryKind::noun);
        match self {
            Self::Name(name) => {
                let found =
                    script.entry_index(name).filter(|&index| fits(&script.entries()[index]));
                found.ok_or_else(|| {
                    let known = script.entries().iter().filter(|entry| fits(entry));
                    let known = known.map(|entry| entry.name().to_owned()).collect();
                    Error::UnknownName { what, name: name.to_owned(), known }
                })
            }
            Self::Slot(slot) => slots().get(slot).copied().flatten().ok_or_else(|| {
                let name =
                    |index: Option<usize>| index.map_or("", |index| script.entries()[index].name());
                let known = slots().into_iter().map(|index| name(index).to_owned()).collect();
                Error::UnknownSlot { what, slot, known }
            }),
        }
    }
}

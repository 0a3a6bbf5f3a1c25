//! The host's operations on an instance.

use std::ops::Range;
use std::sync::Arc;

use super::instance::Instance;
use super::program::CompiledScript;
use super::undo::UndoLog;
use super::{
    Bindings, EntryKey, EntryKind, Function, GlobalKey, Globals, Key, LoadedInvokable,
    LoadedReduction, LoadedScript, Script, Shared,
};
use crate::{Context, Element, LoadedKernel, Plain, Result};

/// Defines methods that lock the globals for one call of the [`Globals`] method of the same name.
macro_rules! forward {
    ($($name:ident[$($generics:tt)*]($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {$(
        #[doc = concat!("See [`Globals::", stringify!($name), "`].")]
        #[inline]
        pub fn $name<$($generics)*>(&self, $($argument: $ty),*) -> Result<$result> {
            self.lock()?.$name($($argument),*)
        }
    )*};
}

impl LoadedScript {
    pub(crate) fn load(context: &Context, script: &Script) -> Result<Self> {
        Instance::new(Arc::new(CompiledScript::new(context, script)?)).map(Self)
    }

    /// Creates another instance of the same code, with initial globals.
    pub fn instantiate(&self) -> Result<Self> {
        Instance::new(self.0.program.clone()).map(Self)
    }

    /// A kernel, by name or by slot.
    pub fn kernel<'k>(&self, key: impl Into<EntryKey<'k>>) -> Result<LoadedKernel> {
        self.find(key.into(), Some(EntryKind::Kernel)).map(LoadedKernel)
    }

    /// A reduction, by name or by slot.
    pub fn reduction<'k>(&self, key: impl Into<EntryKey<'k>>) -> Result<LoadedReduction> {
        self.find(key.into(), Some(EntryKind::Reduction)).map(LoadedReduction)
    }

    /// An invokable, by name or by slot.
    pub fn invokable<'k>(&self, key: impl Into<EntryKey<'k>>) -> Result<LoadedInvokable> {
        self.find(key.into(), Some(EntryKind::Invokable)).map(LoadedInvokable)
    }

    /// An entry of any kind.
    pub fn function(&self, name: &str) -> Result<Function> {
        self.find(name.into(), None)
    }

    /// Runs an invokable that has no arguments.
    pub fn invoke<'k>(&self, key: impl Into<EntryKey<'k>>) -> Result<()> {
        self.invokable(key)?.run((), ())
    }

    /// Runs the invokable `root`, and returns its result.
    pub fn root<R: Element>(&self) -> Result<R> {
        self.invokable(Script::ROOT)?.launch().evaluate((), ())
    }

    /// Creates an empty set of views that override globals for one run.
    pub fn bindings(&self) -> Bindings<'_> {
        Bindings::new(self.script())
    }

    /// Reads and changes several globals atomically. If `change` returns an error or panics, all its
    /// changes are undone. Inside `change`, any other use of this instance is
    /// [`Busy`](crate::Error::Busy), and a script that it has unbound still counts toward a
    /// [cycle](crate::Error::Cycle).
    pub fn update<T>(&self, change: impl FnOnce(&mut Globals<'_>) -> Result<T>) -> Result<T> {
        let mut undo_log = UndoLog::default();
        self.lock()?.run_transaction(&mut undo_log, change)
    }

    forward! {
        set[T: Element](global: impl Key<T>, value: T) -> ();
        get[T: Element](global: impl Key<T>) -> T;
        set_range[T: Element](global: impl GlobalKey, start: usize, elements: &[T]) -> ();
        get_range[T: Element](global: impl GlobalKey, range: Range<usize>) -> Vec<T>;
        bind[T: Plain](global: impl Key<Shared<T>>, allocation: &Shared<T>) -> ();
        bind_script[](global: impl GlobalKey, script: &LoadedScript) -> ();
        unbind[](global: impl GlobalKey) -> ();
        allocation[T: Plain](global: impl Key<Shared<T>>) -> Option<Shared<T>>;
        bound_script[](global: impl GlobalKey) -> Option<LoadedScript>;
    }

    /// Locks the globals briefly. No host code may run while they are locked.
    #[inline(always)]
    fn lock(&self) -> Result<Globals<'_>> {
        Globals::lock(&self.0, None)
    }

    fn find(&self, key: EntryKey<'_>, kind: Option<EntryKind>) -> Result<Function> {
        key.find(self.script(), kind).map(|index| self.function_at(index))
    }

    pub(crate) fn function_at(&self, index: usize) -> Function {
        Function { instance: self.clone(), index }
    }
}

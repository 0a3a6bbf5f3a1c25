//! One set of globals for a script's code, from `init` to the destructor.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use rowforge_ir::Lazy;
use rustc_hash::FxHashSet;

use super::program::CompiledScript;
use super::state::{GlobalsLock, Guard};
use super::{Script, Variable};
use crate::cancel::Cancellation;
use crate::exec::Bounds;
use crate::launch::Arguments;
use crate::sync::Mutex;
use crate::sync::fork::{self, PerProcess};
use crate::{Error, Result};

/// Locked while a binding between scripts is added or removed. Two threads therefore cannot close a cycle,
/// and the search for one never holds the last reference to an instance, whose destructor it would run.
static BINDING: Lazy<PerProcess<Mutex<()>>> = Lazy::new(PerProcess::default);

/// An instance of a compiled script. Clones refer to the same instance. Its destructor runs when all
/// clones, all handles of its entries and all scripts that are bound to it have been dropped.
///
/// Any number of threads may use an instance. A launch sees the globals as they were when it started.
/// An entry that can write globals locks them, and other threads wait until it returns; a host callback
/// gets [`Busy`](crate::Error::Busy) instead, so nothing deadlocks.
#[derive(Clone)]
pub struct LoadedScript(pub(super) Arc<Instance>);

impl LoadedScript {
    /// The definition that the instance was loaded from, for reflection.
    #[inline]
    pub fn script(&self) -> &Script {
        &self.0.program.script
    }
}

/// Two handles are equal if they refer to the same instance.
impl PartialEq for LoadedScript {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for LoadedScript {}

impl std::fmt::Debug for LoadedScript {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("LoadedScript").field(&self.script().name()).finish()
    }
}

/// Each variant holds the index of a global.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum BindingKey {
    Current(usize),
    /// The binding that a failed update restores. Cycle detection follows it too, so that restoring it
    /// cannot close a cycle.
    Saved(usize),
}

#[derive(Debug)]
pub(super) struct Instance {
    pub program: Arc<CompiledScript>,
    lock: GlobalsLock,
    /// The bound scripts. They change only under `lock`, and gain or lose an instance only under `BINDING`.
    scripts: Mutex<BTreeMap<BindingKey, Arc<Instance>>>,
    /// Whether `init` has run, and the destructor has not.
    is_live: bool,
}

impl Instance {
    pub fn new(program: Arc<CompiledScript>) -> Result<Arc<Self>> {
        let lock = GlobalsLock::new(&program.script);
        let mut instance = Self { program, lock, scripts: Mutex::default(), is_live: false };
        instance.run_automatic(Script::INIT).map_err(|error| match error {
            Error::DeadlineExceeded => Error::InitTimedOut {
                script: instance.program.script.name().to_owned(),
                timeout: instance.program.context.0.lifecycle_timeout,
            },
            error => error,
        })?;
        instance.is_live = true;
        Ok(Arc::new(instance))
    }

    #[inline(always)]
    pub fn lock(&self, cancellation: Option<&Cancellation<'_>>) -> Result<Guard<'_>> {
        self.lock.acquire(&self.program.script, cancellation)
    }

    /// The script that the global with this index refers to.
    pub fn bound_script(&self, variable: usize) -> Option<Arc<Self>> {
        self.with_bindings(|scripts| scripts.get(&BindingKey::Current(variable)).cloned())
    }

    /// A forked child could not use `scripts` if it were locked or contended at the fork.
    fn with_bindings<R>(
        &self,
        access: impl FnOnce(&mut BTreeMap<BindingKey, Arc<Self>>) -> R,
    ) -> R {
        let _forks = fork::block_forks();
        access(&mut self.scripts.lock())
    }

    /// Keeps the current binding of `variable` until [`Self::resolve_saved_binding`].
    pub fn save_binding(&self, variable: usize) {
        if let Some(current) = self.bound_script(variable) {
            self.with_bindings(|scripts| scripts.insert(BindingKey::Saved(variable), current));
        }
    }

    /// Discards the saved binding if `is_committed`, and otherwise restores it. Returns the script that
    /// is no longer bound.
    pub fn resolve_saved_binding(&self, variable: usize, is_committed: bool) -> Option<Arc<Self>> {
        let _forks = fork::block_forks();
        let _binding_guard = BINDING.get(Mutex::default).lock();
        let mut scripts = self.scripts.lock();
        match scripts.remove(&BindingKey::Saved(variable)) {
            saved if is_committed => saved,
            Some(saved) => scripts.insert(BindingKey::Current(variable), saved),
            None => scripts.remove(&BindingKey::Current(variable)),
        }
    }

    /// Returns the script that was bound before, to be dropped once the globals are unlocked.
    pub fn bind_script(
        &self,
        variable: &Variable,
        bound: Option<&Arc<Self>>,
    ) -> Result<Option<Arc<Self>>> {
        // The search locks the bindings of instances whose globals it has not locked.
        let _forks = fork::block_forks();
        let _binding_guard = BINDING.get(Mutex::default).lock();
        let key = BindingKey::Current(variable.index);
        let Some(bound) = bound else { return Ok(self.scripts.lock().remove(&key)) };
        let (mut pending, mut seen) = (vec![bound.clone()], FxHashSet::default());
        while let Some(instance) = pending.pop() {
            if std::ptr::eq(&*instance, self) {
                let bound = bound.program.script.name().to_owned();
                return Err(Error::Cycle { global: variable.name.clone(), bound });
            } else if seen.insert(Arc::as_ptr(&instance)) {
                pending.extend(instance.scripts.lock().values().cloned());
            }
        }
        Ok(self.scripts.lock().insert(key, bound.clone()))
    }

    /// Runs `init` or the destructor, if the script has it.
    fn run_automatic(&self, name: &str) -> Result<()> {
        let script = &self.program.script;
        let index =
            script.entry_index(name).filter(|&index| script.entries()[index].is_automatic());
        let Some(entry) = index.map(|index| &self.program.entries[index]) else { return Ok(()) };
        let deadline = Instant::now().checked_add(self.program.context.0.lifecycle_timeout);
        let (bounds, cancellation) = (Bounds::default(), Cancellation::new(None, deadline));
        let mut result = entry.create_result_buffer();
        self.run(entry, &Arguments::new(&bounds, &cancellation), (&(), &mut ()), &mut result)
    }

    /// Runs the destructor, and returns the bound scripts for release.
    fn run_destructor(&mut self) -> impl Iterator<Item = Arc<Self>> + use<> {
        if std::mem::take(&mut self.is_live)
            && let Err(error) = self.run_automatic(Script::DESTRUCTOR)
        {
            tracing::warn!(script = self.program.script.name(), %error, "the destructor failed");
        }
        std::mem::take(self.scripts.get_mut()).into_values()
    }
}

/// Uses a work list, since recursion over a long chain of bound scripts would overflow the stack.
impl Drop for Instance {
    fn drop(&mut self) {
        let mut released: Vec<_> = self.run_destructor().collect();
        while let Some(bound) = released.pop() {
            released.extend(Arc::into_inner(bound).iter_mut().flat_map(Self::run_destructor));
        }
    }
}

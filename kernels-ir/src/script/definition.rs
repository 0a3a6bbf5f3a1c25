//! A finished script.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::kernel::Variable;
use crate::{Kernel, Reduction};

/// An entry point of a script.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    /// Runs for each cell of a launch.
    Kernel(Box<Kernel>),
    /// Folds the cells of a launch into one value.
    Reduction(Box<Reduction>),
    /// Runs once, on the caller's thread. An output, if there is one, is the result.
    Invokable(Box<Kernel>),
}

/// The kinds of [`Entry`]. Slots are numbered separately for each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "as in `Entry`")]
pub enum EntryKind {
    Kernel,
    Reduction,
    Invokable,
}

impl EntryKind {
    /// The name of the kind in messages.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Reduction => "reduction",
            Self::Invokable => "invokable",
        }
    }
}

impl Entry {
    /// The entry's name.
    pub fn name(&self) -> &str {
        &self.kernel().name
    }

    /// The entry's kind.
    pub fn kind(&self) -> EntryKind {
        match self {
            Self::Kernel(_) => EntryKind::Kernel,
            Self::Reduction(_) => EntryKind::Reduction,
            Self::Invokable(_) => EntryKind::Invokable,
        }
    }

    /// The kernel whose ports are the entry's arguments: for a reduction, `accumulate`.
    pub fn kernel(&self) -> &Kernel {
        match self {
            Self::Kernel(kernel) | Self::Invokable(kernel) => kernel,
            Self::Reduction(reduction) => &reduction.accumulate,
        }
    }

    /// Every kernel of the entry.
    pub fn kernels(&self) -> Vec<&Kernel> {
        match self {
            Self::Reduction(reduction) => reduction.kernels().collect(),
            _ => vec![self.kernel()],
        }
    }

    /// Whether the entry is `init` or the destructor, which only the runtime calls.
    pub fn is_automatic(&self) -> bool {
        self.kind() == EntryKind::Invokable
            && [Script::INIT, Script::DESTRUCTOR].contains(&self.name())
    }
}

/// Globals and the entries that share them, checked and ready to load. Clones are cheap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Script(pub(super) Arc<ScriptDefinition>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct ScriptDefinition {
    pub name: String,
    pub variables: Vec<Arc<Variable>>,
    /// The index of the variable in each slot.
    pub exported: Vec<usize>,
    pub variables_by_name: FxHashMap<String, usize>,
    pub initial_values: Vec<u8>,
    pub entries: Vec<Entry>,
    pub entries_by_name: FxHashMap<String, usize>,
    pub pragmas: Vec<(String, String)>,
    pub is_serial: bool,
}

impl Script {
    /// The name of the invokable that runs when an instance is created.
    pub const INIT: &str = "init";
    /// The name of the invokable that runs when an instance is dropped.
    pub const DESTRUCTOR: &str = ".rs.dtor";
    /// The name of the kernel in slot 0, or of the invokable that replaces it.
    pub const ROOT: &str = "root";

    /// The script's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Every global, private ones included, by [index](Variable::index).
    #[inline]
    pub fn variables(&self) -> &[Arc<Variable>] {
        &self.0.variables
    }

    /// The globals that the host may use, by slot.
    pub fn exported(&self) -> impl ExactSizeIterator<Item = &Arc<Variable>> {
        self.0.exported.iter().map(|&index| &self.0.variables[index])
    }

    /// The exported global in a slot.
    #[inline]
    pub fn variable_in_slot(&self, slot: usize) -> Option<&Arc<Variable>> {
        self.0.exported.get(slot).map(|&index| &self.0.variables[index])
    }

    /// The global with this name, exported or not.
    #[inline]
    pub fn variable(&self, name: &str) -> Option<&Arc<Variable>> {
        self.0.variables_by_name.get(name).map(|&index| &self.0.variables[index])
    }

    /// Whether `variable` is a global of this script.
    #[inline]
    pub fn declares(&self, variable: &Arc<Variable>) -> bool {
        self.0.variables.get(variable.index) == Some(variable)
    }

    /// The block of values that an instance starts with.
    pub fn initial_values(&self) -> &[u8] {
        &self.0.initial_values
    }

    /// Every entry, in the order of definition.
    pub fn entries(&self) -> &[Entry] {
        &self.0.entries
    }

    /// The index in [`entries`](Self::entries) of the entry called `name`.
    #[inline]
    pub fn entry_index(&self, name: &str) -> Option<usize> {
        self.0.entries_by_name.get(name).copied()
    }

    /// The index in [`entries`](Self::entries) of the entry in each slot of `kind`. Kernel slot 0 is
    /// reserved for `root`. `init`, the destructor and a `root` that is not a kernel have no slot.
    pub fn slots(&self, kind: EntryKind) -> Vec<Option<usize>> {
        let entries = self.entries().iter().enumerate();
        let listed = entries.filter(|(_, entry)| entry.kind() == kind && !entry.is_automatic());
        let is_root = |entry: &Entry| kind != EntryKind::Reduction && entry.name() == Self::ROOT;
        let (root, others): (Vec<_>, Vec<_>) = listed.partition(|(_, entry)| is_root(entry));
        let first = (kind == EntryKind::Kernel).then(|| root.first().map(|&(index, _)| index));
        first.into_iter().chain(others.into_iter().map(|(index, _)| Some(index))).collect()
    }

    /// The pragmas, as keys and values.
    pub fn pragmas(&self) -> &[(String, String)] {
        &self.0.pragmas
    }

    /// Whether the script's kernels may run on several threads.
    pub fn is_threadable(&self) -> bool {
        !self.0.is_serial
    }
}

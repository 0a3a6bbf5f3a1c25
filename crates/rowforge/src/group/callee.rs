//! The callee of a closure: its interface, and its effects on script state.

use std::sync::Arc;

use rowforge_ir::id::Id;
use rowforge_ir::kernel::{
    AllocationOperand, ImportTarget, KernelData, Port, PortId, PortKind, RuntimeCall,
};

use crate::script::{Entry, Function, PortLink, Script, Variable};
use crate::{
    BuildError, BuildErrorKind, Error, Kernel, LoadedInvokable, LoadedKernel, LoadedReduction,
    Reduction, Result, Type,
};

/// The code that a closure calls. It converts from any entry of a loaded script, as a [`Function`] or
/// under its own type, and from a reference to a [`Kernel`] or a [`Reduction`] that has not been loaded.
#[derive(Clone, Debug)]
pub struct Callee {
    /// The entry's name, prefixed by that of its script if the two differ.
    pub(super) name: String,
    /// A verification error is reported when the group is loaded.
    pub(super) target: Result<CallTarget>,
}

impl Callee {
    fn verify(entry: Entry) -> Self {
        let name = entry.name().to_owned();
        let target = if entry.kernels().iter().any(|kernel| !kernel.globals.is_empty()) {
            Err(misuse(
                "an entry that uses globals must be called through an instance of its script",
            ))
        } else {
            Script::lone(entry).map(CallTarget::Unloaded).map_err(Error::from)
        };
        Self { name, target }
    }
}

impl From<&Kernel> for Callee {
    fn from(kernel: &Kernel) -> Self {
        Self::verify(Entry::Kernel(Box::new(kernel.clone())))
    }
}

impl From<&Reduction> for Callee {
    fn from(reduction: &Reduction) -> Self {
        Self::verify(Entry::Reduction(Box::new(reduction.clone())))
    }
}

impl From<&Function> for Callee {
    fn from(function: &Function) -> Self {
        let (script, entry) = (function.script().name(), function.entry().name());
        let name = if script == entry { entry.to_owned() } else { format!("{script}.{entry}") };
        Self { name, target: Ok(CallTarget::Loaded(function.clone())) }
    }
}

macro_rules! impl_from_handles {
    ($($handle:ty),*) => {$(
        impl From<$handle> for Callee {
            fn from(handle: $handle) -> Self {
                Self::from(&Function::from(handle))
            }
        }
    )*};
}

impl_from_handles!(Function, LoadedKernel, LoadedReduction, LoadedInvokable);
impl_from_handles!(&LoadedKernel, &LoadedReduction, &LoadedInvokable);

pub fn misuse(reason: &'static str) -> Error {
    BuildError::from(BuildErrorKind::Misuse(reason)).into()
}

/// A verified entry.
#[derive(Clone, Debug)]
pub enum CallTarget {
    /// A script of one entry and no globals.
    Unloaded(Script),
    Loaded(Function),
}

impl CallTarget {
    pub fn entry(&self) -> &Entry {
        match self {
            Self::Unloaded(script) => &script.entries()[0],
            Self::Loaded(function) => function.entry(),
        }
    }

    pub fn function(&self) -> Option<&Function> {
        if let Self::Loaded(function) = self { Some(function) } else { None }
    }

    pub fn reduction(&self) -> Option<&Reduction> {
        if let Entry::Reduction(reduction) = self.entry() { Some(reduction) } else { None }
    }

    pub fn is_invokable(&self) -> bool {
        self.function().is_some_and(Function::is_invokable)
    }

    pub fn has_globals(&self) -> bool {
        self.function().is_some_and(|function| !function.script().variables().is_empty())
    }

    /// Whether the instance stays locked while the entry runs.
    pub fn holds_globals(&self) -> bool {
        self.function().is_some_and(|it| it.is_invokable() || it.links().holds_globals)
    }

    /// Whether the entry may modify globals, or the allocations that they refer to.
    pub fn changes_state(&self) -> bool {
        let mut ports = self.function().into_iter().flat_map(|function| &function.links().ports);
        self.holds_globals()
            || ports.any(|(_, link)| matches!(link, PortLink::Allocation { is_written: true, .. }))
    }

    /// The entry's kernels, and those of the entries that it launches in its own script.
    fn reachable_kernels(&self) -> impl Iterator<Item = &Kernel> {
        let launched = self.runtime_calls().filter_map(|call| {
            let (RuntimeCall::Call(site), script) = (call, self.function()?.script()) else {
                return None;
            };
            let index = script.entry_index(&site.entry).filter(|_| site.script.is_none())?;
            Some(&script.entries()[index])
        });
        launched.chain([self.entry()]).flat_map(Entry::kernels)
    }

    fn runtime_calls(&self) -> impl Iterator<Item = &RuntimeCall> {
        self.entry().kernel().imports.values().filter_map(|import| match &import.callee {
            ImportTarget::Script(call) => Some(call),
            _ => None,
        })
    }

    pub fn used_globals(&self) -> impl Iterator<Item = &Arc<Variable>> {
        self.reachable_kernels().flat_map(|kernel| kernel.globals.values())
    }

    /// Whether the entry may call the host or a bound script, which can then access any instance.
    pub fn calls_external_code(&self) -> bool {
        let mut imports = self.reachable_kernels().flat_map(|kernel| kernel.imports.values());
        imports.any(|import| match &import.callee {
            ImportTarget::Script(RuntimeCall::Call(site)) => site.script.is_some(),
            ImportTarget::Script(_) => false,
            _ => true,
        })
    }

    /// Whether `variable` is either side of an assignment of allocations in the entry.
    pub fn assigns(&self, variable: &Variable) -> bool {
        let global = AllocationOperand::Global(variable.index);
        self.runtime_calls().any(|call| match *call {
            RuntimeCall::Create(to, _) => to == global,
            RuntimeCall::Assign(to, from) => to == global || from == Some(global),
            _ => false,
        })
    }

    /// The global that supplies a port of the [interface](Self::build_interface).
    pub fn port_link(&self, port: PortId) -> Option<&PortLink> {
        self.function().filter(|_| !self.is_invokable())?.links().port(port.index())
    }

    /// The kernel that represents the entry in the graph, and the type of the entry's return value. An
    /// invokable's kernel has no body, and only the ports that its caller supplies.
    pub fn build_interface(&self) -> (KernelData, Option<Type>) {
        if let Some(invokable) = self.function().filter(|_| self.is_invokable()) {
            let KernelData { name, params, ports, .. } = &**invokable.entry().kernel();
            let is_argument = |(id, port): &(PortId, &Port)| {
                port.kind != PortKind::Output && invokable.links().port(id.index()).is_none()
            };
            let ports = ports.iter().filter(is_argument).map(|(_, port)| port.clone()).collect();
            let (name, params) = (name.clone(), params.clone());
            let kernel = KernelData { name, params, ports, serial: true, ..KernelData::default() };
            return (kernel, invokable.result_type().cloned());
        }
        let mut kernel = self.entry().kernel().to_data();
        for (port, link) in self.function().iter().flat_map(|function| &function.links().ports) {
            // Serial code declares read-only buffers as scatter buffers too.
            let kind = &mut kernel.ports[PortId::new(*port)].kind;
            if let (PortKind::Scatter(rank), PortLink::Allocation { is_written: false, .. }) =
                (*kind, link)
            {
                *kind = PortKind::Gather(rank);
            }
        }
        let Some(reduction) = self.reduction() else { return (kernel, None) };
        kernel.params = reduction.params();
        (kernel, Some(reduction.result_type().clone()))
    }
}

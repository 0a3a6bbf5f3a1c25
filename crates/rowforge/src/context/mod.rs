//! The context: how kernels are compiled, and which threads run them.

mod builder;
mod extensions;

use std::sync::Arc;
use std::time::Duration;

use rowforge_codegen::Target;
use rowforge_codegen::cache::{CacheOptions, CodeCache};

pub use self::builder::ContextBuilder;
use self::extensions::Extensions;
use crate::host::Host;
use crate::host::reentrancy::{self, Caller};
use crate::parallel::Workers;
use crate::sync::RawMutex;
use crate::sync::fork::PerProcess;
use crate::{CacheStats, Result, VectorWidth};

/// The executor of kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Vectorised machine code.
    #[default]
    Native,
    /// The reference interpreter: one cell at a time, on the caller's thread, and hundreds of times
    /// slower. It gives the same bits, and needs no executable memory.
    Interpreter,
}

/// Loads kernels, and owns the threads that run them. Clones share everything, and loaded kernels may
/// outlive the context.
#[derive(Clone, Debug)]
pub struct Context(pub(crate) Arc<Settings>, Arc<PerProcess<Extensions>>);

type GroupCallback = dyn Fn(&str, &[*const ()]) + Send + Sync;

/// The callback of [`ContextBuilder::on_group`].
pub(crate) struct GroupHook(pub Box<GroupCallback>);

impl std::fmt::Debug for GroupHook {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("GroupHook")
    }
}

#[derive(Debug)]
pub(crate) struct Settings {
    pub backend: Backend,
    /// `None` only under the interpreter, on an unsupported CPU.
    pub target: Option<Target>,
    /// The reason why vectors are narrower than 512 bits.
    pub width_limit: Option<String>,
    threads: usize,
    workers: PerProcess<Workers>,
    /// Used for a launch from a callback of a parallel launch.
    one_worker: Workers,
    pub host: Host,
    cache_options: CacheOptions,
    cache: PerProcess<CodeCache<RawMutex>>,
    pub group_hook: Option<GroupHook>,
    pub lifecycle_timeout: Duration,
    is_optimising: bool,
}

impl Context {
    /// A context that uses every core and the widest vectors.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// Starts a context with other options.
    pub fn builder() -> ContextBuilder {
        ContextBuilder::default()
    }

    /// The hit and miss counts of the code cache, and the latest error of its directory.
    pub fn cache_stats(&self) -> CacheStats {
        self.cache().stats()
    }

    /// Whether the context is neither a debug context nor at optimisation level 0.
    pub fn is_optimising(&self) -> bool {
        self.0.is_optimising
    }

    /// The maximum number of threads of one launch, including the caller's.
    pub fn threads(&self) -> usize {
        self.workers().threads()
    }

    /// The width of the vectors that kernels get; `None` under the interpreter.
    pub fn vector_width(&self) -> Option<VectorWidth> {
        self.native_target().map(Target::width)
    }

    /// The compilation target, unless the context interprets.
    pub(crate) fn native_target(&self) -> Option<&Target> {
        self.0.target.as_ref().filter(|_| self.0.backend == Backend::Native)
    }

    /// The threads for a launch that this thread starts now.
    #[inline]
    pub(crate) fn workers(&self) -> &Workers {
        match reentrancy::get_caller() {
            Some(Caller::Parallel) => &self.0.one_worker,
            // A forked process has no threads of the host's pool, so it starts its own.
            _ => self.0.workers.get(|| Workers::new(self.0.threads, None)),
        }
    }

    pub(crate) fn cache(&self) -> &CodeCache<RawMutex> {
        self.0.cache.get(|| CodeCache::new(self.0.cache_options.clone()))
    }

    /// The single `T` that this context and its clones share. `T` may hold only a
    /// [`detached`](Self::detached) context, since any other would be a reference cycle.
    pub(crate) fn extension<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        self.1.get(Extensions::default).get()
    }

    /// The same context, without its extensions.
    pub(crate) fn detached(&self) -> Self {
        Self(self.0.clone(), Arc::default())
    }
}

//! A kernel that is ready to run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rowforge_codegen::abi::RowLoop;
use rowforge_codegen::cache::Module;
use rowforge_codegen::{KernelMetadata, Timings};
use rowforge_ir::id::Table;
use rowforge_ir::kernel::ImportId;

use crate::exec::float_mode::DefaultFloatMode;
use crate::host::{Linked, describe_panic};
use crate::sync::fork;
use crate::{CompileError, Context, Kernel, Result};

/// A verified kernel, linked to its host functions, and its machine code if it has any.
#[derive(Clone, Debug)]
pub(crate) struct CompiledKernel {
    /// The IR that the interpreter runs, or that `native` was compiled from.
    pub kernel: Kernel,
    pub imports: Table<ImportId, Linked>,
    /// Whether cells run one at a time, in order.
    pub is_serial: bool,
    pub native: Option<NativeCode>,
    pub timings: Timings,
}

#[derive(Clone, Debug)]
pub(crate) struct NativeCode {
    pub entry: RowLoop,
    pub metadata: KernelMetadata,
    pub decline: Option<String>,
    /// Keeps `entry` alive.
    _module: Arc<Module>,
}

/// Runs `compile`. A panic in it is a bug in Rowforge or Cranelift, and becomes an error.
pub(crate) fn run_compiler<T>(compile: impl FnOnce() -> Result<T, CompileError>) -> Result<T> {
    // The compiler's libraries initialise tables lazily, and a forked child would wait forever for an
    // unfinished one.
    let _forks = fork::block_forks();
    // Constants are folded with the CPU's own arithmetic.
    let _mode = DefaultFloatMode::enter();
    let outcome = catch_unwind(AssertUnwindSafe(compile));
    Ok(outcome.unwrap_or_else(|panic| Err(CompileError::Backend(describe_panic(panic))))?)
}

impl CompiledKernel {
    /// Compiles `kernels` as one module, through the cache, unless the context interprets.
    pub fn load(context: &Context, name: &str, kernels: &[&Kernel]) -> Result<Vec<Self>> {
        let _span = tracing::debug_span!("load", name).entered();
        let Some(target) = context.native_target() else {
            return kernels.iter().map(|kernel| Self::interpreted(context, kernel)).collect();
        };
        let (module, timings) = run_compiler(|| context.cache().load(name, kernels, target))?;
        let link = |(index, timings): (usize, Timings)| {
            let compiled = &module.compiled()[index];
            let native = NativeCode {
                entry: module.entries()[index],
                metadata: compiled.metadata.clone(),
                decline: compiled.decline.clone(),
                _module: module.clone(),
            };
            Self::link(context, kernels[index].clone(), Some(native), timings)
        };
        timings.into_iter().enumerate().map(link).collect()
    }

    pub fn interpreted(context: &Context, kernel: &Kernel) -> Result<Self> {
        let mut timings = Timings::default();
        let relaxes = context.0.target.as_ref().is_some_and(|target| target.has_fma());
        let relaxed = timings.time("relax", || relaxes.then(|| kernel.relaxed()).flatten());
        Self::link(context, relaxed.unwrap_or_else(|| kernel.clone()), None, timings)
    }

    fn link(
        context: &Context,
        kernel: Kernel,
        native: Option<NativeCode>,
        timings: Timings,
    ) -> Result<Self> {
        let imports = context.0.host.link(&kernel)?;
        let is_serial = imports.values().any(|import| import.is_serial) || kernel.serial;
        Ok(Self { kernel, imports, is_serial, native, timings })
    }

    /// The maximum stack usage of the machine code.
    pub fn stack_bytes(&self) -> usize {
        self.native.as_ref().map_or(0, |native| native.metadata.stack_bytes)
    }

    /// Whether the machine code has a loop that may end only through the cancellation flag.
    pub fn may_loop_forever(&self) -> bool {
        self.native.as_ref().is_some_and(|native| native.metadata.polls)
    }
}

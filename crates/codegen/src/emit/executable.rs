//! The owner of executable memory.

use std::fmt;
use std::mem::ManuallyDrop;

use cranelift_codegen::ir::Signature;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Linkage, Module, default_libcall_names};

use crate::abi::{RowLoop, VECTOR_ALIGN};
use crate::{CompileError, Target};

/// Row loops in read-only, executable memory, which is freed on drop.
pub struct Executable {
    module: ManuallyDrop<JITModule>,
    entries: Vec<RowLoop>,
}

// SAFETY: the module is not touched between `load` and `drop`, which has exclusive access.
unsafe impl Sync for Executable {}

impl Executable {
    /// Loads the [`code`](crate::Compiled::code) of several kernels as one module. Names must be
    /// unique; Cranelift passes them to `perf` if the process runs under it.
    pub fn load<'a>(
        functions: impl Iterator<Item = (&'a str, &'a [u8])>,
        target: &Target,
    ) -> Result<Self, CompileError> {
        let to_error = |error| CompileError::ExecutableMemory(format!("{error}"));
        let builder = JITBuilder::with_isa(target.isa.clone(), default_libcall_names());
        let mut this =
            Self { module: ManuallyDrop::new(JITModule::new(builder)), entries: Vec::new() };
        // The module needs a signature only to link calls, and there are none.
        let (signature, mut ids) = (Signature::new(target.call_conv()), Vec::new());
        for (name, code) in functions {
            let id =
                this.module.declare_function(name, Linkage::Local, &signature).map_err(to_error)?;
            this.module
                .define_function_bytes(id, VECTOR_ALIGN as u64, code, &[])
                .map_err(to_error)?;
            ids.push(id);
        }
        this.module.finalize_definitions().map_err(to_error)?;
        for id in ids {
            let address = this.module.get_finalized_function(id);
            // SAFETY: `address` is not null, and `RowLoop` is an `unsafe fn`, so each call has its own
            // conditions.
            this.entries.push(unsafe { std::mem::transmute::<*const u8, RowLoop>(address) });
        }
        Ok(this)
    }

    /// The row loops, in the order given. They must not be called after `self` is dropped.
    pub fn entries(&self) -> &[RowLoop] {
        &self.entries
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: the module is not used again, and callers of its functions keep `self` alive.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Executable").field(&self.entries).finish()
    }
}

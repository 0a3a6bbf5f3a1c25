//! The errors of compiling and loading.

use rowforge_ir::limits::{MAX_SCRATCH_BYTES, MAX_STACK_BYTES};
use rowforge_ir::{BuildError, BuildErrorKind};

/// An error from compiling or loading a kernel.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CompileError {
    /// The kernel is ill-formed.
    #[error(transparent)]
    Invalid(#[from] BuildError),
    /// There is no code generator for this CPU.
    #[error("this CPU is not supported: {0}")]
    UnsupportedCpu(String),
    /// The operating system denied executable memory.
    #[error("executable memory was denied: {0}")]
    ExecutableMemory(String),
    /// Cranelift rejected the row loop, most likely for its size, or an internal error occurred.
    #[error("code generation failed: {0}")]
    Backend(String),
}

impl CompileError {
    pub(crate) fn limit_exceeded(description: &'static str, limit: usize) -> Self {
        Self::Invalid(BuildErrorKind::Limit { what: description, limit }.into())
    }

    /// Checks a row loop's `scratch` and `stack` bytes against their limits.
    pub(crate) fn check_limits(scratch: usize, stack: usize) -> Result<(), Self> {
        match (scratch > MAX_SCRATCH_BYTES, stack > MAX_STACK_BYTES) {
            (true, _) => Err(Self::limit_exceeded("bytes of scratch space", MAX_SCRATCH_BYTES)),
            (_, true) => {
                Err(Self::limit_exceeded("bytes of values that are live at once", MAX_STACK_BYTES))
            }
            _ => Ok(()),
        }
    }
}

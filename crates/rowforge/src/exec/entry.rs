//! The unit that scripts and groups run: a compiled kernel or reduction.

use rowforge_ir::kernel::Param;

use super::kernel::run_kernel;
use super::reduction::CompiledReduction;
use super::{CompiledKernel, Job};
use crate::{Context, Kernel, Reduction, Result};

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a small launch reaches a kernel without a load")]
pub(crate) enum CompiledEntry {
    Kernel(CompiledKernel),
    Reduction(Box<CompiledReduction>),
}

impl CompiledEntry {
    /// The kernels to compile for an entry. For a reduction, `main` is its accumulating kernel, which may
    /// be fused.
    pub fn list_kernels<'k>(
        main: &'k Kernel,
        reduction: Option<&'k Reduction>,
    ) -> impl Iterator<Item = &'k Kernel> {
        std::iter::once(main)
            .chain(reduction.into_iter().flat_map(CompiledReduction::list_other_kernels))
    }

    /// Takes the code of each of [`list_kernels`](Self::list_kernels) from `codes`.
    pub fn new(
        context: &Context,
        reduction: Option<&Reduction>,
        codes: &mut impl Iterator<Item = CompiledKernel>,
    ) -> Result<Self> {
        let mut next_code = || codes.next().expect("every listed kernel has been compiled");
        Ok(match reduction {
            Some(it) => Self::Reduction(Box::new(CompiledReduction::new(context, it, next_code)?)),
            None => Self::Kernel(next_code()),
        })
    }

    /// The kernel that has the entry's ports.
    #[inline]
    pub fn code(&self) -> &CompiledKernel {
        match self {
            Self::Kernel(code) => code,
            Self::Reduction(reduction) => &reduction.accumulate,
        }
    }

    #[inline]
    pub fn reduction(&self) -> Option<&CompiledReduction> {
        if let Self::Reduction(reduction) = self { Some(reduction) } else { None }
    }

    /// The layout of the parameter block.
    #[inline]
    pub fn params(&self) -> &[Param] {
        match self {
            Self::Kernel(code) => &code.kernel.params,
            Self::Reduction(reduction) => &reduction.params,
        }
    }

    /// Runs a job of [`code`](Self::code). A reduction writes `result`, which has the size of its result.
    #[inline]
    pub fn run(&self, context: &Context, job: &Job<'_>, result: &mut [u8]) -> Result<()> {
        match self {
            Self::Kernel(_) => run_kernel(job, context.workers()),
            Self::Reduction(reduction) => reduction.run(context.workers(), job, result),
        }
    }
}

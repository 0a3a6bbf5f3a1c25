//! Reductions from the dynamic builder.

use super::Reduction;
use crate::kernel::AccumulatorOperand;
use crate::{BuildError, BuildErrorKind, Builder, Place, Type};

/// Builds a [`Reduction`] from types and operations that are chosen at run time. It has a
/// [`Builder`] for each of the four kernels, which comes with the places of its accumulators.
///
/// ```
/// use rowforge_ir::{ReductionBuilder, Scalar, op::BinaryOp};
///
/// let mut sum = ReductionBuilder::new("sum", Scalar::F32)?;
///
/// let (b, own) = sum.accumulate();
/// let (so_far, cell) = (b.get(own)?, b.input("cells", Scalar::F32)?);
/// let next = b.binary(BinaryOp::Add, so_far, cell)?;
/// b.set(own, next)?;
///
/// let (b, own, other) = sum.combine();
/// let (left, right) = (b.get(own)?, b.get(other)?);
/// let both = b.binary(BinaryOp::Add, left, right)?;
/// b.set(own, both)?;
///
/// let sum = sum.finish()?;
/// # Ok::<(), rowforge_ir::BuildError>(())
/// ```
#[derive(Debug)]
pub struct ReductionBuilder {
    initialise: KernelBuilder,
    accumulate: KernelBuilder,
    combine: KernelBuilder,
    convert: KernelBuilder,
    other: Place,
}

/// One of a reduction's kernels, while it is built.
#[derive(Debug)]
struct KernelBuilder {
    builder: Builder,
    own: Place,
    is_begun: bool,
}

impl KernelBuilder {
    #[track_caller]
    fn new(name: &str, accumulator: &Type) -> Result<Self, BuildError> {
        let mut builder = Builder::new(name);
        let own = builder.accumulator(AccumulatorOperand::Own, accumulator.clone())?;
        Ok(Self { builder, own, is_begun: false })
    }

    fn begin(&mut self) -> (&mut Builder, Place) {
        self.is_begun = true;
        (&mut self.builder, self.own)
    }
}

impl ReductionBuilder {
    /// Starts a reduction with this type of accumulator.
    #[track_caller]
    pub fn new(name: &str, accumulator: impl Into<Type>) -> Result<Self, BuildError> {
        let ty = accumulator.into();
        let mut combine = KernelBuilder::new(name, &ty)?;
        Ok(Self {
            initialise: KernelBuilder::new(name, &ty)?,
            accumulate: KernelBuilder::new(name, &ty)?,
            convert: KernelBuilder::new(name, &ty)?,
            other: combine.builder.accumulator(AccumulatorOperand::Other, ty)?,
            combine,
        })
    }

    /// The kernel that assigns the identity to an accumulator of zeros. If this is never called,
    /// [`finish`](Self::finish) fails unless it can prove that zeros are an identity of `combine`.
    pub fn initialise(&mut self) -> (&mut Builder, Place) {
        self.initialise.begin()
    }

    /// The kernel that declares the inputs, and folds the current cell into its accumulator.
    pub fn accumulate(&mut self) -> (&mut Builder, Place) {
        self.accumulate.begin()
    }

    /// The kernel that folds the second accumulator into the first.
    pub fn combine(&mut self) -> (&mut Builder, Place, Place) {
        let (builder, own) = self.combine.begin();
        (builder, own, self.other)
    }

    /// The kernel whose one output is the result. By default, the result is the last accumulator.
    pub fn convert(&mut self) -> (&mut Builder, Place) {
        self.convert.begin()
    }

    /// Ends the reduction and verifies it.
    #[track_caller]
    pub fn finish(self) -> Result<Reduction, BuildError> {
        if !(self.accumulate.is_begun && self.combine.is_begun) {
            let reason = "a reduction needs both `accumulate` and `combine`";
            return Err(BuildErrorKind::Misuse(reason).into());
        }
        let has_identity = self.initialise.is_begun;
        let reduction = Reduction {
            initialise: self.initialise.builder.finish()?,
            accumulate: self.accumulate.builder.finish()?,
            combine: self.combine.builder.finish()?,
            finish: if self.convert.is_begun { Some(self.convert.builder.finish()?) } else { None },
        };
        reduction.verify()?;
        if !has_identity {
            reduction.check_zero_identity()?;
        }
        Ok(reduction)
    }
}

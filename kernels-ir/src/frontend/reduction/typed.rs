//! Reductions from typed code.

use super::Reduction;
use crate::kernel::{AccumulatorOperand, Kernel};
use crate::typed::{IntoVal, Scope, Val, Var, with_builder};
use crate::{BuildError, Element};

#[track_caller]
fn accumulator<A: Element>(operand: AccumulatorOperand) -> Var<A> {
    Var::from_place(with_builder(|b| b.accumulator(operand, A::ty())))
}

impl Reduction {
    /// Builds a reduction from [typed](crate::typed) handles. `accumulate` declares the inputs.
    ///
    /// ```
    /// use rowforge_ir::Reduction;
    ///
    /// let dot = Reduction::build(
    ///     "dot",
    ///     0.0f32,
    ///     |k, sum| sum.set(sum.get() + k.input::<f32>("a") * k.input::<f32>("b")),
    ///     |sum, other| sum.set(sum.get() + other.get()),
    /// )?;
    /// # Ok::<(), rowforge_ir::BuildError>(())
    /// ```
    #[track_caller]
    pub fn build<A: Element>(
        name: &str,
        identity: A,
        accumulate: impl FnOnce(Scope, Var<A>),
        combine: impl FnOnce(Var<A>, Var<A>),
    ) -> Result<Self, BuildError> {
        let is_zero = identity.to_bytes().iter().all(|&byte| byte == 0);
        let reduction = Self {
            initialise: Kernel::build(name, |_| match accumulator::<A>(AccumulatorOperand::Own) {
                _ if is_zero => {}
                fresh => fresh.set(identity.into_val()),
            })?,
            accumulate: Kernel::build(name, |k| {
                accumulate(k, accumulator(AccumulatorOperand::Own))
            })?,
            combine: Kernel::build(name, |_| {
                combine(
                    accumulator(AccumulatorOperand::Own),
                    accumulator(AccumulatorOperand::Other),
                )
            })?,
            finish: None,
        };
        reduction.verify().map(|()| reduction)
    }

    /// As [`build`](Self::build) with an identity of zeros, but fails unless it can prove that zeros
    /// are an identity of `combine`, as for sums, histograms and maxima of magnitudes.
    #[track_caller]
    pub fn build_from_zeros<A: Element>(
        name: &str,
        accumulate: impl FnOnce(Scope, Var<A>),
        combine: impl FnOnce(Var<A>, Var<A>),
    ) -> Result<Self, BuildError> {
        let reduction = Self::build(name, A::read(&vec![0; size_of::<A>()]), accumulate, combine)?;
        reduction.check_zero_identity().map(|()| reduction)
    }

    /// Builds a reduction of one input, in which `merge` combines both cells and accumulators.
    ///
    /// ```
    /// let any_bits = rowforge_ir::Reduction::fold("any_bits", 0u32, |a, b| a | b)?;
    /// # Ok::<(), rowforge_ir::BuildError>(())
    /// ```
    #[track_caller]
    pub fn fold<A: Element>(
        name: &str,
        identity: A,
        merge: impl Fn(Val<A>, Val<A>) -> Val<A>,
    ) -> Result<Self, BuildError> {
        Self::build(
            name,
            identity,
            |k, own| own.set(merge(own.get(), k.input("cells"))),
            |own, other| own.set(merge(own.get(), other.get())),
        )
    }

    /// Replaces the identity by code that assigns it, which can use parameters.
    #[track_caller]
    pub fn with_initialiser<A: Element>(
        mut self,
        initialise: impl FnOnce(Scope, Var<A>),
    ) -> Result<Self, BuildError> {
        self.initialise = Kernel::build(&self.accumulate.name, |k| {
            initialise(k, accumulator(AccumulatorOperand::Own))
        })?;
        self.verify().map(|()| self)
    }

    /// Adds a conversion from the last accumulator to the result.
    #[track_caller]
    pub fn with_finish<A: Element, R: Element>(
        mut self,
        finish: impl FnOnce(Scope, Var<A>) -> Val<R>,
    ) -> Result<Self, BuildError> {
        let body = |k: Scope| k.output("result", finish(k, accumulator(AccumulatorOperand::Own)));
        self.finish = Some(Kernel::build(&self.accumulate.name, body)?);
        self.verify().map(|()| self)
    }
}

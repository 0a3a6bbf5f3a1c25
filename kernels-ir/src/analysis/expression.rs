//! Expressions that are recorded when a kernel is loaded and evaluated on intervals at each launch.

use smallvec::SmallVec;

use super::Interval;
use crate::Scalar;

/// A list of terms, each an operation of type `T` on earlier terms.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Expression<T>(Vec<Term<T>>);

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct Term<T> {
    operation: T,
    ty: Scalar,
    operands: SmallVec<usize, 3>,
}

impl<T> Default for Expression<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Expression<T> {
    /// Appends a term of type `ty`, whose `operands` are indices of earlier terms, and returns its index.
    pub fn push(&mut self, operation: T, ty: Scalar, operands: &[usize]) -> usize {
        self.0.push(Term { operation, ty, operands: operands.into() });
        self.0.len() - 1
    }

    /// The operation of each term, in order.
    #[inline]
    pub fn operations(&self) -> impl ExactSizeIterator<Item = &T> {
        self.0.iter().map(|term| &term.operation)
    }

    /// The interval of the last term. `apply` gives that of one term from its operation, its type and
    /// the types and intervals of its operands.
    ///
    /// # Panics
    ///
    /// If the expression has no term.
    pub fn evaluate(
        &self,
        apply: impl FnMut(&T, Scalar, &[(Scalar, Interval)]) -> Interval,
    ) -> Interval {
        let mut intervals = SmallVec::<Interval, 16>::new();
        intervals.resize(self.0.len(), Interval::default());
        self.evaluate_all(&mut intervals, apply);
        intervals[self.0.len() - 1]
    }

    /// As [`evaluate`](Self::evaluate), but stores the interval of each term at its index in `intervals`.
    #[inline]
    pub fn evaluate_all(
        &self,
        intervals: &mut [Interval],
        mut apply: impl FnMut(&T, Scalar, &[(Scalar, Interval)]) -> Interval,
    ) {
        let mut operands = SmallVec::<_, 4>::new();
        for (index, term) in self.0.iter().enumerate() {
            operands.clear();
            term.operands.iter().for_each(|&i| operands.push((self.0[i].ty, intervals[i])));
            intervals[index] = apply(&term.operation, term.ty, &operands);
        }
    }

    /// The terms that `roots` depend on. Each root is changed to its index in the result.
    pub fn extract(&self, roots: &mut [&mut usize]) -> Self
    where
        T: Clone,
    {
        let mut worklist: Vec<usize> = roots.iter().map(|root| **root).collect();
        let mut live = std::collections::BTreeSet::new();
        while let Some(index) = worklist.pop() {
            if live.insert(index) {
                worklist.extend(&self.0[index].operands);
            }
        }
        let live = Vec::from_iter(live);
        let renumber = |index: &mut usize| *index = live.partition_point(|other| other < index);
        let mut terms: Vec<_> = live.iter().map(|&index| self.0[index].clone()).collect();
        terms.iter_mut().flat_map(|term| &mut term.operands).for_each(renumber);
        roots.iter_mut().for_each(|root| renumber(root));
        Self(terms)
    }
}

//! Proves that zeros are a valid initial accumulator for a reduction that gives no identity.
//!
//! `combine` is executed symbolically with zeros as one operand, and must return the other operand. As
//! `combine` is commutative, either order is a proof. Equality is algebraic, so it holds up to rounding,
//! NaN, the sign of zero, and the overflow of a float or of `abs`.

mod executor;
mod terms;

use self::executor::Executor;
use super::Reduction;
use crate::float_mode::with_default_float_mode;
use crate::kernel::AccumulatorOperand;
use crate::{BuildError, BuildErrorKind};

impl Reduction {
    /// Fails unless zeros are provably an identity of `combine`.
    pub(super) fn check_zero_identity(&self) -> Result<(), BuildError> {
        let has_proof = |nonnegative_columns: &[bool]| {
            [AccumulatorOperand::Own, AccumulatorOperand::Other].into_iter().any(|operand| {
                Executor::new(&self.combine).returns_operand(operand, nonnegative_columns)
            })
        };
        // Zero is an identity of a signed maximum only if no cell contributes a negative value.
        let is_identity = with_default_float_mode(|| {
            has_proof(&[]) || has_proof(&Executor::new(&self.accumulate).find_nonnegative_columns())
        });
        if is_identity {
            return Ok(());
        }
        let kind = BuildErrorKind::MissingIdentity { reduction: self.accumulate.name.to_string() };
        Err(BuildError { kind: Box::new(kind), site: self.combine.sites.values().last().cloned() })
    }
}

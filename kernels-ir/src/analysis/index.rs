//! An index as a function of a cell's coordinate.

use super::Interval;
use crate::Scalar;
use crate::op::BinaryOp::{self, *};

/// The function `factor * (x >> shift)` of a coordinate `x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Scale {
    /// The multiplier, which fits an `i32`.
    pub factor: i64,
    /// The base 2 logarithm of the divisor; 0 if `factor` is.
    pub shift: u32,
}

impl Scale {
    /// The scale of an index that does not depend on the coordinate.
    pub const ZERO: Self = Self { factor: 0, shift: 0 };
    /// The scale of the coordinate itself.
    pub const ONE: Self = Self { factor: 1, shift: 0 };

    fn new(factor: i64, shift: u32) -> Option<Self> {
        let shift = if factor == 0 { 0 } else { shift };
        i32::try_from(factor).is_ok().then_some(Self { factor, shift })
    }
}

/// The index `factor * (x >> shift) + offset`, in wrapping 32-bit arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexForm<O> {
    /// The part that depends on the coordinate.
    pub scale: Scale,
    /// The remainder: a uniform value in the vectoriser, and an interval in a footprint.
    pub offset: O,
}

/// Integer SSA values in which indices are analysed.
pub trait IndexGraph {
    /// The id of a value.
    type Value: Copy;
    /// The representation of [`IndexForm::offset`].
    type Offset: Copy;

    /// The operation of `value`, the type that it reads its operands as, and those operands.
    fn get_binary(&self, value: Self::Value) -> Option<(BinaryOp, Scalar, [Self::Value; 2])>;
    /// An interval that contains `value`.
    fn get_range(&self, value: Self::Value) -> Interval;
    /// The form of an operand: looked up, or found by a recursive [`derive_form`](Self::derive_form).
    fn get_form(&mut self, value: Self::Value) -> Option<IndexForm<Self::Offset>>;
    /// Applies the signed `op` to two offsets.
    fn combine_offsets(&mut self, op: BinaryOp, a: Self::Offset, b: Self::Offset) -> Self::Offset;
    /// The offset of `quotient` from `x >> shift`, where `quotient` is `x + offset` shifted right by
    /// `shift` or divided by `1 << shift`.
    fn shift_offset(
        &mut self,
        quotient: Self::Value,
        offset: Self::Offset,
        shift: u32,
    ) -> Option<Self::Offset>;

    /// The form of the binary operation `value`, from the forms of its operands.
    fn derive_form(&mut self, value: Self::Value) -> Option<IndexForm<Self::Offset>> {
        let (op @ (Add | Sub | Mul | Div | Shl | Shr), _, operands) = self.get_binary(value)?
        else {
            return None;
        };
        let (a, b) = (self.get_form(operands[0])?, self.get_form(operands[1])?);
        let constant = |index: usize| {
            i32::try_from(self.get_range(operands[index]).single()?).ok().map(i64::from)
        };
        let count = || constant(1).filter(|count| (0..31).contains(count));
        let (left, right) = (a.scale, b.scale);
        let scale = match op {
            Add | Sub if left.shift == right.shift || left.factor == 0 || right.factor == 0 => {
                let addend = if op == Add { right.factor } else { -right.factor };
                Scale::new(left.factor + addend, left.shift.max(right.shift))
            }
            Mul if left == Scale::ZERO => Scale::new(constant(0)? * right.factor, right.shift),
            Mul if right == Scale::ZERO => Scale::new(left.factor * constant(1)?, left.shift),
            Shl if right == Scale::ZERO => Scale::new(left.factor << count()?, left.shift),
            Shr | Div if left == Scale::ONE => {
                let is_power_of_two = |divisor: &i64| divisor.count_ones() == 1;
                let shift = match op {
                    Shr => count()? as u32,
                    _ => constant(1).filter(is_power_of_two)?.ilog2(),
                };
                let offset = self.shift_offset(value, a.offset, shift)?;
                return Some(IndexForm { scale: Scale { factor: 1, shift }, offset });
            }
            _ => None,
        }?;
        Some(IndexForm { scale, offset: self.combine_offsets(op, a.offset, b.offset) })
    }

    /// Recognises one side of a hand-written clamp. Returns `(inner, constant)` if `index` is
    /// `inner + constant`, raised to 0 or lowered to a value for which `is_last` holds.
    fn strip_clamp(
        &self,
        index: Self::Value,
        is_last: impl Fn(Self::Value) -> bool,
    ) -> Option<(Self::Value, i64)> {
        let known = |value| self.get_range(value).single();
        // `max(inner, c) - c` is a saturating subtraction.
        let (limited, constant) = match self.get_binary(index)? {
            (Add, _, [limited, addend]) => (limited, known(addend)?),
            (Sub, _, [limited, subtrahend]) => (limited, known(subtrahend)?.checked_neg()?),
            _ => (index, 0),
        };
        let (op, ty, [a, b]) = self.get_binary(limited)?;
        let is_limit = |limit| match op {
            Min => constant == 0 && is_last(limit),
            Max => constant <= 0 && known(limit).is_some_and(|c| Some(c) == constant.checked_neg()),
            _ => false,
        };
        let inner = if is_limit(b) { a } else { is_limit(a).then_some(b)? };
        let cannot_wrap = (ty.is_signed() && constant == 0) || self.get_range(inner).lo >= 0;
        cannot_wrap.then_some((inner, constant))
    }
}

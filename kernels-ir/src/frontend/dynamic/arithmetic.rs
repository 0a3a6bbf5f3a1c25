//! Lane-wise operations on scalars and vectors.

use smallvec::SmallVec;

use super::{BuildResult, Builder, Result, Scalars, Value};
use crate::core::error::unsupported;
use crate::kernel::{FaultKind, Op, ValueId};
use crate::op::{BinaryOp, CompareOp, UnaryOp};
use crate::{Scalar, Type};

/// The operands of an operation have the same type, except that a scalar is broadcast to a vector of
/// that scalar type.
impl Builder {
    /// A unary operation.
    #[track_caller]
    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Result<Value> {
        self.call(|b| {
            let ty = b.common_type(&[a], op, |scalar| op.accepts(scalar))?;
            b.lanewise(&ty, [a], |b, scalar, [a]| b.emit(Op::Unary(op, a), scalar))
        })
    }

    /// As [`binary`](Self::binary), but without `%` on floats, which the maths library adds.
    #[track_caller]
    pub(crate) fn binary_primitive(
        &mut self,
        op: BinaryOp,
        left: Value,
        mut right: Value,
    ) -> Result<Value> {
        self.call(|b| {
            if matches!(op, BinaryOp::Shl | BinaryOp::Shr)
                && let (Some(to), Some(from)) = (b.ty(left)?.lane(), b.ty(right)?.lane())
                && to.is_integer()
                && from.is_integer()
            {
                right = b.convert(right, to)?;
            }
            let ty = b.common_type(&[left, right], op, |scalar| op.accepts(scalar))?;
            b.lanewise(&ty, [left, right], |b, scalar, [left, right]| {
                if matches!(op, BinaryOp::Div | BinaryOp::Rem) && scalar.is_integer() {
                    b.check_division(scalar, left, right)?;
                }
                b.emit(Op::Binary(op, left, right), scalar)
            })
        })
    }

    /// A comparison, which gives a `bool` for each lane.
    #[track_caller]
    pub fn compare(&mut self, op: CompareOp, left: Value, right: Value) -> Result<Value> {
        self.call(|b| {
            let ty = b.common_type(&[left, right], op, |_| true)?;
            b.lanewise(&ty, [left, right], |b, _, [left, right]| b.emit_compare(op, left, right))
        })
    }

    /// `a * b + c` on floats, rounded once.
    #[track_caller]
    pub fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Result<Value> {
        self.call(|this| {
            let ty = this.common_type(&[a, b, c], format_args!("MulAdd"), Scalar::is_float)?;
            this.lanewise(&ty, [a, b, c], |this, ty, [a, b, c]| this.emit(Op::MulAdd(a, b, c), ty))
        })
    }

    /// Rust's `clamp`: a NaN is preserved, and the launch fails unless `low <= high`.
    #[track_caller]
    pub fn clamp(&mut self, value: Value, low: Value, high: Value) -> Result<Value> {
        self.call(|b| {
            let operands = [value, low, high];
            let ty = b.common_type(&operands, format_args!("Clamp"), |ty| ty != Scalar::Bool)?;
            b.lanewise(&ty, operands, |b, scalar, [value, low, high]| {
                let ordered = b.emit_compare(CompareOp::Le, low, high)?;
                b.check(ordered, FaultKind::InvalidClamp, &[low, high]);
                let below = b.emit_compare(CompareOp::Lt, value, low)?;
                let value = b.emit(Op::Select(below, low, value), scalar)?;
                let above = b.emit_compare(CompareOp::Gt, value, high)?;
                b.emit(Op::Select(above, high, value), scalar)
            })
        })
    }

    /// `then` where `condition` holds, else `otherwise`. A `bool` chooses between values of any one
    /// type, and a vector of `bool` chooses lane by lane.
    #[track_caller]
    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Result<Value> {
        self.call(|b| {
            let (shape, mut ty) = (b.ty(condition)?, b.ty(then)?);
            if ty.lane().is_some() {
                ty = b.common_type(&[then, otherwise], format_args!("Select"), |_| true)?;
            }
            if let (Type::Vector(..), &Type::Scalar(scalar)) = (&shape, &ty) {
                ty = shape.with_lane(scalar);
            }
            let expected = if let Type::Scalar(_) = shape { &shape } else { &ty };
            let conditions =
                b.scalars_of(condition, &expected.with_lane(Scalar::Bool), "the condition")?;
            let then = b.broadcast(then, &ty, "the first choice")?;
            let otherwise = b.broadcast(otherwise, &ty, "the second choice")?;
            let lanes = conditions.iter().cycle().zip(then).zip(otherwise);
            let choose = |((&c, t), o)| b.emit(Op::Select(c, t, o), b.scalar_type(t));
            let scalars = lanes.map(choose).collect::<BuildResult<_>>()?;
            Ok(b.value(ty, scalars))
        })
    }

    /// Rust's `as` on each lane: integers wrap, floats saturate, and NaN becomes 0.
    #[track_caller]
    pub fn cast(&mut self, value: Value, to: Scalar) -> Result<Value> {
        self.call(|b| b.convert(value, to))
    }

    /// Each lane's bits, as another number type of the same size.
    #[track_caller]
    pub fn bitcast(&mut self, value: Value, to: Scalar) -> Result<Value> {
        self.call(|b| {
            let fits =
                |from: Scalar| from.size() == to.size() && ![from, to].contains(&Scalar::Bool);
            let ty = b.common_type(&[value], format_args!("a bitcast to {to}"), fits)?;
            b.lanewise(&ty, [value], |b, _, [lane]| b.emit(Op::Bitcast(lane), to))
        })
    }

    fn convert(&mut self, value: Value, to: Scalar) -> BuildResult<Value> {
        let allowed = |from| to != Scalar::Bool || from == to;
        let ty = self.common_type(&[value], format_args!("a cast to {to}"), allowed)?;
        self.lanewise(&ty, [value], |b, _, [lane]| b.convert_scalar(lane, to))
    }

    pub(super) fn convert_scalar(&mut self, value: ValueId, to: Scalar) -> BuildResult<ValueId> {
        match self.kernel.values[value] {
            inst if inst.ty == to => Ok(value),
            crate::kernel::Inst { op: Op::Const(bits), ty, .. } => {
                self.literal(to, crate::op::cast(ty, to, bits))
            }
            _ => self.emit(Op::Cast(value), to),
        }
    }

    pub(super) fn emit_compare(
        &mut self,
        op: CompareOp,
        left: ValueId,
        right: ValueId,
    ) -> BuildResult<ValueId> {
        self.emit(Op::Compare(op, left, right), Scalar::Bool)
    }

    /// Emits a binary primitive, or folds it if both operands are integer constants.
    pub(super) fn emit_binary(
        &mut self,
        op: BinaryOp,
        left: ValueId,
        right: ValueId,
    ) -> BuildResult<ValueId> {
        let ty = self.scalar_type(left);
        match (self.constant_integer(left), self.constant_integer(right)) {
            (Some(a), Some(b)) => self.literal(ty, op.eval(ty, ty.wrap(a), ty.wrap(b))),
            _ => self.emit(Op::Binary(op, left, right), ty),
        }
    }

    fn check_division(
        &mut self,
        ty: Scalar,
        dividend: ValueId,
        divisor: ValueId,
    ) -> BuildResult<()> {
        let known = self.constant_integer(divisor);
        if known.is_none_or(|divisor| divisor == 0) {
            let zero = self.literal(ty, 0)?;
            let holds = self.emit_compare(CompareOp::Ne, divisor, zero)?;
            self.check(holds, FaultKind::DivisionByZero, &[]);
        }
        if ty.is_signed() && known.is_none_or(|divisor| divisor == -1) {
            let minimum = self.literal(ty, ty.wrap(ty.bounds().0))?;
            let minus_one = self.literal(ty, ty.wrap(-1))?;
            let is_not_minimum = self.emit_compare(CompareOp::Ne, dividend, minimum)?;
            let is_not_minus_one = self.emit_compare(CompareOp::Ne, divisor, minus_one)?;
            let holds = self.emit_binary(BinaryOp::Or, is_not_minimum, is_not_minus_one)?;
            self.check(holds, FaultKind::DivisionOverflow, &[]);
        }
        Ok(())
    }

    /// The type that `operands` are broadcast to: the first operand's scalar type, with the first
    /// vector's length.
    fn common_type(
        &self,
        operands: &[Value],
        operation: impl std::fmt::Debug,
        accepts: impl Fn(Scalar) -> bool,
    ) -> BuildResult<Type> {
        let first = self.ty(operands[0])?;
        let Some(scalar) = first.lane().filter(|&scalar| accepts(scalar)) else {
            return Err(unsupported(format!("{operation:?}"), &first));
        };
        for &operand in operands {
            if let Type::Vector(_, len) = self.ty(operand)? {
                return Ok(Type::Vector(scalar, len));
            }
        }
        Ok(first)
    }

    /// The scalars of `value` as a `ty`. A scalar `value` is repeated for each lane.
    pub(super) fn broadcast(
        &mut self,
        value: Value,
        ty: &Type,
        what: &str,
    ) -> BuildResult<Scalars> {
        match (ty, self.ty(value)?) {
            (&Type::Vector(lane, len), Type::Scalar(_)) => {
                self.check_splittable(ty)?;
                Ok(std::iter::repeat_n(self.scalar(value, lane, what)?, len as usize).collect())
            }
            _ => self.scalars_of(value, ty, what),
        }
    }

    fn lanewise<const N: usize>(
        &mut self,
        ty: &Type,
        operands: [Value; N],
        mut lane: impl FnMut(&mut Self, Scalar, [ValueId; N]) -> BuildResult<ValueId>,
    ) -> BuildResult<Value> {
        let broadcasts =
            operands.into_iter().map(|operand| self.broadcast(operand, ty, "an operand"));
        let operands = broadcasts.collect::<BuildResult<SmallVec<Scalars, N>>>()?;
        let scalar = self.scalar_type(operands[0][0]);
        let results = (0..operands[0].len())
            .map(|index| {
                lane(self, scalar, std::array::from_fn(|operand| operands[operand][index]))
            })
            .collect::<BuildResult<Scalars>>()?;
        Ok(self.value(ty.with_lane(self.scalar_type(results[0])), results))
    }
}

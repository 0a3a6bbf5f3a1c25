//! Interval arithmetic on the primitive operations. Generated code omits bounds checks on the strength
//! of these transfer functions, so each must contain every result of [`crate::op`].

use crate::Scalar;
use crate::float_mode::with_default_float_mode;
use crate::kernel::Op;
use crate::op::{self, BinaryOp, CompareOp, UnaryOp};

/// The integers from `lo` to `hi` inclusive.
///
/// A `u64` or a float is held as the signed integer with the same bits. The interval of a float is
/// either one value or the whole type.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Interval {
    /// The lower bound.
    pub lo: i64,
    /// The upper bound.
    pub hi: i64,
}

/// An operation that [`Interval::apply`] has a transfer function for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[allow(missing_docs, reason = "as in `Op`")]
pub enum Operation {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare(CompareOp),
    MulAdd,
    Select,
    Cast,
    Bitcast,
    /// The values of a loop counter, given its start and end.
    Counter {
        inclusive: bool,
    },
}

impl Operation {
    /// The operation of `op`, if its result depends only on its operands.
    pub fn of(op: Op) -> Option<Self> {
        Some(match op {
            Op::Unary(op, _) => Self::Unary(op),
            Op::Binary(op, ..) => Self::Binary(op),
            Op::Compare(op, ..) => Self::Compare(op),
            Op::MulAdd(..) => Self::MulAdd,
            Op::Select(..) => Self::Select,
            Op::Cast(_) => Self::Cast,
            Op::Bitcast(_) => Self::Bitcast,
            _ => return None,
        })
    }
}

/// Inclusive bounds that no operation on 64-bit operands overflows.
type Bounds = (i128, i128);

/// The integer type in which an [`Interval`] holds the values of `ty`.
const fn container(ty: Scalar) -> Scalar {
    match ty {
        Scalar::F32 => Scalar::I32,
        Scalar::F64 | Scalar::U64 => Scalar::I64,
        _ => ty,
    }
}

/// The hull of the integers in `lo..=hi` after each has been wrapped to `ty`.
#[inline]
fn wrap((lo, hi): Bounds, ty: Scalar) -> Bounds {
    let first = ty.integer(ty.wrap(lo));
    let last = first + (hi - lo);
    if last <= ty.bounds().1 { (first, last) } else { ty.bounds() }
}

impl Interval {
    /// The integers in `lo..=hi`.
    #[inline]
    pub const fn new(lo: i64, hi: i64) -> Self {
        Self { lo, hi }
    }

    /// The interval that contains only `value`.
    #[inline]
    pub const fn exactly(value: i64) -> Self {
        Self::new(value, value)
    }

    /// Every value of `ty`.
    #[inline]
    pub const fn of(ty: Scalar) -> Self {
        let (lo, hi) = container(ty).bounds();
        Self::new(lo as i64, hi as i64)
    }

    /// The interval that contains only the `ty` with these `bits`.
    #[inline]
    pub const fn point(ty: Scalar, bits: u64) -> Self {
        Self::exactly(container(ty).integer(bits) as i64)
    }

    /// The only value, if the bounds are equal.
    #[inline]
    pub fn single(self) -> Option<i64> {
        (self.lo == self.hi).then_some(self.lo)
    }

    /// The bits of the [only value](Self::single), as a `ty`.
    #[inline]
    pub fn bits(self, ty: Scalar) -> Option<u64> {
        self.single().map(|value| ty.wrap(value.into()))
    }

    /// Whether `value` is between the bounds.
    #[inline]
    pub fn contains(self, value: i64) -> bool {
        self.lo <= value && value <= self.hi
    }

    /// Whether `self` is a subset of `lo..=hi`.
    #[inline]
    pub fn is_within(self, lo: i64, hi: i64) -> bool {
        lo <= self.lo && self.hi <= hi
    }

    /// The smallest interval that contains `self` and `other`.
    #[inline]
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.lo.min(other.lo), self.hi.max(other.hi))
    }

    /// An interval that contains every result of `operation`, and is exact if the operands are.
    ///
    /// The type of each operand says how its bits are read, and `ty` how the result is held. So an
    /// unsigned operation may take and give intervals of the signed type of the same size. An addition,
    /// subtraction, multiplication, left shift or negation that may overflow `ty` gives all of `ty`.
    pub fn apply(operation: Operation, ty: Scalar, operands: &[(Scalar, Self)]) -> Self {
        let has_floats = ty.is_float() || operands.iter().any(|(ty, _)| ty.is_float());
        let is_constant = operands.iter().all(|(_, operand)| operand.lo == operand.hi);
        let bounds = match operation {
            Operation::Counter { inclusive } => {
                let [(start, _), (_, end)] = [0, 1].map(|i| operands[i].1.read_as(operands[i].0));
                Some((start, start.max(end - i128::from(!inclusive))))
            }
            _ if is_constant && has_floats => {
                return Self::point(ty, with_default_float_mode(|| fold(operation, ty, operands)));
            }
            _ if is_constant => return Self::point(ty, fold(operation, ty, operands)),
            Operation::Select if let Some(condition) = operands[0].1.single() => {
                Some(operands[if condition != 0 { 1 } else { 2 }].1.read_as(container(ty)))
            }
            _ if has_floats => None,
            _ => transfer(operation, container(ty), operands),
        };
        bounds.map_or(Self::of(ty), |bounds| {
            let (lo, hi) = wrap(bounds, container(ty));
            Self::new(lo as i64, hi as i64)
        })
    }

    #[inline]
    fn read_as(self, ty: Scalar) -> Bounds {
        wrap((self.lo.into(), self.hi.into()), ty)
    }
}

/// The bits of the result, for operands that are single values.
fn fold(operation: Operation, ty: Scalar, operands: &[(Scalar, Interval)]) -> u64 {
    let bits = |index: usize| operands[index].0.wrap(operands[index].1.lo.into());
    let from = operands[0].0;
    match operation {
        Operation::Unary(op) => op.eval(from, bits(0)),
        Operation::Binary(op) => op.eval(from, bits(0), bits(1)),
        Operation::Compare(op) => op.eval(from, bits(0), bits(1)).into(),
        Operation::MulAdd => op::mul_add(ty, bits(0), bits(1), bits(2)),
        Operation::Select => bits(if bits(0) != 0 { 1 } else { 2 }),
        Operation::Cast => op::cast(from, ty, bits(0)),
        Operation::Bitcast | Operation::Counter { .. } => bits(0),
    }
}

/// The bounds of an integer operation, before they are wrapped to the result type `ty`.
fn transfer(operation: Operation, ty: Scalar, operands: &[(Scalar, Interval)]) -> Option<Bounds> {
    use BinaryOp::*;
    let read = |index: usize| operands[index].1.read_as(operands[index].0);
    // Where signedness does not affect the result's bits, no precision is lost to a conversion.
    let held = |index: usize| operands[index].1.read_as(ty);
    let fits = |&(lo, hi): &Bounds| ty.bounds().0 <= lo && hi <= ty.bounds().1;
    match operation {
        Operation::Cast | Operation::Bitcast if operands[0].0.size() < ty.size() => Some(read(0)),
        Operation::Cast | Operation::Bitcast | Operation::Unary(UnaryOp::Unlikely) => Some(held(0)),
        Operation::Select => Some((held(1).0.min(held(2).0), held(1).1.max(held(2).1))),
        Operation::Unary(UnaryOp::Neg) => Some((-held(0).1, -held(0).0)).filter(fits),
        Operation::Unary(UnaryOp::Abs) => {
            let (lo, hi) = read(0);
            Some((lo.max(-hi).max(0), hi.max(-lo)))
        }
        Operation::Compare(op) => {
            compare(op, read(0), read(1)).map(|result| (result.into(), result.into()))
        }
        Operation::Binary(op @ (Add | Sub | Mul | Shl | And | Or | Xor)) => {
            binary(op, ty.bits(), held(0), held(1)).filter(fits)
        }
        Operation::Binary(op) => binary(op, ty.bits(), read(0), read(1)),
        _ => None,
    }
}

/// The result of the comparison, if it is the same for all operands.
fn compare(op: CompareOp, a: Bounds, b: Bounds) -> Option<bool> {
    match op {
        CompareOp::Lt if a.1 < b.0 => Some(true),
        CompareOp::Lt => (a.0 >= b.1).then_some(false),
        CompareOp::Gt => compare(CompareOp::Lt, b, a),
        CompareOp::Ge => compare(CompareOp::Lt, a, b).map(|is_less| !is_less),
        CompareOp::Le => compare(CompareOp::Ge, b, a),
        CompareOp::Eq | CompareOp::Ne => (a.1 < b.0 || b.1 < a.0).then_some(op == CompareOp::Ne),
    }
}

fn binary(op: BinaryOp, bits: u32, a: Bounds, b: Bounds) -> Option<Bounds> {
    // For an operation that is monotonic in each operand.
    let corners = |apply: fn(i128, i128) -> i128| {
        let [p, q, r, s] = [apply(a.0, b.0), apply(a.0, b.1), apply(a.1, b.0), apply(a.1, b.1)];
        (p.min(q).min(r).min(s), p.max(q).max(r).max(s))
    };
    let are_nonnegative = a.0 >= 0 && b.0 >= 0;
    let is_shift_count = b.0 >= 0 && b.1 < bits.into();
    // A divisor of zero counts as one.
    let max_remainder = b.1.max(-b.0).max(1) - 1;
    Some(match op {
        BinaryOp::Add => (a.0 + b.0, a.1 + b.1),
        BinaryOp::Sub => (a.0 - b.1, a.1 - b.0),
        BinaryOp::Mul => corners(|a, b| a * b),
        BinaryOp::Div if b.0 >= 0 => corners(|a, b| a / b.max(1)),
        BinaryOp::Rem => (a.0.clamp(-max_remainder, 0), a.1.clamp(0, max_remainder)),
        BinaryOp::MulHigh if are_nonnegative => (0, ((a.1 as u128 * b.1 as u128) >> bits) as i128),
        BinaryOp::Min => (a.0.min(b.0), a.1.min(b.1)),
        BinaryOp::Max => (a.0.max(b.0), a.1.max(b.1)),
        BinaryOp::And if are_nonnegative => (0, a.1.min(b.1)),
        BinaryOp::And if a.0 >= 0 => (0, a.1),
        BinaryOp::And if b.0 >= 0 => (0, b.1),
        BinaryOp::Or | BinaryOp::Xor if are_nonnegative => {
            (0, (a.1.max(b.1) as u128 + 1).next_power_of_two() as i128 - 1)
        }
        BinaryOp::Shl if is_shift_count => corners(|a, b| a << b),
        BinaryOp::Shr if is_shift_count => corners(|a, b| a >> b),
        _ => return None,
    })
}

#[cfg(test)]
mod tests;

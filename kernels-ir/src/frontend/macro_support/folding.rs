//! Constant folding of integers, so that loop bounds and the indices of unrolled iterations are known
//! while the kernel is built.

use crate::op::{BinaryOp, CompareOp};
use crate::typed::with_builder;
use crate::{Builder, Scalar, Type, Value};

/// The type and bits of a constant integer or `bool`.
fn constant_integer(b: &mut Builder, value: Value) -> Option<(Scalar, u64)> {
    match b.type_of(value) {
        Ok(Type::Scalar(ty)) if !ty.is_float() => Some((ty, b.constant_bits(value)?)),
        _ => None,
    }
}

pub fn constant_bits_of(value: Value) -> Option<u64> {
    with_builder(|b| Ok(constant_integer(b, value).map(|(_, bits)| bits)))
}

/// The lane type of `value`.
pub fn lane(value: Value) -> Scalar {
    with_builder(|b| Ok(b.type_of(value)?.lane())).unwrap_or(Scalar::U32)
}

/// The constant `number`, with the type of `like`.
pub fn integer(like: Value, number: u64) -> Value {
    let ty = lane(like);
    with_builder(|b| b.constant_from_bits(ty, number))
}

#[track_caller]
pub fn binary(op: BinaryOp, left: Value, right: Value) -> Value {
    let divides = matches!(op, BinaryOp::Div | BinaryOp::Rem);
    with_builder(|b| match (constant_integer(b, left), constant_integer(b, right)) {
        (Some((ty, left)), Some((_, right))) if !divides || ty.integer(right) > 0 => {
            b.constant_from_bits(ty, op.eval(ty, left, right))
        }
        _ => b.binary(op, left, right),
    })
}

#[track_caller]
pub fn compare(op: CompareOp, left: Value, right: Value) -> Value {
    with_builder(|b| match (constant_integer(b, left), constant_integer(b, right)) {
        (Some((ty, left)), Some((_, right))) => b.constant(op.eval(ty, left, right)),
        _ => b.compare(op, left, right),
    })
}

#[track_caller]
pub fn cast(value: Value, to: Scalar) -> Value {
    with_builder(|b| b.cast(value, to))
}

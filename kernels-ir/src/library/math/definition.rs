//! The forms that the body of a library function can take.

use super::num::{Accuracy, Num};
use crate::limits::MAX_VALUE_SCALARS;
use crate::typed::{Val, with_builder};
use crate::{Element, Scalar, Type, Value};

/// One entry of the list of functions.
pub struct FunctionDefinition {
    pub name: &'static str,
    pub parameters: &'static [&'static str],
    pub body: FunctionBody,
}

pub enum FunctionBody {
    /// Applies `lane` to each lane. The first argument's scalar type must satisfy `accepts`. Every
    /// other argument has the same scalar type, unless `scalars` specifies one.
    Lanewise {
        accepts: fn(Scalar) -> bool,
        scalars: &'static [Option<Scalar>],
        is_native: bool,
        lane: fn(&[Num], Accuracy) -> Num,
    },
    /// Applies `whole` to float vectors of one type, whose lane count must satisfy `accepts`.
    Vectors {
        accepts: fn(usize) -> bool,
        is_native: bool,
        whole: fn(&[Vec<Num>], Accuracy) -> VectorResult,
    },
    /// Typed code that checks its own arguments, and returns `None` if the first has an unsupported
    /// type.
    Typed(fn(&Type, &[Value]) -> Option<Value>),
}

/// The result of a function of whole vectors.
pub enum VectorResult {
    One(Num),
    Each(Vec<Num>),
}

/// Applies a typed function to a value of type `T`, or to each element of an array of them.
pub fn elementwise<T: Element, U: Element>(
    ty: &Type,
    value: Value,
    function: fn(Val<T>) -> Val<U>,
) -> Option<Value> {
    let apply = |value| function(Val::wrap(value)).value();
    if *ty == T::ty() {
        return Some(apply(value));
    }
    let is_supported =
        |(element, len): &(Type, u32)| *element == T::ty() && *len as usize <= MAX_VALUE_SCALARS;
    let (_, len) = ty.elements().filter(is_supported)?;
    let part = |index| apply(with_builder(|b| b.part(value, index)));
    let parts: Vec<Value> = (0..len as usize).map(part).collect();
    Some(with_builder(|b| b.compose(Type::array(U::ty(), len), &parts)))
}

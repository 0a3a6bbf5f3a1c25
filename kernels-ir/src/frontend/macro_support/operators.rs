//! Rust's operators and `as`.

use super::folding;
use crate::math::Matrix;
use crate::op::{BinaryOp, CompareOp};
use crate::typed::{
    Bits, BitsLane, Integer, IntegerLane, Lanes, Number, NumberLane, Val, flow, for_tuples,
};
use crate::{Element, Primitive, f16};

/// A literal, or an expression of literals.
#[track_caller]
pub fn constant<T: Element>(value: T) -> Val<T> {
    Val::new(value)
}

/// Declares a trait for operators that take two values of one type, or a vector and one lane. Only one
/// implementation applies to two scalars, so an unsuffixed literal gets the other operand's type.
macro_rules! lanewise {
    ($(#[$doc:meta])* $name:ident $function:ident: $whole:ident, $lane:path, $message:literal) => {
        $(#[$doc])*
        #[diagnostic::on_unimplemented(
            message = $message,
            label = "`{Self}` on the left, `{Right}` on the right",
            note = "both operands need the same type; convert a number with `as`, or an array with `.cast::<T>()`"
        )]
        pub trait $name<Right>: Element {
            /// The type of the result.
            type Output: Element;

            /// Applies the operator.
            #[track_caller]
            fn apply(op: BinaryOp, left: Val<Self>, right: Val<Right>) -> Val<Self::Output>
            where
                Right: Element,
            {
                Val::wrap(folding::binary(op, left.value(), right.value()))
            }
        }

        $(#[$doc])*
        #[track_caller]
        pub fn $function<L: $name<R, Output = O>, R: Element, O>(op: BinaryOp, left: Val<L>, right: Val<R>) -> Val<O> {
            L::apply(op, left, right)
        }

        #[diagnostic::do_not_recommend]
        impl<T: $whole> $name<T> for T {
            type Output = T;
        }

        #[diagnostic::do_not_recommend]
        impl<S: Primitive + $lane, const N: usize> $name<S> for [S; N] {
            type Output = Self;
        }

        #[diagnostic::do_not_recommend]
        impl<S: Primitive + $lane, const N: usize> $name<[S; N]> for S {
            type Output = [S; N];
        }
    };
}

lanewise! {
    /// `+`, `-`, `/` and `%`.
    Arithmetic arithmetic: Number, NumberLane, "cannot do arithmetic on `{Self}` and `{Right}`"
}

lanewise! {
    /// `*`.
    Product product: Number, NumberLane, "cannot multiply `{Self}` by `{Right}`"
}

lanewise! {
    /// `&`, `|` and `^`.
    Bitwise bitwise: Bits, BitsLane, "cannot combine the bits of `{Self}` and `{Right}`"
}

#[diagnostic::do_not_recommend]
impl<const N: usize> Product<Self> for Matrix<N> {
    type Output = Self;

    fn apply(_: BinaryOp, left: Val<Self>, right: Val<Self>) -> Val<Self> {
        left * right
    }
}

#[diagnostic::do_not_recommend]
impl<const N: usize> Product<[f32; N]> for Matrix<N> {
    type Output = [f32; N];

    fn apply(_: BinaryOp, left: Val<Self>, right: Val<[f32; N]>) -> Val<[f32; N]> {
        left * right
    }
}

/// An integer type that can be shifted by a count of type `Right`.
#[diagnostic::on_unimplemented(message = "cannot shift `{Self}` by `{Right}`")]
pub trait Shift<Right>: Element {}

/// `<<` or `>>`.
#[track_caller]
pub fn shift<L: Shift<R>, R: Element>(op: BinaryOp, left: Val<L>, right: Val<R>) -> Val<L> {
    Val::wrap(folding::binary(op, left.value(), right.value()))
}

#[diagnostic::do_not_recommend]
impl<T: Integer, I: IntegerLane> Shift<I> for T {}
#[diagnostic::do_not_recommend]
impl<S: IntegerLane, I: IntegerLane, const N: usize> Shift<[I; N]> for [S; N] {}

/// A signed number type.
#[diagnostic::on_unimplemented(
    message = "cannot apply unary operator `-` to type `{Self}`",
    note = "an integer that indexes an array is a `usize`, unless it has been given another type"
)]
pub trait Signed: Number {}

macro_rules! signed {
    ($($scalar:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Signed for $scalar {}
        #[diagnostic::do_not_recommend]
        impl<const N: usize> Signed for [$scalar; N] {}
    )*};
}

signed!(i8 i16 i32 i64 isize f32 f64);

/// `-value`.
#[track_caller]
pub fn negate<T: Signed>(value: Val<T>) -> Val<T> {
    let operand = value.value();
    match folding::constant_bits_of(operand) {
        Some(_) => Val::wrap(folding::binary(BinaryOp::Sub, folding::integer(operand, 0), operand)),
        None => -value,
    }
}

/// `!value`.
#[track_caller]
pub fn not<T: Bits>(value: Val<T>) -> Val<T> {
    !value
}

/// `left && right`.
#[track_caller]
pub fn and(left: Val<bool>, right: impl FnOnce() -> Val<bool>) -> Val<bool> {
    flow::if_else(left, right, || Val::new(false))
}

/// `left || right`.
#[track_caller]
pub fn or(left: Val<bool>, right: impl FnOnce() -> Val<bool>) -> Val<bool> {
    flow::if_else(left, || Val::new(true), right)
}

/// `&&` or `||` without short-circuiting, for a right operand that has no side effects.
#[track_caller]
pub fn logic(op: BinaryOp, left: Val<bool>, right: Val<bool>) -> Val<bool> {
    bitwise(op, left, right)
}

/// A type that `<`, `<=`, `>` and `>=` compare.
#[diagnostic::on_unimplemented(
    message = "kernels cannot compare `{Self}` with `<`, `<=`, `>` or `>=`",
    note = "`a.lt(b)`, `a.le(b)`, `a.gt(b)` and `a.ge(b)` compare arrays lane by lane"
)]
pub trait Ordered: Element {}

#[diagnostic::do_not_recommend]
impl<T: Primitive> Ordered for T {}

/// `<`, `<=`, `>` or `>=`.
#[track_caller]
pub fn compare<T: Ordered>(op: CompareOp, left: Val<T>, right: Val<T>) -> Val<bool> {
    Val::wrap(folding::compare(op, left.value(), right.value()))
}

/// A value that `==` compares. Structs are excluded, since their `PartialEq` is user-defined.
#[diagnostic::on_unimplemented(
    message = "kernels cannot compare `{Self}` with `==`",
    note = "numbers, `bool`, and arrays and tuples of them can be compared; compare a struct by its fields"
)]
pub trait Equality: Copy {
    /// `self == other`.
    #[track_caller]
    fn equal(self, other: Self) -> Val<bool>;
}

#[diagnostic::do_not_recommend]
impl<T: Lanes> Equality for Val<T> {
    fn equal(self, other: Self) -> Val<bool> {
        self.eq(other).reduce_lanes(|a, b| a & b)
    }
}

macro_rules! tuple_equality {
    ($($name:ident $index:tt)*) => {
        impl<$($name: Equality),*> Equality for ($($name,)*) {
            fn equal(self, other: Self) -> Val<bool> {
                Val::new(true) $(& self.$index.equal(other.$index))*
            }
        }
    };
}

for_tuples!(tuple_equality);

/// A type that `as` converts to `To`.
#[diagnostic::on_unimplemented(
    message = "cannot cast `{Self}` as `{To}`",
    note = "`as` converts one number, or a `bool` to an integer; `.cast::<T>()` converts each lane of an array"
)]
pub trait As<To>: Element {}

#[diagnostic::do_not_recommend]
impl<T: NumberLane, To: NumberLane> As<To> for T {}
#[diagnostic::do_not_recommend]
impl<To: IntegerLane> As<To> for bool {}

/// `value as To`.
#[track_caller]
pub fn cast<To: Element, T: As<To>>(value: Val<T>) -> Val<To> {
    let to = To::ty().lane();
    Val::from_value(to.map_or(value.value(), |to| folding::cast(value.value(), to)))
}

/// A type that kernels convert to `To` with the semantics of `From`.
#[diagnostic::on_unimplemented(
    message = "kernels cannot convert `{Self}` into `{To}`",
    note = "write the conversion as a `#[function]`"
)]
pub trait Convert<To>: Element {
    /// Converts `value`.
    #[track_caller]
    fn convert(value: Val<Self>) -> Val<To>;
}

#[diagnostic::do_not_recommend]
impl<T: Primitive, To: Primitive> Convert<To> for T {
    fn convert(value: Val<T>) -> Val<To> {
        Val::wrap(folding::cast(value.value(), To::SCALAR))
    }
}

#[diagnostic::do_not_recommend]
impl Convert<f32> for f16 {
    fn convert(value: Val<Self>) -> Val<f32> {
        value.to_f32()
    }
}

/// `To::from(value)`, or `value.into()`.
#[track_caller]
pub fn convert<To: From<T>, T: Convert<To>>(value: Val<T>) -> Val<To> {
    T::convert(value)
}

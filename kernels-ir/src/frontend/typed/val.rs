//! Typed values and their methods.

use std::fmt;
use std::marker::PhantomData;

use super::large_array::{get_element, large_array_type};
use super::{
    Float, FloatLane, HandleMarker, Integer, IntegerLane, Lanes, Number, NumberLane, with_builder,
};
use crate::op::{BinaryOp, CompareOp, UnaryOp};
use crate::{BuildErrorKind, Element, Padded, Primitive, Value};

/// A `T` that a kernel computes for each cell. Its scope ends with the branch or loop that defines it.
#[must_use]
pub struct Val<T>(Value, HandleMarker<T>);

impl<T> Clone for Val<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Val<T> {}

impl<T> fmt::Debug for Val<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Val<{}>", std::any::type_name::<T>())
    }
}

/// A [`Val<T>`], or a plain `T` that becomes a constant.
#[diagnostic::on_unimplemented(message = "expected `{T}` or `Val<{T}>`, found `{Self}`")]
pub trait IntoVal<T>: Copy {
    /// The value in the kernel that is being built.
    #[track_caller]
    fn into_val(self) -> Val<T>;
}

impl<T: Element> IntoVal<T> for Val<T> {
    fn into_val(self) -> Val<T> {
        self
    }
}

impl<T: Element> IntoVal<T> for T {
    fn into_val(self) -> Val<T> {
        Val::wrap(with_builder(|b| b.constant(self)))
    }
}

/// The other operand of an operation on a `Val<T>`: an [`IntoVal<T>`] or, if `T` is a vector, a scalar
/// that is broadcast to all lanes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a valid operand for `Val<{T}>`",
    note = "both operands need the same scalar type; convert one with `cast`"
)]
pub trait Operand<T>: Copy {
    /// Whether the operand is one lane of the vector `T`.
    #[doc(hidden)]
    const IS_LANE: bool = false;

    /// The value in the kernel that is being built.
    #[track_caller]
    fn operand(self) -> Val<T>;
}

impl<T: Element> Operand<T> for Val<T> {
    fn operand(self) -> Val<T> {
        self
    }
}

impl<T: Element> Operand<T> for T {
    fn operand(self) -> Val<T> {
        Val::new(self)
    }
}

impl<S: Primitive, const N: usize> Operand<[S; N]> for S {
    const IS_LANE: bool = true;

    fn operand(self) -> Val<[S; N]> {
        Val::splat(self)
    }
}

impl<S: Primitive, const N: usize> Operand<[S; N]> for Val<S> {
    const IS_LANE: bool = true;

    fn operand(self) -> Val<[S; N]> {
        Val::splat(self)
    }
}

impl<T: Element> Val<T> {
    /// Creates a constant, or returns a `Val` unchanged.
    #[track_caller]
    pub fn new(value: impl IntoVal<T>) -> Self {
        value.into_val()
    }

    /// A value of the dynamic builder. The build fails if its type is not `T`.
    #[track_caller]
    pub fn from_value(value: Value) -> Self {
        Self::wrap(with_builder(|b| match b.type_of(value)? {
            found if found == T::ty() => Ok(value),
            found => {
                let what = "the value".to_owned();
                Err(b.error_at_current_site(BuildErrorKind::TypeMismatch {
                    what,
                    expected: T::ty(),
                    found,
                }))
            }
        }))
    }

    /// This value, for the dynamic builder.
    pub fn value(self) -> Value {
        self.0
    }

    /// The field of a struct with this name. The build fails if there is none of type `F`.
    #[track_caller]
    pub fn field<F: Element>(self, name: &str) -> Val<F> {
        Val::from_value(with_builder(|b| b.field(self.0, name)))
    }

    /// Composes a struct from its `fields`, in order. The build fails if their number or types are
    /// wrong.
    #[track_caller]
    pub fn from_fields(fields: &[Value]) -> Self {
        Self::wrap(with_builder(|b| b.compose(T::ty(), fields)))
    }

    /// Sends `text` and this value to the host's debug callback, for each cell that reaches the call.
    #[track_caller]
    pub fn debug(self, text: &str) {
        with_builder(|b| b.debug(text, self.0));
    }

    pub(crate) fn wrap(value: Value) -> Self {
        Self(value, PhantomData)
    }

    #[track_caller]
    pub(super) fn unary(self, op: UnaryOp) -> Self {
        Self::wrap(with_builder(|b| b.unary(op, self.0)))
    }

    #[track_caller]
    fn binary(self, op: BinaryOp, right: Value) -> Self {
        Self::wrap(with_builder(|b| b.binary_primitive(op, self.0, right)))
    }
}

macro_rules! comparisons {
    ($($method:ident $op:ident $symbol:literal)*) => {$(
        #[doc = concat!("`self ", $symbol, " other`, for each lane.")]
        #[track_caller]
        pub fn $method(self, other: impl Operand<T>) -> Val<T::With<bool>> {
            let other = other.operand();
            Val::wrap(with_builder(|b| b.compare(CompareOp::$op, self.0, other.0)))
        }
    )*};
}

impl<T: Lanes> Val<T> {
    comparisons!(eq Eq "==" ne Ne "!=" lt Lt "<" le Le "<=" gt Gt ">" ge Ge ">=");

    /// Rust's `as` on each lane: integers wrap, floats saturate, and NaN becomes 0.
    #[track_caller]
    pub fn cast<U: NumberLane>(self) -> Val<T::With<U>> {
        Val::wrap(with_builder(|b| b.cast(self.0, U::SCALAR)))
    }

    /// The lanes; a scalar has one.
    #[track_caller]
    pub fn lanes(self) -> Vec<Val<T::Lane>> {
        if T::ty().elements().is_none() {
            return vec![Val::wrap(self.0)];
        }
        let mut lanes = Vec::with_capacity(T::LEN);
        for index in 0..T::LEN {
            lanes.push(Val::wrap(with_builder(|b| b.part(self.0, index))));
        }
        lanes
    }

    /// Composes a value from `lanes`. The build fails if their number is wrong.
    #[track_caller]
    pub fn from_lanes(lanes: impl IntoIterator<Item = Val<T::Lane>>) -> Self {
        let lanes: Vec<Value> = lanes.into_iter().map(Val::value).collect();
        match lanes[..] {
            [only] if T::ty().elements().is_none() => Self::wrap(only),
            _ => Self::from_fields(&lanes),
        }
    }

    /// Applies a function of scalars to each lane.
    #[track_caller]
    pub fn map_lanes<U: Primitive + Lanes<Lane = U>>(
        self,
        function: impl FnMut(Val<T::Lane>) -> Val<U>,
    ) -> Val<T::With<U>> {
        Val::from_lanes(self.lanes().into_iter().map(function))
    }

    /// Combines the lanes into one, from the first to the last.
    #[track_caller]
    pub fn reduce_lanes(
        self,
        combine: impl FnMut(Val<T::Lane>, Val<T::Lane>) -> Val<T::Lane>,
    ) -> Val<T::Lane> {
        self.lanes().into_iter().reduce(combine).unwrap_or(Val::wrap(Value::default()))
    }
}

impl<T: Number> Val<T> {
    /// `number as` the lane type, in each lane.
    #[track_caller]
    pub fn number(number: f64) -> Self {
        Self::wrap(with_builder(|b| b.number(T::ty(), number)))
    }

    /// The minimum. If one operand is NaN the result is the other, and of two zeros it is `other`.
    #[track_caller]
    pub fn min(self, other: impl Operand<T>) -> Self {
        self.binary(BinaryOp::Min, other.operand().0)
    }

    /// The maximum. If one operand is NaN the result is the other, and of two zeros it is `other`.
    #[track_caller]
    pub fn max(self, other: impl Operand<T>) -> Self {
        self.binary(BinaryOp::Max, other.operand().0)
    }

    /// Clamps the value to `low..=high`. A NaN is preserved; the launch fails unless `low <= high`.
    #[track_caller]
    pub fn clamp(self, low: impl Operand<T>, high: impl Operand<T>) -> Self {
        let (low, high) = (low.operand(), high.operand());
        Self::wrap(with_builder(|b| b.clamp(self.0, low.0, high.0)))
    }

    /// The absolute value. The minimum of a signed integer type is unchanged.
    #[track_caller]
    pub fn abs(self) -> Self {
        self.unary(UnaryOp::Abs)
    }

    /// Each lane's bits as a `U`. The build fails if the sizes differ.
    #[track_caller]
    pub fn bitcast<U: NumberLane>(self) -> Val<T::With<U>> {
        Val::wrap(with_builder(|b| b.bitcast(self.0, U::SCALAR)))
    }
}

impl<T: Number> Val<T> {
    /// [`min`](Self::min), under a name that Rust does not use to compare whole arrays.
    #[track_caller]
    pub fn min_lanes(self, other: impl Operand<T>) -> Self {
        self.min(other)
    }

    /// [`max`](Self::max), under a name that Rust does not use to compare whole arrays.
    #[track_caller]
    pub fn max_lanes(self, other: impl Operand<T>) -> Self {
        self.max(other)
    }
}

impl<T: Integer> Val<T> {
    /// The upper half of the full product.
    #[track_caller]
    pub fn mul_high(self, other: impl Operand<T>) -> Self {
        self.binary(BinaryOp::MulHigh, other.operand().0)
    }
}

macro_rules! float_functions {
    ($($method:ident $op:ident $doc:literal)*) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $method(self) -> Self {
            self.unary(UnaryOp::$op)
        }
    )*};
}

impl<T: Float> Val<T> {
    float_functions! {
        sqrt Sqrt "The correctly rounded square root."
        floor Floor "Rounds down."
        ceil Ceil "Rounds up."
        trunc Trunc "Rounds toward zero."
        round_ties_even RoundTiesEven "Rounds to the nearest integer, and a tie to the even one."
    }

    /// `self * factor + addend`, rounded once.
    #[track_caller]
    pub fn mul_add(self, factor: impl Operand<T>, addend: impl Operand<T>) -> Self {
        let (factor, addend) = (factor.operand(), addend.operand());
        Self::wrap(with_builder(|b| b.mul_add(self.0, factor.0, addend.0)))
    }

    /// The bits of each lane.
    #[track_caller]
    pub fn to_bits(self) -> Val<T::With<<T::Lane as FloatLane>::Bits>> {
        self.bitcast()
    }

    /// The float with these bits in each lane.
    #[track_caller]
    pub fn from_bits(bits: Val<T::With<<T::Lane as FloatLane>::Bits>>) -> Self {
        Self::wrap(with_builder(|b| b.bitcast(bits.0, T::Lane::SCALAR)))
    }
}

impl Val<bool> {
    /// `then` if `self` is true, else `otherwise`. Both are evaluated, and can fail the launch;
    /// [`flow::if_else`](super::flow::if_else) runs only one.
    #[track_caller]
    pub fn select<T: Element>(self, then: impl IntoVal<T>, otherwise: impl IntoVal<T>) -> Val<T> {
        let (then, otherwise) = (then.into_val(), otherwise.into_val());
        Val::wrap(with_builder(|b| b.select(self.0, then.0, otherwise.0)))
    }

    /// The same value, with the hint that it is rarely true. A branch on it is kept off the fast path.
    #[track_caller]
    pub fn unlikely(self) -> Self {
        self.unary(UnaryOp::Unlikely)
    }

    /// Fails the launch with `message` at any cell where this is false.
    #[track_caller]
    pub fn assert(self, message: &str) {
        with_builder(|b| b.assert(self.0, message));
    }
}

impl<const N: usize> Val<[bool; N]> {
    /// Selects each lane from `then` if that lane of `self` is true, else from `otherwise`.
    #[track_caller]
    pub fn select<S: Primitive>(
        self,
        then: impl Operand<[S; N]>,
        otherwise: impl Operand<[S; N]>,
    ) -> Val<[S; N]> {
        let (then, otherwise) = (then.operand(), otherwise.operand());
        Val::wrap(with_builder(|b| b.select(self.0, then.0, otherwise.0)))
    }

    /// Whether any lane is true.
    #[track_caller]
    pub fn any(self) -> Val<bool> {
        self.reduce_lanes(|a, b| a | b)
    }

    /// Whether every lane is true.
    #[track_caller]
    pub fn all(self) -> Val<bool> {
        self.reduce_lanes(|a, b| a & b)
    }
}

impl<T: Element, const N: usize> Val<[T; N]> {
    /// The array or vector with these elements.
    #[track_caller]
    pub fn from_array(elements: [Val<T>; N]) -> Self {
        Self::from_fields(&elements.map(Val::value))
    }

    /// `N` copies of one element.
    #[track_caller]
    pub fn splat(element: impl IntoVal<T>) -> Self {
        let element = element.into_val();
        Self::wrap(with_builder(|b| b.splat(element.0, u32::try_from(N).unwrap_or(u32::MAX))))
    }

    /// The elements, as in `let [r, g, b, a] = pixel.to_array()`.
    #[track_caller]
    pub fn to_array(self) -> [Val<T>; N] {
        super::library(|_| std::array::from_fn(|index| self.get(index)))
    }

    /// Applies a function to each element.
    #[track_caller]
    pub fn map<U: Element>(self, function: impl FnMut(Val<T>) -> Val<U>) -> Val<[U; N]> {
        Val::from_array(self.to_array().map(function))
    }

    /// The element at a constant `index`. The build fails if it is out of range.
    #[track_caller]
    pub fn get(self, index: usize) -> Val<T> {
        match large_array_type::<[T; N]>() {
            Some(_) if index < N => self.at(Val::<usize>::new(index)),
            _ => Val::wrap(with_builder(|b| b.part(self.0, index))),
        }
    }

    /// The element at an index that the kernel computes. The launch fails if it is out of range.
    #[track_caller]
    pub fn at<I: IntegerLane>(self, index: Val<I>) -> Val<T> {
        self.element_at(index.0)
    }

    #[track_caller]
    pub(crate) fn element_at(self, index: Value) -> Val<T> {
        Val::wrap(with_builder(|b| match large_array_type::<[T; N]>() {
            Some(ty) => get_element(b, &ty, self.0, index),
            None => b.index(self.0, index),
        }))
    }

    /// The lanes that `pattern` names with the letters `xyzw` or `rgba`, as in
    /// `pixel.swizzle(b"bgr")`. The build fails for any other letter.
    #[track_caller]
    pub fn swizzle<const M: usize>(self, pattern: &[u8; M]) -> Val<[T; M]> {
        Val::wrap(with_builder(|b| {
            let lanes = b.swizzle(self.0, &String::from_utf8_lossy(pattern))?;
            if M == 1 { b.splat(lanes, 1) } else { Ok(lanes) }
        }))
    }
}

impl<S: Primitive> Val<Padded<S>> {
    /// The padded form of three channels.
    #[track_caller]
    pub fn pad(channels: impl IntoVal<[S; 3]>) -> Self {
        Self::from_fields(&[channels.into_val().0])
    }

    /// The three channels.
    #[track_caller]
    pub fn channels(self) -> Val<[S; 3]> {
        self.field("channels")
    }
}

//! The typed methods whose signatures the list of functions cannot express.

use super::function::{Function, call};
use super::num::Num;
use crate::typed::{
    Float, FloatLane, Integer, IntegerLane, Number, NumberLane, Operand, Val, library, with_builder,
};
use crate::{BuildError, Builder, Scalar, Value};

/// An integer scalar that has a type of twice its size.
pub trait Widen: IntegerLane {
    /// That type.
    type Wide: IntegerLane;
}

macro_rules! widen {
    ($($narrow:ident $wide:ident),*) => {$(
        impl Widen for $narrow {
            type Wide = $wide;
        }
    )*};
}

widen!(i8 i16, i16 i32, i32 i64, u8 u16, u16 u32, u32 u64);

impl<T: Integer<Lane: Widen>> Val<T> {
    /// The sum, as an integer of twice the size.
    #[track_caller]
    pub fn add_wide(self, other: impl Operand<T>) -> Val<T::With<<T::Lane as Widen>::Wide>> {
        call(Function::AddWide, &[self.value(), other.operand().value()])
    }

    /// The product, as an integer of twice the size.
    #[track_caller]
    pub fn mul_wide(self, other: impl Operand<T>) -> Val<T::With<<T::Lane as Widen>::Wide>> {
        call(Function::MulWide, &[self.value(), other.operand().value()])
    }
}

impl Builder {
    /// Like [`cast`](Self::cast), but an integer outside the range of `to` saturates.
    #[track_caller]
    pub fn saturating_cast(&mut self, value: Value, to: Scalar) -> Result<Value, BuildError> {
        // The primitives in `saturating_cast` accept whole vectors, so a `Num` can represent one.
        self.with_caller_site(|b| match b.type_of(value)?.lane() {
            Some(ty) => b.typed(|| super::integer::saturating_cast(Num { value, ty }, to).value),
            None => b.cast(value, to),
        })
    }
}

impl<T: Number> Val<T> {
    /// Like [`cast`](Self::cast), but an integer outside the range of `U` saturates.
    #[track_caller]
    pub fn saturating_cast<U: NumberLane>(self) -> Val<T::With<U>> {
        Val::wrap(with_builder(|b| b.saturating_cast(self.value(), U::SCALAR)))
    }
}

macro_rules! of_vectors {
    ($($(#[$doc:meta])* $variant:ident $name:ident($($other:ident)?) -> $result:ty;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self $(, $other: impl Operand<T>)?) -> Val<$result> {
            call(Function::$variant, &[self.value() $(, $other.operand().value())?])
        }
    )*};
}

impl<T: Float> Val<T> {
    of_vectors! {
        /// The sum of the products of the lanes.
        Dot dot(other) -> T::Lane;
        /// The Euclidean length, without intermediate overflow or underflow.
        Length length() -> T::Lane;
        /// The length of the difference.
        Distance distance(other) -> T::Lane;
        /// The unit vector in the same direction. A zero vector is unchanged.
        Normalize normalize() -> T;
        /// [`length`](Self::length), for lanes whose squares neither overflow nor underflow.
        NativeLength native_length() -> T::Lane;
        /// [`distance`](Self::distance), for differences whose squares stay in range.
        NativeDistance native_distance(other) -> T::Lane;
        /// [`normalize`](Self::normalize), less accurately, for lanes whose squares stay in range.
        NativeNormalize native_normalize() -> T;
    }

    /// The sine and the cosine.
    #[track_caller]
    pub fn sin_cos(self) -> (Self, Self) {
        library(|precision| {
            let ty = <T::Lane as crate::Primitive>::SCALAR;
            let accuracy = super::num::Accuracy::new(ty, precision);
            let both = |lane: Val<_>| {
                super::trigonometry::sin_cos(Num { value: lane.value(), ty }, accuracy)
            };
            let lanes: Vec<[Num; 2]> = self.lanes().into_iter().map(both).collect();
            let part =
                |i: usize| Self::from_lanes(lanes.iter().map(|both| Val::wrap(both[i].value)));
            (part(0), part(1))
        })
    }

    /// [`native_sin`](Self::native_sin) and [`native_cos`](Self::native_cos).
    #[track_caller]
    pub fn native_sin_cos(self) -> (Self, Self) {
        (self.native_sin(), self.native_cos())
    }

    /// [`lgamma`](Self::lgamma) and [`gamma_sign`](Self::gamma_sign).
    #[track_caller]
    pub fn ln_gamma(self) -> (Self, Val<T::With<i32>>) {
        (self.lgamma(), self.gamma_sign())
    }

    /// The fraction and the exponent, as from C's `frexp`.
    #[track_caller]
    pub fn frexp(self) -> (Self, Val<T::With<i32>>) {
        (self.frexp_fraction(), self.frexp_exponent())
    }

    /// The fractional and integer parts, as from C's `modf`.
    #[track_caller]
    pub fn modf(self) -> (Self, Self) {
        (self.modf_fraction(), self.trunc())
    }

    /// [`remainder`](Self::remainder) and [`remainder_quotient`](Self::remainder_quotient).
    #[track_caller]
    pub fn remquo(self, divisor: impl Operand<T>) -> (Self, Val<T::With<i32>>) {
        (self.remainder(divisor), self.remainder_quotient(divisor))
    }
}

impl<S: FloatLane, const N: usize> Val<[S; N]> {
    /// The cross product of three lanes. A fourth lane gives zero.
    #[track_caller]
    pub fn cross(self, other: impl Operand<[S; N]>) -> Self {
        const { assert!(N == 3 || N == 4, "a cross product needs 3 or 4 lanes") };
        call(Function::Cross, &[self.value(), other.operand().value()])
    }
}

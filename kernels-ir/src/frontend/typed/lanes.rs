//! The traits that classify types by the operations that they support.

use crate::{Element, Primitive};

/// A scalar, or an array of scalars that serves as a vector: operations apply lane by lane.
pub trait Lanes: Element {
    /// The type of one lane.
    type Lane: Primitive + Lanes<Lane = Self::Lane>;
    /// The same shape, with lanes of type `U`.
    type With<U: Primitive + Lanes<Lane = U>>: Lanes<Lane = U>;
    /// The number of lanes.
    const LEN: usize;
}

impl<S: Primitive + Lanes<Lane = S>, const N: usize> Lanes for [S; N] {
    type Lane = S;
    type With<U: Primitive + Lanes<Lane = U>> = [U; N];
    const LEN: usize = N;
}

/// An integer or float scalar.
pub trait NumberLane: Primitive + Lanes<Lane = Self> {}

/// An integer scalar.
pub trait IntegerLane: NumberLane + BitsLane {
    /// The unsigned integer of the same size.
    type Unsigned: IntegerLane;
}

/// `f32` or `f64`.
pub trait FloatLane: NumberLane {
    /// The unsigned integer of the same size.
    type Bits: IntegerLane;
}

/// An integer scalar or `bool`.
pub trait BitsLane {}

/// Integers, floats and their vectors.
pub trait Number: Lanes<Lane: NumberLane> {}
/// Integers and their vectors.
pub trait Integer: Lanes<Lane: IntegerLane> {}
/// Floats and their vectors.
pub trait Float: Lanes<Lane: FloatLane> {}
/// Integers, `bool` and their vectors.
pub trait Bits: Lanes<Lane: BitsLane> {}

impl<T: Lanes<Lane: NumberLane>> Number for T {}
impl<T: Lanes<Lane: IntegerLane>> Integer for T {}
impl<T: Lanes<Lane: FloatLane>> Float for T {}
impl<T: Lanes<Lane: BitsLane>> Bits for T {}

macro_rules! scalars {
    ($($scalar:ident: $($role:ident $(<$name:ident = $related:ident>)?)*;)*) => {$(
        impl Lanes for $scalar {
            type Lane = Self;
            type With<U: Primitive + Lanes<Lane = U>> = U;
            const LEN: usize = 1;
        }

        $(impl $role for $scalar {
            $(type $name = $related;)?
        })*
    )*};
}

scalars! {
    bool: BitsLane;
    i8: NumberLane BitsLane IntegerLane<Unsigned = u8>;
    i16: NumberLane BitsLane IntegerLane<Unsigned = u16>;
    i32: NumberLane BitsLane IntegerLane<Unsigned = u32>;
    i64: NumberLane BitsLane IntegerLane<Unsigned = u64>;
    u8: NumberLane BitsLane IntegerLane<Unsigned = u8>;
    u16: NumberLane BitsLane IntegerLane<Unsigned = u16>;
    u32: NumberLane BitsLane IntegerLane<Unsigned = u32>;
    u64: NumberLane BitsLane IntegerLane<Unsigned = u64>;
    isize: NumberLane BitsLane IntegerLane<Unsigned = usize>;
    usize: NumberLane BitsLane IntegerLane<Unsigned = usize>;
    f32: NumberLane FloatLane<Bits = u32>;
    f64: NumberLane FloatLane<Bits = u64>;
}

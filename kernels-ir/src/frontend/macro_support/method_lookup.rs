//! Repeats rustc's method lookup on a receiver's Rust type, to reject a call that Rust would resolve
//! to the user's method instead of the kernel's.
//!
//! Generated code declares a trait that gives every type the method, and calls it on each candidate
//! receiver type in rustc's order, in code that never runs. A user's trait makes that call
//! ambiguous. An inherent method ends the lookup, and is accepted only if it is the standard one.

use std::marker::PhantomData;
use std::ops;

use half::{bf16, f16};

use super::{TupleArray, TupleColumns, TypeDispatch, any_value};
use crate::Primitive;
use crate::typed::{Gather, Scatter, Val, Var};

/// A lookup that has the receiver types in `C` left to try.
#[derive(Debug)]
pub struct MethodLookup<C>(PhantomData<C>);

impl<C> MethodLookup<C> {
    pub(super) fn new() -> Self {
        Self(PhantomData)
    }
}

impl<C: Candidates> MethodLookup<C> {
    /// Gives a value of the next receiver type.
    pub fn receiver(&self) -> C::First {
        any_value()
    }
}

/// A type-level list of receiver types, whose last entry repeats.
pub trait Candidates {
    /// The next receiver type.
    type First;
    /// The remaining list.
    type Rest: Candidates;
}

impl<First, Rest: Candidates> Candidates for (First, Rest) {
    type First = First;
    type Rest = Rest;
}

/// The empty list. As a receiver type, it also detects the user's blanket implementations.
#[derive(Clone, Copy, Debug)]
pub struct LookupEnd;

impl Candidates for LookupEnd {
    type First = Self;
    type Rest = Self;
}

/// The end of a list, after which the lookup continues with slices if `T` is an array.
#[derive(Debug)]
pub struct Unsized<T>(PhantomData<T>);

impl<T> Candidates for Unsized<T> {
    type First = LookupEnd;
    type Rest = Self;
}

/// A handle that represents a different Rust type.
pub trait MethodReceiver {
    /// The candidates for a receiver that is a value in Rust.
    type ByValue;
    /// The candidates for a receiver that may be a reference in Rust.
    type ByReference;
}

macro_rules! receivers {
    (values: $([$($generics:tt)*] $handle:ty => $rust:ty;)*) => {$(
        impl<$($generics)*> MethodReceiver for $handle {
            type ByValue = ($rust, (&'static $rust, (&'static mut $rust, Unsized<$rust>)));
            type ByReference = (&'static $rust, (&'static mut $rust, ($rust, Unsized<$rust>)));
        }
    )*};
    (slices: $($buffer:ident)*) => {$(
        impl<T> MethodReceiver for $buffer<T, 1> {
            type ByValue = LookupEnd;
            type ByReference = Unsized<[T; 0]>;
        }
    )*};
    (ranges: $($range:ident)*) => {$(
        impl<T> MethodReceiver for ops::$range<Val<T>> {
            type ByValue = (ops::$range<T>, LookupEnd);
            type ByReference = LookupEnd;
        }
    )*};
}

receivers! { values:
    [T: 'static] Val<T> => T;
    [T: 'static] Var<T> => T;
    [C: TupleColumns, const N: usize] TupleArray<C, N> => [C::Rust; N];
}
receivers!(slices: Gather Scatter);
receivers!(ranges: Range RangeInclusive RangeFrom RangeTo RangeToInclusive);

impl<R: MethodReceiver> TypeDispatch<R> {
    /// Starts the lookup for a receiver that is a value in Rust.
    pub fn dispatch_value_lookup(self) -> MethodLookup<R::ByValue> {
        MethodLookup::new()
    }

    /// Starts the lookup for a receiver that may be a reference in Rust.
    pub fn dispatch_reference_lookup(self) -> MethodLookup<R::ByReference> {
        MethodLookup::new()
    }
}

type SliceCandidates<E> = (&'static [E], (&'static mut [E], LookupEnd));

impl<E: 'static, const N: usize> TypeDispatch<MethodLookup<Unsized<[E; N]>>> {
    /// Continues the lookup of an array with its slice type.
    pub fn dispatch_slice_lookup(self) -> MethodLookup<SliceCandidates<E>> {
        MethodLookup::new()
    }
}

/// The result of the generated trait's method.
#[derive(Debug)]
pub struct Unresolved;

impl<C: Candidates> TypeDispatch<(Unresolved, MethodLookup<C>)> {
    /// Continues the lookup with the next receiver type.
    pub fn dispatch_lookup_result(self) -> MethodLookup<C::Rest> {
        MethodLookup::new()
    }
}

impl<T: Ord> TypeDispatch<Val<T>> {
    /// Skips the lookup of a method that [`Ord`] provides at the first candidate.
    pub fn dispatch_skip_ordered(self) -> Val<LookupSkipped> {
        any_value()
    }
}

impl<T: Primitive> TypeDispatch<Val<T>> {
    /// Skips the lookup of a method that an operator trait provides at the first candidate.
    pub fn dispatch_skip_primitive(self) -> Val<LookupSkipped> {
        any_value()
    }
}

/// A receiver type that has no methods.
#[derive(Debug)]
pub struct LookupSkipped;

/// The result of an inherent method, paired with the lookup that found it.
#[diagnostic::on_unimplemented(
    message = "kernels cannot call your own methods",
    label = "in Rust, this calls a method of your own type or trait bound",
    note = "write the method as a `#[rowforge::function]`, and call it as `Type::name(value)`"
)]
pub trait StandardMethod {}

#[diagnostic::do_not_recommend]
impl<R, C: Candidates<First: StandardReceiver>> StandardMethod for (R, MethodLookup<C>) {}

/// A type whose inherent methods mean the same as the kernel's methods of those names.
pub trait StandardReceiver {}

macro_rules! standard_receivers {
    ($($scalar:ident)*) => {$(impl StandardReceiver for $scalar {})*};
}

// A type parameter is excluded, because the methods of its bounds count as inherent.
standard_receivers!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f16 bf16 f32 f64);

impl<E, const N: usize> StandardReceiver for [E; N] {}
impl<E> StandardReceiver for [E] {}
impl<T: StandardReceiver + ?Sized> StandardReceiver for &T {}
impl<T: StandardReceiver + ?Sized> StandardReceiver for &mut T {}

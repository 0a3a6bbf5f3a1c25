//! Type-directed translation, for the choices that a macro cannot make from syntax.
//!
//! Method resolution selects an inherent method of [`TypeDispatch`] where one applies to the wrapped
//! type, and otherwise the method of the same name in [`DefaultDispatch`].

use std::marker::{PhantomData, PhantomPinned};

use super::{
    ArrayElement, CalleeClass, Coercion, Load, LookupEnd, MethodLookup, NamedItem, StandardMethod,
};
use crate::typed::{FloatLane, IntegerLane, Val, Var};
use crate::{Element, Primitive};

/// Wraps a value to dispatch on its type.
#[derive(Debug)]
pub struct TypeDispatch<T>(pub T);

/// Declares default methods that return the wrapped value.
macro_rules! identity_methods {
    ($($name:ident)*) => {$(
        /// Returns the wrapped value.
        fn $name(self) -> T {
            self.into_inner()
        }
    )*};
}

/// The behaviour of a [`TypeDispatch`] for the types that no inherent method covers.
pub trait DefaultDispatch<T>: Sized {
    /// Returns the wrapped value.
    fn into_inner(self) -> T;

    identity_methods! {
        dispatch_clone dispatch_discard dispatch_generic_order dispatch_index dispatch_lane_comparison
        dispatch_order dispatch_receiver dispatch_result dispatch_rotation dispatch_skip_ordered
        dispatch_skip_primitive dispatch_struct_constant dispatch_total_order
    }

    /// Copies a constant that is not data, such as an edge rule or a function.
    fn dispatch_name<C: Copy>(self) -> C
    where
        T: std::ops::Deref<Target = C>,
    {
        *self.into_inner()
    }

    /// Leaves an integer literal's type open, since the cast is not to an integer.
    fn dispatch_integer_literal<L>(self, literal: L) -> L {
        literal
    }

    /// Leaves a float literal's type open, since the cast is not to a float.
    fn dispatch_float_literal<L>(self, literal: L) -> L {
        literal
    }

    /// Builds an array of tuples.
    #[track_caller]
    fn dispatch_array<E: ArrayElement, const N: usize>(self) -> E::Array<N>
    where
        T: std::borrow::Borrow<[E; N]>,
    {
        E::array(*self.into_inner().borrow())
    }

    /// Repeats a tuple.
    #[track_caller]
    fn dispatch_repeat<const N: usize>(self, _len: [(); N]) -> T::Array<N>
    where
        T: ArrayElement,
    {
        self.into_inner().repeat()
    }

    /// Coerces a reference to a parameter of another type.
    #[track_caller]
    fn dispatch_coerce(self) -> T::Output
    where
        T: Coercion,
    {
        self.into_inner().coerce()
    }

    /// Coerces a shared borrow of a place to a slice.
    #[track_caller]
    fn dispatch_borrow(self) -> T::Output
    where
        T: Coercion,
    {
        self.into_inner().coerce()
    }

    /// Gives a signature that contains a handle, for a value that is not a Rust-ABI function. It
    /// takes `&self`, so that [`CallSignature`](super::CallSignature) has priority.
    fn dispatch_signature(&self) -> PhantomData<PhantomPinned> {
        PhantomData
    }

    /// Classifies a function as a helper.
    fn dispatch_callee(self) -> CalleeClass<false> {
        CalleeClass
    }

    /// Classifies a method of a constant as a host function.
    fn dispatch_constant_receiver(self) -> CalleeClass<true> {
        CalleeClass
    }

    /// Accepts a receiver that is or contains a handle.
    fn dispatch_host_receiver(self) {}

    /// Starts no lookup, since the receiver has the same type in Rust as in the kernel.
    fn dispatch_value_lookup(self) -> MethodLookup<LookupEnd> {
        MethodLookup::new()
    }

    /// As [`dispatch_value_lookup`](Self::dispatch_value_lookup).
    fn dispatch_reference_lookup(self) -> MethodLookup<LookupEnd> {
        MethodLookup::new()
    }

    /// Ends a lookup whose receiver is not an array, or whose method is resolved.
    fn dispatch_slice_lookup(self) -> MethodLookup<LookupEnd> {
        MethodLookup::new()
    }

    /// Ends a lookup that found an inherent method.
    fn dispatch_lookup_result(self) -> MethodLookup<LookupEnd>
    where
        T: StandardMethod,
    {
        MethodLookup::new()
    }
}

impl<T> DefaultDispatch<T> for TypeDispatch<T> {
    fn into_inner(self) -> T {
        self.0
    }
}

/// A type variable, which lets generated code refer to an inferred type.
#[derive(Debug)]
pub struct TypeWitness<T>(PhantomData<fn(T) -> T>);

impl<T> TypeWitness<T> {
    /// Creates a fresh type variable.
    #[allow(clippy::new_without_default, reason = "only generated code constructs this type")]
    pub fn new() -> Self {
        Self(PhantomData)
    }

    /// Unifies `T` with the type of `_value`.
    pub fn observe(&self, _value: &T) {}

    /// Gives a `T` to code that is only type-checked.
    pub fn get(&self) -> T {
        any_value()
    }
}

/// Gives a value of any type to code that is only type-checked.
pub fn any_value<T>() -> T {
    unreachable!("the macros call `any_value` only in code that never runs")
}

impl<T: NamedItem> TypeDispatch<&T> {
    /// Reads a constant or a global.
    #[track_caller]
    pub fn dispatch_name(self) -> <T::Place as Load>::Value {
        self.0.place().load()
    }
}

impl TypeDispatch<Val<usize>> {
    /// Infers `usize` for an index whose type is still open, as rustc does.
    pub fn dispatch_index(self) -> Val<usize> {
        self.0
    }
}

impl<T: Element> TypeDispatch<Var<T>> {
    /// Dereferences a `&mut` receiver, as a method call does.
    #[track_caller]
    pub fn dispatch_receiver(self) -> Val<T> {
        self.0.get()
    }
}

impl<T> TypeDispatch<Val<T>> {
    /// Drops a result, which is `must_use` as a `Val` but not in Rust.
    pub fn dispatch_discard(self) {}

    /// Rejects `clone` on a struct, whose own `clone` may be any function.
    pub fn dispatch_clone(self) -> Val<T>
    where
        T: BuiltinClone,
    {
        self.0
    }
}

/// A type whose `clone` is the standard library's.
#[diagnostic::on_unimplemented(
    message = "kernels cannot call the `clone` method of `{Self}`",
    note = "every value in a kernel is `Copy`; remove the call, or dereference with `*`"
)]
pub trait BuiltinClone {}

#[diagnostic::do_not_recommend]
impl<T: Primitive> BuiltinClone for T {}
#[diagnostic::do_not_recommend]
impl<T: BuiltinClone, const N: usize> BuiltinClone for [T; N] {}

impl<T: IntegerLane> TypeDispatch<PhantomData<T>> {
    /// Gives an integer literal the type that it is cast to, as rustc does.
    pub fn dispatch_integer_literal(self, literal: T) -> T {
        literal
    }
}

impl<T: FloatLane> TypeDispatch<PhantomData<T>> {
    /// Gives a float literal the type that it is cast to, so that it is rounded once.
    pub fn dispatch_float_literal(self, literal: T) -> T {
        literal
    }
}

//! Typed mutable places.

use std::fmt;
use std::marker::PhantomData;

use super::{HandleMarker, IntegerLane, IntoVal, Val, with_builder};
use crate::{Element, Place};

/// A `T` that a kernel can assign: a local, an output cell, an accumulator, or a part of one.
pub struct Var<T>(Place, HandleMarker<T>);

impl<T> Clone for Var<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Var<T> {}

impl<T> fmt::Debug for Var<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Var<{}>", std::any::type_name::<T>())
    }
}

impl<T: Element> Var<T> {
    /// Declares a local that is initialised to `initial`.
    #[track_caller]
    pub fn new(initial: impl IntoVal<T>) -> Self {
        let initial = initial.into_val().value();
        Self::from_place(with_builder(|b| b.local(initial)))
    }

    /// Declares a local that is initialised to zeros.
    #[track_caller]
    pub fn zeroed() -> Self {
        Self::from_place(with_builder(|b| b.zeroed_local(T::ty())))
    }

    /// A place of the dynamic builder. Using it fails the build if its type is not `T`.
    pub fn from_place(place: Place) -> Self {
        Self(place, PhantomData)
    }

    /// This place, for the dynamic builder.
    pub fn place(self) -> Place {
        self.0
    }

    /// Loads the current value.
    #[track_caller]
    pub fn get(self) -> Val<T> {
        Val::from_value(with_builder(|b| b.get(self.0)))
    }

    /// Assigns `value`.
    #[track_caller]
    pub fn set(self, value: impl IntoVal<T>) {
        let value = value.into_val().value();
        with_builder(|b| b.set(self.0, value));
    }

    /// Assigns the result of applying `change` to the current value.
    #[track_caller]
    pub fn update(self, change: impl FnOnce(Val<T>) -> Val<T>) {
        self.set(change(self.get()));
    }

    /// The field of a struct with this name. The build fails if there is none of type `F`.
    #[track_caller]
    pub fn field<F: Element>(self, name: &str) -> Var<F> {
        Var::from_place(with_builder(|b| b.place_field(self.0, name)))
    }
}

impl<T: Element, const N: usize> Var<[T; N]> {
    /// The element at a constant `index`. The build fails if it is out of range.
    #[track_caller]
    pub fn element(self, index: usize) -> Var<T> {
        Var::from_place(with_builder(|b| b.place_part(self.0, index)))
    }

    /// The element at an index that the kernel computes. The launch fails if it is out of range.
    #[track_caller]
    pub fn at<I: IntegerLane>(self, index: Val<I>) -> Var<T> {
        Var::from_place(with_builder(|b| b.place_index(self.0, index.value())))
    }
}

//! The representation of the types and constants that a kernel names.

use super::{IntoVariable, Load};
use crate::Element;
use crate::math::Random;
use crate::op::{AtomicOp, Edge};
use crate::sample::Texture;
use crate::script::Memory;
use crate::typed::{Gather, HostFn, IntoVal, Scatter, Struct, Tally, Val, for_tuples};

/// A type that kernels can name.
#[diagnostic::on_unimplemented(
    message = "kernels cannot work on `{Self}`",
    note = "use bool, an 8- to 64-bit integer, f32, f64, an array, a tuple, or a struct that derives `Element`"
)]
pub trait KernelRepresentation {
    /// The representation of a value of this type.
    type Value;
}

/// The representation of a `T`.
pub type Staged<T> = <T as KernelRepresentation>::Value;
/// The representation of a `&mut` to a value that `V` represents.
pub type Mutable<V> = <V as IntoVariable>::Place;

#[diagnostic::do_not_recommend]
impl<T: Element> KernelRepresentation for T {
    type Value = Val<T>;
}

/// Declares types that represent themselves.
macro_rules! handles {
    ($([$($generics:tt)*] $handle:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $crate::macro_support::KernelRepresentation for $handle {
            type Value = Self;
        }

        impl<$($generics)*> $crate::macro_support::IntoVariable for $handle {
            type Place = Self;

            fn variable(self) -> Self {
                self
            }
        }

        impl<$($generics)*> $crate::macro_support::Load for $handle {
            type Value = Self;

            fn load(self) -> Self {
                self
            }
        }
    )*};
}

pub(super) use handles;

handles! {
    [T, const RANK: usize] Gather<T, RANK>;
    [T, const RANK: usize] Scatter<T, RANK>;
    [T, const RANK: usize] Texture<T, RANK>;
    [A, R] HostFn<A, R>;
    [T] Memory<T>;
    [] Tally;
    [] Random;
    [] Edge;
    [] AtomicOp;
}

/// A struct that literals and patterns can name.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a struct that kernels can work on",
    note = "give the struct `#[derive(Clone, Copy, rowforge::Element)]` and `#[repr(C)]`"
)]
pub trait StructLiteral {
    /// The same fields, each a [`Val`].
    type Fields;
}

/// The struct with a [`Val`] for each field of `S`.
pub type FieldsOf<S> = <S as StructLiteral>::Fields;

#[diagnostic::do_not_recommend]
impl<S: Struct> StructLiteral for S {
    type Fields = S::Vals;
}

/// A struct literal.
#[track_caller]
pub fn build_struct<S: StructLiteral + Element>(fields: impl IntoVal<S>) -> Val<S> {
    fields.into_val()
}

/// The placeholder identity of a reduction that has an `initialise` step.
pub fn zeroed_accumulator<T: Element>() -> T {
    T::read(&vec![0; size_of::<T>()])
}

/// A constant, or a global of a script.
#[diagnostic::on_unimplemented(
    message = "kernels cannot work on `{Self}`",
    note = "a constant table must be an array, as in `const TABLE: [f32; 4]`; take a part of any other constant in a `const` block"
)]
pub trait NamedItem {
    /// A value or a place.
    type Place: Load;

    /// The item's representation in the kernel that is being built.
    #[track_caller]
    fn place(&self) -> Self::Place;
}

#[diagnostic::do_not_recommend]
impl<T: Element> NamedItem for T {
    type Place = Val<T>;

    fn place(&self) -> Val<T> {
        Val::new(*self)
    }
}

/// A value that patterns can match.
#[diagnostic::on_unimplemented(
    message = "kernels cannot match on `{Self}`",
    note = "match on a number, a `bool`, or an array, struct or tuple of them"
)]
pub trait Scrutinee {
    /// The Rust type that `Self` represents.
    type Rust;
}

impl<T> Scrutinee for Val<T> {
    type Rust = T;
}

/// Makes rustc check that `_patterns` is exhaustive, without calling it.
pub fn check_exhaustive<V: Scrutinee>(_value: &V, _patterns: impl FnOnce(V::Rust)) {}

macro_rules! tuple_names {
    ($($name:ident $index:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($name: KernelRepresentation),*> KernelRepresentation for ($($name,)*) {
            type Value = ($($name::Value,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($name: NamedItem),*> NamedItem for ($($name,)*) {
            type Place = ($($name::Place,)*);

            fn place(&self) -> Self::Place {
                ($(self.$index.place(),)*)
            }
        }

        impl<$($name: Scrutinee),*> Scrutinee for ($($name,)*) {
            type Rust = ($($name::Rust,)*);
        }
    };
}

for_tuples!(tuple_names);

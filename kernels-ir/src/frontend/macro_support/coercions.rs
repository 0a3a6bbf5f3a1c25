//! Rust's reference coercions: `&mut T` to `&T`, and an array reference to a slice.

use super::{Load, TupleArray, TypeDispatch, TypeWitness};
use crate::Element;
use crate::typed::{BufferStorage, Gather, Scatter, Val, Var, for_tuples};

impl<V> TypeDispatch<(V, TypeWitness<V>)> {
    /// Passes a reference unchanged, if the expected type is the same or is not yet known.
    pub fn dispatch_coerce(self) -> V {
        self.0.0
    }
}

impl<P: Load<Value = V>, V> TypeDispatch<(P, TypeWitness<V>)> {
    /// Passes `&place` as its value, unless a slice is expected.
    #[track_caller]
    pub fn dispatch_borrow(self) -> V {
        self.0.0.load()
    }
}

/// A reference, paired with a different expected type that it coerces to.
#[diagnostic::on_unimplemented(
    message = "mismatched types: this reference does not coerce to the expected type",
    label = "the argument and the expected type are `{Self}`",
    note = "`&mut T` coerces to `&T`, and a reference to `[T; N]` coerces to a slice of `T`"
)]
pub trait Coercion {
    /// The expected type.
    type Output;

    /// Converts the reference.
    #[track_caller]
    fn coerce(self) -> Self::Output;
}

macro_rules! coercions {
    ($([$($generics:tt)*] $from:ty => $to:ty: |$source:ident| $result:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Coercion for ($from, TypeWitness<$to>) {
            type Output = $to;

            fn coerce(self) -> $to {
                let $source = self.0;
                $result
            }
        }
    )*};
}

coercions! {
    [T: Element] Var<T> => Val<T>: |place| place.get();
    [C: Load<Value = V>, V, const N: usize] TupleArray<C, N> => TupleArray<V, N>: |place| place.load();
    [T: Element] Scatter<T, 1> => Gather<T, 1>: |slice| Gather::from_storage(slice.storage());
    [T: Element, const N: usize] Val<[T; N]> => Gather<T, 1>:
        |array| Gather::from_storage(BufferStorage::Value(array.value(), N as u32));
    [T: Element, const N: usize] Var<[T; N]> => Gather<T, 1>:
        |array| Gather::from_storage(BufferStorage::Place(array.place(), N as u32));
    [T: Element, const N: usize] Var<[T; N]> => Scatter<T, 1>:
        |array| Scatter::from_storage(BufferStorage::Place(array.place(), N as u32));
}

macro_rules! tuple_coercions {
    ($($name:ident $index:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($name,)* V> Coercion for (($($name,)*), TypeWitness<V>)
        where
            ($($name,)*): Load<Value = V>,
        {
            type Output = V;

            fn coerce(self) -> V {
                self.0.load()
            }
        }
    };
}

for_tuples!(tuple_coercions);

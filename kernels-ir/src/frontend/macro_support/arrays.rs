//! Array expressions. An array of tuples is stored as a tuple of arrays.

use super::{
    Assign, Elements, IndexAccess, IntoSequence, IntoVariable, KernelRepresentation, Length, Load,
    NamedItem, Sequence, Subscript, TypeDispatch,
};
use crate::Element;
use crate::typed::large_array::large_array_type;
use crate::typed::{Val, Var, for_tuples};

/// A value that an array can contain.
#[diagnostic::on_unimplemented(
    message = "an array in a kernel cannot contain `{Self}`",
    note = "use numbers, `bool`, structs, arrays of those, or tuples"
)]
pub trait ArrayElement: Copy {
    /// The representation of an array of `N` such values.
    type Array<const N: usize>;

    /// `[a, b, c]`.
    #[track_caller]
    fn array<const N: usize>(elements: [Self; N]) -> Self::Array<N>;

    /// `[self; N]`.
    #[track_caller]
    fn repeat<const N: usize>(self) -> Self::Array<N>;
}

#[diagnostic::do_not_recommend]
impl<T: Element> ArrayElement for Val<T> {
    type Array<const N: usize> = Val<[T; N]>;

    fn array<const N: usize>(elements: [Self; N]) -> Val<[T; N]> {
        Val::from_array(elements)
    }

    fn repeat<const N: usize>(self) -> Val<[T; N]> {
        match large_array_type::<[T; N]>() {
            Some(_) => Val::wrap(self.value()),
            None => Val::splat(self),
        }
    }
}

impl<T: Element, const N: usize> TypeDispatch<[Val<T>; N]> {
    /// `[a, b, c]`. An element whose type is not yet known is inferred to be a [`Val`].
    #[track_caller]
    pub fn dispatch_array(self) -> Val<[T; N]> {
        Val::array(self.0)
    }
}

impl<T: Element> TypeDispatch<Val<T>> {
    /// `[element; N]`, where `_len` is `[(); N]`.
    #[track_caller]
    pub fn dispatch_repeat<const N: usize>(self, _len: [(); N]) -> Val<[T; N]> {
        self.0.repeat()
    }
}

/// [`std::array::from_fn`].
#[track_caller]
pub fn from_fn<T: Element, const N: usize>(
    mut element: impl FnMut(Val<usize>) -> Val<T>,
) -> Val<[T; N]> {
    Val::from_array(std::array::from_fn(|index| element(Val::new(index))))
}

/// An array of `N` tuples. `C` is a tuple with one array, or *column*, for each component.
#[derive(Clone, Copy, Debug)]
pub struct TupleArray<C, const N: usize>(C);

/// A column of a [`TupleArray`], or a tuple of columns.
pub trait TupleColumns: Copy + 'static {
    /// The Rust type of one element.
    type Rust: 'static;
    /// The value or place of one element.
    type Row: 'static;

    /// The element at `index`.
    #[track_caller]
    fn row(self, index: impl Subscript) -> Self::Row;
}

macro_rules! columns {
    ($($handle:ident)*) => {$(
        impl<T: Element, const N: usize> TupleColumns for $handle<[T; N]> {
            type Rust = T;
            type Row = $handle<T>;

            fn row(self, index: impl Subscript) -> $handle<T> {
                self.index(index)
            }
        }
    )*};
}

columns!(Val Var);

impl<C: TupleColumns, const N: usize> TupleColumns for TupleArray<C, N> {
    type Rust = C::Rust;
    type Row = C::Row;

    fn row(self, index: impl Subscript) -> C::Row {
        self.0.row(index)
    }
}

impl<C: TupleColumns, const N: usize> TupleArray<C, N> {
    /// As [`array::map`].
    #[track_caller]
    pub fn map<U: ArrayElement>(self, function: impl FnMut(C::Row) -> U) -> U::Array<N> {
        U::array(self.elements().map(function))
    }
}

impl<C: TupleColumns, I: Subscript, const N: usize> IndexAccess<I> for TupleArray<C, N> {
    type Element = C::Row;

    fn index(self, index: I) -> C::Row {
        self.row(index)
    }
}

#[diagnostic::do_not_recommend]
impl<C, const N: usize> Length for TupleArray<C, N> {
    fn length(self) -> Val<usize> {
        Val::new(N)
    }
}

impl<C: TupleColumns, const N: usize> Elements for TupleArray<C, N> {
    type Elements = [C::Row; N];

    fn elements(self) -> [C::Row; N] {
        std::array::from_fn(|index| self.row(Val::<usize>::new(index)))
    }
}

#[diagnostic::do_not_recommend]
impl<C: TupleColumns, const N: usize> IntoSequence for TupleArray<C, N> {
    type Item = C::Row;

    fn items(self) -> Sequence<C::Row> {
        super::sequence::elements(self, Val::new(N as i32))
    }
}

impl<C: Load, const N: usize> Load for TupleArray<C, N> {
    type Value = TupleArray<C::Value, N>;

    fn load(self) -> Self::Value {
        TupleArray(self.0.load())
    }
}

impl<C: IntoVariable, const N: usize> IntoVariable for TupleArray<C, N> {
    type Place = TupleArray<C::Place, N>;

    fn variable(self) -> Self::Place {
        TupleArray(self.0.variable())
    }
}

#[diagnostic::do_not_recommend]
impl<C: Assign, const N: usize> Assign for TupleArray<C, N> {
    fn assign(self, value: Self::Value) {
        self.0.assign(value.0);
    }
}

macro_rules! tuple_arrays {
    ($($name:ident $index:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($name: ArrayElement),*> ArrayElement for ($($name,)*) {
            type Array<const N: usize> = TupleArray<($($name::Array<N>,)*), N>;

            fn array<const N: usize>(elements: [Self; N]) -> Self::Array<N> {
                TupleArray(($($name::array(elements.map(|tuple| tuple.$index)),)*))
            }

            fn repeat<const N: usize>(self) -> Self::Array<N> {
                TupleArray(($(self.$index.repeat(),)*))
            }
        }

        impl<$($name: TupleColumns),*> TupleColumns for ($($name,)*) {
            type Rust = ($($name::Rust,)*);
            type Row = ($($name::Row,)*);

            fn row(self, index: impl Subscript) -> Self::Row {
                ($(self.$index.row(index),)*)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($name: KernelRepresentation<Value: ArrayElement>,)* const N: usize> KernelRepresentation for [($($name,)*); N] {
            type Value = <($($name::Value,)*) as ArrayElement>::Array<N>;
        }

        #[diagnostic::do_not_recommend]
        impl<$($name: Copy,)* const N: usize> NamedItem for [($($name,)*); N]
        where
            $([$name; N]: NamedItem,)*
        {
            type Place = TupleArray<($(<[$name; N] as NamedItem>::Place,)*), N>;

            fn place(&self) -> Self::Place {
                TupleArray(($(self.map(|tuple| tuple.$index).place(),)*))
            }
        }
    };
}

for_tuples!(tuple_arrays);

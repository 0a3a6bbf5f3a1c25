//! Variables, and their fields and elements.

use crate::Element;
use crate::typed::large_array::{declare_local, large_array_type, store};
use crate::typed::{Struct, Val, Var, for_tuples, with_builder};

/// A value that a `let mut` variable can store.
#[diagnostic::on_unimplemented(
    message = "a variable of a kernel cannot hold `{Self}`",
    note = "only numbers, `bool`, arrays, structs and tuples can change; bind anything else without `mut`"
)]
pub trait IntoVariable {
    /// The representation of the variable, or of a `&mut` to it.
    type Place;

    /// Declares a variable that is initialised to `self`.
    #[track_caller]
    fn variable(self) -> Self::Place;
}

/// A place or a value, where a value is needed.
#[diagnostic::on_unimplemented(message = "a kernel cannot read `{Self}` here")]
pub trait Load: Sized {
    /// The type of the loaded value.
    type Value;

    /// Loads the value.
    #[track_caller]
    fn load(self) -> Self::Value;
}

/// A place that can be assigned.
#[diagnostic::on_unimplemented(
    message = "cannot assign to this, as it is not mutable",
    label = "cannot be assigned",
    note = "declare a variable with `let mut`, a cell that the kernel writes as `&mut T`, and a buffer that it writes as `Scatter<T, RANK>`"
)]
pub trait Assign: Load + Copy {
    /// `self = value`.
    #[track_caller]
    fn assign(self, value: Self::Value);
}

/// A struct or a tuple, as a value or a place.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no fields that a kernel can use",
    note = "index an array, as in `pixel[0]`; give a struct `#[derive(Clone, Copy, rowforge::Element)]` and `#[repr(C)]`; read a field of any other constant in a `const` block"
)]
pub trait Fields {
    /// A struct or tuple with a value or place for each field.
    type Fields;

    /// Splits `self` into its fields.
    #[track_caller]
    fn fields(self) -> Self::Fields;
}

/// An array, for a pattern.
#[diagnostic::on_unimplemented(message = "expected an array, found `{Self}`")]
pub trait Elements {
    /// An array with a value or place for each element.
    type Elements;

    /// Splits `self` into its elements.
    #[track_caller]
    fn elements(self) -> Self::Elements;
}

impl<T: Element> IntoVariable for Val<T> {
    type Place = Var<T>;

    fn variable(self) -> Var<T> {
        match large_array_type::<T>() {
            Some(ty) => Var::from_place(with_builder(|b| declare_local(b, &ty, self.value()))),
            None => Var::new(self),
        }
    }
}

impl<T> Load for Val<T> {
    type Value = Self;

    fn load(self) -> Self {
        self
    }
}

impl<T: Element> Load for Var<T> {
    type Value = Val<T>;

    fn load(self) -> Val<T> {
        self.get()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element> Assign for Var<T> {
    fn assign(self, value: Val<T>) {
        match large_array_type::<T>() {
            Some(ty) => with_builder(|b| store(b, &ty, self.place(), value.value())),
            None => self.set(value),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<S: Struct> Fields for Val<S> {
    type Fields = S::Vals;

    fn fields(self) -> S::Vals {
        S::vals(self)
    }
}

#[diagnostic::do_not_recommend]
impl<S: Struct> Fields for Var<S> {
    type Fields = S::Vars;

    fn fields(self) -> S::Vars {
        S::vars(self)
    }
}

impl<T: Element, const N: usize> Elements for Val<[T; N]> {
    type Elements = [Val<T>; N];

    fn elements(self) -> [Val<T>; N] {
        self.to_array()
    }
}

impl<T: Element, const N: usize> Elements for Var<[T; N]> {
    type Elements = [Var<T>; N];

    fn elements(self) -> [Var<T>; N] {
        std::array::from_fn(|index| self.element(index))
    }
}

macro_rules! tuple_places {
    ($($name:ident $index:tt)*) => {
        impl<$($name: IntoVariable),*> IntoVariable for ($($name,)*) {
            type Place = ($($name::Place,)*);

            fn variable(self) -> Self::Place {
                ($(self.$index.variable(),)*)
            }
        }

        impl<$($name: Load),*> Load for ($($name,)*) {
            type Value = ($($name::Value,)*);

            fn load(self) -> Self::Value {
                ($(self.$index.load(),)*)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($name: Assign),*> Assign for ($($name,)*) {
            fn assign(self, value: Self::Value) {
                $(self.$index.assign(value.$index);)*
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($name),*> Fields for ($($name,)*) {
            type Fields = Self;

            fn fields(self) -> Self {
                self
            }
        }
    };
}

for_tuples!(tuple_places);

/// [`std::mem::swap`].
#[track_caller]
pub fn swap<P: Assign>(first: P, second: P) {
    let saved = first.load();
    first.assign(second.load());
    second.assign(saved);
}

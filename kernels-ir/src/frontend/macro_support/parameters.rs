//! The declarations of a kernel's parameters and result.

use std::marker::PhantomData;

use super::names::handles;
use super::{Fields, KernelRepresentation, StructLiteral};
use crate::Element;
use crate::kernel::Axis;
use crate::sample::{Texel, Texture};
use crate::typed::{Gather, HostFn, Scatter, Scope, Tally, Val, for_tuples};

/// A parameter that the host sets for a whole launch. Inside the kernel it is a plain `T`.
#[derive(Clone, Copy, Debug)]
pub struct Uniform<T>(PhantomData<T>);

#[diagnostic::do_not_recommend]
impl<T: Element> KernelRepresentation for Uniform<T> {
    type Value = Val<T>;
}

/// The type of a kernel's parameter.
pub trait KernelParameter {
    /// The parameter's representation in the body.
    type Value;

    /// Declares the parameter `name` in the kernel that is being built.
    #[track_caller]
    fn declare(name: &str) -> Self::Value;
}

macro_rules! parameters {
    ($([$($generics:tt)*] $ty:ty => $value:ty, $declare:ident;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> KernelParameter for $ty {
            type Value = $value;

            fn declare(name: &str) -> $value {
                Scope::current().$declare(name)
            }
        }
    )*};
}

parameters! {
    [T: Element] T => Val<T>, input;
    [T: Element] Uniform<T> => Val<T>, param;
    [T: Element, const RANK: usize] Gather<T, RANK> => Self, gather;
    [T: Element, const RANK: usize] Scatter<T, RANK> => Self, scatter;
    [T: Texel, const RANK: usize] Texture<T, RANK> => Self, texture;
    [] Tally => Self, tally;
    [A: Element, R: Element] HostFn<A, R> => Self, host_function;
}

macro_rules! positions {
    ($($(#[$doc:meta])* $name:ident |$k:ident| {
        $($(#[$field_doc:meta])* $field:ident: $ty:ty = $value:expr,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: Val<$ty>,)*
        }

        #[diagnostic::do_not_recommend]
        impl KernelParameter for $name {
            type Value = Self;

            fn declare(_: &str) -> Self {
                let $k = Scope::current();
                Self { $($field: $value),* }
            }
        }

        #[diagnostic::do_not_recommend]
        impl StructLiteral for $name {
            type Fields = Self;
        }

        #[diagnostic::do_not_recommend]
        impl Fields for $name {
            type Fields = Self;

            fn fields(self) -> Self {
                self
            }
        }

        handles!([] $name;);
    )*};
}

positions! {
    /// A parameter that receives the coordinates of the current cell. They are relative to the view's
    /// origin, regardless of the launch's range.
    Coord |k| {
        /// The column.
        x: i32 = k.x(),
        /// The row.
        y: i32 = k.y(),
        /// The plane.
        z: i32 = k.z(),
    }

    /// A parameter that receives the size of the whole launch, regardless of its range.
    Extent |k| {
        /// The number of columns.
        width: i32 = k.width(),
        /// The number of rows.
        height: i32 = k.height(),
        /// The number of planes.
        depth: i32 = k.depth(),
    }

    /// A parameter that receives the mip level, face and array indices of the current cell.
    Layer |k| {
        /// The mip level.
        level: i32 = k.level(),
        /// The cube face.
        face: i32 = k.face(),
        /// The index along each array dimension.
        array: [i32; 4] = Val::from_array(
            [Axis::Array0, Axis::Array1, Axis::Array2, Axis::Array3].map(|axis| k.coord(axis)),
        ),
    }
}

/// The result of a kernel.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot return `{Self}`",
    note = "return one cell, or a tuple with a cell for each output"
)]
pub trait Outputs {
    /// Declares an output for each cell, and assigns it.
    #[track_caller]
    fn output(self, name: &str);
}

impl Outputs for () {
    fn output(self, _: &str) {}
}

impl<T: Element> Outputs for Val<T> {
    fn output(self, name: &str) {
        Scope::current().output(name, Self::from_value(self.value()));
    }
}

macro_rules! tuple_outputs {
    ($($name:ident $index:tt)*) => {
        impl<$($name: Outputs),*> Outputs for ($($name,)*) {
            fn output(self, name: &str) {
                $(self.$index.output(&format!("{name}.{}", $index));)*
            }
        }
    };
}

for_tuples!(tuple_outputs);

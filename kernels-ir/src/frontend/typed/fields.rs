//! The fields of a struct, by their Rust names.

use super::{IntoVal, Val, Var};
use crate::Element;

/// A struct whose fields have typed handles. Deriving `Element` for `S` implements it, and declares
/// the structs `SVal` and `SVar`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a struct that kernels can work on",
    note = "give the struct `#[derive(Clone, Copy, rowforge::Element)]` and `#[repr(C)]`"
)]
pub trait Struct: Element {
    /// The same fields, each a [`Val`]. [`Val::new`] composes the struct from them.
    type Vals: IntoVal<Self>;
    /// The same fields, each a [`Var`].
    type Vars: Copy;

    /// Implements [`Val::fields`].
    #[track_caller]
    fn vals(whole: Val<Self>) -> Self::Vals;
    /// Implements [`Var::fields`].
    #[track_caller]
    fn vars(whole: Var<Self>) -> Self::Vars;
}

impl<S: Struct> Val<S> {
    /// The fields, as in `particle.fields().mass`.
    #[track_caller]
    pub fn fields(self) -> S::Vals {
        S::vals(self)
    }
}

impl<S: Struct> Var<S> {
    /// The fields, as in `particle.fields().mass.set(1.0)`.
    #[track_caller]
    pub fn fields(self) -> S::Vars {
        S::vars(self)
    }
}

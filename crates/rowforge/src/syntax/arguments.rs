//! The memory that the methods of a script take, by the type of its cells.

use crate::{AsView, AsViewMut, Plain, Shared, Sources, Targets};

/// Cells of `T` that an entry reads. `Marker` is inferred, and keeps the implementations disjoint.
#[diagnostic::on_unimplemented(
    message = "expected cells of `{T}` to read, found `{Self}`",
    note = "give `&` a slice, a `Vec`, an `Allocation` or a `Shared` of `{T}`, or a `View` of it",
    note = "the types of `image` and `ndarray` need Rowforge's features of those names"
)]
pub trait Source<T, Marker = ()>: Sources {}

/// Cells of `T` that an entry writes. `Marker` is as for [`Source`].
#[diagnostic::on_unimplemented(
    message = "expected cells of `{T}` to write, found `{Self}`",
    note = "give `&mut` a slice, a `Vec` or an `Allocation` of `{T}`, a `ViewMut` of it, or `&` a `Shared`",
    note = "the types of `image` and `ndarray` need Rowforge's features of those names"
)]
pub trait Target<T, Marker = ()>: Targets {}

#[diagnostic::do_not_recommend]
impl<T: Plain, S: AsView<T> + Sources + ?Sized> Source<T> for S {}

#[diagnostic::do_not_recommend]
impl<T: Plain, S: AsViewMut<T> + Targets> Target<T> for S {}

#[diagnostic::do_not_recommend]
impl<T: Plain> Source<T, Shared<T>> for &Shared<T> {}

#[diagnostic::do_not_recommend]
impl<T: Plain> Target<T, Shared<T>> for &Shared<T> {}

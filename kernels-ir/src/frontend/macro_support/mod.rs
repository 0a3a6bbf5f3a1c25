//! The support library of the macros. Only generated code calls it.
//!
//! A Rust expression of type `T` becomes a [`Val<T>`](crate::typed::Val), a tuple stays a tuple, and a
//! place becomes a [`Var`](crate::typed::Var). Each function constrains its type parameters as the
//! corresponding Rust construct does, so rustc infers the same types as in ordinary code. The traits'
//! `on_unimplemented` messages are the user's compile errors.

mod arrays;
mod callees;
mod coercions;
mod control;
mod dispatch;
mod folding;
mod indexing;
mod method_lookup;
mod names;
mod operators;
mod ordering;
mod parameters;
mod places;
mod ranges;
mod sequence;

pub use arrays::*;
pub use callees::*;
pub use coercions::*;
pub use control::*;
pub use dispatch::*;
pub use indexing::*;
pub use method_lookup::*;
pub use names::*;
pub use operators::*;
pub use ordering::*;
pub use parameters::*;
pub use places::*;
pub use ranges::*;
pub use sequence::*;

/// The traits whose methods generated code calls, for a glob import that adds no names.
pub mod dispatch_traits {
    pub use super::{CallSignature as _, DefaultDispatch as _, DefaultLibraryDispatch as _};
}

pub use crate::op::{BinaryOp, CompareOp};
pub use crate::typed::flow::{if_, if_else};
pub use crate::typed::{Gather, IntoVal, Scatter, Scope, Val, Var};
pub use crate::{Field, Lazy, Precision, StructType};

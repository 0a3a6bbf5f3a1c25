//! The builders that produce IR. `macro_support` calls `typed`, which calls `dynamic`.

pub(crate) mod dynamic;
pub mod macro_support;
pub(crate) mod reduction;
pub mod typed;

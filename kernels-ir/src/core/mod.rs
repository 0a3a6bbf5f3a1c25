//! The IR itself: its types, operations, verifier, printer and interpreter.

pub(crate) mod element;
pub(crate) mod error;
pub mod id;
pub mod interpret;
pub mod kernel;
pub mod limits;
pub mod op;
mod print;
pub(crate) mod scalar;
pub(crate) mod types;
pub(crate) mod verify;

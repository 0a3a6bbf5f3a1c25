//! Calls from generated code into the host.

mod functions;
pub(crate) mod reentrancy;
mod serialized;

pub use functions::{DebugMessage, Message};
pub(crate) use functions::{Host, Linked, describe_panic};

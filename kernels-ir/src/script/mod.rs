//! Scripts: kernels, reductions and serial functions that share named globals.
//!
//! Each *entry* of a [`Script`] is an ordinary [`Kernel`] or [`Reduction`], some of whose parameters
//! and ports are bound to globals. An *invokable* is a serial kernel of one cell, which may also make
//! [`Call`]s and handle [`Memory`].
//!
//! ```
//! use rowforge_ir::script::Script;
//!
//! let mut s = Script::builder("levels");
//! let gain = s.global("gain", 1.0f32);
//! s.kernel("apply", |k| k.output("out", k.input::<f32>("in") * gain.get()));
//! s.invokable("brighten", |_| gain.set(gain.get() * 2.0));
//! assert_eq!(s.finish()?.info().functions, ["brighten"]);
//! # Ok::<(), rowforge_ir::script::ScriptError>(())
//! ```
//!
//! [`Kernel`]: crate::Kernel
//! [`Reduction`]: crate::Reduction

mod builder;
mod call;
mod definition;
mod error;
mod global;
mod info;
mod link;
mod memory;
mod parse;
mod reflect;

pub use builder::ScriptBuilder;
pub use call::{Call, send};
pub use definition::{Entry, EntryKind, Script};
pub use error::ScriptError;
pub use global::{AllocationGlobal, Global, ScriptGlobal, choose};
pub use info::{ReductionInfo, ScriptInfo, Signature};
pub use memory::Memory;
pub use parse::{InfoError, InfoErrorKind};

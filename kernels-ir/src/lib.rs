//! Rowforge's kernel language, without any code generator.
//!
//! A [`Kernel`] is verified scalar SSA in structured regions (see [`kernel`]). There are two ways to
//! build one. [`Builder`] is dynamically typed and returns `Result`, for formulas and node graphs that
//! are known only at run time. [`typed`] wraps it in `Copy` handles with operators, so that rustc
//! checks the types. [`interpret`] defines the semantics of a kernel.
//!
//! ```
//! use rowforge_ir::{Kernel, interpret};
//!
//! let kernel = Kernel::build("double", |k| k.output("out", k.input::<i32>("in") * 2))?;
//! assert_eq!(interpret::apply::<i32, i32>(&kernel, 21)?, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod adapters;
pub mod analysis;
mod core;
#[doc(hidden)]
pub mod float_mode;
mod frontend;
mod lazy;
mod library;
mod passes;
pub mod script;

pub use half::f16;

pub use crate::core::element::{Element, Padded, Primitive, Rgb565};
pub use crate::core::error::{BuildError, BuildErrorKind, Fault};
pub use crate::core::kernel::{Kernel, Precision};
pub use crate::core::scalar::Scalar;
pub use crate::core::types::{Column, Field, Leaf, StructType, Type};
pub use crate::core::{id, interpret, kernel, limits, op};
pub use crate::frontend::dynamic::{Buffer, Builder, HostFunction, Label, Place, Value};
#[doc(hidden)]
pub use crate::frontend::macro_support;
pub use crate::frontend::reduction::{Reduction, ReductionBuilder};
pub use crate::frontend::typed;
#[doc(hidden)]
pub use crate::lazy::Lazy;
pub use crate::library::{math, sample};
pub use crate::passes::fuse;

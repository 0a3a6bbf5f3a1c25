//! The maths library. Its functions are written in the IR, so they vectorise, fuse and interpret like
//! any other kernel code, and give the same bits on every back end.
//!
//! Typed kernels call the functions as methods of [`Val`](crate::typed::Val), with the semantics of
//! Rust's methods of the same names. Kernels that are known only at run time pass a [`Function`], or
//! its name, to the [`Builder`](crate::Builder).
//!
//! ```
//! use rowforge_ir::{Builder, Kernel, Scalar, interpret};
//!
//! let typed = Kernel::build("typed", |k| k.output("out", k.input::<f32>("in").exp2()))?;
//! assert_eq!(interpret::apply::<f32, f32>(&typed, 3.0)?, 8.0);
//!
//! let mut b = Builder::new("dynamic");
//! let input = b.input("in", Scalar::F32)?;
//! let result = b.math_named("exp2", &[input])?;
//! b.output("out", result)?;
//! assert_eq!(interpret::apply::<f32, f32>(&b.finish()?, 3.0)?, 8.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Functions of `f32` follow the kernel's [`Precision`](crate::Precision) and use no 64-bit values.
//! Functions of `f64` always have full precision, in their `native_` forms too.

mod coefficients;
mod color;
mod declare;
mod definition;
mod exact;
mod expand;
mod exponential;
mod function;
mod geometry;
mod integer;
mod logarithm;
mod matrix;
mod methods;
mod num;
mod power;
mod random;
mod remainder;
mod special;
mod standard;
mod trigonometry;

pub use crate::core::error::UnknownFunction;
pub use function::Function;
pub use matrix::Matrix;
pub use methods::Widen;
pub use random::{Random, philox};

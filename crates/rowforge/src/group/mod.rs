//! Groups: graphs of kernels that are compiled together, and fused.
//!
//! A [`Group`] lists *closures*, each a call of a kernel, a reduction or an invokable on *values*. A
//! value is an input, a parameter, a constant, an allocation, or a *future*: the result of an earlier
//! closure, or a global of its script. A run is equivalent to running the closures one by one, but
//! intermediate images stay in registers or in the cache.
//!
//! ```
//! use rowforge::group::Group;
//! use rowforge::prelude::*;
//!
//! let square = Kernel::build("square", |k| {
//!     let x = k.input::<i32>("in");
//!     k.output("out", x * x);
//! })?;
//! let slope = Kernel::build("slope", |k| {
//!     let row = k.gather::<i32, 1>("in");
//!     k.output("out", row.read_edge(k.x() + 1, Edge::Clamp) - row.read(k.x()));
//! })?;
//!
//! let mut group = Group::new("odd_numbers");
//! let numbers = group.input::<i32>("numbers");
//! let squares = group.call(&square, [numbers]).result();
//! let steps = group.call(&slope, [squares]).result();
//! group.output("steps", steps);
//!
//! let mut out = [0; 4];
//! Context::new()?.load_group(&group)?.run(&[1, 2, 3, 4], &mut out)?;
//! assert_eq!(out, [3, 5, 7, 0]);
//! # Ok::<(), rowforge::Error>(())
//! ```

mod builder;
mod callee;
mod compile;
mod execute;
mod graph;
mod loaded;
mod plan;

pub use builder::{Closure, Group, Value};
pub use callee::Callee;
pub use loaded::LoadedGroup;

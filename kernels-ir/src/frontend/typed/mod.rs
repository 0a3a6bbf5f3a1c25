//! Kernels whose types rustc checks.
//!
//! [`Kernel::build`](crate::Kernel::build) runs a closure once. Operators on the [`Val`] handles
//! inside it compute nothing; each adds an operation to the kernel that this thread is building.
//! So a helper is an ordinary Rust function over handles, and a Rust loop or `if` unrolls or
//! chooses while the kernel is built. [`flow`] has the branches and loops that run for each cell.
//!
//! ```
//! use rowforge_ir::typed::{Val, Var, flow};
//! use rowforge_ir::{Kernel, interpret};
//!
//! fn collatz_step(n: Val<u32>) -> Val<u32> {
//!     (n % 2).eq(0).select(n / 2, 3 * n + 1)
//! }
//!
//! let kernel = Kernel::build("collatz", |k| {
//!     let n = Var::new(k.input::<u32>("start"));
//!     let steps = Var::new(0u32);
//!     flow::while_(|| n.get().gt(1), |_| {
//!         n.set(collatz_step(n.get()));
//!         steps.set(steps.get() + 1);
//!     });
//!     k.output("steps", steps.get());
//! })?;
//! assert_eq!(interpret::apply::<u32, u32>(&kernel, 27)?, 111);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

/// Calls `$each!` with the type parameters and field indices of each tuple arity.
macro_rules! for_tuples {
    ($each:ident) => {
        for_tuples!($each [] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
    };
    ($each:ident [$($done:tt)*]) => {};
    ($each:ident [$($done:tt)*] $name:ident $position:tt $($rest:tt)*) => {
        $each!($($done)* $name $position);
        for_tuples!($each [$($done)* $name $position] $($rest)*);
    };
}

pub(crate) use for_tuples;

mod buffer;
mod current;
mod fields;
pub mod flow;
mod lanes;
pub(crate) mod large_array;
mod operators;
mod scope;
mod storage;
mod val;
mod var;

pub use buffer::{At, Gather, Scatter, Tally};
pub(crate) use buffer::{coordinates, rank_byte};
pub use current::{library, with_builder};
pub use fields::Struct;
pub(crate) use lanes::BitsLane;
pub use lanes::{Bits, Float, FloatLane, Integer, IntegerLane, Lanes, Number, NumberLane};
pub(crate) use operators::operators;
pub use scope::{HostFn, Scope};
pub(crate) use storage::BufferStorage;
pub use val::{IntoVal, Operand, Val};
pub use var::Var;

/// The phantom field of a handle. It is `!Unpin`, by which the macros recognise a helper's signature.
pub(crate) type HandleMarker<T> = std::marker::PhantomData<(fn() -> T, std::marker::PhantomPinned)>;

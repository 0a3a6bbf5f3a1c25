//! Data-parallel kernels for the CPU, compiled at run time in about a millisecond.
//!
//! This page is a tour. Rowforge needs Rust 1.100 or later.
//!
//! # A kernel
//!
//! A *kernel* says what happens to one *cell*: a pixel, a sample, a particle. A [`Context`] *loads*
//! it, which makes it a loop over a row in the widest vectors that the CPU has. A *launch* runs that
//! loop over your own memory, on all cores. It takes the memory to read, and then that to write.
//!
//! ```
//! use rowforge::prelude::*;
//!
//! #[kernel]
//! fn saxpy(x: f32, y: f32, a: Uniform<f32>) -> f32 {
//!     a * x + y
//! }
//!
//! let saxpy = Context::new()?.load(&saxpy()?)?;
//! let (x, y, mut sum) = (vec![1.0f32, 2.0], vec![10.0f32, 20.0], vec![0.0f32; 2]);
//! saxpy.launch().set("a", 3.0f32)?.run((&x, &y), &mut sum)?;
//! assert_eq!(sum, [13.0, 26.0]);
//! # Ok::<(), rowforge::Error>(())
//! ```
//!
//! A plain parameter is the current cell of an input, and a [`Uniform`](syntax::Uniform) is one value
//! for the whole launch. The body of a [`kernel`](macro@kernel) is Rust, with branches and loops, and
//! calls helpers that are marked [`function`](macro@function). Load once and launch often: no size or
//! parameter compiles anything.
//!
//! # Shapes and neighbours
//!
//! A slice is one row. A [`View`] gives it more dimensions and any strides, an [`Allocation`] owns its
//! cells, and the [`adapters`] take those of `image` and `ndarray`. To read other cells than the
//! current one, a kernel takes a [`Gather`](typed::Gather) buffer. An [`Edge`] gives the value outside it.
//!
//! ```
//! # use rowforge::prelude::*;
//! #[kernel]
//! fn slope(at: Coord, heights: Gather<i32, 2>) -> i32 {
//!     heights.read_edge((at.x, at.y + 1), Edge::Clamp) - heights[(at.x, at.y)]
//! }
//!
//! let heights = View::new(&[1, 2, 5, 9], (2, 2))?;
//! let mut slopes = Allocation::<i32>::new(heights.shape())?;
//! Context::new()?.load(&slope()?)?.run(heights, &mut slopes)?;
//! assert_eq!(slopes.as_slice(), [4, 7, 0, 0]);
//! # Ok::<(), rowforge::Error>(())
//! ```
//!
//! # Faults
//!
//! A kernel means what the same Rust means in a release build. Where that would panic, the launch
//! returns a [`Fault`], which has the cell and your source line.
//!
//! ```
//! # use rowforge::prelude::*;
//! #[kernel]
//! fn share(total: u32, people: u32) -> u32 {
//!     total / people
//! }
//!
//! let share = Context::new()?.load(&share()?)?;
//! let result = share.run((&[8u32, 9], &[2u32, 0]), &mut [0u32; 2]);
//! assert!(matches!(result, Err(rowforge::Error::Fault(_))));
//! # Ok::<(), rowforge::Error>(())
//! ```
//!
//! # A script
//!
//! A [`script`](macro@script) is a module whose functions share *globals*. The host gets a typed
//! method for each. A [`reduction`](macro@reduction) folds all cells into one value, and an
//! *invokable* is serial code that can launch the others. [`reduce`] has the common reductions.
//!
//! ```
//! #[rowforge::script]
//! mod audio {
//!     pub static LEVEL: f32 = 1.0;
//!
//!     #[reduction(combine = |peak, other| *peak = peak.max(other))]
//!     pub fn peak(peak: &mut f32, sample: f32) {
//!         *peak = peak.max(sample.abs());
//!     }
//!
//!     #[kernel]
//!     pub fn amplify(sample: &mut f32, gain: Uniform<f32>) {
//!         *sample *= gain;
//!     }
//!
//!     #[invokable]
//!     pub fn normalise(samples: &mut [f32]) {
//!         amplify(samples, LEVEL / peak(samples));
//!     }
//! }
//!
//! # fn main() -> rowforge::Result<()> {
//! let audio = audio::Script::load(&rowforge::Context::new()?)?;
//! let mut samples = [1.0, -4.0];
//! audio.set_level(0.5)?;
//! audio.normalise(&mut samples)?;
//! assert_eq!((samples, audio.peak(&samples)?), ([0.125, -0.5], 0.5));
//! # Ok(())
//! # }
//! ```
//!
//! # A group
//!
//! A [`Group`] is a graph of kernels that are compiled together. It gives what launching them one by
//! one would, but the images between them stay in registers or in the cache. The [`intrinsics`], such
//! as blur and resize, can be members too.
//!
//! ```
//! # use rowforge::prelude::*;
//! #[kernel]
//! fn smooth(at: Coord, row: Gather<f32, 1>) -> f32 {
//!     let near = |dx| row.read_edge(at.x + dx, Edge::Clamp);
//!     (near(-1) + 2.0 * near(0) + near(1)) / 4.0
//! }
//!
//! #[kernel]
//! fn exaggerate(sharp: f32, soft: f32, amount: Uniform<f32>) -> f32 {
//!     sharp + (sharp - soft) * amount
//! }
//!
//! let mut group = Group::new("sharpen");
//! let row = group.input::<f32>("row");
//! let soft = group.call(&smooth()?, [row]).result();
//! let crisp = group.call(&exaggerate()?, [row, soft]).set("amount", 2.0f32).result();
//! group.output("crisp", crisp);
//!
//! let mut out = [0.0f32; 4];
//! Context::new()?.load_group(&group)?.run(&[0.0f32, 0.0, 4.0, 4.0], &mut out)?;
//! assert_eq!(out, [0.0, -2.0, 6.0, 4.0]);
//! # Ok::<(), rowforge::Error>(())
//! ```
//!
//! # Kernels that a program writes
//!
//! The macros only call a builder, which you can call too. With [`typed`] handles, ordinary Rust puts
//! a kernel together at run time. [`Builder`] has its types as values and returns errors, for formulas
//! and node graphs that come from your user.
//!
//! ```
//! # use rowforge::prelude::*;
//! let coefficients = vec![2.0, 0.0, 1.0];
//! let polynomial = Kernel::build("polynomial", |k| {
//!     let x = k.input::<f32>("x");
//!     k.output("y", coefficients.iter().fold(Val::new(0.0f32), |sum, &term| sum * x + term));
//! })?;
//!
//! let mut y = [0.0f32; 2];
//! Context::new()?.load(&polynomial)?.run(&[1.0f32, 3.0], &mut y)?;
//! assert_eq!(y, [3.0, 19.0]);
//! # Ok::<(), rowforge::Error>(())
//! ```
//!
//! # In a debug build
//!
//! Kernels are as fast in any profile, but an unoptimised Cranelift loads them far more slowly. Add
//! this to your `Cargo.toml`:
//!
//! ```toml
//! [profile.dev.package."*"]
//! opt-level = 2
//! ```

// The macros name this crate, also where they are used inside it.
extern crate self as rowforge;

pub mod adapters;
mod cancel;
mod context;
mod error;
mod exec;
pub mod group;
mod host;
pub mod intrinsics;
mod launch;
mod memory;
mod parallel;
pub mod reduce;
mod report;
pub mod script;
mod startup;
mod sync;
pub mod syntax;

pub use cancel::CancelToken;
pub use context::{Backend, Context, ContextBuilder};
pub use error::{Error, ErrorKind, Result};
pub use group::{Group, LoadedGroup};
pub use host::{DebugMessage, Message};
pub use launch::{Launch, Launchable, LoadedInvokable, LoadedKernel, LoadedReduction};
pub use memory::shape::Shape;
pub use memory::{
    Allocation, AnyView, AnyViewMut, AsImage, AsImageMut, AsView, AsViewMut, Face, Layout, Mips,
    Plain, SourceList, Sources, TargetList, Targets, View, ViewMut,
};
pub use report::Report;
pub use rowforge_codegen::cache::{CacheStats, DiskProblem};
pub use rowforge_codegen::{CompileError, VectorWidth};
pub use rowforge_ir::kernel::{Axis, FaultKind};
pub use rowforge_ir::op::{AtomicOp, BinaryOp, CompareOp, Edge, UnaryOp};
pub use rowforge_ir::sample::{Alpha, Filter, Sampler, Texel, Texture};
pub use rowforge_ir::{
    BuildError, BuildErrorKind, Builder, Element, Fault, Kernel, Padded, Precision, Reduction,
    ReductionBuilder, Rgb565, Scalar, Type, f16, limits, math, typed,
};
pub use script::{LoadedScript, Script, Shared};
pub use syntax::macros::*;

/// The handles and type descriptions that [`Builder`] takes and returns.
pub mod ir {
    pub use rowforge_ir::kernel::Site;
    #[doc(hidden)]
    pub use rowforge_ir::macro_support;
    pub use rowforge_ir::sample::{Channel, MipBuffers, Uv};
    pub use rowforge_ir::{
        Buffer, Field, HostFunction, Label, Leaf, Place, Primitive, StructType, Value,
    };

    /// Evaluates a kernel on one cell, without a [`Context`](crate::Context).
    pub mod interpret {
        pub use rowforge_ir::interpret::{ApplyError, apply};
    }
}

/// The items that most programs need.
pub mod prelude {
    pub use crate::syntax::prelude::*;
    pub use crate::typed::{Val, Var, flow};
    pub use crate::{
        Allocation, AsView, AsViewMut, Context, Edge, Element, Group, Kernel, Precision, Reduction,
        Sampler, Script, Shared, View, ViewMut,
    };
}

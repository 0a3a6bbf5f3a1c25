//! Kernels in plain Rust syntax.
//!
//! [`kernel`](macro@crate::kernel), [`function`](macro@crate::function),
//! [`reduction`](macro@crate::reduction) and [`script`](macro@crate::script) translate them. This
//! module has the types that their signatures, and the generated code, name.

mod arguments;
pub(crate) mod macros;
mod params;
pub mod prelude;
mod statics;

pub use arguments::{Source, Target};
pub use params::Params;
pub use rowforge_ir::macro_support::{Coord, Extent, Layer, Uniform};
pub use statics::Static;

//! Shared code of the integration tests: random kernels, and running them on every back end.
//!
//! [`generate`] turns [`Choices`] into a [`Case`], [`Backends::check`] compares native code with the
//! interpreter on it, and [`shrink`] finds simpler choices that still fail.
//!
//! A random test takes its [`seeds`] from `ROWFORGE_SEED`, the first, and `ROWFORGE_CASES`, their
//! number. A failure prints its seed.

mod backends;
mod barrier;
mod case;
mod choices;
mod contexts;
#[cfg(unix)]
mod directory;
pub mod edge_values;
#[cfg(target_arch = "x86_64")]
pub mod float_mode;
pub mod formulas;
pub mod generate;
mod guarded;
pub mod heap;
mod host;
mod layout;
#[cfg(doctest)]
mod manual;
pub mod maps;
mod seeds;
mod shrink;
pub mod subprocess;

pub use backends::{Backends, Mismatch};
pub use barrier::RecordingBarrier;
pub use case::{Case, Program, Run};
pub use choices::{Choices, Chooser, Tape};
pub use contexts::{
    create_contexts, create_contexts_widest_first, load_on_all_backends, load_on_all_backends_with,
    widths,
};
#[cfg(unix)]
pub use directory::{create_private_directory, get_cache_subdirectory};
pub use guarded::Guarded;
pub use layout::Layout;
pub use seeds::{seeds, setting};
pub use shrink::shrink;

//! Scripts: kernels, reductions and serial functions that share named globals.
//!
//! A [`ScriptBuilder`] makes a [`Script`], and [`Context::load_script`](crate::Context::load_script)
//! compiles it into a [`LoadedScript`]: an instance with globals of its own.
//!
//! ```
//! use rowforge::prelude::*;
//!
//! let mut s = Script::builder("levels");
//! let gain = s.global("gain", 1.0f32);
//! s.kernel("apply", |k| k.output("out", k.input::<f32>("in") * gain.get()));
//! s.invokable("brighten", |_| gain.set(gain.get() * 2.0));
//! let levels = Context::new()?.load_script(&s.finish()?)?;
//!
//! levels.set(&gain, 1.5)?;
//! levels.invoke("brighten")?;
//! let mut out = [0.0f32; 2];
//! levels.kernel("apply")?.run(&[1.0f32, 2.0], &mut out)?;
//! assert_eq!(out, [3.0, 6.0]);
//! # Ok::<(), rowforge::Error>(())
//! ```

mod function;
mod globals;
mod instance;
mod keys;
mod link;
mod loaded;
mod overrides;
mod program;
mod running;
mod runtime_calls;
mod state;
mod undo;

pub use crate::launch::{Launch, LoadedInvokable, LoadedKernel, LoadedReduction};
pub(crate) use crate::memory::shared::BorrowGuard;
pub use crate::memory::shared::{AnyShared, Reading, Shared, Writing};
pub use function::Function;
pub use globals::Globals;
pub use instance::LoadedScript;
pub use keys::{EntryKey, GlobalKey, Key};
pub(crate) use link::PortLink;
pub use overrides::Bindings;
pub(crate) use overrides::{GlobalOverride, OverrideAccess};
pub use rowforge_ir::kernel::{Variable, VariableKind};
pub use rowforge_ir::script::*;
pub(crate) use state::{check_fit, wrong_kind};

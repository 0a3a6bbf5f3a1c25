//! Runs a compiled group. All other directories of `group` run only at load.

mod context;
mod globals;
mod pipeline;
mod run;
mod shapes;
mod tiling;
mod workspace;

pub use self::run::run_group;
pub use self::workspace::Workspace;

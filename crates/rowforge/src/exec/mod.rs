//! The execution core, which runs compiled code and knows nothing of scripts or groups.
//!
//! A [`Job`] is a [`CompiledEntry`] with validated arguments. The [`Driver`] distributes the job's
//! [`TileGrid`] over threads, each of which has a [`TileWorker`]. A [`TileExecutor`] turns one tile into
//! calls of the row loop. Small contiguous launches skip all of that through a [`FastPath`].

mod border;
mod code;
mod counters;
mod driver;
mod entry;
mod fast_path;
pub(crate) mod float_mode;
mod frame;
mod interpreter;
mod job;
mod kernel;
mod line_buffer;
mod reduction;
mod row;
mod scratch;
mod staging;
mod tile;
mod tiling;

pub(crate) use code::{CompiledKernel, run_compiler};
pub(crate) use driver::{Driver, TileQueue, TileWorker};
pub(crate) use entry::CompiledEntry;
pub(crate) use fast_path::FastPath;
pub(crate) use job::{Bounds, EMPTY_VIEW, Job, Ports, check_buffer};
pub(crate) use line_buffer::LineBuffer;
pub(crate) use reduction::TileConsumer;
pub(crate) use scratch::Scratch;
pub(crate) use tile::TileExecutor;
pub(crate) use tiling::{Tile, TileGrid};

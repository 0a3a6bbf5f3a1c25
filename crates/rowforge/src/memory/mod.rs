//! The memory that kernels run over.

mod allocation;
mod arguments;
mod containers;
pub(crate) mod contiguous;
mod erase;
mod layout;
mod mipmaps;
mod mips;
mod plain;
pub(crate) mod raw;
mod regions;
pub(crate) mod shape;
pub(crate) mod shared;
mod view;

pub use allocation::Allocation;
pub(crate) use arguments::{ArgumentBinder, ArgumentGuards, Reserved, Unchecked};
pub use arguments::{SourceList, Sources, TargetList, Targets};
pub use containers::{AsImage, AsImageMut, AsView, AsViewMut};
pub(crate) use containers::{readable, writable};
pub(crate) use layout::HALVED_AXES;
pub use layout::{Face, Layout};
pub use mips::Mips;
pub use plain::Plain;
pub use view::{AnyView, AnyViewMut, View, ViewMut};

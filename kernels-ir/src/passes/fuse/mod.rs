//! Fusion: several kernels become one, as a rewrite from IR to IR.
//!
//! Kernels are connected by *images*, the memory behind their ports. A planner uses each kernel's
//! [`KernelSummary`] to write a [`FusionSpec`]. [`FusionSpec::fuse`] makes one kernel of that, in which
//! the images that its calls compute are SSA values instead of memory. Each operation keeps its
//! precision and source line, and each check its kernel's name.

mod inline;
mod interface;
mod spec;
mod summary;

pub use self::spec::{
    Fused, FusedCall, FusedParam, FusionSpec, ImageId, ImageLayout, ImagePlane, ImageSpec,
    PortBinding,
};
pub use self::summary::KernelSummary;

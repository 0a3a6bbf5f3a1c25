//! The buffers through which a kernel reads mip levels.

use crate::Buffer;

/// The location of a level in the buffer of all levels: the index of its first texel, and its width,
/// height and depth.
pub type MipLevel = [i32; 4];

/// The three gather buffers of a mip-mapped image, in the order of their declaration. A launch takes
/// an allocation's `mips()` for all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MipBuffers {
    /// Level 0.
    pub base: Buffer,
    /// The texels of every level, as one row.
    pub texels: Buffer,
    /// A [`MipLevel`] for each level.
    pub levels: Buffer,
}

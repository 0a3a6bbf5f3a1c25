//! The limits of a kernel. Exceeding one fails the build with [`BuildErrorKind::Limit`], unless its
//! description names another step.
//!
//! [`BuildErrorKind::Limit`]: crate::BuildErrorKind::Limit

/// Inputs of one kernel.
pub const MAX_INPUTS: usize = 8;
/// Outputs of one kernel.
pub const MAX_OUTPUTS: usize = 8;
/// Random-access buffers of one kernel.
pub const MAX_BUFFERS: usize = 32;
/// Ports of all kinds in one kernel, including a fused kernel of a group.
pub const MAX_PORTS: usize = 256;
/// Bytes in one cell of an input, an output or a buffer.
pub const MAX_CELL_BYTES: usize = 4096;
/// Bytes in one type, and in all the parameters or all the constant tables of one kernel.
pub const MAX_DATA_BYTES: usize = 16 << 20;
/// Bytes, for one cell, in all the local arrays of one kernel.
pub const MAX_LOCAL_BYTES: usize = 64 << 10;
/// Scalars in a value that is used as a whole. Larger arrays can only be indexed.
pub const MAX_VALUE_SCALARS: usize = 4096;
/// Scalar operations in one kernel.
pub const MAX_OPERATIONS: usize = 1 << 20;
/// Operations in a kernel's vector code. A gather or a tally counts as 64, a cast of a float to 64 bits
/// as about 40, and each loop-carried local as a few. Checked at load.
pub const MAX_EXPANDED_OPERATIONS: usize = 1 << 21;
/// Cells along one axis of a launch or a buffer, which leaves room for a stencil's offsets in an `i32`
/// coordinate. Checked when a view is created.
pub const MAX_DIMENSION: usize = (1 << 31) - (1 << 16);
/// Depth of nested `if`s, loops and blocks, and of nested types.
pub const MAX_NESTING: usize = 200;
/// Closures in one group. Checked when the group is loaded.
pub const MAX_CLOSURES: usize = 1 << 13;
/// Bytes of stack that a kernel's code uses: enough for about 24,000 live values at 128 bits. A kernel
/// that would exceed it with wider vectors, from about 4,900 live values, is compiled at 128 bits.
/// Checked at load.
pub const MAX_STACK_BYTES: usize = 384 << 10;
/// Bytes of heap that each thread needs for a kernel's local arrays, gathered cells and arguments of
/// host calls. Checked at load.
pub const MAX_SCRATCH_BYTES: usize = 256 << 20;

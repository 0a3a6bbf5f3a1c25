//! The metadata that a launcher needs to call a row loop.

use bytemuck::{Pod, Zeroable};
use rowforge_ir::kernel::{Check, ImportId};
use serde::{Deserialize, Serialize};

use crate::{VectorWidth, Window};

/// One vector of constants, at any width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C, align(64))]
pub struct AlignedVector(pub [u64; 8]);

/// A check in a row loop.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FaultSite {
    /// The check.
    pub check: Check,
    /// The location of each of the check's details.
    pub details: Vec<DetailRows>,
}

/// The location of one detail of a fault, in the fault area.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DetailRows {
    /// The rows that hold the detail's parts, least significant first.
    pub rows: std::ops::Range<usize>,
    /// The bytes in each part.
    pub size: usize,
}

/// An input or an output.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stream {
    /// The port index.
    pub port: usize,
    /// The bytes in a cell.
    pub size: usize,
    /// Whether the row loop loads its cells.
    pub is_read: bool,
    /// Whether the row loop stores its cells.
    pub is_written: bool,
}

/// The metadata that a launcher needs to call a row loop.
///
/// The call and fault areas are rows of [`LANE_ARRAY_BYTES`](crate::abi::LANE_ARRAY_BYTES) bytes. Row 0
/// holds the mask, and the next rows hold the arguments or details, at `lane_bytes` per lane. The
/// results of a call follow, packed at their own size.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelMetadata {
    /// The vector width.
    pub width: VectorWidth,
    /// The lane size: 8 if a 64-bit value is varying, 1 or 2 if all varying values fit, else 4.
    pub lane_bytes: usize,
    /// The columns in one step: a power of two, up to [`MAX_STEP`](crate::abi::MAX_STEP).
    pub step: usize,
    /// The rows in one step. A tile may have any height, but a multiple of this wastes no work.
    pub rows: u32,
    /// The frame size in bytes.
    pub frame_size: usize,
    /// The maximum stack usage in bytes.
    pub stack_bytes: usize,
    /// The constant pool.
    pub constants: Vec<AlignedVector>,
    /// The windows, whose planes follow those of the ports.
    pub windows: Vec<Window>,
    /// The inputs and outputs.
    pub streams: Vec<Stream>,
    /// The indices of all other ports.
    pub buffers: Vec<usize>,
    /// The indices of the tally ports.
    pub tallies: Vec<usize>,
    /// The maximum that one cell adds to tallies without an overflow check. The launcher merges a
    /// thread's counters before that can wrap. 0 if every addition is checked.
    pub tally_increment: u32,
    /// Whether running a cell is idempotent.
    pub is_repeatable: bool,
    /// Whether results are independent of a cell's position, so that rows can be collapsed.
    pub ignores_position: bool,
    /// Whether any store depends on [`Header::streaming`](crate::abi::Header::streaming).
    pub can_stream: bool,
    /// Whether a row of cells reads down a column of a buffer, as a transposition does.
    pub reads_down: bool,
    /// Whether some loop may run long enough that it polls the stop flag.
    pub polls: bool,
    /// The estimated number of vector operations per 1024 cells.
    pub cost: u64,
    /// The bytes in one cell of each input, output and window.
    pub cell_bytes: u64,
    /// The checks, indexed by status.
    pub faults: Vec<FaultSite>,
    /// The frame offset of the fault area.
    pub fault_area: usize,
    /// The host calls: each function, and the frame offset of its call area.
    pub calls: Vec<(ImportId, u32)>,
}

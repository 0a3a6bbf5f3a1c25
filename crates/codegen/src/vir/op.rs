//! The operations of the vector IR. [`Opcode::signature`] names the operands of each.

use rowforge_ir::Scalar;
use rowforge_ir::op::{AtomicOp, BinaryOp, CompareOp, UnaryOp};

/// The signedness with which an operation reads an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    pub fn of(ty: Scalar) -> Self {
        if ty.is_signed() || ty.is_float() { Self::Signed } else { Self::Unsigned }
    }

    /// The type as which an operation with this signedness reads the graph type `ty`.
    pub fn apply(self, ty: Scalar) -> Scalar {
        if self == Self::Unsigned && ty.is_integer() { ty.unsigned() } else { ty }
    }
}

/// The operation of a node. All are portable, except those in the last section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Opcode {
    Const(u64),
    /// A value that no active lane reads.
    Undefined,

    // The position of the step.
    FramePointer,
    /// The tile's first column.
    ColumnStart,
    ColumnEnd,
    RowEnd,
    /// The number of columns in a step.
    StepLength,
    Row,
    /// The column of the current step's first lane.
    StepStart,
    /// The column of each lane's cell, relative to `StepStart`.
    Lane,
    /// The row of each lane's cell in a 2D lane tile, relative to `Row`.
    LaneRow,
    /// The mask of the lanes that hold this channel, if channels are interleaved.
    IsChannel(u32),

    // Arithmetic.
    Unary(UnaryOp),
    /// Integer division is unsigned, by a nonzero divisor. Shift counts are in range. There is no `Rem`,
    /// and floats have no `Min` or `Max`.
    Binary(BinaryOp, Sign),
    /// Integers have only `Eq` and a signed `Lt`.
    Compare(CompareOp),
    /// `lhs & !rhs`.
    AndNot,
    MulAdd,
    /// The 32 bits from bit `shift`, which is at most 32, of the 64-bit `lhs * rhs + addend`.
    ScaledProduct {
        sign: Sign,
        shift: u8,
    },
    Select,
    /// `if lhs < rhs { lhs } else { rhs }` on floats.
    PseudoMin,
    /// `if lhs > rhs { lhs } else { rhs }` on floats.
    PseudoMax,
    /// One half of the unsigned quotient of two `I64`s that are given as halves. The divisor is nonzero.
    UdivI64Half {
        is_upper: bool,
    },

    // Conversions.
    /// From `I32` to a float, between floats, or from `I64` to `I32`.
    Convert,
    /// From `I32` to `I64`.
    Extend(Sign),
    /// The varying `I64` with the given halves.
    JoinHalves,
    /// From a float to `I32`, toward zero. NaN and underflow give 0 or `i32::MIN`; overflow gives any value.
    Truncate,
    Bitcast,
    /// `count` bytes of an `I32` from byte `first`, zero-extended.
    ExtractBytes {
        first: u8,
        count: u8,
    },
    /// The lowest `bits` of an `I32`, sign-extended.
    SignExtend {
        bits: u8,
    },
    /// Four `I32`s, each saturated to a `u8`, as the bytes of one `I32`.
    PackBytes,

    // Operations across lanes.
    /// Lane `n` of each vector gets lane `(n + parity) / 2`.
    DuplicateLanes,
    /// Whether any lane is nonzero.
    Any,
    FirstLane,
    /// Reverses the lanes of the whole step.
    Reverse,

    // Reads.
    /// Loads one scalar from memory that is constant during the launch.
    LoadUniform {
        offset: i32,
        scalar: Scalar,
    },
    /// Lane `n` reads the cell at `address + displacement + n * size`: the 8 bytes at `offset` or, as an
    /// `I32`, up to 4, which are zero past the end of the cell.
    LoadStrided {
        displacement: i32,
        size: u32,
        offset: u32,
        /// Whether each vector starts halfway through its predecessor, for `DuplicateLanes`.
        overlaps: bool,
    },
    /// Copies `cells` runs of `bytes` from each lane's address to scratch space, and returns the address
    /// of that space. Each lane's share is rounded up to a power of two.
    Gather {
        bytes: u32,
        cells: u32,
        /// The stride of the lanes, if they must be in order instead of shuffled to suit the loads.
        pitch: Option<u32>,
    },
    /// Copies a table to scratch space that is padded to whole vectors, and returns its address.
    CopyTable {
        bytes: u32,
    },
    /// Selects, by the low bits of the index, a 32-bit word of the table's vector at `displacement`.
    PermuteTable {
        displacement: u32,
    },
    /// The address of mutable memory. Reads through it are ordered with effects.
    MemoryToken,
    /// The address of each row of a 2D lane tile. Only strided loads and stores use the node.
    RowAddresses,

    // Values that cross the boundary of a scope.
    Phi,
    /// A loop's counter after its test, with the bounds that give its range.
    Counter {
        inclusive: bool,
    },
    LoopExitValue,
    GuardPhi,

    // Effects.
    /// The inverse of `LoadStrided`. The word of a cell of one or two bytes saturates, with this `sign`.
    StoreStrided {
        displacement: i32,
        size: u32,
        sign: Sign,
        is_output: bool,
    },
    /// Prefetches the cells of one step.
    Prefetch {
        cell_bytes: u32,
    },
    /// A scalar memory access for each active lane, in order. Returns the values that it read.
    LaneAccess(LaneAccess),
    /// Adds to a `u32` counter for every lane. If `is_checked`, an overflow sets the tally's flag.
    Tally {
        is_checked: bool,
    },
    /// Calls the host, and returns the address of the results.
    Call {
        index: u32,
        area: u32,
    },
    /// Fails the launch if its condition is true. The cell is `row_offset` rows below `Row`.
    Fault {
        index: u32,
        row_offset: u8,
    },

    // Operations that only a later pass introduces.
    Narrow(NarrowOp),
    X86(X86Op),
    /// Stores a value for the later [stages](super::ScopeKind::Stage) of this step.
    StageStore,
    StageLoad,
}

/// An operation on two unsigned values that fit 8- or 16-bit lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum NarrowOp {
    SaturatingAdd,
    SaturatingSub,
    /// `(lhs + rhs + 1) >> 1`.
    Average,
    /// `(lhs * rhs) >> shift`, with the `shift` given.
    HighProduct(u8),
}

/// An operation that is selected because x86 has an instruction for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum X86Op {
    /// `vfnmadd`: `-(lhs * rhs) + addend`, rounded once.
    NegatedMulAdd,
    /// `vfmsub`: `lhs * rhs - addend`, rounded once.
    MulSub,
    /// `vpmuldq`, `vpmuludq` or `vpmaddwd`: the product of the lower halves of two lanes. For 32-bit
    /// lanes, the upper half of one operand is zero.
    HalfProduct(Sign),
}

/// The operation of an [`Opcode::LaneAccess`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum LaneAccess {
    Load(Scalar),
    Store(Scalar),
    Atomic(AtomicOp, Sign),
}

impl Opcode {
    /// Whether the node must run even if its result is unused.
    pub fn has_effect(self) -> bool {
        use Opcode::*;
        matches!(self, StoreStrided { .. } | Prefetch { .. } | LaneAccess(_) | Tally { .. })
            || matches!(self, Call { .. } | Fault { .. })
    }

    /// Whether the node is a phi or a result of a scope, instead of one of its items.
    pub fn is_scope_boundary(self) -> bool {
        matches!(self, Self::Phi | Self::LoopExitValue | Self::GuardPhi)
    }

    /// Whether the value is a constant vector whose lanes or parts differ.
    pub fn is_lane_constant(self) -> bool {
        matches!(self, Self::Lane | Self::LaneRow | Self::IsChannel(_))
    }

    /// Whether the result is uniform even if the operands are varying.
    pub fn is_always_uniform(self) -> bool {
        use Opcode::*;
        matches!(self, Any | FirstLane | Gather { .. } | Call { .. } | StageStore)
    }

    /// The compile time of a node with `operand_count` operands, relative to a simple operation.
    pub fn compile_cost(self, operand_count: usize) -> usize {
        match self {
            Self::Gather { .. } | Self::Tally { .. } => 64,
            Self::LaneAccess(_) | Self::Call { .. } | Self::Fault { .. } => 16 + operand_count,
            _ => 1,
        }
    }
}

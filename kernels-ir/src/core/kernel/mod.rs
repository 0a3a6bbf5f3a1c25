//! The IR: scalar SSA values, mutable locals and structured control flow.
//!
//! Vectors, arrays and structs exist only in a kernel's interface; the builder splits them into
//! scalars. `break`, `continue` and `return` are all [`Stmt::Break`]: it leaves a labelled block or
//! loop, and a loop's body and the kernel's body are blocks.

mod globals;
mod imports;
mod interface;
mod verified;

use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use smallvec::SmallVec;

pub use self::globals::{Variable, VariableKind};
pub use self::imports::{AllocationOperand, CallSite, Import, ImportTarget, RuntimeCall};
pub use self::interface::{Binding, Param, Port, PortKind};
pub use self::verified::Kernel;
use crate::id::Table;
use crate::op::{AtomicOp, BinaryOp, CompareOp, Edge, UnaryOp};
use crate::{Scalar, Type, define_id};

define_id!(
    /// Identifies a scalar value.
    ValueId,
    "v"
);
define_id!(
    /// Identifies a mutable scalar, or an array of them.
    LocalId,
    "local"
);
define_id!(
    /// Identifies a block or a loop.
    LabelId,
    "'l"
);
define_id!(
    /// Identifies an input, an output or a buffer.
    PortId,
    "port"
);
define_id!(
    /// Identifies a host function that a kernel calls.
    ImportId,
    "import"
);
define_id!(
    /// Identifies a line of the user's source.
    SiteId,
    "site"
);

/// The contents of a [`Kernel`], which may not have been verified yet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelData {
    /// The name that errors and reports show.
    pub name: Arc<str>,
    /// The uniform parameters, which are stored in one block of bytes.
    pub params: Vec<Param>,
    /// The memory that a launch binds.
    pub ports: Table<PortId, Port>,
    /// The host functions that the kernel calls.
    pub imports: Table<ImportId, Import>,
    /// The globals of the [script](crate::script) that the kernel uses, by name.
    pub globals: BTreeMap<String, Arc<Variable>>,
    /// The accumulator type, if the kernel is part of a [`Reduction`](crate::Reduction).
    pub accumulator: Option<Type>,
    /// Whether the kernel processes cells or merges accumulators.
    pub role: Role,
    /// Whether cells run one at a time, in order. Such a kernel may read what it scatters.
    pub serial: bool,
    /// The constant tables that are indexed at run time.
    pub tables: Vec<u8>,
    /// Every value.
    pub values: Table<ValueId, Inst>,
    /// Every local.
    pub locals: Table<LocalId, Local>,
    /// The source lines that values and checks come from.
    pub sites: Table<SiteId, Site>,
    /// The statements that run for each cell.
    pub body: Vec<Stmt>,
    /// Every scalar of every output cell, stored after the body has run.
    pub stores: Vec<Store>,
}

/// The unit of work of one invocation of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    /// One cell of a launch.
    #[default]
    Cell,
    /// Two accumulators of a reduction, which it merges.
    Combiner,
}

/// A location in the user's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The file name, or the origin of a run-time formula.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: u32,
}

impl From<&Location<'_>> for Site {
    fn from(location: &Location<'_>) -> Self {
        Self { file: location.file().into(), line: location.line() }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.replace(char::is_control, "\u{fffd}"), self.line)
    }
}

/// The transformations that the compiler may apply to float arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Precision {
    /// IEEE 754, with the same bits on every CPU and in the interpreter.
    #[default]
    Full,
    /// Allows fused multiply-adds, reassociation, reciprocals and cheaper maths functions.
    Relaxed,
}

/// The definition of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    /// The operation.
    pub op: Op,
    /// The result type.
    pub ty: Scalar,
    /// The requested precision.
    pub precision: Precision,
    /// The source line.
    pub site: SiteId,
}

/// An axis of a cell's position, or of the view that contains the cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    /// The column.
    X,
    /// The row.
    Y,
    /// The plane.
    Z,
    /// The first array dimension.
    Array0,
    /// The second array dimension.
    Array1,
    /// The third array dimension.
    Array2,
    /// The fourth array dimension.
    Array3,
    /// The mip level of the view. A launch does not range over it.
    Level,
    /// The cube face of the view. A launch does not range over it.
    Face,
}

impl Axis {
    /// Every axis. The first [`RANGED`](Self::RANGED) are those that a launch ranges over.
    pub const ALL: [Self; 9] = {
        use Axis::*;
        [X, Y, Z, Array0, Array1, Array2, Array3, Level, Face]
    };
    /// The number of axes that a launch ranges over.
    pub const RANGED: usize = 7;
}

/// Read-only bytes that are the same for every cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressSpace {
    /// The block of parameters.
    Params,
    /// [`KernelData::tables`].
    Tables,
}

/// A scalar in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The buffer.
    pub port: PortId,
    /// The cell's `i32` coordinates. Those past the buffer's rank are ignored.
    pub at: [ValueId; 3],
    /// The scalar's byte offset in the cell.
    pub offset: u32,
}

/// An element of a local. The `u32` index is clamped to the local's length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    /// The local.
    pub local: LocalId,
    /// The element.
    pub index: ValueId,
}

/// The operation that defines a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A constant, as its bits.
    Const(u64),
    /// The current cell's `i32` coordinate.
    Coord(Axis),
    /// The `i32` size of the whole launch, whatever its range.
    Extent(Axis),
    /// The `i32` size of a buffer along x, y or z.
    Dim(PortId, Axis),
    /// The scalar at an offset in the current cell of an input or, before any store, an output.
    Cell(PortId, u32),
    /// The scalar at an offset in an address space, plus a `u32` number of bytes. The sum is clamped so
    /// that the scalar is inside the space.
    Load(AddressSpace, u32, Option<ValueId>),
    /// A scalar of a buffer, under an edge rule for each axis. An empty buffer reads as zero.
    Read(Address, [Edge; 3]),
    /// The current value of a local.
    Get(Slot),
    /// A unary operation.
    Unary(UnaryOp, ValueId),
    /// A binary operation.
    Binary(BinaryOp, ValueId, ValueId),
    /// A comparison.
    Compare(CompareOp, ValueId, ValueId),
    /// `a * b + c` on floats, rounded once.
    MulAdd(ValueId, ValueId, ValueId),
    /// `if a { b } else { c }`.
    Select(ValueId, ValueId, ValueId),
    /// Rust's `as`.
    Cast(ValueId),
    /// Reinterprets the bits as another number type of the same size.
    Bitcast(ValueId),
    /// A result of the defining statement: a loop counter, the old value of an atomic update, or a
    /// result of a call.
    StmtResult,
}

impl Op {
    /// Whether the value is invariant for a cell. Such a value needs no [`Stmt::Let`] and is in scope
    /// everywhere.
    pub fn is_ambient(&self) -> bool {
        use Op::*;
        matches!(self, Const(_) | Coord(_) | Extent(_) | Dim(..) | Cell(..) | Load(_, _, None))
    }

    /// The operands.
    pub fn operands(mut self) -> SmallVec<ValueId, 3> {
        self.operands_mut().into_iter().map(|operand| *operand).collect()
    }

    /// The operands, for replacement.
    pub fn operands_mut(&mut self) -> SmallVec<&mut ValueId, 3> {
        match self {
            Self::Load(_, _, Some(a)) | Self::Get(Slot { index: a, .. }) => SmallVec::from([a]),
            Self::Unary(_, a) | Self::Cast(a) | Self::Bitcast(a) => SmallVec::from([a]),
            Self::Binary(_, a, b) | Self::Compare(_, a, b) => SmallVec::from([a, b]),
            Self::MulAdd(a, b, c) | Self::Select(a, b, c) => SmallVec::from([a, b, c]),
            Self::Read(address, _) => address.at.iter_mut().collect(),
            _ => SmallVec::new(),
        }
    }
}

/// Which of a reduction kernel's accumulators a local belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccumulatorOperand {
    /// The accumulator that the kernel updates.
    Own,
    /// The read-only accumulator that a combiner merges into its own.
    Other,
}

/// A mutable array of scalars, most often of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Local {
    /// The element type.
    pub ty: Scalar,
    /// The number of elements.
    pub len: u32,
    /// The accumulator and [column](Type::columns) that the local holds. Such a local is not declared,
    /// and keeps its value from cell to cell.
    pub accumulator: Option<(AccumulatorOperand, u32)>,
}

/// The counter of a `for` loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counter {
    /// The counter's value in the body.
    pub value: ValueId,
    /// The first value.
    pub start: ValueId,
    /// The upper bound.
    pub end: ValueId,
    /// Whether the body runs for `end` too.
    pub inclusive: bool,
}

/// The meaning of a failed [`Check`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum FaultKind {
    /// An integer was divided by zero.
    DivisionByZero,
    /// The minimum of a signed integer type was divided by -1.
    DivisionOverflow,
    /// An index was outside the named array or buffer. The details are the index's coordinates and then
    /// the sizes.
    OutOfRange(Arc<str>),
    /// The bounds of a `clamp` were reversed or NaN. The details are the bounds.
    InvalidClamp,
    /// The kernel's own assertion failed, with this message.
    Assertion(Arc<str>),
}

/// A condition that fails the launch where it is false.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Check {
    /// The `bool` condition.
    pub holds: ValueId,
    /// The fault to report.
    pub kind: FaultKind,
    /// The values that the error shows: six at most.
    pub details: Vec<ValueId>,
    /// The name of the kernel that contained the check before fusion.
    pub kernel: Arc<str>,
    /// The source line.
    pub site: SiteId,
}

/// A statement. Effects on buffers clamp their coordinates, and skip an empty buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Stmt {
    /// Computes a value, which is in scope to the end of the enclosing region.
    Let(ValueId),
    /// Brings a local into scope, filled with zeros.
    Declare(LocalId),
    /// Assigns to an element of a local.
    Set(Slot, ValueId),
    /// Stores a scalar in a scatter buffer, or adds it to a tally.
    Write(Address, ValueId),
    /// Updates a scalar of a scatter buffer atomically.
    Atomic {
        /// The update.
        op: AtomicOp,
        /// The scalar.
        address: Address,
        /// The update's operand.
        operand: ValueId,
        /// The value that a `CompareSwap` compares with.
        expected: ValueId,
        /// Receives the scalar's previous value.
        old: ValueId,
    },
    /// Calls the host.
    Call {
        /// The function.
        import: ImportId,
        /// The scalars of the argument.
        arguments: Vec<ValueId>,
        /// Receive the scalars of the result.
        results: Vec<ValueId>,
    },
    /// Fails the launch unless a condition holds.
    Check(Box<Check>),
    /// Runs the first region if the condition holds, else the second.
    If(ValueId, Vec<Stmt>, Vec<Stmt>),
    /// Runs a region once.
    Block(LabelId, Vec<Stmt>),
    /// Runs a region for each value of the counter, or without end if there is none.
    Loop(LabelId, Option<Counter>, Vec<Stmt>),
    /// Continues after the enclosing block or loop with this label.
    Break(LabelId),
}

/// The body of [`Stmt::operands`] and [`Stmt::operands_mut`].
macro_rules! stmt_operands {
    ($stmt:expr, $iter:ident $(, $mut:tt)?) => {
        match $stmt {
            Stmt::Set(Slot { index, .. }, value) => SmallVec::from([index, value]),
            Stmt::Write(address, value) => address.at.$iter().chain([value]).collect(),
            Stmt::Atomic { address, operand, expected, .. } => {
                address.at.$iter().chain([operand, expected]).collect()
            }
            Stmt::Call { arguments, .. } => arguments.$iter().collect(),
            Stmt::Check(check) => check.details.$iter().chain([&$($mut)? check.holds]).collect(),
            Stmt::If(condition, ..) => SmallVec::from([condition]),
            Stmt::Loop(_, Some(Counter { start, end, .. }), _) => SmallVec::from([start, end]),
            _ => SmallVec::new(),
        }
    };
}

impl Stmt {
    /// The directly nested regions.
    pub fn regions(&self) -> SmallVec<&[Stmt], 2> {
        match self {
            Self::If(_, then, otherwise) => SmallVec::from([&then[..], &otherwise[..]]),
            Self::Block(_, body) | Self::Loop(_, _, body) => SmallVec::from([&body[..]]),
            _ => SmallVec::new(),
        }
    }

    /// The directly nested regions, for modification.
    pub fn regions_mut(&mut self) -> SmallVec<&mut Vec<Stmt>, 2> {
        match self {
            Self::If(_, then, otherwise) => SmallVec::from([then, otherwise]),
            Self::Block(_, body) | Self::Loop(_, _, body) => SmallVec::from([body]),
            _ => SmallVec::new(),
        }
    }

    /// The operands of the statement itself. Those of a `Let` are in its [`Op`].
    pub fn operands(&self) -> SmallVec<&ValueId, 5> {
        stmt_operands!(self, iter)
    }

    /// The [operands](Self::operands), for replacement.
    pub fn operands_mut(&mut self) -> SmallVec<&mut ValueId, 5> {
        stmt_operands!(self, iter_mut, mut)
    }
}

/// Calls `visit` on every statement of `region`, and of the regions inside, in order.
pub fn walk<'a>(region: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in region {
        visit(stmt);
        stmt.regions().into_iter().for_each(|inner| walk(inner, visit));
    }
}

/// The final value of one scalar of an output cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Store {
    /// The output.
    pub port: PortId,
    /// The scalar's byte offset in the cell.
    pub offset: u32,
    /// The stored value.
    pub value: ValueId,
}

impl KernelData {
    /// The size in bytes of the block of parameters.
    #[inline]
    pub fn params_size(&self) -> usize {
        self.params.last().map_or(0, |param| param.offset as usize + param.ty.size())
    }

    /// The global called `name`, if the kernel uses it.
    pub fn global(&self, name: &str) -> Option<&Arc<Variable>> {
        self.globals.get(name)
    }

    /// The size in bytes of an address space.
    pub fn space_size(&self, space: AddressSpace) -> usize {
        match space {
            AddressSpace::Params => self.params_size(),
            AddressSpace::Tables => self.tables.len(),
        }
    }
}

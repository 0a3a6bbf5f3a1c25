//! The functions that a kernel calls: host functions and the script runtime.

use super::{Axis, PortId};
use crate::Type;

/// A Rust function of the host that a kernel calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Import {
    /// The function.
    pub callee: ImportTarget,
    /// The argument type. Use a struct or an array for several arguments.
    pub argument: Type,
    /// The result type, if there is a result.
    pub result: Option<Type>,
}

/// The target of an [`Import`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ImportTarget {
    /// The function that the host registered under this name.
    Named(String),
    /// The host's debug callback, with this text.
    Debug(String),
    /// The host's message callback. The argument is a struct of a `u32` id and the data.
    Message,
    /// The runtime of the invokable's script.
    Script(RuntimeCall),
}

/// An operand of a [`RuntimeCall`] that refers to an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AllocationOperand {
    /// A buffer argument of the invokable.
    Port(PortId),
    /// The global with this [index](super::Variable::index).
    Global(usize),
    /// A reference that lasts until the invokable returns.
    Local(usize),
}

/// A call from an invokable into the runtime. Coordinates and sizes are `[i32; 3]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RuntimeCall {
    /// Binds the operand to new, zeroed cells of the type. The argument is their size.
    Create(AllocationOperand, Type),
    /// Binds the first operand to the allocation of the second, or unbinds it. The argument is ignored.
    Assign(AllocationOperand, Option<AllocationOperand>),
    /// Returns the allocation's size, or zeros if the operand is unbound. The argument is ignored.
    Size(AllocationOperand),
    /// Returns the cell at the argument's coordinates.
    Read(AllocationOperand),
    /// Writes a cell. The argument is a struct of the coordinates and the value.
    Write(AllocationOperand),
    /// Runs an entry, and returns its result if the import has a result type. The argument is a struct
    /// with a field for each parameter and a last one of `i32`s: the extent, then the start and end of
    /// each range.
    Call(Box<CallSite>),
}

/// The static part of a [`RuntimeCall::Call`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallSite {
    /// The index of the global that holds the entry's script; `None` for the caller's own.
    pub script: Option<usize>,
    /// The entry's name.
    pub entry: String,
    /// The memory that the entry reads.
    pub sources: Vec<AllocationOperand>,
    /// The memory that the entry writes.
    pub targets: Vec<AllocationOperand>,
    /// Whether the argument's extent applies.
    pub has_extent: bool,
    /// The axis of each range.
    pub ranges: Vec<Axis>,
    /// The index of the global that receives the result.
    pub result_into: Option<usize>,
}

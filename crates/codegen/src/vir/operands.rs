//! Named access to the operands of a node.

use super::{Args, NodeId, VectorNode};

/// The operand positions of a phi, and of a scope's result, for code that handles lists of them.
pub const INITIAL: usize = 0;
pub const BACKEDGE: usize = 1;
pub const INSIDE: usize = 0;
pub const SKIPPED: usize = 1;

impl VectorNode {
    /// All `N` operands, for destructuring.
    pub fn operands<const N: usize>(&self) -> [NodeId; N] {
        *self.args.as_array().expect("the opcode has `N` operands")
    }
}

macro_rules! operand_accessors {
    ($($(#[$doc:meta])* $name:ident = $position:expr),*) => {
        impl VectorNode {
            $($(#[$doc])* pub fn $name(&self) -> NodeId { self.args[$position] })*
        }
    };
}

operand_accessors! {
    /// The operand of a unary operation, or the value inside the scope of a `LoopExitValue` or `GuardPhi`.
    input = 0,
    address = 0, lhs = 0, rhs = 1,
    /// A phi's value on entry to its loop.
    initial = INITIAL,
    /// A phi's value in the next iteration.
    backedge = BACKEDGE
}

/// Declares views of operand lists that consist of fixed operands and a variadic tail.
macro_rules! variadic_operands {
    ($($(#[$doc:meta])* $name:ident { $($field:ident),*; $tail:ident })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'a> { $(pub $field: NodeId,)* pub $tail: &'a [NodeId] }

        impl<'a> $name<'a> {
            pub fn new(args: &'a [NodeId]) -> Self {
                let (&[$($field),*], $tail) = args.split_first_chunk().expect("the fixed operands");
                Self { $($field,)* $tail }
            }

            pub fn to_args(self) -> Args {
                [$(self.$field),*].iter().chain(self.$tail).copied().collect()
            }
        }
    )*};
}

variadic_operands! {
    /// Each lane reads at `base + offsets`. For a buffer, `fallback` is a [`GatherFallback`].
    GatherOperands { base, offsets; fallback }
    /// If `is_irregular`, the 32-bit offsets are invalid and `terms`, which are pairs of index and stride,
    /// give the address. For several cells, the last index counts up and is clamped to `last_column`.
    GatherFallback { is_irregular, last_column; terms }
    /// Each lane in `mask` accesses `base` plus `terms`, which are pairs of index and stride.
    LaneAccessOperands { mask, value, expected, base; terms }
    /// `location` is the mask of the failing lanes, or a column if `details` describe one cell.
    FaultOperands { condition, location; details }
    /// `words` are the 4- or 8-byte words of a cell, in order.
    StoreOperands { address; words }
}

impl GatherFallback<'_> {
    /// The stride of the outer axis, if exactly two coordinates are varying.
    pub fn row_stride(self) -> Option<NodeId> {
        self.terms.as_array().map(|&[_row, row_stride, _column, _column_stride]| row_stride)
    }
}

//! Approximate node costs for any recent core, used only to rank alternatives.

use rowforge_ir::op::{BinaryOp::*, UnaryOp};

use crate::VectorWidth;
use crate::vir::{Opcode::*, *};

/// A core runs about this many vector operations in a cycle.
pub const OPERATIONS_PER_CYCLE: u32 = 3;

/// The work of the arithmetic units and of the load units, which run in parallel. One unit is the time
/// of a simple operation.
#[derive(Clone, Copy, Default)]
pub struct NodeCost {
    pub operations: u64,
    pub loads: u64,
}

impl NodeCost {
    /// The cost of one part of `node`, in the step scope.
    pub fn of(node: &VectorNode, lane_bytes: usize, width: VectorWidth) -> Self {
        let (lane, lanes) = (lane_bytes as u64, (width.bytes() / lane_bytes) as u64);
        // Each word of a cell that is larger than a lane takes shuffles.
        let shuffles = |size: u32| match u64::from(size) {
            size if size == lane => 0,
            size if size < lane => 1 + u64::from(size == 3),
            size if size.is_power_of_two() && size <= 16 => 3 + size / 8,
            _ => 8,
        };
        let (operations, loads) = match node.op {
            LoadStrided { size, .. } => (shuffles(size), 2),
            StoreStrided { size, .. } => {
                ((2 + shuffles(size)) * StoreOperands::new(&node.args).words.len() as u64, 0)
            }
            Gather { .. } | LaneAccess(_) | Tally { .. } => (2 * lanes, 3 * lanes),
            Call { .. } => (40 * lanes, 0),
            StageStore | Any => (1, 0),
            _ if !node.varying => (0, 0),
            StageLoad => (0, 2),
            Bitcast => (0, 0),
            PackBytes => (4, 0),
            ScaledProduct { .. } => (7, 0),
            Binary(Div, _) | UdivI64Half { .. } if node.ty.is_integer() => (20 * lanes, 0),
            Binary(Div, _) | Unary(UnaryOp::Sqrt) => (12, 0),
            _ => (1, 0),
        };
        Self { operations, loads }
    }

    pub fn add(&mut self, other: Self, weight: u64) {
        self.operations = self.operations.saturating_add(other.operations.saturating_mul(weight));
        self.loads = self.loads.saturating_add(other.loads.saturating_mul(weight));
    }

    /// The total time, given that arithmetic and loads overlap imperfectly.
    pub fn time(self) -> u64 {
        self.operations.max(self.loads).saturating_add(self.operations.min(self.loads) / 4)
    }
}

/// The cycles until the result of `node` can be used.
pub fn latency(node: &VectorNode) -> u32 {
    match node.op {
        Bitcast | LoadStrided { .. } => 0,
        Gather { .. } | LaneAccess(_) | Call { .. } => 40,
        Binary(Div, _) | Unary(UnaryOp::Sqrt) => 14,
        ScaledProduct { .. } => 10,
        Binary(Mul, _) | X86(X86Op::HalfProduct(_)) | Truncate | Compare(_) | Any | PackBytes => 4,
        _ if node.ty.is_float() => 4,
        _ => 2,
    }
}

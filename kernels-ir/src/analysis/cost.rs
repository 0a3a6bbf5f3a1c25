//! Estimates of how often statements run, and of the work for one cell.

use crate::id::Table;
use crate::kernel::*;
use crate::op::{BinaryOp, UnaryOp};

/// The assumed trip count of a loop whose bounds are not constant.
const DEFAULT_TRIP_COUNT: u64 = 16;
/// The cost of a division or a square root, in simple operations.
const DIVISION_COST: u64 = 8;

impl KernelData {
    /// The number of values that `counter` takes, if its bounds are constant.
    pub fn trip_count(&self, counter: Counter) -> Option<u64> {
        let constant = |value: ValueId| match self.values[value] {
            Inst { op: Op::Const(bits), ty, .. } => Some(ty.integer(bits)),
            _ => None,
        };
        let end = constant(counter.end)? + i128::from(counter.inclusive);
        (end - constant(counter.start)?).max(0).try_into().ok()
    }
}

/// As [`walk`], with an estimate of how often each statement runs if `region` runs `frequency` times.
pub(super) fn walk_with_frequency(
    kernel: &KernelData,
    region: &[Stmt],
    frequency: u64,
    visit: &mut impl FnMut(&Stmt, u64),
) {
    for stmt in region {
        visit(stmt, frequency);
        let trip_count = match *stmt {
            Stmt::Loop(_, counter, _) => {
                counter.and_then(|counter| kernel.trip_count(counter)).unwrap_or(DEFAULT_TRIP_COUNT)
            }
            _ => 1,
        };
        for inner in stmt.regions() {
            walk_with_frequency(kernel, inner, frequency.saturating_mul(trip_count), visit);
        }
    }
}

/// The approximate number of operations for each cell, without those that are uniform along a row.
pub(crate) fn estimate_cost(kernel: &KernelData) -> u64 {
    let is_varying_source = |inst: &Inst| {
        matches!(inst.op, Op::Cell(..) | Op::Coord(Axis::X) | Op::Get(_) | Op::StmtResult)
    };
    let mut is_varying: Table<ValueId, _> = kernel.values.values().map(is_varying_source).collect();
    let mut total = 0u64;
    walk_with_frequency(kernel, &kernel.body, 1, &mut |stmt, frequency| {
        let Stmt::Let(value) = *stmt else { return };
        let op = kernel.values[value].op;
        is_varying[value] |= op.operands().iter().any(|&operand| is_varying[operand]);
        let cost = match op {
            _ if !is_varying[value] => 0,
            Op::Binary(BinaryOp::Div | BinaryOp::Rem, ..) | Op::Unary(UnaryOp::Sqrt, _) => {
                DIVISION_COST
            }
            _ => 1,
        };
        total = total.saturating_add(frequency.saturating_mul(cost));
    });
    total
}

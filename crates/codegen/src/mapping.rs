//! Chooses the mapping of cells to lanes, by comparing the costs of the applicable mappings.

use rowforge_ir::Scalar;
use rowforge_ir::kernel::{self, Axis, Kernel};

use crate::abi::MAX_STEP;
use crate::passes::{self, Candidate};
use crate::vectorize::{LaneMapping, VectorKernel, vectorize};
use crate::vir::Opcode;
use crate::{CompileError, Target, VectorWidth};

/// The maximum number of operations in a multi-row step, which bounds compile time.
const MAX_MULTIROW_SIZE: usize = 1200;
/// The maximum kernel size for which splitting 64-bit integers is tried.
const MAX_SPLIT_SIZE: usize = 20_000;

/// Runs the [passes] for each applicable mapping, and returns the cheapest result.
pub fn choose_mapping(
    kernel: &Kernel,
    target: &Target,
    width: VectorWidth,
) -> Result<Candidate, CompileError> {
    let mut best = passes::run(kernel, LaneMapping::plain(width), target)?;
    if !target.optimises() {
        return Ok(best);
    }
    // Replaces `best` if `mapping` is within the size limit and `is_better`. Returns whether it did.
    let try_mapping = |best: &mut Candidate, mapping, is_better: &dyn Fn(&Candidate) -> bool| {
        let result = passes::run(kernel, mapping, target);
        match result {
            Err(CompileError::Invalid(_)) => Ok(false),
            _ => result.map(|other| is_better(&other).then(|| *best = other).is_some()),
        }
    };
    if may_gain_from_halves(kernel, &best) {
        let (split, cost) =
            (LaneMapping { split_i64: true, ..best.vectorized.mapping }, best.schedule.cell_cost());
        try_mapping(&mut best, split, &|other| other.schedule.cell_cost() < cost)?;
    }
    let Candidate {
        vectorized: VectorKernel { mapping: base, ref mut accesses, .. },
        ref schedule,
    } = best;
    // A host function may serialise cells, and a step then need not start at accumulator lane 0.
    if kernel.accumulator.is_some() && kernel.imports.is_empty() && schedule.step() * 2 >= MAX_STEP
    {
        let promoted = LaneMapping { promote_accumulators: true, ..base };
        return try_mapping(&mut best, promoted, &|other| other.schedule.step() == MAX_STEP)
            .map(|_| best);
    } else if !schedule.is_pure {
        return Ok(best);
    }
    // The channel analysis does not cover reads without a window. Another mapping may give such a read
    // a window, if its index folds in later rows, and each lane would then read its own channel.
    let unwindowed = std::mem::take(&mut accesses.unwindowed);
    // Costs are approximate, so a mapping must cost at most `percent` of the best to replace it.
    let try_cheaper = |best: &mut Candidate, mapping: LaneMapping, percent: u64| {
        let limit = best.schedule.cell_cost().saturating_mul(percent) / 100;
        try_mapping(best, mapping, &|Candidate { vectorized, schedule }| {
            (schedule.is_pure && schedule.cell_cost() <= limit)
                && (!mapping.tile_2d || schedule.stages == 1)
                && (mapping.channels == 1 || vectorized.accesses.windowed.is_disjoint(&unwindowed))
        })
    };
    // A kernel that does not use y is likely to run over a single row.
    let is_planar = kernel.values.values().any(|inst| inst.op == kernel::Op::Coord(Axis::Y));
    if schedule.diverges && schedule.part_count > 1 && is_planar && accesses.windows.is_empty() {
        return try_cheaper(&mut best, LaneMapping { tile_2d: true, ..base }, 110).map(|_| best);
    }
    // Rows past the end of a tile run too, and a loop might not terminate on them.
    let shares_rows = !schedule.polls && accesses.windows.iter().any(|window| window.spans_rows());
    // Interleaved channels would be gathered one at a time.
    let only_gathers = schedule.stages > 1 && accesses.windows.is_empty();
    if let Some(channels) = best.vectorized.independent_channels.filter(|_| !only_gathers) {
        // Less code per row allows more rows per step.
        let percent = if shares_rows { 115 } else { 90 };
        try_cheaper(&mut best, LaneMapping { channels, ..base }, percent)?;
    }
    let (single, size) = (best.vectorized.mapping, best.schedule.size / best.schedule.part_count);
    for rows in [4, 2] {
        if shares_rows
            && size * rows as usize <= MAX_MULTIROW_SIZE
            && try_cheaper(&mut best, LaneMapping { rows, ..single }, 90)?
            && !best.schedule.spills
        {
            break;
        }
    }
    Ok(best)
}

/// Whether some `I64` is varying, and either no other value needs 64-bit lanes or it may be an index.
fn may_gain_from_halves(kernel: &Kernel, Candidate { vectorized, schedule }: &Candidate) -> bool {
    let mut nodes = vectorized.graph.nodes.iter().filter(|&(id, _)| schedule.is_live[id]);
    let is_wide_data = |inst: &kernel::Inst| match inst.op {
        kernel::Op::Cell(..) => inst.ty.size() == 8,
        op => inst.ty == Scalar::F64 && !op.is_ambient(),
    };
    (schedule.lane_bytes == 8 && schedule.size <= MAX_SPLIT_SIZE)
        && nodes.clone().any(|(_, node)| node.varying && node.ty == Scalar::I64)
        && (!kernel.values.values().any(is_wide_data)
            || nodes.any(|(_, node)| matches!(node.op, Opcode::Gather { .. })))
}

/// Whether each output channel of `kernel` depends only on the same input channel. The kernel then runs
/// fastest on interleaved images, and otherwise on planar ones.
pub fn has_independent_channels(kernel: &Kernel) -> bool {
    let vectorized = vectorize(kernel, LaneMapping::plain(VectorWidth::Bits128));
    vectorized.is_some_and(|it| it.independent_channels.is_some())
}

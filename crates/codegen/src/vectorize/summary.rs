//! Summaries of loops and blocks, which if-conversion needs before it enters them.

use rowforge_ir::kernel::{Kernel, LabelId, LocalId, Op, Stmt};
use rustc_hash::FxHashMap;

#[derive(Clone, Debug, Default)]
pub struct RegionSummary {
    /// The outer locals that the region assigns.
    pub assigned: Vec<LocalId>,
    /// The outer labels that the region breaks to.
    pub escapes: Vec<LabelId>,
    /// Whether the region breaks to its own label.
    pub has_break: bool,
    pub has_loop: bool,
    /// The number of statements, with short loops unrolled.
    pub size: usize,
}

/// The maximum trip count of a loop that is unrolled.
pub const MAX_UNROLL_TRIP_COUNT: u64 = 32;

pub fn summarize(kernel: &Kernel) -> FxHashMap<LabelId, RegionSummary> {
    let mut summaries = FxHashMap::default();
    summarize_region(kernel, &kernel.body, &mut summaries);
    summaries
}

fn summarize_region(
    kernel: &Kernel,
    body: &[Stmt],
    summaries: &mut FxHashMap<LabelId, RegionSummary>,
) -> RegionSummary {
    let (mut whole, mut declared) = (RegionSummary::default(), Vec::new());
    for stmt in body {
        match stmt {
            Stmt::Declare(local) => declared.push(*local),
            Stmt::Set(slot, _) => whole.assigned.push(slot.local),
            Stmt::Break(label) => whole.escapes.push(*label),
            _ => whole.size += 1,
        }
        for inner in stmt.regions() {
            let mut inner = summarize_region(kernel, inner, summaries);
            if let Stmt::Block(label, _) | Stmt::Loop(label, ..) = stmt {
                inner.has_break = inner.escapes.contains(label);
                inner.escapes.retain(|other| other != label);
                summaries.insert(*label, inner.clone());
            }
            if let Stmt::Loop(_, counter, _) = stmt {
                inner.has_loop = true;
                // With `Option::filter`, LLVM branches on the payload of `None`, which Valgrind reports.
                let trip_count = counter.and_then(|it| kernel.trip_count(it)).unwrap_or(1).max(1);
                if trip_count <= MAX_UNROLL_TRIP_COUNT {
                    inner.size = inner.size.saturating_mul(trip_count as usize);
                }
            }
            whole.assigned.extend(inner.assigned);
            whole.escapes.extend(inner.escapes);
            whole.has_loop |= inner.has_loop;
            whole.size = whole.size.saturating_add(inner.size).min(usize::MAX / 2);
        }
    }
    declared.sort_unstable();
    whole.assigned.retain(|local| declared.binary_search(local).is_err());
    whole.assigned.sort_unstable();
    whole.assigned.dedup();
    whole.escapes.sort_unstable();
    whole.escapes.dedup();
    whole
}

/// Whether `region` is expensive enough for a guard that skips it when no lane is live.
pub fn is_expensive(kernel: &Kernel, region: &[Stmt]) -> bool {
    /// A mispredicted branch costs about this many vector operations.
    const BRANCH_SKIP_THRESHOLD: usize = 24;

    fn subtract_cost(kernel: &Kernel, region: &[Stmt], budget: usize) -> Option<usize> {
        region.iter().try_fold(budget, |budget, stmt| {
            let cost = match stmt {
                Stmt::Declare(_) | Stmt::Set(..) | Stmt::Break(_) => 0,
                Stmt::Let(value) if matches!(kernel.values[*value].op, Op::Read(..)) => 4,
                Stmt::Let(_) | Stmt::Check(_) | Stmt::If(..) | Stmt::Block(..) => 1,
                _ => BRANCH_SKIP_THRESHOLD,
            };
            let budget = budget.checked_sub(cost).filter(|&left| left > 0)?;
            stmt.regions()
                .iter()
                .try_fold(budget, |budget, inner| subtract_cost(kernel, inner, budget))
        })
    }
    subtract_cost(kernel, region, BRANCH_SKIP_THRESHOLD).is_none()
}

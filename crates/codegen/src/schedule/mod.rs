//! Decides the order of the nodes, the interleave factor, and which values stay in registers.

mod cost;
mod interleave;
mod list_scheduler;
mod live_intervals;
mod loads;
mod prespill;

use rowforge_ir::Scalar;
use rowforge_ir::id::Table;

use self::interleave::{InterleaveSearch, Interleaving};
use self::live_intervals::{LiveInterval, STEP_WEIGHT};
use self::loads::LoadPlan;
pub use self::prespill::Location;
use crate::VectorWidth;

use crate::passes::roll_cold_paths::RolledGuards;
use crate::vectorize::{LaneMapping, VectorKernel};
use crate::vir::*;

pub struct Schedule {
    pub width: VectorWidth,
    pub lane_bytes: usize,
    /// The interleave factor: the number of vectors, or parts, per value and step.
    pub part_count: usize,
    /// As in the [`LaneMapping`].
    pub channels: usize,
    pub tile_2d: bool,
    /// The rows in one step.
    pub rows: u32,
    pub is_live: Table<NodeId, bool>,
    pub order: Table<ScopeId, Vec<ScopeItem>>,
    /// The number of pipeline [stages](ScopeKind::Stage).
    pub stages: usize,
    /// The scopes that are emitted one part at a time.
    pub is_emitted_per_vector: Table<ScopeId, bool>,
    /// The guards that are emitted as a loop over the parts, with their varying operands.
    pub rolled: RolledGuards,
    pub intervals: Table<NodeId, LiveInterval>,
    pub locations: Table<NodeId, Location>,
    pub is_scalar_spilled: Table<NodeId, bool>,
    /// Whether the register pressure exceeds the register count.
    pub spills: bool,
    pub polls: bool,
    /// Whether some loop has a divergent exit.
    pub diverges: bool,
    /// Whether storing outputs is a cell's only effect.
    pub is_pure: bool,
    pub loads: LoadPlan,
    /// The number of simultaneously live vectors, ignoring brief peaks.
    pub pressure: usize,
    /// The operations in a step.
    pub size: usize,
    /// The estimated time of a step, in operations.
    cost: u64,
}

impl Schedule {
    /// The lanes in one vector.
    pub fn lanes(&self) -> usize {
        self.width.bytes() / self.lane_bytes
    }

    /// The columns in one step.
    pub fn step(&self) -> usize {
        if self.tile_2d { self.lanes() } else { self.lanes() * self.part_count / self.channels }
    }

    /// The estimated time of 1024 cells, in operations.
    pub fn cell_cost(&self) -> u64 {
        self.cost.saturating_mul(1024) / (self.step() as u64 * u64::from(self.rows))
    }
}

/// Schedules a graph that the passes have prepared. `rolled` has the rolled guards and their size.
pub fn schedule(
    vectorized: &VectorKernel,
    live: Liveness,
    lane_bytes: usize,
    stages: usize,
    (rolled, rolled_size): (RolledGuards, usize),
    interleaves: bool,
) -> Schedule {
    let (graph, LaneMapping { width, channels, rows, tile_2d, .. }) =
        (&vectorized.graph, vectorized.mapping);
    let search = InterleaveSearch { vectorized, live: &live, lane_bytes, stages, rolled_size };
    let Interleaving { part_count, order, usage, loads, locations, pressure, size, spills, .. } =
        search.interleave(interleaves);

    let mut is_in_step = graph.scopes.parallel(false);
    graph.subtree(graph.step()).into_iter().for_each(|scope| is_in_step[scope] = true);
    let is_impure = |(id, node): (NodeId, &VectorNode)| match node.op {
        Opcode::StoreStrided { is_output: true, .. } | Opcode::Prefetch { .. } => false,
        Opcode::Fault { .. } if !is_in_step[node.scope] => false,
        op => op.has_effect() && live.nodes[id],
    };
    let is_loop_mask = |(id, node): (NodeId, &VectorNode)| {
        let is_mask_phi = node.op == Opcode::Phi && node.ty == Scalar::Bool && node.varying;
        is_mask_phi && live.nodes[id] && graph.depth(id) > STEP_DEPTH
    };
    Schedule {
        width,
        lane_bytes,
        part_count,
        channels: channels as usize,
        tile_2d,
        rows: if tile_2d { part_count as u32 } else { rows },
        locations,
        stages,
        diverges: graph.nodes.iter().any(is_loop_mask),
        polls: graph.scopes.values().any(|scope| scope.kind == ScopeKind::Loop { polls: true }),
        is_pure: !graph.nodes.iter().any(is_impure),
        cost: (loads.cost.time() / STEP_WEIGHT).saturating_add(spills as u64),
        loads,
        spills: spills > 0,
        is_scalar_spilled: prespill::find_spilled_scalars(graph, &usage),
        size: part_count * size,
        pressure,
        rolled,
        intervals: usage.intervals,
        is_emitted_per_vector: usage.is_emitted_per_vector,
        is_live: live.nodes,
        order,
    }
}

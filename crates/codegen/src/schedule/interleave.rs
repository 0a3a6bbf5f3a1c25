//! Chooses the interleave factor: the largest that register pressure and compile time allow.

use rowforge_ir::id::Table;

use super::list_scheduler::order;
use super::live_intervals::LiveIntervals;
use super::loads::LoadPlan;
use super::prespill::{Location, LocationAssigner};
use crate::VectorWidth;
use crate::abi::MAX_STEP;
use crate::vectorize::VectorKernel;
use crate::vir::*;

/// The maximum number of operations after interleaving, which bounds compile time.
const MAX_SIZE: usize = 640;
/// The stages around a gather overlap only if several fit the core's instruction window, so a step of
/// `MAX_STEP` lanes is limited to this many operations.
const MAX_GATHERING_SIZE: usize = 400;

/// A dependence chain of this many cycles fills the instruction window, so a second part then justifies
/// this many more spills.
const LONG_CHAIN: u32 = 120;
const SPILLS_FOR_LONG_CHAIN: usize = 10;

struct PressureLimits {
    /// The number of live vectors that the scheduler aims for, and the maximum.
    target: usize,
    limit: usize,
    /// A value computed more than this many cycles before its use only occupies a register.
    slack: u32,
}

const SIXTEEN_REGISTERS: PressureLimits = PressureLimits { target: 8, limit: 18, slack: 8 };
const THIRTY_TWO_REGISTERS: PressureLimits = PressureLimits { target: 16, limit: 26, slack: 20 };

pub struct InterleaveSearch<'a> {
    pub vectorized: &'a VectorKernel,
    pub live: &'a Liveness,
    pub lane_bytes: usize,
    pub stages: usize,
    /// The number of operations that interleaving does not replicate.
    pub rolled_size: usize,
}

pub struct Interleaving {
    /// Whether the register pressure is acceptable.
    fits: bool,
    pub part_count: usize,
    pub order: Table<ScopeId, Vec<ScopeItem>>,
    pub usage: LiveIntervals,
    /// The load plan, whose cost includes all other operations.
    pub loads: LoadPlan,
    pub locations: Table<NodeId, Location>,
    pub pressure: usize,
    /// The number of operations per part.
    pub size: usize,
    /// The estimated number of spill and reload operations.
    pub spills: usize,
}

impl InterleaveSearch<'_> {
    pub fn interleave(&self, interleaves: bool) -> Interleaving {
        let mapping = self.vectorized.mapping;
        let (lanes, channels) =
            (mapping.width.bytes() / self.lane_bytes, mapping.channels as usize);
        // A step covers whole cells, so three channels need a multiple of three parts.
        let (choices, min_parts): (&[usize], _) = match channels {
            3 => (&[6], 3),
            _ if interleaves && self.has_pairs() => (&[4], 2),
            _ => (&[4, 2], channels.div_ceil(lanes)),
        };
        let mut size = 0;
        for &part_count in choices.iter().filter(|&&count| interleaves && count > min_parts) {
            let max_size = self.max_size(lanes * part_count);
            if part_count * size <= max_size && lanes * part_count <= MAX_STEP * channels {
                let attempt = self.schedule_with(part_count);
                size = attempt.size;
                if attempt.fits && part_count * size <= max_size {
                    return attempt;
                }
            }
        }
        self.schedule_with(min_parts)
    }

    fn max_size(&self, lanes: usize) -> usize {
        if self.stages > 2 && lanes >= MAX_STEP { MAX_GATHERING_SIZE } else { MAX_SIZE }
    }

    fn has_upper_registers(&self) -> bool {
        self.vectorized.mapping.width == VectorWidth::Bits512
    }

    fn pressure_limits(&self) -> PressureLimits {
        if self.has_upper_registers() { THIRTY_TWO_REGISTERS } else { SIXTEEN_REGISTERS }
    }

    /// Whether some load or store moves two parts at a time.
    fn has_pairs(&self) -> bool {
        let is_odd = |(id, node): (NodeId, &VectorNode)| match node.op {
            Opcode::LoadStrided { size, .. } | Opcode::StoreStrided { size, .. } => {
                size % 2 == 1 && self.live.nodes[id]
            }
            _ => false,
        };
        let is_wide = self.vectorized.mapping.width != VectorWidth::Bits128;
        is_wide && self.lane_bytes == 8 && self.vectorized.graph.nodes.iter().any(is_odd)
    }

    /// Just-in-time scheduling suits long chains. Near the register limit, source order may be better,
    /// because it finishes one row of a stencil before it starts the next.
    fn schedule_with(&self, part_count: usize) -> Interleaving {
        let PressureLimits { target, limit, slack } = self.pressure_limits();
        let just_in_time = self.schedule_with_slack(part_count, slack);
        let is_close = ((target + limit) / 2..limit * 3 / 2).contains(&just_in_time.pressure);
        let eager = (is_close && self.vectorized.mapping.rows > 1)
            .then(|| self.schedule_with_slack(part_count, u32::MAX));
        eager.filter(|eager| eager.pressure < just_in_time.pressure).unwrap_or(just_in_time)
    }

    fn schedule_with_slack(&self, part_count: usize, slack: u32) -> Interleaving {
        let (graph, width) = (&self.vectorized.graph, self.vectorized.mapping.width);
        let PressureLimits { target, limit, .. } = self.pressure_limits();
        let (order, longest_chain) =
            order(self.vectorized, self.live, part_count, target / part_count, slack);
        let usage = LiveIntervals::of(graph, &self.live.nodes, &order, self.lane_bytes, width);
        let costed = |slides| {
            let mut loads = LoadPlan::new(graph, &usage, part_count, width, slides);
            loads.cost.add(usage.cost, part_count as u64);
            loads
        };
        let unslid = costed(false);
        let slid = self.has_upper_registers().then(|| costed(true));
        let loads = slid.filter(|slid| slid.cost.time() < unslid.cost.time()).unwrap_or(unslid);
        let locations = LocationAssigner::new(graph, &usage, part_count, &loads.kept_ranges);
        let (pressure, size) =
            (locations.min_pressure, usage.weights.len().saturating_sub(self.rolled_size));
        let locations = locations.assign(self.has_upper_registers());
        let spills = pressure.saturating_sub(limit) * size / limit;
        let is_latency_bound = part_count == 2 && longest_chain > LONG_CHAIN;
        let fits = pressure <= limit + if is_latency_bound { SPILLS_FOR_LONG_CHAIN } else { 0 };
        Interleaving { fits, part_count, order, usage, loads, locations, pressure, size, spills }
    }
}

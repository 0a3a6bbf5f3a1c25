//! Pre-spilling: chooses which values get Cranelift's sixteen vector registers.
//!
//! Cranelift allocates best when nothing has to spill. So long-lived, rarely used values get frame
//! slots in advance, and under AVX-512 the widener promotes the most used slots to registers.

use std::cmp::Reverse;
use std::ops::Range;

use rowforge_ir::id::Table;

use super::live_intervals::{LiveIntervals, STEP_WEIGHT};
use crate::vir::{Opcode::*, *};

/// The number of Cranelift's vector registers that temporaries do not need.
const LOWER_REGISTERS: usize = 14;
/// The number of additional registers under AVX-512.
const UPPER_REGISTERS: usize = 15;

/// The number of general registers available for row invariants.
const SCALAR_REGISTERS: usize = 6;

/// The location of a value's vector form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// No location is assigned: the value has no vector use, or Cranelift allocates it.
    Unassigned,
    Register,
    /// A frame slot that the widener may promote to a register.
    Private,
    Memory,
    /// The slot of this phi, whose back-edge value the node is.
    PhiSlot(NodeId),
}

pub struct LocationAssigner<'a> {
    graph: &'a VectorGraph,
    usage: &'a LiveIntervals,
    part_count: usize,
    /// The position ranges during which a shared load occupies a register.
    kept_ranges: &'a [Range<usize>],
    /// The varying values.
    values: Vec<NodeId>,
    locations: Table<NodeId, Location>,
    /// The register pressure after spilling every value that is cheap to spill.
    pub min_pressure: usize,
}

impl<'a> LocationAssigner<'a> {
    pub fn new(
        graph: &'a VectorGraph,
        usage: &'a LiveIntervals,
        part_count: usize,
        kept_ranges: &'a [Range<usize>],
    ) -> Self {
        let needs_register = |&id: &NodeId| {
            graph[id].varying && usage.intervals[id].uses > 0 && graph.depth(id) >= STEP_DEPTH
        };
        let values = graph.nodes.iter().map(|(id, _)| id).filter(needs_register).collect();
        let locations = graph.nodes.parallel(Location::Unassigned);
        let mut this =
            Self { graph, usage, part_count, kept_ranges, values, locations, min_pressure: 0 };
        this.min_pressure = this.pressure();
        if this.min_pressure > LOWER_REGISTERS && !usage.loops.is_empty() {
            this.spill_values(|this, id| {
                this.is_live_across_loop(id) || this.is_exit_value_only(id)
            });
            this.min_pressure = this.pressure();
        }
        this
    }

    pub fn assign(mut self, has_upper: bool) -> Table<NodeId, Location> {
        let (mut needed, usage) = (self.min_pressure, self.usage);
        if has_upper && needed > LOWER_REGISTERS && !usage.loops.is_empty() {
            let mut phis: Vec<_> =
                self.values.iter().copied().filter(|&id| self.is_updated_in_place(id)).collect();
            phis.sort_unstable_by_key(|&phi| {
                (Reverse(self.graph.depth(phi)), usage.intervals[phi].uses, phi)
            });
            let excess = (needed - LOWER_REGISTERS).div_ceil(self.part_count);
            phis.truncate(excess.min(UPPER_REGISTERS / self.part_count));
            self.spill_values(|_, id| phis.contains(&id));
            needed = self.pressure();
        }
        let all = LOWER_REGISTERS + if has_upper { UPPER_REGISTERS } else { 0 };
        let [lower, all] = [LOWER_REGISTERS, all].map(|count| count.saturating_sub(needed));
        self.assign_invariant_registers(lower, all);
        self.locations
    }

    fn spill_values(&mut self, is_chosen: impl Fn(&Self, NodeId) -> bool) {
        let chosen: Vec<_> =
            self.values.iter().copied().filter(|&id| is_chosen(self, id)).collect();
        for id in chosen {
            // A phi shares its slot with its back-edge value.
            let value = if self.graph[id].op == Phi { self.graph[id].backedge() } else { id };
            if self.locations[value] == Location::Unassigned {
                self.locations[value] = Location::PhiSlot(id);
                self.locations[id] = Location::Private;
            }
        }
    }

    fn is_live_across_loop(&self, id: NodeId) -> bool {
        let (interval, loops) = (self.usage.intervals[id], &self.usage.loops);
        let next = loops.get(loops.partition_point(|span| span.start < interval.start));
        self.graph[id].op != Phi && next.is_some_and(|span| span.end <= interval.end)
    }

    /// Whether `id` is a phi that is dead once its back-edge value is computed.
    fn is_updated_in_place(&self, id: NodeId) -> bool {
        let (node, intervals) = (&self.graph[id], &self.usage.intervals);
        let (Phi, &[_, next]) = (node.op, &node.args[..]) else { return false };
        matches!(self.graph.scopes[node.scope].kind, ScopeKind::Loop { .. })
            && self.locations[id] == Location::Unassigned
            && (self.graph[next].scope, self.graph[next].varying) == (node.scope, true)
            && intervals[id].end < intervals[next].start
    }

    /// Whether `id` is a phi that only preserves a result for the lanes that have exited.
    fn is_exit_value_only(&self, id: NodeId) -> bool {
        let is_select = || self.graph[self.graph[id].backedge()].op == Select;
        self.is_updated_in_place(id) && self.usage.intervals[id].uses == 1 && is_select()
    }

    /// The register pressure of the values without a slot, ignoring brief or cold peaks.
    fn pressure(&self) -> usize {
        let weights = &self.usage.weights;
        let mut changes = vec![0isize; weights.len() + 2];
        for &id in self.values.iter().filter(|&&id| self.locations[id] == Location::Unassigned) {
            let interval = self.usage.intervals[id];
            let registers =
                if interval.sync_epoch.is_some() { 1 } else { self.part_count as isize };
            changes[interval.start] += registers;
            changes[interval.end.max(interval.start)] -= registers;
        }
        for span in self.kept_ranges {
            changes[span.start] += 1;
            changes[span.end] -= 1;
        }
        let live = changes.iter().scan(0, |live, change| {
            *live += change;
            Some(*live as usize)
        });
        let mut samples: Vec<(usize, u64)> = live.zip(weights.iter().copied()).collect();
        samples.sort_unstable_by(|a, b| b.cmp(a));
        let mut allowance = weights.iter().sum::<u64>() / 10;
        let is_common = |&&(_, weight): &&(usize, u64)| {
            allowance.checked_sub(weight).map(|left| allowance = left).is_none()
        };
        samples.iter().find(is_common).map_or(0, |&(live, _)| live).max(self.part_count)
    }

    /// Gives the most used invariants the registers that varying values leave free: `lower` of
    /// Cranelift's, and `all` including the upper ones.
    fn assign_invariant_registers(&mut self, lower: usize, all: usize) {
        let (graph, mut invariants) = (self.graph, Vec::new());
        for (node, uses) in self.usage.vector_uses.iter().filter(|(_, uses)| uses.weight > 0) {
            let is_constant = matches!(graph[node].op, Const(_) | Undefined);
            self.locations[node] = Location::Register;
            let is_table = graph[node].op.is_lane_constant();
            if graph.depth(node) < STEP_DEPTH && !is_table && (uses.is_used_deeper || is_constant) {
                invariants.push((Reverse(uses.weight), node));
            }
        }
        invariants.sort_unstable();
        let mut taken = 0;
        for (Reverse(weight), node) in invariants {
            taken += if graph[node].varying { self.part_count } else { 1 };
            if taken > all || weight < STEP_WEIGHT {
                self.locations[node] = Location::Memory;
            } else if taken > lower {
                self.locations[node] = Location::Private;
            }
        }
    }
}

/// Marks the invariant scalars that the step reloads from the frame, because more frequently used
/// scalars occupy the registers.
pub fn find_spilled_scalars(graph: &VectorGraph, usage: &LiveIntervals) -> Table<NodeId, bool> {
    let is_candidate = |&(id, &uses): &(NodeId, &u64)| {
        let node = &graph[id];
        let needs_register = !matches!(node.op, Const(_) | FramePointer | StepLength | Undefined);
        let is_scalar = !node.varying && !node.ty.is_float();
        uses > 0 && needs_register && is_scalar && graph.depth(id) < STEP_DEPTH
    };
    let ranked = |(id, &uses)| (Reverse(uses), id);
    let mut scalars: Vec<_> = usage.scalar_uses.iter().filter(is_candidate).map(ranked).collect();
    scalars.sort_unstable();
    let mut is_spilled = graph.nodes.parallel(false);
    for (rank, (Reverse(uses), id)) in scalars.into_iter().enumerate() {
        is_spilled[id] = rank >= SCALAR_REGISTERS || uses < STEP_WEIGHT / 2;
    }
    is_spilled
}

//! Orders the nodes of each scope.
//!
//! A core overlaps only about a hundred consecutive operations, so independent chains must be
//! interleaved, as far as registers allow. This is list scheduling after Goodman and Hsu, "Code
//! Scheduling and Register Allocation in Large Basic Blocks" (1988): it hides latency while registers
//! are free, and reduces pressure otherwise.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rowforge_ir::id::Table;
use rowforge_ir::op::BinaryOp;
use smallvec::SmallVec;

use self::NodeState::*;
use super::cost::{OPERATIONS_PER_CYCLE, latency};
use crate::vectorize::VectorKernel;
use crate::vir::{Opcode::*, *};

/// The number of oldest ready units to consider, of those that continue a chain and that start one.
const LOOKAHEAD: [usize; 2] = [24, 3];
/// The number of units with the greatest height to consider as well.
const CRITICAL_PATH_CANDIDATES: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
enum NodeState {
    /// Already scheduled, or not yet visited.
    Scheduled,
    /// A load, or the unpacking of one. It is deferred to its first use, since it would only occupy a
    /// register until then.
    Lazy,
    /// The result of a pending unit.
    Queued,
}

/// A node or a cold guard, which can move within its region of straight-line code.
struct SchedUnit {
    item: ScopeItem,
    operands: Args,
    /// The number of unscheduled predecessors.
    pending_count: u32,
    /// The critical path length, in cycles, from this unit to the end of the region.
    height: u32,
    /// The next unit in the order of memory effects.
    next_ordered: Option<usize>,
}

#[derive(Default)]
struct SchedRegion {
    units: Vec<SchedUnit>,
    last_ordered: Option<usize>,
    /// The ready units, in the two classes of [`LOOKAHEAD`].
    ready: [BTreeSet<usize>; 2],
    /// The ready units, by height.
    by_height: BTreeSet<(Reverse<u32>, usize)>,
}

struct Scheduler<'a> {
    graph: &'a VectorGraph,
    live: &'a Liveness,
    /// The loads of inputs and outputs that no scheduled store follows yet.
    cell_reads: &'a [(rowforge_ir::kernel::PortId, NodeId)],
    part_count: u32,
    /// The target number of live varying values. `pressure` is the current number.
    limit: usize,
    /// The maximum number of cycles by which a value may precede its use.
    slack: u32,
    pressure: usize,
    /// The current time, in operations.
    clock: u32,
    longest_chain: u32,
    states: Table<NodeId, NodeState>,
    uses_left: Table<NodeId, u32>,
    available_at: Table<NodeId, u32>,
    /// The units of the current region that use each unscheduled node.
    users: Table<NodeId, SmallVec<u32, 2>>,
    order: Table<ScopeId, Vec<ScopeItem>>,
}

/// Returns the order for `part_count` interleaved parts with `limit` registers each, and the length of the
/// critical path in cycles.
pub fn order(
    vectorized: &VectorKernel,
    live: &Liveness,
    part_count: usize,
    limit: usize,
    slack: u32,
) -> (Table<ScopeId, Vec<ScopeItem>>, u32) {
    let graph = &vectorized.graph;
    let mut uses_left = graph.nodes.parallel(0);
    for (_, node) in graph.nodes.iter().filter(|&(id, _)| live.nodes[id]) {
        node.args.iter().for_each(|&arg| uses_left[arg] += 1);
    }
    let mut scheduler = Scheduler {
        graph,
        live,
        cell_reads: &vectorized.accesses.cell_reads,
        part_count: part_count as u32,
        limit,
        slack,
        pressure: 0,
        clock: 0,
        longest_chain: 0,
        states: graph.nodes.parallel(Scheduled),
        uses_left,
        available_at: graph.nodes.parallel(0),
        users: graph.nodes.parallel(SmallVec::new()),
        order: graph.scopes.parallel(Vec::new()),
    };
    scheduler.scope(VectorGraph::root());
    (scheduler.order, scheduler.longest_chain)
}

impl Scheduler<'_> {
    fn scope(&mut self, id: ScopeId) {
        let (scope, mut region) = (&self.graph.scopes[id], SchedRegion::default());
        self.emit_lazy_args(&scope.phis, INITIAL);
        self.emit_lazy_args(&scope.results, SKIPPED);
        scope.phis.iter().for_each(|&phi| self.define(phi));
        for &item in &scope.items {
            match item {
                ScopeItem::Node(node) if !self.live.nodes[node] => {}
                ScopeItem::Node(_) if scope.depth < STEP_DEPTH => self.order[id].push(item),
                ScopeItem::Node(node) if self.is_lazy(node) => self.states[node] = Lazy,
                ScopeItem::Node(node) => {
                    self.enqueue(&mut region, item, self.graph[node].args.clone())
                }
                ScopeItem::Scope(child) if !self.live.scopes[child] => {}
                ScopeItem::Scope(child)
                    if let ScopeKind::Guard { is_rare: true, .. } =
                        self.graph.scopes[child].kind =>
                {
                    let mut operands = self.live.operands(self.graph, item);
                    operands.retain(|&operand| self.states[operand] != Scheduled);
                    self.enqueue(&mut region, item, operands);
                }
                ScopeItem::Scope(child) => {
                    self.schedule_region(id, &mut region);
                    self.enter(id, child);
                }
                ScopeItem::ExitUnless(condition) => {
                    self.schedule_region(id, &mut region);
                    self.emit_lazy_args(&scope.results, INSIDE);
                    self.emit_lazy(condition, None);
                    self.order[id].push(item);
                }
            }
        }
        self.schedule_region(id, &mut region);
        self.emit_lazy_args(&scope.phis, BACKEDGE);
        self.emit_lazy_args(&scope.results, INSIDE);
    }

    fn enter(&mut self, parent: ScopeId, child: ScopeId) {
        if let ScopeKind::Guard { condition, .. } = self.graph.scopes[child].kind {
            self.emit_lazy(condition, None);
        }
        self.scope(child);
        self.order[parent].push(ScopeItem::Scope(child));
        let scope = &self.graph.scopes[child];
        for &node in scope.phis.iter().chain(&scope.results).filter(|&&node| self.live.nodes[node])
        {
            self.release_args(node);
        }
        scope.results.iter().for_each(|&result| self.define(result));
    }

    fn is_lazy(&self, id: NodeId) -> bool {
        let (graph, node) = (self.graph, &self.graph[id]);
        if graph.is_ordered(id) || node.args.iter().any(|&arg| self.states[arg] == Queued) {
            return false;
        }
        let unpacks = || self.states[node.input()] == Lazy && graph[node.input()].varying;
        match node.op {
            Gather { .. } => false,
            LoadStrided { .. } | StageLoad => true,
            Bitcast | ExtractBytes { .. } | Convert | SignExtend { .. } | DuplicateLanes => {
                !node.varying || unpacks()
            }
            Binary(BinaryOp::And | BinaryOp::Shr, _) if unpacks() => !graph[node.rhs()].varying,
            _ => node.args.iter().all(|&arg| !graph[arg].varying || graph.depth(arg) < STEP_DEPTH),
        }
    }

    fn enqueue(&mut self, region: &mut SchedRegion, item: ScopeItem, operands: Args) {
        let (index, mut pending_count) = (region.units.len(), 0);
        for &operand in operands.iter().filter(|&&operand| self.states[operand] != Scheduled) {
            self.users[operand].push(index as u32);
            pending_count += u32::from(self.states[operand] == Queued);
        }
        if !matches!(item, ScopeItem::Node(node) if !self.graph.is_ordered(node))
            && let Some(before) = region.last_ordered.replace(index)
        {
            region.units[before].next_ordered = Some(index);
            pending_count += 1;
        }
        if pending_count == 0 {
            let is_lazy =
                |&operand: &NodeId| !self.graph[operand].varying || self.states[operand] == Lazy;
            region.ready[usize::from(operands.iter().all(is_lazy))].insert(index);
        }
        item.results(self.graph).iter().for_each(|&id| self.states[id] = Queued);
        let unit = SchedUnit { item, operands, pending_count, height: 0, next_ordered: None };
        region.units.push(unit);
    }

    /// Schedules every unit of `region`, which is in `scope`.
    fn schedule_region(&mut self, scope: ScopeId, region: &mut SchedRegion) {
        self.compute_heights(region);
        if let Some(&(Reverse(height), _)) =
            region.by_height.first().filter(|_| self.graph.scopes[scope].depth == STEP_DEPTH)
        {
            self.longest_chain = self.longest_chain.max(height);
        }
        while let Some(index) = self.pick_next(region) {
            region.ready.iter_mut().for_each(|ready| _ = ready.remove(&index));
            let SchedUnit { item, next_ordered, height, .. } = region.units[index];
            region.by_height.remove(&(Reverse(height), index));
            self.clock = self.clock.max(self.start_of(&region.units[index]));
            for operand in std::mem::take(&mut region.units[index].operands) {
                self.emit_lazy(operand, Some(region));
            }
            match item {
                ScopeItem::Scope(child) => {
                    let clock = self.clock;
                    self.enter(scope, child);
                    self.clock = clock;
                    item.results(self.graph).iter().for_each(|&id| self.available_at[id] = clock);
                }
                ScopeItem::Node(node) | ScopeItem::ExitUnless(node) => {
                    self.emit_preceding_loads(node, region);
                    self.emit(node);
                }
            }
            let results = item.results(self.graph);
            let users = results.iter().flat_map(|&id| std::mem::take(&mut self.users[id]));
            for user in users.map(|user| user as usize).chain(next_ordered) {
                region.units[user].pending_count -= 1;
                if region.units[user].pending_count == 0 {
                    region.by_height.insert((Reverse(region.units[user].height), user));
                    region.ready[0].insert(user);
                }
            }
        }
        *region = SchedRegion::default();
    }

    fn compute_heights(&self, region: &mut SchedRegion) {
        for index in (0..region.units.len()).rev() {
            let item = region.units[index].item;
            let results = item.results(self.graph);
            let users = results.iter().flat_map(|&result| &self.users[result]);
            let after = users.map(|&user| region.units[user as usize].height).max().unwrap_or(0);
            let own = if let ScopeItem::Node(node) = item { latency(&self.graph[node]) } else { 0 };
            region.units[index].height = after.saturating_add(own);
            if region.units[index].pending_count == 0 {
                region.by_height.insert((Reverse(region.units[index].height), index));
            }
        }
    }

    /// An output may alias an input, so `store` must follow the loads that precede it in the source.
    fn emit_preceding_loads(&mut self, store: NodeId, region: &mut SchedRegion) {
        while matches!(self.graph[store].op, StoreStrided { is_output: true, .. })
            && let [(_, load), ref rest @ ..] = *self.cell_reads
            && load < store
        {
            self.emit_lazy(load, Some(region));
            self.cell_reads = rest;
        }
    }

    fn start_of(&self, unit: &SchedUnit) -> u32 {
        unit.operands.iter().map(|&operand| self.available_at[operand]).max().unwrap_or(0)
    }

    /// Whether more registers are needed after `unit` than before.
    fn increases_pressure(&self, unit: &SchedUnit) -> bool {
        let ScopeItem::Node(id) = unit.item else { return false };
        let mut change = i32::from(self.holds_register(id));
        for (position, &operand) in unit.operands.iter().enumerate() {
            if self.holds_register(operand) && !unit.operands[..position].contains(&operand) {
                let uses = unit.operands.iter().filter(|&&other| other == operand).count();
                let outlives = self.uses_left[operand] as usize > uses;
                change += i32::from(outlives) - i32::from(self.states[operand] != Lazy);
            }
        }
        change > 0
    }

    fn pick_next(&self, region: &SchedRegion) -> Option<usize> {
        let candidates =
            region.ready.iter().zip(LOOKAHEAD).flat_map(|(ready, limit)| ready.iter().take(limit));
        let &(Reverse(highest), _) = region.by_height.first()?;
        let candidates = candidates
            .chain(region.by_height.iter().take(CRITICAL_PATH_CANDIDATES).map(|(_, index)| index));
        candidates.copied().min_by_key(|&index| {
            let unit = &region.units[index];
            let (grows, stall) =
                (self.increases_pressure(unit), self.start_of(unit).saturating_sub(self.clock));
            // No instruction moves across a guard, so schedule guards as late as possible.
            let stall = if matches!(unit.item, ScopeItem::Scope(_)) { u32::MAX } else { stall };
            let is_early = grows && highest - unit.height > self.slack;
            match self.pressure >= self.limit {
                true => (grows, if grows { 0 } else { stall }, is_early, index),
                false => (is_early, stall, grows, index),
            }
        })
    }

    fn holds_register(&self, id: NodeId) -> bool {
        self.graph[id].varying && self.uses_left[id] > 0 && self.graph.depth(id) >= STEP_DEPTH
    }

    fn define(&mut self, id: NodeId) {
        self.states[id] = Scheduled;
        self.pressure += usize::from(self.holds_register(id));
    }

    fn release_args(&mut self, id: NodeId) {
        for &arg in &self.graph[id].args {
            let was_live = self.holds_register(arg);
            self.uses_left[arg] = self.uses_left[arg].saturating_sub(1);
            self.pressure =
                self.pressure.saturating_sub(usize::from(was_live && !self.holds_register(arg)));
        }
    }

    fn emit(&mut self, id: NodeId) {
        let node = &self.graph[id];
        if self.states[id] != Lazy {
            self.available_at[id] = self.clock + latency(node) * OPERATIONS_PER_CYCLE;
        }
        self.clock += u32::from(node.varying && node.op != Bitcast) * self.part_count;
        self.release_args(id);
        self.define(id);
        self.order[node.scope].push(ScopeItem::Node(id));
    }

    /// If `node` is lazy, schedules it in its own scope, after its lazy operands.
    fn emit_lazy(&mut self, node: NodeId, mut region: Option<&mut SchedRegion>) {
        let mut stack = SmallVec::<NodeId, 8>::from([node]);
        while let Some(&top) = stack.last() {
            let is_lazy = |node: NodeId| self.states[node] == Lazy;
            if !is_lazy(top) {
                stack.pop();
            } else if let Some(&arg) = self.graph[top].args.iter().find(|&&arg| is_lazy(arg)) {
                stack.push(arg);
            } else {
                self.emit(top);
                // The other users of a loaded value now continue a chain.
                for user in std::mem::take(&mut self.users[top]) {
                    if let Some(region) = &mut region
                        && self.graph[top].varying
                        && region.ready[1].remove(&(user as usize))
                    {
                        region.ready[0].insert(user as usize);
                    }
                }
            }
        }
    }

    fn emit_lazy_args(&mut self, nodes: &[NodeId], position: usize) {
        for &node in nodes.iter().filter(|&&node| self.live.nodes[node]) {
            self.graph[node].args.get(position).inspect(|&&arg| self.emit_lazy(arg, None));
        }
    }
}

//! Computes live intervals, use counts and the total cost, in one traversal of a schedule.

use std::ops::Range;

use rowforge_ir::id::Table;
use rowforge_ir::op::BinaryOp;

use super::cost::NodeCost;
use crate::VectorWidth;
use crate::vir::{Opcode::*, *};

/// The assumed trip count of a loop.
const LOOP_WEIGHT: u64 = 16;
/// The weight of the step scope. It exceeds 1 so that guards can have lower weights.
pub const STEP_WEIGHT: u64 = 64;

/// The maximum size of a loop that is emitted one part at a time.
const MAX_PER_VECTOR_LOOP_SIZE: usize = 24;
/// The minimum size of a later pipeline stage that is emitted one part at a time.
const MIN_PER_VECTOR_STAGE_SIZE: usize = 64;

pub struct LiveIntervals {
    /// The expected execution count of each vector operation, in schedule order.
    pub weights: Vec<u64>,
    /// The cost of one part, times [`STEP_WEIGHT`], excluding `whole_loads`.
    pub cost: NodeCost,
    /// The cells that are loaded as whole vectors, with their weights.
    pub whole_loads: Vec<(NodeId, u64)>,
    /// The weighted number of scalar uses of each uniform value within steps.
    pub scalar_uses: Table<NodeId, u64>,
    pub intervals: Table<NodeId, LiveInterval>,
    pub vector_uses: Table<NodeId, VectorUses>,
    /// The range of positions of each of the kernel's loops, sorted by start.
    pub loops: Vec<Range<usize>>,
    /// The scopes that are emitted one part at a time, which needs fewer registers. In a short loop the
    /// core overlaps the parts by itself.
    pub is_emitted_per_vector: Table<ScopeId, bool>,
}

/// The live interval of a value.
#[derive(Clone, Copy, Default)]
pub struct LiveInterval {
    /// Positions in [`LiveIntervals::weights`].
    pub start: usize,
    pub end: usize,
    pub last_user: Option<NodeId>,
    pub uses: u32,
    /// The epoch of the definition, unless the value is live beyond that epoch.
    pub sync_epoch: Option<u32>,
}

/// The vector uses of a value that is uniform or invariant across steps.
#[derive(Clone, Copy, Default)]
pub struct VectorUses {
    /// The expected execution count of the uses.
    pub weight: u64,
    pub is_used_deeper: bool,
}

impl LiveIntervals {
    pub fn of(
        graph: &VectorGraph,
        is_live: &Table<NodeId, bool>,
        order: &Table<ScopeId, Vec<ScopeItem>>,
        lane_bytes: usize,
        width: VectorWidth,
    ) -> Self {
        let is_short_loop = |(id, scope): (ScopeId, &ScopeData)| {
            let varies =
                |item: &&ScopeItem| matches!(item, ScopeItem::Node(node) if graph[*node].varying);
            let size = order[id].iter().filter(varies).count();
            match scope.kind {
                ScopeKind::Loop { .. } => size <= MAX_PER_VECTOR_LOOP_SIZE,
                ScopeKind::Stage { lag } => lag > 0 && size >= MIN_PER_VECTOR_STAGE_SIZE,
                _ => false,
            }
        };
        let usage = Self {
            weights: Vec::new(),
            cost: NodeCost::default(),
            whole_loads: Vec::new(),
            scalar_uses: graph.nodes.parallel(0),
            intervals: graph.nodes.parallel(LiveInterval::default()),
            vector_uses: graph.nodes.parallel(VectorUses::default()),
            loops: Vec::new(),
            is_emitted_per_vector: graph.scopes.iter().map(is_short_loop).collect(),
        };
        let (lanes, open) = ((lane_bytes, width), Vec::new());
        let mut builder =
            IntervalBuilder { graph, is_live, order, lanes, usage, open, sync_epoch: 0 };
        builder.scope(VectorGraph::root(), STEP_WEIGHT);
        builder.usage.loops.sort_unstable_by_key(|span| span.start);
        builder.usage
    }
}

struct IntervalBuilder<'a> {
    graph: &'a VectorGraph,
    is_live: &'a Table<NodeId, bool>,
    order: &'a Table<ScopeId, Vec<ScopeItem>>,
    lanes: (usize, VectorWidth),
    usage: LiveIntervals,
    /// For each open loop, its depth and the values from outside that it uses.
    open: Vec<(usize, Vec<NodeId>)>,
    /// Counts the points at which all parts synchronise.
    sync_epoch: u32,
}

impl IntervalBuilder<'_> {
    /// Whether `user` takes operand `position` as a vector, even if the operand is uniform.
    fn takes_vector(&self, user: NodeId, position: usize) -> bool {
        let node = &self.graph[user];
        match node.op {
            StoreStrided { .. } | PermuteTable { .. } => position > 0,
            DuplicateLanes => position == 0,
            Binary(BinaryOp::Shl | BinaryOp::Shr, _)
                if self.graph.known_int(node.args[position]).is_some() =>
            {
                node.varying && position == 0
            }
            LoadUniform { .. } | LoadStrided { .. } | Gather { .. } => false,
            op if op.has_effect() => false,
            // A uniform integer that is converted to a float is splatted at the conversion.
            Convert | Bitcast => self.graph[node.input()].ty.is_float(),
            _ => {
                node.varying || node.ty.is_float() || self.graph[node.args[position]].ty.is_float()
            }
        }
    }

    fn read(&mut self, user: NodeId, position: usize, weight: u64) {
        let Some(&arg) = self.graph[user].args.get(position) else { return };
        let interval = &mut self.usage.intervals[arg];
        (interval.end, interval.last_user) = (self.usage.weights.len(), Some(user));
        interval.uses += 1;
        interval.sync_epoch.take_if(|epoch| *epoch != self.sync_epoch);
        let is_shared = !self.graph[arg].varying || self.graph.depth(arg) < STEP_DEPTH;
        if is_shared && self.takes_vector(user, position) {
            let uses = &mut self.usage.vector_uses[arg];
            uses.weight = uses.weight.saturating_add(weight);
            uses.is_used_deeper |= self.graph.depth(user) > self.graph.depth(arg)
                || self.graph[user].op == LoopExitValue;
        } else if self.graph.depth(user) >= STEP_DEPTH {
            self.usage.scalar_uses[arg] += weight;
        }
        let depth = self.graph.depth(arg);
        if let Some((_, used)) = self.open.iter_mut().find(|(inner, _)| *inner > depth) {
            used.push(arg);
        }
    }

    fn read_all(&mut self, users: &[NodeId], position: usize, weight: u64) {
        self.sync_epoch += 1;
        for &user in users.iter().filter(|&&user| self.is_live[user]) {
            self.read(user, position, weight);
        }
    }

    fn define(&mut self, nodes: &[NodeId], sync_epoch: Option<u32>) {
        let now = self.usage.weights.len();
        for &node in nodes {
            self.usage.intervals[node] =
                LiveInterval { start: now, end: now, sync_epoch, ..LiveInterval::default() };
        }
    }

    fn scope(&mut self, id: ScopeId, outer_weight: u64) {
        let (scope, start) = (&self.graph.scopes[id], self.usage.weights.len());
        let weight = match scope.kind {
            ScopeKind::Launch | ScopeKind::Row => 1,
            ScopeKind::Step(_) | ScopeKind::Stage { .. } => STEP_WEIGHT,
            ScopeKind::Loop { .. } => (outer_weight * LOOP_WEIGHT).min(1 << 30),
            ScopeKind::Guard { is_rare, .. } => outer_weight.div_ceil(if is_rare { 64 } else { 2 }),
        };
        scope.conditions().for_each(|condition| self.usage.scalar_uses[condition] += outer_weight);
        self.read_all(&scope.phis, INITIAL, outer_weight);
        if scope.kind.is_repeated() {
            self.open.push((scope.depth, Vec::new()));
        }
        self.define(&scope.phis, None);
        for &item in &self.order[id] {
            match item {
                ScopeItem::Node(node) => self.node(node, weight),
                ScopeItem::Scope(child) => self.scope(child, weight),
                ScopeItem::ExitUnless(_) => self.read_all(&scope.results, INSIDE, outer_weight),
            }
        }
        self.read_all(&scope.phis, BACKEDGE, weight);
        let end = self.usage.weights.len();
        match scope.kind {
            ScopeKind::Step(_) => self.read_all(&scope.results, INSIDE, outer_weight),
            ScopeKind::Loop { .. } => self.usage.loops.push(start..end),
            _ => [INSIDE, SKIPPED]
                .into_iter()
                .for_each(|it| self.read_all(&scope.results, it, outer_weight)),
        }
        if scope.kind.is_repeated() {
            for node in self.open.pop().into_iter().flat_map(|(_, used)| used) {
                (self.usage.intervals[node].end, self.usage.intervals[node].last_user) =
                    (end, None);
            }
        }
        self.define(&scope.results, None);
    }

    fn node(&mut self, id: NodeId, weight: u64) {
        let node = &self.graph[id];
        self.sync_epoch += u32::from(node.spans_all_vectors());
        (0..node.args.len()).for_each(|position| self.read(id, position, weight));
        let cost = NodeCost::of(node, self.lanes.0, self.lanes.1);
        if self.graph.depth(id) >= STEP_DEPTH && cost.time() > 0 {
            self.usage.weights.push(weight);
            match node.op {
                LoadStrided { size, overlaps: false, .. } if size as usize == self.lanes.0 => {
                    self.usage.whole_loads.push((id, weight));
                }
                _ => self.usage.cost.add(cost, weight),
            }
        }
        let is_emitted_per_vector =
            self.usage.is_emitted_per_vector[node.scope] && !node.spans_all_vectors();
        self.define(&[id], is_emitted_per_vector.then_some(self.sync_epoch));
    }
}

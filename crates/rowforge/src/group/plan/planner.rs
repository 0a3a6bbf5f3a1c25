//! Assigns closures to stages, in reverse order, so that a closure's readers are already placed.
//!
//! The first applicable placement is used: inlined into the stages that read the closure; in a line
//! buffer, in the batch that reads it; or in a separate batch, with its results in memory.

use rowforge_ir::analysis::{Footprint, LaunchValues};
use rowforge_ir::fuse::ImageId;
use rowforge_ir::id::{Id, Table};
use rowforge_ir::kernel::PortId;
use rustc_hash::FxHashMap;

use super::stages::{Boundary, Coverage, Fusion, Plan, Stage, StageRead};
use crate::group::graph::{ClosureId, ClosureNode, DataflowGraph, Segment, ShapeId, Store};
use crate::{Axis, Edge, Scalar};

/// The maximum number of operations to recompute, per scalar of a cell, to avoid a store and a load
/// through a line buffer or a whole buffer.
const MAX_RECOMPUTE_VS_LINE_BUFFER: u64 = 8;
const MAX_RECOMPUTE_VS_BUFFER: u64 = 32;
/// The maximum for any cell size, which bounds code growth.
const MAX_RECOMPUTE_OPS: u64 = 256;
/// The maximum number of images in a stage that is merged with sibling producers.
const MAX_SIBLING_STORES: usize = 8;

/// A read, and the number of operations that inlining has duplicated between it and its stage.
type Demand = (StageRead, u64);

struct Planner<'a> {
    graph: &'a DataflowGraph,
    fusion: &'a Table<ClosureId, Fusion>,
    /// Stages, members and batches are all in reverse order until `finish`.
    stages: Vec<Stage>,
    batches: Vec<Vec<usize>>,
    batch_of: Vec<usize>,
    uses: Table<ImageId, Vec<Demand>>,
    /// The stage that stores the current segment's outputs, by shape and by unfused closure.
    sinks: FxHashMap<(ShapeId, Option<ClosureId>), usize>,
    has_placed_effects: bool,
}

/// Plans `graph`, fusing each closure as far as `fusion` allows.
pub fn plan_graph(graph: &DataflowGraph, fusion: &Table<ClosureId, Fusion>) -> Plan {
    let mut planner = Planner::run(graph, fusion, &[]);
    if planner.has_in_place_hazard() {
        let is_read = |&(_, target): &_| !planner.uses[target].is_empty();
        let deferred_stores: Vec<_> = graph.stores.iter().copied().filter(is_read).collect();
        planner = Planner::run(graph, fusion, &deferred_stores);
    }
    planner.finish()
}

/// Arbitrary launch values, for testing whether a footprint is bounded at all.
struct PlaceholderValues;

impl LaunchValues for PlaceholderValues {
    fn param(&self, _: u32, _: Scalar) -> u64 {
        0
    }

    fn dim(&self, _: PortId, _: Axis) -> u32 {
        1
    }
}

impl<'a> Planner<'a> {
    /// `deferred_stores` run after all other stages.
    fn run(
        graph: &'a DataflowGraph,
        fusion: &'a Table<ClosureId, Fusion>,
        deferred_stores: &[Store],
    ) -> Self {
        let mut this = Self {
            graph,
            fusion,
            stages: Vec::new(),
            batches: Vec::new(),
            batch_of: Vec::new(),
            uses: graph.images.parallel(Vec::new()),
            sinks: FxHashMap::default(),
            has_placed_effects: false,
        };
        for &(image, target) in deferred_stores {
            let shape = graph.images[image].shape;
            let stage = this.add_stage(None, shape, graph.segments.len() - 1, Boundary::InPlace);
            this.add_store(stage, image, target);
        }
        for (index, segment) in graph.segments.iter().enumerate().rev() {
            this.plan_segment(index, segment, deferred_stores);
        }
        this
    }

    fn plan_segment(&mut self, index: usize, segment: &Segment, deferred_stores: &[Store]) {
        let graph = self.graph;
        self.sinks.clear();
        self.has_placed_effects = false;
        for &(image, target) in segment.stores.iter().filter(|it| !deferred_stores.contains(it)) {
            let key =
                (graph.images[image].shape, graph.producer(image).filter(|&id| !self.can_fuse(id)));
            let stage = self.sinks.get(&key).copied();
            let stage =
                stage.unwrap_or_else(|| self.add_stage(None, key.0, index, Boundary::Output));
            self.sinks.insert(key, stage);
            self.stages[stage].is_unfused = key.1.is_some();
            self.add_store(stage, image, target);
        }
        for &(image, copy) in &segment.copies {
            let stage = self.add_stage(None, graph.images[image].shape, index, Boundary::Copy);
            self.add_store(stage, image, copy);
        }
        for id in segment.closures.clone().rev().map(ClosureId::new) {
            self.place_closure(id, &graph.closures[id]);
        }
    }

    fn can_fuse(&self, id: ClosureId) -> bool {
        self.fusion[id] != Fusion::Unfused && !self.graph.closures[id].kernel.serial
    }

    /// Adds a stage at the start of `batch`, or as a new first batch.
    fn add_stage(
        &mut self,
        batch: Option<usize>,
        shape: ShapeId,
        segment: usize,
        boundary: Boundary,
    ) -> usize {
        let coverage = match boundary {
            Boundary::Output | Boundary::InPlace => Coverage::Range,
            Boundary::Copy => Coverage::Whole,
            _ => Coverage::Demand,
        };
        self.stages.push(Stage {
            shape,
            segment,
            members: Vec::new(),
            stores: Vec::new(),
            uses: Vec::new(),
            coverage,
            boundary,
            is_unfused: false,
        });
        self.batches.extend(batch.is_none().then(Vec::new));
        let batch = batch.unwrap_or(self.batches.len() - 1);
        self.batches[batch].push(self.stages.len() - 1);
        self.batch_of.push(batch);
        self.stages.len() - 1
    }

    fn add_store(&mut self, stage: usize, image: ImageId, target: ImageId) {
        self.stages[stage].stores.push((image, target));
        self.uses[image].push((StageRead { stage, taps: None }, 0));
    }

    fn footprint(&self, (closure, port): (ClosureId, PortId)) -> &'a Footprint {
        self.graph.closures[closure].summary.footprint(port)
    }

    /// Whether a sliding window along the buffer's last axis contains all cells that a gather reads.
    fn is_stencil(&self, taps @ (closure, port): (ClosureId, PortId)) -> bool {
        let footprint = self.footprint(taps);
        let is_bounded =
            footprint.offsets(&PlaceholderValues, &mut Vec::new()).map(|span| span.is_some());
        match self.graph.closures[closure].kernel.ports[port].kind.rank() {
            Some(rank @ 1..=2) => {
                is_bounded[rank - 1] && !footprint.edges[rank - 1].contains(&Edge::Wrap)
            }
            _ => false,
        }
    }

    /// Whether closure `id` may be a member of `stage`.
    fn can_inline_into(&self, stage: usize, id: ClosureId) -> bool {
        let node = &self.graph.closures[id];
        match &self.stages[stage] {
            Stage { segment, .. } if node.is_pinned && *segment != node.segment => false,
            Stage { boundary: Boundary::InPlace, .. } => false,
            Stage { is_unfused: true, .. } => {
                self.sinks.get(&(node.shape, Some(id))) == Some(&stage)
            }
            _ => self.can_fuse(id),
        }
    }

    fn place_closure(&mut self, id: ClosureId, node: &ClosureNode) {
        let mut demands: Vec<Demand> =
            node.outputs().flat_map(|image| &self.uses[image]).copied().collect();
        demands.sort_unstable_by(|a, b| b.cmp(a));
        demands.dedup_by_key(|demand| demand.0);
        if !node.summary.is_pure() {
            return self.place_impure_closure(id, node);
        } else if demands.is_empty() {
            return;
        }
        let uses: Vec<StageRead> = demands.iter().map(|demand| demand.0).collect();
        let line_buffer_batch = self.find_line_buffer_batch(id, node, &uses);
        if self.fusion[id] == Fusion::Cut {
            let boundary = line_buffer_batch.err().unwrap_or(Boundary::Limit);
            let stage = self.add_stage(line_buffer_batch.ok(), node.shape, node.segment, boundary);
            return self.add_member(stage, id, node);
        } else if let Some(recomputed_ops) =
            self.cost_of_inlining(id, node, &demands, line_buffer_batch.is_ok())
        {
            return self.inline_closure(id, node, &uses, recomputed_ops);
        }
        let batch = *line_buffer_batch.as_ref().unwrap_or(&(self.batches.len() - 1));
        let stage = self
            .find_sibling_stage(batch, id, node, &uses, line_buffer_batch.is_ok())
            .unwrap_or_else(|| {
                let stencil =
                    uses.iter().find_map(|read| read.taps).map(|taps| Boundary::Stencil(taps.0));
                let is_unfused = !self.can_fuse(id)
                    || uses.iter().any(|read| self.stages[read.stage].is_unfused);
                let boundary = stencil.unwrap_or(if is_unfused {
                    Boundary::Unfused
                } else {
                    Boundary::Shared
                });
                self.add_stage(
                    line_buffer_batch.ok(),
                    node.shape,
                    node.segment,
                    line_buffer_batch.err().unwrap_or(boundary),
                )
            });
        self.add_member(stage, id, node);
    }

    fn place_impure_closure(&mut self, id: ClosureId, node: &ClosureNode) {
        // The closure may join the output stage if that does not reorder it with another effect.
        let key = (node.shape, Some(id).filter(|&id| !self.can_fuse(id)));
        let is_only_reader = |&sink: &usize| {
            node.outputs().flat_map(|image| &self.uses[image]).all(|(read, _)| read.stage == sink)
        };
        let sink = self.sinks.get(&key).copied().filter(is_only_reader);
        let sink = sink.filter(|_| !node.is_observed && !self.has_placed_effects);
        let stage = sink
            .filter(|&sink| !node.kernel.serial || self.batches[self.batch_of[sink]].len() == 1);
        let boundary = if node.is_invokable { Boundary::Invokable } else { Boundary::Effects };
        let stage =
            stage.unwrap_or_else(|| self.add_stage(None, node.shape, node.segment, boundary));
        self.has_placed_effects = true;
        self.stages[stage].coverage =
            if node.is_observed { Coverage::Whole } else { Coverage::Range };
        self.add_member(stage, id, node);
    }

    /// The batch that can compute closure `id` into a line buffer, or the reason why none can.
    fn find_line_buffer_batch(
        &self,
        id: ClosureId,
        node: &ClosureNode,
        uses: &[StageRead],
    ) -> Result<usize, Boundary> {
        let batch = self.batch_of[uses[0].stage];
        let last = &self.stages[self.batches[batch][0]];
        let mut stencils = uses.iter().filter_map(|read| Some((read.stage, read.taps?)));
        if uses.iter().any(|read| self.stages[read.stage].segment != node.segment) {
            Err(Boundary::LaterSegment)
        } else if let Some((_, taps)) = stencils.clone().find(|&(_, taps)| !self.is_stencil(taps)) {
            Err(Boundary::FarRead(taps.0))
        } else if stencils.any(|(stage, _)| !self.can_fuse(id) || self.stages[stage].is_unfused) {
            Err(Boundary::Unfused)
        } else if uses.iter().any(|read| self.stages[read.stage].boundary == Boundary::InPlace) {
            Err(Boundary::BeforeInPlace)
        } else if uses.iter().any(|read| self.batch_of[read.stage] != batch) {
            Err(Boundary::Shared)
        } else if last.members.first().is_some_and(|&(id, _)| self.graph.closures[id].kernel.serial)
        {
            Err(Boundary::ReadSerially)
        } else {
            Ok(batch)
        }
    }

    /// The number of duplicated operations after inlining closure `id` at each read, or `None` if
    /// inlining is invalid or too expensive.
    fn cost_of_inlining(
        &self,
        id: ClosureId,
        node: &ClosureNode,
        demands: &[Demand],
        has_line_buffer: bool,
    ) -> Option<u64> {
        let uses = demands.iter().map(|demand| demand.0);
        let stencils = uses.clone().filter_map(|read| read.taps);
        let prior_ops = demands.iter().map(|demand| demand.1).max()?;
        if !uses.clone().all(|read| self.can_inline_into(read.stage, id)) {
            return None;
        } else if let [(StageRead { taps: None, .. }, _)] = demands {
            return Some(prior_ops);
        }
        let edges =
            stencils.clone().flat_map(|taps| self.footprint(taps).edges.iter().flatten().copied());
        if stencils.clone().next().is_some() && !node.summary.can_inline_at_reads(edges) {
            return None;
        }
        // An unbounded read is a gather, which costs more than arithmetic.
        let size = |image: ImageId| self.graph.images[image].ty.size();
        let adds_gathers = node.inputs().count() > 1
            || node.inputs().map(size).sum::<usize>() > node.outputs().map(size).sum();
        if adds_gathers && stencils.clone().any(|taps| !self.is_stencil(taps)) {
            return None;
        }
        let copies = uses.map(|read| read.taps.map_or(1, |taps| self.footprint(taps).taps));
        let extra_copies = copies.fold(0, u64::saturating_add).max(2) - 1;
        let recomputed_ops =
            node.summary.cost().saturating_mul(extra_copies).saturating_add(prior_ops);
        let scalars: usize =
            node.outputs().map(|image| self.graph.images[image].ty.leaf_count()).sum();
        let max_ops = scalars as u64
            * if has_line_buffer { MAX_RECOMPUTE_VS_LINE_BUFFER } else { MAX_RECOMPUTE_VS_BUFFER };
        (recomputed_ops <= max_ops.min(MAX_RECOMPUTE_OPS)).then_some(recomputed_ops)
    }

    fn inline_closure(
        &mut self,
        id: ClosureId,
        node: &ClosureNode,
        uses: &[StageRead],
        recomputed_ops: u64,
    ) {
        for uses in uses.chunk_by(|a, b| a.stage == b.stage) {
            let runs_at_current_cell = uses.iter().any(|read| read.taps.is_none());
            self.stages[uses[0].stage].members.push((id, runs_at_current_cell));
            uses.iter().for_each(|&read| self.record_reads(id, node, read, recomputed_ops));
        }
    }

    fn record_reads(
        &mut self,
        id: ClosureId,
        node: &ClosureNode,
        at: StageRead,
        recomputed_ops: u64,
    ) {
        node.inputs().for_each(|image| self.uses[image].push((at, recomputed_ops)));
        for (port, image) in node.gathers() {
            self.uses[image].push((StageRead { taps: Some((id, port)), ..at }, recomputed_ops));
        }
    }

    /// The first stage of `batch`, if closure `id` can join it and shares a load with it.
    fn find_sibling_stage(
        &self,
        batch: usize,
        id: ClosureId,
        node: &ClosureNode,
        uses: &[StageRead],
        is_line_buffered: bool,
    ) -> Option<usize> {
        let (&index, later) = self.batches[batch].split_last()?;
        let stage = &self.stages[index];
        let is_compatible = (stage.shape, stage.segment) == (node.shape, node.segment)
            && stage.coverage != Coverage::Range
            && later.is_empty() != is_line_buffered
            && stage.stores.len() < MAX_SIBLING_STORES
            && self.can_inline_into(index, id)
            && uses.iter().all(|read| read.stage != index || read.taps.is_none());
        let mut images = node.ports().map(|(.., binding)| binding.image);
        let shares_load =
            images.any(|image| self.uses[image].iter().any(|(read, _)| read.stage == index));
        (is_compatible && shares_load).then_some(index)
    }

    /// Adds closure `id` to stage `index`, which then stores the results that other stages read.
    fn add_member(&mut self, index: usize, id: ClosureId, node: &ClosureNode) {
        self.stages[index].is_unfused |= !self.can_fuse(id);
        self.stages[index].members.push((id, true));
        for image in node.outputs() {
            let uses = self.uses[image].iter().map(|demand| demand.0);
            let external_reads: Vec<_> = uses.filter(|read| read.stage != index).collect();
            let is_read_later =
                external_reads.iter().any(|read| self.stages[read.stage].segment != node.segment);
            let stage = &mut self.stages[index];
            // A closure's own row loop stores every output.
            if !external_reads.is_empty() || (stage.is_unfused && self.uses[image].is_empty()) {
                stage.stores.push((image, image));
            }
            stage.uses.extend(external_reads);
            if is_read_later && stage.coverage == Coverage::Demand {
                stage.coverage = Coverage::Whole;
            }
        }
        self.record_reads(id, node, StageRead { stage: index, taps: None }, 0);
    }

    /// Whether a target is overwritten before or while another cell reads its previous contents.
    fn has_in_place_hazard(&self) -> bool {
        self.stages.iter().enumerate().any(|(index, stage)| {
            let targets = stage.stores.iter().filter(|(image, target)| image != target);
            targets.flat_map(|&(_, target)| &self.uses[target]).any(|&(read, _)| {
                read != StageRead { stage: index, taps: None }
                    && self.batch_of[read.stage] <= self.batch_of[index]
            })
        })
    }

    fn finish(self) -> Plan {
        let (mut plan, mut positions) = (Plan::default(), vec![0; self.stages.len()]);
        for batch in self.batches.iter().rev() {
            plan.batches.push(plan.stages.len()..plan.stages.len() + batch.len());
            for &stage in batch.iter().rev() {
                positions[stage] = plan.stages.len();
                plan.stages.push(self.stages[stage].clone());
            }
        }
        for stage in &mut plan.stages {
            stage.members.reverse();
            stage.uses.iter_mut().for_each(|read| read.stage = positions[read.stage]);
            stage.uses.sort_unstable();
            stage.uses.dedup();
        }
        plan
    }
}

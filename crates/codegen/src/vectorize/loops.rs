//! Loops: unrolled if short, else run until no lane is live.
//!
//! A lane that has exited a loop keeps computing unused values, unmasked. Only its effects are masked,
//! and its results were saved at its exit.

use rowforge_ir::Scalar;
use rowforge_ir::kernel::{Counter, LabelId, Stmt};
use rowforge_ir::op::{BinaryOp::*, CompareOp};

use super::Vectorizer;
use super::masks::BreakTarget;
use super::summary::{MAX_UNROLL_TRIP_COUNT, is_expensive};
use crate::abi::window::is_trackable;
use crate::vir::*;

/// The maximum number of statements that one loop unrolls to.
const MAX_UNROLLED_SIZE: usize = 1200;
/// Unrolling stops at this many nodes, or at this many unrolled iterations, since an iteration that
/// folds away adds no node.
const UNROLL_BUDGET: usize = 20_000;
/// An innermost loop with at most this trip count does not poll the stop flag.
const MAX_UNPOLLED_TRIP_COUNT: i128 = 4096;
/// The iteration limit for propagating divergence around loops in one attempt.
const MAX_DATAFLOW_ITERATIONS: usize = 8;

/// The indices of the loop-carried values that belong to no variable.
const LIVE: usize = 0;
const COUNT: usize = 1;
const CONTINUES: usize = 2;
const FIRST_SLOT: usize = 3;

#[derive(Default)]
pub struct LoopState {
    /// Each phi, with its key in [`FixpointState::varying`](super::FixpointState::varying).
    phis: Vec<(NodeId, (LabelId, usize))>,
    unrolled_iterations: usize,
    /// The number of open counted loops that have an early exit.
    pub early_exit_depth: usize,
}

/// A loop that is being built.
struct OpenLoop {
    label: LabelId,
    mark: (usize, usize),
    target: BreakTarget,
    /// Each carried slot, with its phi.
    carried: Vec<(usize, NodeId)>,
    live: Option<NodeId>,
    /// The slots that are live after the loop.
    results: Vec<usize>,
}

impl Vectorizer<'_> {
    pub fn convert_loop(&mut self, label: LabelId, counter: Option<Counter>, body: &[Stmt]) {
        let trip_count = counter.and_then(|counter| self.get_trip_count(counter));
        let summary = &self.summaries[&label];
        let exits = summary.has_break || !summary.escapes.is_empty();
        let limit = if exits { 4 } else { MAX_UNROLL_TRIP_COUNT };
        if let Some((counter, trip_count)) = counter.zip(trip_count)
            && trip_count <= limit as i128
            && summary.size.saturating_mul(trip_count as usize) <= MAX_UNROLLED_SIZE
            && self.graph.nodes.len().max(self.loops.unrolled_iterations) < UNROLL_BUDGET
        {
            return self.unroll(label, counter, trip_count as i64, body);
        }
        let polls = summary.has_loop
            || trip_count.is_none_or(|trip_count| trip_count > MAX_UNPOLLED_TRIP_COUNT);
        let open = self.open_loop(label, polls);

        // The loop has one exit, after the first statement that can break.
        let mut rest = body;
        match counter {
            Some(counter) => {
                let results = self.emit_counter(&open, counter, exits && polls);
                self.loops.early_exit_depth += usize::from(exits);
                self.convert_region(rest);
                self.loops.early_exit_depth -= usize::from(exits);
                self.close_loop(open, results);
            }
            None => {
                let before = self.mask_frame().live;
                while let Some(stmt) = rest.split_off_first() {
                    self.convert_statement(stmt);
                    if self.mask_frame().live != before {
                        break;
                    }
                }
                // A few redundant operations are cheaper than a second block.
                if self.is_known_to_vary((label, LIVE)) && !is_expensive(self.kernel, rest) {
                    self.convert_region(std::mem::take(&mut rest));
                }
                let results = self.emit_exit(&open);
                self.convert_region(rest);
                self.close_loop(open, results);
            }
        }
    }

    fn get_trip_count(&mut self, counter: Counter) -> Option<i128> {
        let ty = self.kernel.values[counter.value].ty;
        let [start, end] = [counter.start, counter.end].map(|value| {
            let node = self.value(value);
            self.graph.known_int(node).map(|known| ty.integer(ty.wrap(known.into())))
        });
        Some((end? - start? + i128::from(counter.inclusive)).max(0))
    }

    fn unroll(&mut self, label: LabelId, counter: Counter, trip_count: i64, body: &[Stmt]) {
        let start = self.value(counter.start);
        self.loops.unrolled_iterations += trip_count as usize;
        self.convert_block(label, |this| {
            for iteration in 0..trip_count {
                this.values[counter.value] = Some(this.graph.binary_imm(Add, start, iteration));
                this.convert_region(body);
            }
        });
    }

    fn add_phi(
        &mut self,
        key: (LabelId, usize),
        ty: Scalar,
        first: NodeId,
        varies: bool,
    ) -> NodeId {
        let varies = varies || self.is_known_to_vary(key);
        let phi = self.graph.add_phi(ty, first, varies);
        self.loops.phis.push((phi, key));
        phi
    }

    fn is_known_to_vary(&self, key: (LabelId, usize)) -> bool {
        self.fixpoint.is_pessimistic || self.fixpoint.varying.contains(&key)
    }

    #[inline(never)]
    fn open_loop(&mut self, label: LabelId, polls: bool) -> OpenLoop {
        let (mark, escapes) = (self.variables.mark(), &self.summaries[&label].escapes);
        let target = self.open_target(label);
        let mut results: Vec<usize> = target.slots().collect();
        results.extend(escapes.iter().flat_map(|&outer| self.target(outer).1.slots()));

        let (all, diverges) =
            (self.graph.bool_constant(true), self.is_known_to_vary((label, LIVE)));
        self.graph.open_scope(ScopeKind::Loop { polls });
        let live = (diverges || self.fixpoint.masked.contains(&label)).then(|| {
            // A mask that is varying anyway can start from the lanes that entered.
            let first =
                if diverges { std::mem::replace(&mut self.mask_frame().entered, all) } else { all };
            self.add_phi((label, LIVE), Scalar::Bool, first, false)
        });
        self.mask_frame().live = live.unwrap_or(all);

        let mut carried = Vec::new();
        for (&slot, position) in target.assigned.iter().chain(&results).zip(FIRST_SLOT..) {
            let value = if slot == target.active_slot && escapes.is_empty() {
                self.mask_frame().live
            } else {
                let varies = diverges && self.variables.is_exit_state(slot);
                let (ty, initial) = (self.variables.ty(slot), self.variables[slot]);
                let phi = self.add_phi((label, position), ty, initial, varies);
                carried.push((slot, phi));
                phi
            };
            self.variables.set(slot, value);
        }
        OpenLoop { label, mark, target, carried, live, results }
    }

    /// Tests and increments `counter`, and exits the loop on that test. If the loop `has_early_exit`,
    /// its bounds overestimate the counter, so no window is sized by them.
    #[inline(never)]
    fn emit_counter(
        &mut self,
        open: &OpenLoop,
        counter: Counter,
        has_early_exit: bool,
    ) -> Vec<NodeId> {
        let (label, own_type) = (open.label, self.kernel.values[counter.value].ty);
        let bounds = [counter.start, counter.end].map(|bound| self.value(bound));
        let (ty, [start, end]) = self.narrow_counter(own_type, bounds);
        let sign = Sign::of(ty);
        let count = self.add_phi((label, COUNT), self.graph[start].ty, start, false);
        let next = self.graph.binary_imm(Add, count, 1);
        self.graph.set_backedge(count, next);
        let mut continues = self.graph.compare_as(CompareOp::Lt, sign, count, end);
        if counter.inclusive {
            // `count <= end` would never fail if `end` were the greatest value of its type.
            let first = self.graph.compare_as(CompareOp::Le, sign, start, end);
            let phi = self.add_phi((label, CONTINUES), Scalar::Bool, first, false);
            self.graph.set_backedge(phi, std::mem::replace(&mut continues, phi));
        }
        let done = self.graph.not(continues);
        self.break_where(done, label);
        let results = self.emit_exit(open);

        let reads_as_signed =
            sign == Sign::Signed || self.graph[start].range.lo.min(self.graph[end].range.lo) >= 0;
        let is_varying = self.graph[continues].varying || self.graph[count].varying;
        let value = if has_early_exit || is_varying || !reads_as_signed {
            self.graph.wrap(count, ty)
        } else {
            let op = Opcode::Counter { inclusive: counter.inclusive };
            let [start, end] = self.bounds_if_entered([start, end]);
            let value = self.graph.add_pinned(op, self.graph[count].ty, &[count, start, end]);
            self.graph.refine_range(value, full_range(ty))
        };
        self.values[counter.value] = Some(self.graph.cast(value, ty, own_type));
        results
    }

    /// The counter's type, and `bounds` in that type. Varying bounds use 32 bits to keep lanes narrow.
    fn narrow_counter(&mut self, ty: Scalar, bounds: [NodeId; 2]) -> (Scalar, [NodeId; 2]) {
        let [start, end] = bounds.map(|bound| &self.graph[bound]);
        let narrow_type = match fits_32_bits(start.range.hull(end.range)) {
            _ if ty.size() < 8 || !(start.varying || end.varying) => return (ty, bounds),
            Some(Sign::Unsigned) => Scalar::U32,
            Some(Sign::Signed) if ty.is_signed() => Scalar::I32,
            _ => return (ty, bounds),
        };
        (narrow_type, bounds.map(|bound| self.graph.low_half(bound)))
    }

    /// Replaces `bounds` by zeros in launches that skip an enclosing guard. Windows are sized by the
    /// bounds, which are arbitrary for a loop that never runs.
    fn bounds_if_entered(&mut self, bounds: [NodeId; 2]) -> [NodeId; 2] {
        let graph = &mut self.graph;
        let conjuncts = |condition| match graph.match_signed(condition, And) {
            Some((a, b)) if graph.depth(condition) > 0 => [a, b],
            _ => [condition; 2],
        };
        let conditions = graph.guard_conditions().flat_map(conjuncts);
        let fixed: Vec<_> =
            conditions.filter(|&it| graph.depth(it) == 0 && is_trackable(graph, it)).collect();
        let is_entered =
            fixed.into_iter().fold(graph.bool_constant(true), |all, one| graph.and(all, one));
        bounds.map(|bound| {
            let VectorNode { ty, range, .. } = graph[bound];
            if graph.depth(bound) > 0 || range.single().is_some() {
                return bound;
            }
            let unused = graph.constant(ty, 0.clamp(range.lo, range.hi) as u64);
            graph.select(is_entered, bound, unused)
        })
    }

    /// Exits the loop if no lane is active. Returns the values of the result slots at that point.
    #[inline(never)]
    fn emit_exit(&mut self, open: &OpenLoop) -> Vec<NodeId> {
        let active = self.active();
        let any = self.any(active);
        self.graph.append_item(ScopeItem::ExitUnless(any));
        // Past the exit, the uniform part of the mask is true.
        let live = self.mask_frame().live;
        self.mask_frame().live =
            self.graph.split_mask(live).0.unwrap_or_else(|| self.graph.bool_constant(true));
        open.results.iter().map(|&slot| self.variables[slot]).collect()
    }

    #[inline(never)]
    fn close_loop(&mut self, open: OpenLoop, results: Vec<NodeId>) {
        for &(slot, phi) in &open.carried {
            self.graph.set_backedge(phi, self.variables[slot]);
        }
        let live = self.mask_frame().live;
        match open.live {
            Some(phi) => self.graph.set_backedge(phi, live),
            None if self.graph.known_int(live) == Some(1) => {}
            None => {
                self.fixpoint.has_changed = true;
                self.fixpoint.masked.insert(open.label);
                if self.graph[live].varying {
                    self.fixpoint.varying.insert((open.label, LIVE));
                }
            }
        }
        let scope = self.graph.close_scope();
        for (&slot, inside) in open.results.iter().zip(results) {
            self.variables.set(slot, self.graph.export_value(scope, inside, None));
        }
        self.close_target(&open.target, open.mark);
    }

    /// Finds the phis that were assumed uniform but depend on a varying value.
    pub fn find_varying_phis(&mut self) {
        let nodes = &self.graph.nodes;
        let is_wrong = |phi: NodeId| !nodes[phi].varying && nodes[nodes[phi].backedge()].varying;
        if !self.loops.phis.iter().any(|&(phi, _)| is_wrong(phi)) {
            return;
        }
        let mut varies = nodes.parallel(false);
        for _ in 0..MAX_DATAFLOW_ITERATIONS {
            let mut changed = false;
            for (id, node) in nodes.iter().filter(|(_, node)| !node.op.is_always_uniform()) {
                let now = node.varying || node.args.iter().any(|&arg| varies[arg]);
                changed |= std::mem::replace(&mut varies[id], now) != now;
            }
            if !changed {
                break;
            }
        }
        let wrong = self.loops.phis.iter().filter(|&&(phi, _)| varies[phi] && !nodes[phi].varying);
        self.fixpoint.varying.extend(wrong.map(|&(_, key)| key));
        self.fixpoint.has_changed = true;
    }
}

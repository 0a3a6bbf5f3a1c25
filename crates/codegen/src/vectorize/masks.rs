//! If-conversion: branches, blocks and breaks become masks and selects.
//!
//! Each mask is relative to its own region, so a loop with uniform conditions stays a plain loop even
//! under a divergent branch.

use rowforge_ir::Scalar;
use rowforge_ir::kernel::{self, LabelId, Stmt, ValueId};
use rowforge_ir::op::UnaryOp;
use rustc_hash::FxHashMap;

use super::Vectorizer;
use super::summary::is_expensive;
use crate::vir::{NodeId, ScopeKind};

/// The maximum number of nested guards for the early exits of one region.
const MAX_EXIT_GUARDS: usize = 4;
/// The maximum scope depth at which a guard is opened.
const MAX_GUARD_DEPTH: usize = 24;

/// An open branch, block or loop.
pub struct MaskFrame {
    /// The lanes that entered the region.
    pub entered: NodeId,
    /// The entry condition, relative to the live lanes of the parent region.
    condition: NodeId,
    /// The lanes that have not broken out of the region, among those that entered.
    pub live: NodeId,
    pub target: Option<BreakTarget>,
}

/// The state of if-conversion.
pub struct MaskState {
    /// The open branches, blocks and loops, innermost last.
    stack: Vec<MaskFrame>,
    /// For each slot that a break saves to, the saved value and the slot's resulting value.
    saved: FxHashMap<usize, (NodeId, NodeId)>,
}

impl MaskState {
    /// The state on entry to the kernel, for the lanes in `entered`. `all` is the constant `true`.
    pub fn new(entered: NodeId, all: NodeId) -> Self {
        Self { stack: vec![MaskFrame::new(entered, all, all)], saved: FxHashMap::default() }
    }
}

impl MaskFrame {
    fn new(entered: NodeId, condition: NodeId, live: NodeId) -> Self {
        Self { entered, condition, live, target: None }
    }
}

/// The result of converting one arm of a branch.
struct ArmResult {
    /// The lanes that reach the end of the arm.
    live: NodeId,
    assigned: FxHashMap<usize, NodeId>,
    /// Whether the lanes that did not enter have their old values in `assigned`.
    is_blended: bool,
}

/// The state that the breaks to a block or loop update.
#[derive(Clone)]
pub struct BreakTarget {
    label: LabelId,
    /// The slot of the mask of lanes that have not yet broken to `label`. One slot follows for each of
    /// `assigned`, holding each lane's value at its break.
    pub active_slot: usize,
    /// The outer slots that the region assigns.
    pub assigned: Vec<usize>,
}

impl BreakTarget {
    pub fn slots(&self) -> std::ops::Range<usize> {
        self.active_slot..self.active_slot + 1 + self.assigned.len()
    }

    /// Each assigned slot, with the slot that saves it.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.assigned.iter().copied().zip(self.active_slot + 1..)
    }
}

impl Vectorizer<'_> {
    pub fn mask_frame(&mut self) -> &mut MaskFrame {
        self.masks.stack.last_mut().expect("the kernel's own frame stays open")
    }

    /// The lanes that run the current statement.
    pub fn active(&mut self) -> NodeId {
        let MaskFrame { entered, live, .. } = *self.mask_frame();
        self.graph.and(entered, live)
    }

    /// Whether `mask` holds in any lane.
    pub fn any(&mut self, mask: NodeId) -> NodeId {
        match self.graph.split_mask(mask) {
            (Some(varying), uniform) if varying == self.position.in_range => {
                uniform.unwrap_or_else(|| self.graph.bool_constant(true))
            }
            _ => self.graph.any(mask),
        }
    }

    /// The lanes of `mask` that reach the current statement from the mask frame at `depth`.
    pub fn mask_from_depth(&mut self, mask: NodeId, depth: usize) -> NodeId {
        self.masks.stack[depth..].iter().fold(mask, |mask, frame| {
            let here = self.graph.and(frame.condition, frame.live);
            self.graph.and(mask, here)
        })
    }

    /// The lanes that reach the current statement, including those past the end of the row.
    pub fn reaching(&mut self) -> NodeId {
        let all = self.graph.bool_constant(true);
        self.mask_from_depth(all, 0)
    }

    pub fn is_dead(&mut self) -> bool {
        let live = self.mask_frame().live;
        self.graph.known_int(live) == Some(0)
    }

    /// Intersects the live lanes with `mask`.
    pub fn restrict_live(&mut self, mask: NodeId) {
        let live = self.mask_frame().live;
        self.mask_frame().live = self.graph.and(live, mask);
    }

    /// Converts the statements of `region` under the current mask frame.
    pub fn convert_region(&mut self, region: &[Stmt]) {
        let mut guards = Vec::new();
        for (index, stmt) in region.iter().enumerate() {
            if self.is_dead() {
                break;
            }
            let before = self.mask_frame().live;
            self.convert_statement(stmt);
            if self.mask_frame().live != before && guards.len() < MAX_EXIT_GUARDS {
                guards.extend(self.open_guard(&region[index + 1..], false));
            }
        }
        guards.into_iter().rev().for_each(|guard| self.close_guard(guard));
    }

    /// Opens a guard that skips `region` when no lane is live, if that is profitable.
    fn open_guard(&mut self, region: &[Stmt], is_rare: bool) -> Option<(usize, usize)> {
        let is_profitable = is_expensive(self.kernel, region) || (is_rare && !region.is_empty());
        if self.is_dead() || self.graph.open_depth() > MAX_GUARD_DEPTH || !is_profitable {
            return None;
        }
        // Lanes past the end of the row are harmless inside, and excluding them would cost every step.
        let reaching = self.reaching();
        let condition = self.any(reaching);
        self.graph.open_scope(ScopeKind::Guard { condition, is_rare });
        Some(self.variables.mark())
    }

    fn close_guard(&mut self, mark: (usize, usize)) {
        let scope = self.graph.close_scope();
        for (slot, before) in self.variables.changed_since(mark) {
            let merged = self.graph.export_value(scope, self.variables[slot], Some(before));
            self.variables.set(slot, merged);
        }
        self.variables.truncate(mark);
        let (live, none) = (self.mask_frame().live, self.graph.bool_constant(false));
        self.mask_frame().live = self.graph.export_value(scope, live, Some(none));
    }

    pub fn convert_if(&mut self, condition: ValueId, then: &[Stmt], otherwise: &[Stmt]) {
        let is_rare =
            matches!(self.kernel.values[condition].op, kernel::Op::Unary(UnaryOp::Unlikely, _));
        let condition = self.value(condition);
        if let Some(known) = self.graph.known_int(condition) {
            return self.convert_region(if known != 0 { then } else { otherwise });
        }
        let (opposite, before) = (self.graph.not(condition), self.graph.last_node());
        let taken = self.convert_arm(condition, then, is_rare, otherwise.is_empty());
        let other = self.convert_arm(opposite, otherwise, false, false);
        self.join(condition, taken, other, before);
    }

    /// Converts one arm of a branch, and undoes its assignments.
    fn convert_arm(
        &mut self,
        condition: NodeId,
        body: &[Stmt],
        is_rare: bool,
        is_only_arm: bool,
    ) -> ArmResult {
        let (active, mark) = (self.active(), self.variables.mark());
        let entered = self.graph.and(active, condition);
        self.masks.stack.push(MaskFrame::new(entered, condition, self.graph.bool_constant(true)));
        let guard = self.open_guard(body, is_rare);
        self.convert_region(body);
        let is_blended = is_only_arm && guard.is_some();
        if is_blended {
            self.blend_changes(condition, mark);
        }
        guard.into_iter().for_each(|guard| self.close_guard(guard));
        let live = self.mask_frame().live;
        self.masks.stack.pop();
        ArmResult { live, assigned: self.variables.undo(mark), is_blended }
    }

    /// Reverts the assignments since `mark` in lanes where `condition` is false. Inside a guard, that
    /// costs nothing when the guard is skipped.
    #[inline(never)]
    fn blend_changes(&mut self, condition: NodeId, mark: (usize, usize)) {
        for (slot, before) in self.variables.changed_since(mark) {
            if !self.variables.is_exit_state(slot) {
                self.variables
                    .set(slot, self.graph.select(condition, self.variables[slot], before));
            }
        }
    }

    #[inline(never)]
    fn join(&mut self, condition: NodeId, then: ArmResult, other: ArmResult, before: NodeId) {
        let ArmResult { live: then_live, assigned: then, is_blended } = then;
        let ArmResult { live: other_live, assigned: other, .. } = other;
        let mut assigned: Vec<usize> = then.keys().chain(other.keys()).copied().collect();
        assigned.sort_unstable();
        assigned.dedup();
        for slot in assigned {
            let [then, other] =
                [&then, &other].map(|side| *side.get(&slot).unwrap_or(&self.variables[slot]));
            let joined = match (self.graph.known_int(then_live), self.graph.known_int(other_live)) {
                (Some(0), _) => other,
                (_, Some(0)) => then,
                _ if is_blended => then,
                _ => self.graph.select_fused(condition, [then, other], before),
            };
            self.variables.set(slot, joined);
        }
        let live = self.graph.select(condition, then_live, other_live);
        self.restrict_live(live);
    }

    /// Pushes the mask frame of a block or loop.
    pub fn open_target(&mut self, label: LabelId) -> BreakTarget {
        let locals = &self.summaries[&label].assigned;
        let assigned: Vec<usize> = locals.iter().flat_map(|&local| self.slots_of(local)).collect();
        let all = self.graph.bool_constant(true);
        let active_slot = self.variables.add(Scalar::Bool, all, true);
        for &slot in &assigned {
            let unset = self.graph.undefined(self.graph[self.variables[slot]].ty);
            self.variables.add(self.variables.ty(slot), unset, true);
        }
        let target = BreakTarget { label, active_slot, assigned };
        let frame = MaskFrame::new(self.active(), all, all);
        self.masks.stack.push(MaskFrame { target: Some(target.clone()), ..frame });
        target
    }

    /// Pops that mask frame, once every lane has broken to `target` or beyond.
    pub fn close_target(&mut self, target: &BreakTarget, mark: (usize, usize)) {
        self.masks.stack.pop();
        for (slot, saved_slot) in target.pairs() {
            self.variables.set(slot, self.variables[saved_slot]);
        }
        if !self.summaries[&target.label].escapes.is_empty() {
            let arrived = self.graph.not(self.variables[target.active_slot]);
            self.restrict_live(arrived);
        }
        self.variables.truncate(mark);
    }

    pub fn convert_block(&mut self, label: LabelId, body: impl FnOnce(&mut Self)) {
        if !self.summaries[&label].has_break {
            return body(self);
        }
        let mark = self.variables.mark();
        let target = self.open_target(label);
        body(self);
        if !self.is_dead() {
            self.break_to(label);
        }
        self.close_target(&target, mark);
    }

    pub fn target(&self, label: LabelId) -> (usize, BreakTarget) {
        let mut frames = self.masks.stack.iter().enumerate().rev();
        let found = frames.find_map(|(depth, frame)| {
            Some((depth, frame.target.clone().filter(|target| target.label == label)?))
        });
        found.expect("the kernel's verifier checks labels")
    }

    pub fn break_to(&mut self, label: LabelId) {
        let all = self.graph.bool_constant(true);
        self.break_where(all, label);
    }

    /// Breaks to `label` in the live lanes where `condition` holds.
    pub fn break_where(&mut self, condition: NodeId, label: LabelId) {
        let (depth, target) = self.target(label);
        let taken = self.mask_from_depth(condition, depth);
        // Saving for every lane that is still inside is correct, because a later break saves again.
        let inside = self.variables[target.active_slot];
        for (slot, saved_slot) in target.pairs() {
            let (value, old) = (self.variables[slot], self.variables[saved_slot]);
            // Skip the select if an earlier break saved the same value for a superset of these lanes.
            if self.masks.saved.get(&saved_slot) != Some(&(value, old)) {
                self.variables.set(saved_slot, self.graph.select(inside, value, old));
                self.masks.saved.insert(saved_slot, (value, self.variables[saved_slot]));
            }
        }
        let (not_taken, continues) = (self.graph.not(taken), self.graph.not(condition));
        self.variables.set(target.active_slot, self.graph.and(inside, not_taken));
        self.restrict_live(continues);
    }
}

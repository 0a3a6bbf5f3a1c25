//! Checks, with minimal work on the fast path.
//!
//! The fast path only tests whether a check may fail, and the exact check is in a cold guard. The test
//! is hoisted to the launch or the row if it is invariant there.

use rowforge_ir::Scalar;
use rowforge_ir::analysis::{Effects, IndexForm, IndexGraph, Interval, Scale};
use rowforge_ir::kernel::{Check, SiteId};
use rowforge_ir::op::{BinaryOp::*, CompareOp, UnaryOp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::IndexAnalysis;
use super::{StepPosition, Vectorizer};
use crate::vir::*;
use crate::{DetailRows, FaultSite};

/// A static index range wider than this is too loose to compare with a buffer's size.
const MAX_STATIC_INDEX_RANGE: i64 = 1 << 16;
/// The maximum depth to which a condition is searched for bounds.
const MAX_DEPTH: usize = 6;
/// The maximum number of nodes that a scalarised check recomputes.
const MAX_SCALARIZED_NODES: usize = 48;

#[derive(Default)]
pub struct CheckState {
    /// For each failure mask that has been checked, a node in the scope of that check.
    faults: FxHashMap<NodeId, NodeId>,
    /// The checks that are hoisted to the start of each row.
    row_checks: Vec<ScalarizedCheck>,
    /// Whether some check has stayed in the step, so that no later check may be hoisted to the row.
    has_step_check: bool,
    /// The source lines that have a check which was not hoisted to the launch.
    unhoisted_sites: FxHashSet<SiteId>,
}

/// A check that loops over columns in scalar code, and so does not affect the lane size.
struct ScalarizedCheck {
    fault: Opcode,
    /// The uniform condition under which the check may fail.
    condition: NodeId,
    /// The varying nodes that compute `fails` and `details` from x.
    nodes: Vec<NodeId>,
    fails: NodeId,
    details: Args,
}

impl Vectorizer<'_> {
    pub fn check(&mut self, check: &Check) {
        let holds = self.value(check.holds);
        let (fails, active) = (self.graph.not(holds), self.active());
        let mask = self.graph.and(active, fails);
        let is_checked =
            self.checks.faults.get(&mask).is_some_and(|&fault| self.graph.is_visible(fault));
        if self.graph.known_int(mask) == Some(0) || is_checked {
            return;
        }
        let (mut details, mut detail_rows) = (Args::new(), Vec::new());
        for &detail in &check.details {
            // A 64-bit detail would make every lane of the kernel 64 bits.
            let (detail, first) = (self.value(detail), details.len());
            match self.graph[detail].ty {
                Scalar::I64 if self.graph[detail].range.is_within(0, u32::MAX.into()) => {
                    details.push(self.graph.low_half(detail))
                }
                Scalar::I64 => details.extend(self.graph.split_halves(detail)),
                _ => details.push(detail),
            }
            let size = self.graph[details[first]].ty.size();
            detail_rows.push(DetailRows { rows: first + 1..details.len() + 1, size });
        }
        let op = Opcode::Fault {
            index: self.accesses.checks.len() as u32,
            row_offset: self.position.row_offset as u8,
        };
        self.accesses.checks.push(FaultSite { check: check.clone(), details: detail_rows });

        // A check whose operands are launch-invariant runs once, before the rows.
        let any = self.any(mask);
        let is_fixed = details.iter().chain([&any]).all(|&arg| self.graph.depth(arg) == 0);
        if is_fixed && self.may_check_first() && !self.checks.unhoisted_sites.contains(&check.site)
        {
            let location = self.position.columns[0];
            let args = FaultOperands { condition: any, location, details: &details }.to_args();
            self.checks.faults.insert(mask, self.graph.add_pure(op, Scalar::Bool, &args));
            return;
        }
        // Later iterations of an unrolled loop must not be hoisted above this one.
        self.checks.unhoisted_sites.insert(check.site);
        let (condition, is_exact) = self.may_fail(holds);
        // A placeholder in the current scope, since the fault node is inside a guard.
        self.checks
            .faults
            .insert(mask, self.graph.add_pinned(Opcode::Undefined, Scalar::Bool, &[]));
        let fails = self.mask_from_depth(fails, 0);
        let roots = [&[fails], &details[..]].concat();
        let nodes = collect_column_expression(&self.graph, self.position.x, roots);
        let Some(nodes) = nodes.filter(|_| is_exact) else {
            self.checks.has_step_check = true;
            return self.emit_vector_check(op, condition, fails, &details);
        };
        let mut check = ScalarizedCheck { fault: op, condition, nodes, fails, details };
        self.checks.has_step_check |= !self.is_per_row(&check);
        if self.checks.has_step_check || !self.kernel.effects().only_stores() {
            return self.emit_scalarized_check(&check, Some(self.position.step_start));
        }
        let (_, is_inside) = self.row();
        check.condition = self.graph.and(condition, is_inside);
        self.checks.row_checks.push(check);
    }

    /// Whether the current check may be hoisted to the start of the launch. Serial kernels and host
    /// calls make the order observable, and a later row of a multi-row step may be outside the launch.
    fn may_check_first(&self) -> bool {
        let shows_order = self.kernel.effects().intersects(Effects::SERIAL | Effects::CALLS_HOST);
        !shows_order && self.position.row_offset == 0 && !self.graph.is_in_loop()
    }

    fn is_per_row(&self, check: &ScalarizedCheck) -> bool {
        let inputs = check.nodes.iter().flat_map(|&node| &self.graph[node].args);
        let mut inputs = inputs.chain(&check.details).chain([&check.fails, &check.condition]);
        self.graph.open_depth() == STEP_DEPTH + 1
            && inputs.all(|&node| self.graph[node].varying || self.graph.depth(node) < STEP_DEPTH)
    }

    /// Inserts the hoisted checks before the step scope, which has just been closed.
    pub fn emit_row_checks(&mut self) {
        let step_scope = self.graph.pop_item();
        for check in std::mem::take(&mut self.checks.row_checks) {
            self.emit_scalarized_check(&check, None);
        }
        self.graph.append_item(step_scope);
    }

    fn emit_vector_check(
        &mut self,
        fault: Opcode,
        condition: NodeId,
        fails: NodeId,
        details: &[NodeId],
    ) {
        let (graph, StepPosition { columns: [_, end], step_start, lane, .. }) =
            (&mut self.graph, self.position);
        graph.open_scope(ScopeKind::Guard { condition, is_rare: true });
        // Pinned, because a node that several checks shared would stay on the fast path.
        let remaining =
            graph.add_pinned(Opcode::Binary(Sub, Sign::Signed), Scalar::I64, &[end, step_start]);
        let remaining = graph.low_half(remaining);
        let in_range = graph.compare(CompareOp::Lt, lane, remaining);
        let location = graph.and(fails, in_range);
        let operands = FaultOperands { condition: graph.any(location), location, details };
        graph.add_effect(fault, &operands.to_args());
        graph.close_scope();
    }

    /// Checks the columns of the step that starts at `step`, or of the whole row if that is `None`.
    fn emit_scalarized_check(&mut self, check: &ScalarizedCheck, step: Option<NodeId>) {
        let (graph, [first, mut end]) = (&mut self.graph, self.position.columns);
        graph.open_scope(ScopeKind::Guard { condition: check.condition, is_rare: true });
        if let Some(start) = step {
            let length = graph.step_length(Scalar::I64);
            let next =
                graph.add_pinned(Opcode::Binary(Add, Sign::Signed), Scalar::I64, &[start, length]);
            end = graph.binary(Min, next, end);
        }
        graph.open_scope(ScopeKind::Loop { polls: false });
        let column = graph.add_phi(Scalar::I64, step.unwrap_or(first), false);
        let (continues, next) =
            (graph.compare(CompareOp::Lt, column, end), graph.binary_imm(Add, column, 1));
        graph.append_item(ScopeItem::ExitUnless(continues));
        graph.set_backedge(column, next);
        let mut scalars = FxHashMap::from_iter([(self.position.x, graph.low_half(column))]);
        let scalar = |scalars: &FxHashMap<_, _>, node: &NodeId| *scalars.get(node).unwrap_or(node);
        for &node in &check.nodes {
            let args: Args = graph[node].args.iter().map(|arg| scalar(&scalars, arg)).collect();
            scalars.insert(node, graph.add_pure(graph[node].op, graph[node].ty, &args));
        }
        let details: &Args = &check.details.iter().map(|arg| scalar(&scalars, arg)).collect();
        let condition = scalar(&scalars, &check.fails);
        let operands = FaultOperands { condition, location: column, details };
        graph.add_effect(check.fault, &operands.to_args());
        graph.close_scope();
        graph.close_scope();
    }

    /// Returns a uniform condition that is true if `holds` is false in an active lane, and rarely
    /// otherwise. Also returns whether that condition is exact enough to guard slow code.
    fn may_fail(&mut self, holds: NodeId) -> (NodeId, bool) {
        let reaching = self.reaching();
        let mut is_exact = !self.graph[reaching].varying;
        let (lanes, uniform) = self.failure_conditions(holds, MAX_DEPTH, &mut is_exact);
        let lanes = self.graph.and(reaching, lanes);
        let any = self.any(lanes);
        (self.graph.or(any, uniform), is_exact)
    }

    /// Over-approximates `!holds` as a lane mask and a uniform condition: wherever `holds` is false,
    /// one of the two is true. Splits at most `depth` conjunctions, and clears `is_exact` if it uses a
    /// static range.
    fn failure_conditions(
        &mut self,
        holds: NodeId,
        depth: usize,
        is_exact: &mut bool,
    ) -> (NodeId, NodeId) {
        let (none, node) = (self.graph.bool_constant(false), &self.graph[holds]);
        match (node.op, &node.args[..]) {
            _ if !node.varying => (none, self.graph.not(holds)),
            (Opcode::Binary(And, _), &[lhs, rhs]) if depth > 0 => {
                let [a, b] = [lhs, rhs].map(|it| self.failure_conditions(it, depth - 1, is_exact));
                (self.graph.or(a.0, b.0), self.graph.or(a.1, b.1))
            }
            (Opcode::Compare(CompareOp::Lt), &[value, end])
                if self.graph[value].ty == Scalar::I32 && !self.graph[end].varying =>
            {
                if let Some(is_in_bounds) = self.uniform_bound_check(value, end, is_exact) {
                    return (none, self.graph.not(is_in_bounds));
                }
                // This saves negating the mask.
                let last = self.graph.binary_imm(Sub, end, 1);
                let is_past = self.graph.compare(CompareOp::Gt, value, last);
                (is_past, self.graph.compare_imm(CompareOp::Eq, end, i32::MIN.into()))
            }
            _ => (self.graph.not(holds), none),
        }
    }

    /// A uniform condition that implies `value < end` in every lane, and is usually implied by it.
    fn uniform_bound_check(
        &mut self,
        value: NodeId,
        end: NodeId,
        is_exact: &mut bool,
    ) -> Option<NodeId> {
        // Flipped sign bits indicate an unsigned comparison.
        let flipped = self.graph.match_signed(value, Xor);
        let unsigned =
            flipped.filter(|&(_, bit)| self.graph.known_int(bit) == Some(i32::MIN.into()));
        let [min, max] = self.bounds(unsigned.map_or(value, |(index, _)| index), is_exact)?;
        let (end, lowest) = match unsigned {
            Some((_, top_bit)) => (self.graph.binary(Xor, end, top_bit), 0),
            None => (end, i32::MIN.into()),
        };
        let end = self.graph.extend(end, Sign::Signed);
        let is_above = self.graph.compare_imm(CompareOp::Ge, min, lowest);
        let is_below = self.graph.compare(CompareOp::Lt, max, end);
        Some(self.graph.and(is_above, is_below))
    }

    /// Uniform `I64` bounds of `index` over the step's columns, if tight ones exist. The bounds are
    /// valid only if both fit 32 bits.
    fn bounds(&mut self, index: NodeId, is_exact: &mut bool) -> Option<[NodeId; 2]> {
        let Interval { lo, hi } = self.graph[index].range;
        if lo.saturating_abs().max(hi) <= MAX_STATIC_INDEX_RANGE {
            *is_exact = false;
            return Some([lo, hi].map(|bound| self.graph.constant(Scalar::I64, bound as u64)));
        }
        let (graph, StepPosition { columns, step_start, x, .. }) = (&mut self.graph, self.position);
        // Under a branch that skips the edges, bounds for the whole row would always fail.
        let length = graph.step_length(Scalar::I64);
        let [first, end] =
            if *is_exact { columns } else { [step_start, graph.binary(Add, step_start, length)] };
        let columns = [first, graph.binary_imm(Sub, end, 1)];
        let form = IndexAnalysis::new(graph, x).get_form(index);
        let Some(IndexForm { scale: Scale { factor: factor @ 1.., shift }, offset }) = form else {
            let columns = columns.map(|column| graph.low_half(column));
            let [min, max] = IndexAnalysis::new(graph, x).evaluate_at_columns(index, columns)?;
            let span = graph.binary(Sub, max, min);
            let [min, span] = [min, span].map(|node| graph.extend(node, Sign::Signed));
            return Some([min, graph.binary(Add, min, span)]);
        };
        let offset = graph.extend(offset, Sign::Signed);
        Some(columns.map(|column| {
            let column = graph.unsigned_imm(Shr, column, shift.into());
            let scaled = graph.binary_imm(Mul, column, factor);
            graph.binary(Add, scaled, offset)
        }))
    }
}

/// The varying nodes that compute the nodes in `work`, in order, if they are few and integer functions of `x`.
fn collect_column_expression(
    graph: &VectorGraph,
    x: NodeId,
    mut work: Vec<NodeId>,
) -> Option<Vec<NodeId>> {
    use Opcode::*;
    let mut nodes = Vec::new();
    while let Some(id) = work.pop() {
        let node = &graph[id];
        if !node.varying || id == x || nodes.contains(&id) {
            continue;
        }
        let is_simple = matches!(node.op, Binary(..) | Compare(_) | Select | Convert | Extend(_))
            || matches!(node.op, AndNot | Unary(UnaryOp::Not));
        let has_floats = node.args.iter().chain([&id]).any(|&arg| graph[arg].ty.is_float());
        let is_too_large = nodes.len() == MAX_SCALARIZED_NODES;
        if !is_simple || has_floats || node.spans_all_vectors() || is_too_large {
            return None;
        }
        nodes.push(id);
        work.extend(&node.args);
    }
    nodes.sort_unstable();
    Some(nodes)
}

//! Software pipelining of gathers and tallies.
//!
//! Both are scalarised through memory, so the core stalls twice: on the stored addresses, and on the
//! stored scalars. The pass splits a step into stages, each one step behind its predecessor. That
//! removes the stalls, and overlaps the scalar work with the vector work of other steps.
//!
//! All effects stay in the last stage, in program order.

use rowforge_ir::Scalar;
use rowforge_ir::id::Table;
use rustc_hash::FxHashMap;

use crate::vir::*;

/// Enough for a chain of three dependent gathers.
const MAX_STAGES: usize = 7;

/// Splits the step scope into stages, if it has a scalarised operation. Returns the stage count,
/// and updates `live`.
pub fn pipeline(graph: &mut VectorGraph, live: &mut Liveness) -> Option<usize> {
    let step = graph.step();
    let scope = Some(&graph.scopes[step]).filter(|scope| scope.phis.is_empty())?;
    let items: Vec<ScopeItem> =
        scope.items.iter().copied().filter(|&item| live.has(item)).collect();
    items.iter().find(|&&item| is_scalarized(graph, item))?;
    let leads = compute_leads(graph, live, &items)?;
    let count = leads.iter().max().map(|lead| lead + 1).filter(|&count| count <= MAX_STAGES)?;

    let stage =
        |lag| ScopeData { kind: ScopeKind::Stage { lag }, items: Vec::new(), ..scope.clone() };
    let stages: Vec<ScopeData> = (0..count).map(stage).collect();
    let stages: Vec<ScopeId> = stages.into_iter().map(|stage| graph.scopes.push(stage)).collect();
    graph.scopes[step].items = stages.iter().copied().map(ScopeItem::Scope).collect();
    let mut assigner =
        StageAssigner { graph, live, stages: &stages, ring_nodes: FxHashMap::default() };
    for (item, lead) in items.into_iter().zip(leads) {
        assigner.emit(item, stages[count - 1 - lead]);
    }
    *live = Liveness::of(graph);
    Some(count)
}

fn is_scalarized(graph: &VectorGraph, item: ScopeItem) -> bool {
    let ScopeItem::Node(node) = item else { return false };
    matches!(graph[node].op, Opcode::Tally { .. })
        || (matches!(graph[node].op, Opcode::Gather { .. }) && is_movable(graph, item))
}

/// Whether `item` may run before the effects of earlier steps.
fn is_movable(graph: &VectorGraph, item: ScopeItem) -> bool {
    match item {
        ScopeItem::Scope(scope) => graph.subtree(scope).into_iter().all(|inner| {
            let inner = &graph.scopes[inner];
            inner.kind != ScopeKind::Loop { polls: true }
                && inner.nodes().all(|node| !graph.is_ordered(node))
        }),
        ScopeItem::Node(node) | ScopeItem::ExitUnless(node) => !graph.is_ordered(node),
    }
}

/// The number of stages by which each item must precede the last stage.
fn compute_leads(graph: &VectorGraph, live: &Liveness, items: &[ScopeItem]) -> Option<Vec<usize>> {
    let mut needed: Table<NodeId, usize> = graph.nodes.parallel(0);
    let mut leads = vec![0; items.len()];
    for (&item, lead) in items.iter().zip(&mut leads).rev() {
        let scalarized = usize::from(is_scalarized(graph, item));
        let is_movable = is_movable(graph, item);
        *lead = item.results(graph).iter().map(|&result| needed[result]).max().unwrap_or(0);
        if is_movable {
            *lead += scalarized;
        } else if *lead > 0 {
            return None;
        }
        for operand in live.operands(graph, item) {
            needed[operand] = needed[operand].max(*lead + scalarized);
        }
    }
    Some(leads)
}

struct StageAssigner<'a> {
    graph: &'a mut VectorGraph,
    live: &'a Liveness,
    stages: &'a [ScopeId],
    /// The `StageStore` of a value in its own stage, and its `StageLoad` in a later one.
    ring_nodes: FxHashMap<(NodeId, ScopeId), NodeId>,
}

impl StageAssigner<'_> {
    fn emit(&mut self, item: ScopeItem, stage: ScopeId) {
        item.results(self.graph).into_iter().for_each(|node| self.graph.nodes[node].scope = stage);
        match item {
            ScopeItem::Scope(scope) => {
                let scopes =
                    self.graph.subtree(scope).into_iter().filter(|&it| self.live.scopes[it]);
                scopes.for_each(|inner| self.rewire_scope(inner, stage));
            }
            ScopeItem::Node(node) | ScopeItem::ExitUnless(node) => self.rewire(node, stage),
        }
        self.graph.scopes[stage].items.push(item);
    }

    fn rewire_scope(&mut self, id: ScopeId, stage: ScopeId) {
        let mut scope = self.graph.scopes[id].clone();
        scope.nodes().filter(|&id| self.live.nodes[id]).for_each(|id| self.rewire(id, stage));
        if let ScopeKind::Guard { condition, .. } = &mut scope.kind {
            *condition = self.in_stage(*condition, stage);
        }
        for item in &mut scope.items {
            if let ScopeItem::ExitUnless(condition) = item {
                *condition = self.in_stage(*condition, stage);
            }
        }
        self.graph.scopes[id] = scope;
    }

    fn rewire(&mut self, node: NodeId, stage: ScopeId) {
        let args = self.graph[node].args.clone();
        self.graph.nodes[node].args =
            args.into_iter().map(|arg| self.in_stage(arg, stage)).collect();
    }

    /// Returns the node through which `stage` reads `value`.
    fn in_stage(&mut self, value: NodeId, stage: ScopeId) -> NodeId {
        let VectorNode { scope: own, ty, range, varying, .. } = self.graph[value];
        if own == stage || !self.stages.contains(&own) {
            return value;
        }
        let mut pass = |scope, op, arg, (ty, range, varying)| {
            *self.ring_nodes.entry((value, scope)).or_insert_with(|| {
                let args = [arg].into();
                let node =
                    self.graph.nodes.push(VectorNode { op, args, ty, range, varying, scope });
                self.graph.scopes[scope].items.push(ScopeItem::Node(node));
                node
            })
        };
        let store =
            pass(own, Opcode::StageStore, value, (Scalar::Bool, full_range(Scalar::Bool), false));
        pass(stage, Opcode::StageLoad, store, (ty, range, varying))
    }
}

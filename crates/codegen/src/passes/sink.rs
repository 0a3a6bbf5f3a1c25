//! Code sinking: moves each node that only a guard uses into that guard.

use rowforge_ir::id::Table;

use crate::vir::*;

struct Sinker<'a> {
    graph: &'a mut VectorGraph,
    parents: &'a Table<ScopeId, ScopeId>,
    /// The innermost scope that contains all recorded uses of each node.
    needed_in: Table<NodeId, Option<ScopeId>>,
}

pub fn sink(graph: &mut VectorGraph, live: &Liveness) {
    let needed_in = graph.nodes.parallel(None);
    let mut sinker = Sinker { graph, parents: &live.parents, needed_in };
    sinker.record_scope_uses(live);
    let ids: Vec<NodeId> =
        sinker.graph.nodes.iter().rev().map(|(id, _)| id).filter(|&id| live.nodes[id]).collect();
    let mut sunk_items = sinker.graph.scopes.parallel(Vec::new());
    for id in ids {
        if let Some(guard) = sinker.destination(id) {
            sinker.graph.nodes[id].scope = guard;
            sunk_items[guard].push(ScopeItem::Node(id));
        }
        let node = &sinker.graph[id];
        if !node.op.is_scope_boundary() {
            let scope = node.scope;
            node.args.clone().into_iter().for_each(|arg| sinker.record_use(arg, scope));
        }
    }
    for (id, sunk) in sunk_items.iter() {
        let stays = |it: &_| !matches!(*it, ScopeItem::Node(node) if graph[node].scope != id);
        let items = sunk.iter().rev().chain(&graph.scopes[id].items).copied().filter(stays);
        graph.scopes[id].items = items.collect();
    }
}

impl Sinker<'_> {
    fn depth(&self, scope: ScopeId) -> usize {
        self.graph.scopes[scope].depth
    }

    fn record_use(&mut self, node: NodeId, mut scope: ScopeId) {
        let mut other = self.needed_in[node].unwrap_or(scope);
        while other != scope {
            let deeper =
                if self.depth(other) > self.depth(scope) { &mut other } else { &mut scope };
            *deeper = self.parents[*deeper];
        }
        self.needed_in[node] = Some(scope);
    }

    /// Records the uses by conditions, phis and scope results.
    fn record_scope_uses(&mut self, live: &Liveness) {
        let mut uses = Vec::new();
        for (id, scope) in self.graph.scopes.iter().filter(|&(id, _)| live.scopes[id]) {
            let outside = self.parents[id];
            uses.extend(scope.kind.guard_condition().map(|condition| (condition, outside)));
            for &item in &scope.items {
                if let ScopeItem::ExitUnless(condition) = item {
                    uses.push((condition, id));
                }
            }
            for (nodes, scopes) in [(&scope.phis, [outside, id]), (&scope.results, [id, outside])] {
                let nodes = nodes.iter().filter(|&&id| live.nodes[id]).map(|&id| &self.graph[id]);
                uses.extend(nodes.flat_map(|node| node.args.iter().copied().zip(scopes)));
            }
        }
        uses.into_iter().for_each(|(node, scope)| self.record_use(node, scope));
    }

    /// The innermost guard that `id` can move to without entering a loop.
    fn destination(&self, id: NodeId) -> Option<ScopeId> {
        let (graph, node) = (&*self.graph, &self.graph[id]);
        let is_fixed = graph.is_ordered(id) || node.op.is_scope_boundary();
        let (mut scope, mut destination) = (self.needed_in[id]?, None);
        while !is_fixed && graph.depth(id) >= STEP_DEPTH && self.depth(scope) > graph.depth(id) {
            let is_guard = matches!(graph.scopes[scope].kind, ScopeKind::Guard { .. });
            destination = destination.or(Some(scope)).filter(|_| is_guard);
            scope = self.parents[scope];
        }
        destination
    }
}

//! Liveness: the nodes and scopes that an effect or a loop exit depends on.

use rowforge_ir::id::Table;

use super::*;

pub struct Liveness {
    pub nodes: Table<NodeId, bool>,
    pub scopes: Table<ScopeId, bool>,
    pub parents: Table<ScopeId, ScopeId>,
}

impl Liveness {
    pub fn of(graph: &VectorGraph) -> Self {
        let (mut parents, mut work) = (graph.scopes.parallel(VectorGraph::root()), Vec::new());
        for (id, scope) in graph.scopes.iter() {
            for &item in &scope.items {
                match item {
                    ScopeItem::Scope(child) => parents[child] = id,
                    ScopeItem::Node(node) if !graph[node].op.has_effect() => {}
                    ScopeItem::Node(node) | ScopeItem::ExitUnless(node) => {
                        work.extend([ScopeItem::Node(node), ScopeItem::Scope(id)])
                    }
                }
            }
        }
        let (mut nodes, mut scopes) = (graph.nodes.parallel(false), graph.scopes.parallel(false));
        while let Some(item) = work.pop() {
            match item {
                ScopeItem::Node(node) if !std::mem::replace(&mut nodes[node], true) => {
                    work.extend(graph[node].args.iter().map(|&arg| ScopeItem::Node(arg)));
                    work.push(ScopeItem::Scope(graph[node].scope));
                }
                ScopeItem::Scope(scope) if !std::mem::replace(&mut scopes[scope], true) => {
                    work.push(ScopeItem::Scope(parents[scope]));
                    if let ScopeKind::Guard { condition, .. } | ScopeKind::Step(condition) =
                        graph.scopes[scope].kind
                    {
                        work.push(ScopeItem::Node(condition));
                    }
                }
                _ => {}
            }
        }
        Self { nodes, scopes, parents }
    }

    /// The operands of `item`. For a scope, they include values defined inside it.
    pub fn operands(&self, graph: &VectorGraph, item: ScopeItem) -> Args {
        let scope = match item {
            ScopeItem::Scope(scope) => scope,
            ScopeItem::Node(node) => return graph[node].args.clone(),
            ScopeItem::ExitUnless(condition) => return [condition][..].into(),
        };
        let mut operands = Args::new();
        for inner in graph.subtree(scope).into_iter().filter(|&inner| self.scopes[inner]) {
            let nodes = graph.scopes[inner].nodes().filter(|&node| self.nodes[node]);
            operands.extend(nodes.flat_map(|node| graph[node].args.iter().copied()));
            operands.extend(graph.scopes[inner].conditions());
        }
        operands
    }

    pub fn has(&self, item: ScopeItem) -> bool {
        match item {
            ScopeItem::Scope(scope) => self.scopes[scope],
            ScopeItem::Node(node) | ScopeItem::ExitUnless(node) => self.nodes[node],
        }
    }
}

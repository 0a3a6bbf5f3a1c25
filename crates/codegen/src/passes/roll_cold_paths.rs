//! Finds the cold guards that can be emitted as a loop over the parts of a step.

use rustc_hash::FxHashMap;

use crate::vir::*;

/// The maximum number of operands, and of results, of a rolled guard.
pub const MAX_ROLLED_VALUES: usize = 8;
/// A smaller guard is no larger than the enclosing loop would be.
const MIN_ROLLED_SIZE: usize = 16;

/// Each rolled guard, with its varying operands.
pub type RolledGuards = FxHashMap<ScopeId, Args>;

/// Returns the guards to roll, and their total number of operations.
pub fn find_rolled_guards(graph: &VectorGraph, live: &Liveness) -> (RolledGuards, usize) {
    let (mut rolled, mut total, mut work) = (FxHashMap::default(), 0, vec![VectorGraph::root()]);
    while let Some(id) = work.pop() {
        if !matches!(graph.scopes[id].kind, ScopeKind::Guard { is_rare: true, .. }) {
            work.extend(graph.scopes[id].children().filter(|&child| live.scopes[child]));
        } else if let Some((operands, size)) = analyze_guard(graph, live, id) {
            rolled.insert(id, operands);
            total += size;
        }
    }
    (rolled, total)
}

fn analyze_guard(graph: &VectorGraph, live: &Liveness, guard: ScopeId) -> Option<(Args, usize)> {
    let is_live = |&node: &NodeId| live.nodes[node];
    let results: Args = graph.scopes[guard].results.iter().copied().filter(is_live).collect();
    if results.len() > MAX_ROLLED_VALUES {
        return None;
    }
    let nodes = graph.subtree(guard).into_iter().flat_map(|scope| graph.scopes[scope].nodes());
    let inside: Vec<NodeId> =
        nodes.filter(is_live).filter(|node| !results.contains(node)).collect();
    // Loads and effects depend on the index of the part.
    let is_part_independent = |&node: &NodeId| match graph[node].op {
        op if op.is_lane_constant() || matches!(op, Opcode::LoadStrided { .. }) => false,
        op => op == Opcode::Any || !graph[node].spans_all_vectors(),
    };
    let is_outside =
        |&node: &NodeId| graph[node].varying && graph.depth(node) < graph.scopes[guard].depth;
    let mut operands = live.operands(graph, ScopeItem::Scope(guard));
    operands.retain(|operand| is_outside(operand));
    operands.sort_unstable();
    operands.dedup();
    let size =
        inside.iter().filter(|&&id| graph[id].varying && graph[id].op != Opcode::Bitcast).count();
    let fits = size >= MIN_ROLLED_SIZE && operands.len() <= MAX_ROLLED_VALUES;
    let is_per_vector = inside.iter().all(is_part_independent)
        && results.iter().all(|&result| graph[result].varying);
    (fits && is_per_vector).then_some((operands, size))
}

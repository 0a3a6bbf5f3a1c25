//! The lane mapping with interleaved channels.
//!
//! By default each channel of a pixel has its own vector, which takes shuffles to load and to store. If
//! no channel of the result depends on another channel, lanes can instead follow the scalars in memory
//! order. All channels are then read as the same node, so value numbering merges the channels whose
//! computations are equal.

use rowforge_ir::id::Table;
use rowforge_ir::kernel::{Kernel, Port};
use rowforge_ir::{Scalar, Type};
use rustc_hash::FxHashMap;

use crate::vir::*;

const MAX_CHANNELS: usize = 4;
/// The iteration limit for propagating dependences around loops.
const MAX_DATAFLOW_ITERATIONS: usize = 4;

/// The nodes that read and write each channel of the ports.
#[derive(Default)]
pub struct ChannelAnalysis {
    reads: FxHashMap<NodeId, u8>,
    outputs: Vec<(usize, NodeId)>,
}

/// The number of scalars in `ty`, if it is 2 to 4 scalars of one type without padding.
pub fn count_channels(ty: &Type) -> Option<u32> {
    let leaves = (2..=MAX_CHANNELS).contains(&ty.leaf_count()).then(|| ty.leaves())?;
    let scalar = leaves[0].scalar;
    let is_dense = leaves.len() * scalar.size() == ty.size();
    (is_dense && leaves.iter().all(|leaf| leaf.scalar == scalar)).then_some(leaves.len() as u32)
}

impl ChannelAnalysis {
    pub fn record_read(&mut self, value: NodeId, channel: u32) {
        *self.reads.entry(value).or_default() |= 1 << channel.min(MAX_CHANNELS as u32);
    }

    pub fn record_output(&mut self, values: &[NodeId]) {
        self.outputs.extend(values.iter().copied().enumerate());
    }

    /// The channel count, if all inputs and outputs share it and no channel depends on another. `graph`
    /// must have one vector per channel, and no effect except its outputs.
    pub fn count_if_independent(&self, kernel: &Kernel, graph: &VectorGraph) -> Option<u32> {
        let is_streamed = |port: &&Port| port.kind.rank().is_none();
        let mut counts =
            kernel.ports.values().filter(is_streamed).map(|port| count_channels(&port.ty));
        let channels = counts.next()?.filter(|&first| counts.all(|count| count == Some(first)))?;
        let sources = self.sources(graph)?;
        // A loop might not terminate on another channel's data.
        let is_safe =
            |item: &ScopeItem| !matches!(*item, ScopeItem::ExitUnless(test) if sources[test] != 0);
        let is_own = |&(channel, value): &(usize, NodeId)| sources[value] & !(1 << channel) == 0;
        let loops_are_safe = graph.scopes.values().flat_map(|scope| &scope.items).all(is_safe);
        (loops_are_safe && self.outputs.iter().all(is_own)).then_some(channels)
    }

    /// For each node, the set of channels that it depends on, as a bit mask.
    fn sources(&self, graph: &VectorGraph) -> Option<Table<NodeId, u8>> {
        let mut sources = graph.nodes.parallel(0);
        for _ in 0..MAX_DATAFLOW_ITERATIONS {
            let mut changed = false;
            for (id, node) in graph.nodes.iter() {
                let inherited = node.args.iter().fold(0, |bits, &arg| bits | sources[arg]);
                let is_word = matches!(node.op, Opcode::LoadStrided { .. });
                let is_gathered =
                    is_word && matches!(graph[node.address()].op, Opcode::Gather { .. });
                let bits = match self.reads.get(&id) {
                    Some(&own) => own,
                    None if is_word && !is_gathered => u8::MAX,
                    None => inherited,
                };
                changed |= std::mem::replace(&mut sources[id], bits) != bits;
            }
            if !changed {
                return Some(sources);
            }
        }
        None
    }
}

/// Blends `channels` into one value, each in its own lanes.
pub fn interleave_channels(graph: &mut VectorGraph, channels: &[NodeId]) -> NodeId {
    channels.iter().zip(0..).skip(1).fold(channels[0], |value, (&own, channel)| {
        if are_equivalent(graph, channels[0], own) {
            return value;
        }
        let lanes = graph.add_pure(Opcode::IsChannel(channel), Scalar::Bool, &[]);
        graph.select(lanes, own, value)
    })
}

/// Whether `a` and `b` are always equal. Value numbering misses that across phis and guards.
fn are_equivalent(graph: &VectorGraph, a: NodeId, b: NodeId) -> bool {
    let (mut partners, mut work) = (FxHashMap::default(), vec![(a, b)]);
    while let Some((a, b)) = work.pop() {
        match partners.insert(a, b) {
            _ if a == b => continue,
            Some(partner) if partner == b => continue,
            Some(_) => return false,
            None => {}
        }
        let (a, b) = (&graph[a], &graph[b]);
        if (a.op, a.ty, a.args.len()) != (b.op, b.ty, b.args.len()) {
            return false;
        }
        let inner = |node: &VectorNode| graph[node.input()].scope;
        match a.op {
            Opcode::Phi if a.scope != b.scope => return false,
            Opcode::LoopExitValue if inner(a) != inner(b) => return false,
            Opcode::GuardPhi => match [a, b].map(|node| graph.scopes[inner(node)].kind) {
                [ScopeKind::Guard { condition: a, .. }, ScopeKind::Guard { condition: b, .. }] => {
                    work.push((a, b))
                }
                _ => return false,
            },
            _ => {}
        }
        work.extend(a.args.iter().copied().zip(b.args.iter().copied()));
    }
    true
}

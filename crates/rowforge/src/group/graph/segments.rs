//! Cuts the graph into segments, so that planning needs no knowledge of script state.

use rowforge_ir::fuse::ImageId;
use rowforge_ir::id::{Id, Table};

use super::dataflow::{ClosureId, DataflowGraph, ImageSource, Segment, Store};

/// The ordering constraints of one closure.
#[derive(Debug, Default)]
pub struct CutConstraints {
    /// Whether the closure may modify state that others read, and so needs a segment of its own.
    pub is_barrier: bool,
    /// The last closure whose return value it uses.
    pub waits_for: Option<ClosureId>,
    /// The copies that must be complete before the closure, which is then a barrier.
    pub copies: Vec<Store>,
}

/// Assigns every closure and store to a segment. `final_copies` go in the last.
pub fn cut_segments(
    graph: &mut DataflowGraph,
    constraints: &Table<ClosureId, CutConstraints>,
    final_copies: Vec<Store>,
) {
    let (mut segments, mut current) = (Vec::new(), Segment::default());
    let mut start_segment = |current: &mut Segment| {
        let end = current.closures.end;
        segments.push(std::mem::replace(current, Segment { closures: end..end, ..<_>::default() }));
        segments.len()
    };
    let (mut index, mut follows_barrier) = (0, false);
    for (id, closure) in constraints.iter() {
        current.copies.extend(&closure.copies);
        let is_empty = current.closures.is_empty() && current.copies.is_empty();
        let waits = closure.waits_for.is_some_and(|id| current.closures.contains(&id.index()));
        if follows_barrier || waits || (closure.is_barrier && !is_empty) {
            index = start_segment(&mut current);
        }
        current.closures.end += 1;
        (graph.closures[id].segment, follows_barrier) = (index, closure.is_barrier);
    }
    // A future is stored in its output only when no closure can modify it any more.
    if follows_barrier && graph.stores.iter().any(|&(image, _)| graph.images[image].is_shared()) {
        index = start_segment(&mut current);
    }
    current.copies.extend(final_copies);
    segments.push(current);

    for &store in &graph.stores {
        let segment = graph.producer(store.0).map_or(index, |id| graph.closures[id].segment);
        segments[segment].stores.push(store);
    }
    for image in (0..graph.images.len()).map(ImageId::new) {
        let image = &mut graph.images[image];
        let owner = image.owner.filter(|_| image.source == ImageSource::Future);
        image.known_from =
            owner.map(|id| graph.closures[id].segment + usize::from(constraints[id].is_barrier));
    }
    graph.segments = segments;
}

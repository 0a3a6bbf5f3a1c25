//! The cost of whole-vector loads, given that the parts of a step share them.
//!
//! A stencil's loads are mostly unaligned, and under AVX-512 each such load spans two cache lines. It
//! can instead *slide*: `valignd` extracts it from two aligned vectors, which need registers.

use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashMap;

use super::cost::NodeCost;
use super::live_intervals::{LiveInterval, LiveIntervals};
use crate::VectorWidth;
use crate::vir::{NodeId, Opcode, VectorGraph};

/// The time of a load from one cache line.
const LINE_LOAD_COST: u64 = 2;

#[derive(Default)]
pub struct LoadPlan {
    /// For each address that slides, the range of offsets at which whole vectors may be loaded.
    offset_ranges: FxHashMap<NodeId, RangeInclusive<i32>>,
    bytes: i32,
    /// The cost of all parts together.
    pub cost: NodeCost,
    /// The position ranges during which a vector is kept for a later node.
    pub kept_ranges: Vec<Range<usize>>,
}

impl LoadPlan {
    /// Plans the whole-vector loads of `usage`. Unaligned vectors are extracted if it `slides`.
    pub fn new(
        graph: &VectorGraph,
        usage: &LiveIntervals,
        part_count: usize,
        width: VectorWidth,
        slides: bool,
    ) -> Self {
        let LiveIntervals { whole_loads: cells, intervals, .. } = usage;
        let mut this = Self { bytes: width.bytes() as i32, ..Self::default() };
        let offsets = |id: NodeId| {
            let Opcode::LoadStrided { displacement, .. } = graph[id].op else {
                unreachable!("the node is a `LoadStrided`")
            };
            let offsets = (displacement..).step_by(width.bytes()).take(part_count);
            offsets.map(move |offset| (graph[id].address(), offset))
        };
        for (address, offset) in cells.iter().filter(|_| slides).flat_map(|&(id, _)| offsets(id)) {
            let range = this.offset_ranges.entry(address).or_insert(offset..=offset);
            *range = offset.min(*range.start())..=offset.max(*range.end());
        }
        let mut needed_until = FxHashMap::default();
        for &(id, weight) in cells {
            let LiveInterval { start, end, .. } = intervals[id];
            let mut work: Vec<_> = offsets(id).map(|vector| (vector, end)).collect();
            while let Some(((address, offset), end)) = work.pop() {
                if let Some(until) = needed_until.get_mut(&(address, offset)) {
                    this.kept_ranges.extend(Some(*until..start).filter(|gap| !gap.is_empty()));
                    *until = end.max(*until);
                    continue;
                }
                needed_until.insert((address, offset), end);
                let (operations, loads) = match this.slide(address, offset) {
                    Some(low) => {
                        work.extend([low, low + this.bytes].map(|it| ((address, it), start)));
                        (1, 0)
                    }
                    None if offset % this.bytes == 0 => (0, LINE_LOAD_COST),
                    None => (0, LINE_LOAD_COST + LINE_LOAD_COST * this.bytes as u64 / 64),
                };
                this.cost.add(NodeCost { operations, loads }, weight);
            }
        }
        this
    }

    /// If the vector at `offset` is extracted from two aligned vectors, the offset of the first.
    pub fn slide(&self, address: NodeId, offset: i32) -> Option<i32> {
        let (range, before) =
            (self.offset_ranges.get(&address)?, offset - offset.rem_euclid(self.bytes));
        let is_inside = range.contains(&before) && range.contains(&(before + self.bytes));
        (is_inside && offset != before && offset % 4 == 0).then_some(before)
    }
}

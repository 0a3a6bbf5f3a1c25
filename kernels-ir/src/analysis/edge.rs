//! The cells that an interval of indices refers to under an edge rule.

use std::ops::{Range, RangeInclusive};

use super::Interval;
use crate::op::Edge;

/// The first and last cell that `edge` maps `indices` to, on an axis of `len` cells. An index outside
/// `i32` has wrapped, and may refer to any cell.
#[inline]
pub fn edge_hull(edge: Edge, indices: Interval, len: u32) -> RangeInclusive<u32> {
    let (last_cell, period) = (len.max(1) - 1, i64::from(len.max(1)));
    let (Ok(first), Ok(last)) = (i32::try_from(indices.lo), i32::try_from(indices.hi)) else {
        return 0..=last_cell;
    };
    let (a, b) = (edge.resolve(first, len), edge.resolve(last, len));
    if edge == Edge::Clamp || indices.is_within(0, last_cell.into()) {
        return a..=b;
    }
    let (first_period, last_period) =
        (indices.lo.div_euclid(period), indices.hi.div_euclid(period));
    match (edge, last_period - first_period) {
        (_, 0) => a.min(b)..=a.max(b),
        (Edge::Mirror, 1) if last_period % 2 == 0 => 0..=a.max(b),
        (Edge::Mirror, 1) => a.min(b)..=last_cell,
        _ => 0..=last_cell,
    }
}

/// The cells that a producer must compute for reads of `indices` under any of `edges`.
///
/// The range extends to each end of the axis that an index passes. So the same edge rules, applied to
/// the range as if it were the whole axis, select the same cells.
#[inline]
pub fn required_range(edges: &[Edge], indices: Interval, len: u32) -> Range<u32> {
    if len == 0 {
        return 0..0;
    }
    let clamp = |index: i64| index.clamp(0, i64::from(len) - 1);
    let clamped = Interval::new(clamp(indices.lo), clamp(indices.hi));
    let mut range = clamped.lo as u32..clamped.hi as u32 + 1;
    for &edge in edges.iter().filter(|&&edge| edge != Edge::Clamp && clamped != indices) {
        let hull = edge_hull(edge, indices.hull(clamped), len);
        range = range.start.min(*hull.start())..range.end.max(*hull.end() + 1);
    }
    range
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every edge rule and 8-bit interval, on short axes.
    fn for_each_case(mut check: impl FnMut(Edge, Interval, u32)) {
        for (edge, len) in Edge::ALL.into_iter().flat_map(|e| [1, 2, 3, 7, 64].map(|len| (e, len)))
        {
            for lo in -128..128 {
                (lo..128).for_each(|hi| check(edge, Interval::new(lo, hi), len));
            }
        }
    }

    #[test]
    fn edge_hull_is_exact() {
        let (mut first, mut last) = (0, 0);
        for_each_case(|edge, indices, len| {
            // Each interval extends the previous one, unless it has one index.
            let cell = edge.resolve(indices.hi as i32, len);
            let is_new = indices.lo == indices.hi;
            (first, last) = if is_new { (cell, cell) } else { (first.min(cell), last.max(cell)) };
            assert_eq!(edge_hull(edge, indices, len), first..=last, "{edge:?} {indices:?} {len}");
        });
    }

    #[test]
    fn edge_hull_of_a_wrapped_index_is_the_whole_axis() {
        let indices = Interval::new(i32::MAX.into(), 1 << 31);
        assert_eq!(Edge::ALL.map(|edge| edge_hull(edge, indices, 9)), [0..=8, 0..=8, 0..=8]);
    }

    #[test]
    fn required_range_can_replace_the_whole_axis() {
        for_each_case(|edge, indices, len| {
            let Range { start, end } = required_range(&[edge], indices, len);
            for index in indices.lo as i32..=indices.hi as i32 {
                let cell = start + edge.resolve(index - start as i32, end - start);
                assert_eq!(cell, edge.resolve(index, len), "{edge:?} {indices:?} {len}");
            }
        });
        assert_eq!(required_range(&[Edge::Mirror], Interval::new(-3, 0), 9), 0..3);
    }
}

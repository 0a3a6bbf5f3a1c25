//! Windows, through which a stencil reads its neighbours with plain vector loads.
//!
//! Generated code applies no edge rule along x. The launcher guarantees that a window holds the correct
//! cell at every offset that a tile reads: the window is the buffer itself in the interior, and a
//! padded copy at the edges. The launcher finds those offsets by evaluating the kernel's index
//! expressions on intervals.

use std::mem::offset_of;
use std::ops::{self, RangeInclusive};

use rowforge_ir::Scalar;
use rowforge_ir::analysis::{Expression, Interval, edge_hull};
use rowforge_ir::kernel::PortId;
use rowforge_ir::op::{BinaryOp, Edge};
use smallvec::SmallVec;

use crate::abi::Header;
use crate::vir::*;

/// The maximum number of windows per kernel. Further reads are gathers.
pub const MAX_WINDOWS: usize = 48;
/// The maximum width of a buffer whose rows are transposed whole.
pub const MAX_LOOPED_COLUMNS: u32 = 1 << 13;
/// The maximum number of rows, or planes, of one window with unrelated indices.
const MAX_LINES: usize = 64;
/// The maximum size of an index expression that the launcher evaluates.
const MAX_EXPRESSION_TERMS: usize = 200;
/// The maximum factor on a loop counter. A larger one would make the window sparse.
const MAX_DILATION: i64 = 16;

/// The indices from `base + lo` to `base + hi`.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct IndexRange<E> {
    pub base: Option<E>,
    pub lo: i64,
    pub hi: i64,
}

/// The buffer axis that x traverses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Orientation {
    /// x indexes columns.
    RowMajor,
    /// x indexes rows. The window is the buffer with its first two axes exchanged.
    Transposed {
        /// Whether the window's column `n` is the buffer's row `!n`.
        is_reversed: bool,
        /// Whether a loop traverses each buffer row, so that the copy may need whole rows.
        is_looped: bool,
    },
}

impl Orientation {
    /// The buffer axis that corresponds to the window's `axis`.
    #[inline]
    pub fn axis(self, axis: usize) -> usize {
        if self == Self::RowMajor || axis > 1 { axis } else { 1 - axis }
    }

    /// Whether x traverses the buffer's rows in reverse.
    #[inline]
    pub fn is_reversed(self) -> bool {
        matches!(self, Self::Transposed { is_reversed: true, .. })
    }

    /// Whether generated code gathers instead of using the window, for a buffer of this `width`.
    #[inline]
    pub fn is_skipped(self, width: u32) -> bool {
        matches!(self, Self::Transposed { is_looped: true, .. }) && width > MAX_LOOPED_COLUMNS
    }
}

/// The reads of one buffer at `scale * (x >> shift)` plus a uniform offset. `E` is an index expression.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Window<E = IndexExpression> {
    /// The buffer.
    pub port: PortId,
    /// The axis that x traverses.
    pub orientation: Orientation,
    /// The edge rule of each axis.
    pub edges: [Edge; 3],
    pub(crate) scale: u32,
    pub(crate) shift: u32,
    pub(crate) x_range: IndexRange<E>,
    /// The index ranges along y and along z.
    pub(crate) yz_ranges: [Vec<IndexRange<E>>; 2],
}

impl IndexRange<NodeId> {
    /// The range that contains only `index`, if the launcher can evaluate it.
    pub fn of(graph: &VectorGraph, index: NodeId) -> Option<Self> {
        let (base, constant) = graph.split_constant(index);
        let range = Self { base, lo: constant, hi: constant };
        base.is_none_or(|base| is_trackable(graph, base)).then_some(range)
    }
}

impl Window<NodeId> {
    pub(crate) fn include(
        &mut self,
        x_range: IndexRange<NodeId>,
        yz_ranges: &[IndexRange<NodeId>],
    ) {
        let widen = |range: &mut IndexRange<NodeId>, by: IndexRange<NodeId>| {
            (range.lo, range.hi) = (range.lo.min(by.lo), range.hi.max(by.hi));
        };
        widen(&mut self.x_range, x_range);
        for (ranges, &other) in self.yz_ranges.iter_mut().zip(yz_ranges) {
            match ranges.iter_mut().find(|range| range.base == other.base) {
                Some(range) => widen(range, other),
                None => ranges.push(other),
            }
        }
    }

    /// Whether `yz_ranges` fit. A transposed window is copied in full, so it must have no unread lines.
    pub(crate) fn can_include(&self, yz_ranges: &[IndexRange<NodeId>]) -> bool {
        self.yz_ranges.iter().zip(yz_ranges).all(|(ranges, other)| {
            match ranges.iter().find(|range| range.base == other.base) {
                Some(range) if self.orientation != Orientation::RowMajor => {
                    other.hi.max(range.hi) - other.lo.min(range.lo) < MAX_DILATION
                }
                Some(_) => true,
                None => ranges.len() < MAX_LINES && self.orientation == Orientation::RowMajor,
            }
        })
    }

    /// Whether neighbouring rows of the launch may read the same row of the buffer.
    pub(crate) fn spans_rows(&self) -> bool {
        self.yz_ranges[0].iter().any(|range| range.base.is_some() && range.lo < range.hi)
    }

    /// Converts the index nodes to expressions that do not refer to `graph`.
    pub(crate) fn detach(&self, graph: &VectorGraph) -> Window {
        let detach = |&IndexRange { base, lo, hi }: &IndexRange<NodeId>| IndexRange {
            base: base.and_then(|base| IndexExpression::extract(graph, base)),
            lo,
            hi,
        };
        let Self { port, orientation, edges, scale, shift, .. } = *self;
        let yz_ranges = self.yz_ranges.each_ref().map(|ranges| ranges.iter().map(detach).collect());
        Window { port, orientation, edges, scale, shift, x_range: detach(&self.x_range), yz_ranges }
    }
}

/// The launch-time values that index expressions are evaluated against.
#[derive(Clone, Debug)]
pub struct WindowContext<'a> {
    /// The header and the ports' planes.
    pub frame: &'a [u8],
    /// The block of parameters.
    pub params: &'a [u8],
    /// The rows of the tile.
    pub rows: RangeInclusive<i64>,
}

impl Window {
    /// The columns of the buffer that `columns` of the launch read, given the [`offsets`](Self::offsets).
    pub fn columns(
        &self,
        columns: &ops::Range<i64>,
        offsets: &RangeInclusive<i64>,
    ) -> RangeInclusive<i64> {
        let scaled = |column: i64| i64::from(self.scale) * (column >> self.shift);
        scaled(columns.start) + offsets.start()..=scaled(columns.end - 1) + offsets.end()
    }

    /// The columns of the launch that read only inside rows of `width` cells.
    pub fn interior(&self, width: u32, offsets: &RangeInclusive<i64>) -> ops::Range<i64> {
        let scale = i64::from(self.scale);
        let last = (i64::from(width) - 1 - offsets.end()).div_euclid(scale);
        -offsets.start().div_euclid(scale) << self.shift..(last + 1) << self.shift
    }

    /// The range of offsets that are read along x, which is the same for every tile.
    pub fn offsets(&self, values: &WindowContext<'_>) -> RangeInclusive<i64> {
        let Interval { lo, hi } = self.x_range.evaluate(values);
        lo..=hi
    }

    /// The rows (`axis` 1) or planes (`axis` 2) that a tile reads, of the buffer's `len`.
    pub fn lines(&self, axis: usize, len: u32, values: &WindowContext<'_>) -> RangeInclusive<u32> {
        let hull = |range: &IndexRange<_>| edge_hull(self.edges[axis], range.evaluate(values), len);
        let hulls = self.yz_ranges[axis - 1].iter().map(hull);
        hulls.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end())).unwrap_or(0..=0)
    }
}

impl WindowContext<'_> {
    fn row(&self) -> Interval {
        Interval::new(*self.rows.start(), *self.rows.end())
    }
}

impl IndexRange<IndexExpression> {
    #[inline]
    fn evaluate(&self, values: &WindowContext<'_>) -> Interval {
        let base = match &self.base {
            None => Interval::exactly(0),
            Some(base) if base.0.operations().eq(&[WindowTerm::Row]) => values.row(),
            Some(base) => base.evaluate(values),
        };
        Interval::new(base.lo + self.lo, base.hi + self.hi)
    }
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
enum WindowTerm {
    Row,
    Frame(usize, Scalar),
    Param(usize, Scalar),
    Apply(Opcode),
}

/// A uniform integer of a kernel, in a form that can be evaluated on intervals.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct IndexExpression(Expression<WindowTerm>);

impl IndexExpression {
    fn extract(graph: &VectorGraph, node: NodeId) -> Option<Self> {
        let mut expression = Self::default();
        expression.add(graph, node, &mut { MAX_EXPRESSION_TERMS })?;
        Some(expression)
    }

    fn add(&mut self, graph: &VectorGraph, id: NodeId, budget: &mut usize) -> Option<usize> {
        use Opcode::*;
        *budget = budget.checked_sub(1)?;
        let node = Some(&graph[id]).filter(|node| !node.varying)?;
        let params = LoadUniform { offset: offset_of!(Header, params) as i32, scalar: Scalar::I64 };
        let is_load = |id: NodeId| matches!(graph[id].op, LoadUniform { .. });
        let (term, operands) = match (node.op, &node.args[..]) {
            (Row, _) => (WindowTerm::Row, &[][..]),
            (LoadUniform { offset, scalar }, &[address]) => match &graph[address] {
                base if base.op == FramePointer => {
                    (WindowTerm::Frame(offset as usize, scalar), &[][..])
                }
                base if base.op == params && graph[base.address()].op == FramePointer => {
                    (WindowTerm::Param(offset as usize, scalar), &[][..])
                }
                _ => return None,
            },
            (FramePointer | ColumnStart | ColumnEnd | RowEnd | StepLength | Undefined | Any, _) => {
                return None;
            }
            // The bits of a computed NaN may differ between generated code and this evaluation.
            (Bitcast, &[input]) if node.ty.is_integer() && !is_load(input) => return None,
            // The counter's phi is unused, so its start is a placeholder for it.
            (Counter { .. }, &[_, start, end]) => {
                (WindowTerm::Apply(node.op), &[start, start, end][..])
            }
            // Per-launch values are exact. Other values need operations that keep intervals tight.
            (op, args) if graph.depth(id) == 0 || keeps_intervals_tight(op, node.ty) => {
                (WindowTerm::Apply(op), args)
            }
            _ => return None,
        };
        let operands = operands.iter().map(|&operand| self.add(graph, operand, budget));
        let operands = operands.collect::<Option<SmallVec<_, 4>>>()?;
        Some(self.0.push(term, node.ty, &operands))
    }

    #[inline(never)]
    fn evaluate(&self, values: &WindowContext<'_>) -> Interval {
        self.0.evaluate(|term, ty, operands| {
            let read = |bytes: &[u8], scalar: Scalar| match scalar.read(bytes) {
                bits if scalar.is_float() => Interval::point(ty, bits),
                bits => Interval::point(ty, ty.wrap(scalar.integer(bits))),
            };
            match *term {
                WindowTerm::Row => values.row(),
                WindowTerm::Frame(offset, scalar) => read(&values.frame[offset..], scalar),
                WindowTerm::Param(offset, scalar) => read(&values.params[offset..], scalar),
                // `Truncate` may fold differently from the CPU, but the enclosing cast hides that.
                WindowTerm::Apply(op) => compute_range(op, ty, operands),
            }
        })
    }
}

fn keeps_intervals_tight(op: Opcode, ty: Scalar) -> bool {
    use {BinaryOp::*, Opcode::*};
    let is_monotone = matches!(op, Binary(Add | Sub | Mul | Div | Min | Max | Shl | Shr, _));
    ty.is_integer() && (is_monotone || matches!(op, Convert | Extend(_) | SignExtend { .. }))
}

/// Whether the launcher can evaluate the range of `node`.
pub(crate) fn is_trackable(graph: &VectorGraph, node: NodeId) -> bool {
    IndexExpression::extract(graph, node).is_some()
}

/// Whether the trackable `node` has one dense range for a whole launch.
pub(crate) fn is_compact(graph: &VectorGraph, node: NodeId) -> bool {
    use Opcode::*;
    let varies_by_plane = offset_of!(Header, position)..offset_of!(Header, extent);
    let is_sparse = |factor: NodeId, max: i64| {
        graph.depth(node) > 0 && !graph[factor].range.is_within(-max, max)
    };
    match (graph[node].op, &graph[node].args[..]) {
        (Row, _) => false,
        (LoadUniform { offset, .. }, &[address]) => {
            graph[address].op != FramePointer || !varies_by_plane.contains(&(offset as usize))
        }
        (Binary(BinaryOp::Mul, _), &[_, factor]) if is_sparse(factor, MAX_DILATION) => false,
        (Binary(BinaryOp::Shl, _), &[_, count]) if is_sparse(count, 4) => false,
        (Counter { .. }, [_, args @ ..]) | (_, args) => {
            args.iter().all(|&arg| is_compact(graph, arg))
        }
    }
}

#[cfg(test)]
mod tests {
    use rowforge_ir::id::Id;

    use super::*;
    use crate::vir::ScopeKind;

    fn build_window(scale: u32, shift: u32, edge: Edge) -> Window<NodeId> {
        let (port, x_range) = (PortId::new(0), IndexRange { base: None, lo: 0, hi: 0 });
        let (orientation, yz_ranges) = (Orientation::RowMajor, Default::default());
        Window { port, orientation, edges: [edge; 3], scale, shift, x_range, yz_ranges }
    }

    #[test]
    fn the_interior_is_exactly_the_columns_whose_reads_are_inside_the_row() {
        let offsets = (-9..9).flat_map(|lo| (lo..9).map(move |hi| lo..=hi));
        for (scale, shift) in [(1, 0), (2, 0), (3, 0), (1, 1), (2, 1)] {
            let window = build_window(scale, shift, Edge::Clamp).detach(&VectorGraph::new(false));
            for (offsets, width) in
                offsets.clone().flat_map(|it| (0..20).map(move |width| (it.clone(), width)))
            {
                let interior = window.interior(width, &offsets);
                for x in 0..=255 {
                    let reads =
                        offsets.clone().map(|offset| i64::from(scale) * (x >> shift) + offset);
                    let is_inside = reads.clone().all(|column| (0..width.into()).contains(&column));
                    assert_eq!(
                        interior.contains(&x),
                        is_inside,
                        "{window:?} {offsets:?} {width} {x}"
                    );
                    assert!(reads.eq(window.columns(&(x..x + 1), &offsets)));
                }
            }
        }
    }

    #[test]
    fn the_lines_of_a_tile_contain_every_row_that_it_reads() {
        // The row index is `y * factor + offset`, for two `i8` parameters.
        let mut graph = VectorGraph::new(false);
        let frame = graph.add_pinned(Opcode::FramePointer, Scalar::I64, &[]);
        let mut load = |offset, scalar: Scalar, address| {
            let op = Opcode::LoadUniform { offset: offset as i32, scalar };
            graph.add_pure(op, crate::vir::storage_type(scalar), &[address])
        };
        let params = load(offset_of!(Header, params), Scalar::I64, frame);
        let [factor, offset] = [0, 1].map(|offset| load(offset, Scalar::I8, params));
        graph.open_scope(ScopeKind::Row);
        let row = graph.add_pinned(Opcode::Row, Scalar::I64, &[]);
        let y = graph.low_half(row);
        let scaled = graph.binary(BinaryOp::Mul, y, factor);
        let base = graph.binary(BinaryOp::Add, scaled, offset);
        assert!(is_compact(&graph, offset) && !is_compact(&graph, base));
        for (edge, len) in Edge::ALL.into_iter().flat_map(|it| [1, 2, 7, 100].map(|len| (it, len)))
        {
            let mut window = build_window(1, 0, edge);
            let x_range = IndexRange::of(&graph, offset).unwrap();
            window.x_range = x_range;
            window.include(x_range, &[IndexRange { base: Some(base), lo: -1, hi: 2 }]);
            let window = window.detach(&graph);
            for [factor, offset] in (0..=u16::MAX).map(|it| it.to_le_bytes().map(|it| it as i8)) {
                let values = WindowContext {
                    frame: &[],
                    params: &[factor as u8, offset as u8],
                    rows: 3..=5,
                };
                assert_eq!(window.offsets(&values), offset.into()..=offset.into());
                let lines = window.lines(1, len, &values);
                for (y, tap) in (3..=5).flat_map(|y| (-1..=2).map(move |tap| (y, tap))) {
                    let line = edge.resolve(y * i32::from(factor) + i32::from(offset) + tap, len);
                    assert!(
                        line < len && lines.contains(&line) && *lines.end() < len,
                        "{edge:?} {len} {factor} {offset}"
                    );
                }
            }
        }
    }

    #[test]
    fn an_index_that_the_launcher_cannot_evaluate_is_not_trackable() {
        let mut graph = VectorGraph::new(false);
        let frame = graph.add_pinned(Opcode::FramePointer, Scalar::I64, &[]);
        let load =
            |scalar| Opcode::LoadUniform { offset: offset_of!(Header, tables) as i32, scalar };
        let pointer = graph.add_pure(load(Scalar::I64), Scalar::I64, &[frame]);
        let from_memory = graph.add_pure(load(Scalar::I32), Scalar::I32, &[pointer]);
        let float = graph.add_pure(load(Scalar::F32), Scalar::F32, &[frame]);
        let product = graph.float_binary(BinaryOp::Mul, float, float);
        let [loaded_bits, computed_bits] =
            [float, product].map(|it| graph.bitcast(it, Scalar::I32));
        let lane = graph.add_pure(Opcode::Lane, Scalar::I32, &[]);
        let step_length = graph.step_length(Scalar::I32);
        assert!(is_trackable(&graph, loaded_bits));
        for node in [from_memory, computed_bits, lane, step_length] {
            assert!(!is_trackable(&graph, node), "{}", graph[node]);
        }
    }
}

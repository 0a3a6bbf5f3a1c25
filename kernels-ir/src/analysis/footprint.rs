//! The cells of a buffer that a kernel reads, relative to the current cell.
//!
//! Each index gets an [`IndexForm`] whose offset is an interval. An offset that depends on parameters
//! or on buffer sizes is recorded as an [`Expression`], and evaluated for each launch.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::cost::walk_with_frequency;
use super::{Expression, IndexForm, IndexGraph, Interval, Operation, Scale};
use crate::Scalar;
use crate::id::Table;
use crate::kernel::*;
use crate::op::{BinaryOp, CompareOp, Edge};

/// The largest offset that can be added to any coordinate without overflow.
const MAX_STENCIL_OFFSET: i64 = 1 << 15;

fn is_stencil_offset(offset: &Interval) -> bool {
    offset.is_within(-MAX_STENCIL_OFFSET, MAX_STENCIL_OFFSET)
}

/// The values of one launch that a [`Footprint`] may depend on.
pub trait LaunchValues {
    /// The bits of the `ty` at `offset` in the kernel's parameter block.
    fn param(&self, offset: u32, ty: Scalar) -> u64;
    /// The size of the buffer `port` along `axis`.
    fn dim(&self, port: PortId, axis: Axis) -> u32;
}

/// The reads of one buffer.
#[derive(Clone, Debug)]
pub struct Footprint {
    /// The edge rules that are used along x, y and z.
    pub edges: [SmallVec<Edge, 3>; 3],
    /// The approximate number of cells that are read for each cell of the launch.
    pub taps: u64,
    /// The form of all indices along x and along y; `None` if they have no common scale.
    forms: [Option<IndexForm<Bound>>; 2],
    expression: Expression<BoundOp>,
}

/// The interval of a value, or of its offset from a scaled coordinate.
#[derive(Clone, Copy, Debug)]
enum Bound {
    Static(Scalar, Interval),
    /// The index of a term that is evaluated at launch.
    Deferred(usize),
}

const ZERO: Bound = Bound::Static(Scalar::I32, Interval::exactly(0));

#[derive(Clone, Copy, Debug)]
enum BoundOp {
    Constant(Interval),
    Param(u32),
    Dim(PortId, Axis),
    Apply(Operation),
    Hull,
    /// The offset of a loop counter whose start and end are offsets from one coordinate.
    RelativeCounter {
        inclusive: bool,
    },
}

impl BoundOp {
    /// The interval of the result. Parameters and sizes are unknown.
    fn apply(self, ty: Scalar, operands: &[(Scalar, Interval)]) -> Interval {
        match self {
            Self::Constant(interval) => interval,
            Self::Apply(operation) => Interval::apply(operation, ty, operands),
            Self::Hull => operands[0].1.hull(operands[1].1),
            // A bound that wraps when the coordinate is added does not limit the counter.
            Self::RelativeCounter { inclusive }
                if operands.iter().all(|(_, offset)| is_stencil_offset(offset)) =>
            {
                Interval::apply(Operation::Counter { inclusive }, ty, operands)
            }
            _ => Interval::of(ty),
        }
    }
}

impl Footprint {
    /// The footprint of each port of a verified `kernel`. Locals are opaque, so forward them first.
    pub fn of_ports(kernel: &KernelData) -> Table<PortId, Self> {
        let mut footprints = kernel.ports.parallel(Self {
            edges: Default::default(),
            taps: 0,
            forms: [Some(IndexForm { scale: Scale::ONE, offset: ZERO }); 2],
            expression: Expression::default(),
        });
        if kernel.ports.values().all(|port| port.kind.rank().is_none()) {
            return footprints;
        }
        let (mut analysis, mut taps) = (FootprintAnalysis::new(kernel), FxHashSet::default());
        walk_with_frequency(kernel, &kernel.body, 1, &mut |stmt, frequency| match *stmt {
            Stmt::Let(value) if let Op::Read(address, edges) = kernel.values[value].op => {
                if taps.insert((address.port, address.at, edges)) {
                    footprints[address.port].add_read(&mut analysis, address, edges, frequency);
                }
            }
            Stmt::Let(value) => analysis.visit_value(value),
            Stmt::Loop(_, Some(counter), _) => analysis.visit_counter(counter),
            _ => {}
        });
        for (port, _) in kernel.ports.iter() {
            let Self { forms, expression, .. } = &mut footprints[port];
            let roots = forms.iter_mut().flatten().filter_map(|form| match &mut form.offset {
                Bound::Deferred(term) => Some(term),
                Bound::Static(..) => None,
            });
            *expression = analysis.terms.extract(&mut roots.collect::<Vec<_>>());
        }
        footprints
    }

    fn add_read(
        &mut self,
        analysis: &mut FootprintAnalysis<'_>,
        Address { port, at, .. }: Address,
        edges: [Edge; 3],
        frequency: u64,
    ) {
        let rank = analysis.kernel.ports[port].kind.rank().unwrap_or(0);
        let is_first_read = self.edges[0].is_empty();
        self.taps = self.taps.saturating_add(frequency);
        for (known, edge) in self.edges.iter_mut().zip(edges).take(rank) {
            known.extend(Some(edge).filter(|edge| !known.contains(edge)));
        }
        for (axis, common) in Axis::ALL.into_iter().zip(&mut self.forms).take(rank) {
            let form = analysis.index_form(at[axis as usize], port, axis, edges[axis as usize]);
            *common = match (*common, form) {
                _ if is_first_read => form,
                (Some(a), Some(b)) if a.scale == b.scale => {
                    Some(IndexForm { offset: analysis.hull(a.offset, b.offset), ..a })
                }
                _ => None,
            };
        }
    }

    /// The form of the indices along x and along y in one launch, before any edge rule; `None` if they
    /// have no common form. `scratch` is reusable storage.
    #[inline]
    pub fn forms(
        &self,
        launch: &impl LaunchValues,
        scratch: &mut Vec<Interval>,
    ) -> [Option<IndexForm<Interval>>; 2] {
        scratch.resize(self.expression.operations().len(), Interval::default());
        self.expression.evaluate_all(scratch, |&operation, ty, operands| match operation {
            BoundOp::Param(offset) => Interval::point(ty, launch.param(offset, ty)),
            BoundOp::Dim(port, axis) => Interval::exactly(launch.dim(port, axis).into()),
            _ => operation.apply(ty, operands),
        });
        self.forms.map(|form| {
            let IndexForm { scale, offset } = form?;
            let offset = match offset {
                Bound::Static(_, interval) => interval,
                Bound::Deferred(term) => scratch[term],
            };
            Some(IndexForm { scale, offset })
        })
    }

    /// The offsets of a stencil along x and along y: those [`forms`](Self::forms) that have unit scale
    /// and cannot overflow.
    #[inline]
    pub fn offsets(
        &self,
        launch: &impl LaunchValues,
        scratch: &mut Vec<Interval>,
    ) -> [Option<Interval>; 2] {
        self.forms(launch, scratch).map(|form| {
            Some(form.filter(|form| form.scale == Scale::ONE)?.offset).filter(is_stencil_offset)
        })
    }
}

/// The analysis result for one value.
#[derive(Clone, Copy)]
enum Fact {
    /// The value is within this bound.
    Absolute(Bound),
    /// The low 32 bits of the value have this form in the coordinate along the axis.
    Relative(Axis, IndexForm<Bound>),
}

struct FootprintAnalysis<'a> {
    kernel: &'a KernelData,
    facts: Table<ValueId, Fact>,
    terms: Expression<BoundOp>,
    /// The axis of the form that is being derived.
    axis: Axis,
}

impl<'a> FootprintAnalysis<'a> {
    fn new(kernel: &'a KernelData) -> Self {
        let mut terms = Expression::default();
        let initial_fact = |&Inst { op, ty, .. }: &Inst| {
            let mut defer = |operation| Bound::Deferred(terms.push(operation, ty, &[]));
            Fact::Absolute(match op {
                Op::Coord(axis) => {
                    return Fact::Relative(axis, IndexForm { scale: Scale::ONE, offset: ZERO });
                }
                Op::Const(bits) => Bound::Static(ty, Interval::point(ty, bits)),
                Op::Load(AddressSpace::Params, offset, None) => defer(BoundOp::Param(offset)),
                Op::Dim(port, axis) => defer(BoundOp::Dim(port, axis)),
                _ => Bound::Static(ty, Interval::of(ty)),
            })
        };
        let facts = kernel.values.values().map(initial_fact).collect();
        Self { kernel, facts, terms, axis: Axis::X }
    }

    /// The operation of `value`, with the selects of an integer `clamp` as `Min` and `Max`.
    fn canonical_op(&self, value: ValueId) -> Op {
        let Inst { op, ty, .. } = self.kernel.values[value];
        let Op::Select(condition, limit, operand) = op else { return op };
        match self.kernel.values[condition].op {
            _ if !ty.is_integer() => op,
            Op::Compare(CompareOp::Lt, a, b) if (a, b) == (operand, limit) => {
                Op::Binary(BinaryOp::Max, a, b)
            }
            Op::Compare(CompareOp::Gt, a, b) if (a, b) == (operand, limit) => {
                Op::Binary(BinaryOp::Min, a, b)
            }
            _ => op,
        }
    }

    fn visit_value(&mut self, value: ValueId) {
        let (Inst { ty, precision, .. }, op) =
            (self.kernel.values[value], self.canonical_op(value));
        // Compiled code may round relaxed arithmetic differently.
        let is_exact = !ty.is_float() || precision == Precision::Full || matches!(op, Op::Cast(_));
        if let Some(operation) = Operation::of(op).filter(|_| is_exact) {
            self.facts[value] = self
                .relative_fact(value, op)
                .unwrap_or_else(|| self.absolute_fact(operation, ty, &op.operands()));
        }
    }

    fn visit_counter(&mut self, Counter { value, start, end, inclusive }: Counter) {
        let ty = self.kernel.values[value].ty;
        self.facts[value] = match (self.facts[start], self.facts[end]) {
            // An unsigned bound that has wrapped below zero would make the loop run far.
            (Fact::Relative(axis, a), Fact::Relative(other, b))
                if (ty, other, a.scale, b.scale) == (Scalar::I32, axis, Scale::ONE, Scale::ONE) =>
            {
                let counter = BoundOp::RelativeCounter { inclusive };
                let offset = self.apply(counter, ty, &[a.offset, b.offset]);
                Fact::Relative(axis, IndexForm { offset, ..a })
            }
            _ => self.absolute_fact(Operation::Counter { inclusive }, ty, &[start, end]),
        };
    }

    fn relative_fact(&mut self, value: ValueId, op: Op) -> Option<Fact> {
        let (ty, facts) = (self.kernel.values[value].ty, &self.facts);
        match op {
            Op::Cast(a) if let fact @ Fact::Relative(..) = facts[a] => {
                (ty.is_integer() && ty.size() >= 4).then_some(fact)
            }
            Op::Select(condition, a, b)
                if let (Fact::Relative(axis, a), Fact::Relative(other, b)) =
                    (facts[a], facts[b])
                    && (axis, a.scale) == (other, b.scale) =>
            {
                let operands = [self.absolute_bound(condition), a.offset, b.offset];
                let offset = self.apply(BoundOp::Apply(Operation::Select), Scalar::I32, &operands);
                Some(Fact::Relative(axis, IndexForm { offset, ..a }))
            }
            Op::Binary(_, a, b)
                if let (Fact::Relative(axis, _), _) | (_, Fact::Relative(axis, _)) =
                    (facts[a], facts[b]) =>
            {
                self.axis = axis;
                Some(Fact::Relative(axis, self.derive_form(value)?))
            }
            _ => None,
        }
    }

    fn absolute_bound(&self, value: ValueId) -> Bound {
        let ty = self.kernel.values[value].ty;
        match self.facts[value] {
            Fact::Absolute(bound) => bound,
            Fact::Relative(..) => Bound::Static(ty, Interval::of(ty)),
        }
    }

    fn absolute_fact(&mut self, operation: Operation, ty: Scalar, operands: &[ValueId]) -> Fact {
        let bounds: SmallVec<_, 3> = operands.iter().map(|&v| self.absolute_bound(v)).collect();
        Fact::Absolute(self.apply(BoundOp::Apply(operation), ty, &bounds))
    }

    /// Evaluates `operation` if all `operands` are static, and defers it otherwise.
    fn apply(&mut self, operation: BoundOp, ty: Scalar, operands: &[Bound]) -> Bound {
        let as_static = |bound: &Bound| match *bound {
            Bound::Static(ty, interval) => Some((ty, interval)),
            Bound::Deferred(_) => None,
        };
        if let Some(operands) = operands.iter().map(as_static).collect::<Option<SmallVec<_, 3>>>() {
            return Bound::Static(ty, operation.apply(ty, &operands));
        }
        let to_term = |bound: &Bound| match *bound {
            Bound::Static(ty, interval) => self.terms.push(BoundOp::Constant(interval), ty, &[]),
            Bound::Deferred(term) => term,
        };
        let operands: SmallVec<_, 3> = operands.iter().map(to_term).collect();
        Bound::Deferred(self.terms.push(operation, ty, &operands))
    }

    fn hull(&mut self, a: Bound, b: Bound) -> Bound {
        self.apply(BoundOp::Hull, Scalar::I32, &[a, b])
    }

    /// The form of an `index` into `port` along `axis`, up to the effect of `edge`.
    fn index_form(
        &mut self,
        index: ValueId,
        port: PortId,
        axis: Axis,
        edge: Edge,
    ) -> Option<IndexForm<Bound>> {
        let is_last = |last| {
            let Op::Binary(BinaryOp::Sub, size, one) = self.canonical_op(last) else {
                return false;
            };
            [Op::Dim(port, axis), Op::Extent(axis)].contains(&self.canonical_op(size))
                && self.canonical_op(one) == Op::Const(1)
        };
        let (mut inner, mut constant) = (index, 0);
        while edge == Edge::Clamp
            && constant == 0
            && let Some(stripped) = self.strip_clamp(inner, is_last)
        {
            (inner, constant) = stripped;
        }
        self.axis = axis;
        // A hand-written clamp repeats the edge rule, or moves an unscaled index toward the current cell.
        match self.get_form(inner)? {
            IndexForm { scale: Scale::ONE, offset } if inner != index => {
                let constant = Bound::Static(Scalar::I32, Interval::exactly(constant));
                let offset = self.combine_offsets(BinaryOp::Add, offset, constant);
                Some(IndexForm { scale: Scale::ONE, offset: self.hull(offset, ZERO) })
            }
            _ => self.get_form(index),
        }
    }
}

impl IndexGraph for FootprintAnalysis<'_> {
    type Value = ValueId;
    type Offset = Bound;

    fn get_binary(&self, value: ValueId) -> Option<(BinaryOp, Scalar, [ValueId; 2])> {
        let Op::Binary(op, a, b) = self.canonical_op(value) else { return None };
        Some((op, self.kernel.values[value].ty, [a, b]))
    }

    fn get_range(&self, value: ValueId) -> Interval {
        match (self.facts[value], self.kernel.values[value]) {
            (Fact::Absolute(Bound::Static(_, interval)), _) => interval,
            (_, Inst { op: Op::Coord(_), .. }) => Interval::new(0, i32::MAX.into()),
            (_, inst) => Interval::of(inst.ty),
        }
    }

    fn get_form(&mut self, value: ValueId) -> Option<IndexForm<Bound>> {
        let offset = match self.facts[value] {
            Fact::Relative(axis, form) => return (axis == self.axis).then_some(form),
            Fact::Absolute(bound) if self.kernel.values[value].ty == Scalar::I32 => bound,
            Fact::Absolute(bound) => {
                self.apply(BoundOp::Apply(Operation::Cast), Scalar::I32, &[bound])
            }
        };
        Some(IndexForm { scale: Scale::ZERO, offset })
    }

    fn combine_offsets(&mut self, op: BinaryOp, a: Bound, b: Bound) -> Bound {
        self.apply(BoundOp::Apply(Operation::Binary(op)), Scalar::I32, &[a, b])
    }

    fn shift_offset(&mut self, quotient: ValueId, offset: Bound, shift: u32) -> Option<Bound> {
        let (Bound::Static(_, offset), (op, ty, _)) = (offset, self.get_binary(quotient)?) else {
            return None;
        };
        // Only an arithmetic shift rounds a negative dividend down, and a form covers only 32 bits.
        let rounds_down = offset.lo >= 0 || (op == BinaryOp::Shr && ty.is_signed());
        let shifted = Interval::new(offset.lo >> shift, (offset.hi + (1 << shift) - 1) >> shift);
        (rounds_down && ty.size() == 4 && is_stencil_offset(&offset))
            .then_some(Bound::Static(Scalar::I32, shifted))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::typed::{Scope, Val};

    /// Every parameter is 3, and every buffer has 100 cells.
    struct FixedValues;

    impl LaunchValues for FixedValues {
        fn param(&self, _: u32, _: Scalar) -> u64 {
            3
        }

        fn dim(&self, _: PortId, _: Axis) -> u32 {
            100
        }
    }

    /// The factor, shift and offset bounds of reads at `indices`.
    fn analyse<const N: usize>(indices: impl Fn(Scope) -> [Val<i32>; N]) -> Option<[i64; 4]> {
        let kernel = Kernel::build("reader", |k| {
            let cells = k.gather::<i32, 1>("cells");
            let taps = indices(k).map(|index| cells.read_edge(index, Edge::Clamp));
            k.output("out", Val::from_array(taps));
        });
        let footprints = Footprint::of_ports(&kernel.unwrap());
        let [form, _] = footprints.values().next()?.forms(&FixedValues, &mut Vec::new());
        form.map(|form| {
            [form.scale.factor, form.scale.shift.into(), form.offset.lo, form.offset.hi]
        })
    }

    #[test]
    fn stencils_have_unit_scale() {
        assert_eq!(analyse(|k| [k.x() - 2, k.x() + 1]), Some([1, 0, -2, 1]));
        assert_eq!(analyse(|k| [k.x() - k.param::<i32>("r") * 2, k.x()]), Some([1, 0, -6, 0]));
        assert_eq!(analyse(|k| [k.x() + (k.input::<i32>("in") & 7)]), Some([1, 0, 0, 7]));
        assert_eq!(analyse(|k| [(k.x().cast::<u64>() - 1).cast()]), Some([1, 0, -1, -1]));
    }

    #[test]
    fn hand_written_clamps_are_recognised() {
        assert_eq!(analyse(|k| [(k.x() + 2).clamp(0, k.width() - 1)]), Some([1, 0, 0, 2]));
        assert_eq!(analyse(|k| [k.x().max(1) - 1]), Some([1, 0, -1, 0]));
    }

    #[test]
    fn resampling_has_a_scale() {
        assert_eq!(analyse(|k| [2 * k.x() - 1, (k.x() << 1) + 1]), Some([2, 0, -1, 1]));
        assert_eq!(analyse(|k| [(k.x() + 1) / 2]), Some([1, 1, 0, 1]));
        assert_eq!(analyse(|k| [(k.x() - 5) >> 2]), Some([1, 2, -2, -1]));
        assert_eq!(analyse(|k| [9 - k.x()]), Some([-1, 0, 9, 9]));
        assert_eq!(analyse(|k| [k.param::<i32>("column")]), Some([0, 0, 3, 3]));
    }

    #[test]
    fn other_indices_cover_the_whole_axis() {
        let unknown = Some([0, 0, i32::MIN.into(), i32::MAX.into()]);
        assert_eq!(analyse(|k| [k.x() * k.x()]), unknown);
        assert_eq!(analyse(|k| [k.x() + k.y()]), unknown);
        assert_eq!(analyse(|k| [k.x(), k.x() * 2]), None);
        assert_eq!(analyse(|k| [k.y()]), None);
    }
}

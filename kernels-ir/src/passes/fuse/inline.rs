//! Inlines the callees' bodies into one kernel.

use rustc_hash::FxHashMap;

use super::interface::{BaseOffsets, Interface};
use super::{Fused, FusedCall, FusedParam, FusionSpec, ImageId, ImageLayout};
use crate::Scalar;
use crate::analysis::ScopedMap;
use crate::id::{Id, Table};
use crate::kernel::*;
use crate::op::{BinaryOp, Edge};

impl FusionSpec<'_> {
    /// Builds and verifies the fused kernel, in time that is linear in its size.
    pub fn fuse(&self) -> Fused {
        Inliner::new(self).run()
    }
}

/// The coordinates and edge rules of a gather.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Tap {
    at: [ValueId; 3],
    edges: [Edge; 3],
    rank: u8,
}

/// A scalar of an image, at a tap or else at the current cell.
type ScalarKey = (ImageId, u32, Option<Tap>);

/// One inlined copy of a callee's body.
struct InlinedCall<'a> {
    call: FusedCall<'a>,
    bases: BaseOffsets,
    /// The cell that the copy computes, unless that is the current cell.
    tap: Option<Tap>,
    values: Table<ValueId, Option<ValueId>>,
    locals: Table<LocalId, Option<LocalId>>,
    labels: FxHashMap<LabelId, LabelId>,
}

impl<'a> InlinedCall<'a> {
    fn source(&self) -> &'a KernelData {
        &self.call.summary.kernel
    }

    fn site(&self, site: SiteId) -> SiteId {
        SiteId::new(self.bases.sites + site.index())
    }
}

struct Inliner<'a> {
    spec: &'a FusionSpec<'a>,
    interface: Interface<'a>,
    bases: Vec<BaseOffsets>,
    /// The call that computes each image that is not read from memory.
    producers: FxHashMap<ImageId, usize>,
    /// The computed scalars that are in scope.
    elements: ScopedMap<ScalarKey, ValueId>,
    labels: usize,
    /// The region that is being written.
    out: Vec<Stmt>,
}

impl<'a> Inliner<'a> {
    fn new(spec: &'a FusionSpec<'a>) -> Self {
        let mut interface = Interface::new(spec.name, spec.images);
        let (mut bases, mut producers) = (Vec::new(), FxHashMap::default());
        for (index, call) in spec.calls.iter().enumerate() {
            let source = &call.summary.kernel;
            bases.push(interface.append_declarations(index, source));
            producers
                .extend(source.stores.iter().map(|store| (call.bindings[store.port].image, index)));
        }
        let (elements, labels, out) = Default::default();
        Self { spec, interface, bases, producers, elements, labels, out }
    }

    fn run(mut self) -> Fused {
        // Outputs are declared first, so that in-place reads use their ports.
        let mut stores = Vec::new();
        for &(image, destination) in self.spec.stores {
            for leaf in self.spec.images[image].ty.leaves() {
                let destination_scalar =
                    self.interface.scalar(destination, leaf.offset, PortKind::Output);
                stores.push((image, leaf, destination_scalar));
            }
        }
        for (index, call) in self.spec.calls.iter().enumerate() {
            if call.runs_at_current_cell {
                self.instantiate(index, None);
            }
        }
        for (image, leaf, (port, offset)) in stores {
            let value = self.element((image, leaf.offset, None), leaf.scalar);
            self.kernel().stores.push(Store { port, offset, value });
        }
        self.kernel().body = std::mem::take(&mut self.out);
        self.interface.finish()
    }

    fn kernel(&mut self) -> &mut KernelData {
        &mut self.interface.kernel
    }

    fn instantiate(&mut self, index: usize, tap: Option<Tap>) {
        let call = self.spec.calls[index];
        let source = &call.summary.kernel;
        let mut instance = InlinedCall {
            call,
            bases: self.bases[index],
            tap,
            values: source.values.parallel(None),
            locals: source.locals.parallel(None),
            labels: FxHashMap::default(),
        };
        // A launch zeroes a tally even if nothing adds to it.
        for (id, port) in source.ports.iter().filter(|(_, port)| port.kind == PortKind::Tally) {
            self.interface.scalar(call.bindings[id].image, 0, port.kind);
        }
        source.body.iter().for_each(|stmt| self.statement(&mut instance, stmt));
        for store in &source.stores {
            let element = (call.bindings[store.port].image, store.offset, tap);
            let value = self.value(&mut instance, store.value);
            self.elements.insert(element, value);
        }
    }

    /// A scalar of an image, computed or loaded.
    fn element(&mut self, element: ScalarKey, ty: Scalar) -> ValueId {
        let (image, offset, tap) = element;
        if let Some(&producer) = self.producers.get(&image) {
            if self.elements.get(&element).is_none() {
                self.instantiate(producer, tap);
            }
            return self
                .elements
                .get(&element)
                .expect("a producer stores every scalar of its output");
        }
        let Some(Tap { mut at, edges, rank }) = tap else {
            let (port, offset) = self.interface.scalar(image, offset, PortKind::Input);
            return self.interface.ambient(Op::Cell(port, offset), ty);
        };
        if self.spec.images[image].layout != ImageLayout::Whole {
            for (at, axis) in at.iter_mut().zip([Axis::X, Axis::Y]).take(rank.into()) {
                let shift = self.interface.uniform(FusedParam::Shift(image, axis));
                *at = self.integer(BinaryOp::Add, *at, shift);
            }
        }
        let (port, offset) = self.interface.scalar(image, offset, PortKind::Gather(rank));
        self.emit(Op::Read(Address { port, at, offset }, edges), ty)
    }

    fn emit(&mut self, op: Op, ty: Scalar) -> ValueId {
        self.define(Inst { op, ty, precision: Precision::Full, site: SiteId::new(0) })
    }

    fn define(&mut self, inst: Inst) -> ValueId {
        let value = self.kernel().values.push(inst);
        self.out.extend((inst.op != Op::StmtResult).then_some(Stmt::Let(value)));
        value
    }

    fn integer(&mut self, op: BinaryOp, a: ValueId, b: ValueId) -> ValueId {
        self.emit(Op::Binary(op, a, b), Scalar::I32)
    }

    /// The copy of a value that is in scope.
    fn value(&mut self, instance: &mut InlinedCall<'a>, value: ValueId) -> ValueId {
        if let Some(copy) = instance.values[value] {
            return copy;
        }
        let Inst { op, ty, .. } = instance.source().values[value];
        let copy = self.ambient(instance, op, ty);
        *instance.values[value].insert(copy)
    }

    fn ambient(&mut self, instance: &InlinedCall<'a>, op: Op, ty: Scalar) -> ValueId {
        let (source, bindings) = (instance.source(), instance.call.bindings);
        let op = match (op, instance.tap) {
            (Op::Cell(port, offset), tap) => {
                let is_input = source.ports[port].kind == PortKind::Input;
                match if is_input { Some(bindings[port].image) } else { bindings[port].old } {
                    Some(image) => return self.element((image, offset, tap), ty),
                    None => Op::Const(0),
                }
            }
            (Op::Dim(port, axis), _) => {
                let image = bindings[port].image;
                let is_whole = self.spec.images[image].layout == ImageLayout::Whole;
                if !is_whole || self.producers.contains_key(&image) {
                    return self.interface.uniform(FusedParam::Size(image, axis));
                }
                Op::Dim(self.interface.scalar(image, 0, source.ports[port].kind).0, axis)
            }
            (Op::Extent(axis), Some(_)) => return self.size(instance, axis),
            (Op::Coord(axis), Some(tap)) if (axis as u8) < tap.rank => {
                let [zero, one] = [0, 1].map(|bits| self.interface.ambient(Op::Const(bits), ty));
                let size = self.size(instance, axis);
                let last = self.integer(BinaryOp::Sub, size, one);
                let lowered = self.integer(BinaryOp::Min, tap.at[axis as usize], last);
                return self.integer(BinaryOp::Max, lowered, zero);
            }
            (Op::Coord(_), Some(_)) => Op::Const(0),
            (op, _) => rebase(op, instance.bases),
        };
        self.interface.ambient(op, ty)
    }

    /// The extent that an inlined producer's own launch would have had.
    fn size(&mut self, instance: &InlinedCall<'a>, axis: Axis) -> ValueId {
        let output = instance.call.bindings[instance.source().stores[0].port].image;
        self.interface.uniform(FusedParam::Size(output, axis))
    }

    fn local(&mut self, instance: &mut InlinedCall<'a>, local: &mut LocalId) {
        let declared = instance.source().locals[*local];
        *local =
            *instance.locals[*local].get_or_insert_with(|| self.kernel().locals.push(declared));
    }

    fn label(&mut self, instance: &mut InlinedCall<'a>, label: LabelId) -> LabelId {
        *instance.labels.entry(label).or_insert_with(|| {
            self.labels += 1;
            LabelId::new(self.labels)
        })
    }

    fn buffer(&mut self, instance: &InlinedCall<'a>, address: &mut Address) {
        let (binding, port) =
            (instance.call.bindings[address.port], &instance.source().ports[address.port]);
        address.port = self.interface.scalar(binding.image, address.offset, port.kind).0;
    }

    /// Copies the definition of a value.
    fn compute(&mut self, instance: &mut InlinedCall<'a>, value: ValueId) -> ValueId {
        let mut inst = instance.source().values[value];
        for operand in inst.op.operands_mut() {
            *operand = self.value(instance, *operand);
        }
        match &mut inst.op {
            Op::Read(address, edges) => match instance.source().ports[address.port].kind {
                PortKind::Gather(rank) => {
                    let (image, tap) = (
                        instance.call.bindings[address.port].image,
                        Tap { at: address.at, edges: *edges, rank },
                    );
                    let copy = self.element((image, address.offset, Some(tap)), inst.ty);
                    return *instance.values[value].insert(copy);
                }
                _ => self.buffer(instance, address),
            },
            Op::Get(slot) => self.local(instance, &mut slot.local),
            op => *op = rebase(*op, instance.bases),
        }
        let copy = self.define(Inst { site: instance.site(inst.site), ..inst });
        *instance.values[value].insert(copy)
    }

    fn region(&mut self, instance: &mut InlinedCall<'a>, region: &[Stmt]) -> Vec<Stmt> {
        let (outer, mark) = (std::mem::take(&mut self.out), self.elements.mark());
        region.iter().for_each(|stmt| self.statement(instance, stmt));
        self.elements.forget_after(mark);
        std::mem::replace(&mut self.out, outer)
    }

    fn statement(&mut self, instance: &mut InlinedCall<'a>, stmt: &Stmt) {
        let copy = match *stmt {
            Stmt::Let(value) => {
                self.compute(instance, value);
                return;
            }
            Stmt::If(condition, ref then, ref otherwise) => Stmt::If(
                self.value(instance, condition),
                self.region(instance, then),
                self.region(instance, otherwise),
            ),
            Stmt::Block(label, ref body) => {
                Stmt::Block(self.label(instance, label), self.region(instance, body))
            }
            Stmt::Loop(label, counter, ref body) => {
                let counter = counter.map(|Counter { value, start, end, inclusive }| Counter {
                    value: self.compute(instance, value),
                    start: self.value(instance, start),
                    end: self.value(instance, end),
                    inclusive,
                });
                Stmt::Loop(self.label(instance, label), counter, self.region(instance, body))
            }
            _ => self.simple_statement(instance, stmt.clone()),
        };
        self.out.push(copy);
    }

    /// Not inlined, so that the recursion over regions has small frames.
    #[inline(never)]
    fn simple_statement(&mut self, instance: &mut InlinedCall<'a>, mut stmt: Stmt) -> Stmt {
        for operand in stmt.operands_mut() {
            *operand = self.value(instance, *operand);
        }
        match &mut stmt {
            Stmt::Declare(local) | Stmt::Set(Slot { local, .. }, _) => self.local(instance, local),
            Stmt::Write(address, _) => self.buffer(instance, address),
            Stmt::Atomic { address, old, .. } => {
                self.buffer(instance, address);
                *old = self.compute(instance, *old);
            }
            Stmt::Call { import, results, .. } => {
                *import = ImportId::new(instance.bases.imports + import.index());
                results.iter_mut().for_each(|result| *result = self.compute(instance, *result));
            }
            Stmt::Check(check) => check.site = instance.site(check.site),
            Stmt::Break(label) => *label = self.label(instance, *label),
            Stmt::Let(_) | Stmt::If(..) | Stmt::Block(..) | Stmt::Loop(..) => {}
        }
        stmt
    }
}

/// `op`, with its parameter or table offset relocated by `bases`.
fn rebase(op: Op, bases: BaseOffsets) -> Op {
    let Op::Load(space, offset, index) = op else { return op };
    let base = if space == AddressSpace::Params { bases.params } else { bases.tables };
    Op::Load(space, offset.saturating_add(base), index)
}

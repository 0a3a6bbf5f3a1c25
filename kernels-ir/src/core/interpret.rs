//! The reference interpreter. It runs the IR as built, one cell at a time, and is the definition
//! that compiled code is tested against.

use crate::float_mode::with_default_float_mode;
use crate::id::Table;
use crate::kernel::*;
use crate::op::{self, BinaryOp, CompareOp, Edge};
use crate::{BuildError, BuildErrorKind, Element, Fault, Scalar};

/// The memory and the host that a kernel runs against. Scalars are passed as their bits.
pub trait Environment {
    /// The error that stops a kernel.
    type Error: From<Fault>;

    /// The block of parameters.
    fn params(&self) -> &[u8];
    /// The size of the whole launch along an axis.
    fn extent(&self, axis: Axis) -> u32;
    /// The size of a buffer.
    fn dims(&self, port: PortId) -> [u32; 3];
    /// Reads a scalar of a buffer's cell, which is in range, or of the current cell if `at` is
    /// `None`.
    fn load(&mut self, port: PortId, at: Option<[u32; 3]>, offset: u32, ty: Scalar) -> u64;
    /// Writes a scalar, addressed as in [`load`](Self::load).
    fn store(&mut self, port: PortId, at: Option<[u32; 3]>, offset: u32, ty: Scalar, bits: u64);
    /// Calls a host function with the scalars of its argument, and returns those of its result.
    fn call(&mut self, import: ImportId, arguments: &[u64]) -> Result<Vec<u64>, Self::Error>;
    /// Called once for each loop iteration, so that the environment can cancel an infinite loop.
    fn poll(&mut self) -> Result<(), Self::Error>;
}

/// Runs one verified kernel, cell after cell.
#[derive(Debug)]
pub struct Interpreter<'k> {
    kernel: &'k Kernel,
    ambient: Vec<ValueId>,
    values: Table<ValueId, u64>,
    locals: Table<LocalId, Vec<u64>>,
    position: [i32; Axis::ALL.len()],
}

/// The target of the `Break` that is in progress, if any.
type Flow<E> = Result<Option<LabelId>, <E as Environment>::Error>;

impl<'k> Interpreter<'k> {
    /// An interpreter of `kernel`.
    pub fn new(kernel: &'k Kernel) -> Self {
        let ambient = kernel.values.iter().filter(|(_, inst)| inst.op.is_ambient());
        Self {
            kernel,
            ambient: ambient.map(|(id, _)| id).collect(),
            values: kernel.values.parallel(0),
            locals: kernel.locals.values().map(|local| vec![0; local.len as usize]).collect(),
            position: [0; _],
        }
    }

    /// Exchanges an accumulator with `columns`, which has one vector of bits for each of the
    /// type's [columns](crate::Type::columns).
    pub fn swap_accumulator(&mut self, operand: AccumulatorOperand, columns: &mut [Vec<u64>]) {
        for (id, local) in self.kernel.locals.iter() {
            if let Some((_, column)) = local.accumulator.filter(|&(found, _)| found == operand) {
                std::mem::swap(&mut self.locals[id], &mut columns[column as usize]);
            }
        }
    }

    /// Runs the cell at `position`, which has an entry for each of [`Axis::ALL`].
    pub fn run<E: Environment>(
        &mut self,
        position: [i32; Axis::ALL.len()],
        environment: &mut E,
    ) -> Result<(), E::Error> {
        self.position = position;
        for index in 0..self.ambient.len() {
            self.evaluate(self.ambient[index], environment);
        }
        self.run_region(&self.kernel.body, environment)?;
        for &Store { port, offset, value } in &self.kernel.stores {
            environment.store(port, None, offset, self.kernel.values[value].ty, self.values[value]);
        }
        Ok(())
    }

    fn run_region<E: Environment>(&mut self, region: &[Stmt], environment: &mut E) -> Flow<E> {
        for stmt in region {
            let break_target = match stmt {
                Stmt::If(condition, then, otherwise) => {
                    let taken = if self.values[*condition] != 0 { then } else { otherwise };
                    self.run_region(taken, environment)?
                }
                Stmt::Block(label, body) => {
                    self.run_region(body, environment)?.filter(|to| to != label)
                }
                Stmt::Loop(label, counter, body) => {
                    self.run_loop(*counter, body, environment)?.filter(|to| to != label)
                }
                Stmt::Break(label) => Some(*label),
                _ => self.run_simple_statement(stmt, environment).map(|()| None)?,
            };
            if break_target.is_some() {
                return Ok(break_target);
            }
        }
        Ok(None)
    }

    fn run_loop<E: Environment>(
        &mut self,
        counter: Option<Counter>,
        body: &[Stmt],
        environment: &mut E,
    ) -> Flow<E> {
        let number = |value| self.kernel.values[value].ty.integer(self.values[value]);
        let iterations =
            counter.map_or(0..i128::MAX, |Counter { start, end, inclusive, .. }| {
                number(start)..number(end) + i128::from(inclusive)
            });
        for iteration in iterations {
            environment.poll()?;
            if let Some(Counter { value, .. }) = counter {
                self.values[value] = self.kernel.values[value].ty.wrap(iteration);
            }
            if let Some(label) = self.run_region(body, environment)? {
                return Ok(Some(label));
            }
        }
        Ok(None)
    }

    #[inline(never)]
    fn run_simple_statement<E: Environment>(
        &mut self,
        stmt: &Stmt,
        environment: &mut E,
    ) -> Result<(), E::Error> {
        let bits = |values: &[ValueId]| values.iter().map(|&v| self.values[v]).collect::<Vec<_>>();
        match *stmt {
            Stmt::Let(value) => self.evaluate(value, environment),
            Stmt::Declare(local) => self.locals[local].fill(0),
            Stmt::Set(slot, value) => *self.element(slot) = self.values[value],
            Stmt::Write(address, value) => {
                let (ty, value) = (self.kernel.values[value].ty, self.values[value]);
                let is_tally = self.kernel.ports[address.port].kind == PortKind::Tally;
                self.update(address, ty, environment, |old| match is_tally {
                    true => BinaryOp::Add.eval(ty, old, value),
                    false => value,
                });
            }
            Stmt::Atomic { op, address, operand, expected, old } => {
                let ty = self.kernel.values[old].ty;
                let (operand, expected) = (self.values[operand], self.values[expected]);
                self.values[old] = self
                    .update(address, ty, environment, |old| op.eval(ty, old, operand, expected));
            }
            Stmt::Call { import, ref arguments, ref results } => {
                let returned = environment.call(import, &bits(arguments))?;
                results.iter().zip(returned).for_each(|(&id, bits)| self.values[id] = bits);
            }
            Stmt::Check(ref check) if self.values[check.holds] == 0 => {
                let cell = std::array::from_fn(|axis| self.position[axis]);
                return Err(Fault::new(self.kernel, check, cell, &bits(&check.details)).into());
            }
            _ => {}
        }
        Ok(())
    }

    fn element(&mut self, slot: Slot) -> &mut u64 {
        let elements = &mut self.locals[slot.local];
        let index = (self.values[slot.index] as usize).min(elements.len() - 1);
        &mut elements[index]
    }

    /// The cell that `address` refers to, unless the buffer is empty.
    fn locate(&self, address: Address, edges: [Edge; 3], dims: [u32; 3]) -> Option<[u32; 3]> {
        let resolve = |i: usize| edges[i].resolve(self.values[address.at[i]] as i32, dims[i]);
        (!dims.contains(&0)).then(|| std::array::from_fn(resolve))
    }

    /// Replaces a scalar of a buffer by `change(old)`, and returns `old`.
    fn update(
        &self,
        address: Address,
        ty: Scalar,
        environment: &mut impl Environment,
        change: impl FnOnce(u64) -> u64,
    ) -> u64 {
        self.locate(address, [Edge::Clamp; 3], environment.dims(address.port)).map_or(0, |at| {
            let old = environment.load(address.port, Some(at), address.offset, ty);
            environment.store(address.port, Some(at), address.offset, ty, change(old));
            old
        })
    }

    fn evaluate(&mut self, value: ValueId, environment: &mut impl Environment) {
        let Inst { op, ty, .. } = self.kernel.values[value];
        let (values, type_of) = (&self.values, |value| self.kernel.values[value].ty);
        let bits = match op {
            Op::Const(bits) => bits,
            Op::Coord(axis) => ty.wrap(self.position[axis as usize].into()),
            Op::Extent(axis) => environment.extent(axis).into(),
            Op::Dim(port, axis) => environment.dims(port)[axis as usize].into(),
            Op::Cell(port, offset) => environment.load(port, None, offset, ty),
            Op::Load(space, offset, index) => {
                let bytes = if space == AddressSpace::Params {
                    environment.params()
                } else {
                    &self.kernel.tables
                };
                let offset = offset as usize + index.map_or(0, |index| values[index] as usize);
                ty.read(&bytes[offset.min(self.kernel.space_size(space) - ty.size())..])
            }
            Op::Read(address, edges) => self
                .locate(address, edges, environment.dims(address.port))
                .map_or(0, |at| environment.load(address.port, Some(at), address.offset, ty)),
            Op::Get(slot) => *self.element(slot),
            Op::Unary(op, a) => op.eval(ty, values[a]),
            Op::Binary(op, a, b) => op.eval(ty, values[a], values[b]),
            Op::Compare(op, a, b) => CompareOp::eval(op, type_of(a), values[a], values[b]).into(),
            Op::MulAdd(a, b, c) => op::mul_add(ty, values[a], values[b], values[c]),
            Op::Select(a, b, c) => values[if values[a] != 0 { b } else { c }],
            Op::Cast(a) => op::cast(type_of(a), ty, values[a]),
            Op::Bitcast(a) => values[a],
            Op::StmtResult => return,
        };
        self.values[value] = if ty == Scalar::Bool { u64::from(bits != 0) } else { bits };
    }
}

/// An error of [`apply`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ApplyError {
    /// The kernel is not a function from the input type to the output type.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// The kernel faulted.
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// Evaluates a kernel that has one input, one output and nothing else, on one value.
pub fn apply<I: Element, O: Element>(kernel: &Kernel, input: I) -> Result<O, ApplyError> {
    let has = |kind, ty| kernel.ports.values().any(|port| port.kind == kind && port.ty == ty);
    let is_function = has(PortKind::Input, I::ty()) && has(PortKind::Output, O::ty());
    if !is_function || kernel.ports.len() + kernel.params.len() + kernel.imports.len() != 2 {
        let reason = "`apply` needs a kernel with one input of type `I`, one output of type `O`, and no other port, parameter or import";
        return Err(BuildError::from(BuildErrorKind::Misuse(reason)).into());
    }
    let mut cells =
        SingleCellEnvironment { kernel, input: input.to_bytes(), output: vec![0; size_of::<O>()] };
    with_default_float_mode(|| Interpreter::new(kernel).run([0; _], &mut cells))?;
    Ok(O::read(&cells.output))
}

struct SingleCellEnvironment<'k> {
    kernel: &'k Kernel,
    input: Vec<u8>,
    output: Vec<u8>,
}

impl Environment for SingleCellEnvironment<'_> {
    type Error = Fault;

    fn params(&self) -> &[u8] {
        &[]
    }

    fn extent(&self, _: Axis) -> u32 {
        1
    }

    fn dims(&self, _: PortId) -> [u32; 3] {
        [1; 3]
    }

    fn load(&mut self, port: PortId, _: Option<[u32; 3]>, offset: u32, ty: Scalar) -> u64 {
        let written = self.kernel.ports[port].kind.is_written();
        ty.read(&if written { &self.output } else { &self.input }[offset as usize..])
    }

    fn store(&mut self, _: PortId, _: Option<[u32; 3]>, offset: u32, ty: Scalar, bits: u64) {
        ty.write(bits, &mut self.output[offset as usize..]);
    }

    fn call(&mut self, _: ImportId, _: &[u64]) -> Result<Vec<u64>, Fault> {
        Ok(Vec::new())
    }

    fn poll(&mut self) -> Result<(), Fault> {
        Ok(())
    }
}

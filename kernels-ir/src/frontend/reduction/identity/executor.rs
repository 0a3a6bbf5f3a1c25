//! Symbolic execution of a kernel's locals and control flow.

use std::rc::Rc;

use super::terms::{TermId, Terms};
use crate::Scalar;
use crate::analysis::Interval;
use crate::id::{Id, Table};
use crate::kernel::*;
use crate::limits::MAX_LOCAL_BYTES;
use crate::op::{BinaryOp, UnaryOp};

/// The number of statements and array elements after which the analysis fails.
const MAX_STEPS: usize = 1 << 23;
/// The depth to which an assigned value is searched for the value that it replaces.
const MAX_SEARCH_DEPTH: usize = 6;

/// The elements of a local. `version` identifies the contents, for reads at unknown indices.
#[derive(Clone)]
struct Array {
    version: LocalId,
    elements: Vec<TermId>,
}

#[derive(Clone)]
struct State {
    /// The condition under which control reaches this point.
    path: TermId,
    locals: Table<LocalId, Rc<Array>>,
}

pub struct Executor<'a> {
    kernel: &'a KernelData,
    terms: Terms,
    values: Table<ValueId, TermId>,
    /// The states at the `Break`s whose labels are still open.
    breaks: Vec<(LabelId, State)>,
    /// Whether each column of the accumulator has only been kept or assigned non-negative values.
    nonnegative_columns: Vec<bool>,
    version_count: usize,
    step_count: usize,
}

impl<'a> Executor<'a> {
    pub fn new(kernel: &'a KernelData) -> Self {
        let mut terms = Terms::default();
        let initial_term = |inst: &Inst| match inst.op {
            Op::Const(bits) => terms.constant(inst.ty, bits),
            op => terms.variable(inst.ty, matches!(op, Op::Coord(_) | Op::Extent(_) | Op::Dim(..))),
        };
        let values = kernel.values.values().map(initial_term).collect();
        let nonnegative_columns = vec![true; kernel.locals.len()];
        let (breaks, version_count, step_count) = Default::default();
        Self { kernel, terms, values, breaks, nonnegative_columns, version_count, step_count }
    }

    /// Whether this combiner gives its `operand` if the other operand is zeros.
    pub fn returns_operand(mut self, operand: AccumulatorOperand, nonnegative: &[bool]) -> bool {
        let initial = self.initial_state(operand, nonnegative);
        let Some(last) = self.execute_kernel(initial.clone()) else { return false };
        let columns = |state: State, operand| {
            let locals = self.kernel.locals.iter();
            let locals = locals.filter(move |(_, l)| l.accumulator.is_some_and(|a| a.0 == operand));
            locals.map(move |(id, _)| state.locals[id].elements.clone())
        };
        columns(last, AccumulatorOperand::Own).eq(columns(initial, operand))
    }

    /// For each column of the accumulator, whether this kernel only keeps it or assigns a value that is
    /// non-negative whatever the accumulator held.
    pub fn find_nonnegative_columns(mut self) -> Vec<bool> {
        let initial = self.initial_state(AccumulatorOperand::Own, &[]);
        self.execute_kernel(initial).map_or(Vec::new(), |_| self.nonnegative_columns)
    }

    /// A state in which `operand` is unknown and all other locals are zeros.
    fn initial_state(&mut self, operand: AccumulatorOperand, nonnegative: &[bool]) -> State {
        let locals = self.kernel.locals.values().map(|local| match local.accumulator {
            Some((found, column)) if found == operand => {
                self.unknown_array(local, nonnegative.get(column as usize) == Some(&true))
            }
            _ => self.zero_array(local),
        });
        State { locals: locals.collect(), path: self.terms.constant(Scalar::Bool, 1) }
    }

    fn new_array(&mut self, elements: Vec<TermId>) -> Rc<Array> {
        self.step_count += elements.len();
        Rc::new(Array { version: self.new_version(), elements })
    }

    fn new_version(&mut self) -> LocalId {
        self.version_count += 1;
        LocalId::new(self.version_count)
    }

    fn zero_array(&mut self, local: &Local) -> Rc<Array> {
        let zero = self.terms.constant(local.ty, 0);
        self.new_array(vec![zero; local.len as usize])
    }

    fn unknown_array(&mut self, local: &Local, is_nonnegative: bool) -> Rc<Array> {
        let elements =
            (0..local.len).map(|_| self.terms.variable(local.ty, is_nonnegative)).collect();
        self.new_array(elements)
    }

    fn execute_kernel(&mut self, state: State) -> Option<State> {
        self.execute_region(&self.kernel.body, state).filter(|_| self.step_count <= MAX_STEPS)
    }

    /// Returns the state at the end of `region`, unless that is unreachable or the budget is exhausted.
    fn execute_region(&mut self, region: &[Stmt], state: State) -> Option<State> {
        region.iter().try_fold(state, |mut state, stmt| {
            self.step_count += 1;
            let (path, break_count) = (state.path, self.breaks.len());
            let mut state = match *stmt {
                _ if self.step_count > MAX_STEPS => None,
                Stmt::If(condition, ref then, ref otherwise) => {
                    self.execute_if(self.values[condition], [then, otherwise], state)
                }
                Stmt::Block(label, ref body) => {
                    let end = self.execute_region(body, state);
                    self.join_breaks(label, end)
                }
                Stmt::Loop(label, counter, ref body) => {
                    let end = self.execute_loop(counter, body, state);
                    self.join_breaks(label, end)
                }
                Stmt::Break(label) => {
                    self.breaks.push((label, state));
                    None
                }
                _ => {
                    self.execute_simple(stmt, &mut state);
                    Some(state)
                }
            }?;
            if self.breaks.len() == break_count {
                state.path = path;
            }
            Some(state)
        })
    }

    /// A copy of `state` on the path where `condition` holds.
    fn fork(&mut self, state: &State, condition: TermId) -> State {
        self.step_count += state.locals.len();
        let path = self.terms.apply(Op::Binary(BinaryOp::And, state.path, condition), Scalar::Bool);
        State { path, locals: state.locals.clone() }
    }

    fn execute_if(&mut self, condition: TermId, arms: [&[Stmt]; 2], state: State) -> Option<State> {
        if let Some(bits) = self.terms.get_bits(condition) {
            return self.execute_region(arms[usize::from(bits == 0)], state);
        }
        let negation = self.terms.apply(Op::Unary(UnaryOp::Not, condition), Scalar::Bool);
        let [then, otherwise] = [(arms[0], condition), (arms[1], negation)].map(|(arm, holds)| {
            let state = self.fork(&state, holds);
            self.execute_region(arm, state)
        });
        self.join(condition, then, otherwise)
    }

    fn execute_loop(
        &mut self,
        counter: Option<Counter>,
        body: &[Stmt],
        mut state: State,
    ) -> Option<State> {
        // Unrolling lets a combiner compute an array element by element.
        if let Some(counter) = counter.filter(|_| self.kernel.role == Role::Combiner)
            && let Some(start) = self.terms.get_bits(self.values[counter.start])
            && let Some(trip_count) = self.kernel.trip_count(counter)
            && trip_count <= MAX_LOCAL_BYTES as u64
        {
            let ty = self.kernel.values[counter.value].ty;
            return (0..trip_count).try_fold(state, |state, iteration| {
                let bits = BinaryOp::Add.eval(ty, start, iteration);
                self.values[counter.value] = self.terms.constant(ty, bits);
                self.execute_region(body, state)
            });
        }
        // Otherwise each local that an iteration changes becomes unknown, until the state is invariant.
        let (mut is_unknown, break_count) = (self.kernel.locals.parallel(false), self.breaks.len());
        loop {
            self.breaks.truncate(break_count);
            let is_entered = self.terms.variable(Scalar::Bool, true);
            let entry = self.fork(&state, is_entered);
            let (end, mut is_invariant) = (self.execute_region(body, entry), true);
            for (id, array) in end.iter().flat_map(|end| end.locals.iter()) {
                if !is_unknown[id] && !Rc::ptr_eq(array, &state.locals[id]) {
                    state.locals[id] = self.unknown_array(&self.kernel.locals[id], false);
                    (is_unknown[id], is_invariant) = (true, false);
                }
            }
            if is_invariant {
                return counter.map(|_| state);
            }
        }
    }

    /// Merges `end` with the states that break to `label`.
    fn join_breaks(&mut self, label: LabelId, end: Option<State>) -> Option<State> {
        let states: Vec<_> = self.breaks.extract_if(.., |(target, _)| *target == label).collect();
        states.into_iter().rfold(end, |rest, (_, state)| self.join(state.path, Some(state), rest))
    }

    /// The state that is `a` where `condition` holds, and `b` elsewhere.
    fn join(&mut self, condition: TermId, a: Option<State>, b: Option<State>) -> Option<State> {
        let (mut a, b) = match (a, b) {
            (Some(a), Some(b)) => (a, b),
            (a, b) => return a.or(b),
        };
        for (id, other) in b.locals.iter() {
            if !Rc::ptr_eq(&a.locals[id], other) {
                let pairs = a.locals[id].elements.iter().zip(&other.elements);
                let ty = self.kernel.locals[id].ty;
                let elements: Vec<_> = pairs
                    .map(|(&a, &b)| self.terms.apply(Op::Select(condition, a, b), ty))
                    .collect();
                a.locals[id] = self.new_array(elements);
            }
        }
        a.path = self.terms.apply(Op::Binary(BinaryOp::Or, a.path, b.path), Scalar::Bool);
        Some(a)
    }

    /// Not inlined, so that the recursion over regions has small frames.
    #[inline(never)]
    fn execute_simple(&mut self, stmt: &Stmt, state: &mut State) {
        match *stmt {
            Stmt::Let(value) => {
                let Inst { mut op, ty, .. } = self.kernel.values[value];
                op.operands_mut().into_iter().for_each(|operand| *operand = self.values[*operand]);
                self.values[value] = match op {
                    Op::Get(Slot { local, index }) => {
                        self.read_element(&state.locals[local], index)
                    }
                    _ => self.terms.apply(op, ty),
                };
            }
            Stmt::Declare(local) => {
                state.locals[local] = self.zero_array(&self.kernel.locals[local])
            }
            Stmt::Set(Slot { local, index }, value) => {
                let (array, local) = (&mut state.locals[local], &self.kernel.locals[local]);
                let (index, value) = (self.values[index], self.values[value]);
                let old = self.read_element(array, index);
                if let Some((_, column)) = local.accumulator {
                    self.nonnegative_columns[column as usize] &=
                        self.is_nonnegative_or(value, old, MAX_SEARCH_DEPTH);
                }
                match self.terms.get_bits(index) {
                    _ if value == old => {}
                    Some(index) => {
                        self.step_count +=
                            array.elements.len() * (Rc::strong_count(array) - 1).min(1);
                        let array = Rc::make_mut(array);
                        array.version = self.new_version();
                        array.elements[index.min((local.len - 1).into()) as usize] = value;
                    }
                    None => *array = self.unknown_array(local, false),
                }
            }
            _ => {}
        }
    }

    fn read_element(&mut self, Array { version, elements }: &Array, index: TermId) -> TermId {
        if let Some(index) = self.terms.get_bits(index) {
            return elements[(index as usize).min(elements.len() - 1)];
        }
        self.step_count += elements.len();
        if elements.iter().all(|&element| element == elements[0]) {
            return elements[0];
        }
        let is_nonnegative = elements.iter().all(|&element| self.terms[element].is_nonnegative);
        let (op, ty) = (Op::Get(Slot { local: *version, index }), self.terms[elements[0]].ty);
        self.terms.intern(op, ty, Interval::of(ty), is_nonnegative)
    }

    /// Whether `value` is non-negative wherever it differs from `old`.
    fn is_nonnegative_or(&self, value: TermId, old: TermId, depth: usize) -> bool {
        value == old
            || self.terms[value].is_nonnegative
            || matches!(self.terms[value].op, Op::Select(_, a, b) | Op::Binary(BinaryOp::Max, a, b)
                if depth > 0 && [a, b].iter().all(|&arm| self.is_nonnegative_or(arm, old, depth - 1)))
    }
}

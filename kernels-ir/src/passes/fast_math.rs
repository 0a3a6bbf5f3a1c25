//! Contraction and reassociation of relaxed-precision arithmetic, as an IR-to-IR pass.
//!
//! Each relaxed sum is flattened into `offset + Σ coefficient * term`, where the offset and the
//! coefficients are the same for the whole launch. So chains of scaling and shifting collapse into
//! one multiply-add, and a division by a parameter becomes a multiplication. The sum is then written
//! out as a chain of fused multiply-adds that starts from the offset.

use rustc_hash::FxHashMap;

use super::forward_locals::forward_locals;
use crate::Scalar;
use crate::analysis::ScopedMap;
use crate::id::Table;
use crate::kernel::*;
use crate::op::{BinaryOp, UnaryOp};

/// A longer sum is split, which keeps the pass linear and lets long dependency chains overlap.
const MAX_TERMS: usize = 32;

impl Kernel {
    /// The kernel with its [relaxed](Precision::Relaxed) arithmetic rewritten, or `None` if it has
    /// none. The result has full precision, so the interpreter gives the same bits for it as
    /// compiled code gives for `self`.
    #[doc(hidden)]
    pub fn relaxed(&self) -> Option<Self> {
        if !self.values.values().any(is_linear) {
            return None;
        }
        let mut kernel = self.to_data();
        forward_locals(&mut kernel);
        let body = std::mem::take(&mut kernel.body);

        let mut uses = kernel.values.parallel(0);
        count_uses(&kernel, &body, &mut uses);
        kernel.stores.iter().for_each(|store| uses[store.value] += 2);
        let is_fixed = |inst: &Inst| {
            inst.op.is_ambient() && !matches!(inst.op, Op::Cell(..) | Op::Coord(Axis::X))
        };
        let uniform = kernel.values.values().map(is_fixed).collect();
        let mut reassociator = Reassociator {
            values: &mut kernel.values,
            uses,
            uniform,
            products: ScopedMap::default(),
            out: Vec::new(),
            template: None,
        };
        kernel.body = reassociator.region(body);
        kernel.values = kernel
            .values
            .values()
            .map(|&inst| Inst { precision: Precision::Full, ..inst })
            .collect();
        Some(Self::from_valid_data(kernel))
    }
}

fn is_linear(inst: &Inst) -> bool {
    use BinaryOp::*;
    let is_linear =
        matches!(inst.op, Op::Binary(Add | Sub | Mul | Div, ..) | Op::Unary(UnaryOp::Neg, _));
    is_linear && inst.ty.is_float() && inst.precision == Precision::Relaxed
}

/// A use counts as one if it can absorb its operand, and as two otherwise.
fn count_uses(kernel: &KernelData, region: &[Stmt], uses: &mut Table<ValueId, u32>) {
    let mut defined_here = rustc_hash::FxHashSet::default();
    for stmt in region {
        stmt.operands().into_iter().for_each(|operand| uses[*operand] += 2);
        if let Stmt::Let(value) = *stmt {
            let inst = &kernel.values[value];
            for operand in inst.op.operands() {
                uses[operand] +=
                    if is_linear(inst) && defined_here.contains(&operand) { 1 } else { 2 };
            }
            defined_here.insert(value);
        }
        stmt.regions().into_iter().for_each(|inner| count_uses(kernel, inner, uses));
    }
}

/// `coefficient * first * second`, or its negative. Only the coefficient is uniform.
#[derive(Clone, Copy)]
struct Product {
    is_negative: bool,
    coefficient: Option<ValueId>,
    first: ValueId,
    second: Option<ValueId>,
}

impl Product {
    fn is_single_value(&self) -> bool {
        self.coefficient.or(self.second).is_none()
    }
}

#[derive(Default)]
struct Sum {
    offset: Option<ValueId>,
    terms: Vec<Product>,
}

impl Sum {
    fn keeps_parentheses(&self) -> bool {
        let min_terms = if self.terms.iter().all(Product::is_single_value) { 2 } else { 3 };
        let is_unweighted = self.terms.iter().all(|term| term.coefficient.is_none());
        self.offset.is_none() && is_unweighted && self.terms.len() >= min_terms
    }
}

struct Reassociator<'a> {
    values: &'a mut Table<ValueId, Inst>,
    uses: Table<ValueId, u32>,
    /// Whether each value is uniform along a row.
    uniform: Table<ValueId, bool>,
    /// The products that have been emitted as values, which later sums reuse.
    products: ScopedMap<(ValueId, ValueId), ValueId>,
    out: Vec<Stmt>,
    /// The operation that is being rewritten.
    template: Option<Inst>,
}

type Pending = FxHashMap<ValueId, Sum>;

impl Reassociator<'_> {
    fn region(&mut self, region: Vec<Stmt>) -> Vec<Stmt> {
        let (outer, mut pending) = (std::mem::take(&mut self.out), Pending::default());
        let mark = self.products.mark();
        for mut stmt in region {
            for inner in stmt.regions_mut() {
                *inner = self.region(std::mem::take(inner));
            }
            match stmt {
                Stmt::Let(value) => self.define(value, &mut pending),
                _ => self.out.push(stmt),
            }
        }
        self.products.forget_after(mark);
        std::mem::replace(&mut self.out, outer)
    }

    #[inline(never)]
    fn define(&mut self, value: ValueId, pending: &mut Pending) {
        let inst = self.values[value];
        let is_pure = !matches!(inst.op, Op::Get(_) | Op::Read(..));
        self.uniform[value] =
            is_pure && inst.op.operands().iter().all(|&operand| self.uniform[operand]);
        if self.uniform[value] || !is_linear(&inst) {
            return self.out.push(Stmt::Let(value));
        }
        self.template = Some(inst);
        let sum = self.flatten(inst.op, pending);
        if self.uses[value] == 1 && sum.terms.len() < MAX_TERMS {
            pending.insert(value, sum);
        } else {
            // The identity cast keeps the id that the users of the value refer to.
            self.values[value].op = Op::Cast(self.emit_sum(sum));
            self.out.push(Stmt::Let(value));
        }
    }

    fn emit(&mut self, op: Op) -> ValueId {
        let template = self.template.expect("an operation is being rewritten");
        self.uniform.push(op.operands().iter().all(|&operand| self.uniform[operand]));
        let value = self.values.push(Inst { op, ..template });
        if !op.is_ambient() {
            self.out.push(Stmt::Let(value));
        }
        value
    }

    fn binary(&mut self, op: BinaryOp, a: ValueId, b: ValueId) -> ValueId {
        self.emit(Op::Binary(op, a, b))
    }

    fn negate(&mut self, value: ValueId) -> ValueId {
        self.emit(Op::Unary(UnaryOp::Neg, value))
    }

    fn take(&self, value: ValueId, pending: &mut Pending) -> Sum {
        pending.remove(&value).unwrap_or_else(|| match self.uniform[value] {
            true => Sum { offset: Some(value), terms: Vec::new() },
            false => Self::product(false, None, value, None),
        })
    }

    fn product(
        is_negative: bool,
        coefficient: Option<ValueId>,
        first: ValueId,
        second: Option<ValueId>,
    ) -> Sum {
        Sum { offset: None, terms: vec![Product { is_negative, coefficient, first, second }] }
    }

    fn flatten(&mut self, op: Op, pending: &mut Pending) -> Sum {
        let (op, a, b) = match op {
            Op::Binary(op, a, b) => (op, a, b),
            _ => {
                let sum = self.take(op.operands()[0], pending);
                return self.negated(sum);
            }
        };
        let (left, right) = (self.take(a, pending), self.take(b, pending));
        match op {
            BinaryOp::Add => self.added(left, right),
            BinaryOp::Sub => {
                let right = self.negated(right);
                self.added(left, right)
            }
            BinaryOp::Mul if self.uniform[a] => self.scaled(right, a),
            BinaryOp::Mul if self.uniform[b] => self.scaled(left, b),
            BinaryOp::Mul => {
                Self::product(false, None, self.emit_sum(left), Some(self.emit_sum(right)))
            }
            _ if self.uniform[b] => {
                let one = self.emit(Op::Const(Scalar::encode(self.values[b].ty, 1.0)));
                let reciprocal = self.binary(BinaryOp::Div, one, b);
                self.scaled(left, reciprocal)
            }
            _ => {
                let (dividend, divisor) = (self.emit_sum(left), self.emit_sum(right));
                Self::product(false, None, self.binary(BinaryOp::Div, dividend, divisor), None)
            }
        }
    }

    fn negated(&mut self, mut sum: Sum) -> Sum {
        sum.offset = sum.offset.map(|offset| self.negate(offset));
        sum.terms.iter_mut().for_each(|term| term.is_negative ^= true);
        sum
    }

    fn added(&mut self, mut sum: Sum, mut other: Sum) -> Sum {
        // Where flattening saves little, the source's parentheses are kept: the chains are shorter, and
        // neighbouring cells may share the subexpression.
        if other.keeps_parentheses() {
            if sum.keeps_parentheses() && sum.terms.iter().any(|term| !term.is_single_value()) {
                sum = Self::product(false, None, self.emit_sum(sum), None);
            }
            other = Self::product(false, None, self.emit_sum(other), None);
        }
        let is_zero = |offset: &mut ValueId| self.values[*offset].op == Op::Const(0);
        if !other.terms.is_empty() {
            sum.offset.take_if(is_zero);
        }
        sum.offset = match (sum.offset, other.offset) {
            (Some(a), Some(b)) => Some(self.binary(BinaryOp::Add, a, b)),
            (a, b) => a.or(b),
        };
        sum.terms.extend(other.terms);
        sum
    }

    /// Distributes `factor` over the terms if that takes fewer operations than multiplying their sum.
    fn scaled(&mut self, mut sum: Sum, factor: ValueId) -> Sum {
        let is_plain = |term: &&Product| term.coefficient.is_none();
        let plain = sum.terms.iter().filter(is_plain).count();
        let has_product = sum.terms.iter().filter(is_plain).any(|term| term.second.is_some());
        if sum.terms.len() > 1 && (plain > 1 || has_product) {
            return Self::product(false, Some(factor), self.emit_sum(sum), None);
        }
        sum.offset = sum.offset.map(|offset| self.binary(BinaryOp::Mul, offset, factor));
        for term in &mut sum.terms {
            term.coefficient =
                Some(term.coefficient.map_or(factor, |c| self.binary(BinaryOp::Mul, c, factor)));
        }
        sum
    }

    fn emit_sum(&mut self, Sum { offset, mut terms }: Sum) -> ValueId {
        // A reused product was computed late, so it is added last.
        let product = |term: &Product| self.products.get(&(term.first, term.second?));
        terms.sort_by_key(|term| product(term).is_some());
        for term in &mut terms {
            if let Some(product) = product(term) {
                (term.first, term.second) = (product, None);
            }
        }
        // Without an offset, the chain starts from a term that needs no multiplication.
        let is_single_value = |term: &Product| term.is_single_value() && !term.is_negative;
        if let Some(bare) = terms.iter().position(is_single_value).filter(|_| offset.is_none()) {
            terms[..=bare].rotate_right(1);
        }
        let total = terms.into_iter().fold(offset, |total, term| Some(self.add_term(total, term)));
        total.expect("a sum has an offset or a term")
    }

    fn add_term(&mut self, total: Option<ValueId>, term: Product) -> ValueId {
        let Product { is_negative, coefficient, first, second } = term;
        let (factor, other) = match (coefficient, second) {
            (Some(coefficient), Some(second)) => {
                (coefficient, self.binary(BinaryOp::Mul, first, second))
            }
            (Some(factor), None) | (None, Some(factor)) => (factor, first),
            (None, None) => {
                return match (total, is_negative) {
                    (Some(total), true) => self.binary(BinaryOp::Sub, total, first),
                    (Some(total), false) => self.binary(BinaryOp::Add, total, first),
                    (None, true) => self.negate(first),
                    (None, false) => first,
                };
            }
        };
        let factor = if is_negative { self.negate(factor) } else { factor };
        match total {
            Some(total) => self.emit(Op::MulAdd(other, factor, total)),
            None => {
                let product = self.binary(BinaryOp::Mul, other, factor);
                self.products.insert((other, factor), product);
                product
            }
        }
    }
}

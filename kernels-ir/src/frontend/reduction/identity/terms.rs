//! Hash-consed symbolic values, simplified by the algebraic laws of zero.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Scalar;
use crate::analysis::{Interval, Operation};
use crate::id::Table;
use crate::kernel::{Op, ValueId};
use crate::op::{BinaryOp::*, CompareOp::*, UnaryOp::*};

/// Terms reuse [`Op`], so their ids have the type of its operands. Equal ids have equal values.
pub type TermId = ValueId;

#[derive(Clone, Copy)]
pub struct SymbolicTerm {
    /// [`Op::StmtResult`] for an unknown value.
    pub op: Op,
    pub ty: Scalar,
    range: Interval,
    pub is_nonnegative: bool,
}

#[derive(Default)]
pub struct Terms {
    terms: Table<TermId, SymbolicTerm>,
    ids: FxHashMap<(Op, Scalar), TermId>,
}

impl std::ops::Index<TermId> for Terms {
    type Output = SymbolicTerm;

    fn index(&self, id: TermId) -> &SymbolicTerm {
        &self.terms[id]
    }
}

impl Terms {
    pub fn constant(&mut self, ty: Scalar, bits: u64) -> TermId {
        self.intern(Op::Const(bits), ty, Interval::point(ty, bits), false)
    }

    /// A new unknown value.
    pub fn variable(&mut self, ty: Scalar, is_nonnegative: bool) -> TermId {
        self.push(Op::StmtResult, ty, Interval::of(ty), is_nonnegative)
    }

    /// The term for `op`, without simplification.
    pub fn intern(&mut self, op: Op, ty: Scalar, range: Interval, is_nonnegative: bool) -> TermId {
        if let Some(&id) = self.ids.get(&(op, ty)) {
            return id;
        }
        let id = self.push(op, ty, range, is_nonnegative);
        self.ids.insert((op, ty), id);
        id
    }

    fn push(&mut self, op: Op, ty: Scalar, range: Interval, is_nonnegative: bool) -> TermId {
        let is_nonnegative = is_nonnegative || range.lo >= 0 || !(ty.is_signed() || ty.is_float());
        self.terms.push(SymbolicTerm { op, ty, range, is_nonnegative })
    }

    pub fn get_bits(&self, id: TermId) -> Option<u64> {
        self[id].range.bits(self[id].ty)
    }

    /// The simplified term for `op`, whose operands are terms. A read of memory is a new variable.
    pub fn apply(&mut self, op: Op, ty: Scalar) -> TermId {
        let Some(operation) = Operation::of(op) else { return self.variable(ty, false) };
        let operands: SmallVec<_, 3> =
            op.operands().iter().map(|&id| (self[id].ty, self[id].range)).collect();
        let range = Interval::apply(operation, ty, &operands);
        match range.bits(ty) {
            Some(bits) => self.constant(ty, bits),
            None => self
                .simplify(op, ty)
                .unwrap_or_else(|| self.intern(op, ty, range, self.is_nonnegative(op, ty))),
        }
    }

    fn equals(&self, id: TermId, number: f64) -> bool {
        let ty = self[id].ty;
        self.get_bits(id).is_some_and(|bits| Eq.eval(ty, bits, ty.encode(number)))
    }

    fn is_at_most(&self, a: TermId, b: TermId) -> bool {
        let ranges = [a, b].map(|id| (self[id].ty, self[id].range));
        a == b
            || (self.equals(a, 0.0) && self[b].is_nonnegative)
            || Interval::apply(Operation::Compare(Le), Scalar::Bool, &ranges).lo == 1
    }

    fn simplify(&mut self, op: Op, ty: Scalar) -> Option<TermId> {
        let (is_zero, is_one) = (|id| self.equals(id, 0.0), |id| self.equals(id, 1.0));
        let is_true = |id| ty == Scalar::Bool && is_one(id);
        Some(match op {
            Op::Unary(Unlikely, a) => a,
            Op::Unary(Abs, a) if self[a].is_nonnegative => a,
            Op::Binary(Add | Sub | Or | Xor | Shl | Shr, a, b) if is_zero(b) => a,
            Op::Binary(Add | Or | Xor, a, b) if is_zero(a) => b,
            Op::Binary(Mul | Div | Rem | And, a, _) if is_zero(a) => self.constant(ty, 0),
            Op::Binary(Mul | And, _, b) if is_zero(b) => self.constant(ty, 0),
            Op::Binary(Sub | Xor, a, b) if a == b => self.constant(ty, 0),
            Op::Binary(Mul | Div, a, b) if is_one(b) => a,
            Op::Binary(Mul, a, b) if is_one(a) => b,
            Op::Binary(And, a, b) | Op::Binary(And, b, a) if is_true(b) => a,
            Op::Binary(Or, _, b) | Op::Binary(Or, b, _) if is_true(b) => b,
            Op::Binary(Div, a, b) if a == b && ty.is_float() => self.constant(ty, ty.encode(1.0)),
            Op::Binary(Div, product, divisor) if ty.is_float() => match self[product].op {
                Op::Binary(Mul, a, b) | Op::Binary(Mul, b, a) if b == divisor => a,
                _ => return None,
            },
            Op::Binary(Min, a, b) | Op::Binary(Min, b, a) if self.is_at_most(a, b) => a,
            Op::Binary(Max, a, b) | Op::Binary(Max, b, a) if self.is_at_most(a, b) => b,
            Op::MulAdd(a, b, c) => {
                let product = self.apply(Op::Binary(Mul, a, b), ty);
                self.apply(Op::Binary(Add, product, c), ty)
            }
            Op::Compare(Gt, a, b) => self.apply(Op::Compare(Lt, b, a), ty),
            Op::Compare(Ge, a, b) => self.apply(Op::Compare(Le, b, a), ty),
            Op::Compare(Lt, a, b) if self.is_at_most(b, a) => self.constant(ty, 0),
            Op::Compare(Le, a, b) if self.is_at_most(a, b) => self.constant(ty, 1),
            Op::Compare(op @ (Eq | Ne), a, b) if a == b => self.constant(ty, (op == Eq).into()),
            Op::Cast(a) if self[a].ty == ty => a,
            Op::Cast(wide) if let Op::Cast(a) = self[wide].op => {
                let via = self[wide].ty;
                let is_lossless = via.size() >= ty.size() && via.is_float() == ty.is_float();
                return (self[a].ty == ty && is_lossless).then_some(a);
            }
            Op::Select(condition, a, b) => match self[condition].op {
                _ if a == b => a,
                _ if is_true(a) && is_zero(b) => condition,
                Op::Const(bits) => [b, a][bits as usize],
                Op::Unary(Not, condition) => self.apply(Op::Select(condition, b, a), ty),
                Op::Compare(op, x, y) if (x, y) == (a, b) || (x, y) == (b, a) => match op {
                    Eq => b,
                    Ne => a,
                    _ => self.apply(Op::Binary(if x == a { Min } else { Max }, a, b), ty),
                },
                _ => return None,
            },
            _ => return None,
        })
    }

    fn is_nonnegative(&self, op: Op, ty: Scalar) -> bool {
        let holds = |id| self[id].is_nonnegative;
        match op {
            Op::Unary(Abs | Sqrt, _) => true,
            Op::Unary(Floor | Ceil | Trunc | RoundTiesEven, a) | Op::Binary(Shr, a, _) => holds(a),
            // Integers may wrap, so only their range can show the sign.
            Op::Binary(Add | Mul, ..) if ty.is_integer() => false,
            Op::Binary(Mul, a, b) if a == b => true,
            Op::Binary(Add | Mul | Div | Min, a, b) | Op::Select(_, a, b) => holds(a) && holds(b),
            Op::Binary(Max, a, b) => holds(a) || holds(b),
            Op::Cast(a) => {
                let from = self[a].ty;
                holds(a) && (from.is_float() || ty.is_float() || from.size() < ty.size())
            }
            _ => false,
        }
    }
}

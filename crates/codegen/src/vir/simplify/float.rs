//! Float arithmetic. Only rewrites that keep every bit belong here.

use rowforge_ir::Scalar;
use rowforge_ir::op::BinaryOp::{self, *};
use rowforge_ir::op::{CompareOp, UnaryOp};

use crate::vir::{Opcode::*, *};

/// The recursion limit of [`VectorGraph::float_bounds`].
const MAX_BOUNDS_DEPTH: usize = 5;

/// The known range of a float.
#[derive(Clone, Copy)]
pub struct FloatBounds {
    pub lo: f64,
    pub hi: f64,
    pub may_be_nan: bool,
}

impl VectorGraph {
    pub fn float_bounds(&self, node: NodeId) -> FloatBounds {
        self.bounds_within(node, MAX_BOUNDS_DEPTH)
    }

    fn bounds_within(&self, node: NodeId, depth: usize) -> FloatBounds {
        let unknown = FloatBounds { lo: f64::NEG_INFINITY, hi: f64::INFINITY, may_be_nan: true };
        let (ty, args) = (self[node].ty, &self[node].args);
        let arg = |index: usize| self.bounds_within(args[index], depth - 1);
        let between = |lo: f64, hi: f64, may_be_nan| FloatBounds { lo, hi, may_be_nan };
        match self[node].op {
            _ if let Some(value) = self.known_float(node).filter(|it| !it.is_nan()) => {
                between(value, value, false)
            }
            _ if depth == 0 => unknown,
            Convert if self[self[node].input()].ty == Scalar::I32 => {
                let range = self[self[node].input()].range;
                let [lo, hi] = [range.lo, range.hi].map(|it| ty.float(ty.encode(it as f64)));
                between(lo, hi, false)
            }
            Unary(UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Trunc | UnaryOp::RoundTiesEven) => {
                let a = arg(0);
                between(a.lo.floor(), a.hi.ceil(), a.may_be_nan)
            }
            // If `a` is NaN, the result is `b`.
            PseudoMin => {
                let (a, b) = (arg(0), arg(1));
                let hi = if a.may_be_nan { b.hi } else { a.hi.min(b.hi) };
                between(a.lo.min(b.lo), hi, b.may_be_nan)
            }
            PseudoMax => {
                let (a, b) = (arg(0), arg(1));
                let lo = if a.may_be_nan { b.lo } else { a.lo.max(b.lo) };
                between(lo, a.hi.max(b.hi), b.may_be_nan)
            }
            _ => unknown,
        }
    }

    pub fn float_unary(&mut self, op: UnaryOp, a: NodeId) -> NodeId {
        let ty = self[a].ty;
        match op {
            UnaryOp::Neg if self[a].op == Unary(op) => self[a].input(),
            UnaryOp::Abs => {
                let bits =
                    self.bitcast(a, if ty == Scalar::F32 { Scalar::I32 } else { Scalar::I64 });
                let cleared = self.binary_imm(And, bits, i64::MAX >> (64 - ty.bits()));
                self.bitcast(cleared, ty)
            }
            _ => self.add_pure(Unary(op), ty, &[a]),
        }
    }

    pub fn float_imm(&mut self, op: BinaryOp, a: NodeId, constant: f64) -> NodeId {
        let b = self.float_like(a, constant);
        self.float_binary(op, a, b)
    }

    pub fn float_binary(&mut self, op: BinaryOp, mut a: NodeId, mut b: NodeId) -> NodeId {
        let ty = self[a].ty;
        let rank = |node| (self.known_float(node).is_some(), !self[node].varying, node);
        if matches!(op, Add | Mul) && rank(a) > rank(b) {
            (a, b) = (b, a);
        }
        let has_exact_reciprocal =
            |v: f64| v.to_bits() << 12 == 0 && (1e-30..1e30).contains(&v.abs());
        match (op, self.known_float(b)) {
            (Min | Max, _) => self.float_min_max(op, a, b),
            (Mul | Div, Some(1.0)) => a,
            // Most CPUs have idle adders while their multipliers are busy.
            (Mul, Some(2.0)) if self[a].varying => self.float_binary(Add, a, a),
            (Div, Some(power)) if has_exact_reciprocal(power) => {
                self.float_imm(Mul, a, power.recip())
            }
            (Add | Sub, _) if self[b].op == Unary(UnaryOp::Neg) => {
                self.float_binary(if op == Add { Sub } else { Add }, a, self[b].input())
            }
            _ => self.add_pure(Binary(op, Sign::Signed), ty, &[a, b]),
        }
    }

    /// `Min` or `Max`: the pseudo operation, and a NaN correction unless `b` is known not to be NaN.
    fn float_min_max(&mut self, op: BinaryOp, a: NodeId, b: NodeId) -> NodeId {
        // Operand order matters only for two zeros and for NaN.
        if self.known_float(a).is_some_and(|a| a != 0.0 && !a.is_nan()) {
            return self.pseudo_min_max(op, b, a);
        }
        let picked = self.pseudo_min_max(op, a, b);
        if !self.float_bounds(b).may_be_nan {
            return picked;
        }
        let is_number = self.compare(CompareOp::Eq, b, b);
        self.select(is_number, picked, a)
    }
}

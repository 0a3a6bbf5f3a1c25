//! Masks, comparisons and selects.

use rowforge_ir::Scalar;
use rowforge_ir::op::BinaryOp::{self, *};
use rowforge_ir::op::{CompareOp, UnaryOp};

use crate::vir::{Opcode::*, *};

const AND: Opcode = Binary(And, Sign::Signed);
const OR: Opcode = Binary(Or, Sign::Signed);
const XOR: Opcode = Binary(Xor, Sign::Signed);
const NOT: Opcode = Unary(UnaryOp::Not);

impl VectorGraph {
    fn match_not(&self, mask: NodeId) -> Option<NodeId> {
        (self[mask].op == NOT).then(|| self[mask].input())
    }

    pub fn not(&mut self, mask: NodeId) -> NodeId {
        self.match_not(mask).unwrap_or_else(|| self.add_pure(NOT, Scalar::Bool, &[mask]))
    }

    /// A mask as the conjunction of a varying part and a uniform one, either of which may be absent.
    pub fn split_mask(&self, mask: NodeId) -> (Option<NodeId>, Option<NodeId>) {
        match self.match_binary(mask, AND) {
            _ if !self[mask].varying => (None, Some(mask)),
            Some((varying, uniform)) if !self[uniform].varying => (Some(varying), Some(uniform)),
            _ => (Some(mask), None),
        }
    }

    /// Keeps the uniform part of a conjunction outermost, where a branch can test it cheaply.
    pub fn and(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let (a, b) = (self.split_mask(a), self.split_mask(b));
        let mut join = |a, b| match (a, b) {
            (Some(a), Some(b)) => Some(self.and_terms(a, b)),
            _ => a.or(b),
        };
        let parts = (join(a.0, b.0), join(a.1, b.1));
        join(parts.0, parts.1).unwrap_or_else(|| self.bool_constant(true))
    }

    fn and_terms(&mut self, a: NodeId, b: NodeId) -> NodeId {
        for (a, b) in [(a, b), (b, a)] {
            let has_a = |(x, y)| x == a || y == a;
            match self.known_int(a) {
                Some(0) => return a,
                Some(_) => return b,
                None if a == b || self.match_binary(b, AND).is_some_and(has_a) => return b,
                None if self.match_not(a) == Some(b) => return self.bool_constant(false),
                None => {}
            }
        }
        if self[a].varying && self[b].varying {
            for (a, b) in [(a, b), (b, a)] {
                let Some(excluded) = self.match_not(b) else { continue };
                return match [AndNot, AND].map(|op| self.match_binary(excluded, op)).into() {
                    (Some((x, y)), _) if x == a => self.and_terms(a, y),
                    (_, Some((x, y))) if x == a => self.add_pure(AndNot, Scalar::Bool, &[a, y]),
                    _ => self.add_pure(AndNot, Scalar::Bool, &[a, excluded]),
                };
            }
        }
        self.add_commutative(AND, a, b)
    }

    /// Adds a logical operation with its operands in canonical order: a varying one first.
    fn add_commutative(&mut self, op: Opcode, a: NodeId, b: NodeId) -> NodeId {
        let is_ordered = (!self[a].varying, a) < (!self[b].varying, b);
        self.add_pure(op, Scalar::Bool, &if is_ordered { [a, b] } else { [b, a] })
    }

    pub fn or(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let plain = |mask| self.known_int(mask).is_none() && self.match_not(mask).is_none();
        // Moving negations pays only for varying masks, where `AndNot` absorbs them.
        let is_partly_uniform = !(self[a].varying && self[b].varying)
            && self.known_int(a).or(self.known_int(b)).is_none();
        if a != b && (is_partly_uniform || (plain(a) && plain(b))) {
            return self.add_commutative(OR, a, b);
        }
        let (a, b) = (self.not(a), self.not(b));
        let neither = self.and(a, b);
        self.not(neither)
    }

    /// Whether `mask` is true in any lane. Its uniform terms are tested separately, as scalars.
    pub fn any(&mut self, mask: NodeId) -> NodeId {
        let (Some(varying), required) = self.split_mask(mask) else { return mask };
        let any = match self.match_binary(varying, OR) {
            Some((varying, sufficient)) if !self[sufficient].varying => {
                let any = self.add_pure(Any, Scalar::Bool, &[varying]);
                self.or(any, sufficient)
            }
            _ => self.add_pure(Any, Scalar::Bool, &[varying]),
        };
        required.map_or(any, |required| self.and(any, required))
    }

    pub fn xor(&mut self, a: NodeId, b: NodeId) -> NodeId {
        self.add_pure(XOR, Scalar::Bool, &[a.min(b), a.max(b)])
    }

    pub fn select(&mut self, condition: NodeId, then: NodeId, otherwise: NodeId) -> NodeId {
        if let Some(known) = self.known_int(condition) {
            return if known != 0 { then } else { otherwise };
        } else if then == otherwise || self[otherwise].op == Undefined {
            return then;
        } else if self[then].op == Undefined {
            return otherwise;
        } else if let Some(opposite) = self.match_not(condition) {
            return self.select(opposite, otherwise, then);
        }
        let ty = self[then].ty;
        if ty == Scalar::Bool {
            let opposite = self.not(condition);
            match (self.known_int(then), self.known_int(otherwise)) {
                (Some(0), _) => return self.and(opposite, otherwise),
                (Some(_), _) => return self.or(condition, otherwise),
                (_, Some(0)) => return self.and(condition, then),
                (_, Some(_)) => return self.or(opposite, then),
                _ => {}
            }
        }
        match self.match_binary(condition, Compare(CompareOp::Lt)) {
            Some(pair) if pair == (then, otherwise) => self.pseudo_min_max(Min, then, otherwise),
            Some(pair) if pair == (otherwise, then) => self.pseudo_min_max(Max, then, otherwise),
            _ => self.add_select(condition, then, otherwise),
        }
    }

    /// `if a < b { a } else { b }` for `Min`, or the same with `>` for `Max`.
    pub fn pseudo_min_max(&mut self, op: BinaryOp, a: NodeId, b: NodeId) -> NodeId {
        let ty = self[a].ty;
        match op {
            Min if ty.is_float() => self.add_pure(PseudoMin, ty, &[a, b]),
            _ if ty.is_float() => self.add_pure(PseudoMax, ty, &[a, b]),
            _ => self.int_binary(op, Sign::Signed, a, b),
        }
    }

    /// Compares two floats, two `bool`s or two signed integers.
    pub fn compare(&mut self, op: CompareOp, a: NodeId, b: NodeId) -> NodeId {
        self.compare_as(op, Sign::Signed, a, b)
    }

    /// As [`compare`](Self::compare), with a constant right operand.
    pub fn compare_imm(&mut self, op: CompareOp, a: NodeId, constant: i64) -> NodeId {
        let b = self.int_like(a, constant);
        self.compare(op, a, b)
    }

    pub fn compare_as(&mut self, op: CompareOp, sign: Sign, a: NodeId, b: NodeId) -> NodeId {
        let ty = self[a].ty;
        let opposite = match op {
            CompareOp::Gt => return self.compare_as(CompareOp::Lt, sign, b, a),
            CompareOp::Ge => return self.compare_as(CompareOp::Le, sign, b, a),
            _ if ty.is_float() => return self.add_pure(Compare(op), Scalar::Bool, &[a, b]),
            CompareOp::Ne if ty == Scalar::Bool => return self.xor(a, b),
            CompareOp::Eq if ty == Scalar::Bool => self.xor(a, b),
            CompareOp::Lt if ty == Scalar::Bool => {
                let not_a = self.not(a);
                return self.and(not_a, b);
            }
            CompareOp::Ne => self.compare_as(CompareOp::Eq, sign, a, b),
            CompareOp::Le => self.compare_as(CompareOp::Lt, sign, b, a),
            CompareOp::Eq | CompareOp::Lt => return self.compare_integers(op, sign, a, b),
        };
        self.not(opposite)
    }

    fn compare_integers(&mut self, op: CompareOp, sign: Sign, a: NodeId, b: NodeId) -> NodeId {
        if a == b {
            return self.bool_constant(op == CompareOp::Eq);
        } else if let Some([a, b]) = self.try_narrow_to_i32([a, b]) {
            return self.compare_integers(op, sign, a, b);
        } else if self[a].ty == Scalar::I64 && self.uses_halves(&[a, b]) {
            return self.compare_halves(op, sign, a, b);
        }
        if op == CompareOp::Lt && sign == Sign::Unsigned && !self.are_nonnegative(a, b) {
            let top_bit = self.constant(self[a].ty, 1 << (self[a].ty.bits() - 1));
            let biased = [a, b].map(|operand| self.binary(Xor, operand, top_bit));
            return self.add_pure(Compare(op), Scalar::Bool, &biased);
        }
        self.add_pure(Compare(op), Scalar::Bool, &[a, b])
    }
}

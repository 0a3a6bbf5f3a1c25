//! Integer arithmetic, simplified and reduced to what vector units have.

use rowforge_ir::Scalar;
use rowforge_ir::analysis::Interval;
use rowforge_ir::op::BinaryOp::{self, *};
use rowforge_ir::op::{CompareOp, UnaryOp};

use crate::vir::{Opcode::*, *};

impl VectorGraph {
    pub fn are_nonnegative(&self, a: NodeId, b: NodeId) -> bool {
        self[a].range.lo >= 0 && self[b].range.lo >= 0
    }

    /// The `I32` forms of `I64` `nodes`, if all fit and some are varying, which keeps lanes narrow.
    pub fn try_narrow_to_i32<const N: usize>(&mut self, nodes: [NodeId; N]) -> Option<[NodeId; N]> {
        let fits =
            |&n: &NodeId| self[n].ty == Scalar::I64 && self[n].range.is_within(0, i32::MAX.into());
        let is_profitable = nodes.iter().any(|&node| self[node].varying);
        (is_profitable && nodes.iter().all(fits)).then(|| nodes.map(|node| self.low_half(node)))
    }

    /// Splits `node` into a non-constant term and a constant addend.
    pub fn split_constant(&self, node: NodeId) -> (Option<NodeId>, i64) {
        match (self.known_int(node), self.match_signed(node, Add)) {
            (Some(constant), _) => (None, constant),
            (_, Some((rest, last))) if let Some(constant) = self.known_int(last) => {
                (Some(rest), constant)
            }
            _ => (Some(node), 0),
        }
    }

    /// An operation on signed integers, or one for which the sign does not matter.
    pub fn binary(&mut self, op: BinaryOp, a: NodeId, b: NodeId) -> NodeId {
        self.int_binary(op, Sign::Signed, a, b)
    }

    /// As [`binary`](Self::binary), with a constant right operand.
    pub fn binary_imm(&mut self, op: BinaryOp, a: NodeId, constant: i64) -> NodeId {
        let b = self.int_like(a, constant);
        self.binary(op, a, b)
    }

    pub fn unsigned_imm(&mut self, op: BinaryOp, a: NodeId, constant: i64) -> NodeId {
        let b = self.int_like(a, constant);
        self.int_binary(op, Sign::Unsigned, a, b)
    }

    /// The wrapping `a * b + addend`.
    pub fn int_mul_add(&mut self, a: NodeId, b: NodeId, addend: NodeId) -> NodeId {
        let product = self.binary(Mul, a, b);
        self.binary(Add, product, addend)
    }

    pub fn negate(&mut self, a: NodeId) -> NodeId {
        let zero = self.int_like(a, 0);
        self.binary(Sub, zero, a)
    }

    pub fn abs(&mut self, a: NodeId) -> NodeId {
        match self[a].ty {
            _ if self[a].range.lo >= 0 => a,
            Scalar::I32 => self.add_pure(Unary(UnaryOp::Abs), Scalar::I32, &[a]),
            _ => {
                let negated = self.negate(a);
                self.binary(Max, a, negated)
            }
        }
    }

    /// Computes `op` on two 32- or 64-bit integers.
    pub fn int_binary(&mut self, op: BinaryOp, sign: Sign, mut a: NodeId, mut b: NodeId) -> NodeId {
        let ty = self[a].ty;
        let commutes = matches!(op, Add | Mul | MulHigh | Min | Max | And | Or | Xor);
        let rank = |node| (self.known_int(node).is_some(), !self[node].varying, node);
        if commutes && rank(a) > rank(b) {
            (a, b) = (b, a);
        }
        if matches!(op, Shl | Shr) {
            b = self.binary_imm(And, b, i64::from(ty.bits()) - 1);
        }
        let sign = match op {
            Div | Rem | MulHigh if self.are_nonnegative(a, b) => Sign::Unsigned,
            Shr if self[a].range.lo >= 0 => Sign::Unsigned,
            Min | Max if self.are_nonnegative(a, b) => Sign::Signed,
            Div | Rem | MulHigh | Min | Max | Shr => sign,
            _ => Sign::Signed,
        };
        if let Some(simpler) = self.simplify(op, sign, a, b) {
            return simpler;
        }
        let range = self.range_of(Binary(op, sign), ty, &[a, b]);
        let stays_narrow = op != MulHigh && (!matches!(op, Shl | Shr) || self[b].range.hi < 32);
        if stays_narrow
            && (range.is_within(0, i32::MAX.into()) || op == Rem)
            && let Some([a, b]) = self.try_narrow_to_i32([a, b])
        {
            let narrow = self.int_binary(op, sign, a, b);
            return self.extend(narrow, Sign::Signed);
        }
        match (op, sign, ty) {
            _ if range.single().is_some() => self.int_like(a, range.lo),
            (Add | Sub | Mul | And | Or | Xor | Shl | Shr | Min | Max, _, Scalar::I64)
                if self.uses_halves(&[a, b])
                    && let Some(pair) = self.binary_on_halves((op, sign), [a, b], range) =>
            {
                pair
            }
            (Div | Rem, ..) => self.divide(op, sign, a, b),
            (MulHigh, _, Scalar::I32) if self[a].varying => {
                let args = [a, b, self.constant(Scalar::I64, 0)];
                self.add_pure_in_range(ScaledProduct { sign, shift: 32 }, ty, &args, range)
            }
            (MulHigh, Sign::Signed, _) => self.signed_mul_high(a, b),
            (MulHigh, _, Scalar::I64) => self.mul_high_i64(a, b),
            (Min | Max, _, Scalar::I64) => {
                let less = self.compare_as(CompareOp::Lt, sign, a, b);
                let [then, otherwise] = if op == Min { [a, b] } else { [b, a] };
                let chosen = self.add_select(less, then, otherwise);
                self.refine_range(chosen, range)
            }
            (Shr, Sign::Signed, Scalar::I64) => {
                let top_bit = self.int_like(a, i64::MIN);
                let [shifted, sign_bit] =
                    [a, top_bit].map(|v| self.int_binary(Shr, Sign::Unsigned, v, b));
                let flipped = self.binary(Xor, shifted, sign_bit);
                let extended = self.binary(Sub, flipped, sign_bit);
                self.refine_range(extended, range)
            }
            _ => {
                let result = self.add_pure_in_range(Binary(op, sign), ty, &[a, b], range);
                if ty == Scalar::I64 {
                    self.cache_low_half(result);
                }
                result
            }
        }
    }

    fn simplify(&mut self, op: BinaryOp, sign: Sign, a: NodeId, b: NodeId) -> Option<NodeId> {
        let (left, right) = (self[a].range, self[b].range);
        let is_signed = sign == Sign::Signed;
        let covers = |mask: i64| mask & mask.wrapping_add(1) == 0 && left.is_within(0, mask);
        Some(match (op, self.known_int(b)) {
            _ if left.single().is_some() && right.single().is_some() => return None,
            (Add | Sub | Or | Xor | Shl | Shr, Some(0))
            | (Mul | Div, Some(1))
            | (And, Some(-1)) => a,
            (And, Some(mask)) if covers(mask) => a,
            // Wrapping to a signed type does not change the bits of that type.
            (And, Some(mask))
                if let SignExtend { bits } = self[a].op
                    && mask >> bits == 0 =>
            {
                self.binary(And, self[a].input(), b)
            }
            (Sub, Some(constant)) => self.binary_imm(Add, a, constant.wrapping_neg()),
            (Mul, Some(-1)) => self.negate(a),
            (Mul, Some(factor)) if factor.count_ones() == 1 => {
                self.binary_imm(Shl, a, factor.trailing_zeros().into())
            }
            (Add, Some(constant)) => match self.split_constant(a) {
                (Some(rest), inner) if inner != 0 => {
                    self.binary_imm(Add, rest, inner.wrapping_add(constant))
                }
                _ => return None,
            },
            // Moving constants outermost exposes that the rows of a stencil are adjacent.
            (Add, None) if !self[a].varying && self[a].ty == Scalar::I32 => {
                let ((Some(a), first), (Some(b), second)) =
                    (self.split_constant(a), self.split_constant(b))
                else {
                    return None;
                };
                let sum = (first != 0 || second != 0).then(|| self.binary(Add, a, b))?;
                self.binary_imm(Add, sum, first.wrapping_add(second))
            }
            (Min, _) if is_signed && left.hi <= right.lo => a,
            (Min, _) if is_signed && right.hi <= left.lo => b,
            (Max, _) if is_signed && left.lo >= right.hi => a,
            (Max, _) if is_signed && right.lo >= left.hi => b,
            (And | Or | Min | Max, _) if a == b => a,
            (Sub | Xor, _) if a == b => self.int_like(a, 0),
            _ => return None,
        })
    }

    /// A negative factor is its unsigned value minus 2^bits, so subtract the other factor from the high
    /// half.
    fn signed_mul_high(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let unsigned = self.int_binary(MulHigh, Sign::Unsigned, a, b);
        [(a, b), (b, a)].into_iter().fold(unsigned, |product, (factor, other)| {
            let is_negative = self.binary_imm(Shr, factor, -1);
            let excess = self.binary(And, is_negative, other);
            self.binary(Sub, product, excess)
        })
    }

    fn mul_high_i64(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let split_halves =
            |g: &mut Self, v| (g.binary_imm(And, v, u32::MAX.into()), g.unsigned_imm(Shr, v, 32));
        let ((a0, a1), (b0, b1)) = (split_halves(self, a), split_halves(self, b));

        let low = self.binary(Mul, a0, b0);
        let carry = split_halves(self, low).1;
        let middle = self.int_mul_add(a1, b0, carry);
        let (middle_low, middle_high) = split_halves(self, middle);
        let other_middle = self.int_mul_add(a0, b1, middle_low);
        let high = self.int_mul_add(a1, b1, middle_high);
        let carry = split_halves(self, other_middle).1;
        self.binary(Add, high, carry)
    }

    /// `count` bytes of a 32-bit word, zero-extended.
    pub fn extract_bytes(&mut self, word: NodeId, first: u8, count: u8) -> NodeId {
        let (shift, mask) = (8 * i64::from(first), (1 << (8 * count)) - 1);
        if first == 0 {
            self.binary_imm(And, word, mask)
        } else if first + count == 4 || self[word].range.is_within(0, ((mask + 1) << shift) - 1) {
            self.unsigned_imm(Shr, word, shift)
        } else {
            self.add_pure(ExtractBytes { first, count }, Scalar::I32, &[word])
        }
    }

    /// Packs `fields`, each a byte offset (modulo 4), a type and a value, into a 32-bit word.
    pub fn pack_word(&mut self, fields: &[(u32, Scalar, NodeId)]) -> NodeId {
        let zero = self.constant(Scalar::I32, 0);
        if fields.len() > 2 && fields.iter().all(|&(_, ty, _)| ty == Scalar::U8) {
            let mut lanes = [zero; 4];
            for &(byte, _, value) in fields {
                lanes[byte as usize % 4] = self.strip_saturation(value, full_range(Scalar::U8));
            }
            return self.add_pure(PackBytes, Scalar::I32, &lanes);
        }
        fields.iter().fold(zero, |word, &(byte, ty, value)| {
            let bits = self.wrap(value, ty.unsigned());
            let placed = self.binary_imm(Shl, bits, 8 * i64::from(byte % 4));
            self.binary(Or, word, placed)
        })
    }

    /// Removes from `value` the `min` and `max` that saturating to `range` makes redundant.
    pub fn strip_saturation(&self, mut value: NodeId, range: Interval) -> NodeId {
        while let Binary(op @ (Min | Max), Sign::Signed) = self[value].op
            && self.known_int(self[value].rhs())
                == Some(if op == Min { range.hi } else { range.lo })
        {
            value = self[value].lhs();
        }
        value
    }

    /// Whether `node` is known to be a multiple of `power`, which is a power of two.
    pub fn is_multiple(&self, node: NodeId, power: i64) -> bool {
        let has_factor = |node: NodeId| match (self[node].op, &self[node].args[..]) {
            _ if let Some(known) = self.known_int(node) => known % power == 0,
            (Binary(Shl, _), &[_, count]) => {
                1i128 << self[count].range.lo.clamp(0, 63) >= power.into()
            }
            (Binary(Mul, _), &[_, factor]) => {
                self.known_int(factor).is_some_and(|f| f % power == 0)
            }
            _ => power == 1,
        };
        match self[node].op {
            Binary(Add | Min, _) => self[node].args.iter().all(|&arg| has_factor(arg)),
            _ => has_factor(node),
        }
    }
}

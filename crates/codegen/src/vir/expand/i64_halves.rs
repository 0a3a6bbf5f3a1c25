//! Varying 64-bit integers as pairs of 32-bit halves.
//!
//! Rust's indices are `usize`, and one varying 64-bit value would halve the lane count of a whole
//! kernel. Halves need no 64-bit lane, and the lower half shows which reads are contiguous. The upper
//! half is usually zero, and only a check reads it.

use rowforge_ir::Scalar::{Bool, F32, I32, I64};
use rowforge_ir::analysis::Interval;
use rowforge_ir::op::BinaryOp::{self, *};
use rowforge_ir::op::CompareOp;
use rustc_hash::FxHashMap;

use crate::vir::*;

/// The lower half and the upper.
pub type Halves = [NodeId; 2];

#[derive(Debug, Default)]
pub struct HalvesCache {
    /// The `I64` from which each pair of halves was split.
    joined_values: FxHashMap<Halves, NodeId>,
    /// The `I64`s that are a non-negative varying `I32` plus a uniform `I64`.
    sums: FxHashMap<NodeId, (NodeId, NodeId)>,
}

impl VectorGraph {
    /// Whether an operation on `nodes` works on halves.
    pub fn uses_halves(&self, nodes: &[NodeId]) -> bool {
        self.split_i64 && nodes.iter().any(|&node| self[node].varying)
    }

    pub fn split_halves(&mut self, value: NodeId) -> Halves {
        let low = self.low_half(value);
        let high = match fits_32_bits(self[value].range) {
            Some(Sign::Unsigned) => self.int_like(low, 0),
            Some(Sign::Signed) => self.binary_imm(Shr, low, 31),
            None if self[value].op == Opcode::JoinHalves => self[value].rhs(),
            None => {
                let count = self.int_like(value, 32);
                let lowered =
                    self.add_pure(Opcode::Binary(Shr, Sign::Unsigned), I64, &[value, count]);
                self.add_pure(Opcode::Convert, I32, &[lowered])
            }
        };
        self.halves_cache.joined_values.insert([low, high], value);
        [low, high]
    }

    /// The inverse of [`split_halves`](Self::split_halves).
    pub fn join_halves(&mut self, halves: Halves) -> NodeId {
        match self.halves_cache.joined_values.get(&halves) {
            Some(&whole) if self.is_visible(whole) => whole,
            _ => self.join_halves_in_range(halves, full_range(I64)),
        }
    }

    pub fn join_halves_in_range(&mut self, [low, high]: Halves, range: Interval) -> NodeId {
        let is_narrow = self.known_int(high) == Some(0);
        let whole = if let Some(sign) = fits_32_bits(range).or(is_narrow.then_some(Sign::Unsigned))
        {
            let low = self.refine_range(low, low_half_range(range));
            self.extend(low, sign)
        } else if self[low].varying || self[high].varying {
            self.add_pure(Opcode::JoinHalves, I64, &[low, high])
        } else {
            let [low, high] = [low, high].map(|half| self.extend(half, Sign::Unsigned));
            let raised = self.binary_imm(Shl, high, 32);
            self.binary(Or, raised, low)
        };
        self.refine_range(whole, range)
    }

    /// Computes `op` on the halves of two `I64`s, if it has such an expansion.
    pub fn binary_on_halves(
        &mut self,
        (op, sign): (BinaryOp, Sign),
        [a, b]: [NodeId; 2],
        range: Interval,
    ) -> Option<NodeId> {
        let ([a_low, a_high], [b_low, b_high]) = (self.split_halves(a), self.split_halves(b));
        let both = self[a].range.hull(self[b].range);
        let halves = match op {
            And | Or | Xor => [self.binary(op, a_low, b_low), self.binary(op, a_high, b_high)],
            Add | Sub => {
                let (low, high) = (self.binary(op, a_low, b_low), self.binary(op, a_high, b_high));
                let carries = match op {
                    Add if self.are_nonnegative(a_low, b_low) => self.bool_constant(false),
                    _ => {
                        let left = if op == Add { low } else { a_low };
                        self.compare_as(CompareOp::Lt, Sign::Unsigned, left, b_low)
                    }
                };
                let carry = self.cast(carries, Bool, I32);
                [low, self.binary(op, high, carry)]
            }
            Mul => {
                let carried = self.int_binary(MulHigh, Sign::Unsigned, a_low, b_low);
                let high = self.int_mul_add(a_low, b_high, carried);
                let high = self.int_mul_add(a_high, b_low, high);
                [self.binary(Mul, a_low, b_low), high]
            }
            // Sign extension preserves both the signed and the unsigned order.
            Min | Max if both.is_within(i32::MIN.into(), i32::MAX.into()) => {
                let low = self.int_binary(op, sign, a_low, b_low);
                let extended = self.extend(low, Sign::Signed);
                return Some(self.refine_range(extended, range));
            }
            Shl | Shr => self.shift_halves(op, sign, [a_low, a_high], self.known_int(b)?),
            _ => return None,
        };
        let whole = self.join_halves_in_range(halves, range);
        if matches!(op, Add | Sub) {
            self.cache_sum(whole, op, a, b);
        }
        Some(whole)
    }

    /// Shifts by a `count` from 1 to 63.
    fn shift_halves(
        &mut self,
        op: BinaryOp,
        sign: Sign,
        [low, high]: Halves,
        count: i64,
    ) -> Halves {
        // Bits move from half `from` to half `to`.
        let (from, to, back) = if op == Shl { (low, high, Shr) } else { (high, low, Shl) };
        let within = self.int_like(from, count % 32);
        let moved = self.int_binary(op, sign, from, within);
        let (from, to) = match (count < 32, op, sign) {
            (true, ..) => {
                let (kept, shifted_in) =
                    (self.unsigned_imm(op, to, count), self.unsigned_imm(back, from, 32 - count));
                (moved, self.binary(Or, kept, shifted_in))
            }
            (false, Shr, Sign::Signed) => (self.binary_imm(Shr, from, 31), moved),
            (false, ..) => (self.int_like(from, 0), moved),
        };
        if op == Shl { [from, to] } else { [to, from] }
    }

    fn cache_sum(&mut self, whole: NodeId, op: BinaryOp, a: NodeId, b: NodeId) {
        if let Some((small, rest)) = (!self[b].varying).then(|| self.as_sum(a)).flatten() {
            let rest = self.binary(op, rest, b);
            self.halves_cache.sums.insert(whole, (small, rest));
        }
    }

    fn as_sum(&mut self, value: NodeId) -> Option<(NodeId, NodeId)> {
        let Interval { lo, hi } = self[value].range;
        if let Some(span) = hi.checked_sub(lo).filter(|&span| span <= i32::MAX.into()) {
            let low = self.low_half(value);
            let small = self.binary_imm(Sub, low, lo);
            let small = self.refine_range(small, Interval::new(0, span));
            return Some((small, self.int_like(value, lo)));
        }
        let is_visible = |&(small, rest): &(_, _)| self.is_visible(small) && self.is_visible(rest);
        self.halves_cache.sums.get(&value).copied().filter(is_visible)
    }

    /// An `I32` that is `index` if that is from 0 to `i32::MAX`, and is negative otherwise.
    fn as_index(&mut self, index: NodeId) -> Option<NodeId> {
        if self[index].range.is_within(i32::MIN.into(), u32::MAX.into()) {
            return Some(self.low_half(index));
        }
        // Clamping `rest` keeps an out-of-range sum out of range.
        let (small, rest) = self.as_sum(index)?;
        let raised = self.binary_imm(Max, rest, i32::MIN.into());
        let near = self.binary_imm(Min, raised, 1 << 31);
        let near = self.low_half(near);
        Some(self.binary(Add, small, near))
    }

    /// `Eq` or `Lt` on two `I64`s.
    pub fn compare_halves(&mut self, op: CompareOp, sign: Sign, a: NodeId, b: NodeId) -> NodeId {
        let is_bounds_check = op == CompareOp::Lt
            && sign == Sign::Unsigned
            && self[b].range.is_within(0, i32::MAX.into());
        if let Some(index) = is_bounds_check.then(|| self.as_index(a)).flatten() {
            let end = self.low_half(b);
            return self.compare_as(op, sign, index, end);
        }
        let ([a_low, a_high], [b_low, b_high]) = (self.split_halves(a), self.split_halves(b));
        let is_tie = self.compare_as(CompareOp::Eq, sign, a_high, b_high);
        let by_low = self.compare_as(op, Sign::Unsigned, a_low, b_low);
        let by_low = self.and(is_tie, by_low);
        if op == CompareOp::Eq {
            return by_low;
        }
        let by_high = self.compare_as(op, sign, a_high, b_high);
        self.or(by_high, by_low)
    }

    /// A `Select`, of halves if the type is split.
    pub fn add_select(&mut self, condition: NodeId, then: NodeId, otherwise: NodeId) -> NodeId {
        let args = [condition, then, otherwise];
        if self[then].ty != I64 || !self.uses_halves(&args) {
            return self.add_pure(Opcode::Select, self[then].ty, &args);
        }
        let range = self[then].range.hull(self[otherwise].range);
        let (then, otherwise) = (self.split_halves(then), self.split_halves(otherwise));
        let halves = [0, 1].map(|half| self.select(condition, then[half], otherwise[half]));
        self.join_halves_in_range(halves, range)
    }

    /// The nearest `f32` to an unsigned `I64`, without an `f64` on the way.
    pub fn halves_to_float(&mut self, value: NodeId) -> NodeId {
        let [low, high] = self.split_halves(value);
        let approximate = self.i32_to_float(high, Sign::Unsigned, F32);
        // Shift right by the bit length of the upper half, or by one more.
        let bits = self.bitcast(approximate, I32);
        let exponent = self.unsigned_imm(Shr, bits, 23);
        let excess = self.binary_imm(Sub, exponent, 126);
        let excess = self.binary_imm(Min, excess, 32);
        let (left_shift, excess_minus_one) = (self.negate(excess), self.binary_imm(Sub, excess, 1));
        let halved = self.unsigned_imm(Shr, low, 1);
        let upper = self.binary(Shl, high, left_shift);
        let parts = [upper, self.int_binary(Shr, Sign::Unsigned, halved, excess_minus_one)];
        // Any bit that is shifted out sets the sticky bit, for correct rounding.
        let lost = self.binary(Shl, low, left_shift);
        let sticky = self.unsigned_imm(Min, lost, 1);
        let top = parts.into_iter().fold(sticky, |top, part| self.binary(Or, top, part));
        let biased = self.binary_imm(Add, excess, 127);
        let scale = self.binary_imm(Shl, biased, 23);
        let (top, scale) = (self.i32_to_float(top, Sign::Unsigned, F32), self.bitcast(scale, F32));
        let (wide, narrow) =
            (self.float_binary(Mul, top, scale), self.i32_to_float(low, Sign::Unsigned, F32));
        let is_narrow = self.compare_imm(CompareOp::Eq, high, 0);
        self.select(is_narrow, narrow, wide)
    }
}

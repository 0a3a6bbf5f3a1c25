//! Rust's `as` casts, expanded to the few conversions that every vector unit has.

use rowforge_ir::Scalar::{self, *};
use rowforge_ir::analysis::Interval;
use rowforge_ir::op::{BinaryOp::*, CompareOp, UnaryOp};

use crate::vir::{Opcode::*, *};

const TWO_31: f64 = 2_147_483_648.0;
const TWO_32: f64 = 4_294_967_296.0;

impl VectorGraph {
    pub fn bitcast(&mut self, value: NodeId, to: Scalar) -> NodeId {
        match self[value].op {
            _ if self[value].ty == to => value,
            Bitcast => self[value].input(),
            _ => self.add_pure(Bitcast, to, &[value]),
        }
    }

    /// An `I32` as an `I64`.
    pub fn extend(&mut self, value: NodeId, sign: Sign) -> NodeId {
        let sign = if self[value].range.lo >= 0 { Sign::Unsigned } else { sign };
        self.add_pure(Extend(sign), I64, &[value])
    }

    pub fn low_half(&mut self, value: NodeId) -> NodeId {
        match self.low_halves.get(&value) {
            Some(&low) if self.is_visible(low) => low,
            _ if matches!(self[value].op, Extend(_) | JoinHalves) => self[value].input(),
            _ => self.add_pure(Convert, I32, &[value]),
        }
    }

    /// Caches a cheaper form of the lower half of the new `I64` `value`. Searching on demand would
    /// traverse chains of products, with exponential cost for repeated squaring.
    pub fn cache_low_half(&mut self, value: NodeId) {
        let low = match (self[value].op, &self[value].args[..]) {
            (Binary(Add | Xor, _), &[rest, by])
                if self.known_int(by).is_some_and(|by| by as u32 == 0) =>
            {
                Some(self.low_half(rest))
            }
            _ => self.scaled_product(value),
        };
        self.low_halves.extend(low.map(|low| (value, low)));
    }

    /// The lower half of `value`, if it is a fixed-point product, computed without 64-bit lanes.
    fn scaled_product(&mut self, value: NodeId) -> Option<NodeId> {
        let shifted = self.match_binary(value, Binary(Shr, Sign::Unsigned));
        let (sum, shift) = shifted.filter(|_| self[value].varying)?;
        let shift = self.known_int(shift).filter(|shift| (1..=32).contains(shift))? as u8;
        let terms = self.match_signed(sum, Add).filter(|&(_, addend)| !self[addend].varying);
        let (product, addend) = terms.unwrap_or_else(|| (sum, self.int_like(sum, 0)));
        let (a, b) = self.match_signed(product, Mul)?;
        let sign = fits_32_bits(self[a].range.hull(self[b].range))?;
        let args = [self.low_half(a), self.low_half(b), addend];
        let (op, range) = (ScaledProduct { sign, shift }, low_half_range(self[value].range));
        Some(self.add_pure_in_range(op, I32, &args, range))
    }

    /// Wraps `value` to the kernel type `ty`, if that is narrower than its storage type.
    pub fn wrap(&mut self, value: NodeId, ty: Scalar) -> NodeId {
        let Interval { lo, hi } = full_range(ty);
        if !ty.is_integer() || self[value].range.is_within(lo, hi) {
            value
        } else if ty.is_signed() {
            self.add_pure(SignExtend { bits: ty.bits() as u8 }, I32, &[value])
        } else {
            self.binary_imm(And, value, hi)
        }
    }

    /// `value as to`, where `from` and `to` are types of the kernel.
    pub fn cast(&mut self, value: NodeId, from: Scalar, to: Scalar) -> NodeId {
        if from == Bool {
            let [one, zero] =
                [1.0, 0.0].map(|number| self.constant(storage_type(to), to.encode(number)));
            return self.select(value, one, zero);
        }
        match (storage_type(from), storage_type(to)) {
            _ if from == to => value,
            (F32 | F64, F32 | F64) => self.add_pure(Convert, to, &[value]),
            (F32 | F64, I32) => self.float_to_i32(value, to),
            (F32 | F64, _) => self.float_to_i64(value, to),
            (I32, F32 | F64) => self.i32_to_float(value, Sign::of(from), to),
            (_, F32 | F64) => self.i64_to_float(value, Sign::of(from), to),
            (I32, I64) => self.extend(value, Sign::of(from)),
            (I64, I32) => {
                let low = self.low_half(value);
                self.wrap(low, to)
            }
            _ => self.wrap(value, to),
        }
    }

    pub fn i32_to_float(&mut self, value: NodeId, sign: Sign, to: Scalar) -> NodeId {
        if sign == Sign::Signed || self[value].range.lo >= 0 {
            return self.add_pure(Convert, to, &[value]);
        }
        let [high, low] = [2, 0].map(|first| {
            let half = self.extract_bytes(value, first, 2);
            self.add_pure(Convert, to, &[half])
        });
        self.add_scaled(high, low, 65536.0)
    }

    /// Both terms are exact, so the sum is rounded once.
    fn add_scaled(&mut self, high: NodeId, low: NodeId, scale: f64) -> NodeId {
        let scaled = self.float_imm(Mul, high, scale);
        self.float_binary(Add, scaled, low)
    }

    fn i64_to_float(&mut self, value: NodeId, sign: Sign, to: Scalar) -> NodeId {
        let min = if sign == Sign::Signed { i32::MIN.into() } else { 0 };
        let low = self.low_half(value);
        let narrow = self.add_pure(Convert, to, &[low]);
        if self[value].range.is_within(min, i32::MAX.into()) {
            return narrow;
        } else if !self.uses_halves(&[value]) {
            return self.i64_to_float_slow(value, sign, to);
        }
        let (signs, high) = (self.binary_imm(Shr, low, 31), self.split_halves(value)[1]);
        let excess_bits = self.binary(if sign == Sign::Signed { Xor } else { Or }, high, signs);
        let is_wide = self.compare_imm(CompareOp::Ne, excess_bits, 0);
        self.with_slow_path(is_wide, [narrow], |g| [g.i64_to_float_slow(value, sign, to)])[0]
    }

    fn i64_to_float_slow(&mut self, mut value: NodeId, sign: Sign, to: Scalar) -> NodeId {
        if to == F32 && self.uses_halves(&[value]) {
            if sign == Sign::Unsigned {
                return self.halves_to_float(value);
            }
            let (magnitude, zero) = (self.abs(value), self.int_like(value, 0));
            let float = self.halves_to_float(magnitude);
            let is_negative = self.compare(CompareOp::Lt, value, zero);
            let negated = self.float_unary(UnaryOp::Neg, float);
            return self.select(is_negative, negated, float);
        } else if to == F32 {
            // Converting through `f64` would round twice. So where bits would be lost, the lowest
            // eleven are folded into a sticky bit.
            let lowest = self.binary_imm(And, value, 0x7ff);
            let carried = self.binary_imm(Add, lowest, 0x7ff);
            let marked = self.binary(Or, value, carried);
            let sticky = self.binary_imm(And, marked, !0x7ff);
            let magnitude = if sign == Sign::Signed { self.abs(value) } else { value };
            let limit = self.int_like(value, 1 << 53);
            let is_exact = self.compare_as(CompareOp::Lt, Sign::Unsigned, magnitude, limit);
            value = self.select(is_exact, value, sticky);
        }
        let high = self.unsigned_imm(Shr, value, 32);
        let [high, low] = [(high, sign), (value, Sign::Unsigned)].map(|(half, sign)| {
            let half = self.low_half(half);
            self.i32_to_float(half, sign, F64)
        });
        let double = self.add_scaled(high, low, TWO_32);
        self.cast(double, F64, to)
    }

    /// `if value op limit { replacement } else { otherwise }`.
    fn replace_where(
        &mut self,
        (value, op, limit): (NodeId, CompareOp, f64),
        replacement: i64,
        otherwise: NodeId,
    ) -> NodeId {
        let (limit, replacement) =
            (self.float_like(value, limit), self.int_like(otherwise, replacement));
        let applies = self.compare(op, value, limit);
        self.select(applies, replacement, otherwise)
    }

    fn float_to_i32(&mut self, mut value: NodeId, to: Scalar) -> NodeId {
        let (min, max) = (to.bounds().0 as f64, to.bounds().1 as f64);
        // A `clamp` no tighter than `to` is redundant here. So is `floor`, if negative values saturate
        // to 0.
        loop {
            let constant = |limit: NodeId| self.known_float(limit).unwrap_or(f64::NAN);
            value = match (self[value].op, &self[value].args[..]) {
                (PseudoMin, &[limit, inner]) if constant(limit) >= max => inner,
                (PseudoMax, &[limit, inner]) if constant(limit) <= min => inner,
                (Unary(UnaryOp::Trunc), &[inner]) => inner,
                (Unary(UnaryOp::Floor), &[it]) if min.max(self.float_bounds(it).lo) >= 0.0 => it,
                _ => break,
            };
        }
        if to.size() < 4 && self.float_bounds(value).hi > max {
            let limit = self.float_like(value, max);
            value = self.add_pure(PseudoMin, self[value].ty, &[limit, value]);
        }
        let bounds = self.float_bounds(value);
        if bounds.hi >= TWO_31 && to == U32 {
            return self.float_to_u32(value);
        }
        let mut result = self.add_pure(Truncate, I32, &[value]);
        if bounds.hi < TWO_31 {
            let lo = if bounds.may_be_nan { i64::MIN } else { bounds.lo.min(0.0) as i64 };
            result = self.refine_range(result, Interval { lo, hi: bounds.hi.max(0.0) as i64 });
        } else {
            result = self.replace_where((value, CompareOp::Ge, TWO_31), i32::MAX.into(), result);
        }
        if min.max(bounds.lo) >= 0.0 {
            return self.binary_imm(Max, result, 0);
        }
        result = self.binary_imm(Max, result, min as i64);
        if bounds.may_be_nan {
            let is_number = self.compare(CompareOp::Eq, value, value);
            let zero = self.int_like(result, 0);
            result = self.select(is_number, result, zero);
        }
        result
    }

    fn float_to_u32(&mut self, value: NodeId) -> NodeId {
        let positive = self.float_imm(Max, value, 0.0);
        let excess = self.float_imm(Sub, positive, TWO_31);
        let [low, high] = [positive, excess].map(|part| self.add_pure(Truncate, I32, &[part]));
        let high = self.binary_imm(Xor, high, i32::MIN.into());
        let limit = self.float_like(value, TWO_31);
        let is_low = self.compare(CompareOp::Lt, positive, limit);
        let result = self.select(is_low, low, high);
        self.replace_where((value, CompareOp::Ge, TWO_32), -1, result)
    }

    fn float_to_i64(&mut self, value: NodeId, to: Scalar) -> NodeId {
        let bounds = self.float_bounds(value);
        if bounds.hi < TWO_31 && (to == U64 || bounds.lo >= -TWO_31) {
            let narrow = self.float_to_i32(value, if to == U64 { U32 } else { I32 });
            return self.extend(narrow, Sign::Signed);
        }
        if !self.uses_halves(&[value]) {
            return self.float_to_i64_slow(value, to);
        }
        let (mut low, mut size) = (self.add_pure(Truncate, I32, &[value]), value);
        let zero = self.int_like(low, 0);
        if to == U64 {
            low = self.binary(Max, low, zero);
        } else {
            let is_number = self.compare(CompareOp::Eq, value, value);
            (low, size) =
                (self.select(is_number, low, zero), self.float_unary(UnaryOp::Abs, value));
        }
        let (high, limit) = (self.binary_imm(Shr, low, 31), self.float_like(value, TWO_31));
        let is_wide = self.compare(CompareOp::Ge, size, limit);
        let halves = self.with_slow_path(is_wide, [low, high], |g| {
            let whole = g.float_to_i64_slow(value, to);
            g.split_halves(whole)
        });
        self.join_halves(halves)
    }

    /// Splits the magnitude into 32-bit halves, each of which is exact in the float's own type.
    fn float_to_i64_slow(&mut self, value: NodeId, to: Scalar) -> NodeId {
        let whole = self.float_unary(UnaryOp::Trunc, value);
        let size = self.float_unary(UnaryOp::Abs, whole);
        let scaled = self.float_imm(Div, size, TWO_32);
        let high = self.float_unary(UnaryOp::Floor, scaled);
        let raised = self.float_imm(Mul, high, TWO_32);
        let low = self.float_binary(Sub, size, raised);
        let [high, low] = [high, low].map(|half| {
            let half = self.float_to_i32(half, U32);
            self.extend(half, Sign::Unsigned)
        });
        let high = self.binary_imm(Shl, high, 32);
        let mut joined = self.binary(Or, high, low);
        if to == I64 {
            let (zero, negated) = (self.float_like(whole, 0.0), self.negate(joined));
            let is_negative = self.compare(CompareOp::Lt, whole, zero);
            joined = self.select(is_negative, negated, joined);
        }
        let (min, max) = to.bounds();
        let raised = self.replace_where((whole, CompareOp::Le, min as f64), min as i64, joined);
        self.replace_where((whole, CompareOp::Ge, max as f64), max as i64, raised)
    }
}

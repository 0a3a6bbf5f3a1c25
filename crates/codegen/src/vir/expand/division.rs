//! Integer division, which no vector unit has.
//!
//! Division by a uniform divisor becomes a multiplication, after Granlund and Montgomery, "Division by
//! Invariant Integers using Multiplication" (1994). Other divisions are scalarised.

use rowforge_ir::Scalar;
use rowforge_ir::analysis::Interval;
use rowforge_ir::op::BinaryOp::{self, *};
use rowforge_ir::op::CompareOp;

use crate::vir::*;

/// Up to this value, the truncated `f32` quotient of two integers is exact.
const EXACT_IN_F32: i64 = (1 << 23) - 1;

impl VectorGraph {
    /// `a / b` or `a % b`, where a divisor of zero counts as one.
    pub fn divide(&mut self, op: BinaryOp, sign: Sign, a: NodeId, b: NodeId) -> NodeId {
        let [dividend, divisor] =
            [a, b].map(|v| if sign == Sign::Signed { self.abs(v) } else { v });
        let divisor = self.unsigned_imm(Max, divisor, 1);
        let magnitude = match (op, self.known_int(divisor)) {
            (Rem, Some(power)) if power.count_ones() == 1 => {
                self.binary_imm(And, dividend, power.wrapping_sub(1))
            }
            (Rem, _) => {
                let quotient = self.divide_unsigned(dividend, divisor);
                let multiple = self.binary(Mul, quotient, divisor);
                let remainder = self.binary(Sub, dividend, multiple);
                let Interval { lo, hi } = self[divisor].range;
                if lo < 1 {
                    remainder
                } else if self[a].ty == Scalar::I64 && self.uses_halves(&[a, b]) {
                    let halves = self.split_halves(remainder);
                    self.join_halves_in_range(halves, Interval::new(0, hi - 1))
                } else {
                    self.refine_range(remainder, Interval::new(0, hi - 1))
                }
            }
            _ => self.divide_unsigned(dividend, divisor),
        };
        if sign == Sign::Unsigned {
            return magnitude;
        }
        let signs = if op == Rem { a } else { self.binary(Xor, a, b) };
        let all_ones_if_negative = self.binary_imm(Shr, signs, -1);
        let flipped = self.binary(Xor, magnitude, all_ones_if_negative);
        let result = self.binary(Sub, flipped, all_ones_if_negative);
        match self[magnitude].range {
            Interval { lo: 0.., hi } => self.refine_range(result, Interval { lo: -hi, hi }),
            _ => result,
        }
    }

    /// The unsigned quotient, by a divisor that is not zero.
    fn divide_unsigned(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let (ty, op) = (self[a].ty, Opcode::Binary(Div, Sign::Unsigned));
        let range = self.range_of(op, ty, &[a, b]);
        let are_small = [a, b].iter().all(|&node| self[node].range.is_within(0, EXACT_IN_F32));
        let quotient = match self.known_int(b) {
            Some(power) if power.count_ones() == 1 => {
                self.unsigned_imm(Shr, a, power.trailing_zeros().into())
            }
            _ if ty == Scalar::I64 && self.uses_halves(&[a, b]) => self.divide_halves(a, b),
            _ if ty == Scalar::I64 || !(self[a].varying || self[b].varying) => {
                self.add_pure(op, ty, &[a, b])
            }
            Some(divisor) if let Some(quotient) = self.try_divide_by_magic(a, divisor) => quotient,
            _ if are_small => {
                let floats =
                    [a, b].map(|node| self.add_pure(Opcode::Convert, Scalar::F32, &[node]));
                let exact = self.add_pure(Opcode::Binary(Div, Sign::Signed), Scalar::F32, &floats);
                self.add_pure(Opcode::Truncate, ty, &[exact])
            }
            _ if self[b].varying => self.add_pure(op, ty, &[a, b]),
            _ => self.divide_by_invariant(a, b),
        };
        self.refine_range(quotient, range)
    }

    /// Divides in 32 bits, with a cold path for nonzero upper halves, which indices rarely have.
    fn divide_halves(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let ([a_low, a_high], [b_low, b_high]) = (self.split_halves(a), self.split_halves(b));
        let (uppers, zero) = (self.binary(Or, a_high, b_high), self.int_like(a_low, 0));
        let is_wide = self.compare(CompareOp::Ne, uppers, zero);
        let narrow = self.int_binary(Div, Sign::Unsigned, a_low, b_low);
        let halves = self.with_slow_path(is_wide, [narrow, zero], |g| {
            let args = [a_low, a_high, b_low, b_high];
            [false, true]
                .map(|is_upper| g.add_pure(Opcode::UdivI64Half { is_upper }, Scalar::I32, &args))
        });
        self.join_halves(halves)
    }

    /// One multiplication and a shift, if a rounded-up reciprocal is exact over the range of `a`.
    fn try_divide_by_magic(&mut self, a: NodeId, divisor: i64) -> Option<NodeId> {
        let range = self[a].range;
        let max_value = if range.lo >= 0 { range.hi as u128 } else { u32::MAX.into() };
        let divisor = u128::from(divisor as u32);
        (0..64).find_map(|shift: i64| {
            let factor = (1u128 << shift).div_ceil(divisor);
            if factor >> 32 != 0 || (factor * divisor - (1 << shift)) * max_value >= 1 << shift {
                return None;
            }
            let (op, rest) = match shift {
                32.. => (MulHigh, shift - 32),
                _ if (factor * max_value) >> 32 == 0 => (Mul, shift),
                _ => return None,
            };
            let product = self.unsigned_imm(op, a, factor as i64);
            Some(self.unsigned_imm(Shr, product, rest))
        })
    }

    /// The general form, with a 33-bit reciprocal that is computed once for all lanes.
    fn divide_by_invariant(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let divisor = self.extend(b, Sign::Unsigned);
        // The exponent of 2b - 1 is log2(b), rounded up.
        let doubled = self.binary_imm(Shl, divisor, 1);
        let odd = self.binary_imm(Sub, doubled, 1);
        let float = self.cast(odd, Scalar::I64, Scalar::F64);
        let bits = self.bitcast(float, Scalar::I64);
        let exponent = self.unsigned_imm(Shr, bits, 52);
        let log = self.binary_imm(Sub, exponent, 1023);

        let one = self.int_like(log, 1);
        let power = self.binary(Shl, one, log);
        let excess = self.binary(Sub, power, divisor);
        let scaled = self.binary_imm(Shl, excess, 32);
        let rounded_down = self.int_binary(Div, Sign::Unsigned, scaled, divisor);
        let factor = self.binary(Add, rounded_down, one);
        let (factor, log) = (self.low_half(factor), self.low_half(log));

        let estimate = self.int_binary(MulHigh, Sign::Unsigned, a, factor);
        let first_shift = self.binary_imm(Min, log, 1);
        let second_shift = self.binary(Sub, log, first_shift);
        let gap = self.binary(Sub, a, estimate);
        let half_gap = self.int_binary(Shr, Sign::Unsigned, gap, first_shift);
        let sum = self.binary(Add, estimate, half_gap);
        self.int_binary(Shr, Sign::Unsigned, sum, second_shift)
    }
}

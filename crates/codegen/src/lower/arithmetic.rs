//! Arithmetic on vectors.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};
use rowforge_ir::Scalar;
use rowforge_ir::op::BinaryOp::{self, *};
use rowforge_ir::op::{CompareOp, UnaryOp};
use rowforge_widen::{Access, PseudoInstruction::*};

use super::operands::unaligned_flags;
use super::scalar::condition;
use super::{Lowering, scalar_type, vector_type};
use crate::VectorWidth;
use crate::abi::Header;
use crate::vir::{Opcode::*, X86Op::*, *};

impl Lowering<'_> {
    pub fn args<const N: usize>(&mut self, id: NodeId, part: usize) -> [Value; N] {
        std::array::from_fn(|index| self.vector(self.graph[id].args[index], part))
    }

    /// Computes vector `part` of the pure node `id`.
    pub fn compute_vector(&mut self, id: NodeId, part: usize) -> Value {
        let node @ &VectorNode { op, ty, .. } = &self.graph[id];
        match op {
            LoadUniform { offset, .. } => self.broadcast(node.address(), offset, ty),
            LoadStrided { .. } => self.load_word(id, part),
            Reverse => {
                let mirror = self.vector(node.input(), self.part_count - 1 - part);
                let (lanes, dwords) = (self.schedule.lanes(), self.schedule.lane_bytes / 4);
                self.permute(mirror, |index| {
                    (lanes - 1 - index / dwords % lanes) * dwords + index % dwords
                })
            }
            DuplicateLanes => self.duplicate_lanes(id, part),
            PermuteTable { displacement } => {
                let [table, index] = node.operands();
                let (table, index) = (self.scalar(table), self.vector(index, part));
                let words = self.load(Access::Whole, table, displacement as i32);
                self.pseudo(Permute32, index, words)
            }
            _ if let Some(value) = self.compute_narrow(id, part) => value,
            Unary(op) => {
                let [a] = self.args(id, part);
                self.unary(op, ty, a)
            }
            Binary(op @ (Shl | Shr), sign) => self.shift(id, part, op, sign),
            Binary(Mul, _) if ty == Scalar::I64 && self.schedule.width == VectorWidth::Bits512 => {
                let [a, b] = self.args(id, part);
                self.pseudo(Multiply64, a, b)
            }
            ScaledProduct { sign, shift } => self.scaled_product(id, part, sign, shift.into()),
            X86(HalfProduct(sign)) => {
                let pseudo = match (ty, sign) {
                    (Scalar::I32, _) => MultiplyPairs16,
                    (_, Sign::Signed) => MultiplyEvenSigned32,
                    (_, Sign::Unsigned) => MultiplyEven32,
                };
                let [a, b] = self.args(id, part);
                self.pseudo(pseudo, a, b)
            }
            Binary(op, sign) => {
                let [a, b] = self.args(id, part);
                self.binary(op, sign, ty, a, b)
            }
            Compare(op) => {
                let [a, b] = self.comparable(id, part);
                self.compare(op, self.graph[node.lhs()].ty, a, b)
            }
            AndNot => {
                let [a, b] = self.args(id, part);
                self.and_not(a, b)
            }
            MulAdd | X86(NegatedMulAdd | MulSub) => self.mul_add(id, part),
            Select => self.select(id, part),
            PseudoMin | PseudoMax => {
                // Cranelift matches this pattern to one `min` or `max` instruction.
                let [a, b] = self.args(id, part);
                let [less, greater] = if op == PseudoMin { [a, b] } else { [b, a] };
                let picks_a = self.ins().fcmp(FloatCC::LessThan, less, greater);
                let picks_a = self.cast(picks_a, vector_type(ty));
                self.ins().bitselect(picks_a, a, b)
            }
            JoinHalves => {
                let [low, high] = self.args(id, part);
                self.pick_dwords([(low, 0), (high, 1), (low, 2), (high, 3)])
            }
            PackBytes => {
                let lanes = self.args(id, part);
                self.pack_bytes(lanes)
            }
            _ if self.is_vector(node.input()) => {
                let input = self.vector(node.input(), part);
                self.convert(id, input)
            }
            _ => {
                let scalar = self.scalar(node.input());
                let input = self.splat(scalar, self.graph[node.input()].ty);
                self.convert(id, input)
            }
        }
    }

    fn broadcast(&mut self, address: NodeId, offset: i32, ty: Scalar) -> Value {
        let address = self.scalar(address);
        if self.is_wide() {
            return self.load(Access::Broadcast(ty.size() as u8), address, offset);
        }
        let lane = self.ins().load(vector_type(ty).lane_type(), unaligned_flags(), address, offset);
        self.ins().splat(vector_type(ty), lane)
    }

    fn unary(&mut self, op: UnaryOp, ty: Scalar, a: Value) -> Value {
        match op {
            UnaryOp::Neg | UnaryOp::Not => {
                let flipped =
                    self.splat_constant(ty, if ty.is_float() { 1 << (ty.bits() - 1) } else { 1 });
                self.ins().bxor(a, flipped)
            }
            UnaryOp::Unlikely => a,
            UnaryOp::Abs => self.ins().iabs(a),
            UnaryOp::Sqrt => self.ins().sqrt(a),
            UnaryOp::Floor => self.ins().floor(a),
            UnaryOp::Ceil => self.ins().ceil(a),
            UnaryOp::Trunc => self.ins().trunc(a),
            UnaryOp::RoundTiesEven => self.ins().nearest(a),
            _ => unreachable!("{op:?} has no vector lowering"),
        }
    }

    fn binary(&mut self, op: BinaryOp, sign: Sign, ty: Scalar, a: Value, b: Value) -> Value {
        match op {
            _ if !ty.is_float() => self.integer(op, sign, a, b),
            Add => self.ins().fadd(a, b),
            Sub => self.ins().fsub(a, b),
            Mul => self.ins().fmul(a, b),
            _ => self.ins().fdiv(a, b),
        }
    }

    fn compare(&mut self, op: CompareOp, ty: Scalar, a: Value, b: Value) -> Value {
        let relation = match op {
            _ if !ty.is_float() => return self.ins().icmp(condition(op), a, b),
            CompareOp::Eq => FloatCC::Equal,
            CompareOp::Ne => FloatCC::NotEqual,
            CompareOp::Lt => FloatCC::LessThan,
            CompareOp::Le => FloatCC::LessThanOrEqual,
            CompareOp::Gt => FloatCC::GreaterThan,
            CompareOp::Ge => FloatCC::GreaterThanOrEqual,
        };
        self.ins().fcmp(relation, a, b)
    }

    fn and_not(&mut self, a: Value, b: Value) -> Value {
        let not_b = self.ins().bnot(b);
        self.ins().band(a, not_b)
    }

    fn select(&mut self, id: NodeId, part: usize) -> Value {
        let [condition, then, otherwise] = self.graph[id].operands();
        let is_zero = [then, otherwise].map(|arm| self.graph[arm].op == Const(0));
        let mut vector = |node| self.vector_as(node, part, types::I32X4);
        match (vector(condition), is_zero) {
            (mask, [_, true]) => {
                let then = vector(then);
                self.ins().band(mask, then)
            }
            (mask, [true, _]) => {
                let otherwise = vector(otherwise);
                self.and_not(otherwise, mask)
            }
            (mask, _) => {
                let (otherwise, then) = (vector(otherwise), vector(then));
                self.blend(mask, then, otherwise)
            }
        }
    }

    pub fn blend(&mut self, mask: Value, then: Value, otherwise: Value) -> Value {
        let ty = if self.schedule.lane_bytes < 4 { types::I8X16 } else { types::I32X4 };
        let [mask, then, otherwise] = [mask, then, otherwise].map(|value| self.cast(value, ty));
        match self.target.is_x86() {
            true => self.ins().blendv(mask, then, otherwise),
            false => self.ins().bitselect(mask, then, otherwise),
        }
    }

    /// x86 overwrites one operand, so the form depends on which operand is dead.
    fn mul_add(&mut self, id: NodeId, part: usize) -> Value {
        let (op, ty) = (self.graph[id].op, self.graph[id].ty);
        let [mut a, mut b, c] = self.args(id, part);
        let [a_rank, b_rank, c_rank] =
            self.graph[id].operands().map(|arg| self.tied_operand_cost(arg, id));
        if !self.target.has_fma() {
            let a = if op == X86(NegatedMulAdd) { self.unary(UnaryOp::Neg, ty, a) } else { a };
            let c = if op == X86(MulSub) { self.unary(UnaryOp::Neg, ty, c) } else { c };
            return self.soft_mul_add([a, b, c], ty);
        } else if self.is_wide() && op == MulAdd && c_rank >= a_rank.max(b_rank) {
            // The widener's encoding of `c += a * b`. The casts keep Cranelift from making `c` a memory
            // operand, which would reorder the factors.
            let bytes = self.cast(c, types::I8X16);
            let [c, a] = [self.cast(bytes, vector_type(ty)), a].map(|value| self.ins().fneg(value));
            return self.ins().fma(c, b, a);
        } else if b_rank > a_rank {
            (a, b) = (b, a);
        }
        let a = if op == X86(NegatedMulAdd) { self.ins().fneg(a) } else { a };
        let c = if op == X86(MulSub) { self.ins().fneg(c) } else { c };
        self.ins().fma(a, b, c)
    }

    fn soft_mul_add(&mut self, operands: [Value; 3], ty: Scalar) -> Value {
        let area = self.frame_address(self.temporary);
        for (operand, offset) in operands.into_iter().zip((0..).step_by(16)) {
            self.store(Access::Whole, operand, area, offset);
        }
        self.call_header(offset_of!(Header, soft_mul_add), area, ty.size() as u32);
        self.load(Access::Whole, area, 0)
    }

    fn shift(&mut self, id: NodeId, part: usize, op: BinaryOp, sign: Sign) -> Value {
        let (ty, [value, count]) = (self.graph[id].ty, self.graph[id].operands());
        let value = self.vector(value, part);
        if self.graph.known_int(count).is_some() || !(self.is_wide() || self.graph[count].varying) {
            let count = self.scalar(count);
            return self.integer(op, sign, value, count);
        }
        let counts = self.vector(count, part);
        if self.is_wide() {
            let pseudo = match (op, sign, ty) {
                (Shl, _, Scalar::I32) => ShiftLeft32,
                (Shl, ..) => ShiftLeft64,
                (_, Sign::Signed, _) => ShiftRightSigned32,
                (_, _, Scalar::I32) => ShiftRight32,
                _ => ShiftRight64,
            };
            return self.pseudo(pseudo, value, counts);
        }
        // 128-bit shifts take one count for all lanes, so shift once per bit of the count.
        let max_count = self.graph[count].range.hi.min(ty.bits() as i64 - 1);
        let distances = (0..6).map(|bit| 1 << bit).filter(|&distance| distance <= max_count);
        distances.fold(value, |value, distance| {
            let bit = self.splat_constant(ty, distance as u64);
            let found = self.ins().band(counts, bit);
            let mask = self.compare(CompareOp::Eq, ty, found, bit);
            let distance = self.ins().iconst(scalar_type(ty), distance);
            let shifted = self.integer(op, sign, value, distance);
            let blended = self.blend(mask, shifted, value);
            self.cast(blended, vector_type(ty))
        })
    }

    fn scaled_product(&mut self, id: NodeId, part: usize, sign: Sign, shift: i64) -> Value {
        let ([lhs, rhs, addend], [a, b]) = (self.graph[id].operands(), self.args(id, part));
        let mut halves = if self.is_wide() {
            let pseudo = if sign == Sign::Signed { MultiplyEvenSigned32 } else { MultiplyEven32 };
            let [odd_a, odd_b] =
                [(a, lhs), (b, rhs)].map(|(factor, node)| match self.graph[node].varying {
                    true => self.pick_dwords([1, 1, 3, 3].map(|lane| (factor, lane))),
                    false => factor,
                });
            let products = [(a, b), (odd_a, odd_b)].map(|(a, b)| self.pseudo(pseudo, a, b));
            products.map(|product| self.cast(product, types::I64X2))
        } else {
            let widened = [a, b].map(|factor| match sign {
                Sign::Signed => [self.ins().swiden_low(factor), self.ins().swiden_high(factor)],
                Sign::Unsigned => [self.ins().uwiden_low(factor), self.ins().uwiden_high(factor)],
            });
            [0, 1].map(|half| self.ins().imul(widened[0][half], widened[1][half]))
        };
        if self.graph.known_int(addend) != Some(0) {
            let addend = self.vector(addend, part);
            halves = halves.map(|half| self.ins().iadd(half, addend));
        }
        let [first, second] = halves
            .map(|half| if shift == 32 { half } else { self.ins().ishl_imm_u(half, 32 - shift) });
        let highs = self.pick_dwords([(first, 1), (first, 3), (second, 1), (second, 3)]);
        let order = if self.is_wide() { [0, 2, 1, 3] } else { [0, 1, 2, 3] };
        self.pick_dwords(order.map(|lane| (highs, lane)))
    }
}

//! Uniform integers and conditions, in general registers.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value, types};
use rowforge_ir::Scalar;
use rowforge_ir::op::BinaryOp::{self, *};
use rowforge_ir::op::{CompareOp, UnaryOp};
use smallvec::SmallVec;

use super::operands::unaligned_flags;
use super::{END, Lowering, START, X, Y, scalar_type};
use crate::vir::{Opcode::*, *};

pub fn condition(op: CompareOp) -> IntCC {
    if op == CompareOp::Eq { IntCC::Equal } else { IntCC::SignedLessThan }
}

impl Lowering<'_> {
    pub fn compute_scalar(&mut self, id: NodeId) -> Value {
        let (node, ty) = (&self.graph[id], scalar_type(self.graph[id].ty));
        if node.op == FirstLane {
            let first = self.vector(node.input(), 0);
            return self.ins().extractlane(first, 0);
        } else if node.op == Any {
            let parts = self.parts_of(node.input()).map(|part| self.vector(node.input(), part));
            let masks: SmallVec<Value, 4> = parts.collect();
            let union = masks[1..].iter().fold(masks[0], |all, &mask| self.ins().bor(all, mask));
            return self.ins().vany_true(union);
        }
        let args: SmallVec<Value, 4> = node.args.iter().map(|&arg| self.scalar(arg)).collect();
        // The operands of a unary or binary operation. Other operations ignore them.
        let [lhs, rhs] = [0, 1].map(|index| args.get(index).copied().unwrap_or(self.frame));
        let ins = self.builder.ins();
        match node.op {
            FramePointer => self.frame,
            ColumnStart => self.tile_bound(START, X),
            ColumnEnd => self.tile_bound(END, X),
            RowEnd => self.tile_bound(END, Y),
            StepLength => ins.iconst(ty, self.schedule.step() as i64),
            StepStart => self.cursor[X],
            Row => self.cursor[Y],
            MemoryToken | Counter { .. } => lhs,
            LoadUniform { offset, scalar } => match scalar {
                Scalar::I8 => ins.sload8(ty, unaligned_flags(), lhs, offset),
                Scalar::U8 => ins.uload8(ty, unaligned_flags(), lhs, offset),
                Scalar::I16 => ins.sload16(ty, unaligned_flags(), lhs, offset),
                Scalar::U16 => ins.uload16(ty, unaligned_flags(), lhs, offset),
                _ => ins.load(ty, unaligned_flags(), lhs, offset),
            },
            AndNot => ins.band_not(lhs, rhs),
            Unary(UnaryOp::Not) => ins.bxor_imm_u(lhs, 1),
            Unary(UnaryOp::Abs) => ins.iabs(lhs),
            Binary(op, sign) => self.integer(op, sign, lhs, rhs),
            Compare(op) => ins.icmp(condition(op), lhs, rhs),
            Select if let [condition, then, otherwise] = args[..] => {
                ins.select(condition, then, otherwise)
            }
            Convert => ins.ireduce(ty, lhs),
            Extend(Sign::Signed) => ins.sextend(ty, lhs),
            Extend(Sign::Unsigned) => ins.uextend(ty, lhs),
            ExtractBytes { first, count } => {
                let lowered = ins.ushr_imm_u(lhs, 8 * i64::from(first));
                self.ins().band_imm_u(lowered, (1 << (8 * count)) - 1)
            }
            SignExtend { bits } => {
                let low = ins.ireduce(if bits == 8 { types::I8 } else { types::I16 }, lhs);
                self.ins().sextend(ty, low)
            }
            PackBytes => {
                let [zero, max] = [0, 255].map(|limit| self.ins().iconst(types::I32, limit));
                args.iter().rev().fold(zero, |word, &lane| {
                    let (raised, shifted) =
                        (self.ins().smax(lane, zero), self.ins().ishl_imm_u(word, 8));
                    let byte = self.ins().smin(raised, max);
                    self.ins().bor(shifted, byte)
                })
            }
            op => unreachable!("{op:?} is not an operation on uniform integers"),
        }
    }

    /// An operation on two scalars, or on two vectors if Cranelift has it.
    pub fn integer(&mut self, op: BinaryOp, sign: Sign, a: Value, b: Value) -> Value {
        let ins = self.builder.ins();
        match (op, sign) {
            (Add, _) => ins.iadd(a, b),
            (Sub, _) => ins.isub(a, b),
            (Mul, _) => ins.imul(a, b),
            (Div, _) => ins.udiv(a, b),
            (Rem, _) => unreachable!("a remainder is expanded when its node is added"),
            (MulHigh, _) => ins.umulhi(a, b),
            (Min, Sign::Signed) => ins.smin(a, b),
            (Min, Sign::Unsigned) => ins.umin(a, b),
            (Max, Sign::Signed) => ins.smax(a, b),
            (Max, Sign::Unsigned) => ins.umax(a, b),
            (And, _) => ins.band(a, b),
            (Or, _) => ins.bor(a, b),
            (Xor, _) => ins.bxor(a, b),
            (Shl, _) => ins.ishl(a, b),
            (Shr, Sign::Signed) => ins.sshr(a, b),
            (Shr, Sign::Unsigned) => ins.ushr(a, b),
            _ => unreachable!("{op:?} has no scalar lowering"),
        }
    }
}

//! Operations that differ in 8- and 16-bit lanes.

use cranelift_codegen::ir::{InstBuilder, Value, types};
use rowforge_ir::Scalar;
use rowforge_ir::op::{BinaryOp, CompareOp};
use rowforge_widen::PseudoInstruction;

use super::Lowering;
use crate::vir::{NarrowOp, NodeId, Opcode};

impl Lowering<'_> {
    /// Computes vector `part` of a varying integer, if narrow lanes need a special sequence for it.
    pub fn compute_narrow(&mut self, id: NodeId, part: usize) -> Option<Value> {
        let (node, lane) = (&self.graph[id], self.in_lane(Scalar::I32));
        let all_ones = (1 << lane.bits()) - 1;
        let covers_lane =
            |mask| self.graph.known_int(mask).is_some_and(|it| it & all_ones == all_ones);
        Some(match node.op {
            _ if lane == Scalar::I32 || node.ty == Scalar::Bool || !node.varying => return None,
            Opcode::Narrow(op) => {
                let [a, b] = self.args(id, part);
                match op {
                    NarrowOp::SaturatingAdd => self.ins().uadd_sat(a, b),
                    NarrowOp::SaturatingSub => self.ins().usub_sat(a, b),
                    NarrowOp::Average => self.ins().avg_round(a, b),
                    NarrowOp::HighProduct(shift) => self.high_product(a, b, shift.into()),
                }
            }
            Opcode::Binary(BinaryOp::And, _) if covers_lane(node.rhs()) => {
                self.vector(node.lhs(), part)
            }
            Opcode::Binary(BinaryOp::Mul, _) => {
                let [a, b] = self.args(id, part);
                self.ins().imul(a, b)
            }
            Opcode::Binary(op @ (BinaryOp::Shl | BinaryOp::Shr), sign) => {
                let (words, count) =
                    (self.vector_as(node.lhs(), part, types::I16X8), self.scalar(node.rhs()));
                let shifted = self.integer(op, sign, words, count);
                // x86 has no byte shift, so clear the bits shifted in from the adjacent byte.
                let Some(count) = self.graph.known_int(node.rhs()).filter(|_| lane == Scalar::I8)
                else {
                    return Some(shifted);
                };
                let mask = if op == BinaryOp::Shl { 0xff << count } else { 0xff >> count };
                let own = self.splat_constant(lane, mask);
                let bytes = self.cast(shifted, types::I8X16);
                self.ins().band(bytes, own)
            }
            _ => return None,
        })
    }

    /// `(a * b) >> shift`, from the whole product of unsigned 16-bit lanes.
    fn high_product(&mut self, a: Value, b: Value, shift: i64) -> Value {
        let high = if self.is_wide() {
            let high = self.pseudo(PseudoInstruction::MultiplyHigh16, a, b);
            self.cast(high, types::I16X8)
        } else {
            let low = [a, b].map(|factor| self.ins().uwiden_low(factor));
            let high = [a, b].map(|factor| self.ins().uwiden_high(factor));
            let [low, high] = [low, high].map(|[a, b]| {
                let product = self.ins().imul(a, b);
                self.ins().ushr_imm_u(product, 16)
            });
            self.ins().unarrow(low, high)
        };
        match shift {
            16 => high,
            17.. => self.ins().ushr_imm_u(high, shift - 16),
            _ => {
                let low = self.ins().imul(a, b);
                let (low, high) =
                    (self.ins().ushr_imm_u(low, shift), self.ins().ishl_imm_u(high, 16 - shift));
                self.ins().bor(low, high)
            }
        }
    }

    /// The operands of comparison `id`, biased if necessary so that a signed compare is correct.
    pub fn comparable(&mut self, id: NodeId, part: usize) -> [Value; 2] {
        let (node, operands) = (&self.graph[id], self.args(id, part));
        let lane = self.in_lane(self.graph[node.lhs()].ty);
        let is_signed =
            |&arg: &NodeId| lane.size() >= 4 || self.graph[arg].range.hi >> (lane.bits() - 1) <= 0;
        if node.op == Opcode::Compare(CompareOp::Eq) || node.args.iter().all(is_signed) {
            return operands;
        }
        operands.map(|operand| {
            let top_bit = self.splat_constant(lane, 1 << (lane.bits() - 1));
            self.ins().bxor(operand, top_bit)
        })
    }
}

//! Conversions between vector types.

use cranelift_codegen::ir::{ConstantData, InstBuilder, Type, Value, types};
use rowforge_ir::Scalar::{self, F32, F64, I32, I64};
use rowforge_widen::PseudoInstruction::*;

use super::{Lowering, vector_type};
use crate::vir::{Opcode::*, *};

impl Lowering<'_> {
    /// Converts or extracts from `a`, the only operand of node `id`.
    pub fn convert(&mut self, id: NodeId, a: Value) -> Value {
        let node = &self.graph[id];
        match (node.op, self.graph[node.input()].ty, node.ty) {
            (Bitcast, ..) => a,
            (ExtractBytes { first, count }, ..) => self.pick_bytes(std::array::from_fn(|index| {
                (index % 4 < count.into()).then_some((a, index + usize::from(first)))
            })),
            (SignExtend { bits }, ..) => {
                let unused_bits = i64::from(self.in_lane(I32).bits()) - i64::from(bits);
                if unused_bits <= 0 {
                    return a;
                }
                let raised = self.ins().ishl_imm_u(a, unused_bits);
                self.ins().sshr_imm_u(raised, unused_bits)
            }
            (Extend(sign), ..) => {
                let wide = self.cast(a, types::I64X2);
                let low = self.ins().ushr_imm_u(wide, 32);
                if sign == Sign::Unsigned {
                    return low;
                }
                let signs = self.ins().sshr_imm_u(a, 31);
                let signs = self.cast(signs, types::I64X2);
                let high = self.ins().ishl_imm_u(signs, 32);
                self.ins().bor(low, high)
            }
            (Convert, I64, I32) => self.duplicate_low_halves(a),
            (Convert, I32, F32) => self.ins().fcvt_from_sint(types::F32X4, a),
            (Convert, from, F64) => self.convert_to_f64(a, from),
            (Truncate, F32, _) => self.truncate(a, types::I32X4),
            (Convert | Truncate, F64, to) => self.convert_from_f64(a, to),
            (op, ..) => unreachable!("{op:?} is not an operation on vectors"),
        }
    }

    /// Copies the lower half of each 8-byte lane to its upper half.
    pub fn duplicate_low_halves(&mut self, value: Value) -> Value {
        self.pick_dwords([0, 0, 2, 2].map(|lane| (value, lane)))
    }

    fn truncate(&mut self, value: Value, to: Type) -> Value {
        match self.target.is_x86() {
            true => self.ins().x86_cvtt2dq(to, value),
            false => self.ins().fcvt_to_sint_sat(to, value),
        }
    }

    /// From `I32` or `F32` to `F64`.
    fn convert_to_f64(&mut self, value: Value, from: Scalar) -> Value {
        let lanes = self.slices() * 2;
        let packed = self.permute(value, |lane| lane % lanes * 2);
        if self.is_wide() {
            let pseudo = if from == F32 { F32ToF64 } else { I32ToF64 };
            return self.pseudo(pseudo, packed, packed);
        }
        let packed = self.cast(packed, vector_type(from));
        if from == F32 {
            return self.ins().fvpromote_low(packed);
        }
        let wide = self.ins().swiden_low(packed);
        self.ins().fcvt_from_sint(types::F64X2, wide)
    }

    /// From `F64` to `I32` or `F32`.
    fn convert_from_f64(&mut self, value: Value, to: Scalar) -> Value {
        let packed = match (self.is_wide(), to) {
            (true, F32) => self.pseudo(F64ToF32, value, value),
            (true, _) => self.pseudo(F64ToI32, value, value),
            (false, F32) => self.ins().fvdemote(value),
            (false, _) => {
                let wide = self.truncate(value, types::I64X2);
                let zeros =
                    self.builder.func.dfg.constants.insert(ConstantData::from(&[0; 16][..]));
                let zeros = self.ins().vconst(types::I64X2, zeros);
                self.ins().snarrow(wide, zeros)
            }
        };
        self.permute(packed, |lane| lane / 2)
    }

    pub fn pack_bytes(&mut self, [a, b, c, d]: [Value; 4]) -> Value {
        let (first, second) = (self.ins().snarrow(a, b), self.ins().snarrow(c, d));
        let planar = self.ins().unarrow(first, second);
        self.pick_bytes(std::array::from_fn(|index| Some((planar, index % 4 * 4 + index / 4))))
    }
}

//! Operations that Cranelift lacks, encoded as a placeholder instruction that it has.

use iced_x86::Code;

use crate::Width;

/// An operation on `a` and `b` that a function requests by emitting `vpblendw a, b` with
/// [`immediate`](Self::immediate). Those immediates split a 32-bit lane, which no real blend here does.
/// Such a function is valid only after widening.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PseudoInstruction {
    /// The 32-bit lanes of `b` at the indices in `a`, across slices.
    Permute32,
    /// `a << b` on 32-bit lanes, each by its own count.
    ShiftLeft32,
    /// `a >> b` on unsigned 32-bit lanes, each by its own count.
    ShiftRight32,
    /// `a >> b` on signed 32-bit lanes, each by its own count.
    ShiftRightSigned32,
    /// `a << b` on 64-bit lanes, each by its own count.
    ShiftLeft64,
    /// `a >> b` on unsigned 64-bit lanes, each by its own count.
    ShiftRight64,
    /// The 64-bit products of the even unsigned 32-bit lanes.
    MultiplyEven32,
    /// The 64-bit products of the even signed 32-bit lanes.
    MultiplyEvenSigned32,
    /// The products of 64-bit lanes. It needs AVX-512.
    Multiply64,
    /// The upper halves of the products of unsigned 16-bit lanes.
    MultiplyHigh16,
    /// In each 32-bit lane, the sum of the products of its signed 16-bit halves.
    MultiplyPairs16,
    /// The `f32`s in the lower half of `b`, as `f64`s.
    F32ToF64,
    /// The `i32`s in the lower half of `b`, as `f64`s.
    I32ToF64,
    /// The `f64`s of `b` as `f32`s, in the lower half.
    F64ToF32,
    /// The `f64`s of `b` as `i32`s, rounded toward zero, in the lower half.
    F64ToI32,
    /// The 32-bit lanes of `b` from this one on, and then those of `a`. It needs AVX-512.
    Slide(u8),
}

/// The operands of the instruction that replaces a placeholder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OperandForm {
    Binary,
    /// Binary, with this immediate.
    Counted(u8),
    FromHalf,
    ToHalf,
}

/// The opcode of `Slide(0)`. The other slides follow it.
const FIRST_SLIDE: u8 = 32;

macro_rules! pseudo_instructions {
    ($($name:ident $form:ident $avx2:ident $avx512:ident)*) => {
        enum PseudoOpcode { $($name,)* }

        impl PseudoInstruction {
            /// The immediate of the `vpblendw` that encodes this operation.
            pub const fn immediate(self) -> u8 {
                let number = match self {
                    $(Self::$name => PseudoOpcode::$name as u8,)*
                    Self::Slide(lanes) => FIRST_SLIDE + lanes % 16,
                };
                number << 2 | 1
            }

            pub(crate) fn decode(immediate: u8, width: Width) -> Option<(OperandForm, Code)> {
                $(if immediate == Self::$name.immediate() {
                    let code = width.pick(Code::$avx2, Code::$avx512);
                    return (code != Code::INVALID).then_some((OperandForm::$form, code));
                })*
                let lanes = (immediate >> 2) % 16;
                let slides = immediate == Self::Slide(lanes).immediate() && width == Width::Avx512;
                slides.then_some((OperandForm::Counted(lanes), Code::EVEX_Valignd_zmm_k1z_zmm_zmmm512b32_imm8))
            }
        }
    };
}

pseudo_instructions! {
    Permute32 Binary VEX_Vpermd_ymm_ymm_ymmm256 EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32
    ShiftLeft32 Binary VEX_Vpsllvd_ymm_ymm_ymmm256 EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32
    ShiftRight32 Binary VEX_Vpsrlvd_ymm_ymm_ymmm256 EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32
    ShiftRightSigned32 Binary VEX_Vpsravd_ymm_ymm_ymmm256 EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32
    ShiftLeft64 Binary VEX_Vpsllvq_ymm_ymm_ymmm256 EVEX_Vpsllvq_zmm_k1z_zmm_zmmm512b64
    ShiftRight64 Binary VEX_Vpsrlvq_ymm_ymm_ymmm256 EVEX_Vpsrlvq_zmm_k1z_zmm_zmmm512b64
    MultiplyEven32 Binary VEX_Vpmuludq_ymm_ymm_ymmm256 EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64
    MultiplyEvenSigned32 Binary VEX_Vpmuldq_ymm_ymm_ymmm256 EVEX_Vpmuldq_zmm_k1z_zmm_zmmm512b64
    Multiply64 Binary INVALID EVEX_Vpmullq_zmm_k1z_zmm_zmmm512b64
    MultiplyHigh16 Binary VEX_Vpmulhuw_ymm_ymm_ymmm256 EVEX_Vpmulhuw_zmm_k1z_zmm_zmmm512
    MultiplyPairs16 Binary VEX_Vpmaddwd_ymm_ymm_ymmm256 EVEX_Vpmaddwd_zmm_k1z_zmm_zmmm512
    F32ToF64 FromHalf VEX_Vcvtps2pd_ymm_xmmm128 EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae
    I32ToF64 FromHalf VEX_Vcvtdq2pd_ymm_xmmm128 EVEX_Vcvtdq2pd_zmm_k1z_ymmm256b32_er
    F64ToF32 ToHalf VEX_Vcvtpd2ps_xmm_ymmm256 EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er
    F64ToI32 ToHalf VEX_Vcvttpd2dq_xmm_ymmm256 EVEX_Vcvttpd2dq_ymm_k1z_zmmm512b64_sae
}

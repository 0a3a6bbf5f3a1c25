//! The primitive operations on scalars, and the one definition of what each computes.
//!
//! Every operation is total. Where Rust would panic, the builder puts a check before the
//! operation, so compilers may evaluate any of them early, or for lanes that are switched off.

use crate::Scalar;

/// An operation on one scalar, with a result of the same type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum UnaryOp {
    /// `-a`, wrapping on integers.
    Neg,
    /// `!a`, on integers and `bool`.
    Not,
    /// The magnitude, wrapping on integers.
    Abs,
    /// The correctly rounded square root.
    Sqrt,
    /// Rounds down.
    Floor,
    /// Rounds up.
    Ceil,
    /// Rounds toward zero.
    Trunc,
    /// Rounds to the nearest integer, and a tie to the even one.
    RoundTiesEven,
    /// The identity on `bool`. As the condition of an `if`, marks the first branch as cold.
    Unlikely,
}

/// An operation on two scalars of one type, with a result of that type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum BinaryOp {
    /// `a + b`, wrapping on integers.
    Add,
    /// `a - b`, wrapping on integers.
    Sub,
    /// `a * b`, wrapping on integers.
    Mul,
    /// `a / b`.
    Div,
    /// `a % b`.
    Rem,
    /// The upper half of the full product of two integers.
    MulHigh,
    /// `a` if `a < b` or `b` is NaN, else `b`. So a NaN operand is ignored, and two zeros give `b`.
    Min,
    /// `a` if `a > b` or `b` is NaN, else `b`. So a NaN operand is ignored, and two zeros give `b`.
    Max,
    /// `a & b`.
    And,
    /// `a | b`.
    Or,
    /// `a ^ b`.
    Xor,
    /// `a << b`, with the count masked to the type's width.
    Shl,
    /// `a >> b`, with the count masked to the type's width; arithmetic on signed types.
    Shr,
}

/// A comparison of two scalars of one type. Only `Ne` holds for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum CompareOp {
    /// `a == b`.
    Eq,
    /// `a != b`.
    Ne,
    /// `a < b`.
    Lt,
    /// `a <= b`.
    Le,
    /// `a > b`.
    Gt,
    /// `a >= b`.
    Ge,
}

/// An atomic update of an `i32` or `u32` in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum AtomicOp {
    /// Adds the operand, wrapping.
    Add,
    /// Subtracts the operand, wrapping.
    Sub,
    /// Stores the bitwise and with the operand.
    And,
    /// Sets the operand's bits.
    Or,
    /// Flips the operand's bits.
    Xor,
    /// Stores the minimum of the old value and the operand.
    Min,
    /// Stores the maximum of the old value and the operand.
    Max,
    /// Stores the operand.
    Swap,
    /// Stores the operand if the old value is the expected one.
    CompareSwap,
}

/// The rule that maps an index outside a buffer to a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Edge {
    /// The nearest cell: `a a | a b c | c c`.
    Clamp,
    /// The buffer repeats: `b c | a b c | a b`.
    Wrap,
    /// The buffer repeats, every other copy reversed: `b a | a b c | c b`.
    Mirror,
}

/// Evaluates `$body` with the named operands as `f32` or `f64`, and gives its bits.
macro_rules! on_floats {
    ($ty:expr, |$($operand:ident),*| $body:expr) => {
        if $ty == Scalar::F32 {
            $(let $operand = f32::from_bits($operand as u32);)*
            u64::from($body.to_bits())
        } else {
            $(let $operand = f64::from_bits($operand);)*
            $body.to_bits()
        }
    };
}

impl UnaryOp {
    /// Every unary operation.
    pub const ALL: [Self; 9] = {
        use UnaryOp::*;
        [Neg, Not, Abs, Sqrt, Floor, Ceil, Trunc, RoundTiesEven, Unlikely]
    };

    /// Whether the operation exists on `ty`.
    pub fn accepts(self, ty: Scalar) -> bool {
        match self {
            Self::Neg | Self::Abs => ty != Scalar::Bool,
            Self::Not => !ty.is_float(),
            Self::Unlikely => ty == Scalar::Bool,
            _ => ty.is_float(),
        }
    }

    /// The result for the bits `a` of type `ty`.
    pub fn eval(self, ty: Scalar, a: u64) -> u64 {
        match self {
            Self::Unlikely => a,
            Self::Not if ty == Scalar::Bool => a ^ 1,
            Self::Not => ty.wrap(!ty.integer(a)),
            Self::Neg if ty.is_integer() => ty.wrap(-ty.integer(a)),
            Self::Abs if ty.is_integer() => ty.wrap(ty.integer(a).abs()),
            Self::Neg => on_floats!(ty, |a| -a),
            Self::Abs => on_floats!(ty, |a| a.abs()),
            Self::Sqrt => on_floats!(ty, |a| a.sqrt()),
            Self::Floor => on_floats!(ty, |a| a.floor()),
            Self::Ceil => on_floats!(ty, |a| a.ceil()),
            Self::Trunc => on_floats!(ty, |a| a.trunc()),
            Self::RoundTiesEven => on_floats!(ty, |a| a.round_ties_even()),
        }
    }
}

impl BinaryOp {
    /// Every binary operation.
    pub const ALL: [Self; 13] = {
        use BinaryOp::*;
        [Add, Sub, Mul, Div, Rem, MulHigh, Min, Max, And, Or, Xor, Shl, Shr]
    };

    /// Whether the primitive exists on `ty`.
    pub fn accepts(self, ty: Scalar) -> bool {
        match self {
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Min | Self::Max => {
                ty != Scalar::Bool
            }
            Self::And | Self::Or | Self::Xor => !ty.is_float(),
            Self::Rem | Self::MulHigh | Self::Shl | Self::Shr => ty.is_integer(),
        }
    }

    /// The result for the bits `a` and `b` of type `ty`. An integer divisor of zero counts as one.
    pub fn eval(self, ty: Scalar, a: u64, b: u64) -> u64 {
        if ty.is_float() {
            return on_floats!(ty, |a, b| match self {
                Self::Add => a + b,
                Self::Sub => a - b,
                Self::Mul => a * b,
                Self::Div => a / b,
                Self::Min if a < b || b.is_nan() => a,
                Self::Max if a > b || b.is_nan() => a,
                _ => b,
            });
        }
        let (a, b) = (ty.integer(a), ty.integer(b));
        let divisor = if b == 0 { 1 } else { b };
        let count = b as u32 & (ty.bits() - 1);
        ty.wrap(match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a.wrapping_mul(b),
            Self::Div => a / divisor,
            Self::Rem => a % divisor,
            Self::MulHigh => a.wrapping_mul(b) >> ty.bits(),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a << count,
            Self::Shr => a >> count,
        })
    }
}

impl CompareOp {
    /// Every comparison.
    pub const ALL: [Self; 6] = [Self::Eq, Self::Ne, Self::Lt, Self::Le, Self::Gt, Self::Ge];

    /// The result for the bits `a` and `b` of type `ty`.
    pub fn eval(self, ty: Scalar, a: u64, b: u64) -> bool {
        let order = match ty.is_float() {
            true => ty.float(a).partial_cmp(&ty.float(b)),
            false => Some(ty.integer(a).cmp(&ty.integer(b))),
        };
        order.map_or(self == Self::Ne, |order| match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::Le => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::Ge => order.is_ge(),
        })
    }
}

impl AtomicOp {
    /// The new value of a scalar whose value was `old`.
    pub fn eval(self, ty: Scalar, old: u64, operand: u64, expected: u64) -> u64 {
        let op = match self {
            Self::Add => BinaryOp::Add,
            Self::Sub => BinaryOp::Sub,
            Self::And => BinaryOp::And,
            Self::Or => BinaryOp::Or,
            Self::Xor => BinaryOp::Xor,
            Self::Min => BinaryOp::Min,
            Self::Max => BinaryOp::Max,
            Self::CompareSwap if old != expected => return old,
            Self::Swap | Self::CompareSwap => return operand,
        };
        op.eval(ty, old, operand)
    }
}

impl Edge {
    /// Every edge rule.
    pub const ALL: [Self; 3] = [Self::Clamp, Self::Wrap, Self::Mirror];

    /// The cell that `index` maps to on an axis of `len` cells; 0 if `len` is 0.
    #[inline]
    pub fn resolve(self, index: i32, len: u32) -> u32 {
        let (index, len) = (i64::from(index), i64::from(len.max(1)));
        if (0..len).contains(&index) {
            return index as u32;
        }
        (match self {
            Self::Clamp => index.clamp(0, len - 1),
            Self::Wrap => index.rem_euclid(len),
            Self::Mirror => {
                let phase = index.rem_euclid(2 * len);
                phase.min(2 * len - 1 - phase)
            }
        }) as u32
    }
}

/// `a * b + c` on floats, rounded once.
pub fn mul_add(ty: Scalar, a: u64, b: u64, c: u64) -> u64 {
    on_floats!(ty, |a, b, c| a.mul_add(b, c))
}

/// Rust's `as`. A `bool` converts as 0 or 1.
pub fn cast(from: Scalar, to: Scalar, bits: u64) -> u64 {
    match (from.is_float(), to) {
        _ if from == to => bits,
        (true, Scalar::F32) => (from.float(bits) as f32).to_bits().into(),
        (true, Scalar::F64) => from.float(bits).to_bits(),
        (true, _) => to.wrap((from.float(bits) as i128).clamp(to.bounds().0, to.bounds().1)),
        (false, Scalar::F32) => (from.integer(bits) as f32).to_bits().into(),
        (false, Scalar::F64) => (from.integer(bits) as f64).to_bits(),
        (false, _) => to.wrap(from.integer(bits)),
    }
}

impl Scalar {
    /// The bits of `number as` this type.
    pub fn encode(self, number: f64) -> u64 {
        cast(Self::F64, self, number.to_bits())
    }
}

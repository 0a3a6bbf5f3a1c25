//! Rust's operators on typed values.

use std::ops;

use super::{Bits, Integer, Number, Operand, Val, with_builder};
use crate::op::{BinaryOp, UnaryOp};

/// Implements operators by the builder's method `$build`, for the types in `$bound` and with each of
/// `$scalars` on the left.
macro_rules! operators {
    ($build:ident, $bound:ident $scalars:tt: $($op:ident $method:ident $assign:ident $update:ident $ir:ident;)*) => {$(
        impl<T: $bound, R: Operand<T>> ops::$op<R> for Val<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, right: R) -> Self {
                let right = right.operand().value();
                Self::wrap(with_builder(|b| b.$build(BinaryOp::$ir, self.value(), right)))
            }
        }

        /// Rebinds the handle. A value that changes inside a kernel's branch or loop is a
        /// [`Var`](crate::typed::Var).
        impl<T: $bound, R: Operand<T>> ops::$assign<R> for Val<T> {
            #[track_caller]
            fn $update(&mut self, right: R) {
                *self = ops::$op::$method(*self, right);
            }
        }

        operators!(@scalar_first $scalars $op $method);
    )*};
    (@scalar_first [$($scalar:ident)*] $op:ident $method:ident) => {$(
        impl ops::$op<Val<$scalar>> for $scalar {
            type Output = Val<$scalar>;

            #[track_caller]
            fn $method(self, right: Val<$scalar>) -> Self::Output {
                ops::$op::$method(Val::<$scalar>::new(self), right)
            }
        }

        impl<const N: usize> ops::$op<Val<[$scalar; N]>> for $scalar {
            type Output = Val<[$scalar; N]>;

            #[track_caller]
            fn $method(self, right: Val<[$scalar; N]>) -> Self::Output {
                ops::$op::$method(Self::Output::splat(self), right)
            }
        }

        impl<const N: usize> ops::$op<Val<[$scalar; N]>> for Val<$scalar> {
            type Output = Val<[$scalar; N]>;

            #[track_caller]
            fn $method(self, right: Val<[$scalar; N]>) -> Self::Output {
                ops::$op::$method(Self::Output::splat(self), right)
            }
        }
    )*};
}

pub(crate) use operators;

operators! { binary_primitive, Number [i8 i16 i32 i64 u8 u16 u32 u64 isize usize f32 f64]:
    Add add AddAssign add_assign Add;
    Sub sub SubAssign sub_assign Sub;
    Mul mul MulAssign mul_assign Mul;
    Div div DivAssign div_assign Div;
}

operators! { binary_primitive, Bits [bool i8 i16 i32 i64 u8 u16 u32 u64 isize usize]:
    BitAnd bitand BitAndAssign bitand_assign And;
    BitOr bitor BitOrAssign bitor_assign Or;
    BitXor bitxor BitXorAssign bitxor_assign Xor;
}

operators! { binary_primitive, Integer [i8 i16 i32 i64 u8 u16 u32 u64 isize usize]:
    Shl shl ShlAssign shl_assign Shl;
    Shr shr ShrAssign shr_assign Shr;
}

impl<T: Number> ops::Neg for Val<T> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self.unary(UnaryOp::Neg)
    }
}

impl<T: Bits> ops::Not for Val<T> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self.unary(UnaryOp::Not)
    }
}

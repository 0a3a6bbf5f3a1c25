//! Methods of Rust's number types that are short compositions of the library's functions.

use crate::Primitive;
use crate::op::BinaryOp;
use crate::typed::{
    Integer, IntegerLane, IntoVal, NumberLane, Operand, Val, library, with_builder,
};

impl<T: Integer> Val<T> {
    /// The same as `<<`.
    #[track_caller]
    pub fn wrapping_shl(self, count: impl Operand<T::With<u32>>) -> Self {
        let count = count.operand().value();
        Self::wrap(with_builder(|b| b.binary(BinaryOp::Shl, self.value(), count)))
    }

    /// The same as `>>`.
    #[track_caller]
    pub fn wrapping_shr(self, count: impl Operand<T::With<u32>>) -> Self {
        let count = count.operand().value();
        Self::wrap(with_builder(|b| b.binary(BinaryOp::Shr, self.value(), count)))
    }

    /// The same as [`abs`](Self::abs).
    #[track_caller]
    pub fn wrapping_abs(self) -> Self {
        self.abs()
    }

    /// The same as [`pow`](Self::pow).
    #[track_caller]
    pub fn wrapping_pow(self, exponent: impl Operand<T::With<u32>>) -> Self {
        self.pow(exponent)
    }

    /// Whether `self > 0`.
    #[track_caller]
    pub fn is_positive(self) -> Val<T::With<bool>> {
        self.gt(Self::number(0.0))
    }

    /// Whether `self < 0`.
    #[track_caller]
    pub fn is_negative(self) -> Val<T::With<bool>> {
        self.lt(Self::number(0.0))
    }

    /// Reinterprets the bits as unsigned.
    #[track_caller]
    pub fn cast_unsigned(self) -> Val<T::With<<T::Lane as IntegerLane>::Unsigned>> {
        self.cast()
    }

    /// The wrapped sum, and whether it wrapped.
    #[track_caller]
    pub fn overflowing_add(self, other: impl Operand<T>) -> (Self, Val<T::With<bool>>) {
        (self + other, (self + other).ne(self.saturating_add(other)))
    }

    /// The wrapped difference, and whether it wrapped.
    #[track_caller]
    pub fn overflowing_sub(self, other: impl Operand<T>) -> (Self, Val<T::With<bool>>) {
        (self - other, (self - other).ne(self.saturating_sub(other)))
    }

    /// The wrapped product, and whether it wrapped.
    #[track_caller]
    pub fn overflowing_mul(self, other: impl Operand<T>) -> (Self, Val<T::With<bool>>) {
        let (product, ty) = (self * other, T::Lane::SCALAR);
        let sign = match ty.is_signed() {
            true => product >> Self::number(f64::from(ty.bits() - 1)),
            false => Self::number(0.0),
        };
        (product, self.mul_high(other).ne(sign))
    }
}

/// Methods that Rust has only on unsigned integers.
impl<I: IntegerLane<Unsigned = I>> Val<I> {
    /// Whether `self` is a multiple of `divisor`. Zero is a multiple of every number, and the only
    /// multiple of zero.
    #[track_caller]
    pub fn is_multiple_of(self, divisor: impl IntoVal<I>) -> Val<bool> {
        let (divisor, [zero, one]) = (divisor.into_val(), [0.0, 1.0].map(Self::number));
        let is = |a: Self, b: Self| Val::<bool>::wrap(a.eq(b).value());
        library(|_| is(is(divisor, zero).select(self, self % divisor.max(one)), zero))
    }

    /// The smallest multiple of `divisor` that is at least `self`. It fails the launch where `/` does.
    #[track_caller]
    pub fn next_multiple_of(self, divisor: impl Operand<I>) -> Self {
        self.div_ceil(divisor) * divisor
    }

    /// The smallest power of two that is at least `self`, or 0 on overflow.
    #[track_caller]
    pub fn next_power_of_two(self) -> Self {
        library(|_| {
            let one = Self::number(1.0);
            let steps = (0..I::SCALAR.bits().ilog2()).map(|step| f64::from(1 << step));
            steps.fold(self.max(one) - one, |bits, step| bits | bits >> Self::number(step)) + one
        })
    }
}

macro_rules! signed {
    ($($unsigned:ident $signed:ident)*) => {$(
        impl Val<$unsigned> {
            /// Reinterprets the bits as signed.
            #[track_caller]
            pub fn cast_signed(self) -> Val<$signed> {
                self.cast()
            }
        }
    )*};
}

signed!(u8 i8 u16 i16 u32 i32 u64 i64 usize isize);

#[track_caller]
fn split<N: NumberLane, Bits: IntegerLane, const LEN: usize>(
    number: Val<N>,
    order: fn(usize, usize) -> usize,
) -> Val<[u8; LEN]> {
    library(|_| {
        let bits = Val::<Bits>::wrap(number.bitcast::<Bits>().value());
        let byte = |at| (bits >> Val::<Bits>::number(8.0 * order(at, LEN) as f64)).cast::<u8>();
        Val::from_fields(&std::array::from_fn::<_, LEN, _>(|at| byte(at).value()))
    })
}

#[track_caller]
fn join<N: NumberLane, Bits: IntegerLane, const LEN: usize>(
    bytes: Val<[u8; LEN]>,
    order: fn(usize, usize) -> usize,
) -> Val<N> {
    library(|_| {
        let shifts = std::array::from_fn(|at| Val::<Bits>::number(8.0 * order(at, LEN) as f64));
        let placed = bytes.cast::<Bits>() << Val::from_array(shifts);
        Val::wrap(placed.reduce_lanes(|a, b| a | b).bitcast::<N>().value())
    })
}

macro_rules! bytes {
    ($($number:ident $bits:ident $len:literal)*) => {$(
        impl Val<$number> {
            bytes!(@order $bits $len to_le_bytes from_le_bytes "least" |at, _| at);
            bytes!(@order $bits $len to_be_bytes from_be_bytes "most" |at, len| len - 1 - at);
        }
    )*};
    (@order $bits:ident $len:literal $to:ident $from:ident $first:literal $order:expr) => {
        #[doc = concat!("The bytes, the ", $first, " significant first.")]
        #[track_caller]
        pub fn $to(self) -> Val<[u8; $len]> {
            split::<_, $bits, $len>(self, $order)
        }

        #[doc = concat!("The number with these bytes, the ", $first, " significant first.")]
        #[track_caller]
        pub fn $from(bytes: impl IntoVal<[u8; $len]>) -> Self {
            join::<_, $bits, $len>(bytes.into_val(), $order)
        }
    };
}

bytes!(i16 u16 2 u16 u16 2 i32 u32 4 u32 u32 4 f32 u32 4 i64 u64 8 u64 u64 8 f64 u64 8);

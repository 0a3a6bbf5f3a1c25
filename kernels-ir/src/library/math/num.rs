//! The scalar handle that the algorithms operate on.
//!
//! A [`Num`]'s type is a build-time value, so one function handles both float types or all integer
//! types. A literal takes the type of the other operand.

use std::ops;

use crate::op::{BinaryOp, CompareOp, UnaryOp};
use crate::typed::{Val, flow, with_builder};
use crate::{Place, Precision, Scalar, Type, Value};

/// The accuracy that a function must have, from highest to lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Accuracy {
    /// Any function of `f64`.
    Double,
    Full,
    Relaxed,
    Native,
}

impl Accuracy {
    pub fn new(ty: Scalar, precision: Precision) -> Self {
        match precision {
            _ if ty == Scalar::F64 => Self::Double,
            Precision::Full => Self::Full,
            Precision::Relaxed => Self::Relaxed,
        }
    }

    pub fn is_precise(self) -> bool {
        self <= Self::Full
    }
}

/// A polynomial's coefficients by ascending degree, for each [`Accuracy`]. The last entry also applies to
/// lower accuracies.
pub struct Polynomial(pub &'static [&'static [f64]]);

impl Polynomial {
    pub fn coefficients(&self, accuracy: Accuracy) -> &'static [f64] {
        self.0[(accuracy as usize).min(self.0.len() - 1)]
    }

    pub fn eval(&self, x: Num, accuracy: Accuracy) -> Num {
        x.polynomial(self.coefficients(accuracy).iter().copied())
    }

    /// `x + x^3 P(x^2)`.
    pub fn eval_odd(&self, x: Num, accuracy: Accuracy) -> Num {
        let square = x * x;
        (square * x).mul_add(self.eval(square, accuracy), x)
    }
}

/// A constant as an unevaluated sum of three floats of decreasing magnitude.
pub struct SplitConstant {
    pub single: [f64; 3],
    pub double: [f64; 3],
}

impl SplitConstant {
    pub fn terms_for(&self, x: Num) -> [f64; 3] {
        x.by_width(self.single, self.double)
    }
}

/// A scalar of the kernel that is being built.
#[derive(Clone, Copy, Debug)]
pub struct Num {
    pub value: Value,
    pub ty: Scalar,
}

/// A [`Num`], or a literal that converts to one.
pub trait NumOperand: Copy {
    fn to_num(self, ty: Scalar) -> Num;

    fn ty(self) -> Option<Scalar> {
        None
    }
}

impl NumOperand for Num {
    fn to_num(self, _: Scalar) -> Num {
        self
    }

    fn ty(self) -> Option<Scalar> {
        Some(self.ty)
    }
}

impl NumOperand for f64 {
    fn to_num(self, ty: Scalar) -> Num {
        Num::emit(ty, |b| b.number(ty, self))
    }
}

/// Integers wrap to the type.
impl NumOperand for i64 {
    fn to_num(self, ty: Scalar) -> Num {
        let bits = crate::op::cast(Scalar::I64, ty, self as u64);
        Num::emit(ty, |b| b.constant_from_bits(ty, bits))
    }
}

macro_rules! methods {
    ($($unary:ident $unary_op:ident)*; $($binary:ident $binary_op:ident)*; $($test:ident $test_op:ident)*) => {
        $(pub fn $unary(self) -> Self {
            self.unary(UnaryOp::$unary_op)
        })*
        $(pub fn $binary(self, other: impl NumOperand) -> Self {
            self.binary(BinaryOp::$binary_op, other.to_num(self.ty))
        })*
        $(pub fn $test(self, other: impl NumOperand) -> Self {
            let other = other.to_num(self.ty).value;
            Self::emit(Scalar::Bool, |b| b.compare(CompareOp::$test_op, self.value, other))
        })*
    };
}

/// The builder's primitives.
impl Num {
    methods! {
        abs Abs sqrt Sqrt floor Floor ceil Ceil trunc Trunc round_ties_even RoundTiesEven;
        min Min max Max mul_high MulHigh;
        eq Eq ne Ne lt Lt le Le gt Gt ge Ge
    }

    fn emit(
        ty: Scalar,
        body: impl FnOnce(&mut crate::Builder) -> Result<Value, crate::BuildError>,
    ) -> Self {
        Self { value: with_builder(body), ty }
    }

    fn unary(self, op: UnaryOp) -> Self {
        Self::emit(self.ty, |b| b.unary(op, self.value))
    }

    fn binary(self, op: BinaryOp, other: Self) -> Self {
        Self::emit(self.ty, |b| b.binary(op, self.value, other.value))
    }

    pub fn mul_add(self, factor: impl NumOperand, addend: impl NumOperand) -> Self {
        let (factor, addend) = (factor.to_num(self.ty), addend.to_num(self.ty));
        Self::emit(self.ty, |b| b.mul_add(self.value, factor.value, addend.value))
    }

    /// Propagates NaN.
    pub fn clamp(self, low: impl NumOperand, high: impl NumOperand) -> Self {
        let (low, high) = (low.to_num(self.ty), high.to_num(self.ty));
        Self::emit(self.ty, |b| b.clamp(self.value, low.value, high.value))
    }

    /// `then` or `otherwise` must be a `Num`, which determines the result type.
    pub fn select(self, then: impl NumOperand, otherwise: impl NumOperand) -> Self {
        let ty = then.ty().or(otherwise.ty()).unwrap_or(self.ty);
        let (then, otherwise) = (then.to_num(ty), otherwise.to_num(ty));
        Self::emit(ty, |b| b.select(self.value, then.value, otherwise.value))
    }

    pub fn cast(self, ty: Scalar) -> Self {
        Self::emit(ty, |b| b.cast(self.value, ty))
    }

    pub fn bitcast(self, ty: Scalar) -> Self {
        if ty == self.ty { self } else { Self::emit(ty, |b| b.bitcast(self.value, ty)) }
    }

    /// Uses `self` as an index into `table`, which holds the bits of scalars of type `ty`.
    pub fn lookup_table(self, ty: Scalar, table: impl IntoIterator<Item = u64>) -> Self {
        let entry = |bits: u64| bits.to_le_bytes().into_iter().take(ty.size());
        let bytes: Vec<u8> = table.into_iter().flat_map(entry).collect();
        Self::emit(ty, |b| {
            let shape = Type::Vector(ty, (bytes.len() / ty.size()) as u32);
            let table = b.constant_from_bytes(shape, &bytes)?;
            b.index(table, self.value)
        })
    }

    /// The value of `self`, if it is a build-time constant.
    pub fn constant_value(self) -> Option<f64> {
        let bits = with_builder(|b| Ok(b.constant_bits(self.value)))?;
        Some(f64::from_bits(crate::op::cast(self.ty, Scalar::F64, bits)))
    }

    pub fn condition(self) -> Val<bool> {
        Val::wrap(self.value)
    }

    /// A literal of this type.
    pub fn constant(self, literal: impl NumOperand) -> Self {
        literal.to_num(self.ty)
    }

    /// The size in bits.
    pub fn width(self) -> i64 {
        self.ty.bits().into()
    }

    pub fn unsigned(self) -> Self {
        self.bitcast(self.ty.unsigned())
    }
}

/// The layout of floats.
impl Num {
    /// `single` for an `f32` and `double` for an `f64`.
    pub fn by_width<T>(self, single: T, double: T) -> T {
        if self.width() == 32 { single } else { double }
    }

    /// The number of stored bits in the significand.
    pub fn mantissa_bits(self) -> i64 {
        self.by_width(23, 52)
    }

    pub fn bias(self) -> i64 {
        self.by_width(127, 1023)
    }

    /// The bits that `number` has in this type.
    pub fn encode(self, number: f64) -> i64 {
        self.ty.encode(number) as i64
    }

    /// A constant whose sum with a small float is rounded to an integer, which is left in the low bits.
    pub fn rounding_bias(self) -> f64 {
        1.5 * pow2(self.mantissa_bits())
    }

    /// The bits, as a signed integer.
    pub fn bits(self) -> Self {
        self.bitcast(self.by_width(Scalar::I32, Scalar::I64))
    }

    /// The float with these bits.
    pub fn float(self) -> Self {
        self.bitcast(self.by_width(Scalar::F32, Scalar::F64))
    }

    /// Shifts the low bits of `self` into a float's exponent field.
    pub fn as_exponent(self) -> Self {
        (self << self.mantissa_bits()).float()
    }

    /// The bits of `self`, masked to the sign bit.
    pub fn sign_bit(self) -> Self {
        self.bits() & (1 << (self.width() - 1))
    }

    /// Negated if the top bit of `sign` is set.
    pub fn flip_sign(self, sign: Self) -> Self {
        (self.bits() ^ sign.sign_bit()).float()
    }

    /// Whether `self` is NaN or outside `low..high`, in one comparison. Both bounds must be positive.
    pub fn is_out_of_range(self, low: f64, high: f64) -> Self {
        let (min_signed, low, high) =
            (i64::MIN >> (64 - self.width()), self.encode(low), self.encode(high));
        (self.bits() + min_signed.wrapping_sub(low)).gt(min_signed + (high - low - 1))
    }

    /// The smallest positive normal number.
    pub fn min_normal(self) -> f64 {
        pow2(1 - self.bias())
    }

    /// Horner's rule, with the lowest coefficient first.
    pub fn polynomial(self, coefficients: impl DoubleEndedIterator<Item = f64>) -> Self {
        let terms = coefficients.rev().map(|coefficient| self.constant(coefficient));
        terms.reduce(|sum, term| sum.mul_add(self, term)).unwrap_or(self)
    }

    /// The rounded product and its rounding error.
    pub fn exact_product(self, other: impl NumOperand) -> (Self, Self) {
        let product = self * other;
        (product, self.mul_add(other, -product))
    }

    /// The rounded sum and its rounding error (Fast2Sum). The exponent of `smaller` must not exceed
    /// that of `self`, unless `self` is a multiple of the ULP of `smaller`.
    pub fn exact_sum(self, smaller: Self) -> (Self, Self) {
        let sum = self + smaller;
        (sum, (self - sum) + smaller)
    }
}

/// `2^exponent`, which must be a normal `f64`.
pub fn pow2(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

macro_rules! operators {
    ($($op:ident $method:ident $ir:ident,)*) => {$(
        impl<R: NumOperand> ops::$op<R> for Num {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                self.binary(BinaryOp::$ir, right.to_num(self.ty))
            }
        }

        impl ops::$op<Num> for f64 {
            type Output = Num;

            fn $method(self, right: Num) -> Num {
                self.to_num(right.ty).binary(BinaryOp::$ir, right)
            }
        }
    )*};
}

operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr Shr,
}

impl ops::Neg for Num {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(UnaryOp::Neg)
    }
}

impl ops::Not for Num {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(UnaryOp::Not)
    }
}

/// A [`Num`] that branches and loops can assign.
#[derive(Clone, Copy)]
pub struct NumLocal(Place, Scalar);

impl NumLocal {
    pub fn new(initial: Num) -> Self {
        Self(with_builder(|b| b.local(initial.value)), initial.ty)
    }

    pub fn get(self) -> Num {
        Num::emit(self.1, |b| b.get(self.0))
    }

    pub fn set(self, new: Num) {
        with_builder(|b| b.set(self.0, new.value));
    }
}

/// Returns `fast_result`, or the result of `slow_path` in the lanes where `is_unlikely` is true. The
/// code of `slow_path` is skipped if no lane needs it.
pub fn patch_unlikely<const N: usize>(
    is_unlikely: Num,
    fast_result: [Num; N],
    slow_path: impl FnOnce() -> [Num; N],
) -> [Num; N] {
    let locals = fast_result.map(NumLocal::new);
    flow::if_(is_unlikely.unary(UnaryOp::Unlikely).condition(), || {
        locals.iter().zip(slow_path()).for_each(|(local, new)| local.set(new));
    });
    locals.map(NumLocal::get)
}

/// Applies `body` to `state` for as long as `condition` holds.
pub fn iterate<const N: usize>(
    state: [Num; N],
    condition: impl FnOnce([Num; N]) -> Num,
    body: impl FnOnce([Num; N]) -> [Num; N],
) -> [Num; N] {
    let locals = state.map(NumLocal::new);
    flow::while_(
        || condition(locals.map(NumLocal::get)).condition(),
        |_| {
            locals
                .iter()
                .zip(body(locals.map(NumLocal::get)))
                .for_each(|(local, new)| local.set(new))
        },
    );
    locals.map(NumLocal::get)
}

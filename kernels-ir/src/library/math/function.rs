//! The list of the library's functions, from which the typed methods, the enum and the names are
//! generated.

use std::f64::consts::{FRAC_1_PI, PI};
use std::fmt;
use std::str::FromStr;

use super::declare::{functions, lanewise, methods, native_doc};
use super::definition::VectorResult::{Each, One};
use super::definition::{FunctionBody, FunctionDefinition, elementwise};
use super::{
    Matrix, exact, exponential, geometry, integer, logarithm, power, random, special, trigonometry,
};
use crate::core::error::UnknownFunction;
use crate::typed::{Float, Integer, IntegerLane, Number, Operand, Val, with_builder};
use crate::{Element, Rgb565, Scalar, Value, f16};

/// Evaluates `$body` if the first argument is a matrix, with `$matrix` as its type.
macro_rules! on_matrix {
    ($first:ident, $matrix:ident => $body:expr) => {
        on_matrix!($first, $matrix => $body, 2 3 4)
    };
    ($first:ident, $matrix:ident => $body:expr, $($size:literal)*) => {
        $(if *$first == Matrix::<$size>::ty() {
            type $matrix = Matrix<$size>;
            Some($body.value())
        } else)* {
            None
        }
    };
}

/// An argument of a typed function. The build fails if the type of `value` is not `T`.
fn arg<T: Element>(value: Value) -> Val<T> {
    Val::from_value(value)
}

functions! {
    accuracy, first;

    lanewise Float if Scalar::is_float => {
        /// `e^self`.
        Exp exp / NativeExp native_exp(x) = exponential::exp(x, accuracy);
        /// `2^self`.
        Exp2 exp2 / NativeExp2 native_exp2(x) = exponential::exp2(x, accuracy);
        /// `10^self`.
        Exp10 exp10 / NativeExp10 native_exp10(x) = exponential::exp10(x, accuracy);
        /// `e^self - 1`, accurate near zero too.
        ExpM1 exp_m1 / NativeExpM1 native_exp_m1(x) = exponential::exp_m1(x, accuracy);
        /// The natural logarithm.
        Ln ln / NativeLn native_ln(x) = logarithm::ln(x, accuracy);
        /// The logarithm to base 2.
        Log2 log2 / NativeLog2 native_log2(x) = logarithm::log2(x, accuracy);
        /// The logarithm to base 10.
        Log10 log10 / NativeLog10 native_log10(x) = logarithm::log10(x, accuracy);
        /// The logarithm to `base`.
        Log log(x, base) = logarithm::log(x, base, accuracy);
        /// `ln(1 + self)`, accurate near zero too.
        Ln1p ln_1p / NativeLn1p native_ln_1p(x) = logarithm::ln_1p(x, accuracy);

        /// `self^exponent`, with the special cases of C's `pow`.
        Powf powf / NativePowf native_powf(x, exponent) = power::powf(x, exponent, accuracy);
        /// `self^exponent`, or NaN if `self` is negative.
        Powr powr / NativePowr native_powr(x, exponent) = power::powr(x, exponent, accuracy);
        /// `self^exponent`. A small constant exponent becomes a few multiplications.
        Powi powi(x, exponent: i32) = power::powi(x, exponent, accuracy);
        /// The root of `degree`, or NaN for degree 0 and for an even root of a negative number.
        Rootn rootn / NativeRootn native_rootn(x, degree: i32) = power::rootn(x, degree, accuracy);
        /// The cube root.
        Cbrt cbrt / NativeCbrt native_cbrt(x) = power::cbrt(x, accuracy);
        /// `1 / sqrt(self)`.
        Rsqrt rsqrt / NativeRsqrt native_rsqrt(x) = power::rsqrt(x, accuracy);
        /// `1 / self`.
        Recip recip / NativeRecip native_recip(x) = 1.0 / x;
        /// An alias of `sqrt`, which is one instruction.
        NativeSqrt native_sqrt(x) = x.sqrt();
        /// An alias of `/`, which is one instruction.
        NativeDivide native_divide(x, divisor) = x / divisor;
        /// `sqrt(self^2 + other^2)`, without intermediate overflow or underflow.
        Hypot hypot / NativeHypot native_hypot(x, other) = geometry::hypot(x, other, accuracy);

        /// The sine, of radians.
        Sin sin / NativeSin native_sin(x) = trigonometry::sin(x, accuracy);
        /// The cosine, of radians.
        Cos cos / NativeCos native_cos(x) = trigonometry::cos(x, accuracy);
        /// The tangent, of radians.
        Tan tan / NativeTan native_tan(x) = trigonometry::tan(x, accuracy);
        /// `sin(pi self)`.
        SinPi sin_pi / NativeSinPi native_sin_pi(x) = trigonometry::sin_pi(x, accuracy);
        /// `cos(pi self)`.
        CosPi cos_pi / NativeCosPi native_cos_pi(x) = trigonometry::cos_pi(x, accuracy);
        /// `tan(pi self)`.
        TanPi tan_pi / NativeTanPi native_tan_pi(x) = trigonometry::tan_pi(x, accuracy);
        /// The arcsine, in radians.
        Asin asin / NativeAsin native_asin(x) = trigonometry::asin(x, accuracy);
        /// The arccosine, in radians.
        Acos acos / NativeAcos native_acos(x) = trigonometry::acos(x, accuracy);
        /// The arctangent, in radians.
        Atan atan / NativeAtan native_atan(x) = trigonometry::atan(x, accuracy);
        /// The angle of the point `(x, self)`, from `-pi` to `pi`.
        Atan2 atan2 / NativeAtan2 native_atan2(y, x) = trigonometry::atan2(y, x, accuracy);
        /// `asin(self) / pi`.
        AsinPi asin_pi / NativeAsinPi native_asin_pi(x) = trigonometry::asin(x, accuracy) * FRAC_1_PI;
        /// `acos(self) / pi`.
        AcosPi acos_pi / NativeAcosPi native_acos_pi(x) = trigonometry::acos(x, accuracy) * FRAC_1_PI;
        /// `atan(self) / pi`.
        AtanPi atan_pi / NativeAtanPi native_atan_pi(x) = trigonometry::atan(x, accuracy) * FRAC_1_PI;
        /// `atan2(self, x) / pi`.
        Atan2Pi atan2_pi / NativeAtan2Pi native_atan2_pi(y, x) =
            trigonometry::atan2(y, x, accuracy) * FRAC_1_PI;
        /// Radians as degrees.
        ToDegrees to_degrees(x) = x * (180.0 / PI);
        /// Degrees as radians.
        ToRadians to_radians(x) = x * (PI / 180.0);

        /// The hyperbolic sine.
        Sinh sinh / NativeSinh native_sinh(x) = exponential::sinh(x, accuracy);
        /// The hyperbolic cosine.
        Cosh cosh / NativeCosh native_cosh(x) = exponential::cosh(x, accuracy);
        /// The hyperbolic tangent.
        Tanh tanh / NativeTanh native_tanh(x) = exponential::tanh(x, accuracy);
        /// The inverse hyperbolic sine.
        Asinh asinh / NativeAsinh native_asinh(x) = logarithm::asinh(x, accuracy);
        /// The inverse hyperbolic cosine.
        Acosh acosh / NativeAcosh native_acosh(x) = logarithm::acosh(x, accuracy);
        /// The inverse hyperbolic tangent.
        Atanh atanh / NativeAtanh native_atanh(x) = logarithm::atanh(x, accuracy);

        /// The error function.
        Erf erf(x) = special::erf(x, accuracy);
        /// `1 - erf(self)`, accurate for large values too.
        Erfc erfc(x) = special::erfc(x, accuracy);
        /// The gamma function.
        Gamma gamma(x) = special::gamma(x, accuracy);
        /// `ln(|gamma(self)|)`.
        Lgamma lgamma(x) = special::ln_gamma(x, accuracy);
        /// -1 where `gamma(self)` is negative, else 1.
        GammaSign gamma_sign(x) -> i32 = special::gamma_sign(x);

        /// Rounds to the nearest integer, with ties away from zero.
        Round round(x) = exact::round(x);
        /// `self - trunc(self)`.
        Fract fract(x) = x - x.trunc();
        /// `self - floor(self)`, kept below 1, as `fract` is in shading languages.
        FractFloor fract_floor(x) = exact::fract_floor(x);
        /// The fraction of C's `modf`: it has the sign of `self`, and is zero for an infinity.
        ModfFraction modf_fraction(x) = exact::modf_fraction(x);
        /// `self % divisor`: exact, with the sign of `self`.
        Fmod fmod(x, divisor) = exact::fmod(x, divisor);
        /// `self - n divisor` exactly, where `n` is the nearest integer to the quotient, or the
        /// even one in a tie.
        Remainder remainder(x, divisor) = exact::remquo(x, divisor)[0];
        /// The low three bits of the magnitude of `remainder`'s `n`, with its sign.
        RemainderQuotient remainder_quotient(x, divisor) -> i32 = exact::remquo(x, divisor)[1];
        /// The magnitude of `self` with the sign of `sign`.
        Copysign copysign(x, sign) = exact::copysign(x, sign);
        /// 1 or -1 according to the sign. Returns a zero or NaN unchanged.
        Sign sign(x) = exact::sign(x);
        /// `self - other` if that is positive, else 0.
        Fdim fdim(x, other) = exact::fdim(x, other);
        /// The next float in the direction of `toward`.
        NextAfter next_after(x, toward) = exact::next_after(x, toward);
        /// The smallest float greater than `self`.
        NextUp next_up(x) = exact::next_after(x, x.constant(f64::INFINITY));
        /// The largest float less than `self`.
        NextDown next_down(x) = exact::next_after(x, x.constant(f64::NEG_INFINITY));
        /// `self 2^exponent`, rounded once.
        Ldexp ldexp(x, exponent: i32) = exact::ldexp(x, exponent);
        /// The fraction of C's `frexp`, whose magnitude is from 0.5 up to but not including 1.
        FrexpFraction frexp_fraction(x) = exact::frexp_fraction(x);
        /// The exponent of C's `frexp`; 0 for a zero, an infinity or NaN.
        FrexpExponent frexp_exponent(x) -> i32 = exact::frexp_exponent(x);
        /// `floor(log2(|self|))`, exactly.
        Logb logb(x) = exact::logb(x);
        /// `logb` as an integer: `i32::MIN` for a zero, and `i32::MAX` for an infinity or NaN.
        Ilogb ilogb(x) -> i32 = exact::ilogb(x);

        /// Whether this is NaN.
        IsNan is_nan(x) -> bool = x.ne(x);
        /// Whether this is neither infinite nor NaN.
        IsFinite is_finite(x) -> bool = exact::is_finite(x);
        /// Whether this is either infinity.
        IsInfinite is_infinite(x) -> bool = x.abs().eq(f64::INFINITY);
        /// Whether this is finite, and neither zero nor subnormal.
        IsNormal is_normal(x) -> bool = exact::is_normal(x);
        /// Whether this is subnormal.
        IsSubnormal is_subnormal(x) -> bool = exact::is_subnormal(x);
        /// Whether the sign bit is set.
        IsSignNegative is_sign_negative(x) -> bool = x.bits().lt(0);
        /// Whether the sign bit is clear.
        IsSignPositive is_sign_positive(x) -> bool = x.bits().ge(0);

        /// `self + (other - self) t`.
        Mix mix(x, other, t) = (other - x).mul_add(t, x);
        /// 0 if `self < edge`, else 1.
        Step step(x, edge) = x.lt(edge).select(x.constant(0.0), 1.0);
        /// 0 up to `low`, 1 from `high`, and a smooth cubic between them.
        Smoothstep smoothstep(x, low, high) = geometry::smoothstep(x, low, high);
        /// A number from 0 to 1 as a byte: `trunc(clamp(255 self + 0.5, 0, 255))`. NaN becomes 0.
        ToUnorm8 to_unorm8(x) -> u8 = x.mul_add(255.0, 0.5).cast(Scalar::U8);
    }

    lanewise Number if |scalar| scalar != Scalar::Bool => {
        /// 1 or -1 according to the sign. Returns an integer zero or a NaN unchanged.
        Signum signum(x) = if x.ty.is_float() { exact::signum(x) } else { integer::signum(x) };
        /// The non-negative remainder. On integers, fails the launch where `%` does.
        RemEuclid rem_euclid(x, divisor) = integer::rem_euclid(x, divisor);
        /// The quotient that corresponds to `rem_euclid`.
        DivEuclid div_euclid(x, divisor) = integer::div_euclid(x, divisor);
    }

    lanewise Integer if Scalar::is_integer => {
        /// An alias of `+`.
        WrappingAdd wrapping_add(x, other) = x + other;
        /// An alias of `-`.
        WrappingSub wrapping_sub(x, other) = x - other;
        /// An alias of `*`.
        WrappingMul wrapping_mul(x, other) = x * other;
        /// An alias of unary `-`.
        WrappingNeg wrapping_neg(x) = -x;
        /// The sum, clamped to the type's range.
        SaturatingAdd saturating_add(x, other) = integer::saturating_add(x, other);
        /// The difference, clamped to the type's range.
        SaturatingSub saturating_sub(x, other) = integer::saturating_sub(x, other);
        /// The product, clamped to the type's range.
        SaturatingMul saturating_mul(x, other) = integer::saturating_mul(x, other);
        /// The magnitude of the difference.
        AbsDiff abs_diff(x, other) -> <T::Lane as IntegerLane>::Unsigned = integer::abs_diff(x, other);
        /// The magnitude, which cannot overflow.
        UnsignedAbs unsigned_abs(x) -> <T::Lane as IntegerLane>::Unsigned = x.abs().unsigned();
        /// The mean, rounded toward zero, without overflow.
        Midpoint midpoint(x, other) = integer::midpoint(x, other);
        /// The mean, rounded up, without overflow.
        AverageUp average_up(x, other) = integer::average_up(x, other);
        /// The quotient, rounded up. Fails the launch where `/` does.
        DivCeil div_ceil(x, divisor) = integer::div_ceil(x, divisor);
        /// `self^exponent`, wrapping.
        Pow pow(x, exponent: u32) = integer::pow(x, exponent);
        /// `floor(log2(self))`. Fails the launch unless `self` is positive.
        Ilog2 ilog2(x) -> u32 = integer::ilog2(x);
        /// Whether this is a power of two.
        IsPowerOfTwo is_power_of_two(x) -> bool = integer::is_power_of_two(x);
        /// The number of set bits.
        CountOnes count_ones(x) -> u32 = integer::count_ones(x);
        /// The number of clear bits.
        CountZeros count_zeros(x) -> u32 = integer::count_ones(!x);
        /// The number of clear bits above the highest set one.
        LeadingZeros leading_zeros(x) -> u32 = integer::leading_zeros(x);
        /// The number of set bits above the highest clear one.
        LeadingOnes leading_ones(x) -> u32 = integer::leading_zeros(!x);
        /// The number of clear bits below the lowest set one.
        TrailingZeros trailing_zeros(x) -> u32 = integer::trailing_zeros(x);
        /// The number of set bits below the lowest clear one.
        TrailingOnes trailing_ones(x) -> u32 = integer::trailing_zeros(!x);
        /// Rotates the bits left by `count`.
        RotateLeft rotate_left(x, count: u32) = integer::rotate_left(x, count);
        /// Rotates the bits right by `count`.
        RotateRight rotate_right(x, count: u32) = integer::rotate_left(x, -count);
        /// The bytes in reverse order.
        SwapBytes swap_bytes(x) = integer::reverse(x, 8);
        /// The bits in reverse order.
        ReverseBits reverse_bits(x) = integer::reverse(x, 1);
        /// `self` times the reciprocal of its type's maximum, which maps a byte to `0..=1`.
        UnormToF32 unorm_to_f32(x) -> f32 = x.cast(Scalar::F32) * (1.0 / x.ty.bounds().1 as f64);
    }

    lanewise _ if |scalar| scalar.is_integer() && scalar.size() < 8 => {
        /// The sum, as an integer of twice the size.
        AddWide add_wide(x, other) = integer::widen(x) + integer::widen(other);
        /// The product, as an integer of twice the size.
        MulWide mul_wide(x, other) = integer::widen(x) * integer::widen(other);
    }

    lanewise _ if Scalar::is_integer => {
        /// The upper half of the full product.
        MulHigh mul_high(x, other) = x.mul_high(other);
    }

    lanewise _ if Scalar::is_float => {
        /// The correctly rounded square root.
        Sqrt sqrt(x) = x.sqrt();
        /// Rounds down.
        Floor floor(x) = x.floor();
        /// Rounds up.
        Ceil ceil(x) = x.ceil();
        /// Rounds toward zero.
        Trunc trunc(x) = x.trunc();
        /// Rounds to the nearest integer, with ties to even.
        RoundTiesEven round_ties_even(x) = x.round_ties_even();
        /// `x * factor + addend`, rounded once.
        MulAdd mul_add(x, factor, addend) = x.mul_add(factor, addend);
    }

    lanewise _ if |scalar| scalar != Scalar::Bool => {
        /// The magnitude.
        Abs abs(x) = x.abs();
        /// The minimum.
        Min min(x, other) = x.min(other);
        /// The maximum.
        Max max(x, other) = x.max(other);
        /// Clamps `x` to `low..=high`.
        Clamp clamp(x, low, high) = x.clamp(low, high);
    }

    vectors {
        /// The sum of the products of the lanes.
        Dot dot(x, other) if _ => One(geometry::dot(x, other));
        /// The Euclidean length.
        Length length / NativeLength native_length(x) if _ => One(geometry::length(x, accuracy));
        /// The length of the difference.
        Distance distance / NativeDistance native_distance(x, other) if _ =>
            One(geometry::length(&geometry::difference(x, other), accuracy));
        /// The unit vector in the same direction. Returns a zero vector unchanged.
        Normalize normalize / NativeNormalize native_normalize(x) if _ =>
            Each(geometry::normalize(x, accuracy));
        /// The cross product of three lanes. A fourth lane gives zero.
        Cross cross(x, other) if 3 | 4 => Each(geometry::cross(x, other, accuracy));
    }

    typed {
        /// RGB or RGBA from 0 to 1 as four bytes.
        Pack8888 pack_8888(color) = Some(match first.leaf_count() {
            3 => arg::<[f32; 3]>(color).pack_8888().value(),
            _ => arg::<[f32; 4]>(color).pack_8888().value(),
        });
        /// RGBA bytes as floats from 0 to 1.
        Unpack8888 unpack_8888(pixel) = Some(arg::<[u8; 4]>(pixel).unpack_8888().value());
        /// RGB from 0 to 1 as the nearest `Rgb565`.
        Pack565 pack_565(color) = Some(arg::<[f32; 3]>(color).pack_565().value());
        /// The top bits of RGB bytes as an `Rgb565`.
        To565 to_565(pixel) = Some(arg::<[u8; 3]>(pixel).to_565().value());
        /// An `Rgb565` as RGB bytes.
        ToRgb8 to_rgb8(pixel) = Some(arg::<Rgb565>(pixel).to_rgb8().value());
        /// An `f16`, an `Rgb565`, or an array of either, as `f32`.
        ToF32 to_f32(x) = elementwise(first, x, Val::<f16>::to_f32)
            .or_else(|| elementwise(first, x, Val::<Rgb565>::to_f32));
        /// The nearest `f16` to each `f32`.
        ToF16 to_f16(x) = elementwise(first, x, Val::<f32>::to_f16);
        /// Three bytes of YUV as RGBA bytes.
        YuvToRgba yuv_to_rgba(yuv) = Some(arg::<[u8; 3]>(yuv).yuv_to_rgba().value());
        /// Three bytes of YUV as RGBA from 0 to 1.
        YuvToRgbaF32 yuv_to_rgba_f32(yuv) = Some(arg::<[u8; 3]>(yuv).yuv_to_rgba_f32().value());

        /// See [`philox`](super::philox).
        Philox philox(counter, key) =
            Some(random::philox(arg::<[u32; 4]>(counter), arg::<[u32; 2]>(key)).value());
        /// The result of [`Random::u32x4`](super::Random::u32x4) after `draw` previous draws.
        RandomBits random_bits(seed, draw) =
            Some(random::cell_bits(arg(seed), arg(draw)).value());
        /// The result of [`Random::f32`](super::Random::f32) after `draw` previous draws.
        Random random(seed, draw) =
            Some(random::unit_interval(random::cell_bits(arg(seed), arg(draw)).get(0)).value());

        /// The product of two matrices.
        MatrixMul matrix_mul(matrix, other) =
            on_matrix!(first, M => arg::<M>(matrix) * arg::<M>(other));
        /// The product of a matrix and a column vector, which is extended with `z = 0` and `w = 1`.
        Transform transform(matrix, vector) = super::matrix::transform_any(first, matrix, vector);
        /// The transpose.
        Transpose transpose(matrix) = on_matrix!(first, M => arg::<M>(matrix).transpose());
        /// The determinant.
        Determinant determinant(matrix) = on_matrix!(first, M => arg::<M>(matrix).determinant());
        /// The inverse, or the matrix itself unless its determinant `is_normal`.
        Inverse inverse(matrix) = on_matrix!(first, M => arg::<M>(matrix).inverse().0);
        /// The transposed inverse, or the matrix itself unless its determinant `is_normal`.
        InverseTranspose inverse_transpose(matrix) =
            on_matrix!(first, M => arg::<M>(matrix).inverse_transpose().0);
        /// The 4x4 matrix of the translation by `offset`.
        Translation translation(offset) = Some(Val::translation(arg::<[f32; 3]>(offset)).value());
        /// The 4x4 matrix of the scaling by `factors`.
        Scaling scaling(factors) = Some(Val::scaling(arg::<[f32; 3]>(factors)).value());
        /// The 4x4 matrix of the rotation by `degrees` about `axis`.
        Rotation rotation(degrees, axis) =
            Some(Val::rotation(arg::<f32>(degrees), arg::<[f32; 3]>(axis)).value());
        /// The parallel projection of a box.
        Orthographic orthographic(low, high) =
            Some(Val::orthographic(arg::<[f32; 3]>(low), arg::<[f32; 3]>(high)).value());
        /// The perspective projection of a frustum.
        Frustum frustum(low, high) =
            Some(Val::frustum(arg::<[f32; 3]>(low), arg::<[f32; 3]>(high)).value());
        /// The perspective projection with a vertical field of view.
        Perspective perspective(degrees, aspect, near, far) = {
            let [degrees, aspect, near, far] = [degrees, aspect, near, far].map(arg::<f32>);
            Some(Val::perspective(degrees, aspect, near, far).value())
        };
    }
}

impl Function {
    /// The name that [`FromStr`] parses. If the function has a typed method, this is the method's name.
    pub fn name(self) -> &'static str {
        self.definition().name
    }

    /// The function's parameter names. The first is the typed method's `self`.
    pub fn parameters(self) -> &'static [&'static str] {
        self.definition().parameters
    }
}

impl FromStr for Function {
    type Err = UnknownFunction;

    fn from_str(name: &str) -> Result<Self, UnknownFunction> {
        let found = Self::ALL.iter().find(|function| function.name() == name);
        found.copied().ok_or_else(|| UnknownFunction(name.to_owned()))
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// [`Builder::math`](crate::Builder::math) for typed code.
#[track_caller]
pub fn call<T: Element>(function: Function, arguments: &[Value]) -> Val<T> {
    Val::wrap(with_builder(|b| b.math(function, arguments)))
}

//! The functions whose results are rounded, each with its `f64` reference and its bounds.

use std::f64::consts::PI;
use std::fmt::Debug;

use rowforge::math::Function::{self, *};
use rowforge::typed::{Val, with_builder};
use rowforge::{Plain, Precision};
use rowforge_tests::maps::Map;

/// The functions that are tested on every `f32`.
pub const EXHAUSTIVELY_TESTED: [Function; 6] = [Exp, Exp2, Ln, Log2, Sin, Cos];

pub struct AccuracyCase {
    pub function: Function,
    pub exact: fn(f64, f64) -> f64,
    /// The bounds at full and relaxed precision, in ULP.
    pub bounds: [f64; 2],
}

const fn case(
    function: Function,
    full: u8,
    relaxed: u8,
    exact: fn(f64, f64) -> f64,
) -> AccuracyCase {
    AccuracyCase { function, exact, bounds: [full as f64, relaxed as f64] }
}

/// `sin(pi x)`, reduced exactly, with a positive zero at positive integers.
fn sin_pi(x: f64) -> f64 {
    let (size, sign) = (x.abs() % 2.0, x.signum());
    let rest = size - size.round();
    ((if size.round() == 1.0 { -rest } else { rest } * PI).sin() + 0.0) * sign
}

fn cos_pi(x: f64) -> f64 {
    let size = x.abs() % 2.0;
    sin_pi(0.5 - size.min(2.0 - size)) + 0.0
}

fn rootn(x: f64, degree: f64) -> f64 {
    match degree as i32 {
        0 => f64::NAN,
        n if n % 2 == 0 && x < 0.0 => f64::NAN,
        n => x.abs().powf(1.0 / f64::from(n)).copysign(if n % 2 == 0 { 1.0 } else { x }),
    }
}

pub const CASES: &[AccuracyCase] = &[
    case(Exp, 2, 16, |x, _| x.exp()),
    case(Exp2, 2, 16, |x, _| x.exp2()),
    case(Exp10, 3, 32, |x, _| 10f64.powf(x)),
    case(ExpM1, 3, 16, |x, _| x.exp_m1()),
    case(Ln, 2, 16, |x, _| x.ln()),
    case(Log2, 2, 128, |x, _| x.log2()),
    case(Log10, 3, 16, |x, _| x.log10()),
    case(Ln1p, 2, 16, |x, _| x.ln_1p()),
    case(Log, 5, 32, f64::log),
    case(Powf, 2, 128, f64::powf),
    case(Powr, 2, 128, |x, y| if x < 0.0 { f64::NAN } else { x.abs().powf(y) }),
    case(Powi, 2, 128, |x, n| x.powf(f64::from(n as i32))),
    case(Rootn, 16, 16, rootn),
    case(Cbrt, 2, 128, |x, _| x.cbrt()),
    case(Rsqrt, 2, 2, |x, _| x.sqrt().recip()),
    case(Hypot, 4, 4, f64::hypot),
    case(Sin, 2, 128, |x, _| x.sin()),
    case(Cos, 2, 128, |x, _| x.cos()),
    case(Tan, 5, 128, |x, _| x.tan()),
    case(SinPi, 4, 128, |x, _| sin_pi(x)),
    case(CosPi, 4, 128, |x, _| cos_pi(x)),
    case(TanPi, 4, 128, |x, _| sin_pi(x) / cos_pi(x)),
    case(Asin, 4, 128, |x, _| x.asin()),
    case(Acos, 4, 128, |x, _| x.acos()),
    case(Atan, 5, 128, |x, _| x.atan()),
    case(Atan2, 6, 128, f64::atan2),
    case(AsinPi, 5, 128, |x, _| x.asin() / PI),
    case(AcosPi, 5, 128, |x, _| x.acos() / PI),
    case(AtanPi, 5, 128, |x, _| x.atan() / PI),
    case(Atan2Pi, 6, 128, |y, x| y.atan2(x) / PI),
    case(ToDegrees, 3, 3, |x, _| x.to_degrees()),
    case(ToRadians, 3, 3, |x, _| x.to_radians()),
    case(Sinh, 4, 128, |x, _| x.sinh()),
    case(Cosh, 4, 128, |x, _| x.cosh()),
    case(Tanh, 5, 128, |x, _| x.tanh()),
    case(Asinh, 4, 128, |x, _| libm::asinh(x)),
    case(Acosh, 4, 128, |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
    case(Atanh, 5, 128, |x, _| libm::atanh(x)),
    case(Erf, 16, 128, |x, _| libm::erf(x)),
    case(Erfc, 16, 128, |x, _| libm::erfc(x)),
    case(Gamma, 16, 128, |x, _| libm::tgamma(x)),
    case(Lgamma, 16, 128, |x, _| ln_gamma(x)),
];

/// libm's reflection formula cancels near the negative roots, where `ln(|gamma(x)|)` is more accurate.
fn ln_gamma(x: f64) -> f64 {
    if (-20.0..-2.0).contains(&x) && x.fract() != 0.0 {
        libm::tgamma(x).abs().ln()
    } else {
        libm::lgamma(x) + 0.0
    }
}

impl AccuracyCase {
    pub fn is_unary(&self) -> bool {
        self.function.parameters().len() == 1
    }

    /// A kernel that calls `function`, the case's function or its native form, on a pair of arguments.
    pub fn kernel<T: Plain + Debug>(
        &self,
        function: Function,
        precision: Precision,
    ) -> Map<[T; 2], T> {
        Map::new(precision, |pair: Val<[T; 2]>| {
            let mut arguments = pair.to_array().map(|argument| argument.value());
            Val::from_value(with_builder(|b| {
                if matches!(self.function, Powi | Rootn) {
                    arguments[1] = b.cast(arguments[1], rowforge::Scalar::I32)?;
                }
                b.math(function, &arguments[..function.parameters().len()])
            }))
        })
    }
}

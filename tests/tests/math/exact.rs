//! Float functions whose results must equal Rust's or C's exactly.

use rowforge::typed::Val;
use rowforge_tests::maps::agree;

use crate::inputs::{DOUBLE, SINGLE};

/// Checks methods that Rust's float has too.
macro_rules! assert_matches_std {
    ($inputs:expr; $($method:ident)*) => {$(agree($inputs, |x| x.$method(), |x| x.$method());)*};
}

/// Checks an expression of two floats against another.
macro_rules! assert_pairwise {
    ($inputs:expr, |$x:ident, $y:ident| $kernel:expr, $expected:expr) => {
        agree(
            $inputs,
            |pair| {
                let [$x, $y] = pair.to_array();
                $kernel
            },
            |[$x, $y]| $expected,
        )
    };
}

macro_rules! suite {
    ($module:ident, $float:ident, $format:ident) => {
        mod $module {
            use super::*;

            type Libm = libm::Libm<$float>;

            fn generate_values() -> Vec<$float> {
                $format.generate_values(3, 3000).into_iter().map(|x| x as $float).collect()
            }

            fn generate_pairs() -> Vec<[$float; 2]> {
                $format.generate_pairs(4, 3000).into_iter().map(|pair| pair.map(|x| x as $float)).collect()
            }

            #[test]
            fn std_methods_match_std() {
                assert_matches_std!(&generate_values(); round fract signum recip next_up next_down to_degrees to_radians);
                let flags = |flags: [Val<bool>; 7]| Val::from_array(flags).cast::<u8>();
                macro_rules! classes {
                    ($x:ident) => {[
                        $x.is_nan(), $x.is_finite(), $x.is_infinite(), $x.is_normal(),
                        $x.is_subnormal(), $x.is_sign_negative(), $x.is_sign_positive(),
                    ]};
                }
                agree(&generate_values(), |x| flags(classes!(x)), |x| classes!(x).map(u8::from));
                assert_pairwise!(&generate_pairs(), |x, y| x.copysign(y), x.copysign(y));
                assert_pairwise!(&generate_pairs(), |x, y| x % y, x % y);
                assert_pairwise!(&generate_pairs(), |x, y| x.rem_euclid(y), x.rem_euclid(y));
                assert_pairwise!(&generate_pairs(), |x, y| x.div_euclid(y), x.div_euclid(y));
            }

            #[test]
            fn c_functions_match_libm() {
                agree(&generate_values(), |x| x.frexp().0, |x| Libm::frexp(x).0);
                agree(&generate_values(), |x| x.frexp().1, |x| Libm::frexp(x).1);
                agree(&generate_values(), |x| x.modf().0, |x| Libm::modf(x).0);
                agree(&generate_values(), |x| x.ilogb(), |x| if x.is_nan() { i32::MAX } else { Libm::ilogb(x) });
                let logb = |x: $float| match x.is_finite() && x != 0.0 {
                    true => Libm::ilogb(x) as $float,
                    false => x.abs().log2(),
                };
                agree(&generate_values(), |x| x.logb(), logb);
                let sign = |x: $float| if Libm::tgamma(x).is_sign_negative() && x.fract() != 0.0 { -1 } else { 1 };
                let moderate: Vec<_> = generate_values().into_iter().filter(|x| x.is_normal()).collect();
                agree(&moderate, |x| x.ln_gamma().1, sign);
                assert_pairwise!(&generate_pairs(), |x, y| x.fdim(y), Libm::fdim(x, y));
                assert_pairwise!(&generate_pairs(), |x, y| x.next_after(y), Libm::nextafter(x, y));
                assert_pairwise!(&generate_pairs(), |x, y| x.ldexp(y.cast::<i32>()), Libm::ldexp(x, y as i32));
                assert_pairwise!(&generate_pairs(), |x, y| x.remainder(y), Libm::remainder(x, y));
                assert_pairwise!(&generate_pairs(), |x, y| x.remquo(y).1, Libm::remquo(x, y).1 % 8);
            }

            #[test]
            fn shading_functions_follow_their_definitions() {
                let below_one = (1.0 as $float).next_down();
                agree(&generate_values(), |x| x.fract_floor(), |x| (x - x.floor()).clamp(0.0, below_one));
                agree(&generate_values(), |x| x.sign(), |x| if x == 0.0 { x } else { x.signum() });
                assert_pairwise!(&generate_pairs(), |x, y| x.step(y), if x < y { 0.0 } else { 1.0 });
                assert_pairwise!(&generate_pairs(), |x, y| x.mix(y, 0.3), (y - x).mul_add(0.3, x));
                let eighths: Vec<$float> = (0..50).map(|n| n as $float / 8.0).collect();
                let cubic = |t: $float| 3.0 * t * t - 2.0 * t * t * t;
                agree(&eighths, |x| x.smoothstep(1.0, 5.0), |x| cubic((x.clamp(1.0, 5.0) - 1.0) / 4.0));
            }
        }
    };
}

suite!(single, f32, SINGLE);
suite!(double, f64, DOUBLE);

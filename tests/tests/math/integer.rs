//! Integer functions, against Rust's.

use rowforge::typed::Val;
use rowforge_tests::maps::agree;

/// Values around every power of two and its negation, and seeded ones, to be truncated to any width.
fn pairs() -> Vec<[u64; 2]> {
    let around = (0..64).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit, (1 << bit) + 1]);
    let edges: Vec<u64> = around.flat_map(|x| [x, x.wrapping_neg()]).collect();
    let mut rng = fastrand::Rng::with_seed(5);
    let mut draw_value =
        || if rng.bool() { edges[rng.usize(..edges.len())] } else { rng.u64(..) >> rng.u8(..64) };
    let mut pairs: Vec<[u64; 2]> = (0..1500).map(|_| [draw_value(), draw_value()]).collect();
    pairs.extend(edges.iter().flat_map(|&x| [[x, x], [x, draw_value()], [x, u64::MAX]]));
    pairs
}

/// Compares expressions on `Val`s with the same expressions on Rust's integers, in one kernel.
macro_rules! assert_matches_std {
    ($inputs:expr, |$x:ident, $y:ident| $($both:expr),+) => {
        assert_matches_std!($inputs, |$x, $y| $($both => $both),+)
    };
    ($inputs:expr, |$x:ident, $y:ident| $($kernel:expr => $expected:expr),+) => {
        agree(
            $inputs,
            |pair| { let [$x, $y] = pair.to_array(); Val::from_array([$($kernel),+]) },
            |[$x, $y]| [$($expected),+],
        )
    };
}

macro_rules! suite {
    ($($int:ident $unsigned:ident $($wide:ident)?,)*) => {$(
        #[test]
        fn $int() {
            let pairs: Vec<[$int; 2]> = pairs().into_iter().map(|pair| pair.map(|x| x as $int)).collect();
            assert_matches_std!(&pairs, |x, y|
                x.saturating_add(y), x.saturating_sub(y), x.saturating_mul(y), x.midpoint(y),
                x.wrapping_add(y), x.wrapping_sub(y), x.wrapping_mul(y), x.wrapping_neg(),
                x.swap_bytes(), x.reverse_bits());
            assert_matches_std!(&pairs, |x, _y|
                x.count_ones(), x.count_zeros(), x.leading_zeros(), x.leading_ones(),
                x.trailing_zeros(), x.trailing_ones(), x.max(1).ilog2());
            assert_matches_std!(&pairs, |x, y|
                x.abs_diff(y) => x.abs_diff(y),
                x.unsigned_abs() => x.abs_diff(0),
                x.is_power_of_two().cast() => <$unsigned>::from(x > 0 && x.count_ones() == 1));
            assert_matches_std!(&pairs, |x, y|
                x.rotate_left(y.cast::<u32>()) => x.rotate_left(y as u32),
                x.rotate_right(y.cast::<u32>()) => x.rotate_right(y as u32),
                x.pow(y.cast::<u32>()) => x.wrapping_pow(y as u32),
                x.pow(13) => x.wrapping_pow(13),
                x.pow(0) => 1,
                x.signum() => i128::from(x).signum() as $int,
                x.average_up(y) => ((i128::from(x) + i128::from(y) + 1) >> 1) as $int);
            let limit = |x: $int, low: i128, high: i128| i128::from(x).clamp(low, high) as i64;
            assert_matches_std!(&pairs, |x, _y|
                x.saturating_cast::<u8>().cast() => limit(x, 0, 255),
                x.saturating_cast::<i16>().cast() => limit(x, -32768, 32767),
                x.saturating_cast::<u32>().cast() => limit(x, 0, u32::MAX.into()),
                x.saturating_cast::<i64>() => limit(x, i64::MIN.into(), i64::MAX.into()));
            $(assert_matches_std!(&pairs, |x, y|
                x.add_wide(y) => $wide::from(x) + $wide::from(y),
                x.mul_wide(y) => $wide::from(x) * $wide::from(y));)?

            let divisible: Vec<_> = pairs.into_iter().filter(|[x, y]| x.checked_div(*y).is_some()).collect();
            assert_matches_std!(&divisible, |x, y| x.rem_euclid(y), x.div_euclid(y));
            let ceiling = |x: i128, y: i128| -(-x * y.signum()).div_euclid(y.abs());
            assert_matches_std!(&divisible, |x, y| x.div_ceil(y) => ceiling(x.into(), y.into()) as $int);
        }
    )*};
}

suite!(i8 u8 i16, i16 u16 i32, i32 u32 i64, i64 u64, u8 u8 u16, u16 u16 u32, u32 u32 u64, u64 u64,);

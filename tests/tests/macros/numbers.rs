//! Literals, operators, casts, methods and constants.

use crate::rustc_differential::differential_tests;

mod limits {
    pub const STEPS: u32 = 5;
    pub const ORIGIN: (f32, f32) = (0.25, -1.5);
    pub static PRIMES: [u16; 8] = [2, 3, 5, 7, 11, 13, 17, 19];
}

#[derive(Clone, Copy)]
enum Mode {
    Double = 2,
}

const fn triangle(n: u32) -> u32 {
    n * (n + 1) / 2
}

differential_tests! {
    helpers {
        fn scaled<const FACTOR: i32>(x: i32) -> i32 {
            x.wrapping_mul(FACTOR)
        }
    }

    fn a_counter_takes_the_type_of_the_result(a: u8, b: u8) -> u32 {
        let mut n = 0;
        if a > b {
            n += 4_000_000_000;
        }
        n += 1;
        n
    }

    fn literals_in_a_tuple_take_a_later_type(x: f32, y: f32) -> f32 {
        let (mut sum, mut weight) = (0.1, 0.7);
        sum += weight * 0.3;
        weight *= sum;
        sum * x + weight * y
    }

    fn an_unconstrained_float_is_f64(x: f32, _y: f32) -> f32 {
        let tiny = 1e-10;
        ((1.0 + tiny) - 1.0) as f32 + x
    }

    fn an_unconstrained_integer_is_i32(a: u8, _b: u8) -> i64 {
        let one = 1;
        (one << 31) as i64 + a as i64
    }

    fn a_cast_literal_takes_the_type_of_the_cast(a: u64, _b: u8) -> [u64; 4] {
        [0xff_ffff_ffff as u64 ^ a, !0 as u64, -128 as i8 as u64, 'a' as u64 + b'b' as u64]
    }

    fn a_cast_types_the_literal_at_the_tail_of_a_block(a: u8, _b: u8) -> [f32; 7] {
        let mut count = a;
        [
            { 16777217.0000000001 } as f32, -{ -{ 16777217.0000000001 } } as f32,
            { count /= 2; 16777217.0000000001 } as f32, const { 16777217.0000000001 } as f32,
            'block: { if count > 9 { break 'block 0.1; } 16777217.0000000001 } as f32,
            { 16777217.0000000001 } as f64 as f32, { 16777217 } as f32,
        ]
    }

    fn a_cast_types_integers_in_blocks(a: [u8; 4], _b: u8) -> [u64; 5] {
        [
            { 5_000_000_000 } as u64, !{ 0 } as u32 as u64, { -128 } as i8 as u64, { 2.9 } as u64,
            a[({ 0x1_0000_0002 } as usize) >> 32] as u64,
        ]
    }

    fn a_cast_does_not_type_branches_or_variables(a: u8, _b: u8) -> [f32; 5] {
        let variable = 16777217.0000000001;
        [
            (if a > 9 { 16777217.0000000001 } else { 0.1 }) as f32,
            (match a { 0 => 0.1, _ => 16777217.0000000001 }) as f32,
            loop { break 16777217.0000000001 } as f32, variable as f32, (16777217.0000000001 + 0.0) as f32,
        ]
    }

    fn a_literal_takes_its_type_through_branches(a: u8, x: f32) -> f32 {
        let chosen = if a > 9 { 16777217.0000000001 } else { match a { 0 => 0.1, _ => 0.7 } };
        x.floor() + chosen
    }

    fn redundant_semicolons(a: u8, b: u8) -> u8 {
        #[allow(redundant_semicolons)]
        { ; let c = a ^ b;; if c > 9 { return 1;; };; c }
    }

    fn an_index_is_a_usize(a: [u8; 4], _b: u8) -> u64 {
        let mut total = 0;
        for i in 0..4 {
            total += a[i] as u64 + ((i << 40) >> 38) as u64;
        }
        total
    }

    fn integer_casts(a: i32, b: u64) -> [i64; 6] {
        [a as u8 as i64, a as i8 as i64, a as u32 as i64, a as usize as i64, b as i16 as i64, b as i64]
    }

    fn float_casts(x: f32, y: f64) -> [f64; 6] {
        [x as u8 as f64, x as i32 as f64, y as u32 as f64, y as f32 as f64, x as i64 as _, x as usize as _]
    }

    fn lossless_conversions(a: u8, b: i16) -> f64 {
        let wide: i32 = b.into();
        f64::from(f32::from(a)) + f64::from(wide) + f64::from(u8::from(a > 9))
    }

    fn precedence(a: u8, b: u8) -> i32 {
        let (a, b) = (a as i32, b as i32);
        -a * 3 + b % 7 - (a - b) / 2 << 1 & !b | a ^ 5
    }

    fn shifts_by_other_types(a: i64, b: u8) -> [i64; 3] {
        [a << (b & 63), a >> (b as i16 & 31), ((a as u8) >> (b as u64 % 8)) as i64]
    }

    fn compound_assignments(a: u8, b: u8) -> u32 {
        let (mut x, b) = (a as u32 + 300, b as u32);
        x -= b;
        x *= 77;
        x /= b + 1;
        x %= 1000;
        x <<= 3;
        x |= b;
        x ^= 0x55;
        x &= !2;
        x >>= 1;
        x
    }

    fn comparisons_with_nan(x: f32, y: f32) -> [u8; 7] {
        [x < y, x <= y, x > y, x >= y, x == y, x != y, !(x < y)].map(|holds| holds as u8)
    }

    fn booleans(a: i8, b: i8) -> u8 {
        let (p, q) = (a < 0, b < 0);
        (p ^ q) as u8 | ((p & !q) as u8) << 1 | ((p == q) as u8) << 2 | ((p < q) as u8) << 3
    }

    fn exact_float_methods(x: f32, y: f32) -> [f32; 10] {
        let root = f32::sqrt(x.abs());
        [
            root, x.floor(), x.ceil(), x.round(), x.fract(), x.mul_add(y, 0.5), x % y,
            x.clamp(-1.0, 1.0), y.signum(), f32::from_bits(1.5f32.to_bits() + 1).copysign(y.max(-1.0)),
        ]
    }

    fn integer_methods(a: i32, b: i32) -> [i32; 8] {
        [
            a.wrapping_add(b), a.saturating_sub(b), a.min(b), a.rem_euclid(7), a.rotate_left(5),
            a.abs_diff(b) as i32, (a % 9).pow(3), i32::max(b, 3) - a.leading_zeros() as i32,
        ]
    }

    fn overflow_is_reported(a: [i8; 2], b: [u16; 2]) -> [i32; 6] {
        let signed = |(x, wrapped): (i8, bool)| x as i32 * 2 + wrapped as i32;
        let unsigned = |(x, wrapped): (u16, bool)| x as i32 * 2 + wrapped as i32;
        [
            signed(a[0].overflowing_add(a[1])), unsigned(b[0].overflowing_add(b[1])),
            signed(a[0].overflowing_sub(a[1])), unsigned(b[0].overflowing_sub(b[1])),
            signed(a[0].overflowing_mul(a[1])), unsigned(b[0].overflowing_mul(b[1])),
        ]
    }

    fn unsigned_methods(a: u32, b: u8) -> [u32; 6] {
        let (small, signed) = (a >> 1, a.cast_signed());
        [
            a.is_multiple_of(b as u32) as u32, small.next_multiple_of(b as u32 + 1),
            small.next_power_of_two(), a.wrapping_shl(b as u32) ^ a.wrapping_pow(b as u32),
            signed.wrapping_shr(b as u32).wrapping_abs().cast_unsigned(),
            signed.is_negative() as u32 + 2 * signed.is_positive() as u32,
        ]
    }

    fn bytes_of_numbers(a: [u8; 4], b: i64) -> [i64; 3] {
        let [high, .., low] = b.to_be_bytes();
        let float = f32::from_le_bytes((high as f32).to_le_bytes());
        [i32::from_be_bytes(a) as i64, i16::from_le_bytes([low, high]) as i64, float as i64]
    }

    fn constants_from_other_modules(x: f32, a: u8) -> f32 {
        use std::f32::consts::PI;
        const HALF: f32 = 0.5;
        let (left, _) = limits::ORIGIN;
        let count = limits::STEPS + Mode::Double as u32 + const { triangle(4) } + u8::MAX as u32;
        x * PI * HALF + left - limits::ORIGIN.1 + (count + limits::PRIMES[a as usize % 8] as u32) as f32
    }

    fn a_generic_helper(a: i32, b: i32) -> i32 {
        scaled::<3>(a) ^ scaled::<{ -7 }>(b)
    }

    fn shadowing(a: u8, x: f32) -> f32 {
        let mut a = a as u32;
        a += 1;
        let x = {
            let a = a as f32 * x;
            let mut x = a;
            x -= 1.0;
            x
        };
        a *= 2;
        let a = a as f32;
        a + x
    }

    fn operands_are_read_from_left_to_right(a: u8, b: u8) -> [i32; 3] {
        let mut x = a as i32;
        let first = x + { x = b as i32; x } * 1000;
        x += { x *= 2; 7 };
        let copy = x;
        x -= 1;
        [first, copy, x]
    }
}

//! Branches, loops and jumps.

use crate::rustc_differential::differential_tests;

const LIMIT: u32 = 40;
const SMALL: i32 = 3;

differential_tests! {
    helpers {
        fn first_set_bit(bits: u32) -> i32 {
            for position in 0..32 {
                if bits >> position & 1 == 1 {
                    return position;
                }
            }
            -1
        }

        fn record_call(calls: &mut u32, result: bool) -> bool {
            *calls = *calls * 3 + 1 + result as u32;
            result
        }

        fn twice(x: f32, step: impl Fn(f32) -> f32) -> f32 {
            step(step(x))
        }
    }

    fn escape_time(cr: f32, ci: f32) -> u32 {
        let (mut zr, mut zi, mut n) = (0.0, 0.0, 0);
        while n < LIMIT && zr * zr + zi * zi <= 4.0 {
            (zr, zi) = (zr * zr - zi * zi + cr, 2.0 * zr * zi + ci);
            n += 1;
        }
        n
    }

    fn a_rotation_in_a_divergent_loop(start: [u32; 3], iterations: u8) -> [u32; 3] {
        let [mut a, mut b, mut c] = start;
        for iteration in 0..iterations % 7 {
            (a, b, c) = (b, b, a);
            b ^= iteration as u32;
        }
        [a, b, c]
    }

    fn a_guarded_division(a: i32, b: i32) -> i32 {
        if b != 0 && !(a == i32::MIN && b == -1) { a / b } else { 0 }
    }

    fn short_circuits_guard_a_division(a: u32, b: u32) -> u8 {
        (b != 0 && a / b > 2) as u8 + 2 * (b == 0 || a % b == 1) as u8
    }

    fn a_short_circuit_guards_an_index(table: [i8; 5], i: u32) -> u8 {
        ((i as usize) < table.len() && table[i as usize] > 0) as u8
    }

    fn short_circuits_skip_effects(a: i8, b: i8) -> u32 {
        let mut calls = 0;
        let _ = record_call(&mut calls, a < 0) && record_call(&mut calls, b < 0) || record_call(&mut calls, a < b);
        calls
    }

    fn nested_early_returns(a: u8, b: u8) -> i32 {
        if a > 200 {
            if b > 100 {
                return -1;
            }
            return -2;
        }
        for i in 0..a % 5 {
            for j in 0..b % 6 {
                if i * j == 6 {
                    return (i * 10 + j) as i32;
                }
            }
        }
        return 99;
    }

    fn a_return_exits_only_its_helper(a: u32, b: u32) -> i32 {
        first_set_bit(a) * 100 + first_set_bit(b)
    }

    fn both_branches_return(a: i8, b: i8) -> i8 {
        if a < b {
            return a;
        } else {
            return b;
        };
    }

    fn a_return_inside_an_expression(a: u8, b: u8) -> u16 {
        let x = if a == 0 { return 7 } else { a as u16 };
        x + match b { 0..=3 => return x, other => other as u16 }
    }

    fn an_else_if_chain(x: f32, y: f32) -> f32 {
        let (low, high) = if x < y { (x, y) } else if x > y { (y, x) } else { (0.0, 1.0) };
        high - 2.0 * low
    }

    fn a_loop_with_a_value(a: u16, _b: u8) -> u32 {
        let (mut n, mut steps) = (a as u64 + 1, 0);
        loop {
            if n == 1 {
                break steps;
            }
            n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
        }
    }

    fn a_loop_that_only_returns(mut a: u32, mut b: u32) -> u32 {
        loop {
            if b == 0 {
                return a;
            }
            (a, b) = (b, a % b);
        }
    }

    fn continue_in_each_kind_of_loop(a: u8, b: u8) -> u32 {
        let (mut total, mut i) = (0, 0);
        while i < a % 16 {
            i += 1;
            if i % 3 == 0 {
                continue;
            }
            total += i as u32;
        }
        for j in 0..6 {
            if b >> j & 1 == 0 {
                continue;
            }
            total += 100 << j;
        }
        loop {
            i += 5;
            if i < 20 {
                continue;
            }
            break total + i as u32;
        }
    }

    fn labelled_jumps(a: u8, b: u8) -> u32 {
        let mut total = 0;
        'rows: for y in 0..5 {
            'columns: for x in 0..4 {
                for _ in 0..2 {
                    if x == a % 8 {
                        continue 'rows;
                    }
                    if y == b % 8 {
                        break 'rows;
                    }
                    if x + y == 5 {
                        break 'columns;
                    }
                    total += 1 + x as u32;
                }
            }
            total += 1000;
        }
        total
    }

    fn a_labelled_block(a: i8, b: i8) -> i32 {
        1 + 'actual: {
            if a < 0 {
                break 'actual 10;
            }
            if b < 0 {
                break 'actual 20;
            }
            30
        }
    }

    fn an_inclusive_range_includes_the_maximum(a: u8, _b: u8) -> u32 {
        let mut total = 0;
        for i in a..=u8::MAX {
            total += i as u32;
        }
        for i in 253u8..=255 {
            total += i as u32;
        }
        total
    }

    fn a_range_is_evaluated_once(a: u8, _b: u8) -> u32 {
        let (mut end, mut total) = (a as u32 % 9, 0);
        for mut i in 0..end {
            end += 1;
            i *= 2;
            total += i;
        }
        total * 100 + end
    }

    fn reversed_and_stepped_ranges(a: i8, b: i8) -> u32 {
        let mut hash = 0u32;
        let mut add = |i: i32| hash = hash.wrapping_mul(31).wrapping_add(i as u32);
        for i in (a..b).rev() {
            add(i as i32);
        }
        for i in (a..=b).step_by(7) {
            add(i as i32);
        }
        for (n, i) in (-5..9).step_by(3).rev().enumerate() {
            add(i * n as i32);
        }
        for i in (0..40u64).rev().step_by(a.unsigned_abs() as usize + 1) {
            add(i as i32);
        }
        hash
    }

    fn a_long_body_is_unrolled_only_in_part(a: u32, _b: u8) -> u32 {
        let mut x = a;
        for i in 3..15 {
            for j in 0..12 {
                for k in 1..=9 {
                    x = x.rotate_left(k) ^ (i * 16 + j);
                }
            }
        }
        x
    }

    fn a_match_on_numbers(a: i32, b: i32) -> i32 {
        match a {
            0 => b,
            -1 | 1 | i32::MAX => 11,
            SMALL => 12,
            n @ 4..8 if b > 0 => n * 100,
            n if n == b => 13,
            ..=-2 => 14,
            2.. => 15,
        }
    }

    fn a_match_on_tuples_and_arrays(a: [u8; 3], b: i8) -> i32 {
        let kind = match (b < 0, b % 2) {
            (true, 0) => 1,
            (false, rest) => 2 + rest as i32,
            _ => 5,
        };
        match a {
            [0, ..] | [.., 0] => kind,
            [first, _, last @ 1..=8] => kind + 10 * (first / last) as i32,
            [_, mut rest @ ..] => {
                rest[0] /= 2;
                -(rest[0] as i32) - rest[1] as i32
            }
        }
    }

    fn refutable_bindings(a: u8, b: u8) -> u32 {
        let mut a = a as u32;
        let b @ 1..=200 = b else { return b as u32 };
        while let rest @ 1.. = a % 8 {
            a += rest;
        }
        if let (0, n) = (a % 16, b) {
            a += n as u32;
        }
        a * 2 + matches!(b, 3 | 5..=9 if a > 8) as u32
    }

    fn closures(x: f32, y: f32) -> f32 {
        let mut calls = 0.0;
        let mut limit = |value: f32| {
            calls += 1.0;
            if value > y {
                return y;
            }
            value
        };
        let lerp = |a, b, t| a + (b - a) * t;
        let limited = if x < 0.0 { limit(x) + limit(-x) } else { limit(x) };
        lerp(limited, y, 0.25f32) + calls + twice(x, |value| value * y + 1.0)
    }

    fn assertions_that_hold(a: u8, b: u8) -> u8 {
        assert!(a as u32 + (b as u32) < 511, "bytes are small");
        assert_eq!(a ^ b, b ^ a);
        debug_assert_ne!(a as u32, 256);
        match a % 3 {
            0 => b,
            1 | 2 => a,
            _ => unreachable!(),
        }
    }
}

#[test]
fn a_match_can_have_more_arms_than_branches_can_nest() -> rowforge::Result<()> {
    macro_rules! squares {
        ($($number:literal)*) => {
            #[rowforge::kernel]
            fn square(a: u8, b: u8) -> u32 {
                let square = match a as u32 {
                    $($number => $number * $number,)*
                    other if b > 9 => return other,
                    _ => 7,
                };
                square + 1
            }
        };
    }
    squares! {
        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30
        31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58
        59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86
        87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110
        111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127 128 129 130 131
        132 133 134 135 136 137 138 139 140 141 142 143 144 145 146 147 148 149 150 151 152
        153 154 155 156 157 158 159 160 161 162 163 164 165 166 167 168 169 170 171 172 173
        174 175 176 177 178 179 180 181 182 183 184 185 186 187 188 189 190 191 192 193 194
        195 196 197 198 199 200 201 202 203 204 205 206 207 208 209
    }
    crate::rustc_differential::assert_matches_rustc(&square()?, |a: u8, b: u8| match u32::from(a) {
        a @ ..210 => a * a + 1,
        a if b > 9 => a,
        _ => 8,
    })
}

//! Match guards with side effects, and let chains.

use crate::rustc_differential::differential_tests;

const ONE: u8 = 1;

differential_tests! {
    helpers {
        fn record(log: &mut u32, digit: u32, result: bool) -> bool {
            *log = *log * 5 + digit;
            result
        }
    }

    fn a_guard_assigns_to_the_matched_variable(a: u8, b: u8) -> u32 {
        let mut x = a as u32;
        match x {
            _ if { x += 1000; b < 9 } => 7,
            later => later,
        }
    }

    fn a_guard_assigns_to_an_untested_part(mut a: [[u8; 2]; 2], b: u8) -> u8 {
        let mut row = b as usize % 2;
        let mut pair = (b % 3, 0);
        let first = match pair {
            (0, _) if { pair.1 = 9; false } => 1,
            (_, second) => second,
        };
        match a[row] {
            [0..=8, _] if { row = 1 - row; false } => 0,
            [_, second] => { a[0][0] = second; a[0][0] ^ first ^ row as u8 }
        }
    }

    fn a_guard_assigns_through_a_reference(a: u8, b: u8) -> u32 {
        let mut log = a as u32;
        let reference = &mut log;
        match *reference {
            _ if record(reference, 3, b > 9) => 0,
            later => later,
        }
    }

    fn a_guard_runs_for_each_matching_alternative(a: u8, b: u8) -> [u32; 2] {
        let mut log = 0;
        let arm = match a % 8 {
            0..=3 | 2..=5 | ONE if record(&mut log, 1, b > 9) => 1,
            6 | 7 if record(&mut log, 2, b > 9) => 2,
            _ => 3,
        };
        [arm, log]
    }

    fn a_guard_runs_for_each_combination_of_alternatives(a: u8, b: u8) -> [u32; 3] {
        let (mut count, limit) = (0, b as u32 % 6);
        let arm = match (a % 4, a / 4 % 2 == 0, b) {
            (0 | 1 | 1..=2, true | _, named) if { count += 1; count > limit } => named as u32,
            (3, ..) => return [9; 3],
            _ => 300,
        };
        let is_match = matches!(a, 0..=9 | 5.. if { count *= 3; false });
        [arm, count, is_match as u32]
    }

    fn let_chains_in_branches(a: [u8; 2], b: u8) -> u32 {
        let mut log = 0;
        if let [first @ 1..=255, _] = a && b / first > 2 {
            log += 1;
        }
        let value = if record(&mut log, 1, b > 3) && let (0, mut half) = (b % 2, b / 2)
            && record(&mut log, 2, a[0] > 3) && let rest @ 1..=5 = a[1] % 8
        {
            half /= rest;
            half
        } else if let 0..=8 = a[0] && b < 200 {
            return log + 5000;
        } else {
            b
        };
        log * 256 + value as u32
    }

    fn let_chains_in_loops(a: u8, b: u8) -> u32 {
        let (mut n, mut total) = (a as u32, 0);
        while let digit @ 1.. = n % 10 && total < b as u32 {
            n /= 10;
            if let 3 | 4 = digit && b > 5 {
                continue;
            } else if n == 2 && let 0 = digit % 2 {
                break;
            } else {
                total += digit;
            }
        }
        total * 1000 + n
    }

    fn both_branches_of_a_let_chain_return(a: u8, b: u8) -> u8 {
        if let 1..=9 = a && b > 2 {
            return a;
        } else {
            return b;
        };
    }

    fn let_guards(a: u8, b: u8) -> u8 {
        match a {
            divisor @ 1.. if let quotient @ 1..=20 = b / divisor && quotient != 3 => quotient,
            0 | 2 if let 0 = b % 2 => 100,
            other => other,
        }
    }
}

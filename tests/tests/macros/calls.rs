//! Calls of `const fn`s, of the standard library, and of helpers that share their names.

use std::cmp;
use std::cmp::min;
use std::mem::swap;
#[expect(unused_imports, reason = "only the functions that rustc compiles need the trait")]
use std::ops::{Add as _, Sub as _};

use rowforge::prelude::*;
use rowforge::typed::{Integer, Number};
use rowforge::{Error, Result};

use crate::rustc_differential::differential_tests;

#[derive(Clone, Copy, Element)]
#[repr(C)]
struct Size {
    width: u32,
    height: u32,
}

impl Size {
    const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    const fn grown(&self, margin: u32) -> Self {
        Self::new(self.width + margin, self.height + margin)
    }

    const fn area(self) -> u32 {
        self.width * self.height
    }
}

#[derive(Clone, Copy)]
enum Mode {
    Double = 2,
}

impl Mode {
    const fn factor(self) -> u32 {
        self as u32
    }
}

const RADIUS: u32 = 3;
const TILE: Size = Size::new(4, 5);
const PRIMES: [u32; 4] = [2, 3, 5, 7];
const ORIGIN: (u32, u32) = (8, 9);

const fn triangle(n: u32) -> u32 {
    n * (n + 1) / 2
}

const fn high_half(bits: u64) -> u32 {
    (bits >> 32) as u32
}

const fn describe(mode: Mode, text: &str, table: &[u32], is_set: bool) -> (u32, bool) {
    (mode as u32 + text.len() as u32 + table[1], !is_set)
}

const fn first<T: Copy, const N: usize>(array: [T; N]) -> T {
    array[0]
}

const fn seven() -> u32 {
    7
}

mod own {
    pub const fn max(a: u32, b: u32) -> u32 {
        a * 10 + b
    }
}

/// A trait whose methods have lower priority than the inherent methods of `f32`, and must not cause
/// errors.
#[expect(dead_code, reason = "no call resolves to these methods")]
trait Shadowed {
    fn abs(&self) {}
    fn sqrt(self)
    where
        Self: Sized,
    {
    }
}

impl Shadowed for f32 {}

differential_tests! {
    helpers {
        fn identity<T: Element>(x: T) -> T {
            x
        }

        fn max(a: u32, b: u32) -> u32 {
            a ^ b
        }

        fn from_fn(a: u32) -> u32 {
            a / 2
        }

        fn send(a: u32, b: u32) -> u32 {
            a | b
        }

        fn nothing() {}

        fn apply(action: impl Fn()) {
            action();
        }

        fn ordered<T: Number + Ord>(a: T, b: T) -> [T; 3] {
            [a.max(b), a.min(b), a.clamp(b.min(a), b)]
        }

        fn greater_row<T: Integer + Ord>(a: T, b: T) -> T {
            cmp::max(a, b)
        }
    }

    fn const_functions_take_constant_arguments(a: u32, _b: u8) -> [u32; 14] {
        let (described, is_clear) = describe(Mode::Double, "abc", &PRIMES, RADIUS > 2 && true);
        [
            a ^ triangle(4), triangle(2 * RADIUS + 1), triangle(triangle(3) - seven()  % 4),
            high_half(1 << 40), high_half(5_000_000_000), described + is_clear as u32,
            first([9, 8]), first(PRIMES), size_of::<[f32; 3]>() as u32, Size::new(2, RADIUS).height,
            triangle(TILE.width + PRIMES[2] + ORIGIN.1), triangle(PRIMES.len() as u32 + RADIUS.pow(2)),
            Size::area(Size { width: 2, height: 3 }), own::max(1, 2),
        ]
    }

    fn const_methods_take_constant_receivers(a: u32, _b: u8) -> [u32; 9] {
        [
            TILE.area(), Mode::Double.factor(), Size::new(2, 3).grown(RADIUS + 1).area().pow(2),
            triangle(TILE.grown(1).area()), identity(TILE.area()), identity(identity(3u32).pow(2)),
            RADIUS.max(2).wrapping_add(a), TILE.grown(2).width, identity(RADIUS.wrapping_mul(0x9e37_79b9)),
        ]
    }

    fn helpers_take_constant_arguments(_a: u8, _b: u8) -> [u64; 5] {
        nothing();
        apply(|| nothing());
        [
            identity(5_000_000_000), identity(identity(1 << 40) + 1), identity(triangle(RADIUS)) as u64,
            max(TILE.width, PRIMES[1] / 3) as u64, identity(0.1f32.max(2.5)) as u64,
        ]
    }

    fn helpers_may_have_the_names_of_library_functions(a: u32, b: u32) -> [u32; 4] {
        [max(a, b), from_fn(a), send(a, b), send(1, 2)]
    }

    fn minima_and_maxima_of_integers(mut a: i32, mut b: i32) -> [i32; 5] {
        swap(&mut a, &mut b);
        let pick = std::cmp::max;
        [cmp::max(a, b), min(a, 3), core::cmp::min(2, 7), pick(a, -1), cmp::max(a < 0, b < 0) as i32]
    }

    fn minima_and_maxima_are_lexicographic(a: [i8; 3], b: [i8; 3]) -> [[i8; 3]; 4] {
        let (a, b) = (a.map(|x| x % 2), b.map(|x| x % 2));
        let (x, (y, z)) = cmp::max((a[0], (a[1], a[2])), (b[0], (b[1], b[2])));
        [cmp::max(a, b), min(a, b), [x, y, z], greater_row(b, a)]
    }

    fn generic_helpers_order_arrays_lexicographically(a: [u8; 2], b: [u8; 2]) -> [[u8; 2]; 4] {
        let [greater, lesser, clamped] = ordered(a.map(|x| x % 3), b.map(|x| x % 3));
        [greater, lesser, clamped, [ordered(a[0], b[0])[0], ordered(a[0], b[0])[1]]]
    }

    fn inherent_methods_of_numbers_have_priority(x: f32, y: f32) -> f32 {
        use std::ops::Mul;
        x.abs().sqrt().mul(y) + f32::abs(y).clone()
    }
}

#[test]
fn kernel_extensions_are_constant_arguments_of_helpers() -> Result<()> {
    const COLOR: [f32; 2] = [3.0, 4.0];

    #[function]
    fn scale(vector: [f32; 2], factor: f32) -> [f32; 2] {
        vector * factor
    }

    #[kernel]
    fn constant(x: f32) -> [f32; 2] {
        let square = |difference| (difference * difference).abs();
        scale(COLOR * 2.0 + 1.0, COLOR.length()) + square(x)
    }

    let mut output = [[0.0f32; 2]];
    Context::new()?.load(&constant()?)?.run(&[2.0f32], &mut output)?;
    assert_eq!(output, [[7.0 * 5.0 + 4.0, 9.0 * 5.0 + 4.0]]);
    Ok(())
}

#[test]
fn a_helper_without_a_signature_fails_only_the_cells_that_call_it() -> Result<()> {
    struct Checks;

    impl Checks {
        #[function]
        fn reject() {
            panic!("negative");
        }
    }

    #[kernel]
    fn checked(x: i32) -> i32 {
        if x < 0 {
            Checks::reject()
        }
        x
    }

    let from_builder = Kernel::build("built", |k| {
        let x = k.input::<i32>("x");
        flow::if_(x.lt(0), || Checks::reject());
        k.output("out", x);
    })?;
    for kernel in [checked()?, from_builder] {
        let (kernel, mut output) = (Context::new()?.load(&kernel)?, [0]);
        kernel.run(&[3], &mut output)?;
        assert_eq!(output, [3]);
        assert!(matches!(kernel.run(&[-3], &mut output), Err(Error::Fault(_))));
    }
    Ok(())
}

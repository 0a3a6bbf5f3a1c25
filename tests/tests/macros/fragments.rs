//! Kernels that `macro_rules!` generates: fragments keep their precedence, and names their hygiene.

use rowforge::prelude::*;

use crate::rustc_differential::differential_tests;

macro_rules! generate {
    (
        sum: $sum:expr, negative: $negative:expr, branch: $branch:expr, literal: $literal:literal,
        float: $float:ty, pair: $pair:ty, pattern: $pattern:pat, name: $name:ident, label: $label:lifetime
    ) => {
        #[derive(Clone, Copy, Element)]
        #[repr(C)]
        struct Window([u8; 2 * $sum + 1]);

        macro_rules! identity {
            ($value:expr) => {
                $value
            };
        }

        differential_tests! {
            helpers {
                fn last(row: [u8; 2 * $sum + 1]) -> u8 {
                    row[4]
                }

                fn times<const FACTOR: i32>(x: u8) -> i32 {
                    x as i32 * FACTOR
                }
            }

            fn array_lengths(a: u8, b: u8) -> [u32; 2 * $sum + 1] {
                let row: [u8; 2 * $sum + 1] = [a; 2 * $sum + 1];
                let len = [b; 2 * $sum + 1].len() + Window(row).0.len();
                [len as u32 + last(row) as u32; 2 * $sum + 1]
            }

            fn constant_contexts(a: u8, _b: u8) -> [i32; 7] {
                const ITEM: i32 = 2 * $sum + 1;
                const NESTED: i32 = identity!(2 * $sum + 1);
                [
                    ITEM, NESTED, const { 2 * $sum + 1 }, times::<{ 2 * $sum }>(a),
                    const { $negative.abs() }, const { $literal.abs() }, const { 2 * $branch - 1 },
                ]
            }

            fn expressions(a: u8, _b: u8) -> [i32; 6] {
                let a = a as i32;
                assert!(2 * $sum == 4);
                assert_eq!(-$sum, -2);
                let is_four = matches!(2 * $sum, 4 if 3 * $sum == 6) as i32;
                [a * $sum, a - $negative, $negative.abs(), $literal.abs(), $branch - a, is_four]
            }

            fn types_and_patterns(a: u8, x: f32) -> $float {
                let (root, one): $pair = (<$float>::sqrt(x.abs()), <$float>::from(a));
                let is_less = (a as $float < x) as u8;
                match a % 4 {
                    $pattern if a > 8 => root,
                    $pattern => one + <$float>::EPSILON,
                    _ => is_less as $float,
                }
            }

            fn names_are_hygienic(a: [u8; 2], b: u8) -> [u8; 2] {
                let mut $name = a;
                let row = [b; 2];
                let copy = $name;
                $name[0] = row[1];
                [copy[0], $name[0]]
            }

            fn labels_are_hygienic(a: u8, _b: u8) -> u8 {
                let mut count = 0;
                $label: for _ in 0..3 {
                    'outer: for index in 0..4 {
                        if index == a % 8 {
                            break $label;
                        }
                        if index == 2 {
                            break 'outer;
                        }
                    }
                    count += 1;
                }
                count
            }
        }

        #[reduction(identity = 2 * $sum + 1, combine = |max, other| *max = max.max(other))]
        fn max_from_five(max: &mut i32, cell: i32) {
            *max = max.max(cell);
        }

        #[rowforge::script]
        mod sizes {
            pub static LEN: i32 = 2 * $sum + 1;
            pub static FIRST: i32 = $branch - 1;
            pub static ROWS: Gather<[u8; 2 * $sum + 1], 1>;
        }
    };
}

generate! {
    sum: 1 + 1, negative: -3i32, branch: if true { 7 } else { 8 }, literal: -4i32,
    float: f32, pair: (f32, f32), pattern: 1 | 2, name: row, label: 'outer
}

#[test]
fn options_and_globals_keep_the_precedence_of_fragments() -> rowforge::Result<()> {
    let context = Context::new()?;
    assert_eq!(context.load_reduction(&max_from_five()?)?.run::<i32>(&[1, 2])?, 5);
    let script = sizes::Script::load(&context)?;
    assert_eq!((script.len()?, script.first()?), (5, 6));
    script.set_rows(&Shared::<[u8; 5]>::zeroed(1)?)
}

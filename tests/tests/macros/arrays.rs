//! Arrays of tuples, slices of arrays, large arrays and ranges.

use std::ops::RangeInclusive;

use rowforge::BuildErrorKind;
use rowforge::prelude::*;

use crate::rustc_differential::differential_tests;

type Offset = (i32, i32);

const NEIGHBOURS: [Offset; 6] = [(-1, 0), (1, 0), (0, -1), (0, 1), (2, 2), (-3, 5)];
const DIGITS: RangeInclusive<u8> = b'0'..=b'9';
static SQUARES: [u16; 5000] = {
    let (mut squares, mut index) = ([0; 5000], 0);
    while index < squares.len() {
        squares[index] = (index * index) as u16;
        index += 1;
    }
    squares
};

differential_tests! {
    helpers {
        fn weighted<const N: usize>(taps: &[(i32, f32); N], x: f32) -> f32 {
            let mut sum = 0.0;
            for &(offset, weight) in taps {
                sum += (x + offset as f32) * weight;
            }
            sum
        }

        fn mirror(offsets: &mut [Offset; 6]) {
            for (dx, _) in offsets.iter_mut() {
                *dx = -*dx;
            }
        }

        fn difference(pair: &[f32; 2]) -> f32 {
            pair[0] - pair[1]
        }

        fn product(&(x, y): &(f32, f32)) -> f32 {
            x * y
        }

        fn update(pair: &mut [f32; 2], tuple: &mut (f32, f32)) {
            pair[0] = difference(pair) + product(tuple);
            let shared: &[f32; 2] = pair;
            tuple.0 = shared[0] + total(pair);
        }

        fn total(numbers: &[f32]) -> f32 {
            let mut sum = numbers.len() as f32;
            for number in numbers {
                sum += number;
            }
            sum
        }

        fn rotate(numbers: &mut [f32], index: usize) {
            numbers.swap(0, index % numbers.len());
            numbers[0] += total(numbers);
            for number in numbers.iter_mut() {
                *number *= 0.5;
            }
        }

        fn element(bytes: &[u8], index: u16) -> u8 {
            bytes[index as usize % bytes.len()]
        }
    }

    fn loops_over_literal_tuples(a: i8, b: i8) -> i32 {
        let mut hash = 0;
        for (dx, dy) in [(-1, 0), (1, 0)] {
            hash = hash * 3 + (a as i32 + dx) * (b as i32 + dy);
        }
        for (index, &(x, (y, is_set))) in [(a, (1u8, true)), (b, (2, a < b))].iter().rev().enumerate() {
            if !is_set {
                break;
            }
            hash += x as i32 * y as i32 + index as i32;
        }
        hash
    }

    fn constant_and_mutable_arrays_of_tuples(a: u8, x: f32) -> [f32; 4] {
        let (mut offsets, index) = (NEIGHBOURS, a as usize % NEIGHBOURS.len());
        mirror(&mut offsets);
        offsets.swap(0, index);
        offsets[1].1 += NEIGHBOURS[index].0;
        let mut sum = 0;
        for (&(dx, dy), (ex, ey)) in offsets.iter().zip(&NEIGHBOURS) {
            sum = sum * 2 + dx * ey + dy * ex;
        }
        let mut taps: [(i32, f32); 3] = [(1, 0.25); 3];
        taps[index % 3] = (sum, x);
        let [(first, _), ..] = taps;
        [sum as f32, weighted(&taps, x), first as f32, taps.map(|(_, weight)| weight)[1]]
    }

    fn mutable_references_coerce_to_shared_ones(mut pair: [f32; 2], x: f32) -> [f32; 3] {
        let mut tuple = (x, 2.0);
        update(&mut pair, &mut tuple);
        let closure = |pair: &[f32; 2]| pair[0];
        [difference(&mut pair), tuple.0, closure(&mut pair)]
    }

    fn arrays_coerce_to_slices(mut a: [f32; 5], b: u8) -> [f32; 5] {
        let (copy, mut rows) = (a, [[1.0; 20]; 2]);
        rotate(&mut a, b as usize);
        rotate(&mut rows[b as usize % 2][..], 3);
        let slice: &[f32] = &copy;
        [total(&a), total(slice), total(&[1.0, 2.0]), total(&rows[1]), total(if b > 9 { &a } else { &copy })]
    }

    fn large_arrays(a: u8, b: u16) -> [u16; 8] {
        let index = b as usize % 5000;
        let (mut zeros, mut filled, constant) = ([0u8; 5000], [a; 5000], [7u8; 5000]);
        zeros[index] = a;
        filled[4999 - index] = 1;
        let before = filled[index];
        if a > 9 {
            filled = [3; 5000];
        }
        let (mut grid, mut squares) = ([[a; 70]; 70], SQUARES);
        grid[index % 70][3] ^= 1;
        squares[index / 2] = 0;
        [
            zeros[index] as u16 + zeros[index / 2] as u16, before as u16, filled[index] as u16,
            constant[index] as u16 + constant.len() as u16, grid[5][index % 70] as u16, squares[index],
            element(&zeros, b) as u16, element(&[a; 5000], b) as u16,
        ]
    }

    fn ranges_contain_values(a: u8, x: f32) -> [u8; 9] {
        let (limit, small) = (x as u8, 2..a / 2);
        let mut count = small.contains(&3) as u8 + small.contains(&limit) as u8;
        for _ in small {
            count += 1;
        }
        [
            (0..limit).contains(&a), (1..=8).contains(&a), (..5).contains(&a), (..=a).contains(&limit),
            (-1.0..1.0).contains(&x), (0.0..).contains(&x), DIGITS.contains(&a), [1, 2, limit].contains(&a),
            count > 2,
        ]
        .map(u8::from)
    }
}

#[test]
fn a_large_array_checks_its_index() -> rowforge::Result<()> {
    #[kernel]
    fn read(index: u32) -> u32 {
        [index; 5000][index]
    }

    let (kernel, mut output) = (Context::new()?.load(&read()?)?, [0u32]);
    kernel.run(&[4999u32], &mut output)?;
    assert_eq!(output, [4999]);
    assert!(matches!(kernel.run(&[5000u32], &mut output), Err(rowforge::Error::Fault(_))));
    Ok(())
}

#[test]
fn a_slice_of_an_array_has_no_edge_rule() {
    #[function]
    fn clamped(row: &[f32], x: i32) -> f32 {
        row.read_edge(x, Edge::Clamp)
    }

    #[kernel]
    fn read(row: [f32; 3], x: i32) -> f32 {
        clamped(&row, x)
    }

    let error = read().expect_err("an array is not a buffer");
    assert!(matches!(*error.kind, BuildErrorKind::Misuse(_)), "{error}");
}

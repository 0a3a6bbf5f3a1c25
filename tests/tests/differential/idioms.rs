//! Idioms that the compiler special-cases and that the generator rarely produces, on random launches.

use std::array::from_fn;

use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge_tests::load_on_all_backends;

use crate::isolate::block_forks;
use crate::runner::check;

#[test]
fn products_in_fixed_point() {
    for shift in [1, 15, 31, 32, 33] {
        check(|k| {
            let product = k.input::<i32>("a").mul_wide(k.param::<i32>("factor"));
            k.output("out", ((product + k.param::<i64>("round")) >> shift).cast::<i32>());
        });
        check(|k| {
            let product = k.input::<u32>("a").mul_wide(k.input::<u32>("b"));
            k.output("out", (product >> shift as u64).cast::<u32>());
        });
        check(|k| {
            let product = k.input::<i32>("a").cast::<i64>() * k.input::<u16>("b").cast::<i64>();
            k.output("low", ((product - 77) >> shift).cast::<i16>());
            k.output("whole", product);
        });
    }
    check(|k| k.output("out", k.input::<i16>("a").mul_wide(k.param::<i16>("b"))));
    check(|k| k.output("out", k.input::<i32>("a").mul_high(k.input::<i32>("b"))));
}

#[test]
fn a_chain_of_fixed_point_products_needs_no_64_bit_lanes() {
    let _guard = block_forks();
    let kernels = load_on_all_backends(|k| {
        let square = |value: Val<u64>, _| (value * value) >> 32;
        let power = (0..3).fold(k.input::<u32>("a").cast::<u64>(), square);
        let scaled = (k.input::<i32>("b").mul_wide(k.param::<i32>("factor")) + 77) >> 15;
        k.output("out", power.cast::<i32>() ^ scaled.cast::<i32>());
    });
    let report = kernels.last().expect("a native kernel").report();
    // 64-bit lanes would be extended and scaled by right shifts.
    assert!(!report.cranelift_ir.contains("ushr"), "{}", report.cranelift_ir);
}

#[test]
fn signed_cells_that_saturate() {
    check(|k| k.output("out", k.input::<i32>("in").saturating_cast::<i8>()));
    check(|k| k.output("out", k.input::<i32>("in").saturating_cast::<i16>()));
    check(|k| k.output("out", k.input::<u16>("in").saturating_cast::<i8>()));
    check(|k| k.output("out", k.input::<[i16; 2]>("in").saturating_cast::<i8>()));
    check(|k| k.output("out", k.input::<f32>("in").cast::<i16>()));
}

#[test]
fn cells_of_three_lanes_and_of_odd_sizes() {
    check(|k| k.output("out", k.input::<[u32; 3]>("in").swizzle(b"zxy") + k.x().cast::<u32>()));
    check(|k| k.output("out", k.input::<[u64; 3]>("in").swizzle(b"yzx")));
    check(|k| k.output("out", Val::from_array([k.x(), k.param::<i32>("fill"), k.y()])));
    check(|k| {
        let sum = k.input::<[u8; 3]>("in").cast::<f64>() * k.input::<f64>("gain");
        k.output("rgb", sum.swizzle(b"bgr").cast::<u8>());
        k.output("grey", sum.get(1).cast::<i8>());
    });
}

#[test]
fn gathers_that_feed_gathers() {
    for depth in 1..5 {
        check(|k| {
            let next = k.gather::<[i32; 2], 2>("next");
            let hop = |at: Val<[i32; 2]>| next.read_edge((at.get(0) & 7, at.get(1)), Edge::Mirror);
            let start = k.input::<[i32; 2]>("start");
            k.output("out", (0..depth).fold(start, |at, _| hop(at)) ^ start);
        });
    }
}

#[test]
fn contiguous_reads_at_offsets_that_no_window_bounds() {
    fn sheared<T: Element>(k: Scope, edge: Edge) {
        let at = (k.x() + (k.y() % 5 - 2), k.y() ^ 1);
        k.output("out", k.gather::<T, 2>("cover").read_edge(at, edge));
    }
    for edge in [Edge::Clamp, Edge::Wrap] {
        check(|k| sheared::<u8>(k, edge));
        check(|k| sheared::<[u16; 4]>(k, edge));
        check(|k| sheared::<[i32; 4]>(k, edge));
    }
}

#[test]
fn checked_reads_along_a_row() {
    for name in ["cover", "any"] {
        check(|k| {
            let (image, x) = (k.gather::<u8, 2>(name), k.x() * 2 + k.param::<i32>("small"));
            k.output("out", image.read((x, k.y())).max(image.read((x + 1, k.y()))));
        });
        check(|k| k.output("out", k.gather::<u16, 1>(name).read(k.x() >> 1)));
    }
}

#[test]
fn loops_that_carry_more_than_registers_hold() {
    fn walk<const N: usize>(k: Scope) {
        let seeds: [_; N] = from_fn(|index| k.x() * (index as i32 + 3) + k.y());
        let (state, trip_count) = (seeds.map(Var::new), Var::new(k.input::<u8>("in") & 15));
        flow::while_(
            || trip_count.get().gt(0),
            |_| {
                let old = state.map(|value| value.get());
                (0..N).for_each(|at| state[at].set(old[at] * 3 - (old[(at + 1) % N] ^ seeds[at])));
                trip_count.update(|left| left - 1);
            },
        );
        k.output("out", Val::from_array(state.map(|value| value.get())));
        k.output("low", state[0].get().cast::<u8>());
    }
    check(walk::<1>);
    check(walk::<2>);
    check(walk::<3>);
    check(walk::<5>);
}

#[test]
fn small_scalars_that_share_a_word_of_a_table() {
    check(|k| k.output("out", k.param::<[[u8; 4]; 256]>("colors").at(k.input::<u8>("index"))));
    check(|k| k.output("out", k.param::<[[i16; 2]; 16]>("pairs").at(k.input::<u8>("index") & 15)));
    check(|k| k.output("out", k.param::<[[u8; 6]; 9]>("rows").at(k.input::<u8>("index") & 7)));
}

#[test]
fn a_checked_stencil_with_several_rows_per_step() {
    for (name, first) in [("cover", 0), ("cover", -1), ("any", 0)] {
        check(|k| {
            let image = k.gather::<[u8; 4], 2>(name);
            let tap = |at: i32| image.read((k.x() + (first + at % 3), k.y() + at / 3));
            k.output("out", (1..9).fold(tap(0), |max, at| max.max_lanes(tap(at))));
        });
    }
}

#[test]
fn a_divergent_loop_with_a_2d_lane_tile() {
    fn collatz<T: Element>(k: Scope, start: Val<i32>, finish: impl Fn(Val<i32>) -> Val<T>) {
        let (value, trip_count) = (Var::new((start ^ k.x() ^ k.y()) & 63), Var::new(0));
        flow::while_(
            || value.get().gt(1),
            |_| {
                value.update(|value| (value & 1).eq(0).select::<i32>(value >> 1, value * 3 + 1));
                trip_count.update(|trip_count| trip_count + 1);
            },
        );
        k.output("out", finish(trip_count.get()));
    }
    let by_row = |k: Scope| k.gather::<i32, 1>("row").read_edge(k.y(), Edge::Wrap);
    check(|k| collatz(k, by_row(k), |trip_count| trip_count.cast::<u8>()));
    check(|k| collatz(k, i32::MAX / (k.y() * k.y()).max(1), |trip_count| trip_count.cast::<i16>()));
    check(|k| {
        let start = k.input::<[u8; 3]>("in").get(1).cast::<i32>();
        collatz(k, start, |trip_count| {
            Val::<[u8; 3]>::splat((trip_count.cast::<f64>() * 1.5).cast::<u8>())
        })
    });
    check(|k| collatz(k, k.input::<[i32; 3]>("in").get(2), Val::<[i32; 3]>::splat));
}

#[test]
fn a_gather_that_its_edge_rule_makes_uniform() {
    check(|k| {
        let (row, before) = (k.gather::<[i32; 2], 1>("row"), -k.input::<u8>("in").cast::<i32>());
        let first = row.read_edge(before, Edge::Clamp);
        k.output(
            "out",
            first.get(0) / first.get(1) + row.read_edge(first.get(0), Edge::Wrap).get(1),
        );
    });
}

#[test]
fn both_sides_of_a_branch_divide() {
    #[function]
    fn sides(a: f32, b: f32, c: f32) -> [f32; 3] {
        if a < b {
            [a / c, (b / a - c) * 3.0, a.sqrt()]
        } else if b < c {
            [b / c + 2.0, c / b, b.sqrt() - a]
        } else {
            [c / a + b, a / b - 1.0, c.sqrt() * b]
        }
    }
    check(|k| k.output("out", sides(k.input("a"), k.input("b"), k.input("c"))));
}

//! Kernels that were once miscompiled, each on random launches.

use std::array::from_fn;

use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge::{Error, Result};
use rowforge_tests::{Program, load_on_all_backends};

use crate::isolate::block_forks;
use crate::runner::{check, check_faults, check_program};

#[test]
fn a_uniform_64_bit_value_is_written_from_32_bit_lanes() {
    check(|k| k.output("out", k.param::<u64>("long")));
    check(|k| k.output("out", Val::new([4u64, 5, 6, 0, 2])));
    check(|k| k.param::<f64>("long").debug("long"));
}

#[test]
fn a_load_in_slices_feeds_a_shuffle() {
    check(|k| k.output("out", k.input::<[i64; 3]>("in").get(0)));
}

#[test]
fn an_outputs_old_value_goes_to_a_later_output() {
    check(|k| {
        let cell = k.output_cell::<i32>("first");
        k.output("second", cell.get());
        cell.set(k.x());
    });
}

#[test]
fn the_addend_of_a_multiply_add_is_in_memory() {
    check(|k| {
        let (factor, cell) = (k.param::<f32>("factor"), k.input::<f32>("in"));
        k.output("out", (factor + cell).eq(cell).select::<f32>(cell, factor.mul_add(factor, 5.5)));
    });
}

#[test]
fn a_stencils_offset_is_a_float_that_does_not_fit() {
    check(|k| {
        let offset = (k.param::<f32>("offset") * 1e9).cast::<i32>();
        k.output("out", k.gather::<f32, 1>("row").read_edge(k.x() + offset, Edge::Clamp));
    });
}

#[test]
fn a_stencil_whose_offsets_overflow_is_correct_or_rejected() -> Result<()> {
    let _guard = block_forks();
    let kernels = load_on_all_backends(|k| {
        let (row, sum) = (k.gather::<i32, 1>("row"), Var::new(0));
        let far = k.param::<i32>("far");
        flow::for_(0, k.param::<i32>("rounds"), |dx, _| {
            sum.update(|sum| sum + row.read_edge(k.x() + (far + dx), Edge::Wrap))
        });
        k.output("out", sum.get());
    });
    let row = [1, 20, 300, 4000, 50000];
    for (kernel, far) in kernels.iter().flat_map(|k| [(k, i32::MAX - 9), (k, i32::MAX - 1)]) {
        let mut found = [0; 70];
        let read = |at: i32| row[far.wrapping_add(at).rem_euclid(5) as usize];
        match kernel.launch().set("far", far)?.set("rounds", 4)?.run(&row, &mut found) {
            // Offsets that wrap span all of `i32`, which exceeds the stencil offset limit.
            Err(Error::TooLarge { limit, .. }) if far == i32::MAX - 1 => assert_eq!(limit, 1 << 30),
            outcome => {
                outcome?;
                assert_eq!(found, from_fn(|x| (x as i32..x as i32 + 4).map(read).sum::<i32>()));
            }
        }
    }
    Ok(())
}

#[test]
fn a_search_along_a_row_ends_long_before_its_bound() {
    check(|k| {
        let (row, sum) = (k.gather::<i32, 1>("row"), Var::new(0));
        flow::for_(0, i32::MAX, |dx, search| {
            sum.update(|sum| sum + row.read_edge(k.x() + dx, Edge::Clamp));
            search.break_if(dx.ge(k.x() & 3));
        });
        k.output("out", sum.get());
    });
}

#[test]
fn a_loop_carries_a_value_from_an_earlier_stage() {
    check(|k| {
        let (index, last, sum) = (k.input::<i32>("in"), Var::new(0), Var::new(0));
        flow::for_(0, 40, |_, _| {
            sum.update(|sum| sum + last.get());
            last.set(index);
        });
        k.output("out", sum.get() + k.gather::<i32, 1>("row").read_edge(index, Edge::Clamp));
    });
}

/// A cold branch that is large enough to be rolled.
fn rare_branch(condition: Val<bool>, value: Val<f32>, factor: Val<f32>) -> Val<f32> {
    let result = Var::new(value);
    flow::if_(condition.unlikely(), || {
        result.set((0..12).fold(value, |value, term| value * factor + term as f32));
    });
    result.get()
}

#[test]
fn a_rolled_guard_reads_values_from_an_earlier_stage() {
    check(|k| {
        let value = k.input::<f32>("in");
        let first = rare_branch(k.param::<i32>("small").ne(77), value, Val::new(0.5));
        let found = k.gather::<f32, 1>("row").read_edge(value.cast::<i32>(), Edge::Clamp);
        k.output("out", first + found);
    });
    check(|k| {
        let factor = Var::new(0.0f32);
        flow::for_(0, 40, |_, _| factor.update(|factor| factor + 0.03));
        let index = (k.input::<u8>("in").cast::<f32>() * factor.get()).cast::<i32>();
        let found = k.gather::<u8, 1>("table").read_edge(index, Edge::Clamp).cast::<f32>();
        k.output("out", rare_branch(found.ne(7.0), found, factor.get()));
    });
}

#[test]
fn a_check_that_only_rows_past_the_launch_would_fail() -> Result<()> {
    let _guard = block_forks();
    let kernels = load_on_all_backends(|k| {
        let image = k.gather::<f32, 2>("image");
        flow::if_(k.y().gt(0), || k.param::<i32>("rows").gt(1).assert("too few rows"));
        let tap = |at: i32| image.read_edge((k.x() + at % 3, k.y() + at / 3), Edge::Clamp);
        k.output("out", (1..15).fold(tap(0), |sum, at| sum + tap(at)));
    });
    for kernel in kernels {
        let mut found = [0.0f32; 70];
        kernel.launch().set("rows", 1)?.run(&[1.0f32; 70], &mut found)?;
        assert_eq!(found, [15.0; 70]);
    }
    Ok(())
}

#[test]
fn a_serial_kernel_gets_as_far_as_its_first_failing_check() -> Result<()> {
    let _guard = block_forks();
    let kernels = load_on_all_backends(|k| {
        k.set_serial();
        let log = k.scatter::<i32, 1>("log");
        log.write(0, 7);
        log.read(1).eq(0).assert("first");
        log.write(2, 100 / k.param::<i32>("divisor"));
    });
    for (kernel, (flag, message)) in
        kernels.iter().flat_map(|k| [(k, (0, "zero")), (k, (1, "first"))])
    {
        let mut log = [0, flag, 0];
        let error = kernel.launch().set("divisor", 0)?.extent([1]).run((), &mut log).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
        assert_eq!(log, [7, flag, 0]);
    }
    Ok(())
}

#[test]
fn a_stencils_offset_is_the_payload_of_a_nan() -> Result<()> {
    let _guard = block_forks();
    let kernels = load_on_all_backends(|k| {
        let [a, b, c] = ["a", "b", "c"].map(|name| k.param::<f32>(name));
        let row = k.gather::<i32, 1>("row");
        let read = |nan: Val<f32>| {
            row.read_edge(k.x() + (nan.to_bits() & 0x3f_ffff).cast::<i32>(), Edge::Clamp)
        };
        let nans = [a + b, b * c, a.mul_add(b, c), c.mul_add(a, b), a - c, a / a.sqrt(), b + 1.0];
        k.output("out", Val::from_array(nans.map(read)));
    });
    for (kernel, far) in kernels.iter().flat_map(|k| [(k, 0), (k, 1), (k, 2)]) {
        let (mut launch, mut found) = (kernel.launch(), [[0; 7]; 70]);
        for (index, name) in ["a", "b", "c"].into_iter().enumerate() {
            launch
                .set(name, f32::from_bits(if index == far { 0x7fff_ffff } else { 0x7fc0_0000 }))?;
        }
        launch.run(&[5; 70], &mut found)?;
        assert_eq!(found, [[5; 7]; 70]);
    }
    Ok(())
}

#[test]
fn repeated_squaring_in_fixed_point() {
    check(|k| {
        let start = k.input::<u32>("in").cast::<u64>();
        k.output("out", (0..60).fold(start, |value, _| (value * value) >> 32).cast::<u32>());
    });
}

#[test]
fn nested_loops_whose_bounds_fold_to_constants() {
    fn nest(depth: usize, value: Var<i32>) {
        match depth {
            0 => value.update(|value| value.min(5)),
            _ => flow::for_(0, Var::new(32).get(), |_, _| nest(depth - 1, value)),
        }
    }
    check(|k| {
        let value = Var::new(k.input::<i32>("in"));
        flow::if_((k.x() + k.extent(Axis::X)).eq(-1), || nest(8, value));
        k.output("out", value.get());
    });
}

#[test]
fn a_channel_is_read_past_the_window_limit() {
    check(|k| {
        let (bytes, image) = (k.gather::<u8, 1>("bytes"), k.gather::<[u8; 3], 1>("image"));
        (0..48).for_each(|window| _ = bytes.read_edge(k.x() * 2 + 300 * window, Edge::Clamp));
        let red = image.read_edge(k.x(), Edge::Clamp).get(0);
        let mix = |cell: Val<[u8; 3]>, iteration: u8| (cell ^ iteration) * 7 + red;
        k.output("out", (0..30).fold(k.input::<[u8; 3]>("in"), mix));
    });
}

#[test]
fn a_serial_host_function_leaves_each_cell_of_a_reduction_in_its_lane() {
    let guard = block_forks();
    let accumulate = |k: Scope, sum: Var<f32>| {
        let drawn = k.host_function::<u32, u32>("in_order").call(k.x().cast::<u32>());
        sum.update(|sum| sum + drawn.cast::<f32>());
    };
    let add = |sum: Var<f32>, other: Var<f32>| sum.update(|sum| sum + other.get());
    let sum = Reduction::build("regression", 0.0, accumulate, add).unwrap();
    drop(guard);
    check_program(&Program::Reduction(Box::new(sum)));
}

#[test]
fn a_skipped_loop_does_not_extend_a_footprint() -> Result<()> {
    let _guard = block_forks();
    let kernels = load_on_all_backends(|k| {
        let (row, radius) = (k.gather::<i32, 1>("row"), k.param::<i32>("radius"));
        let sum = Var::new(0);
        flow::if_(radius.lt(100) & k.x().ne(3), || {
            flow::for_(-radius, radius + 1, |dx, _| {
                sum.update(|sum| sum + row.read_edge(k.x() + dx, Edge::Wrap))
            });
        });
        k.output("out", sum.get());
    });
    for kernel in &kernels {
        for (radius, sum) in [(i32::MAX - 1, 0), (1, 321)] {
            let mut found = [0; 70];
            kernel.launch().set("radius", radius)?.run(&[1, 20, 300], &mut found)?;
            assert_eq!(found, from_fn(|x| if x == 3 { 0 } else { sum }));
        }
    }
    Ok(())
}

#[test]
fn an_unrolled_loop_reports_its_first_fault() {
    check_faults(|k| {
        let (row, sum) = (k.gather::<i32, 1>("row"), Var::new(0));
        flow::for_(0, 3, |iteration: Val<i32>, _| {
            sum.update(|sum| {
                sum + row.read(iteration.eq(0).select::<i32>(-1 - k.x(), -iteration - 7))
            })
        });
        k.output("out", sum.get());
    });
}

#[test]
fn the_columns_of_a_tall_and_narrow_buffer_are_summed() -> Result<()> {
    let _guard = block_forks();
    let kernel = Context::new()?.load(&Kernel::build("sums", |k| {
        let (points, sum) = (k.gather::<u32, 2>("points"), Var::new(0u32));
        flow::for_(0, points.height(), |y, _| sum.update(|sum| sum + points.read((k.x(), y))));
        k.output("out", sum.get());
    })?)?;
    let (rows, mut found) = (5_000_000, [0u32; 3]);
    kernel.run(View::new(&[1u32, 2, 3].repeat(rows), (3, rows))?, &mut found)?;
    assert_eq!(found, [1, 2, 3].map(|cell| cell * rows as u32));
    Ok(())
}

#[test]
fn a_gather_that_is_a_window_in_later_rows_keeps_its_channel() {
    check(|k| {
        let image = k.gather::<[f32; 4], 2>("cover");
        let at = |x, dy| image.read_edge((x, k.y() + dy), Edge::Clamp);
        let sum = (-6..6).fold(at(k.x(), 6), |sum, dy| sum + at(k.x(), dy));
        k.output("out", sum * at(k.x() * k.y().min(1), 0).get(3));
    });
}

#[test]
fn a_stencils_offsets_are_the_lower_halves_of_64_bit_counters() -> Result<()> {
    let _guard = block_forks();
    let kernels = load_on_all_backends(|k| {
        let (row, sum, first) = (k.gather::<i32, 1>("row"), Var::new(0), k.param::<i64>("first"));
        flow::for_(first, first + 3, |dx: Val<i64>, _| {
            sum.update(|sum| sum + row.read_edge(k.x() + dx.cast::<i32>(), Edge::Wrap))
        });
        k.output("out", sum.get());
    });
    for (kernel, first) in kernels.iter().flat_map(|k| [(k, i64::MIN), (k, i64::MAX - 3)]) {
        let mut found = [0; 70];
        kernel.launch().set("first", first)?.run(&[1, 20, 300], &mut found)?;
        assert_eq!(found, [321; 70]);
    }
    Ok(())
}

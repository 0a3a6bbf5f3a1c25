//! Below the limits, any kernel compiles on a default stack, under memory and time limits that a
//! quadratic pass would exceed. Above them, the result is an error.

use rowforge::group::Group;
use rowforge::limits::*;
use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge::{BuildErrorKind, Builder, Error, Result, Scalar, Type, VectorWidth};
use rowforge_tests::create_contexts;

use crate::process::{get_cpu_time, get_peak_bytes, run_in_subprocess, set_resource_limits};

/// From a size and the kernel's input to its output.
type KernelGenerator = fn(usize, Val<u32>) -> Val<u32>;

fn chain(len: usize, first: Val<u32>) -> Val<u32> {
    (0..len as u32 / 3).fold(first, |value, link| (value ^ (value >> 7)) * (link % 50 * 2 + 3))
}

fn float_chain(len: usize, first: Val<u32>) -> Val<u32> {
    let link = |value: Val<f32>, link| value * 0.75 + link as f32;
    (0..len / 3).fold(first.cast::<f32>(), link).to_bits()
}

/// The last value is needed first, so no order of the operations frees the others.
fn all_live(count: usize, first: Val<u32>) -> Val<u32> {
    let values = std::iter::successors(Some(first), |&value| Some((value ^ (value >> 3)) * 5));
    let values: Vec<_> = values.take(count).collect();
    values.into_iter().rev().reduce(|sum, value| sum * 3 + value).unwrap()
}

fn carried(count: usize, first: Val<u32>) -> Val<u32> {
    let locals: Vec<_> = (0..count as u32).map(|n| Var::new(first + n)).collect();
    flow::for_(0, first & 3, |_, _| {
        locals.windows(2).for_each(|pair| pair[1].set(pair[1].get() ^ (pair[0].get() * 3)));
    });
    locals[count - 1].get()
}

fn selects(count: usize, first: Val<u32>) -> Val<u32> {
    (0..count as u32).fold(first, |value, n| (value & 4).eq(0).select(value * 3 + n, value >> 1))
}

fn branches(count: usize, first: Val<u32>) -> Val<u32> {
    let value = Var::new(first);
    for n in 0..count as u32 {
        flow::if_((value.get() & 3).ne(1), || value.update(|value| value * 5 + n));
    }
    value.get()
}

fn checks(count: usize, first: Val<u32>) -> Val<u32> {
    (0..count as u32).fold(first, |value, n| value * 5 + n / (value | 1))
}

fn loops(count: usize, first: Val<u32>) -> Val<u32> {
    let value = Var::new(first);
    for n in 0..count as u32 {
        flow::for_(0, value.get() & 3, |iteration, _| {
            value.update(|value| value * 5 + iteration + n)
        });
    }
    value.get()
}

fn exits(count: usize, first: Val<u32>) -> Val<u32> {
    let value = Var::new(first);
    flow::loop_(|rest| {
        for n in 0..count as u32 {
            value.update(|value| value * 5 + n);
            rest.break_if((value.get() & 1023).eq(1));
        }
        rest.break_();
    });
    value.get()
}

/// Exits of one loop, of which each has a local of its own.
fn exits_with_locals(count: usize, first: Val<u32>) -> Val<u32> {
    let locals: Vec<_> = (0..count).map(|_| Var::new(first)).collect();
    flow::loop_(|rest| {
        for (local, n) in locals.iter().zip(0u32..) {
            local.update(|value| value * 5 + n);
            rest.break_if((local.get() & 1023).eq(1));
        }
        rest.break_();
    });
    locals.iter().fold(first, |sum, local| sum * 3 + local.get())
}

fn long_casts(count: usize, first: Val<u32>) -> Val<u32> {
    let link = |value: Val<u64>, _| (value.cast::<f32>() * 1.001).cast::<u64>() + 1;
    (0..count).fold(first.cast::<u64>(), link).cast()
}

fn lookups(count: usize, first: Val<u32>) -> Val<u32> {
    let table = Val::<[u32; 256]>::new(std::array::from_fn(|n| (n * n) as u32));
    (0..count as u32).fold(first, |value, n| value + n + table.at(value & 255))
}

/// Loops, of which each carries all of one array.
fn loops_with_an_array(count: usize, first: Val<u32>) -> Val<u32> {
    let array = Var::<[u32; 1000]>::zeroed();
    for n in 0..count as u32 {
        flow::for_(0, first & 3, |iteration, _| {
            array.at(Val::new(n % 1000)).update(|old| old + iteration)
        });
    }
    array.at(Val::new(7)).get()
}

/// Alternating branches and loops.
fn nest(depth: usize, first: Val<u32>) -> Val<u32> {
    fn level(depth: usize, value: Var<u32>) {
        value.update(|value| value * 5 + 1);
        match depth {
            0 => {}
            _ if depth.is_multiple_of(2) => {
                flow::if_((value.get() % 251).ne(0), || level(depth - 1, value))
            }
            _ => flow::for_(0, value.get().min(1), |_, this| {
                flow::if_(value.get().eq(77), || this.continue_());
                level(depth - 1, value);
            }),
        }
    }
    let value = Var::new(first);
    level(depth - 1, value);
    value.get()
}

/// Loops that are unrolled, around an array of the greatest size.
fn arrays(depth: usize, first: Val<u32>) -> Val<u32> {
    let value = Var::new(first);
    if depth > 0 {
        flow::for_(0, 9, |_, _| value.update(|value| arrays(depth - 1, value)));
    } else {
        let array = Var::<[u32; MAX_LOCAL_BYTES / 4]>::zeroed();
        array.at(first & 0x3fff).set(first);
        value.set(array.at(first & 0x3ffe).get() + first + 1);
    }
    value.get()
}

/// Each generator, with its size in the long scenario.
const GENERATORS: [(&str, KernelGenerator, usize); 13] = [
    ("a chain of operations", chain, 100_000),
    ("a chain of float operations", float_chain, 100_000),
    ("values live at once", all_live, 2000),
    ("values that a loop carries", carried, 2000),
    ("selects that use the one before twice", selects, 8000),
    ("branches in a row", branches, 8000),
    ("divisions in a row", checks, 2000),
    ("loops in a row", loops, 2000),
    ("exits of one loop", exits, 2000),
    ("exits with a local each", exits_with_locals, 2000),
    ("casts between floats and 64 bits", long_casts, 2000),
    ("lookups in a table", lookups, 2000),
    ("levels of nesting", nest, MAX_NESTING),
];

fn kernel(generator: KernelGenerator, size: usize) -> Result<Kernel> {
    Ok(Kernel::build("large", |k| k.output("out", generator(size, k.input("in"))))?)
}

/// Checks `kernel` against the interpreter, and gives the milliseconds of the slowest load.
fn check(contexts: &[Context], kernel: &Kernel) -> Result<u128> {
    let (numbers, mut results, mut slowest) = (Vec::from_iter(1000..1019u32), Vec::new(), 0);
    for context in contexts {
        let (start, mut found) = (get_cpu_time(), [0u32; 19]);
        let loaded = context.load(kernel)?;
        slowest = slowest.max((get_cpu_time() - start).as_millis());
        assert_eq!(loaded.vector_width(), context.vector_width());
        loaded.run(&numbers, &mut found)?;
        results.push(found);
    }
    assert!(results.iter().all(|found| *found == results[0]));
    Ok(slowest)
}

/// Each size is divided by each of `divisors`.
fn large_kernels_load(divisors: &[usize]) -> Result<()> {
    let mut contexts =
        create_contexts(|options| options.verify_generated_code(false).force_recompile(true));
    if divisors.len() == 1 {
        contexts.drain(1..contexts.len() - 1);
    }
    set_resource_limits(2 << 30, 60 * divisors.len() as u64);
    for (name, generator, size) in GENERATORS {
        for size in divisors.iter().map(|divisor| size / divisor) {
            println!("{size} {name}: {} ms", check(&contexts, &kernel(generator, size)?)?);
        }
    }
    Ok(())
}
sizes!(large_kernels_load: &[1], &[4, 2, 1]);

#[test]
#[ignore = "takes long"]
fn the_largest_kernel_loads() -> Result<()> {
    run_in_subprocess(|| {
        let contexts =
            create_contexts(|options| options.verify_generated_code(false).force_recompile(true));
        set_resource_limits(4 << 30, 300);
        let largest = kernel(chain, MAX_OPERATIONS - 100)?;
        let time = check(&contexts, &largest)?;
        println!("{} operations: {time} ms, {} MiB", largest.values.len(), get_peak_bytes() >> 20);
        Ok(())
    })
}

#[test]
fn unrolled_loops_share_their_arrays() -> Result<()> {
    check(&create_contexts(|options| options), &kernel(arrays, 2)?).map(drop)
}

#[test]
fn a_stencil_reads_thousands_of_unrelated_rows() -> Result<()> {
    let kernel = Kernel::build("rows", |k| {
        let (image, pitch) = (k.gather::<i32, 2>("image"), k.param::<i32>("pitch"));
        let read = |n: i32| image.read_edge((k.x() + 1, pitch * n), Edge::Clamp);
        k.output("out", (0..4000).map(read).reduce(|sum, cell| sum + cell).unwrap());
    })?;
    let (cells, mut found) = (Vec::from_iter(0..300), [0; 100]);
    let loaded = Context::builder().verify_generated_code(false).build()?.load(&kernel)?;
    loaded.launch().set("pitch", 1)?.run(View::new(&cells, (100, 3))?, &mut found)?;
    assert_eq!(found, std::array::from_fn(|x| 4000 * (x as i32 + 1).min(99) + 100 + 3998 * 200));
    Ok(())
}

#[track_caller]
fn assert_limit_error<T>(outcome: Result<T, impl Into<Error>>, expected: usize) {
    match outcome.map(drop).map_err(Into::into) {
        Err(Error::Build(error)) => {
            assert!(
                matches!(*error.kind, BuildErrorKind::Limit { limit, .. } if limit == expected),
                "{error}"
            );
        }
        Err(Error::TooLarge { limit, .. }) => assert_eq!(limit, expected),
        other => panic!("expected the limit of {expected}, but got {other:?}"),
    }
}

#[test]
fn past_a_limit_building_fails() -> Result<()> {
    run_in_subprocess(|| {
        set_resource_limits(1 << 30, 30);
        assert_limit_error(kernel(chain, MAX_OPERATIONS + 3), MAX_OPERATIONS);
        assert_limit_error(kernel(nest, 2 * MAX_NESTING), MAX_NESTING);
        let build = |body: fn(Scope)| Kernel::build("refused", body);
        assert_limit_error(
            build(|_| _ = Var::<[u8; MAX_LOCAL_BYTES + 1]>::zeroed()),
            MAX_LOCAL_BYTES,
        );
        assert_limit_error(
            build(|_| (0..1000).for_each(|_| _ = Var::<[u8; 999]>::zeroed())),
            MAX_LOCAL_BYTES,
        );
        assert_limit_error(
            build(|k| _ = k.input::<[u8; MAX_CELL_BYTES + 1]>("in")),
            MAX_CELL_BYTES,
        );
        assert_limit_error(
            build(|k| (0..99).for_each(|n| _ = k.input::<u8>(&n.to_string()))),
            MAX_INPUTS,
        );
        assert_limit_error(
            build(|k| (0..99).for_each(|n| k.output(&n.to_string(), k.x()))),
            MAX_OUTPUTS,
        );
        assert_limit_error(
            build(|k| (0..99).for_each(|n| _ = k.tally(&n.to_string()))),
            MAX_BUFFERS,
        );
        assert_limit_error(
            build(|k| (0..99).for_each(|n| _ = k.param::<[u8; 1 << 20]>(&n.to_string()))),
            MAX_DATA_BYTES,
        );

        let doubled = |ty: Type, _| Type::structure("Pair", [("a", ty.clone()), ("b", ty)]);
        let wrapped = |ty: Type, _| Type::array(ty, 1);
        let byte = || Type::from(Scalar::U8);
        for ty in [(0..50).fold(byte(), doubled), (0..2 * MAX_NESTING).fold(byte(), wrapped)] {
            let error = Builder::new("refused").param("vast", ty).unwrap_err();
            assert!(matches!(*error.kind, BuildErrorKind::InvalidType { .. }), "{error}");
        }
        Ok(())
    })
}

#[test]
fn past_a_limit_loading_fails() -> Result<()> {
    run_in_subprocess(|| {
        let context = Context::builder().threads(1).build()?;
        set_resource_limits(1 << 30, 60);
        let many_live_values = kernel(all_live, MAX_STACK_BYTES / 16 - 500)?;
        let (loaded, mut found) = (context.load(&many_live_values)?, [0u32]);
        assert_eq!(loaded.vector_width(), Some(VectorWidth::Bits128));
        loaded.run(&[7u32], &mut found)?;
        assert_eq!(Ok(found[0]), rowforge_ir::interpret::apply(&many_live_values, 7u32));
        assert_limit_error(
            context.load(&kernel(all_live, 4 * MAX_STACK_BYTES / 16)?),
            MAX_STACK_BYTES,
        );

        for generator in [long_casts, lookups, loops_with_an_array] {
            assert_limit_error(context.load(&kernel(generator, 50_000)?), MAX_EXPANDED_OPERATIONS);
        }

        let many_prints = Kernel::build("talkative", |k| {
            let row = Val::<[i32; 4096]>::splat(k.x());
            (0..200).for_each(|_| row.debug("row"));
        })?;
        assert_limit_error(context.load(&many_prints), MAX_SCRATCH_BYTES);
        Ok(())
    })
}

/// A chain of closures, of which every `period`th reads a neighbour.
fn group(closures: usize, period: usize) -> Result<Group> {
    let add = Kernel::build("add", |k| k.output("out", k.input::<i32>("in") + 1))?;
    let shift = Kernel::build("shift", |k| {
        k.output("out", k.gather::<i32, 1>("in").read_edge(k.x() + 1, Edge::Wrap) + 1)
    })?;
    let mut group = Group::new("long");
    let first = group.input::<i32>("in");
    let last = (1..=closures).fold(first, |image, n| {
        group.call(if n.is_multiple_of(period) { &shift } else { &add }, [image]).result()
    });
    group.output("out", last);
    Ok(group)
}

fn large_groups_load(divisors: &[usize]) -> Result<()> {
    let context = Context::builder().threads(2).build()?;
    set_resource_limits(2 << 30, 120);
    let sizes = divisors.iter().map(|divisor| MAX_CLOSURES / divisor);
    for (closures, period) in
        sizes.flat_map(|size| [usize::MAX, 16, 1].map(|period| (size, period)))
    {
        let (group, start, mut found) = (group(closures, period)?, get_cpu_time(), [0; 7]);
        let loaded = context.load_group(&group)?;
        println!(
            "{closures} closures, {} of them stencils: {:.0?}",
            closures / period,
            get_cpu_time() - start
        );
        loaded.run(&[0, 1, 2, 3, 4, 5, 6], &mut found)?;
        assert_eq!(found, std::array::from_fn(|x| ((x + closures / period) % 7 + closures) as i32));
    }
    assert_limit_error(context.load_group(&group(MAX_CLOSURES + 1, 16)?), MAX_CLOSURES);
    Ok(())
}
sizes!(large_groups_load: &[32], &[4, 2, 1]);

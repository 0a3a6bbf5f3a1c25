//! Bounded memory use, failed allocations and very large allocations.

use rowforge::prelude::*;
use rowforge::script::Memory;
use rowforge::{Axis, Backend, CompileError, Error, Result};
use rowforge_tests::generate::Family;
use rowforge_tests::subprocess::{assert_passes, rerun};
use rowforge_tests::{Backends, Choices};

use crate::fixtures::*;
use crate::process::{
    count_mappings, deny_page_rights, get_resident_bytes, run_in_subprocess, set_resource_limits,
};

/// A context, a script and a group are also created and dropped periodically. No page may ever be both
/// writable and executable.
fn memory_is_bounded_over_distinct_kernels(count: i32) -> Result<()> {
    deny_page_rights(libc::PROT_WRITE | libc::PROT_EXEC);
    // The cache is full long before the first reading.
    let context = Context::builder().memory_cache_limit(count as usize * 256).build()?;
    let mut readings = Vec::new();
    for slope in 1..=count {
        check_ramp(&context.load(&ramp(slope))?, slope, 9)?;
        if slope % 100 == 0 {
            let temporary = Context::builder().threads(2).build()?;
            temporary
                .load_script(&counter())?
                .bind("table", &Shared::<u32>::zeroed(PARALLEL_CELL_COUNT)?)?;
            check_reversed_squares(
                &temporary.load_group(&reversed_squares())?,
                PARALLEL_CELL_COUNT,
            )?;
        }
        if slope % (count / 5) == 0 {
            readings.push((get_resident_bytes() >> 10, count_mappings()));
        }
    }
    println!("(KiB resident, mappings) after each fifth of {count} kernels: {readings:?}");
    let (early, last) = (readings[1], readings[4]);
    assert!(last.0 < early.0 + 2048 && last.1 < early.1 + 100);
    Ok(())
}
sizes!(memory_is_bounded_over_distinct_kernels: 3000, 100_000);

#[test]
fn refused_executable_memory_is_an_error_and_the_interpreter_needs_none() -> Result<()> {
    run_in_subprocess(|| {
        let context = Context::new()?;
        let earlier = context.load(&ramp(1))?;
        deny_page_rights(libc::PROT_EXEC);
        let before = count_mappings();
        for slope in 2..200 {
            let error = context.load(&ramp(slope)).unwrap_err();
            assert!(matches!(error, Error::Compile(CompileError::ExecutableMemory(_))), "{error}");
        }
        assert!(count_mappings() < before + 10);
        assert!(context.load_script(&counter()).is_err());
        assert!(context.load_group(&reversed_squares()).is_err());
        check_ramp(&earlier, 1, PARALLEL_CELL_COUNT)?;
        check_ramp(&Context::builder().backend(Backend::Interpreter).build()?.load(&ramp(2))?, 2, 9)
    })
}

#[track_caller]
fn assert_out_of_memory<T>(outcome: Result<T>) {
    let outcome = outcome.map(drop);
    assert!(matches!(outcome, Err(Error::OutOfMemory { .. })), "{outcome:?}");
}

#[test]
fn refused_memory_is_an_error() -> Result<()> {
    run_in_subprocess(|| {
        let context = Context::builder().threads(1).build()?;
        let mut s = Script::builder("greedy");
        s.invokable("create", |_| _ = Memory::<u8>::create(1 << 30));
        s.kernel("reach", |k| {
            let (row, sum) = (k.gather::<i32, 1>("row"), Var::new(0));
            flow::for_(0, k.param::<i32>("reach"), |dx, _| {
                sum.update(|sum| sum + row.read_edge(k.x() + dx, Edge::Clamp))
            });
            k.output("out", sum.get());
        });
        s.kernel("tally", |k| k.tally("bins").add(k.input::<i32>("in"), 1));
        let (script, group) =
            (context.load_script(&s.finish()?)?, context.load_group(&reversed_squares())?);
        let (mut large, mut bins) =
            (Allocation::<i32>::new(1 << 27)?, Allocation::<u32>::new(1 << 25)?);
        set_resource_limits(64 << 20, 60);

        assert_out_of_memory(Allocation::<u8>::new(1 << 30));
        assert_out_of_memory(Shared::<u8>::zeroed((1 << 20, 1 << 20)));
        assert_out_of_memory(large.try_clone());
        assert_out_of_memory(script.invoke("create"));
        assert_out_of_memory(
            script.kernel("reach")?.launch().set("reach", 1 << 27)?.run(&[1], &mut [0]),
        );
        assert_out_of_memory(script.kernel("tally")?.run(&[0], &mut bins));
        assert_out_of_memory(group.run(View::strided(&[1], 1 << 27, &[0])?, &mut large));
        check_reversed_squares(&group, PARALLEL_CELL_COUNT)
    })
}

#[test]
fn refused_threads_cost_only_speed() -> Result<()> {
    run_in_subprocess(|| {
        let ramp = Context::builder().threads(64).build()?.load(&ramp(3))?;
        set_resource_limits(8 << 20, 60);
        check_ramp(&ramp, 3, PARALLEL_CELL_COUNT)?;
        let spawn = |_| std::thread::Builder::new().spawn(std::thread::park).is_ok();
        assert!(!(0..63).all(spawn), "the limit allowed a stack for every worker");
        Ok(())
    })
}

/// Only the last `rows` are touched.
fn an_allocation_passes_four_gibibytes(rows: usize) -> Result<()> {
    const SHAPE: (usize, usize) = (65_536, 70_000);
    let (context, mut large) = (Context::new()?, Allocation::<u8>::new(SHAPE)?);
    let (rows, pattern) = (SHAPE.1 - rows..SHAPE.1, |x: usize, y: usize| (x ^ (y / 3)) as u8);
    let paint = Kernel::build("paint", |k| k.output("out", (k.x() ^ (k.y() / 3)).cast::<u8>()))?;
    context.load(&paint)?.launch().range(Axis::Y, rows.clone()).run((), &mut large)?;
    let total =
        rowforge::reduce::sum::<u8>(&context)?.run(large.view().crop(Axis::Y, rows.clone())?)?;
    assert_eq!(total as usize, rows.len() * SHAPE.0 * 255 / 2);

    let probe = Kernel::build("probe", |k| {
        let (large, [x, y]) = (k.gather::<u8, 2>("vast"), k.input::<[i32; 2]>("at").to_array());
        let neighbour = large.read_edge((k.x() - 1, large.height()), Edge::Clamp);
        k.output("out", Val::from_array([large.read((x, y)), neighbour]));
    })?;
    let poke = Kernel::build("poke", |k| {
        let [x, y] = k.input::<[i32; 2]>("at").to_array();
        k.scatter::<u8, 2>("vast").write((x, y), 7);
    })?;
    let positions = [(65_535, rows.end - 1), (9, rows.start), (40_000, rows.end - 2)];
    let (at, mut found) = (positions.map(|(x, y)| [x as i32, y as i32]), [[0u8; 2]; 3]);
    context.load(&probe)?.run((&large, &at), &mut found)?;
    context.load(&poke)?.run(&at, &mut large)?;
    for (n, (x, y)) in positions.into_iter().enumerate() {
        assert_eq!(found[n], [pattern(x, y), pattern(n.saturating_sub(1), rows.end - 1)]);
        assert_eq!(large.as_slice()[y * SHAPE.0 + x], 7);
    }
    Ok(())
}
sizes!(an_allocation_passes_four_gibibytes: 20, 70_000);

/// Valgrind hides AVX-512, so this covers 128 and 256 bits.
fn under_valgrind(cases: u64) -> Result<()> {
    let options = ["--quiet", "--error-exitcode=9", "--fair-sched=yes", "--leak-check=full"];
    let leaks = ["--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"];
    if let Some(mut command) = rerun(&[&["valgrind"], &options[..], &leaks].concat()) {
        assert_passes(&mut command);
        return Ok(());
    }
    let backends = Backends::default();
    for (family, seed) in Family::ALL.into_iter().cycle().zip(0..cases) {
        backends.check(&family.case(&mut Choices::random(seed))).unwrap();
    }
    let context = Context::builder().threads(2).build()?;
    check_reversed_squares(&context.load_group(&reversed_squares())?, PARALLEL_CELL_COUNT)?;
    let script = context.load_script(&counter())?;
    script.bind("table", &Shared::<u32>::zeroed(1)?)?;
    script.invokable("count")?.run((), &mut vec![1u32; PARALLEL_CELL_COUNT])
}

mod valgrind {
    #[test]
    #[ignore = "needs Valgrind"]
    fn quick() -> rowforge::Result<()> {
        super::under_valgrind(12)
    }

    #[test]
    #[ignore = "needs Valgrind, and takes long"]
    fn long() -> rowforge::Result<()> {
        super::under_valgrind(180)
    }
}

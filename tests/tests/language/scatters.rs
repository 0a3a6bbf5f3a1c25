//! Writes anywhere: scatters, atomics and tallies, on several threads.

use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge::{AtomicOp, BuildErrorKind, LoadedKernel, Result};

const CELLS: usize = 100_003;

fn load_multithreaded(body: impl FnOnce(Scope)) -> Vec<LoadedKernel> {
    rowforge_tests::load_on_all_backends_with(|options| options.threads(4), body)
}

fn numbers() -> Vec<i32> {
    let mut rng = fastrand::Rng::with_seed(7);
    (0..CELLS).map(|_| rng.i32(..)).collect()
}

#[test]
fn a_scatter_transposes() -> Result<()> {
    let pixels: Vec<[u8; 3]> =
        (0..131 * 70).map(|at: usize| [at as u8, (at >> 8) as u8, 9]).collect();
    for kernel in load_multithreaded(|k| {
        k.scatter::<[u8; 3], 2>("turned").write((k.y(), k.x()), k.input::<[u8; 3]>("pixel"))
    }) {
        let mut transposed = Allocation::<[u8; 3]>::new((70, 131))?;
        kernel.run(View::new(&pixels, (131, 70))?, &mut transposed)?;
        assert!(transposed.as_slice() == View::strided(&pixels, (70, 131), &[131, 1])?.to_vec());
    }
    Ok(())
}

#[test]
fn atomics_lose_no_update() -> Result<()> {
    type Fold = fn(i32, i32) -> i32;
    const FOLDS: [(AtomicOp, Fold); 5] = [
        (AtomicOp::Add, i32::wrapping_add),
        (AtomicOp::Sub, i32::wrapping_sub),
        (AtomicOp::Xor, std::ops::BitXor::bitxor),
        (AtomicOp::Min, Ord::min),
        (AtomicOp::Max, Ord::max),
    ];
    let kernels = load_multithreaded(|k| {
        let (totals, number) = (k.scatter::<i32, 1>("totals"), k.input::<i32>("number"));
        FOLDS.iter().zip(0..).for_each(|(&(op, _), at)| _ = totals.atomic(op, at, number));
    });
    for kernel in kernels {
        let mut totals = [0; 5];
        kernel.run(&numbers(), &mut totals)?;
        assert_eq!(totals, FOLDS.map(|(_, fold)| numbers().into_iter().fold(0, fold)));
    }
    Ok(())
}

#[test]
fn an_atomic_counter_gives_each_cell_its_own_slot() -> Result<()> {
    let kernels = load_multithreaded(|k| {
        let (count, kept) = (k.scatter::<u32, 1>("count"), k.scatter::<i32, 1>("kept"));
        let number = k.input::<i32>("number");
        flow::if_(number.gt(0), || {
            kept.write(count.atomic(AtomicOp::Add, 0, 1).cast::<i32>(), number)
        });
    });
    let mut expected: Vec<i32> = numbers().into_iter().filter(|&number| number > 0).collect();
    expected.sort_unstable();
    for kernel in kernels {
        let (mut count, mut kept) = ([0u32], vec![0; expected.len()]);
        kernel.run(&numbers(), (&mut count, &mut kept))?;
        kept.sort_unstable();
        assert!(count == [expected.len() as u32] && kept == expected);
    }
    Ok(())
}

#[test]
fn a_compare_and_swap_loop_multiplies() -> Result<()> {
    let kernels = load_multithreaded(|k| {
        let (product, factor) = (k.scatter::<i32, 1>("product"), k.input::<i32>("number") | 1);
        let seen = Var::new(0);
        flow::loop_(|retry| {
            let found = product.compare_swap(0, seen.get(), seen.get() * factor);
            retry.break_if(found.eq(seen.get()));
            seen.set(found);
        });
    });
    let (factors, multiply) =
        (&numbers()[..5000], |product: i32, number: &i32| product.wrapping_mul(number | 1));
    for kernel in kernels {
        let mut product = [1];
        kernel.run(factors, &mut product)?;
        assert_eq!(product, [factors.iter().fold(1, multiply)]);
    }
    Ok(())
}

#[test]
fn a_tally_starts_from_zero() -> Result<()> {
    let kernels = load_multithreaded(|k| {
        let (bins, number) = (k.tally("bins"), k.input::<i32>("number"));
        flow::if_(number.gt(0), || bins.add(number % bins.width(), 2));
    });
    for (kernel, len) in
        kernels.iter().flat_map(|kernel| [(kernel, 1), (kernel, 256), (kernel, 5000)])
    {
        let (mut bins, mut expected) = (vec![9u32; len], vec![0; len]);
        kernel.run(&numbers(), &mut bins)?;
        numbers().into_iter().filter(|&n| n > 0).for_each(|n| expected[n as usize % len] += 2);
        assert!(bins == expected);
    }
    Ok(())
}

/// A stencil onto its own input cannot even be launched, since that needs two borrows of one buffer.
#[test]
fn only_a_serial_kernel_reads_what_it_writes() -> Result<()> {
    let running_sum = |k: Scope| {
        let sums = k.scatter::<i32, 1>("sums");
        sums.write(k.x() + 1, sums.read(k.x()) + k.input::<i32>("number"));
    };
    let error = Kernel::build("racy", running_sum).unwrap_err();
    assert!(matches!(*error.kind, BuildErrorKind::Misuse(reason) if reason.contains("serial")));
    for kernel in load_multithreaded(|k| (k.set_serial(), running_sum(k)).1) {
        let mut sums = vec![0i32; CELLS + 1];
        kernel.run(&numbers(), &mut sums)?;
        assert!(sums.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])).eq(numbers()));
    }
    Ok(())
}

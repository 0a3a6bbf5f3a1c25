//! Cancellation and deadlines. A test that fails here does so by never ending.

use std::time::{Duration, Instant};

use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge::{Axis, CancelToken, Error, Launch, LoadedKernel, Result};
use rowforge_tests::{create_contexts, load_on_all_backends, load_on_all_backends_with};

const SHORT_TIMEOUT: Duration = Duration::from_millis(5);

/// Kernels that output `x` for an even input, and for an odd one loop forever or for centuries.
const ENDLESS: [fn(Val<u32>); 4] = [
    |n| flow::while_(|| (n & 1).eq(1), |_| {}),
    |n| {
        let left = Var::new(n);
        flow::while_(|| left.get().ne(0), |_| left.update(|left| left - 2));
    },
    |n| flow::for_::<u64>(0, n.cast::<u64>() << 63, |_, _| {}),
    |n| flow::if_((n & 1).eq(1), || nest(6)),
];

fn nest(depth: u32) {
    if depth > 0 {
        flow::for_(0, 4000, |_, _| nest(depth - 1));
    }
}

/// Runs each endless kernel on every back end, and lets `stop` end it.
fn stop_each(stop: impl Fn(&mut Launch, &dyn Fn(&Launch) -> Result<()>)) -> Result<()> {
    for (spin, threads) in ENDLESS.into_iter().flat_map(|spin| [(spin, 1), (spin, 3)]) {
        let body = |k: Scope| {
            spin(k.input("n"));
            k.output("x", k.x());
        };
        for kernel in load_on_all_backends_with(|options| options.threads(threads), body) {
            let mut numbers = vec![4u32; 3000];
            numbers[2222] = 1;
            stop(&mut kernel.launch(), &|launch| launch.run(&numbers, &mut vec![0; 3000]));
            assert_usable(&kernel)?;
        }
    }
    Ok(())
}

fn assert_usable(kernel: &LoadedKernel) -> Result<()> {
    let mut columns = vec![0; 3000];
    kernel.run(&[4u32; 3000], &mut columns)?;
    assert!(columns.into_iter().eq(0..3000));
    Ok(())
}

fn run_and_cancel<T>(run: impl FnOnce(&CancelToken) -> T) -> T {
    let token = CancelToken::new();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(SHORT_TIMEOUT);
            token.cancel();
        });
        run(&token)
    })
}

#[test]
fn a_token_stops_an_endless_loop() -> Result<()> {
    stop_each(|launch, run| {
        assert_eq!(run_and_cancel(|token| run(launch.cancel_with(token))), Err(Error::Cancelled));
        let patient = launch.timeout(Duration::from_secs(1 << 20));
        assert_eq!(run_and_cancel(|token| run(patient.cancel_with(token))), Err(Error::Cancelled));
    })
}

#[test]
fn a_deadline_stops_an_endless_loop() -> Result<()> {
    stop_each(|launch, run| {
        assert_eq!(run(launch.clone().timeout(SHORT_TIMEOUT)), Err(Error::DeadlineExceeded));
        assert_eq!(
            run(launch.deadline(Instant::now() + SHORT_TIMEOUT)),
            Err(Error::DeadlineExceeded)
        );
    })
}

#[test]
fn a_deadline_stops_a_large_launch_without_loops() {
    for kernel in
        load_on_all_backends(|k| (k.x() ^ k.y()).ne(k.param::<i32>("never")).assert("it differs"))
    {
        let mut launch = kernel.launch();
        let large =
            launch.set("never", -1).unwrap().extent((1 << 30, 1 << 30)).timeout(SHORT_TIMEOUT);
        assert_eq!(large.run((), ()), Err(Error::DeadlineExceeded));
    }
}

#[test]
fn a_launch_that_is_stopped_already_writes_nothing() {
    let token = CancelToken::new();
    token.cancel();
    for kernel in load_on_all_backends(|k| k.output("x", k.x() + 1)) {
        let mut cells = [0; 9];
        assert_eq!(kernel.launch().cancel_with(&token).run((), &mut cells), Err(Error::Cancelled));
        assert_eq!(
            kernel.launch().deadline(Instant::now()).run((), &mut cells),
            Err(Error::DeadlineExceeded)
        );
        assert_eq!(cells, [0; 9]);
        assert_eq!(kernel.launch().timeout(Duration::MAX).run((), &mut cells), Ok(()));
    }
}

/// The first cells fault, while the other threads loop in later cells.
#[test]
fn a_fault_stops_the_endless_loops_of_other_threads() {
    let body = |k: Scope| {
        k.output("out", 1 / (k.x() / 1000));
        flow::while_(|| k.x().gt(2000), |_| {});
    };
    for kernel in load_on_all_backends_with(|options| options.threads(3), body) {
        let (mut cells, token) = (vec![0; 1 << 20], CancelToken::new());
        let (mut cancellable, mut timed) = (kernel.launch(), kernel.launch());
        let patient = timed.timeout(Duration::from_secs(1 << 20));
        for launch in [&kernel.launch(), cancellable.cancel_with(&token), patient].repeat(10) {
            assert!(matches!(launch.run((), &mut cells), Err(Error::Fault(_))));
        }
        assert_eq!(cancellable.range(Axis::X, 1000..2000).run((), &mut cells), Ok(()));
    }
}

#[test]
fn an_endless_reduction_is_stopped() -> Result<()> {
    let accumulate = |k: Scope, sum: Var<u32>| {
        let n = k.input::<u32>("n");
        ENDLESS[1](n);
        sum.update(|sum| sum + n);
    };
    let sum =
        Reduction::build("sum", 0, accumulate, |sum, other| sum.update(|sum| sum + other.get()))?;
    for context in create_contexts(|options| options) {
        let (sum, odd) = (context.load_reduction(&sum)?, vec![1u32; 100_000]);
        assert_eq!(
            sum.launch().timeout(SHORT_TIMEOUT).run::<u32>(&odd),
            Err(Error::DeadlineExceeded)
        );
        assert_eq!(
            run_and_cancel(|token| sum.launch().cancel_with(token).run::<u32>(&odd)),
            Err(Error::Cancelled)
        );
        assert_eq!(sum.run::<u32>(&[2u32; 10])?, 20);
    }
    Ok(())
}

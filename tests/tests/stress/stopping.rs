//! Every kind of endless entry can be stopped repeatedly, and stays usable.

use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use rowforge::group::Group;
use rowforge::prelude::*;
use rowforge::script::{Call, send};
use rowforge::typed::Scope;
use rowforge::{CancelToken, Error, Result};
use rowforge_tests::create_contexts;

use crate::process::run_in_subprocess;

const SHORT_TIMEOUT: Duration = Duration::from_millis(2);

/// Gives `n`, unless that is odd.
fn spin(n: Val<u32>) -> Val<u32> {
    flow::while_(|| (n & 1).eq(1), |_| {});
    n
}

/// An entry of each kind, which is endless if an input is odd.
fn endless() -> Result<(Script, Group)> {
    let kernel = Kernel::build("kernel", |k| k.output("out", spin(k.input("in"))))?;
    let add = |k: Scope, sum: Var<u32>| sum.update(|sum| sum + spin(k.input("in")));
    let merge = |sum: Var<u32>, other: Var<u32>| sum.update(|sum| sum + other.get());
    let mut s = Script::builder("endless");
    s.add_kernel(kernel.clone());
    s.add_reduction(Reduction::build("reduction", 0, add, merge)?);
    s.invokable("spins", |k| {
        k.scatter::<u32, 1>("out").write(0, spin(k.gather::<u32, 1>("in").read(0)))
    });
    s.invokable("launches", |k| {
        Call::own("kernel")
            .source(k.gather::<u32, 1>("in"))
            .target(k.scatter::<u32, 1>("out"))
            .run()
    });
    let shift = Kernel::build("shift", |k| {
        k.output(
            "out",
            k.gather::<u32, 1>("in").read_edge(k.x() + k.param::<i32>("by"), Edge::Clamp),
        )
    })?;
    let mut group = Group::new("group");
    let input = group.input::<u32>("in");
    let spun = group.call(&kernel, [input]).result();
    let shifted = group.call(&shift, [spun]).set("by", 1).result();
    group.output("out", shifted);
    Ok((s.finish()?, group))
}

/// Runs an entry on cells that are all the same, within a timeout or until a token is cancelled.
type Run<'a> = &'a dyn Fn(u32, Duration, &CancelToken) -> Result<u32>;

fn everything_endless_stops(iterations: usize) -> Result<()> {
    const CELLS: usize = 4096;
    let (script, group) = endless()?;
    for context in
        [1, 3].into_iter().flat_map(|threads| create_contexts(|options| options.threads(threads)))
    {
        let (script, group) = (context.load_script(&script)?, context.load_group(&group)?);
        macro_rules! writing {
            ($subject:expr) => {
                &|n, timeout, token| {
                    let (mut launch, mut out) = ($subject.launch(), [0u32; CELLS]);
                    launch
                        .timeout(timeout)
                        .cancel_with(token)
                        .run(&[n; CELLS], &mut out)
                        .map(|()| out[0])
                }
            };
        }
        let runs: [Run; 5] = [
            writing!(script.kernel("kernel")?),
            writing!(script.invokable("spins")?),
            writing!(script.invokable("launches")?),
            writing!(group),
            &|n, timeout, token| {
                let mut launch = script.reduction("reduction")?.launch();
                Ok(launch.timeout(timeout).cancel_with(token).run::<u32>(&[n; CELLS])?
                    / CELLS as u32)
            },
        ];
        for run in runs.repeat(iterations) {
            let token = CancelToken::new();
            assert_eq!(run(1, SHORT_TIMEOUT, &token), Err(Error::DeadlineExceeded));
            assert_eq!(run(2, Duration::MAX, &token), Ok(2));
            thread::scope(|scope| {
                scope.spawn(|| (thread::sleep(SHORT_TIMEOUT), token.cancel()));
                assert_eq!(run(1, Duration::MAX, &token), Err(Error::Cancelled));
            });
            assert_eq!(run(4, Duration::from_secs(600), &CancelToken::new()), Ok(4));
        }
    }
    Ok(())
}
sizes!(everything_endless_stops: 1, 50);

#[test]
fn one_token_stops_many_launches_and_each_deadline_only_its_own() -> Result<()> {
    run_in_subprocess(|| {
        let kernel = Context::new()?.load_script(&endless()?.0)?.kernel("kernel")?;
        let (token, started) = (CancelToken::new(), Barrier::new(5));
        let run = |timeout| {
            kernel.launch().cancel_with(&token).timeout(timeout).run(&[1u32], &mut [0u32])
        };
        thread::scope(|scope| {
            for timeout in [Duration::MAX, Duration::from_secs(600)].repeat(2) {
                let started = &started;
                scope.spawn(move || {
                    assert_eq!((started.wait(), run(timeout)).1, Err(Error::Cancelled))
                });
            }
            started.wait();
            (0..10).for_each(|_| assert_eq!(run(SHORT_TIMEOUT), Err(Error::DeadlineExceeded)));
            token.cancel();
        });
        Ok(())
    })
}

#[test]
fn a_launch_that_waits_for_an_endless_invokable_keeps_its_deadline() -> Result<()> {
    run_in_subprocess(|| {
        let mut s = Script::builder("hog");
        let odd = s.global("odd", 1u32);
        s.invokable("hog", |_| (send(0u32, 0u8), odd.set(spin(odd.get()))).1);
        s.kernel("read", |k| k.output("out", odd.get()));
        let ((start, started), token) = (mpsc::channel(), CancelToken::new());
        let context = Context::builder().on_message(move |_| start.send(()).unwrap()).build()?;
        let script = context.load_script(&s.finish()?)?;
        let (endless, read) = (script.invokable("hog")?, script.kernel("read")?);
        thread::scope(|scope| {
            scope.spawn(|| {
                assert_eq!(endless.launch().cancel_with(&token).run((), ()), Err(Error::Cancelled))
            });
            started.recv().unwrap();
            let outcome = read.launch().timeout(SHORT_TIMEOUT).run((), &mut [0u32]);
            token.cancel();
            assert_eq!(outcome, Err(Error::DeadlineExceeded));
        });
        read.run((), &mut [0u32])
    })
}

#[test]
fn an_endless_init_and_an_endless_destructor_time_out() -> Result<()> {
    run_in_subprocess(|| {
        let mut endless_init = Script::builder("stuck");
        let odd = endless_init.global("odd", 1u32);
        endless_init.init(|_| odd.set(spin(odd.get())));
        let mut endless_destructor = Script::builder("clingy");
        let table = endless_destructor.allocation::<u32, 1>("table");
        endless_destructor.kernel("spin", |k| k.output("out", spin(table.gather().read(0))));
        endless_destructor.destructor(|_| Call::own("spin").target(Memory::<u32>::create(1)).run());
        let (endless_init, endless_destructor, odd) =
            (endless_init.finish()?, endless_destructor.finish()?, Shared::from_slice(&[1u32], 1)?);
        for context in create_contexts(|options| options.lifecycle_timeout(SHORT_TIMEOUT)) {
            let timed_out =
                Error::InitTimedOut { script: "stuck".to_owned(), timeout: SHORT_TIMEOUT };
            assert_eq!(context.load_script(&endless_init), Err(timed_out));
            context.load_script(&endless_destructor)?.bind(&table, &odd)?;
            assert_eq!(odd.as_ref().references(), 1);
        }
        Ok(())
    })
}

#[test]
#[ignore = "takes long"]
fn a_drop_ends_by_default() -> Result<()> {
    run_in_subprocess(|| {
        let mut s = Script::builder("clingy");
        s.destructor(|_| (send(7u32, 0u8), flow::loop_(|_| {})).1);
        let (start, started) = mpsc::channel();
        let options = Context::builder().on_message(move |it| start.send(it.id).unwrap());
        drop(options.build()?.load_script(&s.finish()?)?);
        assert_eq!(started.try_recv(), Ok(7));
        Ok(())
    })
}

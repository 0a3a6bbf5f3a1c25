//! The loop over seeds, which shrinks the cases that fail.

use std::io::Write;
use std::ops::Range;

use rowforge::Kernel;
use rowforge::typed::Scope;
use rowforge_tests::generate::Family;
use rowforge_tests::{Backends, Case, Choices, Mismatch, Program, Tape, setting, shrink};

use crate::isolate::{block_forks, reset_watchdog, run_in_child};

/// The loop over seeds stops after this many failures.
const MAX_FAILURES: usize = 20;

/// The number of programs of `family` to test, unless `ROWFORGE_CASES` is set.
pub fn default_case_count(family: Family) -> u64 {
    if matches!(family, Family::Stencil | Family::Reduction) { 100 } else { 300 }
}

pub fn build_program(body: impl FnOnce(Scope)) -> Program {
    let _guard = block_forks();
    Program::Kernel(Box::new(Kernel::build("handwritten", body).unwrap()))
}

/// Tests one kernel on random launches, of which at least one must compute a value.
pub fn check(body: impl FnOnce(Scope)) {
    check_program(&build_program(body));
}

/// As [`check`], for a kernel or a reduction.
pub fn check_program(program: &Program) {
    assert!(check_batches(program).any(|counts| counts.0 > 0), "no launch computed a value");
}

/// Tests one kernel on random launches, of which at least one must fault.
pub fn check_faults(body: impl FnOnce(Scope)) {
    assert!(check_batches(&build_program(body)).any(|counts| counts.1 > 0), "no launch faulted");
}

/// Checks `program` on batches of eight seeds, one batch for each item that is consumed.
fn check_batches(program: &Program) -> impl Iterator<Item = (usize, usize)> {
    let generate = move |choices: &mut Choices| Case::around(program.clone(), choices);
    (0..256).step_by(8).map(move |seed| FuzzConfig::NATIVE.check_seeds(seed..seed + 8, generate))
}

/// The check to apply to each case, and the back ends to apply it on.
#[derive(Clone, Copy)]
pub struct FuzzConfig {
    pub backends: fn() -> Backends,
    pub check: CheckFunction,
}

/// Returns the number of launches whose values were compared, and the number whose faults were.
type CheckFunction = fn(&Backends, &Case) -> Result<(usize, usize), Mismatch>;

impl FuzzConfig {
    /// Compares each vector width of this CPU with the interpreter.
    pub const NATIVE: Self = Self {
        backends: Backends::default,
        check: |backends, case| {
            backends.check(case).map(|counts| (counts.nonempty, counts.faulted))
        },
    };

    /// Checks the case that `generate` returns for each of `seeds`. Returns the sums of the counts
    /// of [`check`](Self::check).
    pub fn check_seeds(
        self,
        mut seeds: Range<u64>,
        generate: impl Fn(&mut Choices) -> Case,
    ) -> (usize, usize) {
        let (mut failures, mut totals) = (Vec::new(), (0, 0));
        while failures.len() < MAX_FAILURES
            && let Some(failure) = self.run_until_failure(&mut seeds, &mut totals, &generate)
        {
            println!("ROWFORGE_SEED={}: {failure}", seeds.start);
            failures.push((seeds.start, failure));
            seeds.start += 1;
        }
        for (seed, failure) in failures.iter().take(setting("ROWFORGE_SHRINK", 2) as usize) {
            let smallest = self.minimize(*seed, failure, &generate);
            println!("\nROWFORGE_SEED={seed} shrinks to {smallest}");
        }
        assert!(failures.is_empty(), "{} programs failed", failures.len());
        totals
    }

    /// Advances `seeds` to the first seed that fails, and returns its failure.
    fn run_until_failure(
        self,
        seeds: &mut Range<u64>,
        totals: &mut (usize, usize),
        generate: impl Fn(&mut Choices) -> Case,
    ) -> Option<String> {
        let lines = run_in_child(|output| {
            let backends = (self.backends)();
            for seed in seeds.clone() {
                reset_watchdog();
                match (self.check)(&backends, &generate(&mut Choices::random(seed))) {
                    Ok((values, faults)) => writeln!(output, "{values} {faults}").unwrap(),
                    Err(mismatch) => return writeln!(output, "{mismatch}").unwrap(),
                }
            }
        });
        let parse_counts = |line: &str| -> Option<(usize, usize)> {
            let (values, faults) = line.split_once(' ')?;
            values.parse().ok().zip(faults.parse().ok())
        };
        for (index, line) in lines.iter().enumerate() {
            let Some(counts) = parse_counts(line) else { return Some(lines[index..].join("\n")) };
            *totals = (totals.0 + counts.0, totals.1 + counts.1);
            seeds.start += 1;
        }
        assert!(seeds.is_empty(), "the child process exited at seed {}", seeds.start);
        None
    }

    fn minimize(self, seed: u64, failure: &str, generate: impl Fn(&mut Choices) -> Case) -> String {
        let kind = |failure: &str| failure.split(':').next().map(str::to_owned);
        let record = |mut choices: Choices| {
            let _guard = block_forks();
            (generate(&mut choices), choices.into_tape())
        };
        let (case, tape) = record(Choices::random(seed));
        let mut latest = (failure.to_owned(), case);
        let mut replay = |tape: Tape| {
            let (case, tape) = record(Choices::replay(tape));
            if case != latest.1 {
                let lines = run_in_child(|output| {
                    if let Err(mismatch) = (self.check)(&(self.backends)(), &case) {
                        writeln!(output, "{mismatch}").unwrap();
                    }
                });
                latest =
                    (Some(lines.join("\n")).filter(|found| kind(found) == kind(failure))?, case);
            }
            Some(tape)
        };
        let smallest = shrink(tape, &mut replay);
        replay(smallest);
        format!("{}\n{}", latest.0, latest.1)
    }
}

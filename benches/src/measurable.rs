//! The interface for loading, checking and timing a benchmark.

use anyhow::Result;
use rowforge::{Context, Report};

use crate::{BenchmarkArray, LoadedWorkload, Workload, WorkloadData};

/// One row of a comparison, with its data, ready to run.
pub trait Measurable {
    /// Builds and loads all of the benchmark's code in `context`, only to measure the load time.
    fn load(&self, context: &Context) -> Result<()>;
    /// Runs the benchmark once.
    fn run(&mut self) -> Result<()>;
    /// Runs the benchmark once on a poisoned output, and fails unless the result is correct.
    fn check(&mut self) -> Result<()>;
    /// The compilation report of each kernel.
    fn reports(&self) -> Vec<Report>;
}

struct MeasurableWorkload {
    workload: &'static Workload,
    case: WorkloadData,
    loaded: LoadedWorkload,
    out: BenchmarkArray,
}

/// Loads `workload` for the data in `case`.
pub fn from_workload(
    workload: &'static Workload,
    case: WorkloadData,
    context: &Context,
) -> Result<Box<dyn Measurable>> {
    let (loaded, out) = ((workload.load)(context, &case)?, case.reference.poisoned()?);
    Ok(Box::new(MeasurableWorkload { workload, case, loaded, out }))
}

impl Measurable for MeasurableWorkload {
    fn load(&self, context: &Context) -> Result<()> {
        (self.workload.load)(context, &self.case).map(drop)
    }

    #[inline]
    fn run(&mut self) -> Result<()> {
        (self.loaded.run)(&self.case, &mut self.out)
    }

    fn check(&mut self) -> Result<()> {
        self.out = self.case.reference.poisoned()?;
        self.run()?;
        self.out.check(&self.case.reference, self.workload.tolerance)
    }

    fn reports(&self) -> Vec<Report> {
        (self.loaded.reports)()
    }
}

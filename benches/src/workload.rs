//! The definition of a workload.

use std::path::Path;

use anyhow::Result;
use rowforge::{Context, Report};

use crate::{BenchmarkArray, Size, Tolerance, WorkloadData};

/// One row of the comparison.
#[derive(Debug)]
pub struct Workload {
    /// The name in tables and on the command line.
    pub name: &'static str,
    /// The width and height, for [`Size::Large`] and [`Size::Small`].
    pub shapes: [(usize, usize); 2],
    /// The allowed difference from the reference output.
    pub tolerance: Tolerance,
    /// Generates the data for a shape.
    pub generate: fn(rowforge::Shape) -> Result<WorkloadData>,
    /// Builds and loads the kernels, and sets their parameters.
    pub load: fn(&Context, &WorkloadData) -> Result<LoadedWorkload>,
}

impl Workload {
    /// Generates the workload's data for `size`.
    pub fn case(&self, size: Size) -> Result<WorkloadData> {
        (self.generate)(self.shapes[size as usize].into())
    }

    /// Reads the workload's data from `data/WORKLOAD/SIZE`.
    pub fn read_case(&self, data: &Path, size: Size) -> Result<WorkloadData> {
        WorkloadData::read(&data.join(self.name).join(format!("{size:?}").to_lowercase()))
    }
}

type RunWorkload = Box<dyn FnMut(&WorkloadData, &mut BenchmarkArray) -> Result<()>>;

/// A workload that is ready to run.
#[allow(missing_debug_implementations, reason = "the fields are closures")]
pub struct LoadedWorkload {
    /// Computes the output from the inputs.
    pub run: RunWorkload,
    /// Returns the compilation report of each kernel.
    pub reports: Box<dyn Fn() -> Vec<Report>>,
}

impl LoadedWorkload {
    pub(crate) fn new(
        report: impl Fn() -> Report + 'static,
        run: impl FnMut(&WorkloadData, &mut BenchmarkArray) -> Result<()> + 'static,
    ) -> Result<Self> {
        Ok(Self { run: Box::new(run), reports: Box::new(move || vec![report()]) })
    }

    /// Loads a kernel whose only parameter, `p`, is the array of all parameters in `case`.
    pub(crate) fn kernel<const N: usize>(
        (context, case): (&Context, &WorkloadData),
        kernel: rowforge::Kernel,
        run: impl Fn(&rowforge::Launch, &WorkloadData, &mut BenchmarkArray) -> Result<()> + 'static,
    ) -> Result<Self> {
        let kernel = context.load(&kernel)?;
        let mut launch = kernel.launch();
        launch.set("p", case.params::<N>()?)?;
        Self::new(move || kernel.report(), move |case, out| run(&launch, case, out))
    }
}

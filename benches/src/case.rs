//! One workload's data at one size.

use std::path::Path;

use anyhow::{Context, Result};

use crate::BenchmarkArray;

/// The two sizes of every workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Size {
    /// 3840x2160 pixels or 2^24 numbers, for most.
    Large,
    /// 256x256 pixels or 4096 numbers.
    Small,
}

/// The arguments of a workload, and its expected output.
#[derive(Debug)]
pub struct WorkloadData {
    /// The input arrays.
    pub inputs: Vec<BenchmarkArray>,
    /// The parameter values.
    pub params: Vec<f32>,
    /// The expected output, computed in `f64`.
    pub reference: BenchmarkArray,
}

impl WorkloadData {
    /// Reads `input0.npy` and so on, `params.npy` and `reference.npy` from `directory`.
    pub(crate) fn read(directory: &Path) -> Result<Self> {
        let paths = (0..).map(|index| directory.join(format!("input{index}.npy")));
        Ok(Self {
            inputs: paths
                .take_while(|path| path.exists())
                .map(|path| BenchmarkArray::read(&path))
                .collect::<Result<_>>()?,
            params: BenchmarkArray::read(&directory.join("params.npy"))?
                .floats()?
                .as_slice()
                .to_vec(),
            reference: BenchmarkArray::read(&directory.join("reference.npy"))?,
        })
    }

    /// The input at `index`.
    #[inline]
    pub fn input(&self, index: usize) -> Result<&BenchmarkArray> {
        self.inputs.get(index).with_context(|| format!("input {index} is missing"))
    }

    /// The parameters. Fails unless there are `N`.
    pub fn params<const N: usize>(&self) -> Result<[f32; N]> {
        self.params[..]
            .try_into()
            .with_context(|| format!("expected {N} parameters, found {}", self.params.len()))
    }
}

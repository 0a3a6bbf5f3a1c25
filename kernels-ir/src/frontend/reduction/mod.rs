//! General reductions: four kernels over one type of accumulator.

mod dynamic;
mod identity;
mod typed;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::dynamic::ReductionBuilder;
use crate::kernel::{Kernel, Param, PortKind, Role};
use crate::{BuildError, BuildErrorKind, Type};

/// Folds the cells of a launch into one value.
///
/// The order is fixed, so a float result has the same bits on any CPU and any number of threads:
///
/// 1. The launch's range is cut into blocks: runs of [`BLOCK`](Self::BLOCK) cells of a row that is
///    longer than that, else as many whole rows of a plane as fit. If `combine` computes with floats,
///    a block also has at most `n / 32` rows, clamped to 64..=512, for a plane of `n` cells; so narrow
///    rows are added as accurately as wide ones.
/// 2. A block has [`LANES`](Self::LANES) accumulators, which `initialise` assigns. Row by row, each
///    cell goes to the accumulator whose index is the cell's offset from the range's first column,
///    modulo `LANES`.
/// 3. The upper half of the accumulators is combined into the lower, repeatedly, until one is left.
/// 4. While there are several such results, each run of `LANES` of them, padded with initial
///    accumulators, is halved in the same way.
/// 5. `finish` converts the last one.
///
/// So the initial accumulator must be an identity of `combine`, and `combine` must be associative and
/// commutative, up to rounding. Parameters of the same name are shared by all four kernels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    /// Assigns the identity to an accumulator of zeros. Has no port.
    pub initialise: Kernel,
    /// Folds the current cell into the accumulator. Has no output.
    pub accumulate: Kernel,
    /// Folds the second accumulator into the first. Has no port.
    pub combine: Kernel,
    /// Converts the last accumulator into its one output. Without it the accumulator is the result.
    pub finish: Option<Kernel>,
}

impl Reduction {
    /// The cells in a block.
    pub const BLOCK: usize = 1 << 15;
    /// The accumulators of a block.
    pub const LANES: usize = 64;

    /// The parameters of all its kernels, as one block that starts with those of `accumulate`.
    #[doc(hidden)]
    pub fn params(&self) -> Vec<Param> {
        let mut params = self.accumulate.params.clone();
        let mut names: FxHashSet<_> =
            self.accumulate.params.iter().map(|param| &param.name).collect();
        for param in self.kernels().flat_map(|kernel| &kernel.params) {
            if names.insert(&param.name) {
                let offset = params.last().map_or(0, |last| last.offset + last.ty.size() as u32);
                params.push(Param { offset, ..param.clone() });
            }
        }
        params
    }

    /// The result type.
    ///
    /// # Panics
    ///
    /// If `accumulate` has no accumulator, which [`verify`](Self::verify) rejects.
    pub fn result_type(&self) -> &Type {
        let output = self.finish.as_ref().and_then(|finish| finish.ports.values().next());
        let ty = output.map(|port| &port.ty).or(self.accumulate.accumulator.as_ref());
        ty.expect("a reduction has an accumulator")
    }

    /// The kernels, in the order in which they first run.
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        [&self.initialise, &self.accumulate, &self.combine].into_iter().chain(&self.finish)
    }

    /// Checks that the kernels have compatible accumulators, ports and parameters.
    pub fn verify(&self) -> Result<(), BuildError> {
        let require =
            |holds, reason| if holds { Ok(()) } else { Err(BuildErrorKind::Misuse(reason)) };
        let ty = &self.accumulate.accumulator;
        let kinds =
            |kernel: &Kernel| kernel.ports.values().map(|port| port.kind).collect::<Vec<_>>();
        let mut param_types = FxHashMap::default();
        for kernel in self.kernels() {
            require(
                ty.is_some() && kernel.accumulator == *ty,
                "all kernels of a reduction must have the same accumulator type",
            )?;
            require(
                kernel.role != Role::Combiner || std::ptr::eq(kernel, &self.combine),
                "only a combiner has two accumulators",
            )?;
            for param in &kernel.params {
                if **param_types.entry(&param.name).or_insert(&param.ty) != param.ty {
                    return Err(BuildErrorKind::DuplicateName(param.name.clone()).into());
                }
            }
        }
        let writes = kinds(&self.accumulate).iter().any(|kind| kind.is_written());
        require(!writes, "a reduction writes only its accumulator")?;
        let has_ports = !self.initialise.ports.is_empty() || !self.combine.ports.is_empty();
        require(
            !has_ports,
            "the `initialise` and `combine` kernels cannot have inputs, outputs or buffers",
        )?;
        let finishes = self.finish.iter().all(|finish| kinds(finish) == [PortKind::Output]);
        Ok(require(finishes, "the `finish` kernel must have one output and no other port")?)
    }
}

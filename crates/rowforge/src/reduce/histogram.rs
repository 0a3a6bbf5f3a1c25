//! Histograms.

use std::marker::PhantomData;
use std::ops::RangeInclusive;

use rowforge_ir::kernel::Param;

use super::bins::Bins;
use super::cells::{Channels, Computed, input_lanes};
use super::range::{Capacity, CellRange};
use crate::typed::flow;
use crate::{AsView, Context, Error, Kernel, Launch, Launchable, LoadedKernel, Report, Result};

/// The maximum number of counters in a [`Histogram`]: its bins times its channels.
pub const MAX_COUNTERS: usize = 1 << 24;

/// A compiled [`histogram`] of cells of `T`. Clones share its code.
#[derive(Clone, Debug)]
pub struct Histogram<T> {
    kernel: LoadedKernel,
    bins: usize,
    cells: PhantomData<fn(T)>,
}

/// Compiles a count of each channel's values, in `bins` bins of one width that cover `range`.
///
/// Values outside the range, and NaN, are not counted. With `low..=high` as the range, an integer
/// `v` goes to the bin `(v - low) * bins / (high - low + 1)`, exactly. A float goes to
/// `(v - low) * bins / (high - low)`, up to rounding, and `high` itself to the last bin.
///
/// A count is a `u32`, so a run over more than `u32::MAX` cells is an error.
///
/// ```
/// use rowforge::{Context, reduce};
///
/// let quarters = reduce::histogram::<f32>(&Context::new()?, 0.0..=1.0, 4)?;
/// assert_eq!(quarters.run([0.1, 0.25, 0.3, 1.0, 7.0, f32::NAN])?, [1, 2, 0, 1]);
/// # Ok::<(), rowforge::Error>(())
/// ```
pub fn histogram<T: Channels>(
    context: &Context,
    range: RangeInclusive<T::Number>,
    bins: usize,
) -> Result<Histogram<T>> {
    let found = bins as u128 * T::LEN as u128;
    if found > MAX_COUNTERS as u128 {
        let what = "the number of counters in a histogram".to_owned();
        return Err(Error::TooLarge { what, found, limit: MAX_COUNTERS });
    } else if bins == 0 {
        let (name, found) = ("the number of bins", bins.to_string());
        return Err(Error::InvalidOption { name, found, expected: "at least 1" });
    }
    let edges = Bins::new(range.start().to_lane(), range.end().to_lane(), bins as u32);
    let edges = edges.map_err(|expected| {
        let (name, found) = ("the range of a histogram", format!("{range:?}"));
        Error::InvalidOption { name, found, expected }
    })?;
    let kernel = Kernel::build("histogram", |k| {
        let counts = k.tally("counts");
        for (lane, channel) in input_lanes::<T>().zip(0..) {
            let count = || counts.add(edges.index(lane) * T::LEN as i32 + channel, 1);
            flow::if_(edges.contains(lane), count);
        }
    })?;
    Ok(Histogram { kernel: context.load(&kernel)?, bins, cells: PhantomData })
}

impl<T: Channels> Histogram<T> {
    /// Creates a launch, to set a range of cells or a deadline.
    pub fn launch(&self) -> Launch<Self> {
        Launch::new(self.clone())
    }

    /// Counts all of `cells`, and returns each bin's count for each channel.
    pub fn run(&self, cells: impl AsView<T>) -> Result<Vec<T::Each<u32>>> {
        self.run_with_limits(&self.kernel.launch(), cells)
    }

    /// Describes the histogram's code, by compiling it again.
    pub fn report(&self) -> Report {
        self.kernel.report()
    }

    fn run_with_limits(
        &self,
        launch: &Launch<impl Launchable>,
        cells: impl AsView<T>,
    ) -> Result<Vec<T::Each<u32>>> {
        let cells = cells.as_view()?;
        CellRange::new(cells.shape(), &launch.bounds, Capacity::Cells(u32::MAX.into()))?;
        let mut counts = vec![0u32; self.bins * T::LEN];
        launch.run_entry(&self.kernel.0, None, (&cells, &mut &mut counts), &mut [])?;
        Ok(counts.chunks_exact(T::LEN).map(|bin| T::each(|channel| bin[channel])).collect())
    }
}

impl<T: Channels> Launch<Histogram<T>> {
    /// Counts the `cells` that are within the launch's range.
    pub fn run(&self, cells: impl AsView<T>) -> Result<Vec<T::Each<u32>>> {
        self.subject.run_with_limits(self, cells)
    }
}

impl<T: Clone> Launchable for Histogram<T> {
    fn params(&self) -> &[Param] {
        &[]
    }
}

//! Running the job of a kernel: as one tile, as many tiles in parallel, or on the interpreter.

use std::ops::Range;

use super::counters::{Counters, clear_tallies};
use super::interpreter::JobInterpreter;
use super::tiling::is_below_parallel_threshold;
use super::{Driver, Job, Tile, TileExecutor, TileGrid, TileQueue, TileWorker};
use crate::Result;
use crate::parallel::Workers;

#[inline]
pub(super) fn run_kernel(job: &Job<'_>, workers: &Workers) -> Result<()> {
    let native =
        job.code.native.as_ref().filter(|it| is_below_parallel_threshold(job, &it.metadata));
    let Some(native) = native else { return run_all_tiles(job, workers) };
    job.cancellation.check()?;
    if native.metadata.tallies.is_empty() { run_one_tile(job) } else { count_one_tile(job) }
}

#[inline(never)]
fn run_one_tile(job: &Job<'_>) -> Result<()> {
    TileExecutor::with(
        job,
        #[inline(always)]
        |executor| executor.run(&Tile::whole(&job.ranges)),
    )
}

#[inline(never)]
fn count_one_tile(job: &Job<'_>) -> Result<()> {
    clear_tallies(job);
    let (mut counters, tile) = (Counters::new(job, None)?, Tile::whole(&job.ranges));
    TileExecutor::with(job, |executor| executor.run_counting(&tile, &mut counters))?;
    counters.merge()
}

#[inline(never)]
fn run_all_tiles(job: &Job<'_>, workers: &Workers) -> Result<()> {
    Driver::run(job, workers, job.code.may_loop_forever(), |driver| {
        if job.ranges.iter().any(Range::is_empty) {
            return Ok(());
        }
        let Some(native) = &job.code.native else {
            return JobInterpreter::new(job).run(job.ranges.clone());
        };
        let tiles = TileGrid::for_kernel(job, &native.metadata, workers.threads())?;
        driver.for_each_tile(&tiles, |job, queue| {
            TileExecutor::with(job, |executor| queue.drain(executor.allow_streaming()))
        })
    })
}

impl TileWorker for TileExecutor<'_> {
    #[inline]
    fn run_tiles(&mut self, queue: &mut TileQueue<'_>, mut indices: Range<usize>) -> Result<()> {
        while !indices.is_empty() {
            self.run_counting(&queue.tiles.take_rectangle(&mut indices), &mut queue.counters)?;
        }
        Ok(())
    }
}

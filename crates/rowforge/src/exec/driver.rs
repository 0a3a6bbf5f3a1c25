//! The one loop over tiles, with its deadline, its tallies and its first error.

use std::ops::Range;
use std::time::Instant;

use super::counters::{Counters, clear_tallies};
use super::job::EMPTY_VIEW;
use super::tiling::MIN_WORK_PER_THREAD_PS;
use super::{Job, TileGrid};
use crate::Result;
use crate::memory::raw::raw_view::RawView;
use crate::parallel::{ChunkIter, MIN_WORK_PER_WAKE_PS, ParallelLoop, Workers};
use crate::sync::Mutex;

/// The most views of a job that are copied to worker threads.
const MAX_COPIED_VIEWS: usize = 6;

/// One thread's part in [`Driver::for_each_tile`].
pub(crate) trait TileWorker {
    /// Runs the tiles of `queue` with these `indices`, which no other thread has.
    fn run_tiles(&mut self, queue: &mut TileQueue<'_>, indices: Range<usize>) -> Result<()>;
}

/// The tiles that one thread can claim, and the counters for their tallies.
pub(crate) struct TileQueue<'a> {
    pub tiles: &'a TileGrid,
    pub counters: Counters<'a>,
    claim_chunk: &'a mut dyn FnMut() -> Result<Option<Range<usize>>>,
}

impl TileQueue<'_> {
    /// Gives tiles to `worker` until none is left or the job is cancelled.
    #[inline]
    pub fn drain(&mut self, worker: &mut impl TileWorker) -> Result<()> {
        while let Some(indices) = (self.claim_chunk)()? {
            worker.run_tiles(self, indices)?;
        }
        self.counters.merge()
    }
}

/// A started job: its tallies are zeroed, and its deadline is enforced.
pub(crate) struct Driver<'a> {
    job: &'a Job<'a>,
    workers: &'a Workers,
}

impl<'a> Driver<'a> {
    /// Starts `job` and calls `body`, which may make several passes over it. `may_loop_forever` says
    /// whether any code that `body` runs has a loop that only the cancellation flag ends.
    #[inline(always)]
    pub fn run(
        job: &'a Job<'a>,
        workers: &'a Workers,
        may_loop_forever: bool,
        body: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        job.cancellation.check()?;
        clear_tallies(job);
        job.cancellation.watch(may_loop_forever, || body(&Self { job, workers }))
    }

    /// Runs all `tiles`, and returns the first error, which also stops the other threads.
    ///
    /// Each thread that takes part calls `start_worker` once or more, with a copy of the job. That creates
    /// a [`TileWorker`] and [drains](TileQueue::drain) the queue into it.
    #[inline]
    pub fn for_each_tile(
        &self,
        tiles: &TileGrid,
        start_worker: impl Fn(&Job<'_>, &mut TileQueue<'_>) -> Result<()> + Copy + Sync,
    ) -> Result<()> {
        let (cancellation, merge_lock) = (self.job.cancellation, &Mutex::default());
        let &TileGrid { count, work_ps, threads, is_uneven, .. } = tiles;
        // These are captured by value, so that a worker thread fetches them in one burst of cache lines.
        let (job, tiles) = (self.job.clone(), tiles.clone());
        let views: [RawView; MAX_COPIED_VIEWS] =
            std::array::from_fn(|port| job.views.get(port).copied().unwrap_or(EMPTY_VIEW));
        let run_chunks = move |chunks: &mut ChunkIter<'_>| {
            let job =
                Job { views: views.get(..job.views.len()).unwrap_or(job.views), ..job.clone() };
            let (tiles, counters) = (&tiles, Counters::new(&job, Some(merge_lock))?);
            start_worker(
                &job,
                &mut TileQueue { tiles, counters, claim_chunk: &mut || chunks.next_chunk() },
            )
        };

        let mut remaining =
            ParallelLoop { tile_indices: 0..count, work_ps, is_uneven, threads, cancellation };
        if is_uneven && work_ps < MIN_WORK_PER_WAKE_PS && threads.min(count) > 1 {
            measure_first_tiles(&mut remaining, &run_chunks)?;
        }
        remaining.threads = remaining.threads.min(remaining.tile_indices.len());
        let mut failure = Mutex::new(None);
        let first_error = &failure;
        let run_thread = move |chunks: &mut ChunkIter<'_>| {
            if let Err(error) = run_chunks(chunks) {
                first_error.lock().get_or_insert(error);
                cancellation.raise();
            }
        };
        if remaining.threads <= 1 || !self.workers.run(&remaining, &run_thread) {
            run_thread(&mut remaining.chunks_for_one_thread());
        }
        failure.get_mut().take().map_or(Ok(()), Err)
    }
}

/// Runs a growing prefix of the `remaining` tiles on this thread, and replaces the time estimate by a
/// measurement. An estimate that is too low would keep a long job on one thread.
fn measure_first_tiles(
    remaining: &mut ParallelLoop<'_>,
    run_chunks: &impl Fn(&mut ChunkIter<'_>) -> Result<()>,
) -> Result<()> {
    let (count, start) = (remaining.tile_indices.end, Instant::now());
    loop {
        let done = (4 * remaining.tile_indices.start).max(count.div_ceil(32));
        let (tile_indices, work_ps) = (remaining.tile_indices.start..done, remaining.work_ps / 2);
        run_chunks(
            &mut ParallelLoop { tile_indices, work_ps, ..*remaining }.chunks_for_one_thread(),
        )?;
        remaining.cancellation.check()?;
        let elapsed_ps = start.elapsed().as_nanos() as f64 * 1e3;
        remaining.tile_indices.start = done;
        remaining.work_ps = (elapsed_ps * (count - done) as f64 / done as f64) as u64;
        // A shorter measurement is dominated by cold caches and by reading the clock.
        if elapsed_ps >= MIN_WORK_PER_THREAD_PS as f64 / 4.0 || 4 * done >= count {
            remaining.threads = TileGrid::choose_threads(remaining.work_ps, remaining.threads);
            return Ok(());
        }
    }
}

//! Parallel launches, and the choice of the rayon pool that supplies their threads.

mod team;
mod work_stealing;

use std::sync::{Arc, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

pub(crate) use self::team::MIN_WORK_PER_WAKE_PS;
use self::team::{Work, WorkerTeam};
pub(crate) use self::work_stealing::{ChunkIter, MAX_CHUNK_PS, ParallelLoop};
use crate::sync::fork::is_forked_thread;

thread_local! {
    /// The team for launches from a thread that belongs to a rayon pool.
    static CURRENT_POOL_TEAM: Arc<WorkerTeam> = WorkerTeam::new(rayon::current_num_threads() - 1, false);
}

#[derive(Debug)]
pub(crate) struct Workers {
    threads: usize,
    host_pool: Option<PoolTeam>,
    /// `None` if the threads could not be started.
    own_pool: OnceLock<Option<PoolTeam>>,
}

#[derive(Debug)]
struct PoolTeam(Arc<ThreadPool>, Arc<WorkerTeam>);

impl Workers {
    pub fn new(threads: usize, host_pool: Option<Arc<ThreadPool>>) -> Self {
        // The host's threads do not spin, so that they return to its work immediately.
        let pool_team = |pool: Arc<ThreadPool>| {
            let team = WorkerTeam::new(pool.current_num_threads(), false);
            PoolTeam(pool, team)
        };
        Self { threads, host_pool: host_pool.map(pool_team), own_pool: OnceLock::new() }
    }

    #[inline]
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs `work` in parallel. Returns `false`, without running it, if no worker is available or worth
    /// waking.
    #[inline]
    pub fn run(&self, parallel_loop: &ParallelLoop<'_>, work: &impl Work) -> bool {
        if self.host_pool.is_none()
            && rayon::current_thread_index().is_some()
            && !is_forked_thread()
        {
            return CURRENT_POOL_TEAM
                .try_with(|team| team.run(parallel_loop, work, &rayon::spawn))
                .unwrap_or(false);
        }
        let own_pool = || {
            let builder = ThreadPoolBuilder::new().thread_name(|index| format!("rowforge-{index}"));
            let pool = builder.num_threads(self.threads - 1).build().ok()?;
            Some(PoolTeam(Arc::new(pool), WorkerTeam::new(self.threads - 1, true)))
        };
        let pool_team =
            self.host_pool.as_ref().or_else(|| self.own_pool.get_or_init(own_pool).as_ref());
        pool_team.is_some_and(|PoolTeam(pool, team)| {
            team.run(parallel_loop, work, &|job| pool.spawn(job))
        })
    }
}

//! The code cache: in memory, and on disk if the host names a directory.

mod disk;
mod key;
mod memory;
mod module;
mod perf;
mod private;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::lock_api::{Mutex, RawMutex};
use rowforge_ir::Kernel;

use self::disk::DiskCache;
pub use self::disk::DiskProblem;
use self::key::CacheKey;
use self::memory::MemoryCache;
pub use self::module::Module;
use crate::{CompileError, Target, Timings, compile};

/// The limits and the location of a [`CodeCache`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CacheOptions {
    /// The maximum bytes of loaded code that are kept for later loads.
    pub memory_limit: usize,
    /// The parent of the private directory that keeps compiled code between processes.
    pub directory: Option<PathBuf>,
    /// The maximum bytes in that private directory.
    pub disk_limit: u64,
    /// Whether loaded code is listed for Linux's `perf`.
    pub perf_map: bool,
}

impl Default for CacheOptions {
    fn default() -> Self {
        Self { memory_limit: 16 << 20, directory: None, disk_limit: 64 << 20, perf_map: false }
    }
}

/// The counters of a code cache, in modules: a kernel, a reduction, a script or a group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheStats {
    /// Loads that found their code in memory.
    pub memory_hits: u64,
    /// Loads that found their code on disk.
    pub disk_hits: u64,
    /// Loads that found no code. A load that bypasses the cache is not a miss.
    pub misses: u64,
    /// Loads that compiled.
    pub compiles: u64,
    /// The bytes that are kept in memory now.
    pub memory_bytes: usize,
    /// The latest error of the cache directory.
    pub disk_problem: Option<DiskProblem>,
}

/// Compiles and loads kernels, unless their code is cached. `L` is the type of its locks, so that the
/// runtime decides how a thread waits.
pub struct CodeCache<L> {
    /// `None` if nothing is kept in memory.
    memory: Option<Mutex<L, MemoryCache>>,
    disk: Option<DiskCache>,
    perf_map: bool,
    stats: Mutex<L, CacheStats>,
}

impl<L: RawMutex> std::fmt::Debug for CodeCache<L> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("CodeCache").field(&self.stats()).finish()
    }
}

impl<L: RawMutex> CodeCache<L> {
    /// A cache that has nothing in memory yet.
    pub fn new(options: CacheOptions) -> Self {
        let CacheOptions { memory_limit, directory, disk_limit, perf_map } = options;
        let memory = (memory_limit > 0).then(|| Mutex::new(MemoryCache::new(memory_limit)));
        let mut cache = Self { memory, disk: None, perf_map, stats: Mutex::default() };
        cache.disk = directory
            .and_then(|parent| cache.record_disk_error(DiskCache::new(&parent, disk_limit)));
        cache.disk.as_ref().and_then(|disk| cache.record_disk_error(disk.create_directory()));
        cache
    }

    /// The current counters.
    pub fn stats(&self) -> CacheStats {
        let memory_bytes = self.memory.as_ref().map_or(0, |memory| memory.lock().bytes());
        CacheStats { memory_bytes, ..self.stats.lock().clone() }
    }

    /// Loads `kernels` as one module, and returns the timings of each. No lock is held while compiling,
    /// so two threads that miss together both compile.
    pub fn load(
        &self,
        name: &str,
        kernels: &[&Kernel],
        target: &Target,
    ) -> Result<(Arc<Module>, Vec<Timings>), CompileError> {
        let mut shared = Timings::default();
        let (mut key, mut stored) = (None, None);
        if self.memory.is_some() || self.disk.is_some() {
            let key = *key.insert(shared.time("key", || CacheKey::new(name, kernels, target)));
            if let Some(module) = self.memory.as_ref().and_then(|memory| memory.lock().get(key)) {
                self.stats.lock().memory_hits += 1;
                return Ok((module, vec![shared; kernels.len()]));
            }
            stored =
                self.disk.as_ref().and_then(|disk| shared.time("read cache", || disk.read(key)));
            let mut stats = self.stats.lock();
            *if stored.is_some() { &mut stats.disk_hits } else { &mut stats.misses } += 1;
        }
        let compiled = match stored {
            Some(compiled) => compiled,
            None => {
                let each = kernels.iter().map(|kernel| {
                    let _span = tracing::debug_span!("compile", kernel = &*kernel.name).entered();
                    compile(kernel, target, None)
                });
                let compiled = each.collect::<Result<Vec<_>, _>>()?;
                self.stats.lock().compiles += 1;
                if let (Some(disk), Some(key)) = (&self.disk, key) {
                    self.record_disk_error(
                        shared.time("write cache", || disk.write(key, &compiled)),
                    );
                }
                compiled
            }
        };
        let symbols = perf::create_symbols(name, kernels);
        let module = Arc::new(shared.time("load", || Module::load(compiled, &symbols, target))?);
        if self.perf_map
            && let Err(error) = perf::append_to_map(&module, &symbols)
        {
            tracing::warn!(%error, "the perf map could not be written");
        }
        if let (Some(memory), Some(key)) = (&self.memory, key) {
            memory.lock().insert(key, module.clone());
        }
        let timings =
            module.compiled().iter().map(|own| Timings([&own.timings.0[..], &shared.0].concat()));
        Ok((module.clone(), timings.collect()))
    }

    /// A disk error fails no load, but is logged and kept in the statistics.
    fn record_disk_error<T>(&self, outcome: Result<T, DiskProblem>) -> Option<T> {
        let record = |problem: DiskProblem| {
            tracing::warn!(%problem, "the code cache's directory is not usable");
            self.stats.lock().disk_problem = Some(problem);
        };
        outcome.map_err(record).ok()
    }
}

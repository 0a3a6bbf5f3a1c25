//! The options of a context.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rowforge_codegen::Target;
use rowforge_codegen::cache::{CacheOptions, CodeCache};

use super::{Backend, Context, GroupHook, Settings};
use crate::host::{DebugMessage, Host, Message};
use crate::parallel::Workers;
use crate::sync::fork::PerProcess;
use crate::{Element, Error, Result, VectorWidth};

const WIDTH_VARIABLE: &str = "ROWFORGE_VECTOR_BITS";
/// Far more than any machine has cores, and far fewer than would exhaust a process.
const MAX_THREADS: usize = 4096;
const LIFECYCLE_TIMEOUT: Duration = Duration::from_secs(10);

/// The options of a [`Context`].
#[derive(Debug, Default)]
#[must_use]
pub struct ContextBuilder {
    backend: Backend,
    max_width: Option<VectorWidth>,
    threads: Option<usize>,
    pool: Option<Arc<rayon::ThreadPool>>,
    verify: bool,
    is_unoptimised: bool,
    is_debug: bool,
    force_recompile: bool,
    cache: CacheOptions,
    host: Host,
    group_hook: Option<GroupHook>,
    lifecycle_timeout: Option<Duration>,
    target: Option<Target>,
}

impl ContextBuilder {
    /// Chooses between machine code and the interpreter.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Limits vectors to `width`. The environment variable `ROWFORGE_VECTOR_BITS` (128, 256 or 512) is
    /// a second limit.
    pub fn max_vector_width(self, width: VectorWidth) -> Self {
        Self { max_width: Some(width), ..self }
    }

    /// Runs each launch on at most this many threads, the caller's included: 1 to 4096.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Takes worker threads from `pool`. By default, a launch from inside a rayon pool uses that pool,
    /// and any other launch uses threads that the context starts on first use.
    pub fn thread_pool(self, pool: Arc<rayon::ThreadPool>) -> Self {
        Self { pool: Some(pool), ..self }
    }

    /// Stops a script's `init` or destructor after this long, even in an endless loop. The default is
    /// ten seconds, and `Duration::MAX` sets no limit.
    ///
    /// An `init` that times out fails with [`Error::InitTimedOut`]. A destructor that times out logs a
    /// `tracing` warning, and the instance is still freed.
    pub fn lifecycle_timeout(self, timeout: Duration) -> Self {
        Self { lifecycle_timeout: Some(timeout), ..self }
    }

    /// Verifies the vector IR after each pass and the input of Cranelift, which slows loading.
    pub fn verify_generated_code(self, verify: bool) -> Self {
        Self { verify, ..self }
    }

    /// With `false`, selects optimisation level 0: one 128-bit vector a step, and groups are not fused.
    /// Results stay the same.
    pub fn optimise(self, optimise: bool) -> Self {
        Self { is_unoptimised: !optimise, ..self }
    }

    /// Makes a debug context: optimisation level 0, Cranelift's verifier, and no code cache.
    pub fn debug(self, is_debug: bool) -> Self {
        Self { is_debug, ..self }
    }

    /// Compiles at every load. The code cache is then neither read nor written.
    pub fn force_recompile(self, force_recompile: bool) -> Self {
        Self { force_recompile, ..self }
    }

    /// Keeps at most this many bytes of code in memory for later loads. The default is 16 MiB.
    pub fn memory_cache_limit(mut self, bytes: usize) -> Self {
        self.cache.memory_limit = bytes;
        self
    }

    /// Keeps compiled code in a private subdirectory of `directory`, and creates both if necessary. An
    /// I/O or permission error fails no load, and is reported by [`Context::cache_stats`].
    pub fn cache_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.cache.directory = Some(directory.into());
        self
    }

    /// Keeps at most this many bytes in the cache directory. The default is 64 MiB.
    pub fn disk_cache_limit(mut self, bytes: u64) -> Self {
        self.cache.disk_limit = bytes;
        self
    }

    /// Lists each kernel's code in `/tmp/perf-<pid>.map`, so that Linux's `perf report` names it.
    pub fn perf_map(mut self, is_enabled: bool) -> Self {
        self.cache.perf_map = is_enabled;
        self
    }

    /// Receives the messages that scripts [`send`](crate::script::send), on the sender's thread. Any
    /// number of threads may call `callback` at once. Without it, sending is an error.
    pub fn on_message(mut self, callback: impl Fn(&Message<'_>) + Send + Sync + 'static) -> Self {
        self.host.message = Some(Arc::new(callback));
        self
    }

    /// Calls `callback` with the name of each group that is loaded unfused, and the addresses of its
    /// row loops in order. It is meant for debuggers.
    pub fn on_group(self, callback: impl Fn(&str, &[*const ()]) + Send + Sync + 'static) -> Self {
        Self { group_hook: Some(GroupHook(Box::new(callback))), ..self }
    }

    /// Lets kernels call `function` under `name`, from any number of threads at once. If it panics,
    /// the launch returns an error.
    pub fn host_function<A: Element, R: Element>(
        mut self,
        name: &str,
        function: impl Fn(A) -> R + Send + Sync + 'static,
    ) -> Self {
        self.host.add_shared(name, function);
        self
    }

    /// As [`host_function`](Self::host_function), for one that is not thread-safe. A kernel that
    /// calls it runs on the caller's thread, one cell at a time, in order.
    pub fn serial_host_function<A: Element, R: Element>(
        mut self,
        name: &str,
        function: impl FnMut(A) -> R + Send + 'static,
    ) -> Self {
        self.host.add_serial(name, function);
        self
    }

    /// Receives the values that kernels print with [`debug`](crate::typed::Val::debug), instead of
    /// standard error. Any number of threads may call `callback` at once.
    pub fn on_debug(
        mut self,
        callback: impl Fn(&DebugMessage<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.host.debug = Some(Arc::new(callback));
        self
    }

    /// Generates code for an emulated CPU, which is how the tests reach other back ends.
    #[doc(hidden)]
    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Makes the context.
    pub fn build(mut self) -> Result<Context> {
        let is_optimising = !self.is_unoptimised && !self.is_debug;
        if self.force_recompile || self.is_debug {
            (self.cache.memory_limit, self.cache.directory) = (0, None);
        }
        let limits = [
            (Some(VectorWidth::of_host()), "the CPU"),
            (self.max_width, "the context's `max_vector_width`"),
            ((!is_optimising).then_some(VectorWidth::Bits128), "optimisation level 0"),
            (read_width_variable()?, WIDTH_VARIABLE),
        ];
        let limits = limits.into_iter().filter_map(|(width, reason)| Some((width?, reason)));
        let (width, reason) =
            limits.min_by_key(|&(width, _)| width).unwrap_or((VectorWidth::Bits128, ""));
        let host = || Target::host(width, self.verify || self.is_debug);
        let target = match (self.target.map_or_else(host, Ok), self.backend) {
            (Err(error), Backend::Native) => return Err(error.into()),
            (target, _) => {
                target.ok().map(|target| if is_optimising { target } else { target.unoptimised() })
            }
        };
        let threads = match (self.threads, &self.pool) {
            (Some(0), _) => {
                return Err(Error::InvalidOption {
                    name: "threads",
                    found: "0".to_owned(),
                    expected: "at least 1",
                });
            }
            (Some(threads), _) if threads > MAX_THREADS => {
                let (what, found) = ("the number of threads".to_owned(), threads as u128);
                return Err(Error::TooLarge { what, found, limit: MAX_THREADS });
            }
            (Some(threads), _) => threads,
            (None, Some(pool)) => pool.current_num_threads(),
            (None, None) => std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
        };
        let settings = Settings {
            backend: self.backend,
            target,
            width_limit: (width < VectorWidth::Bits512).then(|| format!("{reason} allows {width}")),
            threads,
            workers: PerProcess::new(Workers::new(threads, self.pool)),
            one_worker: Workers::new(1, None),
            host: self.host,
            cache: PerProcess::new(CodeCache::new(self.cache.clone())),
            cache_options: self.cache,
            group_hook: self.group_hook,
            lifecycle_timeout: self.lifecycle_timeout.unwrap_or(LIFECYCLE_TIMEOUT),
            is_optimising,
        };
        Ok(Context(Arc::new(settings), Arc::default()))
    }
}

fn read_width_variable() -> Result<Option<VectorWidth>> {
    let Some(text) = std::env::var_os(WIDTH_VARIABLE).filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let found = text.to_string_lossy().into_owned();
    let width = VectorWidth::ALL.into_iter().find(|width| found.trim().parse() == Ok(width.bits()));
    width.map(Some).ok_or(Error::InvalidOption {
        name: WIDTH_VARIABLE,
        found,
        expected: "128, 256 or 512",
    })
}

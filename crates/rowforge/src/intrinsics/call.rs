//! Running an operation in one call.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::program::{EntryBody, GlobalValue, IntrinsicProgram, ProgramEntry, ProgramKey};
use crate::group::{Group, LoadedGroup, Value};

use crate::sync::Mutex;
use crate::sync::fork::PerProcess;
use crate::{
    AnyView, AnyViewMut, Axis, CancelToken, Context, Error, Launch, Launchable, LoadedKernel,
    Report, Result, Shape, Type,
};

/// The image operations of a [`Context`], as one call each.
///
/// An image is a view, or a reference to an [`Allocation`](crate::Allocation) or to a type of the
/// [adapters](crate::adapters). The first call of an operation on an element type compiles it,
/// and the context caches the code. A call with an invalid argument writes nothing.
#[derive(Clone, Debug)]
#[must_use]
pub struct Intrinsics {
    pub(super) context: Context,
    loaded: Arc<LoadedOperations>,
    /// The columns and rows that calls are restricted to.
    pub(super) ranges: Option<[Range<usize>; 2]>,
    token: Option<CancelToken>,
    deadline: Option<Instant>,
    timeout: Option<Duration>,
}

/// The code that a context caches. A group is keyed by its first entry.
#[derive(Debug, Default)]
struct LoadedOperations {
    kernels: OperationCache<LoadedKernel>,
    groups: OperationCache<LoadedGroup>,
}

#[derive(Debug)]
struct OperationCache<T>(PerProcess<Mutex<FxHashMap<(ProgramKey, ProgramEntry), T>>>);

impl<T> Default for OperationCache<T> {
    fn default() -> Self {
        Self(PerProcess::default())
    }
}

impl<T: Clone> OperationCache<T> {
    /// No lock is held while `load` runs, so threads that race may each load once.
    fn get_or_load(
        &self,
        key: (ProgramKey, ProgramEntry),
        load: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let map = self.0.get(Mutex::default);
        if let Some(cached) = map.lock().get(&key) {
            return Ok(cached.clone());
        }
        let loaded = load()?;
        Ok(map.lock().entry(key).or_insert(loaded).clone())
    }

    fn to_vec(&self) -> Vec<T> {
        self.0.get(Mutex::default).lock().values().cloned().collect()
    }
}

impl Context {
    /// The image operations: blur, resize, blend and so on.
    pub fn intrinsics(&self) -> Intrinsics {
        Intrinsics {
            context: self.detached(),
            loaded: self.extension(),
            ranges: None,
            token: None,
            deadline: None,
            timeout: None,
        }
    }
}

impl Intrinsics {
    /// Restricts calls to the columns `x` and the rows `y` of their output. Those pixels get the same
    /// values as in an unrestricted call. A histogram counts the pixels in that rectangle.
    pub fn within(&self, x: Range<usize>, y: Range<usize>) -> Self {
        Self { ranges: Some([x, y]), ..self.clone() }
    }

    /// Lets `token` stop calls.
    pub fn cancel_with(&self, token: &CancelToken) -> Self {
        Self { token: Some(token.clone()), ..self.clone() }
    }

    /// Makes any call that is running at `deadline`, or starts after it, return
    /// [`Error::DeadlineExceeded`].
    pub fn deadline(&self, deadline: Instant) -> Self {
        Self { deadline: Some(deadline), ..self.clone() }
    }

    /// Makes each call return [`Error::DeadlineExceeded`] after `timeout`. The time covers all passes
    /// of the call, and the compilation of a first call, although that is not interrupted.
    pub fn timeout(&self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self.clone() }
    }

    /// The deadline of a call that starts now.
    fn compute_deadline(&self) -> Option<Instant> {
        let expiry = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.deadline.into_iter().chain(expiry).min()
    }

    /// Converts the timeout to a deadline, for a call that makes several launches.
    pub(super) fn start_timeout(&self) -> Self {
        Self { deadline: self.compute_deadline(), timeout: None, ..self.clone() }
    }

    /// The report of each kernel that the context's calls have loaded so far, sorted by name. This
    /// compiles the kernels again.
    pub fn reports(&self) -> Vec<Report> {
        let (kernels, groups) = (self.loaded.kernels.to_vec(), self.loaded.groups.to_vec());
        let mut reports: Vec<_> = kernels.iter().map(LoadedKernel::report).collect();
        reports.extend(groups.iter().flat_map(LoadedGroup::reports));
        reports.sort_by(|a, b| a.name.cmp(&b.name));
        reports
    }

    pub(super) fn launch(
        &self,
        program: &IntrinsicProgram<'_, impl EntryBody>,
        entry: ProgramEntry,
    ) -> Result<Launch> {
        let deadline = self.compute_deadline();
        let load = || self.context.load(&program.kernel(entry)?);
        let kernel = self.loaded.kernels.get_or_load((program.key.clone(), entry), load)?;
        self.configure_launch(program, kernel.launch(), deadline)
    }

    /// Runs two passes as a group, so that the intermediate image stays in the CPU's cache. That image
    /// has the size of `input`, but the height of `output` if `changes_height`.
    pub(super) fn run_passes(
        &self,
        program: &IntrinsicProgram<'_, impl EntryBody>,
        input: AnyView<'_>,
        output: AnyViewMut<'_>,
        changes_height: bool,
    ) -> Result<()> {
        let (key, deadline) =
            ((program.key.clone(), ProgramEntry::Vertical), self.compute_deadline());
        let load =
            || self.context.load_group(&build_group(program, input.ty().clone(), changes_height)?);
        let group = self.loaded.groups.get_or_load(key, load)?;
        let launch = self.configure_launch(program, group.launch(), deadline)?;
        // The caller built no group, so an error must not name a closure.
        launch.run(input, output).map_err(|error| match error {
            Error::InClosure { error, .. } => *error,
            error => error,
        })
    }

    fn configure_launch<K: Launchable>(
        &self,
        program: &IntrinsicProgram<'_, impl EntryBody>,
        mut launch: Launch<K>,
        deadline: Option<Instant>,
    ) -> Result<Launch<K>> {
        for global in &program.values {
            launch.set_bytes(global.name, &global.ty, global.bytes)?;
        }
        if let Some([x, y]) = self.ranges.clone() {
            launch.range(Axis::X, x).range(Axis::Y, y);
        }
        if let Some(token) = &self.token {
            launch.cancel_with(token);
        }
        if let Some(deadline) = deadline {
            launch.deadline(deadline);
        }
        Ok(launch)
    }
}

fn build_group(
    program: &IntrinsicProgram<'_, impl EntryBody>,
    element: Type,
    changes_height: bool,
) -> Result<Group> {
    let mut group = Group::new(program.key.name);
    let declare = |global: &GlobalValue<'_>| {
        (global.name, group.param_of_type(global.name, global.ty.clone()))
    };
    let params: Vec<_> = program.values.iter().map(declare).collect();
    let input = group.input_of_type("input", element);
    let mut call = |entry, image| {
        let kernel = program.kernel(entry)?;
        let mut closure = group.call(&kernel, [image]);
        for &(name, value) in &params {
            if kernel.params.iter().any(|param| param.name == name) {
                closure.bind(name, value);
            }
        }
        Result::<Value>::Ok(closure.result())
    };
    let intermediate = call(ProgramEntry::Vertical, input)?;
    let output = call(ProgramEntry::Horizontal, intermediate)?;
    group.output("output", output);
    if changes_height {
        group.size_like(intermediate, Axis::Y, output);
    }
    Ok(group)
}

/// Checks that `output` equals `input`, which a launch does not do for a gather buffer.
pub(super) fn check_same_shape(input: Shape, output: Shape) -> Result<()> {
    if input == output {
        return Ok(());
    }
    Err(Error::ShapeMismatch {
        name: "output".to_owned(),
        found: Box::new(output),
        reference: "input".to_owned(),
        expected: Box::new(input),
    })
}

//! The code of a script, which its instances share.

use std::sync::Arc;

use rowforge_ir::kernel::PortKind;
use smallvec::SmallVec;

use super::link::Links;
use super::{Entry, EntryKind, Script};
use crate::exec::{Bounds, CompiledEntry, CompiledKernel, FastPath, Job, Ports, Scratch};
use crate::launch::Arguments;
use crate::{Context, Error, Reduction, Result, Sources, Targets, Type};

#[derive(Debug)]
pub(super) struct CompiledScript {
    pub context: Context,
    pub script: Script,
    pub entries: Vec<LinkedEntry>,
}

/// A compiled entry, with its links to the script's globals.
#[derive(Debug)]
pub(crate) struct LinkedEntry {
    pub compiled: Arc<CompiledEntry>,
    pub links: Links,
    pub param_count: usize,
    fast_path: Option<FastPath>,
    /// The single cell of an invokable, which replaces the bounds of a launch.
    fixed_bounds: Option<Bounds>,
    /// The output port of an invokable that has a result.
    pub result_port: Option<usize>,
}

fn as_reduction(entry: &Entry) -> Option<&Reduction> {
    if let Entry::Reduction(reduction) = entry { Some(reduction) } else { None }
}

impl CompiledScript {
    pub fn new(context: &Context, script: &Script) -> Result<Self> {
        let entries = script.entries().iter();
        let kernels: Vec<_> = entries
            .flat_map(|entry| CompiledEntry::list_kernels(entry.kernel(), as_reduction(entry)))
            .collect();
        let mut codes = CompiledKernel::load(context, script.name(), &kernels)?.into_iter();
        let link = |entry: &Entry| {
            let compiled = Arc::new(CompiledEntry::new(context, as_reduction(entry), &mut codes)?);
            let links = Links::new(entry.kernel(), compiled.params());
            let is_invokable = entry.kind() == EntryKind::Invokable;
            let may_be_fast = !is_invokable && links.ports.is_empty();
            let mut ports = entry.kernel().ports.values();
            Ok(LinkedEntry {
                param_count: compiled.params().len(),
                fast_path: may_be_fast.then(|| FastPath::new(&compiled)).flatten(),
                fixed_bounds: is_invokable
                    .then(|| Bounds { extent: Some(1.into()), ..Bounds::default() }),
                result_port: ports.position(|port| is_invokable && port.kind == PortKind::Output),
                compiled,
                links,
            })
        };
        let entries = script.entries().iter().map(link).collect::<Result<_>>()?;
        Ok(Self { context: context.clone(), script: script.clone(), entries })
    }
}

impl LinkedEntry {
    #[inline]
    pub fn result_type(&self) -> Option<&Type> {
        match self.compiled.reduction() {
            Some(reduction) => Some(&reduction.result),
            None => Some(&self.compiled.code().kernel.ports.values().nth(self.result_port?)?.ty),
        }
    }

    /// Zeroed bytes for the result, which are empty if there is none.
    #[inline]
    pub fn create_result_buffer(&self) -> SmallVec<u8, 64> {
        std::iter::repeat_n(0, self.result_type().map_or(0, Type::size)).collect()
    }

    /// Fails unless the entry has a result of type `expected`.
    #[inline]
    pub fn check_result(&self, expected: &Type) -> Result<()> {
        let no_result = || Error::WrongKind {
            name: self.compiled.code().kernel.name.to_string(),
            found: "an entry without a result".to_owned(),
            expected: "an entry with a result",
        };
        Error::check_type("the result", self.result_type().ok_or_else(no_result)?, expected)
    }

    /// Fails if `arguments` lack a parameter that is not a global.
    #[inline]
    pub fn check_params(&self, arguments: &Arguments<'_>) -> Result<()> {
        self.links
            .own_params
            .iter()
            .try_for_each(|&index| arguments.require_param(self.compiled.params(), index))
    }

    /// A parameter block that starts with the parameters of `arguments`, for globals to be copied into.
    #[inline]
    pub fn create_param_block<'s>(
        &self,
        arguments: &Arguments<'_>,
        scratch: &'s mut Scratch,
    ) -> Result<&'s mut [u8]> {
        let last = self.compiled.params().last();
        let block = scratch.bytes(last.map_or(0, |last| last.offset as usize + last.ty.size()))?;
        block[..arguments.params.len()].copy_from_slice(arguments.params);
        Ok(block)
    }

    /// `ports` must have been bound for this entry.
    #[inline(always)]
    pub fn create_job<'a>(
        &'a self,
        params: &'a [u8],
        ports: &'a Ports<'_>,
        arguments: &Arguments<'a>,
    ) -> Result<Job<'a>> {
        let bounds = self.fixed_bounds.as_ref().unwrap_or(arguments.bounds);
        Job::new(self.compiled.code(), params, ports, bounds, arguments.cancellation)
    }

    /// Runs the entry with the complete block `params` and returns `true`, or declines. The fast path
    /// creates no tracing span, so it declines if one would be recorded.
    #[inline(always)]
    pub fn try_run_fast_path(
        &self,
        params: &[u8],
        arguments: &Arguments<'_>,
        memory: (&impl Sources, &mut impl Targets),
        result: &mut [u8],
    ) -> bool {
        let Some(fast_path) = &self.fast_path else { return false };
        let read_result = |lanes: &_| {
            if let Some(reduction) = self.compiled.reduction() {
                reduction.read_result(lanes, result);
            }
        };
        arguments.bounds.is_unrestricted()
            && tracing::level_filters::LevelFilter::current() < tracing::Level::TRACE
            && arguments.cancellation.check().is_ok()
            && fast_path.try_run(params, memory, read_result)
    }

    /// Only a reduction writes `result`.
    #[inline]
    pub fn run_job(&self, context: &Context, job: &Job<'_>, result: &mut [u8]) -> Result<()> {
        let _span = tracing::trace_span!("launch", name = &*job.code.kernel.name).entered();
        self.compiled.run(context, job, result)
    }
}

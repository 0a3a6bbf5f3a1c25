//! One run of a group: segment by segment, and batch by batch.

use std::mem::take;
use std::ops::Range;

use rowforge_ir::analysis::{Interval, LaunchValues};
use rowforge_ir::fuse::ImageId;
use rowforge_ir::id::Id;
use rowforge_ir::kernel::PortId;

use super::context::StageContext;
use super::globals::GlobalLinker;
use super::pipeline::Pipeline;
use super::shapes::infer_shapes;
use super::tiling::PipelineTiling;
use super::workspace::{CacheLine, Workspace};
use crate::exec::{EMPTY_VIEW, Scratch};
use crate::group::compile::{CompiledGroup, ParamSource};
use crate::group::graph::ClosureId;
use crate::group::plan::Coverage;
use crate::launch::Arguments;
use crate::memory::raw::raw_view::RawView;
use crate::memory::{ArgumentBinder, Reserved};
use crate::{Allocation, Axis, Error, Result, Scalar, Shape, Sources, Targets};

/// Marks a port that has no argument yet. It exceeds `MAX_DIMENSION`, so no view has this width.
const UNBOUND_WIDTH: u32 = u32::MAX;
/// The offsets of a read that is not a stencil. They exceed any image dimension.
const UNBOUNDED_OFFSETS: Interval = Interval { lo: -(1 << 40), hi: 1 << 40 };

pub fn run_group(
    program: &CompiledGroup,
    workspace: &mut Workspace,
    &Arguments { params, bounds, cancellation, .. }: &Arguments<'_>,
    sources: &impl Sources,
    targets: &mut impl Targets,
) -> Result<()> {
    let ports = &program.linkage.ports;
    let arguments = &mut workspace.views[..ports.len()];
    arguments.iter_mut().for_each(|view| view.dims[0] = UNBOUND_WIDTH);
    let mut guards = None;
    ArgumentBinder::bind(ports, (arguments, &mut guards), Reserved::default(), sources, targets)
        .map_err(|error| add_argument_context(program, arguments, error))?;
    workspace.uniforms[..params.len()].copy_from_slice(params);
    let globals =
        GlobalLinker { program, arguments: Arguments::new(bounds, cancellation), locked: None };
    let outcome = GroupRun { program, workspace, globals }.run_segments();
    workspace.borrows.clear();
    workspace.allocations.clear();
    outcome
}

/// Attributes `error` to the first port without an argument or, for a surplus, to the port before it.
#[cold]
fn add_argument_context(program: &CompiledGroup, arguments: &[RawView], error: Error) -> Error {
    let bound_count = arguments.iter().take_while(|view| view.dims[0] != UNBOUND_WIDTH).count();
    let port = match error {
        Error::TypeMismatch { .. } | Error::Unbound { .. } => Some(bound_count),
        Error::TooManyArguments { expected: 1.., .. } => bound_count.checked_sub(1),
        _ => None,
    };
    match port.filter(|&port| port < arguments.len()) {
        Some(port) => program.graph.add_context(ImageId::new(port), error),
        None => error,
    }
}

/// A run whose arguments are bound, and stay borrowed until it ends.
struct GroupRun<'a> {
    program: &'a CompiledGroup,
    workspace: &'a mut Workspace,
    globals: GlobalLinker<'a>,
}

impl GroupRun<'_> {
    fn run_segments(&mut self) -> Result<()> {
        let CompiledGroup { graph, linkage, plan, .. } = self.program;
        let _span = tracing::trace_span!("launch", name = graph.name).entered();
        let Arguments { bounds, cancellation, .. } = self.globals.arguments;
        infer_shapes(self.program, self.workspace, bounds, None)?;
        let mut remaining = &plan.batches[..];
        for (index, segment) in graph.segments.iter().enumerate() {
            cancellation.check()?;
            let count =
                remaining.partition_point(|batch| plan.stages[batch.start].segment == index);
            let batches;
            (batches, remaining) = remaining.split_at(count);
            self.globals.enter_segment(self.workspace, segment)?;
            if !self.workspace.allocations.is_empty() {
                infer_shapes(self.program, self.workspace, bounds, Some(index))?;
            }
            self.globals.allocate_copies(self.workspace, segment)?;
            if let Some((first, last)) = batches.first().zip(batches.last()) {
                (first.start..last.end).rev().for_each(|stage| self.prepare_stage(stage));
            }
            batches.iter().try_for_each(|batch| self.run_batch(batch.clone()))?;
            self.globals.leave_segment(self.workspace, segment)?;
        }
        for (range, target) in &linkage.returns {
            let (value, target) =
                (&self.workspace.uniforms[range.clone()], self.workspace.views[target.index()]);
            // SAFETY: the target is one cell of the value's type, for which any bits are valid, and
            // the run has borrowed it exclusively.
            unsafe { target.base.copy_from_nonoverlapping(value.as_ptr(), value.len()) };
        }
        Ok(())
    }

    fn stage_context(&self) -> StageContext<'_> {
        let cancellation = self.globals.arguments.cancellation;
        StageContext { program: self.program, workspace: self.workspace, cancellation }
    }

    /// Fills in the parameters of stage `index` and computes its required region. Its readers must
    /// already be prepared.
    fn prepare_stage(&mut self, index: usize) {
        let CompiledGroup { graph, plan, compiled_stages, dependences, .. } = self.program;
        for (offset, source) in &compiled_stages[index].uniforms {
            let to = compiled_stages[index].block.start + offset;
            match *source {
                ParamSource::Copy(ref from) => {
                    self.workspace.uniforms.copy_within(from.clone(), to)
                }
                ParamSource::Size(image, axis) => {
                    let len = self.workspace.image_dims(self.program, image)[axis as usize];
                    self.workspace.uniforms[to..][..4].copy_from_slice(&len.to_le_bytes());
                }
            }
        }
        if plan.stages[index].coverage != Coverage::Demand {
            return;
        }
        let mut intervals = take(&mut self.workspace.intervals);
        for id in compiled_stages[index].dependences.clone() {
            let offsets = dependences[id].taps.iter().map(|&(closure, port)| {
                let values = ClosureValues { run: self, closure };
                let footprint = graph.closures[closure].summary.footprint(port);
                footprint.offsets(&values, &mut intervals).map(|it| it.unwrap_or(UNBOUNDED_OFFSETS))
            });
            let offsets = offsets.chain(dependences[id].reads_current_cell.then(Default::default));
            self.workspace.offsets[id] =
                offsets.reduce(|a, b| [a[0].hull(b[0]), a[1].hull(b[1])]).unwrap_or_default();
        }
        self.workspace.intervals = intervals;
        let run = self.stage_context();
        self.workspace.regions[index] = std::array::from_fn(|axis| {
            run.required_range(index, axis, |reader| run.workspace.regions[reader][axis].clone())
        });
    }

    fn run_batch(&mut self, stages: Range<usize>) -> Result<()> {
        let last = stages.end - 1;
        let tiling = PipelineTiling::new(&self.stage_context(), stages.clone());
        for stage in if tiling.is_some() { last..stages.end } else { stages.clone() } {
            self.allocate_planes(stage)?;
            let result_range = self.program.compiled_stages[stage].result.clone();
            let mut scratch = Scratch::default();
            let result = if result_range.is_empty() {
                &mut []
            } else {
                scratch.bytes(result_range.len())?
            };
            result.fill(0);
            match self.globals.find_invokable(stage) {
                Some(function) => self.globals.invoke(self.workspace, stage, function, result)?,
                None => {
                    let mut views = take(&mut self.workspace.stage_views);
                    let pipeline = tiling.map(|it| (stages.start, it));
                    self.launch_stage(stage, pipeline, &mut views, result)?;
                    self.workspace.stage_views = views;
                }
            }
            self.workspace.uniforms[result_range].copy_from_slice(result);
        }
        Ok(())
    }

    /// Allocates the private planes that `stage` writes.
    fn allocate_planes(&mut self, stage: usize) -> Result<()> {
        let planes = &self.program.planes;
        for &id in &planes.written[stage] {
            let plane = planes.all[id];
            let shape = Shape::from_dims(self.workspace.image_dims(self.program, plane.image));
            let lines = shape.cells().saturating_mul(plane.size).div_ceil(size_of::<CacheLine>());
            let slot = &mut self.workspace.buffers[plane.buffer];
            let reused = slot.take().filter(|buffer| buffer.as_slice().len() >= lines);
            let buffer = slot.insert(reused.map_or_else(|| Allocation::new(lines), Ok)?);
            let memory = &mut buffer.as_mut_slice()[..lines];
            if plane.is_scattered {
                memory.fill([0; _]);
            }
            self.workspace.views[id.index()] =
                RawView::fit(memory.as_flattened_mut(), shape, plane.size, &[], 1)?;
        }
        Ok(())
    }

    /// Runs `stage` alone, or as the end of a `pipeline` with the given first stage and tiling.
    fn launch_stage(
        &self,
        stage: usize,
        pipeline: Option<(usize, PipelineTiling)>,
        views: &mut Vec<RawView>,
        result: &mut [u8],
    ) -> Result<()> {
        let CompiledGroup { compiled_stages, planes, context, .. } = self.program;
        let (run, compiled) = (self.stage_context(), &compiled_stages[stage]);
        let first = pipeline.map_or(stage, |(first, _)| first);
        views.clear();
        for (port, &plane) in compiled.entry.code().kernel.ports.values().zip(&compiled.planes) {
            let writer = planes.all[plane].writer;
            let is_line_buffered = writer.is_some_and(|(it, _)| (first..stage).contains(&it));
            views.push(if is_line_buffered { EMPTY_VIEW } else { run.view(port, plane)? });
        }
        let job = run.create_job(stage, run.params(stage), views);
        let Some((_, tiling)) = pipeline else { return compiled.entry.run(context, &job, result) };
        Pipeline { run, stages: first..stage + 1, tiling }.run(&job, result)
    }
}

/// The parameters and image sizes of one closure, for evaluating its footprints.
struct ClosureValues<'a> {
    run: &'a GroupRun<'a>,
    closure: ClosureId,
}

impl LaunchValues for ClosureValues<'_> {
    fn param(&self, offset: u32, ty: Scalar) -> u64 {
        let start = self.run.program.linkage.calls[self.closure].param_block.start;
        ty.read(&self.run.workspace.uniforms[start + offset as usize..])
    }

    fn dim(&self, port: PortId, axis: Axis) -> u32 {
        let image = self.run.program.graph.closures[self.closure].port_bindings[port].image;
        self.run.workspace.image_dims(self.run.program, image)[axis as usize]
    }
}

//! Runs a batch through line buffers.
//!
//! The last stage's region is divided into tiles. A thread processes a tile from top to bottom in steps
//! of a few rows, and before each step the earlier stages compute the rows that their line buffers
//! lack. Gathers access a line buffer as a bounds-checked buffer, so a wrong footprint can cause a
//! wrong value but no out-of-bounds access. [`LineBuffer::cells`] checks element-wise accesses.

use std::cell::Cell;
use std::ops::Range;

use super::context::{StageContext, hull, offset_indices};
use super::tiling::PipelineTiling;
use super::workspace::Region;
use crate::exec::{
    Driver, Job, LineBuffer, Tile, TileConsumer, TileExecutor, TileGrid, TileQueue, TileWorker,
};
use crate::memory::raw::raw_view::RawView;
use crate::{Edge, Result};

/// The launcher pads wider borders itself.
const MAX_APRON_WIDTH: i64 = 256;

/// A line-buffered batch.
pub struct Pipeline<'a> {
    pub run: StageContext<'a>,
    pub stages: Range<usize>,
    pub tiling: PipelineTiling,
}

impl Pipeline<'_> {
    /// `job` covers the whole last stage. Its line-buffered ports are unbound.
    pub fn run(&self, job: &Job<'_>, result: &mut [u8]) -> Result<()> {
        let program = self.run.program;
        let compiled_stages = &program.compiled_stages[self.stages.clone()];
        let mut codes = compiled_stages.iter().map(|compiled| compiled.entry.code());
        let (may_loop_forever, workers) =
            (codes.any(|code| code.may_loop_forever()), program.context.workers());
        if let Some(reduction) = compiled_stages[compiled_stages.len() - 1].entry.reduction() {
            return reduction.run_with_producer(workers, job, result, may_loop_forever, || {
                let mut worker = PipelineWorker::new(self);
                move |block: Tile, consume: TileConsumer<'_>| worker.run_steps(block, consume)
            });
        }
        let PipelineTiling { tile, threads, work_ps, .. } = self.tiling;
        let tiles = TileGrid::new(&job.ranges, tile, threads, work_ps)?;
        Driver::run(job, workers, may_loop_forever, |driver| {
            driver.for_each_tile(&tiles, |_, queue| queue.drain(&mut PipelineWorker::new(self)))
        })
    }
}

/// The lists of a [`PipelineWorker`], which a thread keeps between runs to avoid allocating.
#[derive(Default)]
struct WorkerStorage {
    /// At least one for each stage. That of the last stage stores no cells, only the current columns and
    /// rows.
    line_buffers: Vec<LineBuffer>,
    /// The arguments of the current stage.
    params: Vec<u8>,
    views: Vec<RawView>,
}

thread_local! {
    static IDLE_STORAGE: Cell<WorkerStorage> = Cell::default();
}

/// The per-thread state of a pipeline.
struct PipelineWorker<'a> {
    pipeline: &'a Pipeline<'a>,
    storage: WorkerStorage,
    /// The tile that the line buffers are laid out for, with an empty range of rows.
    layout_key: Option<Region>,
}

impl Drop for PipelineWorker<'_> {
    fn drop(&mut self) {
        let stage_count = self.pipeline.stages.len();
        self.storage.line_buffers[..stage_count].iter_mut().for_each(LineBuffer::release);
        // A thread that is exiting keeps nothing.
        let _ = IDLE_STORAGE.try_with(|idle| idle.set(std::mem::take(&mut self.storage)));
    }
}

impl TileWorker for PipelineWorker<'_> {
    fn run_tiles(&mut self, queue: &mut TileQueue<'_>, mut indices: Range<usize>) -> Result<()> {
        let TileQueue { tiles, counters, .. } = queue;
        let mut run_last_stage = |job: &Job<'_>, step: &Tile| {
            TileExecutor::with(job, |it| it.allow_streaming().run_counting(step, counters))
        };
        indices.try_for_each(|index| self.run_steps(tiles.get_tile(index), &mut run_last_stage))
    }
}

impl<'a> PipelineWorker<'a> {
    #[inline]
    fn new(pipeline: &'a Pipeline<'a>) -> Self {
        let mut storage = IDLE_STORAGE.try_with(Cell::take).unwrap_or_default();
        if storage.line_buffers.len() < pipeline.stages.len() {
            storage.line_buffers.resize_with(pipeline.stages.len(), LineBuffer::default);
        }
        Self { pipeline, storage, layout_key: None }
    }

    fn line_buffer(&mut self, stage: usize) -> &mut LineBuffer {
        &mut self.storage.line_buffers[stage - self.pipeline.stages.start]
    }

    /// Passes the rows of `tile` of the last stage to `consume`, one step at a time.
    fn run_steps(&mut self, tile: Tile, consume: TileConsumer<'_>) -> Result<()> {
        let Pipeline { stages, run, tiling: PipelineTiling { step, .. }, .. } = self.pipeline;
        let mut layout_key = tile.origin.map(|index| index..index + 1);
        (layout_key[0].end, layout_key[1]) = (tile.origin[0] + tile.width, 0..0);
        if self.layout_key.as_ref() != Some(&layout_key) {
            self.lay_out_line_buffers(layout_key[0].clone())?;
            self.layout_key = Some(layout_key);
        }
        let (last, end) = (stages.end - 1, tile.origin[1] + tile.height);
        for top in (tile.origin[1]..end).step_by(*step as usize) {
            self.line_buffer(last).pending_rows = top..end.min(top.saturating_add(*step));
            for stage in (stages.start..last).rev() {
                let rows = self.required_range(stage, 1);
                self.line_buffer(stage).slide(rows)?;
            }
            let mut run_step =
                |job: &Job<'_>, step: &Tile| TileExecutor::with(job, |it| it.run(step));
            (stages.start..last)
                .try_for_each(|stage| self.run_stage(stage, &tile, &mut run_step))?;
            self.run_stage(last, &tile, consume)?;
            run.cancellation.check()?;
        }
        Ok(())
    }

    /// The range of `stage` along x (0) or y (1) that its readers require for their next cells.
    #[inline]
    fn required_range(&self, stage: usize, axis: usize) -> Range<u32> {
        self.pipeline.run.required_range(stage, axis, |reader| {
            let buffer = &self.storage.line_buffers[reader - self.pipeline.stages.start];
            if axis == 0 { &buffer.columns } else { &buffer.pending_rows }.clone()
        })
    }

    fn lay_out_line_buffers(&mut self, columns: Range<u32>) -> Result<()> {
        let Pipeline { run, stages, tiling: PipelineTiling { step, halo, .. }, .. } = self.pipeline;
        self.line_buffer(stages.end - 1).columns = columns;
        for stage in (stages.start..stages.end - 1).rev() {
            let columns = self.required_range(stage, 0);
            let inside = columns.start.into()..columns.end.into();
            let mut span = inside.clone();
            for (dependence, [offsets, _]) in run.dependences(stage) {
                span = hull(
                    span,
                    offset_indices(&self.line_buffer(dependence.reader).columns, *offsets),
                );
            }
            let is_narrow = inside.start - span.start <= MAX_APRON_WIDTH
                && span.end - inside.end <= MAX_APRON_WIDTH;
            let has_apron = is_narrow && self.find_apron_edge(stage).is_some();
            let buffer = self.line_buffer(stage);
            buffer.reset(columns, if has_apron { span } else { inside }, run.plane_sizes(stage));
            buffer.reserve(run.workspace.regions[stage][1].len().min((step + halo) as usize))?;
        }
        Ok(())
    }

    /// The edge rule along x of the readers of `stage`, if all use the same.
    fn find_apron_edge(&self, stage: usize) -> Option<Edge> {
        let mut edges =
            self.pipeline.run.dependences(stage).flat_map(|(dependence, _)| &dependence.edges[0]);
        edges.next().filter(|&first| edges.all(|edge| edge == first)).copied()
    }

    /// Runs `stage` on the pending rows of its line buffer.
    fn run_stage(&mut self, stage: usize, tile: &Tile, consume: TileConsumer<'_>) -> Result<()> {
        let Pipeline { run, stages, .. } = self.pipeline;
        let WorkerStorage { line_buffers, params, views } = &mut self.storage;
        let LineBuffer { columns, pending_rows: rows, .. } = &line_buffers[stage - stages.start];
        let (columns, rows, compiled) =
            (columns.clone(), rows.clone(), &run.program.compiled_stages[stage]);
        if rows.is_empty() {
            return Ok(());
        }
        let find_line_buffer = |plane| {
            let (writer, index) = run.program.planes.all[plane].writer?;
            (stages.start..stages.end - 1).contains(&writer).then(|| (writer - stages.start, index))
        };

        params.clear();
        params.extend_from_slice(run.params(stage));
        for &(offset, plane, axis) in &compiled.shifts {
            let shift = find_line_buffer(plane)
                .map_or(0, |(line_buffer, _)| line_buffers[line_buffer].shift()[axis as usize]);
            params[offset..][..4].copy_from_slice(&shift.to_le_bytes());
        }
        views.clear();
        for (port, &plane) in compiled.entry.code().kernel.ports.values().zip(&compiled.planes) {
            views.push(match (find_line_buffer(plane), port.kind.rank()) {
                (None, _) => run.view(port, plane)?,
                (Some((buffer, index)), None) => line_buffers[buffer].cells(index, &columns, &rows),
                (Some((buffer, index)), Some(_)) => line_buffers[buffer].buffer(index),
            });
        }

        // A gathered image has size 1 along z and the array axes, whatever its reader's position.
        let job = run.create_job(stage, params, views);
        let mut origin =
            std::array::from_fn(|axis| tile.origin[axis].min(job.ranges[axis].end - 1));
        origin[..2].copy_from_slice(&[columns.start, rows.start]);
        let part = Tile { origin, width: columns.len() as u32, height: rows.len() as u32 };
        assert!(columns.end <= job.extent[0] && rows.end <= job.extent[1]);
        consume(&job, &part)?;
        if stage < stages.end - 1
            && let Some(edge) = self.find_apron_edge(stage)
        {
            self.line_buffer(stage).fill_apron(edge, run.extent(stage).dims[0]);
        }
        Ok(())
    }
}

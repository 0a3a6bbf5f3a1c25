//! Chooses the tile size and step height of a line-buffered batch, for one run.

use std::ops::Range;

use rowforge_ir::Lazy;
use rowforge_ir::analysis::Interval;
use smallvec::SmallVec;

use super::context::StageContext;
use crate::exec::TileGrid;
use crate::{Edge, Reduction};

/// The limit on one thread's line buffers. Above it, whole images are cheaper.
const MAX_LINE_BUFFER_BYTES: u64 = 4 << 20;
/// Tile widths are multiples of this.
const COLUMN_ALIGNMENT: u64 = 64;
/// Amortises the cost of starting a stage, which equals that of a few short rows.
const MIN_STEP_ROWS: u64 = 8;
/// The minimum ratio of a tile's width or height to the halo that it recomputes.
const MIN_TILE_TO_HALO_RATIO: u64 = 16;

/// The default budget for all threads' line buffers together, and its lower bound per thread.
const MAX_TOTAL_STRIP_BYTES: usize = 3 << 20;
const MIN_STRIP_BYTES: usize = 48 << 10;

/// Three eighths of a core's second-level cache, which leaves space for the inputs and outputs.
fn default_strip_bytes(threads: usize) -> usize {
    static KIB: Lazy<u32> = Lazy::new(|| {
        // Both Intel and AMD give the size in this leaf, which every x86-64 CPU has.
        #[cfg(target_arch = "x86_64")]
        return std::arch::x86_64::__cpuid(0x8000_0006).ecx >> 16;
        #[cfg(not(target_arch = "x86_64"))]
        return 512;
    });
    (*KIB as usize * 1024 * 3 / 8).min(MAX_TOTAL_STRIP_BYTES / threads).max(MIN_STRIP_BYTES)
}

#[derive(Clone, Copy, Debug)]
pub struct PipelineTiling {
    /// The width and height of a tile. A reduction uses its fixed blocks instead.
    pub tile: [u32; 2],
    /// The rows computed per step, and the maximum additional rows in a line buffer.
    pub step: u32,
    pub halo: u32,
    pub threads: usize,
    /// The estimated time of all stages, in picoseconds.
    pub work_ps: u64,
}

impl PipelineTiling {
    /// Returns `None` if the stages should run sequentially on whole images.
    pub fn new(run: &StageContext<'_>, stages: Range<usize>) -> Option<Self> {
        let last = Some(stages.end - 1).filter(|&last| last > stages.start)?;
        // The maxima over all stages of the size, and of the rows in one iteration of the row loop.
        let (mut max_width, mut max_height, mut iteration_rows) = (0, 0, 0);
        // `Edge::Wrap` along x requires whole rows. `cell_bytes` is the sum over all line buffers.
        let (mut wraps, mut cell_bytes, mut work_ps) = (false, 0, 0u64);
        // The accumulated stencil radius of each stage, along x and y.
        let mut radii: SmallVec<_, 64> = stages.clone().map(|_| [0u64; 2]).collect();
        for stage in stages.clone().rev() {
            let job = run.create_job(stage, run.params(stage), &[]);
            let is_tiled = !job.code.is_serial && !job.ranges.iter().any(Range::is_empty);
            let metadata = &job.code.native.as_ref().filter(|_| is_tiled)?.metadata;
            work_ps = work_ps.saturating_add(TileGrid::estimate_work_ps(&job, metadata));
            iteration_rows = iteration_rows.max(metadata.rows.into());
            max_width = max_width.max(job.ranges[0].len() as u64);
            max_height = max_height.max(job.ranges[1].len() as u64);
            if stage == last {
                continue;
            }
            cell_bytes += run.plane_sizes(stage).sum::<usize>() as u64;
            for (dependence, offsets) in run.dependences(stage) {
                wraps |= dependence.edges[0].contains(&Edge::Wrap);
                let reader = radii[dependence.reader - stages.start];
                for (axis, radius) in radii[stage - stages.start].iter_mut().enumerate() {
                    let Interval { lo, hi } = offsets[axis];
                    *radius = (*radius).max(reader[axis] + lo.abs().max(hi.abs()) as u64);
                }
            }
        }
        let [radius_x, radius_y] =
            [0, 1].map(|axis| radii.iter().fold(0, |max, it| it[axis].max(max)));
        let max_threads = run.program.context.threads();
        let threads = TileGrid::choose_threads(work_ps, max_threads) as u64;
        let [width, height] = [0, 1].map(|axis| run.workspace.regions[last][axis].len() as u64);
        let strip_bytes =
            run.program.strip_bytes.unwrap_or_else(|| default_strip_bytes(max_threads));
        let budget_cells = strip_bytes as u64 / cell_bytes.max(1);
        let halo = (2 * radius_y).min(max_height);
        let min_rows = MIN_STEP_ROWS.max(halo).min(height);

        let columns = if run.program.compiled_stages[last].entry.reduction().is_some() {
            width.min(Reduction::BLOCK as u64)
        } else if wraps {
            width
        } else {
            let max_columns = (budget_cells / (min_rows + halo))
                .max(MIN_TILE_TO_HALO_RATIO * radius_x)
                .max(COLUMN_ALIGNMENT);
            let tiles = width
                .div_ceil(max_columns)
                .max(threads / height)
                .min(width.div_ceil(MIN_TILE_TO_HALO_RATIO * radius_x + 1));
            width.div_ceil(tiles).next_multiple_of(COLUMN_ALIGNMENT).min(width)
        };
        let stored_columns =
            if wraps { max_width } else { (columns + 2 * radius_x).min(max_width) };
        let rows_per_thread = height.div_ceil(threads);
        let step = (budget_cells / stored_columns)
            .saturating_sub(halo)
            .min(rows_per_thread.div_ceil(2))
            .max(min_rows);
        let step = step.next_multiple_of(iteration_rows);
        // A tile directly below the previous one reuses its halo; narrower tiles cannot.
        let rows = if columns == width {
            step
        } else {
            (4 * step).max(MIN_TILE_TO_HALO_RATIO * halo).min(rows_per_thread.max(step))
        };

        let recomputes_too_much = (threads > 1 && halo > rows_per_thread)
            || (columns < width && stored_columns > 2 * columns);
        let bytes =
            stored_columns.saturating_mul((step + halo).min(max_height)).saturating_mul(cell_bytes);
        (bytes <= MAX_LINE_BUFFER_BYTES && !recomputes_too_much).then(|| Self {
            tile: [columns, rows.min(height)].map(|len| len as u32),
            step: step as u32,
            halo: halo as u32,
            threads: threads as usize,
            work_ps,
        })
    }
}

//! Running a reduction in the order that [`Reduction`] defines.

mod accumulators;
mod executor;

use std::ops::Range;

use rowforge_codegen::AlignedVector;
use rowforge_ir::kernel::{Param, Stmt, walk};

pub(super) use self::accumulators::count_accumulator_bytes;
use self::accumulators::{AccumulatorLayout, Accumulators, LANES};
use super::{
    Bounds, CompiledKernel, Driver, Job, Ports, Scratch, Tile, TileGrid, TileQueue, TileWorker,
};
use crate::cancel::Cancellation;
use crate::memory::Reserved;
use crate::parallel::Workers;
use crate::sync::Mutex;
use crate::{AnyViewMut, Context, Kernel, Reduction, Result, Type};

/// The extent of a combiner's job: a column for each lane, and a row for each level of the tree.
pub(super) const COMBINER_EXTENT: [u32; 2] = [LANES as u32, LANES.ilog2()];

/// Runs a job over a tile whose inputs are ready.
pub(crate) type TileConsumer<'a> = &'a mut dyn FnMut(&Job<'_>, &Tile) -> Result<()>;

/// The code of a [`Reduction`].
#[derive(Debug)]
pub(crate) struct CompiledReduction {
    initialise: CompiledKernel,
    pub accumulate: CompiledKernel,
    pub(super) combine: CompiledKernel,
    pub(super) finish: Option<CompiledKernel>,
    /// The parameters of all four kernels, starting with those of `accumulate`.
    pub params: Vec<Param>,
    layout: AccumulatorLayout,
    pub result: Type,
    /// The initial accumulators, if they are the same for every run.
    pub(super) identity: Option<Vec<AlignedVector>>,
    /// Whether `combine` computes with floats, so that the order of cells affects accuracy.
    pub(super) rounds: bool,
    may_loop_forever: bool,
}

/// The most rows in a block of a reduction that rounds, for a plane of `cell_count` cells.
///
/// A row of one cell uses only one accumulator. With this limit, an accumulator gets at most 64 cells, or
/// about twice as many as it would if the plane were a single row.
#[inline]
pub(super) fn max_rounding_rows(cell_count: usize) -> usize {
    (cell_count / (LANES / 2)).clamp(LANES, Reduction::BLOCK / LANES)
}

/// Whether an initialiser always terminates, with the same result.
fn is_constant(initialise: &Kernel) -> bool {
    let mut has_loop = false;
    walk(&initialise.body, &mut |stmt| has_loop |= matches!(stmt, Stmt::Loop(..)));
    initialise.params.is_empty() && initialise.imports.is_empty() && !has_loop
}

impl CompiledReduction {
    /// The kernels to compile besides the accumulating one.
    pub(super) fn list_other_kernels(reduction: &Reduction) -> impl Iterator<Item = &Kernel> {
        let initialise = Some(&reduction.initialise).filter(|kernel| !is_constant(kernel));
        [Some(&reduction.combine), initialise, reduction.finish.as_ref()].into_iter().flatten()
    }

    /// `reduction` has been verified. `next_code` returns the code of its accumulating kernel, and then of
    /// [the others](Self::list_other_kernels).
    pub(super) fn new(
        context: &Context,
        reduction: &Reduction,
        mut next_code: impl FnMut() -> CompiledKernel,
    ) -> Result<Self> {
        let accumulator = reduction.accumulate.accumulator.as_ref().expect("it has been verified");
        let (accumulate, combine) = (next_code(), next_code());
        let is_constant = is_constant(&reduction.initialise);
        let initialise = match is_constant {
            true => CompiledKernel::interpreted(context, &reduction.initialise)?,
            false => next_code(),
        };
        let finish = reduction.finish.as_ref().map(|_| next_code());
        let may_loop_forever = [&initialise, &accumulate, &combine]
            .into_iter()
            .chain(&finish)
            .any(CompiledKernel::may_loop_forever);
        let mut compiled = Self {
            may_loop_forever,
            initialise,
            accumulate,
            combine,
            finish,
            params: reduction.params(),
            layout: AccumulatorLayout::new(accumulator),
            result: reduction.result_type().clone(),
            identity: None,
            rounds: reduction.combine.values.values().any(|value| value.ty.is_float()),
        };
        if is_constant {
            let (cancellation, mut scratch) = (Cancellation::new(None, None), Scratch::default());
            let identity = compiled.build_identity(&[], &cancellation, &mut scratch);
            compiled.identity = identity.map(<[_]>::to_vec).ok();
        }
        Ok(compiled)
    }

    /// Copies the accumulator in lane 0 to `result`.
    #[inline(always)]
    pub fn read_result(&self, lanes: &Accumulators, result: &mut [u8]) {
        self.layout.read_first_lane(lanes, result);
    }

    /// Runs a job of `accumulate` whose parameter block has all of [`params`](Self::params). `result` has
    /// the size of the result's type.
    pub(super) fn run(&self, workers: &Workers, job: &Job<'_>, result: &mut [u8]) -> Result<()> {
        let create_producer = || |block: Tile, consume: TileConsumer<'_>| consume(job, &block);
        self.run_with_producer(workers, job, result, false, create_producer)
    }

    /// As `run`, for inputs that are computed on demand. Each thread creates a producer, which must pass
    /// the rows of each block that it is given to the consumer, from the first to the last.
    #[inline]
    pub fn run_with_producer<P: FnMut(Tile, TileConsumer<'_>) -> Result<()>>(
        &self,
        workers: &Workers,
        job: &Job<'_>,
        result: &mut [u8],
        producer_may_loop_forever: bool,
        create_producer: impl Fn() -> P + Sync,
    ) -> Result<()> {
        Driver::run(job, workers, self.may_loop_forever || producer_may_loop_forever, |driver| {
            let [mut identity, mut params, mut total] = <[Scratch; 3]>::default();
            let identity = match &self.identity {
                Some(identity) => identity,
                None => self.build_identity(job.params, job.cancellation, &mut identity)?,
            };
            let params = self.extract_params(&self.combine, job.params, &mut params)?;
            let combiner =
                &Job::without_ports(&self.combine, params, COMBINER_EXTENT, job.cancellation);
            let tree = CombiningTree { layout: &self.layout, combiner, identity };
            let total = tree.allocate_lanes(&mut total)?;

            let (width, height) = (job.ranges[0].len(), job.ranges[1].len());
            let cell_count = width.saturating_mul(height);
            let max_rows =
                if self.rounds { max_rounding_rows(cell_count) } else { Reduction::BLOCK };
            if job.is_one_plane()
                && (1..=Reduction::BLOCK).contains(&cell_count)
                && height <= max_rows
            {
                tree.reduce_block(Tile::whole(&job.ranges), &mut create_producer(), total)?;
            } else {
                let rows = (Reduction::BLOCK / width.max(1)).clamp(1, max_rows);
                let block_size = [width.clamp(1, Reduction::BLOCK) as u32, rows as u32];
                let blocks = TileGrid::for_reduction(job, block_size, workers.threads())?;
                tree.reduce_blocks(driver, &blocks, &create_producer, total)?;
            }
            match &self.finish {
                Some(finish) => return self.run_finish(finish, job, total, result),
                None => self.read_result(total, result),
            }
            Ok(())
        })
    }

    /// The parameter block of one of the four kernels, from the block of all `params`.
    #[inline(always)]
    fn extract_params<'s>(
        &self,
        code: &CompiledKernel,
        params: &[u8],
        scratch: &'s mut Scratch,
    ) -> Result<&'s [u8]> {
        if code.kernel.params.is_empty() {
            return Ok(&[]);
        }
        let block = scratch.bytes(code.kernel.params_size())?;
        for param in &code.kernel.params {
            for shared in self.params.iter().filter(|shared| shared.name == param.name) {
                let size = param.ty.size();
                block[param.offset as usize..][..size]
                    .copy_from_slice(&params[shared.offset as usize..][..size]);
            }
        }
        Ok(block)
    }

    #[inline(never)]
    fn build_identity<'s>(
        &self,
        params: &[u8],
        cancellation: &Cancellation<'_>,
        scratch: &'s mut Scratch,
    ) -> Result<&'s Accumulators> {
        let (layout, mut block) = (&self.layout, Scratch::default());
        let lanes = scratch.vectors(count_accumulator_bytes(layout.size))?;
        lanes.fill(AlignedVector([0; _]));
        let params = self.extract_params(&self.initialise, params, &mut block)?;
        let job = Job::without_ports(&self.initialise, params, [1, 1], cancellation);
        layout.accumulate(&job, &Tile::whole(&job.ranges), lanes)?;
        layout.broadcast(lanes);
        Ok(&lanes[..layout.size * LANES / size_of::<AlignedVector>()])
    }

    #[inline(never)]
    fn run_finish(
        &self,
        finish: &CompiledKernel,
        job: &Job<'_>,
        total: &mut Accumulators,
        result: &mut [u8],
    ) -> Result<()> {
        let mut output = AnyViewMut::from_bytes(result, self.result.clone(), 1, &[])?;
        let (mut ports, mut block) = (Ports::default(), Scratch::default());
        ports.bind(&finish.kernel, Reserved::default(), &(), &mut output)?;
        let params = self.extract_params(finish, job.params, &mut block)?;
        let job = Job::new(finish, params, &ports, &Bounds::default(), job.cancellation)?;
        self.layout.accumulate(&job, &Tile::whole(&job.ranges), total)
    }
}

/// Reduces blocks, and combines their results. Each method leaves its result in lane 0.
#[derive(Clone, Copy)]
struct CombiningTree<'a> {
    layout: &'a AccumulatorLayout,
    combiner: &'a Job<'a>,
    identity: &'a Accumulators,
}

impl CombiningTree<'_> {
    #[inline(always)]
    fn allocate_lanes<'s>(&self, scratch: &'s mut Scratch) -> Result<&'s mut Accumulators> {
        scratch.vectors(count_accumulator_bytes(self.layout.size))
    }

    #[inline(always)]
    fn reset_lanes(&self, lanes: &mut Accumulators) {
        lanes[..self.identity.len()].copy_from_slice(self.identity);
    }

    #[inline(always)]
    fn reduce_block(
        &self,
        block: Tile,
        producer: &mut impl FnMut(Tile, TileConsumer<'_>) -> Result<()>,
        lanes: &mut Accumulators,
    ) -> Result<()> {
        self.reset_lanes(lanes);
        producer(block, &mut |job, tile| self.layout.accumulate(job, tile, lanes))?;
        self.layout.combine_lanes(self.combiner, lanes)
    }

    #[inline(never)]
    fn reduce_blocks<P: FnMut(Tile, TileConsumer<'_>) -> Result<()>>(
        self,
        driver: &Driver<'_>,
        blocks: &TileGrid,
        create_producer: &(impl Fn() -> P + Sync),
        lanes: &mut Accumulators,
    ) -> Result<()> {
        let (layout, size, mut scratch) = (self.layout, self.layout.size, Scratch::default());
        let mut results = Mutex::new(scratch.bytes(blocks.count.saturating_mul(size))?);
        driver.for_each_tile(blocks, |_, queue| {
            let (producer, scratch) = (create_producer(), Default::default());
            queue.drain(&mut ReductionWorker { tree: self, producer, scratch, results: &results })
        })?;
        let mut results = &mut **results.get_mut();
        self.reset_lanes(lanes);
        if results.len() == size {
            layout.write_lane(lanes, 0, results);
        }
        while results.len() > size {
            let parent_count = results.len().div_ceil(LANES * size);
            for parent in 0..parent_count {
                self.reset_lanes(lanes);
                let children = results[parent * LANES * size..].chunks(size).take(LANES);
                children
                    .enumerate()
                    .for_each(|(lane, child)| layout.write_lane(lanes, lane, child));
                layout.combine_lanes(self.combiner, lanes)?;
                layout.read_first_lane(lanes, &mut results[parent * size..]);
            }
            results = &mut results[..parent_count * size];
        }
        Ok(())
    }
}

struct ReductionWorker<'a, 'r, P> {
    tree: CombiningTree<'a>,
    producer: P,
    /// For the results of one chunk of blocks, and for the accumulators.
    scratch: [Scratch; 2],
    /// The result of each block.
    results: &'a Mutex<&'r mut [u8]>,
}

impl<P: FnMut(Tile, TileConsumer<'_>) -> Result<()>> TileWorker for ReductionWorker<'_, '_, P> {
    fn run_tiles(&mut self, queue: &mut TileQueue<'_>, indices: Range<usize>) -> Result<()> {
        let Self { tree, producer, scratch: [chunk_results, lanes], results } = self;
        let (lanes, size) = (tree.allocate_lanes(lanes)?, tree.layout.size);
        let chunk_results = chunk_results.bytes(indices.len() * size)?;
        for (index, result) in indices.clone().zip(chunk_results.chunks_exact_mut(size)) {
            tree.reduce_block(queue.tiles.get_tile(index), producer, lanes)?;
            tree.layout.read_first_lane(lanes, result);
        }
        results.lock()[indices.start * size..indices.end * size].copy_from_slice(chunk_results);
        Ok(())
    }
}

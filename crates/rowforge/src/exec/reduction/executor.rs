//! Running one of a reduction's kernels on a block's accumulators, compiled or interpreted.

use rowforge_ir::kernel::AccumulatorOperand;

use super::accumulators::{AccumulatorLayout, Accumulators, Columns, LANES};
use crate::Result;
use crate::exec::interpreter::JobInterpreter;
use crate::exec::{Job, Tile, TileExecutor};

impl AccumulatorLayout {
    /// Runs `job` over `tile`, with `lanes` as its accumulators.
    pub fn accumulate(&self, job: &Job<'_>, tile: &Tile, lanes: &mut Accumulators) -> Result<()> {
        match job.code.native {
            Some(_) => TileExecutor::with(job, |executor| executor.accumulate(tile, lanes)),
            None => self.interpret(job, tile, lanes, 0),
        }
    }

    /// Runs `combiner` until lane 0 holds the combination of all `lanes`.
    pub fn combine_lanes(&self, combiner: &Job<'_>, lanes: &mut Accumulators) -> Result<()> {
        if combiner.code.native.is_some() {
            return TileExecutor::with(combiner, |executor| executor.combine_lanes(lanes));
        }
        (0..LANES.ilog2()).try_for_each(|level| {
            let half = (LANES / 2) >> level;
            let origin = std::array::from_fn(|axis| if axis == 1 { level } else { 0 });
            self.interpret(combiner, &Tile { origin, width: half as u32, height: 1 }, lanes, half)
        })
    }

    /// The other operand of a combiner is `other_offset` lanes after its own.
    #[inline(never)]
    fn interpret(
        &self,
        job: &Job<'_>,
        tile: &Tile,
        lanes: &mut Accumulators,
        other_offset: usize,
    ) -> Result<()> {
        let mut runner = JobInterpreter::new(job);
        let used_lanes = 0..LANES.min(tile.width as usize + other_offset);
        let mut values: Vec<Columns> =
            used_lanes.map(|lane| self.get_columns(lanes, lane)).collect();
        for (y, x) in (0..tile.height).flat_map(|y| (0..tile.width).map(move |x| (y, x))) {
            let (mut cell, lane) = (tile.origin, x as usize % LANES);
            (cell[0], cell[1]) = (cell[0] + x, cell[1] + y);
            let mut swap_operands = |JobInterpreter { interpreter, .. }: &mut JobInterpreter<
                '_,
            >| {
                interpreter.swap_accumulator(AccumulatorOperand::Own, &mut values[lane]);
                interpreter
                    .swap_accumulator(AccumulatorOperand::Other, &mut values[lane + other_offset]);
            };
            swap_operands(&mut runner);
            runner.run(cell.map(|index| index..index + 1))?;
            swap_operands(&mut runner);
        }
        values
            .iter()
            .enumerate()
            .for_each(|(lane, columns)| self.set_columns(lanes, lane, columns));
        Ok(())
    }
}

//! The read-only state of a run, which worker threads share.

use std::ops::Range;

use rowforge_ir::analysis::{Interval, required_range};
use rowforge_ir::id::Id;
use rowforge_ir::kernel::Port;

use super::workspace::{Extent, Workspace};
use crate::Result;
use crate::cancel::Cancellation;
use crate::exec::{Job, check_buffer};
use crate::group::compile::CompiledGroup;
use crate::group::plan::{Dependence, PlaneId};
use crate::memory::raw::raw_view::RawView;

#[derive(Clone, Copy)]
pub struct StageContext<'a> {
    pub program: &'a CompiledGroup,
    pub workspace: &'a Workspace,
    pub cancellation: &'a Cancellation<'a>,
}

impl<'a> StageContext<'a> {
    #[inline]
    pub fn extent(&self, stage: usize) -> &'a Extent {
        &self.workspace.extents[self.program.plan.stages[stage].shape]
    }

    #[inline]
    pub fn params(&self, stage: usize) -> &'a [u8] {
        &self.workspace.uniforms[self.program.compiled_stages[stage].block.clone()]
    }

    /// The size of a cell of each private plane that a stage writes.
    pub fn plane_sizes(&self, stage: usize) -> impl Iterator<Item = usize> + use<'a> {
        let planes = &self.program.planes;
        planes.written[stage].iter().map(|&plane| planes.all[plane].size)
    }

    /// The dependences of later stages on `stage`, with their offsets.
    #[inline]
    pub fn dependences(
        &self,
        stage: usize,
    ) -> impl Iterator<Item = (&'a Dependence, &'a [Interval; 2])> + use<'a> {
        let dependences = self.program.compiled_stages[stage].dependences.clone();
        self.program.dependences[dependences.clone()]
            .iter()
            .zip(&self.workspace.offsets[dependences])
    }

    /// The range of `stage` along `axis` that its readers require, if each computes its `part`.
    #[inline]
    pub fn required_range(
        &self,
        stage: usize,
        axis: usize,
        part: impl Fn(usize) -> Range<u32>,
    ) -> Range<u32> {
        let len = self.extent(stage).dims[axis];
        let accessed = self.dependences(stage).map(|(dependence, offsets)| {
            let cells = part(dependence.reader);
            match offsets.get(axis) {
                Some(&offsets) if !cells.is_empty() => {
                    let Range { start, end } = offset_indices(&cells, offsets);
                    required_range(&dependence.edges[axis], Interval::new(start, end - 1), len)
                }
                None if !dependence.taps.is_empty() => 0..len,
                _ => cells,
            }
        });
        accessed.fold(0..0, hull)
    }

    /// The view of a whole `plane`, checked against `port`.
    #[inline]
    pub fn view(&self, port: &Port, plane: PlaneId) -> Result<RawView> {
        let mut view = self.workspace.views[plane.index()];
        if port.kind.rank().is_some() {
            check_buffer(port, &mut view)?;
        }
        Ok(view)
    }

    /// The job of the whole region of `stage`.
    #[inline]
    pub fn create_job(self, stage: usize, params: &'a [u8], views: &'a [RawView]) -> Job<'a> {
        let Self { program, workspace, cancellation } = self;
        let Extent { dims: extent, level_and_face } = *self.extent(stage);
        let code = program.compiled_stages[stage].entry.code();
        let ranges = workspace.regions[stage].clone();
        Job { code, params, views, extent, ranges, level_and_face, cancellation }
    }
}

/// The indices that `cells` read at `offsets`.
#[inline]
pub fn offset_indices(cells: &Range<u32>, offsets: Interval) -> Range<i64> {
    i64::from(cells.start) + offsets.lo..i64::from(cells.end) + offsets.hi
}

/// The smallest range that contains `a` and `b`.
#[inline]
pub fn hull<T: Ord + Copy>(a: Range<T>, b: Range<T>) -> Range<T> {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b,
        (_, true) => a,
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}

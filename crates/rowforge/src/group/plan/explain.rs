//! The text of [`LoadedGroup::explain`](crate::LoadedGroup::explain).

use std::fmt::{self, Display, Formatter};

use rowforge_ir::fuse::ImageId;

use super::stages::{Boundary, Plan};
use crate::Error;
use crate::group::graph::{ClosureId, DataflowGraph, ImageSource};

pub struct Explanation<'a> {
    pub graph: &'a DataflowGraph,
    pub plan: &'a Plan,
    pub fallbacks: &'a [Error],
}

impl Display for Explanation<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (closures, batches) = (self.graph.closures.len(), self.plan.batches.len());
        let plural = |count, suffix| if count == 1 { "" } else { suffix };
        let (s, es) = (plural(closures, "s"), plural(batches, "es"));
        writeln!(f, "group {:?}: {closures} closure{s} in {batches} batch{es}", self.graph.name)?;
        for error in self.fallbacks {
            writeln!(f, "not fused where fusing failed: {error}")?;
        }
        for (index, batch) in self.plan.batches.iter().enumerate() {
            writeln!(f, "batch {index}")?;
            batch
                .clone()
                .try_for_each(|stage| self.write_stage(f, stage, stage + 1 < batch.end))?;
        }
        let mut is_run = self.graph.closures.parallel(false);
        self.plan
            .stages
            .iter()
            .flat_map(|stage| &stage.members)
            .for_each(|&(id, _)| is_run[id] = true);
        let mut unused = is_run.iter().filter(|(_, is_run)| !**is_run);
        unused.try_for_each(|(id, _)| {
            writeln!(f, "{} is not run, since nothing needs it", self.closure(id))
        })
    }
}

impl Explanation<'_> {
    fn closure(&self, id: ClosureId) -> impl Display {
        self.graph.closures[id].name.escape_debug()
    }

    fn image(&self, id: ImageId) -> impl Display {
        self.graph.images[id].name.escape_debug()
    }

    fn write_stage(
        &self,
        f: &mut Formatter<'_>,
        index: usize,
        is_line_buffered: bool,
    ) -> fmt::Result {
        let stage = &self.plan.stages[index];
        let name = |&(id, runs_at_current_cell): &(ClosureId, bool)| {
            format!(
                "{}{}",
                self.closure(id),
                if runs_at_current_cell { "" } else { " (at each read)" }
            )
        };
        let names: Vec<_> = stage.members.iter().map(name).collect();
        match names.len() {
            0 => writeln!(f, "  copy"),
            1 => writeln!(f, "  run {}", names[0]),
            _ => writeln!(f, "  fuse {}", names.join(", ")),
        }?;
        for &(image, target) in &stage.stores {
            let destination = match self.graph.images[target].source {
                ImageSource::Copy => format!("the global {}", self.image(target)),
                _ if image != target => format!("the output {}", self.image(target)),
                _ if is_line_buffered => "strips".to_owned(),
                _ => "a buffer".to_owned(),
            };
            writeln!(f, "    {} goes to {destination}", self.image(image))?;
        }
        let reason = match stage.boundary {
            Boundary::Output => return Ok(()),
            Boundary::Copy => "the global needs an allocation of its own",
            Boundary::InPlace => "other cells need what the output held",
            Boundary::BeforeInPlace => "it cannot be stored in place yet",
            Boundary::Effects => "it is a reduction or has effects",
            Boundary::Invokable => "an invokable is a batch of its own",
            Boundary::Stencil(reader) => &format!("{} reads its neighbours", self.closure(reader)),
            Boundary::FarRead(reader) => {
                &format!("{} reads it at an unknown distance", self.closure(reader))
            }
            Boundary::Shared => "several stages read it",
            Boundary::LaterSegment => "its reader must wait for another closure",
            Boundary::ReadSerially => "its reader is serial",
            Boundary::Limit => "a longer one would pass a limit on kernels",
            Boundary::Unfused => "it or its reader is not fused",
        };
        writeln!(f, "    the stage ends because {reason}")
    }
}

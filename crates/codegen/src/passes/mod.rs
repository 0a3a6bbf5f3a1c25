//! The passes from a kernel and a lane mapping to a scheduled graph.

mod legalize;
pub mod roll_cold_paths;
mod select_x86;
mod sink;
mod software_pipeline;

use std::fmt;

use rowforge_ir::Kernel;
use rowforge_ir::limits::MAX_EXPANDED_OPERATIONS;

use crate::schedule::{Schedule, schedule};
use crate::vectorize::{LaneMapping, VectorKernel, vectorize};
use crate::vir::{self, Liveness, Pass, VectorGraph};
use crate::{CompileError, Target};

/// A kernel that is vectorised with one lane mapping, and scheduled.
pub struct Candidate {
    pub vectorized: VectorKernel,
    pub schedule: Schedule,
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Schedule { lane_bytes, part_count, order, is_live, .. } = &self.schedule;
        let VectorKernel { graph, mapping, .. } = &self.vectorized;
        writeln!(f, "; {part_count} vectors of {lane_bytes}-byte lanes per step, {mapping:?}")?;
        vir::GraphDisplay { graph, order, is_live }.fmt(f)
    }
}

/// Vectorises `kernel` with `mapping`, transforms the graph and schedules it.
pub fn run(
    kernel: &Kernel,
    mapping: LaneMapping,
    target: &Target,
) -> Result<Candidate, CompileError> {
    let verify = |pass, graph: &VectorGraph, order| {
        let result = if target.verifies() { vir::verify(graph, pass, order) } else { Ok(()) };
        result.map_err(|error| CompileError::Backend(format!("invalid IR after {pass:?}: {error}")))
    };
    let mut vectorized = vectorize(kernel, mapping).ok_or_else(|| {
        CompileError::limit_exceeded("operations once it is vectorised", MAX_EXPANDED_OPERATIONS)
    })?;
    let graph = &mut vectorized.graph;
    verify(Pass::Vectorize, graph, None)?;
    let lane_bytes = legalize::legalize(graph);
    verify(Pass::Legalize, graph, None)?;
    select_x86::select_instructions(graph, lane_bytes, mapping.width);
    verify(Pass::SelectX86, graph, None)?;
    let mut live = Liveness::of(graph);
    sink::sink(graph, &live);
    verify(Pass::Sink, graph, None)?;
    let stages =
        target.optimises().then(|| software_pipeline::pipeline(graph, &mut live)).flatten();
    verify(Pass::SoftwarePipeline, graph, None)?;
    let rolled = roll_cold_paths::find_rolled_guards(graph, &live);
    let schedule =
        schedule(&vectorized, live, lane_bytes, stages.unwrap_or(1), rolled, target.optimises());
    verify(Pass::Schedule, &vectorized.graph, Some(&schedule.order))?;
    Ok(Candidate { vectorized, schedule })
}

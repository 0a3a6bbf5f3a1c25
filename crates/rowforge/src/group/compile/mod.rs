//! Compiles a plan to machine code. If a stage cannot be compiled, the group is planned again with that
//! stage bisected or, failing that, with its batch unfused.

mod fusion;
mod link;

use self::fusion::FusedPlan;
pub use self::link::{CompiledGroup, ParamSource};
use super::graph::{DataflowGraph, Linkage};
use super::plan::Fusion;
use crate::{Context, Result};

pub fn compile_graph(
    context: &Context,
    graph: DataflowGraph,
    linkage: Linkage,
    fuses: bool,
) -> Result<CompiledGroup> {
    let mut fusion = graph.closures.parallel(if fuses { Fusion::Free } else { Fusion::Unfused });
    let (mut fused, mut fallbacks) = (FusedPlan::new(&graph, &fusion), Vec::new());
    loop {
        let (stages, error) = match fused.compile(context, &graph, &linkage) {
            Ok(kernels) => {
                return CompiledGroup::link(context, graph, linkage, fused, kernels, fallbacks);
            }
            Err(failure) => failure,
        };
        if let Some(bisected) = fused.bisect_invalid_stages(&graph, &mut fusion) {
            fused = bisected;
            continue;
        }
        let members = || fused.plan.stages[stages.clone()].iter().flat_map(|stage| &stage.members);
        if members().all(|&(id, _)| fusion[id] == Fusion::Unfused) {
            return Err(error);
        }
        members().for_each(|&(id, _)| fusion[id] = Fusion::Unfused);
        fallbacks.push(error);
        fused = FusedPlan::new(&graph, &fusion);
    }
}

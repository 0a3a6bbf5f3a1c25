//! Links each compiled stage to its planes and parameters.

use std::ops::Range;
use std::sync::Arc;

use rowforge_ir::fuse::{FusedParam, ImageId, ImagePlane};

use super::fusion::{FusedPlan, find_loaded_entry, find_reduction};
use crate::exec::{CompiledEntry, CompiledKernel};
use crate::group::graph::{DataflowGraph, Linkage, UniformRange};
use crate::group::plan::{Dependence, Plan, PlaneId, PlaneTable};

use crate::{Axis, Context, Error, Result};

#[derive(Debug)]
pub struct CompiledGroup {
    pub context: Context,
    pub graph: DataflowGraph,
    pub linkage: Linkage,
    pub plan: Plan,
    pub planes: PlaneTable,
    /// For each stage.
    pub compiled_stages: Vec<CompiledStage>,
    /// The dependences of all stages, grouped by producer.
    pub dependences: Vec<Dependence>,
    /// The line buffer budget per thread, if the user has set one.
    pub strip_bytes: Option<usize>,
    /// The errors that caused batches to run unfused.
    pub fallbacks: Vec<Error>,
}

/// A stage that is ready to run.
#[derive(Debug)]
pub struct CompiledStage {
    pub entry: Arc<CompiledEntry>,
    /// For each port.
    pub planes: Vec<PlaneId>,
    /// The stage's parameter block.
    pub block: UniformRange,
    /// The offset and source of each parameter in `block`.
    pub uniforms: Vec<(usize, ParamSource)>,
    /// The offsets in `block` of the translations from image to line buffer coordinates.
    pub shifts: Vec<(usize, PlaneId, Axis)>,
    pub dependences: Range<usize>,
    /// The destination of the return value; empty without one.
    pub result: UniformRange,
}

#[derive(Debug)]
pub enum ParamSource {
    Copy(UniformRange),
    Size(ImageId, Axis),
}

impl CompiledGroup {
    pub(super) fn link(
        context: &Context,
        graph: DataflowGraph,
        mut linkage: Linkage,
        FusedPlan { plan, images, kernels }: FusedPlan,
        codes: Vec<CompiledKernel>,
        fallbacks: Vec<Error>,
    ) -> Result<Self> {
        let planes = PlaneTable::new(&graph, &plan, &images);
        let (mut codes, mut compiled_stages, mut dependences) =
            (codes.into_iter(), Vec::new(), Vec::new());
        for (stage, (fused, reused)) in plan.stages.iter().zip(kernels) {
            let kernel = fused.kernel?;
            let (mut uniforms, mut shifts) = (Vec::new(), Vec::new());
            for (offset, uniform) in fused.uniforms {
                let offset = offset as usize;
                match uniform {
                    FusedParam::Block(call) => {
                        let block = linkage.calls[stage.members[call].0].param_block.clone();
                        uniforms.push((offset, ParamSource::Copy(block)));
                    }
                    FusedParam::Size(image, axis) => {
                        uniforms.push((offset, ParamSource::Size(image, axis)))
                    }
                    FusedParam::Shift(image, axis) => {
                        shifts.push((offset, planes.id(ImagePlane { image, leaf: 0 }), axis));
                    }
                }
            }
            let entry = match find_loaded_entry(&linkage, reused) {
                Some(function) => function.compiled().clone(),
                None => {
                    let reduction = find_reduction(&linkage, stage);
                    let mut entry = CompiledEntry::new(context, reduction, &mut codes)?;
                    let code = match &mut entry {
                        CompiledEntry::Kernel(code) => code,
                        CompiledEntry::Reduction(reduction) => {
                            // The reduction's other kernels use the fused kernel's parameter layout.
                            reduction.params.clone_from(&kernel.params);
                            &mut reduction.accumulate
                        }
                    };
                    // At most one member calls the host. Callbacks receive that member's name.
                    let mut kernels =
                        stage.members.iter().map(|&(id, _)| &graph.closures[id].original_kernel);
                    if let Some(caller) = kernels.find(|kernel| !kernel.imports.is_empty()) {
                        code.imports = context.0.host.link(caller)?;
                    }
                    Arc::new(entry)
                }
            };
            let result = stage.members.iter().find_map(|&(id, _)| linkage.calls[id].result.clone());
            let first_dependence = dependences.len();
            dependences.extend(stage.dependences(&graph));
            compiled_stages.push(CompiledStage {
                entry,
                planes: fused.planes.values().map(|&plane| planes.id(plane)).collect(),
                block: linkage.reserve_uniform(kernel.params_size()),
                uniforms,
                shifts,
                dependences: first_dependence..dependences.len(),
                result: result.unwrap_or_default(),
            });
        }
        let context = context.clone();
        Ok(Self {
            context,
            graph,
            linkage,
            plan,
            planes,
            compiled_stages,
            dependences,
            strip_bytes: None,
            fallbacks,
        })
    }
}

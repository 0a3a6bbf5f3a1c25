//! Chooses the layout of line buffers, and fuses the members of each stage into one kernel.

use std::ops::Range;

use rowforge_codegen::has_independent_channels;
use rowforge_ir::fuse::{
    self, Fused, FusedCall, FusedParam, FusionSpec, ImageId, ImageLayout, ImagePlane,
};
use rowforge_ir::id::Table;
use rowforge_ir::kernel::PortKind;
use rowforge_ir::limits::MAX_CLOSURES;

use crate::exec::{CompiledEntry, CompiledKernel};
use crate::group::graph::{ClosureId, DataflowGraph, Linkage};
use crate::group::plan::{Fusion, Plan, Stage, plan_graph};
use crate::script::Function;
use crate::{Context, Error, Kernel, Reduction, Result, Type};

/// The maximum number of scalars in a cell of a planar image.
const MAX_PLANES: usize = 8;
/// Enough bisections to reduce the longest chain to one closure per stage.
const MAX_BISECTIONS: u32 = MAX_CLOSURES.ilog2();

/// A plan, with a kernel for each stage.
pub struct FusedPlan {
    pub plan: Plan,
    pub images: Table<ImageId, fuse::ImageSpec>,
    /// For each stage, the kernel and, if that is a closure's unmodified kernel, the closure.
    pub kernels: Vec<(Fused, Option<ClosureId>)>,
}

impl FusedPlan {
    pub fn new(graph: &DataflowGraph, fusion: &Table<ClosureId, Fusion>) -> Self {
        let images = graph.images.values().map(|image| fuse::ImageSpec {
            name: image.name.clone(),
            ty: image.ty.clone(),
            layout: ImageLayout::Whole,
        });
        let (plan, images) = (plan_graph(graph, fusion), images.collect());
        let mut fused_plan = Self { plan, images, kernels: Vec::new() };
        fused_plan.choose_line_buffer_layouts(graph);
        let kernel = |(index, stage)| {
            reuse_unfused_kernel(graph, stage)
                .unwrap_or_else(|| (fused_plan.fuse_stage(graph, index), None))
        };
        fused_plan.kernels = fused_plan.plan.stages.iter().enumerate().map(kernel).collect();
        fused_plan
    }

    /// Bisects each stage that exceeds a kernel limit until none does, and records the cuts in
    /// `fusion`. Returns `None` and leaves `fusion` unchanged if no stage exceeds a limit or bisection
    /// fails.
    pub fn bisect_invalid_stages(
        &self,
        graph: &DataflowGraph,
        fusion: &mut Table<ClosureId, Fusion>,
    ) -> Option<Self> {
        let mut candidate = fusion.clone();
        let mut cuts = self.find_cuts(graph, &candidate).filter(|cuts| !cuts.is_empty())?;
        for _ in 0..MAX_BISECTIONS {
            cuts.into_iter().for_each(|id| candidate[id] = Fusion::Cut);
            let fused_plan = Self::new(graph, &candidate);
            cuts = fused_plan.find_cuts(graph, &candidate)?;
            if cuts.is_empty() {
                *fusion = candidate;
                return Some(fused_plan);
            }
        }
        None
    }

    /// The middle closure of each stage that exceeds a limit, or `None` if such a stage cannot be cut.
    fn find_cuts(
        &self,
        graph: &DataflowGraph,
        fusion: &Table<ClosureId, Fusion>,
    ) -> Option<Vec<ClosureId>> {
        let middle = |stage: &Stage| {
            let members = stage.members.split_last()?.1.iter().map(|&(id, _)| id);
            let is_free =
                |&id: &_| fusion[id] == Fusion::Free && graph.closures[id].summary.is_pure();
            let free: Vec<_> = members.filter(is_free).collect();
            free.get(free.len() / 2).copied()
        };
        let stages = self.plan.stages.iter().zip(&self.kernels);
        stages.filter(|(_, (fused, _))| fused.kernel.is_err()).map(|it| middle(it.0)).collect()
    }

    /// Vector lanes are normally cells, so interleaved scalars need a shuffle at each read. A line
    /// buffer is therefore planar, unless its readers process channels independently. That depends on
    /// the layout of the readers' own results, so stages are visited in reverse.
    fn choose_line_buffer_layouts(&mut self, graph: &DataflowGraph) {
        let stages = &self.plan.stages;
        let mut mixes_channels = vec![None; stages.len()];
        for index in self.plan.batches.iter().flat_map(|batch| batch.start..batch.end - 1).rev() {
            let Stage { stores, uses, is_unfused, .. } = &stages[index];
            let mut reader_mixes_channels = |reader: usize| {
                *mixes_channels[reader].get_or_insert_with(|| {
                    let kernel = self.fuse_stage(graph, reader).kernel;
                    !kernel.is_ok_and(|kernel| has_independent_channels(&kernel))
                })
            };
            let is_planar = stores.iter().any(|&(image, _)| can_be_planar(&self.images[image].ty))
                && !is_unfused
                && uses.iter().all(|used| !stages[used.stage].is_unfused)
                && uses.iter().any(|used| reader_mixes_channels(used.stage));
            for &(image, _) in stores {
                let image = &mut self.images[image];
                image.layout = if is_planar && can_be_planar(&image.ty) {
                    ImageLayout::PlanarLineBuffer
                } else {
                    ImageLayout::LineBuffer
                };
            }
        }
    }

    fn fuse_stage(&self, graph: &DataflowGraph, index: usize) -> Fused {
        let call = |&(id, runs_at_current_cell): &(ClosureId, bool)| {
            let node = &graph.closures[id];
            FusedCall {
                summary: &node.summary,
                bindings: &node.port_bindings,
                runs_at_current_cell,
            }
        };
        let (Stage { members, stores, .. }, name) =
            (&self.plan.stages[index], format!("{}.{index}", graph.name));
        FusionSpec {
            name: &name,
            images: &self.images,
            calls: members.iter().map(call).collect(),
            stores,
        }
        .fuse()
    }

    /// Returns the code of each stage, followed by that of its reduction's other kernels. The error
    /// includes the stages that failed to compile.
    pub fn compile(
        &self,
        context: &Context,
        graph: &DataflowGraph,
        linkage: &Linkage,
    ) -> Result<Vec<CompiledKernel>, (Range<usize>, Error)> {
        let mut kernels: Vec<&Kernel> = Vec::new();
        for batch in &self.plan.batches {
            for index in batch.clone() {
                let (fused, reused) = &self.kernels[index];
                let kernel =
                    fused.kernel.as_ref().map_err(|e| (batch.clone(), e.clone().into()))?;
                if find_loaded_entry(linkage, *reused).is_none() {
                    let reduction = find_reduction(linkage, &self.plan.stages[index]);
                    kernels.extend(CompiledEntry::list_kernels(kernel, reduction));
                }
            }
        }
        if kernels.is_empty() {
            return Ok(Vec::new());
        }
        CompiledKernel::load(context, &graph.name, &kernels)
            .map_err(|error| (0..self.kernels.len(), error))
    }
}

/// The reduction that `stage` ends in.
pub fn find_reduction<'a>(linkage: &'a Linkage, stage: &Stage) -> Option<&'a Reduction> {
    stage.members.iter().find_map(|&(id, _)| linkage.calls[id].target.reduction())
}

/// The script entry of a `reused` closure, whose code needs no compiling.
pub fn find_loaded_entry(linkage: &Linkage, reused: Option<ClosureId>) -> Option<&Function> {
    linkage.calls[reused?].target.function()
}

/// Whether cells of type `ty` can be split into planes. A cell of one word is loaded whole.
fn can_be_planar(ty: &Type) -> bool {
    ty.size() > 4 && (2..=MAX_PLANES).contains(&ty.leaf_count())
}

/// The unmodified kernel of an unfused stage, if its ports can perform the stage's stores.
fn reuse_unfused_kernel(
    graph: &DataflowGraph,
    stage: &Stage,
) -> Option<(Fused, Option<ClosureId>)> {
    let (&[(id, _)], true) = (&stage.members[..], stage.is_unfused) else { return None };
    let node = &graph.closures[id];
    let planes = node.ports().map(|(port, kind, binding)| {
        let image = match kind {
            PortKind::Output => {
                let &(_, target) = stage.stores.iter().find(|store| store.0 == binding.image)?;
                let preserves_old_cell =
                    !node.summary.reads_cell(port) || binding.old == Some(target);
                let is_also_read = node
                    .ports()
                    .any(|(.., other)| other.image == target && target != binding.image);
                (preserves_old_cell && !is_also_read).then_some(target)?
            }
            _ => binding.image,
        };
        Some(ImagePlane { image, leaf: 0 })
    });
    let planes =
        planes.collect::<Option<_>>().filter(|_| stage.stores.len() == node.outputs().count())?;
    // A reduction's block also has the parameters of its other kernels.
    let kernel = match node.kernel.params == node.original_kernel.params {
        true => Ok(node.original_kernel.clone()),
        false => Kernel::from_data(node.kernel.clone()),
    };
    Some((Fused { kernel, planes, uniforms: vec![(0, FusedParam::Block(0))] }, Some(id)))
}

//! Loaded groups, and launching them.

use std::sync::Arc;

use rowforge_ir::kernel::Param;

use super::Group;
use super::compile::{CompiledGroup, compile_graph};
use super::execute::{Workspace, run_group};
use super::graph::build_graph;
use super::plan::Explanation;

use crate::sync::Mutex;
use crate::sync::fork::PerProcess;
use crate::{Context, Error, Launch, Launchable, Report, Result, Sources, Targets};

/// A compiled [`Group`]. Clones share its code and its buffers, and may run at the same time.
#[derive(Clone, Debug)]
pub struct LoadedGroup(Arc<LoadedGroupState>);

#[derive(Debug)]
struct LoadedGroupState {
    program: CompiledGroup,
    /// The idle workspaces.
    #[expect(clippy::vec_box, reason = "a run is too short to move a workspace twice")]
    workspaces: PerProcess<Mutex<Vec<Box<Workspace>>>>,
}

impl Context {
    /// Checks, plans and compiles a group, as one module. No later size or parameter compiles
    /// anything.
    pub fn load_group(&self, group: &Group) -> Result<LoadedGroup> {
        let (graph, linkage) = build_graph(self, group)?;
        let fuses = group.fuses && self.is_optimising();
        let mut program = compile_graph(self, graph, linkage, fuses)?;
        program.strip_bytes = group.strip_bytes;
        let is_fused = fuses && program.fallbacks.is_empty();
        if let Some(hook) = self.0.group_hook.as_ref().filter(|_| !is_fused) {
            let natives = program
                .compiled_stages
                .iter()
                .filter_map(|compiled| compiled.entry.code().native.as_ref());
            let addresses: Vec<_> = natives.map(|native| native.entry as *const ()).collect();
            hook.0(&group.name, &addresses);
        }
        Ok(LoadedGroup(Arc::new(LoadedGroupState { program, workspaces: PerProcess::default() })))
    }
}

impl LoadedGroup {
    /// Starts a launch, to set parameters, a range or a deadline.
    pub fn launch(&self) -> Launch<Self> {
        Launch::new(self.clone())
    }

    /// Runs a group without parameters over all of its cells.
    pub fn run(&self, sources: impl Sources, targets: impl Targets) -> Result<()> {
        self.launch().run(sources, targets)
    }

    /// Describes the batches, the fused closures of each stage, and the reason for each boundary.
    pub fn explain(&self) -> String {
        let CompiledGroup { graph, plan, fallbacks, .. } = &self.0.program;
        Explanation { graph, plan, fallbacks }.to_string()
    }

    /// The errors of batches that could not be compiled fused, and so run unfused.
    pub fn fallbacks(&self) -> &[Error] {
        &self.0.program.fallbacks
    }

    /// Reports how each row loop was compiled, in order. This takes about as long as loading did.
    pub fn reports(&self) -> Vec<Report> {
        let CompiledGroup { context, compiled_stages, .. } = &self.0.program;
        compiled_stages.iter().map(|compiled| Report::new(context, compiled.entry.code())).collect()
    }

    /// The size of the buffers for whole intermediate images that are kept between runs. Strips belong
    /// to threads, and are not counted.
    pub fn buffer_bytes(&self) -> usize {
        self.0.workspaces.get(Mutex::default).lock().iter().map(|workspace| workspace.bytes()).sum()
    }
}

impl Launchable for LoadedGroup {
    fn params(&self) -> &[Param] {
        &self.0.program.linkage.params
    }
}

impl Launch<LoadedGroup> {
    /// Runs the group, and returns when every output is done.
    ///
    /// `sources` are the inputs and `targets` the outputs, each in declaration order. A range restricts
    /// the outputs; cells inside it get the same values as without a range.
    pub fn run(&self, sources: impl Sources, mut targets: impl Targets) -> Result<()> {
        let LoadedGroupState { program, workspaces } = &*self.subject.0;
        let cancellation = self.create_cancellation();
        let arguments = self.arguments(&cancellation);
        for index in 0..program.linkage.params.len() {
            arguments.require_param(&program.linkage.params, index).map_err(
                |error| match program.linkage.find_param_user(index) {
                    Some(closure) => program.graph.closures[closure].add_context(error),
                    None => error,
                },
            )?;
        }
        let workspaces = workspaces.get(Mutex::default);
        let idle = workspaces.lock().pop();
        let mut workspace = idle.unwrap_or_else(|| Box::new(Workspace::new(program)));
        let outcome = run_group(program, &mut workspace, &arguments, &sources, &mut targets);
        workspaces.lock().push(workspace);
        outcome
    }
}

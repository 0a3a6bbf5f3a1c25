//! Reads and writes script globals and borrows shared allocations, at the boundaries of segments.

use rowforge_ir::fuse::ImageId;
use rowforge_ir::id::Id;
use smallvec::SmallVec;

use super::workspace::Workspace;
use crate::exec::EMPTY_VIEW;
use crate::group::compile::CompiledGroup;
use crate::group::graph::{CallLinkage, ClosureId, GroupOperand, ImageSource, Segment};
use crate::launch::Arguments;
use crate::memory::Unchecked;
use crate::memory::raw::raw_view::RawView;
use crate::script::{AnyShared, Function, GlobalOverride, Globals, OverrideAccess, check_fit};
use crate::{Error, Result};

pub struct GlobalLinker<'a> {
    pub program: &'a CompiledGroup,
    /// The run's bounds and cancellation, with no parameters.
    pub arguments: Arguments<'a>,
    /// The current segment's closure and its instance, if that stays locked while the closure runs.
    /// No other instance is locked meanwhile, so groups cannot deadlock.
    pub locked: Option<(ClosureId, Globals<'a>)>,
}

impl<'a> GlobalLinker<'a> {
    /// Supplies the parameters and globals of the closures in `segment`, in order.
    pub fn enter_segment(&mut self, workspace: &mut Workspace, segment: &Segment) -> Result<()> {
        let CompiledGroup { graph, linkage, .. } = self.program;
        for id in segment.closures.clone().map(ClosureId::new) {
            for (from, to) in &linkage.calls[id].param_copies {
                workspace.uniforms.copy_within(from.clone(), *to);
            }
            self.link_call(workspace, id).map_err(|error| graph.closures[id].add_context(error))?;
        }
        for &(image, _) in segment.stores.iter().filter(|store| graph.images[store.0].is_shared()) {
            self.borrow_image(workspace, image).map_err(|error| graph.add_context(image, error))?;
        }
        Ok(())
    }

    /// Allocates the copies of `segment`, whose shapes must have been inferred. Nothing else can access
    /// them until [`leave_segment`](Self::leave_segment) binds them.
    #[inline]
    pub fn allocate_copies(&self, workspace: &mut Workspace, segment: &Segment) -> Result<()> {
        let CompiledGroup { graph, linkage, .. } = self.program;
        for &(_, copy) in &segment.copies {
            let (image, (_, variable)) = (&graph.images[copy], &linkage.copied_globals[&copy]);
            let view = RawView { dims: workspace.extents[image.shape].dims, ..EMPTY_VIEW };
            // The rank check also rules out the array axes, which `zeroed` does not allocate.
            check_fit(variable, &image.ty, &view)
                .map_err(|error| graph.add_context(copy, error))?;
            let allocation = AnyShared::zeroed(&image.ty, view.shape())?;
            workspace.views[copy.index()] = *allocation.raw_view();
            workspace.allocations.insert(copy, allocation);
        }
        Ok(())
    }

    pub fn leave_segment(&mut self, workspace: &mut Workspace, segment: &Segment) -> Result<()> {
        let CompiledGroup { graph, linkage, .. } = self.program;
        workspace.borrows.clear();
        if let Some((id, globals)) = self.locked.take() {
            self.read_futures(workspace, &linkage.calls[id], &globals)
                .map_err(|error| graph.closures[id].add_context(error))?;
        }
        for (_, copy) in &segment.copies {
            let (function, variable) = &linkage.copied_globals[copy];
            function
                .lock(self.arguments.cancellation)?
                .bind_any(variable, &workspace.allocations[copy])?;
        }
        Ok(())
    }

    fn get_allocation<'w>(&'w self, workspace: &'w Workspace, image: ImageId) -> &'w AnyShared {
        match &self.program.graph.images[image].source {
            ImageSource::Constant(shared) => shared,
            _ => &workspace.allocations[&image],
        }
    }

    fn borrow_image(&self, workspace: &mut Workspace, image: ImageId) -> Result<()> {
        let guard = self.get_allocation(workspace, image).borrow(false, "")?;
        workspace.borrows.push(guard);
        Ok(())
    }

    /// Applies a closure's bindings and takes its snapshot of the globals, under one lock.
    #[inline]
    fn link_call(&mut self, workspace: &mut Workspace, id: ClosureId) -> Result<()> {
        let CompiledGroup { graph, linkage, .. } = self.program;
        let call = &linkage.calls[id];
        call.borrowed.iter().try_for_each(|&image| self.borrow_image(workspace, image))?;
        let needs_lock = call.target.has_globals() || call.target.is_invokable();
        let Some(function) = call.target.function().filter(|_| needs_lock) else { return Ok(()) };
        let mut globals = function.lock(self.arguments.cancellation)?;
        for (variable, operand) in &call.bindings {
            match operand {
                Some(GroupOperand::Uniform(range, ty)) => {
                    globals.set_bytes(variable, ty, &workspace.uniforms[range.clone()])?
                }
                Some(GroupOperand::Image(image)) => {
                    globals.bind_any(variable, self.get_allocation(workspace, *image))?
                }
                None => globals.unbind(variable)?,
            }
        }
        if !function.is_invokable() {
            let Workspace { uniforms, views, borrows, .. } = workspace;
            let get_image = |port| graph.closures[id].port_bindings[Id::new(port)].image;
            function.links().link(
                &mut globals.state,
                &self.arguments,
                &mut uniforms[call.param_block.clone()],
                borrows,
                |port| graph.images[get_image(port)].source == ImageSource::Script,
                |port, view| views[get_image(port).index()] = view,
            )?;
        }
        if !call.target.holds_globals() {
            return self.read_futures(workspace, call, &globals);
        }
        globals.state.mark_long_hold();
        self.locked = Some((id, globals));
        Ok(())
    }

    fn read_futures(
        &self,
        workspace: &mut Workspace,
        call: &CallLinkage,
        globals: &Globals<'_>,
    ) -> Result<()> {
        for (variable, future) in &call.futures {
            match *future {
                GroupOperand::Uniform(ref range, _) => {
                    workspace.uniforms[range.clone()].copy_from_slice(globals.bytes(variable)?)
                }
                GroupOperand::Image(image) if self.program.graph.images[image].is_shared() => {
                    let unbound = || Error::Unbound { what: "global", name: variable.name.clone() };
                    let shared = globals.any_allocation(variable)?.ok_or_else(unbound)?;
                    workspace.views[image.index()] = *shared.raw_view();
                    workspace.allocations.insert(image, shared);
                }
                // The future of an overridden global is the override itself.
                GroupOperand::Image(_) => {}
            }
        }
        Ok(())
    }

    /// The invokable that `stage` runs, if it runs one.
    pub fn find_invokable(&self, stage: usize) -> Option<&'a Function> {
        let &(id, _) = self.program.plan.stages[stage].members.first()?;
        self.program.linkage.calls[id].target.function().filter(|function| function.is_invokable())
    }

    /// Runs `stage`, which is the invokable of the current segment.
    pub fn invoke(
        &mut self,
        workspace: &Workspace,
        stage: usize,
        function: &Function,
        result: &mut [u8],
    ) -> Result<()> {
        let (id, globals) = self.locked.as_mut().expect("`enter_segment` locks the instance");
        let (node, call) = (&self.program.graph.closures[*id], &self.program.linkage.calls[*id]);
        let planes = &self.program.compiled_stages[stage].planes;
        let (own_planes, override_planes) = planes.split_at(planes.len() - call.overrides.len());
        let overrides = call.overrides.iter().zip(override_planes).map(|((variable, _), plane)| {
            let view = workspace.views[plane.index()];
            GlobalOverride { variable: variable.index, view, access: OverrideAccess::Read }
        });
        let overrides: SmallVec<_, 4> = overrides.collect();
        let [sources, targets] = [false, true].map(|is_written| {
            let ports = node.kernel.ports.values().zip(own_planes);
            ports
                .filter(|(port, _)| port.kind.is_written() == is_written)
                .map(|(port, plane)| (port.ty.clone(), workspace.views[plane.index()]))
                .collect::<SmallVec<_, 4>>()
        });
        let params = &workspace.uniforms[call.param_block.clone()];
        let arguments = Arguments { params, overrides: &overrides, ..self.arguments };
        // SAFETY: each plane has cells of its port's type and is borrowed for this stage. A written
        // plane is a separate image, which the stage accesses through no other port.
        let (sources, mut targets) =
            unsafe { (Unchecked::new(&sources), Unchecked::new(&targets)) };
        function
            .run_locked(globals, &arguments, (&sources, &mut targets), result)
            .map_err(|error| node.add_context(error))
    }
}

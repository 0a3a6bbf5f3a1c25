//! Validates one call and adds it to the graph.

use std::cmp::Reverse;
use std::sync::Arc;

use rowforge_ir::fuse::{ImageId, KernelSummary, PortBinding};
use rowforge_ir::id::Id;
use rowforge_ir::kernel::{Port, PortId, PortKind};

use super::build::GraphBuilder;
use super::dataflow::{ClosureId, ClosureNode, ImageSource};
use super::linkage::{CallLinkage, GroupOperand};
use super::segments::CutConstraints;
use super::shapes::{DimExpr, ShapeId};
use crate::group::builder::{CallSpec, Value};
use crate::group::callee::{CallTarget, misuse};
use crate::script::{Function, GlobalKey, PortLink, Variable, VariableKind, check_fit, wrong_kind};
use crate::{Error, Result};

pub struct ClosureBuilder<'b, 'a> {
    parent: &'b mut GraphBuilder<'a>,
    id: ClosureId,
    target: &'b CallTarget,
    node: ClosureNode,
    call: CallLinkage,
    constraints: CutConstraints,
}

impl<'b, 'a> ClosureBuilder<'b, 'a> {
    pub fn add(
        parent: &'b mut GraphBuilder<'a>,
        name: String,
        spec: &'b CallSpec,
        is_last: bool,
    ) -> Result<()> {
        let target = spec.callee.target.as_ref().map_err(Error::clone)?;
        if target.function().is_some_and(|it| !Arc::ptr_eq(&it.context().0, &parent.context.0)) {
            return Err(parent.invalid_group("calls an entry that another context has loaded"));
        }
        let (kernel, result_type) = target.build_interface();
        let call = CallLinkage {
            target: target.clone(),
            param_block: parent.linkage.reserve_uniform(kernel.params_size()),
            param_copies: Vec::new(),
            borrowed: Vec::new(),
            bindings: Vec::new(),
            overrides: Vec::new(),
            futures: Vec::new(),
            result: result_type.as_ref().map(|ty| parent.linkage.reserve_uniform(ty.size())),
        };
        let node = ClosureNode {
            name,
            summary: KernelSummary::new(&kernel),
            port_bindings: kernel.ports.parallel(PortBinding { image: ImageId::new(0), old: None }),
            kernel,
            original_kernel: target.entry().kernel().clone(),
            shape: ShapeId::new(0),
            segment: 0,
            is_pinned: false,
            is_observed: target.is_invokable() || (target.changes_state() && !is_last),
            is_invokable: target.is_invokable(),
        };
        let is_barrier =
            target.changes_state() || (parent.has_state && target.calls_external_code());
        let constraints = CutConstraints { is_barrier, ..CutConstraints::default() };
        let id = ClosureId::new(parent.graph.closures.len());
        let mut this = Self { parent, id, target, node, call, constraints };

        this.connect_arguments(&spec.arguments)?;
        this.connect_bindings(&spec.bindings)?;
        if let Some(function) = target.function() {
            this.inherit_overrides(function);
            this.connect_global_ports(function)?;
        }
        for (global, image) in this.parent.tracker.take_escaping(target) {
            this.constraints.copies.push(this.parent.add_copy(global, image));
        }
        let scatter_size = this.infer_shape();
        let mut results = this.connect_results(scatter_size);
        let returned = this.call.result.clone().zip(result_type);
        results.extend(returned.map(|(range, ty)| GroupOperand::Uniform(range, ty)));
        spec.globals.iter().try_for_each(|name| this.add_global_future(name))?;

        let Self { parent, node, call, constraints, .. } = this;
        let buffers = node.ports().filter(|(_, kind, binding)| {
            kind.rank().is_some()
                && parent.graph.images[binding.image].source != ImageSource::Script
        });
        parent.linkage.buffer_ports.extend(buffers.map(|(port, ..)| (id, port)));
        parent.linkage.calls.push(call);
        parent.constraints.push(constraints);
        parent.results.push(results);
        parent.graph.closures.push(node);
        Ok(())
    }

    /// Resolves `value`, and records the dependence on its producer.
    fn use_value(&mut self, value: Value) -> Result<GroupOperand> {
        let (operand, producer) = self.parent.resolve(value)?;
        if let Some(producer) = producer {
            self.parent.graph.closures[producer].is_observed = true;
            let result = self.parent.linkage.calls[producer].result.as_ref();
            if matches!(&operand, GroupOperand::Uniform(range, _) if result == Some(range)) {
                self.constraints.waits_for = self.constraints.waits_for.max(Some(producer));
            }
        }
        if let GroupOperand::Image(image) = operand {
            self.parent.graph.images[image].owner.get_or_insert(self.id);
        }
        Ok(operand)
    }

    /// The read or the written ports that no global supplies.
    fn argument_ports(&self, is_written: bool) -> Vec<PortId> {
        let ports = self.node.ports().filter(|(_, kind, _)| kind.is_written() == is_written);
        ports.map(|(port, ..)| port).filter(|&port| self.target.port_link(port).is_none()).collect()
    }

    fn connect_arguments(&mut self, arguments: &[Value]) -> Result<()> {
        let ports = self.argument_ports(false);
        let (expected, found) = (ports.len(), arguments.len());
        if let Some(&missing) = ports.get(found) {
            let name = self.node.kernel.ports[missing].name.clone();
            return Err(Error::Unbound { what: "input", name });
        } else if found > expected {
            return Err(Error::TooManyArguments { what: "sources", expected, found });
        }
        for (port, &argument) in ports.into_iter().zip(arguments) {
            self.use_value(argument)?;
            let id = self.parent.resolve_image(argument)?;
            let (image, declared) = (&self.parent.graph.images[id], &self.node.kernel.ports[port]);
            Error::check_type(&declared.name, &declared.ty, &image.ty)?;
            self.node.port_bindings[port].image = id;
            self.call.borrowed.extend(image.is_shared().then_some(id));
        }
        self.node.is_pinned = !self.call.borrowed.is_empty();
        Ok(())
    }

    fn connect_bindings(&mut self, bindings: &[(String, Value)]) -> Result<()> {
        let function = self.target.function();
        let params = self.node.kernel.params.iter().enumerate();
        let params: Vec<_> = params
            .filter(|(index, _)| function.is_none_or(|it| it.links().own_params.contains(index)))
            .map(|(_, param)| param.clone())
            .collect();
        let exported = || function.iter().flat_map(|function| function.script().exported());
        for (name, value) in bindings {
            let operand = self.use_value(*value)?;
            if let Some(param) = params.iter().find(|param| param.name == *name) {
                let GroupOperand::Uniform(range, ty) = operand else {
                    return Err(misuse("a parameter takes a uniform, not an image"));
                };
                Error::check_type(name, &param.ty, &ty)?;
                let destination = self.call.param_block.start + param.offset as usize;
                self.call.param_copies.push((range, destination));
            } else if let Some((function, variable)) =
                function.zip(exported().find(|variable| variable.name == *name))
            {
                self.bind_global(function, variable, operand)?;
            } else {
                let known = params.iter().map(|it| &it.name).chain(exported().map(|it| &it.name));
                let (name, known) = (name.clone(), known.cloned().collect());
                return Err(Error::UnknownName { what: "parameter or global", name, known });
            }
        }
        match params.into_iter().find(|param| bindings.iter().all(|(name, _)| *name != param.name))
        {
            Some(param) => Err(Error::Unbound { what: "parameter", name: param.name }),
            None => Ok(()),
        }
    }

    fn bind_global(
        &mut self,
        function: &Function,
        variable: &Arc<Variable>,
        operand: GroupOperand,
    ) -> Result<()> {
        match (&variable.kind, &operand) {
            (VariableKind::Value { ty, .. }, GroupOperand::Uniform(_, found)) => {
                Error::check_type(&variable.name, ty, found)?
            }
            (VariableKind::Allocation { cell, .. }, &GroupOperand::Image(id)) => {
                let image = &self.parent.graph.images[id];
                Error::check_type(&variable.name, cell, &image.ty)?;
                if let ImageSource::Constant(shared) = &image.source {
                    check_fit(variable, &image.ty, shared.raw_view())?;
                }
                let binding = (!image.is_shared()).then_some((id, self.id));
                self.parent.tracker.record_binding(function, variable, binding);
                if binding.is_some() {
                    self.call.overrides.push((variable.clone(), id));
                    return Ok(());
                }
            }
            (_, GroupOperand::Uniform(..)) => {
                return Err(wrong_kind(variable, "a value that can be set"));
            }
            (_, GroupOperand::Image(_)) => return Err(wrong_kind(variable, "an allocation")),
        }
        self.call.bindings.push((variable.clone(), Some(operand)));
        Ok(())
    }

    fn find_override(&self, variable: &Arc<Variable>) -> Option<ImageId> {
        self.call.overrides.iter().find(|(it, _)| it == variable).map(|&(_, image)| image)
    }

    /// Adds the overrides that earlier closures have bound to the globals that this one uses.
    fn inherit_overrides(&mut self, function: &Function) {
        for variable in self.target.used_globals() {
            if let VariableKind::Allocation { .. } = variable.kind
                && let Some(image) = self.parent.tracker.record_use(function, variable)
                && self.find_override(variable).is_none()
            {
                self.call.overrides.push((variable.clone(), image));
            }
        }
        // An assignment needs a counted reference, so it operates on a copy in the global itself.
        self.call.overrides.retain(|(variable, _)| !self.target.assigns(variable));
    }

    fn connect_global_ports(&mut self, function: &Function) -> Result<()> {
        for (port, link) in &function.links().ports {
            let port = PortId::new(*port);
            self.node.port_bindings[port].image =
                match (link.variable().and_then(|it| self.find_override(it)), link) {
                    (Some(_), PortLink::Allocation { variable, is_written: true }) => {
                        let found =
                            "bound to an input or a result, which cannot be written".to_owned();
                        let name = variable.name.clone();
                        return Err(Error::WrongKind {
                            name,
                            found,
                            expected: "to a shared allocation",
                        });
                    }
                    (Some(_), PortLink::Mips { variable, .. }) => {
                        return Err(Error::Unbound {
                            what: "mip levels of",
                            name: variable.name.clone(),
                        });
                    }
                    _ if self.node.is_invokable => continue,
                    (Some(image), _) => image,
                    (None, _) => {
                        let Port { name, ty, .. } = &self.node.kernel.ports[port];
                        let name = format!("{}.{name}", self.node.name);
                        let shape = self.parent.shapes.add_class(DimExpr::Fixed(1));
                        self.node.is_pinned = true;
                        self.parent.add_image(name, ty.clone(), ImageSource::Script, Some(shape))
                    }
                };
        }
        // The kernels that an invokable launches may read any cell of an override.
        for (variable, image) in self.call.overrides.iter().filter(|_| self.node.is_invokable) {
            if let VariableKind::Allocation { cell, rank, .. } = &variable.kind {
                let port = Port::new(&variable.name, cell.clone(), PortKind::Gather(*rank));
                self.node.kernel.ports.push(port);
                self.node.port_bindings.push(PortBinding { image: *image, old: None });
                self.node.summary = KernelSummary::new(&self.node.kernel);
            }
        }
        Ok(())
    }

    /// Sets the closure's shape class, and returns the default size of its scatter buffers.
    fn infer_shape(&mut self) -> DimExpr {
        let (images, shapes) = (&self.parent.graph.images, &mut self.parent.shapes);
        let rank_and_shape = |(port, image): (PortId, ImageId)| {
            let global = self.target.port_link(port).and_then(PortLink::variable);
            let binding = self.call.bindings.iter().find(|(variable, _)| global == Some(variable));
            let image = match binding {
                Some(&(_, Some(GroupOperand::Image(bound)))) => bound,
                _ if images[image].source == ImageSource::Script => return None,
                _ => image,
            };
            Some((self.node.kernel.ports[port].kind.rank(), images[image].shape))
        };
        let gathers = self.node.gathers().filter_map(rank_and_shape);
        let highest_rank = gathers.min_by_key(|&(rank, _)| Reverse(rank));
        let default = highest_rank.map_or(DimExpr::Launch, |(_, shape)| DimExpr::Like(shape));
        if self.node.is_invokable {
            self.node.shape = shapes.add_class(DimExpr::Fixed(1));
            return default;
        }
        self.node.shape = shapes.add_class(default);
        self.node.inputs().for_each(|image| shapes.unify(self.node.shape, images[image].shape));
        DimExpr::Like(self.node.shape)
    }

    fn connect_results(&mut self, scatter_size: DimExpr) -> Vec<GroupOperand> {
        let results = self.argument_ports(true).into_iter().enumerate().map(|(index, port)| {
            let (parent, node) = (&mut *self.parent, &mut self.node);
            let Port { name, ty, kind, .. } = &node.kernel.ports[port];
            let target = parent.first_targets.get(&(self.id.index(), index)).copied();
            let is_elementwise = *kind == PortKind::Output;
            // A scatter buffer that is an output is written directly to its target.
            let id = target.filter(|_| !is_elementwise).unwrap_or_else(|| {
                let shape =
                    if is_elementwise { node.shape } else { parent.shapes.add_class(scatter_size) };
                let name = format!("{}.{name}", node.name);
                parent.add_image(name, ty.clone(), ImageSource::Private, Some(shape))
            });
            let image = &mut parent.graph.images[id];
            (image.ty, image.owner) = (ty.clone(), Some(self.id));
            let old = target.filter(|_| is_elementwise && node.summary.reads_cell(port));
            node.port_bindings[port] = PortBinding { image: id, old };
            GroupOperand::Image(id)
        });
        results.collect()
    }

    fn add_global_future(&mut self, name: &str) -> Result<()> {
        let function = self.target.function();
        let function = function.ok_or_else(|| misuse("only an entry of a script has globals"))?;
        let variable =
            &function.script().variables()[GlobalKey::find(name, function.script())?.index];
        let future = match &variable.kind {
            VariableKind::Value { ty, .. } | VariableKind::Constant { ty, .. } => {
                GroupOperand::Uniform(self.parent.linkage.reserve_uniform(ty.size()), ty.clone())
            }
            VariableKind::Allocation { cell, .. } => {
                let image =
                    self.parent.tracker.record_use(function, variable).unwrap_or_else(|| {
                        let name = format!("{}.{name}", self.node.name);
                        let image =
                            self.parent.add_image(name, cell.clone(), ImageSource::Future, None);
                        self.parent.graph.images[image].owner = Some(self.id);
                        image
                    });
                GroupOperand::Image(image)
            }
            VariableKind::Script => return Err(wrong_kind(variable, "a value or an allocation")),
        };
        self.call.futures.push((variable.clone(), future));
        Ok(())
    }
}

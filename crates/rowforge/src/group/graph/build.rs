//! The group-wide part of validation: values, ports, outputs and shapes.

use rowforge_ir::fuse::ImageId;
use rowforge_ir::id::{Id, Table};
use rowforge_ir::kernel::{Param, Port, PortKind};
use rustc_hash::FxHashMap;

use super::bindings::{BindingTracker, TrackedGlobal};
use super::dataflow::{ClosureId, DataflowGraph, GraphImage, ImageSource, Store};
use super::linkage::{GroupOperand, Linkage};
use super::segments::{CutConstraints, cut_segments};
use super::shapes::{DimExpr, ShapeId, ShapeUnifier};
use crate::group::builder::{CallSpec, Group, OutputSpec, SizeSpec, Value, ValueDef};
use crate::group::callee::{CallTarget, misuse};
use crate::memory::raw::raw_view::AXES;
use crate::{BuildError, BuildErrorKind, Builder, Context, Error, Result, Shape, Type};

pub struct GraphBuilder<'a> {
    pub context: &'a Context,
    group: &'a Group,
    pub graph: DataflowGraph,
    pub linkage: Linkage,
    pub shapes: ShapeUnifier,
    pub tracker: BindingTracker,
    pub constraints: Table<ClosureId, CutConstraints>,
    pub results: Table<ClosureId, Vec<GroupOperand>>,
    /// By value index; `None` for a future.
    operands: Vec<Option<GroupOperand>>,
    /// The target of each output.
    targets: Vec<ImageId>,
    /// The first target of each result that is an output, by closure index and result index.
    pub first_targets: FxHashMap<(usize, usize), ImageId>,
    /// Whether any closure uses state that a host callback could modify.
    pub has_state: bool,
}

impl<'a> GraphBuilder<'a> {
    /// Declares every value that is not a future.
    pub fn new(context: &'a Context, group: &'a Group) -> Result<Self> {
        let has_globals =
            |spec: &CallSpec| spec.callee.target.as_ref().is_ok_and(CallTarget::has_globals);
        let mut builder = Self {
            context,
            group,
            graph: DataflowGraph { name: group.name.clone(), ..DataflowGraph::default() },
            linkage: Linkage::default(),
            shapes: ShapeUnifier::default(),
            tracker: BindingTracker::default(),
            constraints: Table::default(),
            results: Table::default(),
            operands: vec![None; group.values.len()],
            targets: Vec::new(),
            first_targets: FxHashMap::default(),
            has_state: group.closures.iter().any(has_globals),
        };
        if group.closures.is_empty() {
            return Err(builder.invalid_group("has no closure"));
        }
        builder.declare_params()?;
        builder.declare_ports()?;
        builder.declare_constants();
        Ok(builder)
    }

    pub fn invalid_group(&self, reason: &'static str) -> Error {
        Error::InvalidGroup { group: self.group.name.clone(), reason }
    }

    fn find_definition(&self, value: Value) -> Result<(usize, &'a ValueDef)> {
        let index = self.group.index_of(value);
        let index = index.ok_or_else(|| self.invalid_group("uses a value of another group"))?;
        Ok((index, &self.group.values[index]))
    }

    /// The operand of `value` and, for a future, its closure.
    pub fn resolve(&self, value: Value) -> Result<(GroupOperand, Option<ClosureId>)> {
        let (position, definition) = self.find_definition(value)?;
        let (&ValueDef::Result { closure, index } | &ValueDef::Global { closure, index }) =
            definition
        else {
            return Ok((self.operands[position].clone().expect("`new` declares it"), None));
        };
        let closure = ClosureId::new(closure);
        let results = self.results.get(closure);
        let results =
            results.ok_or_else(|| self.invalid_group("passes a closure its own future"))?;
        if let ValueDef::Global { .. } = definition {
            return Ok((self.linkage.calls[closure].futures[index].1.clone(), Some(closure)));
        }
        let out_of_range = || {
            let (expected, found) = (results.len(), index.saturating_add(1));
            let kind = BuildErrorKind::WrongCount { what: "results", expected, found };
            self.graph.closures[closure].add_context(BuildError::from(kind).into())
        };
        Ok((results.get(index).ok_or_else(out_of_range)?.clone(), Some(closure)))
    }

    pub fn resolve_image(&self, value: Value) -> Result<ImageId> {
        match self.resolve(value)?.0 {
            GroupOperand::Image(image) => Ok(image),
            GroupOperand::Uniform(..) => {
                Err(misuse("an image is needed, but the value is a uniform"))
            }
        }
    }

    /// Adds an image. Without `shape`, it has the shape of its memory.
    pub fn add_image(
        &mut self,
        name: String,
        ty: Type,
        source: ImageSource,
        shape: Option<ShapeId>,
    ) -> ImageId {
        let id = ImageId::new(self.graph.images.len());
        let shape = shape.unwrap_or_else(|| self.shapes.add_class(DimExpr::Of(id)));
        self.graph.images.push(GraphImage {
            name,
            ty,
            shape,
            source,
            owner: None,
            known_from: None,
        })
    }

    /// Adds a copy of `image`, which the run binds to `global`.
    pub fn add_copy(&mut self, global: TrackedGlobal, image: ImageId) -> Store {
        let GraphImage { ty, shape, owner, .. } = self.graph.images[image].clone();
        let copy = self.add_image(global.variable.name.clone(), ty, ImageSource::Copy, Some(shape));
        self.graph.images[copy].owner = owner;
        self.linkage.copied_globals.insert(copy, (global.function, global.variable));
        (image, copy)
    }

    fn add_port(&mut self, name: &str, ty: Type, kind: PortKind) -> ImageId {
        self.linkage.ports.push(Port::new(name, ty.clone(), kind));
        self.add_image(name.to_owned(), ty, ImageSource::Host, None)
    }

    /// Reserves the first uniforms, so that a run copies the launch's parameter block in one piece.
    fn declare_params(&mut self) -> Result<()> {
        let (mut block, mut indices) = (Builder::new(&self.group.name), Vec::new());
        for (index, definition) in self.group.values.iter().enumerate() {
            if let ValueDef::Param(name, ty) = definition {
                block.param(name, ty.clone()).map_err(|error| BuildError::from(*error.kind))?;
                indices.push(index);
            }
        }
        let block = block.finish()?;
        self.linkage.reserve_uniform(block.params_size());
        for (index, Param { ty, offset, .. }) in indices.into_iter().zip(&block.params) {
            let range = *offset as usize..*offset as usize + ty.size();
            self.operands[index] = Some(GroupOperand::Uniform(range, ty.clone()));
        }
        self.linkage.params = block.params.clone();
        Ok(())
    }

    fn declare_constants(&mut self) {
        for (index, definition) in self.group.values.iter().enumerate() {
            self.operands[index] = Some(match definition {
                ValueDef::Constant(ty, bytes) => {
                    let range = self.linkage.reserve_uniform(bytes.len());
                    self.linkage.uniforms[range.clone()].copy_from_slice(bytes);
                    GroupOperand::Uniform(range, ty.clone())
                }
                ValueDef::Allocation(shared) => {
                    self.has_state = true;
                    let (name, source) =
                        (format!("{shared:?}"), ImageSource::Constant(shared.clone()));
                    GroupOperand::Image(self.add_image(name, shared.ty().clone(), source, None))
                }
                _ => continue,
            });
        }
    }

    fn declare_ports(&mut self) -> Result<()> {
        let (group, mut is_replaced) = (self.group, vec![false; self.group.values.len()]);
        for input in group.outputs.iter().filter_map(|output| output.replaces) {
            match self.find_definition(input)? {
                (index, ValueDef::Input(..)) if !is_replaced[index] => is_replaced[index] = true,
                _ => {
                    return Err(self.invalid_group("can replace only an input, and each only once"));
                }
            }
        }
        for (index, definition) in group.values.iter().enumerate() {
            if let (ValueDef::Input(name, ty), false) = (definition, is_replaced[index]) {
                let image = self.add_port(name, ty.clone(), PortKind::Input);
                self.operands[index] = Some(GroupOperand::Image(image));
            }
        }
        for output in &group.outputs {
            // The type is a placeholder until `connect_output`.
            let target = self.add_port(&output.name, crate::Scalar::U8.into(), PortKind::Output);
            self.targets.push(target);
            if let Some(input) = output.replaces
                && let (index, ValueDef::Input(_, ty)) = self.find_definition(input)?
            {
                self.graph.images[target].ty = ty.clone();
                self.operands[index] = Some(GroupOperand::Image(target));
            }
            if let (_, &ValueDef::Result { closure, index }) = self.find_definition(output.value)? {
                self.first_targets.entry((closure, index)).or_insert(target);
            }
        }
        Ok(())
    }

    /// Completes the graph after the last closure has been added.
    pub fn finish(mut self) -> Result<(DataflowGraph, Linkage)> {
        for (output, target) in self.group.outputs.iter().zip(self.targets.clone()) {
            self.connect_output(output, target).map_err(|it| self.graph.add_context(target, it))?;
        }
        // An override must not leave the previous allocation in its global, which would be stale.
        let mut final_copies = Vec::new();
        for (global, (image, binder)) in std::mem::take(&mut self.tracker).into_remaining() {
            match global.is_live_in {
                true => final_copies.push(self.add_copy(global, image)),
                false => self.linkage.calls[binder].bindings.push((global.variable, None)),
            }
        }
        cut_segments(&mut self.graph, &self.constraints, final_copies);
        self.apply_explicit_sizes()?;
        resolve_shapes(&mut self.graph, self.shapes)?;
        Ok((self.graph, self.linkage))
    }

    fn connect_output(&mut self, output: &OutputSpec, target: ImageId) -> Result<()> {
        let (operand, producer @ Some(_)) = self.resolve(output.value)? else {
            return Err(self.invalid_group("has an output that is no future of a closure"));
        };
        self.graph.images[target].owner = producer;
        let ty = match operand {
            GroupOperand::Image(image) => {
                let port = self.linkage.ports.get(image.index());
                if image == target && output.replaces.is_some() {
                    let reason =
                        "can replace an input only with a result that is written cell by cell";
                    return Err(self.invalid_group(reason));
                } else if image != target {
                    if port.is_some_and(|port| port.kind.is_written()) {
                        return Err(self.invalid_group("has an output that aliases another target"));
                    }
                    self.shapes
                        .unify(self.graph.images[target].shape, self.graph.images[image].shape);
                    self.graph.stores.push((image, target));
                }
                self.graph.images[image].ty.clone()
            }
            GroupOperand::Uniform(range, ty) => {
                self.linkage.returns.push((range, target));
                ty
            }
        };
        if output.replaces.is_some() {
            Error::check_type(&output.name, &self.graph.images[target].ty, &ty)?;
        }
        if !ty.accepts_any_bits() {
            return Err(self.invalid_group("has an output whose type contains a bool"));
        }
        self.linkage.ports[target.index()].ty = ty.clone();
        self.graph.images[target].ty = ty;
        Ok(())
    }

    fn apply_explicit_sizes(&mut self) -> Result<()> {
        for &(future, axis, size) in &self.group.sizes {
            let class =
                |value| self.resolve_image(value).map(|image| self.graph.images[image].shape);
            let size = match size {
                SizeSpec::Fixed(len) => DimExpr::Fixed(Shape::from(len).dims()?[0]),
                SizeSpec::Like(other) => DimExpr::Like(class(other)?),
            };
            if axis as usize >= AXES {
                return Err(self.invalid_group("sets a size along the level or face axis"));
            }
            let class = class(future)?;
            self.shapes.set_size(class, axis as usize, size);
        }
        for &(_, target) in &self.linkage.returns {
            let class = self.graph.images[target].shape;
            (0..AXES).for_each(|axis| self.shapes.set_size(class, axis, DimExpr::Fixed(1)));
        }
        Ok(())
    }
}

/// Replaces shape classes by shapes, and checks that each shape is known before it is required.
fn resolve_shapes(graph: &mut DataflowGraph, unifier: ShapeUnifier) -> Result<()> {
    let (shapes, shape_of_class) = unifier.resolve();
    for image in (0..graph.images.len()).map(ImageId::new) {
        graph.images[image].shape = shape_of_class[graph.images[image].shape];
    }
    for closure in (0..graph.closures.len()).map(ClosureId::new) {
        graph.closures[closure].shape = shape_of_class[graph.closures[closure].shape];
    }
    let known_from = |size: &DimExpr| {
        if let DimExpr::Of(id) = *size { graph.images[id].known_from } else { None }
    };
    graph.shape_known_from =
        shapes.values().map(|sizes| sizes.iter().filter_map(known_from).max()).collect();
    graph.shapes = shapes;

    let check = |shape: ShapeId, segment| {
        let reason = "takes a size from an allocation that a later closure leaves in a global; state the size";
        let error = || Error::InvalidGroup { group: graph.name.clone(), reason };
        if graph.shape_known_from[shape] > Some(segment) { Err(error()) } else { Ok(()) }
    };
    for node in graph.closures.values() {
        let written = node.ports().filter(|(_, kind, _)| kind.is_written());
        let mut shapes =
            written.map(|(.., binding)| graph.images[binding.image].shape).chain([node.shape]);
        shapes
            .try_for_each(|shape| check(shape, node.segment))
            .map_err(|it| node.add_context(it))?;
    }
    graph.segments.iter().enumerate().try_for_each(|(index, segment)| {
        segment.copies.iter().try_for_each(|&(image, _)| check(graph.images[image].shape, index))
    })
}

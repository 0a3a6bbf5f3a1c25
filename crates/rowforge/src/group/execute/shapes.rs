//! Evaluates and checks the shapes of one run.

use rowforge_ir::fuse::ImageId;
use rowforge_ir::id::Id;
use rowforge_ir::kernel::PortKind;

use super::workspace::Workspace;
use crate::exec::{Bounds, EMPTY_VIEW, check_buffer};
use crate::group::compile::CompiledGroup;
use crate::group::graph::{DimExpr, ImageSource};
use crate::group::plan::Coverage;
use crate::memory::raw::raw_view::RawView;
use crate::{Error, Result, Shape};

/// Evaluates and checks every shape that is known in `segment` (`None`: before the first), and sets
/// the region of each stage to its whole extent or to the launch's range.
pub fn infer_shapes(
    program: &CompiledGroup,
    workspace: &mut Workspace,
    bounds: &Bounds,
    segment: Option<usize>,
) -> Result<()> {
    evaluate_extents(program, workspace, bounds)?;
    check_shapes(program, workspace, segment)?;
    for (stage, region) in program.plan.stages.iter().zip(&mut workspace.regions) {
        let dims = workspace.extents[stage.shape].dims;
        let is_known = program.graph.shape_known_from[stage.shape] <= segment;
        *region = match stage.coverage == Coverage::Range && is_known && !bounds.ranges.is_empty() {
            true => bounds.ranges_within(&dims)?,
            false => dims.map(|len| 0..len),
        };
    }
    Ok(())
}

fn evaluate_extents(
    program: &CompiledGroup,
    workspace: &mut Workspace,
    bounds: &Bounds,
) -> Result<()> {
    let (CompiledGroup { graph, linkage, .. }, Workspace { views, extents, .. }) =
        (program, workspace);
    let first_output = graph.stores.first().map(|store| store.1.index());
    let default_port =
        first_output.or_else(|| linkage.ports.iter().position(|port| port.kind == PortKind::Input));
    let launch = bounds.extent.map(|shape| shape.dims()).transpose()?;
    let launch = launch.or(default_port.map(|port| views[port].dims));
    for (shape, sizes) in graph.shapes.iter() {
        let extent = &mut extents[shape];
        for (axis, size) in sizes.iter().enumerate() {
            extent.dims[axis] = match (*size, &launch) {
                (DimExpr::Fixed(len), _) => len,
                (DimExpr::Of(image), _) => views[image.index()].dims[axis],
                (_, Some(launch)) => launch[axis],
                (_, None) => return Err(Error::NoExtent),
            };
        }
        if let DimExpr::Of(image) = sizes[0] {
            extent.level_and_face = views[image.index()].level_and_face;
        }
    }
    Ok(())
}

fn check_shapes(
    program: &CompiledGroup,
    workspace: &Workspace,
    segment: Option<usize>,
) -> Result<()> {
    let (graph, views) = (&program.graph, &workspace.views);
    let is_known = |image: ImageId| {
        let image = &graph.images[image];
        image.known_from.max(graph.shape_known_from[image.shape]) <= segment
    };
    for (id, image) in graph.images.iter() {
        let is_external = image.source == ImageSource::Host || image.is_shared();
        let dims = &workspace.extents[image.shape].dims;
        if is_external && views[id.index()].dims != *dims && is_known(id) {
            let reference = match graph.shapes[image.shape][0] {
                DimExpr::Of(other) if other != id => graph.images[other].name.clone(),
                _ => "the required shape".to_owned(),
            };
            let [found, expected] =
                [views[id.index()].dims, *dims].map(Shape::from_dims).map(Box::new);
            let name = image.name.clone();
            return Err(
                graph.add_context(id, Error::ShapeMismatch { name, found, reference, expected })
            );
        }
    }
    for &(closure, port) in &program.linkage.buffer_ports {
        let node = &graph.closures[closure];
        let image = node.port_bindings[port].image;
        if is_known(image) {
            let mut view = match graph.images[image].is_private() {
                true => RawView { dims: workspace.image_dims(program, image), ..EMPTY_VIEW },
                false => views[image.index()],
            };
            check_buffer(&node.kernel.ports[port], &mut view).map_err(|it| node.add_context(it))?;
        }
    }
    Ok(())
}

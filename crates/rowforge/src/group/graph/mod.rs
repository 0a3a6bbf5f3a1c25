//! Validates a [`Group`] and lowers it to a [`DataflowGraph`], which is all that the planner sees, and
//! a [`Linkage`], which connects that graph to the arguments and scripts of a run.

mod bindings;
mod build;
mod closure;
mod dataflow;
mod linkage;
mod segments;
mod shapes;

use rowforge_ir::limits::MAX_CLOSURES;

use self::build::GraphBuilder;
use self::closure::ClosureBuilder;
use self::dataflow::wrap_in_closure;
pub use self::dataflow::{ClosureId, ClosureNode, DataflowGraph, ImageSource, Segment, Store};
pub use self::linkage::{CallLinkage, GroupOperand, Linkage, UniformRange};
pub use self::shapes::{DimExpr, ShapeId};
use super::builder::Group;
use crate::{Context, Error, Result};

pub fn build_graph(context: &Context, group: &Group) -> Result<(DataflowGraph, Linkage)> {
    let count = group.closures.len();
    if count > MAX_CLOSURES {
        let what = format!("the number of closures in {:?}", group.name);
        return Err(Error::TooLarge { what, found: count as u128, limit: MAX_CLOSURES });
    }
    let mut builder = GraphBuilder::new(context, group)?;
    for (index, spec) in group.closures.iter().enumerate() {
        let name = format!("{}#{index}", spec.callee.name);
        ClosureBuilder::add(&mut builder, name.clone(), spec, index + 1 == count)
            .map_err(|error| wrap_in_closure(&name, error))?;
    }
    builder.finish()
}

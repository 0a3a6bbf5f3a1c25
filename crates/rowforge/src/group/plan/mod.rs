//! Decides from the dataflow graph which closures are fused, in which order the stages run, and which
//! intermediates share a buffer. Nothing here compiles code or accesses a script.

mod buffers;
mod explain;
mod planner;
mod stages;

pub use self::buffers::{PlaneId, PlaneTable};
pub use self::explain::Explanation;
pub use self::planner::plan_graph;
pub use self::stages::{Coverage, Dependence, Fusion, Plan, Stage};

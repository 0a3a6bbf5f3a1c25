//! Analyses that the fuser, the vectoriser and the launcher share.
//!
//! [`Interval`], [`IndexGraph`] and [`Expression`] do not depend on the scalar IR's representation, so
//! the vectoriser applies them to its own graph.

mod cost;
mod edge;
mod effects;
mod expression;
mod footprint;
mod index;
mod interval;
mod scoped_map;

pub(crate) use self::cost::estimate_cost;
pub use self::edge::{edge_hull, required_range};
pub use self::effects::{Effects, PortUsage, Usage};
pub use self::expression::Expression;
pub use self::footprint::{Footprint, LaunchValues};
pub use self::index::{IndexForm, IndexGraph, Scale};
pub use self::interval::{Interval, Operation};
pub use self::scoped_map::ScopedMap;

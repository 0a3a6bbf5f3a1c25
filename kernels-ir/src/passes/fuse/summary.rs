//! The properties of a kernel that fusion planning depends on.

use crate::analysis::{Footprint, Usage, estimate_cost};
use crate::id::Table;
use crate::kernel::*;
use crate::op::Edge;
use crate::passes::forward_locals::{forward_locals, remove_unread_locals};

/// A kernel that is prepared for fusion, with its cost, effects and footprints.
#[derive(Clone, Debug)]
pub struct KernelSummary {
    pub(super) kernel: KernelData,
    footprints: Table<PortId, Footprint>,
    usage: Usage,
    cost: u64,
    /// Whether the body is straight-line arithmetic on the current cell and its ranged coordinates.
    is_pointwise: bool,
}

impl KernelSummary {
    /// Analyses `kernel`, whose body must be well-formed.
    pub fn new(kernel: &KernelData) -> Self {
        let mut kernel = kernel.clone();
        forward_locals(&mut kernel);
        remove_unread_locals(&mut kernel);
        let usage = Usage::new(&kernel);
        let is_pointwise = kernel.body.iter().all(|stmt| matches!(stmt, Stmt::Let(_)))
            && !usage.ports.values().any(|port| port.is_gathered)
            && !usage.coordinates[Axis::RANGED..].contains(&true);
        let (footprints, cost) = (Footprint::of_ports(&kernel), estimate_cost(&kernel).max(1));
        Self { kernel, footprints, usage, cost, is_pointwise }
    }

    /// The approximate number of operations for each cell; at least 1.
    pub fn cost(&self) -> u64 {
        self.cost
    }

    /// Whether the kernel only computes its outputs, so that a cell may run twice or not at all.
    pub fn is_pure(&self) -> bool {
        self.kernel.effects().is_pure()
    }

    /// Whether the kernel can be inlined at reads of its output that use the rules `edges`.
    pub fn can_inline_at_reads(&self, mut edges: impl Iterator<Item = Edge>) -> bool {
        // `Wrap` and `Mirror` would need a division to compute the coordinate.
        let uses_position = self.usage.coordinates.contains(&true);
        self.is_pure() && self.is_pointwise && (!uses_position || edges.all(|e| e == Edge::Clamp))
    }

    /// Whether the kernel uses the current cell of an input, or the previous contents of an output.
    pub fn reads_cell(&self, port: PortId) -> bool {
        self.usage.ports[port].reads_cell
    }

    /// The footprint of the reads of the buffer `port`.
    pub fn footprint(&self, port: PortId) -> &Footprint {
        &self.footprints[port]
    }
}

//! Computes a row loop's [`KernelMetadata`].

use rowforge_ir::analysis::Effects;
use rowforge_ir::id::Id;
use rowforge_ir::kernel::{Kernel, Op, Port, PortId, PortKind};

use crate::abi::metadata::{KernelMetadata, Stream};
use crate::lower::Lowered;
use crate::passes::Candidate;
use crate::vectorize::VectorKernel;

impl KernelMetadata {
    pub(crate) fn new(kernel: &Kernel, candidate: &Candidate, lowered: &Lowered) -> Self {
        let Candidate { vectorized: VectorKernel { graph, accesses, .. }, schedule } = candidate;
        let mut reads_cell = kernel.ports.parallel(false);
        for &(port, cell) in &accesses.cell_reads {
            reads_cell[port] |= schedule.is_live[cell];
        }
        let stream = |(id, port): (PortId, &Port)| Stream {
            port: id.index(),
            size: port.ty.size(),
            is_read: reads_cell[id],
            is_written: port.kind.is_written(),
        };
        let ports = |predicate: fn(PortKind) -> bool| {
            kernel.ports.iter().filter(move |(_, port)| predicate(port.kind))
        };
        let port_indices = |predicate| ports(predicate).map(|(id, _)| id.index()).collect();
        let streamed = ports(|kind| kind.rank().is_none());
        let updates = |(id, port): (_, &Port)| port.kind == PortKind::Output && reads_cell[id];
        let has_state = kernel.effects().intersects(Effects::SCATTERS | Effects::ACCUMULATES)
            || !accesses.calls.is_empty();
        let uses_position = kernel.values.values().any(|inst| matches!(inst.op, Op::Coord(_)));
        let windowed = accesses.windows.iter().map(|window| &kernel.ports[window.port]);
        let loaded = streamed.clone().map(|(_, port)| port).chain(windowed);
        Self {
            width: schedule.width,
            lane_bytes: schedule.lane_bytes,
            step: schedule.step(),
            rows: schedule.rows,
            frame_size: lowered.frame_size,
            // Known only after register allocation.
            stack_bytes: 0,
            constants: lowered.constants.clone(),
            windows: accesses.windows.iter().map(|window| window.detach(graph)).collect(),
            is_repeatable: !has_state && !kernel.ports.iter().any(updates),
            streams: streamed.map(stream).collect(),
            buffers: port_indices(|kind| kind.rank().is_some()),
            tallies: port_indices(|kind| kind == PortKind::Tally),
            tally_increment: accesses.tally_increment,
            ignores_position: !uses_position && kernel.accumulator.is_none(),
            can_stream: lowered.can_stream,
            reads_down: accesses.reads_down,
            polls: schedule.polls,
            cost: schedule.cell_cost(),
            cell_bytes: loaded.map(|port| port.ty.size() as u64).sum(),
            faults: accesses.checks.clone(),
            fault_area: lowered.fault_area,
            calls: accesses.calls.clone(),
        }
    }
}

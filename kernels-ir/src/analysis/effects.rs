//! A kernel's side effects, and the ports and coordinates that it uses.

use crate::id::Table;
use crate::kernel::*;

bitflags::bitflags! {
    /// The side effects that a kernel may have besides computing its outputs.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u8 {
        /// The kernel has a scatter buffer or a tally.
        const SCATTERS = 1;
        /// The kernel imports a host function or calls the runtime.
        const CALLS_HOST = 2;
        /// The kernel is part of a reduction.
        const ACCUMULATES = 4;
        /// Cells run one at a time, in order.
        const SERIAL = 8;
    }
}

impl Effects {
    /// Whether a cell may run twice, in any order, or not at all.
    pub fn is_pure(self) -> bool {
        self.is_empty()
    }

    /// Whether the outputs are the only observable result.
    pub fn only_stores(self) -> bool {
        Self::SERIAL.contains(self)
    }
}

impl KernelData {
    /// The side effects that the kernel's interface allows.
    pub fn effects(&self) -> Effects {
        let scatters = |port: &Port| port.kind.is_written() && port.kind != PortKind::Output;
        let mut effects = Effects::empty();
        effects.set(Effects::SCATTERS, self.ports.values().any(scatters));
        effects.set(Effects::CALLS_HOST, !self.imports.is_empty());
        effects.set(Effects::ACCUMULATES, self.accumulator.is_some());
        effects.set(Effects::SERIAL, self.serial);
        effects
    }
}

/// The uses of one port in a kernel's body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortUsage {
    /// Whether the body uses the current cell of an input, or the previous contents of an output.
    pub reads_cell: bool,
    /// Whether the body uses a read of the buffer.
    pub is_gathered: bool,
    /// Whether the port is an output, or a buffer that a statement writes or updates.
    pub is_written: bool,
}

/// The ports and coordinates that are operands of a kernel's statements.
#[derive(Clone, Debug)]
pub struct Usage {
    /// The usage of each port.
    pub ports: Table<PortId, PortUsage>,
    /// Whether the coordinate along each of [`Axis::ALL`] is used.
    pub coordinates: [bool; Axis::ALL.len()],
}

impl Usage {
    /// Analyses a verified `kernel`.
    pub fn new(kernel: &KernelData) -> Self {
        let (mut ports, mut coordinates) =
            (kernel.ports.parallel(PortUsage::default()), [false; _]);
        let mut mark_used = |ports: &mut Table<_, PortUsage>, value| match kernel.values[value].op {
            Op::Cell(port, _) => ports[port].reads_cell = true,
            Op::Read(address, _) => ports[address.port].is_gathered = true,
            Op::Coord(axis) => coordinates[axis as usize] = true,
            _ => {}
        };
        walk(&kernel.body, &mut |stmt| {
            stmt.operands().into_iter().for_each(|&operand| mark_used(&mut ports, operand));
            match *stmt {
                Stmt::Let(value) => {
                    let operands = kernel.values[value].op.operands();
                    operands.into_iter().for_each(|operand| mark_used(&mut ports, operand));
                }
                Stmt::Write(address, _) | Stmt::Atomic { address, .. } => {
                    ports[address.port].is_written = true;
                }
                _ => {}
            }
        });
        for store in &kernel.stores {
            mark_used(&mut ports, store.value);
            ports[store.port].is_written = true;
        }
        Self { ports, coordinates }
    }
}

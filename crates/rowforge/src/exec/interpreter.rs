//! Running a job on the reference interpreter.

use std::ops::Range;

use rowforge_ir::id::Id;
use rowforge_ir::interpret::{Environment, Interpreter};
use rowforge_ir::kernel::{ImportId, PortId, PortKind};

use super::Job;
use super::counters::overflow_error;
use crate::exec::float_mode::DefaultFloatMode;
use crate::memory::raw::raw_view::{AXES, positions};
use crate::{Axis, Error, Result, Scalar};

/// Cancellation is checked once in this many cells or loop iterations.
const POLL_PERIOD: u32 = 256;

pub(crate) struct JobInterpreter<'a> {
    pub interpreter: Interpreter<'a>,
    environment: JobEnvironment<'a>,
}

struct JobEnvironment<'a> {
    job: &'a Job<'a>,
    cell: [u32; AXES],
    poll_count: u32,
    /// A tally whose count has wrapped.
    overflowed: Option<PortId>,
}

impl<'a> JobInterpreter<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        Self {
            interpreter: Interpreter::new(&job.code.kernel),
            environment: JobEnvironment { job, cell: [0; AXES], poll_count: 0, overflowed: None },
        }
    }

    /// Runs the cells in `ranges`, in order. No other thread may be working on the job.
    pub fn run(&mut self, ranges: [Range<u32>; AXES]) -> Result<()> {
        let (_mode, job) = (DefaultFloatMode::enter(), self.environment.job);
        let is_inside = ranges.iter().zip(job.extent).all(|(range, len)| range.end <= len);
        assert!(is_inside || job.views.is_empty());
        positions(ranges).try_for_each(|cell| {
            self.environment.cell = cell;
            self.environment.poll()?;
            self.interpreter.run(job.get_position(cell), &mut self.environment)?;
            let overflowed = self.environment.overflowed.map(|port| &job.code.kernel.ports[port]);
            overflowed.map_or(Ok(()), |port| Err(overflow_error(port)))
        })
    }
}

impl JobEnvironment<'_> {
    fn locate(&self, port: PortId, at: Option<[u32; 3]>, offset: u32) -> *mut u8 {
        let view = &self.job.views[port.index()];
        at.map_or_else(|| view.at(&self.cell), |at| view.at(&at)).wrapping_add(offset as usize)
    }
}

impl Environment for JobEnvironment<'_> {
    type Error = Error;

    fn params(&self) -> &[u8] {
        self.job.params
    }

    fn extent(&self, axis: Axis) -> u32 {
        self.job.extent[axis as usize]
    }

    fn dims(&self, port: PortId) -> [u32; 3] {
        std::array::from_fn(|axis| self.job.views[port.index()].dims[axis])
    }

    fn load(&mut self, port: PortId, at: Option<[u32; 3]>, offset: u32, ty: Scalar) -> u64 {
        // SAFETY: the interpreter of a verified kernel names only scalars of cells that are in range.
        ty.read(unsafe { std::slice::from_raw_parts(self.locate(port, at, offset), ty.size()) })
    }

    fn store(&mut self, port: PortId, at: Option<[u32; 3]>, offset: u32, ty: Scalar, bits: u64) {
        // An addition has wrapped exactly if it has decreased the count.
        let is_tally = self.job.code.kernel.ports[port].kind == PortKind::Tally;
        if is_tally && bits < self.load(port, at, offset, ty) {
            self.overflowed = Some(port);
        }
        let address = self.locate(port, at, offset);
        // SAFETY: the scalar is within a cell that is in range, of a port that the job borrows
        // exclusively. A cell is zeroed before its first scalar is stored, since generated code zeroes
        // padding.
        unsafe {
            let cell = &self.job.code.kernel.ports[port].ty;
            if at.is_none() && offset == 0 {
                address.write_bytes(0, cell.size());
            }
            ty.write(bits, std::slice::from_raw_parts_mut(address, ty.size()));
        }
    }

    fn call(&mut self, import: ImportId, arguments: &[u64]) -> Result<Vec<u64>> {
        let cell = self.cell.map(|index| index as i32);
        Ok(self.job.code.imports[import].call(cell, arguments.iter().copied())?.collect())
    }

    fn poll(&mut self) -> Result<()> {
        self.poll_count = (self.poll_count + 1) % POLL_PERIOD;
        if self.poll_count == 0 { self.job.cancellation.check() } else { Ok(()) }
    }
}

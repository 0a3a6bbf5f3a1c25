//! One thread's frame for a job, and the calls into and out of generated code.

use std::cell::Cell;
use std::ops::Range;

use rowforge_codegen::abi::{
    self, Header, LANE_ARRAY_BYTES, PlaneDescriptor, STATUS_DONE, STATUS_FIRST_FAULT,
    STATUS_STOPPED,
};
use rowforge_codegen::{AlignedVector, DetailRows, KernelMetadata, WindowContext, native};

use super::Job;
use crate::exec::code::NativeCode;
use crate::exec::float_mode::DefaultFloatMode;
use crate::memory::raw::raw_view::{AXES, RawView, each_axis};
use crate::memory::raw::strided_ptr::StridedPtr2d;
use crate::{Error, Fault, Result};

/// Several rows that run as one: every `width` columns of the call are one row, starting at `origin`.
#[derive(Clone, Copy)]
pub struct CollapsedRows {
    pub origin: [i64; 2],
    pub width: i64,
}

/// The header for a launch's first plane, without a cancellation flag or accumulators.
#[inline(always)]
pub fn create_header(
    params: &[u8],
    tables: &[u8],
    constants: &[AlignedVector],
    extent: &[u32; AXES],
) -> Header {
    Header {
        params: params.as_ptr(),
        tables: tables.as_ptr(),
        constants: constants.as_ptr().cast(),
        stop: std::ptr::null(),
        call: call_host,
        host: std::ptr::null(),
        soft_mul_add: abi::soft_mul_add,
        accumulators: std::ptr::null_mut(),
        position: [0; _],
        extent: each_axis(|axis| extent[axis] as i32),
        streaming: 0,
        step_at: [0; 2],
    }
}

/// The plane with this `index`, in the frame that starts at `header`.
#[inline(always)]
pub fn locate_plane(header: *mut Header, index: usize) -> *mut PlaneDescriptor {
    header.wrapping_byte_add(abi::plane_offset(index)).cast()
}

pub struct Frame<'a> {
    pub job: &'a Job<'a>,
    pub metadata: &'a KernelMetadata,
    native: &'a NativeCode,
    /// The start of memory that is borrowed for `'a`.
    header: *mut Header,
    /// Set while several rows run as one.
    pub collapsed_rows: Option<CollapsedRows>,
    /// The error of a failed host call.
    failure: Cell<Option<Box<Error>>>,
    _mode: DefaultFloatMode,
}

impl<'a> Frame<'a> {
    #[inline(always)]
    pub fn new(job: &'a Job<'a>, native: &'a NativeCode, memory: &'a mut [AlignedVector]) -> Self {
        let metadata = &native.metadata;
        assert!(size_of_val(memory) >= metadata.frame_size);
        let header: *mut Header = memory.as_mut_ptr().cast();
        let (params, tables) = (job.params, &job.code.kernel.tables);
        let mut contents = create_header(params, tables, &metadata.constants, &job.extent);
        if metadata.polls {
            contents.stop = job.cancellation.flag().as_ptr();
        }
        // SAFETY: `memory` is aligned, and has space for a header and the plane of each port.
        unsafe {
            header.write(contents);
            for &port in &metadata.buffers {
                locate_plane(header, port).write(buffer_plane(&job.views[port]));
            }
        }
        let (failure, _mode) = (Cell::new(None), DefaultFloatMode::enter());
        Self { job, metadata, native, header, collapsed_rows: None, failure, _mode }
    }

    #[inline]
    pub fn header(&mut self) -> &mut Header {
        // SAFETY: the frame is ours, and `new` has written its header.
        unsafe { &mut *self.header }
    }

    #[inline]
    pub fn read_header(&self) -> &Header {
        // SAFETY: the frame is ours, and `new` has written its header.
        unsafe { &*self.header }
    }

    /// The plane of a port or of a window. The planes of windows follow those of ports.
    #[inline]
    pub fn plane(&mut self, index: usize) -> &mut PlaneDescriptor {
        assert!(abi::plane_offset(index + 1) <= self.metadata.frame_size);
        // SAFETY: the plane is within the frame and aligned, and any bits are a valid `PlaneDescriptor`.
        unsafe { &mut *locate_plane(self.header, index) }
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the frame has `frame_size` bytes, and scratch memory is always initialised.
        unsafe { std::slice::from_raw_parts(self.header.cast(), self.metadata.frame_size) }
    }

    /// The values that a window's footprint is evaluated with.
    pub fn launch_values(&self, rows: &Range<i64>) -> WindowContext<'_> {
        let rows = rows.start..=rows.end - 1;
        WindowContext { frame: self.bytes(), params: self.job.params, rows }
    }

    /// Points the plane of an input or output at dense `cells`.
    #[inline(always)]
    pub fn set_stream(&mut self, port: usize, cells: StridedPtr2d) {
        let plane = self.plane(port);
        (plane.base, plane.strides[1]) = (cells.0, cells.1[1]);
    }

    /// Runs the row loop.
    ///
    /// # Safety
    ///
    /// Neither range may be empty. For `rows`, and `columns` rounded up to whole steps, the planes of
    /// inputs, outputs and windows must point to cells that this thread may access. The planes of
    /// tallies and the header's accumulators must be as the ABI requires, if the kernel has any.
    #[inline(always)]
    pub unsafe fn call(&mut self, columns: Range<i64>, rows: Range<i64>) -> Result<()> {
        // SAFETY: the frame is ours. `new` has filled in the header and the buffers from a validated
        // job, the caller guarantees the other planes, and `native` keeps the code alive.
        let status = unsafe {
            (*self.header).host = std::ptr::from_ref(self).cast();
            (self.native.entry)(self.header, columns.start, columns.end, rows.start, rows.end)
        };
        if status == STATUS_DONE { Ok(()) } else { Err(self.decode_status(status)) }
    }

    #[cold]
    fn decode_status(&self, status: u32) -> Error {
        let Some(index) = status.checked_sub(STATUS_FIRST_FAULT) else {
            let stopped = || self.job.cancellation.check().err().unwrap_or(Error::Cancelled);
            return self.failure.take().map_or_else(stopped, |error| *error);
        };
        let (site, area) = (&self.metadata.faults[index as usize], self.metadata.fault_area);
        let lane = self.live_lanes(area).next().unwrap_or(0);
        let detail = |&DetailRows { ref rows, size }: &DetailRows| {
            let parts = rows.clone().map(|row| self.read_lane(area, row, lane, size));
            parts.zip((0..).step_by(8 * size)).map(|(part, shift)| part << shift).sum()
        };
        let details: Vec<u64> = site.details.iter().map(detail).collect();
        Fault::new(&self.job.code.kernel, &site.check, self.locate_cell(lane), &details).into()
    }

    /// The `size` bytes of a lane, in one row of an area.
    fn read_lane(&self, area: usize, row: usize, lane: usize, size: usize) -> u64 {
        let start = area + row * LANE_ARRAY_BYTES + lane * self.metadata.lane_bytes / size * size;
        let bytes = &self.bytes()[start..start + size];
        bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    fn live_lanes(&self, area: usize) -> impl Iterator<Item = usize> {
        (0..self.metadata.step).filter(move |&lane| self.read_lane(area, 0, lane, 4) != 0)
    }

    /// The cell of `lane`, in the step that has faulted or is calling the host.
    fn locate_cell(&self, lane: usize) -> [i32; AXES] {
        let Header { position, step_at: [x, y], .. } = *self.read_header();
        let (mut x, mut y) = (i64::from(x) + lane as i64, i64::from(y));
        if let Some(CollapsedRows { origin, width }) = self.collapsed_rows {
            (x, y) = (origin[0] + (x - origin[0]) % width, origin[1] + (x - origin[0]) / width);
        }
        std::array::from_fn(|axis| {
            [x as i32, y as i32].get(axis).copied().unwrap_or(position[axis])
        })
    }

    fn call_host(&self, index: usize) -> Result<()> {
        let (import, area) = self.metadata.calls[index];
        let (function, area) = (&self.job.code.imports[import], area as usize);
        for lane in self.live_lanes(area) {
            let sizes = function.arguments.iter().map(|leaf| leaf.scalar.size()).zip(1..);
            let arguments = sizes.map(|(size, row)| self.read_lane(area, row, lane, size));
            let results = function.call(self.locate_cell(lane), arguments)?.zip(&function.results);
            for ((bits, leaf), row) in results.zip(1 + function.arguments.len()..) {
                let size = leaf.scalar.size();
                let slot =
                    self.header.wrapping_byte_add(area + row * LANE_ARRAY_BYTES + lane * size);
                // SAFETY: a call's area has a row for each result, and no slice of the frame is alive.
                unsafe {
                    slot.cast::<u8>().copy_from_nonoverlapping(bits.to_le_bytes().as_ptr(), size)
                };
            }
        }
        self.job.cancellation.check()
    }
}

native! {
    unsafe fn call_host(header: *mut Header, index: u32) -> u32 {
        // SAFETY: generated code passes its header, in which `Frame::call` has stored the `Frame`.
        let frame = unsafe { &*(*header).host.cast::<Frame<'_>>() };
        let Err(error) = frame.call_host(index as usize) else { return STATUS_DONE };
        frame.failure.set(Some(Box::new(error)));
        STATUS_STOPPED
    }
}

fn buffer_plane(view: &RawView) -> PlaneDescriptor {
    let get_span =
        |axis: usize| view.strides[axis].unsigned_abs() * (view.dims[axis].max(1) as usize - 1);
    PlaneDescriptor {
        base: view.base,
        strides: [0, 1, 2].map(|axis| view.strides[axis]),
        dims: [0, 1, 2].map(|axis| view.dims[axis] as i32),
        is_far: ((0..3).map(get_span).sum::<usize>() > i32::MAX as usize).into(),
    }
}

//! The path of a small launch, for which creating a job and its tiles would take longer than the cells.
//!
//! The fast path accepts code that has only inputs and outputs and cannot fault, on contiguous planes
//! that need no staging. It declines anything else before having any effect, so it has no errors.

use std::mem::MaybeUninit;
use std::ops::Range;

use rowforge_codegen::AlignedVector;
use rowforge_codegen::abi::{Header, RowLoop};

use super::CompiledEntry;
use super::code::{CompiledKernel, NativeCode};
use super::float_mode::DefaultFloatMode;
use super::frame::{create_header, locate_plane};
use super::reduction::{
    COMBINER_EXTENT, CompiledReduction, count_accumulator_bytes, max_rounding_rows,
};
use super::row::Stepping;
use super::tiling::count_small_launch_cells;
use crate::memory::contiguous::{ContiguousArguments, ExpectedArgument, MAX_CONTIGUOUS_ARGUMENTS};
use crate::memory::raw::raw_view::each_axis;
use crate::{Reduction, Sources, Targets};

/// The frame and the accumulators are on the stack. Their unused parts never enter the cache.
type FrameMemory = MaybeUninit<[AlignedVector; 112]>;
type AccumulatorMemory = MaybeUninit<[AlignedVector; 40]>;
const MAX_TABLE_BYTES: usize = 4096;

/// A row loop with compact copies of its data, which span few cache lines.
#[derive(Debug)]
struct CompactCode {
    entry: RowLoop,
    constants: Box<[AlignedVector]>,
    tables: Box<[u8]>,
    params_size: usize,
    /// Keeps `entry` alive.
    _native: Box<NativeCode>,
}

impl CompactCode {
    fn new(code: &CompiledKernel) -> Option<Self> {
        let (native, tables) = (code.native.as_ref()?, &code.kernel.tables);
        let metadata = &native.metadata;
        let is_simple =
            metadata.buffers.is_empty() && metadata.faults.is_empty() && !code.is_serial;
        let fits =
            metadata.frame_size <= size_of::<FrameMemory>() && tables.len() <= MAX_TABLE_BYTES;
        (is_simple && fits && count_small_launch_cells(metadata) > 0).then(|| Self {
            entry: native.entry,
            constants: metadata.constants[..].into(),
            tables: tables[..].into(),
            params_size: code.kernel.params_size(),
            _native: Box::new(native.clone()),
        })
    }

    #[inline(always)]
    fn create_header(&self, params: &[u8], size: [u32; 2], accumulators: *mut u8) -> Header {
        assert!(params.len() >= self.params_size);
        let extent = each_axis(|axis| size.get(axis).copied().unwrap_or(1));
        Header { accumulators, ..create_header(params, &self.tables, &self.constants, &extent) }
    }
}

#[derive(Debug)]
struct CompactReduction {
    combine: CompactCode,
    /// All lanes of the initial accumulators.
    identity: Box<[AlignedVector]>,
    rounds: bool,
}

impl CompactReduction {
    fn new(reduction: &CompiledReduction) -> Option<Self> {
        let combine = CompactCode::new(&reduction.combine).filter(|code| code.params_size == 0)?;
        let identity = reduction.identity.as_deref().filter(|_| reduction.finish.is_none())?.into();
        (count_accumulator_bytes(reduction.result.size()) <= size_of::<AccumulatorMemory>())
            .then_some(Self { combine, identity, rounds: reduction.rounds })
    }
}

/// Everything that a small launch of one entry needs.
#[derive(Debug)]
pub(crate) struct FastPath {
    code: CompactCode,
    arguments: Box<[ExpectedArgument]>,
    max_cells: u64,
    step: u8,
    vector_bytes: u8,
    is_repeatable: bool,
    ignores_position: bool,
    reduction: Option<CompactReduction>,
}

impl FastPath {
    /// `None` if no launch of `entry` could take the fast path.
    pub fn new(entry: &CompiledEntry) -> Option<Self> {
        let (kernel, metadata) = (&entry.code().kernel, &entry.code().native.as_ref()?.metadata);
        let code = CompactCode::new(entry.code())?;
        let (reduction, max_cells) = match entry.reduction() {
            Some(reduction) => (Some(CompactReduction::new(reduction)?), Reduction::BLOCK as u64),
            None if kernel.accumulator.is_some() => return None,
            None => (None, count_small_launch_cells(metadata)),
        };
        let ports = kernel.ports.values().zip(0..).map(|(port, index)| ExpectedArgument {
            ty: port.ty.clone(),
            cell_size: port.ty.size() as u32,
            port: index,
            is_written: port.kind.is_written(),
        });
        let mut arguments: Box<[_]> = ports.collect();
        arguments.sort_by_key(|argument| argument.is_written);
        (1..=MAX_CONTIGUOUS_ARGUMENTS).contains(&arguments.len()).then_some(Self {
            code,
            arguments,
            max_cells,
            step: metadata.step as u8,
            vector_bytes: metadata.width.bytes() as u8,
            is_repeatable: metadata.is_repeatable,
            ignores_position: metadata.ignores_position,
            reduction,
        })
    }

    /// Runs over all cells and returns `true`, or declines. A reduction passes its accumulators to
    /// `read_result`, with the result in lane 0.
    #[inline(always)]
    pub fn try_run(
        &self,
        params: &[u8],
        (sources, targets): (&impl Sources, &mut impl Targets),
        read_result: impl FnOnce(&[AlignedVector]),
    ) -> bool {
        let mut views = ContiguousArguments::new(&self.arguments);
        if !views.bind(sources, targets) {
            return false;
        }
        let (width, height) = (i64::from(views.width), i64::from(views.height));
        let (cell_count, step) = (width * height, i64::from(self.step));
        let (columns, rows) = if self.ignores_position { (cell_count, 1) } else { (width, height) };
        let needs_no_staging = columns & (step - 1) == 0 || (self.is_repeatable && columns > step);
        if !needs_no_staging || !(1..=self.max_cells).contains(&(cell_count as u64)) {
            return false;
        }
        let (mut frame, mut lanes) = (FrameMemory::uninit(), AccumulatorMemory::uninit());
        let (frame, lanes) =
            (frame.as_mut_ptr().cast::<Header>(), lanes.as_mut_ptr().cast::<AlignedVector>());
        let _mode = DefaultFloatMode::enter();
        // SAFETY: `new` has checked that the frame and the accumulators fit. Each port gets its borrowed
        // view, and every segment is whole steps within those views. Generated code writes the rest of a
        // frame before reading it, and this code uses no cancellation flag, host function or buffer.
        unsafe {
            frame.write(self.code.create_header(params, [views.width, views.height], lanes.cast()));
            for (argument, &base) in self.arguments.iter().zip(&views.bases) {
                let plane = locate_plane(frame, argument.port.into());
                (*plane).base = base;
                (*plane).strides[1] = argument.cell_size as isize * width as isize;
            }
            let run_segment =
                |columns: Range<i64>| (self.code.entry)(frame, columns.start, columns.end, 0, rows);
            if let Some(CompactReduction { combine, identity, rounds }) = &self.reduction {
                if height > 1 && *rounds && height as usize > max_rounding_rows(cell_count as usize)
                {
                    return false;
                }
                lanes.copy_from_nonoverlapping(identity.as_ptr(), identity.len());
                run_segment(0..columns);
                frame.write(combine.create_header(&[], COMBINER_EXTENT, lanes.cast()));
                let [lane_count, level_count] = COMBINER_EXTENT.map(i64::from);
                (combine.entry)(frame, 0, lane_count / 2, 0, level_count);
                read_result(std::slice::from_raw_parts(lanes, identity.len()));
                return true;
            }
            let (stepping, columns) =
                (Stepping { step, is_repeatable: self.is_repeatable }, 0..columns);
            let body = stepping.find_body(&columns, &(0..i64::MAX), |_| {
                let last = self.arguments.len() - 1;
                let cell_size = self.arguments[last].cell_size as usize;
                stepping.count_cells_to_align(
                    views.bases[last],
                    cell_size,
                    self.vector_bytes.into(),
                )
            });
            if body == columns {
                run_segment(body);
            } else {
                stepping
                    .split(&columns, body)
                    .into_iter()
                    .filter(|it| !it.is_empty())
                    .for_each(|it| _ = run_segment(it));
            }
        }
        true
    }
}

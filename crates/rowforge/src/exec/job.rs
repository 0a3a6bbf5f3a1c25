//! The validated arguments of one launch.

use std::marker::PhantomData;
use std::ops::Range;

use rowforge_codegen::AlignedVector;
use rowforge_ir::kernel::{Port, PortKind};
use rowforge_ir::limits::MAX_CELL_BYTES;
use smallvec::SmallVec;

use crate::cancel::Cancellation;
use crate::exec::code::CompiledKernel;
use crate::memory::raw::raw_view::{AXES, RawView, checked_range, each_axis};
use crate::memory::{ArgumentBinder, ArgumentGuards, Reserved};
use crate::{Axis, Error, Kernel, Result, Shape, Sources, Targets};

/// The cell that an empty buffer reads as. It is never written. A group checks the shape of an unallocated
/// scatter buffer with this address, so it must pass the alignment check of [`check_buffer`].
static ZERO_CELL: [AlignedVector; MAX_CELL_BYTES.div_ceil(size_of::<AlignedVector>())] =
    [AlignedVector([0; _]); _];

pub(crate) const EMPTY_VIEW: RawView = RawView {
    base: ZERO_CELL.as_ptr().cast_mut().cast(),
    strides: [0; AXES],
    dims: [0; AXES],
    level_and_face: [0; 2],
};

/// Generated code addresses a tally's counters by `i32` offsets.
const MAX_COUNTERS: u32 = 1 << 28;

/// The cells that a launch covers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bounds {
    pub extent: Option<Shape>,
    pub ranges: SmallVec<(Axis, Range<usize>), 3>,
}

impl Bounds {
    /// Whether the launch covers all cells of its arguments.
    #[inline]
    pub fn is_unrestricted(&self) -> bool {
        self.extent.is_none() && self.ranges.is_empty()
    }

    /// The range that the launch covers along each axis of `extent`.
    #[inline(never)]
    pub fn ranges_within(&self, extent: &[u32; AXES]) -> Result<[Range<u32>; AXES]> {
        let mut ranges = extent.map(|len| 0..len);
        for (axis, range) in &self.ranges {
            let range = checked_range(*axis, range.clone(), extent)?;
            ranges[*axis as usize] = range;
        }
        Ok(ranges)
    }
}

/// The memory of each port of a kernel. The cells have the port's type and are borrowed for `'a`,
/// exclusively if the kernel writes them.
#[derive(Debug, Default)]
pub(crate) struct Ports<'a> {
    views: SmallVec<RawView, 4>,
    guards: ArgumentGuards,
    borrow: PhantomData<&'a mut ()>,
}

impl<'a> Ports<'a> {
    /// Fills `self` in place, since moving it would be a measurable part of a small launch.
    #[inline(always)]
    pub fn bind(
        &mut self,
        kernel: &Kernel,
        reserved: Reserved<'a>,
        sources: &'a impl Sources,
        targets: &'a mut impl Targets,
    ) -> Result<()> {
        let ports = kernel.ports.values().as_slice();
        match ports.len() {
            len @ ..=4 => self.views = SmallVec::inline_with_length([EMPTY_VIEW; 4], len),
            len => self.views.resize(len, EMPTY_VIEW),
        }
        ArgumentBinder::bind(
            ports,
            (&mut self.views, &mut self.guards),
            reserved,
            sources,
            targets,
        )?;
        let mut buffers =
            ports.iter().zip(&mut self.views).filter(|(port, _)| port.kind.rank().is_some());
        buffers.try_for_each(|(port, view)| check_buffer(port, view))
    }
}

/// Checks that `view` can be bound to the buffer `port`. An empty view is redirected to a readable
/// cell.
pub(crate) fn check_buffer(port: &Port, view: &mut RawView) -> Result<()> {
    let rank = port.kind.rank().unwrap_or(AXES);
    if view.dims[rank..].iter().any(|&len| len != 1) {
        return Err(Error::RankMismatch {
            name: port.name.clone(),
            found: Box::new(view.shape()),
            rank,
        });
    } else if view.is_empty() {
        *view = RawView { dims: view.dims, ..EMPTY_VIEW };
    } else if port.kind == PortKind::Tally {
        if view.dims[0] > MAX_COUNTERS {
            let (what, found) = (format!("the size of {:?}", port.name), view.dims[0].into());
            return Err(Error::TooLarge { what, found, limit: MAX_COUNTERS as usize });
        }
    } else if port.kind.is_written() {
        // Any 32-bit integer in a scatter buffer may be updated atomically.
        let strides = view.strides.iter().zip(view.dims).filter(|&(_, len)| len > 1);
        let low_bits = strides.fold(view.base.addr(), |bits, (&stride, _)| bits | stride as usize);
        if !low_bits.is_multiple_of(port.ty.align().min(4)) {
            return Err(Error::Layout {
                what: format!("{:?}", port.name),
                reason: "a scatter buffer must be aligned",
            });
        }
    }
    Ok(())
}

#[cold]
fn shape_mismatch(port: &Port, view: &RawView, reference: &str, extent: [u32; AXES]) -> Error {
    let (found, expected) = (Box::new(view.shape()), Box::new(Shape::from_dims(extent)));
    Error::ShapeMismatch {
        name: port.name.clone(),
        found,
        reference: reference.to_owned(),
        expected,
    }
}

/// A kernel with its validated arguments.
#[derive(Clone, Debug)]
pub(crate) struct Job<'a> {
    pub code: &'a CompiledKernel,
    /// At least as long as the kernel's parameter block.
    pub params: &'a [u8],
    /// The view of each port. Inputs and outputs have the dimensions in `extent`.
    pub views: &'a [RawView],
    pub extent: [u32; AXES],
    /// The cells to run, which are within `extent`.
    pub ranges: [Range<u32>; AXES],
    pub level_and_face: [u16; 2],
    pub cancellation: &'a Cancellation<'a>,
}

impl<'a> Job<'a> {
    /// `ports` must have been bound for the kernel of `code`.
    #[inline(always)]
    pub fn new(
        code: &'a CompiledKernel,
        params: &'a [u8],
        ports: &'a Ports<'_>,
        bounds: &Bounds,
        cancellation: &'a Cancellation<'a>,
    ) -> Result<Self> {
        let (views, ports) = (&ports.views[..], code.kernel.ports.values().as_slice());
        assert!(params.len() >= code.kernel.params_size() && views.len() == ports.len());
        let mut streams = ports.iter().zip(views).filter(|(port, _)| port.kind.rank().is_none());
        let (first, explicit_extent) =
            (streams.clone().next(), bounds.extent.as_ref().map(Shape::dims).transpose()?);
        let (reference, extent) = match (&explicit_extent, first) {
            (Some(dims), _) => ("extent", dims),
            (None, Some((port, view))) => (port.name.as_str(), &view.dims),
            (None, None) => return Err(Error::NoExtent),
        };
        let extent = each_axis(|axis| extent[axis]);
        let differs = |view: &RawView| {
            (0..AXES).fold(0, |bits, axis| bits | view.dims[axis] ^ extent[axis]) != 0
        };
        if let Some((port, view)) = streams.find(|(_, view)| differs(view)) {
            return Err(shape_mismatch(port, view, reference, each_axis(|axis| extent[axis])));
        }
        let ranges = match bounds.ranges.is_empty() {
            true => each_axis(|axis| 0..extent[axis]),
            false => {
                let ranges = bounds.ranges_within(&each_axis(|axis| extent[axis]))?;
                each_axis(|axis| ranges[axis].clone())
            }
        };
        let level_and_face = first.map_or([0; 2], |(_, view)| view.level_and_face);
        Ok(Self { code, params, views, extent, ranges, level_and_face, cancellation })
    }

    /// A job over `size` columns and rows, for a kernel that has no port.
    #[inline(always)]
    pub fn without_ports(
        code: &'a CompiledKernel,
        params: &'a [u8],
        size: [u32; 2],
        cancellation: &'a Cancellation<'a>,
    ) -> Self {
        assert!(params.len() >= code.kernel.params_size() && code.kernel.ports.is_empty());
        let extent = each_axis(|axis| size.get(axis).copied().unwrap_or(1));
        let ranges = each_axis(|axis| 0..extent[axis]);
        Self { code, params, views: &[], extent, ranges, level_and_face: [0; 2], cancellation }
    }

    /// Whether the range has length 1 along z and every array axis.
    #[inline(always)]
    pub fn is_one_plane(&self) -> bool {
        self.ranges[2..]
            .iter()
            .fold(true, |is_one_plane, range| is_one_plane & (range.end - range.start == 1))
    }

    /// Each port with its view.
    #[inline]
    pub fn ports(&self) -> impl Iterator<Item = (&'a Port, &'a RawView)> + Clone + use<'a> {
        self.code.kernel.ports.values().zip(self.views)
    }

    /// The coordinates of `cell`, followed by the mip level and the cube face.
    #[inline]
    pub fn get_position(&self, cell: [u32; AXES]) -> [i32; Axis::ALL.len()] {
        std::array::from_fn(|axis| {
            cell.get(axis)
                .map_or_else(|| self.level_and_face[axis - AXES].into(), |&index| index as i32)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cell_of_an_empty_view_is_aligned_for_any_access() {
        assert!(EMPTY_VIEW.base.cast::<AlignedVector>().is_aligned());
    }
}

//! The offsets and strides of a frame that is stored in one buffer.

use crate::{Error, Result};

/// Android pads the rows of YV12 to a multiple of this many bytes.
const YV12_ALIGN: usize = 16;
/// Allocators round a buffer's length up by less than this.
const PAGE_SIZE: usize = 4096;
/// Decoders align their row stride and slice height to powers of two, up to `2^MAX_ALIGN_LOG2`.
const MAX_ALIGN_LOG2: u32 = 7;

/// How a frame is stored: the Y plane, then U and V at half the width and height, rounded up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum YuvLayout {
    /// Interleaved V and U, as from Android's cameras.
    Nv21,
    /// Interleaved U and V, as from most video decoders.
    Nv12,
    /// The V plane, then the U plane, with every row padded to a multiple of 16 bytes, as on Android.
    Yv12,
    /// The U plane, then the V plane.
    I420,
}

/// The geometry of a frame in one buffer, in bytes. Values that overflow saturate.
pub(super) struct BufferLayout {
    pub chroma_stride: usize,
    /// The offsets of the first sample of each chroma component, in memory order.
    pub chroma_offsets: [usize; 2],
    len: usize,
}

fn align_up(len: usize, align: usize) -> usize {
    len.checked_next_multiple_of(align).unwrap_or(usize::MAX)
}

impl YuvLayout {
    /// Every layout.
    pub const ALL: [Self; 4] = [Self::Nv21, Self::Nv12, Self::Yv12, Self::I420];

    /// The number of bytes in a frame of this width and height, or `usize::MAX` if that overflows.
    pub fn bytes(self, (width, height): (usize, usize)) -> usize {
        self.compute_layout(width, self.align_stride(width), height).len
    }

    pub(super) fn is_interleaved(self) -> bool {
        matches!(self, Self::Nv21 | Self::Nv12)
    }

    pub(super) fn is_v_first(self) -> bool {
        matches!(self, Self::Nv21 | Self::Yv12)
    }

    /// The default stride of rows of `width` samples.
    pub(super) fn align_stride(self, width: usize) -> usize {
        align_up(width, if self == Self::Yv12 { YV12_ALIGN } else { 1 })
    }

    fn compute_layout(self, width: usize, row_stride: usize, slice_height: usize) -> BufferLayout {
        let chroma_stride = match self.is_interleaved() {
            true => row_stride.max(align_up(width, 2)),
            false => self.align_stride(row_stride.div_ceil(2)),
        };
        let first = row_stride.saturating_mul(slice_height);
        let chroma_len = chroma_stride.saturating_mul(slice_height.div_ceil(2));
        let second = first.saturating_add(if self.is_interleaved() { 1 } else { chroma_len });
        let len = if self.is_interleaved() { first } else { second }.saturating_add(chroma_len);
        BufferLayout { chroma_stride, chroma_offsets: [first, second], len }
    }

    /// The geometry of a buffer whose Y plane has `slice_height` rows, which must be at least `height`.
    pub(super) fn locate_planes(
        self,
        (width, height): (usize, usize),
        row_stride: usize,
        slice_height: usize,
    ) -> Result<BufferLayout> {
        if slice_height < height {
            return Err(Error::InvalidOption {
                name: "slice_height",
                found: format!("{slice_height} for a height of {height}"),
                expected: "at least the frame's height",
            });
        }
        Ok(self.compute_layout(width, row_stride, slice_height))
    }

    /// Rejects a `buffer_len` that indicates padding which the caller did not declare, since the chroma
    /// planes would be located wrongly. Accepts allocator slack, and room for two or more frames.
    pub(super) fn check_padding(
        self,
        buffer_len: usize,
        (width, height): (usize, usize),
        row_stride: usize,
    ) -> Result<()> {
        let frame = self.compute_layout(width, row_stride, height);
        let excess = buffer_len.saturating_sub(frame.len);
        if excess == 0 || width == 0 || height == 0 {
            return Ok(());
        }
        let alignments = |len| (0..=MAX_ALIGN_LOG2).map(move |log2| align_up(len, 1 << log2));
        let aligned_geometry = alignments(row_stride)
            .flat_map(|stride| alignments(height).map(move |rows| (stride, rows)))
            .find(|&(stride, rows)| self.compute_layout(width, stride, rows).len == buffer_len);
        let is_slack = excess < PAGE_SIZE && !excess.is_multiple_of(frame.chroma_stride);
        let hint = match aligned_geometry {
            Some((stride, rows)) => {
                format!(" (which matches a row stride of {stride} and a slice height of {rows})")
            }
            None if is_slack || excess >= frame.len => return Ok(()),
            None => String::new(),
        };
        Err(Error::Layout {
            what: format!(
                "a {width}x{height} {self:?} frame with a row stride of {row_stride} has {} bytes, \
                 but the buffer has {buffer_len}{hint}",
                frame.len
            ),
            reason: "the length indicates padding rows or columns; pass the row stride and the slice \
                     height to `with_slice_height`, or pass only the frame's bytes",
        })
    }
}

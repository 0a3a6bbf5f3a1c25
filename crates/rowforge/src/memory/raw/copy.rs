//! Copies rectangles of cells, without accessing the bytes between cells.

use std::mem::MaybeUninit;

use super::raw_view::RawView;
use super::strided_ptr::StridedPtr2d;
use crate::VectorWidth;

/// Copies all cells of `size` bytes between views of the same shape.
///
/// # Safety
///
/// Every cell of `from` must be readable and every cell of `to` writable, and none may be in both.
pub(crate) unsafe fn copy_view(size: usize, from: &RawView, to: &RawView) {
    let row = |first, raw_view: &RawView| StridedPtr2d(first, [raw_view.strides[0], 0]);
    for (source, target) in from.rows().zip(to.rows()) {
        let (source, target) = (row(source, from), row(target, to));
        // SAFETY: each row is part of its view, which the caller guarantees to be accessible and
        // disjoint from the other. Every supported CPU has 128-bit vectors.
        unsafe { copy_cells(VectorWidth::Bits128, size, source, target, [to.dims[0] as usize, 1]) };
    }
}

/// Copies `width` by `height` cells of `size` bytes, with moves no wider than `vectors`.
///
/// # Safety
///
/// Every cell of `from` must be readable and every cell of `to` writable, and none may be in both.
/// The CPU must have such vectors.
#[inline]
pub(crate) unsafe fn copy_cells(
    vectors: VectorWidth,
    size: usize,
    from: StridedPtr2d,
    to: StridedPtr2d,
    [width, height]: [usize; 2],
) {
    #[cfg(target_arch = "x86_64")]
    if width.min(height) >= 2 && (from.1[1] == size as isize) != (to.1[1] == size as isize) {
        // SAFETY: the caller guarantees that `from` is readable, `to` is writable, and they are
        // disjoint.
        if unsafe { super::transpose::copy(size, from, to, [width, height]) } {
            return;
        }
    }
    // A contiguous row is copied as a single cell.
    let is_dense = [from.1[0], to.1[0]] == [size as isize; 2];
    let (size, width) = if is_dense { (size * width, 1) } else { (size, width) };
    // The inner loop runs along the longer axis.
    let cells = match width < height.min(16) {
        true => CopyLoop {
            size,
            from: from.transposed(),
            to: to.transposed(),
            len: height,
            lines: width,
        },
        false => CopyLoop { size, from, to, len: width, lines: height },
    };
    // SAFETY: `cells` covers the same bytes as the arguments, and the caller guarantees that the CPU
    // supports `vectors`.
    unsafe {
        match vectors {
            #[cfg(target_arch = "x86_64")]
            VectorWidth::Bits512 => x86::copy_512(&cells),
            #[cfg(target_arch = "x86_64")]
            VectorWidth::Bits256 => x86::copy_256(&cells),
            _ => copy_128(&cells),
        }
    }
}

/// `lines` lines of `len` cells. Every function that copies them has the safety conditions of
/// [`copy_cells`].
#[derive(Clone, Copy)]
struct CopyLoop {
    size: usize,
    from: StridedPtr2d,
    to: StridedPtr2d,
    len: usize,
    lines: usize,
}

#[inline(never)]
unsafe fn copy_128(cells: &CopyLoop) {
    // SAFETY: the caller guarantees that the source is readable and the disjoint target is writable.
    unsafe { cells.copy() }
}

impl CopyLoop {
    /// A call of `memcpy` costs more than a short row does, so each size gets a loop of its own.
    #[inline(always)]
    unsafe fn copy(self) {
        macro_rules! by_size {
            ($($sizes:pat => $copy_in_moves:literal * $bytes:literal,)*) => {
                // SAFETY: each pair of pointers is a readable and a disjoint writable cell of `size`
                // bytes. In each row of the table below, `size` is at least one move and at most all of
                // them.
                unsafe {
                    match self.size {
                        $($sizes => self.for_each_cell(|from, to| copy_in_moves::<$copy_in_moves, $bytes>(from, to, self.size)),)*
                        size => self.for_each_cell(|from, to| to.copy_from_nonoverlapping(from, size)),
                    }
                }
            };
        }
        by_size! {
            1 => 1 * 1, 2 => 1 * 2, 3 => 2 * 2, 4 => 1 * 4, 5..8 => 2 * 4, 8 => 1 * 8, 9..16 => 2 * 8,
            16 => 1 * 16, 17..=32 => 2 * 16, 33..=64 => 2 * 32, 65..=128 => 2 * 64,
            129..=192 => 3 * 64, 193..=256 => 4 * 64, 257..=320 => 5 * 64,
        }
    }

    #[inline(always)]
    fn for_each_cell(self, copy: impl Fn(*const u8, *mut u8)) {
        for line in 0..self.lines as isize {
            for cell in 0..self.len as isize {
                copy(self.from.offset(cell, line).0, self.to.offset(cell, line).0);
            }
        }
    }
}

/// Copies `size` bytes, which is at least `BYTES`, in `MOVES` moves. The last move may overlap the
/// previous one.
#[inline(always)]
unsafe fn copy_in_moves<const MOVES: usize, const BYTES: usize>(
    from: *const u8,
    to: *mut u8,
    size: usize,
) {
    for index in 0..MOVES {
        let offset = if index > 0 && index == MOVES - 1 { size - BYTES } else { index * BYTES };
        // SAFETY: `offset + BYTES <= size`, and the caller guarantees that `from` is readable and `to`
        // is writable for `size` bytes, and that the two ranges do not overlap.
        unsafe {
            let bytes = from.add(offset).cast::<MaybeUninit<[u8; BYTES]>>().read();
            to.add(offset).cast::<MaybeUninit<[u8; BYTES]>>().write(bytes);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::CopyLoop;

    #[target_feature(enable = "avx2")]
    pub unsafe fn copy_256(cells: &CopyLoop) {
        // SAFETY: the caller guarantees that the source is readable and the disjoint target is
        // writable.
        unsafe { cells.copy() }
    }

    #[target_feature(enable = "avx512f")]
    pub unsafe fn copy_512(cells: &CopyLoop) {
        let is_small = |stride: isize| (cells.size as isize..=16).contains(&stride);
        let has_small_strides =
            cells.len >= 16 && is_small(cells.from.1[0]) && is_small(cells.to.1[0]);
        // SAFETY: the caller guarantees that the source is readable and the disjoint target is
        // writable. `copy_masked` runs only with VBMI2, and with strides from `size` to 16.
        unsafe {
            if has_small_strides && is_x86_feature_detected!("avx512vbmi2") {
                copy_masked(cells)
            } else {
                cells.copy()
            }
        }
    }

    /// Copies one vector of cells at a time, with masks that exclude the gaps.
    #[target_feature(enable = "avx512bw,avx512vbmi2")]
    unsafe fn copy_masked(&CopyLoop { size, from, to, len, lines }: &CopyLoop) {
        let strides = [from.1[0], to.1[0]].map(|stride| stride as usize);
        let cells_per_vector = (64 - size) / strides[0].max(strides[1]) + 1;
        let masks = |cells: usize| {
            let cell = (1u64 << size) - 1;
            strides.map(|stride| (0..cells).fold(0, |mask, _| mask << stride | cell))
        };
        let (whole, rest) = (masks(cells_per_vector), masks(len % cells_per_vector));
        for line in 0..lines as isize {
            let copy = |cell: usize, [loaded, stored]: [u64; 2]| {
                let [from, to] = [from, to].map(|cells| cells.offset(cell as isize, line).0.cast());
                // SAFETY: the masks select only bytes of this line's cells, and masked bytes are not
                // accessed.
                unsafe {
                    let packed =
                        _mm512_maskz_compress_epi8(loaded, _mm512_maskz_loadu_epi8(loaded, from));
                    let is_dense = strides[1] == size;
                    let spread =
                        if is_dense { packed } else { _mm512_maskz_expand_epi8(stored, packed) };
                    _mm512_mask_storeu_epi8(to, stored, spread);
                }
            };
            (0..len / cells_per_vector).for_each(|group| copy(group * cells_per_vector, whole));
            copy(len - len % cells_per_vector, rest);
        }
    }
}

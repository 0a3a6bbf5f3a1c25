//! Copies cells between rows and columns, one square of vectors at a time.

use std::arch::asm;
use std::arch::x86_64::*;

use super::strided_ptr::StridedPtr2d;

/// Performs [`copy_cells`](super::copy::copy_cells) if one rectangle is contiguous along x, the other
/// along y, and both hold at least one square. Returns whether it copied.
///
/// # Safety
///
/// As for `copy_cells`.
#[inline(never)]
pub(super) unsafe fn copy(
    size: usize,
    from: StridedPtr2d,
    to: StridedPtr2d,
    [width, height]: [usize; 2],
) -> bool {
    let dense = [size as isize; 2];
    let (from, to, shape) = match [from.1[1], to.1[0]] == dense {
        true => (from, to, [width, height]),
        false => (from.transposed(), to.transposed(), [height, width]),
    };
    if [from.1[1], to.1[0]] != dense || width.min(height) * size < size_of::<__m128i>() {
        return false;
    }
    // SAFETY: the caller guarantees that the rectangles are accessible and disjoint, and the test above
    // that they are contiguous and at least one square large. Every x86-64 CPU has SSE2.
    unsafe {
        match size {
            1 => transpose_squares::<16>(from, to, shape, |a, b| {
                [_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)]
            }),
            2 => transpose_squares::<8>(from, to, shape, |a, b| {
                [_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b)]
            }),
            4 => transpose_squares::<4>(from, to, shape, |a, b| {
                [_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b)]
            }),
            8 => transpose_squares::<2>(from, to, shape, |a, b| {
                [_mm_unpacklo_epi64(a, b), _mm_unpackhi_epi64(a, b)]
            }),
            _ => return false,
        }
    }
    true
}

/// Copies squares of `N` by `N` cells. The last square along each axis may overlap the previous one.
/// `interleave` alternates the cells of two vectors.
///
/// # Safety
///
/// `from` must be contiguous along y and `to` along x, `N` cells must fill a vector, and both
/// dimensions must be at least `N`.
#[inline(always)]
unsafe fn transpose_squares<const N: usize>(
    from: StridedPtr2d,
    to: StridedPtr2d,
    [width, height]: [usize; 2],
    interleave: impl Fn(__m128i, __m128i) -> [__m128i; 2],
) {
    let starts = |len: usize| (0..len.div_ceil(N)).map(move |n| (n * N).min(len - N) as isize);
    for x in starts(width) {
        for y in starts(height) {
            let (from, to) = (from.offset(x, y), to.offset(x, y));
            // SAFETY: the square is inside both rectangles, and each of its lines is one vector.
            unsafe {
                let mut lines: [_; N] =
                    std::array::from_fn(|n| load_vector(from.offset(n as isize, 0).0));
                // Each iteration moves one bit of a cell's index within its line to the index of the
                // line.
                for _ in 0..N.ilog2() {
                    lines = std::array::from_fn(|n| {
                        interleave(lines[n / 2], lines[n / 2 + N / 2])[n % 2]
                    });
                }
                for (line, n) in lines.into_iter().zip(0..) {
                    _mm_storeu_si128(to.offset(0, n).0.cast(), line);
                }
            }
        }
    }
}

/// Loads 16 bytes. Some may be padding, which a load in Rust could not take as integers.
#[inline(always)]
unsafe fn load_vector(from: *const u8) -> __m128i {
    let vector;
    // SAFETY: the caller guarantees that the 16 bytes at `from` are readable.
    unsafe {
        asm!("movups {}, [{}]", out(xmm_reg) vector, in(reg) from, options(pure, readonly, nostack, preserves_flags))
    };
    vector
}

//! The frame layout and the signatures that generated code uses.
//!
//! Generated code receives one pointer, to a *frame* that the calling thread owns: a [`Header`], a
//! [`PlaneDescriptor`] for each port and then for each window, and scratch space. The code contains no absolute
//! address, so it can be shared and cached.

use rowforge_ir::kernel::Axis;

/// The maximum number of cells in a step, which is one vector iteration of a row loop.
pub const MAX_STEP: usize = rowforge_ir::Reduction::LANES;
/// The alignment of a frame, and the size of the widest register.
pub const VECTOR_ALIGN: usize = 64;
/// The bytes reserved for one value of all lanes of a step, in the call and fault areas.
pub const LANE_ARRAY_BYTES: usize = MAX_STEP * 8;

/// The row loop completed its tile.
pub const STATUS_DONE: u32 = 0;
/// The row loop saw the stop flag, or a host call failed.
pub const STATUS_STOPPED: u32 = 1;
/// Status `STATUS_FIRST_FAULT + n` means that [`faults[n]`](crate::KernelMetadata::faults) failed.
pub const STATUS_FIRST_FAULT: u32 = 2;

/// Declares a function, or a pointer to one, with the convention of generated code. On x86-64 that
/// is System V on every OS, since the vector registers that Windows preserves are only 128 bits.
#[macro_export]
#[doc(hidden)]
macro_rules! native {
    ($(#[$doc:meta])* $vis:vis type $name:ident = fn $($signature:tt)*) => {
        $(#[$doc])* #[cfg(target_arch = "x86_64")]
        $vis type $name = unsafe extern "sysv64" fn $($signature)*
        $(#[$doc])* #[cfg(not(target_arch = "x86_64"))]
        $vis type $name = unsafe extern "C" fn $($signature)*
    };
    ($(#[$doc:meta])* $vis:vis unsafe fn $($function:tt)*) => {
        $(#[$doc])* #[cfg(target_arch = "x86_64")]
        $vis unsafe extern "sysv64" fn $($function)*
        $(#[$doc])* #[cfg(not(target_arch = "x86_64"))]
        $vis unsafe extern "C" fn $($function)*
    };
}

native! {
    /// A compiled kernel. Runs columns `x0..x1` of rows `y0..y1`, both non-empty, and returns a status.
    /// Steps are never partial: lanes past `x1` load and store their cells, but have no other effect.
    pub type RowLoop = fn(frame: *mut Header, x0: i64, x1: i64, y0: i64, y1: i64) -> u32;
}

native! {
    /// Performs [`calls[index]`](crate::KernelMetadata::calls) for each active lane. Returns a status.
    pub type HostCall = fn(frame: *mut Header, index: u32) -> u32;
}

native! {
    /// Replaces the first of three consecutive 16-byte vectors by their fused multiply-add.
    pub type SoftMulAdd = fn(vectors: *mut [[u8; 16]; 3], lane_bytes: u32) -> u32;
}

/// The start of a frame.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Header {
    /// The block of parameters.
    pub params: *const u8,
    /// The kernel's constant tables.
    pub tables: *const u8,
    /// [`KernelMetadata::constants`](crate::KernelMetadata::constants).
    pub constants: *const u8,
    /// An atomic `u32`. Loops exit early once the value is non-zero.
    pub stop: *const u32,
    /// Calls the host.
    pub call: HostCall,
    /// The context pointer of `call`.
    pub host: *const (),
    /// [`soft_mul_add`], for CPUs that lack the instruction.
    pub soft_mul_add: SoftMulAdd,
    /// Row `n` holds scalar `n` of [`MAX_STEP`] accumulators, with the type's columns in order. Row `y`
    /// of a combiner merges the lanes from `32 >> y` upward into the lanes below.
    pub accumulators: *mut u8,
    /// The position along each axis. The row loop tracks x and y itself, so entry 0 is instead the
    /// column that maps to accumulator lane 0.
    pub position: [i32; Axis::ALL.len()],
    /// The size of the whole launch.
    pub extent: [i32; Axis::RANGED],
    /// Whether stores to outputs bypass the cache. They must then be aligned to the vector width.
    pub streaming: u64,
    /// After a fault or during a host call, the column of the step's first lane, and its row.
    pub step_at: [i32; 2],
}

/// The address and strides of a port's or window's cells.
///
/// For an input, an output or a window, cell `(x, y, z)` is at `base + x * size + y * strides[1]`, plus
/// `z * strides[2]` for a window; `base` itself may be out of bounds. A buffer uses all three strides,
/// and has a readable cell even when empty. A tally has `1 << strides[0]` bytes per counter, of which
/// lane `n` uses offset `4 * n & strides[1]`, and a dummy `u32` before `base`.
/// The `u32` before the dummy is an overflow flag, which a checked addition makes nonzero if it wraps.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PlaneDescriptor {
    /// The address of the first cell.
    pub base: *mut u8,
    /// The byte strides along x, y and z.
    pub strides: [isize; 3],
    /// The size of a buffer.
    pub dims: [i32; 3],
    /// Whether some cell's offset from `base` overflows an `i32`.
    pub is_far: u32,
}

/// The frame offset of plane `index`.
#[inline]
pub const fn plane_offset(index: usize) -> usize {
    size_of::<Header>() + index * size_of::<PlaneDescriptor>()
}

native! {
    /// The [`SoftMulAdd`].
    ///
    /// # Safety
    ///
    /// `vectors` must be valid for reads and writes.
    pub unsafe fn soft_mul_add(vectors: *mut [[u8; 16]; 3], lane_bytes: u32) -> u32 {
        use rowforge_ir::{Scalar, op::mul_add};
        // SAFETY: the caller guarantees that `vectors` is valid for reads and writes.
        let [a, b, c] = unsafe { &mut *vectors };
        let ty = if lane_bytes == 4 { Scalar::F32 } else { Scalar::F64 };
        for offset in (0..16).step_by(ty.size()) {
            let bits = mul_add(ty, ty.read(&a[offset..]), ty.read(&b[offset..]), ty.read(&c[offset..]));
            ty.write(bits, &mut a[offset..]);
        }
        STATUS_DONE
    }
}

//! The floating-point mode of an x86-64 thread, which some hosts change.

/// Flush to zero, denormals are zero, and round toward zero, with every exception masked.
pub const MXCSR_FTZ_DAZ_TRUNCATE: u32 = 0xffc0;
/// The bits that only record exceptions.
const FLAGS: u32 = 0x3f;

/// Puts this thread in `mode`, and returns the one that it was in.
///
/// # Safety
///
/// Rust's own float arithmetic must run only in the default mode.
pub unsafe fn swap(mode: u32) -> u32 {
    let mut old = 0u32;
    // SAFETY: the pointers are to locals, and the caller does no float arithmetic in another mode.
    unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &mode) };
    old & !FLAGS
}

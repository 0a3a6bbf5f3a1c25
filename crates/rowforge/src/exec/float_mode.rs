//! The thread's floating-point mode. Audio and game hosts often flush subnormals to zero, which
//! would change results.

use std::arch::asm;
use std::marker::PhantomData;

/// A guard under which the thread rounds to nearest, keeps subnormals and masks every exception.
pub(crate) struct DefaultFloatMode {
    /// The host's mode, if it is not the default.
    saved: Option<u32>,
    thread_bound: PhantomData<*const ()>,
}

impl DefaultFloatMode {
    #[inline(always)]
    pub fn enter() -> Self {
        let saved = Some(read_mode()).filter(|mode| mode & CONTROL_BITS != DEFAULT);
        saved.inspect(|_| write_mode(DEFAULT));
        Self { saved, thread_bound: PhantomData }
    }
}

impl Drop for DefaultFloatMode {
    #[inline]
    fn drop(&mut self) {
        self.saved.inspect(|&mode| write_mode(mode));
    }
}

cfg_select! {
    target_arch = "x86_64" => {
        /// MXCSR, without its six sticky flags.
        const CONTROL_BITS: u32 = !0x3f;
        const DEFAULT: u32 = 0x1f80;

        #[inline]
        fn read_mode() -> u32 {
            let mut mode = 0;
            // SAFETY: the instruction stores four bytes in `mode`.
            unsafe { asm!("stmxcsr [{}]", in(reg) &mut mode, options(nostack, preserves_flags)) };
            mode
        }

        fn write_mode(mode: u32) {
            // SAFETY: the mode is the one that Rust assumes, or the one that the thread came with.
            unsafe { asm!("ldmxcsr [{}]", in(reg) &mode, options(nostack)) };
        }
    }
    target_arch = "aarch64" => {
        const CONTROL_BITS: u32 = !0;
        const DEFAULT: u32 = 0;

        #[inline]
        fn read_mode() -> u32 {
            let mode: u64;
            // SAFETY: the instruction only reads a register.
            unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack, preserves_flags)) };
            mode as u32
        }

        fn write_mode(mode: u32) {
            // SAFETY: the mode is the one that Rust assumes, or the one that the thread came with.
            unsafe { asm!("msr fpcr, {}", in(reg) u64::from(mode), options(nostack)) };
        }
    }
    _ => {
        const CONTROL_BITS: u32 = 0;
        const DEFAULT: u32 = 0;

        fn read_mode() -> u32 {
            DEFAULT
        }

        fn write_mode(_: u32) {}
    }
}

//! The CPU that code is generated for.

use std::fmt;

use cranelift_codegen::isa::{self, CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use rowforge_widen::Width;

use crate::CompileError;

/// The size of the vector registers that a row loop uses.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub enum VectorWidth {
    /// SSE or NEON.
    Bits128,
    /// AVX2.
    Bits256,
    /// AVX-512.
    Bits512,
}

impl VectorWidth {
    /// Every width, narrowest first.
    pub const ALL: [Self; 3] = [Self::Bits128, Self::Bits256, Self::Bits512];

    /// The size in bits.
    pub const fn bits(self) -> u32 {
        128 << self as u32
    }

    /// The size in bytes.
    pub const fn bytes(self) -> usize {
        16 << self as u32
    }

    /// The widest that this CPU and operating system support.
    pub fn of_host() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") {
                let has_512 =
                    has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
                return if has_512 { Self::Bits512 } else { Self::Bits256 };
            }
        }
        Self::Bits128
    }

    pub(crate) fn widened(self) -> Option<Width> {
        match self {
            Self::Bits128 => None,
            Self::Bits256 => Some(Width::Avx2),
            Self::Bits512 => Some(Width::Avx512),
        }
    }
}

impl fmt::Display for VectorWidth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bits", self.bits())
    }
}

/// Translates a row loop for another CPU into one that the host can call.
pub type Emulator = fn(&[u8]) -> Vec<u8>;

fn unsupported(reason: impl ToString) -> CompileError {
    CompileError::UnsupportedCpu(reason.to_string())
}

/// A CPU, and the widest vectors to use on it.
#[derive(Clone)]
pub struct Target {
    pub(crate) isa: OwnedTargetIsa,
    width: VectorWidth,
    has_fma: bool,
    optimizes: bool,
    emulator: Option<Emulator>,
}

impl Target {
    /// This CPU, with vectors no wider than `cap`. With `verify`, each pass's output is verified.
    pub fn host(cap: VectorWidth, verify: bool) -> Result<Self, CompileError> {
        Self::new(cranelift_native::builder().map_err(unsupported)?, cap, verify)
    }

    /// The baseline CPU of a target `triple`, if Cranelift was built with its back end.
    ///
    /// # Safety
    ///
    /// `emulator` must return position-independent code for the host CPU that behaves as the row loop
    /// which it was given.
    pub unsafe fn emulated(triple: &str, emulator: Emulator) -> Result<Self, CompileError> {
        let cpu = isa::lookup(triple.parse().map_err(unsupported)?).map_err(unsupported)?;
        Ok(Self { emulator: Some(emulator), ..Self::new(cpu, VectorWidth::Bits128, true)? })
    }

    fn new(mut cpu: isa::Builder, cap: VectorWidth, verify: bool) -> Result<Self, CompileError> {
        let mut flags = settings::builder();
        for (name, value) in [
            // The graph has been optimised already. Cranelift's own optimiser would reorder it,
            // and would merge memory accesses that are no longer alike once they are widened.
            ("opt_level", "none"),
            ("enable_verifier", if verify { "true" } else { "false" }),
            ("preserve_frame_pointers", "true"),
            ("enable_probestack", "true"),
            ("probestack_strategy", "inline"),
            ("unwind_info", "false"),
        ] {
            flags.set(name, value).map_err(unsupported)?;
        }
        // Cranelift's AVX-512 instructions cross slices, and the widener has no APX encodings.
        let is_disabled = |name: &str| name.starts_with("has_avx512") || name == "has_apx";
        for flag in cpu.iter().filter(|flag| is_disabled(flag.name)).collect::<Vec<_>>() {
            cpu.set(flag.name, "false").map_err(unsupported)?;
        }
        let isa = cpu.finish(settings::Flags::new(flags)).map_err(unsupported)?;
        let has =
            |name| isa.isa_flags().iter().any(|f| f.name == name && f.as_bool() == Some(true));
        let has_fma = match isa.name() {
            "x64" if has("has_sse42") => has("has_fma") && has("has_avx"),
            "aarch64" if cfg!(target_endian = "little") => true,
            _ => return Err(unsupported("it must be x86-64 with SSE4.2, or AArch64")),
        };
        let width = cap.min(VectorWidth::of_host());
        Ok(Self { isa, width, has_fma, optimizes: true, emulator: None })
    }

    /// The same CPU at optimisation level 0: one 128-bit vector per step, which compiles fastest and is
    /// easiest to follow in a debugger.
    pub fn unoptimised(self) -> Self {
        Self { width: VectorWidth::Bits128, optimizes: false, ..self }
    }

    /// The same x86-64 CPU with vectors of `width`, which the host need not support. The host must
    /// have AVX and FMA, or the widener declines.
    ///
    /// # Safety
    ///
    /// Code for this target must not be run unless `width` is at most [`VectorWidth::of_host`].
    pub unsafe fn with_width(self, width: VectorWidth) -> Self {
        Self { width, ..self }
    }

    /// Whether the target is not [`unoptimised`](Self::unoptimised).
    pub fn optimises(&self) -> bool {
        self.optimizes
    }

    /// The vector width to compile for.
    pub fn width(&self) -> VectorWidth {
        self.width
    }

    /// Whether the CPU has a fused multiply-add. Without one, relaxed precision is not applied.
    pub fn has_fma(&self) -> bool {
        self.has_fma
    }

    /// Converts `code` for this target to code that the host can call.
    pub(crate) fn callable(&self, code: &[u8]) -> Vec<u8> {
        self.emulator.unwrap_or(<[u8]>::to_vec)(code)
    }

    /// Whether the vector IR and Cranelift's IR are verified.
    pub(crate) fn verifies(&self) -> bool {
        self.isa.flags().enable_verifier()
    }

    pub(crate) fn is_x86(&self) -> bool {
        self.isa.name() == "x64"
    }

    pub(crate) fn call_conv(&self) -> CallConv {
        if self.is_x86() { CallConv::SystemV } else { self.isa.default_call_conv() }
    }
}

/// Shows everything that the generated code depends on.
impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}, {}, level {}, Cranelift {}",
            self.isa.triple(),
            self.width,
            u8::from(self.optimizes),
            cranelift_codegen::VERSION
        )?;
        let features = self.isa.isa_flags().into_iter().filter(|flag| flag.as_bool() == Some(true));
        features.into_iter().try_for_each(|flag| write!(f, ", {}", flag.name))
    }
}

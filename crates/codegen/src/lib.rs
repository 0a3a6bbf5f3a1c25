//! Compiles a kernel to a vectorised row loop, and loads it.
//!
//! [`compile`] lists the passes. Its result is plain data, which [`Executable::load`] turns into a
//! function pointer. [`abi`] defines the calling convention.

pub mod abi;
pub mod cache;
mod emit;
mod error;
mod lower;
mod mapping;
mod passes;
mod schedule;
mod target;
mod vectorize;
mod vir;

use std::time::{Duration, Instant};

use rowforge_ir::kernel::{Kernel, Role};
use rowforge_ir::limits::MAX_STACK_BYTES;

pub use abi::metadata::{AlignedVector, DetailRows, FaultSite, KernelMetadata, Stream};
pub use abi::window::{IndexExpression, Orientation, Window, WindowContext};
pub use emit::executable::Executable;
pub use error::CompileError;
pub use mapping::has_independent_channels;
pub use target::{Emulator, Target, VectorWidth};

/// A kernel as machine code that is not loaded yet.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Compiled {
    /// The position-independent row loop, with its entry point at offset 0.
    pub code: Vec<u8>,
    /// The metadata for the launcher.
    pub metadata: KernelMetadata,
    /// The widener's error, if it declined and the code is 128 bits wide.
    pub decline: Option<String>,
    /// The duration of each pass.
    #[serde(skip)]
    pub timings: Timings,
}

/// Pass names and durations, in order.
#[derive(Clone, Debug, Default)]
pub struct Timings(pub Vec<(&'static str, Duration)>);

impl Timings {
    /// Runs `step` and records its duration.
    pub fn time<T>(&mut self, name: &'static str, step: impl FnOnce() -> T) -> T {
        let _span = tracing::debug_span!("compile_step", step = name).entered();
        let start = Instant::now();
        let result = step();
        self.0.push((name, start.elapsed()));
        result
    }
}

/// A row loop as text.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// The scheduled vector IR, after a line that gives its lane mapping.
    pub vector_ir: String,
    /// The input to Cranelift.
    pub cranelift_ir: String,
    /// The machine code, on x86-64.
    pub assembly: String,
}

/// The reason why `kernel` gains nothing from wide vectors, if there is one.
pub fn get_narrow_reason(kernel: &Kernel) -> Option<&'static str> {
    let serial = kernel.serial.then_some("its cells run one at a time");
    serial.or_else(|| (kernel.role == Role::Combiner).then_some("it combines a few accumulators"))
}

/// Compiles `kernel`, and describes the result in `listing` if one is given.
pub fn compile(
    kernel: &Kernel,
    target: &Target,
    listing: Option<&mut Listing>,
) -> Result<Compiled, CompileError> {
    let mut timings = Timings::default();
    let relaxed = timings.time("relax", || target.has_fma().then(|| kernel.relaxed()).flatten());
    let target =
        if get_narrow_reason(kernel).is_some() { &target.clone().unoptimised() } else { target };
    compile_at_width(relaxed.as_ref().unwrap_or(kernel), target, target.width(), timings, listing)
}

/// Runs the passes at `width`, and again at 128 bits if the code cannot be that wide.
fn compile_at_width(
    kernel: &Kernel,
    target: &Target,
    width: VectorWidth,
    mut timings: Timings,
    listing: Option<&mut Listing>,
) -> Result<Compiled, CompileError> {
    // This calls `passes::run`, which lists the passes over the vector IR, for each lane mapping.
    let best = timings.time("vectorise", || mapping::choose_mapping(kernel, target, width))?;
    // Reject a kernel that clearly exceeds a limit before the slow passes.
    let min_stack_bytes = best.schedule.pressure * VectorWidth::Bits128.bytes();
    CompileError::check_limits(best.vectorized.frame.size, min_stack_bytes)?;
    let lowered = timings.time("expand", || lower::lower(&best.vectorized, &best.schedule, target));
    let cranelift_ir = listing.is_some().then(|| lowered.function.to_string());
    let mut metadata = KernelMetadata::new(kernel, &best, &lowered);
    let xmm_code = timings.time("cranelift", || emit::machine_code::emit(lowered, target))?;
    CompileError::check_limits(metadata.frame_size, xmm_code.stack_bytes(VectorWidth::Bits128))?;
    metadata.stack_bytes = xmm_code.stack_bytes(width);
    let fits_stack = metadata.stack_bytes <= MAX_STACK_BYTES;
    let widened = fits_stack.then(|| timings.time("widen", || xmm_code.widen(width)));
    let Some(Ok(code)) = widened else {
        let narrow = compile_at_width(kernel, target, VectorWidth::Bits128, timings, listing)?;
        let decline = widened.and_then(Result::err).map(|error| error.to_string());
        return Ok(Compiled { decline, ..narrow });
    };
    if let Some((listing, cranelift_ir)) = listing.zip(cranelift_ir) {
        let assembly =
            if target.is_x86() { rowforge_widen::disassemble(&code) } else { String::new() };
        *listing = Listing { vector_ir: best.to_string(), cranelift_ir, assembly };
    }
    Ok(Compiled { code, metadata, decline: None, timings })
}

//! A description of a kernel's compiled code.

use std::fmt;
use std::time::Duration;

use rowforge_codegen::Listing;

use crate::exec::{CompiledKernel, run_compiler};
use crate::{Context, VectorWidth};

/// How a kernel was compiled. `Display` gives a summary.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The kernel's name.
    pub name: String,
    /// The kernel's IR.
    pub ir: String,
    /// The scheduled vector IR. Empty under the interpreter.
    pub vector_ir: String,
    /// The row loop in Cranelift's IR. Empty under the interpreter.
    pub cranelift_ir: String,
    /// The disassembly of the row loop. Empty except on x86-64.
    pub assembly: String,
    /// The width of the row loop's vectors; `None` under the interpreter.
    pub vector_width: Option<VectorWidth>,
    /// The reason why the width is less than 512 bits, if it is.
    pub why_not_wider: Option<String>,
    /// Whether the widener declined the row loop. That is a bug in Rowforge, which costs only speed.
    pub was_declined: bool,
    /// The cells that one step of the row loop covers.
    pub cells_per_step: usize,
    /// The time that each compiler pass took.
    pub timings: Vec<(&'static str, Duration)>,
}

impl Report {
    /// The listings are not kept, so this compiles the kernel again.
    pub(crate) fn new(context: &Context, code: &CompiledKernel) -> Self {
        let (mut listing, native) = (Listing::default(), code.native.as_ref());
        if let Some(target) = context.0.target.as_ref().filter(|_| native.is_some()) {
            // The kernel has already compiled with this target, so this does not fail.
            let _ = run_compiler(|| {
                rowforge_codegen::compile(&code.kernel, target, Some(&mut listing))
            });
        }
        let decline = native.and_then(|native| native.decline.as_ref());
        let why_not_wider = match (native, decline) {
            (None, _) => Some("the context interprets".to_owned()),
            (_, Some(reason)) => Some(format!("the widener declined: {reason}")),
            _ if let Some(reason) = rowforge_codegen::get_narrow_reason(&code.kernel) => {
                Some(reason.to_owned())
            }
            (Some(native), _) if Some(native.metadata.width) < context.vector_width() => {
                Some("its values would take too much stack".to_owned())
            }
            _ => context.0.width_limit.clone(),
        };
        Self {
            name: code.kernel.name.to_string(),
            ir: code.kernel.to_string(),
            vector_ir: listing.vector_ir,
            cranelift_ir: listing.cranelift_ir,
            assembly: listing.assembly,
            vector_width: native.map(|native| native.metadata.width),
            why_not_wider,
            was_declined: decline.is_some(),
            cells_per_step: native
                .map_or(1, |native| native.metadata.step * native.metadata.rows as usize),
            timings: code.timings.0.clone(),
        }
    }

    /// The time that loading took.
    pub fn load_time(&self) -> Duration {
        self.timings.iter().map(|&(_, time)| time).sum()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {:?}: ", self.name)?;
        if let Some(width) = self.vector_width {
            write!(f, "{width}, {} cells a step, ", self.cells_per_step)?;
        }
        write!(f, "loaded in {:.0?}", self.load_time())?;
        self.why_not_wider
            .iter()
            .try_for_each(|reason| write!(f, "\n  not wider because {reason}"))?;
        self.timings.iter().try_for_each(|(pass, time)| write!(f, "\n  {pass:<10} {time:.0?}"))
    }
}

//! Compiles Cranelift IR to 128-bit machine code, and widens that.

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use rowforge_widen::{Access, WidenError};

use crate::lower::Lowered;
use crate::{CompileError, Target, VectorWidth};

/// A row loop on 128-bit vectors.
pub struct XmmCode {
    code: Vec<u8>,
    accesses: Vec<(u32, Access)>,
    stack_bytes: usize,
}

pub fn emit(lowered: Lowered, target: &Target) -> Result<XmmCode, CompileError> {
    let mut context = Context::for_function(lowered.function);
    // Cranelift keeps the blocks of a loop contiguous, which helps register allocation, only if it has
    // this analysis. At `opt_level=none` it does not compute it.
    context.flowgraph();
    context.compute_loop_analysis();
    let compiled = context.compile(&*target.isa, &mut ControlPlane::default());
    let buffer = &compiled.map_err(|e| CompileError::Backend(format!("{:?}", e.inner)))?.buffer;
    if !buffer.relocs().is_empty() {
        return Err(CompileError::Backend("the row loop needs a library call".to_owned()));
    }
    let tagged = buffer.traps().iter().filter_map(|trap| {
        Some((trap.offset, *lowered.accesses.get(usize::from(trap.code.as_raw().get()) - 1)?))
    });
    let stack_bytes = buffer.frame_layout().map_or(0, |frame| frame.frame_to_fp_offset as usize);
    Ok(XmmCode { code: target.callable(buffer.data()), accesses: tagged.collect(), stack_bytes })
}

impl XmmCode {
    /// The maximum stack usage at `width`, where each spill slot gets a second, wide slot.
    pub fn stack_bytes(&self, width: VectorWidth) -> usize {
        self.stack_bytes * (1 + width.widened().map_or(0, |width| width.slices() as usize))
    }

    pub fn widen(self, width: VectorWidth) -> Result<Vec<u8>, WidenError> {
        match width.widened() {
            Some(width) => rowforge_widen::widen(&self.code, &self.accesses, width),
            None => Ok(self.code),
        }
    }
}

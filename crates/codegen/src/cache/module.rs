//! Loaded code and its metadata.

use crate::abi::RowLoop;
use crate::{CompileError, Compiled, Executable, Target};

/// The minimum size of a mapping.
const PAGE_BYTES: usize = 4096;

/// The row loops of some kernels, in one piece of executable memory.
#[derive(Debug)]
pub struct Module {
    compiled: Vec<Compiled>,
    executable: Executable,
}

impl Module {
    pub(super) fn load(
        compiled: Vec<Compiled>,
        symbols: &[String],
        target: &Target,
    ) -> Result<Self, CompileError> {
        let functions = symbols.iter().zip(&compiled).map(|(name, it)| (&name[..], &it.code[..]));
        Ok(Self { executable: Executable::load(functions, target)?, compiled })
    }

    /// The code and metadata of each kernel.
    pub fn compiled(&self) -> &[Compiled] {
        &self.compiled
    }

    /// Each kernel's row loop. It must not be called after the module is dropped.
    pub fn entries(&self) -> &[RowLoop] {
        self.executable.entries()
    }

    /// The approximate memory use, in bytes.
    pub(super) fn bytes(&self) -> usize {
        let code: usize = self.compiled.iter().map(|compiled| compiled.code.len()).sum();
        let metadata = |Compiled { metadata, .. }: &Compiled| {
            size_of_val(metadata)
                + size_of_val(&metadata.constants[..])
                + size_of_val(&metadata.faults[..])
        };
        code + code.next_multiple_of(PAGE_BYTES)
            + PAGE_BYTES
            + self.compiled.iter().map(metadata).sum::<usize>()
    }
}

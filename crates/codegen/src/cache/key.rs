//! The key that identifies a module's code.

use std::hash::{Hash, Hasher};

use rowforge_ir::Kernel;

use crate::Target;

/// A digest of the whole IR, the target and the compiler. The IR keeps floats as bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct CacheKey(pub blake3::Hash);

/// Records the bytes that `Hash` writes. They are prefix-free, so different values give different
/// bytes.
#[derive(Default)]
struct ByteRecorder(Vec<u8>);

impl Hasher for ByteRecorder {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("only the recorded bytes are used")
    }
}

impl CacheKey {
    pub fn new(name: &str, kernels: &[&Kernel], target: &Target) -> Self {
        let compiler = (env!("CARGO_PKG_VERSION"), env!("ROWFORGE_SOURCES"), format!("{target:?}"));
        let mut recorder = ByteRecorder::default();
        (compiler, name, kernels).hash(&mut recorder);
        Self(blake3::hash(&recorder.0))
    }
}

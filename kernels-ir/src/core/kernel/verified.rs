//! The immutable, verified form of the IR.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::KernelData;
use crate::BuildError;

/// A function that runs once for each cell of a launch.
///
/// A kernel is immutable and has passed the verifier. Clones are cheap, and `Display` prints the IR.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Kernel(Arc<KernelData>);

impl Kernel {
    /// The name that errors and reports show.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Checks the types, scopes and limits of `data`.
    #[doc(hidden)]
    pub fn from_data(data: KernelData) -> Result<Self, BuildError> {
        data.verify().map(|()| Self::from_valid_data(data))
    }

    /// A copy of the IR, to edit and pass to [`from_data`](Self::from_data).
    #[doc(hidden)]
    pub fn to_data(&self) -> KernelData {
        KernelData::clone(&self.0)
    }

    /// Wraps the output of a pass that preserves types and scopes.
    pub(crate) fn from_valid_data(data: KernelData) -> Self {
        Self(Arc::new(data))
    }

    /// Makes cells run one at a time. Every valid parallel kernel is a valid serial one.
    pub(crate) fn set_serial(&mut self) {
        if !self.serial {
            Arc::make_mut(&mut self.0).serial = true;
        }
    }
}

#[doc(hidden)]
impl Deref for Kernel {
    type Target = KernelData;

    #[inline]
    fn deref(&self) -> &KernelData {
        &self.0
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

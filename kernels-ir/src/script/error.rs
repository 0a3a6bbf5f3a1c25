//! Errors in building a script.

use crate::{BuildError, BuildErrorKind};

/// An error in a script's definition.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum ScriptError {
    /// A global or an entry is ill-formed.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// A name or a pragma would be ambiguous in `.rs.info`.
    #[error(
        "{0:?} cannot stand in `.rs.info`: it is empty, has a control character, a space at an end or \
         a lone `-` or `.`, or starts like a section"
    )]
    InvalidName(String),
    /// An entry uses a handle from another script's builder.
    #[error("{entry:?} uses {global:?}, which is a global of another script")]
    ForeignGlobal { entry: String, global: String },
    /// An invokable calls an entry that its script does not have.
    #[error("{entry:?} calls {callee:?}, but the kernels and reductions are {known:?}")]
    UnknownCallee { entry: String, callee: String, known: Vec<String> },
    /// An entry breaks a rule for its kind.
    #[error("{entry:?}: {rule}")]
    Misuse { entry: String, rule: &'static str },
}

impl From<BuildErrorKind> for ScriptError {
    fn from(kind: BuildErrorKind) -> Self {
        Self::Build(kind.into())
    }
}

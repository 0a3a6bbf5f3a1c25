//! Errors in building a kernel, and faults in running one.

use std::fmt;
use std::sync::Arc;

use crate::Type;
use crate::kernel::{Axis, Check, FaultKind, Kernel, Site};

/// An error in a kernel's definition, with its source line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind}{}", site.as_ref().map(|site| format!(", at {site}")).unwrap_or_default())]
#[non_exhaustive]
pub struct BuildError {
    /// The kind of error.
    pub kind: Box<BuildErrorKind>,
    /// The source line, if the error has a single one.
    pub site: Option<Site>,
}

/// The kinds of [`BuildError`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum BuildErrorKind {
    /// An operand does not have the required type.
    #[error("{what} must be {expected}, but is {found}")]
    TypeMismatch { what: String, expected: Type, found: Type },
    /// An operation is not defined for a type.
    #[error("{operation} is not defined for {ty}")]
    Unsupported { operation: String, ty: Type },
    /// A type cannot be used at all, or not in this role.
    #[error("the type {ty} cannot be used: {reason}")]
    InvalidType { ty: String, reason: &'static str },
    /// A list has the wrong length.
    #[error("expected {expected} {what}, but got {found}")]
    WrongCount { what: &'static str, expected: usize, found: usize },
    /// The type has no such field or lane.
    #[error("{ty} has no part {part:?}")]
    NoSuchPart { ty: Type, part: String },
    /// The maths library has no function of that name.
    #[error(transparent)]
    UnknownFunction(#[from] UnknownFunction),
    /// Two parameters, or two ports, have the same name.
    #[error("the name {0:?} is declared twice")]
    DuplicateName(String),
    /// A handle was created by another builder, or outside a build.
    #[error("the handle was created by another kernel's builder, or outside a build")]
    ForeignHandle,
    /// A value, local or label is used after the end of the `if`, loop or block that defined it.
    #[error("{0} is used outside the region that defined it")]
    OutOfScope(&'static str),
    /// A builder method is not valid for this kernel or in this state.
    #[error("{0}")]
    Misuse(&'static str),
    /// A kernel updates a scalar of a global, and reads that scalar from the snapshot.
    #[error(
        "the kernel both reads and updates the global {global:?}, but the read gives the value from \
         the start of the launch; use the value that `atomic` returns (`atomic(AtomicOp::Add, 0)` reads \
         the current one), or make the kernel serial before it uses the global"
    )]
    StaleRead { global: String },
    /// A reduction has no identity, and zeros are not provably one.
    #[error(
        "the reduction {reduction:?} needs an `identity` or an `initialise` step, because an \
         accumulator of zeros may change the result; give the value that `combine` ignores: the type's \
         maximum or infinity for a minimum, its minimum or -infinity for a maximum, 1 for a product, \
         all ones for `&`, or explicit zeros if they are right"
    )]
    MissingIdentity { reduction: String },
    /// One of the [limits](crate::limits) was exceeded.
    #[error("the kernel has more than {limit} {what}")]
    Limit { what: &'static str, limit: usize },
    /// IR that was edited outside the builder fails verification.
    #[error("ill-formed IR: {0}")]
    IllFormed(String),
}

impl From<BuildErrorKind> for BuildError {
    fn from(kind: BuildErrorKind) -> Self {
        Self { kind: Box::new(kind), site: None }
    }
}

pub(crate) const ASSIGNMENT_NEEDS_SERIAL: &str =
    "a parallel kernel writes a global only atomically; make the kernel serial to assign one";

pub(crate) fn unsupported(operation: impl Into<String>, ty: &Type) -> BuildErrorKind {
    BuildErrorKind::Unsupported { operation: operation.into(), ty: ty.clone() }
}

pub(crate) fn expect_count(
    what: &'static str,
    expected: usize,
    found: usize,
) -> Result<(), BuildErrorKind> {
    if expected == found {
        Ok(())
    } else {
        Err(BuildErrorKind::WrongCount { what, expected, found })
    }
}

/// A run-time failure of a kernel, where the same Rust code would panic.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The kind of failure.
    pub kind: FaultKind,
    /// The values involved, as [`FaultKind`] lists them.
    pub details: Vec<String>,
    /// The kernel's name.
    pub kernel: Arc<str>,
    /// A cell at which the check failed: x, y, z and the array indices.
    pub cell: [i32; Axis::RANGED],
    /// The line of the user's source.
    pub site: Site,
}

impl Fault {
    /// The failure of `check` at `cell`, given the bits of its details.
    #[doc(hidden)]
    pub fn new(kernel: &Kernel, check: &Check, cell: [i32; Axis::RANGED], details: &[u64]) -> Self {
        let show = |(&value, &bits)| kernel.values[value].ty.show(bits);
        Self {
            kind: check.kind.clone(),
            details: check.details.iter().zip(details).map(show).collect(),
            kernel: check.kernel.clone(),
            cell,
            site: kernel.sites[check.site].clone(),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (index, size) = self.details.split_at(self.details.len() / 2);
        let (first, second) = (index.join(", "), size.join(" x "));
        match &self.kind {
            FaultKind::DivisionByZero => write!(f, "division by zero"),
            FaultKind::DivisionOverflow => write!(f, "division overflows"),
            FaultKind::OutOfRange(name) => {
                write!(f, "index [{first}] is outside {name:?}, of size {second},")
            }
            FaultKind::InvalidClamp => write!(f, "clamp from {first} to {second}"),
            FaultKind::Assertion(message) => write!(f, "assertion {message:?} failed"),
        }?;
        let shown = self.cell.iter().rposition(|&at| at != 0).map_or(3, |last| 3.max(last + 1));
        write!(f, " in kernel {:?} at cell {:?}, {}", self.kernel, &self.cell[..shown], self.site)
    }
}

impl std::error::Error for Fault {}

/// No [`Function`](crate::math::Function) has this name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no function {0:?}")]
pub struct UnknownFunction(pub String);

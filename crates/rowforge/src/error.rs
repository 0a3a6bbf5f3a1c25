//! The error type of the library.

use std::ops::Range;
use std::time::Duration;

use rowforge_ir::script::ScriptError;

use crate::{Axis, BuildError, BuildErrorKind, CompileError, Fault, Shape, Type};

/// A result whose error is an [`Error`] by default.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error of any operation; [`kind`](Self::kind) gives its category. A launch with invalid arguments
/// has written no cell. After a [`Fault`](Self::Fault), a cancellation or a host function's panic, its
/// outputs hold valid but unspecified values.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    /// A kernel is ill-formed.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// A script is ill-formed.
    #[error(transparent)]
    Script(ScriptError),
    /// A kernel could not be turned into machine code.
    #[error(transparent)]
    Compile(CompileError),
    /// A kernel did what would make Rust panic.
    #[error(transparent)]
    Fault(Box<Fault>),
    /// An argument's type differs from the type that the kernel declared.
    #[error("{name:?} must be of type {expected}, but is of type {found}")]
    TypeMismatch { name: String, expected: Type, found: Type },
    /// The shape of an input or output differs from the launch's.
    #[error(
        "the shape of {name:?} is {found}, but the shape of {reference:?} is {expected}{}",
        suggest_view(found, expected)
    )]
    ShapeMismatch { name: String, found: Box<Shape>, reference: String, expected: Box<Shape> },
    /// A buffer has more dimensions than the kernel addresses.
    #[error("the shape of {name:?} is {found}, but the kernel indexes it with {rank} coordinates")]
    RankMismatch { name: String, found: Box<Shape>, rank: usize },
    /// A launch lacks the memory for a port, or the value of a parameter.
    #[error("nothing was given for the {what} {name:?}")]
    Unbound { what: &'static str, name: String },
    /// A launch was given more memory than the kernel has ports.
    #[error("the kernel takes {expected} {what}, but {found} were given")]
    TooManyArguments { what: &'static str, expected: usize, found: usize },
    /// No item has the given name.
    #[error("there is no {what} {name:?}; there are {known:?}")]
    UnknownName { what: &'static str, name: String, known: Vec<String> },
    /// No item has the given slot.
    #[error("there is no {what} in slot {slot}; the slots hold {known:?}")]
    UnknownSlot { what: &'static str, slot: usize, known: Vec<String> },
    /// A handle of a global was used on another script.
    #[error("the global {global:?} does not belong to the script {script:?}")]
    ForeignGlobal { global: String, script: String },
    /// A global or an entry was used as a different kind of item.
    #[error("{name:?} is {found}, not {expected}")]
    WrongKind { name: String, found: String, expected: &'static str },
    /// A range of elements or bytes exceeds the length of a global.
    #[error("{name:?} has {len} {what}, but {range:?} were given")]
    WrongLength { name: String, what: &'static str, range: Range<usize>, len: usize },
    /// An invokable accessed a cell outside its memory.
    #[error("index {at:?} is outside {name:?}, whose shape is {size}")]
    NoSuchCell { name: String, at: [i32; 3], size: Box<Shape> },
    /// Binding a script would let it reach itself.
    #[error("binding {bound:?} to {global:?} would make a cycle of scripts")]
    Cycle { global: String, bound: String },
    /// An error in one closure of a group, or in its arguments.
    #[error("in closure {closure:?}: {error}")]
    InClosure { closure: String, error: Box<Error> },
    /// A group as a whole cannot be loaded.
    #[error("the group {group:?} {reason}")]
    InvalidGroup { group: String, reason: &'static str },
    /// A kernel without inputs or outputs was launched without an extent.
    #[error("the kernel has no input or output to take the launch's size from; call `extent`")]
    NoExtent,
    /// A range is reversed, or exceeds its allocation.
    #[error("the range {range:?} along {axis:?} is not within 0..{len}")]
    OutOfRange { axis: Axis, range: Range<usize>, len: usize },
    /// A slice is too short for its shape and strides.
    #[error("{what} needs {needed} bytes, but has {found}")]
    TooShort { what: String, needed: usize, found: usize },
    /// The strides, alignment or length of a view do not suit its use.
    #[error("{what}: {reason}")]
    Layout { what: String, reason: &'static str },
    /// A size or count overflows, or exceeds a limit.
    #[error("{what} is {found}, but the limit is {limit}")]
    TooLarge { what: String, found: u128, limit: usize },
    /// Memory could not be allocated.
    #[error("{bytes} bytes could not be allocated")]
    OutOfMemory { bytes: usize },
    /// A script, allocation or host function is in conflicting use.
    #[error("{0} is in use")]
    Busy(String),
    /// A thread of the parent process was modifying a script or host function at the `fork`.
    #[error("{0} was being modified on another thread when this process was forked")]
    Forked(String),
    /// An option has an invalid value.
    #[error("{name} is {found:?}, but must be {expected}")]
    InvalidOption { name: &'static str, found: String, expected: &'static str },
    /// A host function panicked.
    #[error("the host function {name:?} panicked: {message}")]
    HostPanic { name: String, message: String },
    /// A thread could not be started.
    #[error("a thread could not be started: {0}")]
    Thread(String),
    /// The launch's [`CancelToken`](crate::CancelToken) was cancelled.
    #[error("the launch was cancelled")]
    Cancelled,
    /// The launch exceeded its deadline.
    #[error("the launch exceeded its deadline")]
    DeadlineExceeded,
    /// A script's `init` exceeded the context's
    /// [`lifecycle_timeout`](crate::ContextBuilder::lifecycle_timeout).
    #[error("the init of {script:?} exceeded the context's `lifecycle_timeout` of {timeout:?}")]
    InitTimedOut { script: String, timeout: Duration },
}

/// The category of an [`Error`], for hosts that handle errors without matching on their details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A kernel, script or group is ill-formed.
    InvalidProgram,
    /// Machine code could not be generated or loaded.
    Compile,
    /// A kernel did what would make Rust panic.
    Fault,
    /// An argument, global or entry has the wrong type or kind.
    TypeMismatch,
    /// An argument has the wrong shape or rank.
    ShapeMismatch,
    /// A port, parameter, global or extent has no value.
    MissingArgument,
    /// A name, slot or handle does not exist in the script or context.
    NotFound,
    /// An index or a range is out of bounds.
    OutOfRange,
    /// Memory is too short, misaligned or overlapping for its shape and strides.
    InvalidLayout,
    /// An argument or option is invalid in another way.
    InvalidArgument,
    /// A size or count exceeds a [limit](crate::limits).
    LimitExceeded,
    /// The operating system could not allocate memory.
    OutOfMemory,
    /// The operating system could not start a thread.
    Thread,
    /// A script, allocation or host function is in conflicting use. A retry may succeed.
    Busy,
    /// A thread of the parent process was modifying the state at a `fork`.
    Forked,
    /// A host function panicked.
    HostPanic,
    /// A [`CancelToken`](crate::CancelToken) was cancelled.
    Cancelled,
    /// A deadline or timeout expired.
    TimedOut,
}

/// Advice for a flat slice whose cell count matches the other shape.
fn suggest_view(found: &Shape, expected: &Shape) -> &'static str {
    let is_flat = found.width() == expected.cells() || expected.width() == found.cells();
    match is_flat && found.cells() == expected.cells() {
        true => "; a slice is one row, so give it the shape with `View::new` or `ViewMut::new`",
        false => "",
    }
}

impl Error {
    /// The category of this error. An error in a closure of a group has the category of its cause.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::InClosure { error, .. } => error.kind(),
            Self::Build(error) if matches!(*error.kind, BuildErrorKind::Limit { .. }) => {
                ErrorKind::LimitExceeded
            }
            Self::Build(_) | Self::Script(_) | Self::InvalidGroup { .. } => {
                ErrorKind::InvalidProgram
            }
            Self::Compile(_) => ErrorKind::Compile,
            Self::Fault(_) => ErrorKind::Fault,
            Self::TypeMismatch { .. } | Self::WrongKind { .. } => ErrorKind::TypeMismatch,
            Self::ShapeMismatch { .. } | Self::RankMismatch { .. } => ErrorKind::ShapeMismatch,
            Self::Unbound { .. } | Self::NoExtent => ErrorKind::MissingArgument,
            Self::UnknownName { .. } | Self::UnknownSlot { .. } | Self::ForeignGlobal { .. } => {
                ErrorKind::NotFound
            }
            Self::WrongLength { .. } | Self::NoSuchCell { .. } | Self::OutOfRange { .. } => {
                ErrorKind::OutOfRange
            }
            Self::TooShort { .. } | Self::Layout { .. } => ErrorKind::InvalidLayout,
            Self::TooManyArguments { .. } | Self::Cycle { .. } | Self::InvalidOption { .. } => {
                ErrorKind::InvalidArgument
            }
            Self::TooLarge { .. } => ErrorKind::LimitExceeded,
            Self::OutOfMemory { .. } => ErrorKind::OutOfMemory,
            Self::Thread(_) => ErrorKind::Thread,
            Self::Busy(_) => ErrorKind::Busy,
            Self::Forked(_) => ErrorKind::Forked,
            Self::HostPanic { .. } => ErrorKind::HostPanic,
            Self::Cancelled => ErrorKind::Cancelled,
            Self::DeadlineExceeded | Self::InitTimedOut { .. } => ErrorKind::TimedOut,
        }
    }

    /// Checks that the type `found` of the argument `name` is `expected`.
    #[inline(always)]
    pub(crate) fn check_type(name: &str, expected: &Type, found: &Type) -> Result<()> {
        #[cold]
        fn mismatch(name: &str, expected: &Type, found: &Type) -> Error {
            Error::TypeMismatch {
                name: name.to_owned(),
                expected: expected.clone(),
                found: found.clone(),
            }
        }
        if expected.is(found) { Ok(()) } else { Err(mismatch(name, expected, found)) }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Fault(Box::new(fault))
    }
}

impl From<ScriptError> for Error {
    fn from(error: ScriptError) -> Self {
        match error {
            ScriptError::Build(error) => Self::Build(error),
            error => Self::Script(error),
        }
    }
}

impl From<CompileError> for Error {
    fn from(error: CompileError) -> Self {
        match error {
            CompileError::Invalid(error) => Self::Build(error),
            error => Self::Compile(error),
        }
    }
}

//! The thread-local builder, to which typed handles add operations.

use std::cell::RefCell;
use std::panic::Location;

use crate::{BuildError, Builder, Precision};

struct CurrentBuilder {
    builder: Builder,
    /// The first error. Operators cannot return it, so [`Builder::typed`] does.
    error: Option<BuildError>,
}

thread_local! {
    static CURRENT: RefCell<Option<Box<CurrentBuilder>>> = const { RefCell::new(None) };
}

/// Moves the thread-local builder back to `original` and restores `outer`, also on a panic.
struct InstallGuard<'a> {
    original: &'a mut Builder,
    outer: Option<Box<CurrentBuilder>>,
}

impl Drop for InstallGuard<'_> {
    fn drop(&mut self) {
        if let Some(current) = CURRENT.replace(self.outer.take()) {
            *self.original = current.builder;
        }
    }
}

impl Builder {
    /// Runs typed code on this builder. [`Val::from_value`](super::Val::from_value) and
    /// [`Val::value`](super::Val::value) convert between dynamic and typed values.
    pub fn typed<T>(&mut self, code: impl FnOnce() -> T) -> Result<T, BuildError> {
        let builder = std::mem::replace(self, Builder::new(""));
        let _guard = InstallGuard {
            original: self,
            outer: CURRENT.replace(Some(Box::new(CurrentBuilder { builder, error: None }))),
        };
        let result = crate::float_mode::with_default_float_mode(code);
        CURRENT.with_borrow_mut(|current| current.as_mut()?.error.take()).map_or(Ok(result), Err)
    }
}

/// Calls the dynamic builder from typed code, and attributes the operations to the caller's line.
///
/// On an error, this records it for the end of the build and returns a placeholder. Outside a build it
/// always returns a placeholder, which fails any kernel that uses it.
#[track_caller]
pub fn with_builder<T: Default>(step: impl FnOnce(&mut Builder) -> Result<T, BuildError>) -> T {
    let location = Location::caller();
    let mut guard = BuilderGuard(CURRENT.take());
    let Some(CurrentBuilder { builder, error: error @ None }) = guard.0.as_deref_mut() else {
        return T::default();
    };
    let was_pinned = builder.pin_site(location);
    let result = step(builder);
    builder.restore_pin(was_pinned);
    result.map_err(|found| *error = Some(found)).unwrap_or_default()
}

/// Owns the thread-local builder during one [`with_builder`] call, which may itself call
/// [`Builder::typed`].
struct BuilderGuard(Option<Box<CurrentBuilder>>);

impl Drop for BuilderGuard {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

/// Runs the body of a library function. Its operations are attributed to the caller's line and have
/// full precision; `body` receives the caller's precision.
#[track_caller]
pub fn library<T>(body: impl FnOnce(Precision) -> T) -> T {
    let location = Location::caller();
    let outer = CURRENT.with_borrow_mut(|current| {
        let builder = &mut current.as_mut()?.builder;
        let outer = (builder.pin_site(location), builder.precision());
        builder.set_precision(Precision::Full);
        Some(outer)
    });
    let (was_pinned, precision) = outer.unwrap_or_default();
    let result = body(precision);
    CURRENT.with_borrow_mut(|current| {
        if let Some(current) = current {
            current.builder.restore_pin(was_pinned);
            current.builder.set_precision(precision);
        }
    });
    result
}

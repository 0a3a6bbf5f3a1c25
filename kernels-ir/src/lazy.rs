//! Statics that are initialised on first use.

use std::ops::Deref;

use once_cell::race::OnceBox;

/// A `LazyLock` that never blocks, because the child of a `fork` may lack the thread that was
/// initialising the value. Racing threads each run the initializer, and the first result is kept.
#[derive(Debug)]
pub struct Lazy<T> {
    value: OnceBox<T>,
    initializer: fn() -> T,
}

impl<T> Lazy<T> {
    /// A value that `initializer` computes on first use.
    pub const fn new(initializer: fn() -> T) -> Self {
        Self { value: OnceBox::new(), initializer }
    }
}

impl<T> Deref for Lazy<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.value.get_or_init(|| Box::new((self.initializer)()))
    }
}

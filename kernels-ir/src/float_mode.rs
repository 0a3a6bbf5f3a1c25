//! Isolates constant folding from the calling thread's floating-point mode.
//!
//! Changing the mode takes `unsafe` code, which this crate forbids, so the runtime supplies it.

use std::sync::OnceLock;

/// Calls its argument once with round-to-nearest and subnormals, then restores the thread's mode.
pub type Hook = fn(&mut dyn FnMut());

static HOOK: OnceLock<Hook> = OnceLock::new();

/// Installs `hook`, unless one is installed already. Without a hook, the thread's mode applies.
pub fn set_hook(hook: Hook) {
    _ = HOOK.set(hook);
}

/// Runs `body` in the default floating-point mode.
pub fn with_default_float_mode<T>(body: impl FnOnce() -> T) -> T {
    let Some(hook) = HOOK.get() else { return body() };
    let (mut body, mut result) = (Some(body), None);
    hook(&mut || result = body.take().map(|body| body()));
    result.expect("the hook calls its argument once")
}

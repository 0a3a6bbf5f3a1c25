//! Thread-local state of calls from generated code back into the host or the runtime.

use std::cell::Cell;

use rowforge_ir::kernel::Import;

use crate::{Error, Result};

/// The maximum nesting depth of invokables that make calls. Each level has a launch on the stack.
const MAX_DEPTH: usize = 32;
/// The maximum total stack of nested invokables, which leaves room in 2 MiB for the runtime's frames.
const MAX_STACK_BYTES: usize = 768 << 10;

/// The kind of launch that has called the host's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Caller {
    Serial,
    Parallel,
}

/// Handles a runtime call of an invokable, given the bytes of its argument and of its result.
pub(crate) type RuntimeCallHandler<'a> = dyn Fn(&Import, &[u8], &mut [u8]) -> Result<()> + 'a;

/// A running invokable. `depth` and `stack_bytes` include the invokables that called it.
#[derive(Clone, Copy)]
struct InvocationFrame {
    handler: *const RuntimeCallHandler<'static>,
    depth: usize,
    stack_bytes: usize,
}

thread_local! {
    static CALLER: Cell<Option<Caller>> = const { Cell::new(None) };
    static CURRENT_INVOCATION: Cell<Option<InvocationFrame>> = const { Cell::new(None) };
}

/// The kind of launch that this thread is in a callback of, if any.
#[inline]
pub(crate) fn get_caller() -> Option<Caller> {
    CALLER.get()
}

/// Marks this thread as being in a callback while it lives.
pub(crate) struct CallbackGuard(Option<Caller>);

#[inline]
pub(crate) fn enter_callback(caller: Caller) -> CallbackGuard {
    CallbackGuard(CALLER.replace(CALLER.get().max(Some(caller))))
}

impl Drop for CallbackGuard {
    #[inline]
    fn drop(&mut self) {
        CALLER.set(self.0);
    }
}

struct InvocationGuard(Option<InvocationFrame>);

impl Drop for InvocationGuard {
    fn drop(&mut self) {
        CURRENT_INVOCATION.set(self.0);
    }
}

/// Runs `invokable`, whose code uses `stack_bytes` of stack and whose runtime calls go to `handler`.
pub(crate) fn with_runtime_handler(
    handler: &RuntimeCallHandler<'_>,
    stack_bytes: usize,
    invokable: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let outer = InvocationGuard(CURRENT_INVOCATION.get());
    let (depth, stack_bytes) =
        outer.0.map_or((1, stack_bytes), |it| (it.depth + 1, it.stack_bytes + stack_bytes));
    for (what, found, limit) in
        [("depth", depth, MAX_DEPTH), ("stack", stack_bytes, MAX_STACK_BYTES)]
    {
        if found > limit {
            let what = format!("the {what} of nested invokables");
            return Err(Error::TooLarge { what, found: found as u128, limit });
        }
    }
    // SAFETY: only the lifetime changes, and `outer` removes the pointer before that lifetime ends.
    let handler = unsafe {
        std::mem::transmute::<*const RuntimeCallHandler<'_>, *const RuntimeCallHandler<'static>>(
            handler,
        )
    };
    CURRENT_INVOCATION.set(Some(InvocationFrame { handler, depth, stack_bytes }));
    invokable()
}

/// Forwards a runtime call to the handler of the innermost invokable.
pub(crate) fn call_runtime(import: &Import, argument: &[u8], result: &mut [u8]) -> Result<()> {
    let InvocationFrame { handler, .. } = CURRENT_INVOCATION
        .get()
        .expect("only invokables make runtime calls, and each has a handler");
    // SAFETY: the call of `with_runtime_handler` that set the pointer is still on this thread's stack.
    unsafe { (*handler)(import, argument, result) }
}

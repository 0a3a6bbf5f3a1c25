//! Functions, loops, `match` and early exits.
//!
//! Each region of a kernel is a closure. After a `break` or `return` the closure returns too, with
//! [`unreachable_value`], so rustc treats that code as diverging, just as it would the user's.

use std::cell::Cell;
use std::fmt;

use crate::typed::flow::{self, Outcome};
use crate::typed::{Scope, Val, with_builder};
use crate::{BuildErrorKind, Label, Precision};

/// The limit on nested inlining, which stops mutual recursion.
const MAX_CALL_DEPTH: usize = 64;

thread_local! {
    static CALL_DEPTH: Cell<usize> = const { Cell::new(0) };
}

struct CallDepthGuard(usize);

impl Drop for CallDepthGuard {
    fn drop(&mut self) {
        CALL_DEPTH.set(self.0);
    }
}

/// Inlines the body of a kernel or a helper. If `precision` is `None`, the caller's applies.
#[track_caller]
pub fn inline_function<V: Outcome>(precision: Option<Precision>, body: impl FnOnce() -> V) -> V {
    let call = CallDepthGuard(CALL_DEPTH.replace(CALL_DEPTH.get() + 1));
    let outer = with_builder(|b| match call.0 < MAX_CALL_DEPTH {
        true => Ok(Some(b.precision())),
        false => Err(b.error_at_current_site(BuildErrorKind::Limit {
            what: "nested calls; helpers are inlined, so they cannot recurse",
            limit: MAX_CALL_DEPTH,
        })),
    });
    let Some(outer) = outer else { return unreachable_value() };
    Scope::current().set_precision(precision.unwrap_or(outer));
    let result = body();
    Scope::current().set_precision(outer);
    result
}

/// A placeholder for the value of a region at an unreachable point.
#[track_caller]
pub fn unreachable_value<V: Outcome>() -> V {
    V::take(V::declare())
}

/// The condition of an `if`, a `while` or an assertion.
pub fn condition(condition: Val<bool>) -> Val<bool> {
    condition
}

/// `assert!`, or with a condition that is false, `panic!`.
#[track_caller]
pub fn assert(condition: Val<bool>, message: &str) {
    condition.assert(message);
}

/// `debug_assert!`. rustc type-checks `check` even if it is not `enabled`.
pub fn run_if_enabled(enabled: bool, check: impl FnOnce()) {
    enabled.then(check);
}

/// `dbg!`.
#[track_caller]
pub fn debug<T: crate::Element>(text: &str, value: Val<T>) -> Val<T> {
    value.debug(text);
    value
}

/// The target of a jump out of a loop, a labelled block or a function whose result is a `V`.
pub struct JumpLabel<V: Outcome> {
    label: Label,
    slot: V::Slot,
    /// Whether `label` is the block around one iteration of an unrolled loop.
    is_iteration: bool,
}

impl<V: Outcome> fmt::Debug for JumpLabel<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JumpLabel").field(&self.label).finish()
    }
}

impl<V: Outcome> JumpLabel<V> {
    /// `break value`, or `return value`.
    #[track_caller]
    pub fn break_with(&self, value: V) {
        value.assign(self.slot);
        with_builder(|b| b.break_out(self.label));
    }

    /// `break body()`. The closure keeps a diverging `body` from making this call unreachable.
    #[track_caller]
    pub fn break_after(&self, body: impl FnOnce() -> V) {
        self.break_with(body());
    }

    /// `continue`.
    #[track_caller]
    pub fn continue_loop(&self) {
        let label = self.label;
        with_builder(
            |b| if self.is_iteration { b.break_out(label) } else { b.continue_loop(label) },
        );
    }
}

impl JumpLabel<()> {
    pub(super) fn of_loop(label: Label) -> Self {
        Self { label, slot: (), is_iteration: false }
    }

    pub(super) fn of_iteration(label: Label) -> Self {
        Self { label, slot: (), is_iteration: true }
    }

    /// Breaks unless `condition`, the condition of a `while`, is true.
    #[track_caller]
    pub fn break_unless(&self, condition: Val<bool>) {
        flow::if_(!condition, || self.break_with(()));
    }
}

/// A block that `body` can break out of.
#[track_caller]
pub fn build_block<V: Outcome>(body: impl FnOnce(JumpLabel<V>) -> V) -> V {
    let slot = V::declare();
    body(JumpLabel { label: with_builder(|b| b.begin_block()), slot, is_iteration: false })
        .assign(slot);
    flow::end();
    V::take(slot)
}

/// `loop`.
#[track_caller]
pub fn build_loop<V: Outcome>(body: impl FnOnce(JumpLabel<V>)) -> V {
    let slot = V::declare();
    body(JumpLabel { label: with_builder(|b| b.begin_loop()), slot, is_iteration: false });
    flow::end();
    V::take(slot)
}

/// The arms of a `match`, each in the `else` of the previous one. Nesting is limited, so arms after the
/// first `MAX_NESTED_ARMS` are consecutive in a block, which each breaks out of.
pub struct MatchArms<V: Outcome> {
    slot: V::Slot,
    /// The number of regions that are open.
    open_region_count: usize,
    block: Option<Label>,
}

impl<V: Outcome> fmt::Debug for MatchArms<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MatchArms").field("open", &self.open_region_count).finish_non_exhaustive()
    }
}

impl<V: Outcome> MatchArms<V> {
    const MAX_NESTED_ARMS: usize = 32;

    /// Begins a `match`.
    #[track_caller]
    pub fn begin() -> Self {
        Self { slot: V::declare(), open_region_count: 0, block: None }
    }

    /// Adds an arm.
    #[track_caller]
    pub fn arm(mut self, is_match: Val<bool>, body: impl FnOnce() -> V) -> Self {
        if self.open_region_count == Self::MAX_NESTED_ARMS {
            self.block = Some(with_builder(|b| b.begin_block()));
            self.open_region_count += 1;
        }
        with_builder(|b| b.begin_if(is_match.value()));
        body().assign(self.slot);
        if let Some(block) = self.block {
            with_builder(|b| b.break_out(block));
            flow::end();
        } else {
            with_builder(|b| b.begin_else());
            self.open_region_count += 1;
        }
        self
    }

    /// Adds the final, unconditional arm, and returns the value of the `match`.
    #[track_caller]
    pub fn last(self, body: impl FnOnce() -> V) -> V {
        body().assign(self.slot);
        (0..self.open_region_count).for_each(|_| flow::end());
        V::take(self.slot)
    }
}

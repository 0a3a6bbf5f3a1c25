//! Branches and loops that run for each cell.
//!
//! Each closure runs once, while the kernel is built. Cells that do not take a branch see none of
//! its assignments, writes or faults.

use super::{IntegerLane, IntoVal, Val, Var, with_builder};
use crate::{Element, Label};

/// An enclosing loop.
#[derive(Clone, Copy, Debug)]
pub struct Loop(Label);

impl Loop {
    /// Breaks out of the loop.
    #[track_caller]
    pub fn break_(self) {
        with_builder(|b| b.break_out(self.0));
    }

    /// Breaks out of the loop if `condition` is true.
    #[track_caller]
    pub fn break_if(self, condition: impl IntoVal<bool>) {
        if_(condition, || self.break_());
    }

    /// Continues with the next iteration.
    #[track_caller]
    pub fn continue_(self) {
        with_builder(|b| b.continue_loop(self.0));
    }
}

/// An enclosing [`block`].
#[derive(Clone, Copy, Debug)]
pub struct Block(Label);

impl Block {
    /// Breaks out of the block.
    #[track_caller]
    pub fn exit(self) {
        with_builder(|b| b.break_out(self.0));
    }
}

/// The result of the branches of [`if_else`]: `()`, a [`Val`], or a tuple of those.
#[diagnostic::on_unimplemented(
    message = "a branch, loop or helper of a kernel cannot return `{Self}`",
    note = "return a number, a `bool`, an array, a struct, or a tuple of them"
)]
pub trait Outcome: Sized {
    #[doc(hidden)]
    type Slot: Copy;
    #[doc(hidden)]
    #[track_caller]
    fn declare() -> Self::Slot;
    #[doc(hidden)]
    #[track_caller]
    fn assign(self, slot: Self::Slot);
    #[doc(hidden)]
    #[track_caller]
    fn take(slot: Self::Slot) -> Self;
}

impl Outcome for () {
    type Slot = ();
    fn declare() {}
    fn assign(self, (): ()) {}
    fn take((): ()) {}
}

impl<T: Element> Outcome for Val<T> {
    type Slot = Var<T>;

    fn declare() -> Var<T> {
        Var::zeroed()
    }

    fn assign(self, slot: Var<T>) {
        slot.set(self);
    }

    fn take(slot: Var<T>) -> Self {
        slot.get()
    }
}

macro_rules! tuple_outcome {
    ($($name:ident $position:tt)*) => {
        impl<$($name: Outcome),*> Outcome for ($($name,)*) {
            type Slot = ($($name::Slot,)*);

            fn declare() -> Self::Slot {
                ($($name::declare(),)*)
            }

            fn assign(self, slot: Self::Slot) {
                $(self.$position.assign(slot.$position);)*
            }

            fn take(slot: Self::Slot) -> Self {
                ($($name::take(slot.$position),)*)
            }
        }
    };
}

for_tuples!(tuple_outcome);

#[track_caller]
pub(crate) fn end() {
    with_builder(|b| b.end());
}

/// Runs `then` where `condition` is true.
#[track_caller]
pub fn if_(condition: impl IntoVal<bool>, then: impl FnOnce()) {
    if_else(condition, then, || ());
}

/// Runs `then` where `condition` is true and `otherwise` elsewhere, and returns the result.
#[track_caller]
pub fn if_else<R: Outcome>(
    condition: impl IntoVal<bool>,
    then: impl FnOnce() -> R,
    otherwise: impl FnOnce() -> R,
) -> R {
    let (condition, slot) = (condition.into_val().value(), R::declare());
    with_builder(|b| b.begin_if(condition));
    then().assign(slot);
    with_builder(|b| b.begin_else());
    otherwise().assign(slot);
    end();
    R::take(slot)
}

/// Runs `body` once. `body` can break out of the block, which is how a helper returns early.
#[track_caller]
pub fn block(body: impl FnOnce(Block)) {
    body(Block(with_builder(|b| b.begin_block())));
    end();
}

/// Repeats `body` until it breaks out of the loop.
#[track_caller]
pub fn loop_(body: impl FnOnce(Loop)) {
    body(Loop(with_builder(|b| b.begin_loop())));
    end();
}

/// Repeats `body` while `condition` holds.
#[track_caller]
pub fn while_(condition: impl FnOnce() -> Val<bool>, body: impl FnOnce(Loop)) {
    let repeat = Loop(with_builder(|b| b.begin_loop()));
    repeat.break_if(!condition());
    body(repeat);
    end();
}

/// Runs `body` for each integer in `start..end`.
#[track_caller]
pub fn for_<I: IntegerLane>(
    start: impl IntoVal<I>,
    end: impl IntoVal<I>,
    body: impl FnOnce(Val<I>, Loop),
) {
    count(start.into_val(), end.into_val(), false, body);
}

/// Runs `body` for each integer in `first..=last`.
#[track_caller]
pub fn for_inclusive<I: IntegerLane>(
    first: impl IntoVal<I>,
    last: impl IntoVal<I>,
    body: impl FnOnce(Val<I>, Loop),
) {
    count(first.into_val(), last.into_val(), true, body);
}

#[track_caller]
fn count<I: Element>(
    start: Val<I>,
    bound: Val<I>,
    inclusive: bool,
    body: impl FnOnce(Val<I>, Loop),
) {
    let (label, counter) = with_builder(|b| b.begin_for(start.value(), bound.value(), inclusive));
    body(Val::wrap(counter), Loop(label));
    end();
}

/// Returns from the kernel for this cell. Each output gets its last assigned value, or stays unchanged.
#[track_caller]
pub fn return_() {
    with_builder(|b| {
        b.return_early();
        Ok(())
    });
}

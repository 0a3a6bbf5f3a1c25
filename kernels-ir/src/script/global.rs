//! Typed handles of globals. One handle serves the script's entries and the host.

use std::marker::PhantomData;
use std::sync::Arc;

use super::call::Call;
use super::memory::Memory;
use crate::Element;
use crate::kernel::Variable;
use crate::op::AtomicOp;
use crate::sample::{Texel, Texture};
use crate::typed::flow::{self, Outcome};
use crate::typed::{Gather, IntegerLane, IntoVal, Scatter, Val, Var, with_builder};

/// A global, or a constant, of type `T`.
#[derive(Clone, Debug)]
pub struct Global<T>(Arc<Variable>, PhantomData<fn() -> T>);

/// A global that refers to an allocation of `T` in `RANK` dimensions.
#[derive(Clone, Debug)]
pub struct AllocationGlobal<T, const RANK: usize>(Arc<Variable>, PhantomData<fn() -> T>);

/// A global that refers to an instance of a script.
#[derive(Clone, Debug)]
pub struct ScriptGlobal(Arc<Variable>, PhantomData<()>);

macro_rules! handles {
    ($([$($generics:tt)*] $handle:ty;)*) => {$(
        impl<$($generics)*> $handle {
            pub(super) fn new(variable: Arc<Variable>) -> Self {
                Self(variable, PhantomData)
            }

            /// The declaration, for the dynamic builder.
            #[inline]
            pub fn variable(&self) -> &Arc<Variable> {
                &self.0
            }
        }

        impl<$($generics)*> AsRef<Arc<Variable>> for $handle {
            fn as_ref(&self) -> &Arc<Variable> {
                &self.0
            }
        }
    )*};
}

handles! {
    [T] Global<T>;
    [T, const RANK: usize] AllocationGlobal<T, RANK>;
    [] ScriptGlobal;
}

impl<T: Element> Global<T> {
    /// The global as a variable, of which a field or an element can be read, assigned or updated
    /// atomically without accessing the rest.
    #[track_caller]
    pub fn var(&self) -> Var<T> {
        Var::from_place(with_builder(|b| b.global(&self.0)))
    }

    /// The current value in serial code, and otherwise the value at the start of the launch. A parallel
    /// kernel that reads a scalar and also updates it atomically fails to build.
    #[track_caller]
    pub fn get(&self) -> Val<T> {
        self.var().get()
    }

    /// Assigns `value`, in an invokable or a serial kernel.
    #[track_caller]
    pub fn set(&self, value: impl IntoVal<T>) {
        self.var().set(value);
    }
}

impl<T: IntegerLane<Unsigned = u32>> Var<T> {
    /// Updates a [global](Global::var), or a part of one, atomically, and returns its previous value.
    #[track_caller]
    pub fn atomic(self, op: AtomicOp, operand: impl IntoVal<T>) -> Val<T> {
        let operands = [operand.into_val().value()];
        Val::from_value(with_builder(|b| b.update_global(op, self.place(), &operands)))
    }

    /// Atomically stores `new` in a [global](Global::var), or a part of one, if it equals `expected`,
    /// and returns its previous value.
    #[track_caller]
    pub fn compare_swap(self, expected: impl IntoVal<T>, new: impl IntoVal<T>) -> Val<T> {
        let (op, operands) = (AtomicOp::CompareSwap, [expected.into_val(), new.into_val()]);
        Val::from_value(with_builder(|b| {
            b.update_global(op, self.place(), &operands.map(Val::value))
        }))
    }
}

impl<T: Element, const RANK: usize> AllocationGlobal<T, RANK> {
    /// The allocation that is bound when the entry starts, to read.
    #[track_caller]
    pub fn gather(&self) -> Gather<T, RANK> {
        Gather::from_buffer(with_builder(|b| b.global_buffer(&self.0, false)))
    }

    /// The allocation that is bound when the entry starts, to write.
    #[track_caller]
    pub fn scatter(&self) -> Scatter<T, RANK> {
        Scatter::from_buffer(with_builder(|b| b.global_buffer(&self.0, true)))
    }

    /// A reference to the global, for an invokable to pass to a [`Call`] or to assign.
    #[track_caller]
    pub fn memory(&self) -> Memory<T> {
        Memory::from_operand(with_builder(|b| b.global_operand(&self.0).map(Some)))
    }
}

impl<T: Texel, const RANK: usize> AllocationGlobal<T, RANK> {
    /// The allocation that is bound when the entry starts, with its mip levels, to sample.
    #[track_caller]
    pub fn texture(&self) -> Texture<T, RANK> {
        Texture::from_buffers(with_builder(|b| b.global_texture(&self.0)))
    }
}

impl ScriptGlobal {
    /// Starts a call of a kernel, reduction or invokable of the script that is bound at that time.
    #[track_caller]
    pub fn call(&self, entry: &str) -> Call {
        with_builder(|b| b.global_operand(&self.0).map(drop));
        Call::of(Some(self.0.index), entry)
    }
}

/// Runs `body` on the element of an [array](super::ScriptBuilder::array) of globals at an index that
/// the kernel computes. The launch fails if it is out of range.
#[track_caller]
pub fn choose<H, R: Outcome>(elements: &[H], index: Val<i32>, body: impl Fn(&H) -> R) -> R {
    let is_inside = index.cast::<u32>().lt(elements.len() as u32);
    with_builder(|b| b.assert(is_inside.value(), "the index is within the array of globals"));
    let slot = R::declare();
    for (element, position) in elements.iter().zip(0..) {
        flow::if_(index.eq(position), || body(element).assign(slot));
    }
    R::take(slot)
}

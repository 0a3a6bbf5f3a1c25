//! An invokable's references to allocations.

use std::marker::PhantomData;

use crate::kernel::{AllocationOperand, RuntimeCall};
use crate::typed::{At, Gather, IntoVal, Scatter, Val, with_builder};
use crate::{BuildErrorKind, Builder, Element, Type, Value};

/// An invokable's reference to cells of `T`: a temporary, an allocation in a global, or one of the
/// invokable's buffers. A [`Call`](super::Call) takes these as sources and targets.
///
/// Each method is a call into the runtime, so a loop over many cells belongs in a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Memory<T>(Option<AllocationOperand>, crate::typed::HandleMarker<T>);

/// `x`, `(x, y)` or `(x, y, z)` as three coordinates, with `rest` for the missing ones.
#[track_caller]
pub(super) fn pad_coordinates<const RANK: usize>(at: impl At<RANK>, rest: i32) -> [Val<i32>; 3] {
    let (given, rest) = (at.coordinates(), Val::new(rest));
    std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(rest))
}

#[track_caller]
fn vector(scalars: [Val<i32>; 3]) -> Value {
    with_builder(|b| b.compose(<[i32; 3]>::ty(), &scalars.map(Val::value)))
}

impl<T: Element> Memory<T> {
    /// An unbound temporary.
    #[track_caller]
    pub fn unbound() -> Self {
        Self::from_operand(with_builder(|b| Ok(Some(b.new_local_operand()))))
    }

    /// A temporary that refers to new, zeroed cells: `width`, `(width, height)` or `(width, height,
    /// depth)` of them. They are freed when the invokable returns or reaches this call again, unless
    /// they have been [assigned](Self::assign) to a longer-lived reference.
    #[track_caller]
    pub fn create<const RANK: usize>(size: impl At<RANK>) -> Self {
        let temporary = Self::unbound();
        temporary.call_runtime(
            |to| RuntimeCall::Create(to, T::ty()),
            vector(pad_coordinates(size, 1)),
            None,
        );
        temporary
    }

    pub(super) fn from_operand(operand: Option<AllocationOperand>) -> Self {
        Self(operand, PhantomData)
    }

    /// Fails if the handle was created outside a build, or after an error.
    pub(super) fn operand(self, builder: &Builder) -> Result<AllocationOperand, crate::BuildError> {
        self.0.ok_or_else(|| builder.error_at_current_site(BuildErrorKind::ForeignHandle))
    }

    #[track_caller]
    fn call_runtime(
        self,
        make_call: impl FnOnce(AllocationOperand) -> RuntimeCall,
        argument: Value,
        result: Option<Type>,
    ) -> Value {
        with_builder(|b| {
            Ok(b.runtime_call(make_call(self.operand(b)?), argument, result)?.unwrap_or_default())
        })
    }

    /// Makes this temporary or global refer to the same cells as `other`. A global cannot keep memory
    /// that is borrowed from the host.
    #[track_caller]
    pub fn assign(self, other: Self) {
        let from = with_builder(|b| other.operand(b).map(Some));
        self.call_runtime(|to| RuntimeCall::Assign(to, from), Val::new(0u8).value(), None);
    }

    /// Unbinds this temporary or global.
    #[track_caller]
    pub fn clear(self) {
        self.call_runtime(|to| RuntimeCall::Assign(to, None), Val::new(0u8).value(), None);
    }

    /// Exchanges the allocations of two temporaries or globals.
    #[track_caller]
    pub fn swap(self, other: Self) {
        let temporary = Self::unbound();
        temporary.assign(self);
        self.assign(other);
        other.assign(temporary);
        temporary.clear();
    }

    /// The width, height and depth; zeros if unbound.
    #[track_caller]
    pub fn size(self) -> [Val<i32>; 3] {
        let size =
            self.call_runtime(RuntimeCall::Size, Val::new(0u8).value(), Some(<[i32; 3]>::ty()));
        Val::<[i32; 3]>::from_value(size).to_array()
    }

    /// Reads a cell. The invokable fails if there is no such cell.
    #[track_caller]
    pub fn read<const RANK: usize>(self, at: impl At<RANK>) -> Val<T> {
        Val::from_value(self.call_runtime(
            RuntimeCall::Read,
            vector(pad_coordinates(at, 0)),
            Some(T::ty()),
        ))
    }

    /// Writes a cell. The invokable fails if there is no such cell.
    #[track_caller]
    pub fn write<const RANK: usize>(self, at: impl At<RANK>, value: impl IntoVal<T>) {
        let ty = Type::structure("Write", [("at", <[i32; 3]>::ty()), ("value", T::ty())]);
        let parts = [vector(pad_coordinates(at, 0)), value.into_val().value()];
        self.call_runtime(RuntimeCall::Write, with_builder(|b| b.compose(ty, &parts)), None);
    }
}

macro_rules! from_buffers {
    ($($buffer:ident)*) => {$(
        impl<T: Element, const RANK: usize> From<$buffer<T, RANK>> for Memory<T> {
            #[track_caller]
            fn from(buffer: $buffer<T, RANK>) -> Self {
                Self::from_operand(with_builder(|b| b.buffer_operand(buffer.buffer()).map(Some)))
            }
        }
    )*};
}

from_buffers!(Gather Scatter);

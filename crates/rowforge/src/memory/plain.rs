//! The element types whose memory kernels may use directly.

use rowforge_ir::Primitive;

use crate::ir::Channel;
use crate::{Alpha, Element, Padded, Rgb565, Sampler, f16};

/// An [`Element`] that kernels read and write in place. Deriving `Element` implements it.
///
/// # Safety
///
/// [`Element::ty`] must always give the true size of `Self`, and the offset and type of every scalar
/// in it. `Self` must be valid whenever those scalars are, and whatever else is in its bytes.
pub unsafe trait Plain: Element {}

macro_rules! plain {
    ($($ty:ty)*) => {$(
        // SAFETY: each type is one scalar, or a transparent wrapper of one with no invariant.
        unsafe impl Plain for $ty {}
    )*};
}

plain!(bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 f16 Rgb565);

// SAFETY: an array is its elements, one after another.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

// SAFETY: `Padded` is a transparent array of four numbers, of which its `Type` lists three.
unsafe impl<T: Plain + Primitive + bytemuck::Pod> Plain for Padded<T> {}

// SAFETY: `Matrix` is a transparent array of arrays of `f32`, and has that array's `Type`.
unsafe impl<const N: usize> Plain for crate::math::Matrix<N> {}

// SAFETY: `Alpha` is a transparent wrapper with no invariant.
unsafe impl<C: Plain + Channel> Plain for Alpha<C> {}

// SAFETY: `Sampler` is six `repr(C)` bytes, each of which may have any value.
unsafe impl Plain for Sampler {}

//! The types of cell that can be reduced.

use std::fmt::Debug;

use crate::typed::{NumberLane, Val};
use crate::{Padded, Plain, f16};

/// An integer, `f16`, `f32` or `f64`.
pub trait Number: Computed + Debug {}

impl<T: Computed + Debug> Number for T {}

/// How kernels compute with a [`Number`]. Users cannot name this, which seals that trait.
pub trait Computed: Plain {
    /// The type itself, or `f32` for `f16`.
    type Lane: NumberLane;

    fn lane(stored: Val<Self>) -> Val<Self::Lane>;
    fn to_lane(self) -> Self::Lane;
    fn from_lane(lane: Self::Lane) -> Self;
}

impl Computed for f16 {
    type Lane = f32;

    fn lane(stored: Val<Self>) -> Val<f32> {
        stored.to_f32()
    }

    fn to_lane(self) -> f32 {
        self.to_f32()
    }

    fn from_lane(lane: f32) -> Self {
        Self::from_f32(lane)
    }
}

macro_rules! computed_as_stored {
    ($($number:ty)*) => {$(
        impl Computed for $number {
            type Lane = Self;

            fn lane(stored: Val<Self>) -> Val<Self> {
                stored
            }

            fn to_lane(self) -> Self {
                self
            }

            fn from_lane(lane: Self) -> Self {
                lane
            }
        }
    )*};
}

computed_as_stored!(i8 i16 i32 i64 u8 u16 u32 u64 f32 f64);

/// A cell of one or more [`Number`]s: a number, an array of them, or a [`Padded`].
#[diagnostic::on_unimplemented(
    message = "there is no ready-made reduction of `{Self}`",
    note = "use a number or an array of numbers, or build a `Reduction`"
)]
pub trait Channels: Plain {
    /// The type of a channel.
    type Number: Number;
    /// An `R` for each channel: `R` itself for a number, else an array.
    type Each<R>;
    /// The number of channels.
    const LEN: usize;

    /// Makes the result for each channel, from its index.
    fn each<R>(make: impl FnMut(usize) -> R) -> Self::Each<R>;
    /// One channel of a cell.
    fn channel(cell: Val<Self>, index: usize) -> Val<Self::Number>;
}

macro_rules! single_channels {
    ($($number:ty)*) => {$(
        impl Channels for $number {
            type Number = Self;
            type Each<R> = R;
            const LEN: usize = 1;

            fn each<R>(mut make: impl FnMut(usize) -> R) -> R {
                make(0)
            }

            fn channel(cell: Val<Self>, _: usize) -> Val<Self> {
                cell
            }
        }
    )*};
}

single_channels!(i8 i16 i32 i64 u8 u16 u32 u64 f16 f32 f64);

impl<T: Number, const N: usize> Channels for [T; N] {
    type Number = T;
    type Each<R> = [R; N];
    const LEN: usize = N;

    fn each<R>(make: impl FnMut(usize) -> R) -> [R; N] {
        std::array::from_fn(make)
    }

    fn channel(cell: Val<Self>, index: usize) -> Val<T> {
        cell.get(index)
    }
}

impl<T: Number + NumberLane + bytemuck::Pod> Channels for Padded<T> {
    type Number = T;
    type Each<R> = [R; 3];
    const LEN: usize = 3;

    fn each<R>(make: impl FnMut(usize) -> R) -> [R; 3] {
        std::array::from_fn(make)
    }

    fn channel(cell: Val<Self>, index: usize) -> Val<T> {
        cell.channels().get(index)
    }
}

/// The type in which kernels compute with the channels of `T`.
pub(super) type Lane<T> = <<T as Channels>::Number as Computed>::Lane;

/// The channels of the current cell, as kernels compute with them.
pub(super) fn input_lanes<T: Channels>() -> impl Iterator<Item = Val<Lane<T>>> {
    let cell = crate::typed::Scope::current().input::<T>("cells");
    (0..T::LEN).map(move |index| T::Number::lane(T::channel(cell, index)))
}

/// Rust's `as`, for types that are parameters.
pub(super) fn cast<A: NumberLane, B: NumberLane>(value: Val<A>) -> Val<B> {
    Val::from_value(value.cast::<B>().value())
}

/// A comparison of two scalars whose type is a parameter.
pub(super) fn holds<L: NumberLane>(comparison: Val<L::With<bool>>) -> Val<bool> {
    Val::from_value(comparison.value())
}

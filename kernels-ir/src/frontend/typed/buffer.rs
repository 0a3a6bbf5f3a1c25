//! Typed random access.

use std::marker::PhantomData;

use super::{
    BufferStorage, HandleMarker, IntegerLane, IntoVal, Operand, Val, library, with_builder,
};
use crate::kernel::Axis;
use crate::op::{AtomicOp, Edge};
use crate::{Buffer, Element, Value};

/// The `i32` coordinates of a cell in `RANK` dimensions: `x`, `(x, y)`, `(x, y, z)` or a vector.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not address a buffer of {RANK} dimensions",
    note = "write `x`, `(x, y)` or `(x, y, z)`, each an `i32` or a `Val<i32>`"
)]
pub trait At<const RANK: usize>: Copy {
    /// The coordinates, x first.
    #[track_caller]
    fn coordinates(self) -> [Val<i32>; RANK];
}

/// Implements a trait like [`At`] for each way to write a position in `$scalar`s.
macro_rules! coordinates {
    ($position:ident $scalar:ident) => {
        impl $position<1> for $scalar {
            fn coordinates(self) -> [Val<$scalar>; 1] {
                [self.into_val()]
            }
        }

        impl $position<1> for Val<$scalar> {
            fn coordinates(self) -> [Val<$scalar>; 1] {
                [self]
            }
        }

        impl<X: IntoVal<$scalar>, Y: IntoVal<$scalar>> $position<2> for (X, Y) {
            fn coordinates(self) -> [Val<$scalar>; 2] {
                [self.0.into_val(), self.1.into_val()]
            }
        }

        impl<X: IntoVal<$scalar>, Y: IntoVal<$scalar>, Z: IntoVal<$scalar>> $position<3>
            for (X, Y, Z)
        {
            fn coordinates(self) -> [Val<$scalar>; 3] {
                [self.0.into_val(), self.1.into_val(), self.2.into_val()]
            }
        }

        impl<const RANK: usize> $position<RANK> for Val<[$scalar; RANK]> {
            fn coordinates(self) -> [Val<$scalar>; RANK] {
                self.to_array()
            }
        }
    };
}

pub(crate) use coordinates;

coordinates!(At i32);

/// Converts `rank` for the dynamic builder. It saturates, so that the builder rejects an excessive
/// rank.
pub(crate) fn rank_byte(rank: usize) -> u8 {
    rank.try_into().unwrap_or(u8::MAX)
}

#[track_caller]
fn values<const RANK: usize>(at: impl At<RANK>) -> [Value; RANK] {
    at.coordinates().map(Val::value)
}

fn along_x<const RANK: usize>(from: impl At<RANK>, distance: usize) -> Val<[i32; RANK]> {
    let mut at = from.coordinates();
    at.iter_mut().take(1).for_each(|x| *x += distance as i32);
    Val::from_array(at)
}

/// A buffer of `T` in `RANK` dimensions that a kernel reads anywhere.
///
/// A read at a constant or uniform distance from the current cell is a plain vector load.
#[derive(Clone, Copy, Debug)]
pub struct Gather<T, const RANK: usize>(BufferStorage, HandleMarker<T>);

/// A buffer of `T` in `RANK` dimensions that a kernel writes anywhere.
#[derive(Clone, Copy, Debug)]
pub struct Scatter<T, const RANK: usize>(BufferStorage, HandleMarker<T>);

macro_rules! shared_methods {
    ($($buffer:ident $reading:literal)*) => {$(
        impl<T: Element, const RANK: usize> $buffer<T, RANK> {
            /// Wraps a buffer of the dynamic builder. Using a buffer of another kind fails the build.
            pub fn from_buffer(buffer: Buffer) -> Self {
                Self::from_storage(BufferStorage::Buffer(buffer))
            }

            pub(crate) fn from_storage(storage: BufferStorage) -> Self {
                Self(storage, PhantomData)
            }

            pub(crate) fn storage(self) -> BufferStorage {
                self.0
            }

            /// This buffer, for the dynamic builder.
            #[track_caller]
            pub fn buffer(self) -> Buffer {
                self.0.buffer()
            }

            /// The size along x.
            #[track_caller]
            pub fn width(self) -> Val<i32> {
                self.0.extent(Axis::X)
            }

            /// The size along y; 1 if there is no such dimension.
            #[track_caller]
            pub fn height(self) -> Val<i32> {
                self.0.extent(Axis::Y)
            }

            /// The size along z; 1 if there is no such dimension.
            #[track_caller]
            pub fn depth(self) -> Val<i32> {
                self.0.extent(Axis::Z)
            }

            #[doc = concat!("Reads a cell. The launch fails if it is outside the buffer.", $reading)]
            #[track_caller]
            pub fn read(self, at: impl At<RANK>) -> Val<T> {
                self.0.read(&values(at))
            }

            /// As [`read`](Self::read), for `N` consecutive cells along x that start at `first`.
            #[track_caller]
            pub fn read_run<const N: usize>(self, first: impl At<RANK>) -> Val<[T; N]> {
                library(|_| Val::from_array(std::array::from_fn(|x| self.read(along_x(first, x)))))
            }
        }
    )*};
}

shared_methods!(Gather "" Scatter " Only a serial kernel may do this.");

impl<T: Element, const RANK: usize> Gather<T, RANK> {
    /// Reads a cell, with `edge` applied to coordinates outside the buffer. Only an empty buffer fails
    /// the launch.
    #[track_caller]
    pub fn read_edge(self, at: impl At<RANK>, edge: Edge) -> Val<T> {
        self.read_edges(at, [edge; RANK])
    }

    /// As [`read_edge`](Self::read_edge), with a rule for each dimension.
    #[track_caller]
    pub fn read_edges(self, at: impl At<RANK>, edges: [Edge; RANK]) -> Val<T> {
        let (buffer, at) = (self.buffer(), values(at));
        Val::from_value(with_builder(|b| b.read_edge(buffer, &at, &edges)))
    }

    /// Reads a cell, or returns `fallback` for coordinates outside the buffer.
    #[track_caller]
    pub fn read_or(self, at: impl At<RANK>, fallback: impl Operand<T>) -> Val<T> {
        let (at, fallback) = (values(at), fallback.operand().value());
        let buffer = self.buffer();
        Val::from_value(with_builder(|b| b.read_or(buffer, &at, fallback)))
    }
}

impl<T: Element, const RANK: usize> Scatter<T, RANK> {
    /// Writes a cell. The launch fails if it is outside the buffer. If several cells of a launch write
    /// the same coordinates, each scalar there gets one of their values.
    #[track_caller]
    pub fn write(self, at: impl At<RANK>, value: impl IntoVal<T>) {
        self.0.write(&values(at), value.into_val());
    }

    /// As [`write`](Self::write), for `N` consecutive cells along x that start at `first`.
    #[track_caller]
    pub fn write_run<const N: usize>(self, first: impl At<RANK>, values: impl IntoVal<[T; N]>) {
        let values = values.into_val();
        library(|_| (0..N).for_each(|x| self.write(along_x(first, x), values.get(x))));
    }
}

impl<T: IntegerLane<Unsigned = u32>, const RANK: usize> Scatter<T, RANK> {
    /// Updates a cell atomically, as a full barrier, and returns its previous value.
    #[track_caller]
    pub fn atomic(self, op: AtomicOp, at: impl At<RANK>, operand: impl IntoVal<T>) -> Val<T> {
        let (at, operand) = (values(at), operand.into_val().value());
        let buffer = self.buffer();
        Val::from_value(with_builder(|b| b.atomic(op, buffer, &at, &[operand])))
    }

    /// Atomically stores `new` in a cell if it equals `expected`, and returns its previous value.
    #[track_caller]
    pub fn compare_swap(
        self,
        at: impl At<RANK>,
        expected: impl IntoVal<T>,
        new: impl IntoVal<T>,
    ) -> Val<T> {
        let (at, operands) = (values(at), [expected.into_val().value(), new.into_val().value()]);
        let buffer = self.buffer();
        Val::from_value(with_builder(|b| b.atomic(AtomicOp::CompareSwap, buffer, &at, &operands)))
    }
}

/// A row of `u32` counters, such as the bins of a histogram. A launch zeroes them first. Each thread
/// has private counters, so this is far faster than atomics.
#[derive(Clone, Copy, Debug)]
pub struct Tally(Buffer, HandleMarker<()>);

impl Tally {
    /// A tally of the dynamic builder.
    pub fn from_buffer(buffer: Buffer) -> Self {
        Self(buffer, PhantomData)
    }

    /// This tally, for the dynamic builder.
    pub fn buffer(self) -> Buffer {
        self.0
    }

    /// The number of counters.
    #[track_caller]
    pub fn width(self) -> Val<i32> {
        Val::wrap(with_builder(|b| b.dim(self.0, Axis::X)))
    }

    /// Adds `amount` to a counter. The launch fails if there is no such counter, or if a count exceeds
    /// `u32::MAX`.
    #[track_caller]
    pub fn add(self, counter: impl At<1>, amount: impl IntoVal<u32>) {
        let (at, amount) = (values(counter), amount.into_val().value());
        with_builder(|b| b.write(self.0, &at, amount));
    }
}

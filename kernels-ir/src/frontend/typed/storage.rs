//! The memory behind a [`Gather`](super::Gather) or a [`Scatter`](super::Scatter).

use super::large_array::get_element;
use super::{Val, with_builder};
use crate::kernel::Axis;
use crate::{Buffer, BuildErrorKind, Element, Place, Type, Value};

/// A buffer of the launch, or an array that a kernel in Rust syntax has coerced to a slice.
#[derive(Clone, Copy, Debug)]
pub enum BufferStorage {
    Buffer(Buffer),
    /// An immutable array and its length.
    Value(Value, u32),
    /// A mutable array and its length.
    Place(Place, u32),
}

impl BufferStorage {
    /// The buffer. The build fails if the storage is an array.
    #[track_caller]
    pub fn buffer(self) -> Buffer {
        let Self::Buffer(buffer) = self else {
            let reason = "a slice of an array can only be indexed and iterated; edge rules, sampling, \
                          atomics and launches need a buffer";
            return with_builder(|b| Err(b.error_at_current_site(BuildErrorKind::Misuse(reason))));
        };
        buffer
    }

    #[track_caller]
    pub fn extent(self, axis: Axis) -> Val<i32> {
        match (self, axis) {
            (Self::Buffer(buffer), _) => Val::wrap(with_builder(|b| b.dim(buffer, axis))),
            (Self::Value(_, len) | Self::Place(_, len), Axis::X) => Val::new(len as i32),
            _ => Val::new(1),
        }
    }

    #[track_caller]
    pub fn read<T: Element>(self, coordinates: &[Value]) -> Val<T> {
        let element = with_builder(|b| match self {
            Self::Buffer(buffer) => b.read(buffer, coordinates),
            Self::Value(array, len) => {
                get_element(b, &Type::array(T::ty(), len), array, coordinates[0])
            }
            Self::Place(array, _) => b.place_index(array, coordinates[0]).and_then(|at| b.get(at)),
        });
        Val::from_value(element)
    }

    #[track_caller]
    pub fn write<T: Element>(self, coordinates: &[Value], value: Val<T>) {
        if let Self::Place(array, _) = self {
            return with_builder(|b| {
                b.place_index(array, coordinates[0]).and_then(|at| b.set(at, value.value()))
            });
        }
        let buffer = self.buffer();
        with_builder(|b| b.write(buffer, coordinates, value.value()));
    }
}

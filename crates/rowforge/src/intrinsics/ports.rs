//! Declaring the images that a kernel reads and writes.

use rowforge_ir::{Buffer, Value};

use super::format::{PixelFormat, PixelLevels};
use super::program::ProgramEntry;
use crate::typed::{Scope, Val, with_builder};
use crate::{Axis, Edge, Type};

pub(super) fn position() -> [Val<i32>; 2] {
    [Scope::current().x(), Scope::current().y()]
}

pub(super) fn declare_input(name: &str, format: PixelFormat) -> Value {
    with_builder(|b| b.input(name, format.ty()))
}

pub(super) fn write_output(cell: Value) {
    with_builder(|b| b.output("output", cell));
}

/// Maps each pixel of `input` to one of `output` or, in place, each pixel of `output`.
pub(super) fn map_pixels(entry: ProgramEntry, format: PixelFormat, map: impl Fn(Value) -> Value) {
    if entry != ProgramEntry::InPlace {
        return write_output(map(declare_input("input", format)));
    }
    let cell = with_builder(|b| b.output_cell("output", format.ty()));
    let mapped = map(with_builder(|b| b.get(cell)));
    with_builder(|b| b.set(cell, mapped));
}

/// An image that a kernel reads at arbitrary coordinates.
#[derive(Clone, Copy)]
pub(super) struct GatherImage {
    pub format: PixelFormat,
    pub buffer: Buffer,
}

impl GatherImage {
    /// Declares the gather buffer `input`.
    pub fn input(format: PixelFormat) -> Self {
        Self::input_as(format, format.ty())
    }

    /// Declares `input` with the element type `cell`, which only [`cell`](Self::cell) can read.
    pub fn input_as(format: PixelFormat, cell: Type) -> Self {
        Self { format, buffer: with_builder(|b| b.gather("input", cell, 2)) }
    }

    pub fn len(self, axis: Axis) -> Val<i32> {
        Val::from_value(with_builder(|b| b.dim(self.buffer, axis)))
    }

    pub fn cell<const RANK: usize>(self, coordinates: [Val<i32>; RANK], edge: Edge) -> Value {
        with_builder(|b| b.read_edge(self.buffer, &coordinates.map(Val::value), &[edge; RANK]))
    }

    pub fn read<const RANK: usize>(self, coordinates: [Val<i32>; RANK], edge: Edge) -> PixelLevels {
        self.format.decode(self.cell(coordinates, edge))
    }
}

//! A kernel's interface: parameters and ports.

use std::sync::Arc;

use super::Variable;
use crate::Type;

/// The source of a parameter's value or of a port's memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Binding {
    /// The caller of the launch.
    Argument,
    /// A script's global: a snapshot of a value for a parameter, or an allocation for a port.
    Global(Arc<Variable>),
    /// The texels of all mip levels of the allocation in a global.
    MipTexels(Arc<Variable>),
    /// The table that has four `i32`s for each mip level of the allocation in a global.
    MipLevels(Arc<Variable>),
    /// The script instance's block of global values, as a row of the port's scalar type.
    GlobalValues,
}

/// A value that the host sets for a whole launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    /// The parameter's name.
    pub name: String,
    /// The parameter's type.
    pub ty: Type,
    /// The byte offset in the parameter block.
    pub offset: u32,
    /// [`Binding::Argument`] or [`Binding::Global`].
    pub binding: Binding,
}

/// Memory that a launch binds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    /// The port's name.
    pub name: String,
    /// The cell type.
    pub ty: Type,
    /// The access that the kernel has.
    pub kind: PortKind,
    /// The source of the memory.
    pub binding: Binding,
}

impl Port {
    /// A port whose memory is an argument of the launch.
    pub fn new(name: impl Into<String>, ty: Type, kind: PortKind) -> Self {
        Self { name: name.into(), ty, kind, binding: Binding::Argument }
    }
}

impl Binding {
    /// The global whose value, allocation or mip levels are bound.
    pub fn variable(&self) -> Option<&Arc<Variable>> {
        match self {
            Self::Global(variable) | Self::MipTexels(variable) | Self::MipLevels(variable) => {
                Some(variable)
            }
            Self::Argument | Self::GlobalValues => None,
        }
    }
}

/// The access that a kernel has to a [`Port`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PortKind {
    /// Reads the current cell.
    Input,
    /// Writes the current cell, and may read it first.
    Output,
    /// Reads any cell of a buffer with this many dimensions.
    Gather(u8),
    /// Writes, or atomically updates, any cell of a buffer with this many dimensions.
    Scatter(u8),
    /// Adds to `u32` counters without reading them, so each thread can use private counters.
    Tally,
}

impl PortKind {
    /// Whether the kernel writes this memory.
    #[inline]
    pub fn is_written(self) -> bool {
        !matches!(self, Self::Input | Self::Gather(_))
    }

    /// The number of coordinates that address a buffer; `None` for an input or output.
    #[inline]
    pub fn rank(self) -> Option<usize> {
        match self {
            Self::Input | Self::Output => None,
            Self::Gather(rank) | Self::Scatter(rank) => Some(rank.into()),
            Self::Tally => Some(1),
        }
    }
}

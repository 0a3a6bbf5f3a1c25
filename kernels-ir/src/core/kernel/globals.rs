//! The globals of a script.

use std::sync::Arc;

use super::{Binding, Port, PortKind};
use crate::{Scalar, Type};

/// A global of a script.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Variable {
    /// The global's name.
    pub name: String,
    /// The index among all of the script's globals, private ones included.
    pub index: usize,
    /// Whether the host may access the global.
    pub is_exported: bool,
    /// The kind and type of its contents.
    pub kind: VariableKind,
}

/// The contents of a [`Variable`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum VariableKind {
    /// A value that each instance stores separately.
    Value {
        /// The value's type.
        ty: Type,
        /// The byte offset in an instance's block of values.
        offset: usize,
    },
    /// A value that is compiled into the code.
    Constant {
        /// The constant's type.
        ty: Type,
        /// The value.
        bytes: Vec<u8>,
    },
    /// A reference to an allocation.
    Allocation {
        /// The cell type.
        cell: Type,
        /// The number of dimensions: 1, 2 or 3.
        rank: u8,
        /// Whether the buffer is empty while the global is unbound. Otherwise an entry that uses it
        /// fails to start.
        is_optional: bool,
    },
    /// A reference to an instance of a script.
    Script,
}

impl Variable {
    /// The type of a value or a constant.
    pub fn value_type(&self) -> Option<&Type> {
        match &self.kind {
            VariableKind::Value { ty, .. } | VariableKind::Constant { ty, .. } => Some(ty),
            _ => None,
        }
    }

    /// The size in bytes of a value or a constant; for an object, that of a reference.
    pub fn size(&self) -> usize {
        self.value_type().map_or(size_of::<usize>(), Type::size)
    }

    /// Whether the global is a constant.
    pub fn is_constant(&self) -> bool {
        matches!(self.kind, VariableKind::Constant { .. })
    }

    /// The ports for the [texels](Binding::MipTexels) and the [table](Binding::MipLevels) of an
    /// allocation's mip levels.
    pub(crate) fn mip_ports(self: &Arc<Self>) -> Option<[Port; 2]> {
        let VariableKind::Allocation { cell, .. } = &self.kind else { return None };
        let [texels, levels] = Port::of_mips(&self.name, cell);
        Some([
            Port { binding: Binding::MipTexels(self.clone()), ..texels },
            Port { binding: Binding::MipLevels(self.clone()), ..levels },
        ])
    }
}

impl std::fmt::Display for VariableKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Value { ty, .. } => write!(f, "a value of type {ty}"),
            Self::Constant { ty, .. } => write!(f, "a constant of type {ty}"),
            Self::Allocation { cell, rank, .. } => write!(f, "a {rank}D allocation of {cell}"),
            Self::Script => write!(f, "a script"),
        }
    }
}

impl Port {
    /// The argument ports for the texels of all mip levels of `image`, and for the table of levels.
    pub(crate) fn of_mips(image: &str, texel: &Type) -> [Self; 2] {
        let parts = [("texels", texel.clone()), ("levels", Type::Vector(Scalar::I32, 4))];
        parts.map(|(part, ty)| Self::new(format!("{image}.{part}"), ty, PortKind::Gather(1)))
    }

    /// The port through which `scalar`s in an instance's block of values are accessed.
    pub(crate) fn of_values(scalar: Scalar) -> Self {
        let port = Self::new(format!("globals<{scalar}>"), scalar.into(), PortKind::Scatter(1));
        Self { binding: Binding::GlobalValues, ..port }
    }
}

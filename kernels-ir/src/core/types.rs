//! The types of cells, parameters and values.

use std::fmt;
use std::sync::Arc;

use crate::Scalar;
use crate::limits::{MAX_DATA_BYTES, MAX_NESTING};

/// The type of a cell, parameter, local or value, with its layout in the host's memory.
///
/// Arithmetic works lane by lane on scalars and on arrays of scalars, which serve as vectors.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// One scalar.
    Scalar(Scalar),
    /// A tightly packed array of scalars: `[f32; 3]` takes 12 bytes.
    Vector(Scalar, u32),
    /// An array of anything but scalars. [`Type::array`] picks between this and `Vector`.
    Array(Arc<Type>, u32),
    /// Named fields at fixed offsets.
    Struct(Arc<StructType>),
}

/// The layout of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StructType {
    /// The name that messages show.
    pub name: String,
    /// The size in bytes, padding included.
    pub size: usize,
    /// The fields, in ascending order of offset.
    pub fields: Vec<Field>,
}

/// One field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// The field's name.
    pub name: String,
    /// The byte offset in the struct.
    pub offset: usize,
    /// The field's type.
    pub ty: Type,
}

/// One scalar inside a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaf {
    /// The scalar's type.
    pub scalar: Scalar,
    /// The byte offset in the outermost type.
    pub offset: u32,
}

/// The scalars of a type that differ only in array indices. Locals are stored by column, so that a
/// run-time index selects among scalars of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column {
    /// The scalar type.
    pub scalar: Scalar,
    /// The number of scalars.
    pub len: u32,
}

impl Type {
    /// The [defect](Self::find_defect) of a type that is too deep to traverse recursively.
    pub(crate) const TOO_DEEP: &str = "it is nested too deeply";

    /// An array of `len` elements.
    pub fn array(element: impl Into<Type>, len: u32) -> Self {
        match element.into() {
            Self::Scalar(scalar) => Self::Vector(scalar, len),
            element => Self::Array(Arc::new(element), len),
        }
    }

    /// A struct with the layout that `#[repr(C)]` gives these fields.
    pub fn structure<N: Into<String>>(
        name: impl Into<String>,
        fields: impl IntoIterator<Item = (N, Type)>,
    ) -> Self {
        let round_up = |size: usize, align| size.checked_next_multiple_of(align).unwrap_or(size);
        let (mut size, mut align) = (0, 1);
        let fields = fields.into_iter().map(|(name, ty)| {
            let offset = round_up(size, ty.align());
            size = offset.saturating_add(ty.size());
            align = align.max(ty.align());
            Field { name: name.into(), offset, ty }
        });
        let fields = fields.collect();
        Self::Struct(Arc::new(StructType {
            name: name.into(),
            size: round_up(size, align),
            fields,
        }))
    }

    /// As `==`, but inlined for scalars and vectors; the derived comparison is a recursive call.
    #[inline(always)]
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => a == b,
            (Self::Vector(a, m), Self::Vector(b, n)) => (a, m) == (b, n),
            (Self::Scalar(_) | Self::Vector(..), _) | (_, Self::Scalar(_) | Self::Vector(..)) => {
                false
            }
            _ => self == other,
        }
    }

    /// The size in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Vector(scalar, len) => scalar.size().saturating_mul(*len as usize),
            Self::Array(element, len) => element.size().saturating_mul(*len as usize),
            Self::Struct(layout) => layout.size,
        }
    }

    /// The size of the largest scalar inside.
    pub fn align(&self) -> usize {
        match self {
            Self::Scalar(scalar) | Self::Vector(scalar, _) => scalar.size(),
            Self::Array(element, _) => element.align(),
            // Fields can share their types, so there may be too many to visit. The verifier rejects
            // this size.
            Self::Struct(layout) if !(1..=MAX_DATA_BYTES).contains(&layout.size) => 1,
            Self::Struct(layout) => layout.fields.iter().map(|f| f.ty.align()).max().unwrap_or(1),
        }
    }

    /// The scalar of a scalar or a vector.
    pub fn lane(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) | Self::Vector(scalar, _) => Some(*scalar),
            _ => None,
        }
    }

    /// A scalar or vector of the same length, with elements of type `scalar`.
    pub fn with_lane(&self, scalar: Scalar) -> Self {
        match self {
            Self::Vector(_, len) => Self::Vector(scalar, *len),
            _ => Self::Scalar(scalar),
        }
    }

    /// The element type and length of a vector or array.
    pub fn elements(&self) -> Option<(Type, u32)> {
        match self {
            Self::Vector(scalar, len) => Some((Self::Scalar(*scalar), *len)),
            Self::Array(element, len) => Some((Type::clone(element), *len)),
            _ => None,
        }
    }

    /// The fields of a struct; none for any other type.
    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Struct(layout) => &layout.fields,
            _ => &[],
        }
    }

    /// The number of elements or fields directly inside.
    pub(crate) fn part_count(&self) -> usize {
        self.elements().map_or(self.fields().len(), |(_, len)| len as usize)
    }

    /// The number of scalars inside.
    pub fn leaf_count(&self) -> usize {
        match self {
            Self::Scalar(_) => 1,
            Self::Vector(_, len) => *len as usize,
            Self::Array(element, len) => element.leaf_count().saturating_mul(*len as usize),
            Self::Struct(layout) => layout.fields.iter().map(|field| field.ty.leaf_count()).sum(),
        }
    }

    /// Every scalar inside, in ascending order of offset.
    pub fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        self.visit_leaves(&mut |leaf, _, _| leaves.push(leaf));
        leaves
    }

    /// Calls `visit` with every scalar inside, the index of its column and its row in that column.
    #[doc(hidden)]
    pub fn visit_leaves(&self, visit: &mut dyn FnMut(Leaf, usize, u32)) {
        self.visit_from(0, 0, 0, visit);
    }

    /// Returns the column after this type's last.
    fn visit_from(
        &self,
        offset: usize,
        column: usize,
        row: u32,
        visit: &mut dyn FnMut(Leaf, usize, u32),
    ) -> usize {
        if let Self::Scalar(scalar) = *self {
            visit(Leaf { scalar, offset: offset as u32 }, column, row);
            column + 1
        } else if let Some((element, len)) = self.elements() {
            (0..len).fold(column, |_, index| {
                let offset = offset + index as usize * element.size();
                element.visit_from(offset, column, row * len + index, visit)
            })
        } else {
            self.fields().iter().fold(column, |column, field| {
                field.ty.visit_from(offset + field.offset, column, row, visit)
            })
        }
    }

    /// The columns, in field order.
    #[doc(hidden)]
    pub fn columns(&self) -> Vec<Column> {
        match self {
            Self::Scalar(scalar) => vec![Column { scalar: *scalar, len: 1 }],
            Self::Vector(scalar, len) => vec![Column { scalar: *scalar, len: *len }],
            Self::Array(element, len) => {
                let repeat =
                    |column: Column| Column { len: column.len.saturating_mul(*len), ..column };
                element.columns().into_iter().map(repeat).collect()
            }
            Self::Struct(layout) => layout.fields.iter().flat_map(|f| f.ty.columns()).collect(),
        }
    }

    /// The byte offset of each column, if the columns are packed consecutively.
    #[doc(hidden)]
    pub fn column_offsets(&self) -> Vec<usize> {
        let sizes =
            self.columns().into_iter().map(|column| column.scalar.size() * column.len as usize);
        sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size))).collect()
    }

    /// Whether every bit pattern is a value of this type, so that kernels may write it.
    pub fn accepts_any_bits(&self) -> bool {
        self.columns().iter().all(|column| column.scalar != Scalar::Bool)
    }

    /// The reason why this type is invalid, if it is.
    pub(crate) fn find_defect(&self, depth: usize) -> Option<&'static str> {
        if depth > MAX_NESTING {
            return Some(Self::TOO_DEEP);
        }
        let inner = match self {
            Self::Scalar(_) => None,
            Self::Vector(_, 0) | Self::Array(_, 0) => Some("an array needs at least one element"),
            Self::Vector(..) => None,
            Self::Array(element, _) if matches!(**element, Self::Scalar(_)) => {
                Some("an array of scalars is a `Type::Vector`")
            }
            Self::Array(element, _) => element.find_defect(depth + 1),
            Self::Struct(layout) if layout.size > MAX_DATA_BYTES => None,
            Self::Struct(layout) => layout.find_defect(depth),
        };
        inner.or_else(|| (self.size() > MAX_DATA_BYTES).then_some("it is larger than 16 MiB"))
    }
}

impl StructType {
    fn find_defect(&self, depth: usize) -> Option<&'static str> {
        let mut end = 0;
        for field in &self.fields {
            if let Some(find_defect) = field.ty.find_defect(depth + 1) {
                return Some(find_defect);
            }
            if field.offset < end {
                return Some("its fields overlap or are out of order");
            }
            if !(field.offset | self.size).is_multiple_of(field.ty.align()) {
                return Some("a field is not aligned");
            }
            end = field.offset.saturating_add(field.ty.size());
        }
        match end {
            0 => Some("a struct needs at least one field"),
            _ => (end > self.size).then_some("a field extends past the struct's size"),
        }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Vector(scalar, len) => write!(f, "[{scalar}; {len}]"),
            Self::Array(element, len) => write!(f, "[{element}; {len}]"),
            Self::Struct(layout) => write!(f, "{}", layout.name.escape_debug()),
        }
    }
}

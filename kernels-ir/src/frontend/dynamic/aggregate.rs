//! Construction of vectors, arrays and structs, and access to their parts.

use super::{BuildResult, Builder, Contents, Result, Scalars, Value};
use crate::core::error::{expect_count, unsupported};
use crate::kernel::{FaultKind, ValueId};
use crate::op::BinaryOp;
use crate::{BuildErrorKind, Scalar, Type};

/// The location of a field or element in its parent.
pub(super) struct Part {
    pub ty: Type,
    pub offset: usize,
    /// The index of the part's first scalar.
    pub first_leaf: usize,
}

fn no_such_part(ty: &Type, part: impl ToString) -> BuildErrorKind {
    BuildErrorKind::NoSuchPart { ty: ty.clone(), part: part.to_string() }
}

pub(super) fn part_of(ty: &Type, index: usize) -> BuildResult<Part> {
    if index >= ty.part_count() {
        return Err(no_such_part(ty, index));
    }
    Ok(match ty.elements() {
        Some((ty, _)) => {
            Part { offset: index * ty.size(), first_leaf: index * ty.leaf_count(), ty }
        }
        None => {
            let (before, field) = (&ty.fields()[..index], &ty.fields()[index]);
            let first_leaf = before.iter().map(|field| field.ty.leaf_count()).sum();
            Part { ty: field.ty.clone(), offset: field.offset, first_leaf }
        }
    })
}

pub(super) fn field_index(ty: &Type, name: &str) -> BuildResult<usize> {
    ty.fields().iter().position(|field| field.name == name).ok_or_else(|| no_such_part(ty, name))
}

impl Builder {
    /// A vector, array or struct of type `ty`, from its elements or fields in order.
    #[track_caller]
    pub fn compose(&mut self, ty: Type, parts: &[Value]) -> Result<Value> {
        self.call(|b| {
            b.check_splittable(&ty)?;
            if let Type::Scalar(_) = ty {
                return Err(unsupported("composing", &ty));
            }
            expect_count("parts", ty.part_count(), parts.len())?;
            let (element, mut scalars) =
                (ty.elements().map(|(element, _)| element), Scalars::new());
            for (index, &part) in parts.iter().enumerate() {
                let expected = element.as_ref().unwrap_or_else(|| &ty.fields()[index].ty);
                scalars.extend(b.scalars_of(part, expected, "a part")?);
            }
            Ok(b.value(ty, scalars))
        })
    }

    /// An array of `len` copies of `element`.
    #[track_caller]
    pub fn splat(&mut self, element: Value, len: u32) -> Result<Value> {
        self.call(|b| {
            let ty = Type::array(b.ty(element)?, len);
            b.check_splittable(&ty)?;
            let scalars = b.scalars(element)?.repeat(len as usize);
            Ok(b.value(ty, scalars.into()))
        })
    }

    /// The element or field of `whole` at a build-time `index`.
    #[track_caller]
    pub fn part(&mut self, whole: Value, index: usize) -> Result<Value> {
        self.call(|b| b.extract(whole, index))
    }

    /// The field of a struct with this name.
    #[track_caller]
    pub fn field(&mut self, whole: Value, name: &str) -> Result<Value> {
        self.call(|b| b.extract(whole, field_index(&b.ty(whole)?, name)?))
    }

    /// The element at an index of any integer type. The launch fails if it is out of range.
    #[track_caller]
    pub fn index(&mut self, array: Value, index: Value) -> Result<Value> {
        self.call(|b| {
            let (ty, contents) = b.entry(array)?;
            let (element, len) = ty.elements().ok_or_else(|| unsupported("indexing", &ty))?;
            let position = b.checked_index(index, len)?;
            if let Some(position) =
                b.constant_integer(position).filter(|&position| position < len.into())
            {
                return b.extract(array, position as usize);
            }
            let Contents::Stored { space, offset, index: outer } = contents else {
                let copy = b.indexable_copy(array)?;
                let element = b.place_at(copy, position)?;
                return b.load_place(element);
            };
            let bytes = b.element_offset(outer, position, element.size())?;
            Ok(b.add_value(element, Contents::Stored { space, offset, index: Some(bytes) }))
        })
    }

    /// The lanes of a vector that `pattern` names with the letters `xyzw` or `rgba`, such as
    /// `"bgr"`. One letter gives a scalar.
    #[track_caller]
    pub fn swizzle(&mut self, vector: Value, pattern: &str) -> Result<Value> {
        self.call(|b| {
            let ty = b.ty(vector)?;
            let Type::Vector(scalar, _) = ty else { return Err(unsupported("a swizzle", &ty)) };
            let lanes = b.scalars(vector)?;
            let lane = |letter| lanes.get("xyzw".find(letter).or("rgba".find(letter))?).copied();
            let chosen = pattern.chars().map(lane).collect::<Option<Scalars>>();
            let chosen = chosen.filter(|chosen| (1..=4).contains(&chosen.len()));
            let chosen = chosen.ok_or_else(|| no_such_part(&ty, pattern))?;
            let len = chosen.len() as u32;
            Ok(b.value(if len == 1 { scalar.into() } else { Type::Vector(scalar, len) }, chosen))
        })
    }

    fn extract(&mut self, whole: Value, index: usize) -> BuildResult<Value> {
        let (ty, contents) = self.entry(whole)?;
        let part = part_of(&ty, index)?;
        let contents = match contents {
            Contents::Scalars(scalars) => {
                Contents::Scalars(scalars[part.first_leaf..][..part.ty.leaf_count()].into())
            }
            Contents::Stored { space, offset, index } => {
                Contents::Stored { space, offset: offset + part.offset as u32, index }
            }
        };
        Ok(self.add_value(part.ty, contents))
    }

    /// The `u32` offset of the element, of `size` bytes, at `position` of an array that starts at `outer`.
    pub(super) fn element_offset(
        &mut self,
        outer: Option<ValueId>,
        position: ValueId,
        size: usize,
    ) -> BuildResult<ValueId> {
        let size = self.literal(Scalar::U32, size as u64)?;
        let bytes = self.emit_binary(BinaryOp::Mul, position, size)?;
        outer.map_or(Ok(bytes), |outer| self.emit_binary(BinaryOp::Add, outer, bytes))
    }

    /// `index` as a `u32`, after a check that it is below `len`.
    pub(super) fn checked_index(&mut self, index: Value, len: u32) -> BuildResult<ValueId> {
        let index = self.integer(index, "an index")?;
        if self.constant_integer(index).is_none_or(|known| !(0..len.into()).contains(&known)) {
            let len = self.literal(Scalar::U32, len.into())?;
            let holds = self.is_below(index, len)?;
            self.check(holds, FaultKind::OutOfRange("array".into()), &[index, len]);
        }
        self.convert_scalar(index, Scalar::U32)
    }
}

//! Mutable locals, and their fields and elements.

use smallvec::SmallVec;

use super::aggregate::{field_index, part_of};
use super::global_part::GlobalPart;
use super::{BuildResult, Builder, Handle, Result, Scalars, Value};
use crate::core::error::unsupported;
use crate::core::verify::{check_limit, check_type};
use crate::id::Id;
use crate::kernel::*;
use crate::limits::MAX_LOCAL_BYTES;
use crate::op::BinaryOp;
use crate::{BuildErrorKind, Scalar, Type};

/// An assignable location in a [`Builder`]: a local, an output cell, an accumulator, a global, or a
/// field or element of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place(pub(super) Handle);

#[derive(Clone, Debug)]
pub(super) struct PlaceData {
    ty: Type,
    /// The local that holds the type's first column. The others follow it.
    first_column: usize,
    /// The row-major index of this element across all enclosing arrays.
    row: ValueId,
    /// The location instead, if the place is in a global.
    global: Option<GlobalPart>,
}

impl Builder {
    /// A mutable local that starts as `initial`.
    #[track_caller]
    pub fn local(&mut self, initial: Value) -> Result<Place> {
        self.call(|b| b.new_local(initial))
    }

    /// A mutable local that starts as zeros.
    #[track_caller]
    pub fn zeroed_local(&mut self, ty: impl Into<Type>) -> Result<Place> {
        self.call(|b| b.declare(ty.into(), None))
    }

    /// One of the accumulators of a kernel that is part of a [`Reduction`](crate::Reduction).
    #[track_caller]
    #[doc(hidden)]
    pub fn accumulator(
        &mut self,
        operand: AccumulatorOperand,
        ty: impl Into<Type>,
    ) -> Result<Place> {
        self.call(|b| {
            let ty = ty.into();
            let mut operands = b.kernel.locals.values().filter_map(|local| local.accumulator);
            if operands.any(|(declared, _)| declared == operand) {
                return Err(BuildErrorKind::Misuse("the accumulator is declared twice"));
            }
            check_type(&ty)?;
            if let Some(expected) = b.kernel.accumulator.clone().filter(|first| *first != ty) {
                let what = "the second accumulator".to_owned();
                return Err(BuildErrorKind::TypeMismatch { what, expected, found: ty });
            }
            let place = b.declare(ty.clone(), Some(operand))?;
            b.kernel.accumulator = Some(ty);
            if operand == AccumulatorOperand::Other {
                b.kernel.role = Role::Combiner;
            }
            Ok(place)
        })
    }

    /// The current value of `place`.
    #[track_caller]
    pub fn get(&mut self, place: Place) -> Result<Value> {
        self.call(|b| b.load_place(place))
    }

    /// Assigns to a place.
    #[track_caller]
    pub fn set(&mut self, place: Place, value: Value) -> Result<()> {
        self.call(|b| b.store_place(place, value, false))
    }

    /// The element or field of `whole` at a build-time `index`.
    #[track_caller]
    pub fn place_part(&mut self, whole: Place, index: usize) -> Result<Place> {
        self.call(|b| b.narrow(whole, index))
    }

    /// The field of a place with this name.
    #[track_caller]
    pub fn place_field(&mut self, whole: Place, name: &str) -> Result<Place> {
        self.call(|b| b.narrow(whole, field_index(&b.place(whole)?.ty, name)?))
    }

    /// The element of a place at an index of any integer type. The launch fails if it is out of
    /// range.
    #[track_caller]
    pub fn place_index(&mut self, array: Place, index: Value) -> Result<Place> {
        self.call(|b| {
            let ty = b.place(array)?.ty;
            let (_, len) = ty.elements().ok_or_else(|| unsupported("indexing", &ty))?;
            let position = b.checked_index(index, len)?;
            b.place_at(array, position)
        })
    }

    fn place(&self, place: Place) -> BuildResult<PlaceData> {
        Ok(self.places[self.resolve_handle(place.0)?].clone())
    }

    fn add_place(&mut self, data: PlaceData) -> Place {
        self.places.push(data);
        Place(self.handle(self.places.len() - 1))
    }

    pub(super) fn global_place(&mut self, ty: Type, part: GlobalPart) -> BuildResult<Place> {
        let row = self.literal(Scalar::U32, 0)?;
        Ok(self.add_place(PlaceData { ty, first_column: 0, row, global: Some(part) }))
    }

    pub(super) fn global_part(&self, place: Place) -> BuildResult<(Type, GlobalPart)> {
        let PlaceData { ty, global, .. } = self.place(place)?;
        Ok((ty, global.ok_or(BuildErrorKind::Misuse("an atomic update needs a global"))?))
    }

    fn declare(&mut self, ty: Type, operand: Option<AccumulatorOperand>) -> BuildResult<Place> {
        check_type(&ty)?;
        check_limit(ty.size(), MAX_LOCAL_BYTES, "bytes of local arrays")?;
        let (first_column, row) = (self.kernel.locals.len(), self.literal(Scalar::U32, 0)?);
        for (column, index) in ty.columns().into_iter().zip(0..) {
            let accumulator = operand.map(|operand| (operand, index));
            let local = Local { ty: column.scalar, len: column.len, accumulator };
            let local = self.kernel.locals.push(local);
            if operand.is_none() {
                self.push(Stmt::Declare(local));
            }
        }
        Ok(self.add_place(PlaceData { ty, first_column, row, global: None }))
    }

    pub(super) fn new_local(&mut self, initial: Value) -> BuildResult<Place> {
        let place = self.declare(self.ty(initial)?, None)?;
        self.store_place(place, initial, true)?;
        Ok(place)
    }

    fn narrow(&mut self, whole: Place, index: usize) -> BuildResult<Place> {
        let PlaceData { ty, first_column, row, global } = self.place(whole)?;
        let part = part_of(&ty, index)?;
        if let Some(global) = global {
            return self.global_place(part.ty, global.advanced(part.offset));
        }
        if ty.elements().is_some() {
            let position = self.literal(Scalar::U32, index as u64)?;
            return self.place_at(whole, position);
        }
        let before: usize = ty.fields()[..index].iter().map(|f| f.ty.columns().len()).sum();
        Ok(self.add_place(PlaceData {
            ty: part.ty,
            first_column: first_column + before,
            row,
            global: None,
        }))
    }

    /// The element at a `u32` position that needs no check.
    pub(super) fn place_at(&mut self, array: Place, position: ValueId) -> BuildResult<Place> {
        let PlaceData { ty, first_column, row, global } = self.place(array)?;
        let (element, len) = ty.elements().ok_or_else(|| unsupported("indexing", &ty))?;
        if let Some(global) = global {
            let part = self.global_element(global, element.size(), position)?;
            return self.global_place(element, part);
        }
        let row = self.nested_row(row, len, position)?;
        Ok(self.add_place(PlaceData { ty: element, first_column, row, global: None }))
    }

    fn nested_row(&mut self, outer: ValueId, len: u32, inner: ValueId) -> BuildResult<ValueId> {
        match (self.constant_integer(outer), len) {
            (Some(0), _) => Ok(inner),
            (_, 1) => Ok(outer),
            _ => {
                let len = self.literal(Scalar::U32, len.into())?;
                let start = self.emit_binary(BinaryOp::Mul, outer, len)?;
                self.emit_binary(BinaryOp::Add, start, inner)
            }
        }
    }

    /// The slot of each scalar of a place.
    fn slots(&mut self, place: &PlaceData) -> BuildResult<SmallVec<Slot, 4>> {
        self.check_splittable(&place.ty)?;
        let (columns, mut cells) = (place.ty.columns(), Vec::new());
        place.ty.visit_leaves(&mut |_, column, row| cells.push((column, row)));
        let slot = |(column, row): (usize, u32)| {
            let row = self.literal(Scalar::U32, row.into())?;
            let index = self.nested_row(place.row, columns[column].len, row)?;
            Ok(Slot { local: LocalId::new(place.first_column + column), index })
        };
        cells.into_iter().map(slot).collect()
    }

    pub(super) fn load_place(&mut self, place: Place) -> BuildResult<Value> {
        let place = self.place(place)?;
        if let Some(part) = &place.global {
            return self.load_global(place.ty, part);
        }
        let slots = self.slots(&place)?.into_iter();
        let get = |slot: Slot| self.emit(Op::Get(slot), self.kernel.locals[slot.local].ty);
        let scalars = slots.map(get).collect::<BuildResult<Scalars>>()?;
        Ok(self.value(place.ty, scalars))
    }

    pub(super) fn store_place(
        &mut self,
        place: Place,
        value: Value,
        is_zeroed: bool,
    ) -> BuildResult<()> {
        let place = self.place(place)?;
        let scalars = self.scalars_of(value, &place.ty, "the assigned value")?;
        if let Some(part) = &place.global {
            return self.store_global(&place.ty, part, scalars);
        }
        for (slot, scalar) in self.slots(&place)?.into_iter().zip(scalars) {
            if !is_zeroed || self.kernel.values[scalar].op != Op::Const(0) {
                self.push(Stmt::Set(slot, scalar));
            }
        }
        Ok(())
    }
}

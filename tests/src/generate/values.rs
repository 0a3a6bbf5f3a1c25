//! Values that need no arithmetic: constants, values in scope, and their parts.

use fastrand::Rng;
use rowforge::math::Function;
use rowforge::{Axis, BinaryOp, CompareOp, Element, Rgb565, Scalar, Type, f16};
use rowforge_ir::{Place, Value};

use super::generator::{BuildResult, KernelGenerator};
use crate::{Chooser, edge_values};

/// The types of the elements or fields of `ty`.
pub fn part_types(ty: &Type) -> Vec<Type> {
    match ty.elements() {
        Some((element, len)) => vec![element; len as usize],
        None => ty.fields().iter().map(|field| field.ty.clone()).collect(),
    }
}

/// Whether `ty` is a scalar, or a vector of 2 to 4.
pub fn is_lanes(ty: &Type) -> bool {
    matches!(ty, Type::Scalar(_) | Type::Vector(_, 2..=4))
}

impl KernelGenerator<'_> {
    pub fn constant(&mut self, ty: &Type) -> BuildResult {
        let (mut rng, is_edge_value, is_splat) =
            (Rng::with_seed(self.key()), self.one_in(2), !self.one_in(3));
        let (source, first) =
            (if is_edge_value { edge_values::any } else { edge_values::small }, rng.clone());
        let is_splat = is_splat && is_lanes(ty);
        let bytes = edge_values::bytes(ty, |scalar| match is_splat {
            true => source(scalar, &mut first.clone()),
            false => source(scalar, &mut rng),
        });
        self.b.constant_from_bytes(ty.clone(), &bytes)
    }

    /// A coordinate or a size.
    pub fn position(&mut self) -> BuildResult {
        let x = if self.is_uniform { Axis::Y } else { Axis::X };
        match self.weighted(&[
            (6, x),
            (3, Axis::Y),
            (1, Axis::Z),
            (1, Axis::Array0),
            (1, Axis::Level),
        ]) {
            axis if axis != Axis::Level && self.one_in(5) => self.b.extent(axis),
            axis => self.b.coord(axis),
        }
    }

    /// An `i32` parameter that is near zero.
    pub fn small_param(&mut self) -> BuildResult {
        let name = self.pick(&["small_a", "small_b"]);
        self.b.param(name, Scalar::I32)
    }

    /// A value in scope, of any type. Prefers the `expected` type.
    pub fn in_scope(&mut self, expected: &Type, depth: u32) -> BuildResult {
        let (key, is_uniform) = (self.key(), self.is_uniform);
        let has_places = u32::from(!self.places.0.is_empty());
        let source =
            self.weighted(&[(6, 0), (if is_uniform { 1 } else { 5 } * has_places, 1), (1, 2)]);
        if source == 1 {
            let (place, _) = self.place(depth)?;
            return self.b.get(place);
        }
        let fitting = |g: &mut Self, requires_type: bool| {
            let types: Vec<_> = g
                .values
                .0
                .iter()
                .map(|(_, known)| (known.value, g.b.type_of(known.value)))
                .collect();
            let is_selected = |value| types.contains(&(value, Ok(expected.clone())));
            g.values.find(key, |known| {
                known.is_uniform >= is_uniform && (!requires_type || is_selected(known.value))
            })
        };
        let requires_type = self.one_in(2);
        match fitting(self, requires_type).or_else(|| fitting(self, false)).filter(|_| source == 0)
        {
            Some(known) => Ok(known.value),
            None => self.position(),
        }
    }

    /// A place that is in scope, or a part of one. There must be one.
    pub fn place(&mut self, depth: u32) -> BuildResult<(Place, Type)> {
        let key = self.key();
        let (place, ty) = self.places.find(key, |_| true).expect("a place");
        self.part_of_place(place, ty, depth)
    }

    pub fn part_of_place(
        &mut self,
        mut place: Place,
        mut ty: Type,
        depth: u32,
    ) -> BuildResult<(Place, Type)> {
        while !matches!(ty, Type::Scalar(_)) && (self.one_in(2) || ty.leaf_count() > 8) {
            let mut parts = part_types(&ty);
            let at = self.up_to(parts.len() - 1);
            place = match self.dynamic_index(&ty, depth)? {
                Some(index) => self.b.place_index(place, index)?,
                None => self.b.place_part(place, at)?,
            };
            ty = parts.swap_remove(at);
        }
        Ok((place, ty))
    }

    fn dynamic_index(&mut self, ty: &Type, depth: u32) -> BuildResult<Option<Value>> {
        match ty.elements() {
            Some((_, len)) if self.one_in(if len > 4 { 1 } else { 4 }) && depth > 0 => {
                self.index(len, depth - 1).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// An integer below `len`, unless the kernel may fault.
    pub fn index(&mut self, len: u32, depth: u32) -> BuildResult {
        let scalar = Some(self.integer_type()).filter(|ty| ty.bounds().1 >= len.into());
        let any = self.value(&scalar.unwrap_or(Scalar::I32).into(), depth)?;
        let unsigned = self.b.cast(any, scalar.unwrap_or(Scalar::I32).unsigned())?;
        let index = match self.weighted(&[(2, 0), (2, 1), (1, 2), (self.features.faults, 3)]) {
            0 => self.binary_imm(BinaryOp::And, any, (1 << len.ilog2()) - 1),
            1 => self.binary_imm(BinaryOp::Rem, unsigned, len),
            2 => self.binary_imm(BinaryOp::Min, unsigned, len - 1),
            _ => Ok(any),
        };
        self.next_source_line();
        index
    }

    /// Converts any `value` to the scalar or vector type `ty`.
    pub fn adapt(&mut self, value: Value, ty: &Type, depth: u32) -> BuildResult {
        let (from, to) = (self.b.type_of(value)?, ty.lane().expect("a scalar or a vector"));
        let lanes = match (&from, ty) {
            (Type::Scalar(_), _) => value,
            (&Type::Vector(_, have @ 2..=4), &Type::Vector(_, len)) => {
                let shuffles = self.one_in(5) || have != len;
                let letter = |_| b"xyzw"[self.up_to(have as usize - 1)] as char;
                let pattern: String = (0..len * u32::from(shuffles)).map(letter).collect();
                if shuffles { self.b.swizzle(value, &pattern)? } else { value }
            }
            _ if [f16::ty(), Rgb565::ty()].contains(&from) => {
                let unpacked = self.b.math(Function::ToF32, &[value])?;
                return self.adapt(unpacked, ty, depth);
            }
            _ => {
                let at = self.up_to(part_types(&from).len() - 1);
                let part = match self.dynamic_index(&from, depth)? {
                    Some(index) => self.b.index(value, index)?,
                    None => self.b.part(value, at)?,
                };
                return self.adapt(part, ty, depth);
            }
        };
        let lanes = match self.b.type_of(lanes)?.lane() {
            Some(from) if to == Scalar::Bool && from != to => {
                let (op, limit) = (self.pick(&CompareOp::ALL), self.pick(&[1, 0, 3, 40, 100]));
                self.compare_imm(op, lanes, limit)?
            }
            _ => self.b.cast(lanes, to)?,
        };
        match (self.b.type_of(lanes)?, ty) {
            (Type::Scalar(_), &Type::Vector(_, len)) => self.b.splat(lanes, len),
            _ => Ok(lanes),
        }
    }
}

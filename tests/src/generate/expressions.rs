//! Expressions of a given type.

use rowforge::math::Function;
use rowforge::{BinaryOp, CompareOp, Element, Scalar, Type, UnaryOp, f16};
use rowforge_ir::Value;

use super::generator::{BuildResult, KernelGenerator};
use super::values::{is_lanes, part_types};
use crate::{Chooser, host};

#[derive(Clone, Copy)]
enum ExpressionKind {
    InScope,
    Constant,
    Binary,
    Unary,
    Compare,
    Select,
    Cast,
    Bitcast,
    Bounded,
    MulAdd,
    Compose,
    Table,
    Maths,
    Read,
    Sample,
    Call,
}

impl KernelGenerator<'_> {
    /// An expression of type `ty`, at most `depth` operations deep.
    pub fn value(&mut self, ty: &Type, depth: u32) -> BuildResult {
        self.nested(|g| {
            let is_uniform = g.one_in(8);
            g.uniform_if(is_uniform, |g| match ty.lane().filter(|_| is_lanes(ty)) {
                Some(scalar) => g.lanes(ty, scalar, depth),
                None => g.aggregate(ty, depth),
            })
        })
    }

    /// A `bool`, which is often the same for a whole row.
    pub fn condition(&mut self) -> BuildResult {
        let is_uniform = self.one_in(4);
        self.uniform_if(is_uniform, |g| g.value(&Scalar::Bool.into(), g.depth))
    }

    fn aggregate(&mut self, ty: &Type, depth: u32) -> BuildResult {
        let whole = self.in_scope(ty, 0)?;
        match self.weighted(&[
            (3, ExpressionKind::InScope),
            (1, ExpressionKind::Constant),
            (depth.min(1), ExpressionKind::Select),
            (3, ExpressionKind::Compose),
        ]) {
            ExpressionKind::InScope if self.b.type_of(whole)? == *ty => Ok(whole),
            ExpressionKind::Constant => self.constant(ty),
            ExpressionKind::Select => self.select(ty, &Scalar::Bool.into(), depth - 1),
            _ if *ty == f16::ty() => {
                let number = self.value(&Scalar::F32.into(), depth)?;
                self.call_maths(Function::ToF16, &[number])
            }
            _ => self.compose(ty, depth.saturating_sub(1)),
        }
    }

    fn compose(&mut self, ty: &Type, depth: u32) -> BuildResult {
        let depth = if ty.leaf_count() > 8 { depth.min(1) } else { depth };
        let parts = part_types(ty)
            .iter()
            .map(|part| self.value(part, depth))
            .collect::<BuildResult<Vec<_>>>()?;
        self.b.compose(ty.clone(), &parts)
    }

    fn select(&mut self, ty: &Type, mask: &Type, depth: u32) -> BuildResult {
        let (then, otherwise) = (self.value(ty, depth)?, self.value(ty, depth)?);
        let condition = self.value(mask, depth.max(1))?;
        self.b.select(condition, then, otherwise)
    }

    fn lanes(&mut self, ty: &Type, scalar: Scalar, depth: u32) -> BuildResult {
        let (deep, is_bool) = (depth.min(1), u32::from(scalar == Scalar::Bool));
        let (number, features, below) =
            (deep - deep * is_bool, &self.features, depth.saturating_sub(1));
        let forms = [
            (6, ExpressionKind::InScope),
            (2 - is_bool * deep, ExpressionKind::Constant),
            (6 * (deep + number), ExpressionKind::Binary),
            (3 * deep, ExpressionKind::Unary),
            (24 * deep * is_bool, ExpressionKind::Compare),
            (3 * number + is_bool * (depth / 2).min(1), ExpressionKind::Select),
            (4 * number, ExpressionKind::Cast),
            (number, ExpressionKind::Bitcast),
            (3 * number, ExpressionKind::Bounded),
            (2 * deep * u32::from(scalar.is_float()), ExpressionKind::MulAdd),
            (2 * deep * u32::from(ty.elements().is_some()), ExpressionKind::Compose),
            (deep * features.aggregates, ExpressionKind::Table),
            (6 * deep * features.maths, ExpressionKind::Maths),
            (5 * features.buffers * deep, ExpressionKind::Read),
            (features.buffers * features.maths * deep, ExpressionKind::Sample),
            (2 * deep * features.calls, ExpressionKind::Call),
        ];
        let any = match self.weighted(&forms) {
            ExpressionKind::InScope => self.in_scope(ty, depth)?,
            ExpressionKind::Constant => self.constant(ty)?,
            ExpressionKind::Binary => {
                let left = self.value(ty, below)?;
                self.binary(left, below)?
            }
            ExpressionKind::Unary => {
                let ops: Vec<_> =
                    UnaryOp::ALL.into_iter().filter(|op| op.accepts(scalar)).collect();
                let (op, operand) = (self.pick(&ops), self.value(ty, below)?);
                self.b.unary(op, operand)?
            }
            ExpressionKind::Compare => {
                let compared =
                    ty.with_lane(if self.one_in(12) { Scalar::Bool } else { self.number_type() });
                let (left, right) = (self.value(&compared, below)?, self.value(&compared, below)?);
                let op = self.pick(&CompareOp::ALL);
                self.b.compare(op, left, right)?
            }
            ExpressionKind::Select => {
                let mask =
                    if self.one_in(3) { Scalar::Bool.into() } else { ty.with_lane(Scalar::Bool) };
                self.select(ty, &mask, below)?
            }
            ExpressionKind::Cast => {
                let from = if self.one_in(6) { Scalar::Bool } else { self.number_type() };
                self.value(&ty.with_lane(from), below)?
            }
            ExpressionKind::Bitcast => {
                let fits = |from: &Scalar| from.size() == scalar.size() && *from != Scalar::Bool;
                let from = self.pick(&Scalar::ALL.into_iter().filter(fits).collect::<Vec<_>>());
                let operand = self.value(&ty.with_lane(from), below)?;
                let operand = self.without_nan(operand)?;
                self.b.bitcast(operand, scalar)?
            }
            ExpressionKind::Bounded => self.bounded(ty, scalar, below)?,
            ExpressionKind::MulAdd => {
                let [a, b, c] = [(); 3].map(|()| self.value(ty, below));
                self.b.mul_add(a?, b?, c?)?
            }
            ExpressionKind::Compose => self.compose(ty, below)?,
            ExpressionKind::Table => {
                let table = Type::array(ty.clone(), self.pick(&[5, 2, 16, 33, 256]));
                self.table(&table)?
            }
            ExpressionKind::Maths => self.maths(below)?,
            ExpressionKind::Read => self.read(below)?,
            ExpressionKind::Sample => self.sample(below)?,
            ExpressionKind::Call => self.call_host(below)?,
        };
        self.adapt(any, ty, depth)
    }

    /// A constant or a parameter.
    pub fn table(&mut self, ty: &Type) -> BuildResult {
        if self.one_in(2) {
            let name = self.name("lookup");
            return self.b.param(&name, ty.clone());
        }
        self.constant(ty)
    }

    /// A binary operation on `left` and a generated operand.
    pub fn binary(&mut self, left: Value, depth: u32) -> BuildResult {
        let ty = self.b.type_of(left)?;
        let scalar = ty.lane().expect("a scalar or a vector");
        let ops: Vec<_> = BinaryOp::ALL.into_iter().filter(|op| op.accepts(scalar)).collect();
        let op = if self.one_in(3) { self.pick(&ops[..3]) } else { self.pick(&ops) };
        let mut right = match self.weighted(&[(12, 0), (5, 1), (2, 2), (1, 3)]) {
            0 => self.value(&ty, depth)?,
            1 => self.nested(|g| g.constant(&ty))?,
            2 => self.value(&scalar.into(), depth)?,
            _ => left,
        };
        let divides = matches!(op, BinaryOp::Div | BinaryOp::Rem) && scalar.is_integer();
        if divides && !(self.one_in(2) && self.features.faults > 0) {
            for unsafe_divisor in if scalar.is_signed() { &[0, -1][..] } else { &[0] } {
                let (is_unsafe, safe) = (
                    self.compare_imm(CompareOp::Eq, right, *unsafe_divisor)?,
                    self.constant_like(right, 3)?,
                );
                right = self.b.select(is_unsafe, safe, right)?;
            }
        }
        self.next_source_line();
        let swaps = self.one_in(4) && !divides;
        if swaps { self.b.binary(op, right, left) } else { self.b.binary(op, left, right) }
    }

    /// A number whose range the compiler can derive.
    fn bounded(&mut self, ty: &Type, scalar: Scalar, depth: u32) -> BuildResult {
        let operand = self.value(ty, depth)?;
        let limits = [
            255,
            0,
            1,
            7,
            127,
            256,
            65535,
            32767,
            -1,
            -128,
            -32768,
            (1 << 23) - 1,
            1 << 24,
            1 << 31,
        ];
        let [a, b]: [i128; 2] = [(); 2].map(|()| self.pick(&limits));
        let [a, b] =
            [a, b].map(|n| if scalar.is_float() { n } else { scalar.integer(scalar.wrap(n)) });
        let integer = u32::from(scalar.is_integer());
        match self.weighted(&[
            (2, 0),
            (2, 1),
            (2 * integer, 2),
            (integer, 3),
            (self.features.faults, 4),
        ]) {
            0 => {
                let (low, high) = (
                    self.constant_like(operand, a.min(b))?,
                    self.constant_like(operand, a.max(b))?,
                );
                self.b.clamp(operand, low, high)
            }
            1 => {
                let raised = self.binary_imm(BinaryOp::Max, operand, a.min(b))?;
                self.binary_imm(BinaryOp::Min, raised, a.max(b))
            }
            2 => self.binary_imm(BinaryOp::And, operand, a),
            3 => {
                let count = self.up_to(scalar.bits() as usize) as u32;
                self.binary_imm(BinaryOp::Shr, operand, count)
            }
            _ => {
                let (low, high) =
                    (self.value(&scalar.into(), depth)?, self.constant_like(operand, a)?);
                self.next_source_line();
                self.b.clamp(operand, low, high)
            }
        }
    }

    fn call_host(&mut self, depth: u32) -> BuildResult {
        let signatures = host::signatures();
        let available_count = signatures.len() - usize::from(!self.one_in(4));
        let (name, argument, result) = self.pick(&signatures[..available_count]);
        let function = self.b.host_function(name, argument.clone(), Some(result))?;
        let argument = self.value(&argument, depth)?;
        Ok(self.b.call_host(function, argument)?.expect("it has a result"))
    }
}

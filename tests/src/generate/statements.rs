//! Locals, branches and loops.

use rowforge::{BinaryOp, CompareOp, Precision, Scalar, Type, UnaryOp};
use rowforge_ir::{Label, Value};

use super::generator::{BuildResult, KernelGenerator};
use super::values::is_lanes;
use crate::Chooser;

/// The maximum nesting of loops and blocks, which bounds the time per cell.
const MAX_LABELS: usize = 3;

type Production<'c> = fn(&mut KernelGenerator<'c>, u32) -> BuildResult<()>;

impl<'c> KernelGenerator<'c> {
    /// Generates up to `max` statements, nested at most `levels` deep.
    pub fn statements(&mut self, max: usize, levels: u32) -> BuildResult<()> {
        self.generate_list(1..=max, |g| {
            let (features, nests) = (&g.features, g.features.flow * levels.min(1));
            let repeats = nests * u32::from(g.labels.len() < MAX_LABELS);
            let steps: [(u32, Production<'c>); 14] = [
                (10, Self::assign),
                (3, Self::bind),
                (2, Self::declare),
                (6 * nests, Self::branch),
                (4 * repeats, Self::count),
                (2 * repeats, Self::repeat),
                (repeats, Self::block),
                (features.flow * (1 + 3 * g.labels.len().min(1) as u32), Self::jump_if),
                (features.flow, Self::guarded),
                (6 * features.effects, |g, _| g.write()),
                (10 * u32::from(g.accumulator.is_some()), |g, _| g.accumulate()),
                (features.calls, Self::print),
                (features.faults, Self::assert),
                (features.relaxed, Self::switch_precision),
            ];
            g.weighted(&steps)(g, levels.saturating_sub(1))
        })
        .map(drop)
    }

    /// Runs `fill`, and then removes the values, places and labels that it added.
    fn scope(&mut self, fill: impl FnOnce(&mut Self) -> BuildResult<()>) -> BuildResult<()> {
        let (values, places, labels) =
            (self.values.0.len(), self.places.0.len(), self.labels.len());
        fill(self)?;
        self.values.0.truncate(values);
        self.places.0.truncate(places);
        self.labels.truncate(labels);
        Ok(())
    }

    /// Assigns `value` to some place, unless there is none.
    pub fn assign_to_any(&mut self, value: Value) -> BuildResult<()> {
        if self.places.0.is_empty() {
            return Ok(());
        }
        let (mut place, mut ty) = self.place(1)?;
        while !is_lanes(&ty) {
            (place, ty) =
                (self.b.place_part(place, 0)?, super::values::part_types(&ty).swap_remove(0));
        }
        let value = self.adapt(value, &ty, 0)?;
        self.b.set(place, value)
    }

    fn assign(&mut self, levels: u32) -> BuildResult<()> {
        if self.places.0.is_empty() {
            return self.bind(levels);
        }
        let (place, ty) = self.nested(|g| g.place(g.depth))?;
        let value = if self.one_in(2) && is_lanes(&ty) {
            let old = self.b.get(place)?;
            self.binary(old, self.depth - 1)?
        } else {
            self.value(&ty, self.depth)?
        };
        self.b.set(place, value)
    }

    fn bind(&mut self, _: u32) -> BuildResult<()> {
        let (ty, is_uniform) = (self.any_type(false), self.one_in(4));
        let value = self.uniform_if(is_uniform, |g| g.value(&ty, g.depth))?;
        self.add_to_scope(value, is_uniform);
        Ok(())
    }

    fn declare(&mut self, _: u32) -> BuildResult<()> {
        self.local(false).map(drop)
    }

    /// Declares a local, without `bool` if it `is_written` to memory later.
    pub fn local(&mut self, is_written: bool) -> BuildResult<rowforge_ir::Place> {
        let (key, mut ty) = (self.key(), self.any_type(is_written));
        let place = if self.one_in(5) {
            ty =
                Type::array(ty.clone(), if ty.size() < 16 { self.pick(&[3, 5, 8, 12]) } else { 2 });
            self.b.zeroed_local(ty.clone())?
        } else {
            let is_uniform = self.one_in(2);
            let initial = self.uniform_if(is_uniform, |g| g.value(&ty, g.depth - 1))?;
            self.b.local(initial)?
        };
        self.places.0.push((key, (place, ty)));
        Ok(place)
    }

    fn branch(&mut self, levels: u32) -> BuildResult<()> {
        let mut condition = self.condition()?;
        if self.one_in(5) {
            condition = self.b.unary(UnaryOp::Unlikely, condition)?;
        }
        let side = |g: &mut Self| {
            g.statements(3, levels)?;
            if g.one_in(5) { g.jump() } else { Ok(()) }
        };
        self.b.begin_if(condition)?;
        self.scope(side)?;
        if self.one_in(2) {
            self.b.begin_else()?;
            self.scope(side)?;
        }
        self.b.end()
    }

    /// Fills the loop or block that has just begun, after `head`, and ends it.
    fn body(
        &mut self,
        label: (Label, bool),
        levels: u32,
        head: impl FnOnce(&mut Self) -> BuildResult<()>,
    ) -> BuildResult<()> {
        self.scope(|g| {
            g.labels.push(label);
            head(g)?;
            g.statements(4, levels)?;
            if g.one_in(16) { g.jump() } else { Ok(()) }
        })?;
        self.b.end()
    }

    fn block(&mut self, levels: u32) -> BuildResult<()> {
        let label = self.b.begin_block()?;
        self.body((label, false), levels, |_| Ok(()))
    }

    /// A `for` loop with a small trip count.
    fn count(&mut self, levels: u32) -> BuildResult<()> {
        let (scalar, is_uniform, inclusive) =
            (self.integer_type(), !self.one_in(3), self.one_in(3));
        let (start, end) = self.nested(|g| g.uniform_if(is_uniform, |g| g.bounds(scalar)))?;
        let (label, counter) = self.b.begin_for(start, end, inclusive)?;
        self.body((label, true), levels, |g| {
            g.add_to_scope(counter, is_uniform);
            Ok(())
        })
    }

    fn bounds(&mut self, scalar: Scalar) -> BuildResult<(Value, Value)> {
        let (ty, (min, max)) = (Type::from(scalar), scalar.bounds());
        let (any, long) = (self.value(&ty, 1)?, u32::from(self.labels.is_empty()));
        match self.weighted(&[(6, 0), (4, 1), (2, 2), (2, 3), (long, 4)]) {
            0 => {
                let trip_count = self.up_to(6) as i128;
                let start = self.pick(&[0, 1, min.max(-2), min, max - trip_count]);
                Ok((self.constant_like(any, start)?, self.constant_like(any, start + trip_count)?))
            }
            1 => Ok((self.constant_like(any, 0)?, self.binary_imm(BinaryOp::And, any, 3)?)),
            // An end that wraps is less than the start.
            2 => {
                let trip_count = self.value(&ty, 1)?;
                let trip_count = self.binary_imm(BinaryOp::And, trip_count, 3)?;
                Ok((any, self.b.binary(BinaryOp::Add, any, trip_count)?))
            }
            3 => {
                let radius = self.small_param()?;
                let radius = self.binary_imm(BinaryOp::Min, radius, 2)?;
                Ok((self.binary_imm(BinaryOp::Mul, radius, -1)?, radius))
            }
            _ => Ok((self.constant_like(any, 0)?, self.constant_like(any, 33)?)),
        }
    }

    /// A `while` loop, with an iteration limit in case no other exit is taken.
    fn repeat(&mut self, levels: u32) -> BuildResult<()> {
        let is_uniform = self.one_in(2);
        let iterations_left = self.uniform_if(is_uniform, |g| g.value(&Scalar::I32.into(), 1))?;
        let iterations_left = self.binary_imm(BinaryOp::And, iterations_left, 5)?;
        let (iterations_left, label) = (self.b.local(iterations_left)?, self.b.begin_loop()?);
        self.body((label, true), levels, |g| {
            let left = g.b.get(iterations_left)?;
            let less = g.binary_imm(BinaryOp::Sub, left, 1)?;
            g.b.set(iterations_left, less)?;
            g.add_to_scope(left, is_uniform);
            // Nothing before the test may `continue`.
            g.labels.last_mut().expect("the loop").1 = false;
            if g.one_in(3) {
                g.statements(2, levels.min(1))?;
            }
            g.labels.last_mut().expect("the loop").1 = true;
            let mut is_done = g.compare_imm(CompareOp::Le, left, 0)?;
            if g.one_in(2) {
                let condition = g.condition()?;
                is_done = g.b.binary(BinaryOp::Or, is_done, condition)?;
            }
            g.b.begin_if(is_done)?;
            g.b.break_out(label)?;
            g.b.end()
        })
    }

    /// A `break`, a `continue` or a `return`.
    fn jump(&mut self) -> BuildResult<()> {
        let outward = self.weighted(&[(6, 0), (3, 1), (1, 2), (1, MAX_LABELS)]);
        match (self.labels.iter().rev().nth(outward).copied(), self.one_in(3)) {
            (Some((label, true)), true) => self.b.continue_loop(label)?,
            (Some((label, _)), _) => self.b.break_out(label)?,
            (None, _) => self.b.return_early(),
        }
        Ok(())
    }

    fn jump_if(&mut self, _: u32) -> BuildResult<()> {
        let condition = self.condition()?;
        self.b.begin_if(condition)?;
        self.jump()?;
        self.b.end()
    }

    /// A division or a look-up that would fault in the cells that skip it.
    fn guarded(&mut self, _: u32) -> BuildResult<()> {
        let (ty, divides) = (Type::from(self.integer_type()), self.one_in(2));
        let (left, right) = (self.value(&ty, 1)?, self.value(&ty, 1)?);
        let (above, below) = (
            self.compare_imm(CompareOp::Gt, right, 0)?,
            self.compare_imm(CompareOp::Lt, right, 5)?,
        );
        let is_safe = if divides { above } else { self.b.binary(BinaryOp::And, above, below)? };
        self.b.begin_if(is_safe)?;
        let result = if divides {
            self.b.binary(BinaryOp::Div, left, right)?
        } else {
            let table = self.nested(|g| g.table(&Type::array(ty, 5)))?;
            self.b.index(table, right)?
        };
        self.assign_to_any(result)?;
        self.b.end()
    }

    /// Accumulates a generated term into a part of the accumulator.
    pub fn accumulate(&mut self) -> BuildResult<()> {
        let (mut place, mut ty, op) = self.accumulator.clone().expect("a reduction");
        while !is_lanes(&ty) {
            let mut parts = super::values::part_types(&ty);
            let at = self.up_to(parts.len() - 1);
            (place, ty) = match self.nested(|g| g.part_of_place(place, ty.clone(), 2))? {
                (_, same) if same == ty => (self.b.place_part(place, at)?, parts.swap_remove(at)),
                part => part,
            };
        }
        let (old, term) = (self.b.get(place)?, self.value(&ty, self.depth)?);
        // An infinity or a NaN would hide every other term.
        let term = match ty.lane() {
            Some(scalar) if scalar.is_float() => {
                let raised = self.binary_imm(BinaryOp::Max, term, -1000)?;
                self.binary_imm(BinaryOp::Min, raised, 1000)?
            }
            _ => term,
        };
        let new = self.b.binary(op, old, term)?;
        self.b.set(place, new)
    }

    fn print(&mut self, _: u32) -> BuildResult<()> {
        let ty = self.any_type(false);
        let value = self.value(&ty, 1)?;
        self.b.debug("value", value)
    }

    fn assert(&mut self, _: u32) -> BuildResult<()> {
        let (first, second) = (self.condition()?, self.condition()?);
        let either = self.b.binary(BinaryOp::Or, first, second)?;
        self.next_source_line();
        self.b.assert(either, "either holds")
    }

    fn switch_precision(&mut self, _: u32) -> BuildResult<()> {
        let is_full = self.b.precision() == Precision::Full;
        self.b.set_precision(if is_full { Precision::Relaxed } else { Precision::Full });
        Ok(())
    }
}

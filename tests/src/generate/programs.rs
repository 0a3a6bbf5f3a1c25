//! Whole kernels and reductions.

use rowforge::limits::{MAX_INPUTS, MAX_OUTPUTS};
use rowforge::{BinaryOp, Builder, Kernel, Reduction, Scalar, Type};
use rowforge_ir::kernel::AccumulatorOperand;
use rowforge_ir::{Place, Value};

use super::generator::{BuildResult, KernelGenerator};
use super::values::part_types;
use crate::{Chooser, edge_values};

impl KernelGenerator<'_> {
    /// Declares the inputs, parameters and gather buffers.
    fn sources(&mut self) -> BuildResult<()> {
        let inputs = self.weighted(&[(8, (1, 3)), (1, (0, MAX_INPUTS))]);
        for (is_uniform, count) in [(false, inputs.0..=inputs.1), (true, 0..=3)] {
            self.generate_list(count, |g| {
                let (name, ty) =
                    (g.name(if is_uniform { "param" } else { "in" }), g.any_type(false));
                let value = if is_uniform { g.b.param(&name, ty)? } else { g.b.input(&name, ty)? };
                g.add_to_scope(value, is_uniform);
                Ok(())
            })?;
        }
        let gathers = self.features.buffers as usize;
        self.generate_list(gathers..=2 * gathers, Self::declare_gather).map(drop)
    }

    pub fn kernel(mut self) -> BuildResult<Kernel> {
        self.sources()?;
        let scatters = self.features.effects as usize;
        self.generate_list(scatters..=3 * scatters, Self::declare_scatter)?;
        let outputs = self.weighted(&[(8, (1, 3)), (1, (0, MAX_OUTPUTS))]);
        let has_high_pressure = self.one_in(12) && outputs.1 < MAX_OUTPUTS;
        let results = self.generate_list(outputs.0..=outputs.1, Self::output)?;
        // More values than there are registers, live across all other statements.
        let long_lived = if has_high_pressure { 30 } else { 0 };
        let long_lived = self.generate_list(long_lived / 3..=long_lived, |g| {
            let ty = g.number_type().into();
            g.value(&ty, 2)
        })?;
        self.statements(if self.features.flow > 0 { 5 } else { 3 }, 3)?;
        if let Some(&first) = long_lived.first() {
            let mut checksum = self.b.cast(first, Scalar::I32)?;
            for value in long_lived {
                let (scaled, word) = (
                    self.binary_imm(BinaryOp::Mul, checksum, 31)?,
                    self.b.cast(value, Scalar::I32)?,
                );
                checksum = self.b.binary(BinaryOp::Add, scaled, word)?;
            }
            self.b.output("checksum", checksum)?;
        }
        for (ty, local) in results.into_iter().flatten() {
            let (name, value) = match local {
                Some(local) => (self.name("out"), self.b.get(local)?),
                None => (self.name("out"), self.value(&ty, self.depth + 1)?),
            };
            self.b.output(&name, value)?;
        }
        self.b.finish()
    }

    /// Declares an output to update in place, or returns the type of an output that is assigned last,
    /// from a local or from an expression.
    fn output(&mut self) -> BuildResult<Option<(Type, Option<Place>)>> {
        let (ty, flow) = (self.any_type(true), self.features.flow);
        Ok(match self.weighted(&[(2, 0), (1 + 2 * flow, 1), (3 * flow, 2)]) {
            0 => Some((ty, None)),
            1 => {
                let (key, name) = (self.key(), self.name("cell"));
                self.places.0.push((key, (self.b.output_cell(&name, ty.clone())?, ty)));
                None
            }
            _ => Some((ty, Some(self.local(true)?))),
        })
    }

    pub fn reduction(mut self) -> BuildResult<Reduction> {
        self.sources()?;
        let mut ty = self.any_type(true);
        if self.one_in(5) && ty.size() <= 16 {
            ty = Type::array(ty, self.pick(&[4, 16, 70]));
        }
        let op = self.pick(&[BinaryOp::Add, BinaryOp::Add, BinaryOp::Min, BinaryOp::Max]);
        self.accumulator =
            Some((self.b.accumulator(AccumulatorOperand::Own, ty.clone())?, ty.clone(), op));
        self.generate_list(0..=2, |g| g.local(false))?;
        self.statements(3, 2)?;
        self.generate_list(1..=2, Self::accumulate)?;
        let finishes = self.one_in(3);

        let stage = |fill: &dyn Fn(&mut Builder, Place) -> BuildResult<()>| {
            let mut b = Builder::new("stage");
            let own = b.accumulator(AccumulatorOperand::Own, ty.clone())?;
            fill(&mut b, own)?;
            b.finish()
        };
        let initialise = stage(&|b, own| {
            let bytes = edge_values::bytes(&ty, |scalar| identity(op, scalar));
            let initial = b.constant_from_bytes(ty.clone(), &bytes)?;
            b.set(own, initial)
        })?;
        let combine = stage(&|b, own| {
            let other = b.accumulator(AccumulatorOperand::Other, ty.clone())?;
            let operands = [b.get(own)?, b.get(other)?];
            let combined = apply_elementwise(b, op, operands)?;
            b.set(own, combined)
        })?;
        let finish = stage(&|b, own| {
            let total = b.get(own)?;
            let doubled = apply_elementwise(b, BinaryOp::Add, [total; 2])?;
            b.output("result", doubled)
        })?;
        let (accumulate, finish) = (self.b.finish()?, finishes.then_some(finish));
        Ok(Reduction { initialise, accumulate, combine, finish })
    }
}

fn identity(op: BinaryOp, scalar: Scalar) -> u64 {
    scalar.encode(match op {
        BinaryOp::Min => f64::INFINITY,
        BinaryOp::Max => f64::NEG_INFINITY,
        _ => 0.0,
    })
}

/// Applies `op` to each pair of scalars in two values of one type.
fn apply_elementwise(b: &mut Builder, op: BinaryOp, [left, right]: [Value; 2]) -> BuildResult {
    let ty = b.type_of(left)?;
    if ty.lane().is_some() {
        return b.binary(op, left, right);
    }
    let part = |at| {
        let parts = [b.part(left, at)?, b.part(right, at)?];
        apply_elementwise(b, op, parts)
    };
    let parts = (0..part_types(&ty).len()).map(part).collect::<BuildResult<Vec<_>>>()?;
    b.compose(ty, &parts)
}

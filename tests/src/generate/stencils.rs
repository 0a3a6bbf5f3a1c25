//! Filters over the neighbours of a pixel.

use rowforge::{Axis, BinaryOp, Edge, Scalar, Type, UnaryOp};
use rowforge_ir::Value;

use super::generator::{BufferUsage, BuildResult, DeclaredBuffer, KernelGenerator};
use crate::Chooser;

/// An image that is read around the current cell.
struct StencilSource {
    source: DeclaredBuffer,
    edges: [Edge; 2],
    /// The operation and operand that map a launch coordinate to an image coordinate.
    scale: (BinaryOp, i32),
}

impl KernelGenerator<'_> {
    /// Adds to the scope a filter over the neighbours in a new image. If `is_tall`, the filter covers a
    /// fixed number of rows.
    pub fn add_stencil(&mut self, pixel: &Type, is_tall: bool) -> BuildResult<()> {
        use BinaryOp::*;
        let has_border = self.one_in(8);
        let (edge, other) = (self.pick(&Edge::ALL), self.pick(&Edge::ALL));
        let image = StencilSource {
            source: self.declare_buffer(pixel.clone(), 2, BufferUsage::Gather)?,
            edges: [edge, if self.one_in(4) { other } else { edge }],
            scale: self.weighted(&[(8, (Add, 0)), (2, (Mul, 2)), (1, (Div, 2)), (1, (Shr, 1))]),
        };
        let (working, fold) = (self.working_type(), self.pick(&[Add, Add, Add, Max, Min]));
        let mut centre = [self.b.coord(Axis::X)?, self.b.coord(Axis::Y)?];
        for (at, axis) in centre.iter_mut().zip([Axis::X, Axis::Y]) {
            // A warp reads adjacent taps around an arbitrary centre.
            *at = match self.one_in(if axis == Axis::X { 3 } else { 6 })
                && self.features.mix_channels > 0
            {
                true => self.nested(|g| g.warp(axis))?,
                false => self.binary_imm(image.scale.0, *at, image.scale.1)?,
            };
        }
        if self.one_in(8) {
            centre.reverse();
        }
        let border = self.constant(pixel)?;
        let total = self.b.zeroed_local(pixel.with_lane(working))?;
        let tap = |g: &mut Self, offsets: [Value; 2], weight: Option<Value>| {
            let at =
                [g.b.binary(Add, centre[0], offsets[0])?, g.b.binary(Add, centre[1], offsets[1])?];
            let cell = match has_border {
                true => g.b.read_or(image.source.buffer, &at, border)?,
                false => g.b.read_edge(image.source.buffer, &at, &image.edges)?,
            };
            let (mut term, old) = (g.b.cast(cell, working)?, g.b.get(total)?);
            if let Some(weight) = weight {
                let weight = g.b.cast(weight, working)?;
                term = g.b.binary(Mul, term, weight)?;
            }
            let new = g.b.binary(fold, old, term)?;
            g.b.set(total, new)
        };
        if self.one_in(2) || is_tall {
            self.window(is_tall, tap)?;
        } else {
            let radius = self.pick(&[1, 1, 2, 9]);
            self.generate_list(2..=9, |g| {
                let offsets = [radius, radius.min(2)].map(|radius| g.around_zero(radius));
                let offsets = [g.b.constant(offsets[0])?, g.b.constant(offsets[1])?];
                let weight = if g.one_in(2) { Some(g.weight(offsets[0])?) } else { None };
                tap(g, offsets, weight)
            })?;
        }
        let filtered = self.b.get(total)?;
        self.add_to_scope(filtered, false);
        Ok(())
    }

    fn warp(&mut self, axis: Axis) -> BuildResult {
        let (own, factor) = (self.b.coord(axis)?, self.pick(&[0.37f32, 1.5, -0.8]));
        let (own, factor) = (self.b.cast(own, Scalar::F32)?, self.b.constant(factor)?);
        let scaled = self.b.binary(BinaryOp::Mul, own, factor)?;
        let whole = self.b.unary(UnaryOp::Floor, scaled)?;
        self.b.cast(whole, Scalar::I32)
    }

    /// Loops over a row, a column or a rectangle of taps, whose radius may be a parameter.
    fn window(
        &mut self,
        is_tall: bool,
        tap: impl Fn(&mut Self, [Value; 2], Option<Value>) -> BuildResult<()>,
    ) -> BuildResult<()> {
        let (mut offsets, axes) = (
            [self.b.constant(0)?; 2],
            self.pick(&[&[1][..], &[1, 0], &[0]][..3 - usize::from(is_tall)]),
        );
        let (mut weight, is_weighted) = (None, self.one_in(2));
        for &axis in axes {
            let fixed = self.pick(&[1, 1, 2, 3]);
            let radius = if self.one_in(2) && !is_tall {
                self.small_param()?
            } else {
                self.b.constant(fixed)?
            };
            let start = self.b.unary(UnaryOp::Neg, radius)?;
            offsets[axis] = self.b.begin_for(start, radius, true)?.1;
            if is_weighted {
                let (element, at) =
                    (self.working_type(), self.b.binary(BinaryOp::Add, offsets[axis], radius)?);
                let weights = self.table(&Type::array(element, 13))?;
                weight = Some(self.b.index(weights, at)?);
            }
        }
        tap(self, offsets, weight)?;
        axes.iter().try_for_each(|_| self.b.end())
    }
}

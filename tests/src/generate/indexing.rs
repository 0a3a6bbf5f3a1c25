//! Reads at indices that the kernel computes explicitly, as code written for slices does.

use rowforge::BinaryOp::*;
use rowforge::{Axis, CompareOp, Edge, Kernel, Scalar, Type};
use rowforge_ir::Value;

use super::generator::{BufferUsage, BuildResult, DeclaredBuffer, KernelGenerator};
use crate::Chooser;

/// A buffer, and the operands of its indices.
struct IndexedBuffer {
    source: DeclaredBuffer,
    /// The type that indices are computed in.
    ty: Scalar,
    /// The counter of a loop around the read.
    counter: Option<Value>,
}

impl KernelGenerator<'_> {
    pub fn indexing_kernel(mut self) -> BuildResult<Kernel> {
        use Scalar::*;
        let lane = self.pick(&[I32, U8, U16, U64]);
        let cell = Some(self.pick(&[1, 1, 1, 2, 3, 4])).filter(|&lanes| lanes > 1);
        let cell = cell.map_or(lane.into(), |lanes| Type::array(lane, lanes));
        let (rank, ty) = (self.pick(&[2, 2, 2, 1, 1, 3]), self.pick(&[I32, U64, U64, U32, I64]));
        let source = self.declare_buffer(cell.clone(), rank, BufferUsage::Gather)?;
        let (mut buffer_spec, total) =
            (IndexedBuffer { source, ty, counter: None }, self.b.zeroed_local(cell)?);
        let is_looped = self.one_in(4);
        if is_looped {
            let (start, width) = (self.b.number(ty, 0.0)?, self.size_of(&buffer_spec, 0)?);
            let max = self.pick(&[5, 40]);
            let end = self.binary_imm(Min, width, max)?;
            buffer_spec.counter = Some(self.b.begin_for(start, end, false)?.1);
        }
        self.generate_list(1..=4, |g| {
            g.next_source_line();
            let is_guarded = g.one_in(3);
            let cell = g.read_at_computed_index(&buffer_spec, is_guarded)?;
            let old = g.b.get(total)?;
            let tripled = g.binary_imm(Mul, old, 3)?;
            let new = g.b.binary(Add, tripled, cell)?;
            g.b.set(total, new)?;
            (0..rank).filter(|_| is_guarded).try_for_each(|_| g.b.end())
        })?;
        if is_looped {
            self.b.end()?;
        }
        let total = self.b.get(total)?;
        self.b.output("out", total)?;
        self.b.finish()
    }

    fn size_of(&mut self, buffer_spec: &IndexedBuffer, axis: usize) -> BuildResult {
        let size = self.b.dim(buffer_spec.source.buffer, Axis::ALL[axis])?;
        self.b.cast(size, buffer_spec.ty)
    }

    /// If `is_guarded`, leaves one `if` open per axis.
    fn read_at_computed_index(
        &mut self,
        buffer_spec: &IndexedBuffer,
        is_guarded: bool,
    ) -> BuildResult {
        let DeclaredBuffer { buffer, rank, .. } = buffer_spec.source;
        let mut axes = [Axis::X, Axis::Y, Axis::Z];
        if rank > 1 && self.one_in(3) {
            axes.swap(0, 1);
        }
        let (has_edge, mut at) = (!is_guarded && self.one_in(3), Vec::new());
        for (axis, &along) in axes[..rank].iter().enumerate() {
            let size = self.size_of(buffer_spec, axis)?;
            let mut index = self.nested(|g| g.generate_index(buffer_spec, along, size))?;
            if is_guarded {
                let zero = self.b.number(buffer_spec.ty, 0.0)?;
                let above = self.b.compare(CompareOp::Ge, index, zero)?;
                let below = self.b.compare(CompareOp::Lt, index, size)?;
                let is_inside = self.b.binary(And, above, below)?;
                self.b.begin_if(is_inside)?;
            } else if !has_edge && !self.one_in(8) {
                index = self.clamp_or_wrap(index, size)?;
            }
            at.push(if has_edge { self.b.cast(index, Scalar::I32)? } else { index });
        }
        if !has_edge {
            return self.b.read(buffer, &at);
        }
        let edges: Vec<_> = at.iter().map(|_| self.pick(&Edge::ALL)).collect();
        self.b.read_edge(buffer, &at, &edges)
    }

    /// An index that mostly follows the launch's axis `along`.
    fn generate_index(
        &mut self,
        buffer_spec: &IndexedBuffer,
        along: Axis,
        size: Value,
    ) -> BuildResult {
        let origin = match (self.up_to(9), buffer_spec.counter) {
            (9, _) => {
                let (name, ty) = (self.name("small"), self.pick(&[Scalar::F32, Scalar::I8]));
                let (x, factor) = (self.b.coord(Axis::X)?, self.b.param(&name, ty)?);
                let x = self.b.cast(x, ty)?;
                self.b.binary(Mul, x, factor)?
            }
            (3.., Some(counter)) if along != Axis::X => counter,
            _ => self.b.coord(along)?,
        };
        let mut index = self.b.cast(origin, buffer_spec.ty)?;
        for _ in 0..self.pick(&[0, 1, 1, 1, 2, 2, 3, 4]) {
            index = self.nested(|g| g.transform_index(buffer_spec, index, size))?;
        }
        Ok(index)
    }

    fn transform_index(
        &mut self,
        buffer_spec: &IndexedBuffer,
        index: Value,
        size: Value,
    ) -> BuildResult {
        let small = self.up_to(3) as i32 + 1;
        let uniform = match self.up_to(13) {
            0 | 1 => return self.binary_imm(Add, index, small),
            2 | 3 => return self.binary_imm(Sub, index, small),
            4 => return self.binary_imm(Mul, index, small),
            5 => return self.binary_imm(Div, index, small),
            6 => {
                let raised = self.binary_imm(Max, index, small)?;
                return self.binary_imm(Sub, raised, small);
            }
            7 => {
                let last = self.binary_imm(Sub, size, 1)?;
                return self.b.binary(Sub, last, index);
            }
            8 => return self.clamp_or_wrap(index, size),
            9 => size,
            10 => {
                let y = self.b.coord(Axis::Y)?;
                let y = self.b.cast(y, buffer_spec.ty)?;
                self.binary_imm(Mul, y, 7 * small)?
            }
            // An arbitrary value plus a counter may overflow, which exceeds the stencil offset limit.
            11 if buffer_spec.counter.is_none() => {
                let name = self.name("param");
                self.b.param(&name, buffer_spec.ty)?
            }
            _ => buffer_spec.counter.map_or_else(|| self.small_param(), Ok)?,
        };
        let (op, uniform) =
            (self.pick(&[Add, Add, Add, Sub, Min, Max]), self.b.cast(uniform, buffer_spec.ty)?);
        self.b.binary(op, index, uniform)
    }

    /// `index`, clamped or wrapped to `size`.
    fn clamp_or_wrap(&mut self, index: Value, size: Value) -> BuildResult {
        let (natural, last) = (self.binary_imm(Max, index, 0)?, self.binary_imm(Sub, size, 1)?);
        match self.up_to(2) {
            0 => self.b.binary(Min, natural, last),
            1 => {
                let lowered = self.b.binary(Min, index, last)?;
                self.binary_imm(Max, lowered, 0)
            }
            _ => self.b.binary(Rem, natural, size),
        }
    }
}

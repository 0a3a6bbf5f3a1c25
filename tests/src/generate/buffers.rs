//! Gathers, scatters, atomics and tallies.

use rowforge::limits::MAX_BUFFERS;
use rowforge::{AtomicOp, Axis, BinaryOp, CompareOp, Edge, Element, Rgb565, Scalar, Type, f16};
use rowforge_ir::Value;
use rowforge_ir::sample::Sampler;

use super::generator::{BufferUsage, BuildResult, DeclaredBuffer, KernelGenerator};
use crate::Chooser;

const COMMUTING: [AtomicOp; 7] = {
    use AtomicOp::*;
    [Add, Sub, And, Or, Xor, Min, Max]
};

impl KernelGenerator<'_> {
    pub fn declare_gather(&mut self) -> BuildResult<()> {
        let usage = self.weighted(&[(4, BufferUsage::Gather), (1, BufferUsage::Oversized)]);
        let (ty, rank) = (self.any_type(false), 1 + self.up_to(2));
        self.declare_buffer(ty, rank, usage).map(drop)
    }

    pub fn declare_scatter(&mut self) -> BuildResult<()> {
        let shared = BufferUsage::Shared(self.pick(&COMMUTING));
        let usage =
            self.pick(&[BufferUsage::Private, BufferUsage::Idempotent, shared, BufferUsage::Tally]);
        let (any, word) = (self.any_type(true), self.pick(&[Scalar::U32, Scalar::I32]).into());
        let (ty, rank) = match usage {
            BufferUsage::Tally => (Scalar::U32.into(), 1),
            BufferUsage::Private => (if self.one_in(2) { word } else { any }, 3),
            BufferUsage::Idempotent => (self.number_type().into(), 1 + self.up_to(2)),
            _ => (word, 1 + self.up_to(2)),
        };
        self.declare_buffer(ty, rank, usage).map(drop)
    }

    pub fn declare_buffer(
        &mut self,
        ty: Type,
        rank: usize,
        usage: BufferUsage,
    ) -> BuildResult<DeclaredBuffer> {
        let name = self.name(if matches!(usage, BufferUsage::Oversized | BufferUsage::Private) {
            "cover"
        } else {
            "buffer"
        });
        let buffer = match usage {
            _ if usage.is_read_only() => self.b.gather(&name, ty.clone(), rank as u8)?,
            BufferUsage::Tally => self.b.tally(&name)?,
            _ => self.b.scatter(&name, ty.clone(), rank as u8)?,
        };
        let (key, declared) = (self.key(), DeclaredBuffer { buffer, ty, rank, usage });
        self.buffers.0.push((key, declared.clone()));
        Ok(declared)
    }

    /// An `i32` in one of the forms that indices have.
    pub fn coordinate(&mut self, axis: Axis, depth: u32) -> BuildResult {
        let (own, word) = (self.b.coord(axis)?, Type::from(Scalar::I32));
        let start = match self.weighted(&[(12, 0), (2, 1), (2, 2), (1, 3), (2, 4), (3, 5)]) {
            0 => own,
            1 => self.pick(
                &[2, 3, 4, -1, 17]
                    .map(|factor| move |g: &mut Self| g.binary_imm(BinaryOp::Mul, own, factor)),
            )(self)?,
            2 => {
                let (op, by) = self.pick(&[
                    (BinaryOp::Div, 2),
                    (BinaryOp::Shr, 1),
                    (BinaryOp::Div, 3),
                    (BinaryOp::Xor, 1),
                ]);
                self.binary_imm(op, own, by)?
            }
            3 => self.position()?,
            4 => self.constant_like(own, 0)?,
            _ => self.value(&word, depth)?,
        };
        let mut at = start;
        self.generate_list(0..=2, |g| {
            let offset = match g.weighted(&[(6, 0), (2, 1), (4, 2), (1, 3), (1, 4)]) {
                0 => {
                    let radius = g.pick(&[2, 2, 5, 300]);
                    let offset = g.around_zero(radius);
                    g.b.constant(offset)?
                }
                1 => g.small_param()?,
                // The latest value is often a loop's counter.
                2 if let Some(&(_, known)) = g.values.0.last() => g.adapt(known.value, &word, 0)?,
                3 => g.uniform_if(true, |g| g.value(&word, depth))?,
                _ => {
                    let any = g.value(&word, depth)?;
                    g.binary_imm(BinaryOp::And, any, 3)?
                }
            };
            let op = g.pick(&[BinaryOp::Add, BinaryOp::Add, BinaryOp::Sub]);
            at = g.b.binary(op, at, offset)?;
            Ok(())
        })?;
        Ok(at)
    }

    fn coordinates(&mut self, rank: usize, depth: u32) -> BuildResult<Vec<Value>> {
        Axis::ALL[..rank].iter().map(|&axis| self.nested(|g| g.coordinate(axis, depth))).collect()
    }

    /// Begins an `if` that holds where `at` is in the buffer, or always if the kernel may fault.
    fn begin_if_inside(&mut self, buffer: &DeclaredBuffer, at: &[Value]) -> BuildResult<()> {
        let mut inside = self.b.constant(true)?;
        let is_unguarded = self.one_in(2) && self.features.faults > 0;
        for (&at, axis) in at.iter().zip(Axis::ALL).filter(|_| !is_unguarded) {
            let len = self.b.dim(buffer.buffer, axis)?;
            for holds in
                [self.compare_imm(CompareOp::Ge, at, 0)?, self.b.compare(CompareOp::Lt, at, len)?]
            {
                inside = self.b.binary(BinaryOp::And, inside, holds)?;
            }
        }
        self.next_source_line();
        self.b.begin_if(inside)
    }

    /// A cell of some buffer, of any type.
    pub fn read(&mut self, depth: u32) -> BuildResult {
        let (key, is_serial) = (self.key(), self.features.serial > 0);
        let is_readable = |buffer: &DeclaredBuffer| match buffer.usage {
            BufferUsage::Gather | BufferUsage::Oversized => true,
            BufferUsage::Sampled => false,
            usage => is_serial && usage != BufferUsage::Tally,
        };
        let Some(source) = self.buffers.find(key, is_readable) else { return self.position() };
        if source.usage == BufferUsage::Oversized && self.one_in(2) {
            let at = self.own_cell(source.rank)?;
            return self.b.read(source.buffer, &at);
        }
        let mut at = self.coordinates(source.rank, depth)?;
        self.next_source_line();
        match self.weighted(&[(6, 0), (2, 1), (2, 2), (1, 3), (2, 4)]) {
            4 => self.read_block(&source, &at),
            0 => {
                let edge = self.pick(&Edge::ALL);
                let edges: Vec<_> = at
                    .iter()
                    .map(|_| if self.one_in(5) { self.pick(&Edge::ALL) } else { edge })
                    .collect();
                self.b.read_edge(source.buffer, &at, &edges)
            }
            1 => {
                let fallback = self.value(&source.ty, 0)?;
                self.b.read_or(source.buffer, &at, fallback)
            }
            2 => {
                let found = self.b.zeroed_local(source.ty.clone())?;
                self.begin_if_inside(&source, &at)?;
                let cell = self.b.read(source.buffer, &at)?;
                self.b.set(found, cell)?;
                self.b.end()?;
                self.b.get(found)
            }
            _ => {
                for (at, axis) in at.iter_mut().zip(Axis::ALL) {
                    let len = self.b.dim(source.buffer, axis)?;
                    let (raised, last) = (
                        self.binary_imm(BinaryOp::Max, *at, 0)?,
                        self.binary_imm(BinaryOp::Sub, len, 1)?,
                    );
                    *at = self.b.binary(BinaryOp::Min, raised, last)?;
                }
                self.b.read(source.buffer, &at)
            }
        }
    }

    /// One of some neighbouring cells, which are all read, as an interpolation reads them.
    fn read_block(&mut self, source: &DeclaredBuffer, corner: &[Value]) -> BuildResult {
        let edges = vec![
            self.weighted(&[(4, Edge::Clamp), (1, Edge::Wrap), (1, Edge::Mirror)]);
            source.rank
        ];
        let (first, columns, rows) =
            (-(self.up_to(1) as i32), 2 + self.up_to(3) as i32, 1 + self.up_to(1) as i32);
        let mut cells = Vec::new();
        for index in 0..columns * rows {
            let steps = corner.iter().zip([first + index % columns, index / columns, 0]);
            let at = steps
                .map(|(&at, step)| self.binary_imm(BinaryOp::Add, at, step))
                .collect::<BuildResult<Vec<_>>>()?;
            cells.push(self.b.read_edge(source.buffer, &at, &edges)?);
        }
        let block = self.b.compose(Type::array(source.ty.clone(), cells.len() as u32), &cells)?;
        let index = self.index(cells.len() as u32, 0)?;
        self.b.index(block, index)
    }

    /// Samples a new image at arbitrary coordinates, through an arbitrary sampler.
    pub fn sample(&mut self, depth: u32) -> BuildResult {
        let texels = [
            <[u8; 4]>::ty(),
            u8::ty(),
            f32::ty(),
            <[u8; 3]>::ty(),
            <[f32; 4]>::ty(),
            <[f16; 4]>::ty(),
            Rgb565::ty(),
        ];
        let (ty, rank) = (self.pick(&texels), self.pick(&[2, 2, 1, 3]));
        let sampler = match self.pick(&[Some(Sampler::LINEAR), Some(Sampler::NEAREST), None]) {
            Some(sampler) => {
                let edge = self.pick(&Edge::ALL);
                self.b.constant(sampler.with_edge(edge))?
            }
            None => self.b.param("small_sampler", Sampler::ty())?,
        };
        let mut at = Vec::new();
        for _ in 0..rank {
            let (any, scale) =
                (self.value(&Scalar::F32.into(), depth)?, self.pick(&[0.013f32, 0.21]));
            let scale = self.b.constant(scale)?;
            at.push(self.b.binary(BinaryOp::Mul, any, scale)?);
        }
        if self.buffers.0.len() > MAX_BUFFERS / 2 {
            return Ok(at[0]);
        }
        let image = self.declare_buffer(ty, rank, BufferUsage::Sampled)?;
        self.next_source_line();
        self.b.sample(image.buffer, sampler, &at)
    }

    /// The current cell's coordinates, doubled, plus 0 or 1.
    fn own_cell(&mut self, rank: usize) -> BuildResult<Vec<Value>> {
        let own = |&axis: &Axis| {
            let (at, odd) = (self.b.coord(axis)?, self.value(&Scalar::I32.into(), 0)?);
            let (even, odd) =
                (self.binary_imm(BinaryOp::Mul, at, 2)?, self.binary_imm(BinaryOp::And, odd, 1)?);
            self.b.binary(BinaryOp::Add, even, odd)
        };
        Axis::ALL[..rank].iter().map(own).collect()
    }

    /// Changes a cell of some buffer.
    pub fn write(&mut self) -> BuildResult<()> {
        let key = self.key();
        let is_written = |buffer: &DeclaredBuffer| !buffer.usage.is_read_only();
        let Some(target) = self.buffers.find(key, is_written) else { return Ok(()) };
        let mut value = self.value(&target.ty, self.depth)?;
        let at = if target.usage == BufferUsage::Private {
            // The layers of a launch would share their cells.
            let layer = self.b.coord(Axis::Array0)?;
            let is_first = self.compare_imm(CompareOp::Eq, layer, 0)?;
            self.b.begin_if(is_first)?;
            self.own_cell(target.rank)?
        } else {
            let at = self.coordinates(target.rank, 1)?;
            self.begin_if_inside(&target, &at)?;
            at
        };
        let is_word = matches!(target.ty, Type::Scalar(Scalar::I32 | Scalar::U32));
        let is_ordered = target.usage == BufferUsage::Private || self.features.serial > 0;
        match target.usage {
            BufferUsage::Tally => {
                // An overflow fails the launch, so most amounts are small.
                let mask = if self.one_in(8) { u32::MAX } else { 0xfff };
                let amount = self.binary_imm(BinaryOp::And, value, mask)?;
                self.b.write(target.buffer, &at, amount)?
            }
            _ if is_ordered && is_word && self.one_in(2) => {
                let op =
                    self.pick(&[&COMMUTING[..], &[AtomicOp::Swap, AtomicOp::CompareSwap]].concat());
                let operands = [self.value(&target.ty, 0)?, value];
                let operands = &operands[usize::from(op != AtomicOp::CompareSwap)..];
                let old = self.b.atomic(op, target.buffer, &at, operands)?;
                self.assign_to_any(old)?;
            }
            BufferUsage::Shared(op) => drop(self.b.atomic(op, target.buffer, &at, &[value])?),
            _ => {
                if !is_ordered {
                    value = self.b.cast(at[0], target.ty.lane().expect("a number"))?;
                }
                self.b.write(target.buffer, &at, value)?;
            }
        }
        self.b.end()
    }
}

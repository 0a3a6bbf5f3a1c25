//! Kernels that resemble image processing code.

use rowforge::limits::MAX_BUFFERS;
use rowforge::math::Function;
use rowforge::{Axis, BinaryOp, CompareOp, Edge, Kernel, Scalar, Type, UnaryOp};
use rowforge_ir::Value;

use super::generator::{BufferUsage, BuildResult, KernelGenerator, Pool, ScopedValue};
use crate::Chooser;

/// Typical weights and offsets of filters and blends.
const NUMBERS: [i32; 20] =
    [1, 2, 3, 4, 5, 9, 16, 29, 77, 127, 128, 150, 255, 256, 257, 298, 4096, 32768, -1, -100];

type Production<'c> = fn(&mut KernelGenerator<'c>, &Type, Value, u32) -> BuildResult;

impl<'c> KernelGenerator<'c> {
    /// Chooses the pixel type.
    fn pixel(&mut self) -> Type {
        use Scalar::*;
        let wide = self.features.wide_numbers;
        let channel = self.weighted(&[
            (10, U8),
            (2, U16),
            (2, I16),
            (1, I8),
            (4 * wide, F32),
            (wide, I32),
            (wide, F64),
        ]);
        self.number_types = vec![channel];
        match self.pick(&[1, 4, 3, 4, 2]) {
            1 => channel.into(),
            channels => Type::Vector(channel, channels),
        }
    }

    pub fn stencil_kernel(mut self) -> BuildResult<Kernel> {
        let pixel = self.pixel();
        self.depth = self.up_to(1) as u32;
        self.nested(|g| g.add_stencil(&pixel, true))?;
        self.nested(|g| g.declare_output(&pixel))?;
        self.b.finish()
    }

    pub fn image_kernel(mut self) -> BuildResult<Kernel> {
        let (pixel, channel) = (self.pixel(), self.number_types[0]);
        self.depth -= 1 - self.features.wide_numbers;
        self.generate_list(0..=2, |g| {
            let name = g.name("in");
            let channel = if g.one_in(6) { g.working_type() } else { channel };
            let value = g.b.input(&name, pixel.with_lane(channel))?;
            g.add_to_scope(value, false);
            Ok(())
        })?;
        let filters = usize::from(self.one_in(2) || self.values.0.is_empty());
        self.generate_list(filters..=filters, |g| g.add_stencil(&pixel, false))?;
        self.generate_list(0..=2, |g| {
            let ty = pixel.with_lane(g.working_type());
            let value = g.pixel_expression(&ty, 2)?;
            g.add_to_scope(value, false);
            Ok(())
        })?;
        let outputs = self.weighted(&[(6, 1), (1, 2)]);
        self.generate_list(outputs..=outputs, |g| g.declare_output(&pixel))?;
        let histograms = usize::from(self.one_in(6));
        self.generate_list(histograms..=2 * histograms, |g| g.histogram(&pixel))?;
        self.b.finish()
    }

    pub fn working_type(&mut self) -> Scalar {
        use Scalar::*;
        let (own, wide) = (self.number_types[0], self.features.wide_numbers);
        self.weighted(&[
            (4, own),
            (3, U16),
            (3, I16),
            (4 * wide, I32),
            (2 * wide, U32),
            (2 * wide, F32),
            (1, U8),
        ])
    }

    /// Declares an output.
    fn declare_output(&mut self, pixel: &Type) -> BuildResult<()> {
        let channel = if self.one_in(6) { self.working_type() } else { self.number_types[0] };
        let (name, ty, in_place) = (self.name("out"), pixel.with_lane(channel), self.one_in(4));
        let cell = self.b.output_cell(&name, ty.clone())?;
        if in_place {
            let old = self.b.get(cell)?;
            self.add_to_scope(old, false);
        }
        let pixel_value = self.nested(|g| g.convert(&ty, g.depth))?;
        self.b.set(cell, pixel_value)?;
        if ty.leaf_count() == 4 && self.one_in(2) && self.features.mix_channels > 0 {
            let (alpha, any) = (self.b.place_part(cell, 3)?, self.pixel_expression(&ty, 0)?);
            let kept = self.b.part(any, 3)?;
            self.b.set(alpha, kept)?;
        }
        Ok(())
    }

    /// Counts each channel of some expression, as a byte.
    fn histogram(&mut self, pixel: &Type) -> BuildResult<()> {
        let (name, bytes) = (self.name("table"), self.convert(&pixel.with_lane(Scalar::U8), 2)?);
        let (bins, at) = (self.b.tally(&name)?, self.b.cast(bytes, Scalar::I32)?);
        let one = self.b.constant(1u32)?;
        self.each_channel(at, |g, at| g.b.write(bins, &[at], one).map(|()| at)).map(drop)
    }

    /// An expression that usually applies the same operations to all channels.
    fn pixel_expression(&mut self, ty: &Type, depth: u32) -> BuildResult {
        self.nested(|g| {
            let (deep, is_integer) = (depth.min(1), ty.lane().is_some_and(Scalar::is_integer));
            let (integer, several) = (deep * u32::from(is_integer), u32::from(ty.leaf_count() > 1));
            let steps: [(u32, Option<Production<'c>>); 12] = [
                (3, None),
                (8 * deep, Some(Self::blend)),
                (5 * deep, Some(Self::scale)),
                (4 * integer, Some(Self::shift)),
                (4 * integer, Some(Self::saturate)),
                (2 * deep, Some(Self::threshold)),
                (deep * g.features.wide_numbers, Some(Self::table_lookup)),
                (deep * several * g.features.mix_channels, Some(Self::one_channel)),
                (deep * g.features.mix_channels, Some(Self::by_position)),
                (deep, Some(Self::optional)),
                (2 * deep * several, Some(Self::per_channel_constant)),
                (deep * several, Some(Self::per_channel_expression)),
            ];
            match g.weighted(&steps) {
                Some(step) => {
                    let operand = g.pixel_expression(ty, depth - 1)?;
                    step(g, ty, operand, depth - 1)
                }
                None if g.one_in(2) && depth > 0 => g.convert(ty, depth - 1),
                None => {
                    let key = g.key();
                    let known = g.values.find(key, |_| true).map(|known| known.value);
                    let any = known.map_or_else(|| g.constant(ty), Ok)?;
                    g.b.cast(any, ty.lane().expect("channels"))
                }
            }
        })
    }

    /// Computes in another type, and converts to `ty` by wrapping or saturating.
    fn convert(&mut self, ty: &Type, depth: u32) -> BuildResult {
        let (from, to) = (self.working_type(), ty.lane().expect("channels"));
        let mut value = self.pixel_expression(&ty.with_lane(from), depth)?;
        if to.is_integer() && !self.one_in(3) {
            let ((low, high), own) = (to.bounds(), from.bounds());
            let (low, high) =
                if from.is_float() { (low, high) } else { (low.max(own.0), high.min(own.1)) };
            let [low, high] = [self.constant_like(value, low)?, self.constant_like(value, high)?];
            value = if self.one_in(2) {
                self.b.clamp(value, low, high)?
            } else {
                let raised = self.b.binary(BinaryOp::Max, value, low)?;
                self.b.binary(BinaryOp::Min, raised, high)?
            };
        }
        self.b.cast(value, to)
    }

    /// A scalar for all channels: a constant, or a parameter that may be a narrow one.
    pub fn weight(&mut self, like: Value) -> BuildResult {
        let (number, scalar) =
            (self.pick(&NUMBERS), self.b.type_of(like)?.lane().expect("channels"));
        if !self.one_in(4) {
            return self.constant_like(like, number.into());
        }
        let (name, own) = (self.name("weight"), self.pick(&[Scalar::U8, scalar, Scalar::I16]));
        let param = self.b.param(&name, own)?;
        self.b.cast(param, scalar)
    }

    fn blend(&mut self, ty: &Type, left: Value, depth: u32) -> BuildResult {
        use BinaryOp::*;
        let (op, right) =
            (self.pick(&[Add, Add, Sub, Mul, Min, Max]), self.pixel_expression(ty, depth)?);
        let blended = self.b.binary(op, left, right)?;
        if op == Sub && self.one_in(3) { self.b.unary(UnaryOp::Abs, blended) } else { Ok(blended) }
    }

    fn scale(&mut self, _: &Type, operand: Value, _: u32) -> BuildResult {
        use BinaryOp::*;
        let (op, weight) = (self.pick(&[Mul, Mul, Add, Sub, Min, Max]), self.weight(operand)?);
        if self.one_in(4) {
            self.b.binary(op, weight, operand)
        } else {
            self.b.binary(op, operand, weight)
        }
    }

    fn shift(&mut self, _: &Type, mut operand: Value, _: u32) -> BuildResult {
        use BinaryOp::*;
        let count = self.pick(&[1, 8, 2, 4, 7, 15, 16]);
        if self.one_in(3) {
            operand = self.binary_imm(Add, operand, 1 << (count - 1))?;
        }
        match self.pick(&[Shr, Shr, Shr, Shl, Div, Rem, And, Or, Xor, MulHigh]) {
            op @ (Shr | Shl) => self.binary_imm(op, operand, count),
            op => {
                let number = self.pick(&[3, 9, 25, 127, 255, 16]);
                // To an `i8`, 255 is -1.
                let number = if self.b.type_of(operand)?.lane() == Some(Scalar::I8) {
                    number & 127
                } else {
                    number
                };
                self.binary_imm(op, operand, number)
            }
        }
    }

    fn saturate(&mut self, ty: &Type, left: Value, depth: u32) -> BuildResult {
        use Function::*;
        let function = self.pick(&[
            SaturatingAdd,
            SaturatingSub,
            AbsDiff,
            AverageUp,
            Midpoint,
            MulWide,
            AddWide,
            SaturatingMul,
        ]);
        let right =
            if self.one_in(3) { self.weight(left)? } else { self.pixel_expression(ty, depth)? };
        let mut result = self.b.math(function, &[left, right])?;
        if function == MulWide {
            result = self.binary_imm(BinaryOp::Shr, result, 8)?;
        }
        self.b.cast(result, ty.lane().expect("channels"))
    }

    fn threshold(&mut self, ty: &Type, left: Value, depth: u32) -> BuildResult {
        let right =
            if self.one_in(2) { self.pixel_expression(ty, depth)? } else { self.weight(left)? };
        let op = self.pick(&CompareOp::ALL);
        let (holds, otherwise) =
            (self.b.compare(op, left, right)?, self.pixel_expression(ty, depth)?);
        let then = if self.one_in(2) { self.weight(left)? } else { left };
        self.b.select(holds, then, otherwise)
    }

    /// Combines each channel with its own constant.
    fn per_channel_constant(&mut self, ty: &Type, pixel: Value, _: u32) -> BuildResult {
        use BinaryOp::*;
        let (op, numbers) = (self.pick(&[Mul, Add, Min]), self.each_channel(pixel, Self::weight)?);
        let numbers = if self.one_in(3) { self.table(ty)? } else { numbers };
        self.b.binary(op, pixel, numbers)
    }

    /// Applies a different expression to each channel, independently of the others.
    fn per_channel_expression(&mut self, ty: &Type, pixel: Value, _: u32) -> BuildResult {
        let scalar = Type::from(ty.lane().expect("channels"));
        self.each_channel(pixel, |g, channel| {
            let own = Pool(vec![(0, ScopedValue { value: channel, is_uniform: false })]);
            let pixels = std::mem::replace(&mut g.values, own);
            let pixel_value = g.pixel_expression(&scalar, 1);
            g.values = pixels;
            pixel_value
        })
    }

    /// Adds something that all channels of a cell share: a coordinate, or a cell of a mask.
    fn by_position(&mut self, ty: &Type, pixel: Value, _: u32) -> BuildResult {
        let shared = match self.one_in(2) && self.buffers.0.len() < MAX_BUFFERS / 2 {
            true => {
                let (mask, at) = (
                    self.declare_buffer(Scalar::U8.into(), 1, BufferUsage::Gather)?,
                    self.b.coord(Axis::X)?,
                );
                self.b.read_edge(mask.buffer, &[at], &[Edge::Clamp])?
            }
            false => self.position()?,
        };
        let shared = self.b.cast(shared, ty.lane().expect("channels"))?;
        self.b.binary(BinaryOp::Add, pixel, shared)
    }

    /// An operation in a short loop, or under a condition on a parameter, the row or a channel.
    fn optional(&mut self, ty: &Type, pixel: Value, depth: u32) -> BuildResult {
        let (result, mixes) = (self.b.local(pixel)?, self.features.mix_channels);
        let number = match self.weighted(&[
            (2, 0),
            (1, 1),
            (if ty.leaf_count() > 1 { mixes } else { 3 }, 2),
        ]) {
            0 => self.small_param()?,
            1 => self.b.coord(Axis::Y)?,
            _ => self.adapt(pixel, &Scalar::I32.into(), 0)?,
        };
        let (zero, trip_count) =
            (self.constant_like(number, 0)?, self.binary_imm(BinaryOp::And, number, 3)?);
        if self.one_in(2) {
            self.b.begin_for(zero, trip_count, false)?;
        } else {
            let is_selected = self.compare_imm(CompareOp::Gt, trip_count, 1)?;
            self.b.begin_if(is_selected)?;
        }
        let old = self.b.get(result)?;
        let new = self.blend(ty, old, depth)?;
        self.b.set(result, new)?;
        self.b.end()?;
        self.b.get(result)
    }

    /// Each channel, as a byte, through a table or a curve.
    fn table_lookup(&mut self, ty: &Type, operand: Value, _: u32) -> BuildResult {
        let (bytes, entry) = (self.b.cast(operand, Scalar::U8)?, self.number_types[0]);
        let entries = match self.up_to(2) {
            0 => {
                let table = self.table(&Type::array(entry, 256))?;
                self.each_channel(bytes, |g, byte| g.b.index(table, byte))?
            }
            1 => {
                let name = self.name("table");
                let (table, at) =
                    (self.b.gather(&name, entry, 1)?, self.b.cast(bytes, Scalar::I32)?);
                self.each_channel(at, |g, at| g.b.read(table, &[at]))?
            }
            _ => {
                let (unit, curve) = (
                    self.b.math(Function::UnormToF32, &[bytes])?,
                    self.pick(&[Function::Sqrt, Function::Sin]),
                );
                let curved = self.b.math(curve, &[unit])?;
                self.b.math(Function::ToUnorm8, &[curved])?
            }
        };
        self.b.cast(entries, ty.lane().expect("channels"))
    }

    fn each_channel(
        &mut self,
        pixel: Value,
        mut map: impl FnMut(&mut Self, Value) -> BuildResult,
    ) -> BuildResult {
        let Type::Vector(_, len) = self.b.type_of(pixel)? else { return map(self, pixel) };
        let channel = |at| self.b.part(pixel, at).and_then(|channel| map(self, channel));
        let channels = (0..len as usize).map(channel).collect::<BuildResult<Vec<_>>>()?;
        let element = self.b.type_of(channels[0])?;
        self.b.compose(Type::array(element, len), &channels)
    }

    /// Broadcasts the last channel or a weighted sum of the channels, or reverses the channels.
    fn one_channel(&mut self, ty: &Type, pixel: Value, _: u32) -> BuildResult {
        let len = ty.leaf_count();
        let mut all = self.b.part(pixel, len - 1)?;
        match self.up_to(2) {
            0 => {}
            1 => return self.b.swizzle(pixel, &"wzyx"[4 - len..]),
            _ => {
                for at in 0..len - 1 {
                    let (channel, weight) = (self.b.part(pixel, at)?, self.weight(pixel)?);
                    let term = self.b.binary(BinaryOp::Mul, channel, weight)?;
                    all = self.b.binary(BinaryOp::Add, all, term)?;
                }
            }
        }
        self.b.splat(all, len as u32)
    }
}

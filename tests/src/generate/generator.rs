//! The state of a kernel that is being generated, and the types that it may use.

use rowforge::{
    AtomicOp, BinaryOp, BuildError, Builder, CompareOp, Element, Padded, Precision, Rgb565, Scalar,
    Type, f16,
};
use rowforge_ir::kernel::Site;
use rowforge_ir::{Buffer, Label, Place, Value};

use crate::{Choices, Chooser};

pub type BuildResult<T = Value> = Result<T, BuildError>;

/// A kind of program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// A few expressions, without branches.
    Arithmetic,
    /// Branches, loops and locals around simple expressions.
    Control,
    /// All features of a kernel.
    General,
    /// Image processing: small integers, per-channel arithmetic, stencils and tables.
    Image,
    /// A filter over several rows of an image, with little other work.
    Stencil,
    /// Reads at indices of any type that the kernel clamps, wraps, scales or transposes.
    Indexing,
    /// All features of a reduction.
    Reduction,
}

impl Family {
    /// Every kind.
    pub const ALL: [Self; 7] = {
        use Family::*;
        [Arithmetic, Control, General, Image, Stencil, Indexing, Reduction]
    };
}

/// Candidates to choose from. A choice is stable when shrinking removes another candidate.
pub struct Pool<T>(pub Vec<(u64, T)>);

impl<T: Clone> Pool<T> {
    /// The entry that `key` selects, among those for which `fits` is true.
    pub fn find(&self, key: u64, fits: impl Fn(&T) -> bool) -> Option<T> {
        let distance = |(own, _): &&(u64, T)| fastrand::Rng::with_seed(own ^ key).u64(..);
        self.0
            .iter()
            .filter(|entry| fits(&entry.1))
            .min_by_key(distance)
            .map(|entry| entry.1.clone())
    }
}

/// A value that is in scope.
#[derive(Clone, Copy)]
pub struct ScopedValue {
    pub value: Value,
    /// Whether the value is constant along a row.
    pub is_uniform: bool,
}

/// A buffer that has been declared.
#[derive(Clone)]
pub struct DeclaredBuffer {
    pub buffer: Buffer,
    pub ty: Type,
    pub rank: usize,
    pub usage: BufferUsage,
}

/// How a buffer is used, so that results are independent of the order of cells.
#[derive(Clone, Copy, PartialEq)]
pub enum BufferUsage {
    /// Read-only, of any size.
    Gather,
    /// Read-only, and larger than the launch.
    Oversized,
    /// Read once, through a sampler.
    Sampled,
    /// Each cell of the launch owns separate cells of the buffer.
    Private,
    /// The value written depends only on the coordinates.
    Idempotent,
    /// Updated by one commutative operation.
    Shared(AtomicOp),
    Tally,
}

impl BufferUsage {
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Gather | Self::Oversized | Self::Sampled)
    }
}

/// The weight of each feature that the kernel may use.
pub struct Features {
    pub flow: u32,
    pub maths: u32,
    pub aggregates: u32,
    pub buffers: u32,
    pub effects: u32,
    pub calls: u32,
    pub faults: u32,
    pub relaxed: u32,
    pub serial: u32,
    /// Treat the channels of a pixel differently.
    pub mix_channels: u32,
    /// Work on numbers of more than 16 bits.
    pub wide_numbers: u32,
}

pub struct KernelGenerator<'c> {
    choices: &'c mut Choices,
    pub b: Builder,
    pub features: Features,
    /// The number types in use.
    pub number_types: Vec<Scalar>,
    /// The maximum expression depth.
    pub depth: u32,
    pub values: Pool<ScopedValue>,
    pub places: Pool<(Place, Type)>,
    pub buffers: Pool<DeclaredBuffer>,
    /// The open loops and blocks, each with whether it is a loop.
    pub labels: Vec<(Label, bool)>,
    /// A reduction's accumulator, and the operation that updates it.
    pub accumulator: Option<(Place, Type, BinaryOp)>,
    /// Whether expressions are restricted to values that are constant along a row.
    pub is_uniform: bool,
    names: u32,
}

impl Chooser for KernelGenerator<'_> {
    fn choices(&mut self) -> &mut Choices {
        self.choices
    }
}

impl<'c> KernelGenerator<'c> {
    pub fn new(c: &'c mut Choices, family: Family) -> Self {
        let is_general = matches!(family, Family::General | Family::Reduction);
        let is_image = matches!(family, Family::Image | Family::Stencil);
        let mut feature = |applies: bool, rarity| u32::from(c.one_in(rarity) && applies);
        let features = Features {
            flow: feature(is_general, 1).max((family == Family::Control).into()),
            maths: feature(family != Family::Control, 4),
            aggregates: feature(true, 3),
            buffers: feature(is_general, 2),
            effects: feature(family == Family::General, 3),
            calls: feature(is_general, 6),
            faults: feature(true, 8),
            relaxed: feature(true, 6),
            serial: feature(is_general, 20),
            mix_channels: feature(family != Family::Stencil, 3),
            wide_numbers: feature(true, if is_image { 2 } else { 1 }),
        };
        let is_narrow = c.one_in(4) || features.wide_numbers == 0;
        let mut number_types = c.list(1..=4, |c| {
            use Scalar::*;
            let all = [U8, I16, U16, I8, U8, I32, F32, U32, I64, U64, F64, I32, F32, F32];
            c.pick(if is_narrow { &all[..5] } else { &all })
        });
        number_types.extend(number_types.is_empty().then_some(Scalar::I32));
        let depth = c.up_to(if family == Family::Control { 1 } else { 2 }) as u32 + 2;
        let mut generator = Self {
            choices: c,
            b: Builder::new("random"),
            features,
            number_types,
            depth: depth - u32::from(is_general || family == Family::Control),
            values: Pool(Vec::new()),
            places: Pool(Vec::new()),
            buffers: Pool(Vec::new()),
            labels: Vec::new(),
            accumulator: None,
            is_uniform: false,
            names: 0,
        };
        generator.next_source_line();
        if generator.features.serial > 0 {
            generator.b.set_serial();
        }
        if generator.features.relaxed > 0 {
            generator.b.set_precision(Precision::Relaxed);
        }
        generator
    }

    /// A unique name that starts with `stem`.
    pub fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Advances the source line, which distinguishes faults.
    pub fn next_source_line(&mut self) {
        self.names += 1;
        self.b.set_site(Some(Site { file: "".into(), line: self.names }));
    }

    /// Brings a value into scope.
    pub fn add_to_scope(&mut self, value: Value, is_uniform: bool) {
        let key = self.key();
        self.values.0.push((key, ScopedValue { value, is_uniform }));
    }

    /// Runs `generate`, restricted to row-uniform values if `is_uniform`.
    pub fn uniform_if<T>(&mut self, is_uniform: bool, generate: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.is_uniform;
        self.is_uniform |= is_uniform;
        let generated = generate(self);
        self.is_uniform = outer;
        generated
    }

    /// Generates `count` values.
    pub fn generate_list<T>(
        &mut self,
        count: std::ops::RangeInclusive<usize>,
        generate: impl FnMut(&mut Self) -> BuildResult<T>,
    ) -> BuildResult<Vec<T>> {
        self.list(count, generate).into_iter().collect()
    }

    pub fn number_type(&mut self) -> Scalar {
        self.pick(&self.number_types.clone())
    }

    pub fn integer_type(&mut self) -> Scalar {
        Some(self.number_type()).filter(|scalar| scalar.is_integer()).unwrap_or(Scalar::I32)
    }

    /// Any type, without `bool` if it `is_written`.
    pub fn any_type(&mut self, is_written: bool) -> Type {
        self.nested(|g| g.type_within(2, is_written))
    }

    fn type_within(&mut self, depth: u32, is_written: bool) -> Type {
        let number = self.number_type();
        let scalar = if self.one_in(10) && !is_written { Scalar::Bool } else { number };
        let nests = self.features.aggregates * depth.min(1);
        let inner = |g: &mut Self| g.nested(|g| g.type_within(depth - 1, is_written));
        match self.weighted(&[(8, 0), (3, 1), (nests, 2), (2 * nests, 3), (nests, 4), (nests, 5)]) {
            0 => scalar.into(),
            1 => Type::Vector(scalar, 2 + self.up_to(2) as u32),
            2 => Type::Vector(scalar, self.pick(&[5, 1, 6, 7, 9, 17])),
            3 => {
                let fields: Vec<_> =
                    (0..=self.up_to(3)).map(|at| (format!("f{at}"), inner(self))).collect();
                let shown: Vec<_> = fields.iter().map(|field| field.1.to_string()).collect();
                Type::structure(format!("{{{}}}", shown.join(", ")), fields)
            }
            4 => Type::array(inner(self), 2 + self.up_to(1) as u32),
            _ => self.pick(&[
                Padded::<u8>::ty(),
                Padded::<f32>::ty(),
                Padded::<i16>::ty(),
                f16::ty(),
                <[f16; 4]>::ty(),
                Rgb565::ty(),
            ]),
        }
    }

    /// `number`, wrapped or rounded to the scalar type of `like`.
    pub fn constant_like(&mut self, like: Value, number: i128) -> BuildResult {
        let scalar = self.b.type_of(like)?.lane().expect("a scalar or a vector");
        let bits =
            if scalar.is_float() { scalar.encode(number as f64) } else { scalar.wrap(number) };
        self.b.constant_from_bytes(scalar.into(), &bits.to_le_bytes()[..scalar.size()])
    }

    /// `left op number`.
    pub fn binary_imm(
        &mut self,
        op: BinaryOp,
        left: Value,
        number: impl Into<i128>,
    ) -> BuildResult {
        let right = self.constant_like(left, number.into())?;
        self.b.binary(op, left, right)
    }

    /// Compares `left` with a number.
    pub fn compare_imm(
        &mut self,
        op: CompareOp,
        left: Value,
        number: impl Into<i128>,
    ) -> BuildResult {
        let right = self.constant_like(left, number.into())?;
        self.b.compare(op, left, right)
    }

    /// `value`, with 0 for each NaN, whose bits are not promised.
    pub fn without_nan(&mut self, value: Value) -> BuildResult {
        if !self.b.type_of(value)?.lane().is_some_and(Scalar::is_float) {
            return Ok(value);
        }
        let (is_number, zero) =
            (self.b.compare(CompareOp::Eq, value, value)?, self.constant_like(value, 0)?);
        self.b.select(is_number, value, zero)
    }
}

//! The dynamically typed builder, which every other front end calls.

mod aggregate;
mod arithmetic;
mod buffer;
mod flow;
mod global;
mod global_part;
mod interface;
mod place;
mod snapshot;

use std::panic::Location;
use std::sync::atomic::{AtomicU32, Ordering};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::buffer::Buffer;
pub use self::flow::Label;
pub use self::interface::HostFunction;
pub use self::place::Place;
use crate::core::error::{expect_count, unsupported};
use crate::core::verify::{check_limit, check_type};
use crate::float_mode::with_default_float_mode;
use crate::kernel::*;
use crate::limits::{MAX_DATA_BYTES, MAX_OPERATIONS, MAX_VALUE_SCALARS};
use crate::{BuildError, BuildErrorKind, Element, Scalar, Type};

type Result<T, E = BuildError> = std::result::Result<T, E>;
/// The result of an internal operation; [`Builder::call`] adds the source line to an error.
type BuildResult<T> = Result<T, BuildErrorKind>;
type Scalars = SmallVec<ValueId, 4>;

/// An index into one builder's tables, tagged with that builder's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Handle {
    builder: u32,
    index: u32,
}

impl Handle {
    /// The placeholder that the typed layer returns after an error. No builder accepts it.
    const INVALID: Self = Self { builder: 0, index: 0 };
}

/// An immutable value of any [`Type`] in a [`Builder`]. It can be used until the end of the `if`
/// branch, loop or block that defined it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(Handle);

macro_rules! invalid_by_default {
    ($($handle:ident)*) => {$(
        /// A placeholder that no builder accepts.
        impl Default for $handle {
            fn default() -> Self {
                Self(Handle::INVALID)
            }
        }
    )*};
}

invalid_by_default!(Value Place Label Buffer HostFunction);

/// The representation of a [`Value`].
#[derive(Clone, Debug)]
enum Contents {
    Scalars(Scalars),
    /// Parameters and tables stay in memory until used, so that they can be indexed at run time.
    Stored {
        space: AddressSpace,
        offset: u32,
        index: Option<ValueId>,
    },
}

/// Builds a kernel from types and operations that are chosen at run time.
///
/// Every method checks its arguments and returns an error that carries the caller's line. After an
/// error the builder is still usable.
///
/// ```
/// use rowforge_ir::{Builder, Scalar, interpret, op::BinaryOp};
///
/// let mut b = Builder::new("scale");
/// let pixel = b.input("in", Scalar::F32)?;
/// let half = b.constant(0.5f32)?;
/// let scaled = b.binary(BinaryOp::Mul, pixel, half)?;
/// b.output("out", scaled)?;
/// assert_eq!(interpret::apply::<f32, f32>(&b.finish()?, 3.0)?, 1.5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Builder {
    id: u32,
    kernel: KernelData,
    values: Vec<(Type, Contents)>,
    places: Vec<place::PlaceData>,
    /// The regions that are open, innermost last. The first is the kernel's own block.
    regions: Vec<flow::Region>,
    /// The statements before the kernel's own block, which initialise the locals for output cells.
    preamble: Vec<Stmt>,
    outputs: Vec<(PortId, Place)>,
    global_updates: Vec<snapshot::GlobalUpdate>,
    labels: u32,
    local_operand_count: usize,
    ambient: FxHashMap<(Op, Scalar), ValueId>,
    /// The offset of each constant in the kernel's tables.
    tables: FxHashMap<Vec<u8>, u32>,
    /// The index of each parameter, by name.
    params: FxHashMap<String, usize>,
    imports: FxHashMap<Import, ImportId>,
    precision: Precision,
    sites: FxHashMap<&'static Location<'static>, SiteId>,
    site: SiteId,
    /// Whether `site` is kept instead of following the caller's line.
    site_is_pinned: bool,
}

impl Builder {
    /// Starts a kernel.
    #[track_caller]
    pub fn new(name: &str) -> Self {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let mut kernel = KernelData { name: name.into(), ..KernelData::default() };
        let site = kernel.sites.push(Location::caller().into());
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed) % u32::MAX + 1,
            kernel,
            values: Vec::new(),
            places: Vec::new(),
            regions: vec![flow::Region::kernel()],
            preamble: Vec::new(),
            outputs: Vec::new(),
            global_updates: Vec::new(),
            labels: 1,
            local_operand_count: 0,
            ambient: FxHashMap::default(),
            tables: FxHashMap::default(),
            params: FxHashMap::default(),
            imports: FxHashMap::default(),
            precision: Precision::Full,
            sites: FxHashMap::default(),
            site,
            site_is_pinned: false,
        }
    }

    /// Ends the kernel and verifies it.
    #[track_caller]
    pub fn finish(mut self) -> Result<Kernel> {
        self.call(Self::close_kernel)?;
        self.check_snapshot_reads()?;
        self.demote_unwritten_globals();
        Kernel::from_data(self.kernel)
    }

    /// The number of scalar operations so far, which [`MAX_OPERATIONS`] limits.
    pub fn operations(&self) -> usize {
        self.kernel.values.len()
    }

    /// The precision of the operations that come next.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Sets the precision of the operations that come next.
    pub fn set_precision(&mut self, precision: Precision) {
        self.precision = precision;
    }

    /// Makes cells run one at a time, in order. The kernel may then read buffers that it writes.
    pub fn set_serial(&mut self) {
        self.kernel.serial = true;
    }

    /// Attributes subsequent operations to `site`, such as a line of a run-time formula. `None`
    /// restores the lines of the Rust code that calls the builder.
    pub fn set_site(&mut self, site: Option<Site>) {
        self.site_is_pinned = site.is_some();
        if let Some(site) = site {
            self.site = self.kernel.sites.push(site);
        }
    }

    /// The type of a value.
    #[track_caller]
    pub fn type_of(&mut self, value: Value) -> Result<Type> {
        self.call(|b| b.ty(value))
    }

    /// A constant.
    #[track_caller]
    pub fn constant<T: Element>(&mut self, value: T) -> Result<Value> {
        self.constant_from_bytes(T::ty(), &value.to_bytes())
    }

    /// `number as` the scalar of `ty`, in each of its lanes.
    #[track_caller]
    pub fn number(&mut self, ty: impl Into<Type>, number: f64) -> Result<Value> {
        self.call(|b| {
            let ty = ty.into();
            b.check_splittable(&ty)?;
            let scalar = ty.lane().filter(|&scalar| scalar != Scalar::Bool);
            let scalar = scalar.ok_or_else(|| unsupported("a number", &ty))?;
            let lane = b.literal(scalar, scalar.encode(number))?;
            Ok(b.value(ty.clone(), std::iter::repeat_n(lane, ty.leaf_count()).collect()))
        })
    }

    /// A constant of type `ty`, laid out in `bytes`. A large constant is stored in a table.
    #[track_caller]
    pub fn constant_from_bytes(&mut self, ty: Type, bytes: &[u8]) -> Result<Value> {
        self.call(|b| {
            check_type(&ty)?;
            expect_count("bytes", ty.size(), bytes.len())?;
            if ty.leaf_count() > 4 {
                let offset = b.table(bytes)?;
                return Ok(b.add_value(
                    ty,
                    Contents::Stored { space: AddressSpace::Tables, offset, index: None },
                ));
            }
            let read = |leaf: crate::Leaf| {
                b.literal(leaf.scalar, leaf.scalar.read(&bytes[leaf.offset as usize..]))
            };
            let scalars = ty.leaves().into_iter().map(read).collect::<BuildResult<_>>()?;
            Ok(b.value(ty, scalars))
        })
    }

    /// Fails the launch with `message` at any cell where `condition` is false.
    #[track_caller]
    pub fn assert(&mut self, condition: Value, message: &str) -> Result<()> {
        self.call(|b| {
            let holds = b.scalar(condition, Scalar::Bool, "the condition")?;
            b.check(holds, FaultKind::Assertion(message.into()), &[]);
            Ok(())
        })
    }

    /// Runs `step` for a public method, and adds the caller's line to its error.
    #[track_caller]
    fn call<T>(&mut self, step: impl FnOnce(&mut Self) -> BuildResult<T>) -> Result<T> {
        self.with_caller_site(step).map_err(|kind| self.error_at_current_site(kind))
    }

    /// Runs `steps` in the default floating-point mode, and attributes its operations to the caller's
    /// line.
    #[track_caller]
    pub(crate) fn with_caller_site<T>(&mut self, steps: impl FnOnce(&mut Self) -> T) -> T {
        let was_pinned = self.pin_site(Location::caller());
        let result = with_default_float_mode(|| steps(self));
        self.restore_pin(was_pinned);
        result
    }

    /// Attributes subsequent operations to `location`, unless a site is pinned already. Returns whether
    /// one was, for [`restore_pin`](Self::restore_pin).
    pub(crate) fn pin_site(&mut self, location: &'static Location<'static>) -> bool {
        if !self.site_is_pinned {
            let sites = &mut self.kernel.sites;
            self.site = *self.sites.entry(location).or_insert_with(|| sites.push(location.into()));
        }
        std::mem::replace(&mut self.site_is_pinned, true)
    }

    pub(crate) fn restore_pin(&mut self, was_pinned: bool) {
        self.site_is_pinned = was_pinned;
    }

    /// An error at the current line.
    pub(crate) fn error_at_current_site(&self, kind: BuildErrorKind) -> BuildError {
        BuildError { kind: Box::new(kind), site: Some(self.kernel.sites[self.site].clone()) }
    }

    /// The offset of `bytes` in the constant tables, to which they are appended if absent.
    fn table(&mut self, bytes: &[u8]) -> BuildResult<u32> {
        if let Some(&offset) = self.tables.get(bytes) {
            return Ok(offset);
        }
        let offset = self.kernel.tables.len();
        check_limit(offset + bytes.len(), MAX_DATA_BYTES, "bytes of constant tables")?;
        self.kernel.tables.extend(bytes);
        self.tables.insert(bytes.to_vec(), offset as u32);
        Ok(offset as u32)
    }

    fn handle(&self, index: usize) -> Handle {
        Handle { builder: self.id, index: index as u32 }
    }

    fn resolve_handle(&self, handle: Handle) -> BuildResult<usize> {
        let index = (handle.builder == self.id).then_some(handle.index as usize);
        index.ok_or(BuildErrorKind::ForeignHandle)
    }

    fn add_value(&mut self, ty: Type, contents: Contents) -> Value {
        self.values.push((ty, contents));
        Value(self.handle(self.values.len() - 1))
    }

    fn value(&mut self, ty: Type, scalars: Scalars) -> Value {
        self.add_value(ty, Contents::Scalars(scalars))
    }

    fn entry(&self, value: Value) -> BuildResult<(Type, Contents)> {
        Ok(self.values[self.resolve_handle(value.0)?].clone())
    }

    fn ty(&self, value: Value) -> BuildResult<Type> {
        Ok(self.values[self.resolve_handle(value.0)?].0.clone())
    }

    /// Checks that a value of `ty` can be split into its scalars.
    fn check_splittable(&self, ty: &Type) -> BuildResult<()> {
        check_type(ty)?;
        check_limit(ty.leaf_count(), MAX_VALUE_SCALARS, "scalars in one value")
    }

    fn scalars(&mut self, value: Value) -> BuildResult<Scalars> {
        let (ty, space, offset, index) = match self.entry(value)? {
            (_, Contents::Scalars(scalars)) => return Ok(scalars),
            (ty, Contents::Stored { space, offset, index }) => (ty, space, offset, index),
        };
        self.check_splittable(&ty)?;
        let load = |leaf: crate::Leaf| match (space, index, offset + leaf.offset) {
            (AddressSpace::Tables, None, offset) => {
                self.literal(leaf.scalar, leaf.scalar.read(&self.kernel.tables[offset as usize..]))
            }
            (_, _, offset) => self.emit(Op::Load(space, offset, index), leaf.scalar),
        };
        ty.leaves().into_iter().map(load).collect()
    }

    /// The scalars of `value`, which must be of type `expected`.
    fn scalars_of(&mut self, value: Value, expected: &Type, what: &str) -> BuildResult<Scalars> {
        let found = self.ty(value)?;
        if found != *expected {
            let (what, expected) = (what.to_owned(), expected.clone());
            return Err(BuildErrorKind::TypeMismatch { what, expected, found });
        }
        self.scalars(value)
    }

    fn scalar(&mut self, value: Value, expected: Scalar, what: &str) -> BuildResult<ValueId> {
        Ok(self.scalars_of(value, &expected.into(), what)?[0])
    }

    /// The one scalar of `value`, which must be an integer.
    fn integer(&mut self, value: Value, what: &str) -> BuildResult<ValueId> {
        let found = self.ty(value)?.lane().filter(|scalar| scalar.is_integer());
        self.scalar(value, found.unwrap_or(Scalar::I32), what)
    }

    fn scalar_type(&self, value: ValueId) -> Scalar {
        self.kernel.values[value].ty
    }

    fn literal(&mut self, ty: Scalar, bits: u64) -> BuildResult<ValueId> {
        self.emit(Op::Const(if ty == Scalar::Bool { (bits != 0).into() } else { bits }), ty)
    }

    /// The constant scalar with these bits.
    #[track_caller]
    pub(crate) fn constant_from_bits(&mut self, ty: Scalar, bits: u64) -> Result<Value> {
        self.constant_from_bytes(ty.into(), &bits.to_le_bytes()[..ty.size()])
    }

    /// The bits of `value`, if it is a constant scalar.
    pub(crate) fn constant_bits(&mut self, value: Value) -> Option<u64> {
        let [scalar] = self.scalars(value).ok()?[..] else { return None };
        if let Op::Const(bits) = self.kernel.values[scalar].op { Some(bits) } else { None }
    }

    /// The value of `value`, if it is an integer or `bool` constant.
    fn constant_integer(&self, value: ValueId) -> Option<i128> {
        match self.kernel.values[value] {
            Inst { op: Op::Const(bits), ty, .. } if !ty.is_float() => Some(ty.integer(bits)),
            _ => None,
        }
    }

    fn emit(&mut self, op: Op, ty: Scalar) -> BuildResult<ValueId> {
        if op.is_ambient()
            && let Some(&value) = self.ambient.get(&(op, ty))
        {
            return Ok(value);
        }
        check_limit(self.kernel.values.len() + 1, MAX_OPERATIONS, "operations")?;
        let inst = Inst { op, ty, precision: self.precision, site: self.site };
        let value = self.kernel.values.push(inst);
        if op.is_ambient() {
            self.ambient.insert((op, ty), value);
        } else if op != Op::StmtResult {
            self.push(Stmt::Let(value));
        }
        Ok(value)
    }

    fn check(&mut self, holds: ValueId, kind: FaultKind, details: &[ValueId]) {
        let (kernel, details) = (self.kernel.name.clone(), details.to_vec());
        self.push(Stmt::Check(Box::new(Check { holds, kind, details, kernel, site: self.site })));
    }
}

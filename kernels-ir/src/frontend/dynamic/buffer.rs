//! Random access to buffers.

use super::{BuildResult, Builder, Handle, Result, Scalars, Value};
use crate::core::error::{expect_count, unsupported};
use crate::id::Id;
use crate::kernel::*;
use crate::op::{AtomicOp, BinaryOp, CompareOp, Edge};
use crate::{BuildErrorKind, Leaf, Scalar, Type};

/// A buffer that a [`Builder`] has declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buffer(pub(super) Handle);

/// The coordinates of a cell, which may be out of range.
#[derive(Clone, Copy)]
struct CellAddress {
    port: PortId,
    rank: usize,
    at: [ValueId; 3],
}

impl CellAddress {
    fn address(self, offset: u32) -> Address {
        Address { port: self.port, at: self.at, offset }
    }
}

/// A cell is addressed by one `i32` for each dimension of its buffer, x first. Unless an edge rule
/// or a fallback is given, a cell outside the buffer fails the launch, and the coordinates may be of
/// any integer type.
impl Builder {
    /// Declares a buffer of 1, 2 or 3 dimensions that the kernel reads anywhere.
    #[track_caller]
    pub fn gather(&mut self, name: &str, ty: impl Into<Type>, rank: u8) -> Result<Buffer> {
        self.call(|b| b.add_buffer(name, ty.into(), PortKind::Gather(rank)))
    }

    /// Declares a buffer of 1, 2 or 3 dimensions that the kernel writes anywhere.
    #[track_caller]
    pub fn scatter(&mut self, name: &str, ty: impl Into<Type>, rank: u8) -> Result<Buffer> {
        self.call(|b| b.add_buffer(name, ty.into(), PortKind::Scatter(rank)))
    }

    /// Declares a row of `u32` counters. A launch zeroes them, and [`write`](Self::write) adds to
    /// one, far faster than an atomic would.
    #[track_caller]
    pub fn tally(&mut self, name: &str) -> Result<Buffer> {
        self.call(|b| b.add_buffer(name, Scalar::U32.into(), PortKind::Tally))
    }

    /// The `i32` size of a buffer along x, y or z.
    #[track_caller]
    pub fn dim(&mut self, buffer: Buffer, axis: Axis) -> Result<Value> {
        self.call(|b| match b.port(buffer)? {
            (port, rank) if (axis as usize) < rank => b.position(Op::Dim(port, axis)),
            _ => b.position(Op::Const(1)),
        })
    }

    /// The type of a buffer's cells, and its number of dimensions.
    #[track_caller]
    pub fn buffer_type(&mut self, buffer: Buffer) -> Result<(Type, usize)> {
        self.call(|b| b.port(buffer).map(|(port, rank)| (b.kernel.ports[port].ty.clone(), rank)))
    }

    /// Reads a cell.
    #[track_caller]
    pub fn read(&mut self, buffer: Buffer, at: &[Value]) -> Result<Value> {
        self.call(|b| {
            let cell = b.checked_cell(buffer, at)?;
            b.read_cell(cell, [Edge::Clamp; 3])
        })
    }

    /// Reads a cell under an edge rule for each dimension. Only an empty buffer fails the launch.
    #[track_caller]
    pub fn read_edge(&mut self, buffer: Buffer, at: &[Value], edges: &[Edge]) -> Result<Value> {
        self.call(|b| {
            let cell = b.locate(buffer, at)?;
            expect_count("edge rules", cell.rank, edges.len())?;
            let origin = [b.literal(Scalar::I32, 0)?; 3];
            b.check_inside(cell.port, &origin[..cell.rank])?;
            b.read_cell(cell, std::array::from_fn(|i| edges.get(i).copied().unwrap_or(Edge::Clamp)))
        })
    }

    /// Reads a cell, or gives `fallback` for one outside the buffer.
    #[track_caller]
    pub fn read_or(&mut self, buffer: Buffer, at: &[Value], fallback: Value) -> Result<Value> {
        self.call(|b| {
            let cell = b.locate(buffer, at)?;
            let ty = b.kernel.ports[cell.port].ty.clone();
            let fallback = b.broadcast(fallback, &ty, "the fallback")?;
            let (inside, _) = b.is_inside(cell.port, &cell.at[..cell.rank])?;
            let found = b.read_cell(cell, [Edge::Clamp; 3])?;
            let pairs = b.scalars(found)?.into_iter().zip(fallback);
            let choose = |(a, o)| b.emit(Op::Select(inside, a, o), b.scalar_type(a));
            let scalars = pairs.map(choose).collect::<BuildResult<_>>()?;
            Ok(b.value(ty, scalars))
        })
    }

    /// Writes a cell of a scatter buffer, or adds to a counter of a tally. If several cells of a launch
    /// write the same index, each scalar there gets the value of one of them.
    #[track_caller]
    pub fn write(&mut self, buffer: Buffer, at: &[Value], value: Value) -> Result<()> {
        self.call(|b| {
            let Port { ty, kind, .. } = b.kernel.ports[b.port(buffer)?.0].clone();
            if !kind.is_written() {
                return Err(BuildErrorKind::Misuse("a gather buffer is read-only"));
            }
            let scalars = b.scalars_of(value, &ty, "the written value")?;
            let cell = b.checked_cell(buffer, at)?;
            for (leaf, scalar) in ty.leaves().into_iter().zip(scalars) {
                b.push(Stmt::Write(cell.address(leaf.offset), scalar));
            }
            Ok(())
        })
    }

    /// Updates an `i32` or `u32` cell of a scatter buffer atomically, and returns its previous value.
    /// `operands` is the one operand or, for `CompareSwap`, the expected value and the new one.
    #[track_caller]
    pub fn atomic(
        &mut self,
        op: AtomicOp,
        buffer: Buffer,
        at: &[Value],
        operands: &[Value],
    ) -> Result<Value> {
        self.call(|b| {
            let Port { ty, kind, .. } = b.kernel.ports[b.port(buffer)?.0].clone();
            b.update_atomically(op, ty, operands, |b, _| match kind {
                PortKind::Scatter(_) => Ok(b.checked_cell(buffer, at)?.address(0)),
                _ => Err(BuildErrorKind::Misuse("an atomic update needs a scatter buffer")),
            })
        })
    }

    /// Updates the `ty` at the address that `locate` gives for its scalar.
    pub(super) fn update_atomically(
        &mut self,
        op: AtomicOp,
        ty: Type,
        operands: &[Value],
        locate: impl FnOnce(&mut Self, Scalar) -> BuildResult<Address>,
    ) -> BuildResult<Value> {
        let Type::Scalar(scalar @ (Scalar::I32 | Scalar::U32)) = ty else {
            return Err(unsupported("an atomic update", &ty));
        };
        expect_count("operands", 1 + usize::from(op == AtomicOp::CompareSwap), operands.len())?;
        let expected = self.scalar(operands[0], scalar, "an operand")?;
        let operand = self.scalar(operands[operands.len() - 1], scalar, "an operand")?;
        let address = locate(self, scalar)?;
        let old = self.emit(Op::StmtResult, scalar)?;
        self.push(Stmt::Atomic { op, address, operand, expected, old });
        Ok(self.value(ty, [old][..].into()))
    }

    fn add_buffer(&mut self, name: &str, ty: Type, kind: PortKind) -> BuildResult<Buffer> {
        let port = self.add_port(name, ty, kind)?;
        Ok(Buffer(self.handle(port.index())))
    }

    fn port(&self, buffer: Buffer) -> BuildResult<(PortId, usize)> {
        let port = PortId::new(self.resolve_handle(buffer.0)?);
        Ok((port, self.kernel.ports[port].kind.rank().unwrap_or(0)))
    }

    fn locate(&mut self, buffer: Buffer, coordinates: &[Value]) -> BuildResult<CellAddress> {
        let (port, rank) = self.port(buffer)?;
        expect_count("coordinates", rank, coordinates.len())?;
        let mut at = [self.literal(Scalar::I32, 0)?; 3];
        for (at, &coordinate) in at.iter_mut().zip(coordinates) {
            *at = self.scalar(coordinate, Scalar::I32, "a coordinate")?;
        }
        Ok(CellAddress { port, rank, at })
    }

    /// Whether `at` is in range for `port`, and the buffer's sizes.
    fn is_inside(&mut self, port: PortId, at: &[ValueId]) -> BuildResult<(ValueId, Scalars)> {
        let (mut inside, mut dims) = (self.literal(Scalar::Bool, 1)?, Scalars::new());
        for (&at, axis) in at.iter().zip(Axis::ALL) {
            let dim = self.emit(Op::Dim(port, axis), Scalar::I32)?;
            let below = self.is_below(at, dim)?;
            inside = if dims.is_empty() {
                below
            } else {
                self.emit_binary(BinaryOp::And, inside, below)?
            };
            dims.push(dim);
        }
        Ok((inside, dims))
    }

    /// Whether `index`, of any integer type, is in `0..len`. `len` is not negative.
    pub(super) fn is_below(&mut self, index: ValueId, len: ValueId) -> BuildResult<ValueId> {
        let wide = if self.scalar_type(index).size() == 8 { Scalar::U64 } else { Scalar::U32 };
        let (index, len) = (self.convert_scalar(index, wide)?, self.convert_scalar(len, wide)?);
        self.emit_compare(CompareOp::Lt, index, len)
    }

    fn check_inside(&mut self, port: PortId, at: &[ValueId]) -> BuildResult<()> {
        let (inside, dims) = self.is_inside(port, at)?;
        let name = self.kernel.ports[port].name.as_str().into();
        self.check(inside, FaultKind::OutOfRange(name), &[at, &dims].concat());
        Ok(())
    }

    /// Only the check sees all the bits of a coordinate, so the access needs no saturation.
    fn checked_cell(&mut self, buffer: Buffer, coordinates: &[Value]) -> BuildResult<CellAddress> {
        let (port, rank) = self.port(buffer)?;
        expect_count("coordinates", rank, coordinates.len())?;
        let given = coordinates.iter().map(|&at| self.integer(at, "a coordinate"));
        let given = given.collect::<BuildResult<Scalars>>()?;
        self.check_inside(port, &given)?;
        let mut at = [self.literal(Scalar::I32, 0)?; 3];
        for (at, given) in at.iter_mut().zip(given) {
            *at = self.convert_scalar(given, Scalar::I32)?;
        }
        Ok(CellAddress { port, rank, at })
    }

    fn read_cell(&mut self, cell: CellAddress, edges: [Edge; 3]) -> BuildResult<Value> {
        let ty = self.kernel.ports[cell.port].ty.clone();
        let read = |leaf: Leaf| self.emit(Op::Read(cell.address(leaf.offset), edges), leaf.scalar);
        let scalars = ty.leaves().into_iter().map(read).collect::<BuildResult<_>>()?;
        Ok(self.value(ty, scalars))
    }
}

//! Converts the kernel's scalar operations to nodes.

use std::mem::offset_of;

use rowforge_ir::Scalar;
use rowforge_ir::kernel::{self, AddressSpace, Axis, Inst, ValueId};
use rowforge_ir::op::BinaryOp::{self, *};
use rowforge_ir::op::UnaryOp;

use super::Vectorizer;
use crate::abi::Header;
use crate::vir::{NodeId, Opcode, Sign, storage_type};

impl Vectorizer<'_> {
    pub fn value(&mut self, value: ValueId) -> NodeId {
        // Ambient values are not cached, since their first use may be inside a guard.
        self.values[value].unwrap_or_else(|| self.compute(value))
    }

    pub fn compute(&mut self, value: ValueId) -> NodeId {
        use kernel::Op::*;
        let Inst { op, ty, .. } = self.kernel.values[value];
        let type_of = |value| self.kernel.values[value].ty;
        match op {
            Const(bits) if ty.is_float() => self.graph.constant(ty, bits),
            Const(bits) => self.graph.constant(storage_type(ty), ty.integer(bits) as u64),
            Coord(Axis::X) => self.position.x,
            Coord(Axis::Y) => self.y(),
            Coord(axis) => self.load_position(axis as usize),
            Extent(axis) => self.load_frame_size(offset_of!(Header, extent) + 4 * axis as usize),
            Dim(port, axis) => self.dim(port, axis as usize),
            Cell(port, offset) => self.read_cell(port, offset, ty),
            Load(space, offset, index) => self.load_readonly(space, offset, index, ty),
            Read(address, edges) => self.read(address, edges, ty),
            Get(slot) => self.get(slot),
            Unary(op, a) => {
                let a = self.value(a);
                self.convert_unary(op, ty, a)
            }
            Binary(op, a, b) => {
                let (a, b) = (self.value(a), self.value(b));
                self.convert_binary(op, ty, a, b)
            }
            Compare(op, a, b) => {
                let (sign, a, b) = (Sign::of(type_of(a)), self.value(a), self.value(b));
                self.graph.compare_as(op, sign, a, b)
            }
            MulAdd(a, b, c) => {
                let args = [a, b, c].map(|value| self.value(value));
                self.graph.add_pure(Opcode::MulAdd, ty, &args)
            }
            Select(a, b, c) => {
                let [a, b, c] = [a, b, c].map(|value| self.value(value));
                self.graph.select(a, b, c)
            }
            Cast(a) => {
                let (from, a) = (type_of(a), self.value(a));
                self.graph.cast(a, from, ty)
            }
            Bitcast(a) => {
                let a = self.value(a);
                let bits = self.graph.bitcast(a, storage_type(ty));
                self.graph.wrap(bits, ty)
            }
            StmtResult => unreachable!("the verifier checks that a statement defines it first"),
        }
    }

    fn convert_unary(&mut self, op: UnaryOp, ty: Scalar, a: NodeId) -> NodeId {
        let result = match op {
            UnaryOp::Unlikely => return a,
            _ if ty.is_float() => return self.graph.float_unary(op, a),
            _ if ty == Scalar::Bool => return self.graph.not(a),
            UnaryOp::Not if ty.size() < 4 && !ty.is_signed() => {
                self.graph.binary_imm(Xor, a, ty.bounds().1 as i64)
            }
            UnaryOp::Not => self.graph.binary_imm(Xor, a, -1),
            UnaryOp::Neg => self.graph.negate(a),
            _ if ty.is_signed() => self.graph.abs(a),
            _ => a,
        };
        self.graph.wrap(result, ty)
    }

    fn convert_binary(&mut self, op: BinaryOp, ty: Scalar, a: NodeId, mut b: NodeId) -> NodeId {
        let (sign, bits) = (Sign::of(ty), i64::from(ty.bits()));
        let result = match op {
            _ if ty.is_float() => return self.graph.float_binary(op, a, b),
            And if ty == Scalar::Bool => return self.graph.and(a, b),
            Or if ty == Scalar::Bool => return self.graph.or(a, b),
            _ if ty == Scalar::Bool => return self.graph.xor(a, b),
            MulHigh if ty.size() < 4 => {
                let (product, bits) = (self.graph.binary(Mul, a, b), self.graph.int_like(a, bits));
                self.graph.int_binary(Shr, sign, product, bits)
            }
            _ => {
                if matches!(op, Shl | Shr) {
                    b = self.graph.binary_imm(And, b, bits - 1);
                }
                self.graph.int_binary(op, sign, a, b)
            }
        };
        self.graph.wrap(result, ty)
    }

    /// Loads a scalar from the parameters or the constant tables.
    fn load_readonly(
        &mut self,
        space: AddressSpace,
        offset: u32,
        index: Option<ValueId>,
        ty: Scalar,
    ) -> NodeId {
        let index = index.map(|index| self.value(index));
        let index = index.unwrap_or_else(|| self.graph.constant(Scalar::I32, 0));
        let last = self.kernel.space_size(space) - ty.size() - offset as usize;
        let index = self.graph.unsigned_imm(Min, index, last as i64);
        let field = match space {
            AddressSpace::Params => offset_of!(Header, params),
            AddressSpace::Tables => offset_of!(Header, tables),
        };
        let base = self.load_frame_field(field, Scalar::I64);
        match self.graph.known_int(index).map(|index| index as u32 + offset) {
            Some(address) if space == AddressSpace::Tables => {
                let bits = ty.read(&self.kernel.tables[address as usize..]);
                if ty.size() >= 4 {
                    return self.graph.constant(storage_type(ty), bits);
                }
                let word = self.graph.constant(Scalar::I32, ty.integer(bits) as u64);
                self.decode_bits(word, ty)
            }
            Some(address) => self.load_uniform(base, address, ty),
            // Small scalars that share a word are looked up together.
            None if self.graph[index].varying
                && ty.size() < 4
                && self.graph.is_multiple(index, 4)
                && self.graph[index].range.hi + i64::from(offset | 3)
                    < self.kernel.space_size(space) as i64
                && offset as usize % 4 + ty.size() <= 4 =>
            {
                let start = self.graph.binary_imm(Add, base, (offset & !3).into());
                let word = self.load_table(start, index, Scalar::I32);
                self.unpack(word, offset, ty)
            }
            None if self.graph[index].varying => {
                let start = self.graph.binary_imm(Add, base, offset.into());
                self.load_table(start, index, ty)
            }
            None => {
                let address = self.advance(base, index, 1);
                self.load_uniform(address, offset, ty)
            }
        }
    }
}

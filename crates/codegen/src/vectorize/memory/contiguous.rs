//! Contiguous cells: loads, stores, and the packing of scalars into words.

use rowforge_ir::Scalar;
use rowforge_ir::id::Id;
use rowforge_ir::kernel::{PortId, Store};
use rowforge_ir::op::{BinaryOp::*, CompareOp};

use crate::abi::MAX_STEP;
use crate::vectorize::{MAX_TILE_ROWS, Vectorizer, channels};
use crate::vir::*;

/// Consecutive cells of `size` bytes, one for each lane, from `address + displacement` on.
#[derive(Clone, Copy)]
pub struct StridedCells {
    pub address: NodeId,
    pub displacement: i32,
    pub size: u32,
    /// If two columns share each cell, the parity of the step's first column.
    pub duplicate_parity: Option<NodeId>,
}

impl StridedCells {
    pub fn new(address: NodeId, size: u32) -> Self {
        Self { address, displacement: 0, size, duplicate_parity: None }
    }

    pub fn scalars(address: NodeId, displacement: i32, ty: Scalar) -> Self {
        Self { displacement, ..Self::new(address, ty.size() as u32) }
    }
}

/// The integer that holds the bits of a `ty`.
fn word_type(ty: Scalar) -> Scalar {
    if ty.size() == 8 { Scalar::I64 } else { Scalar::I32 }
}

impl Vectorizer<'_> {
    /// `address + index * stride`, for a uniform signed index.
    pub fn advance_by(&mut self, address: NodeId, mut index: NodeId, stride: NodeId) -> NodeId {
        if self.graph[index].ty == Scalar::I32 {
            index = self.graph.extend(index, Sign::Signed);
        }
        let distance = self.graph.binary(Mul, index, stride);
        self.graph.binary(Add, address, distance)
    }

    pub fn advance(&mut self, address: NodeId, index: NodeId, stride: i64) -> NodeId {
        let stride = self.graph.int_like(address, stride);
        self.advance_by(address, index, stride)
    }

    /// Converts `bits` from memory, zero-extended to a word, to a `ty`.
    pub fn decode_bits(&mut self, bits: NodeId, ty: Scalar) -> NodeId {
        if ty == Scalar::Bool {
            return self.graph.compare_imm(CompareOp::Ne, bits, 0);
        }
        let value = self.graph.bitcast(bits, storage_type(ty));
        self.graph.wrap(value, ty)
    }

    /// The inverse of [`decode_bits`](Self::decode_bits).
    pub fn encode_bits(&mut self, value: NodeId, ty: Scalar) -> NodeId {
        match ty {
            Scalar::Bool => self.graph.cast(value, ty, Scalar::U8),
            _ => self.graph.bitcast(value, word_type(ty)),
        }
    }

    /// Loads one scalar for all lanes.
    pub fn load_uniform(&mut self, address: NodeId, offset: u32, ty: Scalar) -> NodeId {
        let scalar = if ty == Scalar::Bool { Scalar::U8 } else { ty };
        let op = Opcode::LoadUniform { offset: offset as i32, scalar };
        let bits = self.graph.add_pure(op, storage_type(scalar), &[address]);
        self.decode_bits(bits, ty)
    }

    /// Loads the word that holds the `ty` at `offset` in each of `cells`.
    pub fn load_word(&mut self, cells: StridedCells, offset: u32, ty: Scalar) -> NodeId {
        let StridedCells { address, displacement, size, duplicate_parity } = cells;
        let (offset, overlaps) = (offset & !3, duplicate_parity.is_some());
        let op = Opcode::LoadStrided { displacement, size, offset, overlaps };
        let word = self.graph.add_pure(op, word_type(ty), &[address]);
        duplicate_parity.map_or(word, |is_odd| {
            self.graph.add_pure(Opcode::DuplicateLanes, word_type(ty), &[word, is_odd])
        })
    }

    /// Extracts the `ty` at `offset` in a cell from its [`word`](Self::load_word).
    pub fn unpack(&mut self, mut word: NodeId, offset: u32, ty: Scalar) -> NodeId {
        if ty.size() < 4 {
            word = self.graph.extract_bytes(word, offset as u8 & 3, ty.size() as u8);
        }
        self.decode_bits(word, ty)
    }

    /// Loads the scalar at `offset` in each of `cells`.
    pub fn load_field(&mut self, cells: StridedCells, offset: u32, ty: Scalar) -> NodeId {
        let word = self.load_word(cells, offset, ty);
        self.unpack(word, offset, ty)
    }

    /// As [`load_field`](Self::load_field), for a port's cells. With interleaved channels, all channels
    /// are one value. Returns the value and its word.
    pub fn load_channel(
        &mut self,
        cells: StridedCells,
        offset: u32,
        ty: Scalar,
    ) -> (NodeId, NodeId) {
        let (cells, offset) = match self.mapping.channels {
            1 => (cells, offset),
            _ => (StridedCells::scalars(cells.address, cells.displacement, ty), 0),
        };
        let word = self.load_word(cells, offset, ty);
        let value = self.unpack(word, offset, ty);
        for node in [value, word].into_iter().take(if ty.size() < 4 { 1 } else { 2 }) {
            self.accesses.channels.record_read(node, offset / ty.size() as u32);
        }
        (value, word)
    }

    /// Stores the scalars of all lanes contiguously.
    pub fn store_scalars(&mut self, address: NodeId, displacement: i32, ty: Scalar, value: NodeId) {
        let word = self.scalar_to_word(value, ty);
        self.graph.add_store(ty.size() as u32, displacement, false, &[address, word]);
    }

    /// The word of a cell whose only scalar is `value`.
    fn scalar_to_word(&mut self, value: NodeId, ty: Scalar) -> NodeId {
        let bits = self.encode_bits(value, ty);
        if ty.is_signed() { self.graph.wrap(bits, ty.unsigned()) } else { bits }
    }

    /// The step's cells in an input or output.
    fn step_cells(&mut self, port: PortId) -> StridedCells {
        let (size, (row, _)) = (self.kernel.ports[port].ty.size(), self.row());
        let (base, stride) = (self.plane_base(port.index()), self.plane_stride(port.index(), 1));
        let in_row = |this: &mut Self, row| {
            let start = this.advance_by(base, row, stride);
            this.advance(start, this.position.step_start, size as i64)
        };
        if !self.mapping.tile_2d {
            return StridedCells::new(in_row(self, row), size as u32);
        }
        let last = self.graph.binary_imm(Sub, self.position.row_end, 1);
        let addresses: [_; MAX_TILE_ROWS] = std::array::from_fn(|row_offset| {
            let row = self.graph.binary_imm(Add, row, row_offset as i64);
            let row = self.graph.binary(Min, row, last);
            in_row(self, row)
        });
        let address = self.graph.add_pure(Opcode::RowAddresses, Scalar::I64, &addresses);
        StridedCells::new(address, size as u32)
    }

    pub fn read_cell(&mut self, port: PortId, offset: u32, ty: Scalar) -> NodeId {
        let cells = self.step_cells(port);
        let (value, word) = self.load_channel(cells, offset, ty);
        self.accesses.cell_reads.push((port, word));
        value
    }

    pub fn store_outputs(&mut self) {
        let outputs = self.kernel.stores.chunk_by(|a, b| a.port == b.port);
        let stores: Vec<_> = outputs.map(|stores| self.prepare_output(stores)).collect();
        for (size, args) in stores {
            self.graph.add_store(size, 0, true, &args);
        }
    }

    /// Returns the bytes per lane and the operands of the store to one output.
    fn prepare_output(&mut self, stores: &[Store]) -> (u32, Args) {
        let (StridedCells { address, size, .. }, (_, is_in_tile)) =
            (self.step_cells(stores[0].port), self.row());
        let address = match self.graph.known_int(is_in_tile) {
            Some(1) => address,
            _ => {
                let discard = self.space.reserve(MAX_STEP * size as usize);
                let discard = self.graph.binary_imm(Add, self.position.frame, discard as i64);
                self.graph.select(is_in_tile, address, discard)
            }
        };
        let field = |store: &Store| {
            (store.offset, self.kernel.values[store.value].ty, self.value(store.value))
        };
        let fields: Vec<_> = stores.iter().map(field).collect();
        let values: Vec<_> = fields.iter().map(|&(.., value)| value).collect();
        self.accesses.channels.record_output(&values);
        let (size, words) = match (self.mapping.channels, fields[0].1) {
            (1, _) => (size, self.pack_words(&fields, size)),
            (_, ty) => {
                let value = channels::interleave_channels(&mut self.graph, &values);
                (ty.size() as u32, vec![self.scalar_to_word(value, ty)])
            }
        };
        (size, StoreOperands { address, words: &words }.to_args())
    }

    /// Packs `fields`, each an offset, a type and a value, into a cell's words. Padding becomes zero.
    fn pack_words(&mut self, fields: &[(u32, Scalar, NodeId)], size: u32) -> Vec<NodeId> {
        let (mut words, mut end) = (Vec::new(), 0);
        let zero = self.graph.constant(Scalar::I32, 0);
        for group in fields.chunk_by(|a, b| a.0 / 4 == b.0 / 4) {
            let word = match *group {
                [(offset, ty, value)] if offset % 4 == 0 => self.scalar_to_word(value, ty),
                _ => self.graph.pack_word(group),
            };
            let start = group[0].0 & !3;
            words.extend((end..start).step_by(4).map(|_| zero).chain([word]));
            end = start + self.graph[word].ty.size() as u32;
        }
        words.extend((end..size).step_by(4).map(|_| zero));
        words
    }
}

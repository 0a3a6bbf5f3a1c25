//! Storing cells of any size: the reverse of [loading](super::loads) them.

use std::mem::offset_of;

use cranelift_codegen::ir::{InstBuilder, Value, types};
use rowforge_widen::Access;

use super::Lowering;
use super::loads::{CellPacking, chunk_access, chunk_start, pieces};
use super::operands::unaligned_flags;
use super::shuffle::ByteSource;
use crate::abi::Header;
use crate::vir::{NodeId, Opcode, Sign, StoreOperands};

/// A vector that is ready to be stored.
struct StoreChunk {
    value: Value,
    /// The destination is `address + offset`.
    address: NodeId,
    offset: usize,
    /// The byte distance in memory between consecutive slices.
    run: usize,
    /// Whether runs shorter than a slice are already packed together.
    is_gathered: bool,
}

impl Lowering<'_> {
    /// An [`Opcode::StoreStrided`](crate::vir::Opcode::StoreStrided).
    pub fn store_cells(&mut self, id: NodeId) {
        let Opcode::StoreStrided { displacement, size, sign, is_output } = self.graph[id].op else {
            unreachable!("the node is a `StoreStrided`")
        };
        let size = size as usize;
        let StoreOperands { address, words } = StoreOperands::new(&self.graph[id].args);
        let packing = self.packing(size, address);
        let vectors = self.part_count * packing.lane / self.schedule.lane_bytes;
        let chunks = match size < packing.lane && packing.lane <= 4 && size != 3 {
            true => self.pack_chunks(packing, address, (words[0], sign), vectors),
            false => (0..vectors)
                .flat_map(|vector| self.shuffle_chunks(packing, address, words, vector))
                .collect(),
        };
        let streams = is_output && self.is_wide() && chunks.iter().all(|chunk| chunk.run == 16);
        self.can_stream |= streams;
        chunks.iter().for_each(|chunk| self.store_chunk(chunk, displacement, streams));
    }

    /// One vector of `word`, in the lanes of `packing`.
    fn in_lanes(&mut self, packing: CellPacking, word: NodeId, vector: usize) -> Value {
        if packing.lane == self.schedule.lane_bytes {
            return self.vector(word, vector);
        }
        let [a, b] = [0, 1].map(|half| self.vector(word, 2 * vector + half));
        let (both, lanes) =
            (self.pick_dwords([(a, 0), (a, 2), (b, 0), (b, 2)]), self.schedule.lanes());
        let dense =
            self.permute(both, |index| index % lanes / 2 * 4 + index / lanes % 2 * 2 + index % 2);
        self.cast(dense, types::I32X4)
    }

    /// For cells of one or two bytes, saturates and packs the parts of `word`.
    fn pack_chunks(
        &mut self,
        packing: CellPacking,
        address: NodeId,
        (word, sign): (NodeId, Sign),
        vectors: usize,
    ) -> Vec<StoreChunk> {
        let (CellPacking { size, slices, .. }, ratio) = (packing, packing.lane / packing.size);
        let (mut chunks, mut first) = (Vec::new(), 0);
        let limit = if self.graph[address].op == Opcode::RowAddresses { 1 } else { ratio };
        while let Some(power) = (vectors - first).min(limit).checked_ilog2() {
            let (count, part) = (1 << power, first * self.schedule.lane_bytes / packing.lane);
            let (address, before) = self.cells_of(address, part);
            let mut vectors: Vec<Value> =
                (first..first + count).map(|vector| self.in_lanes(packing, word, vector)).collect();
            for levels_left in (0..ratio.ilog2()).rev() {
                let narrow = |two: &[Value]| match (two[0], two[two.len() - 1]) {
                    (a, b) if levels_left > 0 || sign == Sign::Signed => self.ins().snarrow(a, b),
                    (a, b) => self.ins().unarrow(a, b),
                };
                vectors = vectors.chunks(2).map(narrow).collect();
            }
            // Each slice now holds a piece of each vector. Move the pieces, in order, to the low end.
            let (piece, run) = (4 / ratio, 16 / ratio * count);
            let source = move |dword: usize| {
                dword / piece % slices * 4 + dword / piece / slices % ratio * piece + dword % piece
            };
            let value = if self.is_wide() { self.permute(vectors[0], source) } else { vectors[0] };
            let offset = before * size;
            chunks.push(StoreChunk { value, address, offset, run, is_gathered: true });
            first += count;
        }
        chunks
    }

    /// The chunks of one `vector` of cells that consist of `words`.
    fn shuffle_chunks(
        &mut self,
        packing: CellPacking,
        address: NodeId,
        words: &[NodeId],
        vector: usize,
    ) -> Vec<StoreChunk> {
        let (CellPacking { size, lane, slices }, run, is_permuted) =
            (packing, packing.run(), packing.is_permuted());
        let (address, before) = self.cells_of(address, vector * self.schedule.lane_bytes / lane);
        let is_triple = packing.is_triple() && words.len() == 3;
        // The source of each byte of the first cell.
        let mut cell: Vec<ByteSource> = Vec::new();
        for (index, &word) in words.iter().enumerate() {
            let mut value = self.in_lanes(packing, word, vector);
            if (is_permuted || is_triple) && self.graph[word].varying {
                let position = |dword| match is_triple {
                    true => packing.triple_index(index, dword),
                    false => packing.shuffled_index(dword),
                };
                value = self.permute(value, |to| {
                    (0..4 * slices).find(|&from| position(from) == to).unwrap_or(0)
                });
            }
            cell.extend((0..self.graph[word].ty.size()).map(|byte| (value, byte)));
        }
        if is_triple {
            let words = [0, 1, 2].map(|word| cell[word * lane].0);
            let chunk = |vector: usize| {
                let value =
                    self.blend_thirds(words, lane, |it| (vector * packing.lanes() + it) % 3);
                let offset = before * size + 16 * slices * vector;
                StoreChunk { value, address, offset, run: 16, is_gathered: false }
            };
            return (0..3).map(chunk).collect();
        }
        let chunk = |start: usize| {
            let value = self.pick_bytes(std::array::from_fn(|index| {
                // Bytes past a short run are unused, and repeating the run keeps dwords whole.
                let in_run = (start + index) % run;
                let (value, byte) = cell[in_run % size];
                Some((value, in_run / size * lane + byte))
            }));
            let (start, run) = if is_permuted { (start * self.slices(), 16) } else { (start, run) };
            StoreChunk { value, address, offset: before * size + start, run, is_gathered: false }
        };
        (0..run).step_by(16).map(|index| chunk_start(index, run)).map(chunk).collect()
    }

    fn store_chunk(&mut self, chunk: &StoreChunk, displacement: i32, streams: bool) {
        let StoreChunk { value: chunk, address, offset, run, is_gathered } = *chunk;
        let (address, offset) = (self.scalar(address), displacement + offset as i32);
        let (slices, dwords) = (self.slices(), run / 4);
        let from_run = |dword: usize| (dword / dwords * 4 + dword % dwords) % (4 * slices);
        if streams {
            let flag = offset_of!(Header, streaming) as u16;
            self.store(Access::Streaming { flag }, chunk, address, offset);
        } else if run >= 16 {
            self.store(chunk_access(run), chunk, address, offset);
        } else if !self.is_wide() {
            for (ty, index) in pieces(run) {
                let vector = self.cast(chunk, ty.by(16 / ty.bytes()).unwrap_or(types::I8X16));
                let piece = self.ins().extractlane(vector, (index / ty.bytes() as usize) as u8);
                self.ins().store(unaligned_flags(), piece, address, offset + index as i32);
            }
        } else if run == 12 {
            let halves = self.permute(chunk, |index| {
                from_run(if index < 2 * slices { index } else { index - slices })
            });
            self.store(Access::Halves(4 * slices as u32), halves, address, offset);
        } else if run.is_multiple_of(4) {
            let packed = if is_gathered { chunk } else { self.permute(chunk, from_run) };
            self.store(Access::Prefix((run * slices) as u32), packed, address, offset);
        } else {
            self.store(Access::Whole, chunk, self.frame, self.temporary as i32);
            let start = self.ins().iadd_imm_s(address, i64::from(offset));
            for slice in 0..slices {
                let scratch = (self.frame, self.temporary + 16 * slice);
                self.copy_bytes(run, scratch, (start, slice * run));
            }
        }
    }
}

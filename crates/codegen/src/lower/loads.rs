//! Loads of cells of any size, which access no byte outside the cells. Stores mirror them.
//!
//! Each 128-bit slice holds its own run of consecutive cells. A run of 16 bytes or more is moved in
//! 16-byte chunks, of which the last may overlap its predecessor, and shuffled to or from words. A
//! shorter run is unpacked across its slice, or packed from it.
//!
//! Cells whose size divides a chunk are moved in whole vectors instead. The same shuffles then leave
//! the lanes out of order, which one permutation corrects.

use std::ops::Range;

use cranelift_codegen::ir::{self, InstBuilder, Value, types};
use rowforge_widen::{Access, PseudoInstruction};

use super::Lowering;
use super::operands::unaligned_flags;
use super::shuffle::MemoKey;
use crate::vir::{Opcode::*, *};

const CACHE_LINE: usize = 64;

/// `bytes` as pieces of 8, 4, 2 and 1, each with its offset, which is a multiple of its size.
pub fn pieces(bytes: usize) -> impl Iterator<Item = (ir::Type, usize)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let size = 1 << (bytes - offset).checked_ilog2()?.min(3);
        offset += size;
        Some((ir::Type::int(8 * size as u16)?, offset - size))
    })
}

/// The offset of the chunk that holds byte `index` of a `run`.
pub fn chunk_start(index: usize, run: usize) -> usize {
    (index & !15).min(run.saturating_sub(16))
}

pub fn chunk_access(run: usize) -> Access {
    if run == 16 { Access::Whole } else { Access::Sliced(run as u32) }
}

/// The layout of one vector's cells in memory and in lanes.
#[derive(Clone, Copy)]
pub struct CellPacking {
    /// The bytes in a cell, and in a lane.
    pub size: usize,
    pub lane: usize,
    pub slices: usize,
}

impl CellPacking {
    pub fn lanes(self) -> usize {
        16 * self.slices / self.lane
    }

    /// The bytes of cells in one slice.
    pub fn run(self) -> usize {
        16 / self.lane * self.size
    }

    /// Whether the cells are moved in whole vectors, and their lanes permuted.
    pub fn is_permuted(self) -> bool {
        self.slices > 1 && self.size > self.lane && 16usize.is_multiple_of(self.size)
    }

    /// For permuted cells, the index in a shuffled vector of 32-bit word `dword`.
    pub fn shuffled_index(self, dword: usize) -> usize {
        let (slices, in_chunk) = (self.slices, 16 / self.size * (self.lane / 4));
        dword / in_chunk % slices * 4
            + dword / in_chunk / slices % (4 / in_chunk) * in_chunk
            + dword % in_chunk
    }

    /// Whether a cell is three lanes. A given word of the cells then has distinct lane indices in the
    /// three vectors that the cells fill, so blends and one permutation move it.
    pub fn is_triple(self) -> bool {
        self.slices > 1 && self.lane >= 4 && self.size == 3 * self.lane
    }

    /// For such cells, the index in its loaded vector of 32-bit word `dword` of `word`.
    pub fn triple_index(self, word: usize, dword: usize) -> usize {
        let dwords = self.lane / 4;
        (dword / dwords * 3 + word) % self.lanes() * dwords + dword % dwords
    }
}

impl Lowering<'_> {
    /// With 8-byte lanes, a slice's two cells of an odd `size` would end within a word. Such cells are
    /// moved as if two vectors were one with 4-byte lanes.
    pub fn packing(&self, size: usize, address: NodeId) -> CellPacking {
        let (lane, slices) = (self.schedule.lane_bytes, self.slices());
        let has_pairs = self.part_count.is_multiple_of(2) && self.graph[address].op != RowAddresses;
        let is_paired = lane == 8 && slices > 1 && size % 2 == 1 && has_pairs;
        CellPacking { size, lane: if is_paired { 4 } else { lane }, slices }
    }

    /// Takes lane `n` from `vectors[choice(n % 3)]`.
    pub fn blend_thirds(
        &mut self,
        vectors: [Value; 3],
        lane: usize,
        choice: impl Fn(usize) -> usize,
    ) -> Value {
        (1..3).fold(vectors[choice(0)], |blended, third| {
            let mask = self
                .constant(types::I32X4, |index| if index / lane % 3 == third { 0xff } else { 0 });
            self.blend(mask, vectors[choice(third)], blended)
        })
    }

    pub fn copy_bytes(&mut self, bytes: usize, from: (Value, usize), to: (Value, usize)) {
        for (ty, offset) in pieces(bytes) {
            let piece = self.ins().load(ty, unaligned_flags(), from.0, (from.1 + offset) as i32);
            self.ins().store(unaligned_flags(), piece, to.0, (to.1 + offset) as i32);
        }
    }

    /// The address node of vector `part`, and the number of cells between it and that vector.
    pub fn cells_of(&self, address: NodeId, part: usize) -> (NodeId, usize) {
        match self.graph[address].op {
            RowAddresses => (self.graph[address].args[part], 0),
            _ => (address, part * self.schedule.lanes()),
        }
    }

    /// Computes vector `part` of an [`Opcode::LoadStrided`].
    pub fn load_word(&mut self, id: NodeId, part: usize) -> Value {
        let LoadStrided { displacement, size, offset, overlaps } = self.graph[id].op else {
            unreachable!("the node is a `LoadStrided`")
        };
        let (address, lane) = (self.graph[id].address(), self.schedule.lane_bytes);
        let (size, word) = (size as usize, self.graph[id].ty.size().min(lane));
        let ((cells, before), packing) =
            (self.cells_of(address, part), self.packing(size, address));
        let start = displacement + ((before * size) >> u32::from(overlaps)) as i32;
        if self.is_wide() && size < lane && size.is_power_of_two() {
            let (address, access) =
                (self.scalar(cells), Access::Extend { from: size as u8, to: lane as u8 });
            let extended = self.load(access, address, start);
            return if lane == 8 { self.duplicate_low_halves(extended) } else { extended };
        }
        let bytes = offset as usize..offset as usize + word;
        if packing.lane == lane || overlaps {
            return self.load_unpacked(CellPacking { lane, ..packing }, (cells, start), bytes);
        }
        let earlier = part % 2 * self.schedule.lanes();
        let pair = self.load_unpacked(packing, (cells, start - (earlier * size) as i32), bytes);
        self.permute(pair, |dword| earlier + dword / 2)
    }

    /// Loads the `bytes` of each cell, starting `start` bytes after `cells`.
    fn load_unpacked(
        &mut self,
        packing: CellPacking,
        (cells, start): (NodeId, i32),
        bytes: Range<usize>,
    ) -> Value {
        let (CellPacking { size, lane, slices }, run) = (packing, packing.run());
        let (offset, word) = (bytes.start, bytes.len());
        if packing.is_triple() && word == lane && offset.is_multiple_of(lane) {
            let vectors = [0, 1, 2]
                .map(|vector| self.load_chunk(cells, start + 16 * slices as i32 * vector, 16));
            let holds =
                |position, vector| (vector * packing.lanes() + position) % 3 == offset / lane;
            let blended = self.blend_thirds(vectors, lane, |position| {
                (1..3).find(|&vector| holds(position, vector)).unwrap_or(0)
            });
            return self.permute(blended, |dword| packing.triple_index(offset / lane, dword));
        }
        let is_permuted = packing.is_permuted();
        let sources = std::array::from_fn(|index| {
            let in_cell = Some(offset + index % word).filter(|&in_cell| in_cell < size)?;
            let in_run = index / lane * size + in_cell;
            let chunk = chunk_start(in_run, run);
            let first = start + (if is_permuted { chunk * slices } else { chunk }) as i32;
            let loaded = match is_permuted || run == 16 {
                true => self.load_vector(cells, first),
                false => self.memoize(MemoKey::Chunk(cells, run, first), |this| {
                    this.load_chunk(cells, first, run)
                }),
            };
            Some((loaded, in_run - chunk))
        });
        let word = self.pick_bytes(sources);
        let is_in_order = !is_permuted || self.is_preshuffled(cells, packing);
        if is_in_order { word } else { self.permute(word, |dword| packing.shuffled_index(dword)) }
    }

    /// Whether a gather has stored the cells at `address` in the order that needs no permutation.
    pub fn is_preshuffled(&self, address: NodeId, packing: CellPacking) -> bool {
        match self.graph[address].op {
            StageLoad | StageStore => self.is_preshuffled(self.graph[address].input(), packing),
            Gather { pitch, .. } => pitch.is_none() && packing.is_permuted() && packing.lane == 4,
            _ => false,
        }
    }

    /// Loads a vector, or extracts it from two aligned vectors if the [plan](crate::schedule) says so.
    fn load_vector(&mut self, cells: NodeId, offset: i32) -> Value {
        if let Some(before) = self.schedule.loads.slide(cells, offset) {
            return self.memoize(MemoKey::Chunk(cells, 16, offset), |this| {
                let after = before + this.schedule.width.bytes() as i32;
                let [low, high] = [before, after].map(|aligned| this.load_vector(cells, aligned));
                this.pseudo(PseudoInstruction::Slide(((offset - before) / 4) as u8), high, low)
            });
        }
        self.memoize(MemoKey::Chunk(cells, 16, offset), |this| this.load_chunk(cells, offset, 16))
    }

    pub fn prefetch(&mut self, address: NodeId, cell_bytes: usize) {
        let address = self.scalar(address);
        for offset in (0..self.schedule.step() * cell_bytes).step_by(CACHE_LINE) {
            self.load(Access::Prefetch, address, offset as i32);
        }
    }

    /// Computes vector `part` of an [`Opcode::DuplicateLanes`].
    pub fn duplicate_lanes(&mut self, id: NodeId, part: usize) -> Value {
        let ([input, parity], lane) = (self.graph[id].operands(), self.schedule.lane_bytes);
        let (value, is_odd) = (self.vector(input, part), self.scalar(parity));
        let source = move |odd: usize, index: usize| (index / lane + odd) / 2 * lane + index % lane;
        if self.is_wide() {
            let dwords =
                self.either_constant(is_odd, |odd, index| (source(odd, index & !3) / 4) as u8);
            return self.pseudo(PseudoInstruction::Permute32, dwords, value);
        }
        let bytes = self.either_constant(is_odd, |odd, index| source(odd, index % 16) as u8);
        self.swizzle(value, bytes)
    }

    fn load_chunk(&mut self, cells: NodeId, offset: i32, run: usize) -> Value {
        let (address, slices) = (self.scalar(cells), self.slices());
        if run >= 16 {
            self.load(chunk_access(run), address, offset)
        } else if !self.is_wide() {
            let mut vector = None;
            for (ty, index) in pieces(run) {
                let shape = ty.by(16 / ty.bytes()).unwrap_or(types::I8X16);
                let piece = self.ins().load(ty, unaligned_flags(), address, offset + index as i32);
                vector = Some(match vector.map(|vector| self.cast(vector, shape)) {
                    Some(vector) => {
                        self.ins().insertlane(vector, piece, (index / ty.bytes() as usize) as u8)
                    }
                    None => self.ins().scalar_to_vector(shape, piece),
                });
            }
            vector.expect("a cell has a byte")
        } else if run == 12 {
            let halves = self.load(Access::Halves(4 * slices as u32), address, offset);
            self.permute(halves, |lane| match lane / 4 * 3 + lane % 4 {
                dword if dword < 2 * slices => dword,
                dword => dword + slices,
            })
        } else {
            let start = self.ins().iadd_imm_s(address, i64::from(offset));
            for slice in 0..slices {
                let scratch = (self.frame, self.temporary + 16 * slice);
                self.copy_bytes(run, (start, slice * run), scratch);
            }
            self.load(Access::Whole, self.frame, self.temporary as i32)
        }
    }
}

//! Byte shuffles. All except [`Lowering::permute`] stay within a 128-bit slice.

use cranelift_codegen::ir::{ConstantData, InstBuilder, Value, types};
use rowforge_widen::PseudoInstruction;

use super::Lowering;
use crate::vir::NodeId;

/// A vector, and a position in each of its slices.
pub type ByteSource = (Value, usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum MemoKey {
    Shuffle(Value, Value, [usize; 4]),
    /// Sixteen bytes of each slice's cells: their address, the bytes in a slice's run, and the offset.
    Chunk(NodeId, usize, i32),
    /// The frame pointer, offset to the current step's entry in ring buffers with this log2 entry size.
    Ring(u32),
}

impl Lowering<'_> {
    pub fn memoize(&mut self, key: MemoKey, make: impl FnOnce(&mut Self) -> Value) -> Value {
        self.memo.get(&key).unwrap_or_else(|| {
            let value = make(self);
            self.memo.insert(key, value);
            value
        })
    }

    /// Selects `bytes` from `a` (indices below 16) and `b`.
    fn shuffle(&mut self, a: Value, b: Value, bytes: [u8; 16]) -> Value {
        let (a, b) = (self.cast(a, types::I8X16), self.cast(b, types::I8X16));
        let mask = self.builder.func.dfg.immediates.push(ConstantData::from(&bytes[..]));
        self.ins().shuffle(a, b, mask)
    }

    pub fn pseudo(&mut self, op: PseudoInstruction, a: Value, b: Value) -> Value {
        let takes_b = |index: usize| op.immediate() >> (index / 2) & 1;
        self.shuffle(a, b, std::array::from_fn(|index| index as u8 + 16 * takes_b(index)))
    }

    /// Sets each 32-bit lane `n` to lane `source(n)`, across the whole register.
    pub fn permute(&mut self, value: Value, source: impl Fn(usize) -> usize) -> Value {
        if !self.is_wide() {
            return self.pick_dwords(std::array::from_fn(|lane| (value, source(lane))));
        }
        let sources = self.constant_dwords(source);
        self.pseudo(PseudoInstruction::Permute32, sources, value)
    }

    /// Four 32-bit lanes from up to four vectors.
    pub fn pick_dwords(&mut self, sources: [ByteSource; 4]) -> Value {
        let [(a, _), (b, _), (c, _), (d, _)] = sources;
        if a != b || c != d {
            // Selecting aligned pairs first lets the next word of a transposition share this shuffle.
            let [low, high] =
                [[sources[0], sources[1]], [sources[2], sources[3]]].map(|[(a, i), (b, j)]| {
                    self.pick_dwords([(a, i & !1), (a, i | 1), (b, j & !1), (b, j | 1)])
                });
            let source = |index: usize| {
                (if index < 2 { low } else { high }, index % 2 * 2 + sources[index].1 % 2)
            };
            return self.pick_dwords(std::array::from_fn(source));
        }
        let lanes = std::array::from_fn(|index| {
            sources[index].1 + if sources[index].0 == a { 0 } else { 4 }
        });
        if lanes == [0, 1, 2, 3] {
            return a;
        }
        let bytes = std::array::from_fn(|index| (lanes[index / 4] * 4 + index % 4) as u8);
        self.memoize(MemoKey::Shuffle(a, c, lanes), |this| this.shuffle(a, c, bytes))
    }

    /// Selects the bytes at `indices` in each slice. An index of 0x80 or more gives zero.
    pub fn swizzle(&mut self, vector: Value, indices: Value) -> Value {
        let bytes = self.cast(vector, types::I8X16);
        match self.target.is_x86() {
            true => self.ins().x86_pshufb(bytes, indices),
            false => self.ins().swizzle(bytes, indices),
        }
    }

    /// Sixteen bytes from any number of vectors, or zero. At least one has a source.
    pub fn pick_bytes(&mut self, sources: [Option<ByteSource>; 16]) -> Value {
        let dword = |lane: usize| {
            let (value, start) = sources[4 * lane].filter(|(_, start)| start % 4 == 0)?;
            (0..4)
                .all(|index| sources[4 * lane + index] == Some((value, start + index)))
                .then_some((value, start / 4))
        };
        if let [Some(a), Some(b), Some(c), Some(d)] = [0, 1, 2, 3].map(dword) {
            return self.pick_dwords([a, b, c, d]);
        }
        let mut vectors: Vec<Value> = sources.iter().flatten().map(|&(value, _)| value).collect();
        vectors.sort_unstable();
        vectors.dedup();
        let mut picked = None;
        for vector in vectors {
            let source_byte = |index: usize| {
                sources[index % 16].filter(|source| source.0 == vector).map(|s| s.1 as u8)
            };
            let indices = self.constant(types::I8X16, |index| source_byte(index).unwrap_or(0x80));
            let part = self.swizzle(vector, indices);
            picked = Some(picked.map_or(part, |others| self.ins().bor(others, part)));
        }
        picked.expect("at least one byte has a source")
    }
}

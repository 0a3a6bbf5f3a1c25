//! A block's accumulators in the layout of generated code: for each scalar, all lanes side by side.

use rowforge_codegen::AlignedVector;
use rowforge_ir::Leaf;

use crate::{Reduction, Type};

pub const LANES: usize = Reduction::LANES;

pub type Accumulators = [AlignedVector];
/// One accumulator, in the layout of the interpreter.
pub type Columns = Vec<Vec<u64>>;

/// The bytes for all lanes of an accumulator of `size` bytes. That includes one spare scalar for each
/// lane, which a step of a combiner or of a single cell may access.
#[inline]
pub fn count_accumulator_bytes(size: usize) -> usize {
    (size + size_of::<u64>()) * LANES
}

/// One scalar of the accumulator.
#[derive(Debug)]
struct LaneArray {
    leaf: Leaf,
    column: usize,
    /// The byte offset of lane 0.
    start: usize,
}

impl LaneArray {
    fn get(&self, lanes: &Accumulators, lane: usize) -> u64 {
        let scalar = self.leaf.scalar;
        scalar.read(&bytemuck::cast_slice(lanes)[self.start + lane * scalar.size()..])
    }

    fn set(&self, lanes: &mut Accumulators, lane: usize, bits: u64) {
        let scalar = self.leaf.scalar;
        scalar
            .write(bits, &mut bytemuck::cast_slice_mut(lanes)[self.start + lane * scalar.size()..]);
    }
}

/// The offsets of the scalars of one accumulator type.
#[derive(Debug)]
pub struct AccumulatorLayout {
    /// The size of one accumulator in the host's layout.
    pub size: usize,
    column_count: usize,
    /// The scalars of each column are in row order.
    arrays: Vec<LaneArray>,
}

impl AccumulatorLayout {
    pub fn new(ty: &Type) -> Self {
        let (offsets, mut arrays) = (ty.column_offsets(), Vec::new());
        ty.visit_leaves(&mut |leaf, column, row| {
            let start = (offsets[column] + row as usize * leaf.scalar.size()) * LANES;
            arrays.push(LaneArray { leaf, column, start });
        });
        Self { size: ty.size(), column_count: offsets.len(), arrays }
    }

    /// Copies lane 0 to every other lane.
    pub fn broadcast(&self, lanes: &mut Accumulators) {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(lanes);
        for &LaneArray { leaf, start, .. } in &self.arrays {
            for len in (0..LANES.ilog2()).map(|level| leaf.scalar.size() << level) {
                bytes.copy_within(start..start + len, start + len);
            }
        }
    }

    /// Copies lane 0 to `bytes`, in the host's layout.
    #[inline]
    pub fn read_first_lane(&self, lanes: &Accumulators, bytes: &mut [u8]) {
        for array @ LaneArray { leaf, .. } in &self.arrays {
            leaf.scalar.write(array.get(lanes, 0), &mut bytes[leaf.offset as usize..]);
        }
    }

    /// Copies `bytes`, in the host's layout, to one lane.
    pub fn write_lane(&self, lanes: &mut Accumulators, lane: usize, bytes: &[u8]) {
        for array @ LaneArray { leaf, .. } in &self.arrays {
            array.set(lanes, lane, leaf.scalar.read(&bytes[leaf.offset as usize..]));
        }
    }

    pub fn get_columns(&self, lanes: &Accumulators, lane: usize) -> Columns {
        let mut columns = vec![Vec::new(); self.column_count];
        self.arrays.iter().for_each(|array| columns[array.column].push(array.get(lanes, lane)));
        columns
    }

    pub fn set_columns(&self, lanes: &mut Accumulators, lane: usize, columns: &Columns) {
        let mut rows: Vec<_> = columns.iter().map(|column| column.iter().copied()).collect();
        for array in &self.arrays {
            array.set(lanes, lane, rows[array.column].next().unwrap_or(0));
        }
    }
}

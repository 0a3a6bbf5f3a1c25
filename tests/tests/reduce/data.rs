//! Seeded cells, and the shapes in which they are reduced.

use fastrand::Rng;
use rowforge::{Axis, Element, Reduction};

/// Widths and heights: empty, around a vector and a block, and with blocks of many rows.
pub const SHAPES: [(usize, usize); 9] =
    [(0, 1), (4, 0), (1, 1), (63, 1), (65, 1), (1, 130), (70, 9), (BLOCK + 77, 1), (301, 115)];

const BLOCK: usize = Reduction::BLOCK;

/// Cells with any bits.
pub fn create_noise<T: Element>(seed: u64, count: usize) -> Vec<T> {
    let mut bytes = vec![0; count * size_of::<T>()];
    Rng::with_seed(seed).fill(&mut bytes);
    bytes.chunks(size_of::<T>()).map(T::read).collect()
}

/// A volume with one array dimension, and a range along each of its axes.
pub const VOLUME: [usize; 4] = [83, 7, 4, 3];
pub const RANGES: [(Axis, std::ops::Range<usize>); 4] =
    [(Axis::X, 3..77), (Axis::Y, 2..6), (Axis::Z, 1..4), (Axis::Array0, 1..3)];

/// The position and the index of each cell in [`RANGES`], in order.
pub fn list_ranged_cells() -> impl Iterator<Item = ([usize; 4], usize)> {
    let [width, height, depth, _] = VOLUME;
    let at = move |i| {
        [i % width, i / width % height, i / width / height % depth, i / width / height / depth]
    };
    let is_inside =
        |at: &[usize; 4]| at.iter().zip(RANGES).all(|(at, (_, range))| range.contains(at));
    (0..VOLUME.iter().product()).map(move |i| (at(i), i)).filter(move |(at, _)| is_inside(at))
}

/// `$launch`, limited to [`RANGES`].
macro_rules! ranged {
    ($launch:expr) => {
        $crate::data::RANGES
            .into_iter()
            .fold(&mut $launch, |it, (axis, range)| it.range(axis, range))
    };
}

pub(crate) use ranged;

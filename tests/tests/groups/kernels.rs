//! Random kernels whose outputs depend on every bit that they read.

use fastrand::Rng;
use rowforge::prelude::*;
use rowforge::typed::{Gather, Scope};
use rowforge::{Padded, Type};

/// The cell types: one word, a packed word, and three that line buffers store as planes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellType {
    Integer,
    Bytes,
    Floats,
    I16x3,
    PaddedI16x3,
}

pub trait TestCell: Element {
    fn hash_cell(cell: Val<Self>) -> Val<i32>;
    fn from_hash(number: Val<i32>) -> Val<Self>;
}

impl TestCell for i32 {
    fn hash_cell(cell: Val<Self>) -> Val<i32> {
        cell
    }

    fn from_hash(number: Val<i32>) -> Val<Self> {
        number
    }
}

macro_rules! vectors {
    ($($lane:ty, $len:literal;)*) => {$(
        impl TestCell for [$lane; $len] {
            fn hash_cell(cell: Val<Self>) -> Val<i32> {
                cell.cast::<i32>().reduce_lanes(mix)
            }

            fn from_hash(number: Val<i32>) -> Val<Self> {
                Val::from_array(std::array::from_fn(|lane| (number >> (3 * lane as i32)).cast::<$lane>()))
            }
        }
    )*};
}

vectors!(u8, 4; f32, 3; i16, 3;);

impl TestCell for Padded<i16> {
    fn hash_cell(cell: Val<Self>) -> Val<i32> {
        <[i16; 3]>::hash_cell(cell.channels())
    }

    fn from_hash(number: Val<i32>) -> Val<Self> {
        Val::pad(<[i16; 3]>::from_hash(number))
    }
}

/// Evaluates `$body` with `$T` as the type of `$cell`.
macro_rules! typed {
    ($cell:expr, $T:ident => $body:expr) => {
        typed!(@each $cell, $T, $body, Integer i32, Bytes [u8; 4], Floats [f32; 3], I16x3 [i16; 3], PaddedI16x3 Padded<i16>)
    };
    (@each $cell:expr, $T:ident, $body:expr, $($variant:ident $ty:ty),*) => {
        match $cell {
            $(CellType::$variant => {
                type $T = $ty;
                $body
            })*
        }
    };
}

impl CellType {
    pub fn random(rng: &mut Rng) -> Self {
        use CellType::*;
        rng.choice([Integer, Integer, Integer, Bytes, Floats, I16x3, PaddedI16x3]).unwrap()
    }

    pub fn ty(self) -> Type {
        typed!(self, T => T::ty())
    }
}

pub fn mix(a: Val<i32>, b: Val<i32>) -> Val<i32> {
    a * 31 + b
}

/// A kernel's ports, in declaration order. Its only parameter is `p`.
#[derive(Clone, Debug, Default)]
pub struct KernelSignature {
    pub inputs: Vec<CellType>,
    pub gathers: Vec<CellType>,
    /// Whether the kernel gathers from a row of counters.
    pub has_table: bool,
    pub outputs: Vec<CellType>,
    pub has_tally: bool,
}

pub const COUNTERS: usize = 16;

/// Reads everything in the signature. `p` is any number that is the same for the whole launch.
pub fn read_all(k: Scope, signature: &KernelSignature, p: Val<i32>, rng: &mut Rng) -> Val<i32> {
    let mut terms = Vec::new();
    for (index, &cell) in signature.inputs.iter().enumerate() {
        terms.push(typed!(cell, T => T::hash_cell(k.input(&format!("in{index}")))));
    }
    for (index, &cell) in signature.gathers.iter().enumerate() {
        let data = terms.first().copied().unwrap_or(k.x() * k.y());
        terms.push(
            typed!(cell, T => read_neighbours::<T>(k, k.gather(&format!("near{index}")), [p, data], rng)),
        );
    }
    match rng.u8(..8) {
        0 => terms.push(k.x() - k.y() * 5),
        1 => terms.push(k.width() + k.height() * k.x()),
        2 | 3 => terms.push(p),
        _ => {}
    }
    let mut number = terms.into_iter().reduce(mix).unwrap_or(k.x() + k.y() * 7);
    if signature.has_table {
        let table = k.gather::<u32, 1>("numbers");
        number += table.read_edge(number & 15, Edge::Clamp).cast::<i32>();
    }
    match rng.u8(..8) {
        0 => flow::if_else((number & 1).eq(0), || number >> 1, || number * 3 + p),
        1 => (0..12).fold(number, |number, _| mix(number, number >> 5)),
        2 => Val::new([3, 1, 4, 1, 5, 9, 2, rng.i32(..)]).at(number & 7) + number,
        _ => number,
    }
}

/// Reads a buffer in one of the ways that kernels do.
pub fn read_neighbours<T: TestCell>(
    k: Scope,
    image: Gather<T, 2>,
    [p, data]: [Val<i32>; 2],
    rng: &mut Rng,
) -> Val<i32> {
    let mut edge =
        || rng.choice([Edge::Clamp, Edge::Clamp, Edge::Mirror, Edge::Mirror, Edge::Wrap]).unwrap();
    let edges = [edge(), edge()];
    let at = |x: Val<i32>, y: Val<i32>| T::hash_cell(image.read_edges((x, y), edges));
    let (x, y, style) = (k.x(), k.y(), rng.u8(..14));
    let mut taps = |read: &dyn Fn(Val<i32>, Val<i32>) -> Val<i32>| {
        let (count, reach) = (rng.usize(1..6), rng.choice([1, 1, 2, 3, 25]).unwrap());
        let taps =
            (0..count).map(|_| read(x + rng.i32(-reach..=reach), y + rng.i32(-reach..=reach)));
        taps.reduce(mix).unwrap()
    };
    match style {
        0 | 1 => {
            let (sum, radius) = (Var::new(0), p & 3);
            flow::for_inclusive(-radius, radius, |d, _| sum.set(mix(sum.get(), at(x + d, y - d))));
            sum.get()
        }
        2 => mix(at(x + p, y), at(x, y - p)),
        3 => at(x + data.clamp(-2, 3), y + (data >> 8) % 3),
        4 => at(data, y + 1),
        5 => at(y * 3, x / 2),
        6 => taps(&|x, y| T::hash_cell(image.read_or((x, y), T::from_hash(p)))),
        7 => taps(&|x, y| {
            T::hash_cell(
                image.read((x.clamp(0, image.width() - 1), y.min(image.height() - 1).max(0))),
            )
        }),
        8 => flow::if_else((data & 4).eq(0), || at(x - 1, y + 1), || at(x - 1, y + 1) ^ at(x, y)),
        _ => taps(&at),
    }
}

/// Writes everything in the signature.
pub fn write_all(k: Scope, signature: &KernelSignature, number: Val<i32>, rng: &mut Rng) {
    for (&cell, index) in signature.outputs.iter().zip(0..) {
        let (name, number) = (format!("out{index}"), number ^ index);
        typed!(cell, T => match rng.u8(..8) {
            0 => {
                let cell = k.output_cell::<T>(&name);
                flow::if_((number & 2).eq(0), || cell.set(T::from_hash(mix(T::hash_cell(cell.get()), number))));
            }
            _ => k.output(&name, T::from_hash(number)),
        });
    }
    if signature.has_tally {
        k.tally("counts").add(number & (COUNTERS as i32 - 1), 1);
    }
}

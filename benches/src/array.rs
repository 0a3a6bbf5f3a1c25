//! The arrays that workloads read and write.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rowforge::{Allocation, Plain, Shape};

/// An input or output.
#[derive(Debug)]
pub enum BenchmarkArray {
    /// Floats.
    F32(Allocation<f32>),
    /// Counts.
    U32(Allocation<u32>),
    /// Pixels.
    Rgba(Allocation<[u8; 4]>),
}

/// Every value must be within `absolute + relative * |reference|` of the reference, and at most
/// `max_differing_fraction` of the values may differ from it.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "described above")]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
    pub max_differing_fraction: f64,
}

fn tabulate<T: Plain>(
    shape: Shape,
    cell: impl Fn(usize, usize) -> T + Sync,
) -> Result<Allocation<T>> {
    use rayon::prelude::*;
    let mut cells = Allocation::new(shape)?;
    let fill =
        |(index, slot): (usize, &mut T)| *slot = cell(index % shape.width(), index / shape.width());
    cells.as_mut_slice().par_iter_mut().enumerate().for_each(fill);
    Ok(cells)
}

macro_rules! element_types {
    ($($variant:ident $cell:ty, $make:ident $get:ident $get_mut:ident;)*) => {$(
        /// An array of this element type, with `cell(x, y)` in each cell.
        pub fn $make(shape: impl Into<Shape>, cell: impl Fn(usize, usize) -> $cell + Sync) -> Result<Self> {
            tabulate(shape.into(), cell).map(Self::$variant)
        }

        /// The cells. Fails if the array has another element type.
        #[inline]
        pub fn $get(&self) -> Result<&Allocation<$cell>> {
            let Self::$variant(cells) = self else { bail!("expected {}, found {self:?}", stringify!($cell)) };
            Ok(cells)
        }

        /// The cells, mutably. Fails if the array has another element type.
        #[inline]
        pub fn $get_mut(&mut self) -> Result<&mut Allocation<$cell>> {
            let Self::$variant(cells) = self else { bail!("expected {}", stringify!($cell)) };
            Ok(cells)
        }
    )*};
}

impl BenchmarkArray {
    element_types! {
        F32 f32, from_floats floats floats_mut;
        U32 u32, from_counts counts counts_mut;
        Rgba [u8; 4], from_pixels pixels pixels_mut;
    }

    /// Reads a `.npy` file of `f32`, `u32` or RGBA bytes.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let file = npyz::NpyFile::new(BufReader::new(File::open(path)?))?;
            ensure!(file.order() == npyz::Order::C, "the array is not in C order");
            let dims: Vec<usize> = file.shape().iter().map(|&len| len as usize).collect();
            let shape = match dims[..] {
                [len] => Shape::from(len),
                [height, width] | [height, width, 4] => Shape::from((width, height)),
                _ => bail!("unsupported array shape {dims:?}"),
            };
            Ok(match (file.dtype().descr().as_str(), dims.len()) {
                ("'<f4'", 1 | 2) => Self::F32(Allocation::from_slice(&file.into_vec()?, shape)?),
                ("'<u4'", 1 | 2) => Self::U32(Allocation::from_slice(&file.into_vec()?, shape)?),
                ("'|u1'", 3) => {
                    Self::Rgba(Allocation::from_slice(file.into_vec::<u8>()?.as_chunks().0, shape)?)
                }
                (other, _) => bail!("unsupported dtype {other}"),
            })
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// The array's shape.
    pub fn shape(&self) -> Shape {
        match self {
            Self::F32(cells) => cells.shape(),
            Self::U32(cells) => cells.shape(),
            Self::Rgba(cells) => cells.shape(),
        }
    }

    /// A copy with every bit inverted, so that no unwritten cell passes a check.
    pub fn poisoned(&self) -> Result<Self> {
        let index = |x, y| y * self.shape().width() + x;
        match self {
            Self::F32(cells) => Self::from_floats(self.shape(), |x, y| {
                f32::from_bits(!cells.as_slice()[index(x, y)].to_bits())
            }),
            Self::U32(cells) => {
                Self::from_counts(self.shape(), |x, y| !cells.as_slice()[index(x, y)])
            }
            Self::Rgba(cells) => Self::from_pixels(self.shape(), |x, y| {
                cells.as_slice()[index(x, y)].map(|byte| !byte)
            }),
        }
    }

    fn numbers(&self) -> Box<dyn Iterator<Item = f64> + '_> {
        match self {
            Self::F32(cells) => Box::new(cells.as_slice().iter().map(|&value| value.into())),
            Self::U32(cells) => Box::new(cells.as_slice().iter().map(|&value| value.into())),
            Self::Rgba(cells) => {
                Box::new(cells.as_slice().as_flattened().iter().map(|&value| value.into()))
            }
        }
    }

    /// Fails unless every value is within `tolerance` of `reference`.
    pub fn check(&self, reference: &Self, tolerance: Tolerance) -> Result<()> {
        let (mut total, mut differing_count) = (0.0, 0.0);
        for (found, expected) in self.numbers().zip(reference.numbers()) {
            let limit = tolerance.absolute + tolerance.relative * expected.abs();
            ensure!(
                (found - expected).abs() <= limit,
                "value {total} is {found}, expected {expected}"
            );
            total += 1.0;
            differing_count += f64::from(found != expected);
        }
        ensure!(
            differing_count <= tolerance.max_differing_fraction * total,
            "{differing_count} of {total} values differ"
        );
        Ok(())
    }
}

//! The inputs, sizes and conventions that workloads share.

use anyhow::Result;
use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge::{BuildError, Launch, Shape};

use crate::{BenchmarkArray, Tolerance, WorkloadData};

pub const IMAGE: [(usize, usize); 2] = [(3840, 2160), (256, 256)];
pub const VECTOR: [(usize, usize); 2] = [(1 << 24, 1), (4096, 1)];
pub const LUMA: [f64; 3] = [0.299, 0.587, 0.114];
pub const EXACT: Tolerance =
    Tolerance { absolute: 0.0, relative: 0.0, max_differing_fraction: 1.0 };
pub const BYTES: Tolerance = Tolerance { absolute: 1.0, max_differing_fraction: 0.01, ..EXACT };

fn hash(index: usize, seed: u32) -> u32 {
    let mut h = (index as u32).wrapping_add(seed.wrapping_mul(0x9e37_79b9));
    h = (h ^ h >> 16).wrapping_mul(0x85eb_ca6b);
    h = (h ^ h >> 13).wrapping_mul(0xc2b2_ae35);
    h ^ h >> 16
}

/// Element `index` of a random array.
pub fn uniform(index: usize, seed: u32, low: f64, high: f64) -> f64 {
    f64::from((low + (high - low) * f64::from(hash(index, seed) >> 8) / f64::from(1 << 24)) as f32)
}

/// The pixel of the test image nearest to `(x, y)`.
pub fn pixel(shape: Shape, x: isize, y: isize) -> [f64; 4] {
    let [x, y] = [(x, shape.width()), (y, shape.height())]
        .map(|(at, len)| at.clamp(0, len as isize - 1) as usize);
    let noise = |c| hash((y * shape.width() + x) * 4 + c, 1) as usize >> 26;
    std::array::from_fn(|c| (((x * (c + 1) + y * (4 - c)) / 4 + noise(c)) % 256) as f64)
}

pub fn image(shape: Shape) -> Result<BenchmarkArray> {
    BenchmarkArray::from_pixels(shape, |x, y| {
        pixel(shape, x as isize, y as isize).map(|value| value as u8)
    })
}

/// Rounds `params` to `f32` for the kernels, and widens the result to `f64` for the references.
pub fn rounded<const N: usize>(params: [f64; N]) -> (Vec<f32>, [f64; N]) {
    (params.iter().map(|&p| p as f32).collect(), params.map(|p| f64::from(p as f32)))
}

/// The data of a workload that maps the test image to an image whose pixel at `(x, y)` is `formula`.
pub fn image_case<const N: usize>(
    shape: Shape,
    params: [f64; N],
    formula: impl Fn(&[f64; N], isize, isize) -> [f64; 4] + Sync,
) -> Result<WorkloadData> {
    let (params, p) = rounded(params);
    let reference = BenchmarkArray::from_pixels(shape, |x, y| {
        formula(&p, x as isize, y as isize).map(|v| (v + 0.5) as u8)
    })?;
    Ok(WorkloadData { inputs: vec![image(shape)?], params, reference })
}

/// The centre of an image, and the square of half its diagonal.
pub fn geometry(shape: Shape) -> [f64; 3] {
    let (width, height) = (shape.width() as f64, shape.height() as f64);
    [(width - 1.0) / 2.0, (height - 1.0) / 2.0, (width * width + height * height) / 4.0]
}

/// A kernel at relaxed precision, which the peers use too, with its `N` parameters.
#[track_caller]
pub fn relaxed<const N: usize>(
    name: &str,
    body: impl FnOnce(Scope, [Val<f32>; N]),
) -> Result<Kernel, BuildError> {
    Kernel::build(name, |k| {
        k.set_precision(Precision::Relaxed);
        body(k, k.param::<[f32; N]>("p").to_array());
    })
}

pub fn to_bytes<const N: usize>(value: Val<[f32; N]>) -> Val<[u8; N]> {
    (value + 0.5).cast::<u8>()
}

pub fn image_to_image(
    launch: &Launch,
    case: &WorkloadData,
    out: &mut BenchmarkArray,
) -> Result<()> {
    Ok(launch.run(case.input(0)?.pixels()?, out.pixels_mut()?)?)
}

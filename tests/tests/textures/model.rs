//! A reference model of sampling and mip generation, in `f64`.

use std::fmt::Debug;

use fastrand::Rng;
use rowforge::{Alpha, Edge, Filter, Padded, Plain, Rgb565, Sampler, Texel, View, f16};
use rowforge_tests::formulas::{Color, inside, weighted};

/// A texel type that the tests can generate and convert to RGBA.
pub trait TestTexel: Plain + Texel + Debug + PartialEq {
    fn random(rng: &mut Rng) -> Self;
    fn rgba(self) -> Color;
}

macro_rules! pixels {
    ($($ty:ty: |$rng:ident| $random:expr, |$pixel:pat_param| $rgba:expr;)*) => {$(
        impl TestTexel for $ty {
            fn random($rng: &mut Rng) -> Self {
                $random
            }

            fn rgba(self) -> Color {
                let $pixel = self;
                $rgba
            }
        }
    )*};
}

fn grey(level: f64) -> Color {
    [level, level, level, 1.0]
}

fn level(channel: impl TestTexel) -> f64 {
    channel.rgba()[0]
}

fn channels<C: TestTexel, const N: usize>(rng: &mut Rng) -> [C; N] {
    std::array::from_fn(|_| C::random(rng))
}

pixels! {
    u8: |rng| rng.u8(..), |l| grey(f64::from(l) / 255.0);
    u16: |rng| rng.u16(..), |l| grey(f64::from(l) / 65535.0);
    f32: |rng| rng.f32(), |l| grey(l.into());
    f16: |rng| f16::from_f32(rng.f32()), |l| grey(l.into());
    Alpha<u8>: |rng| Alpha(rng.u8(..)), |Alpha(a)| [0.0, 0.0, 0.0, level(a)];
    [u8; 2]: |rng| channels(rng), |[l, a]| [l, l, l, a].map(level);
    [u8; 3]: |rng| channels(rng), |[r, g, b]| [r, g, b, 255].map(level);
    Padded<u8>: |rng| Padded(channels(rng)), |Padded([r, g, b, _])| [r, g, b].rgba();
    [u8; 4]: |rng| channels(rng), |all| all.map(level);
    [u16; 4]: |rng| channels(rng), |all| all.map(level);
    [f16; 4]: |rng| channels(rng), |all| all.map(level);
    [f32; 4]: |rng| channels(rng), |all| all.map(level);
    Rgb565: |rng| Rgb565(rng.u16(..)), |Rgb565(bits)| {
        let [r, g, b] = [bits >> 11, bits >> 5 & 63, bits & 31].map(|level| level as u8);
        [r << 3 | r >> 2, g << 2 | g >> 4, b << 3 | b >> 2].rgba()
    };
}

pub fn random_pixels<T: TestTexel>(seed: u64, count: usize) -> Vec<T> {
    let mut rng = Rng::with_seed(seed);
    (0..count).map(|_| T::random(&mut rng)).collect()
}

pub struct ReferenceImage {
    size: [usize; 3],
    colors: Vec<Color>,
}

impl ReferenceImage {
    pub fn new<T: TestTexel>(view: View<'_, T>) -> Self {
        let size = std::array::from_fn(|axis| view.shape().0[axis]);
        Self { size, colors: view.to_vec().into_iter().map(T::rgba).collect() }
    }

    /// The trilinear blend of the eight texels from index `first`. `upper` holds the weight of the
    /// second texel along each axis.
    pub fn blend(&self, first: [i64; 3], upper: [f64; 3], edges: [Edge; 3]) -> Color {
        weighted((0..8).map(|corner| {
            let side = |axis: usize| corner >> axis & 1;
            let [x, y, z] = [0, 1, 2].map(|a| inside(first[a] + side(a), self.size[a], edges[a]));
            let weights = [0, 1, 2].map(|a| if side(a) == 1 { upper[a] } else { 1.0 - upper[a] });
            let color = self.colors[(z * self.size[1] + y) * self.size[0] + x];
            (color, weights.iter().product())
        }))
    }

    /// The mean colour over the box that `cell` covers, in an image of `size` with the same bounds.
    pub fn integrate(&self, cell: [usize; 3], size: [usize; 3]) -> Color {
        // In units of `1 / (self.size * size)`, every boundary is an integer.
        let overlaps = |axis: usize| {
            let (len, coarse_len) = (self.size[axis], size[axis]);
            let (start, end) = (cell[axis] * len, (cell[axis] + 1) * len);
            (start / coarse_len..end.div_ceil(coarse_len)).map(move |index| {
                let overlap = end.min((index + 1) * coarse_len) - start.max(index * coarse_len);
                (index, overlap as f64 / len as f64)
            })
        };
        let rows = overlaps(2).flat_map(|(z, depth)| {
            overlaps(1).map(move |(y, height)| (z * self.size[1] + y, depth * height))
        });
        weighted(rows.flat_map(|(row, area)| {
            overlaps(0).map(move |(x, width)| (self.colors[row * self.size[0] + x], area * width))
        }))
    }

    fn filter(&self, filter: Filter, edges: [Edge; 3], position: [f64; 3]) -> Color {
        let is_linear = f64::from(filter == Filter::Linear);
        let position =
            [0, 1, 2].map(|axis| position[axis] * self.size[axis] as f64 - 0.5 * is_linear);
        let upper = position.map(|p| (p - p.floor()) * is_linear);
        self.blend(position.map(|p| p.floor() as i64), upper, edges)
    }
}

/// The colour at `[u, v, w, lod]`.
pub fn sample(levels: &[ReferenceImage], sampler: Sampler, probe: [f32; 4]) -> Color {
    let [position @ .., lod] = probe.map(f64::from);
    let filter = if lod > 0.0 { sampler.min_filter() } else { sampler.mag_filter() };
    let in_level = |level: f64| {
        levels[(level as usize).min(levels.len() - 1)].filter(filter, sampler.edges(), position)
    };
    let lod = lod.max(0.0);
    match sampler.mip_filter() {
        None => in_level(0.0),
        Some(Filter::Nearest) => in_level(lod.round()),
        Some(Filter::Linear) => weighted([
            (in_level(lod.floor()), 1.0 - lod.fract()),
            (in_level(lod.floor() + 1.0), lod.fract()),
        ]),
    }
}

pub fn is_close(found: Color, expected: Color, tolerance: f64) -> bool {
    found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= tolerance)
}

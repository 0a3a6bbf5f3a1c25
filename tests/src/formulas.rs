//! The image operations in plain `f64`, one output pixel at a time and with nothing rounded.
//!
//! Levels are fractions of full scale.

use std::array::from_fn;

use rowforge::Edge;
use rowforge::intrinsics::{Blend, ColorMatrix, YuvStandard};

/// Four channels. Those that an image lacks are zero.
pub type Color = [f64; 4];

/// An image to read.
#[derive(Clone, Copy)]
#[allow(missing_debug_implementations, reason = "it is a closure")]
pub struct Image<'a> {
    /// The width and the height.
    pub size: [usize; 2],
    /// The pixel at a column and row inside.
    pub pixel: &'a dyn Fn(usize, usize) -> Color,
}

/// The index inside `0..len` that stands for `at`.
pub fn inside(at: i64, len: usize, edge: Edge) -> usize {
    let (copy, phase) = (at.div_euclid(len as i64), at.rem_euclid(len as i64) as usize);
    match edge {
        Edge::Clamp => at.clamp(0, len as i64 - 1) as usize,
        Edge::Mirror if copy % 2 != 0 => len - 1 - phase,
        _ => phase,
    }
}

/// The sum of colours, each times its weight.
pub fn weighted(terms: impl IntoIterator<Item = (Color, f64)>) -> Color {
    terms.into_iter().fold([0.0; 4], |sum, (color, weight)| from_fn(|c| sum[c] + color[c] * weight))
}

impl Image<'_> {
    /// The sum under the product of two lists of indices and weights, which are scaled to add up
    /// to 1.
    fn separable(self, [columns, rows]: [Vec<(usize, f64)>; 2]) -> Color {
        let total = |taps: &[(usize, f64)]| taps.iter().map(|tap| tap.1).sum::<f64>();
        let (across, down) = (total(&columns), total(&rows));
        let row = |y| weighted(columns.iter().map(|&(x, w)| ((self.pixel)(x, y), w / across)));
        weighted(rows.iter().map(|&(y, weight)| (row(y), weight / down)))
    }

    /// A Gaussian blur.
    pub fn blur(self, at: [usize; 2], radius: f64, edge: Edge) -> Color {
        let (sigma, reach) = (0.4 * radius + 0.6, radius.ceil() as i64);
        self.separable(from_fn(|axis| {
            let mut weights = std::collections::BTreeMap::new();
            for k in -reach..=reach {
                *weights.entry(inside(at[axis] as i64 + k, self.size[axis], edge)).or_default() +=
                    (-((k * k) as f64) / (2.0 * sigma * sigma)).exp();
            }
            weights.into_iter().collect()
        }))
    }

    /// A correlation with a square of coefficients.
    pub fn convolve<const N: usize>(
        self,
        at: [usize; 2],
        rows: &[[f32; N]; N],
        edge: Edge,
    ) -> Color {
        let near = |axis: usize, tap: usize| {
            inside((at[axis] + tap) as i64 - N as i64 / 2, self.size[axis], edge)
        };
        let taps = (0..N * N).map(|tap| (tap % N, tap / N));
        weighted(taps.map(|(i, j)| ((self.pixel)(near(0, i), near(1, j)), rows[j][i].into())))
    }

    /// A resize to `size` by one of [`triangle`] and [`catmull_rom`].
    pub fn resize(
        self,
        at: [usize; 2],
        size: [usize; 2],
        curve: fn(f64) -> f64,
        is_antialiased: bool,
    ) -> Color {
        self.separable(from_fn(|axis| {
            let (len, ratio) = (self.size[axis], self.size[axis] as f64 / size[axis] as f64);
            let centre = (at[axis] as f64 + 0.5) * ratio - 0.5;
            let stretch = if is_antialiased { ratio.max(1.0) } else { 1.0 };
            let taps = (centre - 2.0 * stretch) as i64 - 1..=(centre + 2.0 * stretch) as i64 + 1;
            taps.filter(|tap| !is_antialiased || (0..len as i64).contains(tap))
                .map(|tap| (inside(tap, len, Edge::Clamp), curve((tap as f64 - centre) / stretch)))
                .collect()
        }))
    }
}

/// The curve of bilinear interpolation.
pub fn triangle(x: f64) -> f64 {
    (1.0 - x.abs()).max(0.0)
}

/// The curve of bicubic interpolation.
pub fn catmull_rom(x: f64) -> f64 {
    match x.abs() {
        t @ ..1.0 => (3.0 * t.powi(3) - 5.0 * t * t + 2.0) / 2.0,
        t @ ..2.0 => -(t - 1.0) * (t - 2.0).powi(2) / 2.0,
        _ => 0.0,
    }
}

/// An affine map of a colour.
pub fn color_matrix(color: Color, map: &ColorMatrix) -> Color {
    let rows = map.matrix.iter().zip(color).chain([(&map.add, 1.0)]);
    weighted(rows.map(|(row, level)| (row.map(f64::from), level)))
}

/// Any mode but `Xor`, which is no arithmetic.
pub fn blend(s: Color, d: Color, mode: Blend) -> Color {
    let (sa, da) = (s[3], d[3]);
    from_fn(|c| match mode {
        Blend::Clear => 0.0,
        Blend::Src => s[c],
        Blend::Dst => d[c],
        Blend::SrcOver => s[c] + d[c] * (1.0 - sa),
        Blend::DstOver => d[c] + s[c] * (1.0 - da),
        Blend::SrcIn => s[c] * da,
        Blend::DstIn => d[c] * sa,
        Blend::SrcOut => s[c] * (1.0 - da),
        Blend::DstOut => d[c] * (1.0 - sa),
        Blend::SrcAtop => s[c] * da + d[c] * (1.0 - sa),
        Blend::DstAtop => d[c] * sa + s[c] * (1.0 - da),
        Blend::Multiply => s[c] * d[c],
        Blend::Add => s[c] + d[c],
        Blend::Subtract => d[c] - s[c],
        _ => f64::NAN,
    })
}

/// Trilinear interpolation in a cube with these sides.
pub fn lut3d(color: Color, sides: [usize; 3], cube: impl Fn([usize; 3]) -> Color) -> Color {
    let at: [f64; 3] = from_fn(|axis| color[axis].clamp(0.0, 1.0) * (sides[axis] - 1) as f64);
    let [r, g, b, _] = weighted((0..8).map(|corner| {
        let cell = from_fn(|axis| (at[axis] as usize).min(sides[axis] - 2) + (corner >> axis & 1));
        (cube(cell), (0..3).map(|axis| triangle(at[axis] - cell[axis] as f64)).product())
    }));
    [r, g, b, color[3]]
}

/// The shares of red and blue in luma, and the offsets and spans of Y, U and V.
fn constants(standard: YuvStandard) -> (f64, f64, [f64; 3], [f64; 3]) {
    use YuvStandard::*;
    let (kr, kb) = if matches!(standard, Bt601Limited | Bt601Full) {
        (0.299, 0.114)
    } else {
        (0.2126, 0.0722)
    };
    match standard {
        Bt601Limited | Bt709Limited => (kr, kb, [16.0, 128.0, 128.0], [219.0, 224.0, 224.0]),
        _ => (kr, kb, [0.0, 128.0, 128.0], [255.0; 3]),
    }
}

/// Bytes of Y, U and V as an opaque colour.
pub fn yuv_to_rgb(yuv: [u8; 3], standard: YuvStandard) -> Color {
    let (kr, kb, offsets, spans) = constants(standard);
    let [y, u, v] = from_fn(|c| (f64::from(yuv[c]) - offsets[c]) / spans[c]);
    let (r, b) = (y + 2.0 * (1.0 - kr) * v, y + 2.0 * (1.0 - kb) * u);
    [r, (y - kr * r - kb * b) / (1.0 - kr - kb), b, 1.0].map(|level| level.clamp(0.0, 1.0))
}

/// A colour as Y, U and V from 0 to 255.
pub fn rgb_to_yuv([r, g, b, _]: Color, standard: YuvStandard) -> [f64; 3] {
    let (kr, kb, offsets, spans) = constants(standard);
    let y = kr * r + (1.0 - kr - kb) * g + kb * b;
    let yuv = [y, (b - y) / (2.0 * (1.0 - kb)), (r - y) / (2.0 * (1.0 - kr))];
    from_fn(|c| (offsets[c] + yuv[c] * spans[c]).clamp(0.0, 255.0))
}

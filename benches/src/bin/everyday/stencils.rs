//! Stencils in one, two and three dimensions.

use rowforge::Shape;

use crate::benchmark::prelude::*;
use crate::loops::{fill_stencil_row, neighbours};

const TAPS: usize = 16;

formulas!(
    pub fn edge_strength(window: [[u8; 3]; 3]) -> u8 {
        let [[a, b, c], [d, _, f], [g, h, i]] = window.map(|row| row.map(|level| level as i32));
        let across = c + 2 * f + i - a - 2 * d - g;
        let down = g + 2 * h + i - a - 2 * b - c;
        (across.abs() + down.abs()).min(255) as u8
    }

    pub fn middle(a: u8, b: u8, c: u8) -> u8 {
        a.min(b).max(a.max(b).min(c))
    }

    pub fn median_of_nine(window: [[u8; 3]; 3]) -> u8 {
        let low = window.map(|[a, b, c]| a.min(b).min(c));
        let mid = window.map(|[a, b, c]| middle(a, b, c));
        let high = window.map(|[a, b, c]| a.max(b).max(c));
        let mid = middle(mid[0], mid[1], mid[2]);
        middle(low[0].max(low[1]).max(low[2]), mid, high[0].min(high[1]).min(high[2]))
    }

    /// Bilinear, for a sensor whose rows go red, green and then green, blue.
    pub fn color_at(x: i32, y: i32, window: [[u16; 3]; 3]) -> [u16; 3] {
        let [[a, b, c], [d, own, f], [g, h, i]] = window.map(|row| row.map(|level| level as u32));
        let (across, down) = ((d + f) / 2, (b + h) / 2);
        let (sides, corners) = ((b + d + f + h) / 4, (a + c + g + i) / 4);
        let color = match (x % 2, y % 2) {
            (0, 0) => [own, sides, corners],
            (_, 0) => [across, own, down],
            (0, _) => [down, own, across],
            _ => [corners, sides, own],
        };
        color.map(|level| level as u16)
    }

    pub fn diffused(own: f32, [a, b, c, d, e, f]: [f32; 6], rate: f32) -> f32 {
        own + (a + b + c + d + e + f - own * 6.0) * rate
    }

    pub fn next_height(before: f64, window: [[f64; 3]; 3], courant: f64) -> f64 {
        let [[_, up, _], [left, now, right], [_, down, _]] = window;
        now * 2.0 - before + (up + left + right + down - now * 4.0) * courant
    }

    pub fn filtered(samples: [i16; TAPS], weights: [i16; TAPS]) -> i16 {
        let mut sum = 1 << 14;
        for (sample, weight) in samples.iter().zip(weights) {
            sum += *sample as i32 * weight as i32;
        }
        (sum >> 15).clamp(-32768, 32767) as i16
    }
);

/// The 3x3 cells around the current one. Both front ends call it.
fn around<T: Element>(image: Gather<T, 2>) -> Val<[[T; 3]; 3]> {
    let k = Scope::current();
    let cell = |dx: i32, dy: i32| image.read_edge((k.x() + dx, k.y() + dy), Edge::Clamp);
    Val::from_array([-1, 0, 1].map(|dy| Val::from_array([-1, 0, 1].map(|dx| cell(dx, dy)))))
}

/// The rows of the 3x3 window, as vectors.
fn rows<T: Element>(k: Scope) -> [Val<[T; 3]>; 3] {
    around(k.gather::<T, 2>("image")).to_array()
}

/// Sobel's edges of a plane of bytes. The group has two stages.
pub fn sobel(size: Size) -> Result<Benchmark> {
    sobel_of(frame_shape(size))
}

pub fn sobel_of(shape: Shape) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(image: Gather<u8, 2>) -> u8 {
        edge_strength(around(image))
    }
    fn slopes(k: Scope) -> Val<[i16; 2]> {
        let [above, own, below] = rows::<u8>(k).map(|row| row.cast::<i16>());
        let ([left, _, right], [a, b, c]) =
            ((above + own * 2 + below).to_array(), (below - above).to_array());
        Val::from_array([right - left, a + b * 2 + c])
    }
    fn strength(k: Scope, slopes: Val<[i16; 2]>) {
        k.output("out", slopes.abs().reduce_lanes(|a, b| a + b).saturating_cast::<u8>());
    }
    let image = plane(shape, 1)?;
    KernelVariants::new(macro_kernel, |k| strength(k, slopes(k)))
        .stages(&[|k| k.output("slopes", slopes(k)), |k| strength(k, k.input("slopes"))])
        .source(&image)
        .with_exact_baseline(shape, move |out| {
            out.stencil(&image, |_, window| plain::edge_strength(window))
        })
}

/// The median of 3x3 bytes, at an odd width.
pub fn median(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(image: Gather<u8, 2>) -> u8 {
        median_of_nine(around(image))
    }
    let builder_kernel = |k: Scope| {
        let [a, b, c] = rows::<u8>(k);
        let (low, high) = (a.min_lanes(b), a.max_lanes(b));
        let [x, y, z] = low.max_lanes(high.min_lanes(c)).to_array();
        let low = low.min_lanes(c).reduce_lanes(|a, b| a.max(b));
        let high = high.max_lanes(c).reduce_lanes(|a, b| a.min(b));
        k.output("out", middle(low, middle(x, y, z), high));
    };
    let image = plane(odd_frame_shape(size), 1)?;
    KernelVariants::new(macro_kernel, builder_kernel).source(&image).with_exact_baseline(
        odd_frame_shape(size),
        move |out| {
            out.stencil(&image, |_, window| plain::median_of_nine(window));
        },
    )
}

/// A Bayer sensor's 16 bits to packed RGB16.
pub fn demosaic(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(at: Coord, image: Gather<u16, 2>) -> [u16; 3] {
        color_at(at.x, at.y, around(image))
    }
    let builder_kernel = |k: Scope| {
        let [above, row, below] = rows::<u16>(k).map(|row| row.cast::<u32>());
        let ([left, own, right], [a, b, c]) = (row.to_array(), (above + below).to_array());
        let (is_red_row, is_green) = ((k.y() & 1).eq(0), ((k.x() ^ k.y()) & 1).eq(1));
        let at_green = Val::from_array([(left + right) >> 1, own, b >> 1]);
        let at_non_green = Val::from_array([own, (left + right + b) >> 2, (a + c) >> 2]);
        let color = is_green.select::<[u32; 3]>(at_green, at_non_green).cast::<u16>();
        k.output("out", is_red_row.select::<[u16; 3]>(color, color.swizzle(b"bgr")));
    };
    let image = BenchmarkImage::photo(frame_shape(size), 1, |[level]| to_word(level))?;
    KernelVariants::new(macro_kernel, builder_kernel).source(&image).with_exact_baseline(
        frame_shape(size),
        move |out| {
            out.stencil(&image, |[x, y], window| plain::color_at(x as i32, y as i32, window));
        },
    )
}

/// One step of the heat equation in a volume.
pub fn heat3d(size: Size) -> Result<Benchmark> {
    const STEPS: [[i32; 3]; 6] =
        [[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]];
    #[kernel]
    fn macro_kernel(at: Coord, heat: Gather<f32, 3>, rate: Uniform<f32>) -> f32 {
        let beside =
            STEPS.map(|[x, y, z]| heat.read_edge((at.x + x, at.y + y, at.z + z), Edge::Clamp));
        diffused(heat[(at.x, at.y, at.z)], beside, rate)
    }
    let builder_kernel = |k: Scope| {
        let heat = k.gather::<f32, 3>("heat");
        let at =
            |[x, y, z]: [i32; 3]| heat.read_edge((k.x() + x, k.y() + y, k.z() + z), Edge::Clamp);
        let (own, sum) = (at([0; 3]), Val::from_array(STEPS.map(at)).reduce_lanes(|a, b| a + b));
        k.output("out", own + (sum - own * 6.0) * k.param::<f32>("rate"));
    };
    let shape = select_shape(size, [200; 3], [40; 3]);
    let (heat, rate, side) =
        (BenchmarkImage::random(shape, 1, |rng| rng.f32())?, 0.1f32, shape.width());
    let variants =
        KernelVariants::new(macro_kernel, builder_kernel).source(&heat).param("rate", rate);
    variants.with_approximate_baseline(1e-6, shape, move |out| {
        out.for_each_span(|span, out| {
            let [[up, y, down], [front, z, back]] =
                [span.y % side, span.y / side].map(|at| neighbours(at, side));
            let rows = [(y, z), (up, z), (down, z), (y, front), (y, back)];
            fill_stencil_row(
                rows.map(|(y, z)| heat.row(z * side + y)),
                out,
                |_, [[left, own, right], c, d, e, f]| {
                    plain::diffused(own, [left, right, c[1], d[1], e[1], f[1]], rate)
                },
            );
        });
    })
}

/// One step of the wave equation.
pub fn wave_f64(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(before: f64, image: Gather<f64, 2>, courant: Uniform<f64>) -> f64 {
        next_height(before, around(image), courant)
    }
    let builder_kernel = |k: Scope| {
        let (before, [above, row, below]) = (k.input::<f64>("before"), rows::<f64>(k));
        let [left, now, right] = row.to_array();
        let curvature = above.get(1) + left + right + below.get(1) - now * 4.0;
        k.output("out", now * 2.0 - before + curvature * k.param::<f64>("courant"));
    };
    let (shape, courant) = (select_shape(size, (2000, 2000), (150, 150)), 0.3f64);
    let heights = |seed| BenchmarkImage::random(shape, seed, |rng| rng.f64());
    let (before, now) = (heights(1)?, heights(2)?);
    let variants = KernelVariants::new(macro_kernel, builder_kernel).source(&before).source(&now);
    variants.param("courant", courant).with_exact_baseline(shape, move |out| {
        out.for_each_span(|span, out| {
            let [up, own, down] = neighbours(span.y, shape.height()).map(|y| now.row(y));
            fill_stencil_row([before.at(span), up, own, down], out, |_, [before, window @ ..]| {
                plain::next_height(before[1], window, courant)
            });
        });
    })
}

/// A fixed-point FIR filter of 16-bit audio.
pub fn fir_i16(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(at: Coord, sound: &[i16], weights: Uniform<[i16; TAPS]>) -> i16 {
        filtered(from_fn(|tap| sound[at.x as usize + tap]), weights)
    }
    let builder_kernel = |k: Scope| {
        let samples = k.gather::<i16, 1>("sound").read_run::<TAPS>(k.x());
        let sum = samples.mul_wide(k.param::<[i16; TAPS]>("weights")).reduce_lanes(|a, b| a + b);
        k.output("out", ((sum + (1 << 14)) >> 15).saturating_cast::<i16>());
    };
    let sound =
        BenchmarkImage::random(Shape::from(list_shape(size).width() + TAPS - 1), 1, |rng| {
            rng.i16(..)
        })?;
    let weights: [i16; TAPS] = from_fn(|tap| ((tap as f32 * 0.4).sin() * 3000.0) as i16);
    let variants =
        KernelVariants::new(macro_kernel, builder_kernel).source(&sound).param("weights", weights);
    variants.with_exact_baseline(list_shape(size), move |out| {
        out.for_each_span(|span, out| {
            for (out, &samples) in out.iter_mut().zip(sound.row(0)[span.x..].array_windows()) {
                *out = plain::filtered(samples, weights);
            }
        });
    })
}

//! Pointwise workloads on pixels.

use std::array::from_fn;

use rowforge::prelude::*;

use super::data::*;
use crate::{BenchmarkArray, LoadedWorkload, Tolerance, Workload, WorkloadData};

#[rustfmt::skip]
const MATRIX: [f64; 20] = [
     0.3931,  0.7693, 0.1897,  0.0213, -12.3,
     0.3491,  0.6863, 0.1681, -0.0317,   4.7,
    -0.2723,  0.5347, 0.9311,  0.0119,   8.1,
     0.0171, -0.0233, 0.0137,  0.9413,   2.9,
];

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub const COLOR_MATRIX: Workload = Workload {
    name: "color_matrix",
    shapes: IMAGE,
    tolerance: BYTES,
    generate: |shape| {
        image_case(shape, MATRIX, |p, x, y| {
            from_fn(|c| dot(&pixel(shape, x, y), &p[5 * c..]) + p[5 * c + 4])
        })
    },
    load: |context, case| {
        let kernel = relaxed::<20>("color_matrix", |k, p| {
            let [r, g, b, a] = k.input::<[u8; 4]>("in").cast::<f32>().to_array();
            let row = |p: &[Val<f32>]| p[0] * r + p[1] * g + p[2] * b + p[3] * a + p[4];
            k.output("out", to_bytes::<4>(Val::from_array(from_fn(|c| row(&p[5 * c..])))));
        })?;
        LoadedWorkload::kernel::<20>((context, case), kernel, image_to_image)
    },
};

pub const LEVELS: Workload = Workload {
    name: "levels",
    shapes: IMAGE,
    tolerance: BYTES,
    generate: |shape| {
        let params: [f64; 14] = from_fn(|i| match i {
            0..9 => (1.0 - 1.3) * LUMA[i % 3] + if i / 3 == i % 3 { 1.3 } else { 0.0 },
            _ => [16.0, 1.0 / 219.0, 0.8, 8.0, 240.0][i - 9],
        });
        image_case(
            shape,
            params,
            |p @ &[.., in_black, in_scale, gamma, out_black, out_range], x, y| {
                let pixel = pixel(shape, x, y);
                let level = |c: usize| {
                    ((dot(&pixel[..3], &p[3 * c..]) - in_black) * in_scale).clamp(1e-6, 1.0)
                };
                from_fn(|c| {
                    if c == 3 { pixel[3] } else { level(c).powf(gamma) * out_range + out_black }
                })
            },
        )
    },
    load: |context, case| {
        let kernel = relaxed::<14>(
            "levels",
            |k, [matrix @ .., in_black, in_scale, gamma, out_black, out_range]| {
                let pixel = k.input::<[u8; 4]>("in");
                let [r, g, b, _] = pixel.cast::<f32>().to_array();
                let row = |m: &[Val<f32>]| m[0] * r + m[1] * g + m[2] * b;
                let mixed = Val::<[f32; 3]>::from_array(from_fn(|c| row(&matrix[3 * c..])));
                let level = ((mixed - in_black) * in_scale).clamp(1e-6, 1.0);
                let [r, g, b] = to_bytes(level.powf(gamma) * out_range + out_black).to_array();
                k.output("out", Val::from_array([r, g, b, pixel.get(3)]));
            },
        )?;
        LoadedWorkload::kernel::<14>((context, case), kernel, image_to_image)
    },
};

const MAX_ITERATIONS: u32 = 256;

pub const MANDELBROT: Workload = Workload {
    name: "mandelbrot",
    shapes: [(1920, 1080), IMAGE[1]],
    tolerance: Tolerance {
        absolute: MAX_ITERATIONS as f64,
        max_differing_fraction: 0.005,
        ..EXACT
    },
    generate: |shape| {
        let (p, _) =
            rounded([-2.0, -1.125, 3.0 / shape.width() as f64, 2.25 / shape.height() as f64]);
        let reference = BenchmarkArray::from_counts(shape, |x, y| {
            let (cr, ci) = (p[0] + x as f32 * p[2], p[1] + y as f32 * p[3]);
            let orbit = std::iter::successors(Some((0.0f32, 0.0f32)), |(r, i)| {
                Some((r * r - i * i + cr, 2.0 * r * i + ci))
            });
            orbit.take(MAX_ITERATIONS as usize).take_while(|(r, i)| r * r + i * i <= 4.0).count()
                as u32
        })?;
        Ok(WorkloadData { inputs: Vec::new(), params: p, reference })
    },
    load: |context, case| {
        let kernel = relaxed("mandelbrot", |k, [x0, y0, dx, dy]| {
            let (cr, ci) = (x0 + k.x().cast::<f32>() * dx, y0 + k.y().cast::<f32>() * dy);
            let (zr, zi, n) = (Var::new(0.0f32), Var::new(0.0f32), Var::new(0u32));
            flow::loop_(|orbit| {
                let (r, i) = (zr.get(), zi.get());
                orbit.break_if(!(n.get().lt(MAX_ITERATIONS) & (r * r + i * i).le(4.0)));
                zr.set(r * r - i * i + cr);
                zi.set(2.0 * r * i + ci);
                n.set(n.get() + 1);
            });
            k.output("count", n.get());
        })?;
        LoadedWorkload::kernel::<4>((context, case), kernel, |launch, _, out| {
            Ok(launch.run((), out.counts_mut()?)?)
        })
    },
};

pub const HISTOGRAM: Workload = Workload {
    name: "histogram",
    shapes: IMAGE,
    tolerance: EXACT,
    generate: |shape| {
        let (input, mut bins) = (image(shape)?, [0; 256]);
        for [r, g, b, _] in input.pixels()?.as_slice().iter().map(|pixel| pixel.map(usize::from)) {
            bins[(9798 * r + 19235 * g + 3735 * b + 16384) >> 15] += 1;
        }
        Ok(WorkloadData {
            inputs: vec![input],
            params: Vec::new(),
            reference: BenchmarkArray::from_counts(256, |bin, _| bins[bin])?,
        })
    },
    load: |context, _| {
        let kernel = context.load(&Kernel::build("histogram", |k| {
            let [r, g, b, _] = k.input::<[u8; 4]>("in").cast::<i32>().to_array();
            k.tally("bins").add((r * 9798 + g * 19235 + b * 3735 + 16384) >> 15, 1);
        })?)?;
        let launch = kernel.launch();
        LoadedWorkload::new(
            move || kernel.report(),
            move |case, out| Ok(launch.run(case.input(0)?.pixels()?, out.counts_mut()?)?),
        )
    },
};

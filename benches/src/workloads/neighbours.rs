//! Workloads that read neighbouring or arbitrary pixels.

use std::array::from_fn;

use rowforge::prelude::*;

use super::data::*;
use crate::{LoadedWorkload, Workload};

#[rustfmt::skip]
const SHARPEN: [f64; 9] = [
    -0.0713, -0.2317, -0.0431,
    -0.1979,  2.1303, -0.2543,
    -0.0617, -0.1811, -0.0892,
];

pub const CONVOLVE_3X3: Workload = Workload {
    name: "convolve3x3",
    shapes: IMAGE,
    tolerance: BYTES,
    generate: |shape| {
        image_case(shape, SHARPEN, |p, x, y| {
            let taps: [_; 9] =
                from_fn(|tap| pixel(shape, x + tap as isize % 3 - 1, y + tap as isize / 3 - 1));
            from_fn(|c| taps.iter().zip(p).map(|(tap, weight)| tap[c] * weight).sum())
        })
    },
    load: |context, case| {
        let kernel = relaxed::<9>("convolve3x3", |k, weights| {
            let image = k.gather::<[u8; 4], 2>("in");
            let mut sum = Val::new([0.0f32; 4]);
            for (tap, weight) in (0..).zip(weights) {
                sum += image
                    .read_edge((k.x() + (tap % 3 - 1), k.y() + (tap / 3 - 1)), Edge::Clamp)
                    .cast::<f32>()
                    * weight;
            }
            k.output("out", to_bytes(sum));
        })?;
        LoadedWorkload::kernel::<9>((context, case), kernel, image_to_image)
    },
};

pub const FISHEYE: Workload = Workload {
    name: "fisheye",
    shapes: IMAGE,
    tolerance: BYTES,
    generate: |shape| {
        let [cx, cy, corner] = geometry(shape);
        image_case(shape, [cx, cy, 0.9 / corner, 1.6], |&[cx, cy, k, zoom], x, y| {
            let (dx, dy) = (x as f64 - cx, y as f64 - cy);
            let scale = zoom / (1.0 + (1.0 - k * (dx * dx + dy * dy)).sqrt());
            let sx = (cx + dx * scale).clamp(0.0, shape.width() as f64 - 1.0);
            let sy = (cy + dy * scale).clamp(0.0, shape.height() as f64 - 1.0);
            let mix = |a: [f64; 4], b: [f64; 4], t: f64| from_fn(|c| a[c] * (1.0 - t) + b[c] * t);
            let row =
                |y| mix(pixel(shape, sx as isize, y), pixel(shape, sx as isize + 1, y), sx.fract());
            mix(row(sy as isize), row(sy as isize + 1), sy.fract())
        })
    },
    load: |context, case| {
        let kernel = relaxed("fisheye", |k, [cx, cy, strength, zoom]| {
            let image = k.gather::<[u8; 4], 2>("in");
            let (dx, dy) = (k.x().cast::<f32>() - cx, k.y().cast::<f32>() - cy);
            let scale = zoom / (1.0 + (1.0 - strength * (dx * dx + dy * dy)).sqrt());
            let sx = (cx + dx * scale).clamp(0.0, (image.width() - 1).cast::<f32>());
            let sy = (cy + dy * scale).clamp(0.0, (image.height() - 1).cast::<f32>());
            let (x0, y0) = (sx.cast::<i32>(), sy.cast::<i32>());
            let at = |x, y| image.read_edge((x, y), Edge::Clamp).cast::<f32>();
            let (fx, fy) = (sx - x0.cast::<f32>(), sy - y0.cast::<f32>());
            let (gx, gy) = (1.0 - fx, 1.0 - fy);
            let above = at(x0, y0) * (gx * gy) + at(x0 + 1, y0) * (fx * gy);
            let below = at(x0, y0 + 1) * (gx * fy) + at(x0 + 1, y0 + 1) * (fx * fy);
            k.output("out", to_bytes(above + below));
        })?;
        LoadedWorkload::kernel::<4>((context, case), kernel, image_to_image)
    },
};

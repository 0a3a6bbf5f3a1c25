//! Workloads of several kernels, which are separate closures that a group fuses.

use std::array::from_fn;

use anyhow::Result;
use rayon::prelude::*;
use rowforge::group::{Group, LoadedGroup};
use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge::{BuildError, Launch, Shape};

use super::data::*;
use crate::{BenchmarkArray, LoadedWorkload, Tolerance, Workload, WorkloadData};

type Rgba = Val<[f32; 4]>;
type Rgb = Val<[f32; 3]>;

const BLUR_RADIUS: usize = 10;
const BLUR_TAPS: usize = 2 * BLUR_RADIUS + 1;

/// Loads a group whose only parameter, `p`, is the array of all parameters in `case`.
fn load<const N: usize>(
    (context, case): (&Context, &WorkloadData),
    group: &Group,
    run: impl Fn(&Launch<LoadedGroup>, &WorkloadData, &mut BenchmarkArray) -> Result<()> + 'static,
) -> Result<LoadedWorkload> {
    let group = context.load_group(group)?;
    let mut launch = group.launch();
    launch.set("p", case.params::<N>()?)?;
    Ok(LoadedWorkload {
        run: Box::new(move |case, out| run(&launch, case, out)),
        reports: Box::new(move || group.reports()),
    })
}

fn pixels_to_pixels(
    launch: &Launch<LoadedGroup>,
    case: &WorkloadData,
    out: &mut BenchmarkArray,
) -> Result<()> {
    Ok(launch.run(case.input(0)?.pixels()?, out.pixels_mut()?)?)
}

/// A group that passes pixels through `kernels`, one after another.
fn chain<const N: usize>(name: &str, kernels: &[Kernel]) -> Group {
    let mut group = Group::new(name);
    let (image, p) = (group.input::<[u8; 4]>("in"), group.param::<[f32; N]>("p"));
    let out = kernels
        .iter()
        .fold(image, |image, kernel| group.call(kernel, [image]).bind("p", p).result());
    group.output("out", out);
    group
}

/// Tabulates `cell`, and returns a lookup that clamps its coordinates.
fn tabulate<T: Copy + Send + Sync>(
    shape: Shape,
    cell: impl Fn(isize, isize) -> T + Sync,
) -> impl Fn(isize, isize) -> T + Sync {
    let (width, height) = (shape.width() as isize, shape.height() as isize);
    let cells: Vec<T> =
        (0..width * height).into_par_iter().map(|at| cell(at % width, at / width)).collect();
    move |x, y| cells[(y.clamp(0, height - 1) * width + x.clamp(0, width - 1)) as usize]
}

type Grade = fn(Scope, Rgb, [Val<f32>; 12]) -> Rgb;

/// The six stages of `chain8` between its two conversions.
const GRADES: [(&str, Grade); 6] = [
    ("exposure", |_, rgb, p| rgb * p[0]),
    ("white_balance", |_, rgb, p| rgb * Val::from_array([p[1], p[2], p[3]])),
    ("contrast", |_, rgb, p| (rgb - 0.5) * p[4] + 0.5),
    ("saturation", |_, rgb, p| {
        let ([r, g, b], [wr, wg, wb]) = (rgb.to_array(), LUMA.map(|weight| weight as f32));
        let luma = r * wr + g * wg + b * wb;
        (rgb - luma) * p[5] + luma
    }),
    ("vignette", |k, rgb, p| {
        let (dx, dy) = (k.x().cast::<f32>() - p[6], k.y().cast::<f32>() - p[7]);
        rgb * (1.0 - p[8] * (dx * dx + dy * dy))
    }),
    ("tone_curve", |_, rgb, p| {
        let t = rgb.clamp(0.0, 1.0);
        t * ((t * p[11] + p[10]) * t + p[9])
    }),
];

fn to_float(k: Scope) -> Rgba {
    k.input::<[u8; 4]>("in").cast::<f32>() / 255.0
}

fn graded(k: Scope, color: Rgba, grade: Grade, p: [Val<f32>; 12]) -> Rgba {
    let [r, g, b] = grade(k, color.swizzle(b"rgb"), p).to_array();
    Val::from_array([r, g, b, color.get(3)])
}

/// `chain8` as its eight kernels.
pub fn chain8_stages() -> Result<Group, BuildError> {
    let mut kernels = vec![relaxed::<12>("to_float", |k, _| k.output("out", to_float(k)))?];
    for (name, grade) in GRADES {
        kernels.push(relaxed(name, |k, p| k.output("out", graded(k, k.input("in"), grade, p)))?);
    }
    kernels.push(relaxed::<12>("to_bytes", |k, _| {
        k.output("out", to_bytes(k.input::<[f32; 4]>("in") * 255.0))
    })?);
    Ok(chain::<12>("chain8", &kernels))
}

/// `chain8` as a single kernel.
pub fn chain8_kernel() -> Result<Kernel, BuildError> {
    relaxed("chain8", |k, p| {
        let color =
            GRADES.iter().fold(to_float(k), |color, &(_, grade)| graded(k, color, grade, p));
        k.output("out", to_bytes(color * 255.0));
    })
}

pub const CHAIN8: Workload = Workload {
    name: "chain8",
    shapes: IMAGE,
    tolerance: BYTES,
    generate: |shape| {
        let [cx, cy, corner] = geometry(shape);
        let params = [1.15, 1.08, 0.98, 0.91, 1.12, 1.25, cx, cy, 0.45 / corner, 0.55, 1.45, -1.0];
        image_case(
            shape,
            params,
            |p @ &[exposure, _, _, _, contrast, saturation, cx, cy, falloff, t1, t2, t3], x, y| {
                let pixel = pixel(shape, x, y);
                let rgb: [f64; 3] =
                    from_fn(|c| (pixel[c] / 255.0 * exposure * p[1 + c] - 0.5) * contrast + 0.5);
                let luma: f64 = rgb.iter().zip(LUMA).map(|(v, weight)| v * weight).sum();
                let shade = 1.0 - falloff * ((x as f64 - cx).powi(2) + (y as f64 - cy).powi(2));
                let t = rgb.map(|v| ((luma + (v - luma) * saturation) * shade).clamp(0.0, 1.0));
                from_fn(|c| t.get(c).map_or(pixel[3], |t| 255.0 * t * (t1 + t * (t2 + t * t3))))
            },
        )
    },
    load: |context, case| load::<12>((context, case), &chain8_stages()?, pixels_to_pixels),
};

/// The weighted sum of `middle` and of each `pair` of cells at equal distances from it.
fn symmetric(weights: [Val<f32>; BLUR_TAPS], middle: Rgba, pair: impl Fn(i32) -> Rgba) -> Rgba {
    let outer = (1..).zip(&weights[BLUR_RADIUS + 1..]);
    outer.fold(middle * weights[BLUR_RADIUS], |sum, (distance, &weight)| {
        sum + pair(distance) * weight
    })
}

/// `blur` as its two passes.
pub fn blur_stages() -> Result<Group, BuildError> {
    let down = relaxed("down", |k, weights| {
        let image = k.gather::<[u8; 4], 2>("in");
        let at = |dy: i32| image.read_edge((k.x(), k.y() + dy), Edge::Clamp).cast::<f32>();
        k.output("out", symmetric(weights, at(0), |d| at(-d) + at(d)));
    })?;
    let across = relaxed("across", |k, weights| {
        let image = k.gather::<[f32; 4], 2>("in");
        let at = |dx: i32| image.read_edge((k.x() + dx, k.y()), Edge::Clamp);
        k.output("out", to_bytes(symmetric(weights, at(0), |d| at(-d) + at(d))));
    })?;
    Ok(chain::<BLUR_TAPS>("blur", &[down, across]))
}

pub const BLUR: Workload = Workload {
    name: "blur",
    shapes: IMAGE,
    tolerance: BYTES,
    generate: |shape| {
        let (radius, sigma) = (BLUR_RADIUS as isize, 0.4 * BLUR_RADIUS as f64 + 0.6);
        let gaussian: [f64; BLUR_TAPS] =
            from_fn(|tap| (-((tap as f64 - radius as f64) / sigma).powi(2) / 2.0).exp());
        let (_, weights) = rounded(gaussian.map(|weight| weight / gaussian.iter().sum::<f64>()));
        let pass = |at: &dyn Fn(isize) -> [f64; 4]| {
            let taps = (-radius..).zip(weights);
            taps.fold([0.0; 4], |sum, (d, weight)| {
                let tap = at(d);
                from_fn(|c| sum[c] + tap[c] * weight)
            })
        };
        let down = tabulate(shape, |x, y| pass(&|d| pixel(shape, x, y + d)));
        image_case(shape, weights, |_, x, y| pass(&|d| down(x + d, y)))
    },
    load: |context, case| load::<BLUR_TAPS>((context, case), &blur_stages()?, pixels_to_pixels),
};

/// A kernel that computes a float from its eight neighbours and itself, row by row.
fn stencil(
    name: &str,
    formula: impl FnOnce([[Val<f32>; 3]; 3]) -> Val<f32>,
) -> Result<Kernel, BuildError> {
    Kernel::build(name, |k| {
        k.set_precision(Precision::Relaxed);
        let image = k.gather::<f32, 2>("in");
        let at = |dx: i32, dy: i32| image.read_edge((k.x() + dx, k.y() + dy), Edge::Clamp);
        k.output("out", formula([-1, 0, 1].map(|dy| [-1, 0, 1].map(|dx| at(dx, dy)))));
    })
}

/// `harris` as its nine stages.
pub fn harris_stages() -> Result<Group, BuildError> {
    let sobel = |[a, b, c]: [Val<f32>; 3]| (a + 2.0 * b + c) / 12.0;
    let slope_x = stencil("slope_x", |rows| sobel(rows.map(|[left, _, right]| right - left)))?;
    let slope_y = stencil("slope_y", |[above, _, below]| sobel(from_fn(|x| below[x] - above[x])))?;
    let box_sum = stencil("box_sum", |rows| {
        let [a, b, c] = rows.map(|[a, b, c]| a + b + c);
        a + b + c
    })?;
    let product = Kernel::build("product", |k| {
        k.set_precision(Precision::Relaxed);
        k.output("out", k.input::<f32>("a") * k.input::<f32>("b"));
    })?;
    let response = relaxed("response", |k, [weight]| {
        let [xx, yy, xy] = ["xx", "yy", "xy"].map(|name| k.input::<f32>(name));
        let trace = xx + yy;
        k.output("out", xx * yy - xy * xy - weight * trace * trace);
    })?;

    let mut group = Group::new("harris");
    let (grey, p) = (group.input::<f32>("grey"), group.param::<[f32; 1]>("p"));
    let [gx, gy] = [slope_x, slope_y].map(|slope| group.call(&slope, [grey]).result());
    let products = [[gx, gx], [gy, gy], [gx, gy]].map(|pair| group.call(&product, pair).result());
    let sums = products.map(|product| group.call(&box_sum, [product]).result());
    let out = group.call(&response, sums).bind("p", p).result();
    group.output("out", out);
    Ok(group)
}

pub const HARRIS: Workload = Workload {
    name: "harris",
    shapes: IMAGE,
    tolerance: Tolerance { absolute: 1e-7, relative: 1e-4, ..EXACT },
    generate: |shape| {
        let (params, [weight]) = rounded([0.04]);
        let grey = tabulate(shape, |x, y| (pixel(shape, x, y)[1] / 255.0) as f32);
        let slopes = tabulate(shape, |x, y| {
            let g = |dx, dy| f64::from(grey(x + dx, y + dy));
            let gx = g(1, -1) + 2.0 * g(1, 0) + g(1, 1) - g(-1, -1) - 2.0 * g(-1, 0) - g(-1, 1);
            let gy = g(-1, 1) + 2.0 * g(0, 1) + g(1, 1) - g(-1, -1) - 2.0 * g(0, -1) - g(1, -1);
            [gx / 12.0, gy / 12.0]
        });
        let reference = BenchmarkArray::from_floats(shape, |x, y| {
            let taps: [_; 9] =
                from_fn(|tap| slopes((x + tap % 3) as isize - 1, (y + tap / 3) as isize - 1));
            let sum = |a: usize, b: usize| taps.iter().map(|tap| tap[a] * tap[b]).sum::<f64>();
            let (xx, yy, xy) = (sum(0, 0), sum(1, 1), sum(0, 1));
            (xx * yy - xy * xy - weight * (xx + yy).powi(2)) as f32
        })?;
        let input = BenchmarkArray::from_floats(shape, |x, y| grey(x as isize, y as isize))?;
        Ok(WorkloadData { inputs: vec![input], params, reference })
    },
    load: |context, case| {
        load::<1>((context, case), &harris_stages()?, |launch, case, out| {
            Ok(launch.run(case.input(0)?.floats()?, out.floats_mut()?)?)
        })
    },
};

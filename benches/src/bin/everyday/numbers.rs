//! Lists of `f64`s, of integers and of `f32`s.

use crate::benchmark::prelude::*;

/// In kilometres.
const EARTH_DIAMETER: f64 = 12742.0;
const MIXERS: [u64; 2] = [0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb];

/// The centre, sharpness and height of each bump of a fitted surface, as a generator would emit them.
const BUMPS: [[f32; 4]; 48] = {
    let (mut bumps, mut index) = ([[0.0; 4]; 48], 0);
    while index < 4 * bumps.len() {
        bumps[index / 4][index % 4] = ((index * index * 31 + 7) % 97 + 1) as f32 / 97.0;
        index += 1;
    }
    bumps
};

formulas!(
    pub fn distance([latitude, longitude]: [f64; 2], origin: [f64; 2]) -> f64 {
        let (north, east) =
            (((latitude - origin[0]) * 0.5).sin(), ((longitude - origin[1]) * 0.5).sin());
        let chord = north * north + latitude.cos() * origin[0].cos() * east * east;
        chord.sqrt().asin() * EARTH_DIAMETER
    }

    pub fn eccentric_anomaly(mean: f64, eccentricity: f64) -> f64 {
        let mut angle = mean;
        for _ in 0..20 {
            let step =
                (angle - eccentricity * angle.sin() - mean) / (1.0 - eccentricity * angle.cos());
            angle -= step;
            if step.abs() < 1e-12 {
                break;
            }
        }
        angle
    }

    pub fn mixed(mut key: u64) -> u64 {
        key = (key ^ (key >> 30)).wrapping_mul(MIXERS[0]);
        key = (key ^ (key >> 27)).wrapping_mul(MIXERS[1]);
        key ^ (key >> 31)
    }

    pub fn euclid(mut a: u32, mut b: u32) -> u32 {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a
    }

    pub fn requantised(sum: i32, [factor, shift, zero]: [i32; 3]) -> i8 {
        let scaled = (sum as i64 * factor as i64 + (1 << 30)) >> 31;
        ((scaled as i32 >> shift) + zero).clamp(-128, 127) as i8
    }

    pub fn activation(x: f32) -> f32 {
        x * 0.5 * (((x + x * x * x * 0.044715) * 0.797_884_6).tanh() + 1.0)
    }

    pub fn bump(x: f32, y: f32, [cx, cy, sharpness, height]: [f32; 4]) -> f32 {
        let falloff = (1.0 - ((x - cx) * (x - cx) + (y - cy) * (y - cy)) * sharpness).max(0.0);
        falloff * falloff * height
    }
);

/// Distances on the globe.
pub fn haversine(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(location: [f64; 2], origin: Uniform<[f64; 2]>) -> f64 {
        distance(location, origin)
    }
    let builder_kernel = |k: Scope| {
        let (location, origin) = (k.input::<[f64; 2]>("location"), k.param::<[f64; 2]>("origin"));
        let [north, east] = ((location - origin) * 0.5).sin().powi(2).to_array();
        let chord = north + location.get(0).cos() * origin.get(0).cos() * east;
        k.output("out", chord.sqrt().asin() * EARTH_DIAMETER);
    };
    let (shape, origin) = (select_shape(size, 1 << 19, 4096), [0.9f64, 0.2]);
    let locations =
        BenchmarkImage::random(shape, 1, |rng| [rng.f64() * 2.0 - 0.7, rng.f64() * 6.0 - 3.0])?;
    let variants = KernelVariants::new(macro_kernel, builder_kernel)
        .source(&locations)
        .param("origin", origin);
    variants.with_approximate_baseline(1e-8, shape, move |out| {
        out.map(&locations, |location| plain::distance(location, origin))
    })
}

/// Newton's method on Kepler's equation, until each orbit converges.
pub fn kepler(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(mean: f64, eccentricity: f64) -> f64 {
        eccentric_anomaly(mean, eccentricity)
    }
    let builder_kernel = |k: Scope| {
        let (mean, eccentricity) = (k.input::<f64>("mean"), k.input::<f64>("eccentricity"));
        let angle = Var::new(mean);
        flow::for_::<i32>(0, 20, |_, newton_loop| {
            let (sin, cos) = angle.get().sin_cos();
            let step = (angle.get() - eccentricity * sin - mean) / (1.0 - eccentricity * cos);
            angle.update(|angle| angle - step);
            newton_loop.break_if(step.abs().lt(1e-12));
        });
        k.output("out", angle.get());
    };
    let shape = select_shape(size, 1 << 18, 4096);
    let means = BenchmarkImage::random(shape, 1, |rng| rng.f64() * 6.2)?;
    let eccentricities = BenchmarkImage::random(shape, 2, |rng| rng.f64() * 0.7)?;
    let variants =
        KernelVariants::new(macro_kernel, builder_kernel).source(&means).source(&eccentricities);
    variants.with_approximate_baseline(1e-11, shape, move |out| {
        out.zip(&means, &eccentricities, plain::eccentric_anomaly)
    })
}

/// A 64-bit hash.
pub fn splitmix(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(key: u64) -> u64 {
        mixed(key)
    }
    let builder_kernel = |k: Scope| {
        let steps = [30, 27].into_iter().zip(MIXERS);
        let key =
            steps.fold(k.input::<u64>("key"), |key, (bits, by)| (key ^ (key >> bits as u64)) * by);
        k.output("out", key ^ (key >> 31));
    };
    let keys = BenchmarkImage::random(list_shape(size), 1, |rng| rng.u64(..))?;
    let variants = KernelVariants::new(macro_kernel, builder_kernel).source(&keys);
    variants.with_exact_baseline(list_shape(size), move |out| out.map(&keys, plain::mixed))
}

/// A divergent loop around an integer division.
pub fn gcd(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(a: u32, b: u32) -> u32 {
        euclid(a, b)
    }
    let builder_kernel = |k: Scope| {
        let pair = Var::new(Val::from_array(["a", "b"].map(|name| k.input::<u32>(name))));
        flow::while_(
            || pair.get().get(1).ne(0),
            |_| pair.update(|pair| Val::from_array([pair.get(1), pair.get(0) % pair.get(1)])),
        );
        k.output("out", pair.get().get(0));
    };
    let shape = select_shape(size, 1 << 18, 4096);
    let numbers = |seed| BenchmarkImage::random(shape, seed, |rng| rng.u32(..));
    let (a, b) = (numbers(1)?, numbers(2)?);
    let variants = KernelVariants::new(macro_kernel, builder_kernel).source(&a).source(&b);
    variants.with_exact_baseline(shape, move |out| out.zip(&a, &b, plain::euclid))
}

/// The sums of a quantised network's layer, back to bytes through a 64-bit product.
pub fn requantise(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(sum: i32, scale: Uniform<[i32; 3]>) -> i8 {
        requantised(sum, scale)
    }
    let builder_kernel = |k: Scope| {
        let [factor, shift, zero] = k.param::<[i32; 3]>("scale").to_array();
        let scaled = ((k.input::<i32>("sum").mul_wide(factor) + (1 << 30)) >> 31).cast::<i32>();
        k.output("out", ((scaled >> shift) + zero).saturating_cast::<i8>());
    };
    let sums = BenchmarkImage::random(list_shape(size), 1, |rng| rng.i32(-99_999..99_999))?;
    let scale = [1_518_500_250, 9, -3];
    let variants =
        KernelVariants::new(macro_kernel, builder_kernel).source(&sums).param("scale", scale);
    variants.with_exact_baseline(list_shape(size), move |out| {
        out.map(&sums, |sum| plain::requantised(sum, scale))
    })
}

/// An activation function with a `tanh`.
pub fn gelu(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(x: f32) -> f32 {
        activation(x)
    }
    let builder_kernel = |k: Scope| {
        let x = k.input::<f32>("x");
        k.output("out", 0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044715 * x.powi(3))).tanh()));
    };
    let shape = select_shape(size, 1 << 20, 4096);
    let xs = BenchmarkImage::random(shape, 1, |rng| rng.f32() * 8.0 - 4.0)?;
    let variants = KernelVariants::new(macro_kernel, builder_kernel).source(&xs);
    variants.with_approximate_baseline(2e-6, shape, move |out| out.map(&xs, plain::activation))
}

/// Five hundred operations and two hundred constants, with no loop in the builder's form.
pub fn long_formula(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(x: f32, y: f32) -> f32 {
        let mut sum = 0.0;
        for term in BUMPS {
            sum += bump(x, y, term);
        }
        sum
    }
    let builder_kernel = |k: Scope| {
        let point = Val::from_array(["x", "y"].map(|name| k.input::<f32>(name)));
        let terms = BUMPS.map(|[cx, cy, sharpness, height]| {
            let [dx, dy] = (point - [cx, cy]).to_array();
            (1.0 - (dx * dx + dy * dy) * sharpness).max(0.0).powi(2) * height
        });
        k.output("out", terms.into_iter().fold(Val::new(0.0f32), |sum, term| sum + term));
    };
    let coordinates = |seed| BenchmarkImage::random(list_shape(size), seed, |rng| rng.f32());
    let (xs, ys) = (coordinates(1)?, coordinates(2)?);
    let variants = KernelVariants::new(macro_kernel, builder_kernel).source(&xs).source(&ys);
    // LLVM vectorises only inner loops, so the one over the bumps goes outside.
    variants.with_exact_baseline(list_shape(size), move |out| {
        out.for_each_span(|span, out| {
            let points = xs.at(span).chunks(256).zip(ys.at(span).chunks(256));
            for (sums, (xs, ys)) in out.chunks_mut(256).zip(points) {
                sums.fill(0.0);
                for term in BUMPS {
                    for (sum, (&x, &y)) in sums.iter_mut().zip(xs.iter().zip(ys)) {
                        *sum += plain::bump(x, y, term);
                    }
                }
            }
        });
    })
}

//! Workloads on arrays of numbers.

use anyhow::Result;
use rowforge::Shape;
use rowforge::prelude::*;

use super::data::{EXACT, VECTOR, relaxed, rounded, uniform};
use crate::{BenchmarkArray, LoadedWorkload, Tolerance, Workload, WorkloadData};

/// The seed and the bounds of a random array.
type Distribution = (u32, f64, f64);

const UNIT_PAIR: [Distribution; 2] = [(2, 0.0, 1.0), (3, 0.0, 1.0)];

fn elements<const N: usize>(distributions: [Distribution; N], index: usize) -> [f64; N] {
    distributions.map(|(seed, low, high)| uniform(index, seed, low, high))
}

fn arrays(shape: Shape, distributions: &[Distribution]) -> Result<Vec<BenchmarkArray>> {
    distributions
        .iter()
        .map(|&one| BenchmarkArray::from_floats(shape, |x, _| elements([one], x)[0] as f32))
        .collect()
}

pub const SAXPY: Workload = Workload {
    name: "saxpy",
    shapes: VECTOR,
    tolerance: Tolerance { relative: 1e-6, ..EXACT },
    generate: |shape| {
        let (params, [a]) = rounded([2.5]);
        let reference = BenchmarkArray::from_floats(shape, |index, _| {
            let [x, y] = elements(UNIT_PAIR, index);
            (a * x + y) as f32
        })?;
        Ok(WorkloadData { inputs: arrays(shape, &UNIT_PAIR)?, params, reference })
    },
    load: |context, case| {
        let kernel = relaxed("saxpy", |k, [a]| {
            k.output("out", a * k.input::<f32>("x") + k.input::<f32>("y"))
        })?;
        LoadedWorkload::kernel::<1>((context, case), kernel, |launch, case, out| {
            Ok(launch
                .run((case.input(0)?.floats()?, case.input(1)?.floats()?), out.floats_mut()?)?)
        })
    },
};

const OPTIONS: [Distribution; 3] = [(4, 5.0, 30.0), (5, 1.0, 100.0), (6, 0.25, 10.0)];
const CND_SCALE: f64 = 0.231_641_9;
const CND_SERIES: [f64; 5] =
    [1.330_274_429, -1.821_255_978, 1.781_477_937, -0.356_563_782, 0.319_381_53];
const CND_NORM: f64 = 0.398_942_280_4;

pub const BLACK_SCHOLES: Workload = Workload {
    name: "black_scholes",
    shapes: [(1 << 22, 1), VECTOR[1]],
    tolerance: Tolerance { absolute: 5e-5, ..EXACT },
    generate: |shape| {
        let (params, [rate, volatility]) = rounded([0.02, 0.3]);
        let cnd = |d: f64| {
            let k = 1.0 / (1.0 + CND_SCALE * d.abs());
            let tail =
                CND_NORM * (-d * d / 2.0).exp() * k * CND_SERIES.iter().fold(0.0, |q, c| q * k + c);
            if d > 0.0 { 1.0 - tail } else { tail }
        };
        let reference = BenchmarkArray::from_floats(shape, |index, _| {
            let [spot, strike, years] = elements(OPTIONS, index);
            let spread = volatility * years.sqrt();
            let d1 =
                ((spot / strike).ln() + (rate + volatility * volatility / 2.0) * years) / spread;
            (spot * cnd(d1) - strike * (-rate * years).exp() * cnd(d1 - spread)) as f32
        })?;
        Ok(WorkloadData { inputs: arrays(shape, &OPTIONS)?, params, reference })
    },
    load: |context, case| {
        fn cnd(d: Val<f32>) -> Val<f32> {
            let k = 1.0 / (1.0 + CND_SCALE as f32 * d.abs());
            let series = CND_SERIES[1..]
                .iter()
                .fold(Val::<f32>::number(CND_SERIES[0]), |q, &c| q * k + c as f32);
            let tail = CND_NORM as f32 * (-0.5 * d * d).exp() * k * series;
            d.gt(0.0).select(1.0 - tail, tail)
        }
        let kernel = relaxed("black_scholes", |k, [rate, volatility]| {
            let [spot, strike, years] =
                ["spot", "strike", "years"].map(|name| k.input::<f32>(name));
            let spread = volatility * years.sqrt();
            let d1 =
                ((spot / strike).ln() + (rate + volatility * volatility / 2.0) * years) / spread;
            k.output("price", spot * cnd(d1) - strike * (-rate * years).exp() * cnd(d1 - spread));
        })?;
        LoadedWorkload::kernel::<2>((context, case), kernel, |launch, case, out| {
            let inputs =
                (case.input(0)?.floats()?, case.input(1)?.floats()?, case.input(2)?.floats()?);
            Ok(launch.run(inputs, out.floats_mut()?)?)
        })
    },
};

pub const DOT: Workload = Workload {
    name: "dot",
    shapes: VECTOR,
    tolerance: Tolerance { relative: 1e-5, ..EXACT },
    generate: |shape| {
        let sum: f64 = (0..shape.width())
            .map(|index| elements(UNIT_PAIR, index).iter().product::<f64>())
            .sum();
        let reference = BenchmarkArray::from_floats(1, |_, _| sum as f32)?;
        Ok(WorkloadData { inputs: arrays(shape, &UNIT_PAIR)?, params: Vec::new(), reference })
    },
    load: |context, _| {
        let dot = Reduction::build(
            "dot",
            0.0f32,
            |k, sum| {
                k.set_precision(Precision::Relaxed);
                sum.set(sum.get() + k.input::<f32>("x") * k.input::<f32>("y"));
            },
            |sum, other| sum.set(sum.get() + other.get()),
        )?;
        let dot = context.load_reduction(&dot)?;
        let launch = dot.launch();
        LoadedWorkload::new(
            move || dot.report(),
            move |case, out| {
                let sum = launch.run((case.input(0)?.floats()?, case.input(1)?.floats()?))?;
                out.floats_mut()?.as_mut_slice().fill(sum);
                Ok(())
            },
        )
    },
};

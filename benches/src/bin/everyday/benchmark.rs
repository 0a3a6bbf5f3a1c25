//! Loading, checking and timing the variants of one kernel.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use bytemuck::Pod;
use rowforge::group::Group;
use rowforge::typed::Scope;
use rowforge::{AnyView, AnyViewMut, BuildError, Context, Element, Kernel, Plain, Report, Type};
use rowforge_benches::{Size, timing};

use crate::image::{BenchmarkImage, BenchmarkInput, ImageLayout};
use crate::loops::BaselineOutput;

/// The front ends through which each kernel is run.
pub const VARIANT_NAMES: [&str; 3] = ["builder", "macro", "group"];
/// Each pass samples every variant, so that a burst of noise cannot affect all samples of one variant.
const PASS_COUNT: u32 = 3;
const LOAD_SAMPLE_COUNT: usize = 3;
/// The byte that fills an output before a checked run.
const POISON: u8 = 0xa5;

/// The body of a kernel for the builder.
pub type KernelBody = fn(Scope);

/// A kernel in both front ends, and its arguments.
pub struct KernelVariants {
    macro_kernel: fn() -> Result<Kernel, BuildError>,
    builder_kernel: KernelBody,
    /// The kernels of the group. The first reads the sources, and each later one the previous result.
    stages: Vec<KernelBody>,
    sources: Vec<Arc<dyn BenchmarkInput>>,
    params: Vec<(&'static str, Type, Vec<u8>)>,
}

impl KernelVariants {
    pub fn new(
        macro_kernel: fn() -> Result<Kernel, BuildError>,
        builder_kernel: KernelBody,
    ) -> Self {
        Self {
            macro_kernel,
            builder_kernel,
            stages: vec![builder_kernel],
            sources: vec![],
            params: vec![],
        }
    }

    /// Splits the group variant into `stages`, to be fused.
    pub fn stages(self, stages: &[KernelBody]) -> Self {
        Self { stages: stages.to_vec(), ..self }
    }

    pub fn source(mut self, source: &Arc<impl BenchmarkInput + 'static>) -> Self {
        self.sources.push(source.clone());
        self
    }

    pub fn param<T: Element>(mut self, name: &'static str, value: T) -> Self {
        self.params.push((name, T::ty(), value.to_bytes()));
        self
    }

    /// A benchmark whose baseline, `plain`, must give identical bits.
    pub fn with_exact_baseline<T: Plain + Pod + Debug>(
        self,
        layout: impl Into<ImageLayout>,
        plain: impl Fn(BaselineOutput<'_, T>) + 'static,
    ) -> Result<Benchmark> {
        let is_same = |a: T, b: T| bytemuck::bytes_of(&a) == bytemuck::bytes_of(&b);
        self.with_tolerance(layout, is_same, plain)
    }

    /// A benchmark whose baseline, `plain`, uses another maths library and may differ by up to `error`.
    pub fn with_approximate_baseline<T: Plain + Pod + Debug + Into<f64>>(
        self,
        error: f64,
        layout: impl Into<ImageLayout>,
        plain: impl Fn(BaselineOutput<'_, T>) + 'static,
    ) -> Result<Benchmark> {
        self.with_tolerance(layout, move |a: T, b: T| (a.into() - b.into()).abs() <= error, plain)
    }

    fn with_tolerance<T: Plain + Pod + Debug>(
        self,
        layout: impl Into<ImageLayout>,
        is_close: impl Fn(T, T) -> bool + 'static,
        plain: impl Fn(BaselineOutput<'_, T>) + 'static,
    ) -> Result<Benchmark> {
        let (image, plain, is_close) =
            (BenchmarkImage::zeroed(layout)?, Box::new(plain), Box::new(is_close));
        let mut baseline = TypedBaseline { image, plain, is_close, expected: Vec::new() };
        baseline.poison();
        baseline.run(true);
        baseline.expected = baseline.image.cells.as_slice().to_vec();
        Ok(Benchmark { variants: self, baseline: Box::new(baseline) })
    }

    fn group(&self, name: &str, sources: &[AnyView<'_>]) -> Result<Group> {
        let mut group = Group::new(name);
        let input = |(i, view): (usize, &AnyView<'_>)| {
            group.input_of_type(&format!("source{i}"), view.ty().clone())
        };
        let mut images: Vec<_> = sources.iter().enumerate().map(input).collect();
        let params =
            self.params.iter().map(|(name, ty, _)| (*name, group.param_of_type(name, ty.clone())));
        let params: Vec<_> = params.collect();
        for &stage in &self.stages {
            let kernel = Kernel::build(name, stage)?;
            let mut closure = group.call(&kernel, images);
            for &(name, value) in &params {
                if kernel.params.iter().any(|param| param.name == name) {
                    closure.bind(name, value);
                }
            }
            images = vec![closure.result()];
        }
        group.output("out", images[0]);
        Ok(group)
    }

    fn load(
        &self,
        name: &str,
        variant_name: &str,
        context: &Context,
        sources: &[AnyView<'_>],
    ) -> Result<LoadedVariant> {
        // Launches of kernels and of groups have the same methods, but no trait in common.
        macro_rules! loaded {
            ($loaded:ident, $reports:expr) => {{
                let mut launch = $loaded.launch();
                for (name, ty, bytes) in &self.params {
                    launch.set_bytes(name, ty, bytes)?;
                }
                LoadedVariant {
                    run: Box::new(move |sources, target| launch.run(sources, target)),
                    reports: Box::new(move || $reports),
                }
            }};
        }
        let kernel = match variant_name {
            "builder" => Kernel::build(name, self.builder_kernel)?,
            "macro" => (self.macro_kernel)()?,
            _ => {
                let group = context.load_group(&self.group(name, sources)?)?;
                return Ok(loaded!(group, group.reports()));
            }
        };
        let kernel = context.load(&kernel)?;
        Ok(loaded!(kernel, vec![kernel.report()]))
    }
}

type RunVariant = Box<dyn Fn(&[AnyView<'_>], &mut AnyViewMut<'_>) -> rowforge::Result<()>>;

struct LoadedVariant {
    run: RunVariant,
    reports: Box<dyn Fn() -> Vec<Report>>,
}

/// A plain Rust loop and the output that every variant writes, with the element type erased.
trait Baseline {
    fn run(&mut self, is_parallel: bool);
    fn target(&mut self) -> Result<AnyViewMut<'_>>;
    fn poison(&mut self);
    /// Fails unless the output, including the row padding, matches the plain loop's.
    fn check(&self) -> Result<()>;
}

type BaselineLoop<T> = Box<dyn Fn(BaselineOutput<'_, T>)>;

struct TypedBaseline<T: Plain> {
    image: BenchmarkImage<T>,
    plain: BaselineLoop<T>,
    is_close: Box<dyn Fn(T, T) -> bool>,
    expected: Vec<T>,
}

impl<T: Plain + Pod + Debug> Baseline for TypedBaseline<T> {
    fn run(&mut self, is_parallel: bool) {
        (self.plain)(BaselineOutput { image: &mut self.image, is_parallel });
    }

    fn target(&mut self) -> Result<AnyViewMut<'_>> {
        self.image.view_mut()
    }

    fn poison(&mut self) {
        bytemuck::cast_slice_mut(self.image.cells.as_mut_slice()).fill(POISON);
    }

    fn check(&self) -> Result<()> {
        for (at, (&found, &expected)) in
            self.image.cells.as_slice().iter().zip(&self.expected).enumerate()
        {
            if !(self.is_close)(found, expected) {
                bail!("cell {at} is {found:?}, but the plain loop gives {expected:?}");
            }
        }
        Ok(())
    }
}

/// The minimum times of one variant, in seconds, and its compilation reports.
pub struct VariantResult {
    pub name: &'static str,
    pub run: f64,
    pub load: f64,
    pub reports: Vec<Report>,
}

pub struct BenchmarkResult {
    /// The minimum time of the plain loop: on rayon or, for the small size, also on one thread.
    pub plain: f64,
    pub variants: Vec<VariantResult>,
}

pub struct Benchmark {
    variants: KernelVariants,
    baseline: Box<dyn Baseline>,
}

impl Benchmark {
    pub fn run(
        self,
        name: &str,
        context: &Context,
        size: Size,
        duration: Duration,
    ) -> Result<BenchmarkResult> {
        let Self { variants, mut baseline } = self;
        let sources =
            variants.sources.iter().map(|source| source.view()).collect::<Result<Vec<_>>>()?;
        let mut prepare = |variant_name: &'static str| {
            let (mut load, loaded) =
                (f64::INFINITY, variants.load(name, variant_name, context, &sources)?);
            for _ in 0..LOAD_SAMPLE_COUNT {
                let start = Instant::now();
                let _code = variants.load(name, variant_name, context, &sources)?;
                load = load.min(start.elapsed().as_secs_f64());
            }
            baseline.poison();
            (loaded.run)(&sources, &mut baseline.target()?)?;
            baseline.check()?;
            let reports = (loaded.reports)();
            anyhow::Ok((
                VariantResult { name: variant_name, run: f64::INFINITY, load, reports },
                loaded.run,
            ))
        };
        let prepared =
            VARIANT_NAMES.iter().map(|variant_name| prepare(variant_name).context(*variant_name));
        let mut prepared = prepared.collect::<Result<Vec<_>>>()?;

        let (mut plain, duration) = (f64::INFINITY, duration / PASS_COUNT);
        let modes: &[bool] = if size == Size::Small { &[false, true] } else { &[true] };
        for _ in 0..PASS_COUNT {
            for &is_parallel in modes {
                plain = plain.min(timing::measure_min_time(duration, || {
                    baseline.run(is_parallel);
                    Ok(())
                })?);
            }
            let mut target = baseline.target()?;
            for (variant, run) in &mut prepared {
                variant.run = variant
                    .run
                    .min(timing::measure_min_time(duration, || Ok(run(&sources, &mut target)?))?);
            }
        }
        Ok(BenchmarkResult {
            plain,
            variants: prepared.into_iter().map(|(variant, _)| variant).collect(),
        })
    }
}

/// The imports that the kernel modules share.
pub mod prelude {
    pub use std::array::from_fn;

    pub use anyhow::Result;
    pub use rowforge::prelude::*;
    pub use rowforge::typed::Scope;
    pub use rowforge_benches::Size;

    pub use super::{Benchmark, KernelVariants};
    pub use crate::image::*;
}

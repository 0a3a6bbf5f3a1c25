//! Benchmarks typical, untuned kernels against plain Rust.
//!
//! Only this program is built for the host CPU, and as one codegen unit so that LLVM inlines
//! `array::map`. The plain loops need both for their best performance:
//!
//! ```sh
//! cargo rustc --release -p rowforge-benches --bin everyday -- -C target-cpu=native -C codegen-units=1
//! target/release/everyday
//! ```

/// Compiles each function twice: as a `#[function]` for kernels, and as plain Rust in the module
/// `plain`.
macro_rules! formulas {
    ($($function:item)*) => {
        $(#[function] $function)*

        pub mod plain {
            #[allow(unused_imports, reason = "not all formulas name a type or a constant")]
            use super::*;
            $(#[inline] $function)*
        }
    };
}

mod benchmark;
mod colors;
mod image;
mod indices;
mod lookups;
mod loops;
mod numbers;
mod stencils;
mod structs;
mod video;
mod views;

use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use rowforge::Context;
use rowforge_benches::Size;

use crate::benchmark::{Benchmark, BenchmarkResult, VARIANT_NAMES};

type CreateBenchmark = fn(Size) -> Result<Benchmark>;

macro_rules! benchmarks {
    ($($module:ident: $($name:ident)*;)*) => { &[$($((stringify!($name), $module::$name),)*)*] };
}

const BENCHMARKS: &[(&str, CreateBenchmark)] = benchmarks! {
    colors: window16 tone_map16 balance48 sepia_rgb hsv_rgb normalise_rgb;
    video: yuv10 motion_mask chroma_key halve_plane;
    stencils: sobel median demosaic heat3d wave_f64 fir_i16;
    numbers: haversine kepler splitmix gcd requantise gelu long_formula;
    structs: particles project ray_spheres civil_date;
    lookups: palette curve16 interpolate warp crc32 bucket sparse_product;
    indices: flat_jacobi wavetable row_norms quarter_turn;
    views: crossfade_crop one_channel short_rows short_sobel transpose;
};

/// Times kernels from the builder, from the macro and in a group, beside plain Rust. All four must
/// give the same result.
#[derive(Parser)]
struct EverydayOptions {
    /// The problem size; the default is both
    #[arg(long, value_enum)]
    size: Option<Size>,
    /// Run only these kernels
    #[arg(long, value_name = "NAMES", value_delimiter = ',',
        value_parser = PossibleValuesParser::new(BENCHMARKS.iter().map(|&(name, _)| name)))]
    only: Vec<String>,
    /// The thread count; the default is one per core
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// The total sampling time of each variant of each kernel
    #[arg(long, value_name = "MS", default_value_t = 60)]
    sample_ms: u64,
    /// Print the report and machine code of this variant of each kernel
    #[arg(long, value_name = "FORM", value_parser = VARIANT_NAMES, num_args = 0..=1,
        default_missing_value = "macro")]
    explain: Option<String>,
}

/// The baseline's time divided by the time of the slowest variant.
fn speed_up(result: &BenchmarkResult) -> f64 {
    result.plain / result.variants.iter().map(|variant| variant.run).fold(0.0, f64::max)
}

fn print_table(size: Size, mut rows: Vec<(&str, BenchmarkResult)>) {
    rows.sort_by(|(_, a), (_, b)| speed_up(a).total_cmp(&speed_up(b)));
    println!("\n{size:?}: µs a run. Speed-up, bits and load time are those of the worst form.\n");
    println!("| kernel | plain | {} | speed-up | bits | load, ms |", VARIANT_NAMES.join(" | "));
    println!("| --- |{}", " ---: |".repeat(4 + VARIANT_NAMES.len()));
    for (name, result @ BenchmarkResult { plain, variants }) in &rows {
        let runs: String =
            variants.iter().map(|variant| format!(" {:9.2} |", variant.run * 1e6)).collect();
        let reports = variants.iter().flat_map(|variant| &variant.reports);
        let bits = reports.map(|report| report.vector_width.map_or(0, |width| width.bits())).min();
        let load = variants.iter().map(|variant| variant.load * 1e3).fold(0.0, f64::max);
        let (plain, ratio, bits) = (plain * 1e6, speed_up(result), bits.unwrap_or(0));
        println!("| {name:14} | {plain:9.2} |{runs} {ratio:5.2} | {bits} | {load:5.2} |");
    }
    let logarithms: f64 = rows.iter().map(|(_, result)| speed_up(result).ln()).sum();
    println!("\nGeometric mean of the speed-ups: {:.2}", (logarithms / rows.len() as f64).exp());
}

fn main() -> Result<()> {
    let options = EverydayOptions::parse();
    #[cfg(target_arch = "x86_64")]
    anyhow::ensure!(
        cfg!(target_feature = "avx2") || !is_x86_feature_detected!("avx2"),
        "the plain loops were not built for this CPU; use `cargo rustc --release -p \
         rowforge-benches --bin everyday -- -C target-cpu=native -C codegen-units=1`"
    );
    let threads = options.threads.unwrap_or(std::thread::available_parallelism()?.get());
    rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
    let context = Context::builder().threads(threads).force_recompile(true).build()?;

    let is_selected =
        |name| options.only.is_empty() || options.only.iter().any(|only| only == name);
    let duration = Duration::from_millis(options.sample_ms);
    for size in options.size.map_or(vec![Size::Large, Size::Small], |size| vec![size]) {
        let mut rows = Vec::new();
        for &(name, create_benchmark) in BENCHMARKS.iter().filter(|(name, _)| is_selected(*name)) {
            let result = create_benchmark(size)
                .and_then(|benchmark| benchmark.run(name, &context, size, duration));
            let result = result.context(name)?;
            let is_explained = |variant: &&benchmark::VariantResult| {
                options.explain.as_deref() == Some(variant.name)
            };
            for report in
                result.variants.iter().filter(is_explained).flat_map(|variant| &variant.reports)
            {
                println!("{name}: {report}\n{}", report.assembly);
            }
            rows.push((name, result));
        }
        print_table(size, rows);
    }
    Ok(())
}

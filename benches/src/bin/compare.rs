//! Runs each workload through the public API, checks it, and reports its times.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use clap::Parser;
use rowforge::Context;
use rowforge_benches::measurable::{self, Measurable};
use rowforge_benches::{Size, intrinsics, timing, workloads};
use serde_json::{Map, Value, json};

/// Each pass samples every workload, so that a burst of noise cannot affect all samples of one
/// workload.
const PASS_COUNT: u32 = 15;

/// Times Rowforge on the workloads that it is compared on. A wrong result is an error.
#[derive(Parser)]
struct CompareOptions {
    /// Time the image operations, on random RGBA bytes, instead of the workloads
    #[arg(long, conflicts_with = "data")]
    intrinsics: bool,
    /// Read inputs and references from DIR/WORKLOAD/SIZE/*.npy instead of generating them
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "large")]
    size: Size,
    /// Also write the results to FILE
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Run only these workloads
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    only: Vec<String>,
    /// The thread count; the default is one per core
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// The total sampling time of each workload
    #[arg(long, value_name = "MS", default_value_t = 1000)]
    sample_ms: u64,
    /// Print each kernel's report and machine code
    #[arg(long)]
    explain: bool,
}

/// A workload, and its minimum run and load times in seconds.
struct Measurement {
    name: &'static str,
    measurable: Box<dyn Measurable>,
    run: f64,
    load: f64,
}

impl CompareOptions {
    fn context(&self) -> Result<Context> {
        let builder = Context::builder().force_recompile(true);
        Ok(self.threads.into_iter().fold(builder, |builder, n| builder.threads(n)).build()?)
    }

    /// Loads and checks each of `names` that `--only` selects.
    fn rows(
        &self,
        names: &[&'static str],
        make: impl Fn(usize) -> Result<Box<dyn Measurable>>,
    ) -> Result<Vec<Measurement>> {
        for name in &self.only {
            ensure!(
                names.contains(&name.as_str()),
                "unknown name {name:?} in --only; expected one of {names:?}"
            );
        }
        let is_selected = |name| self.only.is_empty() || self.only.iter().any(|only| only == name);
        let row = |(index, &name): (usize, &&'static str)| {
            let mut measurable = make(index).context(name)?;
            measurable.check().context(name)?;
            Ok(Measurement { name, measurable, run: f64::INFINITY, load: f64::INFINITY })
        };
        names.iter().enumerate().filter(|(_, name)| is_selected(**name)).map(row).collect()
    }

    fn prepare(&self) -> Result<Vec<Measurement>> {
        if self.intrinsics {
            let (inputs, names) = (intrinsics::OperationInputs::new(self.size)?, intrinsics::NAMES);
            return self.rows(&names, |i| {
                intrinsics::create_operation(names[i], &inputs, &self.context()?)
            });
        }
        let names: Vec<_> = workloads::ALL.iter().map(|workload| workload.name).collect();
        let context = self.context()?;
        self.rows(&names, |index| {
            let workload = &workloads::ALL[index];
            let case = match &self.data {
                Some(data) => workload.read_case(data, self.size),
                None => workload.case(self.size),
            }?;
            measurable::from_workload(workload, case, &context)
        })
    }
}

impl Measurement {
    fn sample(&mut self, options: &CompareOptions) -> Result<()> {
        for _ in 0..2 {
            // A context caches its loaded intrinsics, so each load uses a new context.
            let (context, start) = (options.context()?, Instant::now());
            self.measurable.load(&context)?;
            self.load = self.load.min(start.elapsed().as_secs_f64());
        }
        let duration = Duration::from_millis(options.sample_ms) / PASS_COUNT;
        self.run = self.run.min(timing::measure_min_time(duration, || self.measurable.run())?);
        Ok(())
    }

    fn finish(&mut self, options: &CompareOptions) -> Result<Value> {
        self.measurable.check()?;
        let reports = self.measurable.reports();
        ensure!(reports.iter().all(|report| !report.was_declined), "the widener declined a kernel");
        for report in reports.iter().filter(|_| options.explain) {
            println!("{report}\n{}", report.assembly);
        }
        let bits = reports.iter().filter_map(|report| report.vector_width).min().map(|w| w.bits());
        let (ms, load_ms) = (self.run * 1e3, self.load * 1e3);
        println!("{:<14} {ms:>12.6} {load_ms:>9.3} {:>5}", self.name, bits.unwrap_or(0));
        Ok(json!({ "ms": ms, "load_ms": load_ms, "vector_bits": bits }))
    }
}

fn main() -> Result<()> {
    let options = CompareOptions::parse();
    let mut rows = options.prepare()?;
    for _ in 0..PASS_COUNT {
        rows.iter_mut().try_for_each(|row| row.sample(&options).context(row.name))?;
    }
    println!("{:<14} {:>12} {:>9} {:>5}", "workload", "ms", "load ms", "bits");
    let result =
        |row: &mut Measurement| Ok((row.name.to_owned(), row.finish(&options).context(row.name)?));
    let results: Map<_, _> = rows.iter_mut().map(result).collect::<Result<_>>()?;
    if let Some(path) = &options.json {
        std::fs::write(path, format!("{:#}\n", Value::Object(results)))
            .with_context(|| format!("cannot write {path:?}"))?;
    }
    Ok(())
}

#[test]
fn every_small_benchmark_matches_its_reference() -> Result<()> {
    let rows = |more: &[&str]| {
        CompareOptions::parse_from([&["compare", "--size=small"], more].concat()).prepare()
    };
    assert_eq!(rows(&[])?.len(), workloads::ALL.len());
    assert_eq!(rows(&["--intrinsics"])?.len(), intrinsics::NAMES.len());
    Ok(())
}

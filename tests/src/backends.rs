//! Runs a case in the interpreter and at each width, and compares all observable behaviour.

use std::time::Duration;

use rowforge::{
    AnyView, AnyViewMut, Axis, Backend, Context, ContextBuilder, Error, Fault, Kernel,
    LoadedKernel, LoadedReduction, Type,
};
use rowforge_ir::kernel::{Check, ImportTarget, Op, Port, Stmt, walk};

use crate::host::{Digest, SERIAL};
use crate::{Case, Guarded, Layout, Program, Run, create_contexts};

/// A launch that takes this long is in an endless loop.
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(60);

/// A difference between native code and the interpreter.
#[derive(Clone, Debug)]
pub struct Mismatch {
    /// The category of the difference.
    pub kind: &'static str,
    /// The location of the difference, and both values.
    pub details: String,
}

impl std::fmt::Display for Mismatch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.kind, self.details)
    }
}

fn mismatch<T>(kind: &'static str, details: impl ToString) -> Result<T, Mismatch> {
    Err(Mismatch { kind, details: details.to_string() })
}

/// The outcomes of a case's launches.
#[derive(Clone, Copy, Debug, Default)]
pub struct LaunchCounts {
    /// The launches that ran to completion.
    pub finished: usize,
    /// The finished launches that covered at least one cell.
    pub nonempty: usize,
    /// The launches that faulted.
    pub faulted: usize,
}

/// The interpreter and every native back end.
#[derive(Debug)]
pub struct Backends {
    /// The results of [`create_contexts`] for one thread and for three.
    contexts: [Vec<Context>; 2],
    digest: Digest,
}

impl Default for Backends {
    fn default() -> Self {
        let digest = Digest::default();
        let contexts =
            [1, 3].map(|threads| create_contexts(|options| digest.offer(options).threads(threads)));
        Self { contexts, digest }
    }
}

impl Backends {
    /// The interpreter, and one thread of a context with these `options`.
    pub fn only(options: ContextBuilder) -> Self {
        let digest = Digest::default();
        let build = |options| digest.offer(options).threads(1).build().expect("a context");
        let pair = [Context::builder().backend(Backend::Interpreter), options].map(build);
        Self { contexts: [pair.to_vec(), pair.to_vec()], digest }
    }

    /// Runs a case that may be ill-formed, endless or racy on each back end that loads it. The case has
    /// no defined result, but must not touch an inaccessible page.
    pub fn run_unchecked(&self, case: &Case) -> Result<(), Mismatch> {
        for context in &self.contexts[case.threaded & 1] {
            let loaded = match LoadedProgram::new(context, &case.program) {
                Err(Mismatch { kind: "rejection", .. }) => return Ok(()),
                loaded => loaded?,
            };
            for run in case.runs.iter().take(4) {
                let mut memory = LaunchMemory::new(case.program.kernel(), run);
                memory.reset();
                let _ = loaded.run(&mut memory, run, Duration::from_millis(20));
            }
        }
        Ok(())
    }

    /// Checks that each width gives the interpreter's bits and calls, or faults where it does.
    pub fn check(&self, case: &Case) -> Result<LaunchCounts, Mismatch> {
        self.check_against(case, &case.program)
    }

    /// As [`check`](Self::check), but the interpreter runs `reference_program`.
    pub fn check_against(
        &self,
        case: &Case,
        reference_program: &Program,
    ) -> Result<LaunchCounts, Mismatch> {
        let kernel = case.program.kernel();
        let reference = LoadedProgram::new(&self.contexts[0][0], reference_program)?;
        let native = |index: usize| {
            let context = &self.contexts[case.threaded >> (index - 1) & 1][index];
            LoadedProgram::new(context, &case.program).map(|loaded| (context, loaded))
        };
        let natives = (1..self.contexts[0].len()).map(native).collect::<Result<Vec<_>, _>>()?;
        let mut counts = LaunchCounts::default();
        for run in &case.runs {
            let mut memory = LaunchMemory::new(kernel, run);
            let expected = self.run_and_record(&reference, &mut memory, run);
            let is_empty = run.extent.contains(&0) || run.ranges.iter().any(|it| it.1.is_empty());
            counts.finished += usize::from(expected.is_ok());
            counts.nonempty += usize::from(expected.is_ok() && !is_empty);
            counts.faulted += usize::from(matches!(expected, Err(Error::Fault(_))));
            for (context, loaded) in &natives {
                let outcome = match (&expected, self.run_and_record(loaded, &mut memory, run)) {
                    (Ok(expected), Ok(found)) => expected.compare(&found, loaded, &memory),
                    (Err(Error::Fault(_)), Err(Error::Fault(fault))) => {
                        self.check_fault(&fault, reference_program, &reference, &mut memory)
                    }
                    // The order of a tally's overflow and any other error is unspecified.
                    (Err(expected), Err(found))
                        if is_tally_overflow(expected) || is_tally_overflow(&found) =>
                    {
                        Ok(())
                    }
                    (_, Err(Error::TooLarge { .. })) if has_extreme_loop_counter(kernel) => Ok(()),
                    (expected, found) => mismatch(
                        "outcome",
                        format!("expected {:?}, found {:?}", expected.as_ref().err(), found.err()),
                    ),
                };
                outcome.map_err(|Mismatch { kind, details }| {
                    let (width, threads) = (context.vector_width(), context.threads());
                    Mismatch { kind, details: format!("{details} ({width:?}, {threads} threads)") }
                })?;
            }
        }
        Ok(counts)
    }

    fn run_and_record(
        &self,
        loaded: &LoadedProgram,
        memory: &mut LaunchMemory<'_>,
        run: &Run,
    ) -> Result<LaunchEffects, Error> {
        memory.reset();
        self.digest.take();
        let result = loaded.run(memory, run, LAUNCH_TIMEOUT)?;
        let pages = memory.pages.iter_mut().map(|pages| pages.bytes().to_vec()).collect();
        Ok(LaunchEffects { result, pages, calls: self.digest.take() })
    }

    /// Checks that `fault` is one of the faults of the cell that it names.
    ///
    /// Native code may report any of a cell's failing checks, but only the first of those that share
    /// a source line and a kind. So the interpreter must report the same fault, at the latest once
    /// the checks of other lines and kinds are removed.
    fn check_fault(
        &self,
        fault: &Fault,
        program: &Program,
        reference: &LoadedProgram,
        memory: &mut LaunchMemory<'_>,
    ) -> Result<(), Mismatch> {
        let mut run = memory.run.clone();
        let cell = fault.cell.map(|index| index as usize);
        if run.ranges.iter().any(|(axis, range)| !range.contains(&cell[*axis as usize])) {
            return mismatch("fault", format!("{fault} is outside the launch's range"));
        }
        let is_serial = |import: &rowforge_ir::kernel::Import| {
            import.callee == ImportTarget::Named(SERIAL.into())
        };
        if !(memory.kernel.serial || memory.kernel.imports.values().any(is_serial)) {
            run.ranges = Axis::ALL
                .into_iter()
                .zip(cell.map(|index| index..index.saturating_add(1)))
                .collect();
        }
        let mut expected = self.run_and_record(reference, memory, &run).err();
        if let Some(Error::Fault(first)) = &expected
            && first.cell == fault.cell
            && (&first.site, &first.kind) != (&fault.site, &fault.kind)
        {
            let reduced =
                LoadedProgram::new(&self.contexts[0][0], &remove_other_checks(program, fault))?;
            expected = self.run_and_record(&reduced, memory, &run).err().or(expected);
        }
        match expected {
            Some(Error::Fault(expected)) if Fault::eq(&expected, fault) => Ok(()),
            _ => mismatch("fault", format!("found {fault}, but expected {expected:?}")),
        }
    }
}

fn is_tally_overflow(error: &Error) -> bool {
    matches!(error, Error::TooLarge { what, .. } if what.contains("tally"))
}

/// A copy of `program` with only the checks that have the source line and the kind of `fault`.
fn remove_other_checks(program: &Program, fault: &Fault) -> Program {
    let original = program.kernel();
    let is_kept =
        |check: &Check| original.sites[check.site] == fault.site && check.kind == fault.kind;
    let mut program = program.clone();
    let kernel = match &mut program {
        Program::Kernel(kernel) => &mut **kernel,
        Program::Reduction(reduction) => &mut reduction.accumulate,
    };
    let mut data = kernel.to_data();
    let mut regions = vec![&mut data.body];
    while let Some(region) = regions.pop() {
        region.retain(|stmt| !matches!(stmt, Stmt::Check(check) if !is_kept(check)));
        regions.extend(region.iter_mut().flat_map(Stmt::regions_mut));
    }
    *kernel = Kernel::from_data(data).expect("removing checks keeps a kernel valid");
    program
}

/// Whether a counter is so large that offsets may overflow and exceed the stencil offset limit.
fn has_extreme_loop_counter(kernel: &Kernel) -> bool {
    let mut found = false;
    walk(&kernel.body, &mut |stmt| {
        if let Stmt::Loop(_, Some(counter), _) = stmt
            && let Op::Const(bits) = kernel.values[counter.start].op
        {
            found |= (bits as i32).unsigned_abs() > 1 << 30;
        }
    });
    found
}

enum LoadedProgram {
    Kernel(LoadedKernel),
    Reduction(LoadedReduction),
}

impl LoadedProgram {
    fn new(context: &Context, program: &Program) -> Result<Self, Mismatch> {
        let loaded = match program {
            Program::Kernel(kernel) => context.load(kernel).map(Self::Kernel),
            Program::Reduction(reduction) => context.load_reduction(reduction).map(Self::Reduction),
        };
        let loaded = loaded.or_else(|error| match error {
            Error::Compile(_) => mismatch("compile", error),
            _ => mismatch("rejection", error),
        })?;
        let report = match &loaded {
            // A report compiles the kernel again.
            Self::Kernel(kernel) if kernel.vector_width() == context.vector_width() => None,
            Self::Kernel(kernel) => Some(kernel.report()),
            Self::Reduction(reduction) => Some(reduction.report()),
        };
        match report.filter(|report| report.was_declined) {
            Some(report) => mismatch("decline", report.why_not_wider.unwrap_or_default()),
            None => Ok(loaded),
        }
    }

    /// Returns the bytes of a reduction's result.
    fn run(
        &self,
        memory: &mut LaunchMemory<'_>,
        run: &Run,
        timeout: Duration,
    ) -> Result<Vec<u8>, Error> {
        let (mut sources, mut targets, kernel) = (Vec::new(), Vec::new(), memory.kernel);
        for ((port, layout), pages) in memory.ports().zip(&mut memory.pages) {
            let (cells, ty) = (layout.within(&port.ty, pages.bytes().len()), port.ty.clone());
            let bytes = &mut pages.bytes()[cells];
            if port.kind.is_written() {
                targets.push(AnyViewMut::from_bytes(bytes, ty, layout.dims, &layout.strides)?);
            } else {
                sources.push(AnyView::from_bytes(bytes, ty, layout.dims, &layout.strides)?);
            }
        }
        macro_rules! launch {
            ($loaded:ident) => {{
                let mut launch = $loaded.launch();
                for (param, bytes) in kernel.params.iter().zip(&run.params) {
                    launch.set_bytes(&param.name, &param.ty, bytes)?;
                }
                for (axis, range) in &run.ranges {
                    let _ = launch.range(*axis, range.clone());
                }
                let _ = launch.extent(run.extent).timeout(timeout);
                launch
            }};
        }
        match self {
            Self::Kernel(kernel) => launch!(kernel).run(sources, targets).map(|()| Vec::new()),
            Self::Reduction(reduction) => {
                let mut result = vec![0; reduction.result_type().size()];
                launch!(reduction).run_into(sources, &mut result).map(|()| result)
            }
        }
    }
}

/// The guarded pages of each port of one launch, and their initial contents.
struct LaunchMemory<'a> {
    kernel: &'a Kernel,
    run: &'a Run,
    pages: Vec<Guarded>,
    contents: Vec<Vec<u8>>,
}

impl<'a> LaunchMemory<'a> {
    fn new(kernel: &'a Kernel, run: &'a Run) -> Self {
        let allocate = |(port, layout): (&Port, &Layout)| {
            let mut pages = Guarded::new(layout.span(&port.ty) + layout.margin);
            let contents = layout.contents(&port.ty, pages.bytes().len());
            (pages, contents)
        };
        let (pages, contents) = kernel.ports.values().zip(&run.layouts).map(allocate).unzip();
        Self { kernel, run, pages, contents }
    }

    fn ports(&self) -> impl Iterator<Item = (&'a Port, &'a Layout)> + use<'a> {
        self.kernel.ports.values().zip(&self.run.layouts)
    }

    fn reset(&mut self) {
        for (pages, contents) in self.pages.iter_mut().zip(&self.contents) {
            pages.bytes().copy_from_slice(contents);
        }
    }
}

/// The observable effects of a launch.
struct LaunchEffects {
    result: Vec<u8>,
    pages: Vec<Vec<u8>>,
    calls: [u64; 2],
}

impl LaunchEffects {
    fn compare(
        &self,
        found: &Self,
        loaded: &LoadedProgram,
        memory: &LaunchMemory<'_>,
    ) -> Result<(), Mismatch> {
        if let LoadedProgram::Reduction(reduction) = loaded {
            compare_cell(reduction.result_type(), &self.result, &mut found.result.clone())
                .or_else(|difference| mismatch("value", format!("the result {difference}")))?;
        }
        for ((port, layout), (expected, found)) in
            memory.ports().zip(self.pages.iter().zip(&found.pages))
        {
            if expected != found {
                compare_pages(port, layout, expected, found.clone())?;
            }
        }
        if self.calls == found.calls { Ok(()) } else { mismatch("calls", "the host calls differ") }
    }
}

fn compare_pages(
    port: &Port,
    layout: &Layout,
    expected: &[u8],
    mut found: Vec<u8>,
) -> Result<(), Mismatch> {
    let (name, start) = (&port.name, layout.within(&port.ty, expected.len()).start);
    for (position, offset) in layout.cells() {
        compare_cell(&port.ty, &expected[start + offset..], &mut found[start + offset..])
            .or_else(|difference| mismatch("value", format!("{name}{position:?} {difference}")))?;
    }
    match expected.iter().zip(found).position(|(expected, found)| *expected != found) {
        Some(index) => {
            mismatch("stray write", format!("byte {} of {name}", index as isize - start as isize))
        }
        None => Ok(()),
    }
}

/// Gives each NaN in `found` the bits of the one in `expected`. Fails on any other difference.
fn compare_cell(ty: &Type, expected: &[u8], found: &mut [u8]) -> Result<(), String> {
    for rowforge_ir::Leaf { scalar, offset } in ty.leaves() {
        let [expected_bits, found_bits] =
            [expected, found].map(|cell| scalar.read(&cell[offset as usize..]));
        let is_nan = |bits| scalar.is_float() && scalar.float(bits).is_nan();
        if expected_bits != found_bits && !(is_nan(expected_bits) && is_nan(found_bits)) {
            let [expected_bits, found_bits] =
                [expected_bits, found_bits].map(|bits| scalar.show(bits));
            return Err(format!("at byte {offset} is {found_bits}, not {expected_bits}"));
        }
        scalar.write(expected_bits, &mut found[offset as usize..]);
    }
    Ok(())
}

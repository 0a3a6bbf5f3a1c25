//! A script's interface, and its text in RenderScript's `.rs.info` format.

use std::fmt;

/// The separator between the fields of a line.
pub(super) const SEPARATOR: &str = " - ";
/// The placeholder for a function that a reduction does not have.
pub(super) const ABSENT: &str = ".";

bitflags::bitflags! {
    /// A kernel's arguments and results, as RenderScript's signature bits.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Signature: u32 {
        /// The kernel has an input.
        const IN = 0x01;
        /// The kernel has an output.
        const OUT = 0x02;
        /// The kernel has user data: parameters that are not globals.
        const USER_DATA = 0x04;
        /// The kernel uses the x coordinate.
        const X = 0x08;
        /// The kernel uses the y coordinate.
        const Y = 0x10;
        /// Cells are passed by value, as in every Rowforge kernel.
        const KERNEL = 0x20;
        /// The kernel uses the z coordinate.
        const Z = 0x40;
        /// The kernel uses the launch's size, or an array index, level or face.
        const CONTEXT = 0x80;
    }
}

/// A reduction in a [`ScriptInfo`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReductionInfo {
    /// The reduction's name.
    pub name: String,
    /// The signature of the accumulator function.
    pub signature: Signature,
    /// The size of an accumulator in bytes.
    pub accumulator_size: usize,
    /// The function that prepares an accumulator; without one it starts as zeros.
    pub initializer: Option<String>,
    /// The function that folds a cell in.
    pub accumulator: String,
    /// The function that merges two accumulators.
    pub combiner: Option<String>,
    /// The function that converts the last accumulator.
    pub outconverter: Option<String>,
    /// The function that ends a reduction early, which RenderScript only reserved.
    pub halter: Option<String>,
}

/// The exports of a script. An index in a list is a slot.
///
/// `Display` writes `.rs.info` text and `FromStr` reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScriptInfo {
    /// The names of the exported globals.
    pub variables: Vec<String>,
    /// The names of the invokables.
    pub functions: Vec<String>,
    /// The kernels. The first is `root`, with no bit set if there is none.
    pub kernels: Vec<(Signature, String)>,
    /// The reductions.
    pub reductions: Vec<ReductionInfo>,
    /// The slots of the variables that hold allocations, samplers or scripts.
    pub object_slots: Vec<usize>,
    /// The keys and values of the pragmas.
    pub pragmas: Vec<(String, String)>,
    /// Whether kernels may run on several threads.
    pub is_threadable: bool,
    /// A checksum that distinguishes builds of the script.
    pub build_checksum: Option<u32>,
    /// The tools that made the script, and their versions.
    pub versions: Vec<(String, String)>,
}

impl fmt::Display for ScriptInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pair = |(key, value): &(String, String)| [key.as_str(), value].join(SEPARATOR);
        let kernel =
            |(signature, name): &(Signature, _)| format!("{}{SEPARATOR}{name}", signature.bits());
        section(f, "exportVarCount", &self.variables, String::clone)?;
        section(f, "exportFuncCount", &self.functions, String::clone)?;
        section(f, "exportForEachCount", &self.kernels, kernel)?;
        section(f, "exportReduceCount", &self.reductions, ReductionInfo::line)?;
        section(f, "objectSlotCount", &self.object_slots, usize::to_string)?;
        section(f, "pragmaCount", &self.pragmas, pair)?;
        writeln!(f, "isThreadable: {}", if self.is_threadable { "yes" } else { "no" })?;
        self.build_checksum.iter().try_for_each(|sum| writeln!(f, "buildChecksum: {sum:08x}"))?;
        section(f, "versionInfo", &self.versions, pair)
    }
}

fn section<T>(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    entries: &[T],
    line: impl Fn(&T) -> String,
) -> fmt::Result {
    writeln!(f, "{name}: {}", entries.len())?;
    let mut lines = entries.iter().map(line);
    lines.try_for_each(|line| writeln!(f, "{}", line.replace(char::is_control, "\u{fffd}")))
}

impl ReductionInfo {
    fn line(&self) -> String {
        let [initializer, combiner, outconverter, halter] =
            [&self.initializer, &self.combiner, &self.outconverter, &self.halter]
                .map(|function| function.as_deref().unwrap_or(ABSENT));
        let (signature, size) =
            (self.signature.bits().to_string(), self.accumulator_size.to_string());
        let (name, accumulator) = (&*self.name, &*self.accumulator);
        [&signature, &size, name, initializer, accumulator, combiner, outconverter, halter]
            .join(SEPARATOR)
    }
}

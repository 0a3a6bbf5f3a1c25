//! A program, with the launches to test it on.

use std::fmt;
use std::ops::Range;

use fastrand::Rng;
use rowforge::{Axis, Kernel, Reduction};
use rowforge_ir::kernel::{Param, Port};

use crate::layout::AXES;
use crate::{Choices, Chooser, Layout, edge_values};

/// A sweep tests every row length up to this: two steps of the widest loop, and a tail.
const MAX_SWEPT_ROW_LEN: usize = 130;
/// The approximate limit on a launch's cell count times its kernel's operation count.
const MAX_WORK: usize = 200_000;

/// A kernel or a reduction.
#[derive(Clone, Debug, PartialEq)]
pub enum Program {
    /// A kernel.
    Kernel(Box<Kernel>),
    /// A reduction whose parameters are those of its accumulating kernel.
    Reduction(Box<Reduction>),
}

impl Program {
    /// The kernel that has the ports.
    pub fn kernel(&self) -> &Kernel {
        match self {
            Self::Kernel(kernel) => kernel,
            Self::Reduction(reduction) => &reduction.accumulate,
        }
    }
}

/// One launch.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    /// The size of the launch.
    pub extent: [usize; AXES],
    /// The axes along which the launch covers a subrange.
    pub ranges: Vec<(Axis, Range<usize>)>,
    /// The bytes of each parameter.
    pub params: Vec<Vec<u8>>,
    /// The memory of each port.
    pub layouts: Vec<Layout>,
}

/// A program, and launches of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// The program to load.
    pub program: Program,
    /// The launches to run.
    pub runs: Vec<Run>,
    /// Which widths run on several threads: one bit for each, narrowest first.
    pub threaded: usize,
}

impl Case {
    /// Chooses launches for `program`. The prefix of a name states a requirement:
    ///
    /// - a parameter `small…` is near zero, so it can bound a loop;
    /// - a buffer `cover…` is more than twice the size of the launch along each of its axes;
    /// - a buffer `table…` has 256 cells along x, and is not empty.
    pub fn around(program: Program, c: &mut Choices) -> Self {
        c.nested(|c| {
            let (threaded, is_sweep, mut rows) = (c.up_to(7), c.one_in(16), 0..);
            let count = if is_sweep { MAX_SWEPT_ROW_LEN + 1 } else { 4 };
            let runs = c.list(count..=count, |c| {
                let extent = c.nested(|c| {
                    choose_extent(c, program.kernel(), rows.next().filter(|_| is_sweep))
                });
                Run::choose(c, program.kernel(), extent)
            });
            Self { program, runs, threaded }
        })
    }
}

/// The size of a launch, with rows of length `row` if that is given.
fn choose_extent(c: &mut Choices, kernel: &Kernel, row: Option<u64>) -> [usize; AXES] {
    let cells = (MAX_WORK / (kernel.values.len() + 2)).max(MAX_SWEPT_ROW_LEN) as u64;
    let width = c.draw(1 << 20, |rng| match rng.u8(..8) {
        _ if let Some(row) = row => row,
        0 => rng.u64(..cells),
        1 => rng.u64(..cells.min(1000)),
        2 => 16 * rng.u64(1..=8),
        _ => rng.u64(..=MAX_SWEPT_ROW_LEN as u64),
    });
    let mut cell_budget = if row.is_some() { 5 } else { (cells / width.max(1)).max(1) };
    let [height, depth, layers] = [2, 5, 10].map(|rarity| {
        let more = c.draw(1 << 10, |rng| match rng.u8(..rarity) {
            0 if rarity == 2 && rng.u8(..4) == 0 => rng.u64(..cell_budget.min(100)),
            0 => rng.u64(..cell_budget.min(4)),
            _ if rarity == 2 && rng.bool() => rng.u64(..cell_budget.min(12)),
            _ => 0,
        });
        cell_budget = (cell_budget / (more + 1)).max(1);
        if c.one_in(100) { 0 } else { more + 1 }
    });
    [width, height, depth, layers].map(|len| len as usize)
}

impl Run {
    fn choose(c: &mut Choices, kernel: &Kernel, extent: [usize; AXES]) -> Self {
        let mut ranges = Vec::new();
        for (axis, len) in Axis::ALL.into_iter().zip(extent) {
            c.nested(|c| {
                if c.one_in(6) && len > 1 {
                    let start = c.up_to(len / 2);
                    ranges.push((axis, start..len - c.up_to((len - start).min(40))));
                }
            });
        }
        let params =
            c.nested(|c| kernel.params.iter().map(|param| choose_param(c, param)).collect());
        let layout = |c: &mut Choices, port| {
            let dims = c.nested(|c| choose_dims(c, port, extent));
            Layout::choose(c, port, dims)
        };
        let layouts = kernel.ports.values().map(|port| c.nested(|c| layout(c, port))).collect();
        Self { extent, ranges, params, layouts }
    }
}

fn choose_param(c: &mut Choices, param: &Param) -> Vec<u8> {
    let (mut rng, is_edge_value) = (Rng::with_seed(c.key()), !c.one_in(3));
    let is_edge_value = is_edge_value && !param.name.starts_with("small");
    let source = if is_edge_value { edge_values::any } else { edge_values::small };
    edge_values::bytes(&param.ty, |scalar| source(scalar, &mut rng))
}

fn choose_dims(c: &mut Choices, port: &Port, extent: [usize; AXES]) -> [usize; AXES] {
    let Some(rank) = port.kind.rank() else { return extent };
    let follows = !c.one_in(3);
    std::array::from_fn(|axis| match extent[axis] {
        _ if axis >= rank => 1,
        len if port.name.starts_with("cover") => 2 * len + 2,
        _ if port.name.starts_with("table") => [256, 2, 1][axis],
        _ if c.one_in(150) => 0,
        len if follows && !c.one_in(4) => len.max(1),
        len if follows => 1 + c.up_to(2 * len + 2),
        _ => 1 + c.up_to([40, 5, 3][axis]),
    })
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.program {
            Program::Kernel(kernel) => write!(f, "{kernel}")?,
            Program::Reduction(reduction) => {
                reduction.kernels().try_for_each(|kernel| write!(f, "{kernel}"))?;
            }
        }
        let kernel = self.program.kernel();
        for Run { extent, ranges, params, layouts } in &self.runs {
            writeln!(f, "launch over {extent:?}, ranges {ranges:?}")?;
            for (param, bytes) in kernel.params.iter().zip(params) {
                let show = |leaf: &rowforge_ir::Leaf| {
                    leaf.scalar.show(leaf.scalar.read(&bytes[leaf.offset as usize..]))
                };
                let scalars: Vec<_> = param.ty.leaves().iter().take(16).map(show).collect();
                writeln!(f, "    {} = {}", param.name, scalars.join(", "))?;
            }
            for (port, layout) in kernel.ports.values().zip(layouts) {
                writeln!(f, "    {}: {layout:?}", port.name)?;
            }
        }
        Ok(())
    }
}

//! The memory layout and the contents of one port.

use std::ops::Range;

use fastrand::Rng;
use rowforge::Type;
use rowforge_ir::kernel::{Port, PortKind};

use crate::{Choices, Chooser, edge_values};

/// The axes that random launches range over: x, y, z and the first array axis.
pub(crate) const AXES: usize = 4;

/// The memory of one port.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// The number of cells along each axis.
    pub dims: [usize; AXES],
    /// The bytes from one cell to the next.
    pub strides: [isize; AXES],
    /// Whether the cells are next to the end of their pages, rather than the start.
    pub at_end: bool,
    /// The bytes between the cells and that edge.
    pub margin: usize,
    fill: Fill,
    seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fill {
    Small,
    EdgeValues,
    /// Long runs of equal cells, for which all lanes take the same side of a branch.
    Runs,
}

impl Layout {
    pub(crate) fn choose(c: &mut Choices, port: &Port, dims: [usize; AXES]) -> Self {
        let (seed, at_end, has_irregular_strides) = (c.key(), !c.one_in(3), c.one_in(3));
        let fill = c.weighted(&[(1, Fill::Small), (4, Fill::EdgeValues), (1, Fill::Runs)]);
        let is_scatter = matches!(port.kind, PortKind::Scatter(_));
        let alignment = if is_scatter || !c.one_in(3) { port.ty.align() } else { 1 };
        let mut span = port.ty.size();
        let strides = dims.map(|len| {
            let gap =
                if has_irregular_strides && c.one_in(3) { alignment * (1 + c.up_to(8)) } else { 0 };
            let broadcasts = u32::from(!port.kind.is_written());
            let direction = if has_irregular_strides {
                c.weighted(&[(5, 1), (2, -1), (broadcasts, 0)])
            } else {
                1
            };
            let stride = (span + gap) as isize * direction;
            span = span.max(stride.unsigned_abs() * len);
            stride
        });
        let margin = if c.one_in(4) { alignment * c.up_to(20) } else { 0 };
        Self { dims, strides, at_end, margin, fill, seed }
    }

    /// The bytes from the lowest cell to the end of the highest.
    pub(crate) fn span(&self, ty: &Type) -> usize {
        let extent =
            |(len, stride): (&usize, isize)| Some(len.checked_sub(1)? * stride.unsigned_abs());
        let extent = self.dims.iter().zip(self.strides).map(extent).sum::<Option<usize>>();
        extent.map_or(0, |extent| extent + ty.size())
    }

    /// The byte range of the cells in pages of `len` bytes.
    pub(crate) fn within(&self, ty: &Type, len: usize) -> Range<usize> {
        let start = if self.at_end { len - self.margin - self.span(ty) } else { self.margin };
        start..start + self.span(ty)
    }

    /// Each cell's position, and its distance from the lowest.
    pub(crate) fn cells(&self) -> impl Iterator<Item = ([usize; AXES], usize)> {
        (0..self.dims.iter().product()).map(|mut index: usize| {
            let mut offset = 0;
            let position = std::array::from_fn(|axis| {
                let (len, stride) = (self.dims[axis], self.strides[axis]);
                let at = index % len;
                index /= len;
                offset += stride.unsigned_abs() * if stride < 0 { len - 1 - at } else { at };
                at
            });
            (position, offset)
        })
    }

    /// The contents of pages of `len` bytes before a launch: the cells, surrounded by random bytes.
    pub(crate) fn contents(&self, ty: &Type, len: usize) -> Vec<u8> {
        let (mut rng, mut pages, leaves) = (Rng::with_seed(self.seed), vec![0; len], ty.leaves());
        rng.fork().fill(&mut pages);
        let (cells, mut bits) = (&mut pages[self.within(ty, len)], Vec::new());
        for (_, offset) in self.cells() {
            if bits.is_empty() || self.fill != Fill::Runs || rng.u8(..48) == 0 {
                let source =
                    if self.fill == Fill::Small { edge_values::small } else { edge_values::any };
                bits.clear();
                bits.extend(leaves.iter().map(|leaf| source(leaf.scalar, &mut rng)));
            }
            for (leaf, &bits) in leaves.iter().zip(&bits) {
                leaf.scalar.write(bits, &mut cells[offset + leaf.offset as usize..]);
            }
        }
        pages
    }
}

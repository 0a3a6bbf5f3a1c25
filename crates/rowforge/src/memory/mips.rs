//! Mip chains as the sources of a launch.

use rowforge_ir::sample::MipLevel;
use smallvec::SmallVec;

use super::layout::HALVED_AXES;
use crate::{
    Allocation, AnyView, Axis, Error, Face, Layout, Plain, Result, SourceList, Sources, View,
};

/// All levels of one face, as the argument for a [`Texture`](crate::Texture).
#[derive(Clone, Debug)]
pub struct Mips<'a, T> {
    layout: Layout,
    base: View<'a, T>,
    texels: View<'a, T>,
    levels: SmallVec<MipLevel, 16>,
}

impl<T: Plain> Mips<'_, T> {
    /// The levels at `index` along an array axis. A texture has no array dimensions, so each array axis
    /// of the allocation must be selected.
    pub fn layer(mut self, axis: Axis, index: usize) -> Result<Self> {
        if !(HALVED_AXES..Axis::RANGED).contains(&(axis as usize)) {
            let (name, found) = ("the axis of a texture's layer", format!("{axis:?}"));
            return Err(Error::InvalidOption { name, found, expected: "an array axis" });
        }
        self.base = self.base.layer(axis, index)?;
        if self.layout.cells() > 0 {
            for ([start, ..], shape) in self.levels.iter_mut().zip(self.layout.level_shapes()) {
                *start += (index * shape.0[..axis as usize].iter().product::<usize>()) as i32;
            }
        }
        Ok(self)
    }

    /// The three buffers of a texture: level 0, the texels of all levels, and the table of levels.
    pub fn views(&self) -> Result<[AnyView<'_>; 3]> {
        Ok([self.base.erase(), self.texels.erase(), View::row(&self.levels)?.erase()])
    }
}

impl<T: Plain> Sources for Mips<'_, T> {
    fn add_to<'a>(&'a self, list: &mut SourceList<'a, '_>) -> Result<()> {
        self.views()?.into_iter().try_for_each(|view| list.push(view))
    }
}

impl<T: Plain> Allocation<T> {
    /// All levels of the first face, to sample. Together they must have no more cells than
    /// [`MAX_DIMENSION`](crate::limits::MAX_DIMENSION).
    pub fn mips(&self) -> Result<Mips<'_, T>> {
        self.face_mips(Face::default())
    }

    /// As [`mips`](Self::mips), for any face.
    pub fn face_mips(&self, face: Face) -> Result<Mips<'_, T>> {
        // The row's length is checked first, so every number in the table fits.
        let (layout, texels) = (self.layout(), View::row(self.face_cells(face)?)?);
        Ok(Mips { layout, base: self.face(face, 0)?, texels, levels: layout.mip_table().collect() })
    }
}

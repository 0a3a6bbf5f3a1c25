//! The `.npy` arrays of a golden set.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use rowforge::{AnyView, AnyViewMut, Element, Padded, Shape, Type};

use crate::Result;

/// Numbers in C order.
#[derive(Clone)]
pub struct NpyArray<T> {
    pub dims: Vec<usize>,
    pub values: Vec<T>,
}

impl<T: npyz::Deserialize> NpyArray<T> {
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| format!("{}: {error}", path.display()))?;
        let file = npyz::NpyFile::new(BufReader::new(file))?;
        let dims = file.shape().iter().map(|&len| len as usize).collect();
        Ok(Self { dims, values: file.into_vec()? })
    }
}

impl NpyArray<u8> {
    /// The cell type and the shape. The last dimension holds the lanes of a cell.
    fn cells(&self, channels: usize) -> (Type, Shape) {
        let dim = |axis| self.dims.iter().rev().nth(axis).copied().unwrap_or(1);
        let ty = match (channels, dim(0)) {
            (3, 4) => Padded::<u8>::ty(),
            (_, lanes) => Type::array(u8::ty(), lanes as u32),
        };
        (ty, [dim(1), dim(2), dim(3)].into())
    }

    pub fn view(&self, channels: usize) -> Result<AnyView<'_>> {
        let (ty, shape) = self.cells(channels);
        Ok(AnyView::from_bytes(&self.values, ty, shape, &[])?)
    }

    pub fn view_mut(&mut self, channels: usize) -> Result<AnyViewMut<'_>> {
        let (ty, shape) = self.cells(channels);
        Ok(AnyViewMut::from_bytes(&mut self.values, ty, shape, &[])?)
    }
}

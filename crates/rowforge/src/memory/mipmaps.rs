//! Generating an allocation's mip levels.

use std::collections::hash_map::Entry;

use rowforge_ir::sample::{mip_kernel, mip_tap_count};
use rustc_hash::FxHashMap;

use crate::memory::HALVED_AXES;
use crate::{
    Allocation, AsView, Axis, Context, Layout, LoadedKernel, Plain, Result, Texel, View, ViewMut,
};

impl<T: Plain + Texel> Allocation<T> {
    /// A copy of `image` as level 0, with every other level generated.
    pub fn mipmapped(context: &Context, image: impl AsView<T>) -> Result<Self> {
        let image = image.as_view()?;
        let mut allocation = Self::new(Layout::new(image.shape()).mipmapped())?;
        allocation.view_mut().copy_from(image)?;
        allocation.generate_mips(context)?;
        Ok(allocation)
    }

    /// Computes every level after the first from the previous one, in each face and at each array index.
    ///
    /// A cell is the mean of the cells that it covers, weighted by area: two along an axis of even
    /// size, and three along one of odd size. Integer channels round to the nearest, and a flat image
    /// stays flat.
    pub fn generate_mips(&mut self, context: &Context) -> Result<()> {
        let mut kernels = FxHashMap::default();
        for mut levels in self.split_mut()? {
            for level in 1..levels.len() {
                let (generated, remaining) = levels.split_at_mut(level);
                let finer = generated[level - 1].view();
                let tap_counts = std::array::from_fn(|axis| mip_tap_count(finer.shape().0[axis]));
                let kernel = match kernels.entry(tap_counts) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => {
                        entry.insert(context.load(&mip_kernel(&T::ty(), tap_counts)?)?)
                    }
                };
                downsample_layers(kernel, finer, remaining[0].view_mut())?;
            }
        }
        Ok(())
    }
}

/// Runs `kernel` once for each array index, since a gather buffer has no array dimensions.
fn downsample_layers<T: Plain>(
    kernel: &LoadedKernel,
    finer: View<'_, T>,
    mut coarser: ViewMut<'_, T>,
) -> Result<()> {
    let mut array_axes = Axis::ALL.into_iter().zip(finer.shape().0).skip(HALVED_AXES);
    let Some((axis, layer_count)) = array_axes.find(|&(_, len)| len > 1) else {
        return kernel.run(finer, coarser);
    };
    (0..layer_count).try_for_each(|index| {
        downsample_layers(kernel, finer.layer(axis, index)?, coarser.view_mut().layer(axis, index)?)
    })
}

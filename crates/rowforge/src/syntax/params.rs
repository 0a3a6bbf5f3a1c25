//! Typed parameters of a kernel or a reduction outside a script.

use crate::{Launch, Launchable, Result};

/// A value for each `Uniform` parameter of a kernel or a reduction. The option `params = Name` of
/// [`kernel`](macro@crate::kernel) and [`reduction`](macro@crate::reduction) declares such a struct.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a struct of a kernel's parameters",
    note = "declare one with `#[kernel(params = Name)]` or `#[reduction(params = Name, ..)]`"
)]
pub trait Params {
    /// Sets each parameter on `launch`, by its name.
    fn set_on<K: Launchable>(self, launch: &mut Launch<K>) -> Result<()>;
}

impl<K: Launchable> Launch<K> {
    /// Sets all parameters from a struct, whose field names and types rustc checks. It fails as
    /// [`set`](Self::set) does if `params` belongs to a kernel with other parameters.
    ///
    /// ```
    /// use rowforge::prelude::*;
    ///
    /// #[kernel(params = Line)]
    /// fn line(x: f32, slope: Uniform<f32>, offset: Uniform<f32>) -> f32 {
    ///     slope * x + offset
    /// }
    ///
    /// let (line, mut y) = (Context::new()?.load(&line()?)?, [0.0f32; 2]);
    /// line.launch().set_params(Line { slope: 2.0, offset: 0.5 })?.run(&[1.0f32, 2.0], &mut y)?;
    /// assert_eq!(y, [2.5, 4.5]);
    /// # Ok::<(), rowforge::Error>(())
    /// ```
    pub fn set_params(&mut self, params: impl Params) -> Result<&mut Self> {
        params.set_on(self).map(|()| self)
    }
}

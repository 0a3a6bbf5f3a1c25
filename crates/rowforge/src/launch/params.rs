//! The arguments of a run besides its memory.

use rowforge_ir::kernel::Param;
use smallvec::SmallVec;

use crate::cancel::Cancellation;
use crate::exec::Bounds;
use crate::script::GlobalOverride;
use crate::{Error, Result, Type};

/// The arguments of one run, apart from its sources and targets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arguments<'a> {
    /// The parameter block, up to the end of the last parameter that is set.
    pub params: &'a [u8],
    /// Whether each parameter is set. Those past the end are not.
    pub is_set: &'a [bool],
    pub set_count: usize,
    /// These must belong to the entry's script, and stay borrowed for the run.
    pub overrides: &'a [GlobalOverride],
    pub bounds: &'a Bounds,
    pub cancellation: &'a Cancellation<'a>,
}

impl<'a> Arguments<'a> {
    #[inline]
    pub fn new(bounds: &'a Bounds, cancellation: &'a Cancellation<'a>) -> Self {
        Self { params: &[], is_set: &[], set_count: 0, overrides: &[], bounds, cancellation }
    }

    #[inline]
    pub fn has_param(&self, index: usize) -> bool {
        self.is_set.get(index) == Some(&true)
    }

    /// Fails unless `params[index]` is set.
    #[inline]
    pub fn require_param(&self, params: &[Param], index: usize) -> Result<()> {
        let unbound = || Error::Unbound { what: "parameter", name: params[index].name.clone() };
        if self.has_param(index) { Ok(()) } else { Err(unbound()) }
    }
}

/// The parameters that have been set. The fields are those of [`Arguments`].
#[derive(Clone, Debug, Default)]
pub(crate) struct ParamBlock {
    bytes: SmallVec<u8, 128>,
    is_set: SmallVec<bool, 16>,
    set_count: usize,
}

impl ParamBlock {
    /// Marks the parameter `name` of `params` as set, and returns its bytes for writing.
    #[inline]
    pub fn set_param(&mut self, params: &[Param], name: &str, ty: &Type) -> Result<&mut [u8]> {
        let index = params.iter().position(|param| param.name == name).ok_or_else(|| {
            Error::UnknownName {
                what: "parameter",
                name: name.to_owned(),
                known: params.iter().map(|param| param.name.clone()).collect(),
            }
        })?;
        Error::check_type(name, &params[index].ty, ty)?;
        let range = params[index].offset as usize..params[index].offset as usize + ty.size();
        if index >= self.is_set.len() {
            self.is_set.resize(index + 1, false);
            self.bytes.resize(range.end, 0);
        }
        self.set_count += usize::from(!std::mem::replace(&mut self.is_set[index], true));
        Ok(&mut self.bytes[range])
    }

    #[inline]
    pub fn to_arguments<'a>(
        &'a self,
        bounds: &'a Bounds,
        cancellation: &'a Cancellation<'a>,
    ) -> Arguments<'a> {
        let Self { bytes: params, is_set, set_count } = self;
        Arguments { params, is_set, set_count: *set_count, ..Arguments::new(bounds, cancellation) }
    }
}

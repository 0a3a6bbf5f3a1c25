//! Recognising the simplest arguments: contiguous planes of one size.

use super::arguments::{ArgumentSink, add_sources, add_targets};
use super::raw::raw_view::{AXES, RawView};
use super::shared::AnyShared;
use crate::{Result, Sources, Targets, Type};

pub const MAX_CONTIGUOUS_ARGUMENTS: usize = 8;

/// The view that an input or an output accepts.
#[derive(Debug)]
pub(crate) struct ExpectedArgument {
    pub ty: Type,
    pub cell_size: u32,
    pub port: u16,
    pub is_written: bool,
}

#[derive(Debug)]
pub(crate) struct ContiguousArguments<'k> {
    /// The inputs, and then the outputs.
    expected: &'k [ExpectedArgument],
    /// The first cell of each view.
    pub bases: [*mut u8; MAX_CONTIGUOUS_ARGUMENTS],
    pub width: u32,
    pub height: u32,
    count: usize,
    matches: bool,
}

impl<'k> ContiguousArguments<'k> {
    #[inline(always)]
    pub fn new(expected: &'k [ExpectedArgument]) -> Self {
        let bases = [std::ptr::null_mut(); _];
        Self { expected, bases, width: 0, height: 0, count: 0, matches: true }
    }

    /// Returns whether the arguments are contiguous and exactly the expected ones. `bases` is then valid
    /// while they stay borrowed.
    #[inline(always)]
    pub fn bind(&mut self, sources: &impl Sources, targets: &mut impl Targets) -> bool {
        add_sources(sources, self).is_ok()
            && add_targets(targets, self).is_ok()
            && self.matches
            && self.count == self.expected.len()
    }
}

impl ArgumentSink for ContiguousArguments<'_> {
    #[inline(always)]
    fn push(&mut self, ty: &Type, view: &RawView, is_written: bool) -> Result<()> {
        if self.count == 0 {
            (self.width, self.height) = (view.dims[0], view.dims[1]);
        }
        match (self.expected.get(self.count), self.bases.get_mut(self.count)) {
            (Some(expected), Some(base)) => {
                let cell_size = expected.cell_size as isize;
                *base = view.base;
                self.matches = self.matches
                    && expected.is_written == is_written
                    && expected.ty.is(ty)
                    && (view.dims[0], view.dims[1]) == (self.width, self.height)
                    && (2..AXES).fold(view.level_and_face == [0; 2], |is_plane, axis| {
                        is_plane & (view.dims[axis] == 1)
                    })
                    && view.strides[0] == cell_size
                    && (self.height == 1
                        || view.strides[1] == cell_size.wrapping_mul(self.width as isize));
            }
            _ => self.matches = false,
        }
        self.count += 1;
        Ok(())
    }

    #[inline(always)]
    fn push_shared(&mut self, _: &AnyShared, _: bool) -> Result<()> {
        self.matches = false;
        Ok(())
    }
}

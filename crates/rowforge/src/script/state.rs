//! The globals of one instance, and their lock.
//!
//! The host holds the lock briefly, to set, get or take a snapshot. An entry that can write globals
//! holds it while running, and may then wait for the locks of its bound scripts, which form no cycle. A
//! host callback never waits for such an entry. So there is no deadlock.

use super::{Script, Variable, VariableKind};
use crate::cancel::Cancellation;
use crate::host::reentrancy;
use crate::memory::raw::raw_view::RawView;
use crate::memory::shared::AnyShared;
use crate::sync::interruptible_mutex::{InterruptibleMutex, InterruptibleMutexGuard, Protected};
use crate::{Error, Result, Type};

pub(crate) type State = Protected<GlobalsStorage>;

#[derive(Debug)]
pub(crate) struct GlobalsStorage {
    /// The block of values, aligned for any scalar.
    words: Vec<u64>,
    /// The bound allocations, by variable index.
    pub allocations: Vec<Option<AnyShared>>,
}

impl State {
    #[inline]
    pub fn values(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    #[inline]
    pub fn values_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.modify().words)
    }

    /// The block of values as a row of scalars of `size` bytes. Other uses of the block leave the
    /// address valid, as `Vec::as_mut_ptr` promises.
    #[inline]
    pub fn view_values(&mut self, size: usize, is_written: bool) -> Result<RawView> {
        let base = match is_written {
            true => self.modify().words.as_mut_ptr(),
            false => self.words.as_ptr().cast_mut(),
        };
        RawView::row(base.cast(), self.words.len() * size_of::<u64>() / size, size)
    }
}

/// The type of a settable value, and its offset in the block of values.
#[inline]
pub(super) fn locate_value(variable: &Variable) -> Result<(&Type, usize)> {
    match &variable.kind {
        VariableKind::Value { ty, offset } => Ok((ty, *offset)),
        _ => Err(wrong_kind(variable, "a value that can be set")),
    }
}

#[cold]
pub(crate) fn wrong_kind(variable: &Variable, expected: &'static str) -> Error {
    Error::WrongKind { name: variable.name.clone(), found: variable.kind.to_string(), expected }
}

/// Checks that `variable` can refer to `view`, whose cells have type `ty`.
pub(crate) fn check_fit(variable: &Variable, ty: &Type, view: &RawView) -> Result<()> {
    let VariableKind::Allocation { cell, rank, .. } = &variable.kind else {
        return Err(wrong_kind(variable, "an allocation"));
    };
    Error::check_type(&variable.name, cell, ty)?;
    let rank = usize::from(*rank);
    if view.dims[rank..].iter().all(|&len| len == 1) {
        return Ok(());
    }
    Err(Error::RankMismatch { name: variable.name.clone(), found: Box::new(view.shape()), rank })
}

#[derive(Debug)]
pub(super) struct GlobalsLock(InterruptibleMutex<GlobalsStorage>);

/// The owner must call [`mark_long_hold`](InterruptibleMutexGuard::mark_long_hold) before it runs an entry
/// or the host's code.
pub(crate) type Guard<'a> = InterruptibleMutexGuard<'a, GlobalsStorage>;

impl GlobalsLock {
    pub fn new(script: &Script) -> Self {
        let initial = script.initial_values();
        let mut words = vec![0; initial.len().div_ceil(size_of::<u64>())];
        bytemuck::cast_slice_mut(&mut words)[..initial.len()].copy_from_slice(initial);
        let allocations = vec![None; script.variables().len()];
        Self(InterruptibleMutex::new(GlobalsStorage { words, allocations }))
    }

    /// `cancellation` ends the wait.
    #[inline(always)]
    pub fn acquire(
        &self,
        script: &Script,
        cancellation: Option<&Cancellation<'_>>,
    ) -> Result<Guard<'_>> {
        let what = move || format!("the script {:?}", script.name());
        self.0.lock(what, move || match reentrancy::get_caller() {
            Some(_) if self.0.is_long_hold() => Err(Error::Busy(what())),
            _ => cancellation.map_or(Ok(()), Cancellation::check),
        })
    }
}

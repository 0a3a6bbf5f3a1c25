//! The undo log that makes [`update`](super::LoadedScript::update) all or nothing.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::AnyShared;
use super::instance::Instance;
use super::state::State;

/// The previous values of the globals that an update has changed. Small updates do not allocate.
#[derive(Debug, Default)]
pub(super) struct UndoLog {
    /// Overwritten ranges of the block of values, oldest first.
    ranges: SmallVec<Range<usize>, 16>,
    /// The previous bytes of `ranges`, concatenated.
    bytes: SmallVec<u8, 256>,
    /// Whether `ranges` ends with the whole block, so that later changes need no entry.
    has_all_values: bool,
    /// The original binding of each changed variable, by index.
    allocations: SmallVec<(usize, Option<AnyShared>), 4>,
    /// Variables whose previous script the instance has [saved](Instance::save_binding).
    scripts: Vec<usize>,
}

impl UndoLog {
    /// Saves `range` of the block of values. A log that outgrows the block saves all of it instead, which
    /// bounds the memory of an update that sets a global repeatedly.
    pub fn save_values(&mut self, state: &State, mut range: Range<usize>) {
        if self.has_all_values || range.is_empty() {
            return;
        } else if self.bytes.len() >= state.values().len() {
            (range, self.has_all_values) = (0..state.values().len(), true);
        }
        self.bytes.extend_from_slice_copy(&state.values()[range.clone()]);
        self.ranges.push(range);
    }

    pub fn save_allocation(&mut self, variable: usize, previous: Option<AnyShared>) {
        if self.allocations.iter().all(|(saved, _)| *saved != variable) {
            self.allocations.push((variable, previous));
        }
    }

    pub fn save_script(&mut self, instance: &Instance, variable: usize) {
        if !self.scripts.contains(&variable) {
            instance.save_binding(variable);
            self.scripts.push(variable);
        }
    }

    /// Undoes the logged changes unless `is_committed`. Scripts that lose their binding are added to
    /// `released`.
    pub fn finish(
        &mut self,
        instance: &Instance,
        state: &mut State,
        is_committed: bool,
        released: &mut Vec<Arc<Instance>>,
    ) {
        for variable in self.scripts.drain(..) {
            released.extend(instance.resolve_saved_binding(variable, is_committed));
        }
        if is_committed {
            return;
        }
        for range in self.ranges.drain(..).rev() {
            let start = self.bytes.len() - range.len();
            state.values_mut()[range].copy_from_slice(&self.bytes[start..]);
            self.bytes.truncate(start);
        }
        for (variable, previous) in self.allocations.drain(..) {
            state.modify().allocations[variable] = previous;
        }
    }
}

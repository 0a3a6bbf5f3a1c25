//! Tracks which input or result each allocation global refers to at each closure.
//!
//! A global cannot own such an image, which is borrowed or fused away. The binding is therefore resolved
//! at load, as an *override* for each later closure of that instance. Where a use cannot be resolved at
//! load, the override *escapes*: the run copies the image to a new allocation and binds that.

use std::sync::Arc;

use rowforge_ir::fuse::ImageId;

use super::dataflow::ClosureId;
use crate::group::callee::CallTarget;
use crate::script::{Function, Variable};

/// One global of one instance.
#[derive(Clone, Debug)]
pub struct TrackedGlobal {
    /// Any entry of the instance.
    pub function: Function,
    pub variable: Arc<Variable>,
    /// Whether a run may read the global before binding it, and so observe the previous run's binding.
    pub is_live_in: bool,
    /// The current override, and the closure that bound it.
    binding: Option<(ImageId, ClosureId)>,
}

#[derive(Debug, Default)]
pub struct BindingTracker {
    globals: Vec<TrackedGlobal>,
    has_called_external_code: bool,
}

impl BindingTracker {
    fn find_or_insert(
        &mut self,
        function: &Function,
        variable: &Arc<Variable>,
        is_read: bool,
    ) -> &mut TrackedGlobal {
        let index = self.globals.iter().position(|global| {
            global.variable.index == variable.index
                && global.function.instance() == function.instance()
        });
        let index = index.unwrap_or_else(|| {
            let (function, variable) = (function.clone(), variable.clone());
            let is_live_in = is_read || self.has_called_external_code;
            self.globals.push(TrackedGlobal { function, variable, is_live_in, binding: None });
            self.globals.len() - 1
        });
        &mut self.globals[index]
    }

    /// Records a binding. `binding` is `None` for a shared allocation, which ends any override.
    pub fn record_binding(
        &mut self,
        function: &Function,
        variable: &Arc<Variable>,
        binding: Option<(ImageId, ClosureId)>,
    ) {
        self.find_or_insert(function, variable, false).binding = binding;
    }

    /// Records a use of `variable`, and returns its override.
    pub fn record_use(&mut self, function: &Function, variable: &Arc<Variable>) -> Option<ImageId> {
        self.find_or_insert(function, variable, true).binding.map(|(image, _)| image)
    }

    /// Ends and returns the overrides that escape in a call of `target`.
    pub fn take_escaping(&mut self, target: &CallTarget) -> Vec<(TrackedGlobal, ImageId)> {
        let calls_external_code = target.calls_external_code();
        self.has_called_external_code |= calls_external_code;
        let take = |global: &mut TrackedGlobal| {
            let (image, _) = global.binding?;
            let is_own =
                target.function().map(Function::instance) == Some(global.function.instance());
            // External code cannot access an instance that its caller keeps locked.
            let escapes = match is_own && target.holds_globals() {
                true => target.assigns(&global.variable),
                false => calls_external_code,
            };
            global.binding.take_if(|_| escapes).map(|_| (global.clone(), image))
        };
        self.globals.iter_mut().filter_map(take).collect()
    }

    /// The overrides that remain after the last closure, each with the closure that bound it.
    pub fn into_remaining(self) -> impl Iterator<Item = (TrackedGlobal, (ImageId, ClosureId))> {
        self.globals
            .into_iter()
            .filter_map(|global| global.binding.map(|binding| (global, binding)))
    }
}

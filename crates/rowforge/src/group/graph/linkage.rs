//! Connects the dataflow graph to a run's arguments, its uniforms and the scripts' globals.

use std::ops::Range;
use std::sync::Arc;

use rowforge_ir::fuse::ImageId;
use rowforge_ir::id::Table;
use rowforge_ir::kernel::{Param, Port, PortId};
use rustc_hash::FxHashMap;

use super::dataflow::ClosureId;
use crate::Type;
use crate::group::callee::CallTarget;
use crate::script::{Function, Variable};

/// A byte range of [`Linkage::uniforms`].
pub type UniformRange = Range<usize>;

/// A resolved [`Value`](crate::group::Value).
#[derive(Clone, Debug)]
pub enum GroupOperand {
    Image(ImageId),
    Uniform(UniformRange, Type),
}

#[derive(Debug, Default)]
pub struct Linkage {
    /// The run's sources, then its targets.
    pub ports: Vec<Port>,
    /// The launch's parameters, which are stored at the start of `uniforms`.
    pub params: Vec<Param>,
    /// Every uniform and parameter block, with the constants initialised.
    pub uniforms: Vec<u8>,
    pub calls: Table<ClosureId, CallLinkage>,
    /// Every buffer port that no script supplies.
    pub buffer_ports: Vec<(ClosureId, PortId)>,
    /// The uniforms that are outputs, each with its target.
    pub returns: Vec<(UniformRange, ImageId)>,
    /// The global that each [copy](super::ImageSource::Copy) is bound to, with an entry of its instance.
    pub copied_globals: FxHashMap<ImageId, (Function, Arc<Variable>)>,
}

#[derive(Debug)]
pub struct CallLinkage {
    pub target: CallTarget,
    pub param_block: UniformRange,
    /// The uniforms to copy into `param_block`, each with its destination in `uniforms`.
    pub param_copies: Vec<(UniformRange, usize)>,
    /// The shared allocations among the arguments.
    pub borrowed: Vec<ImageId>,
    /// The globals to set before the call; `None` unbinds one.
    pub bindings: Vec<(Arc<Variable>, Option<GroupOperand>)>,
    /// The images that replace allocation globals during the call.
    pub overrides: Vec<(Arc<Variable>, ImageId)>,
    /// The globals to read after the call.
    pub futures: Vec<(Arc<Variable>, GroupOperand)>,
    /// The return value of a reduction or an invokable.
    pub result: Option<UniformRange>,
}

impl Linkage {
    pub fn reserve_uniform(&mut self, bytes: usize) -> UniformRange {
        let start = self.uniforms.len().next_multiple_of(8);
        self.uniforms.resize(start + bytes, 0);
        start..start + bytes
    }

    /// The first closure that uses the launch parameter with index `param`.
    #[cold]
    pub fn find_param_user(&self, param: usize) -> Option<ClosureId> {
        let is_param = |range: &UniformRange| range.start == self.params[param].offset as usize;
        let uses_param = |call: &CallLinkage| {
            let mut operands = call.bindings.iter().flat_map(|(_, operand)| operand);
            call.param_copies.iter().any(|(range, _)| is_param(range))
                || operands
                    .any(|it| matches!(it, GroupOperand::Uniform(range, _) if is_param(range)))
        };
        self.calls.iter().find(|(_, call)| uses_param(call)).map(|(id, _)| id)
    }
}

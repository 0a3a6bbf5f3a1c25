//! Linking an entry's parameters and ports to the globals of its script. Groups link through here too.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::Arc;

use rowforge_ir::analysis::Usage;
use rowforge_ir::id::Id;
use rowforge_ir::kernel::{Binding, ImportTarget, Param};

use super::overrides::GlobalOverride;
use super::state::State;
use super::{Variable, VariableKind};
use crate::launch::Arguments;
use crate::memory::raw::raw_view::RawView;
use crate::memory::shared::BorrowGuard;
use crate::{Error, Kernel, Result};

/// A parameter that is a snapshot of a global.
#[derive(Debug)]
struct ParamLink {
    /// The index among the entry's parameters.
    param: usize,
    /// The global's bytes in the instance's block of values.
    source: Range<usize>,
    /// The offset in the parameter block.
    offset: usize,
}

/// The memory that a script supplies to a port.
#[derive(Debug)]
pub(crate) enum PortLink {
    /// The instance's block of values, as scalars of `size` bytes.
    Values { size: usize, is_written: bool },
    /// The allocation that a global refers to.
    Allocation { variable: Arc<Variable>, is_written: bool },
    /// The texels of all mip levels of that allocation (`part` 0), or its table of levels (`part` 1).
    Mips { variable: Arc<Variable>, part: usize },
}

/// How an entry uses the globals of its script.
#[derive(Debug)]
pub(crate) struct Links {
    params: Vec<ParamLink>,
    /// The indices of the parameters that are not globals, which a launch must set.
    pub own_params: Vec<usize>,
    /// The linked ports, with their indices.
    pub ports: Vec<(usize, PortLink)>,
    pub has_runtime_calls: bool,
    /// Whether the entry accesses the globals in place, so that the instance stays locked while it runs.
    pub holds_globals: bool,
}

impl Links {
    /// `kernel` has the entry's ports, and `params` is the layout of its parameter block.
    pub fn new(kernel: &Kernel, params: &[Param]) -> Self {
        let (mut param_links, mut own_params) = (Vec::new(), Vec::new());
        for (index, param) in params.iter().enumerate() {
            if let Binding::Global(variable) = &param.binding
                && let VariableKind::Value { ty, offset: start } = &variable.kind
            {
                let (source, offset) = (*start..start + ty.size(), param.offset as usize);
                param_links.push(ParamLink { param: index, source, offset });
            } else {
                own_params.push(index);
            }
        }
        let usage = LazyCell::new(|| Usage::new(kernel));
        let ports = kernel.ports.iter().filter_map(|(id, port)| {
            let is_written = || usage.ports[id].is_written;
            let link = match port.binding.clone() {
                Binding::Argument => return None,
                Binding::GlobalValues => {
                    PortLink::Values { size: port.ty.size(), is_written: is_written() }
                }
                Binding::Global(variable) => {
                    PortLink::Allocation { variable, is_written: is_written() }
                }
                Binding::MipTexels(variable) => PortLink::Mips { variable, part: 0 },
                Binding::MipLevels(variable) => PortLink::Mips { variable, part: 1 },
            };
            Some((id.index(), link))
        });
        let ports: Vec<_> = ports.collect();
        let has_runtime_calls =
            kernel.imports.values().any(|import| matches!(import.callee, ImportTarget::Script(_)));
        let holds_globals = has_runtime_calls
            || ports.iter().any(|(_, link)| matches!(link, PortLink::Values { .. }));
        Self { params: param_links, own_params, ports, has_runtime_calls, holds_globals }
    }

    /// Whether any parameter is a global.
    #[inline]
    pub fn has_params(&self) -> bool {
        !self.params.is_empty()
    }

    /// The link of the port with this index.
    pub fn port(&self, port: usize) -> Option<&PortLink> {
        self.ports.iter().find(|(index, _)| *index == port).map(|(_, link)| link)
    }

    /// Links one run to `state`.
    ///
    /// Copies each global that `arguments` do not set into `param_block`. Then calls `bind_port` with the
    /// index and the view of each linked port that `is_needed`. A view is valid while `guards` are kept
    /// and, if the entry [`holds_globals`](Self::holds_globals), while `state` stays locked.
    #[inline]
    pub fn link(
        &self,
        state: &mut State,
        arguments: &Arguments<'_>,
        param_block: &mut [u8],
        guards: &mut impl Extend<BorrowGuard>,
        is_needed: impl Fn(usize) -> bool,
        mut bind_port: impl FnMut(usize, RawView),
    ) -> Result<()> {
        self.copy_params(state, arguments, param_block);
        for (port, link) in self.ports.iter().filter(|(port, _)| is_needed(*port)) {
            bind_port(*port, link.resolve(state, arguments.overrides, guards)?);
        }
        Ok(())
    }

    /// All of [`link`](Self::link) for an entry without linked ports.
    #[inline]
    pub(super) fn copy_params(
        &self,
        state: &State,
        arguments: &Arguments<'_>,
        param_block: &mut [u8],
    ) {
        for link in self.params.iter().filter(|link| !arguments.has_param(link.param)) {
            let value = &state.values()[link.source.clone()];
            param_block[link.offset..][..value.len()].copy_from_slice(value);
        }
    }
}

impl PortLink {
    /// The global that refers to the port's allocation.
    pub fn variable(&self) -> Option<&Arc<Variable>> {
        match self {
            Self::Values { .. } => None,
            Self::Allocation { variable, .. } | Self::Mips { variable, .. } => Some(variable),
        }
    }

    #[inline]
    fn resolve(
        &self,
        state: &mut State,
        overrides: &[GlobalOverride],
        guards: &mut impl Extend<BorrowGuard>,
    ) -> Result<RawView> {
        let (variable, is_written, mip_part) = match self {
            Self::Values { size, is_written } => return state.view_values(*size, *is_written),
            Self::Allocation { variable, is_written } => (variable, *is_written, None),
            Self::Mips { variable, part } => (variable, false, Some(*part)),
        };
        let unbound = |what| Err(Error::Unbound { what, name: variable.name.clone() });
        if let Some(view) = GlobalOverride::find(overrides, variable, is_written)? {
            return if mip_part.is_some() { unbound("mip levels of") } else { Ok(view) };
        }
        match (&state.allocations[variable.index], mip_part) {
            (Some(shared), None) => {
                guards.extend([shared.borrow(is_written, &variable.name)?]);
                Ok(*shared.raw_view())
            }
            // The port of level 0 holds the borrow.
            (Some(shared), Some(part)) => Ok(shared.get_mip_views()?[part]),
            (None, _)
                if matches!(variable.kind, VariableKind::Allocation { is_optional: true, .. }) =>
            {
                RawView::row(std::ptr::null_mut(), 0, 0)
            }
            (None, _) => unbound("global"),
        }
    }
}

//! Rejects a kernel that reads a scalar of a global from the launch's snapshot and also updates it,
//! because the read would not see the update.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Builder, Result};
use crate::kernel::*;
use crate::op::BinaryOp;
use crate::{BuildError, BuildErrorKind, Type};

/// The update of the scalar at `offset + index` bytes into a global.
#[derive(Debug)]
pub(super) struct GlobalUpdate {
    pub variable: Arc<Variable>,
    pub offset: u32,
    pub index: Option<ValueId>,
    pub site: SiteId,
}

/// The scalars of a global that one read or update may touch.
#[derive(PartialEq, Eq, Hash)]
struct GlobalAccess {
    /// The byte offset if every run-time index is zero.
    offset: usize,
    /// The element size of each array that is indexed at run time.
    strides: SmallVec<usize, 2>,
}

impl GlobalAccess {
    /// `index` is a sum of constants and of indices times element sizes.
    fn new(kernel: &KernelData, offset: u32, index: Option<ValueId>) -> Self {
        let mut access = Self { offset: offset as usize, strides: SmallVec::new() };
        let mut addends = Vec::from_iter(index);
        while let Some(addend) = addends.pop() {
            match kernel.values[addend].op {
                Op::Binary(BinaryOp::Add, a, b) => addends.extend([a, b]),
                Op::Binary(BinaryOp::Mul, _, size)
                    if let Op::Const(size) = kernel.values[size].op =>
                {
                    access.strides.push(size as usize);
                }
                Op::Const(bytes) => access.offset += bytes as usize,
                _ => {}
            }
        }
        access
    }

    /// Whether `self` and `other` may touch the same scalar of a global of type `ty`.
    fn may_alias(&self, other: &Self, ty: &Type) -> bool {
        let (mut ty, mut a, mut b) = (ty.clone(), self.offset, other.offset);
        loop {
            if let Some((element, _)) = ty.elements() {
                let size = element.size();
                let is_indexed = self.strides.contains(&size) || other.strides.contains(&size);
                if !is_indexed && a / size != b / size {
                    return false;
                }
                (ty, a, b) = (element, a % size, b % size);
            } else if let Some(field) = ty.fields().iter().rfind(|field| field.offset <= a.max(b))
                && field.offset <= a.min(b)
            {
                (a, b) = (a - field.offset, b - field.offset);
                ty = field.ty.clone();
            } else {
                return a == b;
            }
        }
    }
}

impl Builder {
    pub(super) fn check_snapshot_reads(&self) -> Result<()> {
        let kernel = &self.kernel;
        for param in kernel.params.iter().filter(|_| !self.global_updates.is_empty()) {
            let Binding::Global(variable) = &param.binding else { continue };
            let extent = param.offset..param.offset + param.ty.size() as u32;
            let as_read = |inst: &Inst| match inst.op {
                Op::Load(AddressSpace::Params, offset, index) if extent.contains(&offset) => {
                    Some(GlobalAccess::new(kernel, offset - param.offset, index))
                }
                _ => None,
            };
            let reads: FxHashSet<_> = kernel.values.values().filter_map(as_read).collect();
            let indexed: Vec<_> = reads.iter().filter(|read| !read.strides.is_empty()).collect();
            for update in self.global_updates.iter().filter(|u| u.variable.index == variable.index)
            {
                let access = GlobalAccess::new(kernel, update.offset, update.index);
                let aliases = |read: &GlobalAccess| access.may_alias(read, &param.ty);
                let is_read = match access.strides.is_empty() {
                    true => reads.contains(&access) || indexed.iter().copied().any(aliases),
                    false => reads.iter().any(aliases),
                };
                if is_read {
                    let kind = BuildErrorKind::StaleRead { global: variable.name.clone() };
                    let site = Some(kernel.sites[update.site].clone());
                    return Err(BuildError { kind: Box::new(kind), site });
                }
            }
        }
        Ok(())
    }
}

//! The common form of every operation: the bodies of its kernels, and the values of their globals.
//!
//! A script contains all the entries. A call builds only the entries that it runs, with parameters
//! instead of globals, so that calls share code but no state.

use std::sync::Arc;

use rowforge_ir::kernel::Variable;
use rowforge_ir::{Buffer, Value};
use smallvec::SmallVec;

use super::format::PixelFormat;
use crate::exec::float_mode::DefaultFloatMode;
use crate::script::Script;
use crate::typed::{Val, with_builder};
use crate::{Element, Kernel, Result, Type};

/// Identifies one kernel of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ProgramEntry {
    Apply,
    InPlace,
    Vertical,
    Horizontal,
    Count,
    Luma,
    Chroma,
    ChromaPairs,
}

impl ProgramEntry {
    pub const POINTWISE: &[Self] = &[Self::Apply, Self::InPlace];
    pub const PASSES: &[Self] = &[Self::Vertical, Self::Horizontal];

    fn name(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::InPlace => "in_place",
            Self::Vertical => "vertical",
            Self::Horizontal => "horizontal",
            Self::Count => "count",
            Self::Luma => "luma",
            Self::Chroma => "chroma",
            Self::ChromaPairs => "chroma_pairs",
        }
    }
}

/// The value of one global.
pub(super) struct GlobalValue<'a> {
    pub name: &'static str,
    pub ty: Type,
    pub bytes: &'a [u8],
}

impl<'a> GlobalValue<'a> {
    pub fn new<T: Element + bytemuck::Pod>(name: &'static str, value: &'a T) -> Self {
        Self { name, ty: T::ty(), bytes: bytemuck::bytes_of(value) }
    }
}

/// The globals of the script that is being built. Empty for a call, which declares parameters.
#[derive(Default)]
pub(super) struct ProgramGlobals(Vec<Arc<Variable>>);

impl ProgramGlobals {
    fn find(&self, name: &str) -> Option<&Arc<Variable>> {
        self.0.iter().find(|variable| variable.name == name)
    }

    pub fn value(&self, name: &str, ty: Type) -> Value {
        with_builder(|b| match self.find(name) {
            Some(variable) => b.global(variable).and_then(|place| b.get(place)),
            None => b.param(name, ty),
        })
    }

    pub fn get<T: Element>(&self, name: &str) -> Val<T> {
        Val::from_value(self.value(name, T::ty()))
    }

    pub fn buffer(&self, name: &str, cell: Type, rank: u8) -> Buffer {
        with_builder(|b| match self.find(name) {
            Some(variable) => b.global_buffer(variable, false),
            None => b.gather(name, cell, rank),
        })
    }
}

/// Everything that an operation's code depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ProgramKey {
    pub name: &'static str,
    formats: SmallVec<PixelFormat, 2>,
    /// The options that the operation compiles into its kernels.
    variant: SmallVec<usize, 4>,
}

/// Adds the operations of an entry to the kernel that is being built.
pub(super) trait EntryBody: Fn(ProgramEntry, &ProgramGlobals) {}

impl<F: Fn(ProgramEntry, &ProgramGlobals)> EntryBody for F {}

/// An operation, specialised for the formats of its images.
pub(super) struct IntrinsicProgram<'a, F> {
    pub key: ProgramKey,
    pub values: SmallVec<GlobalValue<'a>, 3>,
    /// The name, cell format and rank of a global that the host binds.
    allocation: Option<(&'static str, PixelFormat, u8)>,
    body: F,
}

impl<'a, F: Fn(ProgramEntry, &ProgramGlobals)> IntrinsicProgram<'a, F> {
    pub fn new(name: &'static str, formats: &[PixelFormat], body: F) -> Self {
        let key = ProgramKey { name, formats: formats.into(), variant: SmallVec::new() };
        Self { key, values: SmallVec::new(), allocation: None, body }
    }

    pub fn variant(mut self, variant: &[usize]) -> Self {
        self.key.variant = variant.into();
        self
    }

    pub fn global(mut self, global: GlobalValue<'a>) -> Self {
        self.values.push(global);
        self
    }

    pub fn allocation(self, name: &'static str, cell: PixelFormat, rank: u8) -> Self {
        Self { allocation: Some((name, cell, rank)), ..self }
    }

    pub fn kernel(&self, entry: ProgramEntry) -> Result<Kernel> {
        let _mode = DefaultFloatMode::enter();
        let name = format!("{}.{}", self.key.name, entry.name());
        Ok(Kernel::build(&name, |_| (self.body)(entry, &ProgramGlobals::default()))?)
    }

    pub fn script(&self, entries: &[ProgramEntry]) -> Result<Script> {
        let _mode = DefaultFloatMode::enter();
        let (mut script, mut globals) = (Script::builder(self.key.name), ProgramGlobals::default());
        for GlobalValue { name, ty, bytes } in &self.values {
            globals.0.push(script.declare_value(name, ty.clone(), bytes));
        }
        if let Some((name, cell, rank)) = self.allocation {
            globals.0.push(script.declare_allocation(name, cell.ty(), rank, false));
        }
        for &entry in entries {
            script.kernel(entry.name(), |_| (self.body)(entry, &globals));
        }
        Ok(script.finish()?)
    }
}

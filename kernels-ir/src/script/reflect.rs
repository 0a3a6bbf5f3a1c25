//! Reflection: the [`ScriptInfo`] of a script.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Entry, EntryKind, ReductionInfo, Script, ScriptInfo, Signature};
use crate::kernel::{Axis, Binding, Op, PortKind};
use crate::sample::Sampler;
use crate::{Element, Kernel, Precision, Reduction, Type};

impl Script {
    /// The script's exports. [`exported`](Self::exported) has the types and sizes of the variables.
    pub fn info(&self) -> ScriptInfo {
        let listed = |kind| self.slots(kind).into_iter().map(|slot| Some(&self.entries()[slot?]));
        let kernel = |entry: Option<&Entry>| match entry {
            Some(entry) => (signature(entry.kernel()) | Signature::KERNEL, entry.name().to_owned()),
            None => (Signature::default(), Self::ROOT.to_owned()),
        };
        let reductions = listed(EntryKind::Reduction).filter_map(|entry| match entry? {
            Entry::Reduction(reduction) => Some(describe(reduction)),
            _ => None,
        });
        let objects = self.exported().map(|variable| variable.value_type().is_none_or(has_sampler));
        let mut values =
            self.entries().iter().flat_map(Entry::kernels).flat_map(|k| k.values.values());
        let is_relaxed = values.any(|inst| inst.precision == Precision::Relaxed);
        let relaxed = is_relaxed.then(|| ("rs_fp_relaxed".to_owned(), String::new()));
        let relaxed = relaxed.filter(|pragma| !self.pragmas().contains(pragma));
        let whole = (self.variables(), self.initial_values(), self.entries(), self.pragmas());
        ScriptInfo {
            variables: self.exported().map(|variable| variable.name.clone()).collect(),
            functions: listed(EntryKind::Invokable)
                .flatten()
                .map(|e| e.name().to_owned())
                .collect(),
            kernels: listed(EntryKind::Kernel).map(kernel).collect(),
            reductions: reductions.collect(),
            object_slots: objects.enumerate().filter_map(|(slot, is)| is.then_some(slot)).collect(),
            pragmas: self.pragmas().iter().cloned().chain(relaxed).collect(),
            is_threadable: self.is_threadable(),
            build_checksum: Some(FxBuildHasher.hash_one(whole) as u32),
            versions: vec![("rowforge".to_owned(), env!("CARGO_PKG_VERSION").to_owned())],
        }
    }
}

fn has_sampler(ty: &Type) -> bool {
    *ty == Sampler::ty()
        || ty.elements().is_some_and(|(element, _)| has_sampler(&element))
        || ty.fields().iter().any(|field| has_sampler(&field.ty))
}

fn signature(kernel: &Kernel) -> Signature {
    let ports = kernel.ports.values().filter_map(|port| match port.kind {
        PortKind::Input => Some(Signature::IN),
        PortKind::Output => Some(Signature::OUT),
        _ => None,
    });
    let positions = kernel.values.values().filter_map(|inst| match inst.op {
        Op::Coord(Axis::X) => Some(Signature::X),
        Op::Coord(Axis::Y) => Some(Signature::Y),
        Op::Coord(Axis::Z) => Some(Signature::Z),
        Op::Coord(_) | Op::Extent(_) => Some(Signature::CONTEXT),
        _ => None,
    });
    let own = kernel.params.iter().filter(|param| param.binding == Binding::Argument);
    ports.chain(positions).chain(own.map(|_| Signature::USER_DATA)).collect()
}

fn describe(reduction: &Reduction) -> ReductionInfo {
    let Reduction { initialise, accumulate, finish, .. } = reduction;
    let step = |step: &str| format!("{}.{step}", accumulate.name);
    ReductionInfo {
        name: accumulate.name.to_string(),
        signature: signature(accumulate),
        accumulator_size: accumulate.accumulator.as_ref().map_or(0, Type::size),
        initializer: (!initialise.body.is_empty()).then(|| step("initializer")),
        accumulator: step("accumulator"),
        combiner: Some(step("combiner")),
        outconverter: finish.as_ref().map(|_| step("outconverter")),
        halter: None,
    }
}

//! Store-to-load forwarding on locals, which exposes `let mut` variables as SSA values.

use rustc_hash::FxHashMap;

use crate::analysis::ScopedMap;
use crate::id::Table;
use crate::kernel::{Inst, KernelData, Local, LocalId, Op, Slot, Stmt, ValueId, walk};

/// The length of the longest local whose initial zeros are forwarded: a 4x4 matrix.
const MAX_FORWARDED_ZEROS: u32 = 16;

/// A local, a constant index, and the local's [epoch](Forwarder::epochs).
type ElementKey = (LocalId, u64, u32);

struct Forwarder<'a> {
    kernel: &'a mut KernelData,
    aliases: Table<ValueId, ValueId>,
    contents: ScopedMap<ElementKey, ValueId>,
    /// Incremented to invalidate all known elements of a local.
    epochs: Table<LocalId, u32>,
}

/// Replaces each read of a known element by its value, and removes assignments that straight-line code
/// overwrites before any read.
pub(super) fn forward_locals(kernel: &mut KernelData) {
    let mut body = std::mem::take(&mut kernel.body);
    let (aliases, epochs) =
        (kernel.values.iter().map(|(id, _)| id).collect(), kernel.locals.parallel(0));
    let mut forwarder = Forwarder { kernel, aliases, contents: ScopedMap::default(), epochs };
    forwarder.visit_region(&mut body);
    let Forwarder { kernel, aliases, .. } = forwarder;
    kernel.stores.iter_mut().for_each(|store| store.value = aliases[store.value]);
    kernel.body = body;
}

/// Removes the declaration of, and all assignments to, each local that is never read.
pub(super) fn remove_unread_locals(kernel: &mut KernelData) {
    fn retain_live(region: &mut Vec<Stmt>, is_live: &Table<LocalId, bool>) {
        region.retain_mut(|stmt| {
            stmt.regions_mut().into_iter().for_each(|inner| retain_live(inner, is_live));
            match *stmt {
                Stmt::Declare(local) | Stmt::Set(Slot { local, .. }, _) => is_live[local],
                _ => true,
            }
        });
    }
    let mut is_live: Table<LocalId, _> =
        kernel.locals.values().map(|local| local.accumulator.is_some()).collect();
    walk(&kernel.body, &mut |stmt| {
        if let Stmt::Let(value) = *stmt
            && let Op::Get(slot) = kernel.values[value].op
        {
            is_live[slot.local] = true;
        }
    });
    retain_live(&mut kernel.body, &is_live);
}

impl Forwarder<'_> {
    fn element_key(&self, Slot { local, index }: Slot) -> Option<ElementKey> {
        let Op::Const(index) = self.kernel.values[index].op else { return None };
        Some((local, index.min(u64::from(self.kernel.locals[local].len) - 1), self.epochs[local]))
    }

    fn visit_region(&mut self, region: &mut Vec<Stmt>) {
        let (mark, mut unread) = (self.contents.mark(), FxHashMap::default());
        let mut is_removed = vec![false; region.len()];
        for (position, stmt) in region.iter_mut().enumerate() {
            stmt.operands_mut().into_iter().for_each(|operand| *operand = self.aliases[*operand]);
            match *stmt {
                Stmt::Let(value) => is_removed[position] = self.forward_value(value),
                Stmt::Set(slot, value) if let Some(key) = self.element_key(slot) => {
                    self.contents.insert(key, value);
                    if let Some(overwritten) = unread.insert(key, position) {
                        is_removed[overwritten] = true;
                    }
                }
                Stmt::Set(Slot { local, .. }, _) => self.epochs[local] += 1,
                Stmt::Declare(local) => self.declare_local(local),
                Stmt::If(..) | Stmt::Block(..) | Stmt::Loop(..) | Stmt::Break(_) => {
                    unread = FxHashMap::default()
                }
                _ => {}
            }
            if let Stmt::Loop(_, _, body) = stmt {
                walk(body, &mut |stmt| {
                    if let Stmt::Set(slot, _) = stmt {
                        self.epochs[slot.local] += 1;
                    }
                });
            }
            stmt.regions_mut().into_iter().for_each(|inner| self.visit_region(inner));
        }
        self.contents.forget_after(mark);
        let mut is_removed = is_removed.into_iter();
        region.retain(|_| is_removed.next() == Some(false));
    }

    fn declare_local(&mut self, local: LocalId) {
        self.epochs[local] += 1;
        let Local { ty, len, .. } = self.kernel.locals[local];
        if len <= MAX_FORWARDED_ZEROS
            && let Some(&template) = self.kernel.values.values().next()
        {
            let zero = self.kernel.values.push(Inst { op: Op::Const(0), ty, ..template });
            self.aliases.push(zero);
            let epoch = self.epochs[local];
            (0..len).for_each(|index| self.contents.insert((local, index.into(), epoch), zero));
        }
    }

    /// Returns whether `value` is a read that has been replaced.
    fn forward_value(&mut self, value: ValueId) -> bool {
        let op = &mut self.kernel.values[value].op;
        op.operands_mut().into_iter().for_each(|operand| *operand = self.aliases[*operand]);
        let Op::Get(slot) = *op else { return false };
        let Some(key) = self.element_key(slot) else {
            // A dynamic index may read any earlier assignment, so none of them may be removed.
            self.epochs[slot.local] += 1;
            return false;
        };
        match self.contents.get(&key) {
            Some(known) => self.aliases[value] = known,
            None => self.contents.insert(key, value),
        }
        self.aliases[value] != value
    }
}

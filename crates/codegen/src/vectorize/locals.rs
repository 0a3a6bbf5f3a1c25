//! Locals: SSA values where possible, else per-lane arrays in the frame.

use rowforge_ir::Scalar;
use rowforge_ir::id::Table;
use rowforge_ir::kernel::{Kernel, LocalId, Slot, ValueId};
use rowforge_ir::op::{BinaryOp::*, CompareOp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{StridedCells, Vectorizer};
use crate::abi::MAX_STEP;
use crate::vir::*;

/// The maximum length of an array that is indexed at run time by selects.
const MAX_SELECT_ARRAY_LEN: u32 = 4;
/// The maximum length of an array that is promoted to SSA values if all its indices are constant.
const MAX_PROMOTED_ARRAY_LEN: u32 = 1024;
/// The same limit for an accumulator, which is loaded and stored whole at each step.
const MAX_PROMOTED_ACCUMULATOR: u32 = 64;

#[derive(Clone, Copy)]
pub enum LocalStorage {
    Undeclared,
    /// The elements are consecutive variables from this index. Upper halves follow, if split.
    Variables(usize),
    /// Element `n` of the current step's first lane is `n * MAX_STEP` scalars after this address.
    Memory(NodeId),
}

pub struct LocalState {
    pub storage: Table<LocalId, LocalStorage>,
    /// The frame offset of each local that is in memory.
    array_offsets: FxHashMap<LocalId, usize>,
}

impl LocalState {
    pub fn new(kernel: &Kernel) -> Self {
        let storage = kernel.locals.parallel(LocalStorage::Undeclared);
        Self { storage, array_offsets: FxHashMap::default() }
    }
}

#[derive(Clone, Copy)]
struct LocalVariable {
    value: NodeId,
    ty: Scalar,
    /// Whether the variable belongs to a block or loop. The breaks that set it then mask it, and it is
    /// not joined after a branch.
    is_exit_state: bool,
}

/// The current SSA value of each variable, with an undo log. A *slot* is a variable's index.
#[derive(Default)]
pub struct VariableMap {
    entries: Vec<LocalVariable>,
    log: Vec<(usize, NodeId)>,
}

impl std::ops::Index<usize> for VariableMap {
    type Output = NodeId;

    fn index(&self, slot: usize) -> &NodeId {
        &self.entries[slot].value
    }
}

impl VariableMap {
    pub fn add(&mut self, ty: Scalar, value: NodeId, is_exit_state: bool) -> usize {
        self.entries.push(LocalVariable { value, ty, is_exit_state });
        self.entries.len() - 1
    }

    pub fn ty(&self, slot: usize) -> Scalar {
        self.entries[slot].ty
    }

    pub fn is_exit_state(&self, slot: usize) -> bool {
        self.entries[slot].is_exit_state
    }

    pub fn set(&mut self, slot: usize, value: NodeId) {
        self.log.push((slot, std::mem::replace(&mut self.entries[slot].value, value)));
    }

    /// The current number of variables and of log entries.
    pub fn mark(&self) -> (usize, usize) {
        (self.entries.len(), self.log.len())
    }

    /// The slots that existed at `mark` and have been set since, with their values then.
    pub fn changed_since(&self, (variables, changes): (usize, usize)) -> Vec<(usize, NodeId)> {
        let mut seen = FxHashSet::default();
        let is_first = |&(slot, _): &(usize, NodeId)| slot < variables && seen.insert(slot);
        self.log[changes..].iter().copied().filter(is_first).collect()
    }

    /// Drops the slots that were added since `mark`.
    pub fn truncate(&mut self, mark: (usize, usize)) {
        let changed = self.changed_since(mark);
        self.entries.truncate(mark.0);
        self.log.truncate(mark.1);
        self.log.extend(changed);
    }

    /// Restores the locals to their values at `mark`, and returns the values that were replaced.
    pub fn undo(&mut self, mark: (usize, usize)) -> FxHashMap<usize, NodeId> {
        self.truncate(mark);
        let mut undone = FxHashMap::default();
        for (slot, before) in self.log.split_off(mark.1) {
            if self.is_exit_state(slot) {
                self.log.push((slot, before));
            } else {
                undone.insert(slot, std::mem::replace(&mut self.entries[slot].value, before));
            }
        }
        undone
    }
}

impl Vectorizer<'_> {
    pub fn slots_of(&self, local: LocalId) -> std::ops::Range<usize> {
        let len = self.kernel.locals[local].len as usize;
        match self.locals.storage[local] {
            LocalStorage::Variables(first) if self.is_split(local) => first..first + 2 * len,
            LocalStorage::Variables(first) => first..first + len,
            _ => 0..0,
        }
    }

    /// Whether each element has a slot for each half, so that loops and guards carry no 64-bit value.
    fn is_split(&self, id: LocalId) -> bool {
        let local = self.kernel.locals[id];
        self.mapping.split_i64
            && storage_type(local.ty) == Scalar::I64
            && local.accumulator.is_none()
    }

    fn element(&mut self, local: LocalId, slot: usize) -> NodeId {
        let upper = slot + self.kernel.locals[local].len as usize;
        match self.is_split(local) {
            true => self.graph.join_halves([self.variables[slot], self.variables[upper]]),
            false => self.variables[slot],
        }
    }

    fn set_element(&mut self, local: LocalId, slot: usize, value: NodeId) {
        if !self.is_split(local) {
            return self.variables.set(slot, value);
        }
        let [low, high] = self.graph.split_halves(value);
        self.variables.set(slot, low);
        self.variables.set(slot + self.kernel.locals[local].len as usize, high);
    }

    pub fn is_in_memory(&self, id: LocalId) -> bool {
        let local = self.kernel.locals[id];
        let max_len =
            local.accumulator.map_or(MAX_PROMOTED_ARRAY_LEN, |_| MAX_PROMOTED_ACCUMULATOR);
        let is_indexed = self.fixpoint.is_pessimistic || self.fixpoint.in_memory.contains(&id);
        local.len > max_len || (local.len > MAX_SELECT_ARRAY_LEN && is_indexed)
    }

    pub fn promote(&mut self, local: LocalId, mut element: impl FnMut(&mut Self, u32) -> NodeId) {
        self.locals.storage[local] = LocalStorage::Variables(self.variables.mark().0);
        let ty = if self.is_split(local) { Scalar::I32 } else { self.kernel.locals[local].ty };
        for index in 0..self.slots_of(local).len() as u32 {
            let value = element(self, index);
            self.variables.add(ty, value, false);
        }
    }

    pub fn declare(&mut self, id: LocalId) {
        let local = self.kernel.locals[id];
        let zero = self.graph.constant(storage_type(local.ty), 0);
        if !self.is_in_memory(id) {
            let zero = if self.is_split(id) { self.graph.low_half(zero) } else { zero };
            return self.promote(id, |_, _| zero);
        }
        let pitch = MAX_STEP * local.ty.size();
        // The iterations of an unrolled loop share one array.
        let reserve = || self.space.reserve(pitch * local.len as usize);
        let offset = *self.locals.array_offsets.entry(id).or_insert_with(reserve);
        let start = self.graph.binary_imm(Add, self.position.frame, offset as i64);
        self.locals.storage[id] = LocalStorage::Memory(start);

        let end = self.graph.binary_imm(Add, start, pitch as i64 * i64::from(local.len));
        self.graph.open_scope(ScopeKind::Loop { polls: false });
        let row = self.graph.add_phi(Scalar::I64, start, false);
        let continues = self.graph.compare(CompareOp::Ne, row, end);
        self.graph.append_item(ScopeItem::ExitUnless(continues));
        self.store_scalars(row, 0, local.ty, zero);
        let next = self.graph.binary_imm(Add, row, pitch as i64);
        self.graph.set_backedge(row, next);
        self.graph.close_scope();
    }

    /// The element index of `slot`, clamped to its local.
    fn index(&mut self, slot: Slot) -> NodeId {
        let (index, len) = (self.value(slot.index), self.kernel.locals[slot.local].len);
        let index = self.graph.unsigned_imm(Min, index, i64::from(len) - 1);
        let is_dynamic = self.graph.known_int(index).is_none();
        if is_dynamic && len > MAX_SELECT_ARRAY_LEN && !self.is_in_memory(slot.local) {
            self.fixpoint.has_changed = true;
            self.fixpoint.in_memory.insert(slot.local);
        }
        index
    }

    /// The variables that `index` may select, each with the mask of the lanes that select it.
    fn candidates(&mut self, local: LocalId, index: NodeId) -> Vec<(usize, NodeId)> {
        let (first, range) = (self.slots_of(local).start, self.graph[index].range);
        // With more candidates, the array moves to memory and this attempt is discarded.
        let positions = (range.lo..=range.hi).take(MAX_SELECT_ARRAY_LEN as usize);
        let mut is_selected = |it| self.graph.compare_imm(CompareOp::Eq, index, it);
        positions.map(|position| (first + position as usize, is_selected(position))).collect()
    }

    /// The byte offset of each lane's element, for a varying `index`.
    fn lane_offsets(&mut self, index: NodeId, ty: Scalar) -> NodeId {
        let row = self.graph.binary_imm(Mul, index, MAX_STEP as i64);
        let element = self.graph.binary(Add, row, self.position.lane);
        self.graph.binary_imm(Mul, element, ty.size() as i64)
    }

    fn load_row(&mut self, start: NodeId, index: NodeId, ty: Scalar) -> (NodeId, NodeId) {
        let row = self.advance(start, index, (MAX_STEP * ty.size()) as i64);
        let token = self.graph.add_pinned(Opcode::MemoryToken, Scalar::I64, &[row]);
        (row, self.load_field(StridedCells::scalars(token, 0, ty), 0, ty))
    }

    pub fn get(&mut self, slot: Slot) -> NodeId {
        let (index, ty) = (self.index(slot), self.kernel.locals[slot.local].ty);
        match self.locals.storage[slot.local] {
            LocalStorage::Memory(start) if self.graph[index].varying => {
                let token = self.graph.add_pinned(Opcode::MemoryToken, Scalar::I64, &[start]);
                let offsets = self.lane_offsets(index, ty);
                self.gather_scalars(token, offsets, ty)
            }
            LocalStorage::Memory(start) => self.load_row(start, index, ty).1,
            _ => {
                let unset = self.graph.undefined(storage_type(ty));
                let candidates = self.candidates(slot.local, index).into_iter();
                candidates.fold(unset, |other, (candidate, mask)| {
                    let element = self.element(slot.local, candidate);
                    self.graph.select(mask, element, other)
                })
            }
        }
    }

    pub fn assign(&mut self, slot: Slot, value: ValueId) {
        let (index, value) = (self.index(slot), self.value(value));
        let ty = self.kernel.locals[slot.local].ty;
        match self.locals.storage[slot.local] {
            LocalStorage::Memory(start) if self.graph[index].varying => {
                let (mask, value) = (self.active(), self.encode_bits(value, ty));
                let terms = &[self.lane_offsets(index, ty), self.graph.int_like(start, 1)];
                let operands =
                    LaneAccessOperands { mask, value, expected: value, base: start, terms };
                let op = Opcode::LaneAccess(LaneAccess::Store(ty));
                self.graph.add_pinned(op, Scalar::I32, &operands.to_args());
            }
            LocalStorage::Memory(start) => {
                let (mask, (row, old)) = (self.active(), self.load_row(start, index, ty));
                let blended = self.graph.select(mask, value, old);
                self.store_scalars(row, 0, ty, blended);
            }
            _ => {
                for (candidate, mask) in self.candidates(slot.local, index) {
                    let old = self.element(slot.local, candidate);
                    let new = self.graph.select(mask, value, old);
                    self.set_element(slot.local, candidate, new);
                }
            }
        }
    }
}

//! Branches, loops and early exits.

use rustc_hash::FxHashMap;

use super::{BuildResult, Builder, Handle, Place, Result, Scalars, Value};
use crate::core::verify::check_limit;
use crate::id::Id;
use crate::kernel::*;
use crate::limits::MAX_NESTING;
use crate::{BuildErrorKind, Scalar, Type};

/// A loop or block of a [`Builder`] that can be left early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub(super) Handle);

/// A region that has begun and not yet ended.
#[derive(Debug)]
pub(super) struct Region {
    kind: RegionKind,
    body: Vec<Stmt>,
    /// The index of the first value that is defined inside.
    first_value: usize,
    /// The locals that `body` has filled with arrays, to index them at run time.
    copies: FxHashMap<(Type, Scalars), Place>,
}

#[derive(Debug)]
enum RegionKind {
    Then(ValueId),
    Else(ValueId, Vec<Stmt>),
    Block(LabelId),
    /// `continue_label` labels the block around the body, which the first `continue` creates.
    Loop {
        label: LabelId,
        counter: Option<Counter>,
        continue_label: Option<LabelId>,
    },
}

impl Region {
    pub fn kernel() -> Self {
        Self::new(RegionKind::Block(LabelId::new(0)), 0)
    }

    fn new(kind: RegionKind, first_value: usize) -> Self {
        Self { kind, body: Vec::new(), first_value, copies: FxHashMap::default() }
    }

    fn label(&self) -> Option<LabelId> {
        match self.kind {
            RegionKind::Block(label) | RegionKind::Loop { label, .. } => Some(label),
            _ => None,
        }
    }

    fn into_statement(self) -> Stmt {
        match self.kind {
            RegionKind::Then(condition) => Stmt::If(condition, self.body, Vec::new()),
            RegionKind::Else(condition, then) => Stmt::If(condition, then, self.body),
            RegionKind::Block(label) => Stmt::Block(label, self.body),
            RegionKind::Loop { label, counter, continue_label: None } => {
                Stmt::Loop(label, counter, self.body)
            }
            RegionKind::Loop { label, counter, continue_label: Some(continue_label) } => {
                // The block starts as late as it can, which leaves a `while`'s test outside it.
                let mut body = self.body;
                let first = body
                    .iter()
                    .position(|stmt| breaks_to(std::slice::from_ref(stmt), continue_label));
                let rest = body.split_off(first.unwrap_or(0));
                body.push(Stmt::Block(continue_label, rest));
                Stmt::Loop(label, counter, body)
            }
        }
    }
}

/// Whether anything in `region` breaks to `label`.
fn breaks_to(region: &[Stmt], label: LabelId) -> bool {
    let mut found = false;
    walk(region, &mut |stmt| found |= matches!(stmt, Stmt::Break(to) if *to == label));
    found
}

/// Each `begin_if`, `begin_block`, `begin_loop` and `begin_for` is matched by one
/// [`end`](Self::end). Values leave a region through a [local](Self::local).
impl Builder {
    /// Begins the statements that run where `condition` holds.
    #[track_caller]
    pub fn begin_if(&mut self, condition: Value) -> Result<()> {
        self.call(|b| {
            let condition = b.scalar(condition, Scalar::Bool, "the condition")?;
            b.open(RegionKind::Then(condition))
        })
    }

    /// Begins the statements that run where the open `if`'s condition does not hold.
    #[track_caller]
    pub fn begin_else(&mut self) -> Result<()> {
        self.call(|b| {
            let Some(Region { kind, body, copies, .. }) = b.regions.last_mut() else {
                return Ok(());
            };
            let RegionKind::Then(condition) = *kind else {
                return Err(BuildErrorKind::Misuse(
                    "`begin_else` needs an open `if` without an `else`",
                ));
            };
            *kind = RegionKind::Else(condition, std::mem::take(body));
            copies.clear();
            Ok(())
        })
    }

    /// Begins statements that run once, and that [`break_out`](Self::break_out) can leave.
    #[track_caller]
    pub fn begin_block(&mut self) -> Result<Label> {
        self.call(|b| b.open_labelled(RegionKind::Block))
    }

    /// Begins statements that repeat until a break or a return.
    #[track_caller]
    pub fn begin_loop(&mut self) -> Result<Label> {
        self.call(|b| {
            b.open_labelled(|label| RegionKind::Loop { label, counter: None, continue_label: None })
        })
    }

    /// Begins statements that run for each integer in `start..end`, or `start..=end` if
    /// `inclusive`, and returns that integer too.
    #[track_caller]
    pub fn begin_for(
        &mut self,
        start: Value,
        end: Value,
        inclusive: bool,
    ) -> Result<(Label, Value)> {
        self.call(|b| {
            let start = b.integer(start, "the start of a range")?;
            let ty = b.scalar_type(start);
            let end = b.scalar(end, ty, "the end of the range")?;
            let value = b.emit(Op::StmtResult, ty)?;
            let counter = Some(Counter { value, start, end, inclusive });
            let label =
                b.open_labelled(|label| RegionKind::Loop { label, counter, continue_label: None })?;
            Ok((label, b.value(ty.into(), [value][..].into())))
        })
    }

    /// Ends the innermost `if`, block or loop.
    #[track_caller]
    pub fn end(&mut self) -> Result<()> {
        self.call(|b| {
            let is_nested = b.regions.len() > 1;
            let region = b.regions.pop_if(|_| is_nested);
            let region =
                region.ok_or(BuildErrorKind::Misuse("`end` needs an open `if`, block or loop"))?;
            b.push(region.into_statement());
            Ok(())
        })
    }

    /// Continues after an enclosing loop or block: Rust's `break`.
    #[track_caller]
    pub fn break_out(&mut self, label: Label) -> Result<()> {
        self.call(|b| {
            b.enclosing(label)?;
            b.push(Stmt::Break(LabelId::new(label.0.index as usize)));
            Ok(())
        })
    }

    /// Continues with the next iteration of an enclosing loop: Rust's `continue`.
    #[track_caller]
    pub fn continue_loop(&mut self, label: Label) -> Result<()> {
        self.call(|b| {
            let fresh = b.new_label();
            let RegionKind::Loop { continue_label, .. } = &mut b.enclosing(label)?.kind else {
                return Err(BuildErrorKind::Misuse("`continue` needs a loop, not a block"));
            };
            let continue_label = *continue_label.get_or_insert(fresh);
            b.push(Stmt::Break(continue_label));
            Ok(())
        })
    }

    /// Returns from the kernel for this cell. Each output keeps its last assigned value, or its
    /// previous contents.
    pub fn return_early(&mut self) {
        self.push(Stmt::Break(LabelId::new(0)));
    }

    pub(super) fn push(&mut self, stmt: Stmt) {
        self.regions.last_mut().map_or(&mut self.preamble, |region| &mut region.body).push(stmt);
    }

    /// Runs `step` as if only the outermost `depth` regions were open, so its statements precede the
    /// inner regions. At depth 0, they precede the kernel's body.
    pub(super) fn at_depth<T>(&mut self, depth: usize, step: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.regions.split_off(depth);
        let result = step(self);
        self.regions.extend(inner);
        result
    }

    /// An immutable local that holds `array`. Initialisation is linear in the array's length, so all
    /// uses in scope share the local, and it is hoisted out of loops where possible.
    pub(super) fn indexable_copy(&mut self, array: Value) -> BuildResult<Place> {
        let key = (self.ty(array)?, self.scalars(array)?);
        if let Some(&copy) = self.regions.iter().find_map(|region| region.copies.get(&key)) {
            return Ok(copy);
        }
        let computed = key.1.iter().filter(|&&scalar| !self.kernel.values[scalar].op.is_ambient());
        let newest = computed.max();
        let is_invariant = |region: &Region| {
            matches!(region.kind, RegionKind::Loop { .. })
                && newest.is_none_or(|newest| newest.index() < region.first_value)
        };
        let depth = self.regions.iter().position(is_invariant).unwrap_or(self.regions.len());
        let copy = self.at_depth(depth, |b| b.new_local(array))?;
        self.regions[depth - 1].copies.insert(key, copy);
        Ok(copy)
    }

    /// Ends the kernel's own block, and stores the outputs after it.
    pub(super) fn close_kernel(&mut self) -> BuildResult<()> {
        let Some(outermost) = self.regions.pop().filter(|_| self.regions.is_empty()) else {
            return Err(BuildErrorKind::Misuse("an `if`, block or loop has no `end`"));
        };
        let returns = breaks_to(&outermost.body, LabelId::new(0));
        self.preamble.extend(if returns {
            vec![outermost.into_statement()]
        } else {
            outermost.body
        });
        for (port, place) in std::mem::take(&mut self.outputs) {
            let cell = self.load_place(place)?;
            let scalars = self.scalars(cell)?;
            let leaves = self.kernel.ports[port].ty.leaves().into_iter().zip(scalars);
            let stores = leaves.map(|(leaf, value)| Store { port, offset: leaf.offset, value });
            self.kernel.stores.extend(stores);
        }
        self.kernel.body = std::mem::take(&mut self.preamble);
        Ok(())
    }

    fn new_label(&mut self) -> LabelId {
        self.labels += 1;
        LabelId::new(self.labels as usize - 1)
    }

    fn open(&mut self, kind: RegionKind) -> BuildResult<()> {
        check_limit(self.regions.len(), MAX_NESTING, "levels of nesting")?;
        let first_value = match kind {
            RegionKind::Loop { counter: Some(counter), .. } => counter.value.index(),
            _ => self.kernel.values.len(),
        };
        self.regions.push(Region::new(kind, first_value));
        Ok(())
    }

    fn open_labelled(&mut self, kind: impl FnOnce(LabelId) -> RegionKind) -> BuildResult<Label> {
        let label = self.new_label();
        self.open(kind(label))?;
        Ok(Label(self.handle(label.index())))
    }

    fn enclosing(&mut self, label: Label) -> BuildResult<&mut Region> {
        let label = LabelId::new(self.resolve_handle(label.0)?);
        let region = self.regions.iter_mut().find(|region| region.label() == Some(label));
        region.ok_or(BuildErrorKind::OutOfScope("a loop or block"))
    }
}

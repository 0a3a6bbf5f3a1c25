//! Checks every rule that the interpreter and the code generator rely on.

use rustc_hash::FxHashSet;

use crate::id::Table;
use crate::kernel::*;
use crate::limits::*;
use crate::{BuildError, BuildErrorKind, Leaf, Scalar, Type};

type VerifyResult<T = ()> = Result<T, BuildErrorKind>;

fn require(holds: bool, rule: &str) -> VerifyResult {
    if holds { Ok(()) } else { Err(BuildErrorKind::IllFormed(rule.to_owned())) }
}

fn require_id<T>(entry: Option<T>) -> VerifyResult<T> {
    entry.ok_or_else(|| BuildErrorKind::IllFormed("an id is out of range".to_owned()))
}

pub(crate) fn check_limit(count: usize, limit: usize, what: &'static str) -> VerifyResult {
    if count <= limit { Ok(()) } else { Err(BuildErrorKind::Limit { what, limit }) }
}

pub(crate) fn check_type(ty: &Type) -> VerifyResult {
    match ty.find_defect(0) {
        // Printing is recursive, so a type that is too deep is not printed.
        Some(reason @ Type::TOO_DEEP) => {
            Err(BuildErrorKind::InvalidType { ty: "(not printable)".to_owned(), reason })
        }
        Some(reason) => Err(BuildErrorKind::InvalidType { ty: ty.to_string(), reason }),
        None => Ok(()),
    }
}

/// Checks `port` as an addition to the `earlier` ones.
fn check_any_port(earlier: &[Port], port: &Port) -> VerifyResult {
    check_type(&port.ty)?;
    check_limit(port.ty.size(), MAX_CELL_BYTES, "bytes in a cell")?;
    if port.kind.is_written() && !port.ty.accepts_any_bits() {
        let reason = "kernels write only types for which any bits are valid; use u8 for a bool";
        return Err(BuildErrorKind::InvalidType { ty: port.ty.to_string(), reason });
    }
    if port.kind.rank().is_some_and(|rank| !(1..=3).contains(&rank)) {
        return Err(BuildErrorKind::Misuse("a buffer has 1, 2 or 3 dimensions"));
    }
    require(
        port.kind != PortKind::Tally || port.ty == Scalar::U32.into(),
        "the cell type of a tally must be u32",
    )?;
    if earlier.iter().any(|other| other.name == port.name) {
        return Err(BuildErrorKind::DuplicateName(port.name.clone()));
    }
    Ok(())
}

/// As [`check_any_port`], with the lower limits for ports that a user declares.
pub(crate) fn check_port(earlier: std::slice::Iter<'_, Port>, port: &Port) -> VerifyResult {
    check_any_port(earlier.as_slice(), port)?;
    let role = |port: &Port| match port.kind {
        PortKind::Input => (MAX_INPUTS, "inputs"),
        PortKind::Output => (MAX_OUTPUTS, "outputs"),
        _ => (MAX_BUFFERS, "buffers"),
    };
    let (limit, what) = role(port);
    check_limit(1 + earlier.filter(|other| role(other).1 == what).count(), limit, what)
}

impl KernelData {
    /// Checks types, scopes and limits.
    pub(super) fn verify(&self) -> Result<(), BuildError> {
        self.verify_interface()?;
        let mut verifier = Verifier {
            kernel: self,
            leaves: self.ports.values().map(|port| port.ty.leaves()).collect(),
            values: self.values.parallel(ScopeState::Undefined),
            locals: self.locals.parallel(ScopeState::Undefined),
            open_labels: Vec::new(),
            seen_labels: FxHashSet::default(),
            site: None,
        };
        verifier.verify_kernel().map_err(|kind| BuildError {
            kind: Box::new(kind),
            site: verifier.site.and_then(|site| self.sites.get(site)).cloned(),
        })
    }

    fn verify_interface(&self) -> VerifyResult {
        check_limit(self.values.len(), MAX_OPERATIONS, "operations")?;
        check_limit(self.tables.len(), MAX_DATA_BYTES, "bytes of constant tables")?;
        let (mut end, mut names) = (0, FxHashSet::default());
        for param in &self.params {
            check_type(&param.ty)?;
            require(param.offset as usize >= end, "parameters overlap")?;
            end = param.offset as usize + param.ty.size();
            if !names.insert(&param.name) {
                return Err(BuildErrorKind::DuplicateName(param.name.clone()));
            }
        }
        check_limit(end, MAX_DATA_BYTES, "bytes of parameters")?;
        let is_by_name = self.globals.iter().all(|(name, variable)| *name == variable.name);
        require(is_by_name, "a global is listed under another name")?;
        check_limit(self.ports.len(), MAX_PORTS, "ports")?;
        for (index, port) in self.ports.values().enumerate() {
            check_any_port(&self.ports.values().as_slice()[..index], port)?;
        }
        let imported = self.imports.values().flat_map(|f| f.result.iter().chain([&f.argument]));
        for ty in imported.chain(&self.accumulator) {
            check_type(ty)?;
            check_limit(ty.size(), MAX_LOCAL_BYTES, "bytes in an argument or accumulator")?;
        }
        let arrays = self.locals.values().filter(|local| local.len > 4);
        let own = arrays.filter(|local| local.accumulator.is_none());
        let bytes = own.map(|local| local.ty.size() * local.len as usize).sum();
        check_limit(bytes, MAX_LOCAL_BYTES, "bytes of local arrays")
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ScopeState {
    Undefined,
    InScope,
    OutOfScope,
}

struct Verifier<'a> {
    kernel: &'a KernelData,
    leaves: Table<PortId, Vec<Leaf>>,
    values: Table<ValueId, ScopeState>,
    locals: Table<LocalId, ScopeState>,
    open_labels: Vec<LabelId>,
    seen_labels: FxHashSet<LabelId>,
    /// The source line of the latest operation, for errors.
    site: Option<SiteId>,
}

impl Verifier<'_> {
    fn verify_kernel(&mut self) -> VerifyResult {
        let kernel = self.kernel;
        let columns = kernel.accumulator.as_ref().map(Type::columns).unwrap_or_default();
        let mut seen_columns = FxHashSet::default();
        for (id, local) in kernel.locals.iter() {
            require(local.len > 0, "a local has length 0")?;
            if let Some((operand, column)) = local.accumulator {
                let found = require_id(columns.get(column as usize))?;
                require(
                    (found.scalar, found.len) == (local.ty, local.len),
                    "an accumulator local does not match its column's type and length",
                )?;
                require(
                    seen_columns.insert((operand, column)),
                    "two locals are bound to the same accumulator column",
                )?;
                let is_allowed =
                    operand == AccumulatorOperand::Own || kernel.role == Role::Combiner;
                require(is_allowed, "only a combiner has two accumulators")?;
                self.locals[id] = ScopeState::InScope;
            }
        }
        for (id, inst) in kernel.values.iter().filter(|(_, inst)| inst.op.is_ambient()) {
            self.define(id)?;
            self.verify_inst(inst)?;
        }
        self.verify_statements(&kernel.body, 0)?;

        let outputs = kernel.ports.iter().filter(|(_, port)| port.kind == PortKind::Output);
        let mut stores = kernel.stores.iter();
        for (port, _) in outputs {
            for leaf in &self.leaves[port] {
                let store = stores.next().filter(|s| (s.port, s.offset) == (port, leaf.offset));
                require(store.is_some(), "stores list each scalar of each output, in order")?;
                self.expect(require_id(store)?.value, leaf.scalar)?;
            }
        }
        require(stores.next().is_none(), "a store has no output")
    }

    fn define(&mut self, value: ValueId) -> VerifyResult<Inst> {
        let inst = *require_id(self.kernel.values.get(value))?;
        require_id(self.kernel.sites.get(inst.site))?;
        self.site = Some(inst.site);
        require(self.values[value] == ScopeState::Undefined, "a value is defined twice")?;
        self.values[value] = ScopeState::InScope;
        Ok(inst)
    }

    fn define_result(&mut self, value: ValueId, ty: Scalar) -> VerifyResult {
        let inst = self.define(value)?;
        require(
            (inst.op, inst.ty) == (Op::StmtResult, ty),
            "a statement's result has the wrong operation or type",
        )
    }

    fn type_of(&self, value: ValueId) -> VerifyResult<Scalar> {
        match require_id(self.values.get(value))? {
            ScopeState::InScope => Ok(self.kernel.values[value].ty),
            _ => Err(BuildErrorKind::OutOfScope("a value")),
        }
    }

    fn expect(&self, value: ValueId, ty: Scalar) -> VerifyResult {
        require(self.type_of(value)? == ty, "an operand has the wrong type")
    }

    fn resolve_leaf(&self, port: PortId, offset: u32) -> VerifyResult<(PortKind, Scalar)> {
        let leaves = require_id(self.leaves.get(port))?;
        let index = require_id(leaves.binary_search_by_key(&offset, |leaf| leaf.offset).ok())?;
        Ok((self.kernel.ports[port].kind, leaves[index].scalar))
    }

    fn verify_address(&self, address: &Address) -> VerifyResult<(PortKind, Scalar)> {
        address.at.iter().try_for_each(|&at| self.expect(at, Scalar::I32))?;
        self.resolve_leaf(address.port, address.offset)
    }

    fn verify_slot(&self, slot: Slot) -> VerifyResult<Local> {
        self.expect(slot.index, Scalar::U32)?;
        match require_id(self.locals.get(slot.local))? {
            ScopeState::InScope => Ok(self.kernel.locals[slot.local]),
            _ => Err(BuildErrorKind::OutOfScope("a local")),
        }
    }

    fn verify_inst(&self, &Inst { op, ty, .. }: &Inst) -> VerifyResult {
        let all = |operands: &[ValueId]| operands.iter().try_for_each(|&v| self.expect(v, ty));
        let holds = match op {
            Op::Const(bits) => bits == ty.wrap(bits.into()) && (ty != Scalar::Bool || bits < 2),
            Op::Coord(_) => ty == Scalar::I32,
            Op::Extent(axis) => ty == Scalar::I32 && (axis as usize) < Axis::RANGED,
            Op::Dim(port, axis) => {
                let rank = require_id(self.kernel.ports.get(port))?.kind.rank();
                ty == Scalar::I32 && rank.is_some_and(|rank| (axis as usize) < rank)
            }
            Op::Cell(port, offset) => {
                let (kind, scalar) = self.resolve_leaf(port, offset)?;
                kind.rank().is_none() && scalar == ty
            }
            Op::Load(space, offset, index) => {
                index.into_iter().try_for_each(|index| self.expect(index, Scalar::U32))?;
                offset as usize + ty.size() <= self.kernel.space_size(space)
            }
            Op::Read(address, _) => match self.verify_address(&address)? {
                (PortKind::Gather(_), scalar) => scalar == ty,
                (PortKind::Scatter(_), scalar) if self.kernel.serial => scalar == ty,
                _ => {
                    let reason = "only a serial kernel may read a buffer that it writes";
                    return Err(BuildErrorKind::Misuse(reason));
                }
            },
            Op::Get(slot) => self.verify_slot(slot)?.ty == ty,
            Op::Unary(op, a) => all(&[a]).map(|()| op.accepts(ty))?,
            Op::Binary(op, a, b) => all(&[a, b]).map(|()| op.accepts(ty))?,
            Op::Compare(_, a, b) => self.type_of(a)? == self.type_of(b)? && ty == Scalar::Bool,
            Op::MulAdd(a, b, c) => all(&[a, b, c]).map(|()| ty.is_float())?,
            Op::Select(a, b, c) => all(&[b, c]).and(self.type_of(a))? == Scalar::Bool,
            Op::Cast(a) => self.type_of(a).map(|_| ty != Scalar::Bool)?,
            Op::Bitcast(a) => {
                let from = self.type_of(a)?;
                from.size() == ty.size() && from != Scalar::Bool && ty != Scalar::Bool
            }
            Op::StmtResult => false,
        };
        require(holds, "an operation is not defined for its result type")
    }

    fn verify_statements(&mut self, region: &[Stmt], depth: usize) -> VerifyResult {
        // One source loop is two levels: the loop and the block around its body.
        check_limit(depth, 2 * MAX_NESTING + 1, "levels of nesting")?;
        region.iter().try_for_each(|stmt| self.verify_statement(stmt, depth))
    }

    fn verify_region(&mut self, region: &[Stmt], depth: usize) -> VerifyResult {
        self.verify_statements(region, depth + 1)?;
        for stmt in region {
            match stmt {
                Stmt::Let(value) | Stmt::Atomic { old: value, .. } => {
                    self.values[*value] = ScopeState::OutOfScope;
                }
                Stmt::Call { results, .. } => {
                    results.iter().for_each(|&value| self.values[value] = ScopeState::OutOfScope);
                }
                Stmt::Declare(local) => self.locals[*local] = ScopeState::OutOfScope,
                _ => {}
            }
        }
        Ok(())
    }

    fn verify_labelled(&mut self, label: LabelId, body: &[Stmt], depth: usize) -> VerifyResult {
        require(self.seen_labels.insert(label), "a label is defined twice")?;
        self.open_labels.push(label);
        self.verify_region(body, depth)?;
        self.open_labels.pop();
        Ok(())
    }

    fn verify_statement(&mut self, stmt: &Stmt, depth: usize) -> VerifyResult {
        match stmt {
            Stmt::If(condition, then, otherwise) => {
                self.expect(*condition, Scalar::Bool)?;
                self.verify_region(then, depth)?;
                self.verify_region(otherwise, depth)
            }
            Stmt::Block(label, body) | Stmt::Loop(label, None, body) => {
                self.verify_labelled(*label, body, depth)
            }
            Stmt::Loop(label, Some(counter), body) => {
                let ty = self.type_of(counter.start)?;
                self.expect(counter.end, ty)?;
                require(ty.is_integer(), "a loop counter is not an integer")?;
                self.define_result(counter.value, ty)?;
                self.verify_labelled(*label, body, depth)?;
                self.values[counter.value] = ScopeState::OutOfScope;
                Ok(())
            }
            _ => self.verify_simple_statement(stmt),
        }
    }

    /// Not inlined, so that the recursion over regions has small frames.
    #[inline(never)]
    fn verify_simple_statement(&mut self, stmt: &Stmt) -> VerifyResult {
        match stmt {
            Stmt::Let(value) => {
                let inst = *require_id(self.kernel.values.get(*value))?;
                self.site = Some(inst.site);
                self.verify_inst(&inst)?;
                self.define(*value).map(drop)
            }
            Stmt::Declare(local) => {
                let is_undefined = *require_id(self.locals.get(*local))? == ScopeState::Undefined;
                self.locals[*local] = ScopeState::InScope;
                require(is_undefined, "a local is declared twice")
            }
            Stmt::Set(slot, value) => match self.verify_slot(*slot)? {
                Local { accumulator: Some((AccumulatorOperand::Other, _)), .. } => {
                    Err(BuildErrorKind::Misuse("a combiner only reads its second accumulator"))
                }
                local => self.expect(*value, local.ty),
            },
            Stmt::Write(address, value) => {
                let (kind, ty) = self.verify_address(address)?;
                require(
                    matches!(kind, PortKind::Scatter(_) | PortKind::Tally),
                    "a write or atomic update targets a port that does not allow it",
                )?;
                self.expect(*value, ty)
            }
            Stmt::Atomic { address, operand, expected, old, .. } => {
                let (kind, ty) = self.verify_address(address)?;
                require(
                    matches!(kind, PortKind::Scatter(_)),
                    "a write or atomic update targets a port that does not allow it",
                )?;
                require(matches!(ty, Scalar::I32 | Scalar::U32), "atomics are 32-bit integers")?;
                self.expect(*operand, ty).and(self.expect(*expected, ty))?;
                self.define_result(*old, ty)
            }
            Stmt::Call { import, arguments, results } => {
                let import = require_id(self.kernel.imports.get(*import))?;
                let argument_leaves = import.argument.leaves();
                let result_leaves = import.result.as_ref().map(Type::leaves).unwrap_or_default();
                let counts = (arguments.len(), results.len());
                require(
                    counts == (argument_leaves.len(), result_leaves.len()),
                    "the argument or result count of a call differs from its import",
                )?;
                arguments
                    .iter()
                    .zip(argument_leaves)
                    .try_for_each(|(&v, leaf)| self.expect(v, leaf.scalar))?;
                results
                    .iter()
                    .zip(result_leaves)
                    .try_for_each(|(&v, l)| self.define_result(v, l.scalar))
            }
            Stmt::Check(check) => {
                require_id(self.kernel.sites.get(check.site))?;
                self.site = Some(check.site);
                require(check.details.len() <= 6, "a check has more than six details")?;
                check.details.iter().try_for_each(|&value| self.type_of(value).map(drop))?;
                self.expect(check.holds, Scalar::Bool)
            }
            Stmt::Break(label) if self.open_labels.contains(label) => Ok(()),
            _ => Err(BuildErrorKind::OutOfScope("a loop or block")),
        }
    }
}

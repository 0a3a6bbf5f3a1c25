//! The verifier of the vector IR, which runs after each pass under `verify_generated_code`.
//!
//! For every live node it checks that:
//! - the operands match the opcode's [signature](Opcode::signature) in number, type and uniformity;
//! - the opcode is legal after the passes that have run;
//! - the node is in the scope that it names, and each operand's definition dominates its use.
//!
//! It does not check that ranges are correct, or that a pass has preserved the graph's meaning.

use rowforge_ir::Scalar::{self, *};
use rowforge_ir::id::Table;
use rowforge_ir::op::{BinaryOp, CompareOp, UnaryOp};

use super::*;

/// The passes over the vector IR, in the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pass {
    Vectorize,
    Legalize,
    SelectX86,
    Sink,
    SoftwarePipeline,
    Schedule,
}

/// A requirement on the type of an operand.
#[derive(Clone, Copy, Debug)]
pub enum OperandType {
    Unconstrained,
    SameAsResult,
    SameAsFirst,
    Exactly(Scalar),
    Uniform(Scalar),
}

/// The operands and the result of an opcode.
pub struct OpcodeSignature {
    pub operands: &'static [(&'static str, OperandType)],
    /// The name of the operands that may follow the fixed ones.
    pub tail: Option<&'static str>,
    /// The result type, if the opcode determines it.
    pub result: Option<Scalar>,
}

impl Opcode {
    #[rustfmt::skip]
    pub fn signature(self) -> OpcodeSignature {
        use {OperandType::*, Opcode::*};
        const ADDRESS: OperandType = Uniform(I64);
        const WORD: OperandType = Exactly(I32);
        const MASK: OperandType = Exactly(Bool);
        let (operands, tail, result): (&[_], _, _) = match self {
            Const(_) | Undefined | StepLength => (&[], None, None),
            FramePointer | ColumnStart | ColumnEnd | RowEnd | Row | StepStart => (&[], None, Some(I64)),
            Lane | LaneRow => (&[], None, Some(I32)),
            IsChannel(_) => (&[], None, Some(Bool)),
            Unary(_) | FirstLane | Reverse | LoopExitValue => (&[("input", SameAsResult)], None, None),
            Binary(..) | AndNot | PseudoMin | PseudoMax => (&[("lhs", SameAsResult), ("rhs", SameAsResult)], None, None),
            Compare(_) => (&[("lhs", Unconstrained), ("rhs", SameAsFirst)], None, Some(Bool)),
            MulAdd | X86(X86Op::NegatedMulAdd | X86Op::MulSub) => (&[("lhs", SameAsResult), ("rhs", SameAsResult), ("addend", SameAsResult)], None, None),
            X86(X86Op::HalfProduct(_)) => (&[("lhs", Unconstrained), ("rhs", Unconstrained)], None, None),
            ScaledProduct { .. } => (&[("lhs", WORD), ("rhs", WORD), ("addend", Uniform(I64))], None, Some(I32)),
            Narrow(_) => (&[("lhs", WORD), ("rhs", WORD)], None, Some(I32)),
            Select => (&[("condition", MASK), ("then", SameAsResult), ("else", SameAsResult)], None, None),
            UdivI64Half { .. } => (&[("lhs_low", WORD), ("lhs_high", WORD), ("rhs_low", WORD), ("rhs_high", WORD)], None, Some(I32)),
            Convert | Bitcast | StageStore | StageLoad => (&[("input", Unconstrained)], None, None),
            Extend(_) => (&[("input", WORD)], None, Some(I64)),
            JoinHalves => (&[("low", WORD), ("high", WORD)], None, Some(I64)),
            Truncate => (&[("input", Unconstrained)], None, Some(I32)),
            ExtractBytes { .. } | SignExtend { .. } => (&[("input", WORD)], None, Some(I32)),
            PackBytes => (&[("byte0", WORD), ("byte1", WORD), ("byte2", WORD), ("byte3", WORD)], None, Some(I32)),
            DuplicateLanes => (&[("input", SameAsResult), ("parity", Uniform(I64))], None, None),
            Any => (&[("input", Unconstrained)], None, Some(Bool)),
            LoadUniform { scalar, .. } => (&[("address", ADDRESS)], None, Some(storage_type(scalar))),
            LoadStrided { .. } | Prefetch { .. } => (&[("address", ADDRESS)], None, None),
            CopyTable { .. } | MemoryToken => (&[("address", ADDRESS)], None, Some(I64)),
            Gather { .. } => (&[("base", ADDRESS), ("offsets", WORD)], Some("fallback"), Some(I64)),
            PermuteTable { .. } => (&[("table", ADDRESS), ("index", WORD)], None, Some(I32)),
            RowAddresses => (&[], Some("rows"), Some(I64)),
            Phi => (&[("initial", SameAsResult), ("backedge", SameAsResult)], None, None),
            Counter { .. } => (&[("phi", SameAsResult), ("start", SameAsResult), ("end", SameAsResult)], None, None),
            GuardPhi => (&[("input", SameAsResult), ("skipped", SameAsResult)], None, None),
            StoreStrided { .. } => (&[("address", ADDRESS)], Some("words"), None),
            LaneAccess(_) => (&[("mask", MASK), ("value", Unconstrained), ("expected", Unconstrained), ("base", ADDRESS)], Some("terms"), None),
            Tally { .. } => (&[("base", ADDRESS), ("offset", WORD), ("amount", WORD)], None, None),
            Call { .. } => (&[("mask", MASK)], Some("arguments"), Some(I64)),
            Fault { .. } => (&[("condition", Uniform(Bool)), ("location", Unconstrained)], Some("details"), None),
        };
        OpcodeSignature { operands, tail, result }
    }

    /// The first pass whose output may contain the opcode.
    fn introduced_by(self) -> Pass {
        match self {
            Self::Narrow(_) => Pass::Legalize,
            Self::X86(_) => Pass::SelectX86,
            Self::StageStore | Self::StageLoad => Pass::SoftwarePipeline,
            _ => Pass::Vectorize,
        }
    }
}

/// Whether node construction must have expanded `node`, because lowering has no instruction for it.
fn needs_expansion(node: &VectorNode, operand_type: Scalar) -> bool {
    use BinaryOp::*;
    match node.op {
        Opcode::Unary(UnaryOp::Unlikely) | Opcode::Binary(Rem, _) => true,
        Opcode::Binary(op, _) if node.ty.is_float() => !matches!(op, Add | Sub | Mul | Div),
        Opcode::Binary(Div, sign) => sign == Sign::Signed,
        Opcode::Binary(MulHigh, sign) => sign == Sign::Signed || node.varying,
        Opcode::Compare(op) => {
            !operand_type.is_float() && !matches!(op, CompareOp::Eq | CompareOp::Lt)
        }
        _ => false,
    }
}

/// A description of the first violation.
type VerifierResult = Result<(), String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

/// Verifies `graph` as the output of `pass`. If a schedule's `order` is given, it replaces the items of
/// each scope.
pub fn verify(
    graph: &VectorGraph,
    pass: Pass,
    order: Option<&Table<ScopeId, Vec<ScopeItem>>>,
) -> VerifierResult {
    let (live, is_available) = (Liveness::of(graph), graph.nodes.parallel(false));
    let mut verifier =
        GraphVerifier { graph, pass, order, live, is_available, defined: Vec::new() };
    let live_nodes = graph.nodes.iter().filter(|&(id, _)| verifier.live.nodes[id]);
    live_nodes.clone().try_for_each(|(id, node)| verifier.check_signature(id, node))?;
    let effects: Vec<_> = live_nodes.filter(|(_, node)| node.op.has_effect()).collect();
    verifier.check_scope(VectorGraph::root(), 0)?;
    for (id, node) in effects {
        let is_listed = |item: &ScopeItem| matches!(*item, ScopeItem::Node(other) if other == id);
        ensure!(
            order.is_none_or(|order| order[node.scope].iter().any(is_listed)),
            "the effect {id:?} is not scheduled"
        );
    }
    Ok(())
}

struct GraphVerifier<'a> {
    graph: &'a VectorGraph,
    pass: Pass,
    order: Option<&'a Table<ScopeId, Vec<ScopeItem>>>,
    live: Liveness,
    /// The nodes whose definitions dominate the current item, as a set and in order.
    is_available: Table<NodeId, bool>,
    defined: Vec<NodeId>,
}

impl GraphVerifier<'_> {
    fn check_signature(&self, id: NodeId, node: &VectorNode) -> VerifierResult {
        let (graph, &VectorNode { op, ty, .. }) = (self.graph, node);
        let (OpcodeSignature { operands, tail, result }, count) = (op.signature(), node.args.len());
        let is_valid_count = match (op, count.checked_sub(operands.len())) {
            (_, None) => false,
            (Opcode::Gather { .. } | Opcode::LaneAccess(_), Some(extra)) => extra % 2 == 0,
            (Opcode::StoreStrided { .. } | Opcode::RowAddresses, Some(extra)) => extra > 0,
            (_, Some(extra)) => extra == 0 || tail.is_some(),
        };
        ensure!(is_valid_count, "{id:?} = {op:?} has {count} operands");
        ensure!(result.unwrap_or(storage_type(ty)) == ty, "{id:?} = {op:?} has result type {ty}");
        let first_type = node.args.first().map_or(ty, |&first| graph[first].ty);
        for (&(name, expected), &arg) in operands.iter().zip(&node.args) {
            let VectorNode { ty: found, varying, .. } = graph[arg];
            let is_valid = match expected {
                OperandType::Unconstrained => true,
                OperandType::SameAsResult => found == ty,
                OperandType::SameAsFirst => found == first_type,
                OperandType::Exactly(ty) => found == ty,
                OperandType::Uniform(ty) => found == ty && !varying,
            };
            ensure!(
                is_valid,
                "operand `{name}` of {id:?} = {op:?} is {arg:?}: {found}, not {expected:?}"
            );
        }
        let is_divergent = node.args.iter().any(|&arg| graph[arg].varying);
        ensure!(
            node.varying || !is_divergent || op.is_always_uniform(),
            "{id:?} is uniform, but has a varying operand"
        );
        ensure!(
            op.introduced_by() <= self.pass,
            "{id:?} = {op:?} is illegal before {:?}",
            op.introduced_by()
        );
        ensure!(
            !needs_expansion(node, first_type),
            "{id:?} = {op:?} on {first_type} is not expanded"
        );
        Ok(())
    }

    fn check_use(&self, user: impl std::fmt::Debug, operand: NodeId) -> VerifierResult {
        ensure!(self.is_available[operand], "{operand:?} does not dominate its use in {user:?}");
        Ok(())
    }

    /// Checks operand `position` of each live node of `users`.
    fn check_uses(&self, users: &[NodeId], position: usize) -> VerifierResult {
        let mut users = users.iter().filter(|&&user| self.live.nodes[user]);
        users.try_for_each(|&user| self.check_use(user, self.graph[user].args[position]))
    }

    fn check_condition(&self, scope: ScopeId, condition: NodeId) -> VerifierResult {
        let VectorNode { ty, varying, .. } = self.graph[condition];
        ensure!(
            ty == Bool && !varying,
            "the condition {condition:?} of {scope:?} is not a uniform bool"
        );
        self.check_use(scope, condition)
    }

    /// Defines the live `nodes`, which must have `scope`. `boundary_op` is their opcode if they are
    /// phis or results.
    fn define(
        &mut self,
        nodes: &[NodeId],
        scope: ScopeId,
        boundary_op: Option<Opcode>,
    ) -> VerifierResult {
        for &id in nodes.iter().filter(|&&id| self.live.nodes[id]) {
            let VectorNode { op, scope: own, .. } = self.graph[id];
            let is_boundary = op.is_scope_boundary();
            ensure!(
                is_boundary.then_some(op) == boundary_op,
                "{id:?} = {op:?} is misplaced in {scope:?}"
            );
            ensure!(own == scope, "{id:?} names {own:?}, but is in {scope:?}");
            ensure!(!self.is_available[id], "{id:?} is defined twice");
            self.is_available[id] = true;
            self.defined.push(id);
        }
        Ok(())
    }

    fn check_scope(&mut self, id: ScopeId, depth: usize) -> VerifierResult {
        let (graph, scope, mark) = (self.graph, &self.graph.scopes[id], self.defined.len());
        let (is_stage, is_loop) = (
            matches!(scope.kind, ScopeKind::Stage { .. }),
            matches!(scope.kind, ScopeKind::Loop { .. }),
        );
        // A stage has the depth of its step.
        let depth = depth - usize::from(is_stage);
        ensure!(scope.depth == depth, "{id:?} has depth {}, not {depth}", scope.depth);
        ensure!(
            !is_stage || self.pass >= Pass::SoftwarePipeline,
            "the stage {id:?} is illegal before pipelining"
        );
        ensure!(
            scope.phis.is_empty() || scope.kind.is_repeated(),
            "{id:?} has phis, but does not repeat"
        );
        let result_op = match scope.kind {
            ScopeKind::Guard { condition, .. } => {
                self.check_condition(id, condition)?;
                Opcode::GuardPhi
            }
            ScopeKind::Step(end) => self.check_use(id, end).map(|()| Opcode::LoopExitValue)?,
            _ => Opcode::LoopExitValue,
        };
        self.check_uses(&scope.phis, INITIAL)?;
        self.define(&scope.phis, id, Some(Opcode::Phi))?;
        let mut exit_count = 0;
        for &item in self.order.map_or(&scope.items, |order| &order[id]) {
            match item {
                _ if !self.live.has(item) => {}
                ScopeItem::Node(node) => {
                    graph[node].args.iter().try_for_each(|&arg| self.check_use(node, arg))?;
                    self.define(&[node], id, None)?;
                }
                ScopeItem::Scope(child) => self.check_scope(child, depth + 1)?,
                ScopeItem::ExitUnless(condition) => {
                    self.check_condition(id, condition)?;
                    self.check_uses(&scope.results, INSIDE)?;
                    exit_count += 1;
                }
            }
        }
        ensure!(exit_count == usize::from(is_loop), "{id:?} has {exit_count} exits");
        self.check_uses(&scope.phis, BACKEDGE)?;
        self.check_uses(&scope.results, INSIDE)?;
        // Only a `StageStore` outlives its stage.
        for node in self.defined.split_off(mark) {
            match is_stage && graph[node].op == Opcode::StageStore {
                true => self.defined.push(node),
                false => self.is_available[node] = false,
            }
        }
        self.define(&scope.results, self.live.parents[id], Some(result_op))?;
        if result_op == Opcode::GuardPhi {
            self.check_uses(&scope.results, SKIPPED)
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vir::NarrowOp;

    /// A valid graph with a loop around a guard, and its nodes and scopes.
    struct Fixture {
        graph: VectorGraph,
        lane: NodeId,
        phi: NodeId,
        condition: NodeId,
        product: NodeId,
        merged: NodeId,
        store: NodeId,
        guard: ScopeId,
        loop_scope: ScopeId,
    }

    fn build_fixture() -> Fixture {
        let mut graph = VectorGraph::new(false);
        let frame = graph.add_pinned(Opcode::FramePointer, I64, &[]);
        let lane = graph.add_pure(Opcode::Lane, I32, &[]);
        graph.open_scope(ScopeKind::Loop { polls: false });
        let phi = graph.add_phi(I32, lane, true);
        let condition = graph.add_pure(Opcode::Any, Bool, &[phi]);
        graph.append_item(ScopeItem::ExitUnless(condition));
        graph.open_scope(ScopeKind::Guard { condition, is_rare: false });
        let product = graph.binary(BinaryOp::Mul, phi, lane);
        let guard = graph.close_scope();
        let merged = graph.export_value(guard, product, Some(phi));
        graph.set_backedge(phi, merged);
        let loop_scope = graph.close_scope();
        let result = graph.export_value(loop_scope, phi, None);
        graph.add_store(4, 0, true, &[frame, result]);
        let store = graph.last_node();
        Fixture { graph, lane, phi, condition, product, merged, store, guard, loop_scope }
    }

    #[test]
    fn accepts_a_valid_graph() {
        assert_eq!(verify(&build_fixture().graph, Pass::Vectorize, None), Ok(()));
    }

    #[test]
    fn rejects_each_kind_of_broken_graph() {
        type Corruption = fn(&mut Fixture);
        #[rustfmt::skip]
        let corruptions: [(&str, Corruption); _] = [
            ("has 1 operands", |it| it.graph.nodes[it.product].args.truncate(1)),
            ("has 1 operands", |it| it.graph.nodes[it.phi].args.truncate(1)),
            ("has 1 operands", |it| it.graph.nodes[it.store].args.truncate(1)),
            ("has 3 operands", |it| it.graph.nodes[it.product].args.push(it.lane)),
            ("has result type", |it| it.graph.nodes[it.condition].ty = I32),
            ("operand `rhs`", |it| it.graph.nodes[it.product].args[1] = it.condition),
            ("operand `address`", |it| it.graph.nodes[it.store].args[0] = it.lane),
            ("has a varying operand", |it| it.graph.nodes[it.product].varying = false),
            ("is not expanded", |it| it.graph.nodes[it.product].op = Opcode::Binary(BinaryOp::Rem, Sign::Unsigned)),
            ("is not expanded", |it| it.graph.nodes[it.product].op = Opcode::Binary(BinaryOp::Div, Sign::Signed)),
            // A use outside the defining scope, before the definition, and on the path that skips a guard.
            ("does not dominate", |it| it.graph.nodes[it.store].args[1] = it.product),
            ("does not dominate", |it| it.graph.nodes[it.condition].args[0] = it.merged),
            ("does not dominate", |it| it.graph.nodes[it.merged].args[1] = it.product),
            ("does not dominate", |it| it.graph.nodes[it.phi].args[0] = it.merged),
            ("does not dominate", |it| it.graph.scopes[it.guard].items.clear()),
            ("but is in", |it| it.graph.nodes[it.lane].scope = it.guard),
            ("defined twice", |it| it.graph.scopes[it.guard].items.push(ScopeItem::Node(it.product))),
            ("is misplaced", |it| it.graph.nodes[it.product].op = Opcode::Phi),
            ("not a uniform bool", |it| it.graph.nodes[it.condition].varying = true),
            ("has 0 exits", |it| it.graph.scopes[it.loop_scope].items.retain(|item| !matches!(item, ScopeItem::ExitUnless(_)))),
            ("has 1 exits", |it| it.graph.scopes[it.guard].items.push(ScopeItem::ExitUnless(it.condition))),
            ("has depth", |it| it.graph.scopes[it.guard].depth = 1),
        ];
        for (index, (expected, corrupt)) in corruptions.into_iter().enumerate() {
            let mut fixture = build_fixture();
            corrupt(&mut fixture);
            let result = verify(&fixture.graph, Pass::Schedule, None);
            assert!(
                result.as_ref().is_err_and(|error| error.contains(expected)),
                "{index}: {result:?}"
            );
        }
    }

    #[test]
    fn an_opcode_is_legal_only_from_the_pass_that_introduces_it() {
        for (op, before, from) in [
            (Opcode::Narrow(NarrowOp::Average), Pass::Vectorize, Pass::Legalize),
            (Opcode::X86(X86Op::HalfProduct(Sign::Signed)), Pass::Legalize, Pass::SelectX86),
        ] {
            let Fixture { mut graph, product, .. } = build_fixture();
            graph.nodes[product].op = op;
            assert!(verify(&graph, before, None).unwrap_err().contains("is illegal before"));
            assert_eq!(verify(&graph, from, None), Ok(()));
        }
    }

    #[test]
    fn rejects_a_schedule_that_reorders_a_use_or_drops_an_effect() {
        let (graph, root) = (build_fixture().graph, VectorGraph::root());
        let mut order: Table<_, _> =
            graph.scopes.values().map(|scope| scope.items.clone()).collect();
        let verify_order = |order: &_| verify(&graph, Pass::Schedule, Some(order));
        assert_eq!(verify_order(&order), Ok(()));
        let store = order[root].pop().unwrap();
        assert!(verify_order(&order).unwrap_err().contains("is not scheduled"));
        order[root].insert(0, store);
        assert!(verify_order(&order).unwrap_err().contains("does not dominate"));
    }
}

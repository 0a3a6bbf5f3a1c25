//! The vector IR: a graph whose control flow is the same for all lanes.
//!
//! Divergent branches have become selects, effects carry masks, and the only regions left are loops and
//! guards that all lanes enter together. So whether a value is *varying* or *uniform* across lanes
//! depends on data flow alone, and is known, with its range, when its node is added. Adding a node also
//! simplifies it, reuses an equal node, and hoists it out of the loops in which it is invariant.
//!
//! Integers are signless `I32` or `I64`; the operations that depend on a sign carry one. Narrower
//! integers are extended to 32 bits.

mod builder;
mod expand;
mod liveness;
mod op;
mod operands;
mod print;
mod range;
mod simplify;
mod verify;

use rowforge_ir::analysis::Interval;
use rowforge_ir::id::{Id, Table};
use rowforge_ir::op::BinaryOp;
use rowforge_ir::{Scalar, define_id};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::ScopeItem::*;
pub use self::liveness::Liveness;
pub use self::op::{LaneAccess, NarrowOp, Opcode, Sign, X86Op};
pub use self::operands::*;
pub use self::print::GraphDisplay;
pub use self::range::{compute_range, fits_32_bits, full_range, low_half_range};
pub use self::verify::{Pass, verify};

define_id!(NodeId, "n");
define_id!(ScopeId, "scope");

pub type Args = SmallVec<NodeId, 4>;

#[derive(Clone, Debug)]
pub struct VectorNode {
    pub op: Opcode,
    pub args: Args,
    pub ty: Scalar,
    /// Valid in every lane, active or not, so memory safety can depend on it.
    pub range: Interval,
    /// Whether lanes can differ.
    pub varying: bool,
    pub scope: ScopeId,
}

impl VectorNode {
    /// Whether the node operates on all parts of a step at once, instead of on each separately.
    pub fn spans_all_vectors(&self) -> bool {
        use Opcode::*;
        match self.op {
            Binary(BinaryOp::Div, _) => self.varying && self.ty.is_integer(),
            Reverse | UdivI64Half { .. } => true,
            op => op.has_effect() || op.is_always_uniform(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScopeKind {
    /// Runs once for each call.
    Launch,
    /// Runs for each row.
    Row,
    /// Runs for each step along a row, up to this column.
    Step(NodeId),
    /// A pipeline stage of the step scope, which processes the step begun `lag` iterations ago.
    Stage { lag: usize },
    /// Repeats until its [`ScopeItem::ExitUnless`], and tests the stop flag if it `polls`.
    Loop { polls: bool },
    /// Runs if this uniform condition holds.
    Guard { condition: NodeId, is_rare: bool },
}

impl ScopeKind {
    pub fn is_repeated(self) -> bool {
        matches!(self, Self::Row | Self::Step(_) | Self::Loop { .. })
    }

    pub fn guard_condition(self) -> Option<NodeId> {
        if let Self::Guard { condition, .. } = self { Some(condition) } else { None }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum ScopeItem {
    Node(NodeId),
    Scope(ScopeId),
    /// Leaves the enclosing loop unless this uniform condition holds.
    ExitUnless(NodeId),
}

#[derive(Clone, Debug)]
pub struct ScopeData {
    pub kind: ScopeKind,
    pub depth: usize,
    pub items: Vec<ScopeItem>,
    pub phis: Vec<NodeId>,
    /// The `LoopExitValue` or `GuardPhi` nodes that export the scope's values.
    pub results: Vec<NodeId>,
}

#[derive(Debug, Default)]
pub struct VectorGraph {
    pub nodes: Table<NodeId, VectorNode>,
    pub scopes: Table<ScopeId, ScopeData>,
    /// The sum of every node's [`Opcode::compile_cost`].
    pub compile_cost: usize,
    /// The scopes that are being built, outermost first.
    open_scopes: Vec<ScopeId>,
    value_numbers: FxHashMap<(Opcode, Scalar, Args), NodeId>,
    /// The constants among `value_numbers`, which are looked up most often, with a cheaper key.
    constants: FxHashMap<(Scalar, u64), NodeId>,
    /// The lower halves that can be computed without their whole `I64`.
    low_halves: FxHashMap<NodeId, NodeId>,
    /// Whether varying `I64`s are computed as 32-bit halves.
    split_i64: bool,
    halves_cache: expand::HalvesCache,
}

/// The depth of the step scope. Nodes at a lower depth are invariant along a row.
pub const STEP_DEPTH: usize = 2;

impl std::ops::Index<NodeId> for VectorGraph {
    type Output = VectorNode;

    fn index(&self, node: NodeId) -> &VectorNode {
        &self.nodes[node]
    }
}

/// The graph type that stores a value of the kernel type `ty`.
pub fn storage_type(ty: Scalar) -> Scalar {
    match ty {
        Scalar::Bool | Scalar::F32 | Scalar::F64 => ty,
        Scalar::I64 | Scalar::U64 => Scalar::I64,
        _ => Scalar::I32,
    }
}

impl VectorGraph {
    /// Whether `id` is a fault that reports a single cell.
    pub fn is_scalar_fault(&self, id: NodeId) -> bool {
        matches!(self[id].op, Opcode::Fault { .. })
            && self[FaultOperands::new(&self[id].args).location].ty != Scalar::Bool
    }

    /// The step scope, which follows those of the launch and of the row.
    pub fn step(&self) -> ScopeId {
        ScopeId::new(STEP_DEPTH)
    }

    /// `scope` and every scope within it.
    pub fn subtree(&self, scope: ScopeId) -> Vec<ScopeId> {
        let (mut scopes, mut done) = (vec![scope], 0);
        while let Some(&next) = scopes.get(done) {
            scopes.extend(self.scopes[next].children());
            done += 1;
        }
        scopes
    }
}

impl ScopeData {
    pub fn children(&self) -> impl Iterator<Item = ScopeId> {
        self.items.iter().filter_map(|&it| if let Scope(id) = it { Some(id) } else { None })
    }

    /// The scope's own nodes, phis and results.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        let own =
            self.items.iter().filter_map(|&it| if let Node(id) = it { Some(id) } else { None });
        own.chain(self.phis.iter().chain(&self.results).copied())
    }

    /// The conditions that the scope branches on.
    pub fn conditions(&self) -> impl Iterator<Item = NodeId> {
        let exits = self
            .items
            .iter()
            .filter_map(|&it| if let ExitUnless(id) = it { Some(id) } else { None });
        exits.chain(self.kind.guard_condition())
    }
}

impl ScopeItem {
    /// The values that the item defines for later items.
    pub fn results(self, graph: &VectorGraph) -> Args {
        match self {
            Self::Scope(scope) => graph.scopes[scope].results[..].into(),
            Self::Node(node) => [node][..].into(),
            Self::ExitUnless(_) => Args::new(),
        }
    }
}

//! The text form of the vector IR.
//!
//! A node is printed as `n7: varying i32 in 0..=255 = Shr.u lhs=n5, rhs=n6`, where `in` gives a range
//! narrower than the type and `.u` marks an unsigned operation. A scope is a block, followed by the
//! nodes that export its results.

use std::fmt::{self, Formatter};

use rowforge_ir::id::Table;

use super::{
    NodeId, Opcode, ScopeId, ScopeItem, ScopeKind, Sign, VectorGraph, VectorNode, full_range,
};

impl fmt::Display for VectorNode {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { op, ty, range, varying, .. } = *self;
        write!(f, "{}{ty}", if varying { "varying " } else { "" })?;
        if range != full_range(ty) && range.single().is_none() {
            write!(f, " in {}..={}", range.lo, range.hi)?;
        }
        match op {
            Opcode::Const(bits) => write!(f, " = {}", ty.show(bits)),
            Opcode::Unary(op) => write!(f, " = {op:?}"),
            Opcode::Binary(op, Sign::Signed) => write!(f, " = {op:?}"),
            Opcode::Binary(op, Sign::Unsigned) => write!(f, " = {op:?}.u"),
            Opcode::Compare(op) => write!(f, " = {op:?}"),
            op => write!(f, " = {op:?}"),
        }?;
        let (signature, mut args, mut separator) = (op.signature(), self.args.iter(), " ");
        for ((name, _), arg) in signature.operands.iter().zip(&mut args) {
            write!(f, "{}{name}={arg:?}", std::mem::replace(&mut separator, ", "))?;
        }
        match args.as_slice() {
            [] => Ok(()),
            tail => write!(f, "{separator}{}={tail:?}", signature.tail.unwrap_or("extra")),
        }
    }
}

impl fmt::Display for ScopeKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Launch => write!(f, "launch"),
            Self::Row => write!(f, "for each row"),
            Self::Step(end) => write!(f, "for each step below {end:?}"),
            Self::Stage { lag } => write!(f, "stage {lag}"),
            Self::Loop { polls } => write!(f, "loop{}", if polls { " (polls)" } else { "" }),
            Self::Guard { condition, is_rare } => {
                write!(f, "if {condition:?}{}", if is_rare { " (cold)" } else { "" })
            }
        }
    }
}

/// Displays the live nodes of a graph, in the order of a schedule.
pub struct GraphDisplay<'a> {
    pub graph: &'a VectorGraph,
    pub order: &'a Table<ScopeId, Vec<ScopeItem>>,
    pub is_live: &'a Table<NodeId, bool>,
}

impl GraphDisplay<'_> {
    fn write_nodes(&self, f: &mut Formatter<'_>, nodes: &[NodeId], indent: usize) -> fmt::Result {
        let mut live_nodes = nodes.iter().filter(|&&id| self.is_live[id]);
        live_nodes.try_for_each(|&id| writeln!(f, "{:indent$}{id:?}: {}", "", self.graph[id]))
    }

    fn write_scope(&self, f: &mut Formatter<'_>, id: ScopeId, indent: usize) -> fmt::Result {
        let (scope, inner) = (&self.graph.scopes[id], indent + 4);
        writeln!(f, "{:indent$}{} {{", "", scope.kind)?;
        self.write_nodes(f, &scope.phis, inner)?;
        self.order[id].iter().try_for_each(|&item| match item {
            ScopeItem::Node(node) => self.write_nodes(f, &[node], inner),
            ScopeItem::Scope(child) => self.write_scope(f, child, inner),
            ScopeItem::ExitUnless(test) => writeln!(f, "{:inner$}break unless {test:?}", ""),
        })?;
        writeln!(f, "{:indent$}}}", "")?;
        self.write_nodes(f, &scope.results, indent)
    }
}

impl fmt::Display for GraphDisplay<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_scope(f, VectorGraph::root(), 0)
    }
}

#[cfg(test)]
mod tests {
    use rowforge_ir::Scalar;
    use rowforge_ir::op::BinaryOp;

    use super::*;
    use crate::vir::Liveness;

    #[test]
    fn prints_live_nodes_with_their_ranges_and_operand_names() {
        let mut graph = VectorGraph::new(false);
        let frame = graph.add_pinned(Opcode::FramePointer, Scalar::I64, &[]);
        let lane = graph.add_pure(Opcode::Lane, Scalar::I32, &[]);
        let condition = graph.add_pure(Opcode::Any, Scalar::Bool, &[lane]);
        graph.open_scope(ScopeKind::Guard { condition, is_rare: true });
        let byte = graph.binary_imm(BinaryOp::And, lane, 255);
        let guard = graph.close_scope();
        let merged = graph.export_value(guard, byte, Some(lane));
        graph.add_store(4, 0, true, &[frame, merged]);
        graph.binary(BinaryOp::Mul, lane, lane);
        let order = &graph.scopes.values().map(|scope| scope.items.clone()).collect();
        let text = GraphDisplay { graph: &graph, order, is_live: &Liveness::of(&graph).nodes };
        let expected = "\
launch {
    n0: i64 = FramePointer
    n1: varying i32 = Lane
    n2: bool = Any input=n1
    if n2 (cold) {
        n3: i32 = 255
        n4: varying i32 in 0..=255 = And lhs=n1, rhs=n3
    }
    n5: varying i32 = GuardPhi input=n4, skipped=n1
    n6: varying bool = StoreStrided { displacement: 0, size: 4, sign: Unsigned, is_output: true } \
address=n0, words=[n5]
}
";
        assert_eq!(text.to_string(), expected);
    }
}

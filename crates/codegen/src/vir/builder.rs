//! Node and scope construction, with constant folding, value numbering and loop-invariant hoisting.

use rowforge_ir::Scalar;
use rowforge_ir::analysis::Interval;
use rowforge_ir::id::Id;

use super::*;

impl VectorGraph {
    /// A graph with its launch scope open.
    pub fn new(split_i64: bool) -> Self {
        let mut graph = Self { split_i64, ..Self::default() };
        graph.open_scope(ScopeKind::Launch);
        graph
    }

    pub fn root() -> ScopeId {
        ScopeId::new(0)
    }

    fn current_scope(&self) -> ScopeId {
        self.open_scopes[self.open_scopes.len() - 1]
    }

    pub fn open_scope(&mut self, kind: ScopeKind) {
        let (depth, (items, phis, results)) = (self.open_depth(), Default::default());
        self.open_scopes.push(self.scopes.push(ScopeData { kind, depth, items, phis, results }));
    }

    /// Closes the current scope and appends it to its parent, after the nodes hoisted out of it.
    pub fn close_scope(&mut self) -> ScopeId {
        let scope = self.current_scope();
        self.open_scopes.pop();
        self.append_item(ScopeItem::Scope(scope));
        scope
    }

    pub fn append_item(&mut self, item: ScopeItem) {
        let scope = self.current_scope();
        self.scopes[scope].items.push(item);
    }

    /// Undoes the last [`append_item`](Self::append_item).
    pub fn pop_item(&mut self) -> ScopeItem {
        let scope = self.current_scope();
        self.scopes[scope].items.pop().expect("the current scope has an item")
    }

    /// The most recently added node.
    pub fn last_node(&self) -> NodeId {
        NodeId::new(self.nodes.len() - 1)
    }

    pub fn open_depth(&self) -> usize {
        self.open_scopes.len()
    }

    /// Whether one of the kernel's own loops is open.
    pub fn is_in_loop(&self) -> bool {
        self.open_scopes.iter().any(|&id| matches!(self.scopes[id].kind, ScopeKind::Loop { .. }))
    }

    /// The conditions of the open guards.
    pub fn guard_conditions(&self) -> impl Iterator<Item = NodeId> {
        self.open_scopes.iter().filter_map(|&scope| self.scopes[scope].kind.guard_condition())
    }

    pub fn depth(&self, node: NodeId) -> usize {
        self.scopes[self[node].scope].depth
    }

    /// Whether `node` can be used from the current scope.
    pub fn is_visible(&self, node: NodeId) -> bool {
        self.open_scopes.get(self.depth(node)) == Some(&self[node].scope)
    }

    /// Whether `id` writes memory, or reads memory that the kernel writes.
    pub fn is_ordered(&self, id: NodeId) -> bool {
        let node = &self[id];
        let has_token =
            node.args.first().is_some_and(|&address| self[address].op == Opcode::MemoryToken);
        node.op.has_effect() || node.op == Opcode::MemoryToken || has_token
    }

    /// The constant with these bits, which are wrapped to `ty`.
    pub fn constant(&mut self, ty: Scalar, bits: u64) -> NodeId {
        let bits = ty.wrap(bits.into());
        if let Some(&node) = self.constants.get(&(ty, bits)).filter(|&&it| self.is_visible(it)) {
            return node;
        }
        let node = self.add_pure(Opcode::Const(bits), ty, &[]);
        self.constants.insert((ty, bits), node);
        node
    }

    /// An integer of the same type as `like`.
    pub fn int_like(&mut self, like: NodeId, value: i64) -> NodeId {
        self.constant(self[like].ty, value as u64)
    }

    /// A float of the same type as `like`.
    pub fn float_like(&mut self, like: NodeId, value: f64) -> NodeId {
        self.constant(self[like].ty, self[like].ty.encode(value))
    }

    pub fn undefined(&mut self, ty: Scalar) -> NodeId {
        self.add_pure(Opcode::Undefined, ty, &[])
    }

    pub fn step_length(&mut self, ty: Scalar) -> NodeId {
        self.add_pure(Opcode::StepLength, ty, &[])
    }

    pub fn bool_constant(&mut self, value: bool) -> NodeId {
        self.constant(Scalar::Bool, value.into())
    }

    /// The value of `node`, if it is a constant integer or `bool`.
    pub fn known_int(&self, node: NodeId) -> Option<i64> {
        self[node].range.single().filter(|_| !self[node].ty.is_float())
    }

    pub fn known_float(&self, node: NodeId) -> Option<f64> {
        let VectorNode { ty, range, .. } = self[node];
        range.bits(ty).filter(|_| ty.is_float()).map(|bits| ty.float(bits))
    }

    /// The two operands of `node`, if it is the signed or signless `op`.
    pub fn match_signed(&self, node: NodeId, op: BinaryOp) -> Option<(NodeId, NodeId)> {
        self.match_binary(node, Opcode::Binary(op, Sign::Signed))
    }

    /// The two operands of `node`, if its opcode is `op`.
    pub fn match_binary(&self, node: NodeId, op: Opcode) -> Option<(NodeId, NodeId)> {
        (self[node].op == op).then(|| (self[node].lhs(), self[node].rhs()))
    }

    pub fn range_of(&self, op: Opcode, ty: Scalar, args: &[NodeId]) -> Interval {
        // No range depends on more than four operands.
        let mut operands = [(ty, Interval::new(0, 0)); 4];
        for (operand, &arg) in operands.iter_mut().zip(args) {
            *operand = (self[arg].ty, self[arg].range);
        }
        compute_range(op, ty, &operands[..args.len().min(4)])
    }

    /// Adds a node without effects, or reuses an equal one. Algebraic simplification is up to the
    /// caller.
    pub fn add_pure(&mut self, op: Opcode, ty: Scalar, args: &[NodeId]) -> NodeId {
        self.add_pure_in_range(op, ty, args, self.range_of(op, ty, args))
    }

    /// As [`add_pure`](Self::add_pure), with a `range` that is tighter than the operands' ranges imply.
    pub fn add_pure_in_range(
        &mut self,
        op: Opcode,
        ty: Scalar,
        args: &[NodeId],
        range: Interval,
    ) -> NodeId {
        if let Some(bits) = range.bits(ty).filter(|_| !matches!(op, Opcode::Const(_))) {
            return self.constant(ty, bits);
        }
        let key = (op, ty, Args::from(args));
        if let Some(&node) = self.value_numbers.get(&key).filter(|&&node| self.is_visible(node)) {
            return node;
        }
        // Hoist to just outside the outermost loop in which the node is invariant, and no further, so
        // that the node stays under its guards.
        let needed = args.iter().map(|&arg| self.depth(arg)).max().unwrap_or(0);
        let repeats = |&depth: &usize| self.scopes[self.open_scopes[depth]].kind.is_repeated();
        let depth = (needed + 1..self.open_depth()).find(repeats).unwrap_or(self.open_depth()) - 1;
        let node = self.add_pinned_at(depth, op, ty, args, range);
        self.value_numbers.insert(key, node);
        node
    }

    /// Records that `node` is within `range` in every lane.
    pub fn refine_range(&mut self, node: NodeId, range: Interval) -> NodeId {
        let known = self[node].range;
        let narrowed = Interval::new(known.lo.max(range.lo), known.hi.min(range.hi));
        match narrowed.bits(self[node].ty) {
            Some(bits) => return self.constant(self[node].ty, bits),
            None => self.nodes[node].range = narrowed,
        }
        node
    }

    /// Adds a node that is neither hoisted nor value-numbered.
    pub fn add_pinned(&mut self, op: Opcode, ty: Scalar, args: &[NodeId]) -> NodeId {
        self.add_pinned_at(self.open_depth() - 1, op, ty, args, self.range_of(op, ty, args))
    }

    /// Adds an effect that has no result.
    pub fn add_effect(&mut self, op: Opcode, args: &[NodeId]) {
        self.add_pinned(op, Scalar::Bool, args);
    }

    /// Adds a store of cells of `size` bytes, whose `args` are [`StoreOperands`].
    pub fn add_store(&mut self, size: u32, displacement: i32, is_output: bool, args: &[NodeId]) {
        let sign = Sign::Unsigned;
        self.add_effect(Opcode::StoreStrided { displacement, size, sign, is_output }, args);
    }

    /// As [`add_pinned`](Self::add_pinned), in the open scope at `depth`.
    pub fn add_pinned_at(
        &mut self,
        depth: usize,
        op: Opcode,
        ty: Scalar,
        args: &[NodeId],
        range: Interval,
    ) -> NodeId {
        let node = self.add_node(op, ty, args, range, self.open_scopes[depth]);
        self.scopes[self.open_scopes[depth]].items.push(ScopeItem::Node(node));
        node
    }

    /// Adds a loop-carried value of the kernel type `ty`. [`set_backedge`](Self::set_backedge)
    /// completes it.
    pub fn add_phi(&mut self, ty: Scalar, first: NodeId, varying: bool) -> NodeId {
        let scope = self.current_scope();
        let phi = self.add_node(Opcode::Phi, self[first].ty, &[first], full_range(ty), scope);
        self.nodes[phi].varying |= varying;
        self.scopes[scope].phis.push(phi);
        phi
    }

    pub fn set_backedge(&mut self, phi: NodeId, next: NodeId) {
        self.nodes[phi].args.push(next);
    }

    /// Makes `inside` visible outside `scope`, which has just been closed. For a guard, the result is
    /// `skipped` if the guard did not run.
    pub fn export_value(
        &mut self,
        scope: ScopeId,
        inside: NodeId,
        skipped: Option<NodeId>,
    ) -> NodeId {
        if self.is_visible(inside) {
            return inside;
        }
        let op = if skipped.is_some() { Opcode::GuardPhi } else { Opcode::LoopExitValue };
        let args: Args = [inside].into_iter().chain(skipped).collect();
        let ty = self[inside].ty;
        let node = self.add_node(op, ty, &args, self.range_of(op, ty, &args), self.current_scope());
        self.scopes[scope].results.push(node);
        node
    }

    /// Returns `fast`, or the general result of `slow` if `is_special` is true in any lane.
    pub fn with_slow_path<const N: usize>(
        &mut self,
        is_special: NodeId,
        fast: [NodeId; N],
        slow: impl FnOnce(&mut Self) -> [NodeId; N],
    ) -> [NodeId; N] {
        let condition = self.any(is_special);
        if self.known_int(condition) == Some(0) {
            return fast;
        }
        self.open_scope(ScopeKind::Guard { condition, is_rare: true });
        let (slow, guard) = (slow(self), self.close_scope());
        std::array::from_fn(|index| self.export_value(guard, slow[index], Some(fast[index])))
    }

    fn add_node(
        &mut self,
        op: Opcode,
        ty: Scalar,
        args: &[NodeId],
        range: Interval,
        scope: ScopeId,
    ) -> NodeId {
        use Opcode::*;
        let varying = match op {
            PermuteTable { .. } | LoadStrided { .. } | LaneAccess(_) => true,
            _ if op.is_lane_constant() => true,
            _ => !op.is_always_uniform() && args.iter().any(|&arg| self[arg].varying),
        };
        self.compile_cost += op.compile_cost(args.len());
        self.nodes.push(VectorNode { op, args: args.into(), ty, range, varying, scope })
    }
}

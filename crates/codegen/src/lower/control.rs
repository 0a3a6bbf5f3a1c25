//! Control flow: the row and step loops, the kernel's loops and guards, and early returns.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, MemFlagsData, Type, Value, types};

use rowforge_ir::op::{BinaryOp, UnaryOp};
use rowforge_widen::Access;

use super::{END, Lowering, START, X, Y, scalar_type, signature};
use crate::abi::{Header, LANE_ARRAY_BYTES, STATUS_DONE, STATUS_FIRST_FAULT, STATUS_STOPPED};
use crate::vir::*;

/// The maximum depth to which a condition is split into short-circuit branches.
const MAX_SHORT_CIRCUIT_DEPTH: usize = 3;

/// A block and its arguments.
type BranchTarget<'a> = (Block, &'a [BlockArg]);

impl Lowering<'_> {
    pub fn emit_body(&mut self) {
        self.emit_items(VectorGraph::root(), None);
        self.emit_return(STATUS_DONE);
        self.builder.switch_to_block(self.exit);
        let status = self.builder.block_params(self.exit)[0];
        self.ins().return_(&[status]);
    }

    fn emit_return(&mut self, status: u32) {
        let status = self.ins().iconst(types::I32, i64::from(status));
        self.builder.ins().jump(self.exit, &[status.into()]);
    }

    pub fn load_header(&mut self, ty: Type, offset: usize) -> Value {
        self.builder.ins().load(ty, MemFlagsData::trusted(), self.frame, offset as i32)
    }

    pub fn create_block(&mut self) -> Block {
        let block = self.builder.create_block();
        if self.is_cold {
            self.builder.set_cold_block(block);
        }
        block
    }

    /// Marks the current block, and the blocks that `body` creates, as cold.
    pub fn emit_cold(&mut self, body: impl FnOnce(&mut Self)) {
        let was_cold = std::mem::replace(&mut self.is_cold, true);
        self.builder.current_block().inspect(|&block| self.builder.set_cold_block(block));
        body(self);
        self.is_cold = was_cold;
    }

    /// Branches to `targets[0]` if the uniform `condition` is true, else to `targets[1]`.
    /// Each operand of an `And` or `Or` gets its own branch, since
    /// materialising flags as integers would lengthen the loop.
    pub fn branch(&mut self, condition: NodeId, targets: [BranchTarget<'_>; 2]) {
        self.branch_short_circuit(condition, targets, MAX_SHORT_CIRCUIT_DEPTH);
    }

    fn branch_short_circuit(
        &mut self,
        condition: NodeId,
        targets: [BranchTarget<'_>; 2],
        depth: usize,
    ) {
        let (node, [if_true, if_false]) = (&self.graph[condition], targets);
        let depth = depth.checked_sub(1).filter(|_| self.graph.depth(condition) >= STEP_DEPTH);
        match (node.op, &node.args[..], depth) {
            (Opcode::Unary(UnaryOp::Not), &[opposite], Some(depth)) => {
                self.branch_short_circuit(opposite, [if_false, if_true], depth)
            }
            (Opcode::Binary(op @ (BinaryOp::And | BinaryOp::Or), _), &[a, b], Some(depth)) => {
                // A vector test is more expensive, so it comes last.
                let [first, last] = if self.graph[a].op == Opcode::Any { [b, a] } else { [a, b] };
                let second = (self.create_block(), &[][..]);
                let edges =
                    if op == BinaryOp::And { [second, if_false] } else { [if_true, second] };
                self.branch_short_circuit(first, edges, depth);
                self.builder.switch_to_block(second.0);
                self.branch_short_circuit(last, targets, depth);
            }
            _ => {
                let condition = self.scalar(condition);
                self.ins().brif(condition, if_true.0, if_true.1, if_false.0, if_false.1);
            }
        }
    }

    /// If `condition` is non-zero, runs `describe` and returns `status`.
    fn return_if(&mut self, condition: Value, status: u32, describe: impl FnOnce(&mut Self)) {
        let (exit, next) = (self.create_block(), self.create_block());
        self.builder.set_cold_block(exit);
        self.ins().brif(condition, exit, &[], next, &[]);
        self.builder.switch_to_block(exit);
        let memo_mark = self.memo.mark();
        describe(self);
        self.memo.forget_after(memo_mark);
        self.emit_return(status);
        self.builder.switch_to_block(next);
    }

    /// Runs `body` at least once, for `start..end` in increments of `step`.
    pub fn emit_counted_loop(
        &mut self,
        start: Value,
        end: Value,
        step: usize,
        body: impl FnOnce(&mut Self, Value),
    ) {
        let (top, done) = (self.create_block(), self.create_block());
        let count = self.builder.append_block_param(top, types::I64);
        self.ins().jump(top, &[start.into()]);
        self.builder.switch_to_block(top);
        body(self, count);
        let next = self.ins().iadd_imm_s(count, step as i64);
        let continues = self.ins().icmp(IntCC::SignedLessThan, next, end);
        self.ins().brif(continues, top, &[next.into()], done, &[]);
        self.builder.switch_to_block(done);
    }

    /// Emits the items of `scope`. A loop exit branches to `after`.
    pub fn emit_items(&mut self, scope: ScopeId, after: Option<Block>) {
        let (outer_depth, memo_mark) = (self.depth, self.memo.mark());
        self.depth = self.graph.scopes[scope].depth;
        let mut pending = Vec::new();
        for &item in &self.schedule.order[scope] {
            if let ScopeItem::Node(node) = item
                && self.schedule.is_emitted_per_vector[scope]
                && !self.graph[node].spans_all_vectors()
            {
                pending.push(node);
                continue;
            }
            self.emit_per_vector(&std::mem::take(&mut pending));
            match (item, after) {
                (ScopeItem::Node(node), _) => self.emit_node(node),
                (ScopeItem::Scope(inner), _) => self.emit_scope(inner),
                (ScopeItem::ExitUnless(condition), Some(after)) => {
                    let rest = self.create_block();
                    self.branch(condition, [(rest, &[]), (after, &[])]);
                    self.builder.switch_to_block(rest);
                }
                (ScopeItem::ExitUnless(_), None) => unreachable!("only loops have exits"),
            }
        }
        self.emit_per_vector(&pending);
        self.depth = outer_depth;
        self.memo.forget_after(memo_mark);
    }

    fn emit_scope(&mut self, scope: ScopeId) {
        // Code outside the items, such as a loop's latch, does not dominate later code either.
        let memo_mark = self.memo.mark();
        match self.graph.scopes[scope].kind {
            ScopeKind::Launch | ScopeKind::Row => self.emit_tile_loop(scope, Y),
            ScopeKind::Step(_) => self.emit_tile_loop(scope, X),
            ScopeKind::Stage { lag } => self.emit_stage(scope, lag),
            ScopeKind::Loop { polls } => self.emit_loop(scope, polls),
            ScopeKind::Guard { condition, is_rare } => self.emit_guard(scope, condition, is_rare),
        }
        self.memo.forget_after(memo_mark);
    }

    /// Emits the loop of `scope` along `axis` of the tile.
    fn emit_tile_loop(&mut self, scope: ScopeId, axis: usize) {
        let step = if axis == X { self.schedule.step() } else { self.schedule.rows as usize };
        let phis = self.filter_live(&self.graph.scopes[scope].phis);
        let (top, done) = (self.create_block(), self.create_block());
        self.cursor[axis] = self.builder.append_block_param(top, types::I64);
        let first =
            [vec![self.tile_bound(START, axis).into()], self.block_args(&phis, INITIAL)].concat();
        self.ins().jump(top, &first);
        self.enter_block(top, &phis);
        self.emit_items(scope, None);
        let next = self.builder.ins().iadd_imm_s(self.cursor[axis], step as i64);
        let carried = [vec![next.into()], self.block_args(&phis, BACKEDGE)].concat();
        let mut end = match self.graph.scopes[scope].kind {
            ScopeKind::Step(end) if self.graph[end].op != Opcode::ColumnEnd => self.scalar(end),
            _ => self.tile_bound(END, axis),
        };
        // The last pipeline stage lags behind the first.
        if axis == X && self.schedule.stages > 1 {
            end = self.builder.ins().iadd_imm_s(end, ((self.schedule.stages - 1) * step) as i64);
        }
        let continues = self.ins().icmp(IntCC::SignedLessThan, next, end);
        self.ins().brif(continues, top, &carried, done, &[]);
        self.define_results(scope, done);
    }

    /// Switches to the block `after` a loop, and defines the loop's results.
    fn define_results(&mut self, scope: ScopeId, after: Block) {
        self.builder.switch_to_block(after);
        for result in self.filter_live(&self.graph.scopes[scope].results) {
            let values =
                self.block_args(&[result], INSIDE).iter().filter_map(BlockArg::as_value).collect();
            self.define(result, values);
        }
    }

    fn filter_live(&self, nodes: &[NodeId]) -> Vec<NodeId> {
        nodes.iter().copied().filter(|&node| self.schedule.is_live[node]).collect()
    }

    /// Operand `position` of each of `nodes`, as scalars or vectors to match the node.
    fn block_args(&mut self, nodes: &[NodeId], position: usize) -> Vec<BlockArg> {
        let mut args = Vec::new();
        for &node in nodes {
            let arg = self.graph[node].args[position];
            match self.is_vector(node) {
                true => {
                    self.parts_of(node).for_each(|part| args.push(self.vector(arg, part).into()))
                }
                false => args.push(self.scalar(arg).into()),
            }
        }
        args
    }

    /// Switches to `block`, whose parameters become the values of `nodes`.
    fn enter_block(&mut self, block: Block, nodes: &[NodeId]) {
        let mut params = Vec::new();
        for &node in nodes {
            let ty = match self.is_vector(node) {
                true => self.part_type(node),
                false => scalar_type(self.graph[node].ty),
            };
            let parts = self.parts_of(node).map(|_| self.builder.append_block_param(block, ty));
            params.push(parts.collect());
        }
        self.builder.switch_to_block(block);
        nodes.iter().zip(params).for_each(|(&node, values)| self.define(node, values));
    }

    fn define(&mut self, node: NodeId, values: super::Parts) {
        match self.is_vector(node) {
            true => self.define_vectors(node, values),
            false => self.define_scalar(node, values[0]),
        }
    }

    fn emit_loop(&mut self, scope: ScopeId, polls: bool) {
        let mut phis = self.filter_live(&self.graph.scopes[scope].phis);
        let spilled: Vec<_> = phis.extract_if(.., |phi| self.has_slot(*phi)).collect();
        for phi in spilled {
            for part in self.parts_of(phi) {
                let first = self.vector(self.graph[phi].initial(), part);
                self.define_part(phi, part, first);
            }
        }
        let (top, after) = (self.create_block(), self.create_block());
        let stop = polls.then(|| self.load_header(types::I64, offset_of!(Header, stop)));
        let first = self.block_args(&phis, INITIAL);
        self.ins().jump(top, &first);
        self.enter_block(top, &phis);
        if let Some(stop) = stop {
            let flag = self.ins().atomic_load(types::I32, MemFlagsData::trusted(), stop);
            self.return_if(flag, STATUS_STOPPED, |_| {});
        }
        self.emit_items(scope, Some(after));
        let next = self.block_args(&phis, BACKEDGE);
        self.ins().jump(top, &next);
        self.define_results(scope, after);
    }

    fn emit_guard(&mut self, scope: ScopeId, condition: NodeId, is_rare: bool) {
        let results = self.filter_live(&self.graph.scopes[scope].results);
        let (inside, after) = (self.create_block(), self.create_block());
        let skipped = self.block_args(&results, SKIPPED);
        self.branch(condition, [(inside, &[]), (after, &skipped)]);
        self.builder.switch_to_block(inside);
        let body = |this: &mut Self| {
            let computed = match this.schedule.rolled.get(&scope).filter(|_| this.part_count > 1) {
                Some(operands) => this.emit_rolled_guard(scope, operands, &results),
                None => {
                    this.emit_items(scope, None);
                    this.block_args(&results, INSIDE)
                }
            };
            this.ins().jump(after, &computed);
        };
        if is_rare {
            self.emit_cold(body)
        } else {
            body(self)
        }
        self.enter_block(after, &results);
    }

    /// Stores the step's position in the header, and all lanes of `nodes` at `area`.
    fn spill_rows(&mut self, nodes: &[NodeId], area: usize) {
        for axis in [X, Y] {
            let (flags, offset) = (MemFlagsData::trusted(), offset_of!(Header, step_at) + 4 * axis);
            self.builder.ins().istore32(flags, self.cursor[axis], self.frame, offset as i32);
        }
        self.spill_all(nodes.iter().copied(), (self.frame, area));
    }

    pub fn emit_fault(&mut self, node: NodeId, index: u32, row_offset: u8) {
        let FaultOperands { condition, location, details } =
            FaultOperands::new(&self.graph[node].args);
        let fails = self.scalar(condition);
        self.return_if(fails, STATUS_FIRST_FAULT + index, |this| {
            if !this.graph.is_scalar_fault(node) {
                return this.spill_rows(&[&[location], details].concat(), this.temporary);
            }
            // Report the cell as lane 0 of a step at its column, for any lane size.
            let (cursor, column) = (this.cursor, this.scalar(location));
            this.cursor = [column, this.ins().iadd_imm_s(cursor[Y], i64::from(row_offset))];
            this.spill_rows(&[], this.temporary);
            this.cursor = cursor;
            let reported = [&condition].into_iter().chain(details);
            for (&arg, offset) in reported.zip((this.temporary as i32..).step_by(LANE_ARRAY_BYTES))
            {
                if this.is_vector(arg) {
                    let vector = this.vector(arg, 0);
                    this.store(Access::Whole, vector, this.frame, offset);
                } else {
                    let scalar = this.scalar(arg);
                    this.builder.ins().store(MemFlagsData::trusted(), scalar, this.frame, offset);
                }
            }
        });
    }

    /// Calls the function in the header's field at `offset`, and returns its status.
    pub fn call_header(&mut self, offset: usize, pointer: Value, number: u32) -> Value {
        let signature =
            self.builder.import_signature(signature(self.target, &[types::I64, types::I32]));
        let function = self.load_header(types::I64, offset);
        let number = self.ins().iconst(types::I32, i64::from(number));
        let call = self.ins().call_indirect(signature, function, &[pointer, number]);
        self.builder.inst_results(call)[0]
    }

    pub fn emit_call(&mut self, node: NodeId, index: u32, area: usize) {
        self.spill_rows(&self.graph[node].args, area);
        let status = self.call_header(offset_of!(Header, call), self.frame, index);
        self.return_if(status, STATUS_STOPPED, |_| {});
        let address = self.frame_address(area);
        self.define_scalar(node, address);
    }
}

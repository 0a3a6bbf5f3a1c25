//! Scalarised operations: store the operands, run a scalar loop over the lanes, and reload.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AtomicRmwOp, InstBuilder, MemFlagsData, Value, types};
use rowforge_ir::Scalar;
use rowforge_ir::op::AtomicOp;
use rowforge_widen::Access;

use super::loads::CellPacking;
use super::operands::unaligned_flags;
use super::software_pipeline::FrameAddress;
use super::{Lowering, scalar_type};
use crate::abi::{LANE_ARRAY_BYTES, VECTOR_ALIGN};
use crate::vir::*;

/// The unroll factor of a hot scalar loop.
const UNROLL: usize = 16;
/// The number of rows below a gathered cell at which to prefetch.
const PREFETCH_ROW_DISTANCE: i64 = 3;

/// A lane of a scalar loop: the loop's counter, plus a constant.
type LaneIndex = (Value, usize);

/// An operand of a scalar loop.
#[derive(Clone, Copy)]
enum LaneOperand {
    Uniform(NodeId),
    /// A varying operand, stored in the frame.
    Row(FrameAddress, Scalar),
}

impl Lowering<'_> {
    /// Stores every lane of `node` in the frame.
    pub fn spill(&mut self, node: NodeId, (base, offset): FrameAddress) {
        for part in 0..self.part_count {
            let (value, offset) =
                (self.vector(node, part), offset + part * self.schedule.width.bytes());
            self.store(Access::Whole, value, base, offset as i32);
        }
    }

    /// Stores each of `nodes` in a row of its own, from `offset` on.
    pub fn spill_all(&mut self, nodes: impl Iterator<Item = NodeId>, (base, offset): FrameAddress) {
        nodes
            .zip((offset..).step_by(LANE_ARRAY_BYTES))
            .for_each(|(id, row)| self.spill(id, (base, row)));
    }

    /// Spills `nodes` for a scalar loop. Row 0 of the temporary area is reserved for results.
    fn operands(&mut self, nodes: &[NodeId]) -> Vec<LaneOperand> {
        let mut row = self.temporary;
        let operand = |&node: &NodeId| {
            if !self.graph[node].varying {
                return LaneOperand::Uniform(node);
            } else if self.graph[node].op == Opcode::StageLoad {
                return LaneOperand::Row(self.ring_address(node), self.graph[node].ty);
            }
            row += LANE_ARRAY_BYTES;
            self.spill(node, (self.frame, row));
            LaneOperand::Row((self.frame, row), self.graph[node].ty)
        };
        nodes.iter().map(operand).collect()
    }

    fn spill_operands<const N: usize>(&mut self, node: NodeId) -> [LaneOperand; N] {
        *self.operands(&self.graph[node].args).as_array().expect("the opcode has `N` operands")
    }

    /// The address of a lane's entry in a frame row with `pitch` bytes per lane.
    fn entry(&mut self, lane: LaneIndex, start: FrameAddress, pitch: usize) -> FrameAddress {
        let ((counter, lane_offset), (base, row)) = (lane, start);
        let distance = match pitch.is_power_of_two() {
            true => self.ins().ishl_imm_u(counter, i64::from(pitch.ilog2())),
            false => self.ins().imul_imm_s(counter, pitch as i64),
        };
        (self.ins().iadd(base, distance), row + lane_offset * pitch)
    }

    fn operand(&mut self, operand: LaneOperand, lane: LaneIndex) -> Value {
        match operand {
            LaneOperand::Uniform(node) => self.scalar(node),
            LaneOperand::Row(row, ty) => {
                let (address, offset) = self.entry(lane, row, self.schedule.lane_bytes);
                self.ins().load(scalar_type(ty), unaligned_flags(), address, offset as i32)
            }
        }
    }

    /// A 32-bit operand, sign-extended as it is loaded.
    fn load_index(&mut self, operand: LaneOperand, lane: LaneIndex) -> Value {
        let LaneOperand::Row(row, _) = operand else {
            let narrow = self.operand(operand, lane);
            return self.ins().sextend(types::I64, narrow);
        };
        let (address, offset) = self.entry(lane, row, self.schedule.lane_bytes);
        self.ins().sload32(unaligned_flags(), address, offset as i32)
    }

    /// A lane's address, from a base and pairs of index and stride.
    fn address(&mut self, terms: &[LaneOperand], lane: LaneIndex) -> Value {
        let base = self.operand(terms[0], lane);
        terms[1..].chunks(2).fold(base, |address, pair| {
            let mut distance = self.load_index(pair[0], lane);
            if let Some(&stride) = pair.get(1)
&& !matches!(stride, LaneOperand::Uniform(id) if self.graph.known_int(id) == Some(1)) {
let stride = self.operand(stride, lane);
                distance = self.ins().imul(distance, stride);
            }
            self.ins().iadd(address, distance)
        })
    }

    fn for_each_lane(&mut self, unroll: usize, mut body: impl FnMut(&mut Self, LaneIndex)) {
        let lanes = self.step_lanes();
        let unroll = unroll.min(1 << lanes.trailing_zeros());
        let [start, end] = [0, lanes as i64].map(|bound| self.ins().iconst(types::I64, bound));
        self.emit_counted_loop(start, end, unroll, |this, counter| {
            (0..unroll).for_each(|lane_offset| body(this, (counter, lane_offset)));
        });
    }

    fn set_result(&mut self, lane: LaneIndex, value: Value) {
        let (address, offset) =
            self.entry(lane, (self.frame, self.temporary), self.schedule.lane_bytes);
        self.ins().store(unaligned_flags(), value, address, offset as i32);
    }

    fn reload_results(&mut self, node: NodeId) {
        let (parts, is_duplicated) =
            (self.parts_of(node), self.graph[node].ty.size() < self.schedule.lane_bytes);
        let reload = |part: usize| {
            let offset = self.temporary + part * self.schedule.width.bytes();
            let lanes = self.load(Access::Whole, self.frame, offset as i32);
            if is_duplicated { self.duplicate_low_halves(lanes) } else { lanes }
        };
        let vectors = parts.map(reload).collect();
        self.define_vectors(node, vectors);
    }

    pub fn divide(&mut self, node: NodeId) {
        let operands = self.spill_operands(node);
        self.for_each_lane(2, |this, lane| {
            let [a, b] = operands.map(|operand| this.operand(operand, lane));
            let quotient = this.ins().udiv(a, b);
            this.set_result(lane, quotient);
        });
        self.reload_results(node);
    }

    /// An [`Opcode::UdivI64Half`].
    pub fn divide_halves(&mut self, node: NodeId, is_upper: bool) {
        let [a_low, a_high, b_low, b_high] = self.spill_operands(node);
        self.for_each_lane(1, |this, lane| {
            let [a, b] = [[a_low, a_high], [b_low, b_high]].map(|halves| {
                let [low, high] = halves.map(|half| {
                    let half = this.operand(half, lane);
                    this.ins().uextend(types::I64, half)
                });
                let raised = this.ins().ishl_imm_u(high, 32);
                this.ins().bor(raised, low)
            });
            let quotient = this.ins().udiv(a, b);
            let lowered = this.ins().ushr_imm_u(quotient, 32 * i64::from(is_upper));
            let half = this.ins().ireduce(types::I32, lowered);
            this.set_result(lane, half);
        });
        self.reload_results(node);
    }

    pub fn gather(&mut self, node: NodeId, bytes: usize, cells: usize, pitch: usize) {
        let GatherOperands { base, offsets, fallback } =
            GatherOperands::new(&self.graph[node].args);
        let fallback = (!fallback.is_empty()).then(|| GatherFallback::new(fallback));
        let area = self.reserve_for_step(self.step_lanes() * pitch);
        let done = fallback.map(|fallback| {
            let [irregular, regular, done] = [(); 3].map(|()| self.create_block());
            self.branch(fallback.is_irregular, [(irregular, &[]), (regular, &[])]);
            self.builder.switch_to_block(irregular);
            let mark = self.memo.mark();
            self.emit_cold(|this| {
                this.gather_irregular(node, fallback, (area, pitch), [bytes, cells])
            });
            self.memo.forget_after(mark);
            self.ins().jump(done, &[]);
            self.builder.switch_to_block(regular);
            done
        });
        let mark = self.memo.mark();
        let terms = self.operands(&[base, offsets]);
        // Later rows of the launch most likely gather from later rows of an image.
        let row_stride = fallback.and_then(GatherFallback::row_stride);
        let ahead = row_stride.filter(|_| self.is_wide()).map(|row_stride| {
            let row_stride = self.scalar(row_stride);
            self.ins().imul_imm_s(row_stride, PREFETCH_ROW_DISTANCE)
        });
        let packing = self.packing(pitch, node);
        let is_shuffled = self.is_preshuffled(node, packing);
        self.for_each_lane(UNROLL, |this, lane| {
            let (lanes, within) = (packing.lanes(), lane.1 % packing.lanes());
            let shuffled =
                (0..lanes).find(|&cell| is_shuffled && packing.shuffled_index(cell) == within);
            let position = (lane.0, lane.1 - within + shuffled.unwrap_or(within));
            let (from, to) = (this.address(&terms, lane), this.entry(position, area, pitch));
            if let Some(ahead) = ahead.filter(|_| lane.1 == 0) {
                let address = this.ins().iadd(from, ahead);
                this.load(Access::Prefetch, address, 0);
            }
            this.copy_bytes(bytes * cells, (from, 0), to);
        });
        self.memo.forget_after(mark);
        if let Some(done) = done {
            self.ins().jump(done, &[]);
            self.builder.switch_to_block(done);
        }
        let address = self.ins().iadd_imm_s(area.0, area.1 as i64);
        self.define_scalar(node, address);
    }

    /// The lane whose cell a gather puts at `position`: [`CellPacking::shuffled_index`], at run time.
    fn lane_at(&mut self, gather: NodeId, packing: CellPacking, position: Value) -> Value {
        let is_shuffled = self.is_preshuffled(gather, packing);
        let bits = (0..packing.lanes().ilog2()).filter(|_| is_shuffled);
        bits.fold(position, |lane, bit| {
            let moved = packing.shuffled_index(1 << bit) as i64 - (1 << bit);
            let shifted = self.ins().ushr_imm_u(position, i64::from(bit));
            let is_set = self.ins().band_imm_u(shifted, 1);
            let distance = self.ins().imul_imm_s(is_set, moved);
            self.ins().iadd(lane, distance)
        })
    }

    fn gather_irregular(
        &mut self,
        node: NodeId,
        fallback: GatherFallback<'_>,
        (area, pitch): (FrameAddress, usize),
        [bytes, cells]: [usize; 2],
    ) {
        let base = GatherOperands::new(&self.graph[node].args).base;
        let mut terms = self.operands(&[&[base], fallback.terms].concat());
        let column = terms.split_off(terms.len() - if cells > 1 { 2 } else { 0 });
        self.for_each_lane(1, |this, lane| {
            let (to, offset) = this.entry(lane, area, pitch);
            let lane = (this.lane_at(node, this.packing(pitch, node), lane.0), 0);
            let row = this.address(&terms, lane);
            for cell in 0..cells {
                let mut from = row;
                if let [first, stride] = column[..] {
                    let [first, stride] =
                        [first, stride].map(|operand| this.operand(operand, lane));
                    let (last, zero) =
                        (this.scalar(fallback.last_column), this.ins().iconst(types::I32, 0));
                    let index = this.ins().iadd_imm_s(first, cell as i64);
                    let raised = this.ins().smax(index, zero);
                    let clamped = this.ins().smin(raised, last);
                    let wide = this.ins().uextend(types::I64, clamped);
                    let distance = this.ins().imul(wide, stride);
                    from = this.ins().iadd(row, distance);
                }
                this.copy_bytes(bytes, (from, 0), (to, offset + cell * bytes));
            }
        });
    }

    /// An [`Opcode::CopyTable`](crate::vir::Opcode::CopyTable).
    pub fn copy_table(&mut self, node: NodeId, bytes: usize) {
        let from = self.scalar(self.graph[node].address());
        let area = self.space.reserve(bytes.next_multiple_of(VECTOR_ALIGN));
        let vectors = bytes / self.schedule.width.bytes() * self.schedule.width.bytes();
        for offset in (0..vectors).step_by(self.schedule.width.bytes()) {
            let vector = self.load(Access::Whole, from, offset as i32);
            self.store(Access::Whole, vector, self.frame, (area + offset) as i32);
        }
        self.copy_bytes(bytes - vectors, (from, vectors), (self.frame, area + vectors));
        let address = self.frame_address(area);
        self.define_scalar(node, address);
    }

    pub fn tally(&mut self, node: NodeId, is_checked: bool) {
        let [base, offset, amount] = self.spill_operands(node);
        self.for_each_lane(if is_checked { UNROLL / 2 } else { 2 * UNROLL }, |this, lane| {
            let (address, amount) =
                (this.address(&[base, offset], lane), this.operand(amount, lane));
            let count = this.ins().load(types::I32, unaligned_flags(), address, 0);
            let sum = this.ins().iadd(count, amount);
            this.ins().store(unaligned_flags(), sum, address, 0);
            if is_checked {
                let [wrapped, next] = [(); 2].map(|()| this.create_block());
                let has_wrapped = this.ins().icmp(IntCC::UnsignedLessThan, sum, amount);
                this.ins().brif(has_wrapped, wrapped, &[], next, &[]);
                this.builder.set_cold_block(wrapped);
                this.builder.switch_to_block(wrapped);
                // The dummy counter is at offset -4, so its overflow sets no bit of the flag.
                let [base, offset] = [base, offset].map(|operand| this.operand(operand, lane));
                let flag = this.ins().load(types::I32, unaligned_flags(), base, -8);
                let bits = this.ins().iadd_imm_s(offset, 4);
                let flag = this.ins().bor(flag, bits);
                this.ins().store(unaligned_flags(), flag, base, -8);
                this.ins().jump(next, &[]);
                this.builder.switch_to_block(next);
            }
        });
    }

    pub fn access(&mut self, node: NodeId, access: LaneAccess) {
        let LaneAccessOperands { mask, value, expected, base, terms } =
            LaneAccessOperands::new(&self.graph[node].args);
        let operands = self.operands(&[&[mask, value, expected, base], terms].concat());
        let (&[mask, value, expected], terms) = operands.split_first_chunk().expect("4 operands");
        let (ty, has_result) =
            (scalar_type(self.graph[node].ty), !matches!(access, LaneAccess::Store(_)));
        self.for_each_lane(1, |this, lane| {
            if has_result {
                let zero = this.ins().iconst(ty, 0);
                this.set_result(lane, zero);
            }
            let [is_on, next] = [(); 2].map(|()| this.create_block());
            let mask = this.operand(mask, lane);
            this.ins().brif(mask, is_on, &[], next, &[]);
            this.builder.switch_to_block(is_on);
            let address = this.address(terms, lane);
            let values = [value, expected].map(|operand| this.operand(operand, lane));
            if let Some(result) = this.access_one(access, address, values) {
                this.set_result(lane, result);
            }
            this.ins().jump(next, &[]);
            this.builder.switch_to_block(next);
        });
        if has_result {
            self.reload_results(node);
        }
    }

    fn access_one(
        &mut self,
        access: LaneAccess,
        address: Value,
        [operand, expected]: [Value; 2],
    ) -> Option<Value> {
        let (ins, aligned) = (self.builder.ins(), MemFlagsData::trusted());
        let op = match access {
            LaneAccess::Load(ty) => {
                return Some(match ty.size() {
                    1 => ins.uload8(types::I32, unaligned_flags(), address, 0),
                    2 => ins.uload16(types::I32, unaligned_flags(), address, 0),
                    _ => ins.load(scalar_type(ty), unaligned_flags(), address, 0),
                });
            }
            LaneAccess::Store(ty) => {
                match ty.size() {
                    1 => ins.istore8(unaligned_flags(), operand, address, 0),
                    2 => ins.istore16(unaligned_flags(), operand, address, 0),
                    _ => ins.store(unaligned_flags(), operand, address, 0),
                };
                return None;
            }
            LaneAccess::Atomic(AtomicOp::CompareSwap, _) => {
                return Some(ins.atomic_cas(aligned, address, expected, operand));
            }
            LaneAccess::Atomic(AtomicOp::Add, _) => AtomicRmwOp::Add,
            LaneAccess::Atomic(AtomicOp::Sub, _) => AtomicRmwOp::Sub,
            LaneAccess::Atomic(AtomicOp::And, _) => AtomicRmwOp::And,
            LaneAccess::Atomic(AtomicOp::Or, _) => AtomicRmwOp::Or,
            LaneAccess::Atomic(AtomicOp::Xor, _) => AtomicRmwOp::Xor,
            LaneAccess::Atomic(AtomicOp::Swap, _) => AtomicRmwOp::Xchg,
            LaneAccess::Atomic(AtomicOp::Min, Sign::Signed) => AtomicRmwOp::Smin,
            LaneAccess::Atomic(AtomicOp::Min, Sign::Unsigned) => AtomicRmwOp::Umin,
            LaneAccess::Atomic(AtomicOp::Max, Sign::Signed) => AtomicRmwOp::Smax,
            LaneAccess::Atomic(AtomicOp::Max, Sign::Unsigned) => AtomicRmwOp::Umax,
            LaneAccess::Atomic(op, _) => unreachable!("{op:?} has no lowering"),
        };
        Some(ins.atomic_rmw(types::I32, aligned, op, address, operand))
    }
}

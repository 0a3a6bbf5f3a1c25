//! Cold guards, emitted as a loop over the parts of a step.
//!
//! The special cases of a maths function are most of its code, so one copy of them saves compile time.

use cranelift_codegen::ir::{BlockArg, InstBuilder, types};
use rowforge_widen::Access;

use super::{LoweredValue, Lowering, Parts};
use crate::abi::LANE_ARRAY_BYTES;
use crate::vir::{NodeId, ScopeId};

impl Lowering<'_> {
    /// Emits the body of a guard that reads the varying `operands`. Returns the values of its
    /// `results`.
    pub fn emit_rolled_guard(
        &mut self,
        scope: ScopeId,
        operands: &[NodeId],
        results: &[NodeId],
    ) -> Vec<BlockArg> {
        let (part_count, bytes) = (self.part_count, self.schedule.width.bytes());
        let area = self.rolled_area;
        let rows = || (area..).step_by(LANE_ARRAY_BYTES);
        self.spill_all(operands.iter().copied(), (self.frame, area));
        let outside: Vec<_> =
            operands.iter().map(|&operand| std::mem::take(&mut self.values[operand])).collect();
        let [start, end] =
            [0, part_count * bytes].map(|bound| self.ins().iconst(types::I64, bound as i64));
        self.part_count = 1;
        self.emit_counted_loop(start, end, bytes, |this, distance| {
            let base = this.builder.ins().iadd(this.frame, distance);
            for (&operand, row) in operands.iter().zip(rows()) {
                let ty = this.part_type(operand);
                let vectors = Parts::from([this.load_operand(Access::Whole, ty, base, row)]);
                this.values[operand] = LoweredValue { vectors, ..LoweredValue::default() };
            }
            this.emit_items(scope, None);
            this.spill_all(results.iter().map(|&result| this.graph[result].input()), (base, area));
        });
        self.part_count = part_count;
        operands.iter().zip(outside).for_each(|(&operand, values)| self.values[operand] = values);
        let mut values = Vec::new();
        for (&result, row) in results.iter().zip(rows()) {
            let ty = self.part_type(result);
            let load = |part| {
                BlockArg::from(self.load_operand(Access::Whole, ty, self.frame, row + part * bytes))
            };
            values.extend((0..part_count).map(load));
        }
        values
    }
}

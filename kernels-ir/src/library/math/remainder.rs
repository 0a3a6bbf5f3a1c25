//! The `%` operator. On floats it calls the library, so it is defined here to keep the builders
//! independent of the library.

use std::ops;

use super::Function;
use crate::op::BinaryOp;
use crate::typed::{Number, Operand, Val, operators, with_builder};
use crate::{BuildError, Builder, Scalar, Value};

impl Builder {
    /// A binary operation. The operands have one type, except that a scalar is broadcast to a vector of
    /// that scalar type, and that a shift count may have any integer type. An integer division fails
    /// the launch where Rust's would panic.
    #[track_caller]
    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Result<Value, BuildError> {
        if op == BinaryOp::Rem && self.type_of(left)?.lane().is_some_and(Scalar::is_float) {
            return self.math(Function::Fmod, &[left, right]);
        }
        self.binary_primitive(op, left, right)
    }
}

operators! { binary, Number [i8 i16 i32 i64 u8 u16 u32 u64 isize usize f32 f64]:
    Rem rem RemAssign rem_assign Rem;
}

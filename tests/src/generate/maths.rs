//! Calls of the maths library. Signatures are found by probing, so new functions are tested too.

use std::sync::OnceLock;

use rowforge::math::{Function, Matrix};
use rowforge::{Builder, Element, Rgb565, Scalar, Type, f16};
use rowforge_ir::Value;
use rowforge_ir::kernel::{Stmt, walk};

use super::generator::{BuildResult, KernelGenerator};
use crate::Chooser;

/// The functions whose results depend on the sign or the payload of a NaN.
const NAN_OBSERVERS: [Function; 4] =
    [Function::Copysign, Function::IsSignNegative, Function::IsSignPositive, Function::ToF16];

#[derive(Clone)]
struct Signature {
    arguments: Vec<Type>,
    may_fault: bool,
}

impl Signature {
    /// The function's signature, if it takes a `first` and then `others`.
    fn probe(function: Function, first: &Type, others: &Type) -> BuildResult<Self> {
        let mut arguments = vec![others.clone(); function.parameters().len()];
        arguments[0] = first.clone();
        let mut b = Builder::new("probe");
        let param = |(name, ty): (&&str, &Type)| b.param(name, ty.clone());
        let values = function
            .parameters()
            .iter()
            .zip(&arguments)
            .map(param)
            .collect::<BuildResult<Vec<_>>>()?;
        b.math(function, &values)?;
        let mut may_fault = false;
        walk(&b.finish()?.body, &mut |stmt| may_fault |= matches!(stmt, Stmt::Check(_)));
        Ok(Self { arguments, may_fault })
    }

    fn all(function: Function) -> Vec<Self> {
        let others = [i32::ty(), u32::ty(), <[u32; 2]>::ty(), <[f32; 3]>::ty(), <[f32; 2]>::ty()];
        let shapes = [
            <[f32; 2]>::ty(),
            <[f32; 3]>::ty(),
            <[f32; 4]>::ty(),
            <[f64; 3]>::ty(),
            <[u8; 3]>::ty(),
            <[u8; 4]>::ty(),
            <[i16; 2]>::ty(),
            <[u32; 4]>::ty(),
            f16::ty(),
            Rgb565::ty(),
            Matrix::<2>::ty(),
            Matrix::<3>::ty(),
            Matrix::<4>::ty(),
        ];
        let probe = |first: Type| {
            [&first]
                .into_iter()
                .chain(&others)
                .find_map(|others| Self::probe(function, &first, others).ok())
        };
        Scalar::ALL.map(Type::from).into_iter().chain(shapes).filter_map(probe).collect()
    }
}

impl KernelGenerator<'_> {
    /// The result of some function, of any type.
    pub fn maths(&mut self, depth: u32) -> BuildResult {
        static SIGNATURES: [OnceLock<Vec<Signature>>; Function::ALL.len()] =
            [const { OnceLock::new() }; _];
        let index = self.up_to(Function::ALL.len() - 1);
        let function = Function::ALL[index];
        let all = SIGNATURES[index].get_or_init(|| Signature::all(function));
        assert!(!all.is_empty(), "no arguments are known for {function}");
        let is_usual = |signature: &&Signature| match signature.arguments[0] {
            Type::Scalar(scalar) => scalar == Scalar::F32 || self.number_types.contains(&scalar),
            _ => false,
        };
        let usual: Vec<_> = all.iter().filter(is_usual).cloned().collect();
        let is_any = self.one_in(8) || usual.is_empty();
        let signature = self.pick(if is_any { all } else { &usual });
        let arguments = signature.arguments.iter().map(|ty| self.value(ty, depth));
        let arguments = arguments.collect::<BuildResult<Vec<_>>>()?;
        if signature.may_fault && self.features.faults == 0 {
            return Ok(arguments[0]);
        }
        self.call_maths(function, &arguments)
    }

    pub fn call_maths(&mut self, function: Function, arguments: &[Value]) -> BuildResult {
        let mut arguments = arguments.to_vec();
        for argument in arguments.iter_mut().filter(|_| NAN_OBSERVERS.contains(&function)) {
            *argument = self.without_nan(*argument)?;
        }
        self.next_source_line();
        self.b.math(function, &arguments)
    }
}

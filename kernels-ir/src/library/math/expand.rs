//! Checks the arguments of a [`Function`], and adds its body to a kernel.

use super::Function;
use super::definition::{FunctionBody, FunctionDefinition, VectorResult};
use super::num::{Accuracy, Num};
use crate::core::error::{UnknownFunction, expect_count, unsupported};
use crate::core::verify::check_limit;
use crate::limits::MAX_VALUE_SCALARS;
use crate::typed::{library, with_builder};
use crate::{BuildError, BuildErrorKind, Builder, Scalar, Type, Value};

impl Builder {
    /// Calls a function of the [maths library](crate::math), at the current precision. If any argument
    /// is a vector, scalar arguments are broadcast to its lanes.
    #[track_caller]
    pub fn math(&mut self, function: Function, arguments: &[Value]) -> Result<Value, BuildError> {
        self.with_caller_site(|b| b.expand(function.definition(), arguments))
    }

    /// [`math`](Self::math), with the function that has this name.
    #[track_caller]
    pub fn math_named(&mut self, name: &str, arguments: &[Value]) -> Result<Value, BuildError> {
        self.with_caller_site(|b| {
            let function = name
                .parse()
                .map_err(|unknown: UnknownFunction| b.error_at_current_site(unknown.into()))?;
            b.math(function, arguments)
        })
    }

    fn expand(
        &mut self,
        function: FunctionDefinition,
        arguments: &[Value],
    ) -> Result<Value, BuildError> {
        expect_count("arguments", function.parameters.len(), arguments.len())
            .map_err(|kind| self.error_at_current_site(kind))?;
        let first = self.type_of(arguments[0])?;
        let unsupported_error =
            |b: &Self| b.error_at_current_site(unsupported(function.name, &first));
        match function.body {
            FunctionBody::Lanewise { accepts, scalars, is_native, lane } => {
                let scalar = first
                    .lane()
                    .filter(|&scalar| accepts(scalar))
                    .ok_or_else(|| unsupported_error(self))?;
                let scalars = scalars.iter().map(|fixed| fixed.unwrap_or(scalar));
                let (shape, operands) = self.broadcast_operands(&function, arguments, scalars)?;
                let lane_operands =
                    |index| operands.iter().map(|lanes| lanes[index]).collect::<Vec<Num>>();
                self.emit_in_library(scalar, is_native, |accuracy| {
                    compose_lanes(
                        &shape,
                        (0..shape.leaf_count())
                            .map(|i| lane(&lane_operands(i), accuracy))
                            .collect(),
                    )
                })
            }
            FunctionBody::Vectors { accepts, is_native, whole } => {
                let scalar =
                    first.lane().filter(|scalar| scalar.is_float() && accepts(first.leaf_count()));
                let scalar = scalar.ok_or_else(|| unsupported_error(self))?;
                let (shape, operands) =
                    self.broadcast_operands(&function, arguments, std::iter::repeat(scalar))?;
                self.emit_in_library(scalar, is_native, |accuracy| {
                    match whole(&operands, accuracy) {
                        VectorResult::One(result) => result.value,
                        VectorResult::Each(lanes) => compose_lanes(&shape, lanes),
                    }
                })
            }
            FunctionBody::Typed(body) => {
                self.typed(|| body(&first, arguments))?.ok_or_else(|| unsupported_error(self))
            }
        }
    }

    /// The type of the first vector in `arguments`, and each argument broadcast to its lanes.
    fn broadcast_operands(
        &mut self,
        function: &FunctionDefinition,
        arguments: &[Value],
        scalars: impl Iterator<Item = Scalar>,
    ) -> Result<(Type, Vec<Vec<Num>>), BuildError> {
        let types = arguments.iter().map(|&value| self.type_of(value));
        let types = types.collect::<Result<Vec<_>, _>>()?;
        let shape = types.iter().find(|ty| matches!(ty, Type::Vector(..))).unwrap_or(&types[0]);
        let len = shape.leaf_count();
        check_limit(len, MAX_VALUE_SCALARS, "scalars in one value")
            .map_err(|kind| self.error_at_current_site(kind))?;
        let mut operands = Vec::new();
        for (index, ((&value, found), ty)) in arguments.iter().zip(&types).zip(scalars).enumerate()
        {
            let expected = shape.with_lane(ty);
            operands.push(if *found == ty.into() {
                vec![Num { value, ty }; len]
            } else if *found == expected {
                let lane = |lane| Ok(Num { value: self.part(value, lane)?, ty });
                (0..len).map(lane).collect::<Result<_, BuildError>>()?
            } else {
                let what = format!("`{}` of {}", function.parameters[index], function.name);
                let found = found.clone();
                return Err(self.error_at_current_site(BuildErrorKind::TypeMismatch {
                    what,
                    expected,
                    found,
                }));
            });
        }
        Ok((shape.clone(), operands))
    }

    fn emit_in_library(
        &mut self,
        scalar: Scalar,
        is_native: bool,
        body: impl FnOnce(Accuracy) -> Value,
    ) -> Result<Value, BuildError> {
        let accuracy = match Accuracy::new(scalar, self.precision()) {
            Accuracy::Full | Accuracy::Relaxed if is_native => Accuracy::Native,
            accuracy => accuracy,
        };
        self.typed(|| library(|_| body(accuracy)))
    }
}

fn compose_lanes(shape: &Type, lanes: Vec<Num>) -> Value {
    let values: Vec<Value> = lanes.iter().map(|lane| lane.value).collect();
    match shape {
        Type::Scalar(_) => values[0],
        _ => with_builder(|b| b.compose(shape.with_lane(lanes[0].ty), &values)),
    }
}

//! Calls from the dynamic builder.

use rowforge::math::{Function, Matrix};
use rowforge::{
    BinaryOp, BuildError, BuildErrorKind, Builder, Element, FaultKind, Kernel, Precision, Rgb565,
    Scalar, Type,
};
use rowforge_ir::interpret;

/// A kernel that passes its inputs to the function with this name.
fn build_call(name: &str, types: &[Type], precision: Precision) -> Result<Kernel, BuildError> {
    let mut b = Builder::new(name);
    b.set_precision(precision);
    let inputs =
        types.iter().enumerate().map(|(index, ty)| b.input(&format!("in{index}"), ty.clone()));
    let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
    b.math_named(name, &inputs)?;
    b.finish()
}

#[test]
fn every_function_accepts_some_types_and_rejects_the_others_with_an_error() {
    let types = [
        f32::ty(),
        i32::ty(),
        u32::ty(),
        bool::ty(),
        Rgb565::ty(),
        Matrix::<3>::ty(),
        <[f32; 3]>::ty(),
        <[u8; 3]>::ty(),
        <[u8; 4]>::ty(),
        <[u32; 2]>::ty(),
        <[u32; 4]>::ty(),
    ];
    for &function in Function::ALL {
        assert_eq!(function.name().parse(), Ok(function));
        let mut accepted = 0;
        for (first, others) in
            types.iter().flat_map(|first| types.iter().map(move |others| (first, others)))
        {
            let mut arguments = vec![others.clone(); function.parameters().len()];
            arguments[0] = first.clone();
            match build_call(function.name(), &arguments, Precision::Relaxed)
                .map_err(|error| *error.kind)
            {
                Ok(kernel) => {
                    accepted += 1;
                    let is_narrow = kernel.values.values().all(|value| value.ty.size() <= 4);
                    assert!(
                        is_narrow || function.name().ends_with("wide"),
                        "{function} uses 64 bits"
                    );
                }
                Err(BuildErrorKind::TypeMismatch { .. } | BuildErrorKind::Unsupported { .. }) => {}
                Err(other) => panic!("{function} of {first} and {others}: {other}"),
            }
        }
        assert!(accepted > 0, "{function} accepts no argument types");
    }
}

#[test]
fn build_errors_report_the_call_site() {
    let message = |name, types: &[Type]| {
        let error = build_call(name, types, Precision::Full).unwrap_err();
        assert!(error.site.unwrap().to_string().contains("dynamic.rs"));
        error.kind.to_string()
    };
    assert_eq!(message("sine", &[f32::ty()]), "there is no function \"sine\"");
    assert_eq!(message("powf", &[f32::ty()]), "expected 2 arguments, but got 1");
    assert_eq!(message("exp", &[i32::ty()]), "exp is not defined for i32");
    assert_eq!(message("cross", &[f32::ty(), f32::ty()]), "cross is not defined for f32");
    assert_eq!(
        message("powi", &[f32::ty(), f32::ty()]),
        "`exponent` of powi must be i32, but is f32"
    );
    assert_eq!(
        message("atan2", &[<[f32; 2]>::ty(), <[f32; 3]>::ty()]),
        "`x` of atan2 must be [f32; 2], but is [f32; 3]"
    );
}

#[test]
fn the_remainder_operator_takes_floats() -> Result<(), Box<dyn std::error::Error>> {
    let mut b = Builder::new("wrap");
    let (angles, turn) = (b.input("in", Type::Vector(Scalar::F32, 2))?, b.constant(360.0f32)?);
    assert!(b.math(Function::CountOnes, &[angles]).is_err());
    let wrapped = b.binary(BinaryOp::Rem, angles, turn)?;
    b.output("out", wrapped)?;
    let wrapped: [f32; 2] = interpret::apply(&b.finish()?, [725.0f32, -1e30])?;
    assert_eq!(wrapped, [5.0, -1e30 % 360.0]);
    Ok(())
}

#[test]
fn faults_inside_the_library_report_the_call_site() {
    let kernel =
        Kernel::build("k", |k| k.output("out", k.input::<i32>("in").rem_euclid(0))).unwrap();
    let Err(interpret::ApplyError::Fault(fault)) = interpret::apply::<i32, i32>(&kernel, 1) else {
        panic!("expected a fault");
    };
    assert_eq!(fault.kind, FaultKind::DivisionByZero);
    assert!(fault.site.to_string().contains("dynamic.rs"), "{fault}");
}

//! Building and fusing under a floating-point mode that the host has changed.

use std::hint::black_box;

use rowforge::math::Function;
use rowforge::prelude::*;
use rowforge::{BuildError, Builder, Result, Scalar};
use rowforge_ir::interpret::apply;
use rowforge_tests::float_mode::{MXCSR_FTZ_DAZ_TRUNCATE, swap};

/// Runs `body` with flush-to-zero and round-toward-zero, and checks that it leaves them set.
fn with_host_mode<T>(body: impl FnOnce() -> T) -> T {
    // SAFETY: `body` leaves all float arithmetic to the library, which switches to the default mode.
    let default_mode = unsafe { swap(MXCSR_FTZ_DAZ_TRUNCATE) };
    let result = black_box(body)();
    // SAFETY: this restores the mode that the thread started with.
    assert_eq!(unsafe { swap(default_mode) }, MXCSR_FTZ_DAZ_TRUNCATE);
    result
}

#[test]
fn the_dynamic_builder_rounds_constants_to_nearest() -> Result<(), BuildError> {
    let kernel = with_host_mode(|| {
        let mut b = Builder::new("constants");
        b.input("in", Scalar::U8)?;
        let (integer, double) = (b.constant(u32::MAX)?, b.constant(1e-40f64)?);
        let parts = [
            b.number(Scalar::F32, 0.1)?,
            b.cast(integer, Scalar::F32)?,
            b.cast(double, Scalar::F32)?,
        ];
        let result = b.compose(<[f32; 3]>::ty(), &parts)?;
        b.output("out", result)?;
        b.finish()
    })?;
    assert_eq!(apply(&kernel, 0u8), Ok([0.1f32, 4_294_967_296.0, 1e-40]));
    Ok(())
}

#[test]
fn every_maths_function_expands_to_the_same_ir() {
    let mut built_count = 0;
    for &function in Function::ALL {
        for (ty, argument_count) in
            [Scalar::F32, Scalar::F64].into_iter().flat_map(|ty| [1, 2, 3].map(|count| (ty, count)))
        {
            let build = || {
                let mut b = Builder::new("subject");
                let mut arguments = vec![b.input("in", ty)?];
                arguments.resize(argument_count, b.number(ty, 0.1)?);
                let result = b.math(function, &arguments)?;
                b.output("out", result)?;
                b.finish()
            };
            let expected = build();
            built_count += usize::from(expected.is_ok());
            assert!(with_host_mode(build) == expected, "{function:?} on {ty}");
        }
    }
    assert!(built_count > 100, "{built_count}");
}

#[test]
fn typed_kernels_reductions_and_scripts_are_the_same() {
    let formula =
        |x: Val<f32>| (x + Val::new(0.1f64).cast::<f32>()).powf(0.3) * (black_box(1.0f32) / 3.0);
    let build = || {
        let mut script = Script::builder("subject");
        script.add_kernel(Kernel::build("a", |k| k.output("out", formula(k.input("in")))).unwrap());
        script.add_reduction(Reduction::fold("b", 0.0f32, |a, b| a + formula(b)).unwrap());
        script.kernel("c", |k| k.output("out", formula(k.input("in"))));
        script.finish().unwrap()
    };
    assert!(with_host_mode(build) == build());
}

#[test]
fn a_fused_stencil_computes_its_offset_in_the_default_mode() -> Result<()> {
    // The product rounds to 7 in the default mode, and truncates to just below 7.
    let (factor, expected_offset) = (0.7f32, 7);
    let producer = Kernel::build("producer", |k| {
        let cell = Var::new(k.input::<i32>("in"));
        flow::for_(0, 100, |_, _| cell.update(|cell| cell + 1));
        k.output("out", cell.get());
    })?;
    let reader = Kernel::build("reader", |k| {
        let offset = (k.param::<f32>("factor") * 10.0).cast::<i32>();
        k.output("out", k.gather::<i32, 1>("cells").read_edge(k.x() + offset, Edge::Clamp));
    })?;
    let (input, mut output): (Vec<i32>, _) = ((0..1000).collect(), vec![0; 1000]);
    with_host_mode(|| {
        let mut group = Group::new("subject");
        let source = group.input::<i32>("in");
        let cells = group.call(&producer, [source]).result();
        let result = group.call(&reader, [cells]).set("factor", factor).result();
        group.output("out", result);
        Context::new()?
            .load_group(&group)?
            .launch()
            .range(rowforge::Axis::X, 0..500)
            .run(&input, &mut output)
    })?;
    assert!((0..500).map(|x| x + expected_offset + 100).eq(output[..500].iter().copied()));
    Ok(())
}

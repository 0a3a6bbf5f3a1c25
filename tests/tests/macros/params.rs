//! The typed parameters of a kernel or a reduction outside a script.

use rowforge::prelude::*;
use rowforge::typed::Number;
use rowforge::{Error, Result};

#[derive(Clone, Copy, Element)]
#[repr(C)]
struct Offset {
    x: f32,
}

#[kernel(params = Affine, precision = full)]
fn affine(
    x: f32,
    r#gain: Uniform<f32>,
    offset: Uniform<Offset>,
    [low, high]: Uniform<[u8; 2]>,
) -> f32 {
    (gain * x + offset.x).clamp(low as f32, high as f32)
}

#[allow(clippy::multiple_bound_locations, reason = "the macro must handle both locations")]
#[kernel(params = Scale)]
fn scale<T, U: Number, const N: usize>(x: T, _other: U, factors: Uniform<[T; N]>) -> T
where
    T: Number,
    U: Copy,
{
    x * factors[N - 1]
}

#[test]
fn a_struct_sets_every_parameter_of_a_kernel() -> Result<()> {
    let (mut launch, mut output) = (Context::new()?.load(&affine()?)?.launch(), [0.0f32; 2]);
    let params = Affine { gain: 3.0, offset: Offset { x: 0.5 }, argument3: [0, 100] };
    launch.set_params(params)?.run(&[1.0f32, 50.0], &mut output)?;
    assert_eq!(output, [3.5, 100.0]);

    launch.set("gain", 1.0f32)?.run(&[1.0f32, 50.0], &mut output)?;
    assert_eq!(output, [1.5, 50.5]);
    Ok(())
}

#[test]
fn a_struct_sets_the_parameters_of_a_reduction() -> Result<()> {
    #[reduction(params = Threshold, combine = |count, other| *count += other)]
    fn count_above(count: &mut u32, x: f32, threshold: Uniform<f32>) {
        *count += (x > threshold) as u32;
    }

    let mut launch = Context::new()?.load_reduction(&count_above()?)?.launch();
    let params = Threshold { threshold: 1.5 };
    assert_eq!(launch.set_params(params)?.run::<u32>(&[1.0f32, 2.0, 3.0])?, 2);
    assert_eq!(format!("{params:?}"), "Threshold { threshold: 1.5 }");
    Ok(())
}

#[test]
fn a_struct_has_the_generic_parameters_that_its_fields_use() -> Result<()> {
    let (mut launch, mut output) =
        (Context::new()?.load(&scale::<i16, u8, 2>()?)?.launch(), [0i16]);
    launch.set_params(Scale::<i16, 2> { factors: [0, -3] })?.run((&[5i16], &[0u8]), &mut output)?;
    assert_eq!(output, [-15]);
    Ok(())
}

#[test]
fn the_struct_of_another_kernel_is_an_error() -> Result<()> {
    let mut launch = Context::new()?.load(&affine()?)?.launch();
    let error = launch.set_params(Scale { factors: [1u8] }).expect_err("`affine` has no `factors`");
    assert!(matches!(error, Error::UnknownName { .. }), "{error}");
    Ok(())
}

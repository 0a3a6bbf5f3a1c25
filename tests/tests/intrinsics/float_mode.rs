//! Results do not depend on the calling thread's rounding mode or flush-to-zero setting.

use image::{GrayImage, ImageBuffer, Luma};
use rowforge::intrinsics::*;
use rowforge::{Context, Edge, Element, Result};
use rowforge_tests::float_mode::{self, MXCSR_FTZ_DAZ_TRUNCATE};

use crate::calls::IntrinsicCall;
use crate::test_image::*;

const SUBNORMAL: f32 = f32::from_bits(1 << 20);
/// Round toward positive infinity, with every exception masked.
const MXCSR_ROUND_UP: u32 = 0x5f80;

/// Checks that `run`, which must do no float arithmetic itself, has one result in every mode.
#[track_caller]
fn assert_independent_of_mode<T: PartialEq>(description: &str, run: impl Fn(&Context) -> T) {
    let expected = run(&Context::new().unwrap());
    for mode in [MXCSR_FTZ_DAZ_TRUNCATE, MXCSR_ROUND_UP] {
        let context = Context::new().unwrap();
        // SAFETY: until the second swap, only the library computes with floats.
        let (actual, mode_after) = unsafe {
            let original = float_mode::swap(mode);
            (run(&context), float_mode::swap(original))
        };
        assert!(actual == expected, "{description} under MXCSR {mode:#x}");
        assert_eq!(mode_after, mode, "{description} changed the mode");
    }
}

#[test]
fn calls_are_independent_of_the_float_mode() {
    let calls: [(&str, IntrinsicCall); 9] = [
        ("blur", |ops, a, b| ops.blur(a, b, 4.3)),
        ("wrapped blur", |ops, a, b| ops.blur(a, b, Blur::new(900.7).edge(Edge::Wrap))),
        ("subnormal radius", |ops, a, b| ops.blur(a, b, SUBNORMAL)),
        ("convolve", |ops, a, b| ops.convolve(a, b, Convolve::<3>::BOX)),
        ("subnormal tap", |ops, a, b| ops.convolve(a, b, [[SUBNORMAL; 3]; 3])),
        ("resize", |ops, a, b| ops.resize(a.rect(0..31, 0..7)?, b, Resize::BICUBIC)),
        ("antialias", |ops, a, b| ops.resize(a, b.rect(0..13, 0..3)?, Resize::default())),
        ("blend", |ops, a, b| ops.blend(a, b, Blend::SrcAtop)),
        ("premultiply", |ops, a, b| ops.alpha(a, b, Alpha::Premultiply)),
    ];
    for format in [get_format::<[u8; 4]>(), get_format::<[u16; 4]>(), get_format::<[f32; 4]>()] {
        let (input, initial) =
            (TestImage::random(&format, [39, 9], 1), TestImage::random(&format, [39, 9], 2));
        for (name, call) in calls {
            assert_independent_of_mode(name, |context| {
                let mut output = initial.clone();
                call(&context.intrinsics(), input.view(), output.view_mut()).unwrap();
                output.bytes
            });
        }
    }
}

#[test]
fn folded_matrices_and_validation_are_independent_of_the_float_mode() {
    let grey = GrayImage::from_fn(256, 1, |x, _| Luma([x as u8]));
    assert_independent_of_mode("color_matrix", |context| {
        let mut output = ImageBuffer::<Luma<f32>, _>::new(256, 1);
        context.intrinsics().color_matrix(&grey, &mut output, &ColorMatrix::RGB_TO_YUV).unwrap();
        Vec::from_iter(output.iter().map(|level| level.to_bits()))
    });
    assert_independent_of_mode("a negative weight", |context| {
        context.intrinsics().histogram_dot(&grey, [const { -SUBNORMAL }; 4]).is_err()
    });
}

#[test]
fn blur_scripts_are_independent_of_the_float_mode() {
    assert_independent_of_mode("the weights", |context| -> Result<_> {
        let script = context.load_script(&Blur::new(9.3).script(&f32::ty())?)?;
        let get_weights =
            || Ok::<_, rowforge::Error>(script.get::<[f32; 64]>("weights_x")?.map(f32::to_bits));
        let initial = get_weights()?;
        Blur::set_radius(&script, 7.7)?;
        Ok([initial, get_weights()?])
    });
}

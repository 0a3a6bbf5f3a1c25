//! Extreme floats: finite input gives finite output, and a tap of weight zero has no effect.

use rowforge::intrinsics::*;
use rowforge::{AnyView, Edge, Result, View, f16};
use rowforge_tests::formulas::{catmull_rom, triangle};

use crate::calls::IntrinsicCall;
use crate::test_image::*;

const NON_FINITE: [f64; 3] = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
type FilterCurve = fn(f64) -> f64;
const RESIZES: [(Resize, FilterCurve, bool); 4] = [
    (Resize::BICUBIC, catmull_rom, false),
    (Resize::BILINEAR, triangle, false),
    (Resize::BICUBIC.antialiased(), catmull_rom, true),
    (Resize::BILINEAR.antialiased(), triangle, true),
];

fn create_image(
    format: &TestFormat,
    size: [usize; 2],
    get_level: impl Fn(usize) -> f64,
) -> TestImage {
    let mut levels = (0..).map(get_level);
    TestImage::from_fn(format, size, || [levels.next().unwrap(); 4])
}

/// Runs `call` at the widest vectors only, since the bits of a NaN may differ between back ends.
fn run(
    input: &TestImage,
    size: [usize; 2],
    call: impl Fn(&Intrinsics, AnyView<'_>, rowforge::AnyViewMut<'_>) -> Result<()>,
) -> TestImage {
    let mut output = TestImage::random(&input.format, size, 1);
    call(&create_widest_intrinsics(), input.view(), output.view_mut()).unwrap();
    output
}

#[test]
fn the_greatest_floats_do_not_overflow() {
    let max = f64::from(f32::MAX);
    for levels in [[100.0, -max, 100.0], [max, -max, max], [-max, max, -max]] {
        for size in [[3, 1], [1, 3]] {
            let input = create_image(&get_format::<f32>(), size, |index| levels[index]);
            for radius in [1.0, 70.0, 2000.0] {
                run(&input, size, |ops, a, b| ops.blur(a, b, radius)).assert_near(
                    "blur",
                    TOLERANCE * max,
                    |position| {
                        input.with_image(|image| image.blur(position, radius.into(), Edge::Clamp))
                    },
                );
            }
            run(&input, size, |ops, a, b| ops.convolve(a, b, Convolve::<3>::BOX)).assert_near(
                "box",
                TOLERANCE * max,
                |position| {
                    input.with_image(|image| {
                        image.convolve(position, &[[1.0 / 9.0; 3]; 3], Edge::Clamp)
                    })
                },
            );
            for (resize, curve, is_antialiased) in RESIZES {
                let size = size.map(|len| len.min(2));
                run(&input, size, |ops, a, b| ops.resize(a, b, resize)).assert_near(
                    "resize",
                    TOLERANCE * max,
                    |position| {
                        input
                            .with_image(|image| image.resize(position, size, curve, is_antialiased))
                    },
                );
            }
        }
    }
    let input =
        create_image(
            &get_format::<f32>(),
            [999, 1],
            |index| if index % 2 == 0 { max } else { -max / 2.0 },
        );
    run(&input, [3, 1], |ops, a, b| ops.resize(a, b, Resize::default())).assert_near(
        "a reduction",
        TOLERANCE * max,
        |position| input.with_image(|image| image.resize(position, [3, 1], catmull_rom, true)),
    );
}

#[test]
fn flat_images_of_extreme_levels_stay_flat() {
    let extremes = [f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, f32::from_bits(13)];
    for format in [get_format::<f32>(), get_format::<f16>()] {
        for level in extremes.map(f64::from) {
            let create_flat = |size| create_image(&format, size, |_| level);
            let input = create_flat([600, 12]);
            for (resize, ..) in RESIZES {
                for size in [[300, 6], [200, 4], [2, 5], [250, 7], [1800, 13]] {
                    let output = run(&input, size, |ops, a, b| ops.resize(a, b, resize));
                    assert!(
                        output.bytes == create_flat(size).bytes,
                        "{resize:?} of {level} to {size:?}"
                    );
                }
            }
            let filters: [IntrinsicCall; 3] = [
                |ops, a, b| ops.blur(a, b, 3.0),
                |ops, a, b| ops.convolve(a, b, Convolve::<5>::BOX),
                |ops, a, b| ops.convolve(a, b, [[0.0, 0.1, 0.0], [0.1, 0.6, 0.1], [0.0, 0.1, 0.0]]),
            ];
            for (index, call) in filters.into_iter().enumerate() {
                assert!(
                    run(&input, input.size, call).bytes == input.bytes,
                    "filter {index} of {level}"
                );
            }
        }
    }
}

#[test]
fn a_resize_propagates_a_non_finite_pixel_only_through_positive_weights() {
    for format in [get_format::<f32>(), get_format::<f16>()] {
        for (level, (resize, curve, is_antialiased)) in
            NON_FINITE.into_iter().flat_map(|level| RESIZES.map(|resize| (level, resize)))
        {
            // At each of these ratios, some taps are exactly on a zero of the filter.
            for (from, to) in [(15, 45), (15, 5), (15, 9), (15, 21), (15, 15)] {
                for orient in [|len| [len, 1], |len| [1, len]] {
                    for index in 5..10 {
                        let create_input = |level| {
                            create_image(&format, orient(from), |other| {
                                if other == index { level } else { 0.0 }
                            })
                        };
                        let (impulse, output) = (
                            create_input(1.0),
                            run(&create_input(level), orient(to), |ops, a, b| {
                                ops.resize(a, b, resize)
                            }),
                        );
                        for position in output.positions() {
                            let weight = impulse.with_image(|image| {
                                image.resize(position, orient(to), curve, is_antialiased)
                            })[0];
                            let (actual, expected) =
                                (output.get(position)[0], if weight > 1e-12 { level } else { 0.0 });
                            assert_eq!(
                                actual.to_string(),
                                expected.to_string(),
                                "{resize:?} of pixel {index} to {position:?} of {to}"
                            );
                        }
                    }
                }
            }
        }
    }
}

#[test]
fn a_zero_coefficient_ignores_a_non_finite_pixel() -> Result<()> {
    for format in [get_format::<f32>(), get_format::<f16>()] {
        for level in NON_FINITE {
            // Only the centre of this 3x3 image is not finite.
            let input = create_image(&format, [3, 3], |index| if index == 4 { level } else { 0.5 });
            let corners = [[0.25, 0.0, 0.25], [0.0; 3], [0.25, 0.0, 0.25]];
            let output = run(&input, [3, 3], |ops, a, b| ops.convolve(a, b, corners));
            assert_eq!([[1, 0], [1, 1], [0, 1]].map(|position| output.get(position)[0]), [0.5; 3]);

            let script = CONTEXTS[0].load_script(&Convolve::<3>::BOX.script(&format.ty)?)?;
            script.set("coefficients", corners)?;
            let output = run(&input, [3, 3], |_, a, b| script.kernel("apply")?.run(a, b));
            assert_eq!(output.get([1, 1])[0], 0.5);
        }
    }
    Ok(())
}

#[test]
fn each_pattern_of_zero_coefficients_gets_its_own_kernel() {
    fn check_zero_at<const N: usize>(tap: usize) {
        let mut rows = [[0.0625; N]; N];
        rows.as_flattened_mut()[tap] = 0.0;
        let get_level = |index| if index == tap { f64::NAN } else { index as f64 };
        let input = create_image(&get_format::<f32>(), [N, N], get_level);
        let output = run(&input, [N, N], |ops, a, b| ops.convolve(a, b, rows));
        let sum: usize = (0..N * N).filter(|&index| index != tap).sum();
        assert_eq!(output.get([N / 2; 2])[0], sum as f64 * 0.0625, "tap {tap} of {N}x{N}");
    }
    (0..9).for_each(check_zero_at::<3>);
    (0..25).for_each(check_zero_at::<5>);
}

#[test]
fn a_zero_weight_in_a_blur_script_ignores_a_non_finite_pixel() -> Result<()> {
    let script = CONTEXTS[0].load_script(&Blur::new(2.0).script(&get_format::<f32>().ty)?)?;
    script.set(
        "weights_y",
        std::array::from_fn::<f32, 64, _>(|index| if index == 0 { 1.0 } else { 0.0 }),
    )?;
    let mut output = rowforge::Allocation::<[f32; 1]>::new((1, 3))?;
    script.kernel("vertical")?.run(View::new(&[1.0, f32::INFINITY, 2.0], (1, 3))?, &mut output)?;
    assert_eq!(output.as_slice(), [[1.0], [f32::INFINITY], [2.0]]);
    Ok(())
}

#[test]
fn a_non_finite_channel_does_not_reach_the_others() {
    for format in [get_format::<[f32; 4]>(), get_format::<[f16; 4]>()] {
        for level in NON_FINITE {
            let input = TestImage::from_fn(&format, [5, 1], || [level, 0.25, 0.5, 0.0]);
            let output =
                run(&input, [5, 1], |ops, a, b| ops.color_matrix(a, b, &ColorMatrix::IDENTITY));
            assert_eq!(format!("{:?}", output.get([4, 0])), format!("{:?}", input.get([4, 0])));
            let output = run(&input, [5, 1], |ops, a, b| ops.alpha(a, b, Alpha::Premultiply));
            assert_eq!(output.get([4, 0]), [0.0; 4]);

            let (opaque, mut covered) = (TestImage::from_fn(&format, [5, 1], || [1.0; 4]), input);
            create_widest_intrinsics()
                .blend(opaque.view(), covered.view_mut(), Blend::SrcOver)
                .unwrap();
            assert!(covered.bytes == opaque.bytes, "{level} under an opaque source");
        }
    }
}

#[test]
fn a_level_on_a_grid_point_ignores_the_other_cells_of_a_cube() -> Result<()> {
    let bytes = Vec::from_iter((0..16).map(|index| [17 * index as u8; 3]));
    for level in NON_FINITE.into_iter().chain([f32::MIN.into()]) {
        // Only the diagonal of the cube holds ordinary levels.
        let get_cell =
            |index| if index % (1 + 16 + 256) == 0 { [0.2f32; 3] } else { [level as f32; 3] };
        let (cells, mut image) = (Vec::from_iter((0..4096).map(get_cell)), bytes.clone());
        create_widest_intrinsics()
            .lut3d_in_place(rowforge::ViewMut::new(&mut image, 16)?, View::new(&cells, [16; 3])?)?;
        assert_eq!(image, [[51; 3]; 16], "{level}");
    }
    let mut image = [[0.5f32; 3]];
    for (low, high, expected) in
        [(f32::INFINITY, f32::INFINITY, f32::INFINITY), (f32::MIN, f32::MAX, 0.0)]
    {
        let cube = [[[low; 3], [high; 3]]; 4];
        create_widest_intrinsics().lut3d(
            View::new(&[[0.5f32; 3]], 1)?,
            rowforge::ViewMut::new(&mut image, 1)?,
            View::new(cube.as_flattened(), [2; 3])?,
        )?;
        assert_eq!(image, [[expected; 3]]);
    }
    Ok(())
}

//! Resizing.

use rowforge::intrinsics::Resize;
use rowforge::{Allocation, Result, View};
use rowforge_tests::formulas::{catmull_rom, triangle};

use crate::test_image::*;

/// Between the passes, bytes with several channels are rounded to 1/128 of a level.
const BYTE_TOLERANCE: f64 = 3e-5;

type Method = (Resize, fn(f64) -> f64, bool);

const METHODS: [Method; 4] = [
    (Resize::BICUBIC, catmull_rom, false),
    (Resize::BILINEAR, triangle, false),
    (Resize::BICUBIC.antialiased(), catmull_rom, true),
    (Resize::BILINEAR.antialiased(), triangle, true),
];

fn run_resize(input: &TestImage, size: [usize; 2], resize: Resize) -> TestImage {
    TestImage::output(&input.format, size, |ops, out| ops.resize(input.view(), out, resize))
}

fn check_resize(input: &TestImage, size: [usize; 2], (resize, curve, is_antialiased): Method) {
    let tolerance = if input.format.sample == TestSample::U8 { BYTE_TOLERANCE } else { TOLERANCE };
    let description = format!("{resize:?} from {:?}", input.size);
    run_resize(input, size, resize).assert_near(&description, tolerance, |position| {
        input.with_image(|image| image.resize(position, size, curve, is_antialiased))
    });
}

#[test]
fn every_element_type_is_reduced_enlarged_and_halved() {
    for format in create_formats() {
        let input = TestImage::random(&format, [74, 6], 1);
        [[35, 5], [99, 7], [37, 3]]
            .into_iter()
            .for_each(|size| check_resize(&input, size, METHODS[0]));
    }
}

#[test]
fn every_method_follows_its_formula_at_any_ratio() {
    let sizes = [[1, 1], [1, 9], [21, 3], [42, 6], [63, 9], [84, 12], [42, 5], [5, 31], [131, 2]];
    for format in [get_format::<[u8; 4]>(), get_format::<f32>()] {
        for (seed, from) in (0..).zip(sizes) {
            let input = TestImage::random(&format, from, seed);
            for method in METHODS {
                sizes.into_iter().for_each(|to| check_resize(&input, to, method));
            }
        }
    }
}

#[test]
fn the_position_error_is_independent_of_axis_and_size() {
    for (from, to) in [(20_000, 19_999), (20_011, 13_001), (9_973, 30_011)] {
        for orient in [|len| [len, 1], |len| [1, len]] {
            let input = TestImage::random(&get_format::<f32>(), orient(from), 1);
            METHODS.into_iter().for_each(|method| check_resize(&input, orient(to), method));
        }
    }
}

#[test]
fn positions_are_exact_in_a_very_wide_image() -> Result<()> {
    // The product of the two widths exceeds 2^32 by far.
    let (input, width) = (TestImage::random(&get_format::<f32>(), [1_000_003, 1], 1), 40_000_003);
    let (mut output, columns) = (Allocation::<f32>::new(width)?, width - 500..width);
    create_widest_intrinsics().within(columns.clone(), 0..1).resize(
        input.view(),
        &mut output,
        Resize::BILINEAR,
    )?;
    for x in columns {
        let expected =
            input.with_image(|image| image.resize([x, 0], [width, 1], triangle, false))[0];
        assert!((f64::from(output.as_slice()[x]) - expected).abs() < TOLERANCE, "column {x}");
    }
    Ok(())
}

#[test]
fn a_million_pixels_are_averaged_as_accurately_as_a_few() {
    for format in
        [get_format::<u8>(), get_format::<[u8; 4]>(), get_format::<[u16; 1]>(), get_format::<f32>()]
    {
        for size in [[1_000_000, 1], [1, 1_000_000]] {
            let flat = TestImage::from_fn(&format, size, || [220.0 / 255.0; 4]);
            // The first pixels differ from the rest, so that differences from any one are biased.
            let mut levels = (0..).map(|index| [if index < 500_100 { 0.1 } else { 0.863 }; 4]);
            let step = TestImage::from_fn(&format, size, || levels.next().unwrap());
            for (resize, curve, _) in &METHODS[2..] {
                let mut output = TestImage::random(&format, [1, 1], 1);
                create_widest_intrinsics().resize(flat.view(), output.view_mut(), *resize).unwrap();
                assert_eq!(output.get([0, 0]), flat.get([0, 0]), "{size:?} of {}", format.ty);

                create_widest_intrinsics().resize(step.view(), output.view_mut(), *resize).unwrap();
                let expected = step.with_image(|image| image.resize([0, 0], [1, 1], *curve, true));
                let tolerance =
                    if format.sample == TestSample::U8 { BYTE_TOLERANCE } else { TOLERANCE };
                output.assert_near(&format!("{resize:?} of {size:?}"), tolerance, |_| expected);
            }
        }
    }
}

#[test]
fn a_script_averages_a_million_pixels_accurately() -> Result<()> {
    let script = CONTEXTS[CONTEXTS.len() - 1]
        .load_script(&Resize::default().script(&get_format::<u8>().ty)?)?;
    for size in [(1_000_000, 1), (1, 1_000_000)] {
        let mut output = [0u8];
        script.kernel("apply")?.run(View::strided(&[220u8], size, &[0, 0])?, &mut output)?;
        assert_eq!(output, [220]);
    }
    Ok(())
}

#[test]
fn the_default_antialiases_reductions_only() {
    let input = TestImage::random(&get_format::<[u8; 4]>(), [60, 12], 1);
    for (size, is_antialiased) in
        [([7, 3], true), ([30, 6], true), ([90, 5], true), ([90, 12], false)]
    {
        check_resize(&input, size, (Resize::default(), catmull_rom, is_antialiased));
    }
}

#[test]
fn flat_images_stay_flat() {
    for input in create_flat_images([46, 10]) {
        for (resize, ..) in METHODS {
            for size in [[23, 5], [7, 3], [67, 13]] {
                let flat = TestImage::from_fn(&input.format, size, || input.get([0, 0]));
                let mut output = TestImage::random(&input.format, size, 1);
                create_widest_intrinsics().resize(input.view(), output.view_mut(), resize).unwrap();
                assert!(output.bytes == flat.bytes, "{resize:?} to {size:?} of {}", flat.format.ty);
            }
        }
    }
}

#[test]
fn an_equal_size_is_a_copy() {
    let input = TestImage::random(&get_format::<[f32; 4]>(), [37, 5], 1);
    for (resize, ..) in METHODS {
        assert!(run_resize(&input, input.size, resize).bytes == input.bytes);
    }
}

#[test]
fn antialiasing_averages_fine_stripes() {
    let mut stripes = (0..).map(|n| [f64::from(n % 2); 4]);
    let input = TestImage::from_fn(&get_format::<u8>(), [630, 9], || stripes.next().unwrap());
    let contrast = |resize| {
        let output = run_resize(&input, [70, 1], resize);
        output.positions().map(|position| (output.get(position)[0] - 0.5).abs()).fold(0.0, f64::max)
    };
    assert_eq!(contrast(Resize::BICUBIC), 0.5);
    assert!(contrast(Resize::BICUBIC.antialiased()) < 0.05);
}

//! Blending, alpha and colour matrices.

use std::array::from_fn;

use rowforge::intrinsics::{Alpha, Blend, ColorMatrix};
use rowforge_tests::formulas::{self, Color};

use crate::test_image::*;

fn check_blend(source: &TestImage, destination: &TestImage, mode: Blend) {
    let output = destination.apply_on_all_backends(|ops, out| ops.blend(source.view(), out, mode));
    if mode == Blend::Xor {
        let expected = source.bytes.iter().zip(&destination.bytes).map(|(s, d)| s ^ d);
        return assert!(expected.eq(output.bytes));
    }
    let opaque = |[r, g, b, a]: Color| [r, g, b, if source.format.channels == 4 { a } else { 1.0 }];
    output.assert_near(&format!("{mode:?}"), TOLERANCE, |position| {
        formulas::blend(opaque(source.get(position)), opaque(destination.get(position)), mode)
    });
}

#[test]
fn every_mode_follows_its_formula() {
    for format in create_formats().filter(|format| format.channels == 4 || format.ty.size() == 3) {
        let is_defined = |&mode: &Blend| mode != Blend::Xor || format.sample.levels().is_some();
        for source in create_random_images([format.clone()].into_iter()) {
            let destination = TestImage::random(&format, source.size, 77);
            for mode in Blend::ALL.into_iter().filter(is_defined) {
                check_blend(&source, &destination, mode);
            }
        }
    }
}

/// Each pair of bytes, as a colour and an alpha.
fn create_all_byte_pairs() -> TestImage {
    let mut pairs = (0..).map(|n| [n % 256, n / 256, 255 - n % 256, n / 256]);
    TestImage::from_fn(&get_format::<[u8; 4]>(), [256, 256], || {
        pairs.next().unwrap().map(|level: u32| f64::from(level) / 255.0)
    })
}

#[test]
fn white_times_white_is_white() {
    for format in create_formats() {
        let white = TestImage::from_fn(&format, [19, 2], || [1.0; 4]);
        let mut product = white.clone();
        create_widest_intrinsics()
            .blend(white.view(), product.view_mut(), Blend::Multiply)
            .unwrap();
        assert!(product.bytes == white.bytes, "{}", format.ty);
    }
}

#[test]
fn alpha_conversions_follow_their_formulas() {
    for input in create_random_images(create_formats().filter(|format| format.channels == 4))
        .chain([create_all_byte_pairs()])
    {
        for conversion in [Alpha::Premultiply, Alpha::Unpremultiply] {
            let output = TestImage::output(&input.format, input.size, |ops, out| {
                ops.alpha(input.view(), out, conversion)
            });
            output.assert_near(&format!("{conversion:?}"), TOLERANCE, |position| {
                let [r, g, b, a] = input.get(position);
                let factor = if conversion == Alpha::Premultiply || a == 0.0 { a } else { 1.0 / a };
                [r * factor, g * factor, b * factor, a]
            });
            assert!(
                input.apply_on_all_backends(|ops, out| ops.alpha_in_place(out, conversion)).bytes
                    == output.bytes
            );
        }
    }
}

#[test]
fn a_color_matrix_maps_between_any_elements() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut row = || from_fn(|_| rng.f32() * 1.5 - 0.5);
    let map = ColorMatrix { matrix: from_fn(|_| row()), add: row().map(|add| add / 4.0) };
    for (index, from) in create_formats().enumerate() {
        for to in [0, 3, 7].map(|skip| create_formats().cycle().nth(index + skip).unwrap()) {
            for input in create_random_images([from.clone()].into_iter()) {
                let output = TestImage::output(&to, input.size, |ops, out| {
                    ops.color_matrix(input.view(), out, &map)
                });
                let description = format!("from {}", from.ty);
                output.assert_near(&description, TOLERANCE, |position| {
                    formulas::color_matrix(input.get(position), &map)
                });
                if from.ty == to.ty {
                    let in_place = input
                        .apply_on_all_backends(|ops, out| ops.color_matrix_in_place(out, &map));
                    assert!(in_place.bytes == output.bytes);
                }
            }
        }
    }
}

#[test]
fn the_preset_matrices_are_consistent() {
    let input = TestImage::random(&get_format::<[f32; 4]>(), [33, 3], 1);
    let apply_matrix = |input: &TestImage, map| {
        input.apply_on_all_backends(|ops, out| ops.color_matrix_in_place(out, &map))
    };
    assert!(apply_matrix(&input, ColorMatrix::IDENTITY).bytes == input.bytes);
    let yuv = apply_matrix(&input, ColorMatrix::RGB_TO_YUV);
    apply_matrix(&yuv, ColorMatrix::YUV_TO_RGB)
        .assert_near("round trip", 1e-4, |position| input.get(position));
    apply_matrix(&input, ColorMatrix::GREYSCALE).assert_near("grey", TOLERANCE, |position| {
        let [luma, .., alpha] = yuv.get(position);
        [luma, luma, luma, alpha]
    });
}

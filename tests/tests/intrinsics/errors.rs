//! An invalid argument is named in the error, and the output is unchanged.

use rowforge::intrinsics::*;
use rowforge::{Allocation, AnyView, AnyViewMut, Element, Result, Rgb565, Shape};

use crate::calls::{RESIZE, SAME_SIZE};
use crate::test_image::*;

fn create_rgba_image(size: [usize; 2]) -> TestImage {
    TestImage::random(&get_format::<[u8; 4]>(), size, 1)
}

#[track_caller]
fn assert_error_mentions<T>(result: Result<T>, words: &[&str]) {
    let message = result.map(drop).expect_err("the call must fail").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
    assert!(!message.contains("closure"), "{message:?} must not name a closure");
}

/// Checks that `call`, given a 6x4 RGBA input and output, fails with `words` and writes nothing.
#[track_caller]
fn assert_rejected(words: &[&str], call: impl FnOnce(AnyView<'_>, AnyViewMut<'_>) -> Result<()>) {
    let before = TestImage::random(&get_format::<[u8; 4]>(), [6, 4], 2);
    let mut output = before.clone();
    assert_error_mentions(call(create_rgba_image([6, 4]).view(), output.view_mut()), words);
    assert!(output.bytes == before.bytes);
}

#[test]
fn a_radius_is_finite_and_not_negative() {
    for radius in [-1.0, -1e-30, f32::NAN, f32::INFINITY] {
        assert_rejected(&["radius", &radius.to_string()], |a, b| {
            create_widest_intrinsics().blur(a, b, radius)
        });
    }
}

#[test]
fn tables_of_the_wrong_length_are_rejected() {
    for len in [0, 256, 1023, 1025] {
        assert_error_mentions(Lut::new(&vec![0; len]), &["tables", &len.to_string(), "256"]);
        assert_error_mentions(Lut::new_u16(&vec![0; len]), &["tables", &len.to_string(), "65536"]);
    }
    let wide = Lut::new_u16(&vec![0; 4 << 16]).unwrap();
    assert_rejected(&["tables", "u16"], |a, b| create_widest_intrinsics().lut(a, b, &wide));
}

#[test]
fn a_cube_has_2_to_256_colors_along_three_axes() {
    for sides in [[1, 2, 2, 1], [2, 0, 2, 1], [2, 2, 257, 1], [4, 4, 1, 1], [2, 2, 2, 2]] {
        let cube = Allocation::<[u8; 4]>::new(sides).unwrap();
        let words = ["cube", &Shape::from(sides).to_string()];
        assert_rejected(&words, |a, b| create_widest_intrinsics().lut3d(a, b, &cube));
        assert_rejected(&words, |_, b| create_widest_intrinsics().lut3d_in_place(b, &cube));
    }
    let grey = Allocation::<u8>::new([2; 3]).unwrap();
    assert_rejected(&["cube", "u8"], |a, b| create_widest_intrinsics().lut3d(a, b, &grey));
}

#[test]
fn weights_are_not_negative_and_add_up_to_at_most_one() {
    for first in [-0.1, 0.51, f32::NAN, f32::INFINITY] {
        let result = create_widest_intrinsics()
            .histogram_dot(create_rgba_image([2, 2]).view(), [first, 0.5, 0.0, 0.0]);
        assert_error_mentions(result, &["weights", &first.to_string()]);
    }
    assert_error_mentions(
        create_widest_intrinsics().histogram::<5>(create_rgba_image([2, 2]).view()),
        &["channels", "5"],
    );
}

#[test]
fn an_unsupported_element_is_named() {
    let bytes = [0; 24 * 8];
    for ty in [i32::ty(), f64::ty(), <[u8; 5]>::ty(), <[[u8; 2]; 2]>::ty(), Rgb565::ty()] {
        let input = AnyView::from_bytes(&bytes, ty.clone(), (6, 4), &[]).unwrap();
        for (_, call) in SAME_SIZE.into_iter().chain([("resize", RESIZE)]) {
            assert_rejected(&["input", &ty.to_string()], |_, b| {
                call(&create_widest_intrinsics(), input.clone(), b)
            });
        }
        assert_error_mentions(
            create_widest_intrinsics().histogram::<1>(input),
            &["input", &ty.to_string()],
        );
    }
    let floats = TestImage::random(&get_format::<[f32; 3]>(), [6, 4], 1);
    assert_rejected(&["[f32; 3]"], |_, b| {
        create_widest_intrinsics().blend(floats.view(), b, Blend::Xor)
    });
    assert_rejected(&["[f32; 3]"], |_, b| {
        create_widest_intrinsics().lut(floats.view(), b, &Lut::default())
    });
    assert_rejected(&["[f32; 3]"], |_, b| {
        create_widest_intrinsics().alpha(floats.view(), b, Alpha::Premultiply)
    });
    assert_rejected(&["output", "[f32; 3]"], |_, b| {
        create_widest_intrinsics().blur(floats.view(), b, 1.0)
    });
    assert_rejected(&["output", "[f32; 3]"], |_, b| {
        RESIZE(&create_widest_intrinsics(), floats.view(), b)
    });
}

#[test]
fn mismatched_sizes_and_ranges_are_rejected() {
    for (_, call) in SAME_SIZE {
        assert_rejected(&["6x4", "7x4"], |_, b| {
            call(&create_widest_intrinsics(), create_rgba_image([7, 4]).view(), b)
        });
    }
    for (_, call) in SAME_SIZE.into_iter().chain([("resize", RESIZE)]) {
        assert_rejected(&["2..7"], |a, b| {
            call(&create_widest_intrinsics().within(2..7, 0..4), a, b)
        });
    }
    assert_rejected(&["input", "0x4"], |_, b| {
        RESIZE(&create_widest_intrinsics(), create_rgba_image([0, 4]).view(), b)
    });
    let bytes = [0; 48];
    let frame = Yuv::new(YuvLayout::Nv21, &bytes, (8, 4)).unwrap();
    assert_rejected(&["8x4", "6x4"], |_, b| {
        create_widest_intrinsics().yuv_to_rgb(&frame, b, YuvStandard::default())
    });
}

#[test]
fn a_short_or_overlapping_plane_is_named() {
    let mut bytes = [7; 96];
    for (layout, len, plane) in [
        (YuvLayout::Nv21, 23, "Y"),
        (YuvLayout::Nv21, 35, "U"),
        (YuvLayout::Nv12, 35, "V"),
        (YuvLayout::I420, 29, "U"),
        (YuvLayout::I420, 35, "V"),
        (YuvLayout::Yv12, 96, "U"),
    ] {
        let words = [plane, "plane", "needs"];
        assert_error_mentions(Yuv::new(layout, &bytes[..len], (6, 4)), &words);
        assert_error_mentions(YuvMut::new(layout, &mut bytes[..len], (6, 4)), &words);
    }
    assert_error_mentions(
        Yuv::with_stride(YuvLayout::Nv21, &bytes, (6, 4), 5),
        &["Y plane", "row stride"],
    );
    let plane = |pixel_stride| Plane { bytes: &bytes[..], row_stride: 8, pixel_stride };
    assert_error_mentions(
        Yuv::from_planes([1, 0, 1].map(plane), (6, 4)),
        &["U plane", "pixel stride"],
    );
    for layout in YuvLayout::ALL {
        assert_error_mentions(Yuv::new(layout, &bytes, (usize::MAX, usize::MAX)), &["Y plane"]);
        assert_error_mentions(
            YuvMut::with_stride(layout, &mut bytes, (6, 4), usize::MAX),
            &["Y plane"],
        );
    }
}

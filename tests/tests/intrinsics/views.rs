//! Behaviour that all operations share: restrictions, strides, threads and cached code.

use rowforge::intrinsics::*;
use rowforge::{AnyView, AnyViewMut, Context};

use crate::calls::{IntrinsicCall, RESIZE, SAME_SIZE};
use crate::test_image::*;

const ANTIALIASED_RESIZE: IntrinsicCall =
    |ops, input, out| ops.resize(input, out, Resize::BILINEAR.antialiased());

/// Each operation, with the size of an input and of an output that is about `scale` times 100x20.
fn create_cases(
    scale: usize,
) -> impl Iterator<Item = (&'static str, IntrinsicCall, TestImage, TestImage)> {
    let same = SAME_SIZE.map(|(name, call)| (name, call, [101, 19]));
    let resizes = [
        ("halve", RESIZE, [202, 38]),
        ("shrink", RESIZE, [150, 31]),
        ("grow", RESIZE, [40, 7]),
        ("shrink smoothly", ANTIALIASED_RESIZE, [333, 50]),
    ];
    same.into_iter().chain(resizes).map(move |(name, call, from)| {
        let random = |size: [usize; 2], seed| {
            TestImage::random(&get_format::<[u8; 4]>(), size.map(|len| len * scale), seed)
        };
        (name, call, random(from, 1), random([101, 19], 2))
    })
}

#[test]
fn a_restriction_gives_part_of_the_whole_result() {
    for (name, call, input, before) in create_cases(1) {
        let whole = before.apply_on_all_backends(|ops, out| call(ops, input.view(), out));
        for (x, y) in [(3..90, 2..17), (100..101, 0..19), (0..1, 18..19), (7..7, 0..19)] {
            let part = before.apply_on_all_backends(|ops, out| {
                call(&ops.within(x.clone(), y.clone()), input.view(), out)
            });
            part.assert_near(name, 0.0, |position| {
                if x.contains(&position[0]) && y.contains(&position[1]) { &whole } else { &before }
                    .get(position)
            });
        }
    }
}

/// The pixels of `test_image` bottom-up, `gap` bytes apart, in rows of an odd length; and their strides.
fn to_strided_bytes(test_image: &TestImage, gap: usize) -> (Vec<u8>, [isize; 2]) {
    let rows = test_image.bytes.chunks(4 * test_image.size[0]).rev().flat_map(|row| {
        let pixels = row.chunks(4).flat_map(|pixel| pixel.iter().chain(&[0xa5; 8][..gap]));
        pixels.chain(&[0xa5; 3])
    });
    let step = 4 + gap as isize;
    (rows.copied().collect(), [step, -(step * test_image.size[0] as isize + 3)])
}

#[test]
fn strided_views_work_like_dense_ones() {
    for (name, call, input, before) in create_cases(1) {
        let (whole, ty) = (
            before.apply_on_all_backends(|ops, out| call(ops, input.view(), out)),
            &input.format.ty,
        );
        for gap in [0, 5] {
            let ((from, strides), (mut to, out_strides)) =
                (to_strided_bytes(&input, gap), to_strided_bytes(&before, gap));
            let source = AnyView::from_bytes(&from, ty.clone(), input.size, &strides).unwrap();
            let target = AnyViewMut::from_bytes(&mut to, ty.clone(), before.size, &out_strides);
            call(&create_widest_intrinsics(), source, target.unwrap()).unwrap();
            assert!(to == to_strided_bytes(&whole, gap).0, "{name} with a gap of {gap}");
        }
    }
}

#[test]
fn results_are_independent_of_thread_count() {
    let contexts = [1, 3].map(|threads| Context::builder().threads(threads).build().unwrap());
    for (name, call, input, before) in create_cases(7) {
        let [serial, parallel] = contexts.each_ref().map(|context| {
            let mut output = before.clone();
            call(&context.intrinsics(), input.view(), output.view_mut()).unwrap();
            output.bytes
        });
        assert!(serial == parallel, "{name}");
    }
}

#[test]
fn threads_that_share_a_context_keep_their_own_arguments() {
    let (context, input) =
        (Context::new().unwrap(), TestImage::random(&get_format::<u8>(), [64, 8], 1));
    std::thread::scope(|scope| {
        for offset in 0..4 {
            let (ops, input) = (context.intrinsics(), &input);
            scope.spawn(move || {
                let (lut, mut output) = (Lut::from_fn(|_, level| level ^ offset), input.clone());
                for _ in 0..200 {
                    ops.lut(input.view(), output.view_mut(), &lut).unwrap();
                    assert!(output.bytes.iter().zip(&input.bytes).all(|(a, b)| a ^ b == offset));
                }
            });
        }
    });
}

#[test]
fn empty_images_are_accepted() {
    for (name, call) in SAME_SIZE.into_iter().chain([("resize", RESIZE)]) {
        for size in [[0, 0], [0, 5], [5, 0]] {
            let input = TestImage::random(&get_format::<[u8; 4]>(), size, 1);
            assert_eq!(
                call(&create_widest_intrinsics(), input.view(), input.clone().view_mut()),
                Ok(()),
                "{name}"
            );
        }
    }
}

#[test]
fn every_kernel_gets_the_widest_vectors() {
    let context = Context::new().unwrap();
    for (_, call, input, mut output) in create_cases(1) {
        call(&context.intrinsics(), input.view(), output.view_mut()).unwrap();
    }
    let reports = context.intrinsics().reports();
    assert!(reports.len() >= create_cases(1).count());
    for report in reports {
        assert_eq!(report.vector_width, context.vector_width(), "{report}");
    }
}

//! Histograms.

use rowforge::intrinsics::HistogramDot;
use rowforge::{Context, Error, View};

use crate::test_image::*;

/// The nearest byte to each channel, computed in `f32`.
fn get_nearest_bytes(input: &TestImage, position: [usize; 2]) -> [usize; 4] {
    input.get(position).map(|level| (level as f32 * 255.0 + 0.5) as usize)
}

fn check_channels<const N: usize>(input: &TestImage) {
    let mut expected = [[0; N]; 256];
    for position in input.positions() {
        (0..N.min(input.format.channels))
            .for_each(|c| expected[get_nearest_bytes(input, position)[c]][c] += 1);
    }
    for context in CONTEXTS.iter() {
        let actual = context.intrinsics().histogram::<N>(input.view()).unwrap();
        assert!(actual == expected, "{N} channels of {:?} of {}", input.size, input.format.ty);
    }
}

#[test]
fn the_leading_channels_are_counted() {
    for input in create_random_images(create_formats()) {
        check_channels::<1>(&input);
        check_channels::<3>(&input);
        check_channels::<4>(&input);
    }
}

fn check_paired_counts<const CHANNELS: usize, const N: usize>(bytes: &[u8]) {
    let (pixels, mut expected) = (bytes.as_chunks::<CHANNELS>().0, [[0; N]; 256]);
    for pixel in pixels {
        (0..N.min(CHANNELS)).for_each(|c| expected[usize::from(pixel[c])][c] += 1);
    }
    let ops = Context::builder().threads(1).build().unwrap().intrinsics();
    let actual = ops.histogram::<N>(View::new(pixels, pixels.len()).unwrap()).unwrap();
    assert!(actual == expected, "{N} of {CHANNELS} channels");
    assert!(ops.reports()[0].name.contains("pairs"), "the image is too small for this test");
}

#[test]
fn millions_of_pixels_are_counted_in_pairs_of_channels() {
    let mut bytes = vec![0; (8 << 20) + 44];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    check_paired_counts::<4, 4>(&bytes);
    check_paired_counts::<4, 2>(&bytes);
    check_paired_counts::<3, 4>(&bytes);
}

#[test]
fn a_weighted_sum_is_counted() {
    // The rounded weights add up to 258/256, which would index past the last bin for white.
    let heavy = [63.5, 64.5, 63.5, 64.5].map(|weight| weight / 256.0);
    let white = TestImage::from_fn(&get_format::<[u8; 4]>(), [19, 3], || [1.0; 4]);
    for input in create_random_images(create_formats()).chain([white]) {
        for weights in [HistogramDot::LUMA.weights, heavy, [0.0; 4], [1.0, 0.0, 0.0, 0.0]] {
            let mut expected = [0; 256];
            for position in input.positions() {
                let terms = get_nearest_bytes(&input, position).into_iter().zip(weights);
                let sum: f64 = terms.map(|(v, w)| v as f64 * (256.0 * f64::from(w)).round()).sum();
                expected[(((sum + 127.0) / 256.0) as usize).min(255)] += 1;
            }
            for context in CONTEXTS.iter() {
                let actual = context.intrinsics().histogram_dot(input.view(), weights).unwrap();
                assert!(
                    actual == expected,
                    "{weights:?} on {:?} of {}",
                    input.size,
                    input.format.ty
                );
            }
        }
    }
}

#[test]
fn a_restriction_selects_the_pixels_that_are_counted() {
    let input = TestImage::random(&get_format::<u8>(), [131, 9], 1);
    let mut expected = [[0]; 256];
    let inside = input.positions().filter(|[x, y]| (5..100).contains(x) && (2..7).contains(y));
    inside.for_each(|position| expected[get_nearest_bytes(&input, position)[0]][0] += 1);
    assert!(
        create_widest_intrinsics().within(5..100, 2..7).histogram(input.view()).unwrap()
            == expected
    );
    assert!(
        create_widest_intrinsics().within(5..5, 2..7).histogram(input.view()).unwrap()
            == [[0]; 256]
    );
}

#[test]
#[ignore = "takes long"]
fn a_count_that_exceeds_u32_is_an_error() {
    let zeros = View::strided(&[0u8; 65537], (65537, 65537), &[1, 0]).unwrap();
    assert!(matches!(
        create_widest_intrinsics().histogram::<1>(zeros),
        Err(Error::TooLarge { .. })
    ));
    assert!(matches!(
        create_widest_intrinsics().histogram_dot(zeros, HistogramDot::LUMA),
        Err(Error::TooLarge { .. })
    ));
}

#[test]
fn a_sum_of_paired_counts_that_exceeds_u32_is_an_error() {
    // No counter of a pair overflows, but the sum of 256 of them does.
    let row = Vec::from_iter((0..65537).map(|x| [0, x as u8]));
    let pairs = View::strided(&row, (65537, 65537), &[1, 0]).unwrap();
    assert!(matches!(
        create_widest_intrinsics().histogram::<2>(pairs),
        Err(Error::TooLarge { .. })
    ));
}

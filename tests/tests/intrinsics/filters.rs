//! Blur and convolution.

use std::array::from_fn;

use rowforge::Edge;
use rowforge::intrinsics::{Blur, Convolve};

use crate::test_image::*;

fn run_blur(input: &TestImage, radius: f32, edge: Edge) -> TestImage {
    let blur = Blur::new(radius).edge(edge);
    TestImage::output(&input.format, input.size, |ops, out| ops.blur(input.view(), out, blur))
}

fn check_blur(input: &TestImage, radius: f32, edge: Edge) {
    // In fixed point, each pass may lose 1/256 of a level to each of its products.
    let is_fixed = input.format.sample == TestSample::U8;
    let fixed = (f64::from(radius.min(32.0)).ceil() + 6.0) / 128.0 / 255.0;
    let tolerance = if is_fixed { fixed } else { TOLERANCE };
    run_blur(input, radius, edge).assert_near(
        &format!("radius {radius}, {edge:?}"),
        tolerance,
        |position| input.with_image(|image| image.blur(position, radius.into(), edge)),
    );
}

#[test]
fn blur_follows_its_formula_for_every_element() {
    create_random_images(create_formats()).for_each(|input| check_blur(&input, 2.5, Edge::Clamp));
}

#[test]
fn blur_takes_any_radius_under_each_edge_rule() {
    for (seed, size) in (0..).zip([[1, 1], [2, 5], [4, 3], [37, 6]]) {
        for format in [get_format::<[u8; 4]>(), get_format::<f32>()] {
            let input = TestImage::random(&format, size, seed);
            for edge in Edge::ALL {
                for radius in [0.0, 0.3, 1.0, 2.0, 3.0, 5.0, 25.0, 32.0, 37.0, 130.5, 700.0] {
                    check_blur(&input, radius, edge);
                }
            }
        }
    }
}

#[test]
fn the_maximum_radius_gives_the_mean() {
    let input = TestImage::random(&get_format::<f32>(), [5, 4], 1);
    for edge in Edge::ALL {
        let counts = |&[x, y]: &[usize; 2]| edge != Edge::Clamp || x % 4 == 0 && y % 3 == 0;
        let levels: Vec<f64> =
            input.positions().filter(counts).map(|position| input.get(position)[0]).collect();
        let mean = levels.iter().sum::<f64>() / levels.len() as f64;
        run_blur(&input, f32::MAX, edge).assert_near("the mean", TOLERANCE, |_| [mean; 4]);
    }
}

#[test]
fn a_blur_of_thousands_of_taps_is_as_accurate_as_a_small_one() {
    for (size, position) in [([60_001, 1], [30_000, 0]), ([1, 60_001], [0, 30_000])] {
        let mut levels = (0..).map(|index| [if index == 30_000 { 0.0 } else { 0.863 }; 4]);
        let input = TestImage::from_fn(&get_format::<f32>(), size, || levels.next().unwrap());
        let (mut output, [x, y]) = (input.clone(), position);
        create_widest_intrinsics()
            .within(x..x + 1, y..y + 1)
            .blur(input.view(), output.view_mut(), 30_000.0)
            .unwrap();
        let expected = input.with_image(|image| image.blur(position, 30_000.0, Edge::Clamp))[0];
        assert!((output.get(position)[0] - expected).abs() < TOLERANCE, "{size:?}");
    }
}

#[test]
fn blur_keeps_flat_images_flat() {
    for input in create_flat_images([61, 53]) {
        for radius in (1..=25).chain([1000]) {
            let mut output = TestImage::random(&input.format, input.size, 1);
            create_widest_intrinsics()
                .blur(input.view(), output.view_mut(), radius as f32)
                .unwrap();
            assert!(output.bytes == input.bytes, "radius {radius} on {}", input.format.ty);
        }
    }
}

#[test]
fn fixed_point_preserves_every_flat_level() {
    for level in 0..=255 {
        let input =
            TestImage::from_fn(&get_format::<u8>(), [65, 33], || [f64::from(level) / 255.0; 4]);
        for radius in [0.0, 0.1, 7.0, 31.5, 32.0] {
            let mut output = TestImage::random(&input.format, input.size, 1);
            create_widest_intrinsics().blur(input.view(), output.view_mut(), radius).unwrap();
            assert!(output.bytes == input.bytes, "{level} at radius {radius}");
        }
    }
}

#[test]
fn blur_propagates_infinity_without_nan() {
    let mut levels = (0..).map(|n| [if n == 10 { f64::INFINITY } else { 0.5 }; 4]);
    let input = TestImage::from_fn(&get_format::<f32>(), [21, 1], || levels.next().unwrap());
    let output = run_blur(&input, 2.0, Edge::Clamp);
    for x in 0..21usize {
        assert_eq!(output.get([x, 0])[0], if x.abs_diff(10) <= 2 { f64::INFINITY } else { 0.5 });
    }
}

fn check_convolution<const N: usize>() {
    let mut rng = fastrand::Rng::with_seed(N as u64);
    let rows: [[f32; N]; N] = from_fn(|_| from_fn(|_| (rng.f32() - 0.35) * 2.0 / N as f32));
    let clamped = create_random_images(create_formats()).map(|input| (input, Edge::Clamp));
    let others = create_random_images(create_formats().take(1))
        .flat_map(|input| [Edge::Wrap, Edge::Mirror].map(|edge| (input.clone(), edge)));
    for (input, edge) in clamped.chain(others) {
        let filter = Convolve::new(rows).edge(edge);
        TestImage::output(&input.format, input.size, |ops, out| {
            ops.convolve(input.view(), out, filter)
        })
        .assert_near("convolution", TOLERANCE, |position| {
            input.with_image(|i| i.convolve(position, &rows, edge))
        });
    }
    for input in create_flat_images([37, 5]) {
        let output = TestImage::output(&input.format, input.size, |ops, out| {
            ops.convolve(input.view(), out, Convolve::<N>::BOX)
        });
        assert!(output.bytes == input.bytes, "a box on {}", input.format.ty);
    }
}

#[test]
fn convolve3x3_follows_its_formula() {
    check_convolution::<3>();
}

#[test]
fn convolve5x5_follows_its_formula() {
    check_convolution::<5>();
}

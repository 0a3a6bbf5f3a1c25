//! Frames in every layout, to RGB and back.

use std::array::from_fn;

use image::{ImageBuffer, Luma, LumaA, Rgba};
use rowforge::intrinsics::{Plane, Yuv, YuvLayout, YuvMut, YuvStandard};
use rowforge::{AsImage, Error};
use rowforge_tests::{Guarded, formulas};

use crate::test_image::*;

const SIZES: [[usize; 2]; 6] = [[1, 1], [2, 2], [1, 6], [7, 3], [130, 4], [133, 5]];

/// The offset, row stride and pixel stride of Y, U and V in one buffer.
#[derive(Clone, Copy, Debug)]
struct PlaneLayouts([[usize; 3]; 3]);

impl PlaneLayouts {
    fn of(layout: YuvLayout, [width, height]: [usize; 2], stride: Option<usize>) -> Self {
        let align = if layout == YuvLayout::Yv12 { 16 } else { 1 };
        let stride = stride.unwrap_or(width.next_multiple_of(align));
        let (start, half) = (stride * height, stride.div_ceil(2).next_multiple_of(align));
        let pairs = [start, start + 1].map(|position| [position, stride.max(width + width % 2), 2]);
        let planes = [start, start + half * height.div_ceil(2)].map(|position| [position, half, 1]);
        let [u, v] = match layout {
            YuvLayout::Nv12 => pairs,
            YuvLayout::Nv21 => [pairs[1], pairs[0]],
            YuvLayout::I420 => planes,
            _ => [planes[1], planes[0]],
        };
        Self([[0, stride, 1], u, v])
    }

    /// The indices of a pixel's Y, U and V samples.
    fn index(self, [x, y]: [usize; 2]) -> [usize; 3] {
        from_fn(|plane| {
            let ([start, row, pixel], shift) = (self.0[plane], plane.min(1));
            start + (y >> shift) * row + (x >> shift) * pixel
        })
    }

    /// The length of a buffer that ends with its last sample.
    fn len(self, size: [usize; 2]) -> usize {
        self.index(size.map(|len| len - 1)).into_iter().max().unwrap() + 1
    }
}

fn random_bytes(len: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| rng.u8(..)).collect()
}

fn check_decoding(
    (frame, samples): (&Yuv<'_>, impl Fn([usize; 2]) -> [u8; 3]),
    format: &TestFormat,
    standard: YuvStandard,
) {
    let size = [frame.shape().width(), frame.shape().height()];
    let tolerance = match (format.sample, standard) {
        // RenderScript's factors have only eight fraction bits.
        (TestSample::U8, YuvStandard::Bt601Limited) => 0.41 / 255.0,
        (TestSample::U8, _) => 0.004 / 255.0,
        _ => 4e-7,
    };
    TestImage::output(format, size, |ops, out| ops.yuv_to_rgb(frame, out, standard)).assert_near(
        &format!("{standard:?}"),
        tolerance,
        |position| formulas::yuv_to_rgb(samples(position), standard),
    );
}

/// Each layout at each size, tight and with padded rows.
fn layouts() -> impl Iterator<Item = (YuvLayout, [usize; 2], Option<usize>)> {
    let sized = YuvLayout::ALL.into_iter().flat_map(|layout| SIZES.map(|size| (layout, size)));
    sized.flat_map(|(layout, size)| [None, Some(size[0] + 11)].map(|stride| (layout, size, stride)))
}

#[test]
fn every_layout_and_standard_is_decoded() {
    for (layout, size, stride) in layouts() {
        let geometry = PlaneLayouts::of(layout, size, stride);
        let bytes = random_bytes(geometry.len(size));
        let frame = match stride {
            Some(stride) => Yuv::with_stride(layout, &bytes, size.into(), stride),
            None => Yuv::new(layout, &bytes, size.into()),
        };
        let samples = |position| geometry.index(position).map(|index| bytes[index]);
        for standard in YuvStandard::ALL {
            check_decoding((frame.as_ref().unwrap(), samples), &get_format::<[u8; 4]>(), standard);
        }
        assert!(stride.is_some() || layout.bytes(size.into()) >= bytes.len());
    }
}

#[test]
fn planes_have_their_own_strides_and_any_color_element_is_written() {
    let (size, bytes) = ([67, 5], random_bytes(2000));
    for pixel_strides in [[1, 1, 1], [1, 2, 2], [2, 3, 2]] {
        let geometry =
            PlaneLayouts(from_fn(|plane| [701 * plane, 140 - 7 * plane, pixel_strides[plane]]));
        let planes = geometry.0.map(|[start, row_stride, pixel_stride]| Plane {
            bytes: &bytes[start..],
            row_stride,
            pixel_stride,
        });
        let frame = Yuv::from_planes(planes, size.into()).unwrap();
        for format in create_formats().filter(|format| format.channels >= 3) {
            let samples = |position| geometry.index(position).map(|index| bytes[index]);
            for standard in YuvStandard::ALL {
                check_decoding((&frame, samples), &format, standard);
            }
        }
    }
}

#[test]
fn planes_may_end_with_their_last_sample() {
    let mut memory = [(430_048, 0), (215_007, 0), (215_007, 1)].map(|(len, skip)| {
        let mut memory = Guarded::new(len);
        memory.last(len).copy_from_slice(&random_bytes(len + skip)[skip..]);
        (memory, len)
    });
    let [y, u, v] = memory.each_mut().map(|(memory, len)| &*memory.last(*len));
    let plane = |bytes, pixel_stride| Plane { bytes, row_stride: 896, pixel_stride };
    let frame = Yuv::from_planes([plane(y, 1), plane(u, 2), plane(v, 2)], (864, 480)).unwrap();
    let mut output = TestImage::random(&get_format::<[u8; 4]>(), [864, 480], 1);
    create_widest_intrinsics()
        .yuv_to_rgb(&frame, output.view_mut(), YuvStandard::Bt601Full)
        .unwrap();
    output.assert_near("the camera", 0.004 / 255.0, |[column, row]| {
        let chroma = row / 2 * 896 + column / 2 * 2;
        formulas::yuv_to_rgb([y[row * 896 + column], u[chroma], v[chroma]], YuvStandard::Bt601Full)
    });
    let short = Yuv::from_planes([plane(y, 1), plane(u, 2), plane(&v[1..], 2)], (864, 480));
    assert!(short.unwrap_err().to_string().contains("V plane"));
}

/// Asserts that the samples in `bytes` encode `input`, and that every other byte equals `original`.
#[track_caller]
fn assert_encoded(
    bytes: &[u8],
    original: &[u8],
    input: &TestImage,
    planes: PlaneLayouts,
    standard: YuvStandard,
) {
    let mut expected: Vec<f64> = original.iter().map(|&byte| byte.into()).collect();
    for position in input.positions() {
        let [y, u, v] = planes.index(position);
        let corner =
            |n: usize| from_fn(|i| (position[i] / 2 * 2 + (n >> i & 1)).min(input.size[i] - 1));
        let mean = from_fn(|c| (0..4).map(|n| input.get(corner(n))[c] / 4.0).sum());
        [expected[y], _, _] = formulas::rgb_to_yuv(input.get(position), standard);
        [_, expected[u], expected[v]] = formulas::rgb_to_yuv(mean, standard);
    }
    let mismatch = bytes.iter().zip(expected).position(|(&a, b)| (f64::from(a) - b).abs() > 0.5001);
    assert_eq!(mismatch, None, "{planes:?} {standard:?} {:?} {}", input.size, input.format.ty);
}

fn check_encoding(
    input: &TestImage,
    layout: YuvLayout,
    stride: Option<usize>,
    standard: YuvStandard,
) {
    let (size, planes) = (input.size, PlaneLayouts::of(layout, input.size, stride));
    let original = random_bytes(planes.len(size));
    for context in CONTEXTS.iter() {
        let mut bytes = original.clone();
        let frame = match stride {
            Some(stride) => YuvMut::with_stride(layout, &mut bytes, size.into(), stride),
            None => YuvMut::new(layout, &mut bytes, size.into()),
        };
        context.intrinsics().rgb_to_yuv(input.view(), &mut frame.unwrap(), standard).unwrap();
        assert_encoded(&bytes, &original, input, planes, standard);
    }
}

#[test]
fn every_layout_and_standard_is_encoded() {
    for (layout, size, stride) in layouts() {
        let input = TestImage::random(&get_format::<[u8; 4]>(), size, 1);
        YuvStandard::ALL
            .into_iter()
            .for_each(|standard| check_encoding(&input, layout, stride, standard));
    }
}

#[test]
fn any_color_element_is_encoded() {
    for format in create_formats().filter(|format| format.channels >= 3) {
        let input = TestImage::random(&format, [133, 5], 1);
        check_encoding(&input, YuvLayout::Nv21, None, YuvStandard::Bt709Full);
    }
}

#[test]
fn a_restriction_encodes_only_the_samples_of_its_pixels() {
    let input = TestImage::random(&get_format::<[u8; 4]>(), [67, 9], 1);
    let geometry = PlaneLayouts::of(YuvLayout::I420, input.size, None);
    let [whole, part] =
        [create_widest_intrinsics(), create_widest_intrinsics().within(3..41, 1..4)].map(|ops| {
            let mut bytes = vec![0; geometry.len(input.size)];
            let mut frame = YuvMut::new(YuvLayout::I420, &mut bytes, input.size.into()).unwrap();
            ops.rgb_to_yuv(input.view(), &mut frame, YuvStandard::default()).unwrap();
            bytes
        });
    let mut expected = vec![0; whole.len()];
    let inside = input.positions().filter(|[x, y]| (3..41).contains(x) && (1..4).contains(y));
    inside
        .flat_map(|position| geometry.index(position))
        .for_each(|index| expected[index] = whole[index]);
    assert!(part == expected);
}

#[test]
fn black_and_white_are_exact_in_every_format_and_standard() {
    for standard in YuvStandard::ALL {
        let is_limited = matches!(standard, YuvStandard::Bt601Limited | YuvStandard::Bt709Limited);
        let [black, white] = if is_limited { [16, 235] } else { [0, 255] };
        let bytes = [black, white, 128, 128];
        let frame = Yuv::new(YuvLayout::Nv12, &bytes, (2, 1)).unwrap();
        for format in create_formats().filter(|format| format.channels >= 3) {
            let rgb = TestImage::output(&format, [2, 1], |ops, out| {
                ops.yuv_to_rgb(&frame, out, standard)
            });
            for (x, expected) in [[0.0, 0.0, 0.0, 1.0], [1.0; 4]].into_iter().enumerate() {
                let channels = ..format.channels;
                assert_eq!(
                    rgb.get([x, 0])[channels],
                    expected[channels],
                    "{standard:?} {format:?}"
                );
            }
            let mut encoded = [1; 4];
            let mut target = YuvMut::new(YuvLayout::Nv12, &mut encoded, (2, 1)).unwrap();
            create_widest_intrinsics().rgb_to_yuv(rgb.view(), &mut target, standard).unwrap();
            assert_eq!(encoded, bytes, "{standard:?} {format:?}");
        }
    }
}

#[test]
fn a_buffer_length_that_indicates_padding_is_rejected() {
    for layout in YuvLayout::ALL {
        for (size, padded_size, trailing_len) in [
            ((1920, 1080), (1920, 1088), 0),
            ((1920, 1080), (1920, 1088), 1000),
            ((1920, 1080), (2048, 1080), 0),
            ((854, 480), (896, 480), 0),
            ((64, 32), (64, 34), 0),
            ((16, 8), (16, 16), 0),
            ((33, 5), (33, 6), 0),
        ] {
            let mut bytes = vec![0; layout.bytes(padded_size) + trailing_len];
            let read = Yuv::new(layout, &bytes, size).unwrap_err();
            assert_eq!(read, YuvMut::new(layout, &mut bytes, size).unwrap_err());
            assert!(matches!(read, Error::Layout { .. }), "{read}");
            assert!(read.to_string().contains("`with_slice_height`"), "{read}");
        }
    }
    let mut bytes = vec![0; 2048 * 1088 * 3 / 2];
    let error = Yuv::with_stride(YuvLayout::Nv12, &bytes, (1920, 1080), 2048).unwrap_err();
    assert!(error.to_string().contains("slice height of 1088"), "{error}");
    assert!(YuvMut::with_stride(YuvLayout::Nv12, &mut bytes, (1920, 1080), 2048).is_err());
    // The buffer ends with the last visible row of chroma.
    assert!(Yuv::new(YuvLayout::Nv12, &bytes[..1920 * (1088 + 540)], (1920, 1080)).is_err());
}

#[test]
fn allocator_slack_and_further_frames_are_accepted() {
    for layout in YuvLayout::ALL {
        let len = layout.bytes((1920, 1080));
        let bytes = vec![0; 3 * len];
        for len in [len + 64, len.next_multiple_of(4096), 2 * len, 3 * len] {
            let frame = Yuv::new(layout, &bytes[..len], (1920, 1080)).unwrap();
            assert_eq!(frame.shape(), (1920, 1080).into());
        }
    }
}

#[test]
fn a_slice_height_locates_the_chroma_planes() {
    let (size, stride, standard) = ([21, 5], 32, YuvStandard::Bt709Limited);
    let input = TestImage::random(&get_format::<[u8; 4]>(), size, 1);
    for (layout, slice_height) in
        YuvLayout::ALL.into_iter().flat_map(|l| [5, 7, 16].map(|h| (l, h)))
    {
        let padded = PlaneLayouts::of(layout, [size[0], slice_height], Some(stride));
        let original = random_bytes(padded.len(size) + 100);
        let frame = Yuv::with_slice_height(layout, &original, size.into(), stride, slice_height);
        let samples = |position| padded.index(position).map(|index| original[index]);
        check_decoding((&frame.unwrap(), samples), &input.format, standard);

        let mut bytes = original.clone();
        let frame =
            YuvMut::with_slice_height(layout, &mut bytes, size.into(), stride, slice_height);
        create_widest_intrinsics().rgb_to_yuv(input.view(), &mut frame.unwrap(), standard).unwrap();
        assert_encoded(&bytes, &original, &input, padded, standard);
    }
    let too_small = Yuv::with_slice_height(YuvLayout::Nv12, &[0; 999], size.into(), stride, 4);
    assert!(matches!(too_small, Err(Error::InvalidOption { name: "slice_height", .. })));
}

#[test]
fn nv12_and_nv21_in_two_planes_are_written_and_read() {
    let standard = YuvStandard::Bt601Full;
    for (layout, [u, v]) in [(YuvLayout::Nv12, [0, 1]), (YuvLayout::Nv21, [1, 0])] {
        for size in SIZES {
            let input = TestImage::random(&get_format::<[u8; 4]>(), size, 1);
            let planes = PlaneLayouts([[0, 140, 1], [1000 + u, 151, 2], [1000 + v, 151, 2]]);
            let original = random_bytes(planes.len(size));
            let mut bytes = original.clone();
            let (y, pairs) = bytes.split_at_mut(1000);
            let frame = YuvMut::from_two_planes(layout, describe_planes(y, pairs), size.into());
            create_widest_intrinsics()
                .rgb_to_yuv(input.view(), &mut frame.unwrap(), standard)
                .unwrap();
            assert_encoded(&bytes, &original, &input, planes, standard);

            let (y, pairs) = bytes.split_at(1000);
            let frame = Yuv::from_two_planes(layout, describe_planes(y, pairs), size.into());
            let samples = |position| planes.index(position).map(|index| bytes[index]);
            check_decoding((&frame.unwrap(), samples), &input.format, standard);
        }
    }
}

fn describe_planes<B>(y: B, pairs: B) -> [Plane<B>; 2] {
    [
        Plane { bytes: y, row_stride: 140, pixel_stride: 1 },
        Plane { bytes: pairs, row_stride: 151, pixel_stride: 2 },
    ]
}

#[test]
fn invalid_two_plane_frames_are_rejected() {
    let [mut y, mut pairs] = [[0; 4]; 2];
    let planar = Yuv::from_two_planes(YuvLayout::I420, describe_planes(&y, &pairs), (4, 1));
    assert!(matches!(planar, Err(Error::InvalidOption { name: "layout", .. })));
    let short =
        YuvMut::from_two_planes(YuvLayout::Nv12, describe_planes(&mut y, &mut pairs[..3]), (4, 1));
    assert!(matches!(short, Err(Error::TooShort { needed: 4, found: 3, .. })));
    let plane = Plane { bytes: &y[..], row_stride: 4, pixel_stride: 1 };
    let overlapping = Yuv::from_two_planes(YuvLayout::Nv12, [plane; 2], (4, 1));
    assert!(matches!(overlapping, Err(Error::Layout { .. })));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn conversions_do_not_depend_on_the_floating_point_mode() {
    use rowforge::Allocation;
    use rowforge_tests::float_mode::{MXCSR_FTZ_DAZ_TRUNCATE, swap};

    let bytes = random_bytes(YuvLayout::Nv12.bytes((64, 64)));
    let round_trip = |standard| {
        let ops = rowforge::Context::new()?.intrinsics();
        let (mut rgb, mut encoded) = (Allocation::<[f32; 3]>::new((64, 64))?, bytes.clone());
        ops.yuv_to_rgb(&Yuv::new(YuvLayout::Nv12, &bytes, (64, 64))?, &mut rgb, standard)?;
        ops.rgb_to_yuv(&rgb, &mut YuvMut::new(YuvLayout::Nv12, &mut encoded, (64, 64))?, standard)?;
        Ok::<_, Error>((rgb.as_slice().to_vec(), encoded))
    };
    // SAFETY: the test performs no float arithmetic until it restores the mode.
    let found = unsafe {
        let original = swap(MXCSR_FTZ_DAZ_TRUNCATE);
        let found = YuvStandard::ALL.map(round_trip);
        swap(original);
        found
    };
    assert!(found.map(Result::unwrap) == YuvStandard::ALL.map(round_trip).map(Result::unwrap));
}

#[test]
fn straight_alpha_is_composited_over_black_and_grey_is_expanded() {
    fn encode(input: impl AsImage) -> [u8; 6] {
        let mut bytes = [1; 6];
        let mut frame = YuvMut::new(YuvLayout::Nv12, &mut bytes, (2, 2)).unwrap();
        create_widest_intrinsics()
            .rgb_to_yuv(input, &mut frame, YuvStandard::Bt709Limited)
            .unwrap();
        bytes
    }
    let expected = |[r, g, b]: [f64; 3]| {
        let color = [r, g, b, 255.0].map(|level| level / 255.0);
        let [y, u, v] = formulas::rgb_to_yuv(color, YuvStandard::Bt709Limited);
        [y, y, y, y, u, v].map(|sample| sample.round() as u8)
    };
    assert_eq!(encode(&ImageBuffer::from_pixel(2, 2, Rgba([0u8, 255, 0, 0]))), expected([0.0; 3]));
    let translucent = ImageBuffer::from_pixel(2, 2, Rgba([250u8, 100, 0, 51]));
    assert_eq!(encode(&translucent), expected([50.0, 20.0, 0.0]));
    assert_eq!(encode(&ImageBuffer::from_pixel(2, 2, Luma([200u8]))), expected([200.0; 3]));
    let grey = ImageBuffer::from_pixel(2, 2, LumaA([200 * 257u16, 51 * 257]));
    assert_eq!(encode(&grey), expected([40.0; 3]));
}

#[test]
fn a_grey_image_receives_the_luma_of_the_decoded_color() {
    let (ops, standard) = (create_widest_intrinsics(), YuvStandard::Bt601Limited);
    let frame =
        Yuv::new(YuvLayout::Nv12, &[16, 235, 120, 120, 128, 128, 100, 160], (4, 1)).unwrap();
    let [r, g, b, _] = formulas::yuv_to_rgb([120, 100, 160], standard);
    let luma = 0.2126 * r + 0.7152 * g + 0.0722 * b;

    let mut bytes = ImageBuffer::<LumaA<u8>, _>::new(4, 1);
    ops.yuv_to_rgb(&frame, &mut bytes, standard).unwrap();
    assert_eq!(bytes.as_raw()[..6], [0, 255, 255, 255, (luma * 255.0).round() as u8, 255]);
    let mut floats = ImageBuffer::<Luma<f32>, _>::new(4, 1);
    ops.yuv_to_rgb(&frame, &mut floats, standard).unwrap();
    assert_eq!(floats.as_raw()[..2], [0.0, 1.0]);
    assert!((f64::from(floats.as_raw()[2]) - luma).abs() < 1e-6);
}

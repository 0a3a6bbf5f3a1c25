//! The operations as scripts: their globals, and fusing them with a user's kernels.

use rowforge::group::Group;
use rowforge::intrinsics::*;
use rowforge::prelude::*;
use rowforge::script::{Script, Shared};
use rowforge::{Axis, Result, Type};

use crate::calls::IntrinsicCall;
use crate::test_image::*;

fn rgba_type() -> Type {
    <[u8; 4]>::ty()
}

fn create_rgba_image(size: [usize; 2], seed: u64) -> TestImage {
    TestImage::random(&get_format::<[u8; 4]>(), size, seed)
}

#[test]
fn a_scripts_kernel_matches_the_call() -> Result<()> {
    const FLIP: fn(usize, u8) -> u8 = |channel, level| level ^ (1 << channel);
    let cases: [(Script, IntrinsicCall, [usize; 2]); 6] = [
        (
            Convolve::<3>::BOX.script(&rgba_type())?,
            |o, a, b| o.convolve(a, b, Convolve::<3>::BOX),
            [67, 9],
        ),
        (
            Lut::from_fn(FLIP).script(&rgba_type())?,
            |o, a, b| o.lut(a, b, &Lut::from_fn(FLIP)),
            [67, 9],
        ),
        (
            Alpha::Premultiply.script(&rgba_type())?,
            |o, a, b| o.alpha(a, b, Alpha::Premultiply),
            [67, 9],
        ),
        (
            ColorMatrix::GREYSCALE.script(&rgba_type(), &rgba_type())?,
            |o, a, b| o.color_matrix(a, b, &ColorMatrix::GREYSCALE),
            [67, 9],
        ),
        (Resize::BICUBIC.script(&rgba_type())?, |o, a, b| o.resize(a, b, Resize::BICUBIC), [9, 20]),
        (
            Resize::BILINEAR.script(&rgba_type())?,
            |o, a, b| o.resize(a, b, Resize::BILINEAR),
            [5, 20],
        ),
    ];
    let input = create_rgba_image([67, 9], 1);
    for (script, call, size) in cases {
        let expected = create_rgba_image(size, 2)
            .apply_on_all_backends(|ops, out| call(&ops.within(1..5, 2..9), input.view(), out));
        for context in CONTEXTS.iter() {
            let (mut launch, mut output) = (
                context.load_script(&script)?.kernel("apply")?.launch(),
                create_rgba_image(size, 2),
            );
            launch
                .range(Axis::X, 1..5)
                .range(Axis::Y, 2..9)
                .run(input.view(), output.view_mut())?;
            assert!(output.bytes == expected.bytes, "{}", script.name());
        }
    }
    Ok(())
}

#[test]
fn globals_are_reflected_and_can_be_set() -> Result<()> {
    let script = ColorMatrix::IDENTITY.script(&rgba_type(), &rgba_type())?;
    let names: Vec<_> = script.exported().map(|variable| variable.name.as_str()).collect();
    assert_eq!(names, ["matrix", "add"]);
    let loaded = Context::new()?.load_script(&script)?;
    assert_eq!(loaded.get::<[[f32; 4]; 4]>("matrix")?, ColorMatrix::IDENTITY.matrix);

    let map = ColorMatrix { add: [0.1, 0.2, -0.3, 0.0], ..ColorMatrix::YUV_TO_RGB };
    loaded.set("matrix", map.matrix)?;
    loaded.set("add", map.add)?;
    let mut image = create_rgba_image([67, 9], 1);
    let expected = image.apply_on_all_backends(|ops, out| ops.color_matrix_in_place(out, &map));
    loaded.kernel("in_place")?.run((), image.view_mut())?;
    assert!(image.bytes == expected.bytes);
    Ok(())
}

#[test]
fn a_cube_is_bound_and_checked() -> Result<()> {
    let script = Context::new()?.load_script(&Lut3d::script(&rgba_type(), &rgba_type())?)?;
    let (cells, mut image) = (create_rgba_image([24, 1], 1), create_rgba_image([67, 9], 2));
    let cube = |shape| Allocation::<[u8; 4]>::from_slice(cells.bytes.as_chunks().0, shape);
    let expected =
        image.apply_on_all_backends(|ops, out| ops.lut3d_in_place(out, &cube([2, 3, 4])?));
    script.bind("cube", &Shared::new(cube([24, 1, 1])?))?;
    let error = script.kernel("in_place")?.run((), image.view_mut()).unwrap_err();
    assert!(error.to_string().contains("cube"), "{error}");
    script.bind("cube", &Shared::new(cube([2, 3, 4])?))?;
    script.kernel("in_place")?.run((), image.view_mut())?;
    assert!(image.bytes == expected.bytes);
    Ok(())
}

#[test]
fn blur_and_blend_fuse_with_a_users_kernel() -> Result<()> {
    let invert = Kernel::build("invert", |k| k.output("out", !k.input::<[u8; 4]>("in")))?;
    let input = create_rgba_image([301, 40], 1);
    for context in CONTEXTS.iter() {
        let blur = context.load_script(&Blur::new(11.5).script(&rgba_type())?)?;
        let blend = context.load_script(&Blend::Multiply.script(&rgba_type())?)?;
        let mut group = Group::new("halo");
        let image = group.input::<[u8; 4]>("image");
        let columns = group.call(&blur.kernel("vertical")?, [image]).result();
        let soft = group.call(&blur.kernel("horizontal")?, [columns]).result();
        let inverse = group.call(&invert, [soft]).result();
        let product = group.call(&blend.kernel("apply")?, [image, inverse]).result();
        group.output("product", product);
        let group = context.load_group(&group)?;

        for radius in [2.0, 11.5] {
            let (mut expected, mut output) = (input.clone(), input.clone());
            create_widest_intrinsics().blur(input.view(), expected.view_mut(), radius)?;
            expected.bytes.iter_mut().for_each(|byte| *byte = !*byte);
            create_widest_intrinsics().blend(input.view(), expected.view_mut(), Blend::Multiply)?;
            Blur::set_radius(&blur, radius)?;
            group.run(input.view(), output.view_mut())?;
            assert!(output.bytes == expected.bytes, "radius {radius}");
        }
        if context.vector_width().is_some() {
            assert_eq!(group.buffer_bytes(), 0, "{}", group.explain());
        }
        for radius in [-1.0, 12.5] {
            assert!(Blur::set_radius(&blur, radius).unwrap_err().to_string().contains("radius"));
        }
    }
    Ok(())
}

#[test]
fn a_resize_in_two_passes_fuses_with_a_users_kernel() -> Result<()> {
    let invert = Kernel::build("invert", |k| k.output("out", !k.input::<[u8; 4]>("in")))?;
    let (input, mut expected) = (create_rgba_image([67, 9], 1), create_rgba_image([90, 20], 2));
    let mut output = expected.clone();
    create_widest_intrinsics().resize(input.view(), expected.view_mut(), Resize::BICUBIC)?;
    expected.bytes.iter_mut().for_each(|byte| *byte = !*byte);

    let context = Context::new()?;
    let resize = context.load_script(&Resize::BICUBIC.script(&rgba_type())?)?;
    let mut group = Group::new("negative");
    let image = group.input::<[u8; 4]>("image");
    let tall = group.call(resize.kernel("vertical")?, [image]).result();
    let large = group.call(resize.kernel("horizontal")?, [tall]).result();
    let inverse = group.call(&invert, [large]).result();
    group.size_like(tall, Axis::Y, inverse);
    group.output("inverse", inverse);
    let group = context.load_group(&group)?;
    group.run(input.view(), output.view_mut())?;
    assert!(output.bytes == expected.bytes);
    assert_eq!(group.buffer_bytes(), 0, "{}", group.explain());
    Ok(())
}

#[test]
fn a_camera_frame_is_decoded_and_counted_in_one_group() -> Result<()> {
    let (context, size) = (Context::new()?, (70, 10));
    let (bytes, mut decoded) =
        (create_rgba_image(size.into(), 1).bytes, create_rgba_image(size.into(), 2));
    let frame = Yuv::new(YuvLayout::Nv21, &bytes, size)?;
    create_widest_intrinsics().yuv_to_rgb(&frame, decoded.view_mut(), YuvStandard::Bt709Full)?;

    let decode = context
        .load_script(&YuvToRgb::new(YuvStandard::Bt709Full).script(&frame, &rgba_type())?)?;
    let count = context.load_script(&HistogramDot::LUMA.script(&rgba_type())?)?;
    let mut group = Group::new("exposure");
    let planes = ["y", "u", "v"].map(|name| group.input::<u8>(name));
    let pixels = group.call(&decode.kernel("apply")?, planes).result();
    let counts = group.call(&count.kernel("count")?, [pixels]).result();
    group.output("counts", counts);
    let mut counts = [0u32; 256];
    context.load_group(&group)?.run(frame.views(), &mut counts)?;
    assert!(
        counts == create_widest_intrinsics().histogram_dot(decoded.view(), HistogramDot::LUMA)?
    );
    Ok(())
}

#[test]
fn histogram_and_yuv_scripts_match_their_calls() -> Result<()> {
    let (context, input) = (Context::new()?, create_rgba_image([6, 4], 1));
    let mut counts = [0u32; 512];
    let histogram = context.load_script(&Histogram::script(&rgba_type(), 2)?)?;
    histogram.kernel("count")?.run(input.view(), &mut counts)?;
    assert!(counts == create_widest_intrinsics().histogram::<2>(input.view())?.as_flattened());

    let (mut expected, mut actual) = ([0u8; 36], [0u8; 36]);
    let mut frame = YuvMut::new(YuvLayout::Nv12, &mut expected, (6, 4))?;
    create_widest_intrinsics().rgb_to_yuv(input.view(), &mut frame, YuvStandard::default())?;
    let encode =
        context.load_script(&RgbToYuv::new(YuvStandard::default()).script(&rgba_type())?)?;
    let (luma, pairs) = actual.split_at_mut(24);
    encode.kernel("luma")?.run(input.view(), ViewMut::new(luma, (6, 4))?)?;
    let pairs = ViewMut::<[u8; 2]>::new(pairs.as_chunks_mut().0, (3, 2))?;
    encode.kernel("chroma_pairs")?.run(input.view(), pairs)?;
    assert_eq!(actual, expected);
    Ok(())
}

//! The buffers and pixels of `image`.

use image::{
    ColorType, DynamicImage, GenericImage, GenericImageView, GrayImage, ImageBuffer, Luma, Pixel,
    Rgb, RgbImage, Rgba, RgbaImage, imageops,
};
use rowforge::intrinsics::{Blend, ColorMatrix, Convolve, HistogramDot};
use rowforge::prelude::*;
use rowforge::{Error, Result, reduce};

fn create_photo() -> RgbaImage {
    let mut rng = fastrand::Rng::with_seed(1);
    RgbaImage::from_fn(67, 5, |_, _| Rgba(rng.u32(..).to_le_bytes()))
}

#[rowforge::script]
mod filters {
    use image::{Luma, Rgb, Rgba};

    #[kernel]
    pub fn invert(pixel: &mut [u8; 4]) {
        *pixel ^= [255, 255, 255, 0];
    }

    #[kernel]
    pub fn mirror(at: Coord, image: Gather<Rgba<u8>, 2>) -> Rgba<u8> {
        image[(image.width() - 1 - at.x, at.y)]
    }

    #[kernel]
    pub fn tint(level: Luma<u8>, colour: Uniform<Rgb<u8>>) -> Rgb<u8> {
        let mut tinted = colour;
        tinted.0[1] = level.0[0];
        tinted
    }

    #[kernel]
    pub fn green(pixel: Rgb<u8>) -> Luma<u8> {
        [pixel.0[1]].into()
    }
}

#[test]
fn a_script_takes_buffers_by_their_cells_or_their_pixels() -> Result<()> {
    let script = filters::Script::load(&Context::new()?)?;
    let (mut actual, mut expected) = (create_photo(), create_photo());
    script.invert(&mut actual)?;
    imageops::invert(&mut expected);
    assert_eq!(actual, expected);

    script.mirror(&expected, &mut actual)?;
    assert_eq!(actual, imageops::flip_horizontal(&expected));

    let grey = imageops::grayscale(&expected);
    let (mut tinted, mut back) = (RgbImage::new(67, 5), GrayImage::new(67, 5));
    script.tint(&grey, Rgb([7, 8, 9]), &mut tinted)?;
    assert_eq!(tinted, RgbImage::from_fn(67, 5, |x, y| Rgb([7, grey[(x, y)][0], 9])));
    script.green(&tinted, &mut back)?;
    assert_eq!(back, grey);
    Ok(())
}

#[test]
fn a_borrowed_buffer_is_written_in_place() -> Result<()> {
    let mut samples = [1u16; 8];
    let mut image = ImageBuffer::<Luma<u16>, _>::from_raw(3, 2, &mut samples[..]).unwrap();
    image.as_view_mut()?.rect(1..3, 1..2)?.fill(9);
    assert_eq!(reduce::sum::<u16>(&Context::new()?)?.run(&image)?, 4 + 2 * 9);
    assert_eq!(samples, [1, 1, 1, 1, 9, 9, 1, 1]);
    Ok(())
}

#[test]
fn a_launch_takes_pixels_for_arrays_and_checks_the_channels() -> Result<()> {
    let add = Kernel::build("add", |k| {
        k.output("out", k.input::<[u8; 3]>("in") + k.param::<[u8; 3]>("offset"));
    })?;
    let mut launch = Context::new()?.load(&add)?.launch();
    let mut sums = vec![Rgb([0u8; 3])];
    launch.set("offset", Rgb([1u8, 2, 3]))?.run(&[Rgb([10u8; 3])], &mut sums)?;
    assert_eq!(sums, [Rgb([11, 12, 13])]);

    let result = launch.run(&DynamicImage::from(create_photo()), &mut sums);
    assert!(matches!(result, Err(Error::TypeMismatch { name, .. }) if name == "in"));
    Ok(())
}

#[test]
fn image_operations_take_a_dynamic_image_of_each_colour_type() -> Result<()> {
    let ops = Context::new()?.intrinsics();
    let shift_left = Convolve::new([[0.0; 3], [0.0, 0.0, 1.0], [0.0; 3]]);
    for input in create_dynamic_images() {
        let mut output = DynamicImage::new(67, 5, input.color());
        ops.convolve(&input, &mut output, shift_left)?;
        assert_eq!(
            output.crop_imm(0, 0, 66, 5),
            input.crop_imm(1, 0, 66, 5),
            "{:?}",
            input.color()
        );
    }
    Ok(())
}

/// `create_photo()` in each colour type.
fn create_dynamic_images() -> [DynamicImage; 10] {
    use ColorType::*;
    [L8, La8, Rgb8, Rgba8, L16, La16, Rgb16, Rgba16, Rgb32F, Rgba32F].map(|color_type| {
        let mut image = DynamicImage::new(67, 5, color_type);
        imageops::replace(&mut image, &create_photo(), 0, 0);
        image
    })
}

/// Compares the pixels as `Rgba<u8>`.
#[track_caller]
fn assert_within_one_level(actual: &DynamicImage, expected: &DynamicImage, description: &str) {
    for ((x, y, actual), (.., expected)) in actual.pixels().zip(expected.pixels()) {
        let is_near = actual.0.iter().zip(expected.0).all(|(a, b)| a.abs_diff(b) <= 1);
        assert!(is_near, "{description}: ({x}, {y}) is {actual:?}, expected {expected:?}");
    }
}

#[test]
fn the_identity_matrix_converts_between_colour_types_as_image_does() -> Result<()> {
    let ops = Context::new()?.intrinsics();
    for input in create_dynamic_images() {
        for mut actual in create_dynamic_images() {
            let mut expected = actual.clone();
            imageops::replace(&mut expected, &input, 0, 0);
            ops.color_matrix(&input, &mut actual, &ColorMatrix::IDENTITY)?;
            assert_within_one_level(
                &actual,
                &expected,
                &format!("{:?} to {:?}", input.color(), actual.color()),
            );
        }
    }
    Ok(())
}

#[test]
fn a_grey_image_is_its_own_luma() -> Result<()> {
    let (ops, grey) =
        (Context::new()?.intrinsics(), GrayImage::from_fn(256, 1, |x, _| Luma([x as u8])));
    let mut output = GrayImage::new(256, 1);
    ops.color_matrix(&grey, &mut output, &ColorMatrix::GREYSCALE)?;
    assert_eq!(output, grey);
    assert_eq!(ops.histogram_dot(&grey, HistogramDot::LUMA)?, [1; 256]);
    Ok(())
}

#[test]
fn src_over_between_sub_images_matches_image() -> Result<()> {
    let (ops, source) = (Context::new()?.intrinsics(), imageops::flip_vertical(&create_photo()));
    let (mut actual, mut expected) = (create_photo(), create_photo());
    ops.blend(source.view(1, 0, 60, 3), actual.sub_image(5, 2, 60, 3), Blend::SrcOver)?;
    imageops::overlay(&mut expected, &*source.view(1, 0, 60, 3), 5, 2);
    assert_within_one_level(&actual.into(), &expected.into(), "onto RGBA");

    let mut actual = DynamicImage::from(create_photo()).into_rgb8();
    let mut expected = DynamicImage::from(actual.clone()).into_rgba8();
    ops.blend(&source, &mut actual, Blend::SrcOver)?;
    expected.pixels_mut().zip(source.pixels()).for_each(|(bottom, top)| bottom.blend(top));
    assert_within_one_level(&actual.into(), &expected.into(), "onto RGB");
    Ok(())
}

#[test]
fn the_cell_type_of_a_view_determines_its_colour_model() -> Result<()> {
    let ops = Context::new()?.intrinsics();
    let (clear, background) =
        (RgbaImage::from_pixel(1, 1, Rgba([255, 255, 255, 0])), Rgba([10, 20, 30, 255]));
    let mut outputs = [(); 3].map(|()| RgbaImage::from_pixel(1, 1, background));
    ops.blend(&clear, &mut outputs[0], Blend::SrcOver)?;
    ops.blend(clear.as_view()?.cast::<Rgba<u8>>()?, &mut outputs[1], Blend::SrcOver)?;
    ops.blend(clear.as_view()?, &mut outputs[2], Blend::SrcOver)?;
    assert_eq!(outputs.map(|image| image[(0, 0)]), [background, background, Rgba([255; 4])]);
    Ok(())
}

#[test]
fn a_transparent_colour_does_not_bleed_into_a_blur() -> Result<()> {
    let input = RgbaImage::from_fn(20, 3, |x, _| {
        Rgba(if x < 10 { [255, 0, 0, 255] } else { [0, 255, 0, 0] })
    });
    let mut output = RgbaImage::new(20, 3);
    Context::new()?.intrinsics().blur(&input, &mut output, 3.0)?;
    assert!((1..255).contains(&output[(10, 1)][3]));
    for &Rgba([red, green, blue, alpha]) in output.pixels() {
        assert_eq!([red, green, blue], [if alpha == 0 { 0 } else { 255 }, 0, 0]);
    }
    Ok(())
}

#[test]
fn a_shape_mismatch_with_a_slice_suggests_a_view() -> Result<()> {
    let script = filters::Script::load(&Context::new()?)?;
    let has_advice = |len| {
        let result = script.green(&RgbImage::new(3, 2), &mut vec![Luma([0]); len]);
        result.unwrap_err().to_string().contains("ViewMut::new")
    };
    assert_eq!([6, 5].map(has_advice), [true, false]);
    Ok(())
}

#[test]
fn a_buffer_that_exceeds_the_limit_is_rejected() {
    assert!(matches!(GrayImage::new(u32::MAX, 0).as_view(), Err(Error::TooLarge { .. })));
}

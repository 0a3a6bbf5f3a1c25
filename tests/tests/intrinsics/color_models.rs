//! Every operation on grey, opaque and straight-alpha images, against its formula on RGBA in `f64`.

use std::array::from_fn;

use rowforge::intrinsics::ColorModel::{Plain, Straight};
use rowforge::intrinsics::*;
use rowforge::{AnyView, AnyViewMut, AsImage, AsImageMut, Edge, Element, Result, Type};
use rowforge_tests::formulas::{self, Color, Image, catmull_rom, triangle};

use crate::test_image::*;

const SIZE: [usize; 2] = [38, 6];
/// The models of an input and an output, of which at least one is not plain.
const MODEL_PAIRS: [[ColorModel; 2]; 3] = [[Straight; 2], [Straight, Plain], [Plain, Straight]];

/// A view with a colour model.
struct WithModel<V>(V, ColorModel);

impl AsImage for WithModel<AnyView<'_>> {
    fn as_image(&self) -> Result<AnyView<'_>> {
        self.0.as_image()
    }

    fn color_model(&self) -> ColorModel {
        self.1
    }
}

impl AsImageMut for WithModel<AnyViewMut<'_>> {
    fn as_image_mut(&mut self) -> Result<AnyViewMut<'_>> {
        self.0.as_image_mut()
    }

    fn target_color_model(&self) -> ColorModel {
        self.1
    }
}

/// One to four channels of each sample type of the `image` crate.
fn create_pixel_formats() -> impl Iterator<Item = TestFormat> + Clone {
    [(TestSample::U8, u8::ty()), (TestSample::U16, u16::ty()), (TestSample::F32, f32::ty())]
        .into_iter()
        .flat_map(|(sample, ty)| {
            [1, 2, 3, 4].map(|channels| TestFormat {
                ty: Type::array(ty.clone(), channels as u32),
                sample,
                channels,
            })
        })
}

fn has_alpha(format: &TestFormat) -> bool {
    format.channels.is_multiple_of(2)
}

fn get_rgba(image: &TestImage, position: [usize; 2]) -> Color {
    let [a, b, c, d] = image.get(position);
    [[a, a, a, 1.0], [a, a, a, b], [a, b, c, 1.0], [a, b, c, d]][image.format.channels - 1]
}

/// The channels that an image of `format` stores for an RGBA colour.
fn to_stored(format: &TestFormat, [r, g, b, alpha]: Color) -> Color {
    if format.channels > 2 {
        [r, g, b, alpha]
    } else {
        [0.2126 * r + 0.7152 * g + 0.0722 * b, alpha, 0.0, 0.0]
    }
}

fn premultiply([r, g, b, alpha]: Color) -> Color {
    [r * alpha, g * alpha, b * alpha, alpha]
}

fn get_premultiplied(image: &TestImage, model: ColorModel, position: [usize; 2]) -> Color {
    let color = get_rgba(image, position);
    if model == Straight { premultiply(color) } else { color }
}

/// Checks `output` against a `formula` for premultiplied RGBA.
#[track_caller]
fn assert_premultiplied_near(
    output: &TestImage,
    model: ColorModel,
    description: &str,
    formula: impl Fn([usize; 2]) -> Color,
) {
    let TestFormat { sample, channels, ty } = &output.format;
    let is_divided = model == Straight && has_alpha(&output.format);
    for position in output.positions() {
        let (actual, expected) =
            (output.get(position), to_stored(&output.format, formula(position)));
        let alpha = expected[channels - 1];
        let is_near = |channel: usize| match is_divided && channel < channels - 1 {
            true if actual[channels - 1] == 0.0 => actual[channel] == 0.0,
            // The division scales the rounding errors of both operands.
            true => {
                let straight = expected[channel] / alpha;
                alpha.abs() < TOLERANCE
                    || sample.is_near(
                        actual[channel],
                        straight,
                        TOLERANCE * (1.0 + straight.abs()) / alpha.abs(),
                    )
            }
            false => sample.is_near(actual[channel], expected[channel], TOLERANCE),
        };
        assert!(
            (0..*channels).all(is_near),
            "{description}, {model:?} {ty}: {position:?} is {actual:?}, expected {expected:?} premultiplied"
        );
    }
}

type FilterCall = fn(&Intrinsics, WithModel<AnyView<'_>>, WithModel<AnyViewMut<'_>>) -> Result<()>;
type FilterFormula = fn(Image<'_>, [usize; 2], [usize; 2]) -> Color;

const SHARPEN: [[f32; 3]; 3] = [[0.0, -0.25, 0.0], [-0.25, 2.0, -0.25], [0.0, -0.25, 0.0]];

/// A filter for each code path, with its output size. The formula takes a position and that size.
const FILTERS: [(&str, [usize; 2], FilterCall, FilterFormula); 8] = [
    (
        "blur",
        SIZE,
        |ops, a, b| ops.blur(a, b, 2.5),
        |image, position, _| image.blur(position, 2.5, Edge::Clamp),
    ),
    (
        "sharpen",
        SIZE,
        |ops, a, b| ops.convolve(a, b, SHARPEN),
        |image, position, _| image.convolve(position, &SHARPEN, Edge::Clamp),
    ),
    (
        "box",
        SIZE,
        |ops, a, b| ops.convolve(a, b, Convolve::<5>::BOX),
        |image, position, _| image.convolve(position, &[[0.04; 5]; 5], Edge::Clamp),
    ),
    (
        "enlarge",
        [53, 7],
        |ops, a, b| ops.resize(a, b, Resize::BICUBIC),
        |image, position, size| image.resize(position, size, catmull_rom, false),
    ),
    (
        "halve",
        [19, 3],
        |ops, a, b| ops.resize(a, b, Resize::BILINEAR),
        |image, position, size| image.resize(position, size, triangle, false),
    ),
    (
        "subsample",
        [5, 4],
        |ops, a, b| ops.resize(a, b, Resize::BICUBIC),
        |image, position, size| image.resize(position, size, catmull_rom, false),
    ),
    (
        "antialias",
        [11, 5],
        |ops, a, b| ops.resize(a, b, Resize::default()),
        |image, position, size| image.resize(position, size, catmull_rom, true),
    ),
    (
        "antialias by 2",
        [19, 3],
        |ops, a, b| ops.resize(a, b, Resize::default()),
        |image, position, size| image.resize(position, size, catmull_rom, true),
    ),
];

#[test]
fn filters_weight_colours_by_straight_alpha() {
    for format in create_pixel_formats().filter(has_alpha) {
        let input = TestImage::random(&format, SIZE, 1);
        for (name, size, call, formula) in FILTERS {
            for [from, to] in MODEL_PAIRS {
                let output = TestImage::output(&format, size, |ops, output| {
                    call(ops, WithModel(input.view(), from), WithModel(output, to))
                });
                let image =
                    Image { size: SIZE, pixel: &|x, y| get_premultiplied(&input, from, [x, y]) };
                assert_premultiplied_near(
                    &output,
                    to,
                    &format!("{name} from {from:?}"),
                    |position| formula(image, position, size),
                );
            }
        }
    }
}

#[test]
fn filters_keep_flat_straight_images_exactly_flat() {
    let mut rng = fastrand::Rng::with_seed(1);
    for format in create_pixel_formats().chain([get_format::<[rowforge::f16; 4]>()]) {
        for color in
            (0..30).map(|_| from_fn(|_| rng.f64().max(1.0 / 255.0))).chain([[1.0 / 255.0; 4]])
        {
            let input = TestImage::from_fn(&format, SIZE, || color);
            for (name, size, call, _) in FILTERS {
                let mut output = TestImage::random(&format, size, 1);
                call(
                    &create_widest_intrinsics(),
                    WithModel(input.view(), Straight),
                    WithModel(output.view_mut(), Straight),
                )
                .unwrap();
                assert!(
                    output.bytes == TestImage::from_fn(&format, size, || color).bytes,
                    "{name} of {color:?} as {}",
                    format.ty
                );
            }
        }
    }
}

#[test]
fn filters_that_copy_keep_transparent_colours() {
    let copies: [FilterCall; 3] = [
        |ops, a, b| ops.blur(a, b, 0.0),
        |ops, a, b| ops.convolve(a, b, [[0.0; 3], [0.0, 1.0, 0.0], [0.0; 3]]),
        |ops, a, b| ops.resize(a, b, Resize::default()),
    ];
    for format in create_pixel_formats() {
        let (input, mut output) =
            (TestImage::random(&format, SIZE, 1), TestImage::random(&format, SIZE, 2));
        for call in copies {
            call(
                &create_widest_intrinsics(),
                WithModel(input.view(), Straight),
                WithModel(output.view_mut(), Straight),
            )
            .unwrap();
            assert!(output.bytes == input.bytes, "{}", format.ty);
        }
    }
}

#[test]
fn an_opaque_image_stays_opaque_under_any_convolution() {
    let mut rng = fastrand::Rng::with_seed(1);
    for format in create_pixel_formats().filter(|format| format.channels == 4) {
        let input = TestImage::from_fn(&format, SIZE, || [rng.f64(), rng.f64(), rng.f64(), 1.0]);
        for rows in [[[-0.25, 0.0, 0.25]; 3], [[0.05; 3]; 3], [[0.2; 3]; 3]] {
            let output = TestImage::output(&format, SIZE, |ops, output| {
                ops.convolve(WithModel(input.view(), Straight), WithModel(output, Straight), rows)
            });
            output.assert_near(&format!("{rows:?}"), TOLERANCE, |position| {
                let [r, g, b, _] =
                    input.with_image(|image| image.convolve(position, &rows, Edge::Clamp));
                [r, g, b, 1.0]
            });
        }
    }
}

fn check_blend(formats: [&TestFormat; 2], [from, to]: [ColorModel; 2], mode: Blend) {
    let (source, destination) =
        (TestImage::random(formats[0], SIZE, 1), TestImage::random(formats[1], SIZE, 2));
    let output = destination.apply_on_all_backends(|ops, output| {
        ops.blend(WithModel(source.view(), from), WithModel(output, to), mode)
    });
    let description = format!("{mode:?} from {from:?} {}", formats[0].ty);
    assert_premultiplied_near(&output, to, &description, |position| {
        let pixels = [(&source, from), (&destination, to)]
            .map(|(image, model)| get_premultiplied(image, model, position));
        let mut result = formulas::blend(pixels[0], pixels[1], mode);
        if to == Straight {
            result[3] = result[3].clamp(0.0, 1.0);
        }
        result
    });
}

#[test]
fn every_blend_mode_applies_to_premultiplied_colours() {
    // The other modes copy stored samples, if the formats are equal.
    let modes =
        Blend::ALL.into_iter().filter(|mode| !matches!(mode, Blend::Xor | Blend::Src | Blend::Dst));
    for (format, mode) in create_pixel_formats()
        .flat_map(|format| modes.clone().map(move |mode| (format.clone(), mode)))
    {
        check_blend([&format; 2], [Straight; 2], mode);
    }
    for mode in modes.chain([Blend::Src]) {
        for models in &MODEL_PAIRS[1..] {
            check_blend([&get_format::<[u8; 4]>(); 2], *models, mode);
            check_blend([&get_format::<[u8; 2]>(); 2], *models, mode);
        }
    }
}

#[test]
fn blend_converts_between_any_pixel_types() {
    let mut rng = fastrand::Rng::with_seed(1);
    for from in create_pixel_formats() {
        for to in create_pixel_formats().filter(|to| to.ty != from.ty) {
            let mode = rng.choice(
                Blend::ALL
                    .into_iter()
                    .filter(|mode| !matches!(mode, Blend::Xor | Blend::Dst))
                    .collect::<Vec<_>>(),
            );
            check_blend([&from, &to], MODEL_PAIRS[rng.usize(..3)], mode.unwrap());
        }
    }
}

#[test]
fn a_transparent_source_changes_no_visible_pixel() {
    for format in create_pixel_formats().filter(has_alpha) {
        let mut rng = fastrand::Rng::with_seed(1);
        let destination = TestImage::from_fn(&format, SIZE, || from_fn(|_| rng.f64().max(0.01)));
        let color =
            from_fn(|channel| if channel + 1 == format.channels { 0.0 } else { f64::INFINITY });
        let source = TestImage::from_fn(&format, SIZE, || color);
        let output = destination.apply_on_all_backends(|ops, output| {
            ops.blend(
                WithModel(source.view(), Straight),
                WithModel(output, Straight),
                Blend::SrcOver,
            )
        });
        assert!(output.bytes == destination.bytes, "{}", format.ty);
    }
}

#[test]
fn a_color_matrix_maps_rgba_between_any_pixel_types() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut create_row = || from_fn(|_| rng.f32() - 0.25);
    let map =
        ColorMatrix { matrix: from_fn(|_| create_row()), add: create_row().map(|add| add / 4.0) };
    for from in create_pixel_formats() {
        let input = TestImage::random(&from, SIZE, 1);
        for to in create_pixel_formats() {
            let mut output = TestImage::random(&to, SIZE, 2);
            create_widest_intrinsics()
                .color_matrix(
                    WithModel(input.view(), Straight),
                    WithModel(output.view_mut(), Straight),
                    &map,
                )
                .unwrap();
            output.assert_near(&format!("from {}", from.ty), TOLERANCE, |position| {
                to_stored(&to, formulas::color_matrix(get_rgba(&input, position), &map))
            });
            if from.ty == to.ty {
                let in_place = input.apply_on_all_backends(|ops, image| {
                    ops.color_matrix_in_place(WithModel(image, Straight), &map)
                });
                assert!(in_place.bytes == output.bytes, "{}", to.ty);
            }
        }
    }
}

#[test]
fn the_identity_matrix_loses_no_channel_between_plain_and_straight_images() {
    let formats = Vec::from_iter(create_pixel_formats().take(4));
    for (from, to) in [(1, 4), (3, 4), (1, 3), (2, 2), (1, 2), (4, 4)]
        .map(|(a, b)| (&formats[a - 1], &formats[b - 1]))
    {
        let input = TestImage::random(from, SIZE, 1);
        // A plain image of two channels is grey only beside another of two.
        let is_defined = |models: &&[ColorModel; 2]| {
            models[1] == Straight || to.channels != 2 || from.channels == 2
        };
        for models in MODEL_PAIRS.iter().filter(is_defined) {
            TestImage::output(to, SIZE, |ops, output| {
                ops.color_matrix(
                    WithModel(input.view(), models[0]),
                    WithModel(output, models[1]),
                    &ColorMatrix::IDENTITY,
                )
            })
            .assert_near(
                &format!("{models:?} from {}", from.ty),
                TOLERANCE,
                |position| to_stored(to, get_rgba(&input, position)),
            );
        }
    }
}

#[test]
fn alpha_is_converted_exactly_once() {
    for format in create_pixel_formats() {
        let input = TestImage::random(&format, SIZE, 1);
        for conversion in [Alpha::Premultiply, Alpha::Unpremultiply] {
            let output = input.apply_on_all_backends(|ops, image| {
                ops.alpha_in_place(WithModel(image, Straight), conversion)
            });
            output.assert_near(&format!("{conversion:?}"), TOLERANCE, |position| {
                let [r, g, b, alpha] = get_rgba(&input, position);
                let factor = if conversion == Alpha::Premultiply || alpha == 0.0 {
                    alpha
                } else {
                    1.0 / alpha
                };
                to_stored(&format, [r * factor, g * factor, b * factor, alpha])
            });
            for [from, to] in MODEL_PAIRS.into_iter().filter(|_| has_alpha(&format)) {
                let copy = TestImage::output(&format, SIZE, |ops, output| {
                    ops.alpha(WithModel(input.view(), from), WithModel(output, to), conversion)
                });
                assert!(copy.bytes == output.bytes, "{conversion:?} from {from:?} to {to:?}");
            }
        }
    }
}

#[test]
fn the_alpha_of_a_grey_image_uses_the_fourth_table() {
    let (input, lut) = (
        TestImage::random(&get_format::<[u8; 2]>(), SIZE, 1),
        Lut::from_fn(|channel, level| if channel == 3 { level } else { !level }),
    );
    for [from, to] in MODEL_PAIRS {
        TestImage::output(&input.format, SIZE, |ops, output| {
            ops.lut(WithModel(input.view(), from), WithModel(output, to), &lut)
        })
        .assert_near("inversion", TOLERANCE, |position| {
            [1.0 - input.get(position)[0], input.get(position)[1], 0.0, 0.0]
        });
    }
}

#[test]
fn a_cube_maps_every_pixel_type() {
    let cells = TestImage::random(&get_format::<[f32; 3]>(), [3, 9], 1);
    let cube = AnyView::from_bytes(&cells.bytes, cells.format.ty.clone(), [3; 3], &[]).unwrap();
    for format in create_pixel_formats() {
        let input = TestImage::random(&format, SIZE, 2);
        let output = input.apply_on_all_backends(|ops, image| {
            ops.lut3d_in_place(WithModel(image, Straight), cube.clone())
        });
        output.assert_near("the cube", TOLERANCE, |position| {
            to_stored(
                &format,
                formulas::lut3d(get_rgba(&input, position), [3; 3], |[x, y, z]| {
                    cells.get([x, 3 * z + y])
                }),
            )
        });
    }
}

#[test]
fn histograms_count_every_pixel_type_as_rgba() {
    for format in create_pixel_formats() {
        let input = TestImage::random(&format, SIZE, 1);
        let (mut expected, mut expected_dot) = ([[0; 4]; 256], [0; 256]);
        for position in input.positions() {
            let bytes = get_rgba(&input, position).map(|level| (level * 255.0).round() as usize);
            (0..4).for_each(|channel| expected[bytes[channel]][channel] += 1);
            expected_dot[(64 * bytes.iter().sum::<usize>() + 127) / 256] += 1;
        }
        let (ops, image) = (create_widest_intrinsics(), WithModel(input.view(), Straight));
        assert!(ops.histogram::<4>(&image).unwrap() == expected, "{}", format.ty);
        assert!(ops.histogram::<3>(&image).unwrap() == expected.map(|[r, g, b, _]| [r, g, b]));
        let get_pair =
            |[r, g, _, alpha]: [u32; 4]| [r, if format.channels <= 2 { alpha } else { g }];
        assert!(ops.histogram::<2>(&image).unwrap() == expected.map(get_pair), "{}", format.ty);
        assert!(ops.histogram_dot(&image, [0.25; 4]).unwrap() == expected_dot, "{}", format.ty);
    }
}

#[test]
fn converting_kernels_use_the_widest_vectors() -> Result<()> {
    let context = rowforge::Context::new()?;
    let ops = context.intrinsics();
    for format in create_pixel_formats().filter(|format| format.channels == 4) {
        let input = TestImage::random(&format, SIZE, 1);
        for (_, size, call, _) in FILTERS {
            let mut output = TestImage::random(&format, size, 2);
            call(&ops, WithModel(input.view(), Straight), WithModel(output.view_mut(), Straight))?;
        }
        ops.blend(WithModel(input.view(), Straight), input.clone().view_mut(), Blend::SrcOver)?;
    }
    for report in ops.reports() {
        assert_eq!(report.vector_width, context.vector_width(), "{report}");
    }
    Ok(())
}

//! One- and three-dimensional lookup tables.

use std::array::from_fn;

use rowforge::AnyView;
use rowforge::intrinsics::Lut;
use rowforge_tests::formulas;

use crate::test_image::*;

#[test]
fn each_channel_has_its_own_table() {
    let mut rng = fastrand::Rng::with_seed(1);
    let words: Vec<u16> = (0..4 << 16).map(|_| rng.u16(..)).collect();
    let bytes: Vec<u8> = words[..4 << 8].iter().map(|&word| word as u8).collect();
    let luts = [Lut::new(&bytes).unwrap(), Lut::new_u16(&words).unwrap()];
    for input in
        create_random_images(create_formats().filter(|format| format.sample.levels().is_some()))
    {
        let (lut, full) =
            (&luts[input.format.sample as usize], input.format.sample.levels().unwrap());
        let output = TestImage::output(&input.format, input.size, |ops, out| {
            ops.lut(input.view(), out, lut)
        });
        output.assert_near("the table", 0.0, |position| {
            let index =
                |c: usize| (c as f64 * (full + 1.0) + input.get(position)[c] * full).round();
            from_fn(|c| f64::from(words[index(c) as usize] & full as u16) / full)
        });
        assert!(
            input.apply_on_all_backends(|ops, out| ops.lut_in_place(out, lut)).bytes
                == output.bytes
        );
    }
}

#[test]
fn the_default_tables_change_nothing() {
    let input = TestImage::random(&get_format::<[u8; 4]>(), [300, 3], 1);
    assert!(
        input.apply_on_all_backends(|ops, out| ops.lut_in_place(out, &Lut::default())).bytes
            == input.bytes
    );
}

#[test]
fn a_cube_is_interpolated() {
    let cube_formats = [get_format::<[u8; 4]>(), get_format::<[f32; 3]>()];
    for (cube_format, sides) in
        cube_formats.iter().flat_map(|f| [[2, 2, 2], [5, 3, 17], [256, 2, 3]].map(|s| (f, s)))
    {
        let cells = TestImage::random(cube_format, [sides[0], sides[1] * sides[2]], 5);
        let cube = AnyView::from_bytes(&cells.bytes, cube_format.ty.clone(), sides, &[]).unwrap();
        for input in create_random_images(create_formats().filter(|format| format.channels >= 3)) {
            let output = TestImage::output(&input.format, input.size, |ops, out| {
                ops.lut3d(input.view(), out, cube.clone())
            });
            // With bytes, each step along an axis is rounded down to 15 bits.
            let is_fixed = [input.format.sample, cube_format.sample] == [TestSample::U8; 2];
            let tolerance = if is_fixed { 3.0 * 255.0 / 32768.0 } else { POSITION_TOLERANCE };
            output.assert_near(
                &format!("{sides:?} of {}", cube_format.ty),
                tolerance,
                |position| {
                    formulas::lut3d(input.get(position), sides, |[x, y, z]| {
                        cells.get([x, z * sides[1] + y])
                    })
                },
            );
            let in_place =
                input.apply_on_all_backends(|ops, out| ops.lut3d_in_place(out, cube.clone()));
            assert!(in_place.bytes == output.bytes);
        }
    }
}

/// The rounding error of an `f32` position among 256 cells.
const POSITION_TOLERANCE: f64 = 4e-5;

#[test]
fn a_smooth_cube_of_bytes_is_within_one_level() {
    let mut cells =
        (0..).map(|n: u32| [n / 289, n % 17, n / 17 % 17, 0].map(|i| f64::from(i) / 16.0));
    let format = get_format::<[u8; 4]>();
    let cells = TestImage::from_fn(&format, [17, 17 * 17], || cells.next().unwrap());
    let cube = AnyView::from_bytes(&cells.bytes, format.ty.clone(), [17; 3], &[]).unwrap();
    let input = TestImage::random(&format, [131, 9], 1);
    input.apply_on_all_backends(|ops, out| ops.lut3d_in_place(out, cube.clone())).assert_near(
        "a smooth cube",
        0.2 / 255.0,
        |position| {
            formulas::lut3d(input.get(position), [17; 3], |[x, y, z]| cells.get([x, 17 * z + y]))
        },
    );
}

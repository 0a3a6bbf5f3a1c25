//! Generating mip levels.

use rowforge::prelude::*;
use rowforge::{Alpha, Axis, Face, Layout, Padded, Result, Rgb565, f16};
use rowforge_tests::create_contexts_widest_first;

use crate::model::{ReferenceImage, TestTexel, is_close, random_pixels};

/// Checks that each texel of `coarser` is within `tolerance` of the mean of the area of `finer` that it
/// covers.
fn check_level<T: TestTexel>(finer: View<'_, T>, coarser: View<'_, T>, tolerance: f64) {
    let (size, finer) = (coarser.shape(), ReferenceImage::new(finer));
    for (index, texel) in coarser.to_vec().into_iter().enumerate() {
        let (x, row) = (index % size.width(), index / size.width());
        let position = [x, row % size.height(), row / size.height()];
        let mean = finer.integrate(position, [size.width(), size.height(), size.depth()]);
        assert!(
            is_close(texel.rgba(), mean, tolerance),
            "{position:?} of {size} is {texel:?}, not {mean:?}"
        );
    }
}

fn check_levels<T: TestTexel>(sizes: &[[usize; 3]], tolerance: f64) {
    for (&size, context) in
        create_contexts_widest_first().iter().flat_map(|c| sizes.iter().map(move |size| (size, c)))
    {
        let pixels = random_pixels::<T>(3, size.iter().product());
        let image = Allocation::mipmapped(context, View::new(&pixels, size).unwrap()).unwrap();
        assert_eq!(image.as_slice(), pixels);
        for level in 1..image.layout().levels() {
            check_level(image.level(level - 1).unwrap(), image.level(level).unwrap(), tolerance);
        }
    }
}

const HALF_A_BYTE_STEP: f64 = 0.500_001 / 255.0;

#[test]
fn mip_levels_are_area_means_at_any_size() {
    let rows = [[0, 5, 1], [1, 1, 1], [2, 1, 1], [131, 1, 1], [1, 9, 1]];
    let larger =
        [[3, 3, 1], [64, 64, 1], [141, 7, 1], [3, 50, 1], [37, 6, 5], [1, 1, 11], [5, 1, 4]];
    check_levels::<[u8; 4]>(&[&rows[..], &larger].concat(), HALF_A_BYTE_STEP);
}

#[test]
fn mip_levels_are_area_means_for_every_texel_type() {
    let sizes = &[[133, 5, 1], [5, 11, 3], [36, 4, 2]];
    check_levels::<u8>(sizes, HALF_A_BYTE_STEP);
    check_levels::<Alpha<u8>>(sizes, HALF_A_BYTE_STEP);
    check_levels::<[u8; 3]>(sizes, HALF_A_BYTE_STEP);
    check_levels::<Padded<u8>>(sizes, HALF_A_BYTE_STEP);
    check_levels::<[u16; 4]>(sizes, 0.500_001 / 65535.0);
    check_levels::<[f16; 4]>(sizes, f64::from(f16::EPSILON) / 4.0 + 1e-7);
    check_levels::<[f32; 4]>(sizes, 1e-7);
    // Half a step of five bits, and the rounding of two widenings to eight.
    check_levels::<Rgb565>(sizes, 0.5 / 31.0 + 1.5 / 255.0);
}

#[test]
fn a_flat_image_stays_flat() -> Result<()> {
    fn check_flat<T: TestTexel>(texel: T) -> Result<()> {
        let context = &create_contexts_widest_first()[0];
        for size in [[7, 5, 3], [8, 4, 2], [45, 14, 1]] {
            let image = Allocation::mipmapped(context, &Allocation::filled(size, texel)?)?;
            for level in 0..image.layout().levels() {
                assert!(image.level(level)?.to_vec().iter().all(|&found| found == texel));
            }
        }
        Ok(())
    }
    check_flat([f16::MAX, f16::from_bits(1), f16::INFINITY, f16::from_f32(0.1)])?;
    check_flat([f32::MAX, f32::from_bits(1), f32::NEG_INFINITY, 0.1])?;
    check_flat([u16::MAX, 0, 1, 12345])?;
    check_flat(Rgb565(0xf7bd))
}

#[test]
fn each_face_and_layer_gets_its_own_levels() -> Result<()> {
    let layout = Layout::new([9, 6, 1, 3, 1, 2]).mipmapped().cube();
    let mut cubes = Allocation::<[u8; 2]>::new(layout)?;
    for face in Face::ALL {
        let pixels = random_pixels(face as u64, layout.shape().cells());
        cubes.face_mut(face, 0)?.copy_from(View::new(&pixels, layout.shape())?)?;
    }
    cubes.generate_mips(&create_contexts_widest_first()[0])?;
    for (face, layer) in Face::ALL.into_iter().flat_map(|face| (0..6).map(move |n| (face, n))) {
        let view = |level| {
            cubes.face(face, level)?.layer(Axis::Array0, layer % 3)?.layer(Axis::Array2, layer / 3)
        };
        for level in 1..layout.levels() {
            check_level(view(level - 1)?, view(level)?, HALF_A_BYTE_STEP);
        }
    }
    Ok(())
}

#[test]
fn the_last_column_row_and_layer_of_an_odd_size_contribute() -> Result<()> {
    let context = &create_contexts_widest_first()[0];
    for size in [[5, 1, 1], [1, 5, 1], [1, 1, 5]] {
        let image = Allocation::mipmapped(context, View::new(&[0u8, 0, 0, 0, 250], size)?)?;
        assert_eq!(image.level(1)?.to_vec(), [0, 100]);
        assert_eq!(image.level(2)?.to_vec(), [50]);
    }
    Ok(())
}

#[test]
fn a_nan_affects_only_the_texels_that_cover_it() -> Result<()> {
    let mut texels = [1.0; 4 * 3];
    texels[2] = f32::NAN;
    let image =
        Allocation::mipmapped(&create_contexts_widest_first()[0], View::new(&texels, (4, 3))?)?;
    assert!(matches!(image.level(1)?.to_vec()[..], [1.0, right] if right.is_nan()));
    Ok(())
}

#[test]
#[cfg(target_arch = "x86_64")]
fn levels_do_not_depend_on_the_floating_point_mode() {
    use rowforge_tests::float_mode::{MXCSR_FTZ_DAZ_TRUNCATE, swap};

    let pixels = random_pixels::<[f32; 4]>(1, 23 * 12);
    let view = View::new(&pixels, (23, 12)).unwrap();
    let generate = || Allocation::mipmapped(&Context::new()?, view)?.level(3).map(|it| it.to_vec());
    // SAFETY: the test performs no float arithmetic until it restores the mode.
    let found = unsafe {
        let original = swap(MXCSR_FTZ_DAZ_TRUNCATE);
        let found = generate();
        swap(original);
        found
    };
    assert_eq!(found.unwrap(), generate().unwrap());
}

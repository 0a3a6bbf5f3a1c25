//! Samplers on every kind of texel.

use fastrand::Rng;
use rowforge::Edge::{Clamp, Mirror, Wrap};
use rowforge::Filter::{Linear, Nearest};
use rowforge::prelude::*;
use rowforge::{
    Alpha, Axis, BuildErrorKind, Builder, Error, Face, FaultKind, Layout, LoadedKernel, Padded,
    Rgb565, Scalar, Shape, Sources, Type, f16,
};
use rowforge_tests::create_contexts_widest_first;

use crate::model::{ReferenceImage, TestTexel, is_close, random_pixels, sample};

const TOLERANCE: f64 = 2e-6;

/// Probes of the form `[u, v, w, lod]`. The values are dyadic, so that the covering texel is
/// unambiguous, and many are on a texel boundary.
fn generate_probes() -> Vec<[f32; 4]> {
    let mut rng = Rng::with_seed(1);
    let mut number = |range: i32| {
        let steps = if rng.bool() { 4 } else { 1024 };
        rng.i32(-range * steps..=range * steps) as f32 / steps as f32
    };
    (0..203).map(|_| [number(3), number(2), number(1), number(3) + 2.0]).collect()
}

/// Each level has independent random texels, so that a read of the wrong level is detected.
fn create_random_texture<T: TestTexel>(layout: impl Into<Layout>) -> Allocation<T> {
    let mut allocation = Allocation::new(layout.into().mipmapped()).unwrap();
    for (mut level, seed) in allocation.split_mut().unwrap().into_iter().flatten().zip(0..) {
        let pixels = random_pixels(seed, level.shape().cells());
        level.copy_from(View::new(&pixels, level.shape()).unwrap()).unwrap();
    }
    allocation
}

fn read_levels<T: TestTexel>(allocation: &Allocation<T>) -> Vec<ReferenceImage> {
    (0..allocation.layout().levels())
        .map(|n| ReferenceImage::new(allocation.level(n).unwrap()))
        .collect()
}

fn list_samplers() -> Vec<Sampler> {
    let mut all = Vec::new();
    for edges in [[Clamp, Wrap, Mirror], [Wrap, Mirror, Clamp], [Mirror, Clamp, Wrap]] {
        for mip in [None, Some(Nearest), Some(Linear)] {
            let sampler = Sampler::NEAREST.with_edges(edges).with_mip_filter(mip);
            let filters =
                [(Nearest, Nearest), (Linear, Linear), (Nearest, Linear), (Linear, Nearest)];
            all.extend(filters.map(|(mag, min)| sampler.with_filters(mag, min)));
        }
    }
    all
}

/// Outputs the colour at each probe's level of detail, and in level 0. Without `constant`, the sampler
/// is a parameter.
fn build_kernel<T: TestTexel, const RANK: usize>(constant: Option<Sampler>) -> Kernel {
    let kernel = Kernel::build("sample", |k| {
        let (texture, probe) = (k.texture::<T, RANK>("image"), k.input::<[f32; 4]>("probe"));
        let position = Val::<[f32; RANK]>::from_array(std::array::from_fn(|axis| probe.get(axis)));
        let sampler = constant.map_or(k.param("sampler"), Val::new);
        k.output("at lod", texture.sample_lod(sampler, position, probe.get(3)));
        k.output("magnified", texture.sample(sampler, position));
    });
    kernel.unwrap()
}

fn load(kernel: &Kernel) -> Vec<LoadedKernel> {
    let load = |context: &Context| {
        let loaded = context.load(kernel).unwrap();
        assert_eq!(loaded.vector_width(), context.vector_width(), "{}", loaded.report());
        loaded
    };
    create_contexts_widest_first().iter().map(load).collect()
}

type SampledColors = [Vec<[f32; 4]>; 2];

fn run(
    kernel: &LoadedKernel,
    sampler: Sampler,
    mips: impl Sources,
    position: &[[f32; 4]],
) -> SampledColors {
    let [mut at_lod, mut magnified] = [(); 2].map(|()| vec![[0.0; 4]; position.len()]);
    let mut launch = kernel.launch();
    launch
        .set("sampler", sampler)
        .unwrap()
        .run((mips, position), (&mut at_lod, &mut magnified))
        .unwrap();
    [at_lod, magnified]
}

fn check_sampler(
    kernels: &[LoadedKernel],
    sampler: Sampler,
    mips: impl Sources,
    levels: &[ReferenceImage],
) {
    let probes = generate_probes();
    let [at_lod, magnified] = &run(&kernels[0], sampler, &mips, &probes);
    for (index, &[u, v, w, lod]) in probes.iter().enumerate() {
        for (found, probe) in [(at_lod[index], [u, v, w, lod]), (magnified[index], [u, v, w, 0.0])]
        {
            let expected = sample(levels, sampler, probe);
            let is_correct = is_close(found.map(f64::from), expected, TOLERANCE);
            assert!(is_correct, "{sampler:?} at {probe:?} gives {found:?}, not {expected:?}");
        }
    }
    for other in &kernels[1..] {
        let is_same = run(other, sampler, &mips, &probes).iter().eq([at_lod, magnified]);
        assert!(is_same, "{sampler:?} differs at {:?}", other.vector_width());
    }
}

fn check_every_sampler<const RANK: usize>(sizes: &[[usize; RANK]]) {
    let kernels = load(&build_kernel::<[u8; 4], RANK>(None));
    for &size in sizes {
        let image = create_random_texture::<[u8; 4]>(size);
        for sampler in list_samplers() {
            check_sampler(&kernels, sampler, image.mips().unwrap(), &read_levels(&image));
        }
    }
}

#[test]
fn every_sampler_reads_a_row() {
    check_every_sampler(&[[1], [2], [13]]);
}

#[test]
fn every_sampler_reads_an_image() {
    check_every_sampler(&[[1, 1], [1, 9], [12, 7]]);
}

#[test]
fn every_sampler_reads_a_volume() {
    check_every_sampler(&[[5, 9, 6], [1, 2, 7]]);
}

#[test]
fn a_constant_sampler_specialises_the_kernel() {
    let (image, general) =
        (create_random_texture::<[u8; 2]>((7, 10)), build_kernel::<[u8; 2], 2>(None));
    for sampler in list_samplers() {
        let special = build_kernel::<[u8; 2], 2>(Some(sampler));
        assert!(special.values.len() < general.values.len());
        let loaded = create_contexts_widest_first()[0].load(&special).unwrap();
        check_sampler(&[loaded], sampler, image.mips().unwrap(), &read_levels(&image));
    }
}

#[test]
fn every_texel_type_samples_as_rgba() {
    fn check_texel<T: TestTexel>() {
        let (image, sampler) =
            (create_random_texture::<T>((6, 5)), Sampler::TRILINEAR.with_filters(Nearest, Linear));
        check_sampler(
            &load(&build_kernel::<T, 2>(Some(sampler))),
            sampler,
            image.mips().unwrap(),
            &read_levels(&image),
        );
    }
    check_texel::<u8>();
    check_texel::<u16>();
    check_texel::<f16>();
    check_texel::<f32>();
    check_texel::<Alpha<u8>>();
    check_texel::<[u8; 3]>();
    check_texel::<Padded<u8>>();
    check_texel::<Rgb565>();
    check_texel::<[u16; 4]>();
    check_texel::<[f16; 4]>();
    check_texel::<[f32; 4]>();
}

#[test]
fn white_is_exactly_one() {
    fn check_white<T: TestTexel>(white: T) {
        let image = Allocation::filled(Layout::new((3, 5)).mipmapped(), white).unwrap();
        let loaded = create_contexts_widest_first()[0].load(&build_kernel::<T, 2>(None)).unwrap();
        let colors = run(&loaded, Sampler::TRILINEAR, image.mips().unwrap(), &generate_probes());
        assert!(colors.concat().iter().all(|&color| color == [1.0; 4]));
    }
    check_white(u8::MAX);
    check_white(u16::MAX);
    check_white(Rgb565(u16::MAX));
}

#[test]
fn non_finite_and_huge_coordinates_map_to_finite_ones() {
    let (image, kernels) = (create_random_texture::<u8>(9), load(&build_kernel::<u8, 1>(None)));
    let extreme = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, -1e20];
    let as_probes = |us: [f32; 5], lods: [f32; 5]| {
        us.into_iter().flat_map(|u| lods.map(|lod| [u, 0.0, 0.0, lod])).collect::<Vec<_>>()
    };
    for sampler in list_samplers() {
        let equivalent =
            if sampler.edges()[0] == Clamp { [0.0, 1.0, 0.0, 1.0, 0.0] } else { [0.0; 5] };
        let (extreme, equivalent) =
            (as_probes(extreme, extreme), as_probes(equivalent, [0.0, 9.0, 0.0, 9.0, 0.0]));
        for kernel in &kernels {
            let colors = |probes| run(kernel, sampler, image.mips().unwrap(), probes);
            assert_eq!(colors(&extreme), colors(&equivalent), "{sampler:?}");
        }
    }
}

#[test]
fn a_face_and_a_layer_are_textures() {
    let cubes = create_random_texture::<[u8; 4]>(Layout::new([6, 5, 1, 3, 2]).cube());
    let (face, kernels) = (Face::NegativeY, load(&build_kernel::<[u8; 4], 2>(None)));
    let level = |n| cubes.face(face, n)?.layer(Axis::Array0, 2)?.layer(Axis::Array1, 1);
    let levels: Vec<_> =
        (0..cubes.layout().levels()).map(|n| ReferenceImage::new(level(n).unwrap())).collect();
    let mips = cubes.face_mips(face).unwrap();
    let layer = mips.clone().layer(Axis::Array1, 1).unwrap().layer(Axis::Array0, 2).unwrap();
    check_sampler(&kernels, Sampler::TRILINEAR, layer, &levels);

    assert!(matches!(mips.clone().layer(Axis::Array0, 3), Err(Error::OutOfRange { .. })));
    assert!(matches!(mips.clone().layer(Axis::Y, 0), Err(Error::InvalidOption { .. })));
    let (mut launch, mut out) = (kernels[0].launch(), [[[0.0f32; 4]; 1]; 2]);
    let [first, second] = &mut out;
    let all_layers = launch
        .set("sampler", Sampler::LINEAR)
        .unwrap()
        .run((mips, &[[0.0f32; 4]]), (first, second));
    assert!(matches!(all_layers, Err(Error::RankMismatch { .. })), "{all_layers:?}");
}

#[test]
fn the_dynamic_builder_samples_too() -> Result<(), Error> {
    let mut b = Builder::new("sample");
    let texture = b.texture("image", Type::array(Scalar::U8, 3), 2)?;
    let (probe, sampler) =
        (b.input("probe", <[f32; 4]>::ty())?, b.param("sampler", Sampler::ty())?);
    let (position, lod) = ([b.part(probe, 0)?, b.part(probe, 1)?], b.part(probe, 3)?);
    let (at_lod, magnified) = (
        b.sample_lod(texture, sampler, &position, lod)?,
        b.sample(texture.base, sampler, &position)?,
    );
    b.output("at lod", at_lod)?;
    b.output("magnified", magnified)?;

    let kind = |error: rowforge::BuildError| {
        assert!(error.site.is_some_and(|site| site.file.ends_with("sampling.rs")));
        *error.kind
    };
    let too_few = b.sample(texture.base, sampler, &position[..1]).map_err(kind);
    assert!(matches!(too_few, Err(BuildErrorKind::WrongCount { expected: 2, found: 1, .. })));
    let no_sampler = b.sample(texture.base, lod, &position).map_err(kind);
    assert!(matches!(no_sampler, Err(BuildErrorKind::TypeMismatch { .. })));
    let no_lod = b.sample_lod(texture, sampler, &position, probe).map_err(kind);
    assert!(matches!(no_lod, Err(BuildErrorKind::TypeMismatch { .. })));
    let no_texel = b.texture("counts", Scalar::I32, 2).map_err(kind);
    assert!(matches!(no_texel, Err(BuildErrorKind::Unsupported { .. })));

    let (image, sampler) =
        (create_random_texture::<[u8; 3]>((9, 4)), Sampler::TRILINEAR.with_edge(Mirror));
    check_sampler(&load(&b.finish()?), sampler, &image.mips()?.views()?[..], &read_levels(&image));
    Ok(())
}

#[test]
fn any_view_can_be_sampled_unless_it_is_empty() -> Result<(), Error> {
    let kernels = load(&Kernel::build("resize", |k| {
        let centre = |axis| (k.coord(axis).cast::<f32>() + 0.5) / k.extent(axis).cast::<f32>();
        let image = k.gather::<[u8; 4], 2>("image");
        k.output(
            "pixel",
            image.sample(Sampler::LINEAR, (centre(Axis::X), centre(Axis::Y))).pack_8888(),
        );
    })?);
    let pixels = random_pixels::<[u8; 4]>(2, 40 * 9);
    let upside_down = View::strided(&pixels, (37, 9), &[1, -40])?;
    for resize in kernels {
        let mut same_size = Allocation::<[u8; 4]>::new(upside_down.shape())?;
        resize.run(upside_down, &mut same_size)?;
        assert_eq!(same_size.as_slice(), upside_down.to_vec());

        let empty = View::new(&pixels, Shape::from((0, 5)))?;
        let Err(Error::Fault(fault)) = resize.run(empty, &mut same_size) else { panic!() };
        assert_eq!(fault.kind, FaultKind::OutOfRange("image".into()));
        assert!(fault.site.file.ends_with("sampling.rs"));
    }
    Ok(())
}

/// The red channel of a `[u, v, w, lod]` probe, for each back end.
fn sample_red<T: TestTexel>(
    image: &Allocation<T>,
    sampler: Sampler,
    position: &[[f32; 4]],
) -> Vec<Vec<f32>> {
    let red = |kernel| {
        let [at_lod, _] = run(kernel, sampler, image.mips().unwrap(), position);
        at_lod.iter().map(|color| color[0]).collect()
    };
    load(&build_kernel::<T, 2>(Some(sampler))).iter().map(red).collect()
}

#[test]
fn a_texel_centre_ignores_its_neighbours() {
    const VALUES: [f32; 7] =
        [0.1, f32::INFINITY, f32::MIN, f32::MAX, f32::NAN, 3.0, f32::NEG_INFINITY];
    let [width, height] = [41, 3];
    let texels: Vec<_> = VALUES.into_iter().cycle().take(width * height).collect();
    let image = Allocation::from_slice(&texels, (width, height)).unwrap();
    let centre = |index: usize, len: usize| (index as f32 + 0.5) / len as f32;
    let probe = |index| [centre(index % width, width), centre(index / width, height), 0.0, 0.0];
    let probes: Vec<_> = (0..texels.len()).map(probe).collect();
    for edge in [Clamp, Wrap, Mirror] {
        for found in sample_red(&image, Sampler::LINEAR.with_edge(edge), &probes) {
            assert_eq!(format!("{found:?}"), format!("{texels:?}"), "{edge:?}");
        }
    }
}

#[test]
fn a_flat_float_texture_samples_flat() {
    fn check_flat<T: TestTexel>(texel: T) {
        let image = Allocation::filled(Layout::new((7, 5)).mipmapped(), texel).unwrap();
        let sampler = Sampler::TRILINEAR.with_edges([Wrap, Mirror, Clamp]);
        for found in sample_red(&image, sampler, &generate_probes()).concat() {
            assert_eq!(f64::from(found), texel.rgba()[0]);
        }
    }
    [f32::INFINITY, f32::NEG_INFINITY, f32::MAX, 0.1, f32::from_bits(1)]
        .into_iter()
        .for_each(check_flat);
    check_flat(f16::INFINITY);
}

#[test]
fn interpolation_between_extreme_texels_has_the_exact_result() {
    let probes = [0.375, 0.5].map(|u| [u, 0.5, 0.0, 0.0]);
    let large = 2f32.powi(127);
    for (texels, expected) in [
        ([-large, large], [-large / 2.0, 0.0]),
        ([f32::INFINITY, 1.0], [f32::INFINITY; 2]),
        ([1.0, f32::NEG_INFINITY], [f32::NEG_INFINITY; 2]),
    ] {
        let image = Allocation::from_slice(&texels, (2, 1)).unwrap();
        for found in sample_red(&image, Sampler::LINEAR, &probes) {
            assert_eq!(found, expected, "{texels:?}");
        }
    }
}

#[test]
fn a_mip_level_of_weight_zero_has_no_effect() {
    let mut image = Allocation::filled(Layout::new((4, 4)).mipmapped(), f32::NAN).unwrap();
    image.level_mut(1).unwrap().fill(2.0);
    for found in sample_red(&image, Sampler::TRILINEAR, &[[0.3, 0.6, 0.0, 1.0]]) {
        assert_eq!(found, [2.0]);
    }
}

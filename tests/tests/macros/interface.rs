//! Signatures, reductions, and what kernels have beyond ordinary Rust.

use std::array::from_fn;

use rowforge::Result;
use rowforge::math::{Matrix, Random};
use rowforge::prelude::*;
use rowforge::typed::HostFn;
use rowforge_tests::maps::outputs_of;

use crate::rustc_differential::generate_samples;

#[test]
fn each_kind_of_parameter_binds_its_argument() -> Result<()> {
    #[kernel]
    fn mix(
        total: &mut i32,
        Coord { x, y, .. }: Coord,
        cell: &u8,
        size: Extent,
        gain: Uniform<i32>,
        image: Gather<u8, 2>,
        table: &[i32],
    ) -> (i32, u8) {
        *total += *cell as i32 * gain;
        (table[cell % table.len() as u8], image[(size.width - 1 - x, y)])
    }

    let (cells, table) = (from_fn::<u8, 15, _>(|i| 7 * i as u8), [5, -6, 7, -8]);
    let (mut totals, mut looked_up, mut mirrored) = ([100; 15], [0; 15], [0u8; 15]);
    let image = View::new(&cells, (5, 3))?;
    let targets = (
        ViewMut::new(&mut totals, (5, 3))?,
        ViewMut::new(&mut looked_up, (5, 3))?,
        ViewMut::new(&mut mirrored, (5, 3))?,
    );
    Context::new()?.load(&mix()?)?.launch().set("gain", 3)?.run((image, image, &table), targets)?;
    assert_eq!(totals, cells.map(|cell| 100 + 3 * i32::from(cell)));
    assert_eq!(looked_up, cells.map(|cell| table[usize::from(cell) % 4]));
    assert_eq!(mirrored, from_fn(|i| cells[i / 5 * 5 + 4 - i % 5]));
    Ok(())
}

#[test]
fn buffers_are_written_counted_and_updated() -> Result<()> {
    #[kernel]
    fn sort(at: Coord, byte: u8, reversed: &mut [u8], bins: Tally, max_value: Scatter<u32, 1>) {
        reversed[reversed.len() - 1 - at.x as usize] = byte;
        bins[byte as usize / 64] += 1;
        max_value.atomic(AtomicOp::Max, 0, byte as u32);
    }

    let bytes = generate_samples::<u8>(4);
    let (mut reversed, mut bins, mut max_value) = (vec![0u8; bytes.len()], [0u32; 4], [0u32]);
    Context::new()?.load(&sort()?)?.run(&bytes, (&mut reversed, &mut bins, &mut max_value))?;
    assert!(reversed.iter().eq(bytes.iter().rev()));
    assert_eq!(bins, from_fn(|bin| bytes.iter().filter(|&&b| b / 64 == bin as u8).count() as u32));
    assert_eq!(Some(max_value[0]), bytes.iter().copied().map(u32::from).max());
    Ok(())
}

#[test]
fn a_serial_kernel_reads_what_it_wrote_and_calls_the_host() -> Result<()> {
    #[kernel(serial)]
    fn running_total(at: Coord, term: u32, square: HostFn<u32, u32>, totals: &mut [u32]) {
        totals[at.x + 1] = totals[at.x] + square.call(term);
    }

    let context = Context::builder().host_function("square", |x: u32| x * x).build()?;
    let mut totals = [0u32; 4];
    context.load(&running_total()?)?.run(&[1u32, 2, 3], &mut totals)?;
    assert_eq!(totals, [0, 1, 1 + 4, 1 + 4 + 9]);
    Ok(())
}

#[test]
fn arrays_are_vectors() -> Result<()> {
    #[kernel]
    fn shade(pixel: [u8; 4], shift: Uniform<[f32; 3]>) -> ([f32; 4], [u8; 4]) {
        let mut rgb = 0.5 * pixel.swizzle(b"bgr").cast::<f32>() - [1.0, 2.0, 3.0];
        rgb *= 2.0;
        let moved = Matrix::translation(shift) * [rgb[0], rgb[1], rgb[2], 1.0];
        (-moved, (pixel >> 1).max(9).min_lanes([20, 30, 40, 50]))
    }

    let (mut moved, mut limited) = ([[0.0f32; 4]], [[0u8; 4]]);
    let mut launch = Context::new()?.load(&shade()?)?.launch();
    launch.set("shift", [0.5f32; 3])?.run(&[[10u8, 40, 90, 200]], (&mut moved, &mut limited))?;
    assert_eq!(moved, [[-(90.5 - 2.0), -(40.5 - 4.0), -(10.5 - 6.0), -1.0]]);
    assert_eq!(limited, [[9, 20, 40, 50]]);
    Ok(())
}

fn get_output_bits(kernel: &Kernel, inputs: &[f32]) -> Result<Vec<u32>> {
    let outputs = outputs_of(&Context::new()?.load(kernel)?, inputs)?;
    Ok(outputs.into_iter().map(f32::to_bits).collect())
}

#[test]
fn macro_kernels_and_built_kernels_share_helpers() -> Result<()> {
    fn multiply_in_place(x: Var<f32>, by: Val<f32>) {
        x.set(x.get() * by);
    }

    #[function]
    fn add_noise(x: &mut f32, random: &mut Random) {
        multiply_in_place(x, 3.0);
        *x += random.f32();
    }

    #[kernel]
    fn from_macro(mut x: f32) -> f32 {
        let mut random = Random::new(7);
        add_noise(&mut x, &mut random);
        x.sin()
    }

    let from_builder = Kernel::build("built", |k| {
        let x = Var::new(k.input::<f32>("x"));
        add_noise(x, Random::new(7));
        k.output("out", x.get().sin());
    })?;
    let inputs = from_fn::<f32, 40, _>(|i| i as f32);
    assert_eq!(get_output_bits(&from_macro()?, &inputs)?, get_output_bits(&from_builder, &inputs)?);
    Ok(())
}

#[test]
fn precision_applies_to_one_function() -> Result<()> {
    // The sine's result depends on the precision even on a CPU without FMA.
    #[function(precision = full)]
    fn exact(x: f32) -> f32 {
        (x * x - 1.1).sin()
    }

    #[kernel(precision = relaxed)]
    fn mixed(x: f32) -> f32 {
        exact(x).exp()
    }

    let from_builder = |first, second| {
        Kernel::build("built", |k| {
            let x = k.input::<f32>("x");
            k.set_precision(first);
            let inner = (x * x - 1.1).sin();
            k.set_precision(second);
            k.output("out", inner.exp());
        })
    };
    let (inputs, [full, relaxed]) =
        (from_fn::<f32, 200, _>(|i| i as f32 / 77.0), [Precision::Full, Precision::Relaxed]);
    let actual = get_output_bits(&mixed()?, &inputs)?;
    assert_eq!(actual, get_output_bits(&from_builder(full, relaxed)?, &inputs)?);
    assert_ne!(actual, get_output_bits(&from_builder(full, full)?, &inputs)?);
    assert_ne!(actual, get_output_bits(&from_builder(relaxed, relaxed)?, &inputs)?);
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Span {
    low: i32,
    high: i32,
}

impl Span {
    #[function]
    fn cover(span: &mut Self, other: &Self) {
        *span = Self { low: span.low.min(other.low), high: span.high.max(other.high) };
    }
}

#[test]
fn reductions_fold_combine_and_finish() -> Result<()> {
    #[reduction(
        identity = Span { low: i32::MAX, high: i32::MIN },
        combine = Span::cover,
        finish = |span| span.high - span.low,
    )]
    fn spread(span: &mut Span, cell: i16, gain: Uniform<i32>) {
        Span::cover(span, &Span { low: cell as i32 * gain, high: cell as i32 * gain });
    }

    #[reduction(
        initialise = |bins| *bins = [0; 64],
        combine = |bins, other| for i in 0..bins.len() { bins[i] += other[i] },
    )]
    fn histogram(bins: &mut [u32; 64], cell: i16) {
        bins[(cell & 63) as usize] += 1;
    }

    let (context, cells) = (Context::new()?, generate_samples::<i16>(5).split_off(500));
    let actual: i32 = context.load_reduction(&spread()?)?.launch().set("gain", 2)?.run(&cells)?;
    let wide = || cells.iter().map(|&cell| 2 * i32::from(cell));
    assert_eq!(Some(actual), wide().max().zip(wide().min()).map(|(high, low)| high - low));

    let bins: [u32; 64] = context.load_reduction(&histogram()?)?.run(&cells)?;
    assert_eq!(bins, from_fn(|bin| cells.iter().filter(|&&c| c & 63 == bin as i16).count() as u32));
    Ok(())
}

/// A module without the prelude, whose names could collide with generated ones.
#[no_implicit_prelude]
#[allow(dead_code, non_camel_case_types, non_upper_case_globals)]
mod name_collisions {
    pub struct Val;
    pub struct Result;
    pub struct core;
    pub struct rowforge;
    pub const value: u8 = 0;
    pub const exit: u8 = 0;
    pub fn constant() {}

    #[::rowforge::kernel]
    pub fn r#loop(__value1: u32, __subject: u32) -> u32 {
        let mut __value2 = __value1;
        for __value3 in 0..3 {
            match __value3 {
                0 => continue,
                _ => __value2 += __subject * __value3,
            }
        }
        __value2
    }
}

#[test]
fn generated_code_is_hygienic() -> Result<()> {
    macro_rules! with_own_variable {
        ($parameter:ident => $body:expr) => {
            #[kernel]
            fn outer($parameter: u32) -> u32 {
                let x = 1000;
                $body + x
            }
        };
    }
    with_own_variable!(x => x * 2);

    let (context, mut out) = (Context::new()?, [0u32]);
    context.load(&name_collisions::r#loop()?)?.run((&[5u32], &[10u32]), &mut out)?;
    assert_eq!((out, &*name_collisions::r#loop()?.name), ([5 + 10 + 20], "loop"));
    context.load(&outer()?)?.run(&[4u32], &mut out)?;
    assert_eq!(out, [4 * 2 + 1000]);
    Ok(())
}

//! Sharpens a picture with an unsharp mask and then grades it, as one group of six kernels.
//!
//! `cargo run --release --example build_pipeline` prints the plan and the time with and without fusion,
//! and checks the result.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rowforge::group::LoadedGroup;
use rowforge::prelude::*;

type Pixel = [u8; 4];
type Color = [f32; 4];

const SIZE: (usize, usize) = (1920, 1080);
const GAUSSIAN: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];
const AMOUNT: f32 = 1.5;
const SATURATION: f32 = 1.2;

#[rowforge::script]
mod photo {
    use super::{Color, GAUSSIAN, Pixel};

    /// The gain of the unsharp mask.
    pub static AMOUNT: f32 = 1.0;
    /// The saturation factor: 0 gives grey, and 1 leaves colours unchanged.
    pub static SATURATION: f32 = 1.0;

    #[kernel]
    pub fn to_float(pixel: Pixel) -> Color {
        pixel.cast::<f32>()
    }

    #[kernel]
    pub fn blur_down(at: Coord, image: Gather<Color, 2>) -> Color {
        let mut sum = [0.0f32; 4];
        for tap in 0..5 {
            sum += image.read_edge((at.x, at.y + tap - 2), Edge::Clamp) * GAUSSIAN[tap];
        }
        sum
    }

    #[kernel]
    pub fn blur_across(at: Coord, image: Gather<Color, 2>) -> Color {
        let mut sum = [0.0f32; 4];
        for tap in 0..5 {
            sum += image.read_edge((at.x + tap - 2, at.y), Edge::Clamp) * GAUSSIAN[tap];
        }
        sum
    }

    #[kernel]
    pub fn sharpen(color: Color, blurred: Color) -> Color {
        color + (color - blurred) * AMOUNT
    }

    #[kernel]
    pub fn grade([r, g, b, alpha]: Color) -> Color {
        let luma = r * 0.299 + g * 0.587 + b * 0.114;
        let [r, g, b] = luma + ([r, g, b] - luma) * SATURATION;
        [r, g, b, alpha]
    }

    #[kernel]
    pub fn to_bytes(color: Color) -> Pixel {
        (color + 0.5).cast::<u8>()
    }
}

fn build_pipeline(photo: &photo::Script) -> Result<Group> {
    let mut group = Group::new("develop");
    let (pixels, amount) = (group.input::<Pixel>("pixels"), group.param::<f32>("amount"));
    let color = group.call(photo.kernel("to_float")?, [pixels]).result();
    let down = group.call(photo.kernel("blur_down")?, [color]).result();
    let blurred = group.call(photo.kernel("blur_across")?, [down]).result();
    let sharp =
        group.call(photo.kernel("sharpen")?, [color, blurred]).bind("AMOUNT", amount).result();
    let graded = group.call(photo.kernel("grade")?, [sharp]).result();
    let developed = group.call(photo.kernel("to_bytes")?, [graded]).result();
    group.output("developed", developed);
    Ok(group)
}

/// The reference result in plain Rust, for the pixel at `(x, y)`.
fn compute_expected(image: &[Pixel], x: usize, y: usize) -> Pixel {
    let clamp_tap = |at: usize, tap: usize, len: usize| (at + tap).saturating_sub(2).min(len - 1);
    let convolve =
        |at: &dyn Fn(usize) -> f32| (0..5).fold(0.0, |sum, tap| sum + at(tap) * GAUSSIAN[tap]);
    let [r, g, b, alpha] = std::array::from_fn(|channel| {
        let level = |x: usize, y: usize| f32::from(image[y * SIZE.0 + x][channel]);
        let blurred = convolve(&|dx| {
            convolve(&|dy| level(clamp_tap(x, dx, SIZE.0), clamp_tap(y, dy, SIZE.1)))
        });
        level(x, y) + (level(x, y) - blurred) * AMOUNT
    });
    let luma = r * 0.299 + g * 0.587 + b * 0.114;
    let [r, g, b] = [r, g, b].map(|level| luma + (level - luma) * SATURATION);
    [r, g, b, alpha].map(|level| (level + 0.5) as u8)
}

/// The output of `group`, and the minimum time of ten runs.
fn run_timed(group: &LoadedGroup, image: &[Pixel]) -> Result<(Vec<Pixel>, Duration)> {
    let (mut launch, mut out, mut best) =
        (group.launch(), vec![[0; 4]; image.len()], Duration::MAX);
    launch.set("amount", AMOUNT)?;
    for _ in 0..10 {
        let start = Instant::now();
        launch.run(View::new(image, SIZE)?, ViewMut::new(&mut out, SIZE)?)?;
        best = best.min(start.elapsed());
    }
    Ok((out, best))
}

fn main() -> Result<()> {
    let positions = || (0..SIZE.1).flat_map(|y| (0..SIZE.0).map(move |x| (x, y)));
    let image: Vec<_> = positions()
        .map(|(x, y)| [x / 8, y / 5, (x ^ y) & 0xe0, 255].map(|level| level as u8))
        .collect();
    let reference: Vec<_> = positions().map(|(x, y)| compute_expected(&image, x, y)).collect();

    let context = Context::new()?;
    let photo = photo::Script::load(&context)?;
    photo.set_saturation(SATURATION)?;
    let mut group = build_pipeline(&photo)?;
    for (fuses, name) in [(true, "fused"), (false, "unfused")] {
        group.set_fusion(fuses);
        let loaded = context.load_group(&group)?;
        let (developed, time) = run_timed(&loaded, &image)?;
        if fuses {
            println!("{}", loaded.explain());
        }
        println!(
            "{name:>7}: {time:.2?}, with {} MiB of images between kernels",
            loaded.buffer_bytes() >> 20
        );
        ensure!(developed == reference, "the {name} result differs from plain Rust's");
    }
    println!("both results match plain Rust's");
    Ok(())
}

//! Renders a picture with one kernel and grades it with another.
//!
//! `cargo run --release --example quickstart` writes `quickstart.png`.
//! `cargo run --release --example quickstart -- IN OUT` grades your own PNG or JPEG.
//!
//! A program like this needs Rowforge's feature `image`.

mod output;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context as _, Result, bail, ensure};
use image::{ColorType, DynamicImage, ImageBuffer, ImageDecoder, ImageReader, Rgba};
use rowforge::prelude::*;

/// RGBA with 16 bits per channel, which holds any PNG or JPEG without loss.
type Pixel = [u16; 4];
type Rgba16Image = ImageBuffer<Rgba<u16>, Vec<u16>>;

/// A file's header can claim any size, so the size is checked before memory is allocated.
const MAX_PIXEL_COUNT: u64 = 200_000_000;

#[rowforge::script]
mod picture {
    use super::Pixel;

    /// The saturation factor: 0 gives grey, and 1 leaves colours unchanged.
    pub static SATURATION: f32 = 1.0;

    /// The Julia set of `c`, shaded by the escape time of each point.
    #[kernel]
    pub fn julia(at: Coord, size: Extent, c: Uniform<[f32; 2]>) -> Pixel {
        let scale = 1.9 / size.height as f32;
        let mut zr = (at.x - size.width / 2) as f32 * scale;
        let mut zi = (at.y - size.height / 2) as f32 * scale;
        let mut glow = 0.0;
        for _ in 0..300 {
            let distance = zr * zr + zi * zi;
            if distance > 1e4 {
                break;
            }
            glow += 1.0 / (1.0 + distance);
            (zr, zi) = (zr * zr - zi * zi + c[0], 2.0 * zr * zi + c[1]);
        }
        let t = (glow / 270.0).min(1.0);
        [t * 1.6, t * t + t * 0.2, t.sqrt() * (1.1 - t), 1.0].map(quantize)
    }

    /// Applies `SATURATION`, adds contrast, and darkens the corners.
    #[kernel]
    pub fn grade([r, g, b, alpha]: Pixel, at: Coord, size: Extent) -> Pixel {
        let rgb = [r, g, b].cast::<f32>() / 65535.0;
        let luma = rgb.dot([0.299, 0.587, 0.114]);
        let rgb = (luma + (rgb - luma) * SATURATION).clamp(0.0, 1.0);
        let rgb = (rgb + rgb * rgb * (3.0 - 2.0 * rgb)) / 2.0;
        let dx = at.x as f32 / size.width as f32 - 0.5;
        let dy = at.y as f32 / size.height as f32 - 0.5;
        let [r, g, b] = (rgb * (1.0 - 0.8 * (dx * dx + dy * dy))).map(quantize);
        [r, g, b, alpha]
    }

    fn quantize(level: f32) -> u16 {
        (level * 65535.0 + 0.5) as u16
    }
}

/// Allocates an image, and times the `launch` that writes directly into it.
fn render_image(
    name: &str,
    (width, height): (u32, u32),
    launch: impl FnOnce(&mut Rgba16Image) -> rowforge::Result<()>,
) -> Result<Rgba16Image> {
    let (mut image, start) = (Rgba16Image::new(width, height), Instant::now());
    launch(&mut image)?;
    println!("{name}: {width}x{height} pixels in {:.2?}", start.elapsed());
    Ok(image)
}

/// Returns the image with its EXIF orientation applied, and its ICC profile.
fn load_image(path: &Path) -> Result<(DynamicImage, Option<Vec<u8>>)> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let (width, height) = decoder.dimensions();
    ensure!(
        u64::from(width) * u64::from(height) <= MAX_PIXEL_COUNT,
        "its size, {width}x{height}, exceeds the limit of {MAX_PIXEL_COUNT} pixels"
    );
    // The decoder converts CMYK to RGB, which a CMYK profile does not describe.
    let icc_profile = decoder.icc_profile()?.filter(|profile| profile.get(16..20) != Some(b"CMYK"));
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok((image, icc_profile))
}

fn convert_image(image: DynamicImage, color: ColorType) -> DynamicImage {
    match color {
        ColorType::L8 => image.into_luma8().into(),
        ColorType::La8 => image.into_luma_alpha8().into(),
        ColorType::Rgb8 => image.into_rgb8().into(),
        ColorType::Rgba8 => image.into_rgba8().into(),
        ColorType::L16 => image.into_luma16().into(),
        ColorType::La16 => image.into_luma_alpha16().into(),
        ColorType::Rgb16 => image.into_rgb16().into(),
        _ => image,
    }
}

/// Runs the example with the command-line arguments `paths`.
pub fn run(paths: &[PathBuf]) -> Result<()> {
    let context = Context::new()?;
    if let Some(width) = context.vector_width() {
        println!("vectors of {width}, {} threads", context.threads());
    }

    let start = Instant::now();
    let script = picture::Script::load(&context)?;
    println!("compiled in {:.2?}", start.elapsed());

    let (input, color, icc_profile, output_path) = match paths {
        [] => {
            let julia =
                render_image("julia", (1920, 1080), |out| script.julia([-0.7269, 0.1889], out))?;
            (julia, ColorType::Rgba8, None, Path::new("quickstart.png"))
        }
        [input_path, output_path] => {
            let (image, icc_profile) =
                load_image(input_path).with_context(|| format!("cannot read {input_path:?}"))?;
            let color = image.color();
            (image.into_rgba16(), color, icc_profile, output_path.as_path())
        }
        _ => bail!("usage: quickstart [IN OUT]"),
    };

    script.set_saturation(1.25)?;
    let graded = render_image("grade", input.dimensions(), |out| script.grade(&input, out))?;
    output::save_image(&convert_image(graded.into(), color), icc_profile, output_path)?;
    println!("wrote {}", output_path.display());
    Ok(())
}

fn main() -> Result<()> {
    run(&std::env::args_os().skip(1).map(PathBuf::from).collect::<Vec<_>>())
}

//! Saves an image for the examples. `image`'s own `save` truncates the file before it encodes, drops
//! alpha without compositing, and ignores an error from its last write.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, Result, bail};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ColorType, DynamicImage, ImageEncoder, ImageFormat, imageops};

/// Writes a PNG or JPEG file, by the extension of `path`. A failure leaves an existing file unchanged.
pub fn save_image(image: &DynamicImage, icc_profile: Option<Vec<u8>>, path: &Path) -> Result<()> {
    let save = || {
        let mut bytes = Vec::new();
        match ImageFormat::from_path(path) {
            Ok(ImageFormat::Png) => encode_image(image, icc_profile, PngEncoder::new(&mut bytes))?,
            Ok(ImageFormat::Jpeg) => {
                let opaque = composite_over_white(image);
                encode_image(&opaque, icc_profile, JpegEncoder::new(&mut bytes))?;
            }
            _ => bail!("the extension must be .png, .jpg or .jpeg"),
        }
        replace_file(path, &bytes)
    };
    save().with_context(|| format!("cannot write {path:?}"))
}

fn encode_image(
    image: &DynamicImage,
    icc_profile: Option<Vec<u8>>,
    mut encoder: impl ImageEncoder,
) -> Result<()> {
    if let Some(profile) = icc_profile {
        encoder.set_icc_profile(profile)?;
    }
    Ok(image.write_with_encoder(encoder)?)
}

fn composite_over_white(image: &DynamicImage) -> DynamicImage {
    let color = if image.color().has_color() { ColorType::Rgb8 } else { ColorType::L8 };
    let mut canvas = DynamicImage::new(image.width(), image.height(), color);
    canvas.invert();
    imageops::overlay(&mut canvas, image, 0, 0);
    canvas
}

/// Replaces the file that `path` resolves to atomically, and keeps its permissions.
fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let existing = fs::symlink_metadata(path).ok();
    if let Some(metadata) = &existing {
        if !metadata.is_file() {
            // A pipe, a device or a dangling link has no contents to lose, and must not be replaced.
            return Ok(fs::write(path, bytes)?);
        }
        // A rename would ignore the file's write protection.
        File::options().write(true).open(path)?;
    }
    let directory = path.parent().context("the path has no parent directory")?;
    let mut file = tempfile::Builder::new().make_in(directory, |name| File::create_new(name))?;
    if let Some(metadata) = existing {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

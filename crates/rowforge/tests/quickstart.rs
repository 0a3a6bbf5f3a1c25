//! Runs the `quickstart` example on valid, unusual and invalid files.

#[allow(dead_code, reason = "the tests call `run` instead of `main`")]
#[path = "../examples/quickstart.rs"]
mod quickstart;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{
    ColorType, DynamicImage, GenericImageView, ImageBuffer, ImageDecoder, ImageEncoder,
    ImageReader, Luma, Rgba,
};
use tempfile::TempDir;

const OLD_CONTENTS: &[u8] = b"an existing file";

/// A temporary directory that holds the input file `in`.
struct InputDirectory(TempDir);

impl InputDirectory {
    fn new(input: &[u8]) -> Result<Self> {
        let fixture = Self(TempDir::new()?);
        fs::write(fixture.path("in"), input)?;
        Ok(fixture)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, output_name: &str) -> Result<PathBuf> {
        quickstart::run(&[self.path("in"), self.path(output_name)]).map(|()| self.path(output_name))
    }

    /// Asserts that the run fails with `cause`, and neither changes the output nor leaves a file.
    fn assert_fails(&self, output_name: &str, cause: &str) -> Result<()> {
        fs::write(self.path(output_name), OLD_CONTENTS)?;
        let message = format!("{:#}", self.run(output_name).unwrap_err());
        assert!(message.contains(cause), "{message}");
        assert_eq!(fs::read(self.path(output_name))?, OLD_CONTENTS);
        fs::remove_file(self.path(output_name))?;
        assert!(self.run(output_name).is_err());
        assert_eq!(fs::read_dir(self.0.path())?.count(), 1);
        Ok(())
    }
}

fn encode_png(
    image: impl Into<DynamicImage>,
    configure: impl FnOnce(&mut dyn ImageEncoder),
) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = PngEncoder::new(&mut bytes);
    configure(&mut encoder);
    image.into().write_with_encoder(encoder).unwrap();
    bytes
}

fn create_fixture(width: u32, height: u32, color: ColorType) -> Result<InputDirectory> {
    InputDirectory::new(&encode_png(DynamicImage::new(width, height, color), |_| ()))
}

fn read_icc_profile(path: &Path) -> Result<Option<Vec<u8>>> {
    Ok(ImageReader::open(path)?.into_decoder()?.icc_profile()?)
}

#[test]
fn an_unsupported_output_leaves_an_existing_file_unchanged() -> Result<()> {
    let fixture = create_fixture(4, 4, ColorType::Rgb8)?;
    for name in ["out.webp", "out.txt", "out"] {
        fixture.assert_fails(name, "extension")?;
    }
    // A JPEG is at most 65535 pixels wide.
    create_fixture(70_000, 1, ColorType::Rgb8)?.assert_fails("out.jpg", "cannot write")
}

#[test]
fn a_corrupt_input_is_an_error() -> Result<()> {
    let png = encode_png(DynamicImage::new_rgb8(64, 64), |_| ());
    for input in [&png[..0], &png[..png.len() / 2], b"not an image"] {
        InputDirectory::new(input)?.assert_fails("out.png", "cannot read")?;
    }
    Ok(())
}

#[test]
fn a_huge_claimed_size_is_an_error() -> Result<()> {
    let mut png = encode_png(DynamicImage::new_rgba8(1, 1), |_| ());
    png[16..24].copy_from_slice([300_000u32.to_be_bytes(); 2].as_flattened());
    let shift_bit = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
    let crc =
        png[12..29].iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift_bit));
    png[29..33].copy_from_slice(&(!crc).to_be_bytes());
    InputDirectory::new(&png)?.assert_fails("out.png", "300000x300000")?;

    let mut jpeg = Vec::new();
    DynamicImage::new_luma8(1, 1).write_with_encoder(JpegEncoder::new(&mut jpeg))?;
    let frame_header = jpeg.array_windows().position(|marker| marker == &[0xff, 0xc0]).unwrap();
    jpeg[frame_header + 5..][..4].fill(0xff);
    InputDirectory::new(&jpeg)?.assert_fails("out.png", "65535x65535")
}

#[test]
fn an_icc_profile_is_kept_if_it_describes_the_output() -> Result<()> {
    for (color, space) in
        [(ColorType::Rgba8, b"RGB "), (ColorType::La16, b"GRAY"), (ColorType::Rgb8, b"CMYK")]
    {
        let mut profile = vec![7; 200];
        profile[16..20].copy_from_slice(space);
        let fixture =
            InputDirectory::new(&encode_png(DynamicImage::new(4, 4, color), |encoder| {
                encoder.set_icc_profile(profile.clone()).unwrap();
            }))?;
        for name in ["out.png", "out.JPG"] {
            let output = fixture.run(name)?;
            assert_eq!(read_icc_profile(&output)?.as_ref(), (space != b"CMYK").then_some(&profile));
            assert_eq!(image::open(output)?.color().has_color(), color.has_color());
        }
    }
    Ok(())
}

#[test]
fn the_exif_orientation_is_applied() -> Result<()> {
    // One little-endian TIFF entry: orientation 6, a quarter turn clockwise.
    let exif = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let white_then_black = ImageBuffer::from_fn(2, 1, |x, _| Luma([[255u8, 0][x as usize]]));
    let png = encode_png(white_then_black, |it| it.set_exif_metadata(exif.to_vec()).unwrap());
    let fixture = InputDirectory::new(&png)?;
    let output = image::open(fixture.run("out.png")?)?;
    assert_eq!(output.dimensions(), (1, 2));
    assert!(matches!(output.as_bytes(), [100..=255, 0]));
    Ok(())
}

#[test]
fn a_png_keeps_its_color_type() -> Result<()> {
    use ColorType::*;
    for color in [L8, La8, Rgb8, Rgba8, L16, La16, Rgb16, Rgba16] {
        assert_eq!(image::open(create_fixture(3, 2, color)?.run("out.png")?)?.color(), color);
    }
    Ok(())
}

#[test]
fn sixteen_bit_grey_is_graded_at_full_precision() -> Result<()> {
    let fixture =
        InputDirectory::new(&encode_png(ImageBuffer::from_pixel(2, 2, Luma([12_345u16])), |_| ()))?;
    // The vignette is neutral at the centre, and saturation does not change grey.
    let level = 12_345.0 / 65535.0;
    let expected = f64::midpoint(level, level * level * (3.0 - 2.0 * level)) * 65535.0;
    let found = image::open(fixture.run("out.png")?)?.into_luma16()[(1, 1)][0];
    assert!((f64::from(found) - expected).abs() < 1.0, "{found}, expected {expected}");
    Ok(())
}

#[test]
fn a_jpeg_is_composited_over_white() -> Result<()> {
    for (pixel, expected) in [([255u8, 0, 0, 0], 255), ([0, 0, 0, 128], 127), ([0, 0, 0, 255], 0)] {
        let fixture =
            InputDirectory::new(&encode_png(ImageBuffer::from_pixel(8, 8, Rgba(pixel)), |_| ()))?;
        let jpeg = image::open(fixture.run("out.jpg")?)?;
        assert!(jpeg.as_bytes().iter().all(|level| level.abs_diff(expected) <= 2), "{pixel:?}");
        assert_eq!(image::open(fixture.run("out.png")?)?.get_pixel(0, 0)[3], pixel[3]);
    }
    Ok(())
}

#[test]
#[cfg(unix)]
fn replacing_a_file_keeps_its_links_and_permissions() -> Result<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let fixture = create_fixture(3, 2, ColorType::Rgb8)?;
    let read_permissions = |name| fs::metadata(fixture.path(name)).unwrap().permissions();
    let target = fixture.run("target.png")?;
    assert_eq!(read_permissions("target.png"), read_permissions("in"));

    fs::write(&target, OLD_CONTENTS)?;
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640))?;
    symlink(&target, fixture.path("link.png"))?;
    assert!(fixture.run("link.png")?.is_symlink());
    assert_eq!(image::open(&target)?.dimensions(), (3, 2));
    assert_eq!(read_permissions("target.png").mode() & 0o777, 0o640);
    Ok(())
}

#[test]
#[cfg(unix)]
fn a_failed_write_is_reported_and_loses_nothing() -> Result<()> {
    const SUBPROCESS_VARIABLE: &str = "ROWFORGE_TEST_HAS_FILE_SIZE_LIMIT";
    if std::env::var_os(SUBPROCESS_VARIABLE).is_some() {
        // The input is within the limit, and the output, with its vignette, is not.
        let flat = ImageBuffer::from_pixel(40, 40, Luma([40_000u16]));
        return InputDirectory::new(&encode_png(flat, |_| ()))?
            .assert_fails("out.png", "too large");
    }
    let output = std::process::Command::new("sh")
        .args(["-c", r#"trap "" XFSZ; ulimit -f 1; exec "$0" "$@""#])
        .arg(std::env::current_exe()?)
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(SUBPROCESS_VARIABLE, "1")
        .output()?;
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
    Ok(())
}

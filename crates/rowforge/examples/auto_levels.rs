//! Stretches the contrast of a low-contrast image with one call into a script: a histogram reduction, a
//! lookup table that is computed into a global, and a kernel that applies the table.
//!
//! `cargo run --release --example auto_levels` checks the result, and prints the script's `.rs.info`.

use std::time::Instant;

use anyhow::{Result, ensure};
use rowforge::prelude::*;

const SIZE: (usize, usize) = (1920, 1080);
const CLIP: f32 = 0.01;

#[rowforge::script]
mod auto_levels {
    /// The fraction of the pixels, at each end of the histogram, that is clipped to black or white.
    pub static CLIP: f32 = 0.0;
    /// The output level for each input level of the most recent image.
    pub static TABLE: [u8; 256] = [0; 256];

    #[reduction(combine = |counts, other| for level in 0..256 { counts[level] += other[level] })]
    fn histogram(counts: &mut [u32; 256], level: u8) {
        counts[level as usize] += 1;
    }

    #[kernel]
    fn apply(level: u8) -> u8 {
        TABLE[level as usize]
    }

    #[invokable]
    pub fn stretch(image: Gather<u8, 2>, out: Scatter<u8, 2>) {
        let pixels = (image.width() * image.height()) as u32;
        let clipped = (pixels as f32 * CLIP) as u32;
        let (mut black, mut white, mut cumulative_count) = (0, 0, 0);
        for (level, count) in histogram(image).into_iter().enumerate() {
            if cumulative_count <= clipped {
                black = level as i32;
            }
            if cumulative_count < pixels - clipped {
                white = level as i32;
            }
            cumulative_count += count;
        }
        for level in 0..256 {
            let stretched = (level - black) * 255 / (white - black).max(1);
            TABLE[level as usize] = stretched.clamp(0, 255) as u8;
        }
        apply(image, out);
    }
}

/// The reference result in plain Rust, computed by sorting.
fn compute_expected(image: &[u8]) -> Vec<u8> {
    let mut sorted = image.to_vec();
    sorted.sort_unstable();
    let clipped = (image.len() as f32 * CLIP) as usize;
    let [black, white] = [clipped, image.len() - 1 - clipped].map(|rank| i32::from(sorted[rank]));
    let stretch = |&level| ((i32::from(level) - black) * 255 / (white - black)).clamp(0, 255) as u8;
    image.iter().map(stretch).collect()
}

fn main() -> Result<()> {
    let wave = |index: usize| {
        ((index % SIZE.0) as f32 / 90.0).sin() * ((index / SIZE.0) as f32 / 70.0).cos()
    };
    let input: Vec<u8> =
        (0..SIZE.0 * SIZE.1).map(|index| (120.0 + 35.0 * wave(index)) as u8).collect();
    let mut output = vec![0; input.len()];

    let start = Instant::now();
    let levels = auto_levels::Script::load(&Context::new()?)?;
    println!("{}\nloaded in {:.2?}", levels.script().info(), start.elapsed());

    levels.set_clip(CLIP)?;
    let start = Instant::now();
    levels.stretch(View::new(&input, SIZE)?, ViewMut::new(&mut output, SIZE)?)?;
    println!("stretched {}x{} pixels in {:.2?}", SIZE.0, SIZE.1, start.elapsed());
    ensure!(output == compute_expected(&input), "the result differs from plain Rust's");
    println!("the result matches plain Rust's");
    Ok(())
}

//! Converts a camera's NV21 frames into the input of a neural network: a normalised, planar `f32` tensor.
//!
//! A program like this needs Rowforge's feature `ndarray`.

use std::time::Instant;

use anyhow::{Result, ensure};
use ndarray::Array4;
use rowforge::intrinsics::{Resize, Yuv, YuvLayout, YuvStandard};
use rowforge::prelude::*;

const FRAME: (usize, usize) = (1920, 1080);
const SIDE: usize = 224;
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];

#[kernel]
fn normalise(pixel: [u8; 4]) -> (f32, f32, f32) {
    let [r, g, b] = (pixel.swizzle(b"rgb").cast::<f32>() / 255.0 - MEAN) / DEVIATION;
    (r, g, b)
}

/// A frame with constant chroma, whose luma increases from left to right.
fn create_frame() -> Vec<u8> {
    let row = (0..FRAME.0).map(|x| (64 + 128 * x / FRAME.0) as u8);
    let mut frame = Vec::from_iter(row).repeat(FRAME.1);
    frame.extend([128 + 20, 128 - 10].repeat(FRAME.0 * FRAME.1 / 4));
    frame
}

fn main() -> Result<()> {
    let context = Context::new()?;
    let (ops, normalise) = (context.intrinsics(), context.load(&normalise()?)?);
    let mut full = Allocation::<[u8; 4]>::new(FRAME)?;
    let mut small = Allocation::<[u8; 4]>::new((SIDE, SIDE))?;
    let mut tensor = Array4::<f32>::zeros((1, 3, SIDE, SIDE));

    let bytes = create_frame();
    for frame_index in 0..3 {
        let (frame, start) = (Yuv::new(YuvLayout::Nv21, &bytes, FRAME)?, Instant::now());
        ops.yuv_to_rgb(&frame, &mut full, YuvStandard::Bt601Full)?;
        ops.resize(&full, &mut small, Resize::BILINEAR.antialiased())?;
        normalise.run(&small, tensor.as_view_mut()?.layers::<3>(Axis::Z)?)?;
        println!("frame {frame_index} in {:.2?}", start.elapsed());
    }

    let tint = [1.402 * 20.0, 0.344 * 10.0 - 0.714 * 20.0, -1.772 * 10.0];
    for ((_, channel, y, x), &found) in tensor.indexed_iter() {
        let expected = 63.5 + 128.0 * (x as f32 + 0.5) / SIDE as f32 + tint[channel];
        let level = (found * DEVIATION[channel] + MEAN[channel]) * 255.0;
        ensure!((level - expected).abs() < 1.5, "({x}, {y}) is {level}, not {expected}");
    }
    println!("the tensor of shape {:?} has the frame's colours", tensor.shape());
    Ok(())
}

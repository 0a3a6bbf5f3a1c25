//! Pixels of 16 bits, and packed RGB.

use crate::benchmark::prelude::*;

/// In units of 1/1024.
const SEPIA: [[u32; 3]; 3] = [[402, 787, 194], [357, 702, 172], [279, 547, 134]];

formulas!(
    pub fn windowed(level: u16, [low, gain]: [f32; 2]) -> u8 {
        ((level as f32 - low) * gain + 0.5) as u8
    }

    pub fn tone_mapped([r, g, b, a]: [u16; 4], exposure: f32) -> [u8; 4] {
        let curve = |level: u16| {
            let light = level as f32 * exposure;
            ((light / (light + 1.0)).sqrt() * 255.0 + 0.5) as u8
        };
        [curve(r), curve(g), curve(b), (a >> 8) as u8]
    }

    pub fn balanced(pixel: [u16; 3], gains: [u16; 3]) -> [u16; 3] {
        from_fn(|c| ((pixel[c] as u32 * gains[c] as u32) >> 12).min(65535) as u16)
    }

    pub fn sepia([r, g, b]: [u8; 3]) -> [u8; 3] {
        SEPIA.map(|[x, y, z]| ((r as u32 * x + g as u32 * y + b as u32 * z) >> 10).min(255) as u8)
    }

    pub fn hsv(pixel: [u8; 3]) -> [u8; 3] {
        let [r, g, b] = pixel.map(|level| level as f32);
        let high = r.max(g).max(b);
        let range = high - r.min(g).min(b);
        if range == 0.0 {
            return [0, 0, high as u8];
        }
        let mut hue = if high == r {
            (g - b) / range
        } else if high == g {
            (b - r) / range + 2.0
        } else {
            (r - g) / range + 4.0
        };
        if hue < 0.0 {
            hue += 6.0;
        }
        [(hue * 42.5) as u8, (range / high * 255.0) as u8, high as u8]
    }

    pub fn normalised(pixel: [u8; 3], [mean, deviation]: [[f32; 3]; 2]) -> [f32; 3] {
        from_fn(|c| (pixel[c] as f32 / 255.0 - mean[c]) / deviation[c])
    }
);

/// A medical scan, stretched for display.
pub fn window16(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(level: u16, window: Uniform<[f32; 2]>) -> u8 {
        windowed(level, window)
    }
    let builder_kernel = |k: Scope| {
        let [low, gain] = k.param::<[f32; 2]>("window").to_array();
        k.output("out", ((k.input::<u16>("level").cast::<f32>() - low) * gain + 0.5).cast::<u8>());
    };
    let (scan, window) =
        (BenchmarkImage::photo(frame_shape(size), 1, |[level]| to_word(level))?, [9e3f32, 0.006]);
    let variants =
        KernelVariants::new(macro_kernel, builder_kernel).source(&scan).param("window", window);
    variants.with_exact_baseline(frame_shape(size), move |out| {
        out.map(&scan, |level| plain::windowed(level, window))
    })
}

/// Reinhard's curve and a gamma of 2, from RGBA16 to RGBA8. The group has two stages.
pub fn tone_map16(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(pixel: [u16; 4], exposure: Uniform<f32>) -> [u8; 4] {
        tone_mapped(pixel, exposure)
    }
    fn compress(k: Scope) -> Val<[f32; 4]> {
        let pixel = k.input::<[u16; 4]>("pixel");
        let light = pixel.swizzle(b"rgb").cast::<f32>() * k.param::<f32>("exposure");
        let [r, g, b] = (light / (light + 1.0)).to_array();
        Val::from_array([r, g, b, (pixel.get(3) >> 8).cast::<f32>()])
    }
    fn encode(k: Scope, color: Val<[f32; 4]>) {
        let [r, g, b] = (color.swizzle(b"rgb").sqrt() * 255.0 + 0.5).to_array();
        k.output("out", Val::from_array([r, g, b, color.get(3)]).cast::<u8>());
    }
    let (photo, exposure) =
        (BenchmarkImage::photo(frame_shape(size), 1, |levels| levels.map(to_word))?, 1e-4f32);
    KernelVariants::new(macro_kernel, |k| encode(k, compress(k)))
        .stages(&[|k| k.output("color", compress(k)), |k| encode(k, k.input("color"))])
        .source(&photo)
        .param("exposure", exposure)
        .with_exact_baseline(frame_shape(size), move |out| {
            out.map(&photo, |pixel| plain::tone_mapped(pixel, exposure))
        })
}

/// White balance of packed RGB16, in fixed point.
pub fn balance48(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(pixel: [u16; 3], gains: Uniform<[u16; 3]>) -> [u16; 3] {
        balanced(pixel, gains)
    }
    let builder_kernel = |k: Scope| {
        let product = k.input::<[u16; 3]>("pixel").mul_wide(k.param::<[u16; 3]>("gains"));
        k.output("out", (product >> 12).saturating_cast::<u16>());
    };
    let photo = BenchmarkImage::photo(frame_shape(size), 1, |levels| levels.map(to_word))?;
    let gains = [7900u16, 4096, 6100];
    let variants =
        KernelVariants::new(macro_kernel, builder_kernel).source(&photo).param("gains", gains);
    variants.with_exact_baseline(frame_shape(size), move |out| {
        out.map(&photo, |pixel| plain::balanced(pixel, gains))
    })
}

/// An integer colour matrix on packed RGB8, at an odd width.
pub fn sepia_rgb(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(pixel: [u8; 3]) -> [u8; 3] {
        sepia(pixel)
    }
    let builder_kernel = |k: Scope| {
        let pixel = k.input::<[u8; 3]>("pixel").cast::<u32>();
        let sums = Val::from_array(SEPIA.map(|row| (pixel * row).reduce_lanes(|a, b| a + b)));
        k.output("out", (sums >> 10).saturating_cast::<u8>());
    };
    let photo = pixels(odd_frame_shape(size), 1)?;
    let variants = KernelVariants::new(macro_kernel, builder_kernel).source(&photo);
    variants.with_exact_baseline(odd_frame_shape(size), move |out| out.map(&photo, plain::sepia))
}

/// Branches and divisions on packed RGB8.
pub fn hsv_rgb(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(pixel: [u8; 3]) -> [u8; 3] {
        hsv(pixel)
    }
    let builder_kernel = |k: Scope| {
        let color = k.input::<[u8; 3]>("pixel").cast::<f32>();
        let ([r, g, b], high) = (color.to_array(), color.reduce_lanes(|a, b| a.max(b)));
        let range = high - color.reduce_lanes(|a, b| a.min(b));
        let by_sector = |[red, green, blue]: [Val<f32>; 3]| {
            high.eq(r).select::<f32>(red, high.eq(g).select::<f32>(green, blue))
        };
        let hue =
            by_sector([g - b, b - r, r - g]) / range + by_sector([0.0, 2.0, 4.0].map(Val::new));
        let hue = hue.lt(0.0).select::<f32>(hue + 6.0, hue);
        // For grey, both quotients are NaN or zero, and convert to zero.
        k.output("out", Val::from_array([hue * 42.5, range / high * 255.0, high]).cast::<u8>());
    };
    let photo = pixels(frame_shape(size), 1)?;
    let variants = KernelVariants::new(macro_kernel, builder_kernel).source(&photo);
    variants.with_exact_baseline(frame_shape(size), move |out| out.map(&photo, plain::hsv))
}

/// Packed RGB8 to the floats that a neural network takes.
pub fn normalise_rgb(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(pixel: [u8; 3], moments: Uniform<[[f32; 3]; 2]>) -> [f32; 3] {
        normalised(pixel, moments)
    }
    let builder_kernel = |k: Scope| {
        let [mean, deviation] = k.param::<[[f32; 3]; 2]>("moments").to_array();
        k.output("out", (k.input::<[u8; 3]>("pixel").cast::<f32>() / 255.0 - mean) / deviation);
    };
    let shape = select_shape(size, (1920, 1080), (224, 224));
    let (photo, moments) = (pixels(shape, 1)?, [[0.485f32, 0.456, 0.406], [0.229, 0.224, 0.225]]);
    let variants =
        KernelVariants::new(macro_kernel, builder_kernel).source(&photo).param("moments", moments);
    variants.with_exact_baseline(shape, move |out| {
        out.map(&photo, |pixel| plain::normalised(pixel, moments))
    })
}

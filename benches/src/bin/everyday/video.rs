//! Planar video, and work on several frames.

use rowforge::Shape;

use crate::benchmark::prelude::*;

formulas!(
    /// BT.2020 in limited range, with 12 bits of fraction.
    pub fn rgb_of(y: u16, u: u16, v: u16) -> [u8; 3] {
        let (grey, u, v) = ((y as i32 - 64) * 1192 + 2048, u as i32 - 512, v as i32 - 512);
        let byte = |level: i32| (level >> 12).clamp(0, 255) as u8;
        [byte(grey + v * 1719), byte(grey - u * 192 - v * 666), byte(grey + u * 2193)]
    }

    pub fn has_moved(before: u8, now: u8, threshold: u8) -> u8 {
        if before.abs_diff(now) > threshold { 255 } else { 0 }
    }

    pub fn keyed(front: [u8; 4], back: [u8; 4], margin: i32) -> [u8; 4] {
        let [r, g, b, _] = front;
        if g as i32 - r.max(b) as i32 > margin { back } else { front }
    }

    pub fn mean_of_four(a: u8, b: u8, c: u8, d: u8) -> u8 {
        ((a as u16 + b as u16 + c as u16 + d as u16 + 2) / 4) as u8
    }
);

fn half(shape: Shape) -> Shape {
    (shape.width() / 2, shape.height() / 2).into()
}

/// Three planes of 10 bits, with 4:2:0 chroma, to packed RGB8.
pub fn yuv10(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(at: Coord, y: u16, u: Gather<u16, 2>, v: Gather<u16, 2>) -> [u8; 3] {
        rgb_of(y, u[(at.x / 2, at.y / 2)], v[(at.x / 2, at.y / 2)])
    }
    let builder_kernel = |k: Scope| {
        let grey = (k.input::<u16>("y").cast::<i32>() - 64) * 1192 + 2048;
        let chroma =
            |name| k.gather::<u16, 2>(name).read((k.x() >> 1, k.y() >> 1)).cast::<i32>() - 512;
        let [u, v] = ["u", "v"].map(chroma);
        let color = Val::from_array([v * 1719, -(u * 192 + v * 666), u * 2193]) + grey;
        k.output("out", (color >> 12).saturating_cast::<u8>());
    };
    let plane =
        |shape: Shape, seed| BenchmarkImage::photo(shape, seed, |[level]| to_word(level) >> 6);
    let shape = frame_shape(size);
    let (y, u, v) = (plane(shape, 1)?, plane(half(shape), 20)?, plane(half(shape), 40)?);
    KernelVariants::new(macro_kernel, builder_kernel)
        .source(&y)
        .source(&u)
        .source(&v)
        .with_exact_baseline(shape, move |out| {
            out.for_each_span(|span, out| {
                let pairs =
                    out.as_chunks_mut::<2>().0.iter_mut().zip(y.at(span).as_chunks::<2>().0);
                for ((out, pair), (&u, &v)) in
                    pairs.zip(u.row(span.y / 2).iter().zip(v.row(span.y / 2)))
                {
                    *out = [plain::rgb_of(pair[0], u, v), plain::rgb_of(pair[1], u, v)];
                }
            });
        })
}

/// The pixels that differ between two planes of bytes.
pub fn motion_mask(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(before: u8, now: u8, threshold: Uniform<u8>) -> u8 {
        has_moved(before, now, threshold)
    }
    let builder_kernel = |k: Scope| {
        let change = k.input::<u8>("before").abs_diff(k.input::<u8>("now"));
        k.output("out", change.gt(k.param::<u8>("threshold")).select(255u8, 0));
    };
    let (before, now, threshold) =
        (plane(frame_shape(size), 1)?, plane(frame_shape(size), 2)?, 12u8);
    let variants = KernelVariants::new(macro_kernel, builder_kernel).source(&before).source(&now);
    variants.param("threshold", threshold).with_exact_baseline(frame_shape(size), move |out| {
        out.zip(&before, &now, |before, now| plain::has_moved(before, now, threshold));
    })
}

/// A background where the foreground is green.
pub fn chroma_key(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(front: [u8; 4], back: [u8; 4], margin: Uniform<i32>) -> [u8; 4] {
        keyed(front, back, margin)
    }
    let builder_kernel = |k: Scope| {
        let [front, back] = ["front", "back"].map(|name| k.input::<[u8; 4]>(name));
        let [r, g, b, _] = front.cast::<i32>().to_array();
        k.output("out", (g - r.max(b)).gt(k.param::<i32>("margin")).select::<[u8; 4]>(back, front));
    };
    let (front, back, margin) = (pixels(frame_shape(size), 1)?, pixels(frame_shape(size), 30)?, 20);
    let variants = KernelVariants::new(macro_kernel, builder_kernel).source(&front).source(&back);
    variants.param("margin", margin).with_exact_baseline(frame_shape(size), move |out| {
        out.zip(&front, &back, |front, back| plain::keyed(front, back, margin));
    })
}

/// The mean of each 2x2 bytes.
pub fn halve_plane(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(at: Coord, plane: Gather<u8, 2>) -> u8 {
        let (x, y) = (2 * at.x, 2 * at.y);
        mean_of_four(plane[(x, y)], plane[(x + 1, y)], plane[(x, y + 1)], plane[(x + 1, y + 1)])
    }
    let builder_kernel = |k: Scope| {
        let plane = k.gather::<u8, 2>("plane");
        let pair = |dy: i32| plane.read_run::<2>((k.x() * 2, k.y() * 2 + dy));
        k.output(
            "out",
            ((pair(0).add_wide(pair(1)).reduce_lanes(|a, b| a + b) + 2) >> 2).cast::<u8>(),
        );
    };
    let plane = plane(frame_shape(size), 1)?;
    KernelVariants::new(macro_kernel, builder_kernel).source(&plane).with_exact_baseline(
        half(frame_shape(size)),
        move |out| {
            out.for_each_span(|span, out| {
                let [top, bottom] = [0, 1].map(|dy| plane.row(2 * span.y + dy).as_chunks().0);
                for (out, (&[a, b], &[c, d])) in out.iter_mut().zip(top.iter().zip(bottom)) {
                    *out = plain::mean_of_four(a, b, c, d);
                }
            });
        },
    )
}

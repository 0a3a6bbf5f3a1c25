//! Reads at data-dependent indices.

use rowforge::Shape;

use crate::benchmark::prelude::*;

const CRC_TABLE: [u32; 256] = {
    let (mut table, mut step) = ([0; 256], 0);
    while step < 8 * table.len() {
        let rest = if step % 8 == 0 { step as u32 / 8 } else { table[step / 8] };
        table[step / 8] = (rest >> 1) ^ ((rest & 1) * 0xedb8_8320);
        step += 1;
    }
    table
};

formulas!(
    /// A function that `knots` tabulates from 0 to 1.
    pub fn between_knots(x: f32, knots: &[f32]) -> f32 {
        let position = x * (knots.len() - 1) as f32;
        let before = position as u32;
        let (a, b) = (knots[before as usize], knots[before as usize + 1]);
        a + (b - a) * (position - before as f32)
    }

    pub fn bilinear(x: f32, y: f32, level: impl Fn(i32, i32) -> u8) -> u8 {
        let (left, top) = (x.floor(), y.floor());
        let mix = |a: f32, b: f32, t: f32| a + (b - a) * t;
        let row =
            |y: i32| mix(level(left as i32, y) as f32, level(left as i32 + 1, y) as f32, x - left);
        (mix(row(top as i32), row(top as i32 + 1), y - top) + 0.5) as u8
    }

    pub fn checksum(record: [u8; 8]) -> u32 {
        let mut crc = u32::MAX;
        for byte in record {
            crc = CRC_TABLE[(crc as u8 ^ byte) as usize] ^ (crc >> 8);
        }
        !crc
    }

    pub fn row_product([start, end]: [u32; 2], columns: &[u32], values: &[f32], x: &[f32]) -> f32 {
        let mut sum = 0.0;
        for entry in start..end {
            sum += values[entry as usize] * x[columns[entry as usize] as usize];
        }
        sum
    }
);

#[function]
fn bounds_below(x: f32, bounds: &[f32]) -> u32 {
    let (mut low, mut high) = (0, bounds.len() as u32);
    while low < high {
        let middle = (low + high) / 2;
        if bounds[middle as usize] < x {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

/// Bytes to RGBA, through a parameter of 256 colours.
pub fn palette(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(index: u8, colors: Uniform<[[u8; 4]; 256]>) -> [u8; 4] {
        colors[index as usize]
    }
    let builder_kernel = |k: Scope| {
        k.output("out", k.param::<[[u8; 4]; 256]>("colors").at(k.input::<u8>("index")));
    };
    let colors: [[u8; 4]; 256] = from_fn(|index| CRC_TABLE[index].to_le_bytes());
    let indices = plane(frame_shape(size), 1)?;
    let variants =
        KernelVariants::new(macro_kernel, builder_kernel).source(&indices).param("colors", colors);
    variants.with_exact_baseline(frame_shape(size), move |out| {
        out.map(&indices, |index| colors[usize::from(index)])
    })
}

/// Levels of 12 bits through a buffer of 16-bit entries.
pub fn curve16(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(level: u16, curve: &[u16]) -> u16 {
        curve[level as usize]
    }
    let builder_kernel = |k: Scope| {
        let level = k.input::<u16>("level").cast::<i32>();
        k.output("out", k.gather::<u16, 1>("curve").read(level));
    };
    let levels = BenchmarkImage::photo(frame_shape(size), 1, |[level]| to_word(level) >> 4)?;
    let curve = BenchmarkImage::from_fn(Shape::from(4096), 1, |_, [x, _]| {
        to_word((x as f32).sqrt() / 64.0)
    })?;
    KernelVariants::new(macro_kernel, builder_kernel)
        .source(&levels)
        .source(&curve)
        .with_exact_baseline(frame_shape(size), move |out| {
            let curve = curve.row(0);
            out.map(&levels, |level| curve[usize::from(level)]);
        })
}

/// Linear interpolation in a table of floats.
pub fn interpolate(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(x: f32, knots: &[f32]) -> f32 {
        between_knots(x, knots)
    }
    let builder_kernel = |k: Scope| {
        let (x, knots) = (k.input::<f32>("x"), k.gather::<f32, 1>("knots"));
        let position = x * (knots.width() - 1).cast::<f32>();
        let [a, b] = knots.read_run(position.cast::<i32>()).to_array();
        k.output("out", a.mix(b, position.fract()));
    };
    let xs = BenchmarkImage::random(list_shape(size), 1, |rng| rng.f32())?;
    let knots = BenchmarkImage::random(Shape::from(1025), 2, |rng| rng.f32())?;
    let variants = KernelVariants::new(macro_kernel, builder_kernel).source(&xs).source(&knots);
    variants.with_approximate_baseline(1e-6, list_shape(size), move |out| {
        let knots = knots.row(0);
        out.map(&xs, |x| plain::between_knots(x, knots));
    })
}

/// A plane of bytes, moved along a field of optical flow. The builder uses a sampler.
pub fn warp(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(at: Coord, flow: [f32; 2], image: Gather<u8, 2>) -> u8 {
        let level = |x, y| image.read_edge((x, y), Edge::Clamp);
        bilinear(at.x as f32 + flow[0], at.y as f32 + flow[1], level)
    }
    let builder_kernel = |k: Scope| {
        let at = Val::from_array([k.x(), k.y()]).cast::<f32>() + k.input::<[f32; 2]>("flow");
        let [u, v] =
            ((at + 0.5) / Val::from_array([k.width(), k.height()]).cast::<f32>()).to_array();
        k.output(
            "out",
            k.gather::<u8, 2>("image").sample(Sampler::LINEAR, (u, v)).pack_8888().get(0),
        );
    };
    let shape = select_shape(size, (1920, 1080), (256, 256));
    let flows =
        BenchmarkImage::photo(shape, 1, |levels: [f32; 2]| levels.map(|level| level * 16.0 - 8.0))?;
    let image = plane(shape, 2)?;
    KernelVariants::new(macro_kernel, builder_kernel)
        .source(&flows)
        .source(&image)
        .with_approximate_baseline(1.0, shape, move |out| {
            let (cells, width, height) =
                (image.cells.as_slice(), shape.width() as i32, shape.height() as i32);
            let level = |x: i32, y: i32| {
                cells[(y.clamp(0, height - 1) * width + x.clamp(0, width - 1)) as usize]
            };
            out.for_each_span(|span, out| {
                for (x, (out, [dx, dy])) in (0..width).zip(out.iter_mut().zip(flows.at(span))) {
                    *out = plain::bilinear(x as f32 + dx, span.y as f32 + dy, level);
                }
            });
        })
}

/// The CRC of each record of eight bytes, through a constant table.
pub fn crc32(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(record: [u8; 8]) -> u32 {
        checksum(record)
    }
    let builder_kernel = |k: Scope| {
        let (table, bytes) =
            (Val::<[u32; 256]>::new(CRC_TABLE), k.input::<[u8; 8]>("record").to_array());
        let step = |crc: Val<u32>, byte: Val<u8>| table.at(crc.cast::<u8>() ^ byte) ^ (crc >> 8);
        k.output("out", !bytes.into_iter().fold(Val::new(u32::MAX), step));
    };
    let records = BenchmarkImage::random(list_shape(size), 1, |rng| rng.u64(..).to_le_bytes())?;
    let variants = KernelVariants::new(macro_kernel, builder_kernel).source(&records);
    variants.with_exact_baseline(list_shape(size), move |out| out.map(&records, plain::checksum))
}

/// A binary search for each number. The builder calls the `#[function]`, and the baseline
/// `partition_point`.
pub fn bucket(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(x: f32, bounds: &[f32]) -> u32 {
        bounds_below(x, bounds)
    }
    let builder_kernel = |k: Scope| k.output("out", bounds_below(k.input("x"), k.gather("bounds")));
    let shape = select_shape(size, 1 << 20, 4096);
    let xs = BenchmarkImage::random(shape, 1, |rng| rng.f32())?;
    let bounds =
        BenchmarkImage::from_fn(Shape::from(100), 1, |_, [x, _]| (x as f32 / 100.0).powi(2))?;
    KernelVariants::new(macro_kernel, builder_kernel)
        .source(&xs)
        .source(&bounds)
        .with_exact_baseline(shape, move |out| {
            let bounds = bounds.row(0);
            out.map(&xs, |x| bounds.partition_point(|&bound| bound < x) as u32);
        })
}

/// A banded sparse matrix, in compressed rows of 5 to 11 entries, times a vector.
pub fn sparse_product(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(row: [u32; 2], columns: &[u32], values: &[f32], x: &[f32]) -> f32 {
        row_product(row, columns, values, x)
    }
    let builder_kernel = |k: Scope| {
        let [start, end] = k.input::<[u32; 2]>("row").cast::<i32>().to_array();
        let (columns, sum) = (k.gather::<u32, 1>("columns"), Var::new(0.0f32));
        let [values, x] = ["values", "x"].map(|name| k.gather::<f32, 1>(name));
        flow::for_(start, end, |entry: Val<i32>, _| {
            sum.update(|sum| sum + values.read(entry) * x.read(columns.read(entry).cast::<i32>()));
        });
        k.output("out", sum.get());
    };
    let (shape, mut end) = (select_shape(size, 1 << 19, 4096), 0);
    let rows = BenchmarkImage::random(shape, 1, |rng| {
        let start = end;
        end += rng.u32(5..=11);
        [start, end]
    })?;
    let (entries, width) = (Shape::from(end as usize), shape.width());
    let columns = BenchmarkImage::from_fn(entries, 2, |rng, [at, _]| {
        ((at / 8 + rng.usize(..512)) % width) as u32
    })?;
    let (values, x) = (
        BenchmarkImage::random(entries, 3, |rng| rng.f32())?,
        BenchmarkImage::random(shape, 4, |rng| rng.f32())?,
    );
    let variants = KernelVariants::new(macro_kernel, builder_kernel)
        .source(&rows)
        .source(&columns)
        .source(&values);
    variants.source(&x).with_exact_baseline(shape, move |out| {
        let (columns, values, x) = (columns.row(0), values.row(0), x.row(0));
        out.map(&rows, |row| plain::row_product(row, columns, values, x));
    })
}

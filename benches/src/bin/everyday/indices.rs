//! Explicit index arithmetic, as in code that was written for slices.

use rowforge::Shape;

use crate::benchmark::prelude::*;

formulas!(
    /// A wavetable, read at any phase and interpolated.
    pub fn oscillate(phase: f32, wave: &[f32]) -> f32 {
        let before = phase as usize;
        let (a, b) = (wave[before % wave.len()], wave[(before + 1) % wave.len()]);
        a + (b - a) * (phase - before as f32)
    }
);

/// The mean of the four neighbours in a flattened grid, whose border is unchanged.
#[function]
fn relaxed(x: usize, y: usize, width: usize, grid: &[f32]) -> f32 {
    let at = y * width + x;
    if x == 0 || x == width - 1 || at < width || at + width >= grid.len() {
        return grid[at];
    }
    0.25 * (grid[at - 1] + grid[at + 1] + grid[at - width] + grid[at + width])
}

/// The plain loop keeps the edges out of its inner loop, so that it is vectorised.
pub fn flat_jacobi(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(at: Coord, grid: &[f32], width: Uniform<usize>) -> f32 {
        relaxed(at.x as usize, at.y as usize, width, grid)
    }
    let builder_kernel = |k: Scope| {
        k.output("out", relaxed(k.x().cast(), k.y().cast(), k.param("width"), k.gather("grid")));
    };
    let shape = select_shape(size, (2000, 1500), (300, 200));
    let (width, height) = (shape.width(), shape.height());
    let grid = BenchmarkImage::random(Shape::from(width * height), 1, |rng| rng.f32())?;
    KernelVariants::new(macro_kernel, builder_kernel)
        .source(&grid)
        .param("width", width)
        .with_exact_baseline(shape, move |out| {
            let (grid, row) = (grid.row(0), |y: usize| y * width..(y + 1) * width);
            out.for_each_span(|span, out| {
                let own = &grid[row(span.y)];
                if span.y == 0 || span.y == height - 1 {
                    return out.copy_from_slice(own);
                }
                [out[0], out[width - 1]] = [own[0], own[width - 1]];
                let across = grid[row(span.y - 1)].iter().zip(&grid[row(span.y + 1)]).skip(1);
                for ((out, own), (above, below)) in
                    out[1..].iter_mut().zip(own.windows(3)).zip(across)
                {
                    *out = 0.25 * (own[0] + own[2] + above + below);
                }
            });
        })
}

pub fn wavetable(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(phase: f32, wave: &[f32]) -> f32 {
        oscillate(phase, wave)
    }
    let builder_kernel = |k: Scope| k.output("out", oscillate(k.input("phase"), k.gather("wave")));
    let phases = BenchmarkImage::random(list_shape(size), 1, |rng| rng.f32() * 1e5)?;
    let wave = BenchmarkImage::random(Shape::from(600), 2, |rng| rng.f32())?;
    KernelVariants::new(macro_kernel, builder_kernel)
        .source(&phases)
        .source(&wave)
        .with_exact_baseline(list_shape(size), move |out| {
            let wave = wave.row(0);
            out.map(&phases, |phase| plain::oscillate(phase, wave));
        })
}

/// The sum of squares in each row of a matrix, from left to right.
pub fn row_norms(size: Size) -> Result<Benchmark> {
    #[function]
    fn squares(row: i32, matrix: Gather<f32, 2>) -> f32 {
        let mut sum = 0.0;
        for column in 0..matrix.width() {
            sum += matrix[(column, row)] * matrix[(column, row)];
        }
        sum
    }
    #[kernel]
    fn macro_kernel(at: Coord, matrix: Gather<f32, 2>) -> f32 {
        squares(at.x, matrix)
    }
    let builder_kernel = |k: Scope| k.output("out", squares(k.x(), k.gather("matrix")));
    let shape = select_shape(size, (96, 50_000), (96, 500));
    let matrix = BenchmarkImage::random(shape, 1, |rng| rng.f32())?;
    KernelVariants::new(macro_kernel, builder_kernel).source(&matrix).with_exact_baseline(
        Shape::from(shape.height()),
        move |out| {
            out.for_each_span(|span, out| {
                for (out, row) in out.iter_mut().zip(span.x..) {
                    *out = matrix.row(row).iter().fold(0.0, |sum, cell| sum + cell * cell);
                }
            });
        },
    )
}

/// A plane of bytes, rotated 90 degrees clockwise.
pub fn quarter_turn(size: Size) -> Result<Benchmark> {
    #[kernel]
    fn macro_kernel(at: Coord, image: Gather<u8, 2>) -> u8 {
        image[(at.y, image.height() - 1 - at.x)]
    }
    let builder_kernel = |k: Scope| {
        let image = k.gather::<u8, 2>("image");
        k.output("out", image.read((k.y(), image.height() - 1 - k.x())));
    };
    let shape = select_shape(size, (1920, 1080), (320, 180));
    let (image, turned) = (plane(shape, 1)?, Shape::from((shape.height(), shape.width())));
    KernelVariants::new(macro_kernel, builder_kernel).source(&image).with_exact_baseline(
        turned,
        move |out| {
            out.for_each_span(|span, out| {
                let rows = image.cells.as_slice().chunks_exact(shape.width()).rev();
                out.iter_mut().zip(rows).for_each(|(out, row)| *out = row[span.y]);
            });
        },
    )
}

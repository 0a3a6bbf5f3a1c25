//! The image operations on random RGBA bytes, each called through `Intrinsics`.

use std::array::from_fn;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use rowforge::intrinsics::*;
use rowforge::{Allocation, Context, Edge, Plain, Report, Shape};
use rowforge_tests::formulas::{self, Color, Image};

use crate::Size;
use crate::measurable::Measurable;

/// The operation names that [`create_operation`] accepts.
pub const NAMES: [&str; 11] = [
    "blur5",
    "blur25",
    "color_matrix",
    "convolve3x3",
    "convolve5x5",
    "blend",
    "lut",
    "lut3d",
    "histogram",
    "resize",
    "nv21",
];

const CUBE_SIDE: usize = 17;
/// The number of random pixels that are checked, in addition to those on the border.
const CHECKED_PIXELS: usize = 4096;

type Pixels = Allocation<[u8; 4]>;

/// The inputs of the operations.
#[derive(Debug)]
pub struct OperationInputs {
    image: Pixels,
    cube: Pixels,
    nv21: Allocation<u8>,
}

fn random<T: Plain + bytemuck::Pod>(shape: impl Into<Shape>, seed: u64) -> Result<Allocation<T>> {
    let mut cells = Allocation::new(shape)?;
    fastrand::Rng::with_seed(seed).fill(bytemuck::cast_slice_mut(cells.as_mut_slice()));
    Ok(cells)
}

fn color(pixels: &Pixels, at: &[usize]) -> Color {
    pixels.view().get(at).map_or([f64::NAN; 4], |pixel| pixel.map(|byte| f64::from(byte) / 255.0))
}

impl OperationInputs {
    /// Seeded random data.
    pub fn new(size: Size) -> Result<Rc<Self>> {
        let size = if size == Size::Large { (3840, 2160) } else { (256, 256) };
        Ok(Rc::new(Self {
            image: random(size, 1)?,
            cube: random([CUBE_SIDE; 3], 2)?,
            nv21: random(YuvLayout::Nv21.bytes(size), 3)?,
        }))
    }

    fn size(&self) -> (usize, usize) {
        (self.image.shape().width(), self.image.shape().height())
    }

    fn with_image(&self, formula: impl FnOnce(Image<'_>) -> Color) -> Color {
        formula(Image { size: self.size().into(), pixel: &|x, y| color(&self.image, &[x, y]) })
    }
}

/// Coefficients with no zero, symmetry or short fraction to exploit, whose rows add up to `sum`.
fn coefficients<const N: usize>(sum: f32) -> [[f32; N]; N] {
    from_fn(|j| {
        let row: [f32; N] = from_fn(|i| ((N * j + i) as f32).sin() + 0.9);
        row.map(|c| c * sum / row.iter().sum::<f32>())
    })
}

type OperationCall =
    Box<dyn Fn(&Intrinsics, &OperationInputs, &mut Pixels) -> rowforge::Result<()>>;
/// Checks an output, given the inputs and the output's previous contents.
type OutputCheck = Box<dyn Fn(&OperationInputs, &Pixels, &Pixels) -> Result<()>>;

/// Pairs `call` with a check that each pixel is within one level of `formula`, whose last argument is
/// the pixel's previous value.
fn operation(
    call: impl Fn(&Intrinsics, &OperationInputs, &mut Pixels) -> rowforge::Result<()> + 'static,
    formula: impl Fn(&OperationInputs, [usize; 2], Color) -> Color + 'static,
) -> (OperationCall, OutputCheck) {
    let check = move |inputs: &OperationInputs, before: &Pixels, out: &Pixels| {
        let (width, height) = (out.shape().width(), out.shape().height());
        let mut rng = fastrand::Rng::with_seed(4);
        let inner = (0..CHECKED_PIXELS).map(|_| [rng.usize(..width), rng.usize(..height)]);
        let rows = (0..width).map(|x| [x, x % 2 * (height - 1)]);
        let columns = (0..height).map(|y| [y % 2 * (width - 1), y]);
        for at in inner.chain(rows).chain(columns) {
            let levels = |color: Color| color.map(|level| (255.0 * level.clamp(0.0, 1.0)).round());
            let found = levels(color(out, &at));
            let expected = levels(formula(inputs, at, color(before, &at)));
            let is_close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1.0);
            ensure!(is_close, "the pixel at {at:?} is {found:?}, expected {expected:?}");
        }
        Ok(())
    };
    (Box::new(call), Box::new(check))
}

fn blur(radius: f32) -> (OperationCall, OutputCheck) {
    operation(
        move |ops, inputs, out| ops.blur(&inputs.image, out, radius),
        move |inputs, at, _| inputs.with_image(|image| image.blur(at, radius.into(), Edge::Clamp)),
    )
}

fn convolve<const N: usize>() -> (OperationCall, OutputCheck) {
    let rows = coefficients::<N>(1.0 / N as f32);
    operation(
        move |ops, inputs, out| ops.convolve(&inputs.image, out, rows),
        move |inputs, at, _| inputs.with_image(|image| image.convolve(at, &rows, Edge::Clamp)),
    )
}

fn lut() -> (OperationCall, OutputCheck) {
    let entry = |channel: usize, level: u8| level.wrapping_mul(37 + 2 * channel as u8) ^ 0x5a;
    let lut = Lut::from_fn(entry);
    operation(
        move |ops, inputs, out| ops.lut(&inputs.image, out, &lut),
        move |inputs, at, _| {
            let pixel = inputs.image.view().get(at).unwrap_or_default();
            from_fn(|channel| f64::from(entry(channel, pixel[channel])) / 255.0)
        },
    )
}

/// Stores the counts in the first pixels of the output.
fn histogram() -> (OperationCall, OutputCheck) {
    let call = |ops: &Intrinsics, inputs: &OperationInputs, out: &mut Pixels| {
        let counts = ops.histogram::<4>(&inputs.image)?;
        out.as_mut_slice()[..1024].copy_from_slice(bytemuck::cast_slice(&counts));
        Ok(())
    };
    let check = |inputs: &OperationInputs, _: &Pixels, out: &Pixels| {
        let mut counts = [[0u32; 4]; 256];
        for pixel in inputs.image.as_slice() {
            (0..4).for_each(|channel| counts[usize::from(pixel[channel])][channel] += 1);
        }
        ensure!(
            out.as_slice().starts_with(bytemuck::cast_slice(&counts)),
            "incorrect histogram counts"
        );
        Ok(())
    };
    (Box::new(call), Box::new(check))
}

fn nv21() -> (OperationCall, OutputCheck) {
    operation(
        |ops, inputs, out| {
            let frame = Yuv::new(YuvLayout::Nv21, inputs.nv21.as_slice(), inputs.size())?;
            ops.yuv_to_rgb(&frame, out, YuvStandard::Bt601Limited)
        },
        |inputs, [x, y], _| {
            let (width, height) = inputs.size();
            let pair = (height + y / 2) * width + x / 2 * 2;
            let yuv = [y * width + x, pair + 1, pair].map(|at| inputs.nv21.as_slice()[at]);
            formulas::yuv_to_rgb(yuv, YuvStandard::Bt601Limited)
        },
    )
}

struct MeasurableOperation {
    ops: Intrinsics,
    inputs: Rc<OperationInputs>,
    call: OperationCall,
    check: OutputCheck,
    out: Pixels,
}

/// Creates the benchmark of one of [`NAMES`]. `context` must not be shared with another operation.
pub fn create_operation(
    name: &str,
    inputs: &Rc<OperationInputs>,
    context: &Context,
) -> Result<Box<dyn Measurable>> {
    let divisor = if name == "resize" { 2 } else { 1 };
    let size = [inputs.size().0 / divisor, inputs.size().1 / divisor];
    let matrix = ColorMatrix { matrix: coefficients(1.0), add: [0.03, -0.02, 0.01, -0.04] };
    let (call, check) = match name {
        "blur5" => blur(5.0),
        "blur25" => blur(25.0),
        "color_matrix" => operation(
            move |ops, inputs, out| ops.color_matrix(&inputs.image, out, &matrix),
            move |inputs, at, _| formulas::color_matrix(color(&inputs.image, &at), &matrix),
        ),
        "convolve3x3" => convolve::<3>(),
        "convolve5x5" => convolve::<5>(),
        "blend" => operation(
            |ops, inputs, out| ops.blend(&inputs.image, out, Blend::SrcOver),
            |inputs, at, before| formulas::blend(color(&inputs.image, &at), before, Blend::SrcOver),
        ),
        "lut" => lut(),
        "lut3d" => operation(
            |ops, inputs, out| ops.lut3d(&inputs.image, out, &inputs.cube),
            |inputs, at, _| {
                let cube = |cell: [usize; 3]| color(&inputs.cube, &cell);
                formulas::lut3d(color(&inputs.image, &at), [CUBE_SIDE; 3], cube)
            },
        ),
        "histogram" => histogram(),
        "resize" => operation(
            |ops, inputs, out| ops.resize(&inputs.image, out, Resize::BICUBIC),
            move |inputs, at, _| {
                inputs.with_image(|image| image.resize(at, size, formulas::catmull_rom, false))
            },
        ),
        "nv21" => nv21(),
        _ => bail!("unknown intrinsic {name:?}; expected one of {NAMES:?}"),
    };
    let (ops, inputs) = (context.intrinsics(), inputs.clone());
    Ok(Box::new(MeasurableOperation { ops, inputs, call, check, out: Allocation::new(size)? }))
}

impl Measurable for MeasurableOperation {
    /// The first call compiles the operation, even for an empty region.
    fn load(&self, context: &Context) -> Result<()> {
        let empty_region = context.intrinsics().within(0..0, 0..0);
        Ok((self.call)(&empty_region, &self.inputs, &mut Allocation::new(self.out.shape())?)?)
    }

    fn run(&mut self) -> Result<()> {
        Ok((self.call)(&self.ops, &self.inputs, &mut self.out)?)
    }

    fn check(&mut self) -> Result<()> {
        let before: Pixels = random(self.out.shape(), 5)?;
        self.out.view_mut().copy_from(before.view())?;
        self.run()?;
        (self.check)(&self.inputs, &before, &self.out)
    }

    fn reports(&self) -> Vec<Report> {
        self.ops.reports()
    }
}

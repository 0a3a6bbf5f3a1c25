//! Test images of any element type, and their comparison with a formula.

use std::array::from_fn;
use std::sync::LazyLock;

use rowforge::intrinsics::Intrinsics;
use rowforge::{AnyView, AnyViewMut, Context, Element, Padded, Result, Type, f16};
use rowforge_tests::formulas::{Color, Image};

/// Sizes below one vector, of one row or column, and of several vectors with a tail.
pub const SIZES: [[usize; 2]; 5] = [[1, 1], [1, 7], [3, 2], [21, 1], [131, 9]];

/// A context for the interpreter, and one for each vector width.
pub static CONTEXTS: LazyLock<Vec<Context>> =
    LazyLock::new(|| rowforge_tests::create_contexts(|options| options));

pub fn create_widest_intrinsics() -> Intrinsics {
    CONTEXTS[CONTEXTS.len() - 1].intrinsics()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TestSample {
    U8,
    U16,
    F16,
    F32,
}

impl TestSample {
    /// The maximum of an integer sample, or `None` for a float.
    pub fn levels(self) -> Option<f64> {
        [Some(255.0), Some(65535.0), None, None][self as usize]
    }

    fn size(self) -> usize {
        [1, 2, 2, 4][self as usize]
    }

    fn read(self, bytes: &[u8]) -> f64 {
        match self {
            Self::U8 => f64::from(bytes[0]) / 255.0,
            Self::U16 => f64::from(u16::read(bytes)) / 65535.0,
            Self::F16 => f16::read(bytes).into(),
            Self::F32 => f32::read(bytes).into(),
        }
    }

    fn write(self, level: f64, bytes: &mut [u8]) {
        match self {
            Self::U8 => ((level * 255.0).round() as u8).write(bytes),
            Self::U16 => ((level * 65535.0).round() as u16).write(bytes),
            Self::F16 => f16::from_f64(level).write(bytes),
            Self::F32 => (level as f32).write(bytes),
        }
    }

    /// Whether `actual` is the sample nearest to something within `tolerance` of `exact`.
    pub fn is_near(self, actual: f64, exact: f64, tolerance: f64) -> bool {
        let (exact, rounding) = match self.levels() {
            Some(levels) => (exact.clamp(0.0, 1.0), 0.5 / levels),
            None if self == Self::F16 => (exact, exact.abs() / 2048.0),
            None => (exact, exact.abs() * 1e-7),
        };
        (actual - exact).abs() <= rounding + tolerance
    }
}

/// The rounding error of a sum of a few dozen `f32`s near full scale.
pub const TOLERANCE: f64 = 2e-6;

#[derive(Clone, Debug)]
pub struct TestFormat {
    pub ty: Type,
    pub sample: TestSample,
    pub channels: usize,
}

/// Every sample, every number of channels and every packing, though not in all combinations.
pub fn create_formats() -> impl Iterator<Item = TestFormat> + Clone {
    use TestSample::*;
    let formats = [
        (<[u8; 4]>::ty(), U8, 4),
        (u8::ty(), U8, 1),
        (<[u8; 2]>::ty(), U8, 2),
        (<[u8; 3]>::ty(), U8, 3),
        (Padded::<u8>::ty(), U8, 3),
        (<[u16; 1]>::ty(), U16, 1),
        (<[u16; 4]>::ty(), U16, 4),
        (f16::ty(), F16, 1),
        (<[f16; 4]>::ty(), F16, 4),
        (f32::ty(), F32, 1),
        (<[f32; 3]>::ty(), F32, 3),
        (<[f32; 4]>::ty(), F32, 4),
    ];
    formats.into_iter().map(|(ty, sample, channels)| TestFormat { ty, sample, channels })
}

pub fn get_format<T: Element>() -> TestFormat {
    create_formats().find(|format| format.ty == T::ty()).expect("`formats` includes `T`")
}

#[derive(Clone, Debug)]
pub struct TestImage {
    pub format: TestFormat,
    pub size: [usize; 2],
    pub bytes: Vec<u8>,
}

impl TestImage {
    pub fn from_fn(
        format: &TestFormat,
        size: [usize; 2],
        mut pixel: impl FnMut() -> Color,
    ) -> Self {
        let mut bytes = vec![0; size[0] * size[1] * format.ty.size()];
        for cell in bytes.chunks_mut(format.ty.size()) {
            let samples = cell.chunks_mut(format.sample.size()).take(format.channels);
            samples.zip(pixel()).for_each(|(bytes, level)| format.sample.write(level, bytes));
        }
        Self { format: format.clone(), size, bytes }
    }

    /// Random levels, among which black and white are common.
    pub fn random(format: &TestFormat, size: [usize; 2], seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        Self::from_fn(format, size, || from_fn(|_| (1.2 * rng.f64() - 0.1).clamp(0.0, 1.0)))
    }

    pub fn view(&self) -> AnyView<'_> {
        AnyView::from_bytes(&self.bytes, self.format.ty.clone(), self.size, &[]).unwrap()
    }

    pub fn view_mut(&mut self) -> AnyViewMut<'_> {
        AnyViewMut::from_bytes(&mut self.bytes, self.format.ty.clone(), self.size, &[]).unwrap()
    }

    pub fn get(&self, [x, y]: [usize; 2]) -> Color {
        let TestFormat { ty, sample, channels } = &self.format;
        let cell = &self.bytes[(y * self.size[0] + x) * ty.size()..];
        from_fn(|c| if c < *channels { sample.read(&cell[c * sample.size()..]) } else { 0.0 })
    }

    pub fn positions(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let [width, height] = self.size;
        (0..height).flat_map(move |y| (0..width).map(move |x| [x, y]))
    }

    pub fn with_image(&self, formula: impl FnOnce(Image<'_>) -> Color) -> Color {
        formula(Image { size: self.size, pixel: &|x, y| self.get([x, y]) })
    }

    /// Applies `call` to a copy of this image on every back end, and checks that the results are
    /// identical.
    #[track_caller]
    pub fn apply_on_all_backends(
        &self,
        call: impl Fn(&Intrinsics, AnyViewMut<'_>) -> Result<()>,
    ) -> Self {
        let mut results = CONTEXTS.iter().map(|context| {
            let mut result = self.clone();
            call(&context.intrinsics(), result.view_mut()).unwrap();
            (context.vector_width(), result)
        });
        let (_, first) = results.next().unwrap();
        for (width, other) in results {
            assert!(other.bytes == first.bytes, "{width:?} differs on {}", self.describe());
        }
        first
    }

    /// As [`apply_on_all_backends`](Self::apply_on_all_backends), for a `call` that overwrites an image
    /// of `format` and `size`.
    #[track_caller]
    pub fn output(
        format: &TestFormat,
        size: [usize; 2],
        call: impl Fn(&Intrinsics, AnyViewMut<'_>) -> Result<()>,
    ) -> Self {
        Self::random(format, size, 999).apply_on_all_backends(call)
    }

    fn describe(&self) -> String {
        format!("{:?} of {}", self.size, self.format.ty)
    }

    #[track_caller]
    pub fn assert_near(
        &self,
        description: &str,
        tolerance: f64,
        formula: impl Fn([usize; 2]) -> Color,
    ) {
        for position in self.positions() {
            let (actual, exact) = (self.get(position), formula(position));
            let is_near = |c: usize| self.format.sample.is_near(actual[c], exact[c], tolerance);
            assert!(
                (0..self.format.channels).all(is_near),
                "{description}, {}: {position:?} is {actual:?}, expected {exact:?}",
                self.describe()
            );
        }
    }
}

/// A random image in each of `formats` and [`SIZES`].
pub fn create_random_images(
    formats: impl Iterator<Item = TestFormat>,
) -> impl Iterator<Item = TestImage> {
    formats.flat_map(|format| {
        (0..).zip(SIZES).map(move |(n, size)| TestImage::random(&format, size, n))
    })
}

/// Images of one colour each: white, and levels that no float represents exactly.
pub fn create_flat_images(size: [usize; 2]) -> impl Iterator<Item = TestImage> {
    let colors = [[1.0; 4], [0.1, 0.337, 0.731, 0.993]];
    let formats = create_formats().filter(|format| format.channels == 4);
    formats.flat_map(move |format| colors.map(|color| TestImage::from_fn(&format, size, || color)))
}

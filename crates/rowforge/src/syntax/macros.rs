//! The macros that the crate root exports.

/// The derive implements [`Element`](trait@crate::Element), and [`Plain`](crate::Plain) if every field
/// is `Plain`. Kernels and the host can then construct any value of the struct, even if its fields are
/// private.
///
/// For the builder, a struct `S` gets the companions `SVal` and `SVar`, which have a handle for
/// each field.
///
/// ```
/// use rowforge::prelude::*;
///
/// #[derive(Clone, Copy, Element)]
/// #[repr(C)]
/// struct Particle {
///     position: f32,
///     speed: f32,
/// }
///
/// let step = Kernel::build("step", |k| {
///     let ParticleVal { position, speed } = k.input::<Particle>("before").fields();
///     k.output("after", Val::new(ParticleVal { position: position + speed, speed }));
/// })?;
///
/// let before = [Particle { position: 1.0, speed: 0.5 }];
/// let mut after = before;
/// Context::new()?.load(&step)?.launch().run(&before, &mut after)?;
/// assert_eq!(after[0].position, 1.5);
/// # Ok::<(), rowforge::Error>(())
/// ```
pub use rowforge_macros::Element;

/// The function takes no arguments afterwards, and returns `Result<Kernel, BuildError>`. Its
/// parameters and result say what a launch takes:
///
/// | In the signature | In the kernel | In the launch |
/// | --- | --- | --- |
/// | `T` | the current cell of an input | a source |
/// | `&mut T` | the current cell of an output, to read and assign | a target |
/// | `-> T`, `-> (T, U)` | the current cell of each further output | the last targets |
/// | [`Uniform<T>`](crate::syntax::Uniform) | a `T` | `set` by name, or `set_params` |
/// | [`Gather<T, RANK>`](crate::typed::Gather), `&[T]` | a buffer to index | a source |
/// | [`Scatter<T, RANK>`](crate::typed::Scatter), `&mut [T]` | a buffer to assign | a target |
/// | [`Tally`](crate::typed::Tally) | counters for `bins[i] += 1` | a target |
/// | [`Coord`](crate::syntax::Coord), [`Extent`](crate::syntax::Extent), [`Layer`](crate::syntax::Layer) | the cell's coordinates, and the launch's size | |
///
/// The options are `precision = relaxed`; `serial`, to run the cells one at a time, in order; and
/// `params = Name`, to declare a struct for [`Launch::set_params`](crate::Launch::set_params).
///
/// ```
/// use rowforge::prelude::*;
///
/// #[kernel]
/// fn collatz(mut n: u32, limit: Uniform<u32>) -> u32 {
///     let mut steps = 0;
///     while n > 1 && steps < limit {
///         n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
///         steps += 1;
///     }
///     steps
/// }
///
/// let (starts, mut steps) = ([6u32, 27], [0u32; 2]);
/// Context::new()?.load(&collatz()?)?.launch().set("limit", 100u32)?.run(&starts, &mut steps)?;
/// assert_eq!(steps, [8, 100]);
/// # Ok::<(), rowforge::Error>(())
/// ```
pub use rowforge_macros::kernel;

/// Each `T` in its signature becomes a [`Val<T>`](crate::typed::Val) and each `&mut T` a
/// [`Var<T>`](crate::typed::Var), so it is the same kind of function as a helper that is written for
/// the builder, and either kind of kernel can call either kind. Every call is inlined.
///
/// A helper has its caller's precision, unless it is given `precision = full` or `relaxed`.
///
/// ```
/// use rowforge::prelude::*;
///
/// #[function]
/// fn luma([r, g, b, _]: [u8; 4]) -> f32 {
///     0.299 * r as f32 + 0.587 * g as f32 + 0.114 * b as f32
/// }
///
/// #[kernel]
/// fn is_bright(pixel: [u8; 4]) -> u8 {
///     (luma(pixel) > 127.5) as u8
/// }
///
/// let built = Kernel::build("grey", |k| k.output("grey", luma(k.input("pixel"))))?;
/// # Ok::<(), rowforge::Error>(())
/// ```
///
/// Rust orders arrays of integers lexicographically. A generic helper that applies `min`, `max` or
/// `clamp` to such arrays does not compile unless it bounds their type by `Ord`:
///
/// ```compile_fail,E0080
/// # use rowforge::prelude::*;
/// #[function]
/// fn greater<T: rowforge::typed::Number>(a: T, b: T) -> T {
///     a.max(b)
/// }
///
/// let kernel = Kernel::build("max", |k| k.output("c", greater::<[u8; 2]>(k.input("a"), k.input("b"))));
/// ```
pub use rowforge_macros::function;

/// The function takes no arguments afterwards, and returns `Result<Reduction, BuildError>`. Its first
/// parameter is the accumulator, and the others are those of a [`kernel`] that writes nothing.
///
/// | Option | Description |
/// | --- | --- |
/// | `combine = \|own, other\| ..` | merges two accumulators; it is required |
/// | `identity = value` | the accumulator that `combine` ignores; required unless zeros provably are one, as for sums |
/// | `initialise = \|own\| ..` | assigns a fresh accumulator, in place of `identity` |
/// | `finish = \|own\| ..` | converts the last accumulator to the result |
/// | `precision = relaxed`, `params = Name` | as for a kernel |
///
/// The name of a [`function`] can replace any of the closures.
///
/// ```
/// use rowforge::prelude::*;
///
/// #[reduction(combine = |sum, other| *sum += other, finish = |sum| sum.sqrt())]
/// fn distance(sum: &mut f32, a: f32, b: f32) {
///     *sum += (a - b) * (a - b);
/// }
///
/// let distance = Context::new()?.load_reduction(&distance()?)?;
/// assert_eq!(distance.run::<f32>((&[1.0f32, 5.0], &[4.0f32, 1.0]))?, 5.0);
/// # Ok::<(), rowforge::Error>(())
/// ```
pub use rowforge_macros::reduction;

/// Each `static` is a global, which the host can reach if it is `pub`. Each function is a
/// `#[kernel]`, a `#[reduction]`, an `#[invokable]`, the `#[init]`, the `#[destructor]`, or else a
/// helper. The module gains a struct `Script`, with a getter and a setter for each global and a
/// method for each entry. An invokable launches a kernel or a reduction by calling it.
///
/// The options are `precision = relaxed`, `serial` and `pragma(key = "value")`.
///
/// ```
/// #[rowforge::script]
/// mod levels {
///     pub static GAIN: f32 = 1.0;
///
///     #[kernel]
///     pub fn apply(level: f32, bias: Uniform<f32>) -> u8 {
///         (level * GAIN + bias) as u8
///     }
///
///     #[invokable]
///     pub fn brighten(factor: f32) {
///         GAIN *= factor;
///     }
/// }
///
/// # fn main() -> rowforge::Result<()> {
/// let script = levels::Script::load(&rowforge::Context::new()?)?;
/// script.set_gain(10.0)?;
/// script.brighten(2.0)?;
/// let mut bytes = [0; 2];
/// script.apply(&[1.0, 2.0], 0.5, &mut bytes)?;
/// assert_eq!(bytes, [20, 40]);
/// # Ok(())
/// # }
/// ```
pub use rowforge_macros::script;

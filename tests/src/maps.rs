//! Runs a function of one value over a list, on every back end.

use std::fmt::Debug;
use std::marker::PhantomData;
use std::sync::LazyLock;

use rowforge::typed::Val;
use rowforge::{Context, Element, Kernel, LoadedKernel, Plain, Precision, Result};
use rowforge_ir::Leaf;

use crate::contexts::create_contexts;

/// The widest vectors first, and the interpreter last.
static CONTEXTS: LazyLock<Vec<Context>> =
    LazyLock::new(|| create_contexts(|options| options.threads(1)).into_iter().rev().collect());

/// The outputs of a kernel with one input and one output, for each of `inputs`.
pub fn outputs_of<I: Plain, O: Plain>(kernel: &LoadedKernel, inputs: &[I]) -> Result<Vec<O>> {
    let mut outputs = vec![O::read(&vec![0; size_of::<O>()]); inputs.len()];
    kernel.run(inputs, &mut outputs).map(|()| outputs)
}

fn load(context: &Context, kernel: &Kernel) -> LoadedKernel {
    let loaded = context.load(kernel).expect("it loads");
    assert_eq!(loaded.vector_width(), context.vector_width(), "{}", loaded.report());
    loaded
}

/// A kernel from `I` to `O`.
#[derive(Debug)]
pub struct Map<I, O> {
    kernel: Kernel,
    widest: LoadedKernel,
    types: PhantomData<fn(I) -> O>,
}

impl<I: Plain + Debug, O: Plain + Debug> Map<I, O> {
    /// Builds the kernel, and loads it with the widest vectors.
    pub fn new(precision: Precision, body: impl FnOnce(Val<I>) -> Val<O>) -> Self {
        let kernel = Kernel::build("map", |k| {
            k.set_precision(precision);
            k.output("out", body(k.input("in")));
        });
        let kernel = kernel.expect("a well-formed kernel");
        Self { widest: load(&CONTEXTS[0], &kernel), kernel, types: PhantomData }
    }

    /// The outputs at the widest vectors, for each of `inputs`.
    pub fn run(&self, inputs: &[I]) -> Vec<O> {
        outputs_of(&self.widest, inputs).expect("no fault")
    }

    /// Also checks that every width and the interpreter give the same bits.
    pub fn run_checked(&self, inputs: &[I]) -> Vec<O> {
        let outputs = self.run(inputs);
        for context in &CONTEXTS[1..] {
            let others = outputs_of(&load(context, &self.kernel), inputs).expect("no fault");
            for ((input, &widest), other) in inputs.iter().zip(&outputs).zip(others) {
                let width = context.vector_width();
                assert!(
                    same(widest, other),
                    "{input:?} gives {widest:?}, but {other:?} at {width:?}"
                );
            }
        }
        outputs
    }
}

/// `body` of each input, at full precision.
pub fn map<I: Plain + Debug, O: Plain + Debug>(
    inputs: &[I],
    body: impl FnOnce(Val<I>) -> Val<O>,
) -> Vec<O> {
    Map::new(Precision::Full, body).run_checked(inputs)
}

/// Whether two values have the same bits, treating all NaNs as equal.
pub fn same<T: Element>(a: T, b: T) -> bool {
    let (a, b) = (a.to_bytes(), b.to_bytes());
    a == b
        || T::ty().leaves().into_iter().all(|Leaf { scalar, offset }| {
            let [a, b] = [&a, &b].map(|bytes| scalar.read(&bytes[offset as usize..]));
            a == b || (scalar.is_float() && scalar.float(a).is_nan() && scalar.float(b).is_nan())
        })
}

/// Checks that `body` gives exactly the results of `expected`.
#[track_caller]
pub fn agree<I: Plain + Debug, O: Plain + Debug>(
    inputs: &[I],
    body: impl FnOnce(Val<I>) -> Val<O>,
    expected: impl Fn(I) -> O,
) {
    for (&input, found) in inputs.iter().zip(map(inputs, body)) {
        let expected = expected(input);
        assert!(same(found, expected), "{input:?} gives {found:?}, not {expected:?}");
    }
}

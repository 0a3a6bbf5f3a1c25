//! Loading, and the handle of each kind of loaded entry. A lone kernel or reduction is loaded as a script
//! with one entry.

use rowforge_ir::kernel::Param;

use super::{Arguments, Launch, Launchable};
use crate::cancel::Cancellation;
use crate::exec::Bounds;
use crate::script::{Bindings, Entry, EntryKind, Function, LoadedScript, Script};
use crate::{
    Context, Element, Error, Kernel, Reduction, Report, Result, Sources, Targets, Type, VectorWidth,
};

impl Context {
    /// Compiles a kernel. No later size or parameter compiles anything.
    pub fn load(&self, kernel: &Kernel) -> Result<LoadedKernel> {
        self.load_lone_entry(Entry::Kernel(Box::new(kernel.clone()))).map(LoadedKernel)
    }

    /// Compiles a reduction.
    pub fn load_reduction(&self, reduction: &Reduction) -> Result<LoadedReduction> {
        self.load_lone_entry(Entry::Reduction(Box::new(reduction.clone()))).map(LoadedReduction)
    }

    /// Compiles every entry of a script, and creates its first instance.
    pub fn load_script(&self, script: &Script) -> Result<LoadedScript> {
        LoadedScript::load(self, script)
    }

    fn load_lone_entry(&self, entry: Entry) -> Result<Function> {
        Ok(self.load_script(&Script::lone(entry)?)?.function_at(0))
    }
}

/// A compiled kernel, of a script's instance or on its own. Clones share the code, which is freed when
/// neither they nor the context's cache hold it.
#[derive(Clone, Debug)]
pub struct LoadedKernel(pub(crate) Function);

impl LoadedKernel {
    /// Runs a kernel without parameters over all cells. See [`Launch::run`].
    pub fn run(&self, sources: impl Sources, mut targets: impl Targets) -> Result<()> {
        let (bounds, cancellation) = (Bounds::default(), Cancellation::new(None, None));
        self.0.run(&Arguments::new(&bounds, &cancellation), (&sources, &mut targets), &mut [])
    }

    /// The width of the kernel's vectors; `None` under the interpreter.
    pub fn vector_width(&self) -> Option<VectorWidth> {
        self.0.compiled().code().native.as_ref().map(|native| native.metadata.width)
    }

    /// Describes the kernel's code, by compiling it again.
    pub fn report(&self) -> Report {
        self.0.report()
    }
}

impl Launch<LoadedKernel> {
    /// Runs the kernel, and returns when every cell is done.
    ///
    /// `sources` is the memory that the kernel reads and `targets` the memory that it writes, each in the
    /// order of declaration: `()`, one slice, view or allocation, or a tuple or array of them. Inputs and
    /// outputs must have the same shape, which is the launch's. A script's globals are not passed.
    pub fn run(&self, sources: impl Sources, mut targets: impl Targets) -> Result<()> {
        self.run_entry(&self.subject.0, None, (&sources, &mut targets), &mut [])
    }

    /// As `run`, with `bindings` in place of some of the script's allocations.
    pub fn run_with(
        &self,
        bindings: &mut Bindings<'_>,
        sources: impl Sources,
        mut targets: impl Targets,
    ) -> Result<()> {
        self.run_entry(&self.subject.0, Some(bindings), (&sources, &mut targets), &mut [])
    }
}

/// A compiled [`Reduction`], of a script's instance or on its own. Clones share the code.
#[derive(Clone, Debug)]
pub struct LoadedReduction(pub(crate) Function);

impl LoadedReduction {
    /// Runs a reduction without parameters over all cells.
    pub fn run<R: Element>(&self, sources: impl Sources) -> Result<R> {
        let (bounds, cancellation) = (Bounds::default(), Cancellation::new(None, None));
        let arguments = Arguments::new(&bounds, &cancellation);
        evaluate(&self.0, |result| self.0.run(&arguments, (&sources, &mut ()), result))
    }

    /// The type of the result.
    pub fn result_type(&self) -> &Type {
        self.0.result_type().expect("a reduction has a result")
    }

    /// Describes the code of the accumulating kernel, by compiling it again.
    pub fn report(&self) -> Report {
        self.0.report()
    }
}

impl Launch<LoadedReduction> {
    /// Reduces `sources`, which are passed as to a kernel. With no cells, the result comes from an
    /// initial accumulator.
    pub fn run<R: Element>(&self, sources: impl Sources) -> Result<R> {
        let function = &self.subject.0;
        evaluate(function, |result| self.run_entry(function, None, (&sources, &mut ()), result))
    }

    /// As `run`, with `bindings` in place of some of the script's allocations.
    pub fn run_with<R: Element>(
        &self,
        bindings: &mut Bindings<'_>,
        sources: impl Sources,
    ) -> Result<R> {
        let function = &self.subject.0;
        evaluate(function, |result| {
            self.run_entry(function, Some(bindings), (&sources, &mut ()), result)
        })
    }

    /// As `run`, for a result whose type is known only at run time. Stores it at the start of `result`.
    pub fn run_into(&self, sources: impl Sources, result: &mut [u8]) -> Result<()> {
        let (needed, found) = (self.subject.result_type().size(), result.len());
        let too_short = || Error::TooShort { what: "the result".into(), needed, found };
        let result = result.get_mut(..needed).ok_or_else(too_short)?;
        self.run_entry(&self.subject.0, None, (&sources, &mut ()), result)
    }
}

/// A serial function of a script's instance.
#[derive(Clone, Debug)]
pub struct LoadedInvokable(pub(crate) Function);

impl LoadedInvokable {
    /// Runs an invokable without parameters.
    pub fn run(&self, sources: impl Sources, mut targets: impl Targets) -> Result<()> {
        let (bounds, cancellation) = (Bounds::default(), Cancellation::new(None, None));
        let mut result = self.0.linked().create_result_buffer();
        self.0.run(&Arguments::new(&bounds, &cancellation), (&sources, &mut targets), &mut result)
    }
}

/// A token or a deadline also stops the launches that the invokable makes. Ranges and an extent do not
/// apply. If the invokable fails, the globals keep the values that it has written.
impl Launch<LoadedInvokable> {
    /// Runs the invokable on this thread. `sources` are its gather buffers and `targets` its scatter
    /// buffers, as for a kernel.
    pub fn run(&self, sources: impl Sources, mut targets: impl Targets) -> Result<()> {
        let mut result = self.subject.0.linked().create_result_buffer();
        self.run_entry(&self.subject.0, None, (&sources, &mut targets), &mut result)
    }

    /// As `run`, and returns the result.
    pub fn evaluate<R: Element>(
        &self,
        sources: impl Sources,
        mut targets: impl Targets,
    ) -> Result<R> {
        let function = &self.subject.0;
        evaluate(function, |result| {
            self.run_entry(function, None, (&sources, &mut targets), result)
        })
    }

    /// As `run`, with `bindings` in place of some of the script's allocations, also in nested launches.
    pub fn run_with(
        &self,
        bindings: &mut Bindings<'_>,
        sources: impl Sources,
        mut targets: impl Targets,
    ) -> Result<()> {
        let mut result = self.subject.0.linked().create_result_buffer();
        self.run_entry(&self.subject.0, Some(bindings), (&sources, &mut targets), &mut result)
    }

    /// As `run_with`, and returns the result.
    pub fn evaluate_with<R: Element>(
        &self,
        bindings: &mut Bindings<'_>,
        sources: impl Sources,
        mut targets: impl Targets,
    ) -> Result<R> {
        let function = &self.subject.0;
        evaluate(function, |result| {
            self.run_entry(function, Some(bindings), (&sources, &mut targets), result)
        })
    }
}

impl<K: Launchable> Launch<K> {
    /// Runs `function`, which has the parameters of this launch.
    #[inline(always)]
    pub(crate) fn run_entry(
        &self,
        function: &Function,
        bindings: Option<&mut Bindings<'_>>,
        memory: (&impl Sources, &mut impl Targets),
        result: &mut [u8],
    ) -> Result<()> {
        let overrides = bindings.map_or(Ok(&[][..]), |it| it.get_overrides(function.script()))?;
        let cancellation = self.create_cancellation();
        function.run(&Arguments { overrides, ..self.arguments(&cancellation) }, memory, result)
    }
}

/// Checks that the result of `function` is an `R`, and returns the one that `run` writes.
#[inline]
fn evaluate<R: Element>(
    function: &Function,
    run: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<R> {
    function.linked().check_result(&R::ty())?;
    let mut result = function.linked().create_result_buffer();
    run(&mut result).map(|()| R::read(&result))
}

macro_rules! handles {
    ($($handle:ident $kind:ident $expected:literal)*) => {$(
        impl $handle {
            /// Creates a launch, to set parameters, a range or a deadline.
            pub fn launch(&self) -> Launch<Self> {
                Launch::new(self.clone())
            }
        }

        impl Launchable for $handle {
            #[inline]
            fn params(&self) -> &[Param] {
                self.0.compiled().params()
            }
        }

        impl From<$handle> for Function {
            fn from(handle: $handle) -> Self {
                handle.0
            }
        }

        impl From<&$handle> for Function {
            fn from(handle: &$handle) -> Self {
                handle.0.clone()
            }
        }

        impl TryFrom<Function> for $handle {
            type Error = Error;

            fn try_from(function: Function) -> Result<Self> {
                match function.entry().kind() {
                    EntryKind::$kind => Ok(Self(function)),
                    kind => Err(Error::WrongKind {
                        name: function.entry().name().to_owned(),
                        found: format!("one of the {}s", kind.noun()),
                        expected: $expected,
                    }),
                }
            }
        }
    )*};
}

handles! {
    LoadedKernel Kernel "a kernel"
    LoadedReduction Reduction "a reduction"
    LoadedInvokable Invokable "an invokable"
}

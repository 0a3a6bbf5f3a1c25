//! The public builder. It only records calls; errors are reported when the group is loaded.

use std::sync::atomic::{AtomicU64, Ordering};

use super::callee::Callee;
use crate::script::AnyShared;
use crate::{Axis, Element, Shape, Type};

/// A graph of calls, which [`Context::load_group`](crate::Context::load_group) checks and compiles.
#[derive(Clone, Debug)]
pub struct Group {
    /// The serial number of each value.
    serials: Vec<u64>,
    pub(super) name: String,
    pub(super) values: Vec<ValueDef>,
    pub(super) closures: Vec<CallSpec>,
    pub(super) outputs: Vec<OutputSpec>,
    pub(super) sizes: Vec<(Value, Axis, SizeSpec)>,
    pub(super) fuses: bool,
    pub(super) strip_bytes: Option<usize>,
}

/// An operand of a closure: an input, a parameter, a constant, an allocation or a future.
///
/// A value is either an *image*, which has cells, or *uniform*: one element of any type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    /// Unique in the process, so that values of a cloned group cannot be confused.
    serial: u64,
    index: usize,
}

#[derive(Clone, Debug)]
pub(super) enum ValueDef {
    Input(String, Type),
    Param(String, Type),
    Constant(Type, Vec<u8>),
    Allocation(AnyShared),
    Result {
        closure: usize,
        index: usize,
    },
    /// One of the closure's [`CallSpec::globals`].
    Global {
        closure: usize,
        index: usize,
    },
}

#[derive(Clone, Debug)]
pub(super) struct CallSpec {
    pub callee: Callee,
    pub arguments: Vec<Value>,
    pub bindings: Vec<(String, Value)>,
    /// The globals that have futures.
    pub globals: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct OutputSpec {
    pub name: String,
    pub value: Value,
    /// The input that shares this output's memory.
    pub replaces: Option<Value>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum SizeSpec {
    Fixed(usize),
    Like(Value),
}

impl Group {
    /// An empty group.
    pub fn new(name: &str) -> Self {
        Self {
            serials: Vec::new(),
            name: name.to_owned(),
            values: Vec::new(),
            closures: Vec::new(),
            outputs: Vec::new(),
            sizes: Vec::new(),
            fuses: true,
            strip_bytes: None,
        }
    }

    fn add_value(&mut self, definition: ValueDef) -> Value {
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
        let serial = NEXT_SERIAL.fetch_add(1, Ordering::Relaxed);
        self.serials.push(serial);
        self.values.push(definition);
        Value { serial, index: self.values.len() - 1 }
    }

    /// The index of `value` in `values`, if it belongs to this group.
    pub(super) fn index_of(&self, value: Value) -> Option<usize> {
        (self.serials.get(value.index) == Some(&value.serial)).then_some(value.index)
    }

    /// Declares an image that is the next source of each run.
    pub fn input<T: Element>(&mut self, name: &str) -> Value {
        self.input_of_type(name, T::ty())
    }

    /// As [`input`](Self::input), for a type that is known only at run time.
    pub fn input_of_type(&mut self, name: &str, ty: impl Into<Type>) -> Value {
        self.add_value(ValueDef::Input(name.to_owned(), ty.into()))
    }

    /// Declares a uniform that each launch [sets](crate::Launch::set).
    pub fn param<T: Element>(&mut self, name: &str) -> Value {
        self.param_of_type(name, T::ty())
    }

    /// As [`param`](Self::param), for a type that is known only at run time.
    pub fn param_of_type(&mut self, name: &str, ty: impl Into<Type>) -> Value {
        self.add_value(ValueDef::Param(name.to_owned(), ty.into()))
    }

    /// Declares a constant uniform.
    pub fn constant<T: Element>(&mut self, value: T) -> Value {
        self.add_value(ValueDef::Constant(T::ty(), value.to_bytes()))
    }

    /// Declares an image that is stored in a [`Shared`](crate::Shared) allocation, which the group
    /// keeps alive.
    pub fn allocation(&mut self, allocation: &impl AsRef<AnyShared>) -> Value {
        self.add_value(ValueDef::Allocation(allocation.as_ref().clone()))
    }

    /// Adds a closure, which runs after those before it. `arguments` are the images that it reads,
    /// in the order in which it declares its inputs and gather buffers.
    pub fn call(
        &mut self,
        callee: impl Into<Callee>,
        arguments: impl IntoIterator<Item = Value>,
    ) -> Closure<'_> {
        let (callee, arguments) = (callee.into(), arguments.into_iter().collect());
        self.closures.push(CallSpec {
            callee,
            arguments,
            bindings: Vec::new(),
            globals: Vec::new(),
        });
        Closure { index: self.closures.len() - 1, group: self }
    }

    /// Makes a future the next target of each run. A uniform goes to a target of one cell.
    pub fn output(&mut self, name: &str, future: Value) {
        self.outputs.push(OutputSpec { name: name.to_owned(), value: future, replaces: None });
    }

    /// As [`output`](Self::output), with one memory for `future` and `input`. It is given as a target,
    /// and left out of the sources. Every closure sees the input as it was before the run, and so does
    /// an output cell that is read before it is assigned.
    pub fn output_in_place(&mut self, name: &str, future: Value, input: Value) {
        self.outputs.push(OutputSpec {
            name: name.to_owned(),
            value: future,
            replaces: Some(input),
        });
    }

    /// Sets the shape of the image `future`, and of every image that is used element-wise with it.
    pub fn set_shape(&mut self, future: Value, shape: impl Into<Shape>) {
        let sizes = Axis::ALL.into_iter().zip(shape.into().0);
        self.sizes.extend(sizes.map(|(axis, len)| (future, axis, SizeSpec::Fixed(len))));
    }

    /// Sets the size of the image `future` along `axis` to that of `other` in the same run.
    pub fn size_like(&mut self, future: Value, axis: Axis, other: Value) {
        self.sizes.push((future, axis, SizeSpec::Like(other)));
    }

    /// With `false`, every closure keeps a row loop of its own, as in a debug context.
    pub fn set_fusion(&mut self, fuses: bool) {
        self.fuses = fuses;
    }

    /// Sets the approximate size of each thread's strips (line buffers). The default is three eighths
    /// of the CPU's second-level cache, or less with many threads.
    pub fn set_strip_bytes(&mut self, bytes: usize) {
        self.strip_bytes = Some(bytes);
    }
}

/// One call in a [`Group`].
#[derive(Debug)]
pub struct Closure<'g> {
    group: &'g mut Group,
    index: usize,
}

impl Closure<'_> {
    /// Binds `value` to a parameter, or to an exported global of the closure's script.
    ///
    /// A global is set just before the closure runs, and later closures of that instance see the
    /// binding. An input or a result that is bound to an allocation global is read-only. It does not
    /// outlive the run, so afterwards the global is unbound, unless the group had to bind a copy of the
    /// image; see "Globals" in the manual's page on groups.
    pub fn bind(&mut self, name: &str, value: Value) -> &mut Self {
        let bindings = &mut self.group.closures[self.index].bindings;
        bindings.retain(|(bound, _)| bound != name);
        bindings.push((name.to_owned(), value));
        self
    }

    /// As [`bind`](Self::bind), with a constant.
    pub fn set<T: Element>(&mut self, name: &str, value: T) -> &mut Self {
        let value = self.group.constant(value);
        self.bind(name, value)
    }

    /// The future of the closure's first result.
    pub fn result(&mut self) -> Value {
        self.nth_result(0)
    }

    /// The futures of the closure's first `N` results.
    pub fn results<const N: usize>(&mut self) -> [Value; N] {
        std::array::from_fn(|index| self.nth_result(index))
    }

    /// The future of a result. First come the images that the closure writes, in the order of
    /// declaration, and then the uniform that a reduction or an invokable returns.
    pub fn nth_result(&mut self, index: usize) -> Value {
        self.group.add_value(ValueDef::Result { closure: self.index, index })
    }

    /// The future of an exported global of the closure's script, as it is when the closure has run: a
    /// uniform for a value, and an image for an allocation.
    pub fn global(&mut self, name: &str) -> Value {
        let globals = &mut self.group.closures[self.index].globals;
        let index = globals.len();
        globals.push(name.to_owned());
        self.group.add_value(ValueDef::Global { closure: self.index, index })
    }
}

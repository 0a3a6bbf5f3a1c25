//! The script builder.

use std::panic::Location;
use std::sync::Arc;

use super::definition::ScriptDefinition;
use super::parse::is_heading;
use super::{AllocationGlobal, Entry, Global, Script, ScriptError, ScriptGlobal, link};
use crate::core::error::expect_count;
use crate::core::verify::{check_limit, check_port, check_type};
use crate::kernel::{Port, PortKind, Variable, VariableKind};
use crate::limits::MAX_DATA_BYTES;
use crate::typed::{Scope, rank_byte};
use crate::{BuildError, BuildErrorKind, Builder, Element, Kernel, Precision, Reduction, Type};

/// Declares the globals and entries of a [`Script`]. The first error is recorded, and
/// [`finish`](Self::finish) returns it.
#[derive(Clone, Debug)]
pub struct ScriptBuilder {
    script: ScriptDefinition,
    /// The prefix of the names of globals, inside a struct.
    prefix: String,
    is_private: bool,
    precision: Precision,
    error: Option<ScriptError>,
}

impl Script {
    /// Starts a script.
    pub fn builder(name: &str) -> ScriptBuilder {
        ScriptBuilder {
            script: ScriptDefinition { name: name.to_owned(), ..ScriptDefinition::default() },
            prefix: String::new(),
            is_private: false,
            precision: Precision::Full,
            error: None,
        }
    }

    /// A script that contains only `entry`.
    pub fn lone(entry: Entry) -> Result<Self, ScriptError> {
        let mut script = Self::builder(entry.name());
        script.add(entry);
        script.finish()
    }
}

impl ScriptBuilder {
    /// Declares a value that the host can set and get.
    #[track_caller]
    pub fn global<T: Element>(&mut self, name: &str, initial: T) -> Global<T> {
        Global::new(self.declare_value(name, T::ty(), &initial.to_bytes()))
    }

    /// Declares a value that only the script's entries use.
    #[track_caller]
    pub fn private<T: Element>(&mut self, name: &str, initial: T) -> Global<T> {
        // A closure for `privately` would hide the caller's line.
        let was_private = std::mem::replace(&mut self.is_private, true);
        let global = self.global(name, initial);
        self.is_private = was_private;
        global
    }

    /// Declares a value that the host can get, and that is compiled into the code.
    #[track_caller]
    pub fn constant<T: Element>(&mut self, name: &str, value: T) -> Global<T> {
        Global::new(self.declare_constant(name, T::ty(), &value.to_bytes()))
    }

    /// Declares a reference to an allocation of 1, 2 or 3 dimensions. It starts unbound, and an entry
    /// that uses it as a buffer does not start until it is bound.
    #[track_caller]
    pub fn allocation<T: Element, const RANK: usize>(
        &mut self,
        name: &str,
    ) -> AllocationGlobal<T, RANK> {
        AllocationGlobal::new(self.declare_allocation(name, T::ty(), rank_byte(RANK), false))
    }

    /// As [`allocation`](Self::allocation), for one that is an empty buffer while it is unbound.
    #[track_caller]
    pub fn optional_allocation<T: Element, const RANK: usize>(
        &mut self,
        name: &str,
    ) -> AllocationGlobal<T, RANK> {
        AllocationGlobal::new(self.declare_allocation(name, T::ty(), rank_byte(RANK), true))
    }

    /// Declares a reference to an instance of any script. It starts unbound.
    #[track_caller]
    pub fn script(&mut self, name: &str) -> ScriptGlobal {
        ScriptGlobal::new(self.declare(name, VariableKind::Script, Ok(())))
    }

    /// Declares an array that holds objects. `element` declares each element under the name that it
    /// is given: `name[0]`, `name[1]` and so on. [`choose`](super::choose) indexes the result.
    pub fn array<H>(
        &mut self,
        name: &str,
        len: usize,
        mut element: impl FnMut(&mut Self, &str) -> H,
    ) -> Vec<H> {
        (0..len).map(|index| element(self, &format!("{name}[{index}]"))).collect()
    }

    /// Declares a struct that holds objects. Each global that `fields` declares is named `name.field`.
    pub fn structure<H>(&mut self, name: &str, fields: impl FnOnce(&mut Self) -> H) -> H {
        let outer = self.prefix.len();
        self.prefix.extend([name, "."]);
        let handles = fields(self);
        self.prefix.truncate(outer);
        handles
    }

    /// Hides from the host every global that `globals` declares, of any kind.
    pub fn privately<H>(&mut self, globals: impl FnOnce(&mut Self) -> H) -> H {
        let was_private = std::mem::replace(&mut self.is_private, true);
        let handles = globals(self);
        self.is_private = was_private;
        handles
    }

    /// As [`global`](Self::global), for a type that is known only at run time.
    #[track_caller]
    pub fn declare_value(&mut self, name: &str, ty: Type, initial: &[u8]) -> Arc<Variable> {
        let (values, mut offset) = (&mut self.script.initial_values, 0);
        let validation = check_value(&ty, initial).and_then(|()| {
            offset = values.len().next_multiple_of(ty.align());
            check_limit(offset + ty.size(), MAX_DATA_BYTES, "bytes of globals")?;
            values.resize(offset, 0);
            values.extend(initial);
            Ok(())
        });
        self.declare(name, VariableKind::Value { ty, offset }, validation)
    }

    /// As [`constant`](Self::constant), for a type that is known only at run time.
    #[track_caller]
    pub fn declare_constant(&mut self, name: &str, ty: Type, bytes: &[u8]) -> Arc<Variable> {
        let validation = check_value(&ty, bytes);
        self.declare(name, VariableKind::Constant { ty, bytes: bytes.to_vec() }, validation)
    }

    /// As [`allocation`](Self::allocation) or [`optional_allocation`](Self::optional_allocation), for
    /// a type that is known only at run time.
    #[track_caller]
    pub fn declare_allocation(
        &mut self,
        name: &str,
        cell: Type,
        rank: u8,
        is_optional: bool,
    ) -> Arc<Variable> {
        let port = Port::new(name, cell, PortKind::Gather(rank));
        let validation = check_port([].iter(), &port);
        self.declare(
            name,
            VariableKind::Allocation { cell: port.ty, rank, is_optional },
            validation,
        )
    }

    #[track_caller]
    fn declare(
        &mut self,
        name: &str,
        kind: VariableKind,
        validation: Result<(), BuildErrorKind>,
    ) -> Arc<Variable> {
        let (name, index) = (format!("{}{name}", self.prefix), self.script.variables.len());
        self.check_name(&name);
        // After an error the handle gets a kind that no kernel can read or write.
        let kind = if validation.is_ok() { kind } else { VariableKind::Script };
        let validation =
            validation.and(match self.script.variables_by_name.insert(name.clone(), index) {
                Some(_) => Err(BuildErrorKind::DuplicateName(name.clone())),
                None => Ok(()),
            });
        if let Err(kind) = validation {
            self.fail(BuildError { kind: Box::new(kind), site: Some(Location::caller().into()) });
        }
        let variable = Arc::new(Variable { name, index, is_exported: !self.is_private, kind });
        self.script.exported.extend(variable.is_exported.then_some(index));
        self.script.variables.push(variable.clone());
        variable
    }

    /// Defines a kernel, as [`Kernel::build`] does.
    #[track_caller]
    pub fn kernel(&mut self, name: &str, body: impl FnOnce(Scope)) {
        if let Some(kernel) = self.build(name, self.script.is_serial, body) {
            self.add_kernel(kernel);
        }
    }

    /// Defines a serial function. Its arguments are its parameters and buffers, and it may have one
    /// output as its result.
    #[track_caller]
    pub fn invokable(&mut self, name: &str, body: impl FnOnce(Scope)) {
        if let Some(kernel) = self.build(name, true, body) {
            self.add_invokable(kernel);
        }
    }

    /// Defines the invokable, without arguments, that runs once when an instance is created.
    #[track_caller]
    pub fn init(&mut self, body: impl FnOnce(Scope)) {
        self.invokable(Script::INIT, body);
    }

    /// Defines the invokable, without arguments, that runs when an instance is dropped.
    #[track_caller]
    pub fn destructor(&mut self, body: impl FnOnce(Scope)) {
        self.invokable(Script::DESTRUCTOR, body);
    }

    /// Adds a kernel that was built separately.
    pub fn add_kernel(&mut self, kernel: Kernel) {
        self.check_name(&kernel.name);
        self.add(Entry::Kernel(Box::new(kernel)));
    }

    /// Adds a reduction, any step of which may read globals.
    pub fn add_reduction(&mut self, reduction: Reduction) {
        self.check_name(&reduction.accumulate.name);
        self.add(Entry::Reduction(Box::new(reduction)));
    }

    /// Adds an invokable that was built separately, with [`set_serial`](Builder::set_serial) as the
    /// first call.
    pub fn add_invokable(&mut self, kernel: Kernel) {
        self.check_name(&kernel.name);
        self.add(Entry::Invokable(Box::new(kernel)));
    }

    /// Adds a key and a value to the script's reflection data. The value may be empty.
    pub fn pragma(&mut self, key: &str, value: &str) {
        self.check_name(key);
        if value.contains(char::is_control) || value.trim() != value {
            self.fail(ScriptError::InvalidName(value.to_owned()));
        }
        self.script.pragmas.push((key.to_owned(), value.to_owned()));
    }

    /// With `false`, every launch runs on one thread, cell after cell, and kernels that are defined
    /// afterwards may assign globals.
    pub fn set_threadable(&mut self, is_threadable: bool) {
        self.script.is_serial = !is_threadable;
    }

    /// Sets the initial precision of kernels and invokables that are defined afterwards.
    pub fn set_precision(&mut self, precision: Precision) {
        self.precision = precision;
    }

    /// Ends the script and checks it.
    pub fn finish(mut self) -> Result<Script, ScriptError> {
        self.error.map_or(Ok(()), Err)?;
        for entry in self.script.entries.iter_mut().filter(|_| self.script.is_serial) {
            match entry {
                Entry::Kernel(kernel) => kernel.set_serial(),
                Entry::Reduction(reduction) => reduction.accumulate.set_serial(),
                Entry::Invokable(_) => {}
            }
        }
        let script = Script(Arc::new(self.script));
        script.entries().iter().try_for_each(|entry| link::check(&script, entry))?;
        Ok(script)
    }

    #[track_caller]
    fn build(&mut self, name: &str, is_serial: bool, body: impl FnOnce(Scope)) -> Option<Kernel> {
        let mut builder = Builder::new(name);
        builder.set_precision(self.precision);
        if is_serial {
            builder.set_serial();
        }
        let built = match builder.typed(|| body(Scope::current())) {
            Ok(()) => builder.finish(),
            Err(error) => Err(error),
        };
        built.map_err(|error| self.fail(error)).ok()
    }

    fn add(&mut self, entry: Entry) {
        let (name, index) = (entry.name().to_owned(), self.script.entries.len());
        if self.script.entries_by_name.insert(name.clone(), index).is_some() {
            self.fail(BuildErrorKind::DuplicateName(name));
        }
        self.script.entries.push(entry);
    }

    fn check_name(&mut self, name: &str) {
        let looks_like_syntax =
            name.split(' ').any(|word| word == "-" || word == ".") || is_heading(name);
        if name.is_empty()
            || name.trim() != name
            || name.contains(char::is_control)
            || looks_like_syntax
        {
            self.fail(ScriptError::InvalidName(name.to_owned()));
        }
    }

    fn fail(&mut self, error: impl Into<ScriptError>) {
        self.error.get_or_insert(error.into());
    }
}

fn check_value(ty: &Type, bytes: &[u8]) -> Result<(), BuildErrorKind> {
    check_type(ty)?;
    expect_count("bytes", ty.size(), bytes.len())
}

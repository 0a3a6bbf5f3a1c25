//! A kernel's interface with the host: cells, parameters, coordinates and calls.

use super::{BuildResult, Builder, Contents, Handle, Place, Result, Scalars, Value};
use crate::core::verify::{check_limit, check_port, check_type};
use crate::id::Id;
use crate::kernel::*;
use crate::limits::MAX_DATA_BYTES;
use crate::{BuildErrorKind, Leaf, Scalar, Type};

/// A host function that a [`Builder`] has declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HostFunction(pub(super) Handle);

/// A launch takes the memory that a kernel reads (inputs and gather buffers) in the order of
/// declaration, and likewise the memory that it writes.
impl Builder {
    /// Declares an input, and returns its current cell.
    #[track_caller]
    pub fn input(&mut self, name: &str, ty: impl Into<Type>) -> Result<Value> {
        self.call(|b| {
            let port = b.add_port(name, ty.into(), PortKind::Input)?;
            b.cell(port)
        })
    }

    /// Declares an output, and assigns `value` to its current cell.
    #[track_caller]
    pub fn output(&mut self, name: &str, value: Value) -> Result<()> {
        self.call(|b| {
            let cell = b.add_output(name, b.ty(value)?)?;
            b.store_place(cell, value, false)
        })
    }

    /// Declares an output, and returns its current cell to read and assign. The cell starts with the
    /// contents of the host's memory.
    #[track_caller]
    pub fn output_cell(&mut self, name: &str, ty: impl Into<Type>) -> Result<Place> {
        self.call(|b| b.add_output(name, ty.into()))
    }

    /// Declares a parameter: a value of any type that the host sets for a whole launch. Declaring
    /// it again with the same type gives the same value.
    #[track_caller]
    pub fn param(&mut self, name: &str, ty: impl Into<Type>) -> Result<Value> {
        self.call(|b| {
            let ty = ty.into();
            if b.kernel.global(name).is_some() {
                return Err(BuildErrorKind::DuplicateName(name.to_owned()));
            }
            let offset = b.add_param(name, &ty, Binding::Argument)?;
            Ok(b.add_value(
                ty,
                Contents::Stored { space: AddressSpace::Params, offset, index: None },
            ))
        })
    }

    /// The current cell's `i32` coordinate, counted from the start of the view regardless of the
    /// launch's range.
    #[track_caller]
    pub fn coord(&mut self, axis: Axis) -> Result<Value> {
        self.call(|b| b.position(Op::Coord(axis)))
    }

    /// The `i32` size of the whole launch along `axis`, regardless of the launch's range.
    #[track_caller]
    pub fn extent(&mut self, axis: Axis) -> Result<Value> {
        self.call(|b| match axis {
            Axis::Level | Axis::Face => Err(BuildErrorKind::Misuse(
                "`extent` is not defined for `Axis::Level` or `Axis::Face`",
            )),
            _ => b.position(Op::Extent(axis)),
        })
    }

    /// Declares a function that the host must have registered under `name` when it loads the
    /// kernel. A struct or array carries several arguments.
    #[track_caller]
    pub fn host_function(
        &mut self,
        name: &str,
        argument: Type,
        result: Option<Type>,
    ) -> Result<HostFunction> {
        self.call(|b| {
            b.import(Import { callee: ImportTarget::Named(name.to_owned()), argument, result })
        })
    }

    /// Calls a host function, once for each cell that reaches the call.
    #[track_caller]
    pub fn call_host(&mut self, function: HostFunction, argument: Value) -> Result<Option<Value>> {
        self.call(|b| b.call_import(function, argument))
    }

    /// Sends `text` and `value` to the host's debug callback, once for each cell that reaches the call.
    #[track_caller]
    pub fn debug(&mut self, text: &str, value: Value) -> Result<()> {
        self.call(|b| b.call_once(ImportTarget::Debug(text.to_owned()), value, None).map(drop))
    }

    /// Sends a `u32` id and `data` to the host's message callback, once for each cell that reaches the
    /// call.
    #[track_caller]
    pub fn send(&mut self, id: Value, data: Value) -> Result<()> {
        let data_type = self.type_of(data)?;
        let ty = Type::structure("Message", [("id", Scalar::U32.into()), ("data", data_type)]);
        let message = self.compose(ty, &[id, data])?;
        self.call(|b| b.call_once(ImportTarget::Message, message, None).map(drop))
    }

    /// Calls the runtime of this invokable's script. Each [`RuntimeCall`] documents its argument and
    /// result.
    #[track_caller]
    pub(crate) fn runtime_call(
        &mut self,
        runtime_call: RuntimeCall,
        argument: Value,
        result: Option<Type>,
    ) -> Result<Option<Value>> {
        self.call(|b| b.call_once(ImportTarget::Script(runtime_call), argument, result))
    }

    fn call_once(
        &mut self,
        callee: ImportTarget,
        argument: Value,
        result: Option<Type>,
    ) -> BuildResult<Option<Value>> {
        let function = self.import(Import { callee, argument: self.ty(argument)?, result })?;
        self.call_import(function, argument)
    }

    /// Declares the parameter `name` unless it exists, and returns its offset.
    pub(super) fn add_param(
        &mut self,
        name: &str,
        ty: &Type,
        binding: Binding,
    ) -> BuildResult<u32> {
        check_type(ty)?;
        match self.params.get(name).map(|&position| &self.kernel.params[position]) {
            Some(param) if param.ty == *ty => Ok(param.offset),
            Some(_) => Err(BuildErrorKind::DuplicateName(name.to_owned())),
            None => {
                let offset = self.kernel.params_size().next_multiple_of(ty.align());
                check_limit(offset + ty.size(), MAX_DATA_BYTES, "bytes of parameters")?;
                let offset = offset as u32;
                self.params.insert(name.to_owned(), self.kernel.params.len());
                self.kernel.params.push(Param {
                    name: name.to_owned(),
                    ty: ty.clone(),
                    offset,
                    binding,
                });
                Ok(offset)
            }
        }
    }

    fn import(&mut self, import: Import) -> BuildResult<HostFunction> {
        import
            .result
            .iter()
            .chain([&import.argument])
            .try_for_each(|ty| self.check_splittable(ty))?;
        let declare = |import: &Import| self.kernel.imports.push(import.clone());
        let id = *self.imports.entry(import).or_insert_with_key(declare);
        Ok(HostFunction(self.handle(id.index())))
    }

    fn call_import(
        &mut self,
        function: HostFunction,
        argument: Value,
    ) -> BuildResult<Option<Value>> {
        let import = ImportId::new(self.resolve_handle(function.0)?);
        let Import { argument: expected, result, .. } = self.kernel.imports[import].clone();
        let arguments = self.scalars_of(argument, &expected, "the argument")?.into_vec();
        let leaves = result.iter().flat_map(Type::leaves);
        let results = leaves
            .map(|l| self.emit(Op::StmtResult, l.scalar))
            .collect::<BuildResult<Scalars>>()?;
        self.push(Stmt::Call { import, arguments, results: results.to_vec() });
        Ok(result.map(|ty| self.value(ty, results)))
    }

    pub(super) fn position(&mut self, op: Op) -> BuildResult<Value> {
        let scalar = self.emit(op, Scalar::I32)?;
        Ok(self.value(Scalar::I32.into(), [scalar][..].into()))
    }

    pub(super) fn add_port(&mut self, name: &str, ty: Type, kind: PortKind) -> BuildResult<PortId> {
        if self.kernel.global(name).is_some() {
            return Err(BuildErrorKind::DuplicateName(name.to_owned()));
        }
        self.push_port(Port::new(name, ty, kind))
    }

    /// The port that every use of one global shares.
    pub(super) fn shared_port(&mut self, port: Port) -> BuildResult<PortId> {
        let found = self.kernel.ports.iter().find(|(_, known)| known.name == port.name);
        match found {
            Some((id, known)) if *known == port => Ok(id),
            Some((_, known)) if known.binding != port.binding => {
                Err(BuildErrorKind::DuplicateName(port.name))
            }
            Some(_) => Err(BuildErrorKind::Misuse(
                "only serial code may both read and write the allocation in a global",
            )),
            None => self.push_port(port),
        }
    }

    fn push_port(&mut self, port: Port) -> BuildResult<PortId> {
        check_port(self.kernel.ports.values(), &port)?;
        Ok(self.kernel.ports.push(port))
    }

    fn cell(&mut self, port: PortId) -> BuildResult<Value> {
        let ty = self.kernel.ports[port].ty.clone();
        let load = |leaf: Leaf| self.emit(Op::Cell(port, leaf.offset), leaf.scalar);
        let scalars = ty.leaves().into_iter().map(load).collect::<BuildResult<_>>()?;
        Ok(self.value(ty, scalars))
    }

    fn add_output(&mut self, name: &str, ty: Type) -> BuildResult<Place> {
        let port = self.add_port(name, ty, PortKind::Output)?;
        let old = self.cell(port)?;
        let place = self.at_depth(0, |b| b.new_local(old))?;
        self.outputs.push((port, place));
        Ok(place)
    }
}

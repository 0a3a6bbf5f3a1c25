//! The registry of host functions, and linking a kernel's imports to it.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rowforge_ir::Leaf;
use rowforge_ir::id::Table;
use rowforge_ir::kernel::{Import, ImportId, ImportTarget};

use crate::host::reentrancy::{self, Caller};
use crate::host::serialized::SerializedFunction;
use crate::{Axis, Element, Error, Kernel, Result, Type};

/// A value that a kernel printed with [`debug`](crate::typed::Val::debug).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DebugMessage<'a> {
    /// The kernel's name.
    pub kernel: &'a str,
    /// The cell: x, y, z and the array indices.
    pub cell: [i32; Axis::RANGED],
    /// The label of the value.
    pub text: &'a str,
    /// The scalars of the value, as Rust's `Debug` shows them.
    pub scalars: Vec<String>,
}

impl fmt::Display for DebugMessage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kernel, text) = (self.kernel.escape_debug(), self.text.escape_debug());
        write!(f, "{kernel} at {:?}: {text} = {}", &self.cell[..3], self.scalars.join(", "))
    }
}

/// A message that an entry of a script has [sent](crate::script::send).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Message<'a> {
    /// The name of the kernel or invokable.
    pub sender: &'a str,
    /// The ID that the sender chose.
    pub id: u32,
    /// The type of the data.
    pub ty: &'a Type,
    /// The data.
    pub bytes: &'a [u8],
}

impl Message<'_> {
    /// The data, if it is a `T`.
    pub fn data<T: Element>(&self) -> Result<T> {
        Error::check_type("the message", self.ty, &T::ty()).map(|()| T::read(self.bytes))
    }
}

type MessageCallback = Arc<dyn Fn(&Message<'_>) + Send + Sync>;
type DebugCallback = Arc<dyn Fn(&DebugMessage<'_>) + Send + Sync>;
/// Takes the calling cell, the bytes of the argument and the bytes of the result.
type ErasedFunction =
    Arc<dyn Fn([i32; Axis::RANGED], &[u8], &mut [u8]) -> Result<()> + Send + Sync>;

#[derive(Clone)]
struct RegisteredFunction {
    argument: Type,
    result: Type,
    is_serial: bool,
    body: ErasedFunction,
}

/// The functions and callbacks that a context provides to kernels.
#[derive(Clone, Default)]
pub(crate) struct Host {
    functions: BTreeMap<String, RegisteredFunction>,
    pub debug: Option<DebugCallback>,
    pub message: Option<MessageCallback>,
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.functions.keys()).finish()
    }
}

impl Host {
    fn add<A: Element, R: Element>(
        &mut self,
        name: &str,
        is_serial: bool,
        function: impl Fn(A) -> Result<R> + Send + Sync + 'static,
    ) {
        let body: ErasedFunction = Arc::new(move |_, argument, result| {
            function(A::read(argument)).map(|r| r.write(result))
        });
        self.functions.insert(
            name.to_owned(),
            RegisteredFunction { argument: A::ty(), result: R::ty(), is_serial, body },
        );
    }

    pub fn add_shared<A: Element, R: Element>(
        &mut self,
        name: &str,
        function: impl Fn(A) -> R + Send + Sync + 'static,
    ) {
        self.add(name, false, move |argument| Ok(function(argument)));
    }

    pub fn add_serial<A: Element, R: Element>(
        &mut self,
        name: &str,
        function: impl FnMut(A) -> R + Send + 'static,
    ) {
        let serial = SerializedFunction::new(name, function);
        self.add(name, true, move |argument| serial.with_lock(|function| function(argument)));
    }

    /// Resolves the imports of `kernel`.
    pub fn link(&self, kernel: &Kernel) -> Result<Table<ImportId, Linked>> {
        let linked = kernel.imports.values().map(|import| self.link_import(&kernel.name, import));
        let linked: Vec<_> = linked.collect::<Result<_>>()?;
        let is_serial = kernel.serial || linked.iter().any(|function| function.is_serial);
        let caller = if is_serial { Caller::Serial } else { Caller::Parallel };
        let set_caller =
            |linked: Linked| Linked { caller: linked.caller.map(|_| caller), ..linked };
        Ok(linked.into_iter().map(set_caller).collect())
    }

    fn link_import(&self, kernel: &Arc<str>, import: &Import) -> Result<Linked> {
        let mut result_size = import.result.as_ref().map_or(0, Type::size);
        let (name, is_serial, body): (_, _, ErasedFunction) = match &import.callee {
            ImportTarget::Debug(text) => (
                "debug",
                false,
                self.create_debug_printer(kernel.clone(), text.clone(), &import.argument),
            ),
            ImportTarget::Message => {
                ("on_message", false, self.create_message_sender(kernel.clone(), &import.argument))
            }
            ImportTarget::Script(_) => {
                let import = import.clone();
                (
                    "script",
                    true,
                    Arc::new(move |_, argument, result| {
                        reentrancy::call_runtime(&import, argument, result)
                    }),
                )
            }
            ImportTarget::Named(name) => {
                let function = self.functions.get(name).ok_or_else(|| Error::UnknownName {
                    what: "host function",
                    name: name.clone(),
                    known: self.functions.keys().cloned().collect(),
                })?;
                Error::check_type(
                    &format!("the argument of {name}"),
                    &function.argument,
                    &import.argument,
                )?;
                if let Some(result) = &import.result {
                    Error::check_type(&format!("the result of {name}"), &function.result, result)?;
                }
                result_size = function.result.size();
                (name.as_str(), function.is_serial, function.body.clone())
            }
        };
        Ok(Linked {
            name: name.to_owned(),
            is_serial,
            caller: (!matches!(import.callee, ImportTarget::Script(_))).then_some(Caller::Serial),
            arguments: import.argument.leaves(),
            results: import.result.as_ref().map(Type::leaves).unwrap_or_default(),
            sizes: [import.argument.size(), result_size],
            body,
        })
    }

    /// `ty` is a struct of the id and the data.
    fn create_message_sender(&self, sender: Arc<str>, ty: &Type) -> ErasedFunction {
        let (callback, fields) = (self.message.clone(), ty.fields().to_vec());
        Arc::new(move |_, message, _| {
            let missing_callback =
                || Error::Unbound { what: "callback", name: "on_message".to_owned() };
            let (id, data) = (&fields[0], &fields[1]);
            callback.as_ref().ok_or_else(missing_callback)?(&Message {
                sender: &sender,
                id: u32::read(&message[id.offset..]),
                ty: &data.ty,
                bytes: &message[data.offset..][..data.ty.size()],
            });
            Ok(())
        })
    }

    fn create_debug_printer(&self, kernel: Arc<str>, text: String, ty: &Type) -> ErasedFunction {
        let (callback, leaves) = (self.debug.clone(), ty.leaves());
        Arc::new(move |cell, value, _| {
            let format_leaf =
                |leaf: &Leaf| leaf.scalar.show(leaf.scalar.read(&value[leaf.offset as usize..]));
            let message = DebugMessage {
                kernel: &kernel,
                cell,
                text: &text,
                scalars: leaves.iter().map(format_leaf).collect(),
            };
            match &callback {
                Some(callback) => callback(&message),
                None => drop(print_to_stderr(&message)),
            }
            Ok(())
        })
    }
}

fn print_to_stderr(message: &DebugMessage<'_>) -> io::Result<()> {
    let mut stderr = cfg_select! {
        // The child of a `fork` may inherit the lock of `Stderr` held.
        unix => { std::fs::File::from(std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned()?) }
        _ => { io::stderr() }
    };
    stderr.write_all(format!("{message}\n").as_bytes())
}

/// One import of a loaded kernel.
#[derive(Clone)]
pub(crate) struct Linked {
    name: String,
    pub is_serial: bool,
    /// `None` if the function belongs to the runtime.
    caller: Option<Caller>,
    pub arguments: Vec<Leaf>,
    pub results: Vec<Leaf>,
    /// The sizes of the argument and of the result, in bytes.
    sizes: [usize; 2],
    body: ErasedFunction,
}

impl Linked {
    /// Calls the function for one cell, from the bits of the argument's scalars to the result's.
    pub fn call(
        &self,
        cell: [i32; Axis::RANGED],
        arguments: impl Iterator<Item = u64>,
    ) -> Result<impl Iterator<Item = u64>> {
        let [mut argument, mut result] = self
            .sizes
            .map(|size| smallvec::SmallVec::<u8, 64>::from_iter(std::iter::repeat_n(0, size)));
        for (leaf, bits) in self.arguments.iter().zip(arguments) {
            leaf.scalar.write(bits, &mut argument[leaf.offset as usize..]);
        }
        let _callback = self.caller.map(reentrancy::enter_callback);
        let call = AssertUnwindSafe(|| (self.body)(cell, &argument, &mut result));
        let to_error =
            |panic| Error::HostPanic { name: self.name.clone(), message: describe_panic(panic) };
        catch_unwind(call).map_err(to_error)??;
        Ok(self.results.iter().map(move |leaf| leaf.scalar.read(&result[leaf.offset as usize..])))
    }
}

/// The message of a panic. Dropping the payload runs the host's code, which must not unwind either.
pub(crate) fn describe_panic(panic: Box<dyn Any + Send>) -> String {
    let text = panic.downcast_ref::<&str>().copied();
    let text = text.or(panic.downcast_ref::<String>().map(String::as_str));
    let message = text.unwrap_or("no message").to_owned();
    catch_unwind(AssertUnwindSafe(|| drop(panic))).unwrap_or_else(std::mem::forget);
    message
}

impl fmt::Debug for Linked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Linked").field(&self.name).finish()
    }
}

//! Launches from an invokable, and messages to the host.

use super::Memory;
use super::memory::pad_coordinates;
use crate::kernel::{AllocationOperand, Axis, CallSite, RuntimeCall, Variable};
use crate::typed::{At, IntoVal, Val, with_builder};
use crate::{Element, Scalar, Type, Value};

/// A launch from an invokable. The launch runs in parallel, and the invokable waits for it. If the
/// launch fails, so does the invokable.
///
/// ```
/// use rowforge_ir::script::{Call, Memory, Script};
///
/// let mut s = Script::builder("ramps");
/// s.kernel("ramp", |k| k.output("out", k.x() * k.param::<i32>("step")));
/// s.invokable("last", |k| {
///     let cells = Memory::<i32>::create(100);
///     Call::own("ramp").set("step", 3).target(cells).run();
///     k.output("result", cells.read(99));
/// });
/// s.finish()?;
/// # Ok::<(), rowforge_ir::script::ScriptError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is launched until `run`, `result` or `result_into`"]
pub struct Call {
    site: CallSite,
    params: Vec<(String, Type, Value)>,
    extent: Option<[Val<i32>; 3]>,
    bounds: Vec<Val<i32>>,
}

impl Call {
    /// Starts a call of a kernel or reduction of the invokable's own script.
    pub fn own(entry: &str) -> Self {
        Self::of(None, entry)
    }

    pub(super) fn of(script: Option<usize>, entry: &str) -> Self {
        let site = CallSite { script, entry: entry.to_owned(), ..CallSite::default() };
        Self { site, params: Vec::new(), extent: None, bounds: Vec::new() }
    }

    /// Sets a parameter, or overrides a global that the entry reads.
    #[track_caller]
    pub fn set<T: Element>(mut self, name: &str, value: impl IntoVal<T>) -> Self {
        self.params.retain(|(known, ..)| known != name);
        self.params.push((name.to_owned(), T::ty(), value.into_val().value()));
        self
    }

    /// Appends `memory` to the entry's sources.
    #[track_caller]
    pub fn source<T: Element>(mut self, memory: impl Into<Memory<T>>) -> Self {
        self.site.sources.extend(operand(memory.into()));
        self
    }

    /// Appends `memory` to the entry's targets.
    #[track_caller]
    pub fn target<T: Element>(mut self, memory: impl Into<Memory<T>>) -> Self {
        self.site.targets.extend(operand(memory.into()));
        self
    }

    /// Runs only over `start..end` along one axis.
    #[track_caller]
    pub fn range(mut self, axis: Axis, start: impl IntoVal<i32>, end: impl IntoVal<i32>) -> Self {
        self.site.ranges.push(axis);
        self.bounds.extend([start.into_val(), end.into_val()]);
        self
    }

    /// Sets the size of the launch, which a kernel without inputs or outputs needs.
    #[track_caller]
    pub fn extent<const RANK: usize>(self, size: impl At<RANK>) -> Self {
        Self { extent: Some(pad_coordinates(size, 1)), ..self }
    }

    /// Makes the call.
    #[track_caller]
    pub fn run(self) {
        self.emit_call(None);
    }

    /// Makes the call, and returns the result of the reduction or invokable.
    #[track_caller]
    pub fn result<R: Element>(self) -> Val<R> {
        Val::from_value(self.emit_call(Some(R::ty())))
    }

    /// Makes the call, and stores its result in a global. For a large result, such as a histogram,
    /// this compiles to far less code than [`result`](Self::result).
    #[track_caller]
    pub fn result_into(mut self, global: &impl AsRef<std::sync::Arc<Variable>>) {
        with_builder(|b| b.global_operand(global.as_ref()).map(drop));
        self.site.result_into = Some(global.as_ref().index);
        self.emit_call(None);
    }

    #[track_caller]
    fn emit_call(self, result: Option<Type>) -> Value {
        let Self { site, mut params, extent, bounds } = self;
        let runtime_call =
            RuntimeCall::Call(Box::new(CallSite { has_extent: extent.is_some(), ..site }));
        let extent = extent.unwrap_or([Val::new(0); 3]);
        let bounds: Vec<_> = extent.into_iter().chain(bounds).map(Val::value).collect();
        with_builder(|b| {
            let ty = Type::Vector(Scalar::I32, bounds.len() as u32);
            params.push((".bounds".to_owned(), ty.clone(), b.compose(ty, &bounds)?));
            let fields = params.iter().map(|(name, ty, _)| (name, ty.clone()));
            let values: Vec<_> = params.iter().map(|&(.., value)| value).collect();
            let argument = b.compose(Type::structure("Arguments", fields), &values)?;
            Ok(b.runtime_call(runtime_call, argument, result)?.unwrap_or_default())
        })
    }
}

#[track_caller]
fn operand<T: Element>(memory: Memory<T>) -> Option<AllocationOperand> {
    with_builder(|b| memory.operand(b).map(Some))
}

/// Sends `id` and `data` to the host's message callback, once for each cell that reaches the call.
#[track_caller]
pub fn send<T: Element>(id: impl IntoVal<u32>, data: impl IntoVal<T>) {
    let (id, data) = (id.into_val().value(), data.into_val().value());
    with_builder(|b| b.send(id, data));
}

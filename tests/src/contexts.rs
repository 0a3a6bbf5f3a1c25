//! One context for each way to run a kernel.

use rowforge::typed::Scope;
use rowforge::{Backend, Context, ContextBuilder, Kernel, LoadedKernel, VectorWidth};

/// The widths that a context can have here, narrowest first.
pub fn widths() -> impl Iterator<Item = VectorWidth> {
    let widest = Context::new().expect("a context").vector_width();
    VectorWidth::ALL.into_iter().filter(move |&width| Some(width) <= widest)
}

/// The interpreter, and then one context for each width, all with the same other `options`.
pub fn create_contexts(options: impl Fn(ContextBuilder) -> ContextBuilder) -> Vec<Context> {
    let native = |width| Context::builder().max_vector_width(width).verify_generated_code(true);
    let builders = [Context::builder().backend(Backend::Interpreter)].into_iter();
    let build = |builder| options(builder).build().expect("a context");
    builders.chain(widths().map(native)).map(build).collect()
}

/// The [`create_contexts`] without other options, from the widest vectors down to the interpreter.
pub fn create_contexts_widest_first() -> Vec<Context> {
    create_contexts(|options| options).into_iter().rev().collect()
}

/// The kernel that `body` builds, loaded by each of the [`create_contexts`].
pub fn load_on_all_backends(body: impl FnOnce(Scope)) -> Vec<LoadedKernel> {
    load_on_all_backends_with(|options| options, body)
}

/// As [`load_on_all_backends`], for contexts with these `options`.
pub fn load_on_all_backends_with(
    options: impl Fn(ContextBuilder) -> ContextBuilder,
    body: impl FnOnce(Scope),
) -> Vec<LoadedKernel> {
    let kernel = Kernel::build("subject", body).expect("a well-formed kernel");
    let load = |context: &Context| {
        let loaded = context.load(&kernel).expect("it loads");
        assert!(!loaded.report().was_declined, "{}", loaded.report());
        loaded
    };
    create_contexts(options).iter().map(load).collect()
}

//! Scripts: globals, objects, invokables, threads, reflection, the code cache and debugging.

mod arguments;
mod cache;
mod debugging;
mod globals;
mod heap;
mod invokables;
mod objects;
mod reflection;
mod threads;
mod updates;

use rowforge::prelude::*;
use rowforge::script::ScriptBuilder;
use rowforge::{ContextBuilder, LoadedScript};

/// An instance of the script for the interpreter, and one for each vector width.
fn load_instances(script: ScriptBuilder) -> Vec<LoadedScript> {
    load_instances_with(|options| options, script)
}

fn load_instances_with(
    options: impl Fn(ContextBuilder) -> ContextBuilder,
    script: ScriptBuilder,
) -> Vec<LoadedScript> {
    let script = script.finish().unwrap();
    let load = |context: &Context| context.load_script(&script).unwrap();
    rowforge_tests::create_contexts(options).iter().map(load).collect()
}

/// One instance, in the default context.
fn load_instance(script: ScriptBuilder) -> LoadedScript {
    Context::new().unwrap().load_script(&script.finish().unwrap()).unwrap()
}

/// Asserts that `outcome` is an error whose message contains `words`.
#[track_caller]
fn assert_fails<T: std::fmt::Debug, E: std::fmt::Display>(outcome: Result<T, E>, words: &str) {
    match outcome {
        Ok(value) => panic!("expected an error with {words:?}, but got {value:?}"),
        Err(error) => assert!(error.to_string().contains(words), "{error}"),
    }
}

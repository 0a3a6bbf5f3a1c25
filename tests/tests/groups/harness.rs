//! Helpers that build groups and compute their expected results.

use rowforge::group::{LoadedGroup, Value};
use rowforge::prelude::*;
use rowforge::{Error, LoadedScript};

/// A group from one `i32` image to the outputs that `build` returns.
pub fn load_test_group<const N: usize>(
    build: impl FnOnce(&mut Group, Value) -> [Value; N],
) -> LoadedGroup {
    let mut group = Group::new("test");
    let input = group.input::<i32>("in");
    for (index, output) in build(&mut group, input).into_iter().enumerate() {
        group.output(&format!("out{index}"), output);
    }
    Context::new().unwrap().load_group(&group).unwrap()
}

/// Adds a closure for each of `kernels`, which gets the result of the one before.
pub fn add_chain(group: &mut Group, kernels: &[Kernel], first: Value) -> Value {
    kernels.iter().fold(first, |image, kernel| group.call(kernel, [image]).result())
}

pub fn load_chain(kernels: &[Kernel]) -> LoadedGroup {
    load_test_group(|group, input| [add_chain(group, kernels, input)])
}

pub fn random_image(shape: impl Into<rowforge::Shape>, seed: u64) -> Allocation<i32> {
    let (mut image, mut rng) =
        (Allocation::new(shape.into()).unwrap(), fastrand::Rng::with_seed(seed));
    image.as_mut_slice().fill_with(|| rng.i32(-1000..1000));
    image
}

/// Launches a kernel with one output, which gets the shape of the first source.
pub fn run_kernel(
    kernel: &Kernel,
    params: &[(&str, i32)],
    sources: &[&Allocation<i32>],
) -> Allocation<i32> {
    let mut launch = Context::new().unwrap().load(kernel).unwrap().launch();
    params.iter().for_each(|&(name, value)| _ = launch.set(name, value).unwrap());
    let mut out = Allocation::new(sources[0].shape()).unwrap();
    let sources: Vec<_> = sources.iter().map(|source| source.view().erase()).collect();
    launch.run(sources, &mut out).unwrap();
    out
}

/// The expected output of [`load_chain`] for `kernels`.
pub fn run_sequentially(kernels: &[Kernel], input: &Allocation<i32>) -> Vec<i32> {
    let first = input.try_clone().unwrap();
    kernels
        .iter()
        .fold(first, |image, kernel| run_kernel(kernel, &[], &[&image]))
        .as_slice()
        .to_vec()
}

#[track_caller]
pub fn assert_closure_error(error: Error, name: &str, expected_text: &str) {
    assert!(matches!(&error, Error::InClosure { closure, .. } if closure == name), "{error}");
    assert!(error.to_string().contains(expected_text), "{error}");
}

/// Adds a closure that calls `entry` of `script`.
pub fn add_call<'g, const N: usize>(
    group: &'g mut Group,
    script: &LoadedScript,
    entry: &str,
    arguments: [Value; N],
) -> rowforge::group::Closure<'g> {
    group.call(script.function(entry).unwrap(), arguments)
}

//! Compares the interpreter, which is the reference for every other back end, with plain Rust.

mod flow;
mod operations;

use rowforge::typed::Val;
use rowforge::{Backend, Context, Kernel, Plain, Result};
use rowforge_tests::maps::{outputs_of, same};

/// The interpreter's result of `body` for each of `cells`.
fn interpret<A: Plain, R: Plain>(
    cells: &[A],
    body: impl FnOnce(Val<A>) -> Val<R>,
) -> Result<Vec<R>> {
    let kernel = Kernel::build("subject", |k| k.output("result", body(k.input("cell"))))?;
    let context = Context::builder().backend(Backend::Interpreter).build()?;
    outputs_of(&context.load(&kernel)?, cells)
}

/// Checks that `body` returns the same value as `reference`, and faults where that returns `None`.
#[track_caller]
fn assert_matches_rust<A, R>(
    cells: &[A],
    body: impl Fn(Val<A>) -> Val<R>,
    reference: impl Fn(A) -> Option<R>,
) where
    A: Plain + std::fmt::Debug,
    R: Plain + std::fmt::Debug,
{
    let (valid, invalid): (Vec<A>, Vec<A>) =
        cells.iter().partition(|&&cell| reference(cell).is_some());
    for (&cell, found) in valid.iter().zip(interpret(&valid, &body).unwrap()) {
        let expected = reference(cell).unwrap();
        assert!(same(found, expected), "{cell:?}: {} gives {found:?}, not {expected:?}", A::ty());
    }
    for &cell in invalid.iter().step_by(1 + invalid.len() / 100).chain(invalid.last()) {
        let outcome = interpret(&[cell], &body);
        assert!(matches!(outcome, Err(rowforge::Error::Fault(_))), "{cell:?} gives {outcome:?}");
    }
}

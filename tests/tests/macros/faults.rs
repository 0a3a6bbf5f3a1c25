//! Where Rust would panic, the launch fails, and names the line that Rust would.

use std::sync::{Arc, Mutex};

use rowforge::prelude::*;
use rowforge::{Backend, BuildErrorKind, Error, FaultKind, Result};

#[function]
fn ratio(a: i32, b: i32) -> i32 {
    a / b // case 0
}

#[track_caller]
fn require_positive(x: Val<i32>) {
    x.gt(0).assert("positive");
}

#[function]
fn element_at(numbers: &[i32], index: i32) -> i32 {
    numbers[index] // case 11
}

#[kernel]
fn faulting(case: i32, buffer: &[i32]) -> i32 {
    let (zero, mut local) = (case - case, [0; 3]);
    match case {
        0 => ratio(1, zero),
        1 => {
            local[0] %= zero; // case 1
            0
        }
        2 => [1, 2][case as usize],       // case 2
        3 => buffer[-case as usize],      // case 3
        4 => buffer[(case as u64) << 32], // case 4
        5 => case.clamp(1, zero),         // case 5
        6 => loop {
            if case > 0 {
                panic!("endless"); // case 6
            }
        },
        7 => {
            assert!(zero > 0); // case 7
            0
        }
        8 => {
            local[case as f32 as usize] = 1; // case 8
            local[0]
        }
        9 => i32::clamp(case, 1, zero), // case 9
        10 => {
            require_positive(zero); // case 10
            0
        }
        11 => element_at(&local, case),
        12 => [(1, 2), (3, 4)][case as usize].1, // case 12
        13 => i32::MAX.clamp(1, 0),              // case 13
        _ => {
            require_positive(0); // case 14
            0
        }
    }
}

#[test]
fn a_fault_names_the_users_line() -> Result<()> {
    let outside = |name: &str| FaultKind::OutOfRange(name.into());
    let kinds = [
        FaultKind::DivisionByZero,
        FaultKind::DivisionByZero,
        outside("array"),
        outside("buffer"),
        outside("buffer"),
        FaultKind::InvalidClamp,
        FaultKind::Assertion("endless".into()),
        FaultKind::Assertion("zero > 0".into()),
        outside("array"),
        FaultKind::InvalidClamp,
        FaultKind::Assertion("positive".into()),
        outside("array"),
        outside("array"),
        FaultKind::InvalidClamp,
        FaultKind::Assertion("positive".into()),
    ];
    for backend in [Backend::Interpreter, Backend::Native] {
        let kernel = Context::builder().backend(backend).build()?.load(&faulting()?)?;
        for (case, kind) in (0..).zip(&kinds) {
            let Err(Error::Fault(fault)) = kernel.run((&[case], &[0; 9]), &mut [0]) else {
                panic!("case {case} did not fail");
            };
            let line = include_str!("faults.rs").lines().nth(fault.site.line as usize - 1);
            assert!(line.is_some_and(|line| line.ends_with(&format!("// case {case}"))), "{fault}");
            assert_eq!((&fault.kind, &*fault.site.file), (kind, file!()));
        }
    }
    Ok(())
}

#[test]
fn helpers_that_call_each_other_fail_the_build() {
    #[function]
    fn first_helper(n: u32) -> u32 {
        if n == 0 { 0 } else { second_helper(n - 1) + second_helper(n / 2) }
    }

    #[function]
    fn second_helper(n: u32) -> u32 {
        first_helper(n)
    }

    #[kernel]
    fn mutually_recursive(n: u32) -> u32 {
        first_helper(n)
    }

    let error = mutually_recursive().expect_err("recursion cannot be inlined");
    assert!(matches!(*error.kind, BuildErrorKind::Limit { .. }), "{error}");
    assert_eq!(error.site.map(|site| site.file).as_deref(), Some(file!()));
}

#[test]
fn dbg_calls_the_debug_callback() -> Result<()> {
    #[kernel]
    fn debugged(x: i32) -> i32 {
        if x > 1 { dbg!(x * 2) } else { x }
    }

    let (messages, mut out) = (Arc::new(Mutex::new(Vec::new())), [0; 2]);
    let log = Arc::clone(&messages);
    let builder = Context::builder().on_debug(move |it| log.lock().unwrap().push(it.to_string()));
    builder.build()?.load(&debugged()?)?.run(&[1, 21], &mut out)?;
    let messages = messages.lock().unwrap();
    assert!(matches!(&messages[..], [only] if only.contains("x * 2") && only.contains("42")));
    assert_eq!(out, [1, 42]);
    Ok(())
}

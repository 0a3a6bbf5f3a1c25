//! Where Rust would panic, a launch fails and says where.

use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge::{AtomicOp, Axis, Error, Fault, FaultKind, Result};
use rowforge_tests::{load_on_all_backends, load_on_all_backends_with};

const SHAPE: (usize, usize, usize) = (300, 40, 3);
const FAULT_POSITION: [usize; 3] = [277, 31, 2];

/// Runs `body` on cells that are 1, but for one that is `bad`. It returns the line that faults.
/// Checks all that a fault has in common, and that leaving that cell out leaves no fault.
#[track_caller]
fn get_fault(bad: i32, body: impl FnOnce(Scope, Val<i32>) -> u32) -> Fault {
    let mut cells = Allocation::<i32>::new(SHAPE).unwrap();
    cells.as_mut_slice().fill(1);
    cells.as_mut_slice()
        [(FAULT_POSITION[2] * SHAPE.1 + FAULT_POSITION[1]) * SHAPE.0 + FAULT_POSITION[0]] = bad;
    let mut line = 0;
    let kernels = load_on_all_backends_with(
        |options| options.threads(3),
        |k| {
            let cell = k.input("cell");
            line = body(k, cell);
        },
    );
    let faults = kernels.iter().map(|kernel| {
        let run = |columns| {
            let (source, mut target) = (Allocation::<i32>::new((5, 4))?, [0i32; 6]);
            kernel.launch().range(Axis::X, columns).run((&cells, &source), &mut target)
        };
        assert_eq!(
            [run(0..FAULT_POSITION[0]), run(FAULT_POSITION[0] + 1..SHAPE.0)],
            [Ok(()), Ok(())]
        );
        let Err(Error::Fault(fault)) = run(0..SHAPE.0) else { panic!("there is no fault") };
        *fault
    });
    let faults: Vec<Fault> = faults.collect();
    let (fault, message) = (faults[0].clone(), faults[0].to_string());
    assert!(faults.iter().all(|other| *other == fault), "{faults:?}");
    assert_eq!(fault.cell[..3], FAULT_POSITION.map(|at| at as i32));
    for word in
        ["\"subject\"".to_owned(), format!("{FAULT_POSITION:?}"), format!("{}:{line}", file!())]
    {
        assert!(message.contains(&word), "{message:?} lacks {word:?}");
    }
    fault
}

/// The fault of an expression of a cell, a 5x4 `source` and a `target` of 6.
macro_rules! fault {
    ($bad:expr, |$cell:ident, $source:pat_param, $target:pat_param| $body:expr) => {
        get_fault($bad, |k, $cell| {
            let ($source, $target) = (k.gather::<i32, 2>("source"), k.scatter::<i32, 1>("target"));
            let _ = $body;
            line!()
        })
    };
}

#[track_caller]
fn assert_outside(fault: Fault, name: &str, index_and_size: &[i32]) {
    assert_eq!(fault.kind, FaultKind::OutOfRange(name.into()));
    assert_eq!(fault.details, index_and_size.iter().map(i32::to_string).collect::<Vec<_>>());
    assert!(
        fault
            .details
            .iter()
            .map(String::as_str)
            .chain([name])
            .all(|word| fault.to_string().contains(word))
    );
}

#[test]
fn division() {
    assert_eq!(fault!(0, |n, _, _| 7 / n).kind, FaultKind::DivisionByZero);
    assert_eq!(fault!(256, |n, _, _| 7 % n.cast::<u8>()).kind, FaultKind::DivisionByZero);
    assert_eq!(fault!(-1, |n, _, _| i32::MIN / n).kind, FaultKind::DivisionOverflow);
    assert_eq!(fault!(-1, |n, _, _| i64::MIN % n.cast::<i64>()).kind, FaultKind::DivisionOverflow);
}

#[test]
fn an_index_outside_a_buffer() {
    for bad in [5, -1, i32::MAX, i32::MIN] {
        let read = fault!(bad, |n, source, _| source.read((n, 2)));
        assert_outside(read, "source", &[bad, 2, 5, 4]);
    }
    let write = fault!(6, |n, _, target| target.write(n, 0));
    assert_outside(write, "target", &[6, 6]);
    let update = fault!(-9, |n, _, target| target.atomic(AtomicOp::Add, n, 1));
    assert_outside(update, "target", &[-9, 6]);
}

#[test]
fn an_index_outside_an_array() {
    let local = fault!(9, |n, _, _| Var::new([0u8; 9]).at(n).set(1));
    assert_outside(local, "array", &[9, 9]);
    let constant = fault!(-2, |n, _, _| Val::new([1.5f32; 20]).at(n));
    assert_outside(constant, "array", &[-2, 20]);
}

#[test]
fn a_reversed_clamp_and_an_assertion() {
    let clamp = fault!(8, |n, _, _| n.clamp(n, 3));
    assert_eq!(
        (clamp.kind, clamp.details),
        (FaultKind::InvalidClamp, vec!["8".into(), "3".into()])
    );
    let assertion = fault!(2, |n, _, _| n.eq(1).assert("it is one"));
    assert_eq!(assertion.kind, FaultKind::Assertion("it is one".into()));
}

#[test]
fn a_checked_stencil_faults_at_the_edge_only() -> Result<()> {
    for kernel in
        load_on_all_backends(|k| k.output("next", k.gather::<u8, 1>("row").read(k.x() + 1)))
    {
        let (row, mut next) = ([3u8; 200], [0u8; 200]);
        kernel.launch().range(Axis::X, 0..199).run(&row, &mut next)?;
        let Err(Error::Fault(fault)) = kernel.run(&row, &mut next) else {
            panic!("there is no fault")
        };
        assert_eq!(fault.cell[0], 199);
        assert_outside(*fault, "row", &[200, 200]);
    }
    Ok(())
}

#[test]
fn an_edge_rule_has_no_cell_to_give_from_an_empty_buffer() -> Result<()> {
    let nothing: [f32; 0] = [];
    for edge in Edge::ALL {
        for kernel in load_on_all_backends(|k| {
            k.output("out", k.gather::<f32, 1>("row").read_edge(k.x(), edge))
        }) {
            assert!(matches!(kernel.run(&nothing, &mut [0.0f32; 40]), Err(Error::Fault(_))));
        }
    }
    for kernel in
        load_on_all_backends(|k| k.output("out", k.gather::<f32, 1>("row").read_or(k.x(), 2.0)))
    {
        let mut fallbacks = [0.0f32; 40];
        kernel.run(&nothing, &mut fallbacks)?;
        assert_eq!(fallbacks, [2.0; 40]);
    }
    Ok(())
}

#[test]
fn nothing_faults_under_a_false_condition() -> Result<()> {
    let kernels = load_on_all_backends(|k| {
        let (table, index, out) =
            (k.gather::<i32, 1>("table"), k.input::<i32>("index"), k.output_cell("out"));
        let is_inside = index.ge(0) & index.lt(table.width());
        flow::if_(is_inside, || out.set(table.read(index)));
        // These would fail for every cell alike.
        let zero = k.param::<i32>("zero");
        flow::if_(index.eq(12345), || out.set(table.read(zero - 1) + 1 / zero));
        flow::for_(0, zero, |_, _| out.set(table.read(1 << 30)));
        flow::if_(!is_inside, flow::return_);
        out.update(|found| found + table.read(index));
    });
    let indices: Vec<i32> =
        (0..99).map(|at| [at % 5, -at, i32::MAX - at, i32::MIN][at as usize % 4]).collect();
    for (kernel, len) in kernels.iter().flat_map(|kernel| [(kernel, 3), (kernel, 0)]) {
        let (table, mut found) = (&[10, 20, 30][..len], vec![0; 99]);
        kernel.launch().set("zero", 0)?.run((table, &indices), &mut found)?;
        assert!(
            found
                .into_iter()
                .eq(indices.iter().map(|&at| table.get(at as usize).map_or(0, |n| 2 * n)))
        );
    }
    Ok(())
}

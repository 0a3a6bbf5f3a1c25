//! Tests of the generator's coverage and of the shrinker.

use std::collections::BTreeSet;

use rowforge::{BinaryOp, CompareOp, Kernel, Scalar, UnaryOp, VectorWidth};
use rowforge_codegen::{KernelMetadata, Target, compile};
use rowforge_ir::kernel::{Op, Stmt, walk};
use rowforge_tests::generate::Family::{self, *};
use rowforge_tests::{Backends, Case, Choices, Tape, shrink};

use crate::isolate::assert_passes_in_child;
use crate::runner::default_case_count;

fn default_cases(families: &[Family]) -> impl Iterator<Item = Case> {
    let cases = |&family| {
        (0..default_case_count(family))
            .map(move |seed| Family::case(family, &mut Choices::random(seed)))
    };
    families.iter().flat_map(cases)
}

/// The name of an enum's variant.
fn variant(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphanumeric).collect()
}

fn features(kernel: &Kernel, found: &mut BTreeSet<String>) {
    let ty = |value| kernel.values[value].ty;
    found.extend(kernel.ports.values().map(|port| format!("{:?}", port.kind)));
    found.extend(kernel.values.values().map(|inst| match inst.op {
        Op::Unary(op, a) => format!("{op:?} {}", ty(a)),
        Op::Binary(op, a, _) => format!("{op:?} {}", ty(a)),
        Op::Compare(op, a, _) => format!("{op:?} {}", ty(a)),
        Op::Cast(a) => format!("{} as {}", ty(a), inst.ty),
        Op::Read(_, edges) => variant(edges[0]),
        op => variant(op),
    }));
    walk(&kernel.body, &mut |stmt| {
        found.insert(match stmt {
            Stmt::Atomic { op, .. } => format!("atomic {op:?}"),
            Stmt::Check(check) => variant(&check.kind),
            _ => variant(stmt),
        });
    });
}

#[test]
fn every_operation_is_generated_on_every_type() {
    assert_passes_in_child(|_| {
        let mut found = BTreeSet::new();
        for case in default_cases(&[Arithmetic, Control, General, Image, Reduction]) {
            features(case.program.kernel(), &mut found);
        }
        let words = "Input Output Gather(1) Gather(2) Gather(3) Scatter(1) Scatter(2) Scatter(3) Tally \
        Coord Extent Dim Load Get MulAdd Select Bitcast Clamp Wrap Mirror Set Write Call If Block \
        Loop Break DivisionByZero DivisionOverflow OutOfRange InvalidClamp Assertion";
        let mut expected: Vec<String> = words.split(' ').map(str::to_owned).collect();
        expected.extend(
            "Add Sub And Or Xor Min Max Swap CompareSwap"
                .split(' ')
                .map(|op| format!("atomic {op}")),
        );
        for ty in Scalar::ALL {
            expected.extend(
                UnaryOp::ALL.iter().filter(|op| op.accepts(ty)).map(|op| format!("{op:?} {ty}")),
            );
            expected.extend(
                BinaryOp::ALL.iter().filter(|op| op.accepts(ty)).map(|op| format!("{op:?} {ty}")),
            );
            expected.extend(CompareOp::ALL.map(|op| format!("{op:?} {ty}")));
            let targets = Scalar::ALL.into_iter().filter(|&to| to != ty && to != Scalar::Bool);
            expected.extend(targets.map(|to| format!("{ty} as {to}")));
        }
        expected.retain(|feature| !found.contains(feature));
        assert!(expected.is_empty(), "never generated: {expected:?}");
    });
}

/// Each lane mapping has its own code in the compiler.
#[test]
fn every_kind_of_row_loop_is_generated() {
    assert_passes_in_child(|_| {
        let target = Target::host(VectorWidth::Bits512, false).unwrap();
        type Test = fn(&KernelMetadata) -> bool;
        let mut expected: Vec<(&str, Test)> = vec![
            ("lanes of one byte", |metadata| metadata.lane_bytes == 1),
            ("lanes of two bytes", |metadata| metadata.lane_bytes == 2),
            ("lanes of eight bytes", |metadata| metadata.lane_bytes == 8),
            ("rows that share their reads", |metadata| {
                metadata.rows > 1 && !metadata.windows.is_empty()
            }),
            ("a 2D lane tile", |metadata| metadata.rows > 1 && metadata.windows.is_empty()),
            ("a reversed transposition", |metadata| {
                metadata.windows.iter().any(|it| it.orientation.is_reversed())
            }),
            ("a loop along each lane's row", |metadata| {
                metadata.windows.iter().any(|it| it.orientation.is_skipped(u32::MAX))
            }),
            ("a tally", |metadata| !metadata.tallies.is_empty()),
        ];
        for case in default_cases(&[Image, Control, Stencil, Indexing]) {
            let metadata = compile(case.program.kernel(), &target, None).unwrap().metadata;
            expected.retain(|(_, fits)| !fits(&metadata));
        }
        assert!(expected.is_empty(), "never generated: {expected:?}");
    });
}

#[test]
fn most_launches_finish_and_some_fault() {
    assert_passes_in_child(|_| {
        let backends = Backends::default();
        let (mut launches, mut finished) = (0, 0);
        for case in default_cases(&[General]).filter(|case| case.runs.len() < 10).take(100) {
            (launches, finished) =
                (launches + case.runs.len(), finished + backends.check(&case).unwrap().finished);
        }
        assert!((launches * 3 / 4..launches).contains(&finished), "{finished} of {launches}");
    });
}

#[test]
fn a_failure_shrinks_to_a_few_lines() {
    assert_passes_in_child(|_| {
        let play = |mut choices: Choices| {
            let kernel = Control.program(&mut choices).kernel().clone();
            let fails = kernel
                .values
                .values()
                .any(|inst| matches!(inst.op, Op::Binary(BinaryOp::MulHigh, ..)));
            fails.then(|| (kernel.to_string().lines().count(), choices.into_tape()))
        };
        let (_, tape) = (0..)
            .filter_map(|seed| play(Choices::random(seed)))
            .find(|found| found.0 > 200)
            .unwrap();
        let replay = |tape: Tape| play(Choices::replay(tape));
        let (lines, _) = replay(shrink(tape, |tape| Some(replay(tape)?.1))).unwrap();
        assert!(lines < 30, "{lines} lines are left");
    });
}

//! Mutation fuzzing of the IR, which safe code can edit. A mutated kernel is either rejected or stays
//! inside its memory.

use rowforge::{Edge, Scalar};
use rowforge_ir::id::Id;
use rowforge_ir::kernel::*;
use rowforge_tests::generate::Family;
use rowforge_tests::{Backends, Case, Choices, Chooser, Program, seeds};

use crate::isolate::assert_passes_in_child;
use crate::runner::FuzzConfig;

/// Offsets and lengths, some of them extreme.
const NUMBERS: [u32; 10] = [0, 1, 2, 3, 4, 5, 8, 4096, 1 << 31, u32::MAX];

/// Usually an earlier value of the same type, which the verifier is likely to accept.
fn other_value(c: &mut Choices, kernel: &KernelData, old: ValueId) -> ValueId {
    let ty = |value| kernel.values.get(value).map(|inst| inst.ty);
    let mut earlier = (0..c.up_to(old.index())).rev().map(ValueId::new);
    let same_type = earlier.find(|&value| ty(value) == ty(old)).filter(|_| !c.one_in(8));
    same_type.unwrap_or_else(|| ValueId::new(c.up_to(kernel.values.len())))
}

fn mutate_value(c: &mut Choices, kernel: &KernelData, inst: &mut Inst) {
    match &mut inst.op {
        _ if c.one_in(8) => inst.ty = c.pick(&Scalar::ALL),
        Op::Const(bits) => {
            *bits = inst.ty.wrap(c.pick(&[0, -1, 1 << 31, (1 << 31) - 1, 1 << 20, 99]))
        }
        Op::Coord(axis) | Op::Extent(axis) | Op::Dim(_, axis) => *axis = c.pick(&Axis::ALL),
        Op::Cell(_, offset) | Op::Load(_, offset, _) if c.one_in(2) => *offset = c.pick(&NUMBERS),
        Op::Read(_, edges) if c.one_in(3) => edges[c.up_to(2)] = c.pick(&Edge::ALL),
        op => {
            for operand in op.operands_mut() {
                *operand = if c.one_in(2) { other_value(c, kernel, *operand) } else { *operand };
            }
        }
    }
}

fn mutate_region(c: &mut Choices, kernel: &KernelData, region: &mut Vec<Stmt>) {
    let Some(last) = region.len().checked_sub(1) else { return };
    let (index, other) = (c.up_to(last), c.up_to(last));
    match c.up_to(7) {
        0 => drop(region.remove(index)),
        1 => region.swap(index, other),
        2 => region.insert(other, region[index].clone()),
        3 | 4 => {
            for operand in region[index].operands_mut() {
                *operand = other_value(c, kernel, *operand);
            }
        }
        _ => {
            let inner = region[index..].iter_mut().flat_map(Stmt::regions_mut);
            inner.take(1).for_each(|inner| mutate_region(c, kernel, inner));
        }
    }
}

fn drop_checks(region: &mut Vec<Stmt>) {
    region.retain(|stmt| !matches!(stmt, Stmt::Check(_)));
    region.iter_mut().flat_map(Stmt::regions_mut).for_each(drop_checks);
}

fn mutate(c: &mut Choices, kernel: &mut KernelData) {
    let (old, key) = (kernel.clone(), c.up_to(1 << 20));
    match c.up_to(11) {
        0 => kernel.serial ^= true,
        1 => kernel.tables.truncate(key % 64),
        2 if !old.locals.is_empty() => {
            kernel.locals[Id::new(key % old.locals.len())].len = c.pick(&NUMBERS)
        }
        3 if !old.params.is_empty() => {
            kernel.params[key % old.params.len()].offset += c.pick(&NUMBERS[..8])
        }
        4 if !old.ports.is_empty() => {
            let rank = c.pick(&[1, 2, 3]);
            let kinds =
                [PortKind::Input, PortKind::Gather(rank), PortKind::Scatter(rank), PortKind::Tally];
            kernel.ports[Id::new(key % old.ports.len())].kind = c.pick(&kinds);
        }
        5..8 => mutate_region(c, &old, &mut kernel.body),
        _ if !old.values.is_empty() => {
            mutate_value(c, &old, &mut kernel.values[Id::new(key % old.values.len())])
        }
        _ => {}
    }
}

#[test]
fn a_mutated_kernel_is_rejected_or_memory_safe() {
    let check = |backends: &Backends, case: &Case| backends.run_unchecked(case).map(|()| (0, 0));
    FuzzConfig { check, ..FuzzConfig::NATIVE }
        .check_seeds(seeds(200), |c| generate_mutated_case(c).0);
}

#[test]
fn many_mutations_pass_the_verifier() {
    assert_passes_in_child(|_| {
        let accepted: usize =
            (0..50).map(|seed| generate_mutated_case(&mut Choices::random(seed)).1).sum();
        assert!(accepted > 100, "{accepted}");
    });
}

/// Returns a case, and the number of mutations that the verifier accepted.
fn generate_mutated_case(c: &mut Choices) -> (Case, usize) {
    let mut accepted = 0;
    let mut program = c.pick(&Family::ALL).program(c);
    let kernel = match &mut program {
        Program::Kernel(kernel) => kernel,
        Program::Reduction(reduction) if c.one_in(3) => &mut reduction.combine,
        Program::Reduction(reduction) => &mut reduction.accumulate,
    };
    // Memory safety must not depend on checks.
    let mut data = kernel.to_data();
    drop_checks(&mut data.body);
    *kernel = Kernel::from_data(data).expect("removing checks keeps a kernel valid");
    for _ in 0..c.up_to(30) {
        let mut data = kernel.to_data();
        c.nested(|c| mutate(c, &mut data));
        if let Some(mutated) = Kernel::from_data(data).ok().filter(|mutated| mutated != kernel) {
            (*kernel, accepted) = (mutated, accepted + 1);
        }
    }
    (Case::around(program, c), accepted)
}

//! Native code against the interpreter, on random kernels.
//!
//! `ROWFORGE_SEED` is the first seed, and `ROWFORGE_CASES` the number of programs of each family.
//! A failure prints its seed. For the first `ROWFORGE_SHRINK` failures, 2 by default, the smallest
//! program follows that was found to fail in the same way.

#![cfg(unix)]

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod aarch64;
mod builder_fuzz;
mod coverage;
mod halves;
mod idioms;
mod indices;
#[cfg(target_arch = "x86_64")]
mod instructions;
mod ir_mutation;
mod isolate;
mod regressions;
mod runner;
#[cfg(target_arch = "x86_64")]
mod widths;
mod wrong_faults;

use rowforge_tests::generate::Family;
use rowforge_tests::seeds;

use crate::runner::{FuzzConfig, default_case_count};

fn check_family(family: Family) {
    FuzzConfig::NATIVE
        .check_seeds(seeds(default_case_count(family)), |choices| family.case(choices));
}

#[test]
fn arithmetic() {
    check_family(Family::Arithmetic);
}

#[test]
fn control_flow() {
    check_family(Family::Control);
}

#[test]
fn general_kernels() {
    check_family(Family::General);
}

#[test]
fn image_kernels() {
    check_family(Family::Image);
}

#[test]
fn stencils() {
    check_family(Family::Stencil);
}

#[test]
fn indexing() {
    check_family(Family::Indexing);
}

#[test]
fn reductions() {
    check_family(Family::Reduction);
}

//! Stress tests of the promises in `docs/guarantees.md`.
//!
//! Most scenarios come in two sizes. `--include-ignored` adds the long ones, which need Valgrind and
//! 5 GiB of memory. A test that would hang is ended by a timer.

#![cfg(target_os = "linux")]

/// Makes two tests of a scenario, a function of its size.
macro_rules! sizes {
    ($scenario:ident: $quick:expr, $long:expr) => {
        mod $scenario {
            #[test]
            fn quick() -> rowforge::Result<()> {
                crate::process::run_in_subprocess(|| super::$scenario($quick))
            }

            #[test]
            #[ignore = "takes long"]
            fn long() -> rowforge::Result<()> {
                crate::process::run_in_subprocess(|| super::$scenario($long))
            }
        }
    };
}

mod concurrency;
mod corruption;
mod declarations;
mod fixtures;
mod forks;
mod limits;
mod memory;
mod process;
mod soundness;
mod stopping;
#[cfg(target_arch = "x86_64")]
mod widener;

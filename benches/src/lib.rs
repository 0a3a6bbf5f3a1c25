//! The workloads on which Rowforge is compared with other compilers.

mod array;
mod case;
pub mod intrinsics;
pub mod measurable;
pub mod timing;
mod workload;
pub mod workloads;

pub use array::{BenchmarkArray, Tolerance};
pub use case::{Size, WorkloadData};
pub use workload::{LoadedWorkload, Workload};

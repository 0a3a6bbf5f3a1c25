//! Groups, against their closures run one by one.

mod arguments;
mod bindings;
mod entries;
mod errors;
mod harness;
mod kernels;
mod model;
mod plans;
mod random;
mod reference;
mod runs;
mod scripts;
mod stages;

use rowforge_tests::heap::Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

//! Node constructors that simplify their operation as they add it.

mod branch_fusion;
mod float;
mod integer;
mod logic;

//! Loading and launching: shapes, memory, threads, cancellation and invalid arguments.

mod invalid_arguments;
mod loading;
mod memory;
mod shapes;
mod stopping;
mod threads;
